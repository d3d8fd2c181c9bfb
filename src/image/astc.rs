//! ASTC's LDR profile. The decoder takes only legal blocks and knows no profiles, so the rules for
//! the error colour, the format's "Illegal Encodings", are here.

use texture2ddecoder::decode_astc_block;

/// Opaque magenta.
const ERROR_COLOR: u32 = 0xFFFF_00FF;
/// The block mode of four by four weights of two bits, which fit any footprint.
const PLAIN_MODE: u128 = 0x42;

const VOID_EXTENT: u32 = 0x1FC;
const HDR_ENDPOINT_MODES: [u32; 6] = [2, 3, 7, 11, 14, 15];
/// How many values a weight can have, by its precision bit and its range from 2 to 7.
const WEIGHT_LEVELS: [[u32; 6]; 2] = [[2, 3, 4, 5, 6, 8], [10, 12, 16, 20, 24, 32]];

#[derive(Clone, Copy)]
struct AstcBlock(u128);

struct Weights {
    grid: [u32; 2],
    planes: u32,
    levels: u32,
}

/// Writes the texels of a block, blue first.
pub fn decode(bytes: &[u8; 16], footprint: [u32; 2], colors: &mut [u32]) {
    let (block, [width, height]) =
        (AstcBlock(u128::from_le_bytes(*bytes)), footprint.map(|side| side as usize));
    let Some(hdr) = hdr_partitions(block, footprint).filter(|hdr| *hdr != [true; 4]) else {
        return colors.fill(ERROR_COLOR);
    };
    decode_astc_block(bytes, width, height, colors);
    if hdr.contains(&true) {
        // A block with the same partitions, white where they are HDR, shows which texels those are.
        let white = (0..4)
            .filter(|&partition| hdr[partition])
            .map(|partition| 0xFF << (29 + 16 * partition));
        let probe = PLAIN_MODE | u128::from(block.bits(11, 12)) << 11 | white.sum::<u128>();
        let mut marks = vec![0; colors.len()];
        decode_astc_block(&probe.to_le_bytes(), width, height, &mut marks);
        colors
            .iter_mut()
            .zip(marks)
            .filter(|(_, mark)| mark & 1 != 0)
            .for_each(|(color, _)| *color = ERROR_COLOR);
    }
}

/// Which partitions have HDR endpoints; `None` if the whole block is illegal.
fn hdr_partitions(block: AstcBlock, footprint: [u32; 2]) -> Option<[bool; 4]> {
    if block.bits(0, 9) == VOID_EXTENT {
        let [s, s_end, t, t_end] = [12, 25, 38, 51].map(|at| block.bits(at, 13));
        // Not HDR, and two reserved bits set.
        let has_extent = s & s_end & t & t_end == 0x1FFF || s < s_end && t < t_end;
        return (block.bits(9, 3) == 0b110 && has_extent).then_some([false; 4]);
    }
    let Weights { grid: [width, height], planes, levels } = block.weights()?;
    let (count, partitions) = (width * height * planes, block.bits(11, 2) + 1);
    let weight_bits = sequence_bits(count, levels);
    let fits = width <= footprint[0] && height <= footprint[1] && count <= 64;
    if !fits || !(24..=96).contains(&weight_bits) || (partitions, planes) == (4, 2) {
        return None;
    }
    let (modes, mode_bits) = block.endpoint_modes(partitions, weight_bits);
    let values: u32 = modes[..partitions as usize].iter().map(|mode| 2 * (mode / 4 + 1)).sum();
    // An endpoint value has at least six levels.
    let needed = mode_bits + 2 * (planes - 1) + weight_bits + sequence_bits(values, 6);
    (values <= 18 && needed <= 128).then(|| modes.map(|mode| HDR_ENDPOINT_MODES.contains(&mode)))
}

impl AstcBlock {
    fn bits(self, first: u32, count: u32) -> u32 {
        (self.0 >> first) as u32 & ((1 << count) - 1)
    }

    /// `None` for a reserved block mode.
    fn weights(self) -> Option<Weights> {
        let (a, b) = (self.bits(5, 2), self.bits(7, 2));
        let (mut precision, mut dual) = (self.bits(9, 1), self.bits(10, 1));
        let (range, grid) = match (self.bits(0, 2), self.bits(2, 2)) {
            (0, 0) => return None,
            (0, range) => match (b, a) {
                (0, _) => (range, [12, a + 2]),
                (1, _) => (range, [a + 2, 12]),
                (2, _) => {
                    (precision, dual) = (0, 0);
                    (range, [a + 6, self.bits(9, 2) + 6])
                }
                (_, 0) => (range, [6, 10]),
                (_, 1) => (range, [10, 6]),
                _ => return None,
            },
            (range, 0) => (range, [b + 4, a + 2]),
            (range, 1) => (range, [b + 8, a + 2]),
            (range, 2) => (range, [a + 2, b + 8]),
            (range, _) if b < 2 => (range, [a + 2, b + 6]),
            (range, _) => (range, [b, a + 2]),
        };
        let levels = WEIGHT_LEVELS[precision as usize][(2 * range + self.bits(4, 1) - 2) as usize];
        Some(Weights { grid, planes: dual + 1, levels })
    }

    /// The mode of each partition, repeated to make four, and the bits that the header takes with them.
    fn endpoint_modes(self, partitions: u32, weight_bits: u32) -> ([u32; 4], u32) {
        match (partitions, self.bits(23, 2)) {
            (1, _) => ([self.bits(13, 4); 4], 17),
            (_, 0) => ([self.bits(25, 4); 4], 29),
            (_, class) => {
                // A class bit for each partition and then two mode bits each run on below the weights.
                let extra = 3 * partitions - 4;
                let field = self.bits(25, 4) | self.bits(128 - weight_bits - extra, extra) << 4;
                let mode = |i: u32| {
                    4 * (class - 1 + (field >> i & 1)) + (field >> (partitions + 2 * i) & 3)
                };
                ([0, 1, 2, 3].map(|i| mode(i % partitions)), 29 + extra)
            }
        }
    }
}

/// The size of `count` integers in bounded integer sequence encoding.
fn sequence_bits(count: u32, levels: u32) -> u32 {
    let packed = match levels >> levels.trailing_zeros() {
        3 => (8 * count).div_ceil(5),
        5 => (7 * count).div_ceil(3),
        _ => 0,
    };
    count * levels.trailing_zeros() + packed
}
