//! `--check`: turns the driver's checked mode on, and learns whether it reported anything.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::files::Temporary;

const KINDS: &str = "SOFTLANE_CHECK";
/// The driver creates the file that this names at its first report, in whichever process.
const FLAG: &str = "SOFTLANE_CHECK_FLAG";

#[derive(clap::Args)]
pub struct Check {
    /// Report faults in shaders, such as accesses out of bounds and data races, and fail if there is one
    #[arg(long = "check")]
    pub is_on: bool,
    /// Save each module that a report names in this folder, as HASH.spv
    #[arg(long, value_name = "FOLDER", requires = "is_on")]
    save_shaders: Option<PathBuf>,
}

impl Check {
    /// Changes the environment, so it must be called before any thread is started.
    pub fn start(&self) -> Result<Reports> {
        if !self.is_on {
            return Ok(Reports(None));
        }
        let folder = Temporary::folder()?;
        let shaders = self.save_shaders.as_deref().map(std::path::absolute).transpose()?;
        // SAFETY: the process has one thread.
        unsafe {
            env::set_var(KINDS, chosen_kinds().unwrap_or("1".into()));
            env::set_var(FLAG, flag(&folder));
            shaders.inspect(|folder| env::set_var("SOFTLANE_CHECK_SHADERS", folder));
        }
        Ok(Reports(Some(folder)))
    }

    /// Does `work`, which fails if there is a report.
    pub fn around<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let reports = self.start()?;
        ignore_robustness();
        work().and_then(|result| reports.verdict().map(|()| result))
    }
}

#[derive(clap::Args)]
pub struct PixelHistory {
    /// Say what each draw does to this pixel, or why it does nothing
    #[arg(long, value_name = "X,Y", value_parser = parse_pixel)]
    pixel: Option<String>,
}

impl PixelHistory {
    /// Changes the environment, so it must be called before any thread is started.
    pub fn start(&self) {
        // SAFETY: the process has one thread.
        self.pixel.iter().for_each(|pixel| unsafe { env::set_var("SOFTLANE_PIXEL", pixel) });
    }
}

fn parse_pixel(text: &str) -> Result<String, &'static str> {
    let is_number = |part: &str| part.trim().parse::<u32>().is_ok();
    let is_pixel = text.split_once(',').is_some_and(|(x, y)| is_number(x) && is_number(y));
    is_pixel.then(|| text.to_owned()).ok_or("it must be a column and a row, such as 10,20")
}

/// Those since [`Check::start`].
pub struct Reports(Option<Temporary>);

impl Reports {
    pub fn verdict(&self) -> Result<()> {
        let is_faulty = self.0.as_ref().is_some_and(|folder| flag(folder).exists());
        ensure!(!is_faulty, "checked mode found a fault in a shader");
        Ok(())
    }
}

/// This command enables every feature, the robust ones too, but its user has not asked for those.
/// Changes the environment, so it must be called before any thread is started.
pub fn ignore_robustness() {
    if let Some(kinds) = chosen_kinds() {
        // SAFETY: the process has one thread.
        unsafe { env::set_var(KINDS, kinds + ",robust") };
    }
}

/// The user's own list, if it turns anything on.
fn chosen_kinds() -> Option<String> {
    env::var(KINDS)
        .ok()
        .filter(|kinds| !kinds.trim().is_empty() && softlane::parse_switch(kinds) != Some(false))
}

fn flag(folder: &Temporary) -> PathBuf {
    folder.path().join("reported")
}
