//! Tells the history of the watched pixel in one pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::check::{Checker, CommandName};
use crate::icd::error::{Error, Result};
use crate::image::format::Format;
use crate::raster::history::{Fact, FragmentId, PixelDraw, PixelLog, Topic};
use crate::raster::{ClearRegion, ClearValue, Pipeline, RenderTarget, ShaderStage, Slot};

pub struct PixelPass {
    pixel: [u32; 2],
    name: Arc<CommandName>,
    target: RenderTarget,
    /// These refer to the log, and flushes refer to them.
    #[expect(clippy::vec_box, reason = "generated code holds their addresses")]
    watched: Vec<Box<PixelDraw<'static>>>,
    log: Box<PixelLog>,
    /// The name and the shaders of each.
    draws: Vec<(Arc<CommandName>, [Option<String>; 2])>,
    /// Each after so many draws.
    clears: Vec<(usize, String)>,
}

/// A fragment, or a triangle that had none.
struct Step {
    primitive: u32,
    /// The sample and the layer, where there are several.
    place: [Option<u32>; 2],
    rejection: Option<&'static str>,
    facts: Vec<Fact>,
}

const VALUES: [(Topic, &str, &str); 3] = [
    (Topic::Input, "input", "inputs"),
    (Topic::Output, "output", "outputs"),
    (Topic::Blended, "attachment", "attachments"),
];

impl PixelPass {
    pub fn new(pixel: [u32; 2], name: Arc<CommandName>, target: &RenderTarget) -> Result<Self> {
        let log =
            Box::new(PixelLog::new().map_err(|error| Error::System("the log of a pixel", error))?);
        let (watched, draws, clears) = Default::default();
        let mut pass = Self { pixel, name, target: target.clone(), watched, log, draws, clears };
        for (slot, attachment) in target.attachments() {
            attachment.clear.inspect(|&value| {
                pass.clear(slot, value, &ClearRegion { area: target.area, layers: 0..1 })
            });
        }
        Ok(pass)
    }

    /// # Safety
    /// What it returns must not be used once this has been dropped.
    pub unsafe fn draw(
        &mut self,
        name: Arc<CommandName>,
        pipeline: &Pipeline,
    ) -> &'static PixelDraw<'static> {
        let shader = |stage| pipeline.kernel_of(stage)?.shader().map(ToString::to_string);
        let shaders = [
            shader(ShaderStage::Vertex).or_else(|| shader(ShaderStage::Mesh)),
            shader(ShaderStage::Fragment),
        ];
        // SAFETY: the log and the draws are boxed, and stay until this is dropped.
        unsafe {
            let log = &*std::ptr::from_ref(&*self.log);
            self.watched.push(Box::new(log.draw(self.pixel, self.draws.len() as u32)));
            self.draws.push((name, shaders));
            &*std::ptr::from_ref(&*self.watched[self.watched.len() - 1])
        }
    }

    pub fn clear(&mut self, slot: Slot, value: ClearValue, region: &ClearRegion) {
        let format = self
            .target
            .attachments()
            .find(|it| it.0 == slot)
            .and_then(|it| Format::of(it.1.surface.format));
        let Some(format) = format.filter(|_| self.is_in(region.area)) else { return };
        let component = |bits: u32| match (format.is_integer(), format.is_signed()) {
            (false, _) => format!("{:?}", f32::from_bits(bits)),
            (true, true) => bits.cast_signed().to_string(),
            (true, false) => bits.to_string(),
        };
        let (name, count) = match slot {
            Slot::Color(number) => (format!("attachment {number}"), 4),
            Slot::Depth => ("depth".into(), 1),
            Slot::Stencil => ("stencil".into(), 1),
        };
        let value = tuple(value[..count].iter().map(|&bits| component(bits)).collect());
        self.clears.push((self.draws.len(), format!("{name} is cleared to {value}")));
    }

    /// Its draws must have ended.
    pub fn report(&self, checker: &Checker) {
        let ([x, y], (mut steps, is_whole)) = (self.pixel, self.steps());
        if !self.is_in(self.target.area) || steps.is_empty() && self.clears.is_empty() {
            return;
        }
        // The second has no numbers of commands, so that a frame which repeats is told once.
        let (mut lines, mut essence, mut draws) =
            (vec![format!("pixel ({x}, {y}) in {}", self.name)], Vec::new(), Vec::new());
        let mut clears = self.clears.iter().peekable();
        for number in 0..=self.draws.len() {
            lines.extend(
                std::iter::from_fn(|| clears.next_if(|it| it.0 == number))
                    .map(|it| format!("  {}", it.1)),
            );
            let Some((steps, (name, shaders))) =
                steps.remove(&(number as u32)).zip(self.draws.get(number))
            else {
                continue;
            };
            let shaders = Vec::from_iter(shaders.iter().flatten().cloned());
            lines.push(format!("  {name}, with {}", shaders.join(" and ")));
            let told = Vec::from_iter(steps.iter().flat_map(Step::lines));
            essence.push((name.labels().join("\0"), shaders.clone(), told.clone()));
            lines.extend(told);
            let fragments = Vec::from_iter(steps.iter().map(Step::to_json));
            draws.push(json!({"command": name.without_labels(), "labels": name.labels(), "shaders": shaders, "fragments": fragments}));
        }
        lines.extend((!is_whole).then(|| "  the rest is left out, since it is too long".into()));
        let record = json!({
            "kind": "pixel", "pixel": self.pixel, "command": self.name.without_labels(), "labels": self.name.labels(),
            "clears": Vec::from_iter(self.clears.iter().map(|it| &it.1)), "draws": draws,
        });
        checker.tell(&(self.name.labels(), &self.clears, essence), &lines, record);
    }

