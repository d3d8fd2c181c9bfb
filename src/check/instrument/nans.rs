//! Follows each NaN and infinity from the arithmetic that made it to where it leaves the shader.
//!
//! Each value has an *origin*, which is 0 if it is finite, and otherwise the event that made it. Device
//! memory has a plane of origins, so they outlast their commands.

use std::mem::offset_of;

use rustc_hash::{FxHashMap, FxHashSet};

use super::accesses;
use super::carrier::Carrier;
use super::context::Shader;
use super::locate::{self, Located};
use super::shadow_memory::{Memory, ShadowMemory};
use super::{Check, Context};
use crate::check::monitor::Board;
use crate::check::probes::{Action, CheckedStage, NanResult, Sink, Verb};
use crate::check::shadow::block::plane;
use crate::check::shadow::stamp::EVENT_SHIFT;
use crate::check::shadow::table::field;
use crate::ir::marks::Mark;
use crate::ir::{Binary, Convert, Expr, Op, Pointer, Space, Type, Value};

/// The origin of what the program has given: a constant, or data that no shader has computed.
const GIVEN: u32 = 1;

pub struct Nans {
    origins: Carrier,
    memory: ShadowMemory,
    /// The loads, stores and atomics that go to device memory.
    in_device_memory: FxHashSet<Value>,
    /// The positions of library functions, whose constants are not the program's.
    in_library: FxHashSet<u32>,
    /// For each position, the site of an infinity. Those of the two kinds of NaN follow it.
    sites: FxHashMap<u32, u32>,
}

impl Nans {
    pub fn new(shader: &Shader) -> Self {
        let (function, mut memory) = (shader.function, ShadowMemory::new(shader, false));
        let (binary, mut in_library) = (&shader.origins.module.binary, FxHashSet::default());
        for (value, inst) in function.iter() {
            let is_own =
                |&it: &Memory| it != Memory::Workgroup || shader.stage == CheckedStage::Compute;
            Memory::of(function, value).filter(is_own).inspect(|&it| _ = memory.add(it));
            if matches!(inst.op, Op::Mark(Mark::Float, _))
                && binary.instruction(inst.position).op == rspirv::spirv::Op::ExtInst
            {
                in_library.insert(inst.position);
            }
        }
        let in_buffers = shader.accesses().all().filter(|it| it.address.space == Space::Buffer);
        let in_device_memory = in_buffers.flat_map(|it| it.parts.iter().copied()).collect();
        Self {
            origins: Carrier::default(),
            memory,
            in_device_memory,
            in_library,
            sites: FxHashMap::default(),
        }
    }

    /// Blames a result of arithmetic that is not finite, unless an operand is to blame.
    fn blame(&mut self, cx: Context, mark: Value) {
        let (shader, subject) = (cx.shader, cx.shader.marked(mark)[0]);
        let (result, position) = (as_float(cx.get(subject)), shader.function[mark].position);
        if is_finite(result).constant() == Some(1) {
            return;
        }
        let site = *self.sites.entry(position).or_insert_with(|| {
            let results = [NanResult::Infinity, NanResult::Nan, NanResult::NanOfGiven];
            results.map(|it| shader.add_site(position, Action::NanOrigin(it)))[0]
        });
        let own = (cx.board(offset_of!(Board, first_stamp), Type::I32) >> EVENT_SHIFT) + site;
        let earlier = self.origins.of(cx, subject);
        let of_given = result.eq(result).select(GIVEN, own + 2);
        let new = earlier.eq(GIVEN).select(of_given, result.eq(result).select(own, own + 1));
        let origin = is_finite(result).select(0, earlier.ugt(GIVEN).select(earlier, new));
        self.origins.replace(cx, mark, subject, cx.is_reached(mark).select(origin, earlier));
    }

