//! Turns the regions of image commands into transfers, for command buffers and the host alike.

use ash::vk::{self, ImageAspectFlags as Aspect};

use super::Image;
use crate::exec::Codegen;
use crate::exec::image::blit_kernel;
use crate::exec::transfer::images::{Action, Grid, Transfer};
use crate::host::memory::Region;
use crate::icd::error::{Error, Result};
use crate::icd::newer::vk::IMAGE_LAYOUT_ZERO_INITIALIZED_EXT;
use crate::image::blit::{self, Blit, Method};
use crate::image::descriptor::Selection;
use crate::image::layout::Plane;
use crate::image::state::ViewState;
use crate::image::texel;

/// Where a region starts in an image.
#[derive(Clone, Copy)]
pub struct Corner<'a> {
    pub image: &'a Image,
    pub subresource: vk::ImageSubresourceLayers,
    pub offset: vk::Offset3D,
}

/// Texels in a buffer or in host memory.
#[derive(Clone, Copy)]
pub struct Linear {
    pub memory: Region,
    /// The texels of a row and the rows of a slice; 0 means as many as the region has. With `None`,
    /// they are laid out as in the image.
    pub lengths: Option<[u32; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToImage,
    FromImage,
}

impl<'a> Corner<'a> {
    /// The start of a level.
    pub fn of_level(image: &'a Image, range: &vk::ImageSubresourceRange, level: u32) -> Self {
        let subresource = vk::ImageSubresourceLayers {
            aspect_mask: range.aspect_mask,
            mip_level: level,
            base_array_layer: range.base_array_layer,
            layer_count: range.layer_count,
        };
        Self { image, subresource, offset: Default::default() }
    }

    /// The extent of its level, in texels.
    fn level_extent(&self) -> [u32; 3] {
        self.image
            .layout
            .shape
            .extent
            .map(|side| side.unbounded_shr(self.subresource.mip_level).max(1))
    }

    fn layers(&self) -> Result<std::ops::Range<u32>> {
        self.image.levels(self.subresource.mip_level, 1)?;
        self.image.layers(self.subresource.base_array_layer, self.subresource.layer_count)
    }

    /// How many slices a region of this depth has: for an image that is not 3D, its layers.
    fn slices(&self, depth: u32) -> Result<u32> {
        let layers = self.layers()?.len() as u32;
        Ok(if self.image.ty == vk::ImageType::TYPE_3D { depth } else { layers })
    }

    /// One sample of a plane, from this corner on.
    fn grid(&self, plane: &Plane, sample: u32) -> Result<Grid> {
        let part = plane.subresource(self.subresource.mip_level, self.layers()?.start);
        let memory = self.image.memory(plane).slice(part.offset, u64::MAX);
        let vk::Offset3D { x, y, z } = self.offset;
        let [x, y] =
            [x as u32 / plane.format.block[0], y as u32 / plane.format.block[1]].map(u64::from);
        let grid = Grid { memory, row_pitch: part.row_pitch, slice_pitch: part.slice_pitch };
        let grid = grid.skip(
            x * u64::from(plane.format.bytes),
            y,
            u64::from(z as u32) + u64::from(sample),
        );
        Ok(match self.image.ty {
            vk::ImageType::TYPE_3D => grid,
            _ => Grid { slice_pitch: part.layer_pitch, ..grid },
        })
    }

    fn planes(&self) -> impl Iterator<Item = &'a Plane> + use<'a> {
        self.image.layout.planes(self.subresource.aspect_mask)
    }

    /// The blocks that cover an extent in texels.
    fn blocks(&self, extent: vk::Extent3D) -> Result<[u32; 3]> {
        let [width, height] = self.image.layout.shape.format.block;
        Ok([
            extent.width.div_ceil(width),
            extent.height.div_ceil(height),
            self.slices(extent.depth)?,
        ])
    }

