//! Finds two accesses to one place within a command that nothing orders, of which at least one writes.
//!
//! Each *cell* of memory, which is as wide as the narrowest write, has a *record* of its last write and of
//! two reads. Their words are in planes of their own, so they are vectorised as the shader's accesses are.

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::accesses::{self, Access, MAX_BYTES};
use super::context::Shader;
use super::locate::{self, Located, from_start};
use super::phases::Phases;
use super::publication::Flags;
use super::shadow_memory::offset_in_workgroup;
use super::{Check, Context};
use crate::abi::ImageDescriptor;
use crate::check::monitor::Board;
use crate::check::probes::{Action, CheckedStage, Verb};
use crate::check::races::Watch;
use crate::check::shadow::block::plane;
use crate::check::shadow::stamp::{ALL_BYTES, FLAG, Stamp};
use crate::ir::image::{self, Descriptor};
use crate::ir::marks::Mark;
use crate::ir::{Address, Binary, Expr, Op, Pointer, Scan, Space, Type, Value};

/// With more written buffers or images than this, every read is watched.
const MAX_WRITTEN_SPANS: usize = 16;
/// The first plane of each record, which has a stamp, the invocation's number, and its clock.
const WRITE: u32 = 0;
const READS: [u32; 2] = [3, 6];
/// A hash of what the last write has stored.
const VALUE: u32 = 9;
/// The low bits of a clock count subgroup barriers, and the others barriers.
const SUBGROUP_BITS: u32 = 14;

pub struct Races {
    /// The variables that count the barriers and the subgroup barriers that have been passed.
    clocks: [Value; 2],
    has_barriers: bool,
    has_subgroup_barriers: bool,
    /// The flags that may order accesses within a workgroup, and those across workgroups.
    flags: [Flags; 2],
    phases: Phases,
    /// For each space that is written.
    cell_bytes: FxHashMap<Space, u32>,
    /// Where the planes of workgroup memory are in that, once some are needed, and the size of one.
    workgroup_planes: Option<[u32; 2]>,
    /// The base and the size of each buffer that is written, and the handle of each image.
    written_buffers: Vec<[Value; 2]>,
    written_images: Vec<Value>,
    /// The latest store to each address, with its size.
    stores: FxHashMap<Address, (Value, u32)>,
}

/// An access, in the new function.
struct Watched<'r> {
    access: Value,
    verb: Verb,
    /// The first cell in each plane.
    planes: Vec<Pointer<'r>>,
    /// For each cell, the hash of what is stored there.
    values: Vec<Expr<'r>>,
    /// Unless it has all of each cell, a bit for each of its bytes.
    mask: Option<Expr<'r>>,
    /// Whether it may meet a write, and a read.
    meets: [bool; 2],
}

impl Races {
    pub fn new(shader: &Shader) -> Self {
        let function = shader.function;
        let (mut cell_bytes, mut written_buffers) = (FxHashMap::default(), Vec::new());
        for access @ Access { address, .. } in
            shader.accesses().all().filter(|it| it.verb != Verb::Read)
        {
            // Buffers are bound at multiples of the largest cell.
            let base = match address.space {
                Space::Shared => {
                    offset_in_workgroup(function, address.base).map_or(4, |it| it as u32)
                }
                _ => 0,
            };
            let narrowest = cell_bytes.entry(address.space).or_insert(MAX_BYTES);
            *narrowest = 1 << (*narrowest | access.granule() | base).trailing_zeros();
            written_buffers
                .extend((address.space == Space::Buffer).then_some([address.base, address.size]));
        }
        let writes_image =
            |&it: &Value| accesses::image_verb(shader, it).is_some_and(|verb| verb != Verb::Read);
        let images = function.iter().map(|(value, _)| value).filter(writes_image);
        let mut written_images: Vec<_> = images.map(|it| image::handles(function, it)[0]).collect();
        written_buffers.sort();
        written_buffers.dedup();
        written_images.sort();
        written_images.dedup();
        let has = |is: fn(Op) -> bool| function.iter().any(|(_, inst)| is(inst.op));
        Self {
            clocks: Default::default(),
            has_barriers: has(|op| op == Op::Barrier),
            has_subgroup_barriers: has(|op| matches!(op, Op::Mark(Mark::SubgroupBarrier, _))),
            flags: [true, false].map(|is_within_workgroup| Flags::new(shader, is_within_workgroup)),
            phases: Phases::new(shader),
            cell_bytes,
            workgroup_planes: None,
            written_buffers,
            written_images,
            stores: FxHashMap::default(),
        }
    }

