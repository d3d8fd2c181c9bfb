//! `SOFTLANE_DUMP`: saves shader modules, and dispatches and draws as scripts that `softlane test` replays.

mod capture;
mod draw;
mod extent;
mod folder;
mod pictures;
mod samplers;
mod script;
mod subgroups;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rspirv::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::pipeline::shader::Stage;
use crate::abi::{Binding, Dispatch, Layout, Resources, Span};
use crate::check::CommandName;
use crate::exec::image::BoundSets;
use crate::raster::{GivenDraw, RenderTarget};
use crate::spirv_parse::{Global, Image, Module, TypeKind};
use capture::Capture;
use draw::CapturedDraw;
pub use folder::Folder;
use script::{Script, Work};

/// How many commands of each pipeline are saved.
const COMMANDS: u32 = 4;

/// Why a command is not saved.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("AmberScript cannot express {0}")]
    Inexpressible(&'static str),
    #[error("it has more than {} MiB of data", capture::MAX_BYTES >> 20)]
    TooLarge,
    #[error("memory that is bound cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("its shader is invalid: {0}")]
    Shader(#[from] crate::spirv_parse::Error),
}

impl Refusal {
    /// Refuses the first obstacle that is there.
    fn if_any<const N: usize>(obstacles: [(bool, &'static str); N]) -> Result<(), Self> {
        obstacles.into_iter().find(|it| it.0).map_or(Ok(()), |it| Err(Self::Inexpressible(it.1)))
    }
}

/// What a script must know of a pipeline.
pub struct Recipe {
    folder: Arc<Folder>,
    stages: Vec<Arc<Stage>>,
    layout: Layout,
    /// How many more of its commands are saved.
    remaining: AtomicU32,
}

/// What the shaders use. Their other descriptors may lead anywhere.
#[derive(Default)]
struct Interface {
    has_addresses: bool,
    /// Whether they read `BaseVertex` or `DrawIndex`.
    sees_draw: bool,
    bindings: Vec<UsedBinding>,
    has_push_constants: bool,
    observes_subgroups: bool,
}

struct UsedBinding {
    set: u32,
    binding: Binding,
    /// Its type in the shader, if it is an image or a texel buffer.
    image: Option<Image>,
}

/// A command that has been saved without its results.
pub struct Dump<'a> {
    recipe: &'a Recipe,
    capture: Capture,
    work: Work,
    labels: Vec<String>,
    name: String,
}

impl Dump<'_> {
    /// Follows the command.
    pub fn add_results(&self) {
        if let Ok(results) = self.capture.results() {
            self.recipe.folder.replace(&self.name, self.script(&results).as_bytes());
        }
    }

    fn script(&self, results: &[(usize, Vec<u8>)]) -> String {
        let Self { recipe, capture, work, labels, .. } = self;
        Script { recipe, capture, work, labels, results }.to_string()
    }
}

impl Recipe {
    pub fn new(folder: Arc<Folder>, stages: Vec<Arc<Stage>>, layout: Layout) -> Self {
        Self { folder, stages, layout, remaining: AtomicU32::new(COMMANDS) }
    }

    /// Whether the next command would be saved.
    pub fn wants_more(&self) -> bool {
        self.remaining.load(Relaxed) > 0
    }

    /// Saves a dispatch before it runs, in case it never ends.
    ///
    /// # Safety
    /// The descriptor sets that `dispatch` has bound must be alive during the call.
    pub unsafe fn save(
        &self,
        name: &CommandName,
        dispatch: &Dispatch,
        base: [u32; 3],
    ) -> Option<Dump<'_>> {
        self.save_with(name, |interface| {
            Refusal::if_any([(base != [0; 3], "a base workgroup")])?;
            // SAFETY: the sets outlive this call.
            let capture = unsafe { capture(interface, &dispatch.resources, Vec::new()) }?;
            Ok((capture, Work::Dispatch(dispatch.group_count)))
        })
    }

    /// The same for a draw, when all that is before it has been painted.
    ///
    /// # Safety
    /// The descriptor sets of `given` must be alive during the call.
    pub unsafe fn save_draw(
        &self,
        name: &CommandName,
        target: &RenderTarget,
        given: &GivenDraw,
        allocations: Span,
    ) -> Option<Dump<'_>> {
        let parameters = &given.parameters;
        if parameters.count == 0 || parameters.instance_count == 0 {
            return None;
        }
        self.save_with(name, |interface| {
            let base = parameters.indices.map_or(parameters.first, |it| it.vertex_offset as u32);
            Refusal::if_any([
                (
                    interface.sees_draw && base | parameters.draw_index != 0,
                    "a base vertex or the index of a draw",
                ),
                (self.stages.iter().any(|it| it.id.stage == "mesh"), "a mesh shader"),
            ])?;
            let draw = CapturedDraw::new(target, given.pipeline.fixed(), given.state, parameters)?;
            // SAFETY: the sets outlive this call.
            let capture = unsafe {
                capture(interface, &given.bindings.resources(allocations), draw.extents())
            }?;
            draw.check(&capture)?;
            Ok((capture, Work::Draw(Box::new(draw))))
        })
    }

    fn save_with(
        &self,
        name: &CommandName,
        take: impl FnOnce(&Interface) -> Result<(Capture, Work), Refusal>,
    ) -> Option<Dump<'_>> {
        self.remaining.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok()?;
        let shader = &self.stages.last()?.id;
        let taken = self.interface().and_then(|it| take(&it)).inspect_err(|refusal| {
            self.remaining.store(0, Relaxed);
            let what = format!("{name}, of shader {shader},");
            folder::warn(format_args!(
                "{} is not saved: {refusal}",
                what.replace(char::is_control, " ")
            ));
        });
        let ((capture, work), labels) =
            (taken.ok()?, name.labels().into_iter().map(Into::into).collect());
        let mut dump = Dump { recipe: self, capture, work, labels, name: String::new() };
        let script = dump.script(&[]);
        dump.name = format!("{}-{}.amber", shader.hash(), folder::name_of(script.as_bytes()));
        self.folder.save(&dump.name, script.as_bytes());
        Some(dump)
    }

    fn interface(&self) -> Result<Interface, Refusal> {
        let mut all = Interface::default();
        for stage in &self.stages {
            let is_odd = |c: char| c == '"' || c.is_control();
            Refusal::if_any([
                (stage.entry_point.contains(is_odd), "its entry point's name"),
                (stage.uses_heaps(), "descriptor heaps"),
            ])?;
            let module = Module::parse(&stage.spirv, &stage.specialization)?;
            let entry = module.entry_point(&stage.entry_point, stage.model)?;
            let globals = module.globals_used_by(entry);
            let used = |global: &&Global| {
                let (set, number) = module.binding_of(global)?;
                let binding = *self.layout.binding(set, number)?;
                Some(UsedBinding { set, binding, image: image_type(&module, global) })
            };
            all.bindings.extend(globals.iter().filter_map(used));
            let addresses = Capability::PhysicalStorageBufferAddresses as u32;
            all.has_addresses |=
                module.binary.declared(Op::Capability).any(|inst| inst.operands[0] == addresses);
            let built_ins = [BuiltIn::BaseVertex, BuiltIn::DrawIndex]
                .map(|it| [Decoration::BuiltIn as u32, it as u32]);
            all.sees_draw |= module
                .binary
                .declared(Op::Decorate)
                .any(|inst| built_ins.iter().any(|it| inst.operands.ends_with(it)));
            all.has_push_constants |=
                globals.iter().any(|it| it.class == StorageClass::PushConstant);
            all.observes_subgroups |= subgroups::are_observed(&module, entry);
        }
        // Several variables may share a binding, of which only one need be the image.
        all.bindings.sort_by_key(|used| (used.set, used.binding.number, used.image.is_none()));
        all.bindings.dedup_by_key(|used| (used.set, used.binding.number));
        Ok(all)
    }
}

/// # Safety
/// The sets in `resources` must be alive during the call.
unsafe fn capture(
    interface: &Interface,
    resources: &Resources,
    others: Vec<extent::Extent>,
) -> Result<Capture, Refusal> {
    // SAFETY: a capture follows descriptors only through the operating system, which refuses a bad address.
    Capture::new(interface, unsafe { BoundSets::new(resources) }, others)
}

fn image_type(module: &Module, global: &Global) -> Option<Image> {
    let mut ty = global.ty;
    loop {
        match module[ty] {
            TypeKind::Array { element, .. } => ty = element,
            TypeKind::Image(image) | TypeKind::SampledImage(image) => return Some(image),
            _ => return None,
        }
    }
}
