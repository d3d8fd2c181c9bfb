//! The kinds of kernel that draw, and the arguments of those that come before rasterisation. Each
//! workgroup of those is one vector, or one large patch, and every array has room for whole workgroups.

use super::description::MAX_DISTANCES;
use super::records::{DrawContext, TileArguments};
use crate::exec::Kind;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident($arguments:ty),)*) => {$(
        $(#[$doc])*
        pub enum $kind {}

        impl Kind for $kind {
            type Context = DrawContext;
            type Arguments = $arguments;
        }
    )*};
}

kinds! {
    /// In these two, a workgroup is the shader's own.
    TaskKind(MeshArguments),
    MeshKind(MeshArguments),
    /// A lane is a distinct vertex of one instance.
    VertexKind(VertexArguments),
    /// A lane is a vertex of an output patch.
    ControlKind(ControlArguments),
    /// A lane is a vertex that the tessellator has made.
    EvaluationKind(EvaluationArguments),
    /// A lane is an invocation of a primitive.
    GeometryKind(GeometryArguments),
    /// The early depth and stencil tests. A workgroup is a stamp, and a lane one of its pixels.
    TestKind(TileArguments),
    /// One workgroup goes through a list of quads, and a lane is a pixel of one.
    FragmentKind(TileArguments),
}

/// Sixteen bytes of what a vertex or a patch passes on.
pub type Row = [u32; 4];

/// Where a stage puts its vertices.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VertexArrays {
    /// Each vertex's `Position` and [`Extras`]. Only the last stage writes these.
    pub positions: u64,
    pub extras: u64,
    /// The rows that the next shader reads, and then what transform feedback captures.
    pub varyings: u64,
}

/// The built-in outputs that few shaders have.
#[repr(C, align(16))]
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// The clip distances, and then the cull distances.
    pub distances: [f32; MAX_DISTANCES],
    pub point_size: f32,
    pub layer: u32,
    pub viewport: u32,
}

#[repr(C)]
pub struct VertexArguments {
    /// The address of each vertex's `VertexIndex`.
    pub indices: u64,
    pub outputs: VertexArrays,
    pub count: u32,
    pub instance: u32,
    pub view: u32,
}

#[repr(C)]
pub struct ControlArguments {
    /// The addresses of the rows of each vertex of each patch, and of the patches to write. One
    /// of those is its [`Levels`], the rows of its vertices, and its own rows.
    pub vertices: u64,
    pub patches: u64,
    pub count: u32,
    pub first_id: u32,
    /// The vertices in an input patch.
    pub points: u32,
    pub view: u32,
}

/// `TessLevelOuter` and `TessLevelInner`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Levels {
    pub outer: [f32; 4],
    pub inner: [f32; 2],
}

impl Levels {
    pub const ROWS: usize = size_of::<Self>().div_ceil(size_of::<Row>());

    pub fn of(patch: &[Row]) -> Self {
        let [outer, [first, second, ..]] = [0, 1].map(|row| patch[row].map(f32::from_bits));
        Self { outer, inner: [first, second] }
    }
}

#[repr(C)]
pub struct EvaluationArguments {
    /// The addresses of a [`PatchVector`] for each workgroup, and of each vertex's u and v.
    pub vectors: u64,
    pub coordinates: u64,
    pub outputs: VertexArrays,
    pub view: u32,
}

/// Consecutive vertices of one patch. What the other lanes write, the next vector replaces.
#[repr(C)]
pub struct PatchVector {
    /// Its address.
    pub patch: u64,
    pub id: u32,
    pub first: u32,
    pub count: u32,
}

/// The invocations of a primitive are in consecutive lanes. A vector has room for the most vertices
/// that it may emit: the first of each lane, then the second of each, and so on.
#[repr(C)]
pub struct GeometryArguments {
    /// The addresses of the rows of each vertex of each primitive, and of each one's id.
    pub vertices: u64,
    pub ids: u64,
    pub outputs: VertexArrays,
    /// Where to put an [`Emission`] for each vertex, and how many each invocation has emitted.
    pub emissions: u64,
    pub counts: u64,
    /// Of invocations.
    pub count: u32,
    pub view: u32,
}

#[repr(C, align(16))]
#[derive(Clone, Copy, Default)]
pub struct Emission {
    pub stream: u32,
    /// How many vertices its strip had before it.
    pub in_strip: u32,
    /// The output `PrimitiveId`.
    pub id: u32,
}

/// A task kernel is run for one workgroup at a time. Each of a mesh kernel adds to the arrays.
#[repr(C)]
#[derive(Default)]
pub struct MeshArguments {
    pub payload: u64,
    /// The address of the workgroups that a task launches along each axis, or of the vertices and the
    /// primitives that the arrays have so far.
    pub counts: u64,
    pub outputs: VertexArrays,
    /// The address of the [`MeshPrimitive`]s.
    pub primitives: u64,
    /// `NumWorkgroups`.
    pub group_count: [u32; 3],
    pub view: u32,
}

#[repr(C, align(16))]
#[derive(Clone, Copy, Default)]
pub struct MeshPrimitive {
    /// As in `Primitives`.
    pub places: [u16; 3],
    /// 0 if it is culled, or names a vertex that there is not.
    pub is_kept: u16,
    pub id: u32,
}
