//! The report on one entry point, as text or JSON.

use std::io::{Result, Write};
use std::path::Path;

use serde_json::{Value, json};
use softlane::aot::Report;
use softlane::reflect::EntryPoint;

use crate::commands::milliseconds;
use crate::module::list;
use crate::printable;

pub fn text(file: &Path, entry: &EntryPoint, report: &Report, out: &mut dyn Write) -> Result<()> {
    let (file, name) = (printable::name(file.display()), printable::name(&entry.name));
    let (bytes, lanes) = (report.code_bytes, report.lanes);
    writeln!(out, "{file}: {name} ({}): {bytes} bytes of code, {lanes} lanes", entry.stage)?;
    let total = milliseconds(report.stages.iter().map(|stage| stage.1).sum());
    let stages =
        report.stages.iter().map(|&(name, time)| format!("{name} {:.2}", milliseconds(time)));
    writeln!(out, "  {total:.2} ms: {}", list(stages))?;
    for remark in &report.remarks {
        let times =
            if remark.count > 1 { format!(" ({} times)", remark.count) } else { String::new() };
        writeln!(out, "  {}: {}{times}", printable::name(&remark.place), remark.kind)?;
    }
    Ok(())
}

pub fn json(file: &Path, entry: &EntryPoint, report: &Report) -> Value {
    let stages = report.stages.iter().map(|&(name, time)| (name, milliseconds(time)));
    let remarks = report.remarks.iter().map(|remark| {
        json!({"kind": remark.kind.to_string(), "place": remark.place, "count": remark.count})
    });
    json!({
        "file": file.to_string_lossy(),
        "entry_point": entry.name,
        "error": null,
        "code_bytes": report.code_bytes,
        "lanes": report.lanes,
        "stages_ms": Value::from_iter(stages),
        "remarks": Value::from_iter(remarks),
    })
}
