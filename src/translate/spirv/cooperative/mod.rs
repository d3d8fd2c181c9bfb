//! Cooperative matrices, which the lanes of a subgroup hold together.
//!
//! Counting row by row, lane `l` has component `e × subgroup size + l` as its element `e`. To most
//! instructions a matrix is just those elements, like a vector's. Loads, stores and products are
//! loops over private memory instead: that is interleaved by lane, so it holds the matrix row by row.
//! `squares` has the one exception.

mod access;
mod homes;
mod prefetch;
mod product;
mod squares;
mod transpose;

use std::cell::OnceCell;

use rspirv::spirv::{CooperativeMatrixUse, Op, Scope};
use smallvec::smallvec;

use super::footprints::ir_type;
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::{Builder, Expr, Pointer, Type};
use crate::spirv_parse::{
    CooperativeMatrix, Instruction, Module, Problem, TypeId, TypeKind, invalid,
};
use crate::translate::Registers;
use homes::Homes;
use prefetch::Upcoming;

/// How many rows or columns a matrix may have.
const SIDES: [u32; 3] = [8, 16, 32];
/// With more components, an invocation of the smallest subgroup would hold a large composite.
const MAX_COMPONENTS: u32 = 512;
const MATRIX_A: u32 = CooperativeMatrixUse::MatrixAKHR as u32;
const MATRIX_B: u32 = CooperativeMatrixUse::MatrixBKHR as u32;
const ACCUMULATOR: u32 = CooperativeMatrixUse::MatrixAccumulatorKHR as u32;

/// What the matrix instructions of a shader know of the CPU, and of each other.
pub struct Matrices<'b> {
    b: &'b Builder,
    module: &'b Module,
    registers: Registers,
    homes: Homes<'b>,
    /// What the products that follow are to prefetch.
    upcoming: Vec<Upcoming<'b>>,
    /// See [`Self::keeps_squares`].
    keeps_squares: OnceCell<bool>,
}

impl<'b> Matrices<'b> {
    pub fn new(b: &'b Builder, module: &'b Module, registers: Registers) -> Self {
        let (homes, upcoming) = (Homes::default(), Vec::new());
        Self { b, module, registers, homes, upcoming, keeps_squares: OnceCell::new() }
    }
}

impl<'b> Translator<'b> {
    /// Translates an instruction that only cooperative matrices have.
    pub(super) fn cooperative(&mut self, inst: &Instruction) -> Result<()> {
        match inst.op {
            Op::CooperativeMatrixLoadKHR => self.load_matrix(inst),
            Op::CooperativeMatrixStoreKHR => self.store_matrix(inst),
            Op::CooperativeMatrixMulAddKHR => self.multiply_add(inst),
            _ => {
                let matrix = self.matrix_shape(self.module.ty(inst.operands[0])?)?;
                self.define_scalars(inst, smallvec![self.b.u32(matrix.length)])
            }
        }
    }

    /// `OpCompositeConstruct`, whose one constituent is every component.
    pub(super) fn fill_matrix(&mut self, inst: &Instruction) -> Result<()> {
        let matrix = self.matrix_type(self.result_type(inst)?)?;
        let &[constituent] = inst.operands else {
            return Err(invalid!("a cooperative matrix is made of one constituent"));
        };
        let component = self.flatten(&self.value_as(constituent, matrix.component)?)?[0];
        self.define_scalars(inst, smallvec![component; matrix.length as usize])
    }

    /// Refuses a type that is no cooperative matrix, or one that Softlane lacks.
    fn matrix_shape(&self, ty: TypeId) -> Result<CooperativeMatrix> {
        let TypeKind::CooperativeMatrix(matrix) = self.module[ty] else {
            return Err(invalid!("type %{} is not a cooperative matrix", self.module.type_id(ty)));
        };
        let CooperativeMatrix { rows, columns, .. } = matrix;
        let unsupported =
            |which: &str| Problem::Unsupported(format!("cooperative matrices {which}"));
        if self.graphics.is_some() {
            return Err(unsupported("outside compute shaders"));
        }
        if matrix.scope != Scope::Subgroup as u32 {
            return Err(unsupported("with another scope than the subgroup"));
        }
        if !SIDES.contains(&rows) || !SIDES.contains(&columns) || rows * columns > MAX_COMPONENTS {
            return Err(unsupported(&format!("of {rows} × {columns}")));
        }
        Ok(matrix)
    }

    /// The same, for a shader that has values of it.
    fn matrix_type(&self, ty: TypeId) -> Result<CooperativeMatrix> {
        let matrix = self.matrix_shape(ty)?;
        let (invocations, lanes) =
            (self.workgroup_size.iter().product::<u32>(), self.b.subgroup_size());
        if !invocations.is_multiple_of(lanes) {
            return Err(invalid!(
                "a cooperative matrix needs whole subgroups, but the workgroup has {invocations} \
                 invocations and the subgroup size is {lanes}"
            ));
        }
        Ok(matrix)
    }

    /// The matrix of type `ty` that is at `pointer`.
    fn tile(&self, pointer: Pointer<'b>, ty: TypeId) -> Result<Tile<'b>> {
        let CooperativeMatrix { scalar, rows, columns, length, .. } = self.matrix_type(ty)?;
        Ok(Tile { pointer, ty: ir_type(scalar), rows, columns, length })
    }
}

/// A matrix in private memory.
#[derive(Clone)]
struct Tile<'b> {
    pointer: Pointer<'b>,
    /// The type of an element.
    ty: Type,
    rows: u32,
    columns: u32,
    /// How many elements each lane has.
    length: u32,
}

impl<'b> Tile<'b> {
    fn lanes(&self) -> u32 {
        self.rows * self.columns / self.length
    }

    fn get(&self, element: u32) -> Expr<'b> {
        self.pointer.offset(element * self.ty.bytes()).load(self.ty)
    }

    fn set(&self, element: u32, value: Expr<'b>) {
        self.pointer.offset(element * self.ty.bytes()).store(value);
    }

    fn elements(&self) -> Scalars<'b> {
        (0..self.length).map(|element| self.get(element)).collect()
    }

    fn set_elements(&self, values: &[Expr<'b>]) {
        (0..).zip(values).for_each(|(element, &value)| self.set(element, value));
    }

    /// The part with this number, of parts that have so many `components`.
    fn part(&self, number: Expr<'b>, components: u32) -> Self {
        let length = components / self.lanes();
        let pointer = self.pointer.index(number, length * self.ty.bytes());
        Self { pointer, rows: components / self.columns, length, ..*self }
    }
}
