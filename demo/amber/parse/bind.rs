//! `BIND`.

use ash::vk::{self, DescriptorType as Type, ImageUsageFlags as Usage};

use super::{BUFFER, Namespace, Parser, SAMPLER, TOP_LEVEL};
use crate::amber::Result;
use crate::amber::script::{Buffer, Pipeline};
use crate::format::Format;
use crate::scalar::Number;
use crate::vulkan::{Binding, BufferRange, Descriptor, ImageInfo, is_dynamic};

impl Parser<'_> {
    pub(super) fn bind(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let (namespace, is_array) = self.words.choice(&[
            ("BUFFER", (BUFFER, false)),
            ("BUFFER_ARRAY", (BUFFER, true)),
            ("ACCELERATION_STRUCTURE", (TOP_LEVEL, false)),
            ("SAMPLER", (SAMPLER, false)),
            ("SAMPLER_ARRAY", (SAMPLER, true)),
        ])?;
        let items = self.references(namespace, is_array)?;
        let descriptor_type = if namespace == SAMPLER {
            Type::SAMPLER
        } else if namespace == TOP_LEVEL {
            Type::ACCELERATION_STRUCTURE_KHR
        } else {
            self.words.expect("AS")?;
            match (self.words.word("a buffer type")?, &mut pipeline.graphics) {
                ("storage", _) => Type::STORAGE_BUFFER,
                ("uniform", _) => Type::UNIFORM_BUFFER,
                ("storage_dynamic", _) => Type::STORAGE_BUFFER_DYNAMIC,
                ("uniform_dynamic", _) => Type::UNIFORM_BUFFER_DYNAMIC,
                ("storage_image", _) => Type::STORAGE_IMAGE,
                ("sampled_image", _) => Type::SAMPLED_IMAGE,
                ("combined_image_sampler", _) => Type::COMBINED_IMAGE_SAMPLER,
                ("uniform_texel_buffer", _) => Type::UNIFORM_TEXEL_BUFFER,
                ("storage_texel_buffer", _) => Type::STORAGE_TEXEL_BUFFER,
                ("push_constant", _) if !is_array => {
                    pipeline.push_constants = Some(items[0]);
                    return Ok(());
                }
                (role @ ("color" | "depth_stencil" | "resolve"), graphics) if !is_array => {
                    // In a compute pipeline, Amber accepts an attachment and never draws to it.
                    let mut unused = Default::default();
                    return self.attachment(
                        role,
                        items[0],
                        graphics.as_mut().unwrap_or(&mut unused),
                    );
                }
                (word, _) => return Err(self.words.unexpected(word, "a buffer type")),
            }
        };
        let mut sampler = None;
        if descriptor_type == Type::COMBINED_IMAGE_SAMPLER {
            self.words.expect("SAMPLER")?;
            sampler = Some(self.reference(SAMPLER).map(|index| self.samplers[index])?);
        }
        self.words.expect("DESCRIPTOR_SET")?;
        let set = self.words.integer("a set number")?;
        self.words.expect("BINDING")?;
        let number = self.words.integer("a binding number")?;

        let descriptors = match descriptor_type {
            Type::SAMPLER => {
                items.iter().map(|&index| Descriptor::Sampler(self.samplers[index])).collect()
            }
            Type::ACCELERATION_STRUCTURE_KHR => vec![Descriptor::Structure { buffer: items[0] }],
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
                let texels =
                    |&buffer| Ok(Descriptor::Texels { buffer, format: self.texel_format(buffer)? });
                items.iter().map(texels).collect::<Result<_>>()?
            }
            Type::STORAGE_IMAGE | Type::SAMPLED_IMAGE | Type::COMBINED_IMAGE_SAMPLER => {
                let usage = if descriptor_type == Type::STORAGE_IMAGE {
                    Usage::STORAGE
                } else {
                    Usage::SAMPLED
                };
                let base_level = self.base_level(&items, usage)?;
                items
                    .iter()
                    .map(|&buffer| Descriptor::Image { buffer, base_level, sampler })
                    .collect()
            }
            _ => self.ranges(&items, is_dynamic(descriptor_type))?,
        };
        pipeline.bindings.insert((set, number), Binding { descriptor_type, descriptors });
        Ok(())
    }

    fn references(&mut self, namespace: Namespace, is_array: bool) -> Result<Vec<usize>> {
        let mut items = vec![self.reference(namespace)?];
        while is_array && !matches!(self.words.peek(), Some("AS" | "DESCRIPTOR_SET")) {
            items.push(self.reference(namespace)?);
        }
        Ok(items)
    }

    fn texel_format(&self, buffer: usize) -> Result<Format> {
        let Buffer { name, element, format, .. } = &self.script.buffers[buffer];
        let format = format.clone().filter(|format| format.texel_bytes() == element.size);
        format.ok_or_else(|| {
            self.words.error(format!("the type of {name} is not a format of texels"))
        })
    }

    /// Notes that `buffers` are images with this usage, and reads any `BASE_MIP_LEVEL` for them.
    pub(super) fn base_level(&mut self, buffers: &[usize], usage: Usage) -> Result<u32> {
        let level = self.words.option("BASE_MIP_LEVEL", "a mip level")?.unwrap_or(0);
        for &index in buffers {
            let format = self.texel_format(index)?;
            let Buffer { name, image, contents, .. } = &mut self.script.buffers[index];
            // As in Amber, a plain buffer is an image of one texel.
            let side = u32::from(!contents.is_empty());
            let image = image.get_or_insert_with(|| ImageInfo::flat(format, [side; 2], usage));
            image.usage |= usage;
            if level >= image.level_count().min(u32::BITS) {
                return Err(self.words.error(format!("{name} has no mip level {level}")));
            }
        }
        Ok(level)
    }

    /// Each keyword is followed by one number for each buffer.
    fn ranges(&mut self, buffers: &[usize], is_dynamic: bool) -> Result<Vec<Descriptor>> {
        let whole = |&buffer| BufferRange { buffer, ..BufferRange::default() };
        let mut ranges: Vec<_> = buffers.iter().map(whole).collect();
        if is_dynamic {
            self.words.expect("OFFSET")?;
            for range in &mut ranges {
                range.dynamic_offset = self.words.integer("an offset for each buffer")?;
            }
        }
        if self.words.accept("DESCRIPTOR_OFFSET") {
            for range in &mut ranges {
                range.offset = self.words.integer("an offset for each buffer")?;
            }
        }
        if self.words.accept("DESCRIPTOR_RANGE") {
            let whole = [Number::Integer(-1), Number::Integer(vk::WHOLE_SIZE.into())];
            for range in &mut ranges {
                let size = self.words.number("a range for each buffer")?;
                range.size = (!whole.contains(&size)).then_some(size.to_f64() as u64);
            }
        }
        Ok(ranges.into_iter().map(Descriptor::Buffer).collect())
    }
}
