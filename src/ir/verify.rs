//! Checks the invariants of the IR:
//!
//! - Instruction 0 is a `block` that ends last. Markers are balanced, and every `if` has an `else`.
//! - Every arm and body ends in an exit, or in a region that nothing exits to.
//! - An exit names a region around it, and its operands match that region's phis.
//! - Operands come before their user, and have the types that the operation needs.
//! - A private access has a `Local` as its base; subgroup operations have a subgroup size.
//! - After `promote`: no variables, and no value is used outside its region, global ones aside.

use super::{Atomic, Binary, Convert, Function, Hint, Op, Quad, Regions, Space, Type, Value};

/// Names the first instruction that breaks an invariant. `promoted` adds the last of them.
pub fn verify(function: &Function, promoted: bool) -> Result<(), String> {
    let fault = |value, what| format!("{what}: {}", function.line(value));
    check_structure(function).map_err(|(value, what)| fault(value, what))?;
    let regions = Regions::new(function);
    for (value, inst) in function.iter() {
        if !is_well_typed(function, &regions, value) {
            return Err(fault(value, "wrong operands"));
        }
        let in_scope = |&arg: &Value| regions.in_scope(function, arg, value);
        if promoted && (inst.op == Op::Variable || !inst.args.iter().all(in_scope)) {
            return Err(fault(value, "not promoted"));
        }
    }
    Ok(())
}

fn check_structure(function: &Function) -> Result<(), (Value, &'static str)> {
    /// An open region: its marker, whether it awaits an `else`, and whether an exit reaches its end.
    struct Open(Value, bool, bool);
    let mut open: Vec<Open> = Vec::new();
    let mut reachable = true;
    let mut previous = Op::Nop;
    for (value, inst) in function.iter() {
        let fail = |what| Err((value, what));
        if inst.args.iter().any(|&arg| arg >= value) {
            return fail("an operand comes later");
        }
        if open.is_empty() && (value != Value::ROOT || inst.op != Op::Block) {
            return fail("outside the function's block");
        }
        match inst.op {
            Op::Else | Op::End if reachable => return fail("no exit before the marker"),
            Op::Else | Op::End => {
                let Some(Open(marker, awaits_else, exited)) = open.pop() else { continue };
                if awaits_else != (inst.op == Op::Else) {
                    return fail("unbalanced markers");
                }
                reachable = awaits_else || exited && function[marker].op != Op::Loop;
                open.extend(awaits_else.then_some(Open(marker, false, exited)));
            }
            op if op == Op::Nop || op.is_global() => {}
            _ if !reachable => return fail("unreachable"),
            Op::Phi if !matches!(previous, Op::Phi | Op::Loop | Op::End) => return fail("astray"),
            Op::Block | Op::If | Op::Loop => open.push(Open(value, inst.op == Op::If, false)),
            Op::Exit(target) => {
                match open.binary_search_by_key(&target, |region| region.0) {
                    Ok(depth) => open[depth].2 = true,
                    Err(_) => return fail("its region is not open"),
                }
                reachable = false;
            }
            _ => {}
        }
        previous = inst.op;
    }
    open.last().map_or(Ok(()), |region| Err((region.0, "never ends")))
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
        (Op::Fence(_) | Op::Barrier | Op::Block | Op::Else | Op::End, []) => true,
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
        (Op::Result(0..4), [Void]) => {
            ty == I32 && matches!(function[inst.args[0]].op, Op::Image(_) | Op::Call)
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
        (Op::Exit(target), _) => feeds(target),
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
