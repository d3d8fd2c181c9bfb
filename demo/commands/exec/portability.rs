//! `exec --portability`: runs a program as several other GPUs might.

use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::Result;

use crate::usage;

/// They have every subgroup size and both kinds of poison.
const SEEDS: u32 = 4;

#[derive(clap::Args)]
pub struct Portability {
    /// Run the program four times, with other subgroup sizes, poisoned memory and shuffled work, until it fails
    #[arg(long)]
    portability: bool,
    /// Run it only once, as this seed decides
    #[arg(long, requires = "portability", value_parser = clap::value_parser!(u32).range(1..))]
    seed: Option<u32>,
    /// Offer no more than this file of Khronos's Vulkan Profiles has, or than Vulkan 1.3 requires
    #[arg(long, value_name = "FILE|minimum")]
    device_profile: Option<PathBuf>,
}

impl Portability {
    /// Returns the status of the last run.
    pub fn run(
        &self,
        command: &mut Command,
        run: impl Fn(&mut Command) -> Result<ExitStatus>,
    ) -> Result<ExitStatus> {
        if let Some(path) = &self.device_profile {
            let is_file = path.as_os_str() != "minimum";
            command.env(
                "SOFTLANE_DEVICE_PROFILE",
                if is_file { std::path::absolute(path)? } else { path.clone() },
            );
        }
        if !self.portability {
            return run(command);
        }
        for seed in self.seed.map_or(1..=SEEDS, |seed| seed..=seed) {
            let status = run(command.env("SOFTLANE_PORTABILITY", seed.to_string()))?;
            if !status.success() {
                usage::warn(format_args!(
                    "it failed with the seed {seed}; --portability --seed {seed} repeats that"
                ));
                return Ok(status);
            }
        }
        Ok(ExitStatus::default())
    }
}
