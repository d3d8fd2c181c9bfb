//! Seeded random programs that are free of data races, so that they have one right result.

use std::mem::offset_of;

use fastrand::Rng;

use crate::abi::{Resources, Span};
use crate::ir::{
    Atomic, Binary, Builder, Compare, Expr, Function, Label, Op, Ordering, Pointer, Scan, Space,
    Type, Unary, Value, Variable,
};

/// The bytes of output that each invocation may write, in each of `LAYOUTS`.
const OWN_BYTES: u32 = 64;
const LAYOUTS: u32 = 9;
const NUMBERS: [Type; 6] = [Type::I32, Type::F32, Type::I64, Type::F64, Type::I16, Type::I8];

/// The buffers stand in `Resources::sets`.
#[derive(Clone, Copy)]
pub enum Buffer {
    Input,
    Output,
    /// Only ever changed by atomics whose order does not matter.
    Counters,
}

pub struct Launch {
    pub invocations: u32,
    pub groups: u32,
    /// Whether the program may use subgroup operations, and at which size.
    pub subgroup_size: Option<u32>,
}

impl Launch {
    fn total(&self) -> u32 {
        self.invocations * self.groups
    }

    /// The last few stores fall outside.
    pub fn output_bytes(&self) -> usize {
        (self.total() * OWN_BYTES * (LAYOUTS + 1)) as usize - 30
    }
}

pub fn generate(random: &mut Rng, launch: &Launch, statements: u32) -> Function {
    let b = Builder::new(launch.invocations, launch.subgroup_size.unwrap_or(16));
    let id = b.group_id(0) * launch.invocations + b.invocation_index();
    let types = NUMBERS.into_iter().chain([Type::Bool, Type::I32, Type::I32, Type::I32]);
    // Few are searched with selects, and more are gathered.
    let private_words = if random.bool() { 7 } else { 13 };
    let element_words = random.u32(2..=5);
    let mut generator = Generator {
        random,
        launch,
        b: &b,
        id,
        variables: types.map(|ty| (ty, b.variable(b.constant(ty, 1)))).collect(),
        labels: Vec::new(),
        counters: Vec::new(),
        shared: None,
        private: b.local(4 * private_words),
        structures: (b.local(48 * element_words), element_words),
        routines: Vec::new(),
        only_adds: false,
    };
    generator.only_adds = generator.random.bool();
    for _ in 0..generator.pick([0, 0, 0, 1, 3]) {
        generator.routine();
    }
    if generator.random.bool() {
        generator.shared = Some(b.shared(0, 4 * launch.invocations));
        generator.exchange();
    }
    generator.statements(0, statements);
    let results = generator.output(LAYOUTS).index(id, OWN_BYTES);
    let mut offset = 0u32;
    for &(ty, variable) in &generator.variables {
        offset = offset.next_multiple_of(ty.bytes());
        results.offset(offset).store(observable(variable.get()));
        offset += ty.bytes();
    }
    b.finish()
}

/// Sums a few inputs into a matrix that has a column for each workgroup.
pub fn transposition(launch: &Launch) -> Function {
    let b = Builder::new(launch.invocations, 16);
    let (index, sum) = (b.invocation_index() * launch.groups + b.group_id(0), b.variable(b.u32(0)));
    b.count_to(b.u32(70), |step| {
        let input = buffer(&b, Buffer::Input).volatile(true).index(index + step - 1u32, 4);
        sum.set(sum.get() + input.load(Type::I32) + index);
    });
    buffer(&b, Buffer::Output).index(index, 4).store(sum.get());
    b.finish()
}

fn buffer(b: &Builder, buffer: Buffer) -> Pointer<'_> {
    let offset = offset_of!(Resources, sets) + buffer as usize * size_of::<Span>();
    b.context(size_of::<Resources>()).offset(offset as u32).load_span(Space::Buffer)
}

