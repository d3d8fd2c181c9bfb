//! Splits a script into statements and words.

use std::fmt::Debug;

use ash::vk;

use super::script::Located;
use super::{Error, Result};
use crate::scalar::Number;
use crate::vulkan::enumerant;

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    rest: &'a str,
    pub line: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Lexer<'a> {
        Lexer { rest: text, line: 1 }
    }

    /// The next word of the current statement. A quoted string is one word.
    pub fn next(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        let (word, rest) = match self.rest.strip_prefix('"') {
            Some(quoted) => {
                let (word, rest) =
                    quoted.split_at(quoted.find(['"', '\n']).unwrap_or(quoted.len()));
                (word, rest.strip_prefix('"').unwrap_or(rest))
            }
            None => {
                let end = self.rest.find(|c: char| c.is_whitespace() || c == '#');
                Some(self.rest.split_at(end.unwrap_or(self.rest.len())))
                    .filter(|s| !s.0.is_empty())?
            }
        };
        self.rest = rest;
        Some(word)
    }

    pub fn peek(&self) -> Option<&'a str> {
        { *self }.next()
    }

    /// The next word, on this line or a later one.
    pub fn next_on_any_line(&mut self) -> Option<&'a str> {
        loop {
            if let Some(word) = self.next() {
                return Some(word);
            }
            self.rest = self.rest.strip_prefix('\n')?;
            self.line += 1;
        }
    }

    /// The next word of a block, or `None` at its `END`.
    pub fn next_in_block(&mut self, block: &str) -> Result<Option<&'a str>> {
        match self.next_on_any_line() {
            Some("END") => self.end_statement().map(|()| None),
            Some(word) => Ok(Some(word)),
            None => Err(self.error(format!("{block} has no END"))),
        }
    }

    /// The next word, which must exist. `what` describes it in the error.
    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.next().ok_or_else(|| self.error(format!("expected {what} before the end of the line")))
    }

    /// Takes the next word if it is `keyword`.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.next().is_some()
    }

    pub fn expect(&mut self, keyword: &str) -> Result<()> {
        self.choice(&[(keyword, ())])
    }

    /// The value of whichever keyword comes next.
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let names = choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(" or ");
        let word = self.word(&names)?;
        let found = choices.iter().find(|choice| choice.0 == word);
        found.map(|choice| choice.1).ok_or_else(|| self.unexpected(word, &names))
    }

    pub fn number(&mut self, what: &str) -> Result<Number> {
        let word = self.word(what)?;
        word.parse().map_err(|_| self.unexpected(word, what))
    }

    pub fn float(&mut self, what: &str) -> Result<f32> {
        Ok(self.number(what)?.to_f64() as f32)
    }

    pub fn switch(&mut self) -> Result<vk::Bool32> {
        self.choice(&[("on", vk::TRUE), ("off", vk::FALSE)])
    }

    /// A value of a Vulkan enumeration, which Amber mostly names as Vulkan does.
    pub fn enumerant<T: Debug>(&mut self, what: &str, from_raw: fn(i32) -> T) -> Result<T> {
        let word = self.word(what)?;
        let name = word
            .replace("substract", "subtract")
            .replace("costant", "constant")
            .replace("mirrored_clamp", "mirror_clamp");
        enumerant(&name, from_raw).ok_or_else(|| self.unexpected(word, what))
    }

    /// The integer after `keyword`, if that comes next.
    pub fn option(&mut self, keyword: &str, what: &str) -> Result<Option<u32>> {
        self.accept(keyword).then(|| self.integer(what)).transpose()
    }

    pub fn integer<T: TryFrom<i128>>(&mut self, what: &str) -> Result<T> {
        let word = self.word(what)?;
        let integer = word.parse().ok().and_then(Number::to_integer);
        integer.and_then(|value| value.try_into().ok()).ok_or_else(|| self.unexpected(word, what))
    }

    pub fn end_statement(&mut self) -> Result<()> {
        self.next().map_or(Ok(()), |word| Err(self.unexpected(word, "the end of the line")))
    }

    /// The untouched text from the next line up to an `END` that closes its line.
    pub fn verbatim(&mut self, block: &str) -> Result<Located<String>> {
        self.end_statement()?;
        let body = self.rest.strip_prefix('\n').unwrap_or(self.rest);
        let closes = |&at: &usize| {
            let before = &body[..at];
            (before.is_empty() || before.ends_with(|c: char| c.is_whitespace() || c == '}'))
                && Lexer::new(&body[at + "END".len()..]).next().is_none()
        };
        let end = body.match_indices("END").map(|(at, _)| at).find(closes);
        let end = end.ok_or_else(|| self.error(format!("{block} has no END")))?;
        let text = Located { line: self.line + 1, item: body[..end].to_owned() };
        self.line = text.line + text.item.matches('\n').count();
        self.rest = &body[end + "END".len()..];
        Ok(text)
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::at(self.line, message)
    }

    pub fn unexpected(&self, word: &str, expected: &str) -> Error {
        self.error(format!("expected {expected}, found `{word:.40}`"))
    }

    /// Passes spaces, continuations and a comment, but not the end of the statement.
    fn skip_blanks(&mut self) {
        let is_blank = |c: char| c.is_whitespace() && c != '\n';
        loop {
            self.rest = self.rest.trim_start_matches(is_blank);
            let after = self.rest.strip_prefix('\\').map(|rest| rest.trim_start_matches(is_blank));
            let Some(next_line) = after.and_then(|rest| rest.strip_prefix('\n')) else { break };
            self.rest = next_line;
            self.line += 1;
        }
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }
}
