//! The IR as text, for `softlane compile --emit ir` and for messages.

use std::fmt::{self, Display, Formatter};

use super::{Function, Op, Type, Value, evaluate};

/// Deeper regions are not indented further.
const MAX_INDENT: usize = 40;

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "; {} invocations, {} shared bytes", self.invocations, self.shared_bytes)?;
        match self.subgroup_size {
            Some(size) => writeln!(f, ", subgroups of {size}")?,
            None => writeln!(f)?,
        }
        let mut depth = 0usize;
        for (value, inst) in self.iter() {
            if matches!(inst.op, Op::Nop | Op::Const(_)) {
                continue;
            }
            depth = depth.saturating_sub(matches!(inst.op, Op::Else | Op::End).into());
            writeln!(f, "{:1$}{2}", "", 2 * depth.min(MAX_INDENT), self.line(value))?;
            depth += usize::from(inst.op.opens_region() || inst.op == Op::Else);
        }
        Ok(())
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "v{}", self.index())
    }
}

impl Function {
    /// One instruction.
    pub(super) fn line(&self, value: Value) -> String {
        let inst = &self[value];
        let name = match inst.op {
            Op::Input(op) => format!("{op:?}"),
            Op::Unary(op) => format!("{op:?}"),
            Op::Binary(op) => format!("{op:?}"),
            Op::Compare(op) => format!("{op:?}"),
            Op::Convert(op) => format!("{op:?}"),
            Op::Load(access) | Op::Store(access) => {
                let verb = if inst.ty == Type::Void { "Store" } else { "Load" };
                let volatile = if access.volatile { ", volatile" } else { "" };
                format!("{verb}({:?}{volatile})", access.space)
            }
            Op::Invoke(routine) => format!("Invoke({routine})"),
            Op::Exit(target) => format!("Exit({target})"),
            op => format!("{op:?}"),
        };
        let result = match inst.ty {
            Type::Void if inst.op.opens_region() => format!("{value}: "),
            Type::Void => String::new(),
            ty => format!("{value}: {ty:?} = "),
        };
        let operands: Vec<String> = inst.args.iter().map(|&arg| self.operand(arg)).collect();
        format!("{result}{name} {}", operands.join(", ")).trim_end().to_owned()
    }

    fn operand(&self, value: Value) -> String {
        match self.instructions.get(value.index()).map(|inst| (inst.op, inst.ty)) {
            Some((Op::Const(bits), Type::Bool)) => (bits != 0).to_string(),
            Some((Op::Const(bits), Type::F32)) => format!("{:?}", f32::from_bits(bits as u32)),
            Some((Op::Const(bits), Type::F64)) => format!("{:?}", evaluate::float(Type::F64, bits)),
            Some((Op::Const(bits), ty)) => ty.signed(bits).to_string(),
            _ => value.to_string(),
        }
    }
}
