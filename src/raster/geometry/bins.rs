//! The primitives of one chunk, sorted by tile.

use std::ops::Range;

use crate::host::prefetch::prefetch;
use crate::raster::frame::Frame;
use crate::raster::kinds::Row;
use crate::raster::records::{PIXEL, Primitive, Size, TILE_SIDE};
use crate::raster::stipple::Ruler;

#[derive(Default)]
pub struct Bins {
    /// Only the first `primitive_count` and `varying_rows` are in use, and the rest is kept to spare
    /// clearing it again. There is always one more, since fragment code loads whole rows.
    pub primitives: Vec<Primitive>,
    pub varyings: Vec<Row>,
    /// By primitive. Only those of stippled lines mean anything.
    pub rulers: Vec<Ruler>,
    primitive_count: usize,
    varying_rows: usize,
    /// Numbers of primitives, in segments.
    pub entries: Vec<u32>,
    segments: Vec<Segment>,
    /// Their numbers, tile by tile, as of the last [`Self::sort_segments`].
    by_tile: Vec<u32>,
    /// The tiles that have a segment.
    pub tiles: Vec<u32>,
    /// By tile.
    heads: Vec<Head>,
    frame: Frame,
    /// The job and the draw that are being binned.
    job: u64,
    draw: u32,
    /// Their entries that are in no segment yet, each with its tile, and the runs of those that go
    /// to one layer. The last run has no end yet.
    open_entries: Vec<[u32; 2]>,
    open_runs: Vec<(u32, Range<usize>)>,
    open_tiles: Vec<u32>,
}

/// Primitives of one job in one tile, in order.
#[derive(Clone)]
pub struct Segment {
    pub key: PaintOrder,
    pub entries: Range<u32>,
    tile: u32,
}

/// Orders the segments of a tile.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PaintOrder {
    pub layer: u32,
    pub job: u64,
    pub draw: u32,
}

#[derive(Clone, Copy, Default)]
struct Head {
    /// How many segments it has, and where they end in `by_tile`.
    segments: u32,
    end: u32,
    /// How many open entries it has; then, as they are sorted, where its next one goes.
    open: u32,
}

