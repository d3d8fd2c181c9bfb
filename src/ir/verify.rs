//! Checks the invariants of the IR:
//!
//! - Instruction 0 is a `block` that ends last. Markers are balanced, and every `if` has an `else`.
//! - Every arm and body ends in an exit, or in a region that nothing exits to.
//! - An exit names a region around it, and its operands match that region's phis.
//! - A routine holds no barrier, no routine and no exit to the outside. An invoke names one that
//!   has ended and is in scope, and its operands match that routine's phis.
//! - Operands come before their user, and have the types that the operation needs.
//! - A private access has a `Local` as its base; subgroup operations have a subgroup size.
//! - After `promote`: no variables, and no value is used outside its region or carried into a
//!   routine, global ones aside.

use super::{Atomic, Binary, Convert, Function, Hint, Op, Quad, Regions, Space, Type, Value};
use crate::abi::CallFrame;

/// The first instruction that breaks an invariant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{violation}: {text}")]
pub struct VerifyError {
    pub violation: Violation,
    pub instruction: Value,
    /// The instruction as it is printed.
    text: String,
}

/// What is wrong with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("an operand comes later")]
    LateOperand,
    #[error("outside the function's block")]
    OutsideRoot,
    #[error("no exit before the marker")]
    MissingExit,
    #[error("unbalanced markers")]
    UnbalancedMarkers,
    #[error("unreachable")]
    Unreachable,
    #[error("a phi that follows no loop or end")]
    StrayPhi,
    #[error("its region is not open")]
    ExitToClosedRegion,
    #[error("it cannot stand in a routine")]
    InRoutine,
    #[error("its routine is not in scope")]
    UnknownRoutine,
    #[error("never ends")]
    NeverEnds,
    #[error("wrong operands")]
    WrongOperands,
    #[error("not promoted")]
    NotPromoted,
}

/// Checks the invariants. The last of them is checked only if the function is said to be `promoted`.
pub fn verify(function: &Function, promoted: bool) -> Result<(), VerifyError> {
    let error = |(instruction, violation)| VerifyError {
        violation,
        instruction,
        text: function.line(instruction),
    };
    check_structure(function).map_err(error)?;
    let regions = Regions::new(function);
    for (value, inst) in function.iter() {
        if !is_well_typed(function, &regions, value) {
            return Err(error((value, Violation::WrongOperands)));
        }
        check_routines(function, &regions, value).map_err(|violation| error((value, violation)))?;
        let in_scope = |&arg: &Value| {
            let is_near = regions.routine_around(arg) == regions.routine_around(value);
            regions.in_scope(function, arg, value) && (is_near || function[arg].op.is_global())
        };
        if promoted && (inst.op == Op::Variable || !inst.args.iter().all(in_scope)) {
            return Err(error((value, Violation::NotPromoted)));
        }
    }
    Ok(())
}

fn check_routines(function: &Function, regions: &Regions, value: Value) -> Result<(), Violation> {
    match (function[value].op, regions.routine_around(value)) {
        (Op::Barrier | Op::Routine, Some(_)) => Err(Violation::InRoutine),
        (Op::Exit(target), Some(routine)) if target < routine => Err(Violation::InRoutine),
        (Op::Invoke(routine), _)
            if value < regions.end(routine) || !regions.in_scope(function, routine, value) =>
        {
            Err(Violation::UnknownRoutine)
        }
        _ => Ok(()),
    }
}

/// A region whose `end` has not come yet.
struct Unended {
    marker: Value,
    awaits_else: bool,
    has_exit: bool,
}

