//! The kernels of blits and resolves. A workgroup writes a run of texels in one row.

use std::mem::offset_of;

use ash::vk::{ResolveModeFlags, SamplerAddressMode};

use super::resolve::average_colors;
use super::sample::axis::{Adjacency, Axis, Footprint, WHOLE_WEIGHT, Weight};
use super::sample::fetch::Texels;
use super::sample::filter::Filter;
use super::state::ViewState;
use super::texel::{self, Color};
use super::view::View;
use crate::abi::ImageDescriptor;
use crate::ir::{Binary, Builder, Expr, Function, Pointer, Type};

/// The invocations of a workgroup.
pub const RUN_TEXELS: u32 = 128;

/// What a kernel is specialised on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blit {
    pub source: ViewState,
    pub target: ViewState,
    pub method: Method,
    /// Whether the source has several slices to filter between.
    pub is_3d: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Nearest,
    Linear,
    /// `Linear` from a 2D region inside the source that is twice as large, so with plain loads.
    Halve,
    /// Combines this many samples.
    Resolve(u32, ResolveModeFlags),
}

/// The context of a kernel. Workgroup ids count from the first texel that is written.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub source: ImageDescriptor,
    pub target: ImageDescriptor,
    /// The corner of the source region that goes to `target_start`.
    pub source_start: [i32; 3],
    /// Source texels for each target texel. It is negative along a mirrored axis.
    pub scale: [f32; 3],
    pub target_start: [u32; 3],
    /// The texels to write in each row.
    pub width: u32,
}

impl Blit {
    pub fn kernel(self) -> Function {
        let b = Builder::new(RUN_TEXELS, RUN_TEXELS);
        let context = b.context(size_of::<Context>());
        let field = |offset: usize| context.offset(offset as u32);
        let source = View { state: self.source, descriptor: field(offset_of!(Context, source)) };
        let target = View { state: self.target, descriptor: field(offset_of!(Context, target)) };
        let at = [b.group_id(0) * RUN_TEXELS + b.invocation_index(), b.group_id(1), b.group_id(2)];
        b.when(at[0].ult(field(offset_of!(Context, width)).load(Type::I32)), || {
            let start = vector(&field(offset_of!(Context, source_start)), Type::I32);
            let scale = vector(&field(offset_of!(Context, scale)), Type::F32);
            let color = source.swizzle(self.read(&source, at, start, scale));
            let color = color.map(|x| x.bitcast(texel::component_type(self.target.format)));
            let start = vector(&field(offset_of!(Context, target_start)), Type::I32);
            let index =
                target.level(b.u32(0), b.u32(0)).index(&[0, 1, 2].map(|i| start[i] + at[i]));
            let words = texel::pack(self.target.format, color);
            texel::store(self.target.format, &target.texel(index), &words);
        });
        b.finish()
    }

    fn read<'b>(
        self,
        source: &View<'b>,
        at: [Expr<'b>; 3],
        start: [Expr<'b>; 3],
        scale: [Expr<'b>; 3],
    ) -> Color<'b> {
        let (b, format) = (source.builder(), self.source.format);
        let level = source.level(b.u32(0), b.u32(0));
        if let Method::Resolve(samples, mode) = self.method {
            let sample = |number| {
                let index = level.index(&[start[0] + at[0], start[1] + at[1], b.u32(number)]);
                texel::unpack(format, &texel::load(format, &source.texel(index)))
            };
            let op = match (mode, format.is_integer()) {
                (ResolveModeFlags::MIN, true) => Binary::UMin,
                (ResolveModeFlags::MIN, false) => Binary::NMin,
                (ResolveModeFlags::MAX, true) => Binary::UMax,
                (ResolveModeFlags::MAX, false) => Binary::NMax,
                (ResolveModeFlags::AVERAGE, false) => {
                    return average_colors(&(0..samples).map(sample).collect::<Vec<_>>());
                }
                _ => return sample(0),
            };
            return (1..samples)
                .map(sample)
                .fold(sample(0), |all, one| [0, 1, 2, 3].map(|at| all[at].binary(op, one[at])));
        }
        let along = |i: usize| {
            if self.method == Method::Halve {
                let first = start[i] + (at[i] << 1);
                let half =
                    Weight { steps: b.u32(WHOLE_WEIGHT / 2), fraction: b.float(Type::F32, 0.5) };
                let second = Some((first + 1, half));
                return Axis { first, second, adjacency: Adjacency::Next, border_from: None };
            }
            let footprint = Footprint::of_filter(self.method == Method::Linear);
            let centre = at[i].signed_to_float(Type::F32) + 0.5;
            let centre = centre.mul_add(scale[i], start[i].signed_to_float(Type::F32));
            Axis::in_texels(centre, level.extent[i], SamplerAddressMode::CLAMP_TO_EDGE, footprint)
        };
        let axes = (0..2 + usize::from(self.is_3d)).map(along).collect();
        Filter::plain(source).apply(&Texels::in_level(axes, level))
    }
}

fn vector<'b>(first: &Pointer<'b>, ty: Type) -> [Expr<'b>; 3] {
    [0, 1, 2].map(|index| first.offset(index * ty.bytes()).load(ty))
}
