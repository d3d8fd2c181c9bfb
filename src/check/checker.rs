//! What one device has reported so far, so that each place is reported once.

use std::sync::{Arc, Mutex, Once};

use rustc_hash::FxHashMap;

use super::log::{Entry, Log};
use super::races::Shadow;
use super::report::{Report, ReportKey};
use super::{Kind, Request};
use crate::host::stop::Stop;

/// Text for the user and the application.
pub enum Message<'a> {
    Report(Kind, &'a str),
    /// How often a place was hit in the end.
    Total(&'a str),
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
    /// The shadows that no dispatch is using.
    shadows: Mutex<Vec<Shadow>>,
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
    ) -> Self {
        let listener = Box::new(listener);
        Self {
            request,
            stop,
            log,
            listener,
            reported: Mutex::default(),
            shadows: Mutex::default(),
            limit: Once::new(),
        }
    }

    /// Only the first is passed on.
    pub fn say_past_limit(&self, text: &str) {
        self.limit.call_once(|| self.send(Message::Limit(text)));
    }

    pub(super) fn send(&self, message: Message) {
        (self.listener)(message);
    }

    /// Takes the reports of one command, and merges those that are about one place.
    pub(super) fn report<'a>(&self, reports: impl Iterator<Item = Report<'a>>) {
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
        let (number, entry) = (reported.len() + 1, self.log.append(report.to_json(), count));
        reported.insert(key, Reported { number, shown: count, count, entry });
        // The lock is not held while the application's code runs.
        drop(reported);
        self.send(Message::Report(report.kind(), &report.to_text(number)));
    }

    pub(super) fn take_shadow(&self) -> Shadow {
        self.shadows.lock().unwrap().pop().unwrap_or_default()
    }

    pub(super) fn keep_shadow(&self, shadow: Option<Shadow>) {
        self.shadows.lock().unwrap().extend(shadow.map(Shadow::emptied));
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
