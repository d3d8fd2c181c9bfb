//! The order that suits a CPU on which a row of sums is one register. There a broadcast of A would
//! serve only one sum, and loads would set the pace. With each 2 × 2 square of A and of the sums
//! transposed, a register has half of two rows, and a broadcast of two neighbours serves two registers.
//!
//! A product rearranges its operands, unless the shader cannot tell if they are always kept so.

use rspirv::spirv::Op;

use super::{ACCUMULATOR, MATRIX_B, Matrices};
use crate::spirv_parse::{CooperativeMatrix, Id, Scalar, Type, TypeId, TypeKind};

impl Matrices<'_> {
    /// Whether products with these `sums` work in squares.
    pub(super) fn suits_squares(&self, sums: CooperativeMatrix) -> bool {
        matches!(sums.scalar, Scalar::Float { .. })
            && (sums.columns, self.registers.lanes) == (16, 16)
            && matches!(self.b.subgroup_size(), 16 | 32)
    }

    /// Whether loads put matrices of type `ty` in squares, and stores take them out.
    pub(super) fn is_kept_in_squares(&self, ty: TypeId) -> bool {
        matches!(self.module[ty], TypeKind::CooperativeMatrix(matrix) if matrix.role != MATRIX_B)
            && self.keeps_squares()
    }

    /// Whether every product works in squares, and nothing shows which element a component is.
    pub(super) fn keeps_squares(&self) -> bool {
        *self.keeps_squares.get_or_init(|| {
            let as_sums = |ty: &Type| match ty.kind {
                TypeKind::CooperativeMatrix(matrix) if matrix.role == ACCUMULATOR => Some(matrix),
                _ => None,
            };
            let mut sums = self.module.types().iter().filter_map(as_sums).peekable();
            sums.peek().is_some()
                && sums.all(|sums| self.suits_squares(sums))
                && !self.may_pick_elements()
        })
    }

    /// Whether any instruction goes from something that holds a matrix to a part that holds none.
    fn may_pick_elements(&self) -> bool {
        let (module, binary) = (self.module, &self.module.binary);
        let mut holders: Vec<bool> = Vec::new();
        for ty in module.types() {
            let holds = |part: TypeId| holders.get(part.index()) == Some(&true);
            holders.push(match &ty.kind {
                TypeKind::CooperativeMatrix(_) => true,
                TypeKind::Array { element: part, .. } | TypeKind::Pointer { pointee: part, .. } => {
                    holds(*part)
                }
                TypeKind::Struct { members, .. } => members.iter().any(|member| holds(member.ty)),
                _ => false,
            });
        }
        let holds = |value: Id| {
            let ty = binary.definition(value).and_then(|made| module.ty(made.result_type).ok());
            ty.is_some_and(|ty| holders[ty.index()])
        };
        binary.in_functions().any(|inst| match (inst.op, inst.operands) {
            (Op::CompositeInsert, &[part, whole, ..]) => holds(whole) && !holds(part),
            (
                Op::CompositeExtract
                | Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain,
                &[whole, ..],
            ) => holds(whole) && !holds(inst.result),
            _ => false,
        })
    }
}
