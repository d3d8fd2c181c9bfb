//! Inputs and `Private` variables that routines only read. They go in as extra parameters, and each
//! routine has a copy. In memory that the routine shared with its callers, they would lose their
//! shapes, and a derivative could not read them in an inactive lane.

use rspirv::spirv::{BuiltIn, Decoration, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::call_graph::{Kept, callees, callees_first};
use super::places::{Arrangement, Place};
use super::{Result, Translator};
use crate::ir::{Expr, Space, Type};
use crate::spirv_parse::{EntryPoint, Global};

/// Variables past this many scalars in all stay in memory. Each has a bit of a `u128`.
const MAX_SCALARS: u64 = 128;

pub struct PassedGlobals<'b> {
    globals: Vec<&'b Global>,
    /// For each function, a bit for each of those that it, or anything that it calls, names.
    used: Vec<u128>,
}

impl<'b> PassedGlobals<'b> {
    pub fn of(&self, function: usize) -> Vec<&'b Global> {
        let globals = self.globals.iter().zip(0..);
        globals.filter(|&(_, bit)| self.used[function] >> bit & 1 != 0).map(|(&it, _)| it).collect()
    }
}

impl<'b> Translator<'b> {
    pub(super) fn passed_globals(
        &self,
        entry: &EntryPoint,
        kept: &[Kept],
    ) -> Result<PassedGlobals<'b>> {
        let binary = &self.module.binary;
        let order = callees_first(binary, kept.iter().map(|function| function.index));
        let (mut named, mut written) = (FxHashSet::default(), FxHashSet::default());
        for function in order.iter().map(|&index| &binary.functions[index]) {
            named.extend(function.uses.iter().copied());
            written.extend(self.written_pointers(function, function.uses.iter().copied())?);
        }
        let mut globals = self.module.globals_used_by(entry);
        globals
            .retain(|it| named.contains(&it.id) && !written.contains(&it.id) && self.can_copy(it));
        globals.sort_by_key(|global| global.class != StorageClass::Input);
        let mut room = MAX_SCALARS;
        globals.retain(|global| {
            let left = room.checked_sub(self.types[global.ty].scalars.max(1));
            left.inspect(|&left| room = left).is_some()
        });

        let bits: FxHashMap<_, u32> = globals.iter().map(|global| global.id).zip(0..).collect();
        let mut used = vec![0u128; binary.functions.len()];
        for index in order {
            let own = binary.functions[index].uses.iter().filter_map(|id| Some(1 << bits.get(id)?));
            let below = callees(binary, index).map(|(_, callee)| used[callee]);
            used[index] = own.chain(below).fold(0, |all, bits| all | bits);
        }
        Ok(PassedGlobals { globals, used })
    }

    fn can_copy(&self, global: &Global) -> bool {
        // A demotion writes to the first, and a reported intersection to the second.
        let changing = [BuiltIn::HelperInvocation, BuiltIn::RayTmaxKHR].map(|it| Some(it as u32));
        let built_in = self.module.binary.decoration(global.id, Decoration::BuiltIn);
        matches!(global.class, StorageClass::Input | StorageClass::Private)
            && !changing.contains(&built_in)
            && self.place(global.id).is_ok_and(|place| {
                place.pointer.space() == Space::Private
                    && matches!(place.arrangement, Arrangement::Natural)
            })
    }

    /// What a passed variable holds. Checked mode does not count this as a read.
    pub(super) fn words_of(&self, global: &Global) -> Result<Vec<Expr<'b>>> {
        let pointer = &self.place(global.id)?.pointer;
        Ok(self.word_cells(global)?.map(|(ty, offset)| pointer.offset(offset).load(ty)).collect())
    }

    /// A copy of a passed variable, made of the next `words`.
    pub(super) fn copy_from_words(
        &self,
        global: &Global,
        words: &mut impl Iterator<Item = Expr<'b>>,
    ) -> Result<Place<'b>> {
        let place = self.allocate(global.ty)?;
        let cells = self.word_cells(global)?.zip(words);
        cells.for_each(|((_, offset), word)| place.pointer.offset(offset).store(word));
        Ok(place)
    }

    /// The type in memory and the offset of each scalar of a variable.
    pub(super) fn word_cells(
        &self,
        global: &Global,
    ) -> Result<impl Iterator<Item = (Type, u32)> + use<>> {
        let cells = self.types.cells(global.ty, Arrangement::Natural)?.into_iter();
        Ok(cells.map(|(ty, offset)| (if ty == Type::Bool { Type::I32 } else { ty }, offset)))
    }
}
