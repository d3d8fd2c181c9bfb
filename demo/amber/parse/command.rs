//! Commands: `RUN`, `COPY`, `EXPECT` and `REPEAT`.

use super::{BUFFER, PIPELINE, Parser};
use crate::amber::Result;
use crate::amber::expect::{Comparison, Expectation};
use crate::amber::probe::Probe;
use crate::amber::script::{Command, Located};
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
                if let Some(graphics) = self.script.pipelines[pipeline].graphics.clone() {
                    Command::Draw { pipeline, draw: self.draw(&graphics)? }
                } else if let Some(rays) = self.script.pipelines[pipeline].rays.clone() {
                    self.trace(pipeline, &rays)?
                } else {
                    let mut count = || self.words.integer("three workgroup counts");
                    Command::Dispatch { pipeline, groups: [count()?, count()?, count()?] }
                }
            }
            "CLEAR" | "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => self.clear(keyword)?,
            "COPY" => self.copy()?,
            "EXPECT" => {
                let buffer = self.reference(BUFFER)?;
                let mut ahead = self.words;
                if ahead.accept("IDX") && std::iter::from_fn(|| ahead.next()).nth(2) == Some("SIZE")
                {
                    Command::Probe { buffer, probe: self.probe()? }
                } else {
                    Command::Expect { buffer, expectation: self.expectation(buffer)? }
                }
            }
            _ => return Err(self.words.unexpected(keyword, "a command")),
        };
        Ok(Located { line, item })
    }

    fn copy(&mut self) -> Result<Command> {
        let from = self.reference(BUFFER)?;
        self.words.expect("TO")?;
        let to = self.reference(BUFFER)?;
        if self.script.buffers[to].contents.is_empty() {
            let contents = self.zeros(self.script.buffers[from].contents.len())?;
            let buffers = &mut self.script.buffers;
            buffers[to].contents = contents;
            let extent = buffers[from].image.as_ref().map(|image| image.extent);
            if let (Some(image), Some(extent)) = (&mut buffers[to].image, extent) {
                image.extent = extent;
            }
        }
        self.check_same_size(from, to)?;
        Ok(Command::Copy { from, to })
    }

    fn expectation(&mut self, buffer: usize) -> Result<Expectation> {
        let expected = "IDX, EQ_BUFFER, RMSE_BUFFER or EQ_HISTOGRAM_EMD_BUFFER";
        match self.words.word(expected)? {
            "IDX" => self.values(buffer),
            "EQ_BUFFER" => Ok(Expectation::SameBytes { other: self.alike(buffer)? }),
            "RMSE_BUFFER" => {
                let (other, tolerance) = self.alike_within(buffer)?;
                Ok(Expectation::Close { other, tolerance })
            }
            "EQ_HISTOGRAM_EMD_BUFFER" => {
                let element = &self.script.buffers[buffer].element;
                if (element.size, element.fields.len()) != (4, 4) {
                    return Err(self.words.error("histograms need four channels of 8 bits"));
                }
                let (other, tolerance) = self.alike_within(buffer)?;
                Ok(Expectation::SimilarHistograms { other, tolerance })
            }
            word => Err(self.words.unexpected(word, expected)),
        }
    }

    fn values(&mut self, buffer: usize) -> Result<Expectation> {
        let offset = self.words.integer::<u32>("an offset in bytes")? as usize;
        let comparison = self.comparison()?;
        let mut values = Vec::new();
        while values.is_empty() || self.words.peek().is_some() {
            let scalar = self.script.buffers[buffer].element.field(values.len()).scalar;
            values.push(self.value(scalar)?);
        }
        Ok(Expectation::Values { offset, comparison, values })
    }

    fn probe(&mut self) -> Result<Probe> {
        self.words.expect("IDX")?;
        let origin = [self.words.integer("a column")?, self.words.integer("a row")?];
        self.words.expect("SIZE")?;
        let size = [self.words.integer("a width")?, self.words.integer("a height")?];
        let channels = self.words.choice(&[("EQ_RGB", 3), ("EQ_RGBA", 4)])?;
        let color = (0..channels).map(|_| self.words.integer("a value from 0 to 255"));
        let color = color.collect::<Result<_>>()?;
        let mut given = Vec::new();
        if self.words.accept("TOLERANCE") {
            while given.is_empty() || (given.len() < channels && self.words.peek().is_some()) {
                given.push(self.tolerance("a tolerance")?);
            }
        }
        // Unless there are four, Amber applies the first to every channel.
        let first = given.first().copied().unwrap_or(Probe::DEFAULT_TOLERANCE);
        Ok(Probe { origin, size, color, tolerances: given.try_into().unwrap_or([first; 4]) })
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
        let expected = "tolerances and then EQ";
        let first = self.tolerance(expected)?;
        while !self.words.accept("EQ") {
            self.tolerance(expected)?;
        }
        Ok(first)
    }

    fn tolerance(&mut self, expected: &str) -> Result<Comparison> {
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

    fn alike_within(&mut self, buffer: usize) -> Result<(usize, f64)> {
        let other = self.alike(buffer)?;
        self.words.expect("TOLERANCE")?;
        Ok((other, self.words.number("a tolerance")?.to_f64()))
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
