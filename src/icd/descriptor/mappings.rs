//! Reads where in the heaps a shader's variables are.

use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::heaps::{SamplerWords, sampler_words};
use crate::abi::Layout;
use crate::abi::heaps::{Datum, HeapPlace, Mapping, MappingSource};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{List, Valid, members};
use crate::icd::newer::vk;

/// Those of one shader, in a form that holds on any device.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mappings {
    /// Their embedded samplers are numbers in the next list.
    all: Vec<Mapping>,
    samplers: Vec<SamplerWords>,
}

members! {
    vk::ShaderDescriptorSetAndBindingMappingInfoEXT<'a> {
        mappings: List<'a, vk::DescriptorSetAndBindingMappingEXT<'a>> = p_mappings[mapping_count],
    }
}

impl Mappings {
    pub fn read(
        info: Option<Valid<vk::ShaderDescriptorSetAndBindingMappingInfoEXT>>,
    ) -> Result<Self> {
        let mut own = Self::default();
        for given in info.into_iter().flat_map(|info| info.mappings().iter()) {
            let (source, first) = (own.read_source(given)?, given.first_binding);
            let bindings = first..first.saturating_add(given.binding_count);
            own.all.push(Mapping {
                set: given.descriptor_set,
                bindings,
                kinds: given.resource_mask,
                source,
            });
        }
        Ok(own)
    }

    pub fn to_layout(&self, catalog: &Catalog) -> Result<Layout> {
        let mut all = self.all.clone();
        for mapping in &mut all {
            if let MappingSource::Descriptors { embedded: Some(number), .. } = &mut mapping.source {
                let sampler = self.samplers.get(*number as usize).ok_or(Error::ShaderBinary)?;
                *number = catalog.heaps()?.embed(*sampler)?;
            }
        }
        Ok(Layout { sets: Vec::new(), mappings: Some(all) })
    }

    /// The numbers are those of `VkDescriptorMappingSourceEXT`, and the words those of its structure.
    fn read_source(
        &mut self,
        given: Valid<vk::DescriptorSetAndBindingMappingEXT>,
    ) -> Result<MappingSource> {
        use Datum::{Behind, InRecord, Pushed};
        let word = |at: usize| given.source_data.words[at];
        let place = |offset, index, index_stride, array_stride| HeapPlace {
            offset,
            index,
            index_bits: [0, 32],
            index_stride,
            array_stride,
        };
        let behind = |at| Behind { pushed: word(at), offset: word(at + 1) };
        // Each has a place for a resource, the pointer to an embedded sampler, and a place for a sampler.
        let (pointer_at, [mut own, mut sampler]) = match given.source {
            0 => (2, [0, 4].map(|at| place(word(at), None, 0, Some(word(at + 1))))),
            1 => (
                4,
                [0, 7].map(|at| {
                    place(word(at), Some(Pushed(word(at + 1))), word(at + 2), Some(word(at + 3)))
                }),
            ),
            2 => (
                6,
                [0, 9].map(|at| {
                    place(word(at), Some(behind(at + 1)), word(at + 3), Some(word(at + 4)))
                }),
            ),
            3 => (4, [0, 7].map(|at| place(word(at), Some(behind(at + 1)), word(at + 3), None))),
            8 => (
                4,
                [0, 7].map(|at| {
                    place(word(at), Some(InRecord(word(at + 1))), word(at + 2), Some(word(at + 3)))
                }),
            ),
            4 => return Ok(MappingSource::HeapContents { offset: word(0), pushed: word(1) }),
            5 => return Ok(MappingSource::Contents(Pushed(word(0)))),
            6 => return Ok(MappingSource::Address(Pushed(word(0)))),
            7 => return Ok(MappingSource::Address(behind(0))),
            9 => return Ok(MappingSource::Contents(InRecord(word(0)))),
            10 => return Ok(MappingSource::Address(InRecord(word(0)))),
            _ => return Err(Error::Usage("the source of a mapping is unknown")),
        };
        let shares_index = own.index.is_some() && word(pointer_at + 2) != vk::FALSE;
        if shares_index {
            (own.index_bits, sampler.index, sampler.index_bits) = ([0, 20], own.index, [20, 12]);
        }
        let embedded =
            given.part(|it| &it.source_data.pointers()[pointer_at / 2]).embedded().map(|info| {
                self.samplers.push(sampler_words(info));
                self.samplers.len() as u32 - 1
            });
        Ok(MappingSource::Descriptors { own, sampler, embedded })
    }
}

members! {
    vk::EmbeddedSampler { embedded: Option<Valid<'a, vk::SamplerCreateInfo<'a>>> = pointer }
}
