//! The doctor's report, for people.

use std::io::{self, Write};

use super::advice::Advice;
use super::examination::{Driver, Examination};
use super::{Report, search};

pub fn print(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let found = &report.found;
    print_softlane(found, out)?;
    print_loader(found, out)?;
    section("Drivers", found.drivers.iter().flat_map(describe_driver), out)?;
    let devices = match &found.devices {
        Some(Err(failure)) => vec![format!("none: {failure}")],
        _ => found.offered().iter().map(|it| format!("{} [{}]", it.name, it.kind)).collect(),
    };
    section("Devices, in the order that programs see them", devices, out)?;
    let variables = found.variables.iter().map(|(name, value)| format!("{name}={value}"));
    section("Variables", variables, out)?;
    let programs = report.programs.iter().map(|program| {
        let state = if program.is_set { "set" } else { "not set" };
        format!("{}: {}={} ({state})", program.name, program.variable, program.value)
    });
    section("Programs that need a variable; `softlane exec` sets them", programs, out)?;
    for (title, list) in [("Notes", &report.notes), ("Problems", &report.problems)] {
        let lines = |it: &Advice| [format!("- {}.", it.finding), format!("  {}", it.remedy)];
        if !list.is_empty() {
            section(title, list.iter().flat_map(lines), out)?;
        }
    }
    let verdict = if report.problems.is_empty() { "will" } else { "would not" };
    writeln!(out, "A program that takes the first device {verdict} run on Softlane.")
}

fn print_softlane(found: &Examination, out: &mut dyn Write) -> io::Result<()> {
    let own = &found.own;
    let library = match &own.library {
        Ok(library) => library.display().to_string(),
        Err(error) => format!("{error:#}"),
    };
    let lines = [
        ("Library", Some(library.as_str())),
        ("Device", own.device.as_ref().map(|device| device.name.as_str())),
        ("CPU features", own.detail("CPU features")),
        ("Threads", own.detail("threads")),
        ("Executable memory", own.executable_memory_name()),
    ];
    let lines = lines.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?)));
    section(concat!("Softlane ", env!("CARGO_PKG_VERSION")), lines, out)
}

fn print_loader(found: &Examination, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = vec![match &found.loader {
        Ok(loader) => format!("{}, version {}", loader.path, super::dotted(loader.version)),
        Err(failure) => format!("none: {failure}"),
    }];
    lines.extend(search::settings_file().map(|file| format!("Settings: {}", file.display())));
    lines.push(match found.search.overriding() {
        Some(variable) => format!("Folders of manifests, which {variable} replaces:"),
        None => "Folders of manifests:".into(),
    });
    lines.extend(search::folders().iter().map(|folder| format!("  {}", folder.display())));
    section("Vulkan loader", lines, out)
}

fn describe_driver(driver: &Driver) -> Vec<String> {
    let candidate = &driver.candidate;
    let source = candidate.named_by.map(|variable| format!(" (from {variable})"));
    let hidden = candidate.hidden_by.map(|variable| format!(", left out because of {variable}"));
    let (source, hidden) = (source.unwrap_or_default(), hidden.unwrap_or_default());
    let names = Vec::from_iter(driver.offered().iter().map(|device| device.name.as_str()));
    let state = match &driver.devices {
        Err(error) => format!("fails: {error:#}"),
        Ok(None) => "loads".into(),
        Ok(Some(_)) if names.is_empty() => "loads, and finds no device".into(),
        Ok(Some(_)) => format!("loads, and offers {}", names.join(", ")),
    };
    let library = driver.library.as_ref().map(|library| format!("{} ", library.display()));
    vec![
        format!("{}{source}{hidden}", candidate.manifest.display()),
        format!("  {}{state}", library.unwrap_or_default()),
    ]
}

fn section(
    title: &str,
    lines: impl IntoIterator<Item = String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let lines = Vec::from_iter(lines);
    let body = if lines.is_empty() { "none".into() } else { lines.join("\n  ") };
    writeln!(out, "{title}\n  {body}\n")
}