    /// The origin of a result that comes from no memory.
    fn passed_on<'r>(&self, cx: Context<'r>, value: Value) -> Expr<'r> {
        let (b, function) = (cx.b, cx.shader.function);
        let inst = &function[value];
        let of = |&arg: &Value| match function[arg].op {
            Op::Const(_) if self.in_library.contains(&inst.position) => b.u32(0),
            _ => self.origins.of(cx, arg),
        };
        let any = || inst.args.iter().map(of).fold(b.u32(0), Expr::umax);
        match inst.op {
            Op::Phi => self.origins.of_phi(cx, value),
            Op::Select => cx.get(inst.args[0]).select(of(&inst.args[1]), of(&inst.args[2])),
            Op::Convert(
                Convert::FloatToSigned
                | Convert::FloatToUnsigned
                | Convert::SignedToFloat
                | Convert::UnsignedToFloat,
            ) => b.u32(0),
            // Only here does it show what bits from memory are.
            Op::Convert(convert) if inst.ty.is_float() => {
                is_finite(cx.get(inst.args[0]).convert(convert, inst.ty)).select(0, any())
            }
            Op::Shuffle | Op::Peek => {
                b.push(inst.op, Type::I32, &[of(&inst.args[0]), cx.get(inst.args[1])])
            }
            Op::Scan(_, scan) => b.scan(Binary::UMax, scan, any()),
            _ => any(),
        }
    }

    /// The origin of what a load or an image operation has given.
    fn found<'r>(&self, cx: Context<'r>, value: Value) -> Expr<'r> {
        let (b, function) = (cx.b, cx.shader.function);
        let source =
            if let Op::Result(_) = function[value].op { function[value].args[0] } else { value };
        let origin = b.variable(b.u32(0));
        b.when(may_not_be_finite(cx.get(value)), || {
            let in_plane = |real: &Pointer<'r>| {
                let located = Located::new(cx, real.base(), real.size());
                [located.cell(plane::NAN, real, 4), located.word(field::LATEST_NAN)]
                    .map(|it| it.load(Type::I32))
            };
            let known = match function[source].op {
                // A filter may have it from a neighbour.
                Op::Image(_) => accesses::texel(cx, source).map_or(b.u32(0), |texel| {
                    let [own, latest] = in_plane(&texel.pointer);
                    (texel.is_found & own.ne(0)).select(own, latest)
                }),
                Op::Call => b.u32(0),
                _ if self.in_device_memory.contains(&source) => {
                    in_plane(&cx.pointer(&function.address(source)))[0]
                }
                _ if cx.shader.stage == CheckedStage::Compute => b.u32(0),
                _ => {
                    let own = in_plane(&cx.pointer(&function.address(source)))[0];
                    own.ne(0).select(own, cx.changing_board(offset_of!(Board, passed_nan)))
                }
            };
            origin.set(known.umax(GIVEN));
        });
        origin.get()
    }

    /// The origin of some values that are written, as far as they are not finite.
    fn of_written<'r>(&self, cx: Context<'r>, values: &[Value]) -> Expr<'r> {
        let of =
            |&value: &Value| may_not_be_finite(cx.get(value)).select(self.origins.of(cx, value), 0);
        values.iter().map(of).fold(cx.b.u32(0), Expr::umax)
    }

    fn sink_in_memory<'r>(
        &self,
        cx: Context<'r>,
        access: Value,
        origin: Expr<'r>,
        place: impl FnOnce() -> Option<(Pointer<'r>, Expr<'r>)>,
    ) {
        let b = cx.b;
        cx.when(access, origin.ne(0), || {
            let Some((real, bytes)) = place() else { return };
            Located::new(cx, real.base(), real.size()).cell(plane::NAN, &real, 4).store(origin);
            let site = cx.shader.site_for(access, Action::NanSink(Sink::Memory));
            let operands =
                [&locate::in_words(&real, bytes)[..], &cx.element_or_none(access), &[origin]];
            b.when(origin.ugt(GIVEN), || cx.call(b.u32(site), &operands.concat()));
        });
    }

    fn sink_in_stage<'r>(&self, cx: Context<'r>, value: Value, sink: Sink, origin: Expr<'r>) {
        let b = cx.b;
        cx.when(value, origin.ugt(GIVEN), || {
            let site = cx.shader.add_site(0, Action::NanSink(sink));
            cx.call(b.u32(site), &[&[b.u32(0); 7][..], &[origin]].concat());
        });
    }

    fn write(&self, cx: Context, access: Value) {
        let (function, stage) = (cx.shader.function, cx.shader.stage);
        let stored = function[access].args[0];
        if self.in_device_memory.contains(&access) {
            let place = || {
                Some((cx.pointer(&function.address(access)), cx.b.u32(function[stored].ty.bytes())))
            };
            self.sink_in_memory(cx, access, self.of_written(cx, &[stored]), place);
        } else if Memory::of(function, access).is_some_and(|it| self.memory.has(it)) {
            self.memory.store(cx, access, self.origins.of(cx, stored));
        } else if stage != CheckedStage::Fragment {
            self.sink_in_stage(cx, access, Sink::NextStage, self.of_written(cx, &[stored]));
        }
    }
}

