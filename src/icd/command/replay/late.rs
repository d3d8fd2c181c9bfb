//! What a command finds out only as it runs: the sets in descriptor buffers, and commands in memory.

use std::any::Any;

use super::{Flow, Interruption, Replay, Turn, pause_if};
use crate::abi::Bindings;
use crate::exec::schedule::{Footprint, Stage};
use crate::icd::command::bound::{Snapshot, Snapshots};
use crate::icd::command::{Deferred, Recording};

/// What the commands of a batch refer to, and no recording has.
pub type Kept = Vec<Box<dyn Any + Send + Sync>>;

impl Replay {
    /// What is bound for a command whose shaders run in these stages.
    #[inline]
    pub(super) fn bindings(
        &mut self,
        (all, snapshot): (&'static Snapshots, Snapshot),
        stages: &[Stage],
        turn: Turn,
    ) -> Result<Bindings<'static>, Interruption> {
        if all.encoded(snapshot).is_empty() {
            Ok(all.get(snapshot))
        } else {
            self.decode((all, snapshot), stages, turn)
        }
    }

    fn decode(
        &mut self,
        (all, snapshot): (&'static Snapshots, Snapshot),
        stages: &[Stage],
        turn: Turn,
    ) -> Result<Bindings<'static>, Interruption> {
        let bindings = all.get(snapshot);
        let mut sets = bindings.sets.to_vec();
        for encoded in all.encoded(snapshot) {
            if let Some(set) = self.decoded.current(encoded.source, &encoded.layout) {
                sets[encoded.index][0] = set.span();
                continue;
            }
            self.close_group(turn)?;
            let footprint = Footprint::reading(encoded.source);
            pause_if(stages.iter().any(|&stage| self.graph.would_wait(stage, &footprint)))?;
            // SAFETY: the command's buffer is alive, and no node writes the descriptors that it uses.
            let set = unsafe { self.decoded.decode(encoded.source, &encoded.layout) }?;
            sets[encoded.index][0] = set.span();
            self.kept.push(Box::new(set));
        }
        Ok(Bindings { sets: self.keep(sets).as_slice(), ..bindings })
    }

    /// Has the commands that it stands for come next.
    pub(super) fn generate(&mut self, deferred: &dyn Deferred, turn: Turn) -> Flow {
        deferred.sources().into_iter().try_for_each(|region| self.wait_to_read(region, turn))?;
        // SAFETY: the command's buffers are alive, and no node writes its sources.
        let recording: &Recording = self.keep(unsafe { deferred.record() }?);
        self.commands.enter(recording);
        Ok(())
    }

    fn keep<T: Any + Send + Sync>(&mut self, value: T) -> &'static T {
        self.kept.push(Box::new(value));
        let kept =
            self.kept.last().and_then(|it| it.downcast_ref()).expect("it has just been put there");
        // SAFETY: the box lives until the batch has retired, as do the recordings.
        unsafe { &*std::ptr::from_ref(kept) }
    }
}