    fn is_in(&self, ash::vk::Rect2D { offset, extent }: ash::vk::Rect2D) -> bool {
        let [x, y] = self.pixel;
        x.wrapping_sub(offset.x as u32) < extent.width
            && y.wrapping_sub(offset.y as u32) < extent.height
    }

    /// By draw. Also returns whether the log had room for all.
    fn steps(&self) -> (BTreeMap<u32, Vec<Step>>, bool) {
        let (mut by_draw, mut places) = (BTreeMap::<_, Vec<Step>>::new(), FxHashMap::default());
        let has_samples = self.target.attachments().any(|(_, it)| it.surface.samples > 1);
        let has_layers = self.target.layers > 1 || self.target.view_mask != 0;
        let (mut records, is_whole) = self.log.records();
        // Threads share out the layers.
        records.sort_by_key(|(id, _)| id.layer);
        for (id @ FragmentId { draw, primitive, layer, sample, .. }, facts) in records {
            let (steps, place) = (
                by_draw.entry(draw).or_default(),
                [has_samples.then_some(sample), has_layers.then_some(layer)],
            );
            let at = *places.entry(id).or_insert_with(|| {
                steps.push(Step { primitive, place, rejection: None, facts: Vec::new() });
                steps.len() - 1
            });
            steps[at].facts.extend(facts);
        }
        let mut rejections = self.log.rejections();
        rejections.sort_by_key(|(_, it)| it.primitive);
        for (draw, it) in rejections {
            let steps = by_draw.entry(draw).or_default();
            let step = Step {
                primitive: it.primitive,
                place: [None; 2],
                rejection: Some(it.reason),
                facts: Vec::new(),
            };
            steps.insert(steps.partition_point(|other| other.primitive <= it.primitive), step);
        }
        (by_draw, is_whole)
    }
}

impl Step {
    fn rejection(&self) -> Option<&'static str> {
        let reasons = [
            (Topic::IsDiscarded, true, "a discard"),
            (Topic::IsInSampleMask, false, "the sample mask, or alpha to coverage"),
            (Topic::IsInDepthBounds, false, "the depth bounds test"),
            (Topic::PassesStencil, false, "the stencil test"),
            (Topic::PassesDepth, false, "the depth test"),
        ];
        let applies = |&(topic, when, _): &_| {
            self.facts.iter().any(|it| it.is_about(topic) && it.holds() == when)
        };
        self.rejection.or(reasons.into_iter().find(applies).map(|it| it.2))
    }

    /// By location or attachment. A component that is missing is `None`.
    fn values(&self, topic: Topic) -> BTreeMap<u8, Vec<Option<String>>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        let is_void = match topic {
            Topic::Blended => self.rejection().is_some(),
            Topic::Output => {
                self.facts.iter().any(|it| it.is_about(Topic::IsDiscarded) && it.holds())
            }
            _ => false,
        };
        for fact in self.facts.iter().filter(|it| it.is_about(topic) && !is_void) {
            let (components, at) = (all.entry(fact.slot).or_default(), usize::from(fact.component));
            components.resize(components.len().max(at + 1), None);
            components[at] = Some(fact.value());
        }
        all
    }

    /// The fragment's own, and what it is tested against.
    fn tested(&self, topic: Topic) -> Option<[String; 2]> {
        self.values(topic).remove(&0)?.into_iter().flatten().collect::<Vec<_>>().try_into().ok()
    }

    fn lines(&self) -> Vec<String> {
        let places = ["sample", "layer"].into_iter().zip(self.place);
        let place: String =
            places.filter_map(|(name, it)| Some(format!(", {name} {}", it?))).collect();
        let verdict =
            self.rejection().map_or("passes".into(), |reason| format!("rejected by {reason}"));
        let mut lines = vec![format!("    primitive {}{place}: {verdict}", self.primitive)];
        for (topic, name) in [(Topic::Depth, "depth"), (Topic::Stencil, "stencil")] {
            lines.extend(
                self.tested(topic)
                    .map(|[own, stored]| format!("      {name} {own}, against {stored}")),
            );
        }
        for (topic, name, _) in VALUES {
            let verb = if topic == Topic::Blended { "becomes" } else { "is" };
            lines.extend(self.values(topic).into_iter().map(|(slot, components)| {
                let components = components.into_iter().map(|it| it.unwrap_or("_".into()));
                format!("      {name} {slot} {verb} {}", tuple(components.collect()))
            }));
        }
        lines
    }

    fn to_json(&self) -> Value {
        // JSON has no NaN and no infinity, so those stay text.
        let number = |text: String| text.parse().map_or(Value::String(text), Value::Number);
        let tested = |topic| self.tested(topic).map(|pair| pair.map(number));
        let mut object = json!({
            "primitive": self.primitive, "sample": self.place[0], "layer": self.place[1], "rejection": self.rejection(),
            "depth": tested(Topic::Depth), "stencil": tested(Topic::Stencil),
        });
        for (topic, _, field) in VALUES {
            let entry = |(slot, all): (u8, Vec<Option<String>>)| {
                (slot.to_string(), Value::from_iter(all.into_iter().map(|it| it.map(number))))
            };
            object[field] = Value::Object(self.values(topic).into_iter().map(entry).collect());
        }
        object
    }
}

fn tuple(components: Vec<String>) -> String {
    if components.len() > 1 { format!("({})", components.join(", ")) } else { components.concat() }
}
