//! Reads the description of a build.

use ash::vk::{self, AccelerationStructureBuildRangeInfoKHR as Range};

use super::structure::Structure;
use crate::acceleration::{Contents, Geometry, Shapes, Sizes, Triangles, VertexFormat};
use crate::host::memory::Region;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{List, Opaque, Output, Ref, Unused, Valid, members};

/// A program may make a buffer of any size that it is told, and none may be empty.
const MIN_SCRATCH_BYTES: u64 = 64;

pub type Info<'a> = vk::AccelerationStructureBuildGeometryInfoKHR<'a>;

pub struct Description {
    pub contents: Contents,
    pub geometries: Vec<Geometry>,
    pub ranges: Ranges,
    pub target: Region,
    /// For an update.
    pub source: Option<Region>,
    pub scratch: u64,
}

pub enum Ranges {
    Direct(Vec<Range>),
    /// The most primitives of each geometry come with them.
    Indirect {
        address: u64,
        stride: u32,
        limits: Vec<u32>,
    },
}

/// An element of `ppGeometries`.
#[repr(transparent)]
struct GeometryPointer<'a> {
    geometry: *const vk::AccelerationStructureGeometryKHR<'a>,
}

members! {
    vk::AccelerationStructureBuildGeometryInfoKHR<'a> {
        geometries: List<'a, vk::AccelerationStructureGeometryKHR<'a>> = p_geometries[geometry_count],
        pointers: List<'a, GeometryPointer<'a>> = pp_geometries[geometry_count],
        source: Ref<'a, Structure> = src_acceleration_structure,
        target: Ref<'a, Structure> = dst_acceleration_structure,
    }
    GeometryPointer<'a> { geometry: Valid<'a, vk::AccelerationStructureGeometryKHR<'a>> = geometry }
}

impl Description {
    /// `ranges` is given the number of geometries.
    pub fn new(info: Valid<Info>, ranges: impl FnOnce(u32) -> Ranges) -> Result<Self> {
        let (contents, geometries) = geometries(info)?;
        let is_update = info.mode == vk::BuildAccelerationStructureModeKHR::UPDATE;
        Ok(Self {
            contents,
            ranges: ranges(geometries.len() as u32),
            geometries,
            target: info.target().region(),
            source: is_update.then(|| info.source().region()),
            // SAFETY: both members are a 64-bit address.
            scratch: unsafe { info.scratch_data.device_address },
        })
    }

    /// Those of the commands that are given their ranges.
    pub fn all_direct(infos: &List<Info>, ranges: &List<*const Range>) -> Result<Vec<Self>> {
        let describe = |(info, ranges): (_, Valid<*const Range>)| {
            // SAFETY: the array has a range for each geometry.
            Self::new(info, |count| Ranges::Direct(unsafe { ranges.array(count) }.to_vec()))
        };
        infos.iter().zip(ranges.iter()).map(describe).collect()
    }

    pub fn most_primitives(&self) -> u64 {
        match &self.ranges {
            Ranges::Direct(ranges) => ranges.iter().map(|it| u64::from(it.primitive_count)).sum(),
            Ranges::Indirect { limits, .. } => limits.iter().copied().map(u64::from).sum(),
        }
    }
}

pub fn get_sizes(
    _: Ref<Device>,
    _: Unused<vk::AccelerationStructureBuildTypeKHR>,
    info: Valid<Info>,
    counts: Opaque<u32>,
    out: Output<vk::AccelerationStructureBuildSizesInfoKHR>,
) {
    let all = all_geometries(info);
    // SAFETY: the array has a count for each geometry.
    let primitives =
        (0..all.len() as u32).map(|at| u64::from(unsafe { counts.element(at, 4) })).sum();
    let contents = match all.first().map(|first| first.geometry_type) {
        Some(vk::GeometryTypeKHR::AABBS) => Contents::Boxes,
        Some(vk::GeometryTypeKHR::INSTANCES) => Contents::Instances,
        _ => Contents::Triangles,
    };
    let Sizes { structure, scratch } = Sizes::of(contents, primitives);
    out.set(vk::AccelerationStructureBuildSizesInfoKHR {
        acceleration_structure_size: structure,
        update_scratch_size: MIN_SCRATCH_BYTES,
        build_scratch_size: scratch.max(MIN_SCRATCH_BYTES),
        ..Default::default()
    });
}

fn all_geometries<'a>(
    info: Valid<'a, Info<'a>>,
) -> Vec<Valid<'a, vk::AccelerationStructureGeometryKHR<'a>>> {
    info.geometries().iter().chain(info.pointers().iter().map(|it| it.geometry())).collect()
}

fn geometries(info: Valid<Info>) -> Result<(Contents, Vec<Geometry>)> {
    let all =
        all_geometries(info).into_iter().map(|it| geometry(&it)).collect::<Result<Vec<_>>>()?;
    let is_top = info.ty == vk::AccelerationStructureTypeKHR::TOP_LEVEL;
    let usual = if is_top { Contents::Instances } else { Contents::Triangles };
    let contents = all.first().map_or(usual, |first| first.shapes.contents());
    if all.iter().any(|it| it.shapes.contents() != contents) {
        return Err(Error::Usage("the geometries of an acceleration structure differ in type"));
    }
    if contents == Contents::Instances && all.len() > 1 {
        return Err(Error::Usage("a top level has more than one geometry"));
    }
    Ok((contents, all))
}

fn geometry(given: &vk::AccelerationStructureGeometryKHR) -> Result<Geometry> {
    // SAFETY: the type says which member the geometry is, and both forms of an address have 64 bits.
    let (shapes, data, stride) = unsafe {
        match given.geometry_type {
            vk::GeometryTypeKHR::TRIANGLES => {
                let given = &given.geometry.triangles;
                let index_bytes = match given.index_type {
                    vk::IndexType::UINT32 => 4,
                    vk::IndexType::UINT16 => 2,
                    vk::IndexType::NONE_KHR => 0,
                    _ => {
                        return Err(Error::Usage("a geometry's indices do not have 16 or 32 bits"));
                    }
                };
                let triangles = Triangles {
                    format: VertexFormat::of(given.vertex_format)
                        .ok_or(Error::Format(given.vertex_format))?,
                    indices: given.index_data.device_address,
                    index_bytes,
                    transform: given.transform_data.device_address,
                };
                (
                    Shapes::Triangles(triangles),
                    given.vertex_data.device_address,
                    given.vertex_stride,
                )
            }
            vk::GeometryTypeKHR::AABBS => (
                Shapes::Boxes,
                given.geometry.aabbs.data.device_address,
                given.geometry.aabbs.stride,
            ),
            vk::GeometryTypeKHR::INSTANCES => {
                let given = &given.geometry.instances;
                let are_pointers = given.array_of_pointers != vk::FALSE;
                let stride = if are_pointers {
                    8
                } else {
                    size_of::<vk::AccelerationStructureInstanceKHR>()
                };
                (Shapes::Instances { are_pointers }, given.data.device_address, stride as u64)
            }
            _ => return Err(Error::Usage("a geometry has an unknown type")),
        }
    };
    Ok(Geometry {
        shapes,
        data,
        stride,
        is_opaque: given.flags.contains(vk::GeometryFlagsKHR::OPAQUE),
    })
}
