//! Fills buffers and push constants from the command line, and says what is missing.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::places::Places;
use crate::data::{self, Data};
use crate::usage::wrong_call;

/// The starting contents of one buffer.
#[derive(Clone, Default)]
pub struct Input {
    pub bytes: Vec<u8>,
    /// Those of the NumPy array that it came from, which its outputs keep.
    pub dimensions: Option<Vec<usize>>,
}

pub struct Inputs {
    pub buffers: Vec<Input>,
    /// A line for each place that no flag fills, with the flag that would.
    pub missing: Vec<String>,
}

/// Applies the `NAME=DATA` arguments of `flag`.
pub fn fill(places: &Places, flag: &str, arguments: &[(String, String)]) -> Result<Inputs> {
    let blame =
        |name: &str, error| wrong_call!("{}: {error:#}", format!("{flag} {name}").trim_end());
    let mut assignments = Vec::new();
    for (name, text) in arguments {
        assignments.push((places.find(name).map_err(|error| blame(name, error))?, name, text));
    }
    // Members overwrite parts of their block, in whatever order they were given.
    assignments.sort_by_key(|&(index, ..)| !places.is_block(index));
    let mut buffers = vec![Input::default(); places.buffer_count];
    let mut given = BTreeSet::new();
    for (index, name, text) in assignments {
        let mut assign = || {
            ensure!(given.insert(index), "it is given twice");
            assign(places, index, text, &mut buffers[places.all[index].buffer])
        };
        assign().map_err(|error| blame(name, error))?;
    }
    let missing = missing(places, &given).map(|index| {
        let (place, label) = (&places.all[index], places.label(index));
        let data = match place.shape.scalars() {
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
            let size = data::zeros(&block.shape).with_context(|| block.description.clone())?.len();
            bytes.resize(size, 0);
        }
    }
    Ok(Inputs { buffers, missing })
}

fn assign(places: &Places, index: usize, text: &str, input: &mut Input) -> Result<()> {
    let place = &places.all[index];
    let data = Data::read(text)?;
    if let Data::Npy(array) = &data {
        input.dimensions = Some(array.dimensions.clone());
    }
    let bytes = data.lay_out(&place.shape)?;
    let end = place.offset + bytes.len();
    ensure!(end > 0, "a buffer cannot be empty");
    if input.bytes.is_empty() && place.offset == 0 {
        input.bytes = bytes;
        return Ok(());
    }
    if place.shape.is_open() || input.bytes.len() < end {
        input.bytes.resize(end, 0);
    }
    input.bytes[place.offset..end].copy_from_slice(&bytes);
    Ok(())
}

/// For each buffer, the members that are not given of the variable that comes closest to whole.
fn missing(places: &Places, given: &BTreeSet<usize>) -> impl Iterator<Item = usize> {
    (0..places.buffer_count).flat_map(move |buffer| {
        let absent = |block| -> Vec<_> {
            places
                .members(block)
                .filter(|m| !given.contains(m) && !given.contains(&block))
                .collect()
        };
        let variables = places.blocks().filter(|&block| places.all[block].buffer == buffer);
        variables.map(absent).min_by_key(Vec::len).unwrap_or_default()
    })
}
