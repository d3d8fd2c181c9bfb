//! What one stage hands to the next: vertices, and the primitives that join them.

use crate::raster::code::outputs::VertexLayout;
use crate::raster::kinds::{Extras, Row, VertexArrays};
use crate::raster::records::address_of_mut;

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub vertices: &'a Vertices,
    /// For each vertex.
    pub varying_rows: usize,
    /// Only a geometry shader has more than one.
    pub streams: &'a [Primitives],
}

/// The arrays may be longer than `count`.
#[derive(Default)]
pub struct Vertices {
    pub count: usize,
    pub positions: Vec<[f32; 4]>,
    /// Empty if the shader has none.
    pub extras: Vec<Extras>,
    pub varyings: Vec<Row>,
}

impl Vertices {
    /// Makes room for a kernel to write `written` vertices, of which the first `count` matter. The
    /// varyings go to `elsewhere`, if that is given.
    pub fn prepare(
        &mut self,
        [count, written]: [usize; 2],
        layout: &VertexLayout,
        elsewhere: Option<&mut [Row]>,
    ) -> VertexArrays {
        self.count = count;
        grow(&mut self.positions, written);
        self.extras.resize(if layout.has_extras { written } else { 0 }, Extras::default());
        let varyings =
            elsewhere.unwrap_or_else(|| grow(&mut self.varyings, written * layout.varying_rows));
        VertexArrays {
            positions: address_of_mut(&mut self.positions),
            extras: address_of_mut(&mut self.extras),
            varyings: address_of_mut(varyings),
        }
    }

    /// Copies the varyings of these vertices to the start of `gathered`, and leaves room for `spare` more.
    pub fn gather(&self, places: &[u16], rows: usize, spare: usize, gathered: &mut Vec<Row>) {
        pick(&self.varyings, places, rows, grow(gathered, (places.len() + spare) * rows));
    }
}

#[derive(Default)]
pub struct Primitives {
    /// Of their vertices, `stride` for each. On the way to the rasteriser that is 3, and the last
    /// vertex of a point or a line is repeated.
    pub places: Vec<u16>,
    pub stride: usize,
    pub ids: Vec<u32>,
    /// Whether each continues a line strip. It is empty if none does.
    pub continues: Vec<bool>,
}

impl Primitives {
    pub fn clear(&mut self, stride: usize) {
        self.places.clear();
        self.stride = stride;
        self.ids.clear();
        self.continues.clear();
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Their places, if the stride is 3.
    pub fn corners(&self) -> &[[u16; 3]] {
        self.places.as_chunks().0
    }
}

/// Lengthens an array if it is shorter. What it holds is of no interest.
pub fn grow<T: Clone + Default>(array: &mut Vec<T>, length: usize) -> &mut [T] {
    array.resize(array.len().max(length), T::default());
    array
}

/// Copies the records with these numbers, each of `length` items, to the start of `picked`.
pub fn pick<T: Copy, N: Copy + Into<u32>>(
    all: &[T],
    numbers: &[N],
    length: usize,
    picked: &mut [T],
) {
    // A known length makes a copy a few moves, and not a call.
    #[inline(always)]
    fn copy<T: Copy, N: Copy + Into<u32>>(
        all: &[T],
        numbers: &[N],
        length: usize,
        picked: &mut [T],
    ) {
        for (record, &number) in picked.chunks_exact_mut(length).zip(numbers) {
            record.copy_from_slice(&all[number.into() as usize * length..][..length]);
        }
    }
    match length {
        0 => {}
        1 => copy(all, numbers, 1, picked),
        2 => copy(all, numbers, 2, picked),
        3 => copy(all, numbers, 3, picked),
        4 => copy(all, numbers, 4, picked),
        _ => copy(all, numbers, length, picked),
    }
}
