//! How an image with sparse residency is cut into the blocks that a program binds. Blocks are numbered as in
//! its opaque memory: layer by layer, with each level's row by row, and then those of the layer's mip tail.

use std::ops::Range;

use ash::vk::ImageAspectFlags;

use super::format::Format;
use super::layout::{Plane, TexelLayout};

pub const BLOCK_BYTES: u64 = 64 << 10;

/// Lengths are in the format's own blocks, which are texels unless it is compressed.
pub struct Blocks {
    plane: Plane,
    shape: [u32; 3],
    /// The first block of each level that is not in the tail, and of the tail.
    starts: Vec<u64>,
    levels: u32,
    pub per_layer: u64,
}

/// Some of one row of an image.
pub struct Run {
    pub level: u32,
    pub layer: u32,
    pub start: [u32; 3],
    pub length: u32,
    /// In bytes.
    pub in_block: u64,
}

impl Blocks {
    /// Vulkan's standard shape, if the format has one.
    pub fn shape(format: &Format, is_3d: bool) -> Option<[u32; 3]> {
        const FLAT: [[u32; 3]; 5] =
            [[256, 256, 1], [256, 128, 1], [128, 128, 1], [128, 64, 1], [64, 64, 1]];
        const DEEP: [[u32; 3]; 5] =
            [[64, 32, 32], [32, 32, 32], [32, 32, 16], [32, 16, 16], [16, 16, 16]];
        let is_plain = format.aspects() == ImageAspectFlags::COLOR
            && !format.is_for_video()
            && format.bytes.is_power_of_two();
        let all = if is_3d { DEEP } else { FLAT };
        all.get(format.bytes.ilog2() as usize).copied().filter(|_| is_plain)
    }

    pub fn new(layout: &TexelLayout, is_3d: bool) -> Option<Self> {
        let (plane, levels) = (*layout.plane(ImageAspectFlags::COLOR), layout.shape.levels);
        let shape = Self::shape(plane.format, is_3d).filter(|_| layout.shape.samples == 1)?;
        let mut own = Self { plane, shape, starts: vec![0], levels, per_layer: 0 };
        // A level that is only thin is not in the tail, or all of a long image would be bound at once.
        let is_large = |level: &u32| {
            let sides = || plane.subresource(*level, 0).extent.into_iter().zip(shape);
            sides().any(|(side, block)| side > block) || sides().all(|(side, block)| side == block)
        };
        for level in (0..levels).take_while(is_large) {
            own.per_layer += own.counts(level).map(u64::from).iter().product::<u64>();
            own.starts.push(own.per_layer);
        }
        own.per_layer +=
            own.tail_rows().map(|row| own.bytes_of(row.length)).sum::<u64>().div_ceil(BLOCK_BYTES);
        Some(own)
    }

    /// The first level of the tail, and its blocks in the first layer.
    pub fn tail(&self) -> (u32, Range<u64>) {
        let level = self.starts.len() - 1;
        (level as u32, self.starts[level]..self.per_layer)
    }

    /// The blocks that a box of texels touches, row by row. A level of the tail has none.
    pub fn in_box(&self, level: u32, layer: u32, start: [u32; 3], extent: [u32; 3]) -> Vec<u64> {
        if level >= self.tail().0 {
            return Vec::new();
        }
        let (counts, [width, height]) = (self.counts(level), self.plane.format.block);
        let [columns, rows, slices] = [0, 1, 2].map(|axis| {
            let side = self.shape[axis] * [width, height, 1][axis];
            start[axis] / side
                ..start[axis].saturating_add(extent[axis]).div_ceil(side).min(counts[axis])
        });
        let first = u64::from(layer) * self.per_layer + self.starts[level as usize];
        let rows = slices.flat_map(|z| rows.clone().map(move |y| u64::from(z * counts[1] + y)));
        rows.flat_map(|row| {
            columns.clone().map(move |x| first + row * u64::from(counts[0]) + u64::from(x))
        })
        .collect()
    }

    /// All that one block holds.
    pub fn runs(&self, block: u64) -> Vec<Run> {
        let (layer, number) = ((block / self.per_layer) as u32, block % self.per_layer);
        let level = self.starts.partition_point(|&start| start <= number) as u32 - 1;
        let number = number - self.starts[level as usize];
        let runs = if level == self.tail().0 {
            self.runs_of_tail(number)
        } else {
            self.runs_of_level(level, number)
        };
        runs.into_iter().map(|run| Run { layer, ..run }).collect()
    }

    fn runs_of_level(&self, level: u32, number: u64) -> Vec<Run> {
        let ([columns, rows, _], extent) =
            (self.counts(level).map(u64::from), self.plane.subresource(level, 0).extent);
        let place = [number % columns, number / columns % rows, number / columns / rows];
        let [x, y, z] = [0, 1, 2].map(|axis| place[axis] as u32 * self.shape[axis]);
        let [width, height, depth] = self.shape;
        let run = |row: u32| Run {
            level,
            layer: 0,
            start: [x, y + row % height, z + row / height],
            length: width.min(extent[0] - x),
            in_block: self.bytes_of(row * width),
        };
        (0..height * depth)
            .map(run)
            .filter(|run| run.start[1] < extent[1] && run.start[2] < extent[2])
            .collect()
    }

    fn runs_of_tail(&self, number: u64) -> Vec<Run> {
        let per_block = BLOCK_BYTES / self.bytes_of(1);
        let (own, mut passed) = (number * per_block..(number + 1) * per_block, 0);
        let part = |row: Run| {
            let first = passed;
            passed += u64::from(row.length);
            let (start, end) = (first.max(own.start), passed.min(own.end));
            (start < end).then(|| Run {
                start: [(start - first) as u32, row.start[1], row.start[2]],
                length: (end - start) as u32,
                in_block: self.bytes_of((start - own.start) as u32),
                ..row
            })
        };
        self.tail_rows().filter_map(part).collect()
    }

    /// They lie end to end.
    fn tail_rows(&self) -> impl Iterator<Item = Run> {
        (self.starts.len() as u32 - 1..self.levels).flat_map(|level| {
            let [length, height, depth] = self.plane.subresource(level, 0).extent;
            (0..height * depth).map(move |row| Run {
                level,
                layer: 0,
                start: [0, row % height, row / height],
                length,
                in_block: 0,
            })
        })
    }

    fn counts(&self, level: u32) -> [u32; 3] {
        let extent = self.plane.subresource(level, 0).extent;
        [0, 1, 2].map(|axis| extent[axis].div_ceil(self.shape[axis]))
    }

    fn bytes_of(&self, length: u32) -> u64 {
        u64::from(length) * u64::from(self.plane.format.bytes)
    }
}
