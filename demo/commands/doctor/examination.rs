//! All that the doctor finds out, before any of it is judged.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use softlane::ExecutableMemory;

use super::probe::{Device, Finding, Loader, Prober};
use super::search::{Candidate, Search};
use crate::commands::manifest;
use crate::variables;

/// The variables that are shown, by how their names start.
const SHOWN_PREFIXES: [&str; 3] = [variables::PREFIX, "VK_", "MESA_VK_"];

pub struct Examination {
    pub own: Own,
    pub variables: Vec<(String, String)>,
    pub loader: Finding<Loader>,
    pub search: Search,
    pub drivers: Vec<Driver>,
    /// What a program is offered, in its order. `None` if there is no loader.
    pub devices: Option<Finding<Vec<Device>>>,
}

/// This copy of Softlane.
pub struct Own {
    /// The library that belongs to this command, if it is there and loads.
    pub library: Result<PathBuf>,
    /// With the settings that are valid.
    pub device: Option<Device>,
    /// Why the driver refuses each of the others.
    pub bad_settings: Vec<String>,
    /// What the policy that this command runs under allows, if that could be found out.
    pub executable_memory: Option<ExecutableMemory>,
}

pub struct Driver {
    pub candidate: Candidate,
    pub library: Option<PathBuf>,
    /// `None` if the driver loads, but there is no loader to list them with.
    pub devices: Result<Option<Vec<Device>>>,
}

impl Examination {
    pub fn new(prober: &Prober) -> Result<Self> {
        let loader = prober.loader()?;
        let search = Search(loader.as_ref().ok().map(|loader| loader.version));
        let examine = |candidate| Driver::new(candidate, prober, loader.is_ok());
        let drivers = search.candidates().into_iter().map(examine).collect::<Result<_>>()?;
        let devices = loader.is_ok().then(|| prober.devices(None)).transpose()?;
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let mut variables: Vec<_> =
            env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        variables.retain(|(name, _)| SHOWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
        variables.sort();
        Ok(Self { own: Own::new(prober)?, variables, loader, search, drivers, devices })
    }

    pub fn offered(&self) -> &[Device] {
        self.devices.iter().flatten().next().map_or(&[], Vec::as_slice)
    }
}

impl Own {
    fn new(prober: &Prober) -> Result<Self> {
        let library =
            manifest::own_library().and_then(|library| match prober.library(&library)? {
                Ok(()) => Ok(library),
                Err(failure) => Err(anyhow!("{} does not load: {failure}", library.display())),
            });
        let is_setting = |name: &OsString| name.to_string_lossy().starts_with(variables::PREFIX);
        let names: Vec<_> = env::vars_os().map(|(name, _)| name).filter(is_setting).collect();
        // The driver stops at the first bad setting, so each is tried without the others.
        let (mut bad_names, mut bad_settings) = (Vec::new(), Vec::new());
        for name in &names {
            let others = Vec::from_iter(names.iter().filter(|other| *other != name));
            if let Err(failure) = prober.own_devices(&others)? {
                bad_names.push(name);
                bad_settings.push(refusal(failure));
            }
        }
        let device = match prober.own_devices(&bad_names)? {
            Ok(devices) => devices.into_iter().next(),
            Err(failure) => {
                bad_settings.push(refusal(failure));
                None
            }
        };
        bad_settings.sort();
        bad_settings.dedup();
        Ok(Self { library, device, bad_settings, executable_memory: softlane::executable_memory() })
    }

    pub fn executable_memory_name(&self) -> Option<&'static str> {
        self.executable_memory.map(|kind| match kind {
            ExecutableMemory::Anonymous => "anonymous",
            ExecutableMemory::Files => "files",
            ExecutableMemory::Denied => "denied",
        })
    }

    /// A part of the driver's description of itself, such as `threads`.
    pub fn detail(&self, name: &str) -> Option<&str> {
        let mut parts = self.device.as_ref()?.driver_info.split("; ");
        parts.find_map(|part| part.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// The driver's own message, if it gave one.
fn refusal(failure: crate::isolate::Failure) -> String {
    let said = failure.last_words.as_deref().and_then(|line| line.split_once("vkCreateInstance: "));
    said.map_or_else(|| failure.to_string(), |(_, message)| message.into())
}

impl Driver {
    fn new(candidate: Candidate, prober: &Prober, has_loader: bool) -> Result<Self> {
        let library = match manifest::library_of(&candidate.manifest) {
            Ok(library) => library,
            Err(error) => return Ok(Self { candidate, library: None, devices: Err(error) }),
        };
        let devices = match prober.library(&library)? {
            Ok(()) if has_loader => prober.devices(Some(&candidate.manifest))?.map(Some),
            loaded => loaded.map(|()| None),
        };
        let devices = devices.map_err(|failure| anyhow!("{failure}"));
        Ok(Self { candidate, library: Some(library), devices })
    }

    pub fn offered(&self) -> &[Device] {
        self.devices.iter().flatten().next().map_or(&[], Vec::as_slice)
    }

    /// One that is broken can only be known by its files' names.
    pub fn is_softlane(&self) -> bool {
        let is_named = |file: &Path| {
            file.file_name().is_some_and(|n| n.to_string_lossy().contains("softlane"))
        };
        self.offered().iter().any(Device::is_softlane)
            || is_named(self.library.as_ref().unwrap_or(&self.candidate.manifest))
    }
}