struct Generator<'a, 'b> {
    random: &'a mut Rng,
    launch: &'a Launch,
    b: &'b Builder,
    id: Expr<'b>,
    variables: Vec<(Type, Variable<'b>)>,
    labels: Vec<Label>,
    counters: Vec<Expr<'b>>,
    /// Written in full before anything else happens, if the program has barriers.
    shared: Option<Pointer<'b>>,
    private: Pointer<'b>,
    /// Twelve private elements of so many words.
    structures: (Pointer<'b>, u32),
    /// Each with the types of its parameters, after the first, which is an index.
    routines: Vec<(Value, Vec<Type>)>,
    /// Whether all atomics are additions, which may then wait.
    only_adds: bool,
}

impl<'b> Generator<'_, 'b> {
    fn statements(&mut self, depth: u32, most: u32) {
        for _ in 0..self.random.u32(most / 2..=most) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        let b = self.b;
        match self.random.u32(..if depth < 3 { 15 } else { 9 }) {
            0 | 3 | 7 if !self.routines.is_empty() && self.random.u32(..3) != 0 => self.invoke(),
            0..=2 => {
                let (ty, variable) = self.variables[self.random.usize(..self.variables.len())];
                variable.set(self.value(ty, 3));
            }
            3 | 4 => self.store(),
            5 if self.random.u32(..3) == 0 => self.move_element(),
            5 => self.private_place().store(self.value(Type::I32, 1)),
            6 => self.exchange(),
            7 => self.count(),
            8 => {
                let label = self.random.choice(self.labels.iter().copied()).unwrap_or(Label::ROOT);
                b.exit_if(
                    self.condition(),
                    if self.random.u32(..8) == 0 { Label::ROOT } else { label },
                );
            }
            9 | 10 => {
                let label = b.begin_if(self.condition());
                self.nested(label, depth);
                b.begin_else();
                if self.random.bool() {
                    self.nested(label, depth);
                }
                b.end();
            }
            11 => {
                self.nested(b.begin_block(), depth);
                b.end();
            }
            14 if self.random.u32(..3) == 0 => self.walk(),
            _ => self.repeat(depth),
        }
    }

    /// A routine with variables of its own, which also uses a variable and a value from outside.
    fn routine(&mut self) {
        let b = self.b;
        let captured = self.value(Type::I32, 1);
        let types: Vec<_> = self.variables.iter().map(|variable| variable.0).collect();
        let passed: Vec<_> = types.iter().copied().filter(|_| self.random.bool()).collect();
        let (marker, parameters) = b.begin_routine(&[&[Type::I32], &passed[..]].concat());
        let first = |ty| parameters.iter().rev().copied().find(|it| it.ty() == ty);
        let own = types.iter().map(|&ty| (ty, b.variable(first(ty).unwrap_or(b.constant(ty, 2)))));
        let outer = std::mem::replace(&mut self.variables, own.collect());
        let (ty, result) = outer[self.random.usize(..outer.len())];
        self.variables.push((ty, result));
        self.counters = vec![parameters[0], parameters[0], captured];
        self.statements(1, 4);
        result.set(self.value(ty, 2));
        b.end();
        (self.variables, self.counters) = (outer, Vec::new());
        self.routines.push((marker, passed));
    }

    fn invoke(&mut self) {
        let (marker, types) = self.routines[self.random.usize(..self.routines.len())].clone();
        let mut arguments = vec![if self.random.bool() { self.uniform() } else { self.index(0) }];
        arguments.extend(types.into_iter().map(|ty| self.value(ty, 1)));
        self.b.invoke(marker, &arguments);
    }

    fn nested(&mut self, label: Label, depth: u32) {
        self.labels.push(label);
        self.statements(depth + 1, 3);
        self.labels.pop();
    }

    fn repeat(&mut self, depth: u32) {
        let b = self.b;
        let limit =
            if self.random.bool() { b.u32(self.random.u32(..5)) } else { self.index(1) & 3 };
        let (counter, done) = (b.variable(b.u32(0)), b.begin_block());
        let again = b.begin_loop();
        let number = counter.get();
        b.exit_if(number.uge(limit), done);
        counter.set(number + 1);
        self.labels.push(done);
        self.counters.push(number);
        self.nested(again, depth);
        self.counters.pop();
        self.labels.pop();
        b.end();
        b.end();
        // A value of the last iteration, used after its region.
        let last = self.variables[0].1;
        last.set(last.get() + number * u32::from(self.random.bool()));
    }

    /// Two loops that the data steers, as in the walk of a tree.
    fn walk(&mut self) {
        let b = self.b;
        let left = b.variable(self.load(Type::I32) & 7);
        b.repeat(|done| {
            b.exit_if(left.get().eq(0), done);
            left.set(left.get() - 1u32);
            self.move_element();
            let is_entered = if self.random.bool() { self.condition() } else { b.bool(true) };
            let steps = b.variable((self.variables[0].1.get() + left.get() + self.id) & 7);
            b.begin_if(is_entered);
            b.repeat(|found| {
                b.exit_if(steps.get().eq(0), found);
                steps.set(steps.get() - 1u32);
                self.labels.push(found);
                (0..2).for_each(|_| self.move_element());
                self.statements(3, 2);
                self.labels.pop();
            });
            b.end();
        });
    }

    /// Reads a private structure, in one arm of a branch or in both, and writes another.
    fn move_element(&mut self) {
        let (b, (array, words), sum) = (self.b, self.structures.clone(), self.variables[0].1);
        let [from, to] = [0, 1].map(|_| array.index((self.index(0) + sum.get()) & 15, 4 * words));
        let read = || {
            (0..words)
                .for_each(|at| sum.set(sum.get() * 3u32 + from.offset(4 * at).load(Type::I32)))
        };
        b.begin_if(self.condition());
        read();
        b.begin_else();
        if self.random.bool() {
            sum.set(sum.get() ^ self.id);
            read();
        }
        b.end();
        (0..words).for_each(|at| to.offset(4 * at).store(sum.get() + self.id * at));
    }

    /// Stores that no two invocations have in common, in one of several layouts.
    fn store(&mut self) {
        let (layout, total) = (self.random.u32(..LAYOUTS), self.launch.total());
        let (id, part) = (self.id, self.random.u32(..4));
        let (ty, members, index, stride) = match layout {
            0 => (Type::F32, 1, id + part * total, 4),
            1 => (Type::I32, self.random.u32(1..=4), id, 16),
            2 => (Type::I16, 2, (total - 1) as i32 - id, 4),
            3 => (Type::I8, 1, id.umin(total) + part * total, 1),
            4 => (Type::F64, 1, id * 2 + (self.index(1) & 1), 8),
            5 => (Type::F32, 3, id ^ 1, 12),
            6 => return self.store_neighbours(self.output(layout)),
            7 => return self.add_and_read_back(layout),
            _ => (Type::I32, 1, self.transposed_id(), 4),
        };
        let values: Vec<_> = (0..members).map(|_| observable(self.value(ty, 1))).collect();
        let place = self.output(layout).index(index, stride);
        (0..)
            .zip(values)
            .for_each(|(member, value)| place.offset(member * ty.bytes()).store(value));
    }

    /// Stores whose indices differ by constants, in any order. Those of the first invocation wrap.
    fn store_neighbours(&mut self, output: Pointer<'b>) {
        let (count, start) = (self.pick([3, 4, 8]), output.address().offset);
        let whole = output.start();
        let size = whole.size().umax(start) - start;
        let part = Pointer::new(
            Space::Buffer,
            whole.base() + start,
            size.umin(self.launch.total() * OWN_BYTES),
        );
        let first = self.id * 8u32 - self.random.u32(..3);
        let values: Vec<_> = (0..count).map(|_| self.value(Type::I32, 1)).collect();
        for value in values {
            let step = self.random.u32(..count.min(6));
            part.index(first + step, 4).volatile(self.random.bool()).store(value);
        }
    }

    /// Adds to a word of the invocation's own, and may read it through another descriptor.
    fn add_and_read_back(&mut self, layout: u32) {
        let (value, place) = (self.value(Type::I32, 1), self.output(layout).index(self.id, 4));
        place.atomic(Atomic::Update(Binary::Add), Ordering::Relaxed, value, value);
        if self.random.bool() {
            let offset = offset_of!(Resources, sets) + Buffer::Output as usize * size_of::<Span>();
            let context = self.b.context(offset + size_of::<Span>());
            let alias = context.offset(offset as u32).load_span(Space::Buffer);
            self.variables[0].1.set(place.rebased(&alias).load(Type::I32));
        }
    }

    /// The invocation's place in a matrix whose rows are along the x of its workgroup.
    fn transposed_id(&self) -> Expr<'b> {
        let (index, invocations) = (self.b.invocation_index(), self.launch.invocations);
        let rows = [8, 3, 1].into_iter().find(|&rows| invocations.is_multiple_of(rows)).unwrap();
        let column = self.b.group_id(0) * (invocations / rows) + index.udiv(rows);
        index.urem(rows) * (self.launch.total() / rows) + column
    }

