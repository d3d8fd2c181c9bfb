//! Moves texels between a surface and the planes of a tile.

use std::ops::Range;

use crate::exec::image::decoding::decode_written;
use crate::host::avx2::{self, Avx2};
use crate::host::lanes::Lanes;
use crate::host::memory::Region;
use crate::host::prefetch::prefetch_bytes;
use crate::image::format::Format;
use crate::image::texel;
use crate::raster::prepared::Rectangle;
use crate::raster::records::{MAX_SAMPLES, MAX_TEXEL_WORDS, TILE_SIDE, plane_start};
use crate::raster::{ClearValue, Surface};

const SIDE: usize = TILE_SIDE as usize;
/// The rows of a tile are too short and too far apart for the CPU to see the next one coming.
const PREFETCH_ROWS: usize = 4;

/// The bytes of a texel, padded with zeros.
pub type Texel = [u32; MAX_TEXEL_WORDS];

/// Calls a method whose parameter is the size of a texel.
macro_rules! by_texel_size {
    (|$avx2:pat_param| $texels:ident.$method:ident($($argument:expr),*)) => {
        avx2::with_best(#[inline(always)] |$avx2| match $texels.texels.format.bytes {
            1 => $texels.$method::<1>($($argument),*),
            2 => $texels.$method::<2>($($argument),*),
            4 => $texels.$method::<4>($($argument),*),
            8 => $texels.$method::<8>($($argument),*),
            _ => $texels.$method::<16>($($argument),*),
        })
    };
}

/// The pixels of one layer that a tile is responsible for.
#[derive(Clone, Copy)]
pub struct Patch {
    /// Not empty, and within one tile.
    pub area: Rectangle,
    pub layer: u32,
}

impl Patch {
    /// Within the tile.
    fn range(&self, axis: usize) -> Range<usize> {
        let start = self.area.start[axis] as usize % SIDE;
        start..start + (self.area.end[axis] - self.area.start[axis]) as usize
    }

    /// The words of a plane that hold its rows.
    pub fn words(&self) -> Range<usize> {
        let rows = self.range(1);
        (rows.start & !1) * SIDE..rows.end.next_multiple_of(2) * SIDE
    }
}

/// A surface whose format can be drawn into.
#[derive(Clone, Copy)]
pub struct Texels {
    pub format: &'static Format,
    pub samples: usize,
    surface: Surface,
}

impl Texels {
    pub fn new(surface: Surface) -> Option<Self> {
        let format = Format::of(surface.format)?;
        let is_plain = format.bytes.is_power_of_two() && format.channels != [None; 4];
        let samples = surface.samples.clamp(1, MAX_SAMPLES) as usize;
        (is_plain && format.bytes as usize <= size_of::<Texel>()).then_some(Self {
            format,
            samples,
            surface,
        })
    }

    pub fn address(&self) -> u64 {
        self.surface.address
    }

    pub fn word_count(&self) -> usize {
        self.format.bytes.div_ceil(4) as usize
    }

    pub fn encode(&self, value: ClearValue) -> Texel {
        let (bytes, mut texel) = (texel::pack_constant(self.format, value), Texel::default());
        bytemuck::bytes_of_mut(&mut texel)[..bytes.len()].copy_from_slice(&bytes);
        texel
    }

    /// # Safety
    /// The patch lies within the surface. While the view lasts, the surface's memory is alive, and no
    /// other thread accesses the patch.
    pub unsafe fn view(&self, patch: Patch) -> PatchView<'_> {
        PatchView { texels: self, patch }
    }
}

/// The texels of a patch, which this thread may read and write.
#[derive(Clone, Copy)]
pub struct PatchView<'a> {
    texels: &'a Texels,
    patch: Patch,
}

