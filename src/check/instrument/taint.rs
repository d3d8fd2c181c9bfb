//! Undefined values: unwritten memory, quotients by zero, oversized shifts, and what comes from an
//! inactive lane.
//!
//! Computing or copying one is harmless, and compilers do it freely. So each value that may be
//! undefined gets a *taint*, a word that is 0 if it is sound and otherwise says where it arose. It
//! is reported when it decides a branch or an address, or leaves the shader.

use rustc_hash::FxHashMap;

use super::bounds::word;
use super::carrier::Carrier;
use super::context::Shader;
use super::shadow_memory::{Memory, ShadowMemory};
use super::{Check, Context};
use crate::check::Kind;
use crate::check::probes::{Action, Fault};
use crate::image::sample::uses_gradients;
use crate::ir::image::{self, Action as ImageAction, ImageOp, ImageOperands};
use crate::ir::marks::{Mark, Suspect};
use crate::ir::{Atomic, Binary, Expr, Op, Scan, Type, Value};

/// The taint of memory that was never written, until a read gives it a site.
pub const UNWRITTEN: u32 = 1;

pub struct Taint {
    /// Whether each value of the old function can be tainted at all.
    is_suspect: Vec<bool>,
    memory: ShadowMemory,
    taints: Carrier,
    /// For each value that has been read: its taint before that, and the variable that it was in.
    reads: FxHashMap<Value, (Value, Option<String>)>,
    /// For each position at which a taint can arise, the number that it has above its index.
    origins: FxHashMap<u32, u32>,
    index_bits: u32,
    /// Where a tainted value is reported.
    use_site: u32,
}

impl Taint {
    pub fn new(shader: &Shader) -> Self {
        let mut memory = ShadowMemory::new(shader, shader.request.kinds.has(Kind::Uninitialized));
        let is_suspect = suspects(shader, &mut memory);
        let (first, origins) = (shader.next_site(), add_origins(shader, &is_suspect));
        let index_bits = (origins.len() as u32 + 1).leading_zeros();
        let any_position = origins.keys().next();
        let add_use = |&position| shader.add_site(position, Action::Use { first, index_bits });
        Self {
            use_site: any_position.map_or(0, add_use),
            is_suspect,
            memory,
            taints: Carrier::default(),
            reads: FxHashMap::default(),
            origins,
            index_bits,
        }
    }

    /// The taint that arises at `value`. That of a helper stays without a site, so is never reported.
    fn origin<'r>(&self, cx: Context<'r>, value: Value, index: Option<Expr<'r>>) -> Expr<'r> {
        let Some(number) = self.origins.get(&cx.shader.function[value].position) else {
            return cx.b.u32(0);
        };
        let index = index.map_or(cx.b.u32(0), |index| index.umin((1u32 << self.index_bits) - 1));
        cx.is_real().select(index | number << self.index_bits, UNWRITTEN)
    }

    /// `taint`, once `access` has read it.
    fn as_read<'r>(&self, cx: Context<'r>, access: Value, taint: Expr<'r>) -> Expr<'r> {
        let origin = self.origin(cx, access, cx.element(access).map(|[index, _]| index));
        taint.eq(UNWRITTEN).select(origin, taint)
    }

    /// Blames a read for the taint of `subject`. Of several reads of one variable the latest is to
    /// blame, and a read of a copy in another variable changes nothing.
    fn read(&mut self, cx: Context, mark: Value, subject: Value) {
        let (Some(current), origins) = (self.taints.get(subject), &cx.shader.origins) else {
            return;
        };
        let inst = origins.module.binary.instruction(cx.shader.function[mark].position);
        let variable = origins.variable(&inst);
        let (unread, first) =
            self.reads.entry(subject).or_insert((current, variable.clone())).clone();
        if first == variable || unread == current {
            self.taints.replace(cx, mark, subject, self.as_read(cx, mark, cx.b.expr(unread)));
        }
    }

    fn report_use(&self, cx: Context, value: Value, operands: &[Value]) {
        let taint = self.taints.of_any(cx, operands);
        if !self.origins.is_empty() {
            cx.when(value, taint.ugt(UNWRITTEN), || cx.call(cx.b.u32(self.use_site), &[taint]));
        }
    }

