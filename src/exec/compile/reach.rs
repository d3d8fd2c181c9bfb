//! The buffers and images that a kernel may use, so that commands with none in common can run together.

use std::mem::offset_of;

use crate::abi::{ImageDescriptor, MAX_SETS, QUERY_CALL, Resources, Span};
use crate::exec::image::BoundSets;
use crate::exec::schedule::Footprint;
use crate::host::memory::Region;
use crate::image::descriptor::memory_of;
use crate::image::lower::Site;
use crate::ir::image::{Action, DescriptorArray};
use crate::ir::{Binary, Function, Input, Op, Space, Type, Value};

/// A longer array of images is taken to hold any.
const MAX_SEARCHED_IMAGES: u32 = 8;

#[derive(Default)]
pub struct Reach {
    /// Each with whether it is written. `None` may be any, as through a device address.
    resources: Vec<(Option<Resource>, bool)>,
    /// Whether workgroups could tell in which order they start.
    pub shows_order: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Resource {
    Buffer(Place),
    Images(DescriptorArray),
}

/// A byte among the descriptors of a set.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    set: usize,
    is_dynamic: bool,
    offset: u64,
}

/// What an `I64` is known to point to.
#[derive(Clone, Copy)]
enum Origin {
    Unknown,
    Context(u64),
    Set(Place),
    /// That of the descriptor at this place.
    Buffer(Place),
    /// What the driver hands to a kind of kernel, such as vertices and tiles.
    Driver,
}

impl Reach {
    pub fn of<'a>(function: &Function, sites: impl Iterator<Item = &'a Site>) -> Self {
        let (mut reach, mut origins) =
            (Self::default(), Vec::with_capacity(function.instructions.len()));
        for (value, inst) in function.iter() {
            origins.push(origin(function, value, &origins));
            let is_shared = match inst.op {
                Op::Load(access) | Op::Store(access) => access.volatile,
                _ => true,
            };
            match inst.op.memory() {
                Some((Space::Buffer | Space::Constant, first)) => {
                    let resource = match origins[inst.args[first].index()] {
                        Origin::Buffer(place) => Some(Resource::Buffer(place)),
                        Origin::Unknown => None,
                        Origin::Context(_) | Origin::Set(_) | Origin::Driver => continue,
                    };
                    reach.add(resource, inst.op.writes_buffers(), is_shared);
                }
                _ if function.call_kind(value) == Some(QUERY_CALL) => reach.add(None, false, false),
                _ if inst.op == Op::Clock => reach.add(None, true, true),
                _ => {}
            }
        }
        for Site { op, candidates } in sites {
            let images = candidates[0].filter(|array| array.count <= MAX_SEARCHED_IMAGES);
            let is_shared =
                op.action.has_effect() && op.action != Action::Write { volatile: false };
            reach.add(images.map(Resource::Images), Op::Image(*op).writes_buffers(), is_shared);
        }
        reach
    }

    /// Whether it may write to any buffer or image.
    pub fn writes(&self) -> bool {
        self.resources.iter().any(|&(_, is_written)| is_written)
    }

    /// It follows no descriptor.
    pub fn add_to(&self, footprint: &mut Footprint, sets: BoundSets) {
        for &(resource, is_written) in &self.resources {
            match resource {
                None => footprint.add(None, is_written),
                Some(Resource::Buffer(Place { set, is_dynamic, offset })) => {
                    let memory = if is_dynamic { sets.dynamic_buffers(set) } else { sets.set(set) };
                    footprint.add(memory.read::<Span>(offset).map(Region::from), is_written);
                }
                Some(Resource::Images(array)) => {
                    let all = array.handles().map(|handle| sets.descriptor(handle));
                    for image in all.filter_map(|it| it.read::<ImageDescriptor>(0)) {
                        footprint.add(memory_of(&image).map(Region::from), is_written);
                    }
                }
            }
        }
    }

    fn add(&mut self, resource: Option<Resource>, is_written: bool, shows_order: bool) {
        /// It keeps the search short, and no footprint would hold so many.
        const MAX_RESOURCES: usize = 64;
        let resource = resource.filter(|_| self.resources.len() < MAX_RESOURCES);
        match self.resources.iter_mut().find(|(known, _)| *known == resource) {
            Some((_, was_written)) => *was_written |= is_written,
            None => self.resources.push((resource, is_written)),
        }
        self.shows_order |= shows_order;
    }
}

fn origin(function: &Function, value: Value, earlier: &[Origin]) -> Origin {
    let (inst, of) = (&function[value], |value: Value| earlier[value.index()]);
    match inst.op {
        _ if inst.ty != Type::I64 => Origin::Unknown,
        Op::Input(Input::Context) => Origin::Context(0),
        Op::Input(_) => Origin::Driver,
        Op::Binary(Binary::Add) => match (of(inst.args[0]), function[inst.args[1]].op) {
            (Origin::Context(at), Op::Const(step)) => Origin::Context(at.wrapping_add(step)),
            (Origin::Set(place), Op::Const(step)) => {
                Origin::Set(Place { offset: place.offset.wrapping_add(step), ..place })
            }
            (same @ Origin::Buffer(_), Op::Const(_) | Op::Convert(_)) => same,
            _ if inst.args.iter().any(|&it| matches!(of(it), Origin::Driver)) => Origin::Driver,
            _ => Origin::Unknown,
        },
        Op::Load(access) if access.space == Space::Constant => {
            let address = function.address(value);
            let offset = u64::from(address.offset);
            match of(address.base) {
                Origin::Driver => Origin::Driver,
                _ if !address.terms.is_empty() => Origin::Unknown,
                Origin::Context(at) => in_context(at.wrapping_add(offset) as usize),
                Origin::Set(place) => {
                    Origin::Buffer(Place { offset: place.offset.wrapping_add(offset), ..place })
                }
                Origin::Buffer(_) | Origin::Unknown => Origin::Unknown,
            }
        }
        _ => Origin::Unknown,
    }
}

/// What the address at this offset of a context points to.
fn in_context(offset: usize) -> Origin {
    let set_in = |(start, is_dynamic)| {
        let set = (0..MAX_SETS).find(|set| start + set * size_of::<Span>() == offset)?;
        Some(Origin::Set(Place { set, is_dynamic, offset: 0 }))
    };
    let arrays = [(offset_of!(Resources, sets), false), (offset_of!(Resources, dynamic), true)];
    let is_own = offset >= size_of::<Resources>() || offset == offset_of!(Resources, monitor);
    arrays.into_iter().find_map(set_in).unwrap_or(if is_own {
        Origin::Driver
    } else {
        Origin::Unknown
    })
}
