//! Formats whose luma and chroma lie in different planes, or at different resolutions.

use ash::vk::{self, ImageAspectFlags as Aspect};

use super::{Format, row};

pub const PLANE_ASPECTS: [Aspect; 3] = [Aspect::PLANE_0, Aspect::PLANE_1, Aspect::PLANE_2];

/// Where the components of a Y′CbCr format are. Green is luma; red and blue are chroma.
///
/// A sampler reads each through a plain format. It reads a packed 4:2:2 format, which has one plane,
/// through two: as pairs of components for luma, and as whole blocks for chroma.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ycbcr {
    pub planes: usize,
    /// Whether chroma has half the resolution along x, and along y.
    pub is_halved: [bool; 2],
    luma: vk::Format,
    chroma: vk::Format,
    /// Which components of their plain formats red, green and blue are.
    pub components: [usize; 3],
}

impl Ycbcr {
    /// From a format's name, and the plain formats with one, two and four of its components.
    pub(super) fn new(name: &str, [one, two, four]: [vk::Format; 3]) -> Self {
        let (planes, luma, chroma, components) = match name {
            _ if name.contains("_3PLANE") => (3, one, one, [0, 0, 0]),
            _ if name.contains("_2PLANE") => (2, one, two, [1, 0, 0]),
            _ if name.starts_with('G') => (1, two, four, [3, 0, 1]),
            _ => (1, two, four, [2, 1, 0]),
        };
        let is_halved = [!name.contains("_444"), name.contains("_420")];
        Self { planes, is_halved, luma, chroma, components }
    }

    pub fn luma(self) -> &'static Format {
        row(self.luma)
    }

    pub fn chroma(self) -> &'static Format {
        row(self.chroma)
    }

    /// The planes that hold blue and red.
    pub fn chroma_aspects(self) -> [Aspect; 2] {
        [1, 2].map(|plane: usize| PLANE_ASPECTS[plane.min(self.planes - 1)])
    }

    /// The extent of the chroma of an image.
    pub fn chroma_extent(self, [width, height, depth]: [u32; 3]) -> [u32; 3] {
        let [x, y] = self.is_halved.map(|is_halved| if is_halved { 2 } else { 1 });
        [width.div_ceil(x), height.div_ceil(y), depth]
    }
}
