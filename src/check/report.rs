//! A finding in words, and as JSON.

use std::array;
use std::time::Duration;

use serde_json::{Value, json};

use super::monitor::{Finding, Witness};
use super::origin::Origin;
use super::probes::{Action, CheckedStage, Fault, Site, Verb};
use super::{Kind, Probes};
use crate::ir::marks::RayFault;

/// Reports with equal keys are about one place, and are shown as one.
#[derive(PartialEq, Eq, Hash)]
pub struct ReportKey(Kind, Vec<Origin>);

pub struct Report<'a> {
    pub count: u64,
    finding: &'a Finding,
    at: Invocation<'a>,
    other: Option<Invocation<'a>>,
    pipeline: Option<String>,
}

impl<'a> Report<'a> {
    pub fn new(probes: &'a Probes, finding: &'a Finding) -> Self {
        Self {
            count: finding.count,
            finding,
            at: Invocation::new(probes, finding.witness),
            other: finding.other.map(|other| Invocation::new(probes, other)),
            pipeline: probes.pipeline_name.lock().unwrap().clone(),
        }
    }

    pub fn kind(&self) -> Kind {
        self.fault().map_or(Kind::Race, Fault::kind)
    }

    /// The key is the same whichever access of a race came first.
    pub fn key(&self) -> ReportKey {
        let sides = [Some(&self.at), self.other.as_ref()].into_iter().flatten();
        let mut origins: Vec<_> = sides.map(|side| side.site.origin.clone()).collect();
        origins.sort();
        ReportKey(self.kind(), origins)
    }

    pub fn to_text(&self, number: usize) -> String {
        let (place, kind) = (&self.at.site.origin.place, self.kind().name());
        let mut lines = vec![format!("{place}: {kind}: {}", self.message())];
        lines.extend(self.at.lines());
        if let Some(other) = &self.other {
            let (verb, place) = (noun(other.verb()), &other.site.origin.place);
            lines.push(format!("  the other is {verb} at {place}"));
            lines.extend(other.lines());
        }
        let times = match self.count {
            1 => "1 time".to_owned(),
            count => format!("{count} times"),
        };
        lines.push(format!("  {}, {times} (report {number})", pipeline(&self.pipeline)));
        printable(&lines)
    }

    /// The report as JSON, but for its count, which the log adds.
    pub fn to_json(&self) -> Value {
        let mut object = json!({"kind": self.kind().name(), "message": self.message()});
        let more = json!({
            "index": numbers(&self.index()),
            "size": numbers(&self.size()),
            "pipeline": self.pipeline,
            "other": self.other.as_ref().map(Invocation::to_json),
        });
        for part in [self.at.to_json(), more] {
            if let (Value::Object(object), Value::Object(part)) = (&mut object, part) {
                object.extend(part);
            }
        }
        object
    }

    fn fault(&self) -> Option<Fault> {
        match self.at.site.action {
            Action::Report(fault, _) | Action::Taint(fault, _) => Some(fault),
            _ => None,
        }
    }

    /// An index past 2^31 is nearly always a negative one.
    fn index(&self) -> Vec<i64> {
        let is_offset = matches!(self.fault(), Some(Fault::Bytes(_) | Fault::Address(_)));
        let number = |&index: &u32| if is_offset { index.into() } else { (index as i32).into() };
        self.finding.index.iter().map(number).collect()
    }

    fn size(&self) -> Vec<i64> {
        self.finding.size.iter().map(|&size| size.into()).collect()
    }

