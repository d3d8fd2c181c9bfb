//! Shader objects. A compute one is a pipeline, and the others are linked at the first draw that has them.

use std::ffi::CStr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;

use super::options::Compilation;
use super::program::{Program, Programs, Shaders};
use super::shader::{Source, Stage};
use super::{Pipeline, compute, shader_binary};
use crate::abi::Layout;
use crate::icd::command::buffer::Recorder;
use crate::icd::command::{CommandBuffer, record};
use crate::icd::debug_utils;
use crate::icd::descriptor::PipelineLayout;
use crate::icd::descriptor::layout::SetLayout;
use crate::icd::descriptor::mappings::Mappings;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{
    Allocator, Capacity, Count, List, Object, Objects, Optional, OutBlob, OutList, Ref, Shared,
    Valid, members,
};
use crate::icd::newer::vk::SHADER_CREATE_DESCRIPTOR_HEAP_EXT;
use crate::profile;
use crate::raster::{ByStage, ShaderStage};

/// An object keeps the programs of so many combinations, and then starts afresh.
const MAX_PROGRAMS: usize = 1024;

pub struct ShaderObject {
    /// No other has had it.
    pub id: u64,
    pub profile_id: profile::Id,
    pub stage: vk::ShaderStageFlags,
    source: Source,
    code: Code,
}

/// The ids of the objects that a draw has.
pub type Combination = ByStage<u64>;

enum Code {
    Compute(Pipeline),
    Drawing(Drawing),
}

struct Drawing {
    stage: Arc<Stage>,
    layout: Layout,
    compilation: Compilation,
    programs: Arc<Programs>,
    /// The combinations in which it was the last stage.
    linked: Mutex<FxHashMap<Combination, Arc<Program>>>,
    name: Mutex<Option<String>>,
}

impl Object for ShaderObject {
    type Handle = vk::ShaderEXT;
}

members! {
    vk::ShaderCreateInfoEXT<'a> {
        code: &'a [u8] = p_code[code_size],
        name: Option<&'a CStr> = p_name,
        sets: Objects<'a, SetLayout> = p_set_layouts[set_layout_count],
        specialization: Option<Valid<'a, vk::SpecializationInfo<'a>>> = p_specialization_info,
    }
}

impl ShaderObject {
    fn new(device: &Device, info: Valid<vk::ShaderCreateInfoEXT>) -> Result<Self> {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let _scope = profile::create_pipeline();
        let mut source = match info.code_type {
            vk::ShaderCodeTypeEXT::BINARY => {
                shader_binary::read(info.code()).ok_or(Error::ShaderBinary)?
            }
            _ => Source::new(
                device,
                info.code().into(),
                info.name(),
                info.specialization(),
                info.next(),
                info.flags
                    .contains(SHADER_CREATE_DESCRIPTOR_HEAP_EXT)
                    .then(|| Mappings::read(info.next()))
                    .transpose()?,
            )?,
        };
        source.spirv = super::shader::checked_code(device, &source.spirv)?;
        let (stage, layout) = (
            Stage::of_source(device, source.clone(), info.stage, String::new())?,
            PipelineLayout::new(info.sets())?.resources,
        );
        profile::name(profile::item(), &stage.profile_name);
        let compilation = Compilation::new(device, info, []);
        let code = match ShaderStage::of(info.stage) {
            None => Code::Compute(compute::of_stage(device, stage, layout, compilation)?),
            Some(kind) => {
                stage.shader().check(kind)?;
                let (programs, (linked, name)) = (device.programs.clone(), Default::default());
                Code::Drawing(Drawing {
                    stage: Arc::new(stage),
                    layout,
                    compilation,
                    programs,
                    linked,
                    name,
                })
            }
        };
        Ok(Self {
            id: IDS.fetch_add(1, Relaxed),
            profile_id: profile::item(),
            stage: info.stage,
            source,
            code,
        })
    }

    pub fn set_name(&self, name: &str) {
        profile::name(self.profile_id, name);
        match &self.code {
            Code::Compute(pipeline) => pipeline.set_name(name),
            Code::Drawing(drawing) => *drawing.name.lock().unwrap() = Some(name.into()),
        }
    }

    /// `None` if no stage makes vertices.
    pub fn link(objects: &ByStage<Shared<Self>>) -> Option<Arc<Program>> {
        let drawing = || {
            objects.iter().filter_map(|(kind, object)| match &object.code {
                Code::Drawing(drawing) => Some((kind, drawing)),
                Code::Compute(_) => None,
            })
        };
        let (_, last) = drawing().last().filter(|_| objects.makes_vertices())?;
        let mut linked = last.linked.lock().unwrap();
        if linked.len() == MAX_PROGRAMS {
            linked.clear();
        }
        let program = linked.entry(objects.map(|object| object.id)).or_insert_with(|| {
            let mut shaders = Shaders::default();
            for (kind, own) in drawing() {
                shaders.stages[kind] = Some(own.stage.clone());
                shaders.layout.include(&own.layout);
            }
            let program = Program::shared_if_unchecked(&last.programs, shaders, last.compilation);
            last.name.lock().unwrap().iter().for_each(|name| program.set_name(name));
            program
        });
        Some(program.clone())
    }
}

pub fn create(
    device: Ref<Device>,
    _: Count,
    infos: List<vk::ShaderCreateInfoEXT>,
    _: Allocator,
    mut out: OutList<vk::ShaderEXT>,
) -> vk::Result {
    let (mut status, mut objects) = (vk::Result::SUCCESS, Vec::new());
    for info in infos.iter() {
        match ShaderObject::new(&device, info) {
            Ok(object) => objects.push(Shared::new(object).into_handle()),
            Err(error) => {
                debug_utils::report(device.messengers(), "vkCreateShadersEXT", &error);
                status = error.code();
                break;
            }
        }
    }
    out.set(objects.into_iter().chain(std::iter::repeat(vk::ShaderEXT::null())));
    status
}

pub fn get_binary(
    _: Ref<Device>,
    object: Ref<ShaderObject>,
    _: Capacity<usize>,
    out: OutBlob,
) -> vk::Result {
    out.set([shader_binary::write(&object.source)])
}

pub fn bind(
    commands: Ref<CommandBuffer>,
    _: Count,
    stages: &[vk::ShaderStageFlags],
    Optional(objects): Optional<Objects<ShaderObject>>,
) {
    let objects =
        objects.iter_nullable().map(|it| Some(it?.share())).chain(std::iter::repeat(None));
    commands.record_with(|recorder| {
        stages
            .iter()
            .zip(objects)
            .try_for_each(|(&stage, object)| bind_one(recorder, stage, object))
    });
}

pub fn bind_one(
    recorder: &mut Recorder,
    stage: vk::ShaderStageFlags,
    object: Option<Shared<ShaderObject>>,
) -> Result<()> {
    match (ShaderStage::of(stage), object.as_ref().map(|it| &it.code)) {
        (_, Some(Code::Compute(pipeline))) => record::bind(recorder, pipeline)?,
        (Some(stage), _) => recorder.graphics.bind_object(stage, object),
        (None, _) => {}
    }
    Ok(())
}
