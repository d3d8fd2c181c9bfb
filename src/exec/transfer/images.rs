//! Copies, clears, decoding and blits of images, row by row on the pool.

use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::streaming;
use crate::abi::ImageDescriptor;
use crate::exec::image::decoding::Decoder;
use crate::exec::schedule::Footprint;
use crate::exec::{Choice, CompileError, Kernel, Pool, Scratch, Workgroups};
use crate::host::memory::{Region, huge_pages};
use crate::image::blit::{self, RUN_TEXELS};
use crate::image::descriptor::memory_of;
use crate::image::format::Format;
use crate::image::layout::row_pitch;
use crate::image::state::ViewState;

/// A multiple of the size of every texel, and of a cache line.
const PATTERN_BYTES: usize = 960;
/// The cost of decoding one texel, in rough instructions.
const DECODING_COST: u64 = 20;

/// Rows of blocks in memory, from the first that a transfer touches. Pitches are in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// Nothing outside it is touched, whatever the rest says.
    pub memory: Region,
    pub row_pitch: u64,
    /// The distance from one slice, layer or sample to the next.
    pub slice_pitch: u64,
}

/// A box of blocks.
#[derive(Clone, Copy)]
pub struct Rows {
    grid: Grid,
    /// The first is in bytes.
    extent: [u64; 3],
}

/// One region of an image command.
pub struct Transfer {
    pub action: Action,
    /// In blocks; for decoding, the width and height are in texels.
    pub extent: [u32; 3],
}