fn check_structure(function: &Function) -> Result<(), (Value, Violation)> {
    let mut open: Vec<Unended> = Vec::new();
    let mut reachable = true;
    let mut previous = Op::Nop;
    for (value, inst) in function.iter() {
        let fail = |violation| Err((value, violation));
        if inst.args.iter().any(|&arg| arg >= value) {
            return fail(Violation::LateOperand);
        }
        if open.is_empty() && (value != Value::ROOT || inst.op != Op::Block) {
            return fail(Violation::OutsideRoot);
        }
        match inst.op {
            Op::Else | Op::End if reachable => return fail(Violation::MissingExit),
            Op::Else | Op::End => {
                let Some(region) = open.pop() else { continue };
                if region.awaits_else != (inst.op == Op::Else) {
                    return fail(Violation::UnbalancedMarkers);
                }
                if region.awaits_else {
                    reachable = true;
                    open.push(Unended { awaits_else: false, ..region });
                } else {
                    let op = function[region.marker].op;
                    reachable = op == Op::Routine || region.has_exit && op != Op::Loop;
                }
            }
            op if op == Op::Nop || op.is_global() => {}
            _ if !reachable => return fail(Violation::Unreachable),
            Op::Phi if !matches!(previous, Op::Phi | Op::Loop | Op::Routine | Op::End) => {
                return fail(Violation::StrayPhi);
            }
            Op::Invoke(routine) if routine >= value || function[routine].op != Op::Routine => {
                return fail(Violation::UnknownRoutine);
            }
            op if op.opens_region() => {
                open.push(Unended {
                    marker: value,
                    awaits_else: inst.op == Op::If,
                    has_exit: false,
                });
            }
            Op::Exit(target) => {
                match open.binary_search_by_key(&target, |region| region.marker) {
                    Ok(depth) => open[depth].has_exit = true,
                    Err(_) => return fail(Violation::ExitToClosedRegion),
                }
                reachable = false;
            }
            _ => {}
        }
        previous = inst.op;
    }
    open.last().map_or(Ok(()), |region| Err((region.marker, Violation::NeverEnds)))
}

fn is_well_typed(function: &Function, regions: &Regions, value: Value) -> bool {
    use Type::*;
    let inst = &function[value];
    let ty = inst.ty;
    let types: smallvec::SmallVec<[Type; 8]> = inst.args.iter().map(|&a| function[a].ty).collect();
    let feeds = |region| {
        let phis = function.phis(regions.phi_marker(function, region));
        phis.map(|phi| function[phi].ty).eq(types.iter().copied())
    };
    let is_variable = || function[inst.args[0]].op == Op::Variable;
    let has_subgroups = function.subgroup_size.is_some();
    let storable = |ty: Type| ty.is_int() || ty.is_float();
    if let Some((space, first)) = inst.op.memory()
        && !inst.args.get(first..).is_some_and(|address| is_address(function, space, address))
    {
        return false;
    }
    match (inst.op, &types[..]) {
        (Op::Const(bits), []) => bits & !ty.mask() == 0,
        (Op::Nop | Op::Input(_) | Op::Local(_) | Op::Clock | Op::Phi, []) => true,
        (Op::Fence(_) | Op::Barrier | Op::Block | Op::Routine | Op::Else | Op::End, []) => true,
        (Op::Unary(op), &[a]) => a == ty && storable(ty) && op.is_float() == ty.is_float(),
        (Op::Binary(op), &[a, b]) => a == ty && b == ty && takes(op, ty),
        (Op::Contractible(Binary::FAdd | Binary::FSub | Binary::FMul), &[a, b]) => {
            a == ty && b == ty && ty.is_float()
        }
        (Op::Compare(op), &[a, b]) => ty == Bool && a == b && op.is_float() == a.is_float(),
        (Op::Convert(op), &[from]) => converts(op, from, ty),
        (Op::Select, &[Bool, a, b]) => a == ty && b == ty,
        (Op::Fma | Op::MulAdd, &[a, b, c]) => [a, b, c] == [ty; 3] && ty.is_float(),
        (Op::Variable, &[a]) => a == ty,
        (Op::Get, &[a]) => a == ty && is_variable(),
        (Op::Set, &[a, b]) => a == b && is_variable(),
        (Op::Load(_), _) => storable(ty),
        (Op::Store(access), &[a, ..]) => storable(a) && access.space != Space::Constant,
        (Op::Atomic(Space::Buffer | Space::Shared, atomic, _), &[a, b, ..]) => {
            a == ty && b == ty && ty.bits() >= 32 && is_atomic(atomic, ty)
        }
        (Op::Image(_), [I64, I64, I32, I32, words @ ..]) | (Op::Call, words) => {
            ty == Void && words.iter().all(|&word| word == I32)
        }
        (Op::Result(index), [Void]) => {
            usize::from(index) < CallFrame::MAX_RESULTS
                && ty == I32
                && matches!(function[inst.args[0]].op, Op::Image(_) | Op::Call)
        }
        (Op::Ballot, [Bool]) => ty == I64 && has_subgroups,
        (Op::Shuffle | Op::Peek, &[a, I32]) => a == ty && has_subgroups,
        (Op::Quad(Quad::Whole), []) => has_subgroups,
        (Op::Quad(Quad::Difference { axis: 0..2, .. }), &[a]) => {
            a == ty && ty.is_float() && has_subgroups
        }
        (Op::Quad(Quad::All), [Bool]) => ty == Bool && has_subgroups,
        (Op::Scan(op, _), &[a]) => {
            a == ty && takes(op, ty) && op.identity(ty).is_some() && has_subgroups
        }
        (Op::Mark(..) | Op::Link(_), _) | (Op::Suspect(_), []) => true,
        (Op::Suspect(_), &[a, b]) => a == ty && b.is_int(),
        (Op::Hint(Hint::KeepLoop), []) | (Op::Hint(Hint::Prefetch), [I64]) => true,
        (Op::If, [Bool]) => true,
        (Op::Loop, _) => feeds(value),
        (Op::Exit(target), _) if function[target].op == Op::Routine => types.is_empty(),
        (Op::Exit(target) | Op::Invoke(target), _) => feeds(target),
        _ => false,
    }
}

