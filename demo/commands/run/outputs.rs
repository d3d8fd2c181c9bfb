//! Prints and saves what a dispatch leaves in its buffers and images.

use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Args;
use crate::commands::compare::{Output, Values};
use crate::data::print::Value;
use crate::data::save::{Contents, Layout, Save};
use crate::data::{Dimensions, Shape};
use crate::printable;
use crate::resources::{Input, Places};
use crate::usage::wrong_call;
use crate::vulkan::Buffer;

/// How much of an array is shown when nobody has asked for it by name.
const PREVIEW_ELEMENTS: usize = 256;
const PREVIEW_SCALARS: usize = 4096;

/// Planned before the dispatch, so that a wrong flag costs no time.
pub struct Outputs {
    prints: Vec<Part>,
    preview: bool,
    saves: Vec<(Part, Save)>,
}

/// A place, with the length that its buffer gives it.
struct Part {
    label: String,
    type_name: String,
    shape: Shape,
    buffer: usize,
    offset: usize,
}

impl Outputs {
    /// `invocations` is the width and height of the dispatch.
    pub fn plan(
        args: &Args,
        places: &Places,
        inputs: &[Input],
        invocations: [u32; 2],
    ) -> Result<Outputs> {
        let part = |index| Part::new(places, index, inputs);
        let find = |name| {
            let index = places.find(name)?;
            ensure!(
                has_values(places, index, inputs),
                "a sampler, an acceleration structure or a multisampled image has no values to show"
            );
            Ok(index)
        };
        let preview = args.print.is_empty();
        let mut printed = Vec::new();
        for name in &args.print {
            printed.push(find(name).map_err(|error| wrong_call!("--print {name}: {error}"))?);
        }
        if preview && args.save.is_empty() {
            printed.extend(results(places, inputs));
        }
        let prints =
            printed.into_iter().flat_map(|index| places.members(index)).map(part).collect();
        let mut saves = Vec::new();
        for (name, file) in &args.save {
            let blame = |error| wrong_call!("--save {name}: {error}");
            let index = find(name).map_err(blame)?;
            let part = part(index);
            let Input { dimensions, image, files, .. } = &inputs[part.buffer];
            let picture_size = args.size.or(picture_size(dimensions)).unwrap_or(invocations);
            let layout =
                image.as_ref().map_or(Layout::Buffer { dimensions, picture_size }, Layout::Image);
            let source = files.iter().find(|(members, _)| *members == places.members(index));
            let contents = Contents { shape: &part.shape, layout, updates: source.map(|it| it.1) };
            let save = Save::plan(file, contents).map_err(blame)?;
            saves.push((part, save));
        }
        Ok(Outputs { prints, preview, saves })
    }

    pub fn save(&self, buffers: &[Buffer]) -> Result<()> {
        self.saves.iter().try_for_each(|(part, save)| save.write(part.value(buffers)))
    }

    pub fn print(&self, buffers: &[Buffer], out: &mut dyn Write) -> Result<()> {
        for part @ Part { label, type_name, .. } in &self.prints {
            let limit = match &part.shape {
                _ if !self.preview => usize::MAX,
                // An element of an image is a whole row.
                Shape::Array { element, .. } => {
                    PREVIEW_ELEMENTS.min(PREVIEW_SCALARS / element.scalars().max(1))
                }
                _ => PREVIEW_ELEMENTS,
            };
            let [label, type_name] = [label, type_name].map(printable::name);
            let left_out =
                part.value(buffers).print(&format!("{label}: {type_name}"), limit, out)?;
            if left_out > 0 {
                writeln!(out, "  ... and {left_out} more, which --print {label} shows")?;
            }
        }
        Ok(())
    }

    /// Writes a JSON object, straight from the buffers since they may be huge.
    pub fn print_json(&self, buffers: &[Buffer], out: &mut dyn Write) -> Result<()> {
        write!(out, "{{")?;
        for (index, part) in self.prints.iter().enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            write!(out, "{comma}{}: {:#}", json!(part.label), part.value(buffers))?;
        }
        Ok(write!(out, "}}")?)
    }
}

fn picture_size(dimensions: &Dimensions) -> Option<[u32; 2]> {
    let Dimensions::OfArray(lengths) = dimensions else { return None };
    match lengths[..] {
        [height, width] | [height, width, _] => Some([width as u32, height as u32]),
        _ => None,
    }
}

/// What `--compare` looks at.
pub fn compared(places: &Places, inputs: &[Input]) -> Vec<Output> {
    let output = |block| {
        let Part { label, shape, buffer, .. } = Part::new(places, block, inputs);
        let texels =
            inputs[buffer].image.as_ref().map(|image| Values::Texels(image.format.clone()));
        Output { label, buffer, values: texels.unwrap_or(Values::Shaped(shape)) }
    };
    results(places, inputs).map(output).collect()
}

/// The blocks that the shader can write.
fn results(places: &Places, inputs: &[Input]) -> impl Iterator<Item = usize> {
    places.blocks().filter(|&block| places.all[block].writable && has_values(places, block, inputs))
}

fn has_values(places: &Places, index: usize, inputs: &[Input]) -> bool {
    let input = &inputs[places.all[index].buffer];
    !input.bytes.is_empty()
        && !places.all[index].is_structure()
        && input.image.as_ref().is_none_or(|image| image.samples == 1)
}

impl Part {
    fn new(places: &Places, index: usize, inputs: &[Input]) -> Part {
        let place = &places.all[index];
        let label = places.label(index).to_owned();
        if let Input { image: Some(image), dimensions: Dimensions::OfArray(dimensions), .. } =
            &inputs[place.buffer]
        {
            let lengths: String = dimensions.iter().map(|length| format!("[{length}]")).collect();
            let (type_name, shape) =
                (format!("{}{lengths}", image.format), Shape::of_texels(&image.format, dimensions));
            return Part { label, type_name, shape, buffer: place.buffer, offset: 0 };
        }
        let shape =
            place.shape.within(inputs[place.buffer].bytes.len() - place.offset, Shape::size);
        let mut type_name = place.ty.to_string();
        if let Shape::Array { length: Some(length), .. } = shape {
            type_name = type_name.replacen("[]", &format!("[{length}]"), 1);
        }
        Part { label, type_name, shape, buffer: place.buffer, offset: place.offset }
    }

    fn value<'a>(&'a self, buffers: &'a [Buffer]) -> Value<'a> {
        Value { shape: &self.shape, bytes: &buffers[self.buffer].bytes()[self.offset..] }
    }
}
