//! The optional operands of an image instruction.

use rspirv::spirv::ImageOperands as Mask;

use super::{Result, Translator};
use crate::spirv_parse::{Id, invalid};

#[derive(Default)]
pub struct Optional {
    pub bias: Option<Id>,
    pub lod: Option<Id>,
    pub gradients: Option<[Id; 2]>,
    pub offset: Option<Id>,
    /// An array of four, for a gather.
    pub offsets: Option<Id>,
    pub sample: Option<Id>,
    pub min_lod: Option<Id>,
    /// Whether the access must see, or be seen by, other threads.
    pub is_volatile: bool,
}

impl Optional {
    pub fn has_offset(&self) -> bool {
        self.offset.or(self.offsets).is_some()
    }
}

impl Translator<'_> {
    /// Reads a mask and the ids that follow it, which are in the order of its bits.
    pub(super) fn optional_operands(&self, mut words: &[u32]) -> Result<Optional> {
        let mask = Mask::from_bits_truncate(words.split_off_first().copied().unwrap_or(0));
        let mut next = |flag| match mask.contains(flag) {
            true => match words.split_off_first() {
                Some(&id) => Ok(Some(id)),
                None => Err(invalid!("it has fewer image operands than its mask says")),
            },
            false => Ok(None),
        };
        let mut optional = Optional {
            bias: next(Mask::BIAS)?,
            lod: next(Mask::LOD)?,
            gradients: next(Mask::GRAD)?.zip(next(Mask::GRAD)?).map(Into::into),
            offset: next(Mask::CONST_OFFSET)?.or(next(Mask::OFFSET)?),
            offsets: next(Mask::CONST_OFFSETS)?,
            sample: next(Mask::SAMPLE)?,
            min_lod: next(Mask::MIN_LOD)?,
            is_volatile: mask.contains(Mask::VOLATILE_TEXEL)
                || self.memory.has_coherent_variables(),
        };
        let scopes = [next(Mask::MAKE_TEXEL_AVAILABLE)?, next(Mask::MAKE_TEXEL_VISIBLE)?];
        optional.is_volatile |= scopes.into_iter().flatten().any(|scope| self.spans_threads(scope));
        optional.offsets = optional.offsets.or(next(Mask::OFFSETS)?);
        Ok(optional)
    }
}
