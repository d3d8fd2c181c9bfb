//! A captured command as AmberScript.
//!
//! All contents are given as integers, in buffers named `dataN`, so that every bit is kept. Images
//! and texel buffers are named `texelsN`, and are copied from and to those.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use ash::vk::DescriptorType as Type;
use rspirv::spirv::Dim;

use super::Recipe;
use super::capture::{Bound, Capture};
use super::draw::CapturedDraw;
use super::extent::{Extent, Texels};
use super::folder::name_of;
use crate::icd::pipeline::shader::Stage;
use crate::image::state::Swizzle;

const BYTES_IN_A_LINE: usize = 32;
/// Longer data and modules are files of their own, which scripts share.
const MAX_INLINE_BYTES: usize = 16 << 10;

pub enum Work {
    Dispatch([u32; 3]),
    Draw(Box<CapturedDraw>),
}

/// Writing it saves the files that it names.
pub struct Script<'a> {
    pub recipe: &'a Recipe,
    pub capture: &'a Capture,
    pub work: &'a Work,
    /// Where in the program it was.
    pub labels: &'a [String],
    /// What is expected in the memories with these indices.
    pub results: &'a [(usize, Vec<u8>)],
}

impl Display for Script<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (version, noun) = (env!("CARGO_PKG_VERSION"), self.work.noun());
        writeln!(f, "#!amber\n# A {noun} that Softlane {version} saved. `softlane test` runs it.")?;
        self.labels
            .iter()
            .try_for_each(|label| writeln!(f, "# Under '{}'", label.escape_debug()))?;
        if self.capture.observes_subgroups {
            writeln!(f, "\nDEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl")?;
        }
        self.recipe.stages.iter().try_for_each(|stage| shader(stage, f))?;
        writeln!(f)?;
        self.resources(f)?;
        self.pipeline(f)?;
        self.commands(f)
    }
}

impl Work {
    pub fn noun(&self) -> &'static str {
        if let Self::Draw(_) = self { "draw" } else { "dispatch" }
    }
}

impl Script<'_> {
    fn resources(&self, f: &mut Formatter) -> fmt::Result {
        for (index, memory) in self.capture.memories.iter().enumerate() {
            self.buffer(&format!("data{index}"), &memory.bytes, f)?;
            if let Some(address) = self.capture.addresses.get(&index) {
                writeln!(f, "DEVICE_ADDRESS data{index} {address:#x}")?;
            }
            match (&memory.extent, self.work) {
                (whole @ Extent::Texels(texels), Work::Draw(draw)) if draw.is_attachment(whole) => {
                    writeln!(f, "BUFFER texels{index} FORMAT {}", texels.format_name())
                }
                (Extent::Texels(texels), _) => image(index, texels, f),
                (Extent::Bytes(_), _) => Ok(()),
            }?;
        }
        if let Work::Draw(draw) = self.work {
            self.buffer("indices", bytemuck::cast_slice(&draw.indices), f)?;
        }
        for bound in &self.capture.bindings {
            for (name, settings) in sampler_names(bound).zip(&bound.samplers) {
                writeln!(f, "SAMPLER {name} {settings}")?;
            }
        }
        self.capture.push_constants.iter().try_for_each(|bytes| self.buffer("push", bytes, f))?;
        let expected =
            |(index, bytes): &(usize, Vec<u8>)| self.buffer(&format!("expected{index}"), bytes, f);
        self.results.iter().try_for_each(expected)
    }

    fn pipeline(&self, f: &mut Formatter) -> fmt::Result {
        let kind = if let Work::Draw(_) = self.work { "graphics" } else { "compute" };
        writeln!(f, "\nPIPELINE {kind} pipeline")?;
        for stage in &self.recipe.stages {
            let (Stage { entry_point, specialization, subgroup_size, .. }, name) =
                (&**stage, shader_name(stage));
            write!(f, "  ATTACH {name} ENTRY_POINT \"{entry_point}\"")?;
            // Other sizes belong to no constant.
            for (id, bytes) in
                specialization.iter().filter(|it| matches!(it.1.len(), 1 | 2 | 4 | 8))
            {
                write!(
                    f,
                    " SPECIALIZE {id} AS uint{} {:#x}",
                    8 * bytes.len(),
                    little_endian(bytes)
                )?;
            }
            writeln!(f)?;
            if self.capture.observes_subgroups {
                writeln!(f, "  SUBGROUP {name}\n    REQUIRED_SIZE {subgroup_size}\n  END")?;
            }
        }
        if let Work::Draw(draw) = self.work {
            f.write_str(&draw.statements(self.capture))?;
        }
        self.capture.bindings.iter().try_for_each(|bound| self.bind(bound, f))?;
        if self.capture.push_constants.is_some() {
            writeln!(f, "  BIND BUFFER push AS push_constant")?;
        }
        writeln!(f, "END\n")
    }

    fn bind(&self, bound: &Bound, f: &mut Formatter) -> fmt::Result {
        let place = format!("DESCRIPTOR_SET {} BINDING {}", bound.set, bound.number);
        let samplers = list(sampler_names(bound));
        let (role, prefix) = match bound.ty {
            Type::SAMPLER => return writeln!(f, "  BIND SAMPLER_ARRAY {samplers} {place}"),
            Type::COMBINED_IMAGE_SAMPLER => {
                (&*format!("combined_image_sampler SAMPLER {samplers}"), "texels")
            }
            Type::SAMPLED_IMAGE => ("sampled_image", "texels"),
            Type::STORAGE_IMAGE => ("storage_image", "texels"),
            Type::UNIFORM_TEXEL_BUFFER => ("uniform_texel_buffer", "texels"),
            Type::STORAGE_TEXEL_BUFFER => ("storage_texel_buffer", "texels"),
            // Dynamic offsets have been applied.
            Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC => ("storage", "data"),
            _ => ("uniform", "data"),
        };
        let located: Vec<_> = bound.extents.iter().map(|it| self.capture.locate(it)).collect();
        let names = list(located.iter().map(|(index, _)| format!("{prefix}{index}")));
        write!(f, "  BIND BUFFER_ARRAY {names} AS {role} {place}")?;
        if prefix == "data" {
            let offsets = list(located.iter().map(|(_, offset)| offset));
            let sizes = list(bound.extents.iter().map(Extent::size));
            write!(f, " DESCRIPTOR_OFFSET {offsets} DESCRIPTOR_RANGE {sizes}")?;
        }
        writeln!(f)
    }

    fn commands(&self, f: &mut Formatter) -> fmt::Result {
        let memories = &self.capture.memories;
        let has_texels = |&index: &usize| matches!(memories[index].extent, Extent::Texels(_));
        for index in (0..memories.len()).filter(has_texels) {
            writeln!(f, "COPY data{index} TO texels{index}")?;
        }
        match self.work {
            Work::Dispatch(groups) => writeln!(f, "RUN pipeline {}", list(groups)),
            Work::Draw(draw) => writeln!(f, "RUN pipeline {}", draw.run),
        }?;
        for (index, _) in self.results {
            if has_texels(index) {
                writeln!(f, "COPY texels{index} TO data{index}")?;
            }
            writeln!(f, "EXPECT data{index} EQ_BUFFER expected{index}")?;
        }
        Ok(())
    }

    fn buffer(&self, name: &str, bytes: &[u8], f: &mut Formatter) -> fmt::Result {
        let word = if bytes.len().is_multiple_of(4) { 4 } else { 1 };
        write!(f, "BUFFER {name} DATA_TYPE uint{} ", 8 * word)?;
        if bytes.iter().all(|&byte| byte == 0) {
            return writeln!(f, "SIZE {} FILL 0", bytes.len() / word);
        }
        if bytes.len() > MAX_INLINE_BYTES {
            let file = format!("{}.bin", name_of(bytes));
            self.recipe.folder.save(&file, bytes);
            return writeln!(f, "SIZE {} FILE BINARY {file}", bytes.len() / word);
        }
        writeln!(f, "DATA")?;
        for line in bytes.chunks(BYTES_IN_A_LINE) {
            line.chunks(word).try_for_each(|word| write!(f, " {:#x}", little_endian(word)))?;
            writeln!(f)?;
        }
        writeln!(f, "END")
    }
}

