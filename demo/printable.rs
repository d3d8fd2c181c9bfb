//! Keeps names from files and shaders from acting on the terminal. A control character is shown as
//! `\u001b`, which inside a JSON string still means that character.

use std::fmt::Display;
use std::io::{self, Write};

/// Escapes all that is written to it, apart from line breaks and tabs.
pub struct Printable<W>(pub W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        let is_escaped = |c| is_control(c) && !matches!(c, '\n' | '\t');
        if text.contains(is_escaped) {
            // A listing quotes its source, with the line breaks of that.
            self.0.write_all(escape(&text.replace("\r\n", "\n"), is_escaped).as_bytes())?;
        } else {
            self.0.write_all(text.as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A name that keeps to its line.
pub fn name(name: impl Display) -> String {
    escape(&name.to_string(), is_control)
}

/// With those that change the direction of the text around them.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match is_escaped(c) {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped
}
