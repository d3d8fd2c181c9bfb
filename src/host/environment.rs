//! Reads environment variables, so that all of them take the same spellings and fail alike.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

const ON: [&str; 7] = ["1", "on", "true", "yes", "y", "enable", "enabled"];
const OFF: [&str; 8] = ["0", "off", "false", "no", "n", "disable", "disabled", "none"];

/// Whether `text` says on or off to one of the driver's environment variables. `None` if it says
/// something else.
pub fn parse_switch(text: &str) -> Option<bool> {
    let is_in = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    if is_in(&ON) { Some(true) } else { is_in(&OFF).then_some(false) }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{variable} is {value:?}, but must be {expected}")]
pub struct BadSetting {
    variable: &'static str,
    value: String,
    expected: &'static str,
}

/// A variable as it is now. An empty one counts as unset.
pub struct Variable {
    name: &'static str,
    value: OsString,
    /// The values that off and on stand for, if they make sense.
    meanings: [Option<&'static str>; 2],
}

/// What a variable that names a file or a folder says.
pub enum PathSetting {
    Unset,
    Off,
    On,
    /// Absolute, since the program may change its directory later.
    At(PathBuf),
}

impl Variable {
    pub fn read(name: &'static str) -> Self {
        Self { name, value: std::env::var_os(name).unwrap_or_default(), meanings: [None; 2] }
    }

    pub fn off_is(mut self, value: &'static str) -> Self {
        self.meanings[0] = Some(value);
        self
    }

    pub fn on_is(mut self, value: &'static str) -> Self {
        self.meanings[1] = Some(value);
        self
    }

    pub fn is_on(&self) -> Result<bool, BadSetting> {
        match self.text().as_str() {
            "" => Ok(false),
            text => parse_switch(text).ok_or_else(|| self.refuse("on or off, or 1 or 0")),
        }
    }

    /// Case is ignored. 0 and 1 are off and on only where they are not values of `T`.
    pub fn parse<T: FromStr>(
        &self,
        expected: &'static str,
        is_allowed: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, BadSetting> {
        let given = self.text().to_ascii_lowercase();
        let switch = parse_switch(&given).filter(|_| given.parse::<T>().is_err());
        match switch.and_then(|is_on| self.meanings[usize::from(is_on)]).unwrap_or(&given) {
            "" => Ok(None),
            text => text.parse().ok().filter(is_allowed).map(Some).ok_or(self.refuse(expected)),
        }
    }

    pub fn place(&self) -> PathSetting {
        let text = self.text();
        match parse_switch(&text) {
            _ if text.is_empty() => PathSetting::Unset,
            Some(false) => PathSetting::Off,
            Some(true) => PathSetting::On,
            // It fails only if the directory has gone, and then so does every use of the path.
            None => PathSetting::At(
                std::path::absolute(&self.value).unwrap_or(self.value.clone().into()),
            ),
        }
    }

    /// The path, for a variable that has no default one. Merely switching it on is an error.
    pub fn path(&self, expected: &'static str) -> Result<Option<PathBuf>, BadSetting> {
        match self.place() {
            PathSetting::Unset | PathSetting::Off => Ok(None),
            PathSetting::On => Err(self.refuse(expected)),
            PathSetting::At(path) => Ok(Some(path)),
        }
    }

    /// The value, without the space around it.
    pub fn text(&self) -> String {
        self.value.to_string_lossy().trim().to_owned()
    }

    fn refuse(&self, expected: &'static str) -> BadSetting {
        BadSetting { variable: self.name, value: self.text(), expected }
    }
}
