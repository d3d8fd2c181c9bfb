//! Reads the texels of a footprint, as they are in memory.
//!
//! A load costs the same for one texel as for two, so neighbours along x are read together.

use std::vec;

use super::Point;
use super::axis::{self, Adjacency, Axis};
use crate::image::format::Numeric;
use crate::image::texel::{self, Words};
use crate::image::view::{Level, View};
use crate::ir::{Expr, Pointer, Type};

/// The texels that a lookup touches: one or two *columns* along x, each with a texel in every row.
pub struct Texels<'b> {
    pub axes: Vec<Axis<'b>>,
    pub numbering: Numbering<'b>,
}

pub enum Numbering<'b> {
    /// The axes give the coordinates in this level.
    InLevel(Level<'b>),
    /// The numbers of the texels in each column.
    Given([[Expr<'b>; 2]; 2]),
}

/// What is kept of a column.
pub type Column<'b> = Vec<Expr<'b>>;

impl<'b> Texels<'b> {
    pub fn in_level(axes: Vec<Axis<'b>>, level: Level<'b>) -> Self {
        Self { axes, numbering: Numbering::InLevel(level) }
    }

    /// The words of each, the first axis changing fastest. One in the border may have any bits, and
    /// so may one with no weight, if those cannot make an infinity or a NaN that `is_weighed`.
    pub fn read(&self, view: &View<'b>, is_weighed: bool) -> Vec<Words<'b>> {
        let columns =
            self.columns(view, is_weighed, |texels| texels.iter().flatten().copied().collect());
        let words = view.state.format.bytes.div_ceil(4) as usize;
        let row = |start| columns.iter().map(move |column| column[start..][..words].into());
        (0..columns[0].len()).step_by(words).flat_map(row).collect()
    }

    /// What `reduce` makes of each column's texels, which are as for [`Self::read`].
    pub fn columns(
        &self,
        view: &View<'b>,
        is_weighed: bool,
        reduce: impl Fn(&[Words<'b>]) -> Column<'b>,
    ) -> Vec<Column<'b>> {
        let (x, format) = (self.axes[0], view.state.format);
        let has_pairs = match format.bytes {
            // Bytes that lie side by side in all lanes are best loaded as they are.
            1 => !view.state.is_huge && !matches!(x.adjacency, Adjacency::Next),
            bytes => bytes.is_power_of_two() && bytes <= 16,
        };
        let Some((second, weight)) = x.second.filter(|_| has_pairs) else {
            let load = |place| texel::load(format, &place);
            let column = |(side, x)| reduce(&Vec::from_iter(self.places(view, side, x).map(load)));
            return x.choices().enumerate().map(column).collect();
        };
        let start = match x.adjacency {
            Adjacency::Forward if x.border_from.is_some() => x.first.smax(0),
            Adjacency::Mirrored => x.first.smin(second),
            _ => x.first,
        };
        let (lefts, rights): (Vec<_>, Vec<_>) =
            self.places(view, 0, start).map(|at| load_pair(&at, format.bytes)).unzip();
        let (left, right) = (reduce(&lefts), reduce(&rights));
        let column_at = |column: Expr<'b>| {
            left.iter().zip(&right).map(|(&a, &b)| column.eq(start).select(a, b)).collect()
        };
        let is_finite = !is_weighed || !matches!(format.numeric, Numeric::Sfloat | Numeric::Ufloat);
        match x.adjacency {
            Adjacency::Next => vec![left, right],
            Adjacency::Clamped if is_finite => vec![left, right],
            Adjacency::Clamped => {
                vec![left, right.iter().map(|&it| weight.fraction.gt(0.0).select(it, 0)).collect()]
            }
            Adjacency::Forward => vec![left.clone(), column_at(second)],
            Adjacency::Mirrored => vec![column_at(x.first), column_at(second)],
            Adjacency::Unless(is_apart, at) => {
                let again = || reduce(&self.read_again(view, at));
                vec![left, replace_where(is_apart, &right, again)]
            }
        }
    }

    /// The second column, if that is at `x`. This is rare, so it takes checked loads, which are the
    /// least code.
    fn read_again(&self, view: &View<'b>, x: Expr<'b>) -> Vec<Words<'b>> {
        let load = |&number: &Expr<'b>| texel::load(view.state.format, &view.texel(number));
        match self.numbering {
            Numbering::Given(columns) => columns[1].iter().map(load).collect(),
            Numbering::InLevel(level) => self.points(x).map(|at| load(&level.index(&at))).collect(),
        }
    }

    /// Where the texels of the first (0) or second column are, which is at `x`.
    fn places(&self, view: &View<'b>, side: usize, x: Expr<'b>) -> vec::IntoIter<Pointer<'b>> {
        let places: Vec<_> = match self.numbering {
            Numbering::Given(columns) => columns[side].map(|it| view.filtered_texel(it)).into(),
            // Texels that lie side by side in all lanes are only seen to if they have one number.
            Numbering::InLevel(level) if matches!(self.axes[0].adjacency, Adjacency::Next) => {
                self.points(x).map(|at| view.filtered_texel(level.index(&at))).collect()
            }
            Numbering::InLevel(level) => {
                self.points(x).map(|at| view.filtered_texel_in(level, &at)).collect()
            }
        };
        places.into_iter()
    }

    fn points(&self, x: Expr<'b>) -> impl Iterator<Item = Point<'b>> {
        axis::corners(&self.axes[1..]).map(move |row| [x].into_iter().chain(row).collect())
    }
}

/// `values`, or where the condition holds, those that `others` computes.
pub fn replace_where<'b>(
    condition: Expr<'b>,
    values: &[Expr<'b>],
    others: impl FnOnce() -> Vec<Expr<'b>>,
) -> Vec<Expr<'b>> {
    let b = condition.builder();
    let variables: Vec<_> = values.iter().map(|&value| b.variable(value)).collect();
    b.when(condition, || {
        variables.iter().zip(others()).for_each(|(variable, other)| variable.set(other));
    });
    variables.iter().map(|variable| variable.get()).collect()
}

/// A texel and the next. Those of less than a word are not padded with zeros.
fn load_pair<'b>(place: &Pointer<'b>, bytes: u32) -> (Words<'b>, Words<'b>) {
    let word = |at: u32| place.offset(at).load(Type::I32);
    let texel = |start: u32| (start..start + bytes).step_by(4).map(word).collect::<Words>();
    let left = texel(0);
    let right =
        if bytes < 4 { [left[0] >> (8 * bytes)].into_iter().collect() } else { texel(bytes) };
    (left, right)
}
