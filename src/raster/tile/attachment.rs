//! The life of one attachment in one tile: cleared or loaded, drawn into, stored and resolved.

use std::ops::Range;

use ash::vk;

use super::resolve::resolve;
use super::texels::{Patch, PatchView, Texel, Texels};
use crate::abi::Resources;
use crate::exec::AnyKernel;
use crate::host::avx2;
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
    is_stand_in: bool,
    /// Whether its texels are still only in the attachment that it stands in for.
    awaits_copy: bool,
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
        let &Attachment { is_discarded, addresses_of_views, is_stand_in, .. } = attachment;
        Some(Self {
            texels,
            clear,
            addresses_of_views,
            is_discarded,
            is_stand_in,
            awaits_copy: is_stand_in,
            resolve,
        })
    }

    /// For the rounds after the first, which find all in its memory.
    pub fn end_first_round(&mut self) {
        (self.clear, self.awaits_copy) = (None, false);
    }

    /// Where a view of it starts.
    pub fn address(&self) -> u64 {
        self.resolve
            .as_ref()
            .filter(|_| self.is_stand_in)
            .map_or(&self.texels, |(own, _)| own)
            .address()
    }

    /// Whether tiles that nothing draws into have work too.
    pub fn needs_every_tile(&self, ends_pass: bool) -> bool {
        self.clear.is_some() || self.awaits_copy || ends_pass && self.resolve.is_some()
    }

    /// # Safety
    /// The patch lies within the attachment, and within the one that it is resolved to. While the view
    /// lasts, the memory of both is alive, and no other thread accesses the patch.
    pub unsafe fn view(&self, patch: Patch) -> BoundView<'_> {
        let resolve = self.resolve.as_ref().map(|(target, _)| target);
        // SAFETY: that is what `Texels::view` needs, of each of the two.
        let (own, resolved) =
            unsafe { (self.texels.view(patch), resolve.map(|it| it.view(patch))) };
        BoundView { bound: self, patch, own, resolved }
    }
}

/// Whether a kernel may read an attachment whose clear is not in memory yet.
///
/// # Safety
/// The sets in `resources` must be alive during the call.
pub unsafe fn may_miss_clear(
    attachments: &[Option<Bound>],
    kernel: &AnyKernel,
    resources: &Resources,
) -> bool {
    let cleared = attachments.iter().flatten().filter(|bound| bound.clear.is_some());
    let mut views = cleared.map(|bound| bound.addresses_of_views);
    views.any(|views| {
        // SAFETY: the sets are alive.
        views.is_none_or(|[start, end]| unsafe {
            kernel.may_reach(resources, |it| (start..end).contains(&it))
        })
    })
}

/// A patch of an attachment, which this thread may read and write.
pub struct BoundView<'a> {
    bound: &'a Bound,
    patch: Patch,
    own: PatchView<'a>,
    resolved: Option<PatchView<'a>>,
}

impl BoundView<'_> {
    pub fn load(&self, planes: &mut [u32]) {
        let Bound { clear, texels, .. } = self.bound;
        let Some(texel) = clear else {
            let Some(original) = self.resolved.filter(|_| self.bound.awaits_copy) else {
                return self.own.load(planes);
            };
            original.load(planes);
            let Range { start, end } = self.patch.words();
            for first in (0..texels.word_count()).map(|word| plane_start(word, 0)) {
                for sample in 1..texels.samples {
                    planes.copy_within(
                        first + start..first + end,
                        first + plane_start(0, sample) + start,
                    );
                }
            }
            return;
        };
        avx2::with_best(
            #[inline(always)]
            |_| {
                for (word, &value) in texel[..texels.word_count()].iter().enumerate() {
                    for sample in 0..texels.samples {
                        planes[plane_start(word, sample)..][self.patch.words()].fill(value);
                    }
                }
            },
        );
    }

    /// Brings memory up to date.
    pub fn finish(&self, planes: &mut [u32], usage: Usage, ends_pass: bool) {
        let kept = Some(self.own).filter(|_| !(ends_pass && self.bound.is_discarded));
        let resolved = self.resolved.filter(|_| ends_pass);
        if let Some(texel) = self.bound.clear.filter(|_| !usage.is_written) {
            return kept.into_iter().chain(resolved).for_each(|view| view.fill(texel));
        }
        if self.bound.awaits_copy && !usage.is_written {
            if !ends_pass {
                self.load(planes);
                self.own.store(planes);
            }
            return;
        }
        if let Some(own) = kept.filter(|_| usage.is_written) {
            own.store(planes);
        }
        if let Some((target, (_, mode))) = resolved.zip(self.bound.resolve.as_ref()) {
            if !usage.is_loaded {
                self.load(planes);
            }
            resolve(&self.bound.texels, *mode, planes, self.patch.words());
            target.store(planes);
        }
    }
}
