//! `OpCooperativeMatrixMulAddKHR`, as a loop over blocks of the result that stay in registers.
//!
//! A step along K adds, to each row of the block, a row of B times one component of A. Every
//! component of the result takes its steps in ascending order, whatever the subgroup size. Floats
//! are summed in 32 bits, and bytes two steps at a time.

use rspirv::spirv::CooperativeMatrixOperands as Operands;

use super::prefetch::prefetch_share;
use super::transpose::transpose_squares;
use super::{ACCUMULATOR, MATRIX_A, MATRIX_B, Matrices, Tile, Upcoming};
use crate::ir::{Binary, Expr, Type};
use crate::spirv_parse::{Instruction, Problem, Scalar, TypeId, invalid};
use crate::translate::spirv::values::Scalars;
use crate::translate::spirv::{Result, Translator};

/// How many matrices one product prefetches. The products after it take the others.
const MAX_PREFETCHED: usize = 2;

/// How the components are multiplied and summed.
#[derive(Clone, Copy)]
enum Arithmetic {
    Floats,
    /// See [`super::squares`]. If they are not kept so, the operands are rearranged.
    FloatsInSquares {
        are_kept: bool,
    },
    /// The factors are bytes, and this operation adds C to the finished products.
    Bytes(Binary),
}

impl<'b> Translator<'b> {
    pub(super) fn multiply_add(&mut self, inst: &Instruction) -> Result<()> {
        let flags = Operands::from_bits_truncate(inst.operands.get(3).copied().unwrap_or(0));
        let operand_type = |at: usize| self.value(inst.operands[at]).map(|value| value.ty);
        let types = [operand_type(0)?, operand_type(1)?, operand_type(2)?, self.result_type(inst)?];
        let arithmetic = self.arithmetic_of(types, flags)?;
        let mut a = self.source(inst, inst.operands[0])?;
        let mut b = self.source(inst, inst.operands[1])?;
        let c = self.source(inst, inst.operands[2])?;
        match arithmetic {
            Arithmetic::Floats | Arithmetic::FloatsInSquares { are_kept: true }
                if a.ty == Type::F32 => {}
            // Only a float can be broadcast straight from memory.
            Arithmetic::Floats | Arithmetic::FloatsInSquares { .. } => {
                let floats = arithmetic.arranged(a.floats(), a.columns);
                a = self.spare_words(types[0], Type::F32)?;
                a.set_elements(&floats);
            }
            Arithmetic::Bytes(_) => {
                let is_signed = flags.contains(Operands::MATRIX_A_SIGNED_COMPONENTS_KHR);
                a = a.paired(1, is_signed, self.spare_words(types[0], Type::I32)?);
                let is_signed = flags.contains(Operands::MATRIX_B_SIGNED_COMPONENTS_KHR);
                b = b.paired(b.columns, is_signed, self.spare_words(types[1], Type::I32)?);
            }
        }

        let destination = self.destination(inst)?;
        let components = self.matrices.block_components(&a, &c);
        let blocks = c.rows * c.columns / components;
        let upcoming = self.matrices.take_upcoming();
        self.b.count_without_unrolling(blocks, |number| {
            let before_step = |step, steps| {
                prefetch_share(&upcoming, (number, blocks), (step, steps));
            };
            let [c, result] = [&c, &destination.tile].map(|tile| tile.part(number, components));
            let sums = arithmetic.block(&a.part(number, c.rows * a.columns), &b, &c, before_step);
            for (element, sum) in (0..).zip(sums) {
                result.set(element, if result.ty == Type::I16 { sum.float_to_half() } else { sum });
            }
        });
        self.define_matrix(inst, destination)
    }

