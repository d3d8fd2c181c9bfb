//! The life of one attachment in one tile: cleared or loaded, drawn into, stored and resolved.

use ash::vk;

use super::resolve::resolve;
use super::texels::{Patch, Texel, Texels};
use crate::raster::Attachment;
use crate::raster::records::plane_start;

/// An attachment of the pass.
#[derive(Clone, Copy)]
pub struct Bound {
    pub texels: Texels,
    /// A clear that has not reached memory yet.
    pub clear: Option<Texel>,
    /// See [`Attachment::addresses_of_views`].
    pub addresses_of_views: Option<[u64; 2]>,
    is_discarded: bool,
    resolve: Option<(Texels, vk::ResolveModeFlags)>,
}

/// What has happened to an attachment's planes.
#[derive(Clone, Copy)]
pub struct Usage {
    pub is_loaded: bool,
    pub is_written: bool,
}

impl Bound {
    pub fn new(attachment: &Attachment) -> Option<Self> {
        let texels = Texels::new(attachment.surface)?;
        let resolve = attachment.resolve.and_then(|(surface, mode)| {
            let mode = if texels.samples == 1 { vk::ResolveModeFlags::SAMPLE_ZERO } else { mode };
            Some((Texels::new(surface).filter(|other| other.samples == 1)?, mode))
        });
        let clear = attachment.clear.map(|value| texels.encode(value));
        let &Attachment { is_discarded, addresses_of_views, .. } = attachment;
        Some(Self { texels, clear, addresses_of_views, is_discarded, resolve })
    }

    /// Whether tiles that nothing draws into have work too.
    pub fn needs_every_tile(&self, ends_pass: bool) -> bool {
        self.clear.is_some() || ends_pass && self.resolve.is_some()
    }

    /// # Safety
    /// As for [`Texels::fill`].
    pub unsafe fn load(&self, patch: Patch, planes: &mut [u32]) {
        let Some(texel) = self.clear else {
            // SAFETY: the caller's promise.
            return unsafe { self.texels.load(patch, planes) };
        };
        for (word, &value) in texel[..self.texels.word_count()].iter().enumerate() {
            for sample in 0..self.texels.samples {
                planes[plane_start(word, sample)..][patch.words()].fill(value);
            }
        }
    }

    /// Brings memory up to date.
    ///
    /// # Safety
    /// As for [`Texels::fill`], which is the reason for every unsafe block here.
    #[expect(clippy::undocumented_unsafe_blocks)]
    pub unsafe fn finish(&self, patch: Patch, planes: &mut [u32], usage: Usage, ends_pass: bool) {
        let is_kept = !(ends_pass && self.is_discarded);
        let resolves = self.resolve.filter(|_| ends_pass);
        if let Some(texel) = self.clear.filter(|_| !usage.is_written) {
            let targets = [is_kept.then_some(self.texels), resolves.map(|(target, _)| target)];
            return targets
                .iter()
                .flatten()
                .for_each(|target| unsafe { target.fill(patch, texel) });
        }
        if usage.is_written && is_kept {
            unsafe { self.texels.store(patch, planes) };
        }
        if let Some((target, mode)) = resolves {
            if !usage.is_loaded {
                unsafe { self.load(patch, planes) };
            }
            resolve(&self.texels, mode, planes, patch.words());
            unsafe { target.store(patch, planes) };
        }
    }
}