    fn message(&self) -> String {
        let variable = self.at.site.origin.variable.as_ref().map(|name| format!("'{name}'"));
        let [index, size] = [self.index(), self.size()].map(|numbers| tuple(&numbers));
        let element = match &self.finding.index[..] {
            [] => String::new(),
            _ => format!(" at index {index} of {size}"),
        };
        let named = variable.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let name = variable.as_deref().unwrap_or("memory");
        let access = |verb| {
            format!("{} {} {name}", noun(verb), if verb == Verb::Read { "of" } else { "to" })
        };
        let Some(fault) = self.fault() else {
            return format!("{}{element} races with another access", access(self.at.verb()));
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
            Fault::Address(verb) if self.finding.size[..] == [0] => {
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
            Fault::Shuffle if self.finding.index >= self.finding.size => {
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
            Fault::Nan => "the result is the invocation's first NaN".to_owned(),
            Fault::Infinity => "the result is the invocation's first infinity".to_owned(),
        }
    }
}

/// Why the device is lost.
pub fn timeout(probes: &Probes, witness: Witness, limit: Duration) -> String {
    let at = Invocation::new(probes, witness);
    let (place, seconds) = (&at.site.origin.place, limit.as_secs_f64());
    let mut lines =
        vec![format!("{place}: this loop was still running after {seconds} s (SOFTLANE_TIMEOUT)")];
    lines.extend(at.lines());
    lines.push(format!("  {}", pipeline(&probes.pipeline_name.lock().unwrap())));
    printable(&lines)
}

/// A witness, in the terms of its stage.
struct Invocation<'a> {
    site: &'a Site,
    /// `LocalInvocationId`, `VertexIndex`, the pixel, or `PrimitiveId` and any `InvocationId`.
    id: Vec<i64>,
    workgroup: Option<[i64; 3]>,
    /// `GlobalInvocationId`.
    global: Option<[i64; 3]>,
    instance: Option<u32>,
}

impl<'a> Invocation<'a> {
    fn new(probes: &'a Probes, Witness { site, identity }: Witness) -> Self {
        let site = &probes.sites[site as usize];
        let [x, y, z, index] = identity.map(i64::from);
        let plain = |id, instance| Self { site, id, workgroup: None, global: None, instance };
        match site.stage {
            CheckedStage::Vertex => plain(vec![y], Some(identity[0])),
            CheckedStage::Ray => plain(vec![x, y, z], None),
            CheckedStage::Mesh => Self { workgroup: Some([x, y, z]), ..plain(vec![index], None) },
            CheckedStage::Evaluation => plain(vec![x], None),
            CheckedStage::Control | CheckedStage::Geometry | CheckedStage::Fragment => {
                plain(vec![x, y], None)
            }
            CheckedStage::Compute => {
                let (group, size) = ([x, y, z], probes.workgroup_size.map(i64::from));
                let id =
                    vec![index % size[0], index / size[0] % size[1], index / (size[0] * size[1])];
                let global = Some(array::from_fn(|axis| group[axis] * size[axis] + id[axis]));
                Self { workgroup: Some(group), global, ..plain(id, None) }
            }
        }
    }

    fn verb(&self) -> Verb {
        if let Action::Watch(watch) = &self.site.action { watch.verb() } else { Verb::Access }
    }

    fn lines(&self) -> [String; 2] {
        let id = tuple(&self.id);
        let who = match (self.workgroup.zip(self.global), self.instance) {
            (Some((workgroup, global)), _) => {
                let (workgroup, global) = (tuple(&workgroup), tuple(&global));
                format!("invocation {id} of workgroup {workgroup}, global {global}")
            }
            (None, Some(instance)) => format!("vertex {id} of instance {instance}"),
            (None, None) => match (self.site.stage, &self.id[..]) {
                (CheckedStage::Control, [patch, own]) => {
                    format!("invocation {own} of patch {patch}")
                }
                (CheckedStage::Evaluation, _) => format!("a vertex of patch {id}"),
                (CheckedStage::Geometry, [primitive, own]) => {
                    format!("invocation {own} of primitive {primitive}")
                }
                (CheckedStage::Mesh, _) => {
                    format!(
                        "invocation {id} of workgroup {}",
                        tuple(&self.workgroup.unwrap_or_default())
                    )
                }
                (CheckedStage::Ray, _) => format!("the launch's invocation {id}"),
                _ => format!("the fragment at {id}"),
            },
        };
        [format!("    | {}", self.site.origin.place.text()), format!("  in {who}")]
    }

    fn to_json(&self) -> Value {
        let Origin { place, variable } = &self.site.origin;
        let (file, line) = place.file_and_line().unzip();
        json!({
            "file": file,
            "line": line,
            "text": place.text(),
            "variable": variable,
            "stage": format!("{:?}", self.site.stage).to_lowercase(),
            "invocation": self.id,
            "workgroup": self.workgroup,
            "instance": self.instance,
        })
    }
}

fn noun(verb: Verb) -> &'static str {
    match verb {
        Verb::Read => "a read",
        Verb::Write => "a write",
        Verb::Access => "an access",
    }
}

fn pipeline(name: &Option<String>) -> String {
    name.as_ref().map_or("an unnamed pipeline".into(), |name| format!("pipeline '{name}'"))
}

fn tuple(numbers: &[i64]) -> String {
    let list = numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    if numbers.len() > 1 { format!("({list})") } else { list }
}

fn numbers(numbers: &[i64]) -> Value {
    match numbers {
        [] => Value::Null,
        [one] => json!(one),
        several => json!(several),
    }
}

/// Names and source text must not steer a terminal, nor pass for lines of a report.
fn printable(lines: &[String]) -> String {
    let escape = |c: char| match c {
        '\t' => " ".to_owned(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    lines.iter().map(|line| line.chars().map(escape).collect()).collect::<Vec<String>>().join("\n")
}
