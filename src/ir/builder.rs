//! The interface for writing IR: constants, variables, memory, subgroups and control flow.
//! Arithmetic is on [`Expr`].

use std::cell::{Cell, RefCell};

use super::evaluate::float_bits;
use super::writer::Writer;
use super::{
    Access, Address, Args, Atomic, Binary, CallId, Expr, Function, Hint, InlinedCall, Input,
    Instruction, Label, Op, Ordering, Quad, Scan, Space, TableId, Type, Value,
};

/// Builds a [`Function`], simplifying as it goes.
///
/// Two liberties make its users simple, and the `promote` pass removes both: there are mutable
/// [`Variable`]s, and a value may be used after its region has ended (it is 0 if it was not
/// computed on the way). Code after an exit is accepted and dropped. Operand types are not checked
/// here: `verify` does that.
pub struct Builder {
    writer: RefCell<Writer>,
    subgroup_size: u32,
    /// See [`Self::suppress_effects`].
    suppressor: Cell<Option<Value>>,
}

impl Builder {
    /// Starts a function for workgroups of this many invocations. The subgroup size binds the
    /// vector width only if the code asks about subgroups.
    pub fn new(invocations: u32, subgroup_size: u32) -> Self {
        Self::resume(Writer::new(Function { invocations, ..Function::default() }), subgroup_size)
    }

    pub(super) fn resume(writer: Writer, subgroup_size: u32) -> Self {
        Self { writer: RefCell::new(writer), subgroup_size, suppressor: Cell::new(None) }
    }

    /// Every region must have ended.
    pub fn finish(self) -> Function {
        self.writer.into_inner().finish()
    }

    pub(super) fn with<T>(&self, action: impl FnOnce(&mut Writer) -> T) -> T {
        action(&mut self.writer.borrow_mut())
    }

    /// Sets the position of the instructions that follow.
    pub fn set_position(&self, position: u32) {
        self.with(|w| w.position = position);
    }

    /// Gives the instructions that follow the origin of one that is being copied.
    pub fn set_origin(&self, of: &Instruction) {
        self.with(|w| (w.position, w.call) = (of.position, of.call));
    }

    /// Starts on a call at the current position, and returns what [`Self::leave_call`] needs. Calls
    /// past the last id count as part of their caller.
    pub fn enter_call(&self) -> InlinedCall {
        self.with(|w| {
            let site = InlinedCall { position: w.position, call: w.call };
            if let Some(call) = CallId::of_inlined(w.function.inlined_calls.len()) {
                w.function.inlined_calls.push(site);
                w.call = call;
            }
            site
        })
    }

    pub fn leave_call(&self, site: InlinedCall) {
        self.with(|w| w.call = site.call);
    }

    /// How many instructions there are so far.
    pub fn instruction_count(&self) -> usize {
        self.with(|w| w.function.instructions.len())
    }

    /// Gives a stored [`Value`] its operators back.
    pub fn expr(&self, value: Value) -> Expr<'_> {
        Expr::new(self, value)
    }

    /// Adds any instruction that is not a marker, an exit or a phi.
    pub fn push(&self, op: Op, ty: Type, args: &[Expr]) -> Expr<'_> {
        self.expr(self.with(|w| w.push(op, ty, &values(args))))
    }

    /// The constant with these bits, cut to the width of `ty`.
    pub fn constant(&self, ty: Type, bits: u64) -> Expr<'_> {
        self.expr(self.with(|w| w.constant(ty, bits)))
    }

    pub fn float(&self, ty: Type, value: f64) -> Expr<'_> {
        self.constant(ty, float_bits(ty, value))
    }

    pub fn u32(&self, value: u32) -> Expr<'_> {
        self.constant(Type::I32, value.into())
    }

    pub fn bool(&self, value: bool) -> Expr<'_> {
        self.constant(Type::Bool, value.into())
    }

    pub fn group_id(&self, axis: u8) -> Expr<'_> {
        self.push(Op::Input(Input::GroupId(axis)), Type::I32, &[])
    }

    pub fn invocation_index(&self) -> Expr<'_> {
        self.expr(self.with(Writer::invocation_index))
    }

    pub fn clock(&self) -> Expr<'_> {
        self.push(Op::Clock, Type::I64, &[])
    }

    /// Declares a variable here. Declaring it as late as possible keeps it out of enclosing loops.
    pub fn variable<'b>(&'b self, initial: Expr<'b>) -> Variable<'b> {
        Variable(self.push(Op::Variable, initial.ty(), &[initial]))
    }
}