    /// Checks the types of A, B, C and the result.
    fn arithmetic_of(&self, types: [TypeId; 4], flags: Operands) -> Result<Arithmetic> {
        let [a, b, c, result] = types.map(|ty| self.matrix_type(ty));
        let matrices @ [a, b, c, result] = [a?, b?, c?, result?];
        let shape = (a.rows, b.columns);
        if a.columns != b.rows
            || (c.rows, c.columns) != shape
            || (result.rows, result.columns) != shape
        {
            return Err(invalid!("the sizes of its matrices do not match"));
        }
        if matrices.map(|matrix| matrix.role) != [MATRIX_A, MATRIX_B, ACCUMULATOR, ACCUMULATOR] {
            return Err(invalid!("its matrices must be of the uses A, B and accumulator"));
        }
        let scalars = matrices.map(|matrix| matrix.scalar);
        if scalars.iter().all(|scalar| matches!(scalar, Scalar::Float { bits: 16 | 32 })) {
            return Ok(match self.matrices.suits_squares(c) {
                true => Arithmetic::FloatsInSquares { are_kept: self.matrices.keeps_squares() },
                false => Arithmetic::Floats,
            });
        }
        let are_integers = scalars.iter().all(|scalar| matches!(scalar, Scalar::Int { .. }));
        if !are_integers || scalars.map(Scalar::bits) != [8, 8, 32, 32] {
            return Err(Problem::Unsupported("matrix products of these component types".into()));
        }
        let saturates = flags.contains(Operands::SATURATING_ACCUMULATION_KHR);
        let is_signed = flags.contains(Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR);
        Ok(Arithmetic::Bytes(match (saturates, is_signed) {
            (false, _) => Binary::Add,
            (true, true) => Binary::SAddSat,
            (true, false) => Binary::UAddSat,
        }))
    }
}

impl<'b> Matrices<'b> {
    /// The latest of the factors that are waiting to be prefetched.
    fn take_upcoming(&mut self) -> Vec<Upcoming<'b>> {
        self.upcoming.split_off(self.upcoming.len().saturating_sub(MAX_PREFETCHED))
    }

    /// Half of the registers hold sums: enough to hide the latency of two FMA units, and few enough
    /// to leave room for the operands.
    fn block_components(&self, a: &Tile, c: &Tile) -> u32 {
        let in_registers = self.registers.count / 2 * self.registers.lanes.min(c.lanes());
        // A block is whole rows and whole elements of C, and its rows of A are whole elements too.
        let least = c.columns.max(c.lanes()).max(c.lanes() * c.columns / a.columns);
        in_registers.clamp(least, c.rows * c.columns)
    }
}

impl Arithmetic {
    /// To the order that it works in, or back from it.
    fn arranged(self, elements: Scalars<'_>, columns: u32) -> Scalars<'_> {
        match self {
            Self::FloatsInSquares { are_kept: false } => transpose_squares(&elements, columns),
            _ => elements,
        }
    }

    /// The elements of `a × b + c`, in 32 bits. `before_step` is told which of how many is next.
    fn block<'b>(
        self,
        a: &Tile<'b>,
        b: &Tile<'b>,
        c: &Tile<'b>,
        before_step: impl Fn(u32, u32),
    ) -> Scalars<'b> {
        // For each element, the two factors of a step.
        let factors = |k: u32| {
            let twins = matches!(self, Self::FloatsInSquares { .. })
                .then(|| [0, 1].map(|row| b.every_other(k, row)));
            (0..c.length).map(move |element| {
                let (row, column) =
                    (element * c.lanes() / c.columns, element * c.lanes() % c.columns);
                match twins {
                    Some(twins) => [a.pair_in_column(row, k), twins[row as usize % 2]],
                    None => [a.down_column(row, k, c.columns), b.along_row(k, column)],
                }
            })
        };
        match self {
            Self::Floats | Self::FloatsInSquares { .. } => {
                let mut sums = self.arranged(c.floats(), c.columns);
                for k in 0..a.columns {
                    before_step(k, a.columns);
                    for (sum, [x, y]) in sums.iter_mut().zip(factors(k)) {
                        *sum = x.mul_add(widen(y), *sum);
                    }
                }
                self.arranged(sums, c.columns)
            }
            Self::Bytes(accumulate) => {
                let zero = c.pointer.base().builder().u32(0);
                let mut sums = Scalars::from_elem(zero, c.length as usize);
                for k in (0..a.columns).step_by(2) {
                    before_step(k / 2, a.columns / 2);
                    for (sum, [x, y]) in sums.iter_mut().zip(factors(k)) {
                        *sum = *sum + x.binary(Binary::SDot2, y);
                    }
                }
                (0..)
                    .zip(sums)
                    .map(|(element, sum)| sum.binary(accumulate, c.get(element)))
                    .collect()
            }
        }
    }
}

