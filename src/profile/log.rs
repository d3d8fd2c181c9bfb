//! The file of one process: a list of records that threads add to through a shared mapping.
//!
//! It is an array of words. After the header, a record is a word with its sizes, its counters, and
//! then its entry. Each thread fills a chunk of its own, so there are words of zero between records.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::SystemTime;

use memmap2::{Advice, MmapRaw};

use super::entries::Entry;
use crate::host::private_files;

pub const EXTENSION: &str = "profile";
/// The last byte counts the changes of the format.
const MAGIC: u64 = u64::from_le_bytes(*b"softlan\x02");
/// Pages that are never written take no room.
const MAX_WORDS: usize = (128 << 20) / WORD;
const CHUNK_WORDS: usize = (32 << 10) / WORD;
const WORD: usize = size_of::<u64>();

/// The words of the header, after the magic number. The first chunk holds nothing else.
const USED_WORDS: usize = 1;
const LOSSES: usize = 2;

/// In a record's first word, above the bytes of its entry and the number of its counters.
const IS_COMPLETE: u64 = 1 << 63;

/// What there was no room for.
#[derive(Clone, Copy)]
pub enum Loss {
    Details = 1,
    Slices = 2,
}

pub struct Log {
    map: &'static MmapRaw,
    words: &'static [AtomicU64],
}

/// The rest of one thread's chunk.
#[derive(Default)]
pub struct Pen {
    free: &'static [AtomicU64],
    bytes: Vec<u8>,
}

impl Log {
    /// Makes a new file in `folder`. It stays mapped for good, and needs no descriptor.
    pub fn create(folder: &Path) -> io::Result<Self> {
        private_files::check_size((MAX_WORDS * WORD) as u64)?;
        std::fs::create_dir_all(folder)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = folder.join(format!("{now}-{}.{EXTENSION}", std::process::id()));
        // It quotes the program's shaders.
        let file =
            OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        Self::in_file(&file).inspect_err(|_| _ = std::fs::remove_file(&path))
    }

    fn in_file(file: &File) -> io::Result<Self> {
        file.set_len((MAX_WORDS * WORD) as u64)?;
        let map = &*Box::leak(Box::new(MmapRaw::map_raw(file)?));
        // Reading ahead would fill megabytes with zeros.
        let _ = map.advise(Advice::Random);
        // SAFETY: the mapping is aligned, has this size, and is never unmapped. Only atomics change it.
        let words = unsafe { std::slice::from_raw_parts(map.as_ptr().cast(), MAX_WORDS) };
        let log = Self { map, words };
        log.back(0, LOSSES + 1)?;
        words[USED_WORDS].store(CHUNK_WORDS as u64, Relaxed);
        words[0].store(MAGIC, Release);
        Ok(log)
    }

    /// Adds a record, and returns its counters. `None` if there is no room.
    pub fn append<const COUNTERS: usize>(
        &self,
        pen: &mut Pen,
        entry: &Entry,
    ) -> Option<&'static [AtomicU64; COUNTERS]> {
        pen.bytes.clear();
        pen.bytes = postcard::to_extend(entry, std::mem::take(&mut pen.bytes)).ok()?;
        let length = 1 + COUNTERS + pen.bytes.len().div_ceil(WORD);
        if pen.free.len() < length {
            pen.free = self.reserve(length.next_multiple_of(CHUNK_WORDS))?;
        }
        let record = pen.free.split_off(..length)?;
        let sizes = pen.bytes.len() as u64 | (COUNTERS as u64) << 32;
        record[0].store(sizes, Relaxed);
        pen.bytes.resize(pen.bytes.len().next_multiple_of(WORD), 0);
        for (word, &bytes) in record[1 + COUNTERS..].iter().zip(pen.bytes.as_chunks().0) {
            word.store(u64::from_ne_bytes(bytes), Release);
        }
        record[0].store(sizes | IS_COMPLETE, Release);
        record[1..].first_chunk()
    }

    pub fn note(&self, loss: Loss) {
        if self.words[LOSSES].load(Relaxed) & loss as u64 == 0 {
            self.words[LOSSES].fetch_or(loss as u64, Relaxed);
        }
    }

    fn reserve(&self, length: usize) -> Option<&'static [AtomicU64]> {
        let grow = |used| Some(used + length as u64).filter(|&end| end <= MAX_WORDS as u64);
        let start = self.words[USED_WORDS].fetch_update(Relaxed, Relaxed, grow).ok();
        let start = start.map(|it| it as usize).filter(|&it| self.back(it, length).is_ok());
        if start.is_none() {
            self.note(Loss::Details);
        }
        self.words.get(start?..)?.get(..length)
    }

    /// On a full disk, the first write to a page would be a fatal signal. This is an error instead.
    fn back(&self, start: usize, length: usize) -> io::Result<()> {
        match self.map.advise_range(Advice::PopulateWrite, start * WORD, length * WORD) {
            // Linux has it since 5.14.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            outcome => outcome,
        }
    }
}

