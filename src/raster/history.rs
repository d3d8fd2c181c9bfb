//! What happens to one pixel in a pass. Kernels log *facts* about its fragments, and binning adds the
//! triangles that are rejected before they have any.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use crate::host::memory::Zeros;

/// The words of a log. The first counts the others that have been asked for.
pub(super) const LOG_WORDS: usize = 1 << 22;

pub struct PixelLog {
    words: Zeros,
    rejections: Mutex<Vec<(u32, Rejection)>>,
}

/// A draw that may touch the pixel. Generated code reads it.
#[repr(C)]
pub struct PixelDraw<'a> {
    pub(super) pixel: [u32; 2],
    pub(super) number: u32,
    pub(super) words: u64,
    log: &'a PixelLog,
}

/// A record of the log is this, and then so many facts.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct FragmentId {
    pub draw: u32,
    pub primitive: u32,
    /// It tells apart the primitives that have one id, as those of two instances do.
    pub place: u32,
    pub layer: u32,
    pub sample: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Fact {
    /// A [`Topic`], and a [`Number`].
    pub(super) topic: u8,
    pub(super) number: u8,
    /// The location or the attachment.
    pub slot: u8,
    pub component: u8,
    pub(super) bits: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    /// These are 1 or 0.
    IsDiscarded,
    IsInSampleMask,
    IsInDepthBounds,
    PassesStencil,
    PassesDepth,
    /// The fragment's own, and the attachment's.
    Depth,
    Stencil,
    Input,
    Output,
    /// What the attachment has after blending.
    Blended,
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Float,
    Unsigned,
    Signed,
    /// A flat input, which may be any of those.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Rejection {
    pub primitive: u32,
    pub reason: &'static str,
}

impl PixelLog {
    pub fn new() -> io::Result<Self> {
        Ok(Self { words: Zeros::new(LOG_WORDS)?, rejections: Mutex::default() })
    }

    pub fn draw(&self, pixel: [u32; 2], number: u32) -> PixelDraw<'_> {
        PixelDraw { pixel, number, words: self.words.region().addresses().start, log: self }
    }

    /// The records in the order in which they were logged, and whether that is all. Nothing may be drawing.
    pub fn records(&self) -> (Vec<(FragmentId, Vec<Fact>)>, bool) {
        let (count, words) = self.words.words().split_first().expect("it has words");
        let count = count.load(Relaxed) as usize;
        let words = Vec::from_iter(words.iter().take(count).map(|word| word.load(Relaxed)));
        let (mut rest, mut records) = (&words[..], Vec::new());
        while let Some(([length, id @ ..], after)) = rest.split_first_chunk::<6>()
            && let Some((facts, after)) = after.split_at_checked(2 * *length as usize)
        {
            records.push((bytemuck::must_cast(*id), bytemuck::cast_slice(facts).to_vec()));
            rest = after;
        }
        (records, count == words.len())
    }

    /// Each with its draw.
    pub fn rejections(&self) -> Vec<(u32, Rejection)> {
        self.rejections.lock().unwrap().clone()
    }
}

impl PixelDraw<'_> {
    pub(super) fn reject(&self, rejection: Rejection) {
        let mut all = self.log.rejections.lock().unwrap();
        if all.len() < LOG_WORDS {
            all.push((self.number, rejection));
        }
    }
}

impl Fact {
    pub fn is_about(self, topic: Topic) -> bool {
        self.topic == topic as u8
    }

    pub fn holds(self) -> bool {
        self.bits != 0
    }

    /// As text, since a float may be a NaN.
    pub fn value(self) -> String {
        let float = f32::from_bits(self.bits);
        match self.number {
            it if it == Number::Float as u8 || it == Number::Unknown as u8 && float.is_normal() => {
                format!("{float:?}")
            }
            it if it == Number::Unsigned as u8 => self.bits.to_string(),
            _ => self.bits.cast_signed().to_string(),
        }
    }
}
