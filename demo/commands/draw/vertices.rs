//! Feeds a vertex shader's inputs from a mesh and from the command line.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use softlane::reflect::{StageVariable, Type};

use crate::data::mesh::Mesh;
use crate::data::{Data, Shape};
use crate::format::Format;
use crate::module::{assignment, list};
use crate::scalar::{Kind, Scalar};
use crate::usage::wrong_call;
use crate::vulkan::{Attribute, Draw, enumerant};

#[derive(clap::Args)]
#[group(id = "vertices")]
pub struct Options {
    /// An OBJ file, whose positions, normals, texture coordinates and colours feed the inputs
    #[arg(short, long, value_name = "FILE")]
    mesh: Option<PathBuf>,
    /// Feed an input, by name or location, with DATA or a mesh's position, normal, uv or color
    #[arg(short, long, value_name = "NAME=DATA", value_parser = assignment)]
    attribute: Vec<(String, String)>,
    /// The vertices to draw, by number
    #[arg(long, value_name = "DATA", conflicts_with = "mesh")]
    indices: Option<String>,
    /// The number of vertices or indices to draw [default: all, or 3 if there are no inputs]
    #[arg(long, value_name = "N")]
    count: Option<u32>,
    /// The number of instances
    #[arg(long, value_name = "N", default_value = "1")]
    instances: u32,
    /// point-list, line-list, line-strip, triangle-list, triangle-strip or triangle-fan
    #[arg(long, default_value = "triangle-list", value_parser = topology)]
    topology: vk::PrimitiveTopology,
    /// The number of workgroups of a task shader, or else of a mesh shader [default: 1]
    #[arg(short, long, value_name = "X[,Y,Z]", value_parser = crate::commands::groups)]
    groups: Option<[u32; 3]>,
}

fn topology(text: &str) -> Result<vk::PrimitiveTopology, &'static str> {
    let last = vk::PrimitiveTopology::TRIANGLE_FAN;
    let topology =
        enumerant(text, vk::PrimitiveTopology::from_raw).filter(|&topology| topology <= last);
    topology.ok_or("expected a list or a strip, such as triangle-strip, or triangle-fan")
}

impl Options {
    pub fn gives_vertices(&self) -> bool {
        self.mesh.is_some() || self.indices.is_some() || !self.attribute.is_empty()
    }
}

/// Plans a draw with a mesh shader, which has no vertices but those that it makes.
pub fn plan_groups(options: &Options) -> Result<Draw> {
    let Options { count, instances, topology, groups, .. } = *options;
    if options.gives_vertices()
        || (count, instances, topology) != (None, 1, vk::PrimitiveTopology::TRIANGLE_LIST)
    {
        return Err(wrong_call!(
            "a mesh shader makes its own vertices; give it data with --buffer, and workgroups with --groups"
        ));
    }
    Ok(Draw {
        topology,
        attributes: Vec::new(),
        indices: None,
        count: 0,
        first_vertex: 0,
        instances: 0..1,
        groups: groups.or(Some([1; 3])),
    })
}

/// Plans the draw, and gives the contents of its buffers, which are numbered from `first_buffer`.
pub fn plan(
    inputs: &[StageVariable],
    options: &Options,
    first_buffer: usize,
) -> Result<(Draw, Vec<Vec<u8>>)> {
    if options.groups.is_some() {
        return Err(wrong_call!("--groups: it needs a mesh shader"));
    }
    let mesh = options.mesh.as_deref().map(Mesh::read).transpose();
    let mesh = mesh.map_err(|error| wrong_call!("--mesh: {error:#}"))?;
    let (mut attributes, mut contents, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    let inputs = Input::all(inputs, &options.attribute)?;
    for (position, input) in inputs.iter().enumerate() {
        let (format, bytes) = input
            .feed(mesh.as_ref(), position == 0)
            .map_err(|error| wrong_call!("--attribute {}: {error:#}", input.label))?;
        lengths.push((&input.label, bytes.len() / format.texel_bytes()));
        attributes.push(Attribute {
            location: input.location,
            buffer: first_buffer + contents.len(),
            format: format.vk,
            offset: 0,
            stride: format.texel_bytes() as u32,
            rate: vk::VertexInputRate::VERTEX,
        });
        contents.push(bytes);
    }
    let vertices =
        mesh.as_ref().map(|mesh| mesh.positions.len()).or(lengths.first().map(|first| first.1));
    if let Some((label, length)) = lengths.iter().find(|(_, length)| Some(*length) != vertices) {
        let others = vertices.unwrap_or(0);
        return Err(wrong_call!(
            "--attribute {label}: it has {length} vertices, but the others have {others}"
        ));
    }
    let given = options.indices.as_deref().map(|text| read_indices(text, vertices)).transpose();
    let given = given.map_err(|error| wrong_call!("--indices: {error:#}"))?;
    let numbers = given.or(mesh.map(|mesh| mesh.indices));
    let available = numbers.as_ref().map(Vec::len).or(vertices).map(|count| count as u32);
    let count = options.count.or(available).unwrap_or(3);
    if let Some(available) = available.filter(|&available| count > available) {
        return Err(wrong_call!("--count: there are only {available} to draw"));
    }
    let indices =
        numbers.is_some().then_some((first_buffer + contents.len(), vk::IndexType::UINT32));
    contents.extend(numbers.map(|numbers| bytemuck::cast_slice(&numbers).to_vec()));
    let (topology, instances) = (options.topology, 0..options.instances);
    Ok((
        Draw { topology, attributes, indices, count, first_vertex: 0, instances, groups: None },
        contents,
    ))
}

fn read_indices(text: &str, vertices: Option<usize>) -> Result<Vec<u32>> {
    let index = Shape::Scalar(Scalar { kind: Kind::Unsigned, bytes: 4 });
    let bytes = read_list(text, index)?;
    let indices: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    if let (Some(&highest), Some(vertices)) = (indices.iter().max(), vertices) {
        ensure!(
            (highest as usize) < vertices,
            "{highest} is beyond the {vertices} vertices, which count from 0"
        );
    }
    Ok(indices)
}

fn read_list(text: &str, element: Shape) -> Result<Vec<u8>> {
    let shape = Shape::Array { stride: element.size(), element: Box::new(element), length: None };
    let (bytes, _) = Data::read(text, |data| data.lay_out(&shape))?;
    ensure!(!bytes.is_empty(), "it has no values");
    Ok(bytes)
}

/// An input of the vertex shader that is not built in.
struct Input<'a> {
    variable: &'a StageVariable,
    location: u32,
    label: String,
    /// What `--attribute` says of it.
    given: Option<&'a str>,
}

