//! `SOFTLANE_DUMP`: saves shader modules, and dispatches as scripts that `softlane test` replays.

mod capture;
mod folder;
mod samplers;
mod script;
mod subgroups;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rspirv::spirv::{Capability, ExecutionModel, Op, StorageClass};

use super::pipeline::shader::Stage;
use crate::abi::{Binding, Dispatch, Layout};
use crate::exec::image::BoundSets;
use crate::spirv_parse::{Global, Image, Module, TypeKind};
use capture::Capture;
pub use folder::Folder;
use script::Script;

/// How many dispatches of each pipeline are saved.
const DISPATCHES: u32 = 4;

/// Why a dispatch is not saved.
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

/// What a script must know of a compute pipeline.
pub struct Recipe {
    folder: Arc<Folder>,
    stage: Stage,
    layout: Layout,
    /// How many more of its dispatches are saved.
    remaining: AtomicU32,
}

/// What a shader uses. Its other descriptors may lead anywhere.
struct Interface {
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

/// A dispatch that has been saved without its results.
pub struct Dump<'a> {
    recipe: &'a Recipe,
    capture: Capture,
    groups: [u32; 3],
    name: String,
}

impl Dump<'_> {
    /// Follows the dispatch.
    pub fn add_results(&self) {
        let Self { recipe: Recipe { stage, folder, .. }, capture, groups, name } = self;
        if let Ok(results) = capture.results() {
            let script = Script { stage, capture, groups: *groups, results: &results };
            folder.replace(name, script.to_string().as_bytes());
        }
    }
}

impl Recipe {
    pub fn new(folder: Arc<Folder>, stage: Stage, layout: Layout) -> Self {
        Self { folder, stage, layout, remaining: AtomicU32::new(DISPATCHES) }
    }

    /// Whether the next dispatch would be saved.
    pub fn wants_more(&self) -> bool {
        self.remaining.load(Relaxed) > 0
    }

    /// Saves a dispatch before it runs, in case it never ends.
    ///
    /// # Safety
    /// The descriptor sets that `dispatch` has bound must be alive during the call.
    pub unsafe fn save(&self, dispatch: &Dispatch, base: [u32; 3]) -> Option<Dump<'_>> {
        self.remaining.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok()?;
        let module = folder::name_of(&self.stage.spirv);
        // SAFETY: the sets outlive this call. A capture follows descriptors only through the
        // operating system, which refuses a bad address.
        let sets = unsafe { BoundSets::new(&dispatch.resources) };
        let capture = self.capture(sets, base).inspect_err(|refusal| {
            self.remaining.store(0, Relaxed);
            folder::warn(format_args!("a dispatch of {module}.spv is not saved: {refusal}"));
        });
        let (capture, groups) = (capture.ok()?, dispatch.group_count);
        let script =
            Script { stage: &self.stage, capture: &capture, groups, results: &[] }.to_string();
        let name = format!("{module}-{}.amber", folder::name_of(script.as_bytes()));
        self.folder.save(&name, script.as_bytes());
        Some(Dump { recipe: self, capture, groups, name })
    }

    fn capture(&self, sets: BoundSets, base: [u32; 3]) -> Result<Capture, Refusal> {
        if base != [0; 3] {
            return Err(Refusal::Inexpressible("a base workgroup"));
        }
        if self.stage.entry_point.contains(|c: char| c == '"' || c.is_control()) {
            return Err(Refusal::Inexpressible("its entry point's name"));
        }
        Capture::new(&self.interface()?, sets)
    }

    fn interface(&self) -> Result<Interface, Refusal> {
        let module = Module::parse(&self.stage.spirv, &self.stage.specialization)?;
        let addresses = Capability::PhysicalStorageBufferAddresses as u32;
        if module.binary.declared(Op::Capability).any(|inst| inst.operands[0] == addresses) {
            return Err(Refusal::Inexpressible("buffer device addresses"));
        }
        let entry = module.entry_point(&self.stage.entry_point, ExecutionModel::GLCompute)?;
        let globals = module.globals_used_by(entry);
        let used = |global: &&Global| {
            let (set, number) = module.binding_of(global)?;
            let binding = *self.layout.binding(set, number)?;
            Some(UsedBinding { set, binding, image: image_type(&module, global) })
        };
        let mut bindings: Vec<_> = globals.iter().filter_map(used).collect();
        // Several variables may share a binding, of which only one need be the image.
        bindings.sort_by_key(|used| (used.set, used.binding.number, used.image.is_none()));
        bindings.dedup_by_key(|used| (used.set, used.binding.number));
        let has_push_constants = globals.iter().any(|it| it.class == StorageClass::PushConstant);
        let observes_subgroups = subgroups::are_observed(&module, entry);
        Ok(Interface { bindings, has_push_constants, observes_subgroups })
    }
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
