//! Images with sparse residency.
//!
//! A row of a standard block is shorter than a page, so the system cannot map blocks into an image that is
//! stored in rows. Such an image has memory of its own instead, and a block is copied there when it is bound, and
//! back when it is unbound. Blocks that share their memory are made to agree at each barrier and submission.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use ash::vk::ImageAspectFlags as Aspect;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::ImageDescriptor;
use crate::exec::image::decoding::decode_written;
use crate::host::memory::{MemoryBlock, Region, SharedPages};
use crate::icd::error::{Error, Result, check_limit};
use crate::image::descriptor::Selection;
use crate::image::layout::{PLANE_TAIL_BYTES, Plane, TexelLayout};
use crate::image::sparse::{BLOCK_BYTES, Blocks, Run};

/// The marks then stay within reach of a descriptor.
pub const MAX_BYTES: u64 = 4 << 30;

/// Some memory, and the offset of a block in it.
pub type Source = (Arc<SharedPages>, u64);

pub struct ResidentImage {
    layout: TexelLayout,
    pub blocks: Blocks,
    /// Its texels, and then its *marks*: a byte for each texel that shaders see, which is 255 if that is bound.
    memory: MemoryBlock,
    bound: Mutex<FxHashMap<u64, Source>>,
    residents: Arc<Residents>,
}

/// The bound blocks of all the images of a device.
#[derive(Default)]
pub struct Residents {
    holders: Mutex<Holders>,
    has_aliases: AtomicBool,
}

/// An image, and the number of one of its blocks.
type Block = (Weak<ResidentImage>, u64);

#[derive(Default)]
struct Holders {
    /// By the address of a block of memory: that memory, and the blocks of images that are bound to it.
    all: FxHashMap<usize, (Region, Vec<Block>)>,
    /// Those that have several.
    aliased: FxHashSet<usize>,
}

impl ResidentImage {
    pub fn new(layout: &TexelLayout, is_3d: bool, residents: Arc<Residents>) -> Result<Self> {
        let blocks = Blocks::new(layout, is_3d)
            .ok_or(Error::Usage("such an image cannot have sparse residency"))?;
        let plane = layout.viewed_plane(layout.shape.format, Aspect::COLOR);
        check_limit(
            "the size of a sparse image in bytes",
            layout.plane(Aspect::COLOR).bytes,
            MAX_BYTES + PLANE_TAIL_BYTES,
        )?;
        let bytes = layout.bytes + plane.bytes / u64::from(plane.format.bytes) + PLANE_TAIL_BYTES;
        check_limit("the decoded size of a sparse image in bytes", bytes, 4 * u64::from(u32::MAX))?;
        let memory = MemoryBlock::sparse(bytes)
            .map_err(|error| Error::DeviceMemory("a sparse image", error))?;
        Ok(Self { layout: layout.clone(), blocks, memory, bound: Mutex::default(), residents })
    }

    pub fn region(&self) -> Region {
        self.memory.region()
    }

    /// Has a descriptor of it lead to the marks.
    pub fn add_marks(&self, descriptor: &mut ImageDescriptor, selection: &Selection) {
        if descriptor.base != 0 && !selection.shows_blocks(&self.layout) {
            let plane = self.layout.viewed_plane(selection.format, Aspect::COLOR);
            let offset = descriptor.base - self.region().span().base;
            descriptor.level_offsets[ImageDescriptor::MARKS] =
                ((self.mark_of(plane, offset) - offset) / 4) as u32;
        }
    }

    /// A block past the last is ignored. No command that is running may use the block.
    pub fn bind(self: &Arc<Self>, block: u64, source: Option<Source>) {
        if block / self.blocks.per_layer >= self.layout.shape.layers.into() {
            return;
        }
        // An image that was dropped under the lock would wait for it.
        let mut seen = Vec::new();
        let holders = &mut *self.residents.holders.lock().unwrap();
        if let Some(old) = self.bound.lock().unwrap().remove(&block) {
            holders.reconcile(key(&old), &mut seen);
            holders.remove(key(&old), self, block);
        }
        let new = source.filter(|it| bytes_of(it).len() as u64 == BLOCK_BYTES);
        new.iter().for_each(|new| holders.reconcile(key(new), &mut seen));
        self.show(block, new.as_ref().map(bytes_of));
        if let Some(new) = new {
            let (_, own) = holders.all.entry(key(&new)).or_insert((bytes_of(&new), Vec::new()));
            own.push((Arc::downgrade(self), block));
            holders.aliased.extend((own.len() > 1).then(|| key(&new)));
            self.bound.lock().unwrap().insert(block, new);
        }
        self.residents.has_aliases.store(!holders.aliased.is_empty(), Relaxed);
    }