impl<'a> Input<'a> {
    /// By location.
    fn all(
        variables: &'a [StageVariable],
        arguments: &'a [(String, String)],
    ) -> Result<Vec<Input<'a>>> {
        let input = |variable: &'a StageVariable| {
            let location = variable.location?;
            let label = variable.name.clone().unwrap_or_else(|| location.to_string());
            Some(Input { variable, location, label, given: None })
        };
        let mut inputs: Vec<_> = variables.iter().filter_map(input).collect();
        inputs.sort_by_key(|input| input.location);
        let labels = list(inputs.iter().map(|input| &input.label));
        for (name, text) in arguments {
            let is_named =
                |input: &&mut Input| input.label == *name || name.parse() == Ok(input.location);
            let input = inputs.iter_mut().find(is_named).ok_or_else(|| {
                wrong_call!(
                    "--attribute {name}: the vertex shader has no such input; it has {labels}"
                )
            })?;
            if input.given.replace(text).is_some() {
                return Err(wrong_call!("--attribute {name}: it is given twice"));
            }
        }
        Ok(inputs)
    }

    /// Gives the format and the bytes of its values.
    fn feed(&self, mesh: Option<&Mesh>, is_first: bool) -> Result<(Format, Vec<u8>)> {
        let ty = &self.variable.ty;
        let (scalar, count) = components(ty).with_context(|| format!("a {ty} cannot be fed"))?;
        ensure!(
            self.variable.component == 0,
            "an input that starts within a location cannot be fed"
        );
        let source = self.given.or_else(|| mesh.and(self.guess(count, is_first)));
        let source = source.with_context(|| {
            format!("the vertex shader needs this {ty}; give it DATA, or a part of a --mesh")
        })?;
        let (values, width): (&[f32], _) = match (source, mesh) {
            ("position", Some(mesh)) => (mesh.positions.as_flattened(), 3),
            ("normal", Some(mesh)) => (mesh.normals.as_flattened(), 3),
            ("uv", Some(mesh)) => (mesh.uvs.as_flattened(), 2),
            ("color", Some(mesh)) => (mesh.colors.as_flattened(), 3),
            ("position" | "normal" | "uv" | "color", None) => bail!("`{source}` needs a --mesh"),
            _ => {
                let format = Format::of_vector(scalar, count).context("it has no format")?;
                return Ok((format, read_list(source, Shape::of(ty))?));
            }
        };
        ensure!(!values.is_empty(), "not every vertex of the mesh has a {source}");
        let float = Scalar { kind: Kind::Float, bytes: 4 };
        let format = Format::of_vector(float, width).filter(|_| scalar == float);
        let format =
            format.with_context(|| format!("a mesh has {float} values, and this is a {ty}"))?;
        Ok((format, bytemuck::cast_slice(values).to_vec()))
    }

    /// The part of a mesh that its name suggests, or else its place and its number of components.
    fn guess(&self, count: usize, is_first: bool) -> Option<&'static str> {
        let hints = [
            ("pos", "position"),
            ("norm", "normal"),
            ("uv", "uv"),
            ("tex", "uv"),
            ("col", "color"),
        ];
        // The `tex` of `vertex` is no hint.
        let name = self.label.to_lowercase().replace("vertex", "");
        let hinted = hints.into_iter().find(|(hint, _)| name.contains(hint));
        match (hinted, count) {
            (Some((_, part)), _) => Some(part),
            _ if is_first => Some("position"),
            _ if name.contains("tangent") => None,
            (_, 2) => Some("uv"),
            (_, 3) => Some("normal"),
            _ => None,
        }
    }
}

/// The type and the number of the components of a scalar or a vector.
pub fn components(ty: &Type) -> Option<(Scalar, usize)> {
    match *ty {
        Type::Scalar(scalar) => Some((scalar.into(), 1)),
        Type::Vector { scalar, count, .. } => Some((scalar.into(), count as usize)),
        _ => None,
    }
}