/// A log as it was when it was read. Its process may still be running.
pub struct Contents(Vec<u64>);

impl Contents {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut words = vec![0; LOSSES + 1];
        let has_header = file.read_exact(bytemuck::cast_slice_mut(&mut words)).is_ok();
        // A process may be killed as it makes its file.
        if words[0] != 0 && (!has_header || words[0] != MAGIC) {
            return Err(io::Error::other("it is not a recording of this version of Softlane"));
        }
        words.resize(words[USED_WORDS].clamp(words.len() as u64, MAX_WORDS as u64) as usize, 0);
        file.read_exact(bytemuck::cast_slice_mut(&mut words[LOSSES + 1..]))?;
        Ok(Self(words))
    }

    pub fn has(&self, loss: Loss) -> bool {
        self.0[LOSSES] & loss as u64 != 0
    }

    /// The complete records, each with its first two counters. Those of one thread are in order.
    pub fn records(&self) -> impl Iterator<Item = (Entry<'static>, [u64; 2])> {
        let mut rest = &self.0[LOSSES + 1..];
        std::iter::from_fn(move || {
            loop {
                let sizes = *rest.split_off_first()?;
                let counters = rest.split_off(..usize::from((sizes >> 32) as u8))?;
                let entry = rest.split_off(..(sizes as u32 as usize).div_ceil(WORD))?;
                if sizes & IS_COMPLETE != 0
                    && let Ok(entry) = postcard::from_bytes(bytemuck::cast_slice(entry))
                {
                    return Some((entry, [0, 1].map(|at| counters.get(at).copied().unwrap_or(0))));
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn append(log: &Log, pen: &mut Pen, id: u32, bytes: usize) -> Option<&'static [AtomicU64; 1]> {
        log.append(pen, &Entry::Process { id, name: "x".repeat(bytes).into() })
    }

    fn found(contents: &Contents) -> Vec<(u32, usize, u64)> {
        let fields = |(entry, [counter, _]): (_, [u64; 2])| match entry {
            Entry::Process { id, name } => (id, name.len(), counter),
            _ => panic!("another kind of entry"),
        };
        contents.records().map(fields).collect()
    }

    #[test]
    fn records_of_any_size_are_read_back_but_for_one_that_was_left_unfinished() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = Log::in_file(file.as_file()).unwrap();
        let [first, second] = &mut <[Pen; 2]>::default();
        let [counter] = append(&log, first, 1, 3).unwrap();
        append(&log, second, 2, 100_000).unwrap();
        let unfinished = &first.free[0];
        append(&log, first, 3, 20).unwrap();
        append(&log, first, 4, 0).unwrap();
        unfinished.fetch_and(!IS_COMPLETE, Relaxed);
        counter.store(7, Relaxed);
        let contents = Contents::read(file.path()).unwrap();
        assert_eq!(found(&contents), [(1, 3, 7), (4, 0, 0), (2, 100_000, 0)]);
        assert!(!contents.has(Loss::Details));
    }

    #[test]
    fn a_full_log_says_so_and_its_counters_go_on() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (log, pen) = (Log::in_file(file.as_file()).unwrap(), &mut Pen::default());
        let [counter] = append(&log, pen, 1, 0).unwrap();
        let used = log.words[USED_WORDS].swap(MAX_WORDS as u64, Relaxed);
        assert!(append(&log, pen, 2, CHUNK_WORDS * WORD).is_none());
        log.words[USED_WORDS].store(used, Relaxed);
        counter.store(5, Relaxed);
        let contents = Contents::read(file.path()).unwrap();
        assert_eq!(found(&contents), [(1, 0, 5)]);
        assert!(contents.has(Loss::Details));
    }
}