    fn watch(&mut self, cx: Context, access: &Access) {
        let (b, shader, address) = (cx.b, cx.shader, &access.address);
        let Some(&cell_bytes) = self.cell_bytes.get(&address.space) else { return };
        let real = cx.pointer(address);
        let mut watched = Watched {
            access: access.first(),
            verb: access.verb,
            planes: Vec::new(),
            values: values(cx, access, cell_bytes),
            mask: None,
            meets: [!self.follows_own_write(shader, access), true],
        };
        if matches!(shader.function[access.first()].op, Op::Store(_)) {
            self.stores.insert(address.clone(), (access.first(), access.bytes));
        }
        if address.space == Space::Buffer {
            let spans = self
                .written_buffers
                .iter()
                .map(|span| Some([from_start(cx, span[0])?, from_start(cx, span[1])?]));
            return cx.when(watched.access, may_be_written(&real, access.verb, spans), || {
                let located = Located::new(cx, real.base(), real.size());
                let cell = |word| located.cell(plane::BUFFER_RACES + 4 * word, &real, cell_bytes);
                watched.planes = (0..plane::RACE_WORDS).map(cell).collect();
                b.when(located.size.ne(0), || self.record(cx, &watched));
            });
        }
        let company = self.phases.company_of(shader, access);
        if !company.writes || !company.is_plain {
            return;
        }
        let [start, stride] = *self.workgroup_planes.get_or_insert_with(|| {
            let stride =
                (4 * shader.function.shared_bytes.div_ceil(cell_bytes) + 4).next_multiple_of(64);
            [shader.reserve_shared(plane::RACE_WORDS * stride), stride]
        });
        let offset = match offset_in_workgroup(shader.function, address.base) {
            Some(offset) => b.constant(Type::I64, offset),
            None => real.base() - b.shared(0, 0).base(),
        };
        let cell = |word| {
            let base = b.shared(start + word * stride, stride).base()
                + (offset >> cell_bytes.ilog2() << 2);
            locate::cell(Space::Shared, base, real.size(), &real, cell_bytes)
        };
        (watched.planes, watched.meets[1]) =
            ((0..plane::RACE_WORDS).map(cell).collect(), company.reads);
        cx.when(watched.access, b.bool(true), || self.record(cx, &watched));
    }

    fn watch_texel(&self, cx: Context, access: Value, verb: Verb) {
        let (b, Some(texel)) = (cx.b, accesses::texel(cx, access)) else { return };
        let span = |&handle: &Value| {
            let descriptor =
                Descriptor { handle: from_start(cx, handle)?, ..Descriptor::null(b) }.pointer();
            let fields = [
                (offset_of!(ImageDescriptor, base), Type::I64),
                (offset_of!(ImageDescriptor, size), Type::I32),
            ];
            Some(fields.map(|(offset, ty)| descriptor.offset(offset as u32).load(ty)))
        };
        let real = &texel.pointer;
        cx.when(access, may_be_written(real, verb, self.written_images.iter().map(span)), || {
            let (located, inst) = (Located::new(cx, real.base(), real.size()), &cx.shader.function[access]);
            let is_store = matches!(inst.op, Op::Image(op) if matches!(op.action, image::Action::Write { .. }));
            let stored = inst.args[inst.args.len() - 4..].iter().map(|&word| cx.get(word));
            let watched = Watched {
                access,
                verb,
                planes: (0..plane::RACE_WORDS).map(|word| located.cell(plane::IMAGE_RACES + word, real, 4)).collect(),
                values: vec![if is_store { hash(stored) } else { b.u32(NO_VALUE) }],
                mask: Some(locate::byte_mask(real, texel.bytes)),
                meets: [true; 2],
            };
            b.when(texel.is_found & located.size.ne(0), || self.record(cx, &watched));
        });
    }

