//! `OpCooperativeMatrixLoadKHR` and `OpCooperativeMatrixStoreKHR`. Each component is an access of its
//! own, and is checked like any other.

use rspirv::spirv::CooperativeMatrixLayout;
use smallvec::smallvec;

use super::transpose::{transpose, transpose_squares};
use super::{MATRIX_A, MATRIX_B, Matrices, Tile, Upcoming};
use crate::ir::{Binary, Expr, Space, Type};
use crate::spirv_parse::{Id, Instruction, Problem, TypeId, invalid};
use crate::translate::spirv::places::Place;
use crate::translate::spirv::values::Scalars;
use crate::translate::spirv::{Result, Translator};

/// How far along its lines a factor is prefetched: two cache lines.
const AHEAD_BYTES: u32 = 128;
/// How many elements one turn of a load's or a store's loop moves, if a line has no more.
const ELEMENTS_AT_ONCE: u32 = 4;

/// A matrix in a buffer or in workgroup memory. A *line* is a row or a column, whichever is
/// contiguous there.
struct Lines<'b> {
    /// The first component.
    start: Place<'b>,
    /// From one line to the next, in units of `unit` bytes.
    stride: Expr<'b>,
    unit: u32,
    are_columns: bool,
}

impl<'b> Translator<'b> {
    pub(super) fn load_matrix(&mut self, inst: &Instruction) -> Result<()> {
        let ty = self.result_type(inst)?;
        let lines = self.lines(ty, inst.operands[0], &inst.operands[1..])?;
        let destination = self.destination(inst)?;
        let by_lines = match lines.are_columns {
            true => destination.tile.transposed(),
            false => destination.tile.clone(),
        };
        self.plan_prefetch(ty, &lines, by_lines.rows)?;
        let order = self.matrices.order_of(ty, destination.tile.columns);
        self.for_each_part(&lines, &by_lines, |places, part| {
            let read = |place| Ok(self.flatten(&self.view(place)?)?[0]);
            let elements: Scalars = places.into_iter().map(read).collect::<Result<_>>()?;
            part.set_elements(&if lines.are_columns { elements } else { order(elements) });
            Ok(())
        })?;
        if lines.are_columns {
            destination.tile.set_elements(&order(transpose(by_lines.elements(), by_lines.columns)));
        }
        self.define_matrix(inst, destination)
    }

    pub(super) fn store_matrix(&mut self, inst: &Instruction) -> Result<()> {
        let (id, ty) = (inst.operands[1], self.value(inst.operands[1])?.ty);
        let lines = self.lines(ty, inst.operands[0], &inst.operands[2..])?;
        let order = self.matrices.order_of(ty, self.matrix_type(ty)?.columns);
        let by_lines = if lines.are_columns {
            let spare = self.spare(ty)?;
            spare.set_elements(&transpose(order(self.numbers(id)?.1), spare.columns));
            spare.transposed()
        } else {
            self.source(inst, id)?
        };
        self.for_each_part(&lines, &by_lines, |places, part| {
            let elements = if lines.are_columns { part.elements() } else { order(part.elements()) };
            let mut stores = places.iter().zip(elements);
            stores.try_for_each(|(place, element)| self.store_scalars(place, smallvec![element]))
        })
    }

    /// For a factor in a buffer, guesses that its neighbour along K is loaded next.
    fn plan_prefetch(&mut self, ty: TypeId, lines: &Lines<'b>, count: u32) -> Result<()> {
        let pointer = &lines.start.pointer;
        let is_along_lines = match self.matrix_type(ty)?.role {
            _ if pointer.space() == Space::Shared => return Ok(()),
            MATRIX_A => !lines.are_columns,
            MATRIX_B => lines.are_columns,
            _ => return Ok(()),
        };
        let here = pointer.base() + pointer.byte_offset().resize_unsigned(Type::I64);
        let pitch = lines.stride.resize_unsigned(Type::I64) * lines.unit;
        let first = if is_along_lines { here + AHEAD_BYTES } else { here + pitch * count };
        self.matrices.upcoming.push(Upcoming { first, pitch, lines: count });
        Ok(())
    }

