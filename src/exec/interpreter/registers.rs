//! Gives each value a register, and reuses those of dead values so that the rest stay in the cache.

use rustc_hash::FxHashMap;

use super::is_wide;
use crate::ir::{Convert, Function, Input, Op, Regions, Type, Value};

/// Rows of a machine: one for each chunk of 32-bit lanes, or two if it is wide.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register {
    pub row: u32,
    pub is_wide: bool,
}

pub struct Registers {
    by_value: Vec<Option<Register>>,
    /// For each phi of a loop, where its next value waits while other lanes finish the iteration.
    staged: FxHashMap<Value, Register>,
    rows: u32,
    chunks: u32,
    /// Narrow ones, and wide ones.
    free: [Vec<Register>; 2],
}

impl Registers {
    /// `None` if they are too many to number.
    pub fn new(function: &Function, regions: &Regions, chunks: usize) -> Option<Self> {
        let count = function.instructions.len();
        u32::try_from(count.checked_mul(4 * chunks)?).ok()?;
        let mut this = Self {
            by_value: vec![None; count],
            staged: FxHashMap::default(),
            rows: 0,
            chunks: chunks as u32,
            free: Default::default(),
        };
        let mut deaths = deaths(function, regions).into_iter().peekable();
        let mut inputs = FxHashMap::default();
        let mut free_outside = Default::default();
        for (value, inst) in function.iter() {
            match inst.op {
                Op::Phi | Op::Result(_) => {}
                Op::Const(_) => this.by_value[value.index()] = Some(this.add(inst.ty, 1)),
                Op::Input(input) => {
                    let chunks = if input == Input::InvocationIndex { this.chunks } else { 1 };
                    let register = inputs.entry(input).or_insert_with(|| this.add(inst.ty, chunks));
                    this.by_value[value.index()] = Some(*register);
                }
                Op::Local(_) => this.by_value[value.index()] = Some(this.add(inst.ty, this.chunks)),
                Op::Call => call_results(function, value).for_each(|it| this.assign(function, it)),
                // Lanes may exit to a region from its very start, and wait while others go on.
                Op::Block | Op::If | Op::Loop => {
                    for phi in function.phis(regions.phi_marker(function, value)) {
                        this.assign(function, phi);
                        if inst.op == Op::Loop {
                            let staged = this.take(function[phi].ty);
                            this.staged.insert(phi, staged);
                        }
                    }
                }
                // A routine shares no register with any code that may invoke it.
                Op::Routine => {
                    free_outside = std::mem::take(&mut this.free);
                    function.phis(value).for_each(|phi| this.assign(function, phi));
                }
                Op::End if function[regions.parent(value)].op == Op::Routine => {
                    this.free = std::mem::take(&mut free_outside);
                }
                Op::End if function[regions.parent(value)].op == Op::Loop => {
                    let phis = function.phis(regions.parent(value));
                    phis.for_each(|phi| this.release(this.staged(phi)));
                }
                _ if is_alias(function, value) => {
                    this.by_value[value.index()] = this.find(inst.args[0]);
                }
                _ if inst.ty != Type::Void => this.assign(function, value),
                _ => {}
            }
            while let Some((_, dead)) = deaths.next_if(|&(after, _)| after == value) {
                this.find(dead).inspect(|&register| this.release(register));
            }
        }
        Some(this)
    }

    pub fn find(&self, value: Value) -> Option<Register> {
        self.by_value[value.index()]
    }

    pub fn of(&self, value: Value) -> Register {
        self.find(value).expect("a value with a result")
    }

    pub fn staged(&self, phi: Value) -> Register {
        self.staged[&phi]
    }

    pub fn rows(&self) -> usize {
        self.rows as usize
    }

    fn assign(&mut self, function: &Function, value: Value) {
        self.by_value[value.index()] = Some(self.take(function[value].ty));
    }

    fn take(&mut self, ty: Type) -> Register {
        self.free[usize::from(is_wide(ty))].pop().unwrap_or_else(|| self.add(ty, self.chunks))
    }

    fn release(&mut self, register: Register) {
        self.free[usize::from(register.is_wide)].push(register);
    }

    fn add(&mut self, ty: Type, chunks: u32) -> Register {
        let register = Register { row: self.rows, is_wide: is_wide(ty) };
        self.rows += chunks << u32::from(register.is_wide);
        register
    }
}

/// Whether a value's lanes are those of its operand.
pub fn is_alias(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    matches!(inst.op, Op::Convert(Convert::Bitcast | Convert::ZeroExtend))
        && is_wide(inst.ty) == is_wide(function[inst.args[0]].ty)
}

/// The results of a call that are used.
pub fn call_results(function: &Function, call: Value) -> impl Iterator<Item = Value> {
    let rest = (call.index() + 1..function.instructions.len()).map(Value::at);
    let following = rest.map(|value| (value, &function[value]));
    let near = following.take_while(|(_, inst)| !inst.op.has_effect() && !inst.op.is_control());
    near.filter(|(_, inst)| matches!(inst.op, Op::Result(_)))
        .map(|(value, _)| value)
        .take(crate::abi::CallFrame::MAX_RESULTS)
}

/// Each value that owns a register, with the instruction after which it is dead, in that order.
fn deaths(function: &Function, regions: &Regions) -> Vec<(Value, Value)> {
    let mut owners: Vec<Value> = Vec::with_capacity(function.instructions.len());
    let mut last: Vec<Value> = function.iter().map(|(value, _)| value).collect();
    let mut loops: Vec<Value> = Vec::new();
    for (value, inst) in function.iter() {
        owners.push(if is_alias(function, value) { owners[inst.args[0].index()] } else { value });
        for owner in inst.args.iter().map(|arg| owners[arg.index()]) {
            // A loop that does not make a value needs it in every iteration.
            let outermost = loops.get(loops.partition_point(|&marker| marker < owner));
            let until = outermost.map_or(value, |&marker| regions.end(marker));
            last[owner.index()] = last[owner.index()].max(until);
        }
        match inst.op {
            Op::Loop => loops.push(value),
            Op::End if loops.last() == Some(&regions.parent(value)) => _ = loops.pop(),
            _ => {}
        }
    }
    let owns = |&(value, inst): &(Value, &crate::ir::Instruction)| {
        owners[value.index()] == value && !inst.op.is_global()
    };
    let mut deaths: Vec<_> =
        function.iter().filter(owns).map(|(value, _)| (last[value.index()], value)).collect();
    deaths.sort_unstable();
    deaths
}