    /// Whether it reads what the invocation itself has stored since the last barrier. If another has stored
    /// there too, that is a race of the writes, or harmless.
    fn follows_own_write(&self, shader: &Shader, access: &Access) -> bool {
        let (function, regions, read) = (shader.function, shader.regions, access.first());
        let is_own = |&(store, bytes): &(Value, u32)| {
            let loops = regions
                .crossed(read, regions.parent(store))
                .filter(|&it| function[it].op == Op::Loop);
            let waits =
                |at: usize| matches!(function[Value::at(at)].op, Op::Barrier | Op::Invoke(_));
            bytes >= access.bytes
                && regions.in_scope(function, store, read)
                && !(self.has_barriers
                    && (store.index()..loops.last().map_or(read, |it| regions.end(it)).index())
                        .any(waits))
        };
        access.verb == Verb::Read && self.stores.get(&access.address).is_some_and(is_own)
    }

    /// The invocation's number, which is never 0, and its clock if that can differ. `Watch::identity` undoes it.
    fn who<'r>(&self, cx: Context<'r>) -> (Expr<'r>, Option<Expr<'r>>) {
        let ([x, y, z, index], shader) = (cx.identity(), cx.shader);
        match shader.stage {
            stage if stage.has_workgroups() => {
                let [width, height] =
                    [0, 4].map(|axis| cx.board(offset_of!(Board, grid) + axis, Type::I32));
                let [barriers, subgroup_barriers] =
                    self.clocks.map(|clock| cx.variable(clock).get());
                let clock =
                    barriers << SUBGROUP_BITS | subgroup_barriers & ((1 << SUBGROUP_BITS) - 1);
                let number = ((z * height + y) * width + x) * shader.invocations + 1 + index;
                (number, (self.has_barriers || self.has_subgroup_barriers).then_some(clock))
            }
            CheckedStage::Fragment => ((y << 16 | x) + 1, Some(z)),
            _ => (y + 1, Some(x)),
        }
    }

    /// Whether a record is of another invocation of this command, with no barrier between them.
    fn is_unordered<'r>(
        &self,
        cx: Context<'r>,
        watched: &Watched<'r>,
        [stamp, number, clock]: [Expr<'r>; 3],
    ) -> Expr<'r> {
        let (shader, (own_number, own_clock)) = (cx.shader, self.who(cx));
        let is_near =
            cx.is_own_stamp(stamp) & watched.mask.map_or(cx.b.bool(true), |it| (stamp & it).ne(0));
        if !shader.stage.has_workgroups() {
            return is_near
                & (number.ne(own_number) | own_clock.map_or(cx.b.bool(false), |it| clock.ne(it)));
        }
        let own_index = cx.identity()[3];
        let index = number - (own_number - own_index);
        let mut is_at_once = own_clock.map_or(cx.b.bool(true), |it| clock.eq(it));
        if let Some(own) = own_clock.filter(|_| self.has_subgroup_barriers) {
            let is_apart = (index ^ own_index).uge(shader.function.subgroup_size.unwrap_or(1));
            is_at_once = is_at_once | is_apart & ((clock ^ own) >> SUBGROUP_BITS).eq(0);
        }
        // Another workgroup that had this workgroup memory has finished with it.
        let is_unordered = match watched.planes[0].space() {
            Space::Shared => index.ult(shader.invocations) & is_at_once,
            _ => index.uge(shader.invocations) | is_at_once,
        };
        is_near & number.ne(own_number) & is_unordered
    }

    /// Checks an access against the records of its cells, and then leaves its own there.
    fn record<'r>(&self, cx: Context<'r>, watched: &Watched<'r>) {
        let (b, shader, &Watched { access, verb, .. }) = (cx.b, cx.shader, watched);
        let [mut within_workgroup, mut across_workgroups] =
            self.flags.each_ref().map(|it| it.publication(shader, access));
        within_workgroup.is_flag |= shader.has_interlock;
        across_workgroups.is_flag |= shader.has_interlock;
        let watch =
            Watch { verb, invocations: shader.invocations, within_workgroup, across_workgroups };
        let (site, is_flag) = (
            shader.add_site(shader.function[access].position, Action::Watch(watch)),
            within_workgroup.is_flag,
        );
        let stamp = cx.stamp(Stamp::new(site, shader.stage.scope(), is_flag))
            | watched.mask.unwrap_or(b.u32(ALL_BYTES));
        let ((number, clock), count) = (self.who(cx), watched.values.len());

        let cells = |plane: u32| {
            (0..count as u32).map(move |at| watched.planes[plane as usize].offset(4 * at))
        };
        let load = |plane, is_afresh| {
            Vec::from_iter(cells(plane).map(|it| it.volatile(is_afresh).load(Type::I32)))
        };
        let load_record = |first| {
            let (stamps, numbers) = (load(first, false), load(first + 1, false));
            let clocks = clock.map_or(vec![b.u32(0); count], |_| load(first + 2, false));
            Vec::from_iter((0..count).map(|at| [stamps[at], numbers[at], clocks[at]]))
        };
        // The stamp goes last, since another thread that sees it trusts the rest.
        let store_record = |first: u32| {
            for (plane, word) in
                [(first + 2, clock), (first + 1, Some(number)), (first, Some(stamp))]
            {
                word.inspect(|&word| cells(plane).for_each(|cell| cell.store(word)));
            }
        };
        let races = |record: [Expr<'r>; 3]| {
            self.is_unordered(cx, watched, record)
                & if is_flag { (record[0] & FLAG).eq(0) } else { b.bool(true) }
        };
        let any =
            |all: &mut dyn Iterator<Item = Expr<'r>>| all.fold(b.bool(false), |any, it| any | it);

        let mut rivals = Vec::new();
        if verb == Verb::Read {
            let writes = if watched.meets[0] { load_record(WRITE) } else { Vec::new() };
            rivals.extend(writes.into_iter().map(|it| (races(it), it)));
            let is_taken = any(&mut load_record(READS[0])
                .into_iter()
                .map(|it| self.is_unordered(cx, watched, it)));
            b.when(!is_taken, || store_record(READS[0]));
            // Of lanes that store to one cell, one wins.
            let has_lost = any(&mut load(READS[0] + 1, true).into_iter().map(|it| it.ne(number)));
            b.when(is_taken | has_lost, || store_record(READS[1]));
        } else {
            let (writes, values) = (load_record(WRITE), load(VALUE, false));
            let has_value = watched.values[0].constant() != Some(NO_VALUE.into());
            let is_same = |found: &[Expr<'r>], at: usize| {
                b.bool(has_value) & found[at].eq(watched.values[at])
            };
            let repeats = Vec::from_iter(
                (0..count)
                    .map(|at| self.is_unordered(cx, watched, writes[at]) & is_same(&values, at)),
            );
            let reads = READS.into_iter().filter(|_| watched.meets[1]).map(load_record);
            for records in [writes].into_iter().chain(reads) {
                rivals.extend(
                    records
                        .into_iter()
                        .zip(&repeats)
                        .map(|(it, &repeats)| (races(it) & !repeats, it)),
                );
            }
            cells(VALUE).zip(&watched.values).for_each(|(cell, &value)| cell.store(value));
            store_record(WRITE);
            if !is_flag {
                let [stamps, numbers, values] =
                    [WRITE, WRITE + 1, VALUE].map(|plane| load(plane, true));
                rivals.extend((0..count).map(|at| {
                    let winner = [stamps[at], numbers[at], clock.unwrap_or(b.u32(0))];
                    (races(winner) & !is_same(&values, at), winner)
                }));
            }
        }
        b.when(any(&mut rivals.iter().map(|it| it.0)), || {
            let first = |word: usize| {
                rivals
                    .iter()
                    .rev()
                    .fold(b.u32(0), |later, (races, it)| races.select(it[word], later))
            };
            cx.call(
                b.u32(site),
                &[&[0, 1, 2].map(first)[..], &cx.element_or_none(access)].concat(),
            );
        });
    }
}

