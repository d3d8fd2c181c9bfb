//! The variables and members that flags can refer to, with all the names that each answers to.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use softlane::reflect::{self, DescriptorType, EntryPoint, Type};

use crate::data::Shape;
use crate::module::list;

/// The longest array of descriptors that can be filled from a command line.
const MAX_DESCRIPTORS: u32 = 1024;

/// A variable, which is called a block whatever its type, or one of a block's members.
#[derive(Clone)]
pub struct Place<'a> {
    /// An index into the inputs, of which each descriptor has one. Variables may share it.
    pub buffer: usize,
    pub offset: usize,
    pub ty: &'a Type,
    pub shape: Shape,
    /// The index of its block, which for a block is its own.
    pub block: usize,
    pub writable: bool,
    pub stage: reflect::Stage,
    /// `None` for push constants.
    pub descriptor_type: Option<DescriptorType>,
    /// What it is, for messages.
    pub description: String,
    /// The most readable first.
    names: Vec<String>,
}

impl Place<'_> {
    pub fn is_structure(&self) -> bool {
        self.descriptor_type == Some(DescriptorType::AccelerationStructure)
    }
}

/// Each block is followed by its members.
#[derive(Default)]
pub struct Places<'a> {
    pub all: Vec<Place<'a>>,
    pub buffer_count: usize,
    /// By set and binding number, the type of the descriptors and the input of each.
    pub bindings: BTreeMap<(u32, u32), (DescriptorType, Vec<usize>)>,
    by_name: HashMap<String, Vec<usize>>,
}