impl Check for Nans {
    fn before(&mut self, cx: Context, value: Value) {
        let (shader, function) = (cx.shader, cx.shader.function);
        let inst = &function[value];
        if value == Value::ROOT || matches!(inst.op, Op::Local(_)) {
            return self.memory.declare(cx, value);
        }
        let is_number = |value: Value| !matches!(function[value].ty, Type::Bool | Type::Void);
        self.origins.follow(cx, value, is_number);
        match inst.op {
            Op::Mark(Mark::Float, _) => self.blame(cx, value),
            Op::Mark(Mark::Color(attachment), _) => {
                let (is_live, color) = (cx.get(inst.args[0]), &shader.marked(value)[1..]);
                let origin = is_live.select(self.of_written(cx, color), 0);
                self.sink_in_stage(cx, value, Sink::Attachment(attachment), origin);
            }
            Op::Store(_) | Op::Atomic(..) => self.write(cx, value),
            Op::Image(_)
                if accesses::image_verb(shader, value).is_some_and(|it| it != Verb::Read) =>
            {
                let place = || accesses::texel(cx, value).map(|it| (it.pointer, it.bytes));
                self.sink_in_memory(
                    cx,
                    value,
                    self.of_written(cx, &inst.args[inst.args.len() - 4..]),
                    place,
                );
            }
            Op::Const(bits) if inst.ty.is_float() || matches!(inst.ty, Type::I16 | Type::I32) => {
                let is_given = may_not_be_finite(cx.b.constant(inst.ty, bits));
                self.origins.set(value, is_given.select(GIVEN, 0));
            }
            _ if !is_number(value) => {}
            Op::Load(_) if let Some(origin) = self.memory.load(cx, value) => {
                self.origins.set(value, origin)
            }
            Op::Load(_) | Op::Result(_) | Op::Input(_) => {}
            _ => self.origins.set(value, self.passed_on(cx, value)),
        }
    }

    fn after(&mut self, cx: Context, value: Value) {
        let inst = &cx.shader.function[value];
        let may_be_float = inst.ty.is_float() || matches!(inst.ty, Type::I16 | Type::I32);
        if matches!(inst.op, Op::Load(_) | Op::Result(_))
            && may_be_float
            && self.origins.get(value).is_none()
        {
            self.origins.set(value, self.found(cx, value));
        }
    }
}

fn as_float(value: Expr) -> Expr {
    if value.ty() == Type::I16 { value.half_to_float() } else { value }
}

fn is_finite(value: Expr) -> Expr {
    value.abs().lt(f64::INFINITY)
}

/// An integer may hold floats of any width.
fn may_not_be_finite(value: Expr) -> Expr {
    let has = |bits: u32| (value & bits).eq(bits);
    match value.ty() {
        Type::F32 | Type::F64 => !is_finite(value),
        Type::I16 => has(0x7C00),
        Type::I32 => has(0x7C00) | has(0x7C00_0000),
        _ => value.builder().bool(true),
    }
}
