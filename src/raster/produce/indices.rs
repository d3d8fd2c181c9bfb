//! Reads a draw's indices.

use std::ops::Range;

use crate::raster::geometry::jobs::Strip;
use crate::raster::prepared::PreparedDraw;
use crate::raster::runner::Runner;
use crate::raster::topology::Topology;

pub struct IndexSource<'a> {
    /// From the draw's first index on.
    indices: Indices<'a>,
    /// What is added to an index to make `VertexIndex`.
    offset: u32,
    restart: Option<u32>,
    count: u32,
}

enum Indices<'a> {
    /// Each position is its own index.
    Implicit,
    Bytes(&'a [u8]),
    Halves(&'a [[u8; 2]]),
    Words(&'a [[u8; 4]]),
}

impl<'a> IndexSource<'a> {
    /// The runner is the right to read the draw's index buffer.
    pub fn new(draw: &'a PreparedDraw, _: Runner<'a>) -> Self {
        let (first, offset) = (draw.parameters.first as usize, draw.context.base_vertex);
        let count = draw.parameters.count;
        let Some(buffer) = draw.parameters.indices else {
            return Self { indices: Indices::Implicit, offset, restart: None, count };
        };
        let start = std::ptr::with_exposed_provenance(buffer.bytes.base as usize);
        let bytes = match buffer.bytes.size {
            0 => &[][..],
            // SAFETY: while there is a runner, the index buffer is alive and nothing writes it.
            size => unsafe { std::slice::from_raw_parts(start, size as usize) },
        };
        let bytes = bytes.get(first * buffer.index_bytes as usize..).unwrap_or_default();
        let indices = match buffer.index_bytes {
            1 => Indices::Bytes(bytes),
            2 => Indices::Halves(bytes.as_chunks().0),
            _ => Indices::Words(bytes.as_chunks().0),
        };
        Self {
            indices,
            offset,
            restart: draw.state.given.restarts_primitives.then_some(buffer.restart),
            count,
        }
    }

    /// The `VertexIndex` at a position.
    #[inline(always)]
    pub fn vertex(&self, position: u32) -> u32 {
        self.index(position).wrapping_add(self.offset)
    }

    /// Whether the draw has a position, and does not restart there.
    pub fn is_in_strip(&self, position: u32) -> bool {
        position < self.count && self.restart != Some(self.index(position))
    }

    /// Appends the `VertexIndex` at each position.
    pub fn append(&self, positions: Range<u32>, vertices: &mut Vec<u32>) {
        let range = positions.start as usize..positions.end as usize;
        let vertex = |index: u32| index.wrapping_add(self.offset);
        match self.indices {
            Indices::Halves(all) if range.end <= all.len() => {
                vertices.extend(all[range].iter().map(|&at| vertex(u16::from_le_bytes(at).into())));
            }
            Indices::Words(all) if range.end <= all.len() => {
                vertices.extend(all[range].iter().map(|&at| vertex(u32::from_le_bytes(at))));
            }
            _ => vertices.extend(positions.map(|position| self.vertex(position))),
        }
    }

    /// Past the end of the buffer there are only zeros.
    pub fn may_restart_from(&self, position: u32) -> bool {
        let stored = match self.indices {
            Indices::Implicit => 0,
            Indices::Bytes(all) => all.len(),
            Indices::Halves(all) => all.len(),
            Indices::Words(all) => all.len(),
        };
        self.restart.is_some() && (position as usize) < stored
    }

    /// Calls `visit` with each strip that these positions meet, from `strip` on, and with its part among
    /// them. Returns the last strip.
    #[inline]
    pub fn for_each_strip(
        &self,
        mut strip: Strip,
        Range { mut start, end }: Range<u32>,
        topology: Topology,
        mut visit: impl FnMut(Strip, Range<u32>),
    ) -> Strip {
        loop {
            let is_restart = |restart| (start..end).find(|&at| self.index(at) == restart);
            let restart = self.restart.and_then(is_restart);
            let length = restart.unwrap_or(end) - strip.start;
            visit(strip, start - strip.start..length);
            let Some(restart) = restart else { return strip };
            start = restart + 1;
            strip = Strip { start, first_id: strip.first_id + topology.primitives_in(length) };
        }
    }

    #[inline(always)]
    fn index(&self, position: u32) -> u32 {
        let at = position as usize;
        match self.indices {
            Indices::Implicit => position,
            Indices::Bytes(all) => all.get(at).map_or(0, |&index| index.into()),
            Indices::Halves(all) => {
                all.get(at).map_or(0, |&index| u16::from_le_bytes(index).into())
            }
            Indices::Words(all) => all.get(at).map_or(0, |&index| u32::from_le_bytes(index)),
        }
    }
}