    /// Brings the decoded copies of these blocks up to date.
    fn decode(&self, blocks: [u32; 3], transfers: &mut Vec<Transfer>) -> Result<()> {
        let (layout, level) = (&self.image.layout, self.level_extent());
        for (plane, format) in layout.decoded_planes() {
            let texels = |axis: usize, from: i32| {
                blocks[axis]
                    .saturating_mul(format.block[axis])
                    .min(level[axis].saturating_sub(from as u32))
            };
            let extent = [texels(0, self.offset.x), texels(1, self.offset.y), blocks[2]];
            let (blocks, texels) =
                (self.grid(layout.plane(Aspect::COLOR), 0)?, self.grid(plane, 0)?);
            transfers.push(Transfer { action: Action::Decode { format, blocks, texels }, extent });
        }
        Ok(())
    }

    /// The blocks of its whole level.
    fn level_blocks(&self) -> Result<[u32; 3]> {
        let [width, height, depth] = self.level_extent();
        self.blocks(vk::Extent3D { width, height, depth })
    }
}

pub fn copy_between_images(
    source: Corner,
    target: Corner,
    extent: vk::Extent3D,
) -> Result<Vec<Transfer>> {
    let (blocks, mut transfers) = (source.blocks(extent)?, Vec::new());
    for (from, to) in source.planes().zip(target.planes()) {
        for sample in 0..source.image.layout.shape.samples {
            let (source, target) = (source.grid(from, sample)?, target.grid(to, sample)?);
            let action = Action::Copy { source, target, block_bytes: from.format.bytes };
            transfers.push(Transfer { action, extent: blocks });
        }
    }
    target.decode(blocks, &mut transfers)?;
    Ok(transfers)
}

pub fn copy_linear(
    linear: Linear,
    corner: Corner,
    extent: vk::Extent3D,
    direction: Direction,
) -> Result<Vec<Transfer>> {
    let plane = corner.image.layout.plane(corner.subresource.aspect_mask);
    let (blocks, block_bytes) = (corner.blocks(extent)?, plane.format.bytes);
    let inside = corner.grid(plane, 0)?;
    let (row_pitch, slice_pitch) = match linear.lengths {
        None => (inside.row_pitch, plane.subresource(corner.subresource.mip_level, 0).slice_pitch),
        Some(lengths) => {
            let [width, height] = [0, 1].map(|axis| match lengths[axis] {
                0 => u64::from(blocks[axis]),
                texels => texels.div_ceil(plane.format.block[axis]).into(),
            });
            let row_pitch = width * u64::from(block_bytes);
            (row_pitch, row_pitch.saturating_mul(height))
        }
    };
    let outside = Grid { memory: linear.memory, row_pitch, slice_pitch };
    let (source, target) =
        if direction == Direction::ToImage { (outside, inside) } else { (inside, outside) };
    let mut transfers =
        vec![Transfer { action: Action::Copy { source, target, block_bytes }, extent: blocks }];
    if direction == Direction::ToImage {
        corner.decode(blocks, &mut transfers)?;
    }
    Ok(transfers)
}

/// `color` gives the bits of the components for each aspect.
pub fn clear(
    image: &Image,
    range: &vk::ImageSubresourceRange,
    color: impl Fn(Aspect) -> [u32; 4],
) -> Result<Vec<Transfer>> {
    if image.layout.shape.format.codec().is_some() || image.layout.shape.format.ycbcr().is_some() {
        return Err(Error::Usage("a compressed or Y′CbCr image cannot be cleared"));
    }
    let mut transfers = Vec::new();
    for plane in image.layout.planes(range.aspect_mask) {
        let texel = texel::pack_constant(plane.format, color(plane.format.aspects()));
        for level in image.levels(range.base_mip_level, range.level_count)? {
            let corner = Corner::of_level(image, range, level);
            for sample in 0..image.layout.shape.samples {
                let action =
                    Action::Clear { target: corner.grid(plane, sample)?, texel: texel.clone() };
                transfers.push(Transfer { action, extent: corner.level_blocks()? });
            }
        }
    }
    Ok(transfers)
}

/// All that leaving a layout takes: a block of zeros need not decode to zeros.
pub fn leave_layout(
    image: &Image,
    range: &vk::ImageSubresourceRange,
    layout: vk::ImageLayout,
) -> Result<Vec<Transfer>> {
    let mut transfers = Vec::new();
    if layout != IMAGE_LAYOUT_ZERO_INITIALIZED_EXT {
        return Ok(transfers);
    }
    // A transition takes in every slice of a 3D image, whatever layers it names.
    let is_3d = image.ty == vk::ImageType::TYPE_3D;
    let range = &if is_3d { range.base_array_layer(0) } else { *range };
    for level in image.levels(range.base_mip_level, range.level_count)? {
        let corner = Corner::of_level(image, range, level);
        corner.decode(corner.level_blocks()?, &mut transfers)?;
    }
    Ok(transfers)
}

/// A box that goes from its corner to its end, in any direction.
pub type Cuboid<'a> = (Corner<'a>, vk::Offset3D);

