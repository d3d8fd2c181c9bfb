//! One side of a report: a command and, if a shader is at work, its line and invocation.

use std::array;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::origin::Origin;
use super::probes::CheckedStage;
use super::{CommandName, Probes, ShaderId};

#[derive(Clone, Default)]
pub struct Party {
    pub command: Arc<CommandName>,
    pub origin: Option<Origin>,
    pub shader: Option<Arc<ShaderId>>,
    pub pipeline: Option<String>,
    stage: Option<CheckedStage>,
    invocation: Option<Invocation>,
}

/// The built-ins that tell an invocation from others, in the terms of its stage.
#[derive(Clone, Default)]
struct Invocation {
    /// `LocalInvocationId`, `VertexIndex`, the pixel, or `PrimitiveId` and any `InvocationId`.
    id: Vec<i64>,
    workgroup: Option<[i64; 3]>,
    instance: Option<u32>,
    in_words: String,
}

impl Party {
    pub fn of_command(command: &Arc<CommandName>) -> Self {
        Self { command: command.clone(), ..Self::default() }
    }

    /// The site's [`CheckedStage`] says which built-ins the `identity` has.
    pub fn of_site(
        command: &Arc<CommandName>,
        probes: &Probes,
        site: u32,
        identity: Option<[u32; 4]>,
    ) -> Self {
        let (site, names) = (&probes.sites[site as usize], probes.names.lock().unwrap());
        let shader = names.shaders.iter().find(|(stage, _)| *stage == site.stage);
        Self {
            command: command.clone(),
            origin: Some(site.origin.clone()),
            shader: shader.map(|(_, shader)| shader.clone()),
            pipeline: names.pipeline.clone(),
            stage: Some(site.stage),
            invocation: identity.map(|it| Invocation::new(site.stage, it, probes.workgroup_size)),
        }
    }

    /// Its line, or else its command.
    pub fn place(&self) -> String {
        self.origin.as_ref().map_or_else(|| self.command.to_string(), |it| it.place.to_string())
    }

    /// Its variable in quotes, or else "memory".
    pub fn variable(&self) -> String {
        let name = self.origin.as_ref().and_then(|origin| origin.variable.as_ref());
        name.map_or("memory".into(), |name| format!("'{name}'"))
    }

    /// The text of its line, and its invocation.
    pub fn lines(&self) -> Vec<String> {
        let text = self.origin.iter().map(|origin| format!("    | {}", origin.place.text()));
        text.chain(self.invocation.iter().map(|it| format!("  in {}", it.in_words))).collect()
    }

    /// Its shader and its command.
    pub fn setting(&self) -> Option<String> {
        let shader = self.shader.as_ref().filter(|_| self.origin.is_some())?;
        Some(format!("  of shader {shader}, in {}", self.command))
    }

    pub fn to_json(&self) -> Map<String, Value> {
        let (origin, invocation) = (self.origin.as_ref(), self.invocation.as_ref());
        let (file, line) = origin.and_then(|it| it.place.file_and_line()).unzip();
        let stage = self.stage.map(|stage| format!("{stage:?}").to_lowercase());
        let fields = [
            ("file", json!(file)),
            ("line", json!(line)),
            ("text", json!(origin.map(|it| it.place.text()))),
            ("variable", json!(origin.map(|it| &it.variable))),
            ("stage", json!(stage)),
            ("invocation", json!(invocation.map(|it| &it.id))),
            ("workgroup", json!(invocation.map(|it| it.workgroup))),
            ("instance", json!(invocation.map(|it| it.instance))),
            ("shader", json!(self.shader.as_ref().map(ToString::to_string))),
            ("pipeline", json!(self.pipeline)),
            ("command", json!(self.command.without_labels())),
            ("labels", json!(self.command.labels())),
        ];
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

impl Invocation {
    fn new(stage: CheckedStage, identity: [u32; 4], workgroup_size: [u32; 3]) -> Self {
        use CheckedStage::*;
        let [x, y, z, index] = identity.map(i64::from);
        let plain = |id, in_words| Self { id, in_words, ..Self::default() };
        let group = [x, y, z];
        let in_group = |id: Vec<i64>, rest: String| {
            let in_words =
                format!("invocation {} of workgroup {}{rest}", tuple(&id), tuple(&group));
            Self { workgroup: Some(group), ..plain(id, in_words) }
        };
        match stage {
            Vertex => Self {
                instance: Some(identity[0]),
                ..plain(vec![y], format!("vertex {y} of instance {x}"))
            },
            Control => plain(vec![x, y], format!("invocation {y} of patch {x}")),
            Evaluation => plain(vec![x], format!("a vertex of patch {x}")),
            Geometry => plain(vec![x, y], format!("invocation {y} of primitive {x}")),
            Fragment => plain(vec![x, y], format!("the fragment at ({x}, {y})")),
            Ray => plain(vec![x, y, z], format!("the launch's invocation {}", tuple(&group))),
            Task | Mesh => in_group(vec![index], String::new()),
            Compute => {
                let size = workgroup_size.map(i64::from);
                let id = [index % size[0], index / size[0] % size[1], index / (size[0] * size[1])];
                let global: [_; 3] = array::from_fn(|axis| group[axis] * size[axis] + id[axis]);
                in_group(id.into(), format!(", global {}", tuple(&global)))
            }
        }
    }
}

pub fn tuple(numbers: &[i64]) -> String {
    let list = numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    if numbers.len() > 1 { format!("({list})") } else { list }
}
