//! What every check needs: the old function, the new one's builder, and a way to call the monitor.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::{Discriminant, discriminant, offset_of};

use rustc_hash::FxHashMap;

use super::accesses::Accesses;
use crate::abi::{MONITOR_CALL, Resources};
use crate::check::Request;
use crate::check::monitor::Board;
use crate::check::origin::Origins;
use crate::check::probes::{Action, CheckedStage, Fault, Site, Verb};
use crate::check::shadow::stamp::Stamp;
use crate::ir::image::Action as ImageAction;
use crate::ir::marks::Mark;
use crate::ir::passes::Rewriter;
use crate::ir::{
    Address, Builder, Expr, Function, Op, Pointer, Regions, Space, Type, Value, Variable,
};
use crate::spirv_parse::{EntryPoint, Module};

/// The code being instrumented.
pub struct Shader<'a> {
    pub function: &'a Function,
    pub regions: &'a Regions,
    pub origins: Origins<'a>,
    pub stage: CheckedStage,
    pub request: Request,
    /// Those of a workgroup, as its source has it.
    pub invocations: u32,
    /// Whether its fragments take turns at each pixel.
    pub has_interlock: bool,
    /// It stands in for that of what the driver has added.
    entry_position: u32,
    accesses: OnceCell<Accesses>,
    sites: &'a RefCell<Vec<Site>>,
    /// Unrolled and inlined copies of an instruction share a site.
    reports: RefCell<FxHashMap<(u32, Fault, usize), u32>>,
    others: RefCell<FxHashMap<SiteKey, u32>>,
    /// The invocation that the latest [`Mark::Begin`] has started.
    invocation: Cell<Option<InvocationState>>,
    /// For each position, the index and the length of the array that was last accessed there.
    elements: RefCell<FxHashMap<u32, [Value; 2]>>,
    /// The end of the workgroup memory that is taken.
    shared_end: Cell<u32>,
}

/// A position, and what is asked of the monitor there.
type SiteKey = (u32, Discriminant<Action>, Option<Verb>);

/// The values of the new function that describe an invocation.
#[derive(Clone, Copy)]
struct InvocationState {
    identity: [Value; 4],
    /// The variable that says whether it is a helper.
    is_helper: Value,
    /// The variable that says whether it has ended, though its lane goes on.
    is_terminated: Value,
}

impl<'a> Shader<'a> {
    pub fn new(
        function: &'a Function,
        regions: &'a Regions,
        (module, entry): (&'a Module, &EntryPoint),
        request: Request,
        sites: &'a RefCell<Vec<Site>>,
    ) -> Self {
        Self {
            function,
            regions,
            origins: Origins::new(module),
            stage: CheckedStage::of(entry.model),
            invocations: entry.workgroup_size.map_or(1, |size| size.iter().product()),
            has_interlock: module
                .modes(entry)
                .any(|(mode, _)| format!("{mode:?}").contains("Interlock")),
            entry_position: module
                .binary
                .definition(module.binary.functions[entry.function].id)
                .map_or(0, |it| it.position),
            accesses: OnceCell::new(),
            others: RefCell::default(),
            request,
            sites,
            reports: RefCell::default(),
            invocation: Cell::default(),
            elements: RefCell::default(),
            shared_end: function.shared_bytes.into(),
        }
    }

    /// The number that the next site gets.
    pub fn next_site(&self) -> u32 {
        self.sites.borrow().len() as u32
    }

    /// Adds a site for the instruction at `position`.
    pub fn add_site(&self, position: u32, action: Action) -> u32 {
        let position = if position == 0 { self.entry_position } else { position };
        let (number, origin) = (self.next_site(), self.origins.at(position));
        self.sites.borrow_mut().push(Site { origin, stage: self.stage, action });
        number
    }

    /// The same, but copies of an instruction share a site.
    pub fn site_for(&self, value: Value, action: Action) -> u32 {
        let position = self.function[value].position;
        let key = (position, discriminant(&action), action.verb());
        *self.others.borrow_mut().entry(key).or_insert_with(|| self.add_site(position, action))
    }

    pub fn accesses(&self) -> &Accesses {
        self.accesses.get_or_init(|| Accesses::new(self))
    }

    /// Whether an access needs no barrier between it and another of its like.
    pub fn is_flag(&self, access: Value) -> bool {
        match self.function[access].op {
            Op::Atomic(..) => true,
            Op::Image(op) if matches!(op.action, ImageAction::Atomic(..)) => true,
            _ => self.has_interlock,
        }
    }

    /// Sets workgroup memory aside for a check, and returns its offset.
    pub fn reserve_shared(&self, bytes: u32) -> u32 {
        let start = self.shared_end.get().next_multiple_of(64);
        self.shared_end.set(start + bytes);
        start
    }

    /// A mark's own operands.
    pub fn marked(&self, mark: Value) -> &'a [Value] {
        let inst = &self.function[mark];
        if let Op::Mark(_, guards) = inst.op { guards.split(&inst.args).0 } else { &inst.args }
    }
}