/// It is AmberScript's word for its stage.
fn shader_name(stage: &Stage) -> String {
    match &stage.id.stage[..] {
        name @ ("control" | "evaluation") => format!("tessellation_{name}"),
        name => name.into(),
    }
}

fn shader(stage: &Stage, f: &mut Formatter) -> fmt::Result {
    let name = shader_name(stage);
    write!(f, "\n# {}\nSHADER {name} {name} ", stage.id.to_string().escape_debug())?;
    if stage.spirv.len() > MAX_INLINE_BYTES && Arc::ptr_eq(&stage.spirv, &stage.id.spirv) {
        return writeln!(f, "SPIRV-BIN FILE {}.spv", stage.id.hash());
    }
    writeln!(f, "SPIRV-HEX")?;
    for line in stage.spirv.chunks(BYTES_IN_A_LINE) {
        line.iter().try_for_each(|byte| write!(f, " {byte:02x}"))?;
        writeln!(f)?;
    }
    writeln!(f, "END")
}

fn image(index: usize, texels: &Texels, f: &mut Formatter) -> fmt::Result {
    let &Texels { format, dim, is_arrayed, size: [width, height, depth], layers, swizzle, .. } =
        texels;
    if dim == Dim::DimBuffer {
        return writeln!(f, "BUFFER texels{index} DATA_TYPE {} SIZE {width} FILL 0", format.name);
    }
    write!(f, "IMAGE texels{index} FORMAT {} ", format.name)?;
    match dim {
        Dim::Dim1D => write!(f, "DIM_1D WIDTH {width}"),
        Dim::Dim3D => write!(f, "DIM_3D WIDTH {width} HEIGHT {height} DEPTH {depth}"),
        _ => write!(f, "DIM_2D WIDTH {width} HEIGHT {height}"),
    }?;
    match (dim, is_arrayed) {
        (Dim::DimCube, false) => write!(f, " VIEW cube LAYERS {layers}"),
        (Dim::DimCube, true) => write!(f, " VIEW cube_array LAYERS {layers}"),
        (Dim::Dim1D, true) => write!(f, " VIEW 1d_array LAYERS {layers}"),
        (_, true) => write!(f, " VIEW 2d_array LAYERS {layers}"),
        (_, false) => Ok(()),
    }?;
    if texels.levels.len() > 1 {
        write!(f, " STORED_LEVELS {}", texels.levels.len())?;
    }
    if swizzle != Swizzle::IDENTITY {
        write!(
            f,
            " SWIZZLE {}",
            list(swizzle.map(|it| ["r", "g", "b", "a", "zero", "one"][it as usize]))
        )?;
    }
    writeln!(f)
}

fn sampler_names(bound: &Bound) -> impl Iterator<Item = String> {
    (0..bound.samplers.len()).map(|index| format!("sampler{}_{}_{index}", bound.set, bound.number))
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(" ")
}