/// Memory.
impl Builder {
    /// The first `bytes` of the stage's context.
    pub fn context(&self, bytes: usize) -> Pointer<'_> {
        let base = self.push(Op::Input(Input::Context), Type::I64, &[]);
        Pointer::new(Space::Constant, base, self.u32(bytes as u32))
    }

    /// The first `bytes` of the arguments of this run.
    pub fn arguments(&self, bytes: usize) -> Pointer<'_> {
        let base = self.push(Op::Input(Input::Arguments), Type::I64, &[]);
        Pointer::new(Space::Constant, base, self.u32(bytes as u32))
    }

    /// New constant data.
    pub fn table(&self, contents: Vec<u8>) -> Pointer<'_> {
        let size = self.u32(contents.len() as u32);
        let index = self.with(|w| {
            let tables = &mut w.function.tables;
            tables.iter().position(|table| *table == contents).unwrap_or_else(|| {
                tables.push(contents);
                tables.len() - 1
            })
        });
        let base = self.push(Op::Input(Input::Table(TableId::at(index))), Type::I64, &[]);
        Pointer::new(Space::Constant, base, size)
    }

    /// These bytes of workgroup memory, which grows to hold them. `offset` is a multiple of 8.
    pub fn shared(&self, offset: u32, bytes: u32) -> Pointer<'_> {
        self.with(|w| w.function.shared_bytes = w.function.shared_bytes.max(offset + bytes));
        let base = self.push(Op::Input(Input::Shared), Type::I64, &[]) + offset;
        Pointer::new(Space::Shared, base, self.u32(bytes))
    }

    /// Private memory, zeroed each time that this point is reached. If every index into it turns
    /// out to be constant, it becomes SSA values. The pointer's base and size must stay as they are.
    pub fn local(&self, bytes: u32) -> Pointer<'_> {
        Pointer::new(Space::Private, self.push(Op::Local(bytes), Type::I64, &[]), self.u32(bytes))
    }

    /// From here on, invocations in which this boolean holds write to no buffer and no image. Their
    /// atomics give 0.
    pub fn suppress_effects(&self, flag: Option<Variable>) {
        self.suppressor.set(flag.map(|flag| flag.0.value()));
    }

    /// Runs `write`, which adds `op`, for the invocations that may do it.
    pub(super) fn unless_suppressed<T>(&self, op: Op, write: impl FnOnce() -> T) -> T {
        let Some(flag) = self.suppressor.get().filter(|_| op.writes_buffers()) else {
            return write();
        };
        self.begin_if(!Variable(self.expr(flag)).get());
        let result = write();
        self.end();
        result
    }

    /// A memory barrier. One of workgroup or subgroup scope is `Relaxed`: it only stops the
    /// compiler from reusing earlier loads.
    pub fn fence(&self, ordering: Ordering) {
        self.push(Op::Fence(ordering), Type::Void, &[]);
    }

    /// See [`Hint::Prefetch`].
    pub fn prefetch(&self, address: Expr) {
        self.push(Op::Hint(Hint::Prefetch), Type::Void, &[address]);
    }

    /// A workgroup barrier, which also orders the workgroup's own accesses.
    pub fn barrier(&self) {
        self.push(Op::Barrier, Type::Void, &[]);
    }
}

/// Subgroups.
impl Builder {
    /// Binds the vector width to the subgroup size, and returns it. A subgroup runs in lockstep,
    /// so a subgroup barrier needs only this and a fence.
    pub fn subgroup_size(&self) -> u32 {
        self.with(|w| w.function.subgroup_size = Some(self.subgroup_size));
        self.subgroup_size
    }

    /// `SubgroupLocalInvocationId`.
    pub fn lane(&self) -> Expr<'_> {
        self.invocation_index().urem(self.subgroup_size())
    }

    /// `SubgroupId`.
    pub fn subgroup_id(&self) -> Expr<'_> {
        self.invocation_index().udiv(self.subgroup_size())
    }

    /// See [`Op::Ballot`].
    pub fn ballot(&self, condition: Expr) -> Expr<'_> {
        self.subgroup_size();
        self.push(Op::Ballot, Type::I64, &[condition])
    }

    /// See [`Op::Shuffle`].
    pub fn shuffle(&self, value: Expr, lane: Expr) -> Expr<'_> {
        self.subgroup_size();
        self.push(Op::Shuffle, value.ty(), &[value, lane])
    }

    /// See [`Op::Peek`].
    pub fn peek(&self, value: Expr, lane: Expr) -> Expr<'_> {
        self.subgroup_size();
        self.push(Op::Peek, value.ty(), &[value, lane])
    }

    /// See [`Quad`].
    pub fn quad(&self, quad: Quad, args: &[Expr]) -> Expr<'_> {
        self.subgroup_size();
        self.push(Op::Quad(quad), args.first().map_or(Type::Void, |arg| arg.ty()), args)
    }

    /// An `I32` with a bit for each active lane of the invocation's own quad where `condition` holds.
    pub fn quad_ballot(&self, condition: Expr) -> Expr<'_> {
        let ty = if self.subgroup_size() > 32 { Type::I64 } else { Type::I32 };
        let first = (self.lane() & !3).resize_unsigned(ty);
        (self.ballot(condition).resize_unsigned(ty) >> first).resize_unsigned(Type::I32) & 15
    }

    /// See [`Op::Scan`]. `op` must have an identity; a cluster is cut to the subgroup size.
    pub fn scan(&self, op: Binary, scan: Scan, value: Expr) -> Expr<'_> {
        let size = self.subgroup_size();
        let scan = match scan {
            Scan::Reduce(cluster) => Scan::Reduce(cluster.clamp(1, size).next_power_of_two()),
            prefix => prefix,
        };
        self.push(Op::Scan(op, scan), value.ty(), &[value])
    }
}

