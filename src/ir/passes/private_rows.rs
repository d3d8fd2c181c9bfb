//! Gives each lane its own copy of a private array of structures that lanes index apart, such as a
//! stack or the registers of an interpreter.
//!
//! Private memory is interleaved by lane, which takes a gather for each member. In workgroup memory,
//! one access moves a lane's whole element.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::rewrite;
use crate::ir::analysis::{MAX_MEMBERS, Ranges, Shape, Shapes};
use crate::ir::{Builder, Function, Op, Pointer, Regions, Space, Value};

/// A smaller array is better searched with selects, and a larger one takes too long to clear.
const ARRAY_BYTES: std::ops::RangeInclusive<u32> = 68..=1024;
const ROW_BYTES: u32 = 4 * MAX_MEMBERS;
/// After the elements come one that stays zero and one that is never read, for indices past the end.
const SPARE_ELEMENTS: u32 = 2;

/// `None` if there is no such array. The result has variables.
pub fn make_private_rows(function: &Function, lanes: u32) -> Option<Function> {
    let is_local = |op| matches!(op, Op::Local(bytes) if ARRAY_BYTES.contains(&bytes));
    if function.invocations == 1 || !function.iter().any(|(_, inst)| is_local(inst.op)) {
        return None;
    }
    // Without a barrier, one vector is finished with its copies before the next begins.
    let has_barrier = function.iter().any(|(_, inst)| inst.op == Op::Barrier);
    let copies = if has_barrier { function.invocations.next_multiple_of(lanes) } else { lanes };
    let mut end = function.shared_bytes;
    let place = |(local, survey): (Value, Survey)| {
        let stride = survey.stride?;
        let (count, start) = (survey.bytes / stride, end.next_multiple_of(ROW_BYTES));
        let pitch = ((count + SPARE_ELEMENTS) * stride).next_multiple_of(ROW_BYTES);
        let array = Array { start, copies, pitch, stride, count };
        end = start.checked_add(array.bytes())?;
        Some((local, array))
    };
    let worthwhile = survey(function, lanes).into_iter().filter(|(_, survey)| survey.has_rows());
    let arrays: BTreeMap<_, _> = worthwhile.filter_map(place).collect();
    if arrays.is_empty() {
        return None;
    }
    Some(rewrite(function, |rewriter, value| {
        let (b, inst) = (&rewriter.builder, &function[value]);
        if let Some(array) = arrays.get(&value) {
            array.clear(b, has_barrier);
        }
        let address = inst.op.memory().map(|_| function.address(value))?;
        let array = arrays.get(&address.base)?;
        let mut place = array.own_copy(b, has_barrier).offset(address.offset);
        if let Some(&(index, _)) = address.terms.first() {
            let mut element = rewriter.get(index).umin(array.count);
            if inst.op.has_effect() {
                element = element + element.eq(array.count).select(b.u32(1), b.u32(0));
            }
            place = place.index(element, array.stride);
        }
        Some(match inst.op {
            Op::Load(_) => place.load(inst.ty),
            _ => {
                place.store(rewriter.get(inst.args[0]));
                b.constant(inst.ty, 0)
            }
        })
    }))
}

/// How a local is used.
#[derive(Default)]
struct Survey {
    bytes: u32,
    /// That of all its indices.
    stride: Option<u32>,
    /// The accesses whose index varies.
    scattered: usize,
    /// Their indices, each with whether it is stored to.
    rows: FxHashSet<(Value, bool)>,
}

impl Survey {
    fn has_rows(&self) -> bool {
        self.scattered > 0 && self.scattered >= 2 * self.rows.len()
    }
}

/// The locals that hold only words, and that no inner loop indexes alike in all lanes.
fn survey(function: &Function, lanes: u32) -> BTreeMap<Value, Survey> {
    let regions = Regions::new(function);
    let shapes = Shapes::new(function, &regions, &Ranges::new(function, &regions, lanes), lanes);
    let mut locals = BTreeMap::new();
    for (value, inst) in function.iter() {
        match inst.op {
            Op::Local(bytes) if ARRAY_BYTES.contains(&bytes) => {
                locals.insert(value, Survey { bytes, ..Survey::default() });
            }
            op if matches!(op.memory(), Some((Space::Private, _))) => {
                let address = function.address(value);
                let Some(survey) = locals.get_mut(&address.base) else { continue };
                let (mut fits, mut varies) = (function.accessed_type(value).bytes() == 4, false);
                for &(index, stride) in &address.terms {
                    fits &= address.terms.len() == 1
                        && *survey.stride.get_or_insert(stride) == stride
                        && stride.is_multiple_of(4)
                        && survey.bytes.is_multiple_of(stride)
                        && address.offset.saturating_add(4) <= stride;
                    varies = !matches!(shapes.of(index), Shape::Uniform(_));
                    survey.scattered += usize::from(varies);
                    survey.rows.extend(varies.then_some((index, op.has_effect())));
                }
                if !fits || !varies && regions.leaves_loop(value, address.base) {
                    locals.remove(&address.base);
                }
            }
            _ => {}
        }
    }
    locals
}

/// The place of a local in workgroup memory.
struct Array {
    start: u32,
    copies: u32,
    /// The bytes from one copy to the next.
    pitch: u32,
    stride: u32,
    count: u32,
}

impl Array {
    /// A whole row may be read from any member.
    fn bytes(&self) -> u32 {
        self.copies * self.pitch + ROW_BYTES
    }

    fn own_copy<'b>(&self, b: &'b Builder, has_barrier: bool) -> Pointer<'b> {
        let index = b.invocation_index();
        let copy = if has_barrier { index } else { index.urem(self.copies) };
        b.shared(self.start, self.bytes()).index(copy, self.pitch)
    }

    fn clear(&self, b: &Builder, has_barrier: bool) {
        b.count_without_unrolling(self.pitch / ROW_BYTES, |row| {
            let row = self.own_copy(b, has_barrier).index(row, ROW_BYTES);
            (0..MAX_MEMBERS).for_each(|word| row.offset(4 * word).store(b.u32(0)));
        });
    }
}
