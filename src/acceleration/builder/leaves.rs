//! Writes primitives into leaves, and instances into their array.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::geometry::{Inputs, Name};
use super::instances;
use crate::abi::Instance;
use crate::acceleration::bounds::{Bounds, vector};
use crate::acceleration::tree::{Child, Contents, OPAQUE_GEOMETRY};

const INSTANCE_WORDS: usize = size_of::<Instance>() / size_of::<u32>();

/// Threads write different words, but which those are is for the nodes to say.
pub struct Leaves<'a> {
    pub inputs: &'a Inputs<'a>,
    words: &'a [AtomicU32],
}

impl<'a> Leaves<'a> {
    pub fn new(inputs: &'a Inputs<'a>, words: &'a mut [u32]) -> Self {
        // SAFETY: the two types have one layout, and the words are borrowed alone.
        Self { inputs, words: unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) } }
    }

    /// `None` if the primitive is inactive. An instance is written now, since it has a place of its own.
    #[inline(always)]
    pub fn bounds_of(&self, name: Name) -> Option<Bounds> {
        match self.inputs.contents {
            Contents::Triangles => self.inputs.triangle(name).map(of_triangle),
            Contents::Boxes => self.inputs.corners(name).map(of_box),
            Contents::Instances => self.write_instance(name),
        }
    }

    /// Makes a leaf of these primitives, which have so many others before them.
    #[inline]
    pub fn add(&self, first: usize, names: impl ExactSizeIterator<Item = Name>) -> Child {
        let leaf = Child::leaf(first, names.len());
        for (lane, name) in names.enumerate() {
            if self.inputs.contents == Contents::Instances {
                return Child::leaf(name.primitive as usize, 1);
            }
            self.write(leaf, lane, name);
        }
        leaf
    }

    /// Writes a leaf's primitives again, and gives their bounds.
    pub fn renew(&self, leaf: Child) -> Bounds {
        let contents = self.inputs.contents;
        let renew = |lane| match contents {
            Contents::Instances => {
                self.write_instance(Name { geometry: 0, primitive: leaf.number() as u32 })
            }
            _ => {
                let names = self.of(leaf).get(contents.coordinates() * leaf.count() + lane..)?;
                let [primitive, geometry] = [0, leaf.count()].map(|at| names[at].load(Relaxed));
                self.write(leaf, lane, Name { geometry: geometry & !OPAQUE_GEOMETRY, primitive })
            }
        };
        (0..leaf.count()).filter_map(renew).fold(Bounds::EMPTY, Bounds::union)
    }

    /// Zeroes what follows so many primitives, so that no old bytes become part of the structure.
    pub fn clear_from(&self, active: usize) {
        if self.inputs.contents != Contents::Instances {
            let rest = &self.words[active * self.inputs.contents.rows()..];
            rest.iter().for_each(|word| word.store(0, Relaxed));
        }
    }

    /// A primitive that has become inactive is written as NaN, which no ray meets.
    #[inline(always)]
    fn write(&self, leaf: Child, lane: usize, name: Name) -> Option<Bounds> {
        let names = [name.primitive, self.inputs.geometry_word(name)];
        let put = |coordinates: &[f32]| {
            let words = coordinates.iter().map(|it| it.to_bits()).chain(names);
            let leaf_words = self.of(leaf);
            words
                .enumerate()
                .for_each(|(row, word)| leaf_words[row * leaf.count() + lane].store(word, Relaxed));
        };
        if self.inputs.contents == Contents::Triangles {
            let triangle = self.inputs.triangle(name);
            put(triangle.map_or([[f32::NAN; 3]; 3], without_line).as_flattened());
            triangle.map(of_triangle)
        } else {
            let bounds = self.inputs.corners(name).map(of_box);
            put(bounds.unwrap_or(Bounds::EMPTY).corners().as_flattened());
            bounds
        }
    }

    fn write_instance(&self, name: Name) -> Option<Bounds> {
        let mut instance = self.inputs.instance(name);
        let bounds = instance.as_mut().map(|it| instances::place(it, self.inputs.addresses));
        let words: [u32; INSTANCE_WORDS] = bytemuck::cast(instance.unwrap_or_default());
        let place = self.words.chunks(INSTANCE_WORDS).nth(name.primitive as usize)?;
        place.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
        bounds
    }

    /// It has no words if it is not wholly inside.
    #[inline(always)]
    fn of(&self, leaf: Child) -> &[AtomicU32] {
        let rows = self.inputs.contents.rows();
        self.words
            .get(leaf.number() * rows..(leaf.number() + leaf.count()) * rows)
            .unwrap_or_default()
    }
}

#[inline(always)]
fn of_triangle(vertices: [[f32; 3]; 3]) -> Bounds {
    let [a, b, c] = vertices.map(|vertex| Bounds::of_point(vector(vertex)));
    a.union(b).union(c).grown(1.0)
}

#[inline(always)]
fn of_box([low, high]: [[f32; 3]; 2]) -> Bounds {
    Bounds::between(vector(low), vector(high)).grown(1.0)
}

/// Vulkan forbids hits on a line along an axis, to which rounding could give an area.
#[inline(always)]
fn without_line([a, b, c]: [[f32; 3]; 3]) -> [[f32; 3]; 3] {
    let flat = |axis: usize| u8::from((a[axis] == b[axis]) & (a[axis] == c[axis]));
    if flat(0) + flat(1) + flat(2) > 1 { [a, b, a] } else { [a, b, c] }
}