/// A blit or a resolve. Between an array and a 3D image, each layer goes with one slice.
pub fn blit(
    codegen: Codegen,
    source: Cuboid,
    target: Cuboid,
    method: Method,
) -> Result<Vec<Transfer>> {
    let count = source.0.layers()?.len().max(target.0.layers()?.len()) as u32;
    let mut transfers = Vec::new();
    for index in 0..count {
        let [source, target] = [source, target].map(|whole| part_of(whole, index, count));
        transfers.extend(blit_layer(codegen, source, target, method)?);
    }
    Ok(transfers)
}

/// One of `count` layers of a box, or of as many equal parts of its depth.
fn part_of<'a>((mut corner, mut end): Cuboid<'a>, index: u32, count: u32) -> Cuboid<'a> {
    if corner.image.ty == vk::ImageType::TYPE_3D {
        let depth = end.z.wrapping_sub(corner.offset.z) / count as i32;
        corner.offset.z = corner.offset.z.wrapping_add(depth * index as i32);
        end.z = corner.offset.z.wrapping_add(depth);
    } else {
        corner.subresource.base_array_layer += index;
    }
    (corner, end)
}

fn blit_layer(
    codegen: Codegen,
    (source, source_end): Cuboid,
    (target, target_end): Cuboid,
    method: Method,
) -> Result<Vec<Transfer>> {
    let numbers = |at: vk::Offset3D| [at.x, at.y, at.z];
    let (mut from, mut from_end) = (numbers(source.offset), numbers(source_end));
    let (mut to, mut to_end) = (numbers(target.offset), numbers(target_end));
    for axis in 0..3 {
        if to[axis] > to_end[axis] {
            std::mem::swap(&mut to[axis], &mut to_end[axis]);
            std::mem::swap(&mut from[axis], &mut from_end[axis]);
        }
    }
    let extent = [0, 1, 2].map(|axis| to_end[axis].abs_diff(to[axis]));
    let scale =
        [0, 1, 2].map(|axis| (from_end[axis] as f32 - from[axis] as f32) / extent[axis] as f32);
    let is_3d = source.level_extent()[2] > 1;

    let mut transfers = Vec::new();
    for aspect in source.planes().map(|plane| plane.format.aspects()) {
        let view = |corner: Corner| {
            let selection = Selection::single(
                &corner.image.layout,
                aspect,
                corner.subresource.mip_level,
                corner.layers()?.start,
            );
            let descriptor = corner.image.descriptor(&selection);
            let state = ViewState::from_bits(descriptor.state);
            state.map(|state| (descriptor, state)).ok_or(Error::Usage("the image has no memory"))
        };
        let ((source, source_state), (target, target_state)) = (view(source)?, view(target)?);
        let method = match method {
            Method::Linear if source_state.format.is_integer() => Method::Nearest,
            Method::Linear if !is_3d && scale[..2] == [2.0; 2] => Method::Halve,
            other => other,
        };
        let kernel = blit_kernel(
            codegen,
            Blit { source: source_state, target: target_state, method, is_3d },
        )?;
        let target_start = to.map(i32::cast_unsigned);
        let context = blit::Context {
            source,
            target,
            source_start: from,
            scale,
            target_start,
            width: extent[0],
        };
        transfers
            .push(Transfer { action: Action::Blit { kernel, context: Box::new(context) }, extent });
    }
    Ok(transfers)
}
