//! The costliest entries of a profile, as text.

use std::io::{Result, Write};

use softlane::profile::{Line, Part, Report, Row, Shader, Times};

use crate::printable;

/// What takes less than this part of the whole is left out.
const LEAST_SHARE: f64 = 0.002;
const LEAST_LINE_SHARE: f64 = 0.02;
const MAX_NAME_CHARS: usize = 100;

struct Table<'a> {
    out: &'a mut dyn Write,
    total_ms: f64,
    top: usize,
}

pub fn write(report: &Report, top: usize, out: &mut dyn Write) -> Result<()> {
    let mut table = Table { out, total_ms: report.times.cpu_ms, top };
    table.parts(report)?;
    if report.processes.len() > 1 {
        writeln!(table.out, "\n    CPU ms      %  Processes")?;
        for process in report.processes.iter().take(top) {
            let share = table.share(process.cpu_ms);
            writeln!(table.out, "{share}  {} ({})", shown(&process.name), process.id)?;
        }
    }
    table.rows("Labels", &report.labels)?;
    table.rows("Pipelines", &report.pipelines)?;
    table.rows("Dispatches", &report.dispatches)?;
    table.rows("Passes", &report.passes)?;
    table.rows("Draws", &report.draws)?;
    table.rows("Transfers", &report.transfers)?;
    table.shaders(&report.shaders)?;
    if report.processes.iter().any(|process| process.lacks_details) {
        writeln!(table.out, "\nThere was no room for all the commands and labels.")?;
    }
    Ok(())
}

impl Table<'_> {
    fn parts(&mut self, report: &Report) -> Result<()> {
        writeln!(self.out, "    CPU ms      %  Softlane's time, on all threads")?;
        for (part, &time) in &report.times.parts_ms {
            writeln!(self.out, "{}  {}", self.share(time), part.description())?;
        }
        writeln!(self.out, "{}  in all", self.share(self.total_ms))?;
        writeln!(self.out, "Threads waited {:.1} ms for LLVM.", report.waiting_ms)
    }

    fn rows(&mut self, title: &str, rows: &[Row]) -> Result<()> {
        let count = self.count_shown(rows.iter().map(|row| &row.times));
        if count == 0 {
            return Ok(());
        }
        let title = of_all(title, count, rows.len());
        writeln!(self.out, "\n    CPU ms      %    shaders     runs  {title}")?;
        for Row { name, label, pipeline, size, runs, times, .. } in &rows[..count] {
            let mut text = shown(name);
            if !size.is_empty() {
                text +=
                    &format!(" ({})", Vec::from_iter(size.iter().map(u32::to_string)).join("x"));
            }
            text.extend(pipeline.iter().map(|it| format!(": {}", shown(it))));
            text.extend(label.iter().map(|it| format!(" [{}]", shown(it))));
            let (share, running) = (self.share(times.cpu_ms), times.running_ms());
            writeln!(self.out, "{share} {running:10.1} {runs:8}  {text}")?;
        }
        Ok(())
    }

    fn shaders(&mut self, shaders: &[Shader]) -> Result<()> {
        let count = self.count_shown(shaders.iter().map(|shader| &shader.times));
        if count == 0 {
            return Ok(());
        }
        let title = of_all("Shaders", count, shaders.len());
        writeln!(
            self.out,
            "\n    CPU ms      %    running     LLVM  {title}, with estimates by line"
        )?;
        for Shader { name, pipeline, times, lines, samples, samples_cut_short, .. } in
            &shaders[..count]
        {
            let (share, running) = (self.share(times.cpu_ms), times.running_ms());
            let llvm = times.parts_ms.get(&Part::Llvm).unwrap_or(&0.0);
            let user = pipeline.as_ref().filter(|pipeline| !pipeline.contains(name));
            let user = user.map(|it| format!(" in {}", shown(it))).unwrap_or_default();
            writeln!(self.out, "{share} {running:10.1} {llvm:8.1}  {}{user}", shown(name))?;
            if *samples > 0 && samples == samples_cut_short {
                writeln!(self.out, "{:41}(no workgroup was followed to its end)", "")?;
            }
            let is_large = |(at, line): &(usize, &Line)| {
                *at == 0 || line.estimated_ms >= LEAST_LINE_SHARE * running
            };
            for (_, line) in lines.iter().enumerate().take(self.top.div_ceil(2)).filter(is_large) {
                writeln!(self.out, "{:28.1} {:8}    {}", line.estimated_ms, "", describe(line))?;
            }
        }
        Ok(())
    }

    fn count_shown<'t>(&self, times: impl Iterator<Item = &'t Times>) -> usize {
        times.take(self.top).filter(|times| times.cpu_ms >= LEAST_SHARE * self.total_ms).count()
    }

    fn share(&self, milliseconds: f64) -> String {
        let percent = 100.0 * milliseconds / self.total_ms.max(f64::MIN_POSITIVE);
        format!("{milliseconds:10.1} {percent:6.1}")
    }
}

fn describe(line: &Line) -> String {
    let mut text = format!("{}: {:.0}% of lanes", shown(&line.place), 100.0 * line.busy_lanes);
    text.extend(line.gathers.then_some(", gather"));
    text.extend(line.scatters.then_some(", scatter"));
    text.extend(line.text.iter().map(|source| format!(" | {}", shown(source))));
    text
}

fn of_all(title: &str, count: usize, all: usize) -> String {
    if count < all { format!("{title} ({count} of {all})") } else { title.into() }
}

/// A long name loses its middle, since labels and paths differ at their ends.
fn shown(name: &str) -> String {
    let chars = Vec::from_iter(name.chars());
    if chars.len() <= MAX_NAME_CHARS {
        return printable::name(name);
    }
    let (start, end) = (&chars[..MAX_NAME_CHARS / 2], &chars[chars.len() - MAX_NAME_CHARS / 2..]);
    printable::name(String::from_iter(start.iter().chain(&['…']).chain(end)))
}