impl PatchView<'_> {
    pub fn fill(self, texel: Texel) {
        by_texel_size!(|_| self.fill_sized(texel));
        self.decode();
    }

    pub fn load(self, planes: &mut [u32]) {
        by_texel_size!(|_| self.load_sized(planes));
    }

    pub fn store(self, planes: &[u32]) {
        by_texel_size!(|avx2| self.store_sized(planes, avx2));
        self.decode();
    }

    /// Follows every write, in case the texels are the blocks of a compressed image.
    fn decode(self) {
        let Self { texels, patch } = self;
        let Surface { address, row_pitch, layer_pitch, ref decoded_copies, .. } = texels.surface;
        if decoded_copies[0].is_none() {
            return;
        }
        let ([left, top], layer) = (patch.area.start.map(|at| at as u64), u64::from(patch.layer));
        let bytes = texels.format.bytes as usize;
        for y in top..patch.area.end[1] as u64 {
            let start = address + layer * layer_pitch + y * row_pitch + left * bytes as u64;
            let start = std::ptr::with_exposed_provenance_mut(start as usize);
            let blocks = Region::new(start, patch.range(0).len() * bytes);
            // SAFETY: the row is in the patch, so it is alive and this thread's alone.
            unsafe { decode_written(decoded_copies, blocks, [left, y, layer]) };
        }
    }

    #[inline(always)]
    fn fill_sized<const N: usize>(self, texel: Texel) {
        let bytes = *bytemuck::bytes_of(&texel).first_chunk().expect("a texel fits");
        let whole = [bytes; SIDE];
        self.for_each_row::<N>(
            #[inline(always)]
            |row, _| match <&mut [_; SIDE]>::try_from(&mut *row) {
                Ok(row) => *row = whole,
                Err(_) => row.fill(bytes),
            },
        );
    }

    #[inline(always)]
    fn load_sized<const N: usize>(self, planes: &mut [u32]) {
        let columns = self.patch.range(0);
        self.for_each_row::<N>(
            #[inline(always)]
            |row, start| {
                for word in 0..N.div_ceil(4) {
                    let plane = &mut planes[start + plane_start(word, 0)..][..2 * SIDE];
                    let read = |texel: &[u8; N]| {
                        let mut bytes = [0; 4];
                        bytes[..N.min(4)].copy_from_slice(&texel[4 * word..][..N.min(4)]);
                        u32::from_le_bytes(bytes)
                    };
                    if let Ok(row) = <&[_; SIDE]>::try_from(&*row) {
                        for pair in 0..SIDE / 2 {
                            let both = [read(&row[2 * pair]), read(&row[2 * pair + 1])];
                            plane[4 * pair..][..2].copy_from_slice(&both);
                        }
                    } else {
                        let texels = row.iter().zip(columns.clone());
                        texels.for_each(|(texel, x)| plane[in_row(x)] = read(texel));
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn store_sized<const N: usize>(self, planes: &[u32], avx2: Option<Avx2>) {
        let columns = self.patch.range(0);
        self.for_each_row::<N>(
            #[inline(always)]
            |row, start| {
                let plane = |word| &planes[start + plane_start(word, 0)..][..2 * SIDE];
                if let Ok(row) = <&mut [_; SIDE]>::try_from(&mut *row) {
                    for (at, texels) in row.as_chunks_mut().0.iter_mut().enumerate() {
                        store_eight(avx2, texels, |word| &plane(word)[16 * at..][..16]);
                    }
                    return;
                }
                for word in 0..N.div_ceil(4) {
                    for (texel, x) in row.iter_mut().zip(columns.clone()) {
                        put_word(texel, word, plane(word)[in_row(x)]);
                    }
                }
            },
        );
    }

    /// Visits each row of each sample, with the place of the tile's first column of that row.
    #[inline(always)]
    fn for_each_row<const N: usize>(self, mut visit: impl FnMut(&mut [[u8; N]], usize)) {
        let Self { texels, patch } = self;
        assert_eq!(N, texels.format.bytes as usize);
        let Surface { address, row_pitch, sample_pitch, layer_pitch, .. } = texels.surface;
        let [left, top] = patch.area.start.map(|at| at as u64);
        let first = u64::from(patch.layer) * layer_pitch + top * row_pitch + left * N as u64;
        let width = patch.range(0).len();
        for sample in 0..texels.samples {
            for (row, y) in (0..).zip(patch.range(1)) {
                let address =
                    address.wrapping_add(first + sample as u64 * sample_pitch + row * row_pitch);
                let start = std::ptr::with_exposed_provenance_mut::<[u8; N]>(address as usize);
                if y + PREFETCH_ROWS < patch.range(1).end {
                    let ahead = start.wrapping_byte_add(PREFETCH_ROWS * row_pitch as usize);
                    prefetch_bytes(ahead.cast(), width * N);
                }
                // SAFETY: the row is in the patch, which the view has to itself, and a texel is `N` bytes.
                let row = unsafe { std::slice::from_raw_parts_mut(start, width) };
                visit(row, plane_start(0, sample) + (y & !1) * SIDE + (y & 1) * 2);
            }
        }
    }
}

/// How far a pixel is from the first of its row, in a plane.
fn in_row(x: usize) -> usize {
    (x & !1) * 2 + (x & 1)
}

/// `quads` gives a word of the texels' four quads, from the first texel's on.
#[inline(always)]
fn store_eight<'a, const N: usize>(
    avx2: Option<Avx2>,
    texels: &mut [[u8; N]; Lanes::COUNT],
    quads: impl Fn(usize) -> &'a [u32],
) {
    let half = |word, at: usize| {
        Lanes::new(avx2, *quads(word)[8 * at..].first_chunk::<8>().expect("four quads"))
    };
    if N < 4 {
        let order = const { low_bytes_first(N) };
        let words = half(0, 0).even_pairs(half(0, 1));
        let packed: [[u8; 16]; 2] = words.pick_bytes(Lanes::new(avx2, [order; 2])).get();
        let halves = texels.as_flattened_mut().chunks_exact_mut(4 * N).zip(packed);
        return halves.for_each(|(texels, bytes)| texels.copy_from_slice(&bytes[..4 * N]));
    }
    match (N, texels.as_flattened_mut().as_chunks_mut().0) {
        (4, [all]) => return *all = half(0, 0).even_pairs(half(0, 1)).get::<[u8; 32]>(),
        (8, [left, right]) => {
            *left = half(0, 0).interleave_even_pairs(half(1, 0)).get();
            return *right = half(0, 1).interleave_even_pairs(half(1, 1)).get();
        }
        _ => {}
    }
    for (at, texel) in texels.iter_mut().enumerate() {
        (0..N.div_ceil(4)).for_each(|word| put_word(texel, word, quads(word)[in_row(at)]));
    }
}

/// The numbers of so many low bytes of each of four words.
const fn low_bytes_first(bytes: usize) -> [u8; 16] {
    let (mut numbers, mut at) = ([0; 16], 0);
    while at < numbers.len() {
        numbers[at] = (at / bytes % 4 * 4 + at % bytes) as u8;
        at += 1;
    }
    numbers
}

#[inline(always)]
fn put_word<const N: usize>(texel: &mut [u8; N], word: usize, value: u32) {
    texel[4 * word..][..N.min(4)].copy_from_slice(&value.to_le_bytes()[..N.min(4)]);
}