    /// `operands` are the layout, and optionally the stride and then memory operands.
    fn lines(&self, ty: TypeId, pointer: Id, operands: &[u32]) -> Result<Lines<'b>> {
        let (b, component) = (self.b, self.matrix_type(ty)?.component);
        let is_volatile = self.is_volatile(operands.get(2..).unwrap_or_default());
        let mut start = self.place_of(pointer, component)?.volatile(is_volatile);
        let is_memory = start.pointer.space() != Space::Private && start.opaque.is_none();
        if !is_memory || self.module.components(start.ty).is_none() {
            return Err(invalid!("%{pointer} is not to numbers in a buffer or workgroup memory"));
        }
        let layout = self.module.integer_constant(operands[0])? as u32;
        let are_columns = match CooperativeMatrixLayout::from_u32(layout) {
            Some(CooperativeMatrixLayout::RowMajorKHR) => false,
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => true,
            _ => return Err(Problem::Unsupported(format!("the matrix layout {layout}"))),
        };
        let stride = operands.get(1).map_or(Ok(b.u32(0)), |&id| self.integer(id))?;
        let stride = if stride.ty() == Type::I64 { stride.umin(u32::MAX) } else { stride };

        // All lanes must give the same operands. Saying so spares gathers where it cannot be proved.
        let agreed = |x: Expr<'b>| if x.constant().is_some() { x } else { b.peek(x, b.u32(0)) };
        let (address, unit) = (start.pointer.address().clone(), self.types[start.ty].bytes);
        start.ty = component;
        start.pointer = (address.terms.iter())
            .fold(start.pointer.start().offset(address.offset), |pointer, &(index, stride)| {
                pointer.index(agreed(b.expr(index)), stride)
            });
        Ok(Lines { start, stride: agreed(stride.resize_unsigned(Type::I32)), unit, are_columns })
    }

    /// Writes a loop over the parts of `by_lines`, which has a row for each line. `access` is given
    /// the places in memory of a part's elements, and the part.
    fn for_each_part(
        &self,
        lines: &Lines<'b>,
        by_lines: &Tile<'b>,
        access: impl Fn(Vec<Place<'b>>, &Tile<'b>) -> Result<()>,
    ) -> Result<()> {
        let (b, lanes, length) = (self.b, by_lines.lanes(), by_lines.columns);
        let bytes = by_lines.ty.bytes();
        let components = (lanes * ELEMENTS_AT_ONCE.min(by_lines.length)).max(length);
        let lines_on = |count: u32| saturating_product(lines.stride, b.u32(count));
        let own_line = saturating_product(lines.stride, b.lane().udiv(length));
        let line = b.variable(b.u32(0));
        let mut result = Ok(());
        b.count_without_unrolling(by_lines.rows * length / components, |number| {
            let part = by_lines.part(number, components);
            let first =
                lines.start.pointer.index(line.get(), lines.unit).index(own_line, lines.unit);
            let own = first.index(b.lane().urem(length) * bytes, 1);
            let places = (0..part.length).map(|element| {
                let (mut place, component) = (lines.start.clone(), element * lanes);
                let in_line = own.index(lines_on(component / length), lines.unit);
                place.pointer = in_line.offset(component % length * bytes);
                place
            });
            result = access(places.collect(), &part);
            line.set(line.get().binary(Binary::UAddSat, lines_on(components / length)));
        });
        result
    }
}

impl<'b> Matrices<'b> {
    /// Takes pairs of rows to the order in which matrices of type `ty` are kept, or back from it.
    fn order_of(&self, ty: TypeId, columns: u32) -> impl Fn(Scalars<'b>) -> Scalars<'b> + use<'b> {
        let is_in_squares = self.is_kept_in_squares(ty);
        move |rows| if is_in_squares { transpose_squares(&rows, columns) } else { rows }
    }
}

impl Tile<'_> {
    /// The same memory, taken for a matrix with a row for each of this one's columns.
    fn transposed(&self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self.clone() }
    }
}

/// It uses no comparison, so that lanes which have equal factors are known to have equal products.
fn saturating_product<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    (a * b) | -a.binary(Binary::UMulHigh, b).umin(1)
}
