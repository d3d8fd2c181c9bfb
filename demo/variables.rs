//! The driver's environment variables, from the manual's table so that there is only one list.

const MANUAL: &str = include_str!("../docs/driver.md");

pub const PREFIX: &str = "SOFTLANE_";

pub struct Variable {
    pub name: &'static str,
    /// In Markdown, as is the default.
    pub values: &'static str,
    pub default: &'static str,
}

pub fn all() -> impl Iterator<Item = Variable> {
    MANUAL.lines().filter_map(|line| {
        let row = line.strip_prefix("| `")?.strip_suffix('|')?;
        let (name, cells) = row.split_once("` |").filter(|_| row.starts_with(PREFIX))?;
        let (values, default) = cells.rsplit_once('|')?;
        Some(Variable { name, values: values.trim(), default: default.trim() })
    })
}
