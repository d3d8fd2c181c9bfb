//! Rows of numbers, as typed on the command line or saved as CSV, TSV or plain text.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};

use super::{Shape, fit, literal};
use crate::scalar::Number;

/// `1,5 2,5` or `1,5;2,5` may be two numbers or four.
const MIXED: &str =
    "commas are mixed with other separators; use one kind, and a point for decimals";

#[derive(Default)]
pub struct Table {
    numbers: Vec<Number>,
    header: Option<Header>,
    rows: usize,
    /// Of the first row.
    columns: usize,
    uneven: Option<Uneven>,
}

/// A line above the numbers that may name their columns.
struct Header {
    names: Vec<String>,
    /// `None` if it is a comment, which need not be understood.
    line: Option<usize>,
}

/// The first row whose length is not that of the rows above it.
struct Uneven {
    index: usize,
    length: usize,
    message: String,
}

/// How a row's fields are told apart.
#[derive(Clone, Copy, PartialEq)]
enum Separator {
    /// One value lies between each two.
    Strict(u8),
    /// White space, in which two tabs still enclose an empty field.
    Blank,
}

impl Table {
    /// The separator is the one that the text has. If it is meant to be `tabbed`, tabs come first.
    pub fn read(text: &str, tabbed: bool) -> Result<Table> {
        // Excel's way to name the separator.
        let is_hint = |index: usize, line: &str| index == 0 && line.starts_with("sep=");
        let lines = text.lines().enumerate().filter(|&(index, line)| !is_hint(index, line));
        let lines = lines.map(|(index, line)| (index + 1, without_comment(line)));
        let mut lines: Vec<_> = lines.filter(|(_, line)| has_content(line)).collect();
        let header = Header::take(text, &mut lines);
        let has = |mark: char| lines.iter().any(|(_, line)| line.contains(mark));
        let may_be_decimals = || !has('.') && lines.iter().all(|it| it.1.matches(',').count() < 2);
        let separator = match [b';', b','].into_iter().find(|&mark| has(mark.into())) {
            _ if tabbed && has('\t') => Separator::Strict(b'\t'),
            Some(b',') if tabbed && may_be_decimals() => Separator::Strict(b'\t'),
            Some(mark) => Separator::Strict(mark),
            None => Separator::Blank,
        };
        if has('[') {
            return Ok(Table {
                header,
                ..Table::of_rows(&bracketed_rows(&lines), "row", separator)?
            });
        }
        let is_indented = !tabbed && lines.iter().all(|(_, line)| line.starts_with('\t'));
        let row = |(number, line): (usize, _)| {
            (number, Cow::from(if is_indented { str::trim_start(line) } else { line }))
        };
        let unit = if text.contains('\n') { "line" } else { "" };
        let table = Table::of_rows(&Vec::from_iter(lines.into_iter().map(row)), unit, separator)?;
        match &table.uneven {
            Some(uneven) if separator != Separator::Blank => bail!("{}", uneven.message),
            _ => Ok(Table { header, ..table }),
        }
    }

    /// Each row comes with the number by which a message calls it a `unit`.
    fn of_rows(rows: &[(usize, Cow<str>)], unit: &str, separator: Separator) -> Result<Table> {
        let text: String = rows.iter().flat_map(|(_, row)| [row, "\n"]).collect();
        let delimiter = if let Separator::Strict(mark) = separator { mark } else { b'\t' };
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(text.as_bytes());
        let (mut table, mut record) = (Table::default(), csv::StringRecord::new());
        while reader.read_record(&mut record)? {
            let index = record.position().map_or(0, |position| position.line() as usize - 1);
            let place = || format!("{unit} {}", rows[index.min(rows.len() - 1)].0);
            let length = table.add_row(&record, separator);
            let length = if unit.is_empty() { length } else { length.with_context(place) }?;
            if table.rows == 0 {
                table.columns = length;
            } else if length != table.columns && table.uneven.is_none() {
                let message = format!(
                    "{}: it has {length} values, but the rows above have {}; is one missing, or \
                     is a comma a decimal point?",
                    place(),
                    table.columns
                );
                table.uneven = Some(Uneven { index: table.rows, length, message });
            }
            table.rows += 1;
        }
        Ok(table)
    }

