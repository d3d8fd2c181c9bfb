//! A fault in words, and as JSON.

use std::time::Duration;

use serde_json::{Value, json};

use super::origin::{Origin, Origins};
use super::party::{Party, tuple};
use super::probes::{Fault, Verb};
use super::{Kind, ShaderId};
use crate::ir::marks::RayFault;
use crate::spirv_parse::Module;

/// Reports with equal keys are about one place, and are shown as one.
#[derive(PartialEq, Eq, Hash)]
pub struct ReportKey(Kind, Vec<Result<Origin, &'static str>>);

pub struct Report {
    pub what: What,
    pub at: Party,
    pub other: Option<Party>,
    pub index: Vec<i64>,
    pub size: Vec<i64>,
    pub count: u64,
}

pub enum What {
    Fault(Fault),
    /// Within a command. It has the verbs of both parties, as does the next.
    Race([Verb; 2]),
    MissingBarrier([Verb; 2]),
    /// Whether it is the memory that is gone, and not only the buffer or the image.
    Destroyed(Verb, bool),
    /// What the result is, and where the other party puts it.
    Nan(&'static str, String),
}

impl Report {
    pub fn kind(&self) -> Kind {
        match self.what {
            What::Fault(fault) => fault.kind(),
            What::Race(_) | What::MissingBarrier(_) => Kind::Race,
            What::Destroyed(..) => Kind::Destroyed,
            What::Nan(..) => Kind::Nan,
        }
    }

    pub fn parties(&self) -> impl Iterator<Item = &Party> {
        [Some(&self.at), self.other.as_ref()].into_iter().flatten()
    }

    /// The key is the same whichever access of a race came first.
    pub fn key(&self) -> ReportKey {
        let mut places: Vec<_> =
            self.parties().map(|it| it.origin.clone().ok_or(it.command.noun)).collect();
        places.sort();
        ReportKey(self.kind(), places)
    }

    pub fn to_text(&self, number: usize) -> String {
        let (at, kind) = (&self.at, self.kind().name());
        let mut lines = vec![format!("{}: {kind}: {}", at.place(), self.message())];
        lines.extend(at.lines());
        let mut setting = at.setting();
        if let Some(other) = &self.other {
            let others = other.setting();
            lines.extend(
                std::mem::replace(&mut setting, others.clone())
                    .filter(|it| Some(it) != others.as_ref()),
            );
            let place =
                format!("{} {}", if other.origin.is_some() { "at" } else { "by" }, other.place());
            lines.push(match &self.what {
                What::Race([_, verb]) | What::MissingBarrier([_, verb]) => {
                    format!("  the other is {} {place}", noun(*verb))
                }
                _ => format!("  it is written {place}"),
            });
            lines.extend(other.lines());
        }
        lines.extend(setting);
        let times = if self.count == 1 { "time" } else { "times" };
        let pipeline = at.pipeline.as_ref().map(|name| format!("pipeline '{name}', "));
        let pipeline = pipeline.unwrap_or_default();
        lines.push(format!("  {pipeline}{} {times} (report {number})", self.count));
        printable(&lines)
    }

    /// The report as JSON, but for its count, which the log adds.
    pub fn to_json(&self) -> Value {
        let first = [("kind", json!(self.kind().name())), ("message", json!(self.message()))];
        let last = [
            ("index", numbers(&self.index)),
            ("size", numbers(&self.size)),
            ("other", json!(self.other.as_ref().map(Party::to_json))),
        ];
        let own = |(name, value): (&str, Value)| (name.to_owned(), value);
        Value::Object(
            first.map(own).into_iter().chain(self.at.to_json()).chain(last.map(own)).collect(),
        )
    }

    fn message(&self) -> String {
        let [index, size] = [&self.index, &self.size].map(|numbers| tuple(numbers));
        let element = match &self.index[..] {
            [] => String::new(),
            _ => format!(" at index {index} of {size}"),
        };
        let name = self.at.variable();
        let named = if name.starts_with('\'') { format!(" {name}") } else { String::new() };
        let access = |verb| {
            format!("{} {} {name}", noun(verb), if verb == Verb::Read { "of" } else { "to" })
        };
        let fault = match self.what {
            What::Fault(fault) => fault,
            What::Race([verb, _]) => {
                return format!("{}{element} races with another access", access(verb));
            }
            What::MissingBarrier([verb, other]) => {
                let other = noun(other);
                return format!(
                    "{}{element} races with {other} by another command: no barrier is between them",
                    access(verb)
                );
            }
            What::Destroyed(verb, true) => {
                return format!("{}{element} is in memory that has been freed", access(verb));
            }
            What::Destroyed(verb, false) => {
                return format!(
                    "{}{element} is in a buffer or image that has been destroyed",
                    access(verb)
                );
            }
            What::Nan(result, ref target) => {
                return format!("the result is {result}, and reaches {target}{element}");
            }
        };
        match fault {
            Fault::Element(verb) => {
                format!("{} is out of bounds: index {index}, size {size}", access(verb))
            }
            Fault::Bytes(verb) => {
                format!("{} is out of bounds: offset {index}, size {size} bytes", access(verb))
            }
            Fault::Texel(verb) => {
                format!("{} is out of bounds: texel {index}, size {size}", access(verb))
            }
            Fault::Level => {
                format!("{} is out of bounds: level {index} of {size}", access(Verb::Read))
            }
            Fault::Address(verb) if self.size[..] == [0] => {
                format!("{} is through a device address that is null or of no buffer", access(verb))
            }
            Fault::Address(verb) => format!(
                "{} is through a device address outside its buffer: offset {index}, size {size} bytes",
                access(verb)
            ),
            Fault::Descriptor => format!("the descriptor of {name}{element} was never written"),
            Fault::Sampler => format!("the descriptor of the sampler for {name} was never written"),
            Fault::Unwritten => format!("{name} is read{element}, but was never written"),
            Fault::Barrier => {
                format!("only {index} of the workgroup's {size} invocations reach this barrier")
            }
            Fault::Division => format!("integer division by zero: the divisor{named} is 0"),
            Fault::Shift if index.is_empty() => {
                format!("oversized shift: the count{named} is negative or far past {size} bits")
            }
            Fault::Shift => {
                format!("oversized shift: the count{named} is {index}, for {size} bits")
            }
            Fault::Shuffle if index.is_empty() => {
                format!("a value is taken from a lane far outside the subgroup of {size}")
            }
            Fault::Shuffle if self.index >= self.size => {
                format!("a value is taken from lane {index}, but the subgroup has {size} lanes")
            }
            Fault::Shuffle => {
                format!("a value is taken from lane {index} of {size}, which is inactive")
            }
            Fault::Derivative => "a derivative is taken in a quad whose invocations are not all \
                here: one has discarded, returned or gone another way"
                .to_owned(),
            Fault::Ray(RayFault::NotFinite) => {
                "a ray's origin or direction has a NaN or an infinity".to_owned()
            }
            Fault::Ray(RayFault::Interval) => {
                "a ray's least distance is negative, NaN or above its greatest".to_owned()
            }
            Fault::Ray(RayFault::TableIndex) => {
                format!("a shader binding table is read out of bounds: record {index} of {size}")
            }
            Fault::Ray(RayFault::Recursion) => {
                format!("a ray is traced at depth {index}, but the pipeline allows {size}")
            }
        }
    }
}

/// Why the device is lost.
pub fn timeout(at: &Party, limit: Duration) -> String {
    let (place, seconds) = (at.place(), limit.as_secs_f64());
    let mut lines =
        vec![format!("{place}: this loop was still running after {seconds} s (SOFTLANE_TIMEOUT)")];
    lines.extend(at.lines());
    lines.extend(at.setting());
    lines.extend(at.pipeline.iter().map(|name| format!("  pipeline '{name}'")));
    printable(&lines)
}

/// What the watchdog says. It may know the position of a loop, and then also the workgroup.
pub fn still_running(
    shader: &ShaderId,
    time: Duration,
    found: Option<(u32, Option<[u32; 3]>)>,
) -> String {
    let module =
        Module::parse_for_subgroups(&shader.spirv, &shader.specialization, shader.subgroup_size);
    let place = found
        .zip(module.ok())
        .map(|((position, _), module)| Origins::new(&module).at(position).place);
    let rest = format!(
        "has been running for {} s, and goes on. SOFTLANE_TIMEOUT would stop it",
        time.as_secs_f64()
    );
    let mut lines = match place {
        Some(place) => {
            vec![format!("{place}: this loop {rest}"), format!("    | {}", place.text())]
        }
        None => vec![format!("a shader {rest}")],
    };
    let workgroup = found.and_then(|it| it.1).filter(|_| shader.stage == "compute");
    let workgroup = workgroup.map(|it| format!("workgroup {} of ", tuple(&it.map(i64::from))));
    lines.push(format!("  in {}shader {shader}", workgroup.unwrap_or_default()));
    printable(&lines)
}

fn noun(verb: Verb) -> &'static str {
    match verb {
        Verb::Read => "a read",
        Verb::Write => "a write",
        Verb::Access => "an access",
    }
}

fn numbers(numbers: &[i64]) -> Value {
    match numbers {
        [] => Value::Null,
        [one] => json!(one),
        several => json!(several),
    }
}

/// Names and source text must not steer a terminal, nor pass for lines of a report.
pub fn printable(lines: &[String]) -> String {
    let escape = |c: char| match c {
        '\t' => " ".to_owned(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    lines.iter().map(|line| line.chars().map(escape).collect()).collect::<Vec<String>>().join("\n")
}
