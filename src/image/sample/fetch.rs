//! Reads the texels of a footprint, as they are in memory.
//!
//! A load costs the same for one texel as for two, so neighbours along x are read together.

use super::Point;
use super::axis::{self, Adjacency, Axis};
use crate::image::format::Numeric;
use crate::image::texel::{self, Words};
use crate::image::view::{Level, View};
use crate::ir::{Expr, Type};

/// The texels that a lookup touches.
pub struct Texels<'b> {
    pub axes: Vec<Axis<'b>>,
    pub number: Box<Numbering<'b>>,
}

/// Gives the numbers of the texels at some coordinates. It is told if the condition of
/// [`Adjacency::Unless`] is known to hold.
pub type Numbering<'b> = dyn Fn(&[Point<'b>], bool) -> Vec<Expr<'b>> + 'b;

impl<'b> Texels<'b> {
    pub fn in_level(axes: Vec<Axis<'b>>, level: Level<'b>) -> Self {
        let number =
            move |texels: &[Point<'b>], _| texels.iter().map(|at| level.index(at)).collect();
        Self { axes, number: Box::new(number) }
    }

    /// The words of each, the first axis changing fastest. One in the border may have any bits, and
    /// so may one with no weight, if those cannot make an infinity or a NaN that `is_weighed`.
    pub fn read(&self, view: &View<'b>, is_weighed: bool) -> Vec<Words<'b>> {
        let (x, format) = (self.axes[0], view.state.format);
        let has_pairs = match format.bytes {
            // Bytes that lie side by side in all lanes are best loaded as they are.
            1 => !view.state.is_huge && !matches!(x.adjacency, Adjacency::Next),
            bytes => matches!(bytes, 2 | 4 | 8),
        };
        let Some((second, _)) = x.second.filter(|_| has_pairs) else {
            let numbers = (self.number)(&axis::corners(&self.axes).collect::<Vec<_>>(), false);
            return numbers
                .iter()
                .map(|&at| texel::load(format, &view.filtered_texel(at)))
                .collect();
        };
        let start = match x.adjacency {
            Adjacency::Forward if x.border_from.is_some() => x.first.smax(0),
            Adjacency::Mirrored => x.first.smin(second),
            _ => x.first,
        };
        let (lefts, rights): (Vec<_>, Vec<_>) =
            self.column(start, false).into_iter().map(|at| load_pair(view, at)).unzip();
        let column_at = |column: Expr<'b>| -> Vec<Words<'b>> {
            let choose = |(left, right): (&Words<'b>, &Words<'b>)| {
                left.iter().zip(right).map(|(&a, &b)| column.eq(start).select(a, b)).collect()
            };
            lefts.iter().zip(&rights).map(choose).collect()
        };
        let is_finite = !is_weighed || !matches!(format.numeric, Numeric::Sfloat | Numeric::Ufloat);
        let (firsts, seconds) = match x.adjacency {
            Adjacency::Next => (lefts, rights),
            Adjacency::Clamped if is_finite => (lefts, rights),
            Adjacency::Clamped | Adjacency::Forward => (lefts.clone(), column_at(second)),
            Adjacency::Mirrored => (column_at(x.first), column_at(second)),
            Adjacency::Unless(is_apart, at) => {
                (lefts, self.read_again(view, &rights, is_apart, at))
            }
        };
        firsts.into_iter().zip(seconds).flat_map(|(first, second)| [first, second]).collect()
    }

    /// Where the condition holds, replaces some texels by those in column `x`. That is rare, so it
    /// takes checked loads, which are the least code.
    fn read_again(
        &self,
        view: &View<'b>,
        texels: &[Words<'b>],
        condition: Expr<'b>,
        x: Expr<'b>,
    ) -> Vec<Words<'b>> {
        let (b, format) = (view.builder(), view.state.format);
        let variables: Vec<_> = texels.iter().flatten().map(|&word| b.variable(word)).collect();
        b.when(condition, || {
            let numbers = self.column(x, true);
            let words = numbers.iter().flat_map(|&at| texel::load(format, &view.texel(at)));
            variables.iter().zip(words).for_each(|(variable, word)| variable.set(word));
        });
        let by_texel = variables.chunks(texels[0].len());
        by_texel.map(|words| words.iter().map(|word| word.get()).collect()).collect()
    }

    /// The number of the texel at `x` in each row.
    fn column(&self, x: Expr<'b>, is_apart: bool) -> Vec<Expr<'b>> {
        let rows = axis::corners(&self.axes[1..]);
        let texels: Vec<_> = rows.map(|row| [x].into_iter().chain(row).collect()).collect();
        (self.number)(&texels, is_apart)
    }
}

/// A texel and the next. Those of less than a word are not padded with zeros.
fn load_pair<'b>(view: &View<'b>, number: Expr<'b>) -> (Words<'b>, Words<'b>) {
    let (place, bytes) = (view.filtered_texel(number), view.state.format.bytes);
    let word = |at: u32| place.offset(at).load(Type::I32);
    let texel = |start: u32| (start..start + bytes).step_by(4).map(word).collect::<Words>();
    let left = texel(0);
    let right =
        if bytes < 4 { [left[0] >> (8 * bytes)].into_iter().collect() } else { texel(bytes) };
    (left, right)
}
