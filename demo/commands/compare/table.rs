//! A comparison as text and as JSON.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::Times;
use super::difference::Difference;
use crate::commands::milliseconds;
use crate::printable;

/// Each time's heading, and its name in JSON.
const COLUMNS: [(&str, &str); 3] =
    [("pipeline ms", "compile"), ("first run ms", "run"), ("best run ms", "best_run")];

pub struct Table {
    /// What ratios are taken against.
    pub(super) reference: Times,
    pub(super) rows: Vec<Row>,
}

pub(super) struct Row {
    /// `None` for the driver that is linked in.
    pub manifest: Option<PathBuf>,
    pub outcome: Result<Measurement, String>,
}

pub(super) struct Measurement {
    pub device: String,
    pub times: Times,
    /// `None` for the reference.
    pub differences: Option<Vec<Difference>>,
}

impl Table {
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let headings = COLUMNS.map(|(heading, _)| heading.to_owned());
        let mut lines = vec![("driver".to_owned(), headings, "results".to_owned())];
        lines.extend(self.rows.iter().map(|row| self.cells(row)));
        let name_width = lines.iter().map(|line| line.0.chars().count()).max().unwrap_or(0);
        let width = lines.iter().flat_map(|line| &line.1).map(String::len).max().unwrap_or(0);
        lines.iter().try_for_each(|(name, [compile, first, best], results)| {
            let times = format!("{compile:>width$}  {first:>width$}  {best:>width$}");
            let [name, results] = [name, results].map(printable::name);
            writeln!(out, "{name:name_width$}  {times}  {results}")
        })
    }

    fn cells(&self, row: &Row) -> (String, [String; 3], String) {
        let Measurement { device, times, differences } = match &row.outcome {
            Ok(measurement) => measurement,
            Err(failure) => {
                let name = row.manifest.as_ref().and_then(|manifest| manifest.file_name());
                let name = name.unwrap_or_default().display().to_string();
                return (name, ["-"; 3].map(String::from), format!("failed: {failure}"));
            }
        };
        let times = self.with_ratios(*times).map(|(time, ratio)| match differences {
            Some(_) => format!("{:.3} ({ratio:.2}x)", milliseconds(time)),
            None => format!("{:.3}", milliseconds(time)),
        });
        let describe = |Difference { label, values, differing, largest }: &Difference| {
            format!("{label}: {differing} of {values} differ, by at most {largest:.2e}")
        };
        let results = match differences.as_deref() {
            None => "reference".into(),
            Some([]) => "identical".into(),
            Some(some) => Vec::from_iter(some.iter().map(describe)).join("; "),
        };
        (device.clone(), times, results)
    }

    pub fn json(&self) -> Value {
        self.rows.iter().map(|row| self.json_row(row)).collect()
    }

    fn json_row(&self, row: &Row) -> Value {
        let manifest = row.manifest.as_ref().map(|manifest| manifest.to_string_lossy());
        let mut object = json!({"manifest": manifest, "error": row.outcome.as_ref().err()});
        let Ok(Measurement { device, times, differences }) = &row.outcome else { return object };
        object["device"] = json!(device);
        for ((_, name), (time, ratio)) in COLUMNS.into_iter().zip(self.with_ratios(*times)) {
            object[format!("{name}_ms")] = json!(milliseconds(time));
            object[format!("{name}_ratio")] = json!(ratio);
        }
        let differences = differences.as_deref().unwrap_or_default();
        object["identical"] = json!(differences.is_empty());
        object["differences"] = Value::from_iter(differences.iter().map(|it| {
            let largest = if it.largest.is_finite() { json!(it.largest) } else { json!("inf") };
            json!({"name": it.label, "values": it.values, "differing": it.differing, "largest": largest})
        }));
        object
    }

    /// In the order of [`COLUMNS`].
    fn with_ratios(&self, times: Times) -> [(Duration, f64); 3] {
        let list = |times: Times| [times.compile, times.first_run, times.best_run];
        let (times, reference) = (list(times), list(self.reference));
        std::array::from_fn(|at| (times[at], times[at].div_duration_f64(reference[at])))
    }
}
