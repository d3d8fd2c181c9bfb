//! A captured dispatch as AmberScript.
//!
//! All contents are given as integers, in buffers named `dataN`, so that every bit is kept. Images
//! and texel buffers are named `texelsN`, and are copied from and to those.

use std::fmt::{self, Display, Formatter};

use ash::vk::DescriptorType as Type;
use rspirv::spirv::Dim;

use super::capture::{Bound, Capture, Extent};
use crate::icd::pipeline::shader::Stage;

const BYTES_IN_A_LINE: usize = 32;

pub struct Script<'a> {
    pub stage: &'a Stage,
    pub capture: &'a Capture,
    pub groups: [u32; 3],
    /// What is expected in the memories with these indices.
    pub results: &'a [(usize, Vec<u8>)],
}

impl Display for Script<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let version = env!("CARGO_PKG_VERSION");
        writeln!(
            f,
            "#!amber\n# A dispatch that Softlane {version} saved. `softlane test` runs it."
        )?;
        if self.capture.observes_subgroups {
            writeln!(f, "\nDEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl")?;
        }
        writeln!(f, "\nSHADER compute shader SPIRV-HEX")?;
        for line in self.stage.spirv.chunks(BYTES_IN_A_LINE) {
            line.iter().try_for_each(|byte| write!(f, " {byte:02x}"))?;
            writeln!(f)?;
        }
        writeln!(f, "END\n")?;
        self.resources(f)?;
        self.pipeline(f)?;
        self.commands(f)
    }
}

impl Script<'_> {
    fn resources(&self, f: &mut Formatter) -> fmt::Result {
        for (index, memory) in self.capture.memories.iter().enumerate() {
            buffer(&format!("data{index}"), &memory.bytes, f)?;
            let Extent::Texels { format, dim, size: [width, height, depth], .. } = memory.extent
            else {
                continue;
            };
            let image = format!("IMAGE texels{index} FORMAT {}", format.name);
            match dim {
                Dim::DimBuffer => {
                    writeln!(
                        f,
                        "BUFFER texels{index} DATA_TYPE {} SIZE {width} FILL 0",
                        format.name
                    )
                }
                Dim::Dim1D => writeln!(f, "{image} DIM_1D WIDTH {width}"),
                Dim::Dim3D => {
                    writeln!(f, "{image} DIM_3D WIDTH {width} HEIGHT {height} DEPTH {depth}")
                }
                _ => writeln!(f, "{image} DIM_2D WIDTH {width} HEIGHT {height}"),
            }?;
        }
        for bound in &self.capture.bindings {
            for (name, settings) in sampler_names(bound).zip(&bound.samplers) {
                writeln!(f, "SAMPLER {name} {settings}")?;
            }
        }
        self.capture.push_constants.iter().try_for_each(|bytes| buffer("push", bytes, f))?;
        let expected =
            |(index, bytes): &(usize, Vec<u8>)| buffer(&format!("expected{index}"), bytes, f);
        self.results.iter().try_for_each(expected)
    }

    fn pipeline(&self, f: &mut Formatter) -> fmt::Result {
        let Stage { entry_point, specialization, subgroup_size, .. } = self.stage;
        write!(f, "\nPIPELINE compute pipeline\n  ATTACH shader ENTRY_POINT \"{entry_point}\"")?;
        // Other sizes belong to no constant.
        for (id, bytes) in specialization.iter().filter(|it| matches!(it.1.len(), 1 | 2 | 4 | 8)) {
            write!(f, " SPECIALIZE {id} AS uint{} {:#x}", 8 * bytes.len(), little_endian(bytes))?;
        }
        writeln!(f)?;
        if self.capture.observes_subgroups {
            writeln!(f, "  SUBGROUP shader\n    REQUIRED_SIZE {subgroup_size}\n  END")?;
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
        let has_texels = |&index: &usize| matches!(memories[index].extent, Extent::Texels { .. });
        for index in (0..memories.len()).filter(has_texels) {
            writeln!(f, "COPY data{index} TO texels{index}")?;
        }
        writeln!(f, "RUN pipeline {}", list(self.groups))?;
        for (index, _) in self.results {
            if has_texels(index) {
                writeln!(f, "COPY texels{index} TO data{index}")?;
            }
            writeln!(f, "EXPECT data{index} EQ_BUFFER expected{index}")?;
        }
        Ok(())
    }
}

fn buffer(name: &str, bytes: &[u8], f: &mut Formatter) -> fmt::Result {
    let word = if bytes.len().is_multiple_of(4) { 4 } else { 1 };
    write!(f, "BUFFER {name} DATA_TYPE uint{} ", 8 * word)?;
    if bytes.iter().all(|&byte| byte == 0) {
        return writeln!(f, "SIZE {} FILL 0", bytes.len() / word);
    }
    writeln!(f, "DATA")?;
    for line in bytes.chunks(BYTES_IN_A_LINE) {
        line.chunks(word).try_for_each(|word| write!(f, " {:#x}", little_endian(word)))?;
        writeln!(f)?;
    }
    writeln!(f, "END")
}

fn sampler_names(bound: &Bound) -> impl Iterator<Item = String> {
    (0..bound.samplers.len()).map(|index| format!("sampler{}_{}_{index}", bound.set, bound.number))
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(" ")
}