    /// Gives its length, without the empty fields that end it.
    fn add_row(&mut self, record: &csv::StringRecord, separator: Separator) -> Result<usize> {
        const MISSING: &str = "a value is missing beside a separator";
        let fields: Vec<_> = record.iter().map(str::trim).collect();
        let last = fields.iter().rposition(|field| !field.is_empty()).context(MISSING)?;
        let before = self.numbers.len();
        for (index, field) in fields[..=last].iter().enumerate() {
            ensure!(!field.is_empty(), MISSING);
            ensure!(!field.contains(','), MIXED);
            if separator == Separator::Strict(b',') && index > 0 {
                check_not_thousands(fields[index - 1], field)?;
            }
            let start = self.numbers.len();
            for word in field.split_ascii_whitespace() {
                self.numbers.push(literal::number(word.trim_matches('"'))?);
            }
            match separator {
                _ if self.numbers.len() == start + 1 => {}
                Separator::Blank => {}
                Separator::Strict(b',') => bail!(MIXED),
                Separator::Strict(_) => bail!("`{field:.40}` is not one number"),
            }
        }
        Ok(self.numbers.len() - before)
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The scalars in the order in which they fill `shape`, and the dimensions that they have.
    pub fn numbers(self, shape: Option<&Shape>) -> Result<(Vec<Number>, Vec<usize>)> {
        let dimensions =
            self.dimensions(matches!(shape.map(Shape::unwrapped), Some(Shape::Struct(_))))?;
        let Some(header) = &self.header else { return Ok((self.numbers, dimensions)) };
        let is_grid = self.uneven.is_none() && self.columns == header.names.len();
        match (shape.and_then(|shape| header.order(shape)).filter(|_| is_grid), header.line) {
            (Some(order), _) => {
                let rows = self.numbers.chunks(self.columns);
                Ok((rows.flat_map(|row| order.iter().map(|&at| row[at])).collect(), dimensions))
            }
            (None, None) => Ok((self.numbers, dimensions)),
            (None, Some(line)) => bail!(
                "line {line}: `{:.40}` is not a number; a header must name the members of a \
                 struct, or start with #",
                header.names[0]
            ),
        }
    }

    /// Its rows and columns. Uneven rows are one list: of a struct's members if `is_struct`, or
    /// else one that was wrapped, so that only its last line is short.
    fn dimensions(&self, is_struct: bool) -> Result<Vec<usize>> {
        match &self.uneven {
            None => Ok(vec![self.rows, self.columns]),
            Some(_) if is_struct => Ok(vec![self.numbers.len()]),
            Some(row)
                if row.index + 1 == self.rows && row.index > 1 && row.length < self.columns =>
            {
                Ok(vec![self.numbers.len()])
            }
            Some(row) => bail!("{}", row.message),
        }
    }
}

impl Header {
    /// Takes the first of several lines if it has no number, or else reads the comment above it.
    fn take(text: &str, lines: &mut Vec<(usize, &str)>) -> Option<Header> {
        let words = |line: &str| {
            let words = line.split([',', ';', '\t', ' ', '"']).filter(|word| !word.is_empty());
            Vec::from_iter(words.map(str::to_owned))
        };
        let &(number, first) = lines.first()?;
        let names = words(first);
        let is_name = |word: &String| word.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let has_number = names.iter().any(|word| literal::number(word).is_ok());
        if lines.len() > 1 && names.first().is_some_and(is_name) && !has_number {
            lines.remove(0);
            return Some(Header { names, line: Some(number) });
        }
        let comment = text.lines().nth(number.checked_sub(2)?)?.strip_prefix('#')?;
        Some(Header { names: words(comment), line: None })
    }

