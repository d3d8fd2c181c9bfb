//! What every check needs: the old function, the new one's builder, and a way to call the monitor.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use crate::check::Request;
use crate::check::origin::Origins;
use crate::check::probes::{Action, CheckedStage, Fault, MONITOR_CALL, Site};
use crate::ir::marks::Mark;
use crate::ir::passes::Rewriter;
use crate::ir::{Address, Builder, Expr, Function, Op, Pointer, Regions, Value, Variable};

/// The code being instrumented.
pub struct Shader<'a> {
    pub function: &'a Function,
    pub regions: &'a Regions,
    pub origins: Origins<'a>,
    pub stage: CheckedStage,
    pub request: Request,
    sites: &'a RefCell<Vec<Site>>,
    /// Unrolled and inlined copies of an instruction share a site.
    reports: RefCell<FxHashMap<(u32, Fault, usize), u32>>,
    /// The invocation that the latest [`Mark::Begin`] has started.
    invocation: Cell<Option<InvocationState>>,
    /// For each position, the index and the length of the array that was last accessed there.
    elements: RefCell<FxHashMap<u32, [Value; 2]>>,
    /// The end of the workgroup memory that is taken.
    shared_end: Cell<u32>,
}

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
        origins: Origins<'a>,
        stage: CheckedStage,
        request: Request,
        sites: &'a RefCell<Vec<Site>>,
    ) -> Self {
        Self {
            function,
            regions,
            origins,
            stage,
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
        let (number, origin) = (self.next_site(), self.origins.at(position));
        self.sites.borrow_mut().push(Site { origin, stage: self.stage, action });
        number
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

    /// The index and the length of the array that an access is in, if it is in one.
    pub fn element(self, access: Value) -> Option<[Expr<'r>; 2]> {
        let elements = self.shader.elements.borrow();
        Some(elements.get(&self.shader.function[access].position)?.map(|value| self.b.expr(value)))
    }
}
