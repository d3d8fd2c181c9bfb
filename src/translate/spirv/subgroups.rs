//! Subgroup operations, from the IR's ballot, shuffle and scan.

use rspirv::spirv::{GroupOperation, Op, Scope};
use smallvec::smallvec;

use super::numbers::{map, reduce};
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::marks::Suspect;
use crate::ir::{Binary, Expr, Scan, Type};
use crate::spirv_parse::{Id, Instruction, Scalar, invalid};

const QUAD: u32 = 4;

impl<'b> Translator<'b> {
    /// The result of `inst`, if it is a subgroup operation.
    pub(super) fn subgroup(&self, inst: &Instruction) -> Result<Option<Scalars<'b>>> {
        use Op::*;
        // The instructions of the older extensions have no scope, but are otherwise the same.
        let (op, operands) = match inst.op {
            SubgroupAllKHR => (GroupNonUniformAll, inst.operands),
            SubgroupAnyKHR => (GroupNonUniformAny, inst.operands),
            SubgroupAllEqualKHR => (GroupNonUniformAllEqual, inst.operands),
            SubgroupBallotKHR => (GroupNonUniformBallot, inst.operands),
            SubgroupFirstInvocationKHR => (GroupNonUniformBroadcastFirst, inst.operands),
            SubgroupReadInvocationKHR => (GroupNonUniformBroadcast, inst.operands),
            op @ (GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR) => (op, inst.operands),
            GroupNonUniformPartitionEXT => return self.partition(inst.operands[0]).map(Some),
            op if has_scope(op) => match self.scope(inst.operands[0])? {
                Scope::Subgroup => (op, &inst.operands[1..]),
                scope => return Err(invalid!("its scope is {scope:?}, not Subgroup")),
            },
            _ => return Ok(None),
        };
        let b = self.b;
        let predicate = || self.boolean(operands[0]);
        let result = match op {
            GroupNonUniformElect => b.lane().eq(self.first_lane()),
            GroupNonUniformAll => b.ballot(!predicate()?).eq(0),
            GroupNonUniformAny => b.ballot(predicate()?).ne(0),
            GroupNonUniformAllEqual => self.all_equal(operands[0])?,
            GroupNonUniformQuadAllKHR => b.scan(Binary::And, Scan::Reduce(QUAD), predicate()?),
            GroupNonUniformQuadAnyKHR => b.scan(Binary::Or, Scan::Reduce(QUAD), predicate()?),
            GroupNonUniformBallot => return Ok(Some(self.ballot_words(b.ballot(predicate()?)))),
            GroupNonUniformInverseBallot => {
                (self.ballot_operand(operands[0])? & self.own_lane()).ne(0)
            }
            GroupNonUniformBallotBitExtract => {
                let lane = self.integer(operands[1])?.resize_unsigned(Type::I64);
                (self.ballot_operand(operands[0])? >> lane & 1).ne(0)
            }
            GroupNonUniformBallotBitCount
            | GroupNonUniformBallotFindLSB
            | GroupNonUniformBallotFindMSB => {
                self.count_ballot(op, operands)?.resize_signed(self.integer_result(inst)?)
            }
            _ => {
                return match scan_operation(op) {
                    Some(operation) => self.scan(operation, operands),
                    None => self.shuffle(op, operands),
                }
                .map(Some);
            }
        };
        Ok(Some(smallvec![result]))
    }

    fn first_lane(&self) -> Expr<'b> {
        self.b.ballot(self.b.bool(true)).trailing_zeros().resize_unsigned(Type::I32)
    }

    fn all_equal(&self, id: Id) -> Result<Expr<'b>> {
        Ok(self.b.ballot(self.differs_from_first(&self.comparable(id)?)).eq(0))
    }

    fn comparable(&self, id: Id) -> Result<Scalars<'b>> {
        match self.numbers(id)? {
            (Scalar::Float { .. } | Scalar::BFloat16, _) => self.floats(id),
            (_, components) => Ok(components),
        }
    }

    fn differs_from_first(&self, components: &[Expr<'b>]) -> Expr<'b> {
        let first = self.first_lane();
        reduce(&map(components, |x| x.ne(self.b.shuffle(x, first))), |a, b| a | b)
    }

    fn partition(&self, id: Id) -> Result<Scalars<'b>> {
        let zero = self.b.constant(Type::I64, 0);
        let lanes =
            self.map_by_key(&self.comparable(id)?, &[zero], |_| self.b.ballot(self.b.bool(true)));
        Ok(self.ballot_words(lanes[0]))
    }

    /// Maps `values` once for each distinct key, with only the lanes that have it. A NaN is like no other.
    fn map_by_key(
        &self,
        key: &[Expr<'b>],
        values: &[Expr<'b>],
        operation: impl Fn(Expr<'b>) -> Expr<'b>,
    ) -> Scalars<'b> {
        let b = self.b;
        let results: Vec<_> = values.iter().map(|&value| b.variable(value)).collect();
        b.repeat(|done| {
            b.when(!self.differs_from_first(key) | b.lane().eq(self.first_lane()), || {
                results
                    .iter()
                    .zip(values)
                    .for_each(|(result, &value)| result.set(operation(value)));
                b.exit(done);
            });
        });
        results.iter().map(|result| result.get()).collect()
    }

    fn count_ballot(&self, op: Op, operands: &[u32]) -> Result<Expr<'b>> {
        let lanes = self.ballot_operand(operands[operands.len() - 1])?;
        Ok(match op {
            Op::GroupNonUniformBallotFindLSB => lanes.trailing_zeros(),
            Op::GroupNonUniformBallotFindMSB => 63 - lanes.leading_zeros(),
            _ => match self.scan_kind(operands)? {
                Scan::Reduce(_) => lanes.count_ones(),
                Scan::Inclusive => (lanes & self.lanes_up_to()).count_ones(),
                Scan::Exclusive => (lanes & self.lanes_below()).count_ones(),
            },
        })
    }

    fn shuffle(&self, op: Op, operands: &[u32]) -> Result<Scalars<'b>> {
        use Op::*;
        let own = self.b.lane();
        let operand = || Ok(self.integer(operands[1])?.resize_unsigned(Type::I32));
        let source = match op {
            GroupNonUniformBroadcastFirst => self.first_lane(),
            GroupNonUniformShuffleXor => own ^ operand()?,
            GroupNonUniformShuffleUp => own - operand()?,
            GroupNonUniformShuffleDown => own + operand()?,
            GroupNonUniformQuadBroadcast => own & !(QUAD - 1) | operand()? & (QUAD - 1),
            // Directions 0, 1 and 2 are horizontal, vertical and diagonal.
            GroupNonUniformQuadSwap => own ^ (operand()? + 1),
            GroupNonUniformRotateKHR => {
                let within = self.cluster_size(operands.get(2))? - 1;
                own & !within | (own + operand()?) & within
            }
            _ => operand()?,
        };
        let moved =
            |x| self.marks.suspect_value(Suspect::Shuffle, self.b.shuffle(x, source), source);
        Ok(map(&self.numbers(operands[0])?.1, moved))
    }

    fn scan(
        &self,
        (operation, takes_booleans): (Binary, bool),
        operands: &[u32],
    ) -> Result<Scalars<'b>> {
        let (kind, id) = (self.scan_kind(operands)?, operands[1]);
        let components = match operation.is_float() {
            true => self.floats(id)?,
            false if takes_booleans => self.booleans(id)?,
            false => self.integers(id)?,
        };
        let is_half = self.numbers(id)?.0 == Scalar::Float { bits: 16 };
        let scan = |x| self.b.scan(operation, kind, x);
        let results = match operands
            .get(2)
            .filter(|_| operands[0] >= GroupOperation::PartitionedReduceEXT as u32)
        {
            Some(&part) => self.map_by_key(&[self.ballot_operand(part)?], &components, scan),
            None => map(&components, scan),
        };
        Ok(if is_half { map(&results, Expr::float_to_half) } else { results })
    }

    /// `operands` are a group operation, a value, and perhaps a cluster size.
    fn scan_kind(&self, operands: &[u32]) -> Result<Scan> {
        Ok(match GroupOperation::from_u32(operands[0]) {
            Some(GroupOperation::Reduce | GroupOperation::PartitionedReduceEXT) => {
                Scan::Reduce(self.cluster_size(None)?)
            }
            Some(GroupOperation::ClusteredReduce) => {
                Scan::Reduce(self.cluster_size(operands.get(2))?)
            }
            Some(GroupOperation::InclusiveScan | GroupOperation::PartitionedInclusiveScanEXT) => {
                Scan::Inclusive
            }
            Some(GroupOperation::ExclusiveScan | GroupOperation::PartitionedExclusiveScanEXT) => {
                Scan::Exclusive
            }
            _ => return Err(invalid!("group operation {} is not one of Vulkan's", operands[0])),
        })
    }

    /// At most the subgroup's size, which is also the default.
    fn cluster_size(&self, id: Option<&Id>) -> Result<u32> {
        let whole = self.b.subgroup_size();
        let size = id.map(|&id| self.module.integer_constant(id)).transpose()?;
        Ok(size.map_or(whole, |size| size.clamp(1, whole.into()) as u32))
    }

    /// The bits of a ballot that stand for lanes, as an `I64`.
    fn ballot_operand(&self, id: Id) -> Result<Expr<'b>> {
        let [low, high, _, _] =
            map(&self.integers(id)?, |word| word.resize_unsigned(Type::I64))[..]
        else {
            return Err(invalid!("%{id} does not have 4 components"));
        };
        Ok(if self.b.subgroup_size() > 32 { low | high << 32 } else { low & self.all_lanes() })
    }

    /// An `I64` of lanes as the four words of a ballot.
    pub(super) fn ballot_words(&self, lanes: Expr<'b>) -> Scalars<'b> {
        let zero = self.b.u32(0);
        let high = if self.b.subgroup_size() > 32 {
            (lanes >> 32).resize_unsigned(Type::I32)
        } else {
            zero
        };
        smallvec![lanes.resize_unsigned(Type::I32), high, zero, zero]
    }

    pub(super) fn all_lanes(&self) -> Expr<'b> {
        self.b.constant(Type::I64, u64::MAX >> (64 - self.b.subgroup_size()))
    }

    pub(super) fn own_lane(&self) -> Expr<'b> {
        self.b.constant(Type::I64, 1) << self.b.lane().resize_unsigned(Type::I64)
    }

    pub(super) fn lanes_below(&self) -> Expr<'b> {
        self.own_lane() - 1
    }

    pub(super) fn lanes_up_to(&self) -> Expr<'b> {
        self.lanes_below() | self.own_lane()
    }
}