impl Check for Races {
    fn before(&mut self, cx: Context, value: Value) {
        let (b, shader) = (cx.b, cx.shader);
        shader.accesses().due_at(value).for_each(|access| self.watch(cx, access));
        if let Some(verb) =
            accesses::image_verb(shader, value).filter(|_| !self.written_images.is_empty())
        {
            self.watch_texel(cx, value, verb);
        }
        let [barriers, subgroup_barriers] = self.clocks.map(|clock| cx.variable(clock));
        match shader.function[value].op {
            _ if value == Value::ROOT => {
                self.clocks = [(); 2].map(|()| b.variable(b.u32(0)).value())
            }
            Op::Barrier => barriers.set(barriers.get() + 1),
            // Its lanes may have passed different numbers of them.
            Op::Mark(Mark::SubgroupBarrier, _) => {
                let all = Scan::Reduce(b.subgroup_size());
                subgroup_barriers.set(b.scan(Binary::UMax, all, subgroup_barriers.get()) + 1);
            }
            _ => {}
        }
    }
}

/// The hash for an atomic, and for a read.
const NO_VALUE: u32 = 0x9E37_79B9;

fn values<'r>(cx: Context<'r>, access: &Access, cell_bytes: u32) -> Vec<Expr<'r>> {
    let (function, cells) = (cx.shader.function, access.bytes.div_ceil(cell_bytes) as usize);
    if !matches!(function[access.first()].op, Op::Store(_)) {
        return vec![cx.b.u32(NO_VALUE); cells];
    }
    let stored = Vec::from_iter(access.parts.iter().map(|&part| cx.get(function[part].args[0])));
    let parts = stored.len();
    (0..cells)
        .map(|at| {
            hash(stored[at * parts / cells..((at + 1) * parts).div_ceil(cells)].iter().copied())
        })
        .collect()
}