    /// A store or an atomic. Returns the taint of what was there.
    fn write<'r>(&self, cx: Context<'r>, access: Value) -> Option<Expr<'r>> {
        let inst = &cx.shader.function[access];
        let (_, first) = inst.op.memory()?;
        let leaves_shader = Memory::of(cx.shader.function, access).is_none();
        self.report_use(cx, access, &inst.args[if leaves_shader { 0 } else { first }..]);
        let new = self.taints.of_any(cx, &inst.args[..first]);
        let Op::Atomic(_, atomic, _) = inst.op else {
            self.memory.store(cx, access, new);
            return None;
        };
        let old = self.as_read(cx, access, self.memory.load(cx, access)?);
        match atomic {
            Atomic::Load => {}
            Atomic::Store | Atomic::Exchange => self.memory.store(cx, access, new),
            _ => cx.b.when(old.umax(new).ne(0), || self.memory.store(cx, access, old.umax(new))),
        }
        Some(old)
    }

    /// Gradients make no difference to a view with one level and a sampler with one filter.
    fn of_sample<'r>(&self, cx: Context<'r>, value: Value, op: ImageOp) -> Expr<'r> {
        let (b, old) = (cx.b, &cx.shader.function[value].args);
        let args: Vec<_> = old.iter().map(|&arg| cx.get(arg)).collect();
        let taints: Vec<_> = old.iter().map(|&arg| self.taints.of(cx, arg)).collect();
        let ([image, sampler], words) = image::split_arguments(&args);
        let (of_descriptors, of_words) = taints.split_at(args.len() - words.len());
        let all = ImageOperands::from_words(b, op, of_words.iter().copied());
        let others = ImageOperands { gradients: ImageOperands::zeros(b, op).gradients, ..all };
        let any = |operands: ImageOperands<'r>| {
            let taints = operands.to_words(op).into_iter().chain(of_descriptors.iter().copied());
            taints.fold(b.u32(0), |any, taint| any.umax(taint))
        };
        uses_gradients(&image.pointer(), &sampler.pointer()).select(any(all), any(others))
    }

    /// The taint of a result.
    fn result<'r>(&self, cx: Context<'r>, value: Value) -> Expr<'r> {
        let (b, inst) = (cx.b, &cx.shader.function[value]);
        let (operand, taint) =
            (|at: usize| cx.get(inst.args[at]), |at: usize| self.taints.of(cx, inst.args[at]));
        let any = || self.taints.of_any(cx, &inst.args);
        let arises = |condition: Expr<'r>, index| match condition.constant() {
            Some(0) => any(),
            _ => (condition & any().eq(0)).select(self.origin(cx, value, index), any()),
        };
        match inst.op {
            Op::Phi => self.taints.of_phi(cx, value),
            Op::Suspect(Suspect::Unwritten) => b.u32(UNWRITTEN),
            Op::Suspect(Suspect::Division) => arises(operand(1).eq(0), None),
            Op::Suspect(Suspect::Shift) => {
                arises(word(operand(1)).uge(inst.ty.bits()), Some(word(operand(1))))
            }
            Op::Suspect(Suspect::Shuffle) => {
                let is_active = b.shuffle(b.bool(true), operand(1));
                arises(operand(1).uge(b.subgroup_size()) | !is_active, Some(operand(1)))
            }
            Op::Suspect(Suspect::Derivative) => {
                arises(b.quad_ballot(!cx.is_terminated()).ne(0b1111), None)
            }
            Op::Image(op) if matches!(op.action, ImageAction::Sample { .. }) => {
                self.of_sample(cx, value, op)
            }
            Op::Select => operand(0).select(taint(1), taint(2)).umax(taint(0)),
            // A sound operand may decide the result alone.
            Op::Binary(op @ (Binary::And | Binary::Or)) => {
                let decisive = if op == Binary::And { 0 } else { u64::MAX };
                let decides = |at| match inst.ty {
                    Type::Bool if op == Binary::And => !operand(at) & taint(at).eq(0),
                    Type::Bool => operand(at) & taint(at).eq(0),
                    _ => operand(at).eq(decisive) & taint(at).eq(0),
                };
                (decides(0) | decides(1)).select(0, any())
            }
            Op::Load(_) => self.memory.load(cx, value).map_or(any(), |found| found.umax(any())),
            Op::Shuffle | Op::Peek => {
                b.push(inst.op, Type::I32, &[taint(0), operand(1)]).umax(taint(1))
            }
            Op::Scan(_, scan) => b.scan(Binary::UMax, scan, any()),
            Op::Ballot => b.scan(Binary::UMax, Scan::Reduce(b.subgroup_size()), any()),
            _ => any(),
        }
    }
}

