//! Numbers the sites of each command, and remembers whose the numbers are.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::stamp::EVENT_SHIFT;
use crate::check::party::Party;
use crate::check::{CommandName, Probes};

/// A stamp has room for two *eras* of events. As one begins, the shadows forget all that were before.
const ERA: u64 = 1 << (u32::BITS - EVENT_SHIFT - 1);
/// What is left over in workgroup memory must not pass for a stamp, so they start at an unlikely number.
const FIRST: u64 = 0xB4_5A17;
/// Of commands, and of the origins of NaNs.
const MAX_REMEMBERED: usize = 1 << 16;

pub struct Events {
    next: u64,
    commands: VecDeque<Command>,
    /// What made each NaN that has left its shader, and what a report says of it.
    nans: FxHashMap<u32, (Party, &'static str)>,
}

#[derive(Clone)]
pub struct Command {
    pub first_event: u32,
    pub name: Arc<CommandName>,
    /// Without them, it has one event.
    pub probes: Option<Arc<Probes>>,
}

impl Default for Events {
    fn default() -> Self {
        Self { next: FIRST, commands: VecDeque::new(), nans: FxHashMap::default() }
    }
}

impl Events {
    /// It only grows.
    pub fn now(&self) -> u64 {
        self.next
    }

    /// The first event of this era that is not before `time`.
    pub fn event_at(&self, time: u64) -> u32 {
        (time.max(self.next / ERA * ERA + 1) % (2 * ERA)) as u32
    }

    /// Returns the command's first event, and whether it begins an era.
    pub fn begin(&mut self, name: Arc<CommandName>, probes: Option<Arc<Probes>>) -> (u32, bool) {
        let count = probes.as_ref().map_or(1, |probes| probes.site_count() as u64);
        let begins_era = self.next % ERA + count >= ERA;
        if begins_era {
            *self = Self { next: (self.next / ERA + 1) * ERA + 1, ..Self::default() };
        }
        if self.commands.len() == MAX_REMEMBERED {
            self.commands.pop_front();
        }
        let first_event = self.event_at(self.next);
        self.commands.push_back(Command { first_event, name, probes });
        self.next += count;
        (first_event, begins_era)
    }

    pub fn command_of(&self, event: u32) -> Option<&Command> {
        let after = self.commands.partition_point(|command| command.first_event <= event);
        self.commands.get(after.checked_sub(1)?).filter(|_| event < self.event_at(self.next))
    }

    pub fn nan(&self, event: u32) -> Option<&(Party, &'static str)> {
        self.nans.get(&event)
    }

    pub fn add_nan(&mut self, event: u32, origin: (Party, &'static str)) {
        if self.nans.len() == MAX_REMEMBERED {
            self.nans.clear();
        }
        self.nans.entry(event).or_insert(origin);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_era_forgets_the_commands_before_it_and_never_has_the_event_zero() {
        let mut events = Events { next: 2 * ERA - 2, ..Events::default() };
        let before = events.now();
        let (last, begins_era) = events.begin(Arc::default(), None);
        assert!(!begins_era && events.command_of(last).is_some());
        assert_eq!(events.begin(Arc::default(), None), (1, true));
        assert!(events.command_of(last).is_none() && events.command_of(1).is_some());
        assert_eq!(events.event_at(before), 1);
    }
}
