//! Several 8-bit or 16-bit members at scattered places: their words are loaded once for all.

use super::{Emitter, Site, SiteMember};
use crate::ir::Space;
use crate::llvm_wrap as llvm;

impl<'m> Emitter<'m> {
    /// `None` unless the site is of that kind. `by_member` serves where a whole word would be outside.
    pub(super) fn load_narrow(
        &mut self,
        site: &Site<'m>,
        offsets: llvm::Value<'m>,
        by_member: impl FnOnce(&mut Self) -> Vec<llvm::Value<'m>>,
    ) -> Option<Vec<llvm::Value<'m>>> {
        let (b, words) = (self.b, site.extent().div_ceil(4));
        if site.bytes >= 4
            || site.members.len() as u32 <= words
            || site.address.space == Space::Private
        {
            return None;
        }
        let inside = self.lanes_that_fit(site, offsets, 4 * words);
        let by_word = |this: &mut Self| {
            let words = match words {
                1 => vec![this.load_words(site, offsets, offsets.ty().element())],
                _ => this.load_pairs(site, offsets).into(),
            };
            let member = |&SiteMember { distance, .. }: &SiteMember| {
                let word = words[distance as usize / 4];
                b.resize(b.lshr(word, word.like((distance % 4 * 8).into())), 8 * site.bytes, false)
            };
            site.members.iter().map(member).collect()
        };
        Some(self.usually(self.simd.in_all_lanes(inside), by_word, by_member))
    }
}
