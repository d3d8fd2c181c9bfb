//! What one device has reported so far, so that each place is reported once.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::hash::{BuildHasher, Hash};
use std::io;
use std::sync::{Arc, Mutex, Once};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::log::{Entry, Log};
use super::report::{Report, ReportKey, printable};
use super::shadow::{Shadowed, Shadows};
use super::{Kind, Request};
use crate::host::memory::Region;
use crate::host::memory::huge_pages::Allocation;
use crate::host::stop::Stop;

/// Text for the user and the application.
pub enum Message<'a> {
    Report(Kind, &'a str),
    /// How often a place was hit in the end.
    Total(&'a str),
    /// What was asked for, such as the history of a pixel.
    Account(&'a str),
    /// A line from `debugPrintfEXT`.
    Print(&'a str),
    /// Some work was left out, since it is past a limit.
    Limit(&'a str),
}

pub struct Checker {
    pub request: Request,
    /// The device's flag, which a time limit raises.
    pub(super) stop: Stop,
    log: Arc<Log>,
    listener: Box<dyn Fn(Message) + Send + Sync>,
    reported: Mutex<FxHashMap<ReportKey, Reported>>,
    /// If some kind needs them.
    pub shadows: Option<Arc<Shadows>>,
    /// How often each account has been true.
    told: Mutex<FxHashMap<u64, (u64, Option<Entry>)>>,
    limit: Once,
}

struct Reported {
    number: usize,
    /// The count that its message gave.
    shown: u64,
    count: u64,
    entry: Option<Entry>,
}

impl Checker {
    /// Any thread that runs shaders may call `listener`.
    pub fn new(
        request: Request,
        log: Arc<Log>,
        stop: Stop,
        listener: impl Fn(Message) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = Box::new(listener);
        Ok(Self {
            request,
            stop,
            log,
            listener,
            reported: Mutex::default(),
            shadows: request.kinds.need_shadows().then(Shadows::new).transpose()?.map(Arc::new),
            told: Mutex::default(),
            limit: Once::new(),
        })
    }

    /// Gives memory a shadow, if any is needed. It starts a page. Unless it is that of an `allocation`,
    /// others may write it unseen.
    pub fn shadow(&self, region: Region, allocation: Option<&Arc<Allocation>>) -> Option<Shadowed> {
        let say = |error: &io::Error| {
            self.say_past_limit(&format!(
                "some memory is not checked, for lack of a shadow: {error}"
            ))
        };
        self.shadows.as_ref()?.add(region, allocation.cloned()).inspect_err(say).ok()?
    }

    /// Only the first is passed on.
    pub fn say_past_limit(&self, text: &str) {
        self.limit.call_once(|| self.send(Message::Limit(text)));
    }

    /// Says something that is no fault, unless it has said the like: something with the same `essence`.
    pub fn tell(&self, essence: &impl Hash, lines: &[String], record: serde_json::Value) {
        let mut told = self.told.lock().unwrap();
        match told.entry(FxBuildHasher.hash_one(essence)) {
            Occupied(mut known) => {
                let (count, entry) = known.get_mut();
                *count += 1;
                entry.iter().for_each(|entry| self.log.recount(entry, *count));
            }
            Vacant(place) => {
                place.insert((1, self.log.append(record, 1)));
                drop(told);
                self.send(Message::Account(&printable(lines)));
            }
        }
    }

    pub(super) fn send(&self, message: Message) {
        (self.listener)(message);
    }

    /// Takes the reports of one command, and merges those that are about one place.
    pub(super) fn report(&self, reports: impl Iterator<Item = Report>) {
        let (mut places, mut indices) = (Vec::<Report>::new(), FxHashMap::default());
        for report in reports {
            let index = *indices.entry(report.key()).or_insert(places.len());
            match places.get_mut(index) {
                Some(first) => first.count += report.count,
                None => places.push(report),
            }
        }
        places.iter().for_each(|report| self.report_place(report));
    }

    fn report_place(&self, report: &Report) {
        let (key, count) = (report.key(), report.count);
        let mut reported = self.reported.lock().unwrap();
        if let Some(known) = reported.get_mut(&key) {
            known.count += count;
            if let Some(entry) = &known.entry {
                self.log.recount(entry, known.count);
            }
            return;
        }
        self.log.raise_flag();
        let (number, entry) = (reported.len() + 1, self.log.append(report.to_json(), count));
        reported.insert(key, Reported { number, shown: count, count, entry });
        // The lock is not held while the application's code runs.
        drop(reported);
        report
            .parties()
            .filter_map(|it| it.shader.as_ref())
            .for_each(|it| self.log.save_shader(it));
        self.send(Message::Report(report.kind(), &report.to_text(number)));
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        let Ok(reported) = self.reported.lock() else { return };
        let mut grown: Vec<_> =
            reported.values().filter(|place| place.count > place.shown).collect();
        grown.sort_by_key(|place| place.number);
        for Reported { number, count, .. } in grown {
            self.send(Message::Total(&format!("report {number} happened {count} times in all")));
        }
    }
}
