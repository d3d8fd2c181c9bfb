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

/// Counts such as `8,8` or `640x480`. Empty if any is not a count.
pub fn counts(text: &str) -> Vec<u32> {
    let counts = text.split([',', 'x']).map(|count| count.trim().parse());
    counts.collect::<Result<_, _>>().unwrap_or_default()
}

/// Numbers are separated by commas, semicolons or white space. Square brackets and quotes are
/// ignored, and so is the rest of a line from `# `. A spreadsheet's `#N/A` or `(6)` is an error.
pub fn numbers(text: &str) -> Result<Vec<Number>> {
    let (has_brackets, has_lines) = (text.contains('['), text.contains('\n'));
    let mut numbers = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line = line.split("# ").next().unwrap_or(line).replace(['[', ']'], " ");
        // In a table, a comma at the end would mean an empty cell.
        let line = if has_brackets { line.trim_end().trim_end_matches(',') } else { &line };
        let read = read_line(line, &mut numbers);
        if has_lines { read.with_context(|| format!("line {}", index + 1)) } else { read }?;
    }
    Ok(numbers)
}

fn read_line(line: &str, numbers: &mut Vec<Number>) -> Result<()> {
    // `1,5 2,5` or `1,5;2,5` may be two numbers or four.
    const MIXED: &str =
        "commas are mixed with other separators; use one kind, and a point for decimals";
    let separator = [';', ','].into_iter().find(|&mark| line.contains(mark)).unwrap_or('\t');
    let line = line.trim();
    if line.chars().all(|c| c == separator) {
        return Ok(());
    }
    for field in line.split(separator) {
        ensure!(!field.contains(',') && field.matches('"').count() % 2 == 0, MIXED);
        let before = numbers.len();
        for word in field.split_whitespace() {
            numbers.push(number(word.trim_matches('"'))?);
        }
        ensure!(numbers.len() > before, "a value is missing beside a separator");
        ensure!(separator != ',' || numbers.len() == before + 1, MIXED);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_any_one_separator() {
        for text in
            ["1,2,3", "1, 2, 3\n,,", "1;2;3", "1\t2 3", "[[1, 2],\n [3]]", "# x\n\"1\"\n\n2\n3"]
        {
            assert_eq!(numbers(text).unwrap(), [1, 2, 3].map(Number::Integer), "{text}");
        }
    }

    #[test]
    fn does_not_guess() {
        for text in [
            "1,,2",
            ",1",
            "1,",
            "#N/A,1",
            "(6)",
            "1,5;2,5",
            "1,5\t2,5",
            "\"1,5\",\"2,5\"",
            "x,y\n1,2",
        ] {
            assert!(numbers(text).is_err(), "{text}");
        }
    }
}
