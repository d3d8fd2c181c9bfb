//! Cube maps: the face that a direction points at, and filtering across its edges.

use ash::vk::SamplerAddressMode;

use super::Point;
use super::axis::{Adjacency, Axis, Footprint, Position};
use super::edges;
use super::fetch::{Numbering, Texels, replace_where};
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
        let size = level.extent[0];
        let own = level.further(self.number() * layer_pitch);
        if footprint == Footprint::Nearest {
            let mode = SamplerAddressMode::CLAMP_TO_EDGE;
            let axes = point.iter().map(|&at| Axis::new(at, None, size, mode, footprint));
            return Texels::in_level(axes.collect(), own);
        }
        let scale = Some(size.signed_to_float(Type::F32));
        let [mut x, y] = [point[0], point[1]].map(|at| {
            Axis::unwrapped(Position { at: maths::clamp(at, 0.0, 1.0), scale }, footprint)
        });
        let is_at_edge = x.first.umax(y.first).uge(size - 1);
        x.adjacency = Adjacency::Unless(is_at_edge, x.first + 1);
        let first = own.index(&[x.first, y.first]);
        let within = [0, 1].map(|column| [first + column, first + level.row_pitch + column]);
        let numbers = replace_where(is_at_edge, within.as_flattened(), || {
            let corner = [x.first, y.first];
            let [beside, above] =
                [0, 1].map(|axis| self.across_edge(axis, corner, level, layer_pitch));
            let is_outside = |axis: usize, step: usize| match step {
                0 => corner[axis].slt(0),
                _ => corner[axis].sge(size - 1),
            };
            // Beyond a corner, this takes one of the three texels that meet there.
            let number = |[column, row]: [usize; 2]| {
                let in_column = is_outside(1, row).select(above[column], within[column][row]);
                is_outside(0, column).select(beside[row], in_column)
            };
            [[0, 0], [0, 1], [1, 0], [1, 1]].map(number).into()
        });
        let columns = [[numbers[0], numbers[1]], [numbers[2], numbers[3]]];
        Texels { axes: vec![x, y], numbering: Numbering::Given(columns) }
    }

    /// The numbers of the two texels on the next face, if a square from `corner` leaves this one
    /// along `axis`.
    fn across_edge(
        self,
        axis: usize,
        corner: [Expr<'b>; 2],
        level: Level<'b>,
        layer_pitch: Expr<'b>,
    ) -> [Expr<'b>; 2] {
        let (b, last) = (layer_pitch.builder(), level.extent[0] - 1);
        let edges = b.table(edges::table()).index(self.number(), 4).load(Type::I32);
        let before = 16 * axis as u32;
        let edge = edges >> corner[axis].slt(0).select(before, before + 8);
        let all_if = |bit: u32| (edge << (31 - bit)).sar(31);
        let start = (edge & edges::FACE_MASK) * layer_pitch
            + (all_if(edges::STARTS_RIGHT) & last)
            + (all_if(edges::STARTS_BELOW) & (last * level.row_pitch));
        let (forward, is_reversed) = (
            (edge << (31 - edges::IS_COLUMN)).slt(0).select(level.row_pitch, 1),
            all_if(edges::IS_REVERSED),
        );
        let (step, along) = ((forward ^ is_reversed) - is_reversed, corner[1 - axis]);
        [along.smax(0), (along + 1).smin(last)].map(|at| level.further(start).index(&[at * step]))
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