/// Control flow. Values leave a region through variables, or are simply used after it.
impl Builder {
    /// Opens a region whose exits go to its end.
    pub fn begin_block(&self) -> Label {
        self.with(Writer::begin_block)
    }

    /// Opens the first arm of an `if`, whose exits go to its end.
    pub fn begin_if(&self, condition: Expr) -> Label {
        self.with(|w| w.begin_if(condition.value()))
    }

    /// Opens the second arm, which may be left out.
    pub fn begin_else(&self) {
        self.with(Writer::begin_else);
    }

    /// Opens a region that starts again on an exit to it, and on running into its end. To leave
    /// it, exit to a block around it.
    pub fn begin_loop(&self) -> Label {
        self.with(|w| w.begin_loop(&[]).0)
    }

    /// Opens a routine, and returns its marker and its parameters. It may use the values and the
    /// variables from before it, which is how results get out. An exit to a region around it
    /// returns from it. See [`Op::Routine`].
    pub fn begin_routine(&self, parameters: &[Type]) -> (Value, Vec<Expr<'_>>) {
        let (marker, phis) = self.with(|w| w.begin_routine(parameters));
        (marker, phis.into_iter().map(|phi| self.expr(phi)).collect())
    }

    pub fn is_in_routine(&self) -> bool {
        self.with(|w| w.is_in_routine())
    }

    /// Goes on as if the open routine had never been begun.
    pub fn abandon_routine(&self) {
        self.with(Writer::abandon_routine);
    }

    /// Runs a routine that has ended, in a region that is still open.
    pub fn invoke(&self, routine: Value, arguments: &[Expr]) {
        self.push(Op::Invoke(routine), Type::Void, arguments);
    }

    /// Ends the innermost region.
    pub fn end(&self) {
        self.with(Writer::end);
    }

    pub fn exit(&self, label: Label) {
        self.with(|w| w.exit(label, &[]));
    }

    pub fn exit_if(&self, condition: Expr, label: Label) {
        self.when(condition, || self.exit(label));
    }

    /// False after an exit, and in an arm that a constant condition rules out.
    pub fn is_reachable(&self) -> bool {
        self.with(|w| w.is_reachable())
    }

    /// Runs `body` where the condition holds. Vectors in which no lane needs it skip it.
    pub fn when(&self, condition: Expr, body: impl FnOnce()) {
        self.begin_if(condition);
        body();
        self.end();
    }

    /// Repeats `body` until it exits to the label that it is given.
    pub fn repeat(&self, body: impl FnOnce(Label)) {
        let done = self.begin_block();
        self.begin_loop();
        body(done);
        self.end();
        self.end();
    }

    /// Runs `body` for each number below `count`.
    pub fn count_to<'b>(&'b self, count: Expr<'b>, body: impl FnOnce(Expr<'b>)) {
        let counter = self.variable(count.like(0u32));
        self.repeat(|done| {
            let number = counter.get();
            self.exit_if(number.uge(count), done);
            body(number);
            counter.set(number + 1u32);
        });
    }

    /// Runs `body` for each number below `count`, in a loop that is never unrolled. So the private
    /// memory that it indexes stays memory.
    pub fn count_without_unrolling<'b>(&'b self, count: u32, body: impl FnOnce(Expr<'b>)) {
        self.count_to(self.u32(count), |number| {
            self.push(Op::Hint(Hint::KeepLoop), Type::Void, &[]);
            body(number);
        });
    }
}

/// A mutable scalar.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'b>(Expr<'b>);

impl<'b> Variable<'b> {
    /// Gives a stored [`Self::value`] its methods back.
    pub fn at(builder: &'b Builder, value: Value) -> Self {
        Self(builder.expr(value))
    }

