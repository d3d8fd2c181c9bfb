//! Reads the primitives of a build. One that lies outside its buffer is inactive.

use ash::vk;

use super::{Build, VertexFormat};
use crate::abi::Instance;
use crate::acceleration::Addresses;
use crate::acceleration::tree::{Contents, OPAQUE_GEOMETRY};
use crate::host::memory::{Readable, Region};

/// A `VkAccelerationStructureGeometryKHR`.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub shapes: Shapes,
    /// The address of the vertices, boxes or instances, and the bytes from one to the next.
    pub data: u64,
    pub stride: u64,
    pub is_opaque: bool,
}

#[derive(Clone, Copy)]
pub enum Shapes {
    Triangles(Triangles),
    Boxes,
    Instances { are_pointers: bool },
}

#[derive(Clone, Copy)]
pub struct Triangles {
    pub format: VertexFormat,
    pub indices: u64,
    /// 2 or 4, or 0 if there are no indices.
    pub index_bytes: u64,
    /// 0 if there is none.
    pub transform: u64,
}

/// What the addresses of a build are.
#[derive(Clone, Copy)]
pub struct Pointers {
    /// For those of the host: gives the device address of a structure's handle.
    of_handle: Option<unsafe fn(u64) -> u64>,
}

/// Which primitive of which geometry.
#[derive(Clone, Copy)]
pub struct Name {
    pub geometry: u32,
    pub primitive: u32,
}

/// The geometries of a build, with their ranges applied.
pub struct Inputs<'a> {
    pub contents: Contents,
    pub addresses: Addresses<'a>,
    pointers: Pointers,
    sources: Vec<Source<'a>>,
}

struct Source<'a> {
    geometry: Geometry,
    /// How many primitives come before it, and how many it has.
    start: usize,
    count: u32,
    data: Readable<'a>,
    indices: Readable<'a>,
    /// By rows.
    transform: Option<[[f32; 4]; 3]>,
}

impl Pointers {
    pub const DEVICE: Self = Self { of_handle: None };

    /// # Safety
    /// A build that gets this must have only addresses of memory that is alive and long enough while it
    /// runs. `of_handle` must be safe to call with each instance's reference that is not 0.
    pub unsafe fn of_host(of_handle: unsafe fn(u64) -> u64) -> Self {
        Self { of_handle: Some(of_handle) }
    }

    /// From an address to the end of its memory.
    pub fn follow(self, address: u64, addresses: Addresses<'_>) -> Readable<'_> {
        match self.of_handle {
            // SAFETY: whoever has made these pointers vouches for the host's addresses.
            Some(_) if address != 0 => unsafe { Region::unbounded(address).readable() },
            _ => addresses.at(address),
        }
    }
}

impl Shapes {
    pub fn contents(self) -> Contents {
        match self {
            Self::Triangles(_) => Contents::Triangles,
            Self::Boxes => Contents::Boxes,
            Self::Instances { .. } => Contents::Instances,
        }
    }
}

impl<'a> Inputs<'a> {
    pub fn new(&Build { contents, geometries, ranges, pointers, addresses }: &Build<'a>) -> Self {
        // Only the sum of an address and its offset has to be inside a buffer.
        let from = |address: u64, offset: u64| match address {
            0 => Readable::default(),
            _ => pointers.follow(address.wrapping_add(offset), addresses),
        };
        let mut end = 0;
        let source =
            |(&geometry, range): (&Geometry, &vk::AccelerationStructureBuildRangeInfoKHR)| {
                let (start, count, offset) =
                    (end, range.primitive_count, range.primitive_offset.into());
                end += count as usize;
                let (data, indices) = (from(geometry.data, offset), Readable::default());
                let mut source = Source { geometry, start, count, data, indices, transform: None };
                if let (Shapes::Triangles(triangles), 1..) = (geometry.shapes, count) {
                    let skipped = geometry.stride.wrapping_mul(range.first_vertex.into());
                    if triangles.index_bytes > 0 {
                        (source.data, source.indices) =
                            (from(geometry.data, skipped), from(triangles.indices, offset));
                    } else {
                        source.data = from(geometry.data, skipped.wrapping_add(offset));
                    }
                    source.transform =
                        from(triangles.transform, range.transform_offset.into()).read(0);
                }
                source
            };
        let sources = geometries.iter().zip(ranges).map(source).collect();
        Self { contents, addresses, pointers, sources }
    }

