//! Lists of numbers, as typed on the command line or saved in a text file.

use anyhow::{Context, Result, ensure};

use crate::scalar::{NotANumber, Number};

pub fn number(word: &str) -> Result<Number, NotANumber> {
    match word {
        "true" => Ok(Number::Integer(1)),
        "false" => Ok(Number::Integer(0)),
        // Integers have no negative zero.
        "-0" => Ok(Number::Float(-0.0)),
        _ => word.parse(),
    }
}

/// Numbers are separated by commas, semicolons or white space. Brackets and quotes are ignored,
/// and `#` starts a comment.
pub fn numbers(text: &str) -> Result<Vec<Number>> {
    let mut numbers = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let read = read_line(line.split('#').next().unwrap_or(line), &mut numbers);
        if text.contains('\n') {
            read.with_context(|| format!("line {}", index + 1))
        } else {
            read
        }?;
    }
    Ok(numbers)
}

fn read_line(line: &str, numbers: &mut Vec<Number>) -> Result<()> {
    let line = line.replace(['[', ']', '(', ')', '{', '}'], " ");
    let separator = if line.contains(';') {
        ';'
    } else if line.contains(',') {
        ','
    } else {
        '\t'
    };
    let line = line.trim().trim_end_matches(|c: char| c == separator || c.is_whitespace());
    for field in line.split(separator).filter(|_| !line.is_empty()) {
        let words: Vec<_> = field.split_whitespace().collect();
        ensure!(!words.is_empty(), "a value is missing between two separators");
        // `1,5 2,5` or `1,5;2,5` may be two numbers or four.
        let mixed = field.contains(',') || field.matches('"').count() % 2 == 1;
        ensure!(
            !mixed && (separator != ',' || words.len() == 1),
            "commas are mixed with other separators; use one kind, and a point for decimals"
        );
        for word in words {
            numbers.push(number(word.trim_matches('"'))?);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_any_one_separator() {
        for text in ["1,2,3", "1, 2, 3,", "1;2;3", "1\t2 3", "[[1, 2],\n [3]]", "#x\n\"1\"\n\n2\n3"]
        {
            assert_eq!(numbers(text).unwrap(), [1, 2, 3].map(Number::Integer), "{text}");
        }
    }

    #[test]
    fn does_not_guess() {
        for text in ["1,,2", ",1", "1,5;2,5", "1,5\t2,5", "\"1,5\",\"2,5\"", "x,y\n1,2"] {
            assert!(numbers(text).is_err(), "{text}");
        }
    }
}
