//! Cube maps: the face that a direction points at, and filtering across its edges.

use ash::vk::SamplerAddressMode;

use super::Point;
use super::axis::{Adjacency, Axis, Footprint, nearest_integer};
use super::fetch::Texels;
use crate::image::view::Level;
use crate::ir::{Expr, Type, maths};

pub const FACES: u32 = 6;

/// A direction, and the face that it points at.
#[derive(Clone, Copy)]
pub struct Face<'b> {
    direction: [Expr<'b>; 3],
    /// Whether the major axis is z; and if not, whether it is y.
    is_z: Expr<'b>,
    is_y: Expr<'b>,
    /// The sign bit of the direction along that axis.
    sign: Expr<'b>,
}

impl<'b> Face<'b> {
    pub fn facing(direction: [Expr<'b>; 3]) -> Self {
        let [x, y, z] = direction;
        let (is_z, is_y) = (z.abs().ge(x.abs().max(y.abs())), y.abs().ge(x.abs()));
        Self {
            direction,
            is_z,
            is_y,
            sign: is_z.select(z, is_y.select(y, x)).bits() & (1u32 << 31),
        }
    }

    /// The normalised coordinates on the face.
    pub fn point(self) -> Point<'b> {
        let [s, t, major] = self.project(self.direction);
        [s, t].iter().map(|along| along.mul_add(0.5 / major, 0.5)).collect()
    }

    /// How [`Self::point`] changes with the direction.
    pub fn gradient(self, change: [Expr<'b>; 3]) -> Point<'b> {
        let ([s, t, major], [ds, dt, dmajor]) =
            (self.project(self.direction), self.project(change));
        let scale = 0.5 / major;
        let shrinking = dmajor * scale * -2.0;
        [(s, ds), (t, dt)]
            .iter()
            .map(|&(along, change)| along.mul_add(shrinking, change) * scale)
            .collect()
    }

    /// `level` is that of the first face.
    pub fn texels(
        self,
        point: &[Expr<'b>],
        level: Level<'b>,
        layer_pitch: Expr<'b>,
        footprint: Footprint,
    ) -> Texels<'b> {
        let (b, size) = (layer_pitch.builder(), level.extent[0]);
        let along = |&at: &Expr<'b>| match footprint {
            Footprint::Nearest => {
                Axis::new(at, None, size, SamplerAddressMode::CLAMP_TO_EDGE, footprint)
            }
            _ => {
                let at = maths::clamp(at, 0.0, 1.0).mul_add(size.signed_to_float(Type::F32), -0.5);
                Axis::unwrapped(at, 0.0, footprint)
            }
        };
        let mut axes: Vec<_> = point.iter().map(along).collect();
        let is_at_edge = b.bool(footprint != Footprint::Nearest)
            & axes[0].first.umax(axes[1].first).uge(size - 1);
        axes[0].adjacency = Adjacency::Unless(is_at_edge, axes[0].first + 1);
        let index =
            move |face: Self, texel: &[Expr<'b>]| face.number() * layer_pitch + level.index(texel);
        let number = move |texels: &[Point<'b>], is_apart: bool| {
            let beyond = |texel: &Point<'b>| {
                let (face, texel) = self.across_edge([texel[0], texel[1]], size);
                index(face, &texel)
            };
            if is_apart {
                return texels.iter().map(beyond).collect();
            }
            let numbers: Vec<_> = texels.iter().map(|at| b.variable(index(self, at))).collect();
            b.when(is_at_edge, || {
                numbers.iter().zip(texels).for_each(|(number, texel)| number.set(beyond(texel)));
            });
            numbers.iter().map(|number| number.get()).collect()
        };
        Texels { axes, number: Box::new(number) }
    }

    /// Where a texel is that may be one step beyond this face: the one that its centre points at.
    /// Beyond a corner, that is one of the three that meet there.
    fn across_edge(self, texel: [Expr<'b>; 2], size: Expr<'b>) -> (Self, [Expr<'b>; 2]) {
        // In half texels from the centre of the cube, all of this is exact.
        let radius = size.signed_to_float(Type::F32);
        let [s, t] = texel.map(|i| ((i << 1) + 1 - size).signed_to_float(Type::F32));
        let major = self.signed(radius);
        let face = Self::facing([
            self.choose(major, s, self.signed(s)),
            self.choose(-t, major, -t),
            self.choose(-self.signed(s), self.signed(t), major),
        ]);
        let [s, t, _] = face.project(face.direction);
        let last = radius - 1.0;
        (face, [s, t].map(|along| nearest_integer((along.max(-last).min(last) + last) * 0.5)))
    }

    pub fn number(self) -> Expr<'b> {
        self.is_z.select(4, self.is_y.select(2, 0)) | (self.sign >> 31)
    }

    /// A vector along the face's two axes and its normal.
    fn project(self, [x, y, z]: [Expr<'b>; 3]) -> [Expr<'b>; 3] {
        [
            self.choose(-self.signed(z), x, self.signed(x)),
            self.choose(-y, self.signed(z), -y),
            self.signed(self.choose(x, y, z)),
        ]
    }

    fn choose(self, if_x: Expr<'b>, if_y: Expr<'b>, if_z: Expr<'b>) -> Expr<'b> {
        self.is_z.select(if_z, self.is_y.select(if_y, if_x))
    }

    /// Negated, on a negative face.
    fn signed(self, x: Expr<'b>) -> Expr<'b> {
        (x.bits() ^ self.sign).bitcast(Type::F32)
    }
}
