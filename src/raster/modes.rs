//! Reads the execution modes of tessellation, geometry and mesh shaders.

use ash::vk::PrimitiveTopology as Topology;
use rspirv::spirv::ExecutionMode as Mode;
use serde::{Deserialize, Serialize};

use super::code::StageSource;
use super::tessellator::{Domain, Pattern, Spacing};
use crate::spirv_parse::{Error, Problem, invalid};
use crate::translate::spirv::{
    GEOMETRY_INVOCATIONS, GEOMETRY_VERTICES, MESH_OUTPUTS, PATCH_POINTS,
};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TessellationModes {
    pub pattern: Pattern,
    /// `VertexOrderCw`.
    pub is_clockwise: bool,
    /// The vertices of a patch after the control shader.
    pub points: u32,
}

impl TessellationModes {
    /// Either shader may give any mode. One that is compiled alone gets some for those that it lacks.
    pub fn read(shaders: &[StageSource]) -> Result<Self, Error> {
        let (mut domain, mut points) = match shaders {
            [_] => (Some(Domain::Triangles), Some(PATCH_POINTS.most as u32)),
            _ => (None, None),
        };
        let (mut spacing, mut is_clockwise, mut makes_points) = (Spacing::Equal, false, false);
        for mode in shaders.iter().rev().flat_map(|shader| shader.module.modes(shader.entry)) {
            match mode {
                (Mode::Triangles, _) => domain = Some(Domain::Triangles),
                (Mode::Quads, _) => domain = Some(Domain::Quads),
                (Mode::Isolines, _) => domain = Some(Domain::Isolines),
                (Mode::SpacingFractionalEven, _) => spacing = Spacing::FractionalEven,
                (Mode::SpacingFractionalOdd, _) => spacing = Spacing::FractionalOdd,
                (Mode::VertexOrderCw, _) => is_clockwise = true,
                (Mode::PointMode, _) => makes_points = true,
                (Mode::OutputVertices, &[count]) => points = Some(count),
                _ => {}
            }
        }
        let read = || {
            let lacks = |modes| invalid!("neither tessellation shader has {modes}");
            let domain = domain.ok_or_else(|| lacks("the mode Triangles, Quads or Isolines"))?;
            let points =
                points.filter(|&count| count > 0).ok_or_else(|| lacks("OutputVertices"))?;
            PATCH_POINTS.check(points.into())?;
            Ok(Self { pattern: Pattern { domain, spacing, makes_points }, is_clockwise, points })
        };
        read().map_err(|problem| at_entry(&shaders[0], problem))
    }

    pub fn output(&self) -> Topology {
        list_of(self.pattern.vertices_per_primitive())
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct GeometryModes {
    /// Of one primitive: what it is given, adjacent vertices included, and what it makes.
    pub input_vertices: u32,
    pub output_vertices: u32,
    pub max_vertices: u32,
    pub invocations: u32,
}

impl GeometryModes {
    pub fn read(shader: &StageSource) -> Result<Self, Error> {
        let (mut input, mut output, mut most, mut invocations) = (None, None, None, 1);
        for mode in shader.module.modes(shader.entry) {
            match mode {
                (Mode::InputPoints, _) => input = Some(1),
                (Mode::InputLines, _) => input = Some(2),
                (Mode::Triangles, _) => input = Some(3),
                (Mode::InputLinesAdjacency, _) => input = Some(4),
                (Mode::InputTrianglesAdjacency, _) => input = Some(6),
                (Mode::OutputPoints, _) => output = Some(1),
                (Mode::OutputLineStrip, _) => output = Some(2),
                (Mode::OutputTriangleStrip, _) => output = Some(3),
                (Mode::OutputVertices, &[count]) => most = Some(count),
                (Mode::Invocations, &[count]) => invocations = count.max(1),
                _ => {}
            }
        }
        let read = || {
            let lacks = |what| invalid!("no execution mode gives {what}");
            let modes = Self {
                input_vertices: input.ok_or_else(|| lacks("its input primitive"))?,
                output_vertices: output.ok_or_else(|| lacks("its output primitive"))?,
                max_vertices: most.ok_or_else(|| lacks("its OutputVertices"))?,
                invocations,
            };
            GEOMETRY_VERTICES.check(modes.max_vertices.into())?;
            GEOMETRY_INVOCATIONS.check(invocations.into()).map(|()| modes)
        };
        read().map_err(|problem| at_entry(shader, problem))
    }

    pub fn output(&self) -> Topology {
        list_of(self.output_vertices)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MeshModes {
    pub max_vertices: u32,
    pub max_primitives: u32,
    /// The vertices of one primitive.
    pub corners: u32,
}

impl MeshModes {
    pub fn read(shader: &StageSource) -> Result<Self, Error> {
        let (mut vertices, mut primitives, mut corners) = (None, None, None);
        for mode in shader.module.modes(shader.entry) {
            match mode {
                (Mode::OutputPoints, _) => corners = Some(1),
                (Mode::OutputLinesEXT, _) => corners = Some(2),
                (Mode::OutputTrianglesEXT, _) => corners = Some(3),
                (Mode::OutputVertices, &[count]) => vertices = Some(count),
                (Mode::OutputPrimitivesEXT, &[count]) => primitives = Some(count),
                _ => {}
            }
        }
        let read = || {
            let lacks = |what| invalid!("no execution mode gives {what}");
            let modes = Self {
                max_vertices: vertices.ok_or_else(|| lacks("its OutputVertices"))?,
                max_primitives: primitives.ok_or_else(|| lacks("its OutputPrimitivesEXT"))?,
                corners: corners.ok_or_else(|| lacks("its output primitive"))?,
            };
            MESH_OUTPUTS.check(modes.max_vertices.max(modes.max_primitives).into()).map(|()| modes)
        };
        read().map_err(|problem| at_entry(shader, problem))
    }

    pub fn output(&self) -> Topology {
        list_of(self.corners)
    }
}

fn list_of(vertices: u32) -> Topology {
    [Topology::POINT_LIST, Topology::LINE_LIST, Topology::TRIANGLE_LIST][vertices as usize - 1]
}

fn at_entry(shader: &StageSource, problem: Problem) -> Error {
    shader.module.error(shader.entry.position, problem)
}
