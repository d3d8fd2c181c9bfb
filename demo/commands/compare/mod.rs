//! `--compare`: does a command's work on other drivers too, and sets their times and results beside
//! the chosen driver's.

mod difference;
mod table;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;

use super::seconds;
use crate::isolate::isolated;
use crate::memory;
use crate::vulkan::{Buffer, Device, Driver, existing_file};
use difference::Difference;
pub use difference::Values;
pub use table::Table;
use table::{Measurement, Row};

/// Work is repeated at most this often and this long. Drivers compile during their first runs.
const MAX_REPEATS: usize = 20;
const REPEAT_TIME: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "comparison")]
pub struct Options {
    /// Also run on the driver with this manifest, and compare times and results; may be repeated
    #[arg(long, value_name = "MANIFEST", value_parser = existing_file)]
    compare: Vec<PathBuf>,
    /// The time limit for each of those drivers
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    compare_timeout: Duration,
}

/// A buffer or an image that is compared.
pub struct Output {
    pub label: String,
    pub buffer: usize,
    pub values: Values,
}

/// What a command's work leaves on one device.
pub struct Finished<'d> {
    pub buffers: Vec<Buffer<'d>>,
    pub times: Times,
}

#[derive(Clone, Copy)]
pub struct Times {
    pub compile: Duration,
    pub first_run: Duration,
    pub best_run: Duration,
}

/// The other drivers, once they have run.
pub struct Peers {
    outputs: Vec<Output>,
    all: Vec<Peer>,
}

struct Peer {
    manifest: PathBuf,
    /// The device's name, its times, and a file of the outputs one after another.
    outcome: std::result::Result<(String, Times, File), String>,
}

impl Options {
    /// Whoever asks for times wants those of machine code, unless they have said otherwise.
    ///
    /// # Safety
    /// The process has one thread.
    pub unsafe fn prepare_timing(&self, prints_times: bool) {
        const VARIABLE: &str = "SOFTLANE_COMPILE";
        let is_unset = std::env::var_os(VARIABLE).is_none_or(|value| value.is_empty());
        if is_unset && (prints_times || !self.compare.is_empty()) {
            // SAFETY: the caller's promise.
            unsafe { std::env::set_var(VARIABLE, "eager") };
        }
    }

    /// Times `run`: once, or for a comparison several times, each from the same contents.
    pub fn measure<'d>(
        &self,
        compile: Duration,
        mut buffers: Vec<Buffer<'d>>,
        mut run: impl FnMut(&mut [Buffer<'d>]) -> Result<Duration>,
    ) -> Result<Finished<'d>> {
        let copy = || Vec::from_iter(buffers.iter().map(|buffer| buffer.bytes().to_vec()));
        let contents = (!self.compare.is_empty()).then(copy);
        let start = Instant::now();
        let first_run = run(&mut buffers)?;
        let mut best_run = first_run;
        if let Some(contents) = contents {
            let budget = REPEAT_TIME.min(self.compare_timeout / 4);
            for _ in (0..MAX_REPEATS).take_while(|_| start.elapsed() < budget) {
                for (buffer, bytes) in buffers.iter_mut().zip(&contents) {
                    buffer.bytes_mut().copy_from_slice(bytes);
                }
                best_run = best_run.min(run(&mut buffers)?);
            }
        }
        Ok(Finished { buffers, times: Times { compile, first_run, best_run } })
    }

    /// Does `work` on each of the other drivers. Must be called before any thread is started.
    pub fn run_peers(
        &self,
        outputs: Vec<Output>,
        mut work: impl FnMut(&Device) -> Result<Finished>,
    ) -> Result<Peers> {
        let mut all = Vec::new();
        for manifest in self.compare.iter().cloned() {
            let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
            let reply = isolated(self.compare_timeout, || {
                let device = Device::open(&Driver { manifest: Some(manifest.clone()) })?;
                let Finished { buffers, times } = work(&device)?;
                for output in &outputs {
                    file.write_all(buffers[output.buffer].bytes())
                        .context("cannot keep its results")?;
                }
                Ok(json!((&device.name, times.compile, times.first_run, times.best_run)))
            })?;
            let outcome = match reply {
                Ok(reply) => {
                    let (name, compile, first_run, best_run) = serde_json::from_value(reply)?;
                    Ok((name, Times { compile, first_run, best_run }, file))
                }
                Err(failure) => Err(failure.to_string()),
            };
            all.push(Peer { manifest, outcome });
        }
        Ok(Peers { outputs, all })
    }
}

impl Peers {
    /// Compares them with what the chosen driver left. `None` if there are none.
    pub fn against(
        self,
        driver: &Driver,
        device: &Device,
        own: &Finished,
    ) -> Result<Option<Table>> {
        if self.all.is_empty() {
            return Ok(None);
        }
        let first =
            Measurement { device: device.name.clone(), times: own.times, differences: None };
        let mut rows = vec![Row { manifest: driver.manifest.clone(), outcome: Ok(first) }];
        for Peer { manifest, outcome } in self.all {
            let outcome = match outcome {
                Ok((device, times, file)) => {
                    let differences = Some(differences(&self.outputs, &own.buffers, file)?);
                    Ok(Measurement { device, times, differences })
                }
                Err(failure) => Err(failure),
            };
            rows.push(Row { manifest: Some(manifest), outcome });
        }
        Ok(Some(Table { reference: own.times, rows }))
    }
}

/// Of the outputs that are not identical.
fn differences(outputs: &[Output], own: &[Buffer], mut theirs: File) -> Result<Vec<Difference>> {
    theirs.rewind()?;
    let mut differences = Vec::new();
    for output in outputs {
        let ours = own[output.buffer].bytes();
        let mut bytes = memory::zeros(ours.len())?;
        theirs.read_exact(&mut bytes).context("cannot read another driver's results")?;
        differences.extend(Difference::between(output, ours, &bytes));
    }
    Ok(differences)
}