#[derive(Clone, Copy)]
pub struct Context<'r> {
    pub b: &'r Builder,
    pub shader: &'r Shader<'r>,
    rewriter: &'r Rewriter<'r>,
}

impl<'r> Context<'r> {
    pub fn new(rewriter: &'r Rewriter, shader: &'r Shader) -> Self {
        Self { b: &rewriter.builder, shader, rewriter }
    }

    /// What an old value has become.
    pub fn get(self, old: Value) -> Expr<'r> {
        self.rewriter.get(old)
    }

    pub fn variable(self, stored: Value) -> Variable<'r> {
        Variable::at(self.b, stored)
    }

    /// What an old address has become.
    pub fn pointer(self, old: &Address) -> Pointer<'r> {
        let start = Pointer::new(old.space, self.get(old.base), self.get(old.size));
        self.indexed(start, old, 1)
    }

    /// `scale` times as far into `start` as an old address is into its memory.
    pub fn indexed(self, start: Pointer<'r>, old: &Address, scale: u32) -> Pointer<'r> {
        let step = |pointer: Pointer<'r>, &(index, stride): &(Value, u32)| {
            pointer.index(self.get(index), stride.saturating_mul(scale))
        };
        old.terms.iter().fold(start.offset(old.offset.saturating_mul(scale)), step)
    }

    /// Whether the shader would run an instruction. That is false only for a mark from an arm that
    /// has become a select, where the other arm is chosen.
    pub fn is_reached(self, value: Value) -> Expr<'r> {
        let inst = &self.shader.function[value];
        let Op::Mark(_, guards) = inst.op else { return self.b.bool(true) };
        guards.split(&inst.args).1.fold(self.b.bool(true), |all, (condition, holds)| {
            all & if holds { self.get(condition) } else { !self.get(condition) }
        })
    }

    /// Takes note of a [`Mark::Begin`], a [`Mark::Demote`] or a [`Mark::Terminate`].
    pub fn follow_invocation(self, mark: Mark, value: Value) {
        let operand = |index: usize| self.get(self.shader.marked(value)[index]);
        let raise = |flag: Value| {
            let flag = self.variable(flag);
            flag.set(flag.get() | self.is_reached(value));
        };
        match (mark, self.shader.invocation.get()) {
            (Mark::Demote, Some(invocation)) => raise(invocation.is_helper),
            (Mark::Terminate, Some(invocation)) => raise(invocation.is_terminated),
            (Mark::Demote | Mark::Terminate, None) => {}
            _ => self.shader.invocation.set(Some(InvocationState {
                is_helper: self.b.variable(operand(0) | !self.is_reached(value)).value(),
                identity: [1, 2, 3, 4].map(|index| operand(index).value()),
                is_terminated: self.b.variable(self.b.bool(false)).value(),
            })),
        }
    }

    pub fn is_terminated(self) -> Expr<'r> {
        let invocation = self.shader.invocation.get();
        invocation.map_or(self.b.bool(false), |it| self.variable(it.is_terminated).get())
    }

    /// Whether this is an invocation of the shader, and not a helper.
    pub fn is_real(self) -> Expr<'r> {
        let invocation = self.shader.invocation.get();
        invocation.map_or(self.b.bool(false), |it| !self.variable(it.is_helper).get())
    }

    /// The built-ins that tell the invocation from others.
    pub fn identity(self) -> [Expr<'r>; 4] {
        self.shader
            .invocation
            .get()
            .map_or([self.b.u32(0); 4], |it| it.identity.map(|word| self.b.expr(word)))
    }

    /// A field of the monitor's [`Board`] that never changes.
    pub fn board(self, offset: usize, ty: Type) -> Expr<'r> {
        self.board_in(Space::Constant).offset(offset as u32).load(ty)
    }

    /// A word of it that does.
    pub fn changing_board(self, offset: usize) -> Expr<'r> {
        self.board_in(Space::Buffer).offset(offset as u32).volatile(true).load(Type::I32)
    }

    fn board_in(self, space: Space) -> Pointer<'r> {
        let monitor =
            self.b.context(size_of::<Resources>()).offset(offset_of!(Resources, monitor) as u32);
        Pointer::new(space, monitor.load(Type::I64), self.b.u32(size_of::<Board>() as u32))
    }

    /// This command's stamp for one whose event is a site.
    pub fn stamp(self, of_site: Stamp) -> Expr<'r> {
        self.board(offset_of!(Board, first_stamp), Type::I32) + of_site.0
    }

    pub fn is_own_stamp(self, stamp: Expr<'r>) -> Expr<'r> {
        (stamp - self.stamp(Stamp(0))).ult(self.board(offset_of!(Board, stamps), Type::I32))
    }

    /// Calls the monitor, for a site that may differ between lanes.
    pub fn call(self, site: Expr<'r>, operands: &[Expr<'r>]) {
        if let Some(InvocationState { identity, .. }) = self.shader.invocation.get() {
            let identity = identity.map(|word| self.b.expr(word));
            self.b.call(&[&[site | MONITOR_CALL], &identity[..], operands].concat());
        }
    }

    /// Runs `body` for the real invocations that reach `value` with `condition`.
    pub fn when(self, value: Value, condition: Expr<'r>, body: impl FnOnce()) {
        if condition.constant() != Some(0) {
            self.b.when(condition & self.is_reached(value) & self.is_real(), body);
        }
    }

    /// Reports a fault of `value` where `condition` holds, if its kind is asked for. `details` gives
    /// each index with its size.
    pub fn report_if(
        self,
        condition: Expr<'r>,
        value: Value,
        fault: Fault,
        details: impl FnOnce() -> Vec<[Expr<'r>; 2]>,
    ) {
        let (shader, position) = (self.shader, self.shader.function[value].position);
        if !shader.request.kinds.has(fault.kind()) {
            return;
        }
        self.when(value, condition, || {
            let pairs = details();
            let add = || shader.add_site(position, Action::Report(fault, pairs.len()));
            let key = (position, fault, pairs.len());
            let site = *shader.reports.borrow_mut().entry(key).or_insert_with(add);
            let column = |side: usize| pairs.iter().map(move |pair| pair[side]);
            self.call(self.b.u32(site), &column(0).chain(column(1)).collect::<Vec<_>>());
        });
    }

    /// Notes which element the access at the position of `mark` goes to.
    pub fn set_element(self, mark: Value, element: [Expr<'r>; 2]) {
        let position = self.shader.function[mark].position;
        self.shader.elements.borrow_mut().insert(position, element.map(Expr::value));
    }

    /// The same as the next, with zeros for none.
    pub fn element_or_none(self, access: Value) -> [Expr<'r>; 2] {
        self.element(access).unwrap_or([self.b.u32(0); 2])
    }

    /// The index and the length of the array that an access is in, if it is in one.
    pub fn element(self, access: Value) -> Option<[Expr<'r>; 2]> {
        let elements = self.shader.elements.borrow();
        Some(elements.get(&self.shader.function[access].position)?.map(|value| self.b.expr(value)))
    }
}
