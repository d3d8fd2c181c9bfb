//! The slices of recordings in the Trace Event Format, which Perfetto and Chromium open.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::recording::{Kind, Recording, Subject};
use crate::profile::entries::{Entry, Part, Slice, SliceKind};

/// Above the id of any thread.
const FIRST_TRACK: i32 = 1 << 30;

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
    let (commands, tracks) = commands_on_tracks(recording);
    let tracks = (0..tracks).map(move |at| name("thread_name", FIRST_TRACK + at, "commands"));
    let others = recording.contents.records().filter_map(move |(entry, _)| match entry {
        Entry::Slice(Slice { kind: SliceKind::Command, .. }) => None,
        Entry::Slice(slice) => Some(event(recording, slice)),
        Entry::Loop { id, thread, time, submission, after } => Some(json!({
            "ph": "i", "s": "t", "cat": "loop", "name": "loop", "pid": pid, "tid": thread,
            "ts": time as f64 / 1e3, "args": {"loop": id, "after": after, "submission": submission},
        })),
        _ => None,
    });
    let names = std::iter::once(name("process_name", 0, program)).chain(threads).chain(tracks);
    names.chain(commands.into_iter().map(|slice| event(recording, slice))).chain(others)
}

/// Commands overlap, and belong to no thread. Each goes on the first track that is free, in a thread's place.
fn commands_on_tracks(recording: &Recording) -> (Vec<Slice>, i32) {
    let commands = recording.contents.records().filter_map(|(entry, _)| match entry {
        Entry::Slice(slice @ Slice { kind: SliceKind::Command, .. }) => Some(slice),
        _ => None,
    });
    let (mut commands, mut ends): (Vec<_>, Vec<u64>) = (commands.collect(), Vec::new());
    commands.sort_by_key(|slice| slice.time.start);
    for slice in &mut commands {
        let track = ends.iter().position(|&end| end <= slice.time.start).unwrap_or(ends.len());
        ends.resize(ends.len().max(track + 1), 0);
        (ends[track], slice.thread) = (slice.time.end, FIRST_TRACK + track as i32);
    }
    (commands, ends.len() as i32)
}

fn event(recording: &Recording, Slice { thread, time, account, command, kind }: Slice) -> Value {
    let Subject { kind: item_kind, name, label, pipeline, size } = recording.subject(account.item);
    let (doing, command) = (account.part.description(), (command != 0).then_some(command));
    let (category, name, args) = match kind {
        SliceKind::Command => {
            let args = json!({"command": command, "label": label, "size": size});
            ("command", pipeline.unwrap_or(name), args)
        }
        SliceKind::Task { of_loop, items, cpu_time } => {
            let name = match item_kind {
                Some(Kind::Dispatch) => "workgroups",
                None if account.part == Part::Other => "scheduling",
                _ => doing,
            };
            let (items, cpu) = ([items.start, items.end], cpu_time as f64 / 1e3);
            let args = json!({"command": command, "loop": of_loop, "items": items, "cpu": cpu});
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
