//! `RUN`, `COPY`, `EXPECT` and `REPEAT`.

use super::{BUFFER, PIPELINE, Parser};
use crate::amber::expect::{Comparison, Expectation};
use crate::amber::script::{Command, Located};
use crate::amber::{Error, Result};
use crate::scalar::Number;

impl Parser<'_> {
    pub(super) fn repeat(&mut self) -> Result<Located<Command>> {
        let line = self.words.line;
        let count = self.words.integer("a count")?;
        let mut commands = Vec::new();
        while let Some(keyword) = self.words.next_in_block("REPEAT")? {
            commands.push(self.command(keyword)?);
            self.words.end_statement()?;
        }
        Ok(Located { line, item: Command::Repeat { count, commands } })
    }

    pub(super) fn command(&mut self, keyword: &str) -> Result<Located<Command>> {
        let line = self.words.line;
        let item = match keyword {
            "RUN" => {
                self.words.accept("TIMED_EXECUTION");
                let pipeline = self.reference(PIPELINE)?;
                let mut count = || self.words.integer("three workgroup counts");
                Command::Dispatch { pipeline, groups: [count()?, count()?, count()?] }
            }
            "COPY" => self.copy()?,
            "EXPECT" => {
                let buffer = self.reference(BUFFER)?;
                Command::Expect { buffer, expectation: self.expectation(buffer)? }
            }
            _ => return Err(self.words.unexpected(keyword, "a command")),
        };
        Ok(Located { line, item })
    }

    fn copy(&mut self) -> Result<Command> {
        let from = self.reference(BUFFER)?;
        self.words.expect("TO")?;
        let to = self.reference(BUFFER)?;
        let buffers = &mut self.script.buffers;
        if buffers[to].contents.is_empty() {
            buffers[to].contents = vec![0; buffers[from].contents.len()];
        }
        self.check_same_size(from, to)?;
        Ok(Command::Copy { from, to })
    }

    fn expectation(&mut self, buffer: usize) -> Result<Expectation> {
        let expected = "IDX, EQ_BUFFER or RMSE_BUFFER";
        match self.words.word(expected)? {
            "IDX" => self.values(buffer),
            "EQ_BUFFER" => Ok(Expectation::SameBytes { other: self.alike(buffer)? }),
            "RMSE_BUFFER" => {
                let other = self.alike(buffer)?;
                self.words.expect("TOLERANCE")?;
                Ok(Expectation::Close {
                    other,
                    tolerance: self.words.number("a tolerance")?.to_f64(),
                })
            }
            "EQ_HISTOGRAM_EMD_BUFFER" => Err(Error::missing("images")),
            word => Err(self.words.unexpected(word, expected)),
        }
    }

    fn values(&mut self, buffer: usize) -> Result<Expectation> {
        let offset = self.words.integer::<u32>("an offset in bytes")? as usize;
        if self.words.peek().is_some_and(|word| word.parse::<u32>().is_ok()) {
            // A second coordinate: this is a probe of pixels.
            return Err(Error::missing("images"));
        }
        let comparison = self.comparison()?;
        let mut values = Vec::new();
        while values.is_empty() || self.words.peek().is_some() {
            let scalar = self.script.buffers[buffer].element.field(values.len()).scalar;
            values.push(self.value(scalar)?);
        }
        Ok(Expectation::Values { offset, comparison, values })
    }

    fn comparison(&mut self) -> Result<Comparison> {
        if !self.words.accept("TOLERANCE") {
            return self.words.choice(&[
                ("EQ", Comparison::Equal),
                ("NE", Comparison::NotEqual),
                ("LT", Comparison::Less),
                ("LE", Comparison::LessOrEqual),
                ("GT", Comparison::Greater),
                ("GE", Comparison::GreaterOrEqual),
            ]);
        }
        // Amber takes up to four, but applies the first to every component of a buffer.
        let first = self.tolerance()?;
        while !self.words.accept("EQ") {
            self.tolerance()?;
        }
        Ok(first)
    }

    fn tolerance(&mut self) -> Result<Comparison> {
        let expected = "tolerances and then EQ";
        let word = self.words.word(expected)?;
        let number = word.trim_end_matches('%').parse::<Number>();
        let amount = number.map_err(|_| self.words.unexpected(word, expected))?.to_f64();
        let percent = word.ends_with('%') || self.words.accept("%");
        Ok(if percent { Comparison::WithinPercent(amount) } else { Comparison::Within(amount) })
    }

    /// Reads the name of a buffer with the type and size of `buffer`.
    fn alike(&mut self, buffer: usize) -> Result<usize> {
        let other = self.reference(BUFFER)?;
        let [a, b] = [buffer, other].map(|index| &self.script.buffers[index]);
        if a.element.fields != b.element.fields || a.element.size != b.element.size {
            return Err(self.words.error(format!("{} and {} differ in type", a.name, b.name)));
        }
        self.check_same_size(buffer, other).map(|()| other)
    }

    fn check_same_size(&self, a: usize, b: usize) -> Result<()> {
        let [(a, a_len), (b, b_len)] =
            [a, b].map(|index| &self.script.buffers[index]).map(|b| (&b.name, b.contents.len()));
        if a_len != b_len {
            return Err(self.words.error(format!("{a} has {a_len} bytes, but {b} has {b_len}")));
        }
        Ok(())
    }
}
