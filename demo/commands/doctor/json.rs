//! The doctor's report, for programs.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::advice::Advice;
use super::examination::Driver;
use super::probe::Device;
use super::{Report, dotted, search};

pub fn report(Report { found, programs, problems, notes }: &Report) -> Value {
    let own = &found.own;
    let loader = found.loader.as_ref().ok();
    let programs = programs.iter().map(|it| {
        json!({"program": it.name, "variable": it.variable, "value": it.value, "set": it.is_set})
    });
    let variables = found.variables.iter().map(|(name, value)| (name.clone(), json!(value)));
    json!({
        "picked": problems.is_empty(),
        "version": env!("CARGO_PKG_VERSION"),
        "library": own.library.as_deref().ok().map(path),
        "device": own.device.as_ref().map(|device| &device.name),
        "cpu_features": own.detail("CPU features").map(|list| Vec::from_iter(list.split_whitespace())),
        "threads": own.detail("threads").and_then(|count| count.parse::<u32>().ok()),
        "executable_memory": own.executable_memory_name(),
        "loader": loader.map(|loader| json!({
            "path": loader.path,
            "version": dotted(loader.version),
            "settings_file": search::settings_file().as_deref().map(path),
        })),
        "folders": Value::from_iter(search::folders().iter().map(|folder| path(folder))),
        "drivers": Value::from_iter(found.drivers.iter().map(driver)),
        "devices": devices(found.offered()),
        "variables": Map::from_iter(variables),
        "programs": Value::from_iter(programs),
        "problems": advice(problems),
        "notes": advice(notes),
    })
}

fn driver(driver: &Driver) -> Value {
    json!({
        "manifest": path(&driver.candidate.manifest),
        "named_by": driver.candidate.named_by,
        "hidden_by": driver.candidate.hidden_by,
        "library": driver.library.as_deref().map(path),
        "error": driver.devices.as_ref().err().map(|error| format!("{error:#}")),
        "devices": devices(driver.offered()),
    })
}

fn devices(devices: &[Device]) -> Value {
    devices.iter().map(|device| json!({"name": device.name, "type": device.kind})).collect()
}

fn advice(list: &[Advice]) -> Value {
    list.iter().map(|advice| json!({"finding": advice.finding, "remedy": advice.remedy})).collect()
}

fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}