fn hash<'r>(values: impl Iterator<Item = Expr<'r>>) -> Expr<'r> {
    let words = values.flat_map(|value| match value.bits() {
        bits if bits.ty() == Type::I64 => locate::halves(bits).to_vec(),
        bits => vec![bits.resize_unsigned(Type::I32)],
    });
    words.reduce(|all, word| all * 0x0100_0193 + word).expect("a store has a value")
}

/// Whether an access may go to one of the spans that are written. `None` is a span that is not known yet.
fn may_be_written<'r>(
    real: &Pointer<'r>,
    verb: Verb,
    spans: impl ExactSizeIterator<Item = Option<[Expr<'r>; 2]>>,
) -> Expr<'r> {
    let (b, base) = (real.base().builder(), real.base());
    let end = |base: Expr<'r>, size: Expr<'r>| base + size.resize_unsigned(Type::I64);
    let is_searched = verb == Verb::Read && spans.len() <= MAX_WRITTEN_SPANS;
    let spans = is_searched.then(|| spans.collect::<Option<Vec<_>>>()).flatten();
    spans.map_or(b.bool(true), |spans| {
        let meets = |[other, size]: [Expr<'r>; 2]| {
            base.ult(end(other, size)) & other.ult(end(base, real.size()))
        };
        spans.into_iter().fold(b.bool(false), |any, span| any | meets(span))
    })
}