    /// Gives a block these bytes, or else zeros.
    fn show(&self, block: u64, source: Option<Region>) {
        for run in self.blocks.runs(block) {
            let (own, [x, y, z]) = (self.texels_of(&run), run.start.map(u64::from));
            let selection = Selection::single(&self.layout, Aspect::COLOR, run.level, run.layer);
            let copies = selection.copies(&self.layout, self.region().span().base);
            // SAFETY: the image and its sources are alive, and no command uses this block.
            unsafe {
                match source {
                    Some(bytes) => own
                        .writable()
                        .copy_from(bytes.readable().slice(run.in_block, own.len() as u64)),
                    None => own.writable().fill_bytes(0),
                }
                decode_written(&copies, own, [x, y, z]);
                self.marks_of(&run).for_each(|marks| {
                    marks.writable().fill_bytes(if source.is_some() { u8::MAX } else { 0 })
                });
            }
        }
    }

    /// Copies a block to its memory, and says whether that has changed it.
    fn write_back(&self, block: u64, target: Region) -> bool {
        let mut has_changed = false;
        for run in self.blocks.runs(block) {
            let own = self.texels_of(&run);
            let theirs = target.slice(run.in_block, own.len() as u64);
            // SAFETY: the image is alive, and keeps its sources so. What another queue writes meanwhile is
            // copied again after it.
            unsafe {
                if own.bytes() != theirs.bytes() {
                    theirs.writable().copy_from(own.readable());
                    has_changed = true;
                }
            }
        }
        has_changed
    }

    fn texels_of(&self, run: &Run) -> Region {
        let plane = self.layout.plane(Aspect::COLOR);
        let bytes = u64::from(run.length) * u64::from(plane.format.bytes);
        self.region().slice(offset_of(plane, run, run.start), bytes)
    }

    fn marks_of(&self, run: &Run) -> impl Iterator<Item = Region> {
        let plane = self.layout.viewed_plane(self.layout.shape.format, Aspect::COLOR);
        let ([x, y, z], [width, height]) = (run.start, self.layout.shape.format.block);
        let [columns, rows, _] = plane.subresource(run.level, 0).extent;
        (y * height..rows.min((y + 1) * height)).map(move |row| {
            let start = self.mark_of(plane, offset_of(plane, run, [x * width, row, z]));
            self.region().slice(start, (run.length * width).min(columns - x * width).into())
        })
    }

    /// The offset of the mark of the texel at this offset.
    fn mark_of(&self, plane: &Plane, offset: u64) -> u64 {
        self.layout.bytes + (offset - plane.offset) / u64::from(plane.format.bytes)
    }
}

impl Drop for ResidentImage {
    fn drop(&mut self) {
        let holders = &mut *self.residents.holders.lock().unwrap();
        for (block, source) in std::mem::take(self.bound.get_mut().unwrap()) {
            holders.remove(key(&source), self, block);
        }
    }
}

impl Residents {
    #[inline]
    pub fn has_aliases(&self) -> bool {
        self.has_aliases.load(Relaxed)
    }

    /// Gives all blocks with the same memory what has been written to one of them.
    pub fn reconcile(&self) {
        let mut seen = Vec::new();
        let holders = self.holders.lock().unwrap();
        holders.aliased.iter().for_each(|&key| holders.reconcile(key, &mut seen));
    }
}

impl Holders {
    /// `seen` keeps the images alive.
    fn reconcile(&self, key: usize, seen: &mut Vec<Arc<ResidentImage>>) {
        let Some((memory, blocks)) = self.all.get(&key) else { return };
        let alive: Vec<_> =
            blocks.iter().filter_map(|(image, block)| Some((image.upgrade()?, *block))).collect();
        if let Some(writer) =
            alive.iter().position(|(image, block)| image.write_back(*block, *memory))
        {
            let others = alive.iter().enumerate().filter(|&(at, _)| at != writer);
            others.for_each(|(_, (image, block))| image.show(*block, Some(*memory)));
        }
        seen.extend(alive.into_iter().map(|(image, _)| image));
    }

    fn remove(&mut self, key: usize, image: &ResidentImage, block: u64) {
        let Some((_, blocks)) = self.all.get_mut(&key) else { return };
        blocks.retain(|(other, number)| !(std::ptr::eq(other.as_ptr(), image) && *number == block));
        if blocks.len() < 2 {
            self.aliased.remove(&key);
        }
        if blocks.is_empty() {
            self.all.remove(&key);
        }
    }
}

fn offset_of(plane: &Plane, run: &Run, at: [u32; 3]) -> u64 {
    let (level, [x, y, z]) = (plane.subresource(run.level, run.layer), at.map(u64::from));
    level.offset + z * level.slice_pitch + y * level.row_pitch + x * u64::from(plane.format.bytes)
}

fn bytes_of((pages, offset): &Source) -> Region {
    pages.region().slice(*offset, BLOCK_BYTES)
}

fn key(source: &Source) -> usize {
    bytes_of(source).as_ptr().addr()
}