    /// The primitives of all geometries, but for so many of the first.
    pub fn names_from(&self, skipped: usize) -> impl Iterator<Item = Name> {
        let first = self.sources.partition_point(|it| it.start + it.count as usize <= skipped);
        self.sources[first..].iter().zip(first as u32..).flat_map(move |(source, geometry)| {
            let start = skipped.saturating_sub(source.start) as u32;
            (start..source.count).map(move |primitive| Name { geometry, primitive })
        })
    }

    /// The word that a leaf has for a primitive's geometry.
    #[inline]
    pub fn geometry_word(&self, name: Name) -> u32 {
        let is_opaque = self.source(name).is_some_and(|source| source.geometry.is_opaque);
        name.geometry | if is_opaque { OPAQUE_GEOMETRY } else { 0 }
    }

    #[inline(always)]
    pub fn triangle(&self, name: Name) -> Option<[[f32; 3]; 3]> {
        let Source { geometry, data, indices, transform, .. } = self.source(name)?;
        let Shapes::Triangles(Triangles { format, index_bytes, .. }) = geometry.shapes else {
            return None;
        };
        let first = 3 * u64::from(name.primitive);
        let numbers = match index_bytes {
            4 => indices.read::<[u32; 3]>(4 * first)?.map(u64::from),
            2 => indices.read::<[u16; 3]>(2 * first)?.map(u64::from),
            _ => [first, first + 1, first + 2],
        };
        let vertex = |at: usize| format.read(*data, numbers[at].saturating_mul(geometry.stride));
        let vertices = [vertex(0)?, vertex(1)?, vertex(2)?];
        if vertices.iter().any(|[x, ..]| x.is_nan()) {
            return None;
        }
        let Some(rows) = transform else { return Some(vertices) };
        Some(
            vertices.map(|[x, y, z]| rows.map(|row| row[0] * x + row[1] * y + row[2] * z + row[3])),
        )
    }

    /// The low corner and the high one.
    #[inline]
    pub fn corners(&self, name: Name) -> Option<[[f32; 3]; 2]> {
        let Source { geometry, data, .. } = self.source(name)?;
        let corners: [[f32; 3]; 2] =
            data.read(geometry.stride.saturating_mul(name.primitive.into()))?;
        (!corners[0][0].is_nan()).then_some(corners)
    }

    /// It has no `world_to_object` yet.
    pub fn instance(&self, name: Name) -> Option<Instance> {
        let Source { geometry, data, .. } = self.source(name)?;
        let mut given = data.slice(geometry.stride * u64::from(name.primitive), u64::MAX);
        if let Shapes::Instances { are_pointers: true } = geometry.shapes {
            given = self.pointers.follow(given.read(0)?, self.addresses);
        }
        let rows: [[f32; 4]; 3] = given.read(0)?;
        let [index_and_mask, offset_and_flags]: [u32; 2] = given.read(size_of_val(&rows) as u64)?;
        let place = std::mem::offset_of!(
            vk::AccelerationStructureInstanceKHR,
            acceleration_structure_reference
        );
        let reference = given.read(place as u64).filter(|&reference: &u64| reference != 0)?;
        // SAFETY: whoever has made the pointers vouches for the handles.
        let structure = self.pointers.of_handle.map_or(reference, |of| unsafe { of(reference) });
        Some(Instance {
            structure,
            mask: index_and_mask >> 24,
            flags: offset_and_flags >> 24,
            object_to_world: [0, 1, 2, 3].map(|column| rows.map(|row| row[column])),
            custom_index: index_and_mask & 0xFF_FFFF,
            record_offset: offset_and_flags & 0xFF_FFFF,
            ..Instance::default()
        })
    }

    #[inline(always)]
    fn source(&self, name: Name) -> Option<&Source<'a>> {
        self.sources.get(name.geometry as usize).filter(|source| name.primitive < source.count)
    }
}