impl Bins {
    /// Empties the bins, and makes them fit a frame.
    pub fn reset(&mut self, frame: &Frame) {
        for tile in self.tiles.drain(..).chain(self.open_tiles.drain(..)) {
            self.heads[tile as usize] = Head::default();
        }
        self.heads.resize(frame.tile_count().max(self.heads.len()), Head::default());
        self.frame = *frame;
        self.varying_rows = 0;
        self.primitive_count = 0;
        self.rulers.clear();
        self.entries.clear();
        self.segments.clear();
        self.open_entries.clear();
        self.open_runs.clear();
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.primitives[..self.primitive_count])
            + size_of_val(&self.varyings[..self.varying_rows])
            + size_of_val(&self.rulers[..])
            + size_of_val(&self.entries[..])
            + self.segments.len() * (size_of::<Segment>() + size_of::<u32>())
            + size_of_val(&self.open_entries[..])
            + size_of_val(&self.open_runs[..])
    }

    /// Lists each tile's segments together. A chain through them would make its painter wait for
    /// memory at every link.
    pub fn sort_segments(&mut self) {
        let mut start = 0;
        for &tile in &self.tiles {
            let head = &mut self.heads[tile as usize];
            (head.end, start) = (start, start + head.segments);
        }
        self.by_tile.resize(self.segments.len(), 0);
        for (number, segment) in (0..).zip(&self.segments) {
            let head = &mut self.heads[segment.tile as usize];
            self.by_tile[head.end as usize] = number;
            head.end += 1;
        }
    }

    /// A tile's segments of these jobs. They must have been sorted.
    pub fn segments_of(&self, tile: u32, jobs: Range<u64>) -> impl Iterator<Item = &Segment> {
        let Head { segments, end, .. } = self.heads[tile as usize];
        let numbers = &self.by_tile[(end - segments) as usize..end as usize];
        numbers.iter().for_each(|&number| prefetch(&self.segments[number as usize].tile));
        let all = numbers.iter().map(|&number| &self.segments[number as usize]);
        all.filter(move |segment| jobs.contains(&segment.key.job))
    }

    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// The one that was begun last, and so the highest.
    pub fn last_job(&self) -> u64 {
        self.job
    }

    /// The number of the next row of varyings.
    pub fn next_row(&self) -> u32 {
        self.varying_rows as u32
    }

    /// Takes `kept` more rows of varyings, and returns `written` rows from the first of them on.
    pub fn add_varyings(&mut self, kept: usize, written: usize) -> &mut [Row] {
        let first = self.varying_rows;
        self.varying_rows += kept;
        if self.varyings.len() <= first + written {
            self.varyings.resize(first + written + 1, Row::default());
        }
        &mut self.varyings[first..first + written]
    }

    pub fn begin_job(&mut self, job: u64, draw: usize) {
        (self.job, self.draw) = (job, draw as u32);
    }

    /// Sends the primitives that follow to this layer. It comes before the first of each segment.
    pub fn select_layer(&mut self, layer: u32) {
        if self.open_runs.last().is_none_or(|run| run.0 != layer) {
            self.end_run();
            self.open_runs.pop_if(|run| run.1.is_empty());
            self.open_runs.push((layer, self.open_entries.len()..0));
        }
    }

    /// Room for so many more primitives, whose bounds must lie within the frame.
    pub fn room(&mut self, count: usize) -> &mut [Primitive] {
        let end = self.primitive_count + count;
        if self.primitives.len() <= end {
            self.primitives.resize(end + 1, Primitive::default());
        }
        &mut self.primitives[self.primitive_count..end]
    }

    /// Bins the first primitives of the room.
    pub fn keep(&mut self, count: usize) {
        for number in self.primitive_count..self.primitive_count + count {
            let [first, last] = self.primitives[number].bounds;
            let tile = |[x, y]: [u16; 2]| [u32::from(x) / TILE_SIDE, u32::from(y) / TILE_SIDE];
            match u32::from((first[0] ^ last[0]) | (first[1] ^ last[1])) < TILE_SIDE {
                true => self.enter(tile(first), number as u32),
                false => self.enter_many(tile(first), tile(last), number as u32),
            }
        }
        self.primitive_count += count;
    }

    /// Gives a ruler to the next primitive that is binned.
    pub fn measure_next(&mut self, ruler: Ruler) {
        self.rulers.resize(self.primitive_count, Ruler::default());
        self.rulers.push(ruler);
    }

    /// Bins one primitive, if set-up has left anything of it.
    pub fn add(&mut self, primitive: Option<Primitive>) {
        if let Some(primitive) = primitive {
            self.room(1)[0] = primitive;
            self.keep(1);
        }
    }

    /// Sorts the open entries, keeping their order, into one segment for each layer of each tile.
    pub fn close_segments(&mut self) {
        self.end_run();
        let mut runs = std::mem::take(&mut self.open_runs);
        runs.sort_unstable_by_key(|(layer, entries)| (*layer, entries.start));
        runs.chunk_by(|a, b| a.0 == b.0).for_each(|of_layer| self.close_layer(of_layer));
        runs.clear();
        self.open_runs = runs;
        self.open_entries.clear();
    }

    fn end_run(&mut self) {
        if let Some((_, entries)) = self.open_runs.last_mut() {
            entries.end = self.open_entries.len();
        }
    }

    fn close_layer(&mut self, runs: &[(u32, Range<usize>)]) {
        let key = PaintOrder { layer: runs[0].0, job: self.job, draw: self.draw };
        let (heads, open) = (&mut self.heads[..], &self.open_entries[..]);
        for (_, run) in runs {
            for &[tile, _] in &open[run.clone()] {
                let head = &mut heads[tile as usize];
                if head.open == 0 {
                    self.open_tiles.push(tile);
                }
                head.open += 1;
            }
        }
        let mut start = self.entries.len() as u32;
        for &tile in &self.open_tiles {
            let head = &mut heads[tile as usize];
            if head.segments == 0 {
                self.tiles.push(tile);
            }
            let entries = start..start + head.open;
            (head.segments, head.open, start) = (head.segments + 1, start, entries.end);
            self.segments.push(Segment { key, entries, tile });
        }
        self.entries.resize(start as usize, 0);
        for (_, run) in runs {
            for &[tile, primitive] in &open[run.clone()] {
                let head = &mut heads[tile as usize];
                self.entries[head.open as usize] = primitive;
                head.open += 1;
            }
        }
        self.open_tiles.drain(..).for_each(|tile| heads[tile as usize].open = 0);
    }

    #[inline(always)]
    fn enter(&mut self, tile: [u32; 2], primitive: u32) {
        self.open_entries.push([self.frame.tile_number(tile), primitive]);
    }

    #[inline(never)]
    fn enter_many(&mut self, first: [u32; 2], last: [u32; 2], primitive: u32) {
        let Primitive { corners, size, .. } = self.primitives[primitive as usize];
        let is_small = size == Size::TINY || last[0] - first[0] + last[1] - first[1] == 1;
        for y in first[1]..=last[1] {
            for x in first[0]..=last[0] {
                if is_small || may_touch(corners, [x, y]) {
                    self.enter([x, y], primitive);
                }
            }
        }
    }
}

/// False if the whole tile is outside an edge.
fn may_touch(corners: [[i32; 2]; 4], tile: [u32; 2]) -> bool {
    const SIDE: i64 = TILE_SIDE as i64 * PIXEL as i64;
    (0..4).all(|edge| {
        let (from, to) = (corners[edge], corners[(edge + 1) % 4]);
        let steps = [from[1] - to[1], to[0] - from[0]];
        let peak = |axis: usize| {
            let innermost = (i64::from(tile[axis]) + i64::from(steps[axis] > 0)) * SIDE;
            i64::from(steps[axis]) * (innermost - i64::from(from[axis]))
        };
        peak(0) + peak(1) >= 0
    })
}
