//! Single numbers and counts, as people and programs write them.

use anyhow::{Result, ensure};

use crate::scalar::Number;

/// A boolean is a float, so that it is 1 in a normalised channel too.
pub fn boolean(value: bool) -> Number {
    Number::Float(value.into())
}

pub fn number(word: &str) -> Result<Number> {
    let number = match word {
        _ if word.eq_ignore_ascii_case("true") => boolean(true),
        _ if word.eq_ignore_ascii_case("false") => boolean(false),
        // Integers have no negative zero.
        "-0" => Number::Float(-0.0),
        // Typeset text has a minus sign of its own.
        _ if word.starts_with('\u{2212}') => word.replacen('\u{2212}', "-", 1).parse()?,
        _ => word.parse()?,
    };
    let overflows = number.to_f64().is_infinite() && word.contains(|c: char| c.is_ascii_digit());
    ensure!(!overflows, "`{word:.40}` does not fit in any type");
    Ok(number)
}

/// Counts such as `8,8` or `640x480`. Empty if any is not a count.
pub fn counts(text: &str) -> Vec<u32> {
    let counts = text.split([',', 'x']).map(|count| count.trim().parse());
    counts.collect::<Result<_, _>>().unwrap_or_default()
}
