//! Fills buffers, images and push constants from the command line, and says what is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use softlane::reflect::{DescriptorType, Type};

use super::images::{self, Settings};
use super::places::{Place, Places};
use crate::data::{self, Data, Dimensions, Shape};
use crate::files::Identity;
use crate::usage::wrong_call;
use crate::vulkan::ImageInfo;

/// The starting contents of one buffer or image.
#[derive(Clone, Default)]
pub struct Input {
    pub bytes: Vec<u8>,
    pub dimensions: Dimensions,
    /// Also of a texel buffer, which is one row with no usage.
    pub image: Option<ImageInfo>,
    /// The files that filled it, each with the members that it holds.
    pub files: Vec<(Range<usize>, Identity)>,
}

impl Input {
    /// `None` for a texel buffer too.
    pub fn as_image(&self) -> Option<&ImageInfo> {
        self.image.as_ref().filter(|image| !image.usage.is_empty())
    }
}

pub struct Inputs {
    pub buffers: Vec<Input>,
    /// A line for each place that no flag fills, with the flag that would.
    pub missing: Vec<String>,
}

/// Applies the `NAME=DATA` arguments of `flag`. There are `settings` for each image.
pub fn fill(
    places: &Places,
    flag: &str,
    arguments: &[(String, String)],
    settings: &[Settings],
) -> Result<Inputs> {
    let blame = |flag: &str, name: &str, error| {
        wrong_call!("{}: {error:#}", format!("{flag} {name}").trim_end())
    };
    let flag_for =
        |place: &Place| if matches!(place.ty, Type::Image(_)) { "--image" } else { flag };
    let mut assignments = Vec::new();
    for (name, text) in arguments {
        assignments.push((
            places.find(name).map_err(|error| blame(flag, name, error))?,
            name,
            text,
        ));
    }
    // Members overwrite parts of their block, in whatever order they were given.
    assignments.sort_by_key(|&(index, ..)| !places.is_block(index));
    let mut buffers = vec![Input::default(); places.buffer_count];
    let mut given = BTreeSet::new();
    for (index, name, text) in assignments {
        let place = &places.all[index];
        let mut assign = || {
            ensure!(given.insert(index), "it is given twice");
            let input = &mut buffers[place.buffer];
            match place.ty {
                Type::Image(image) => {
                    *input = images::read(place, image, text, &settings[place.buffer])?
                }
                Type::Opaque if !place.is_structure() => {
                    bail!("a sampler has no data; --sampler sets it")
                }
                _ => assign(place, text, input)?,
            }
            input.files.extend(Data::file(text).map(|file| (places.members(index), file)));
            Ok(())
        };
        assign().map_err(|error| blame(flag_for(place), name, error))?;
    }
    let missing = missing(places, &given).into_iter().map(|index| {
        let (place, label) = (&places.all[index], places.label(index));
        let flag = flag_for(place);
        let data = match place.shape.scalars() {
            _ if matches!(place.ty, Type::Image(_)) => "@FILE.png",
            _ if place.is_structure() => "@FILE.obj",
            _ if place.shape.is_open() => "zeros:N",
            1 => "VALUE",
            _ => "VALUE,...",
        };
        format!("{label} ({}, {}): add {flag} {label}={data}", place.ty, place.description)
    });
    let missing: Vec<_> = missing.collect();
    // Every variable of a binding must find its fixed part there.
    for block in places.blocks().map(|index| &places.all[index]).filter(|_| missing.is_empty()) {
        let bytes = &mut buffers[block.buffer].bytes;
        if bytes.len() < block.shape.size() {
            let mut whole = data::zeros(&block.shape).with_context(|| block.description.clone())?;
            whole[..bytes.len()].copy_from_slice(bytes);
            *bytes = whole;
        }
    }
    Ok(Inputs { buffers, missing })
}

fn assign(place: &Place, text: &str, input: &mut Input) -> Result<()> {
    let (bytes, dimensions) = Data::read(text, |data| data.lay_out(&place.shape))?;
    if !matches!(
        (&input.dimensions, &dimensions),
        (Dimensions::OfArray(_), Dimensions::None | Dimensions::OfText(_))
    ) {
        input.dimensions = dimensions;
    }
    let end = place.offset + bytes.len();
    ensure!(end > 0, "a buffer cannot be empty");
    if input.bytes.is_empty() && place.offset == 0 {
        input.bytes = bytes;
        return Ok(());
    }
    if place.shape.is_open() || input.bytes.len() < end {
        let room = input.bytes.try_reserve_exact(end.saturating_sub(input.bytes.len()));
        room.ok().with_context(|| format!("there is not enough memory for {end} bytes"))?;
        input.bytes.resize(end, 0);
    }
    // What comes before a block's first member may belong to another stage's block.
    let gap = match &place.shape {
        Shape::Struct(members) => members.iter().map(|member| member.offset).min().unwrap_or(0),
        _ => 0,
    };
    input.bytes[place.offset + gap..end].copy_from_slice(&bytes[gap..]);
    Ok(())
}

/// For each buffer and stage, the members that are not given of the variable that comes closest to
/// whole.
fn missing(places: &Places, given: &BTreeSet<usize>) -> Vec<usize> {
    let is_given = |index: usize| {
        let member = &places.all[index];
        let covers = |other: &Place| {
            let end = other.offset.saturating_add(other.shape.size().max(1));
            other.buffer == member.buffer
                && other.stage != member.stage
                && other.offset <= member.offset
                && (member.offset < end || other.shape.is_open())
        };
        given.contains(&index)
            || given.contains(&member.block)
            || given.iter().any(|&other| covers(&places.all[other]))
    };
    let mut closest = BTreeMap::new();
    for block in places.blocks() {
        let Place { buffer, stage, descriptor_type, .. } = places.all[block];
        if descriptor_type != Some(DescriptorType::Sampler) {
            let absent: Vec<_> =
                places.members(block).filter(|&member| !is_given(member)).collect();
            let best = closest.entry((buffer, stage as u8)).or_insert_with(|| absent.clone());
            if absent.len() < best.len() {
                *best = absent;
            }
        }
    }
    let mut listed = BTreeSet::new();
    let is_new =
        |&index: &usize| listed.insert((places.all[index].buffer, places.all[index].offset));
    closest.into_values().flatten().filter(is_new).collect()
}