impl<'b> Tile<'b> {
    /// The components of `column` from `row` down, each in `width` neighbouring lanes.
    fn down_column(&self, row: u32, column: u32, width: u32) -> Expr<'b> {
        let (builder, last) = (self.pointer.base().builder(), (self.lanes() - 1) / width);
        let below = if last == 0 { builder.u32(0) } else { builder.lane().udiv(width) };
        self.pick(row * self.columns + column, below * self.columns, last * self.columns)
    }

    /// The components of `row` from `column` on, which start again if there are more lanes.
    fn along_row(&self, row: u32, column: u32) -> Expr<'b> {
        let first = row * self.columns + column;
        if self.lanes() <= self.columns {
            return self.get(first / self.lanes());
        }
        self.pick(first, self.pointer.base().builder().lane().urem(self.columns), self.columns - 1)
    }

    /// In turns, the components of `column` in `row` and in the other row of its square. The squares
    /// have been transposed.
    fn pair_in_column(&self, row: u32, column: u32) -> Expr<'b> {
        let first = (row & !1 | column & 1) * self.columns + (column & !1);
        self.pick(first, self.pointer.base().builder().lane() & 1, 1)
    }

    /// Twice each, the even components of `row` for an even row of sums, and the odd for an odd one.
    fn every_other(&self, row: u32, first_row_of_sums: u32) -> Expr<'b> {
        let lane = self.pointer.base().builder().lane();
        let is_odd = (lane.udiv(self.columns) + first_row_of_sums) & 1;
        self.pick(row * self.columns, (lane & (self.columns - 2)) + is_odd, self.columns - 1)
    }

    fn floats(&self) -> Scalars<'b> {
        self.elements().into_iter().map(widen).collect()
    }

    /// In each lane, the component with the number `first + offset`. No offset exceeds `most`.
    fn pick(&self, first: u32, offset: Expr<'b>, most: u32) -> Expr<'b> {
        let (number, lanes) = (offset + first, self.lanes());
        let from = |element| offset.builder().peek(self.get(element), number);
        (first / lanes + 1..=(first + most) / lanes).fold(from(first / lanes), |lower, element| {
            number.uge(element * lanes).select(from(element), lower)
        })
    }

    /// Fills `words` with operands for `SDot2`: each byte, and the one `distance` components after
    /// it. Only the words of the first of each pair mean anything.
    fn paired(&self, distance: u32, is_signed: bool, words: Self) -> Self {
        let (builder, lanes) = (self.pointer.base().builder(), self.lanes());
        let extend = |byte: Expr<'b>| match is_signed {
            true => byte.resize_signed(Type::I32),
            false => byte.resize_unsigned(Type::I32),
        };
        for element in (0..self.length).filter(|element| (element * lanes) & distance == 0) {
            let first = extend(self.get(element));
            let second = match distance < lanes {
                true => builder.peek(first, builder.lane() | distance),
                false => extend(self.get(element + distance / lanes)),
            };
            words.set(element, first & 0xFFFF | second << 16);
        }
        words
    }
}

/// A half or a float, as a float.
fn widen(number: Expr<'_>) -> Expr<'_> {
    if number.ty() == Type::I16 { number.half_to_float() } else { number }
}
