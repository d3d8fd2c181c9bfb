//! Judges an examination: why a program would not pick Softlane, and what to do.

use std::env;

use softlane::ExecutableMemory;

use super::examination::{Driver, Examination};
use super::probe::Device;
use super::search;
use crate::variables;

const EXEC: &str = "Run the program as `softlane exec -- PROGRAM`";
const EXPORT: &str = "export VK_DRIVER_FILES=\"$(softlane manifest)\"";
const REINSTALL: &str = "Install Softlane again, from a package or with `make install`";

/// Filters by which newer loaders hide devices. Softlane's ids are 0.
const ID_FILTERS: [&str; 3] =
    ["VK_LOADER_VENDOR_ID_FILTER", "VK_LOADER_DEVICE_ID_FILTER", "VK_LOADER_DRIVER_ID_FILTER"];

/// lavapipe's variables, with ours.
const COUNTERPARTS: [(&str, &str); 2] =
    [("LP_NUM_THREADS", "SOFTLANE_THREADS"), ("LP_NATIVE_VECTOR_WIDTH", "SOFTLANE_SUBGROUP_SIZE")];

pub struct Advice {
    pub finding: String,
    pub remedy: String,
}

fn advice(finding: impl Into<String>, remedy: impl Into<String>) -> Advice {
    Advice { finding: finding.into(), remedy: remedy.into() }
}

/// What keeps a program that takes the first device from running on Softlane.
pub fn problems(found: &Examination) -> Vec<Advice> {
    let refused = |message| advice(message, "Correct or unset it: the driver does not start");
    let mut problems: Vec<_> = found.own.bad_settings.iter().map(refused).collect();
    if let Err(failure) = &found.loader {
        problems.push(advice(
            format!("There is no working Vulkan loader: {failure}"),
            "Install one: libvulkan1 on Debian and Ubuntu, vulkan-loader on Fedora",
        ));
    }
    match found.offered() {
        [first, ..] if first.is_softlane() => {}
        [first, rest @ ..] if rest.iter().any(Device::is_softlane) => problems.push(advice(
            format!("{} is listed before Softlane, and most programs take the first", first.name),
            select_softlane(),
        )),
        _ => problems.extend(why_not_offered(found)),
    }
    problems
}

fn select_softlane() -> String {
    format!("{EXEC}, or for a whole job: {EXPORT}")
}

fn why_not_offered(found: &Examination) -> Vec<Advice> {
    let copies: Vec<_> = found.drivers.iter().filter(|driver| driver.is_softlane()).collect();
    let is_searched = |driver: &&Driver| driver.candidate.hidden_by.is_none();
    if copies.iter().copied().filter(is_searched).any(|driver| driver.devices.is_ok()) {
        return why_hidden_by_others(found);
    }
    let mut reasons = Vec::new();
    for copy in &copies {
        let manifest = copy.candidate.manifest.display();
        if let Some(variable) = copy.candidate.hidden_by {
            let finding = format!("{variable} makes the loader leave out {manifest}");
            reasons.push(advice(finding, format!("Unset {variable}. {}", select_softlane())));
        }
        // A bad setting also keeps it from starting, and has been reported.
        if let (Err(error), []) = (&copy.devices, &found.own.bad_settings[..]) {
            let remedy = format!("Remove or replace that manifest. {}", select_softlane());
            reasons.push(advice(format!("{manifest} does not work: {error:#}"), remedy));
        }
    }
    if copies.is_empty() {
        reasons.push(match found.search.overriding() {
            Some(variable) => advice(
                format!("{variable} is set, and names no manifest of Softlane's"),
                select_softlane(),
            ),
            None => advice(
                "No manifest of Softlane's is in the loader's folders",
                format!(
                    "{}. Installing it under /usr, /usr/local or ~/.local also does",
                    select_softlane()
                ),
            ),
        });
    }
    if let Err(error) = &found.own.library {
        reasons.push(advice(format!("{error:#}"), REINSTALL));
    }
    reasons
}

/// For a copy that the loader finds, and that works alone or cannot be tried for want of a loader.
fn why_hidden_by_others(found: &Examination) -> Vec<Advice> {
    let Some(devices) = &found.devices else { return Vec::new() };
    if let Err(failure) = devices {
        let finding = format!("Another driver or a layer keeps programs from starting: {failure}");
        return vec![advice(finding, format!("Remove what fails above. {}", select_softlane()))];
    }
    let filters = ID_FILTERS.into_iter().filter(|filter| env::var_os(filter).is_some());
    let mut reasons: Vec<_> =
        filters.map(|filter| advice(format!("{filter} hides devices"), "Unset it")).collect();
    reasons.extend(search::settings_file().map(|file| {
        advice(format!("{} can hide drivers and devices", file.display()), "Edit or remove it")
    }));
    if reasons.is_empty() {
        reasons.push(advice(
            "The loader finds Softlane but does not offer its device, perhaps because of a layer",
            "Run `VK_LOADER_DEBUG=all vulkaninfo --summary` for the loader's reasons",
        ));
    }
    reasons
}

/// What may surprise, though programs can still pick Softlane.
pub fn notes(found: &Examination) -> Vec<Advice> {
    let mut notes = Vec::new();
    if found.own.executable_memory == Some(ExecutableMemory::Denied) {
        notes.push(advice(
            "Executable memory is denied, so shaders are interpreted, tens of times more slowly, \
             and those that cannot be are refused",
            "Let the program map a memfd as executable, or set TMPDIR to a folder whose files it may",
        ));
    }
    for (name, _) in &found.variables {
        if name.starts_with(variables::PREFIX) && variables::all().all(|known| known.name != name) {
            let finding = format!("{name} is not a variable of the driver's");
            notes.push(advice(finding, "`man softlane` lists them"));
        }
    }
    for (theirs, ours) in COUNTERPARTS {
        if env::var_os(theirs).is_some() && env::var_os(ours).is_none() {
            notes.push(advice(format!("{theirs} affects only lavapipe"), format!("Use {ours}")));
        }
    }
    notes.extend(found.search.unheeded().map(|variable| {
        advice(format!("This loader is too old to know {variable}"), "Use VK_ICD_FILENAMES")
    }));
    let real_path = |path: &std::path::Path| path.canonicalize().ok();
    let own = found.own.library.as_deref().ok().and_then(real_path);
    for driver in &found.drivers {
        if driver.candidate.hidden_by.is_none()
            && driver.offered().iter().any(Device::is_softlane)
            && let Some(library) = driver.library.as_deref().and_then(real_path)
            && own.as_ref().is_some_and(|own| *own != library)
        {
            let finding = format!("Programs get another copy of Softlane: {}", library.display());
            notes.push(advice(finding, format!("{EXEC} to use this one")));
        }
    }
    notes
}