fn has_scope(op: Op) -> bool {
    (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op)
        || op == Op::GroupNonUniformRotateKHR
}

/// The operation of an arithmetic instruction, and whether it takes booleans.
fn scan_operation(op: Op) -> Option<(Binary, bool)> {
    let operation = match op {
        Op::GroupNonUniformLogicalAnd => return Some((Binary::And, true)),
        Op::GroupNonUniformLogicalOr => return Some((Binary::Or, true)),
        Op::GroupNonUniformLogicalXor => return Some((Binary::Xor, true)),
        Op::GroupNonUniformIAdd => Binary::Add,
        Op::GroupNonUniformFAdd => Binary::FAdd,
        Op::GroupNonUniformIMul => Binary::Mul,
        Op::GroupNonUniformFMul => Binary::FMul,
        Op::GroupNonUniformSMin => Binary::SMin,
        Op::GroupNonUniformUMin => Binary::UMin,
        Op::GroupNonUniformFMin => Binary::NMin,
        Op::GroupNonUniformSMax => Binary::SMax,
        Op::GroupNonUniformUMax => Binary::UMax,
        Op::GroupNonUniformFMax => Binary::NMax,
        Op::GroupNonUniformBitwiseAnd => Binary::And,
        Op::GroupNonUniformBitwiseOr => Binary::Or,
        Op::GroupNonUniformBitwiseXor => Binary::Xor,
        _ => return None,
    };
    Some((operation, false))
}