    pub fn value(self) -> Value {
        self.0.value()
    }

    pub fn get(self) -> Expr<'b> {
        self.0.builder().push(Op::Get, self.0.ty(), &[self.0])
    }

    pub fn set(self, value: Expr<'b>) {
        self.0.builder().push(Op::Set, Type::Void, &[self.0, value]);
    }
}

/// An [`Address`] under construction. Its base and size may differ between lanes, at a price.
#[derive(Clone)]
pub struct Pointer<'b> {
    builder: &'b Builder,
    address: Address,
    volatile: bool,
}

impl<'b> Pointer<'b> {
    /// The start of `size` (`I32`) bytes at `base` (`I64`).
    pub fn new(space: Space, base: Expr<'b>, size: Expr<'b>) -> Self {
        let terms = Default::default();
        let address = Address { space, base: base.value(), size: size.value(), offset: 0, terms };
        Self { builder: base.builder(), address, volatile: false }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn space(&self) -> Space {
        self.address.space
    }

    pub fn base(&self) -> Expr<'b> {
        self.builder.expr(self.address.base)
    }

    pub fn size(&self) -> Expr<'b> {
        self.builder.expr(self.address.size)
    }

    /// How far it is from its base, as an `I32` that saturates. `index(offset, 1)` on a new pointer
    /// gives it back, which is how a pointer passes through a select or a variable.
    pub fn byte_offset(&self) -> Expr<'b> {
        let b = self.builder;
        self.address.terms.iter().fold(b.u32(self.address.offset), |sum, &(index, stride)| {
            let index = b.expr(index);
            let product = index.ule(u32::MAX / stride.max(1)).select(index * stride, u32::MAX);
            sum.binary(Binary::UAddSat, product)
        })
    }

    /// The same memory, from its base.
    pub fn start(&self) -> Self {
        Self::new(self.space(), self.base(), self.size()).volatile(self.volatile)
    }

    /// As far into `other`, which is as large, as this is into its own memory.
    pub fn rebased(&self, other: &Self) -> Self {
        let mut moved = self.clone();
        moved.address.base = other.address.base;
        moved
    }

    /// This many bytes further on.
    pub fn offset(&self, bytes: u32) -> Self {
        let mut moved = self.clone();
        moved.address.offset = self.address.offset.saturating_add(bytes);
        moved
    }

    /// `index × stride` bytes further on. The index is an unsigned integer of any width.
    pub fn index(&self, index: Expr<'b>, stride: u32) -> Self {
        let index = if index.ty() == Type::I64 { index.umin(u32::MAX) } else { index };
        let mut moved = self.clone();
        moved.address.terms.push((index.resize_unsigned(Type::I32).value(), stride));
        moved
    }

    /// The same place, with its loads and stores made volatile (see [`Access`]) if `volatile`.
    pub fn volatile(&self, volatile: bool) -> Self {
        Self { volatile: self.volatile || volatile, ..self.clone() }
    }

    pub fn load(&self, ty: Type) -> Expr<'b> {
        self.access(Op::Load(self.kind()), ty, &[])
    }

    /// Stores to constant memory are dropped.
    pub fn store(&self, value: Expr<'b>) {
        if self.space() != Space::Constant {
            self.access(Op::Store(self.kind()), Type::Void, &[value]);
        }
    }

    /// An atomic on a 32- or 64-bit value in buffer or workgroup memory. The operands give the
    /// type, and those that `atomic` does not need are otherwise ignored.
    pub fn atomic(
        &self,
        atomic: Atomic,
        order: Ordering,
        value: Expr,
        comparator: Expr,
    ) -> Expr<'b> {
        self.access(Op::Atomic(self.space(), atomic, order), value.ty(), &[value, comparator])
    }

    /// Follows the `Span` that is stored here.
    pub fn load_span(&self, space: Space) -> Self {
        use crate::abi::Span;
        let base = self.offset(std::mem::offset_of!(Span, base) as u32).load(Type::I64);
        let size = self.offset(std::mem::offset_of!(Span, size) as u32).load(Type::I32);
        Self::new(space, base, size)
    }

    fn kind(&self) -> Access {
        let others_see_it = matches!(self.space(), Space::Buffer | Space::Shared);
        Access { space: self.space(), volatile: self.volatile && others_see_it }
    }

    fn access(&self, op: Op, ty: Type, data: &[Expr]) -> Expr<'b> {
        let b = self.builder;
        let access = || b.with(|w| w.access(op, ty, &values(data), self.address.clone()));
        b.expr(b.unless_suppressed(op, access))
    }
}

fn values(exprs: &[Expr]) -> Args {
    exprs.iter().map(|expr| expr.value()).collect()
}
