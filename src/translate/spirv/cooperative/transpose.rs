//! Transposes a matrix across the lanes. Its sides are powers of two, so that only rotates the bits
//! of each component's number, which is done by exchanging two of them at a time.

use crate::translate::spirv::values::Scalars;

/// From the `elements` of a matrix with so many `columns` to those of its transpose.
pub fn transpose(mut elements: Scalars<'_>, columns: u32) -> Scalars<'_> {
    let lanes = elements[0].builder().subgroup_size();
    let bits = (elements.len() as u32 * lanes).ilog2();
    // Which of the original bits is where.
    let mut order: Vec<u32> = (0..bits).collect();
    for low in 0..bits {
        let wanted = (low + columns.ilog2()) % bits;
        if let Some(high) = (low + 1..bits).find(|&at| order[at as usize] == wanted) {
            order.swap(low as usize, high as usize);
            elements = exchange_bits(&elements, low, high);
        }
    }
    elements
}

/// Transposes each aligned square of 2 × 2 components where it is. Twice gives the matrix back.
pub fn transpose_squares<'b>(elements: &Scalars<'b>, columns: u32) -> Scalars<'b> {
    exchange_bits(elements, 0, columns.ilog2())
}

/// Moves each component to where its number has these two bits exchanged. The lowest bits of a
/// number are its lane, and the others its element.
fn exchange_bits<'b>(elements: &Scalars<'b>, low: u32, high: u32) -> Scalars<'b> {
    let b = elements[0].builder();
    let (lane, lane_bits) = (b.lane(), b.subgroup_size().ilog2());
    let moved = |element: usize| match [low, high].map(|bit| bit.checked_sub(lane_bits)) {
        [Some(low), Some(high)] => {
            let differ = (element >> low ^ element >> high) & 1;
            elements[element ^ (differ << low | differ << high)]
        }
        [None, Some(high)] => {
            let stays = (lane >> low & 1).eq((element >> high & 1) as u32);
            stays.select(
                elements[element],
                b.peek(elements[element ^ 1 << high], lane ^ 1u32 << low),
            )
        }
        _ => {
            let differ = (lane >> low ^ lane >> high) & 1;
            b.peek(elements[element], lane ^ (differ << low | differ << high))
        }
    };
    (0..elements.len()).map(moved).collect()
}