impl Check for Taint {
    fn before(&mut self, cx: Context, value: Value) {
        let inst = &cx.shader.function[value];
        if value == Value::ROOT || matches!(inst.op, Op::Local(_)) {
            return self.memory.declare(cx, value);
        }
        self.taints.follow(cx, value, |phi| self.is_suspect[phi.index()]);
        match inst.op {
            Op::If => self.report_use(cx, value, &inst.args),
            Op::Mark(Mark::Read, _) => self.read(cx, value, inst.args[0]),
            Op::Mark(Mark::Print, _) => self.report_use(cx, value, cx.shader.marked(value)),
            Op::Store(_) | Op::Atomic(..) => {
                if let Some(old) = self.write(cx, value) {
                    self.taints.set(value, old);
                }
            }
            op @ Op::Image(_) if op.has_effect() => self.report_use(cx, value, &inst.args),
            _ if self.is_suspect[value.index()] => {
                self.taints.set(value, self.result(cx, value));
            }
            _ => {}
        }
    }
}

/// Which values can be tainted. Each memory that can hold one gets a shadow.
fn suspects(shader: &Shader, memory: &mut ShadowMemory) -> Vec<bool> {
    let (function, kinds) = (shader.function, shader.request.kinds);
    let mut is_suspect = vec![false; function.instructions.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (value, inst) in shader.regions.callers_first().map(|it| (it, &function[it])) {
            let from_operands = inst.args.iter().any(|arg| is_suspect[arg.index()]);
            let place = Memory::of(function, value);
            if from_operands && inst.op.has_effect() {
                changed |= place.is_some_and(|place| memory.add(place));
            }
            let now = match inst.op {
                Op::Phi => {
                    shader.regions.phi_inputs(function, value).any(|v| is_suspect[v.index()])
                }
                Op::Suspect(suspect) => from_operands || kinds.has(fault(suspect).kind()),
                Op::Load(_) => from_operands || place.is_some_and(|place| memory.has(place)),
                Op::Atomic(..) => place.is_some_and(|place| memory.has(place)),
                op => from_operands && !op.has_effect() && !op.is_control(),
            };
            changed |= std::mem::replace(&mut is_suspect[value.index()], now) != now;
        }
    }
    is_suspect
}

/// Adds a site for each position at which a taint can arise, and numbers them from 1.
fn add_origins(shader: &Shader, is_suspect: &[bool]) -> FxHashMap<u32, u32> {
    let (function, kinds) = (shader.function, shader.request.kinds);
    let (mut origins, mut lengths) = (FxHashMap::default(), FxHashMap::default());
    for (value, inst) in function.iter() {
        let length = lengths.get(&inst.position).copied().flatten();
        let (fault, size) = match inst.op {
            Op::Mark(Mark::Access { subscripts: count @ 1.., .. }, _) => {
                let last = function.constant(inst.args[2 * usize::from(count) - 1]);
                lengths.insert(inst.position, last.map(|length| length as u32));
                continue;
            }
            Op::Mark(Mark::Read, _) if is_suspect[inst.args[0].index()] => {
                (Fault::Unwritten, length)
            }
            Op::Atomic(..) if is_suspect[value.index()] => (Fault::Unwritten, length),
            Op::Suspect(Suspect::Division) => (Fault::Division, None),
            Op::Suspect(Suspect::Shift) => (Fault::Shift, Some(inst.ty.bits())),
            Op::Suspect(Suspect::Shuffle) => (Fault::Shuffle, function.subgroup_size),
            Op::Suspect(Suspect::Derivative) => (Fault::Derivative, None),
            _ => continue,
        };
        if kinds.has(fault.kind()) && !origins.contains_key(&inst.position) {
            shader.add_site(inst.position, Action::Taint(fault, size));
            origins.insert(inst.position, origins.len() as u32 + 1);
        }
    }
    origins
}

fn fault(suspect: Suspect) -> Fault {
    match suspect {
        Suspect::Unwritten => Fault::Unwritten,
        Suspect::Division => Fault::Division,
        Suspect::Shift => Fault::Shift,
        Suspect::Shuffle => Fault::Shuffle,
        Suspect::Derivative => Fault::Derivative,
    }
}