    /// The column of each member, if it names just those of a struct of scalars.
    fn order(&self, shape: &Shape) -> Option<Vec<usize>> {
        let item @ Shape::Struct(members) = shape.innermost() else { return None };
        let wanted = Vec::from_iter(members.iter().map(|member| member.name.as_str()));
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        fit::positions(&wanted, &names).filter(|order| order.len() == item.scalars())
    }
}

/// A comment starts a line or follows white space. A spreadsheet's `#N/A` or `#DIV/0!` is none.
fn without_comment(line: &str) -> &str {
    let starts_comment = |&(at, _): &(usize, &str)| {
        let word = line[at + 1..].split([',', ';', '\t', ' ']).next().unwrap_or_default();
        let is_error = !word.contains(char::is_lowercase)
            && (word.ends_with(['!', '?']) && word.len() > 1
                || word.starts_with("N/")
                || matches!(word, "NA" | "NV"));
        !is_error && line[..at].chars().next_back().is_none_or(char::is_whitespace)
    };
    line.match_indices('#').find(starts_comment).map_or(line, |(at, _)| &line[..at])
}

/// A spreadsheet saves an empty row as its separators.
fn has_content(line: &str) -> bool {
    line.contains(|c: char| !c.is_whitespace() && !matches!(c, ',' | ';'))
}

/// In nested lists, as Python and NumPy print them, a closing bracket ends a row and a line does not.
fn bracketed_rows(lines: &[(usize, &str)]) -> Vec<(usize, Cow<'static, str>)> {
    let text: String = lines.iter().flat_map(|&(_, line)| [line, " "]).collect();
    let text = text.replace(['[', '\t'], " ");
    let rows = text.split(']').filter(|row| has_content(row)).map(str::trim_start);
    (1..).zip(rows.map(|row| row.strip_prefix(',').unwrap_or(row).to_owned().into())).collect()
}

/// Nobody writes the second number of `1,000` so.
fn check_not_thousands(before: &str, field: &str) -> Result<()> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (high, low) = (before.trim_start_matches('-'), field.split('.').next().unwrap_or(field));
    let is_group = low.len() == 3 && low.starts_with('0') && is_digits(low);
    ensure!(
        !(is_group && high.len() < 3 && is_digits(high)),
        "`{before},{field}` may be one number or two; save numbers with no commas in them"
    );
    Ok(())
}

/// An element of an array makes a row, and anything else one row in all.
pub fn encode(shape: &Shape, bytes: &[u8], separator: u8) -> Result<Vec<u8>> {
    let columns = match shape.unwrapped() {
        Shape::Array { element, .. } => element.scalars(),
        whole => whole.scalars(),
    };
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    let mut written = 0;
    shape.try_for_each(0, &mut |offset, scalar| {
        writer.write_field(scalar.display(scalar.load(&bytes[offset..])))?;
        written += 1;
        if written % columns == 0 { writer.write_record(None::<&str>) } else { Ok(()) }
    })?;
    Ok(writer.into_inner()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<f64>> {
        let (numbers, _) = Table::read(text, false)?.numbers(None)?;
        Ok(numbers.into_iter().map(Number::to_f64).collect())
    }

    #[test]
    fn takes_any_one_separator() {
        for text in [
            "1,2,3,4",
            "1, 2, 3, \"4\"\n,,",
            "sep=;\n1;2\n3;4",
            "1\t2 3 4",
            "\t1 2\n\t3 4",
            "1\t2\t\n3\t4\t",
            "1,2,\n3,4",
            "[[1, 2],\n [3, 4]]",
            "[1. 2. 3.\n 4.]",
            "#x, y\n#\n\"1\"\n\n2 # two\n3\t#three\n#TODO\n4",
            "TRUE,2,3,4",
        ] {
            assert_eq!(read(text).unwrap(), [1.0, 2.0, 3.0, 4.0], "{text}");
        }
    }

    #[test]
    fn does_not_guess() {
        for (text, message) in [
            ("1,,2", "missing"),
            (",1", "missing"),
            ("1\n\"\"\n2", "line 2: a value is missing"),
            ("\t2\t3\n4\t5\t", "line 1: a value is missing"),
            ("1\t2\n\n# x\n3\t", "line 4: it has 1 values, but the rows above have 2"),
            ("1,2\n3,4\n5,", "line 3: it has 1 values"),
            ("1 2\n3\n4 5", "line 2: it has 1 values"),
            ("[[1, 2], [3], [4, 5]]", "row 2: it has 1 values"),
            ("#N/A,1", "`#N/A` is not a number"),
            ("1\n#DIV/0!", "line 2: `#DIV/0!` is not a number"),
            ("1.#INF", "not a number"),
            ("(6)", "not a number"),
            ("1e999", "does not fit"),
            ("1,5;2,5", "mixed"),
            ("1,5\t2,5", "mixed"),
            ("\"1,5\",\"2,5\"", "mixed"),
            ("1 000;2 000", "not one number"),
            ("1,000.5\n2,000.5", "one number or two"),
            ("x,y\n1,2", "line 1: `x` is not a number; a header must"),
        ] {
            let error = format!("{:#}", read(text).unwrap_err());
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
