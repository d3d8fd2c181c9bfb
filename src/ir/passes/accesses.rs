//! Rewrites accesses whose lanes go to scattered places into forms that vector code does better.

use super::rewrite;
use super::rewrite::Rewriter;
use crate::ir::analysis::{Ranges, Shape, Shapes};
use crate::ir::{Address, Binary, Expr, Function, Op, Pointer, Regions, Space, Value};

/// A private array of up to this many elements is searched with selects, not gathered or scattered.
const MAX_SELECTED_ELEMENTS: u64 = 8;

/// `None` if there is nothing to improve at this vector width. Private memory that it leaves may be
/// ready for `split_locals`.
pub fn improve_accesses(function: &Function, lanes: u32) -> Option<Function> {
    let regions = Regions::new(function);
    let ranges = Ranges::new(function, &regions, lanes);
    let shapes = Shapes::new(function, &regions, &ranges, lanes);
    let facts = Facts { function, ranges: &ranges, shapes: &shapes, lanes };
    let changes: Vec<_> = function.iter().map(|(value, _)| facts.change(value)).collect();
    changes.iter().any(Option::is_some).then(|| {
        rewrite(function, |rewriter, value| {
            Some(changes[value.index()].as_ref()?.apply(rewriter, function, value))
        })
    })
}

enum Change {
    /// `a[i + 1]` is at a constant distance from `a[i]`, so the two can be moved together.
    Address(Address),
    /// Selects among this many elements.
    Select(Address, u32),
}

struct Facts<'f> {
    function: &'f Function,
    ranges: &'f Ranges,
    shapes: &'f Shapes,
    lanes: u32,
}

impl Facts<'_> {
    fn change(&self, access: Value) -> Option<Box<Change>> {
        let (Op::Load(kind) | Op::Store(kind)) = self.function[access].op else { return None };
        let address = self.function.address(access);
        let change = match kind.space {
            _ if kind.volatile => return None,
            Space::Private => {
                let count =
                    self.element_count(&address, self.function.accessed_type(access).bytes())?;
                Change::Select(address, count)
            }
            _ => Change::Address(self.with_constants_in_offset(address)?),
        };
        Some(Box::new(change))
    }

    /// How many elements a varying index can reach, if they are few.
    fn element_count(&self, address: &Address, bytes: u32) -> Option<u32> {
        let &[(index, stride)] = &address.terms[..] else { return None };
        let first_end = u64::from(address.offset) + u64::from(bytes);
        let room = self.function.constant(address.size)?.checked_sub(first_end)?;
        let count = 1 + (room / u64::from(stride)).min(self.ranges.max(index));
        let varies = !matches!(self.shapes.of(index), Shape::Uniform(_));
        (varies && count <= MAX_SELECTED_ELEMENTS).then_some(count as u32)
    }

    fn with_constants_in_offset(&self, mut address: Address) -> Option<Address> {
        let before = address.offset;
        for (index, stride) in &mut address.terms {
            if let Some((rest, constant)) = self.split_sum(*index).filter(|it| self.is_spread(it.0))
                && let Ok(offset) =
                    u32::try_from(u64::from(address.offset) + constant * u64::from(*stride))
            {
                (*index, address.offset) = (rest, offset);
            }
        }
        (address.offset != before).then_some(address)
    }

    /// A value and a constant whose sum is `index`, and cannot wrap.
    fn split_sum(&self, index: Value) -> Option<(Value, u64)> {
        let inst = &self.function[index];
        (inst.op == Op::Binary(Binary::Add)).then_some(())?;
        let (rest, constant) = (inst.args[0], self.function.constant(inst.args[1])?);
        let fits_below_shift = || {
            let shifted = &self.function[rest];
            let count = (shifted.op == Op::Binary(Binary::Shl)).then(|| shifted.args[1]);
            count
                .and_then(|it| self.function.constant(it))
                .is_some_and(|it| constant >> (it % 32) == 0)
        };
        (self.ranges.max(rest) + constant <= u32::MAX.into() || fits_below_shift())
            .then_some((rest, constant))
    }

    /// Whether neighbouring lanes leave room between them. If not, `a[i + 1]` is as cheap as `a[i]`.
    fn is_spread(&self, index: Value) -> bool {
        match (self.shapes.of(index), self.shapes.offsets(index)) {
            (Shape::Linear { .. }, Some((offsets, run))) => run < self.lanes || offsets[1] != 1,
            (shape, _) => shape == Shape::Varying { near: false },
        }
    }
}

impl Change {
    fn apply<'r>(&self, rewriter: &'r Rewriter, function: &Function, access: Value) -> Expr<'r> {
        let (Self::Address(address) | Self::Select(address, _)) = self;
        let (b, ty) = (&rewriter.builder, function.accessed_type(access));
        let inst = &function[access];
        let stored = inst.op.has_effect().then(|| rewriter.get(inst.args[0]));
        let start =
            Pointer::new(address.space, rewriter.get(address.base), rewriter.get(address.size))
                .offset(address.offset);
        let mut loaded = b.constant(ty, 0);
        if let Self::Select(_, count) = *self {
            let (index, stride) = address.terms[0];
            for at in 0..count {
                let (element, is_it) = (start.offset(at * stride), rewriter.get(index).eq(at));
                match stored {
                    Some(value) => element.store(is_it.select(value, element.load(ty))),
                    None => loaded = is_it.select(element.load(ty), loaded),
                }
            }
            return loaded;
        }
        let terms = address.terms.iter();
        let place = terms.fold(start, |place, &(index, by)| place.index(rewriter.get(index), by));
        match stored {
            Some(value) => place.store(value),
            None => loaded = place.load(ty),
        }
        loaded
    }
}
