//! What a monitor has found, and the reports that come of it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::party::Party;
use super::probes::{Action, Fault, Sink, Verb};
use super::report::{Report, What};
use super::shadow::Shadows;
use super::{CommandName, Probes};

/// An invocation at a site.
#[derive(Clone, Copy, Debug)]
pub struct Witness {
    pub site: u32,
    /// The built-ins that tell it from others. The site's `CheckedStage` says which they are.
    pub identity: [u32; 4],
}

/// A fault, with the details from the lowest invocation that had it.
pub struct Finding {
    pub witness: Witness,
    pub cause: Cause,
    /// The identity of the other invocation in a race.
    pub rival: Option<[u32; 4]>,
    pub index: SmallVec<[u32; 4]>,
    pub size: SmallVec<[u32; 4]>,
    pub count: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The site says what it is.
    Site,
    /// With this site.
    Race(u32),
    /// The other command's event, and whether that wrote.
    MissingBarrier(u32, bool),
    Unwritten,
    Destroyed,
    Freed,
    /// The event that made it.
    Nan(u32),
}

/// The command that findings are about.
pub struct Subject<'a> {
    pub name: &'a Arc<CommandName>,
    pub probes: Option<&'a Probes>,
    pub first_event: u32,
    pub shadows: Option<&'a Shadows>,
}

impl Finding {
    pub fn new(witness: Witness, cause: Cause) -> Self {
        Self {
            witness,
            cause,
            rival: None,
            index: SmallVec::new(),
            size: SmallVec::new(),
            count: 1,
        }
    }

    /// With an index and a length, unless that is 0.
    pub fn in_element(mut self, [index, length]: [u32; 2]) -> Self {
        if length != 0 {
            (self.index, self.size) = ([index][..].into(), [length][..].into());
        }
        self
    }
}

impl Subject<'_> {
    pub fn party(&self, Witness { site, identity }: Witness) -> Party {
        match self.probes {
            Some(probes) => Party::of_site(self.name, probes, site, Some(identity)),
            None => Party::of_command(self.name),
        }
    }

    /// Remembers what made a NaN, if this command did.
    pub fn keep_origin(&self, finding: &Finding) {
        if let (Cause::Nan(event), Some(shadows)) = (finding.cause, self.shadows)
            && let site = event.wrapping_sub(self.first_event)
            && let Some(Action::NanOrigin(result)) = self.action(site)
        {
            let origin = self.party(Witness { site, ..finding.witness });
            shadows.events().add_nan(event, (origin, result.in_words()));
        }
    }

    /// `verb` is that of an access which no shader made.
    pub fn report(&self, finding: &Finding, verb: Verb) -> Option<Report> {
        let (action, mut at) = (self.action(finding.witness.site), self.party(finding.witness));
        let verb = action.and_then(Action::verb).unwrap_or(verb);
        let (what, other) = match (finding.cause, action) {
            (Cause::Site, Some(&(Action::Report(fault, _) | Action::Taint(fault, _)))) => {
                (What::Fault(fault), None)
            }
            (Cause::Race(site), _) => {
                let other = Party::of_site(self.name, self.probes?, site, finding.rival);
                (What::Race([verb, self.action(site)?.verb()?]), Some(other))
            }
            (Cause::MissingBarrier(event, has_written), _) => {
                let command = self.shadows?.events().command_of(event)?.clone();
                // The semaphores between queues are not followed.
                if command.name.queue != self.name.queue {
                    return None;
                }
                let other = match &command.probes {
                    Some(probes) => {
                        Party::of_site(&command.name, probes, event - command.first_event, None)
                    }
                    None => Party::of_command(&command.name),
                };
                let verbs = [verb, if has_written { Verb::Write } else { Verb::Read }];
                (What::MissingBarrier(verbs), Some(other))
            }
            (Cause::Unwritten, _) => (What::Fault(Fault::Unwritten), None),
            (cause @ (Cause::Destroyed | Cause::Freed), _) => {
                (What::Destroyed(verb, cause == Cause::Freed), None)
            }
            (Cause::Nan(event), Some(&Action::NanSink(sink))) => {
                let target = match sink {
                    Sink::Memory => at.variable(),
                    Sink::Attachment(number) => {
                        at.origin = None;
                        format!("colour attachment {number}")
                    }
                    Sink::NextStage => return None,
                };
                let (origin, result) = self.shadows?.events().nan(event)?.clone();
                (What::Nan(result, target), Some(std::mem::replace(&mut at, origin)))
            }
            _ => return None,
        };
        // An index past 2^31 is nearly always a negative one.
        let is_offset = matches!(what, What::Fault(Fault::Bytes(_) | Fault::Address(_)));
        let number = |&index: &u32| if is_offset { index.into() } else { (index as i32).into() };
        let index = finding.index.iter().map(number).collect();
        let size = finding.size.iter().map(|&size| size.into()).collect();
        Some(Report { what, at, other, index, size, count: finding.count })
    }

    fn action(&self, site: u32) -> Option<&Action> {
        Some(&self.probes?.sites.get(site as usize)?.action)
    }
}