impl<'a> Places<'a> {
    /// `given` are the names on the command line, which decide the length of an unsized array of
    /// descriptors.
    pub fn of_descriptors(entries: &[&'a EntryPoint], given: &[&str]) -> Result<Places<'a>> {
        let (mut places, mut bindings) = (Places::default(), BTreeMap::new());
        let variables =
            entries.iter().flat_map(|entry| entry.bindings.iter().map(|v| (v, entry.stage)));
        let mut variables: Vec<_> = variables.collect();
        variables.sort_by_key(|(variable, _)| (variable.set, variable.binding));
        for (variable, stage) in variables {
            let reflect::Binding { set, binding, descriptor_type: kind, .. } = *variable;
            let description = format!("{kind} at set {set}, binding {binding}");
            ensure!(
                kind != DescriptorType::InputAttachment,
                "the command cannot bind the {description}"
            );
            let names = variable_names(variable);
            let count =
                variable.count.unwrap_or_else(|| highest_index(&names, given).saturating_add(1));
            ensure!(
                count <= MAX_DESCRIPTORS,
                "{}: more than {MAX_DESCRIPTORS} descriptors",
                names[0]
            );
            let (shared_kind, buffers) = bindings.entry((set, binding)).or_insert((kind, vec![]));
            *shared_kind = merge(*shared_kind, kind)
                .with_context(|| format!("the {description} is also declared as {shared_kind}"))?;
            for index in 0..count as usize {
                if index == buffers.len() {
                    buffers.push(places.buffer_count);
                    places.buffer_count += 1;
                }
                let mut indexed: Vec<_> =
                    names.iter().map(|name| format!("{name}[{index}]")).collect();
                if variable.count == Some(1) {
                    indexed.clone_from(&names);
                }
                let mut block =
                    places.block(buffers[index], &variable.ty, stage, indexed, &description);
                (block.writable, block.descriptor_type) = (variable.writable, Some(kind));
                if block.is_structure() {
                    block.shape = Shape::of_triangles();
                }
                places.add_block(block);
            }
        }
        Ok(Places { bindings, ..places })
    }

    /// The whole block also answers to the empty name.
    pub fn of_push_constants(entries: &[&'a EntryPoint]) -> Places<'a> {
        let mut places = Places::default();
        for entry in entries {
            let Some(block) = &entry.push_constants else { continue };
            let names = block.name.iter().cloned().chain([String::new()]).collect();
            places.add_block(places.block(0, &block.ty, entry.stage, names, "push constant"));
            places.buffer_count = 1;
        }
        places
    }

    /// Describes the block that is added next.
    fn block(
        &self,
        buffer: usize,
        ty: &'a Type,
        stage: reflect::Stage,
        names: Vec<String>,
        what: &str,
    ) -> Place<'a> {
        Place {
            buffer,
            offset: 0,
            ty,
            shape: Shape::of(ty),
            block: self.all.len(),
            writable: false,
            stage,
            descriptor_type: None,
            description: what.to_owned(),
            names,
        }
    }

    fn add_block(&mut self, block: Place<'a>) {
        self.add(block.clone());
        let Place { ty, ref names, .. } = block;
        let Type::Struct { name: block_name, members, .. } = ty else { return };
        for (index, member) in members.iter().enumerate() {
            let own = member.name.clone().unwrap_or_else(|| format!("_{index}"));
            let mut member_names: Vec<_> =
                names.iter().map(|name| format!("{name}.{own}")).collect();
            // In GLSL, the members of a block with no instance name stand alone.
            let stands_alone = block_name.as_ref() == names.first() || names[0].is_empty();
            let position = if stands_alone { 0 } else { member_names.len() };
            member_names.insert(position, own);
            let (offset, ty, shape) = (member.offset as usize, &member.ty, Shape::of(&member.ty));
            self.add(Place { offset, ty, shape, names: member_names, ..block.clone() });
        }
    }

    fn add(&mut self, place: Place<'a>) {
        for name in &place.names {
            self.by_name.entry(name.clone()).or_default().push(self.all.len());
        }
        self.all.push(place);
    }

    pub fn is_block(&self, index: usize) -> bool {
        self.all[index].block == index
    }

    pub fn blocks(&self) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(|&index| self.is_block(index))
    }

    /// A block's members. Anything else stands for itself.
    pub fn members(&self, index: usize) -> std::ops::Range<usize> {
        match self.all[index + 1..].iter().take_while(|place| place.block == index).count() {
            0 => index..index + 1,
            count => index + 1..index + 1 + count,
        }
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        let labels = |indices: Vec<usize>| list(indices.into_iter().map(|index| self.label(index)));
        match self.candidates(name)[..] {
            [index] => Ok(index),
            [] => bail!(
                "the entry point uses nothing of that name; it has {}",
                labels(self.blocks().collect())
            ),
            ref several => bail!("the name could mean any of {}", labels(several.to_vec())),
        }
    }

    /// A block wins over members of the same name, and the first variable of a binding over the rest.
    fn candidates(&self, name: &str) -> Vec<usize> {
        let mut found = self.by_name.get(name).cloned().unwrap_or_default();
        if found.iter().any(|&index| self.is_block(index)) {
            found.retain(|&index| self.is_block(index));
        }
        found.dedup_by_key(|&mut index| (self.all[index].buffer, self.all[index].offset));
        found
    }

    /// The most readable name that means this place alone. An only member with no name of its own
    /// goes by its block's.
    pub fn label(&self, index: usize) -> &str {
        let place = &self.all[index];
        if let Type::Struct { members, .. } = self.all[place.block].ty
            && matches!(&members[..], [only] if only.name.is_none())
            && index != place.block
        {
            return self.label(place.block);
        }
        let mut names = place.names.iter();
        names.find(|name| self.candidates(name) == [index]).unwrap_or(&place.names[0])
    }
}

/// The type of descriptor that serves two variables of one binding.
fn merge(a: DescriptorType, b: DescriptorType) -> Option<DescriptorType> {
    use DescriptorType::{CombinedImageSampler, SampledImage, Sampler};
    let is_part = |kind| matches!(kind, CombinedImageSampler | SampledImage | Sampler);
    if a == b { Some(a) } else { (is_part(a) && is_part(b)).then_some(CombinedImageSampler) }
}

fn variable_names(variable: &reflect::Binding) -> Vec<String> {
    let mut names: Vec<_> = variable.name.iter().cloned().collect();
    if let Type::Struct { name: Some(name), .. } = &variable.ty {
        names.push(name.clone());
    }
    names.dedup();
    names.extend(['.', ':'].map(|mark| format!("{}{mark}{}", variable.set, variable.binding)));
    names.extend((variable.set == 0).then(|| variable.binding.to_string()));
    names
}

fn highest_index(names: &[String], given: &[&str]) -> u32 {
    let index = |given: &&str| {
        let (name, rest) = given.split_once('[')?;
        rest.split_once(']')?.0.parse().ok().filter(|_| names.iter().any(|own| own == name))
    };
    given.iter().filter_map(index).max().unwrap_or(0)
}
