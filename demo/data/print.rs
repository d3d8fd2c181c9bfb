//! Values as text for people, and as JSON.

use std::fmt::{self, Display};
use std::io::{self, Write};

use super::Shape;
use crate::printable;

/// Arrays that do not fit on a line this long are printed in rows.
const COLUMNS: usize = 100;
const SCALARS_IN_A_ROW: usize = 8;

/// Displays on one line, as JSON if the flag `#` is given.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub shape: &'a Shape,
    pub bytes: &'a [u8],
}

impl<'a> Value<'a> {
    fn part(self, shape: &'a Shape, offset: usize) -> Value<'a> {
        Value { shape, bytes: &self.bytes[offset..] }
    }

    /// Prints `heading = value`. Of a long array, only the first `limit` elements are shown.
    /// Returns how many were left out.
    pub fn print(self, heading: &str, limit: usize, out: &mut dyn Write) -> io::Result<usize> {
        let is_short =
            || self.shape.scalars() < COLUMNS && format!("{heading} = {self}").len() <= COLUMNS;
        let (element, length, stride) = match self.shape {
            Shape::Array { element, length, stride } if !is_short() => (element, length, stride),
            _ => return writeln!(out, "{heading} = {self}").map(|()| 0),
        };
        let length = length.unwrap_or(0);
        let shown = length.min(limit);
        let cell = |index: usize| self.part(element, index * stride).to_string();
        let (in_a_row, width) = match **element {
            Shape::Scalar(_) => (SCALARS_IN_A_ROW, (0..shown).map(|i| cell(i).len()).max()),
            _ => (1, None),
        };
        let (width, digits) = (width.unwrap_or(0), shown.saturating_sub(1).to_string().len());
        writeln!(out, "{heading} =")?;
        for first in (0..shown).step_by(in_a_row) {
            write!(out, "  {first:>digits$}:")?;
            for index in first..shown.min(first + in_a_row) {
                write!(out, " {:>width$}", cell(index))?;
            }
            writeln!(out)?;
        }
        Ok(length - shown)
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { ", " };
        match self.shape {
            Shape::Scalar(scalar) => {
                let value = scalar.load(self.bytes);
                // JSON has no number for these.
                let quote = if f.alternate() && !value.to_f64().is_finite() { "\"" } else { "" };
                write!(f, "{quote}{}{quote}", scalar.display(value))
            }
            Shape::Array { element, length, stride } => {
                f.write_str("[")?;
                for index in 0..length.unwrap_or(0) {
                    f.write_str(comma(index))?;
                    self.part(element, index * stride).fmt(f)?;
                }
                f.write_str("]")
            }
            Shape::Struct(members) => {
                f.write_str("{")?;
                for (index, member) in members.iter().enumerate() {
                    match f.alternate() {
                        true => write!(f, "{}{}: ", comma(index), serde_json::json!(member.name)),
                        false => write!(f, "{}{}: ", comma(index), printable::name(&member.name)),
                    }?;
                    self.part(&member.shape, member.offset).fmt(f)?;
                }
                f.write_str("}")
            }
        }
    }
}