fn is_address(function: &Function, space: Space, operands: &[Value]) -> bool {
    let [base, rest @ ..] = operands else { return false };
    let is_local = matches!(function[*base].op, Op::Local(_));
    function[*base].ty == Type::I64
        && is_local == (space == Space::Private)
        && !rest.is_empty()
        && rest.iter().all(|&operand| function[operand].ty == Type::I32)
        && rest.chunks(2).all(|pair| pair.get(1).is_some_and(|&v| function.constant(v).is_some()))
}

fn takes(op: Binary, ty: Type) -> bool {
    use Binary::*;
    match op {
        And | Or | Xor => ty.is_int() || ty == Type::Bool,
        SDot4 | UDot4 | SUDot4 | SDot2 => ty == Type::I32,
        _ if op.is_float() => ty.is_float(),
        _ => ty.is_int(),
    }
}

fn is_atomic(atomic: Atomic, ty: Type) -> bool {
    use Binary::*;
    match atomic {
        Atomic::Load | Atomic::Store | Atomic::Exchange => true,
        Atomic::CompareExchange => ty.is_int(),
        Atomic::Update(Add | Sub | And | Or | Xor | UMin | UMax | SMin | SMax) => ty.is_int(),
        Atomic::Update(op) => matches!(op, FAdd | NMin | NMax) && ty.is_float(),
    }
}

fn converts(op: Convert, from: Type, to: Type) -> bool {
    use Convert::*;
    match op {
        ZeroExtend if from == Type::Bool => to.is_int(),
        ZeroExtend | SignExtend => from.is_int() && to.is_int() && from.bits() < to.bits(),
        Truncate => from.is_int() && to.is_int() && from.bits() > to.bits(),
        Bitcast => from.bits() == to.bits(),
        SignedToFloat | UnsignedToFloat => from.is_int() && to.is_float(),
        FloatToSigned | FloatToUnsigned => from.is_float() && to.is_int(),
        FloatResize => from.is_float() && to.is_float(),
        HalfToFloat => (from, to) == (Type::I16, Type::F32),
        FloatToHalf => (from, to) == (Type::F32, Type::I16),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Builder;

    /// A function with a variable, and an `if` that sets it.
    fn sound() -> Function {
        let b = Builder::new(4, 32);
        let variable = b.variable(b.u32(1));
        b.when(b.group_id(0).eq(0), || variable.set(b.group_id(1)));
        b.finish()
    }

    fn first(function: &Function, op: Op) -> Value {
        function.iter().find(|(_, inst)| inst.op == op).unwrap().0
    }

    fn found(function: &Function, promoted: bool) -> Option<(Violation, Value)> {
        verify(function, promoted).err().map(|error| (error.violation, error.instruction))
    }

    #[test]
    fn a_variable_is_refused_only_after_promotion() {
        let function = sound();
        assert_eq!(found(&function, false), None);
        assert_eq!(
            found(&function, true),
            Some((Violation::NotPromoted, first(&function, Op::Variable)))
        );
    }

    #[test]
    fn an_error_names_the_instruction_and_the_violation() {
        let branch = first(&sound(), Op::If);
        let with_condition = |condition| {
            let mut function = sound();
            function.instructions[branch.index()].args[0] = condition;
            found(&function, false)
        };
        assert_eq!(with_condition(branch), Some((Violation::LateOperand, branch)));
        assert_eq!(with_condition(Value::ROOT), Some((Violation::WrongOperands, branch)));

        let mut endless = sound();
        endless.instructions.pop();
        assert_eq!(verify(&endless, false).unwrap_err().to_string(), "never ends: v0: Block");
    }
}