    /// Passes a value to another invocation through workgroup memory.
    fn exchange(&mut self) {
        let b = self.b;
        let Some(shared) = self.shared.clone() else { return };
        shared.index(b.invocation_index(), 4).store(self.value(Type::I32, 1));
        b.barrier();
        let other = match self.random.u32(..3) {
            0 => b.invocation_index() + self.small(),
            1 => self.butterfly(b.invocation_index()),
            _ => self.index(1),
        };
        let received = shared.index(other, 4).load(Type::I32);
        b.barrier();
        let variable = self.variables[0].1;
        variable.set(variable.get() ^ received);
        if self.random.bool() {
            let compare = self.pick([Compare::ULt, Compare::SLe, Compare::Eq]);
            let index = b.invocation_index() >> self.pick([0, 0, 3]);
            b.when(index.compare(compare, self.uniform()), || self.store());
        }
    }

    fn count(&mut self) {
        if self.only_adds {
            let place = self.buffer(Buffer::Counters).index(self.index(1), self.pick([4, 12, 16]));
            let values: Vec<_> =
                (0..self.pick([1, 2, 4])).map(|_| self.value(Type::I32, 1)).collect();
            for (member, value) in (0..).zip(values) {
                let op = Atomic::Update(self.pick([Binary::Add, Binary::Sub]));
                place.offset(4 * member).atomic(op, Ordering::Relaxed, value, value);
            }
            return;
        }
        let (kind, op) = self.pick([(0, Binary::Add), (1, Binary::Xor), (2, Binary::UMax)]);
        let place = self.buffer(Buffer::Counters).offset(4 * kind).index(self.index(1), 12);
        let value = self.value(Type::I32, 1);
        place.atomic(Atomic::Update(op), Ordering::Relaxed, value, value);
    }

