//! What the pipelines of a device have in common: translated shaders, and kernels.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::code::outputs::VertexLayout;
use super::code::{self, StageSource};
use super::{Shader, ShaderStage};
use crate::check::Sites;
use crate::exec::compile::cache::Key;
use crate::exec::compile::passes::simplify;
use crate::exec::compile::verified;
use crate::exec::{CompileError, SharedKernels};
use crate::spirv_parse::{EntryPoint, Module};
use crate::translate::spirv::{Options, StageCode};

/// The shaders that were used last are kept, as long as their SPIR-V and IR add up to no more than this.
const KEPT_BYTES: usize = 16 << 20;
const KEPT_SHADERS: usize = 128;

#[derive(Default)]
pub struct Reusable {
    /// The one that was used last comes first.
    shaders: Mutex<VecDeque<(Key, Arc<Translated>)>>,
    /// By their linked IR. Each has the sites that its calls name.
    pub(super) kernels: SharedKernels<(Sites, ())>,
    /// By all that they were linked from, which spares the linking too. Each also has what it writes.
    pub(super) by_recipe: SharedKernels<(Sites, VertexLayout)>,
}

/// A shader that is ready to be linked with any fixed state.
pub(super) struct Translated {
    module: Module,
    entry: EntryPoint,
    code: StageCode,
    key: Key,
    bytes: usize,
}

impl Reusable {
    pub(super) fn translate(
        &self,
        shader: Shader,
        stage: ShaderStage,
        options: &Options,
    ) -> Result<Arc<Translated>, CompileError> {
        let Options { layout, subgroup_size, marking, poison, registers: _ } = *options;
        let key = Key::of(&(shader, stage, layout, subgroup_size, marking as u8, poison));
        let known = self.shaders.lock().unwrap().iter().find(|it| it.0 == key).cloned();
        let translated = match known {
            Some((_, translated)) => translated,
            None => Arc::new(Translated::new(shader, stage, options, key)?),
        };
        self.keep(key, translated.clone());
        Ok(translated)
    }

    fn keep(&self, key: Key, translated: Arc<Translated>) {
        let mut shaders = self.shaders.lock().unwrap();
        shaders.retain(|(other, _)| *other != key);
        shaders.push_front((key, translated));
        shaders.truncate(KEPT_SHADERS);
        let mut bytes = 0;
        shaders.retain(|(_, shader)| {
            let fits = bytes + shader.bytes <= KEPT_BYTES;
            bytes += if fits { shader.bytes } else { 0 };
            fits
        });
    }
}

impl Translated {
    fn new(
        shader: Shader,
        stage: ShaderStage,
        options: &Options,
        key: Key,
    ) -> Result<Self, CompileError> {
        let (module, entry) = shader.parse(stage)?;
        let mut code = code::translate(&module, &entry, options)?;
        code.function = simplify(&verified(code.function)?);
        let bytes = shader.spirv.len() + size_of_val(&code.function.instructions[..]);
        Ok(Self { module, entry, code, key, bytes })
    }

    pub(super) fn source(&self) -> StageSource<'_> {
        StageSource {
            module: &self.module,
            entry: &self.entry,
            code: &self.code,
            key: Some(self.key),
        }
    }
}
