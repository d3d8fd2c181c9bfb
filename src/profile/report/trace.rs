//! The slices of recordings in the Trace Event Format, which Perfetto and Chromium open.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::recording::{Kind, Recording, Subject};
use crate::profile::entries::{Entry, Slice, SliceKind};

/// Writes the recordings that `SOFTLANE_PROFILE` has left in a folder as one trace, in JSON.
pub fn trace(folder: &Path, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"{\"displayTimeUnit\":\"ms\",\"traceEvents\":[")?;
    let mut separator = "\n";
    for recording in Recording::all_in(folder)? {
        for event in events(&recording?) {
            write!(out, "{}{event}", std::mem::replace(&mut separator, ",\n"))?;
        }
    }
    out.write_all(b"\n]}\n")
}

fn events(recording: &Recording) -> impl Iterator<Item = Value> {
    let (pid, program) = &recording.process;
    let name = move |what, thread: i32, name: &str| json!({"ph": "M", "name": what, "pid": pid, "tid": thread, "args": {"name": name}});
    let threads = recording.threads.iter().map(move |(id, text)| name("thread_name", *id, text));
    let slices = recording.contents.records().filter_map(|(entry, _)| match entry {
        Entry::Slice(slice) => Some(event(recording, slice)),
        _ => None,
    });
    std::iter::once(name("process_name", 0, program)).chain(threads).chain(slices)
}

fn event(recording: &Recording, Slice { thread, time, account, command, kind }: Slice) -> Value {
    let Subject { kind: item_kind, name, label, pipeline, size } = recording.subject(account.item);
    let (doing, command) = (account.part.description(), (command != 0).then_some(command));
    let (category, name, args) = match kind {
        SliceKind::Command => {
            let args = json!({"command": command, "label": label, "size": size});
            ("command", pipeline.unwrap_or(name), args)
        }
        SliceKind::Task { of_loop, items } => {
            let name = if item_kind == Some(Kind::Dispatch) { "workgroups" } else { doing };
            let args =
                json!({"command": command, "loop": of_loop, "items": [items.start, items.end]});
            ("task", name.into(), args)
        }
        SliceKind::Work => {
            let shader = recording.name(account.kernel);
            (
                "work",
                doing.into(),
                json!({"command": command, "pipeline": pipeline, "shader": shader}),
            )
        }
    };
    let [start, length] =
        [time.start, time.end.saturating_sub(time.start)].map(|it| it as f64 / 1e3);
    json!({
        "ph": "X", "cat": category, "name": name, "pid": recording.process.0, "tid": thread,
        "ts": start, "dur": length, "args": args,
    })
}