    fn condition(&mut self) -> Expr<'b> {
        match self.random.u32(..4) {
            0 => self.value(Type::Bool, 2),
            1 => (self.uniform() & 1).eq(0),
            _ => {
                let compare = self.pick([
                    Compare::ULt,
                    Compare::ULe,
                    Compare::SLt,
                    Compare::SLe,
                    Compare::Eq,
                ]);
                let (index, bound) = (self.index(1), self.uniform());
                if self.random.bool() {
                    index.compare(compare, bound)
                } else {
                    bound.compare(compare, index)
                }
            }
        }
    }

    fn uniform(&mut self) -> Expr<'b> {
        match self.random.u32(..6) {
            0 => self.b.group_id(0),
            1 => self.buffer(Buffer::Input).offset(4 * self.random.u32(..8)).load(Type::I32) & 63,
            2 => self.b.invocation_index() >> self.random.u32(3..7),
            3 if !self.counters.is_empty() => {
                self.counters[self.random.usize(..self.counters.len())]
            }
            _ => self.b.u32(self.random.u32(..self.launch.total() + 2)),
        }
    }

    /// An integer of the kind that the shape analysis follows.
    fn index(&mut self, depth: u32) -> Expr<'b> {
        use Binary::*;
        if depth == 0 {
            let uniform = self.uniform();
            return self.pick([self.id, self.id, self.b.invocation_index(), uniform]);
        }
        let inner = self.index(depth - 1);
        match self.random.u32(..10) {
            8 => self.butterfly(inner),
            9 => self.transposed_id(),
            0 => inner.slt(self.uniform()).select(self.index(0), self.index(0)),
            1 => self.value(Type::I32, 0) & 255,
            2 => inner + self.index(depth - 1),
            3 => inner.binary(
                self.pick([Add, Sub, Mul, UMin, UMax, SMin, SMax, UDiv, SRem]),
                self.uniform(),
            ),
            // Near where numbers wrap, or where an index times a stride does.
            4 => inner + self.pick([0u32, 1 << 30, 1 << 31]).wrapping_sub(self.random.u32(..20)),
            5 => inner.binary(self.pick([Shl, LShr, AShr]), self.random.u32(..5)),
            _ => inner
                .binary(self.pick([Add, Mul, And, Or, Xor, UDiv, URem, SDiv, SRem]), self.small()),
        }
    }

    /// The partner of `index` in a step of a transform.
    fn butterfly(&mut self, index: Expr<'b>) -> Expr<'b> {
        let stride = self.b.u32(1) << (self.uniform() & 7);
        match self.random.bool() {
            true => index ^ stride,
            false => index * 2u32 - (index & (stride - 1u32)) + stride,
        }
    }

    fn some_index(&mut self) -> Expr<'b> {
        let depth = self.random.u32(1..=3);
        self.index(depth)
    }

    fn value(&mut self, ty: Type, depth: u32) -> Expr<'b> {
        let b = self.b;
        match (self.random.u32(..if depth == 0 { 3 } else { 12 }), ty) {
            (0 | 1, _) => {
                let of_type: Vec<_> =
                    self.variables.iter().filter(|variable| variable.0 == ty).collect();
                of_type[self.random.usize(..of_type.len())].1.get()
            }
            (2, _) if ty.is_float() => b.float(ty, self.pick([0.0, -0.0, 1.0, 0.5, -3.0, 1e30])),
            (2, _) => b.constant(ty, self.pick([0, 1, 2, 7, 32, u64::MAX, ty.mask() / 2 + 1])),
            (3, _) => self
                .value(Type::Bool, depth - 1)
                .select(self.value(ty, depth - 1), self.value(ty, depth - 1)),
            (4, _) if self.launch.subgroup_size.is_some() => self.across_lanes(ty, depth - 1),
            (4..=6, Type::Bool) => self
                .value(ty, depth - 1)
                .binary(self.pick([Binary::And, Binary::Or, Binary::Xor]), self.condition()),
            (_, Type::Bool) => self.comparison(depth - 1),
            (4..=6, _) => self.load(ty),
            (7, Type::I32) if self.random.bool() => self.private_place().load(ty),
            (7, Type::I32) => self.index(2),
            (8, _) => self.conversion(ty, depth - 1),
            _ => self.arithmetic(ty, depth - 1),
        }
    }

    /// Several neighbouring scalars of the input, combined.
    fn load(&mut self, ty: Type) -> Expr<'b> {
        let stride = ty.bytes() * self.pick([1, 1, 1, 2, 3, 4, 9]);
        let input = match self.random.u32(..6) {
            0 => self.b.table((0..self.random.u8(1..)).map(|at| at.wrapping_mul(37)).collect()),
            kind => self.buffer(Buffer::Input).volatile(kind == 1),
        };
        let index = self.some_index() & self.pick([7, 31, 255, u32::MAX, u32::MAX, u32::MAX]);
        if self.random.u32(..4) == 0 {
            let first = index * self.pick([1u32, 3, 4, 40]) - self.random.u32(..4);
            let mut next = || input.index(first + self.random.u32(..5), ty.bytes()).load(ty);
            return next() - next() - next() - next();
        }
        let mut place = input.index(index, stride);
        if self.random.u32(..4) == 0 {
            place = place.index(self.index(1), ty.bytes() * self.pick([1, 8, 1 << 20]));
        }
        let pitch = ty.bytes() * self.pick([1, 1, 1, 3]);
        let member = |member: u32| place.offset(member * pitch).load(ty);
        (1..self.pick([1, 1, 2, 3, 4, 6])).fold(member(0), |sum, at| sum - member(at))
    }

    fn arithmetic(&mut self, ty: Type, depth: u32) -> Expr<'b> {
        use {Binary::*, Unary::*};
        let (x, y) = (self.value(ty, depth), self.value(ty, depth));
        let unary = |op| x.builder().push(Op::Unary(op), ty, &[x]);
        match (self.random.u32(..6), ty) {
            (0, Type::F32 | Type::F64) => {
                unary(self.pick([FNeg, FAbs, Sqrt, Floor, Ceil, Trunc, RoundEven]))
            }
            (1, Type::F32 | Type::F64) => x.fma(y, self.value(ty, depth)),
            (2, Type::F32) => x.float_to_half().half_to_float(),
            (_, Type::F32 | Type::F64) => {
                x.binary(self.pick([FAdd, FSub, FMul, FDiv, FMin, FMax, NMin, NMax]), y)
            }
            (0, _) => unary(self.pick([CountOnes, LeadingZeros, TrailingZeros, ReverseBits])),
            (1, Type::I32) => {
                let [x, y] = [x, y].map(|it| it & self.pick([u32::MAX, 0x7F7F_7F7F, 0x7F80_7F7F]));
                x.binary(self.pick([SDot4, UDot4, SUDot4, SDot2]), y)
            }
            (2, _) => x.binary(self.pick([UDiv, SDiv, URem, SRem, UMulHigh, SMulHigh]), y),
            (3, _) => x.binary(self.pick([UMin, UMax, SMin, SMax, UAddSat, SAddSat]), y),
            _ => x.binary(self.pick([Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr]), y),
        }
    }

    fn comparison(&mut self, depth: u32) -> Expr<'b> {
        use Compare::*;
        let ty = self.pick(NUMBERS);
        let op = if ty.is_float() {
            self.pick([FEq, FNe, FLt, FLe])
        } else {
            self.pick([Eq, Ne, ULt, ULe, SLt, SLe])
        };
        self.value(ty, depth).compare(op, self.value(ty, depth))
    }

    fn conversion(&mut self, to: Type, depth: u32) -> Expr<'b> {
        let from = self.pick(NUMBERS);
        let x = self.value(from, depth);
        match (from.is_float(), to.is_float(), self.random.bool()) {
            (true, true, _) => x.resize_float(to),
            (true, false, true) => x.float_to_signed(to),
            (true, false, false) => x.float_to_unsigned(to),
            (false, true, true) => x.signed_to_float(to),
            (false, true, false) => x.unsigned_to_float(to),
            (false, false, true) => x.resize_signed(to),
            (false, false, false) => x.resize_unsigned(to),
        }
    }

    fn across_lanes(&mut self, ty: Type, depth: u32) -> Expr<'b> {
        use Binary::*;
        let (b, x) = (self.b, self.value(ty, depth));
        let op = match ty {
            Type::Bool => self.pick([And, Or, Xor]),
            Type::F32 | Type::F64 => self.pick([FAdd, FMul, NMin, NMax]),
            _ => self.pick([Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax]),
        };
        match self.random.u32(..5) {
            0 if ty.is_int() => b.ballot(self.condition()).resize_unsigned(ty),
            0 | 1 => b.shuffle(
                x,
                if self.random.bool() { b.lane() ^ self.small() } else { self.index(1) },
            ),
            _ => b.scan(
                op,
                self.pick([Scan::Inclusive, Scan::Exclusive, Scan::Reduce(2), Scan::Reduce(64)]),
                x,
            ),
        }
    }

    fn private_place(&mut self) -> Pointer<'b> {
        let index = if self.random.bool() { self.uniform() } else { self.index(1) };
        self.private.index(index & 15, 4)
    }

    fn output(&self, layout: u32) -> Pointer<'b> {
        self.buffer(Buffer::Output).offset(layout * OWN_BYTES * self.launch.total())
    }

    fn buffer(&self, which: Buffer) -> Pointer<'b> {
        buffer(self.b, which)
    }

    fn small(&mut self) -> u32 {
        self.pick([1, 2, 3, 4, 7, 8, 15, 16, 24, 32, 48])
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.usize(..N)]
    }
}

/// The value in a form that can be stored, and that hides what a NaN is made of.
fn observable(value: Expr) -> Expr {
    match value.ty() {
        Type::Bool => value.resize_unsigned(Type::I8),
        Type::F32 | Type::F64 => value.eq(value).select(value, 123.0),
        _ => value,
    }
}