pub enum Action {
    Copy { source: Grid, target: Grid, block_bytes: u32 },
    Clear { target: Grid, texel: SmallVec<[u8; 16]> },
    Decode { format: &'static Format, blocks: Grid, texels: Grid },
    Blit { kernel: &'static Kernel<blit::Blit>, context: Box<blit::Context> },
}

impl Transfer {
    /// The work of the whole transfer, in rough instructions.
    pub fn cost(&self) -> u64 {
        self.row_cost().saturating_mul(self.all_rows())
    }

    /// Those of all slices.
    pub fn all_rows(&self) -> u64 {
        self.rows() * u64::from(self.extent[2])
    }

    pub fn add_to(&self, footprint: &mut Footprint) {
        let rows = |grid: &Grid, block_bytes: usize| {
            let [width, height, depth] = self.extent.map(u64::from);
            let (y, z) = (height.saturating_sub(1), depth.saturating_sub(1));
            let after = grid.skip(width * block_bytes as u64, y, z).memory;
            Some(grid.memory.slice(0, (grid.memory.len() - after.len()) as u64))
        };
        let (source, target) = match &self.action {
            &Action::Copy { ref source, ref target, block_bytes } => {
                (rows(source, block_bytes as usize), rows(target, block_bytes as usize))
            }
            Action::Clear { target, texel } => (Some(Region::default()), rows(target, texel.len())),
            Action::Decode { blocks, texels, .. } => (Some(blocks.memory), Some(texels.memory)),
            Action::Blit { context, .. } => {
                [&context.source, &context.target].map(|it| memory_of(it).map(Region::from)).into()
            }
        };
        footprint.add(source, false);
        footprint.add(target, true);
    }

    /// What it reads, if anything, and what it writes. A blit's source is the box around what it filters.
    pub fn sides(&self) -> (Option<Rows>, Rows) {
        let rows =
            |grid: &Grid, block_bytes: usize| Rows::new(*grid, self.extent, block_bytes as u32);
        match &self.action {
            &Action::Copy { ref source, ref target, block_bytes } => {
                (Some(rows(source, block_bytes as usize)), rows(target, block_bytes as usize))
            }
            Action::Clear { target, texel } => (None, rows(target, texel.len())),
            Action::Decode { format, texels, .. } => {
                (None, rows(texels, format.decoded().bytes as usize))
            }
            Action::Blit { context, .. } => {
                let blit::Context { source, target, source_start, scale, target_start, .. } =
                    &**context;
                let ends = [0, 1, 2].map(|axis| {
                    let start = source_start[axis] as f32;
                    let end = start + scale[axis] * self.extent[axis] as f32;
                    [start.min(end), start.max(end)]
                        .map(|it| (it.round() as u32).min(source.extent[axis]))
                });
                let source =
                    Rows::of_view(source, ends.map(|it| it[0]), ends.map(|it| it[1] - it[0]));
                (Some(source), Rows::of_view(target, *target_start, self.extent))
            }
        }
    }

    /// The scratch memory that each thread needs.
    pub fn scratch_bytes(&self) -> usize {
        if let Action::Blit { kernel, .. } = self.action { kernel.scratch_bytes() } else { 0 }
    }

    /// For the application's own threads.
    ///
    /// # Safety
    /// The rows that it reads and writes must be alive during the call, and the two must not overlap.
    /// No other thread may write the former or use the latter meanwhile. For a blit, `scratch` must be
    /// made for `pool` and have no other user, and the thread must be in a `FloatState`.
    pub unsafe fn run(&self, pool: &Pool, scratch: &Scratch) -> Result<(), CompileError> {
        let failure = OnceLock::new();
        self.announce_fill();
        pool.for_each(self.all_rows(), Some(self.row_cost()), |thread, batch| {
            // SAFETY: the rows outlive the loop, each batch goes to one thread, and each thread has
            // its own part of the scratch. The pool's workers are in a `FloatState`.
            let result = unsafe { self.run_rows(batch, scratch, thread) };
            result.unwrap_or_else(|error| _ = failure.set(error));
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Does a batch of rows, which are numbered through all slices.
    ///
    /// # Safety
    /// The batch's source and target rows must be alive during the call, and must not overlap. No
    /// other thread may write the former or use the latter. For a blit, `thread`'s part of `scratch`
    /// must have no other user, and this thread must be in a `FloatState`.
    pub unsafe fn run_rows(
        &self,
        batch: Range<u64>,
        scratch: &Scratch,
        thread: usize,
    ) -> Result<(), CompileError> {
        let (width, rows) = (u64::from(self.extent[0]), self.rows());
        let places = batch.map(|row| (row % rows, row / rows));
        match &self.action {
            Action::Copy { source, target, block_bytes } => {
                let bytes = width * u64::from(*block_bytes);
                let pairs = places.map(|(y, z)| {
                    let (source, target) = (source.row(y, z, bytes), target.row(y, z, bytes));
                    // SAFETY: the rows are the batch's, so alive, and the target is this thread's.
                    unsafe { (source.readable(), target.writable()) }
                });
                if bytes.saturating_mul(rows * u64::from(self.extent[2])) >= streaming::MIN_BYTES {
                    // SAFETY: the batch's rows do not overlap.
                    unsafe { streaming::copy(pairs) };
                } else {
                    pairs.for_each(|(source, target)| target.copy_from(source));
                }
            }
            Action::Clear { target, texel } => {
                let mut pattern = [0; PATTERN_BYTES];
                for place in pattern.chunks_exact_mut(texel.len()) {
                    place.copy_from_slice(texel);
                }
                for (y, z) in places {
                    // SAFETY: the row is the batch's, so alive and this thread's.
                    let row = unsafe { target.row(y, z, width * texel.len() as u64).writable() };
                    for start in (0..row.len() as u64).step_by(PATTERN_BYTES) {
                        row.slice(start, u64::MAX).write(&pattern);
                    }
                }
            }
            &Action::Decode { format, blocks, texels } => {
                let decoder = Decoder { format, texels, extent: [self.extent[0], self.extent[1]] };
                let bytes = width.div_ceil(format.block[0].into()) * u64::from(format.bytes);
                for (y, z) in places {
                    // SAFETY: the blocks are the batch's, so alive, and their texels are this thread's.
                    unsafe { decoder.decode(blocks.row(y, z, bytes).readable(), [0, y, z]) };
                }
            }
            Action::Blit { kernel, context } => {
                let runs = self.extent[0].div_ceil(RUN_TEXELS);
                for (y, z) in places {
                    let row = Workgroups { x: 0..runs, y: y as u32, z: z as u32 };
                    let scratch = |bytes| scratch.part(thread, bytes);
                    // SAFETY: the kernel was built for this context, and touches only the batch's rows
                    // and this thread's scratch.
                    unsafe { kernel.run(&Choice::General, context, &(), scratch, row) }?;
                }
            }
        }
        Ok(())
    }

    pub fn announce_fill(&self) {
        let (target, block_bytes) = match &self.action {
            Action::Copy { target, block_bytes, .. } => (target, u64::from(*block_bytes)),
            Action::Clear { target, texel } => (target, texel.len() as u64),
            Action::Decode { format, texels, .. } => (texels, format.decoded().bytes.into()),
            Action::Blit { .. } => return,
        };
        let [width, height, depth] = self.extent.map(u64::from);
        for slice in (0..depth).map(|z| target.skip(0, 0, z).memory) {
            huge_pages::will_fill_rows(slice, width * block_bytes, target.row_pitch, height);
        }
    }

    /// How many rows of blocks each slice has.
    fn rows(&self) -> u64 {
        match self.action {
            Action::Decode { format, .. } => self.extent[1].div_ceil(format.block[1]).into(),
            _ => self.extent[1].into(),
        }
    }

    pub fn row_cost(&self) -> u64 {
        /// The cost of starting on a row.
        const OVERHEAD: u64 = 20;
        let width = self.extent[0] as usize;
        OVERHEAD
            + match &self.action {
                Action::Copy { block_bytes, .. } => super::cost(width * *block_bytes as usize),
                Action::Clear { texel, .. } => super::cost(width * texel.len()),
                Action::Decode { format, .. } => {
                    width as u64 * u64::from(format.block[1]) * DECODING_COST
                }
                Action::Blit { kernel, .. } => {
                    u64::from(self.extent[0].div_ceil(RUN_TEXELS))
                        * u64::from(kernel.cost().unwrap_or(u32::MAX))
                }
            }
    }
}

impl Rows {
    pub fn new(grid: Grid, extent: [u32; 3], block_bytes: u32) -> Self {
        let [width, height, depth] = extent.map(u64::from);
        Self { grid, extent: [width * u64::from(block_bytes), height, depth] }
    }

    /// In the first level and layer of a view.
    fn of_view(view: &ImageDescriptor, start: [u32; 3], extent: [u32; 3]) -> Self {
        let bytes = ViewState::from_bits(view.state).map_or(0, |state| state.format.bytes);
        let row_pitch = row_pitch(view.extent[0], view.row_padding) * u64::from(bytes);
        let memory = memory_of(view).unwrap_or_default().into();
        let grid = Grid { memory, row_pitch, slice_pitch: row_pitch * u64::from(view.extent[1]) };
        let [x, y, z] = start.map(u64::from);
        Self::new(grid.skip(x * u64::from(bytes), y, z), extent, bytes)
    }

    pub fn iter(self) -> impl Iterator<Item = Region> {
        let [bytes, height, depth] = self.extent;
        (0..depth).flat_map(move |z| (0..height).map(move |y| self.grid.row(y, z, bytes)))
    }
}

impl Grid {
    /// The same rows, from this many bytes, rows and slices further on.
    pub fn skip(self, bytes: u64, rows: u64, slices: u64) -> Self {
        let offset = rows
            .saturating_mul(self.row_pitch)
            .saturating_add(slices.saturating_mul(self.slice_pitch));
        Self { memory: self.memory.slice(offset.saturating_add(bytes), u64::MAX), ..self }
    }

    pub fn row(&self, y: u64, z: u64, bytes: u64) -> Region {
        self.skip(0, y, z).memory.slice(0, bytes)
    }
}
