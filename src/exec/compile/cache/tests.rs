//! The disk cache, in folders of every condition.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::disk::MAX_ENTRY_BYTES;
use super::ledger::{self, BLOCK_BYTES};
use super::{Disk, Key, Keyring, Secret, entry};
use crate::ir::{Builder, Function, Type};

const BLOCKS: u64 = 16;
const SOMEBODY_ELSE: u32 = 54321;

/// A cache with room for [`BLOCKS`] small entries, each a text under the key of a number.
struct Cache {
    disk: Disk,
    folder: PathBuf,
    parent: TempDir,
    _state: TempDir,
}

impl Cache {
    fn new() -> Self {
        let parent = TempDir::new().unwrap();
        let folder = parent.path().join("home/cache");
        let state = TempDir::new().unwrap();
        let keyring = Keyring::shared(vec![state.path().join("softlane/key")]);
        let disk = Disk::new(folder.clone(), BLOCKS * BLOCK_BYTES, keyring);
        Self { disk, folder, parent, _state: state }
    }

    fn with(numbers: impl IntoIterator<Item = u64>) -> Self {
        let cache = Self::new();
        numbers.into_iter().for_each(|number| cache.store(number));
        cache
    }

    fn store(&self, number: u64) {
        self.disk.store(&Key::of(&number), &format!("entry {number}"));
    }

    fn has(&self, number: u64) -> bool {
        let found = self.disk.load::<String>(&Key::of(&number));
        found.inspect(|text| assert_eq!(*text, format!("entry {number}"))).is_some()
    }

    fn path(&self, number: u64) -> PathBuf {
        self.disk.path(&Key::of(&number))
    }

    /// Besides the ledger.
    fn file_count(&self) -> u64 {
        fs::read_dir(&self.folder).unwrap().count() as u64 - 1
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn set_time(path: &Path, seconds: u64) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    File::open(path).unwrap().set_modified(time).unwrap();
}

fn make_fifo(path: &Path) {
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the string outlives the call.
    assert_eq!(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }, 0);
}

#[test]
fn keys_tell_inputs_apart() {
    assert_eq!(Key::of(&("ab", "c")), Key::of(&("ab", "c")));
    assert_ne!(Key::of(&("ab", "c")), Key::of(&("a", "bc")));
    assert_ne!(Key::of(&1).with(&2), Key::of(&2).with(&2));
}

#[test]
fn the_folder_is_made_by_the_first_store_and_is_private() {
    let cache = Cache::new();
    assert!(!cache.has(1) && !cache.folder.exists());
    cache.store(1);
    assert!(cache.has(1) && !cache.has(2));
    let mode = |path: &Path| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!([mode(&cache.folder), mode(cache.folder.parent().unwrap())], [0o700; 2]);
    assert_eq!([mode(&cache.path(1)), mode(&cache.folder.join(ledger::FILE_NAME))], [0o600; 2]);
}

#[test]
fn a_damaged_truncated_or_swapped_entry_is_a_miss() {
    let cache = Cache::with([1, 2]);
    let [whole, other] = [1, 2].map(|number| fs::read(cache.path(number)).unwrap());
    let mut faulty = vec![other, [&whole[..], &[0]].concat()];
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        faulty.extend([flipped, whole[..at].to_vec()]);
    }
    for bytes in faulty {
        fs::write(cache.path(1), bytes).unwrap();
        assert!(!cache.has(1));
    }
    cache.store(1);
    assert!(cache.has(1));
}

#[test]
fn an_entry_that_was_made_with_another_secret_is_a_miss() {
    let (ours, theirs) = (Cache::with([1]), Cache::with([1]));
    let forged = entry::seal(&Secret::PUBLIC, &Key::of(&1), &entry::serialize(&"entry 1"));
    for bytes in [fs::read(theirs.path(1)).unwrap(), forged] {
        fs::write(ours.path(1), bytes).unwrap();
        assert!(!ours.has(1));
    }
}

#[test]
fn a_fifo_link_or_huge_file_is_a_miss_and_is_replaced() {
    let cache = Cache::with([1]);
    let outside = cache.parent.path().join("outside");
    fs::copy(cache.path(1), &outside).unwrap();
    let original = fs::read(&outside).unwrap();
    let link = |path: &Path| symlink(&outside, path).unwrap();
    let huge = |path: &Path| File::create(path).unwrap().set_len(1000 * MAX_ENTRY_BYTES).unwrap();
    for make in [&make_fifo as &dyn Fn(&Path), &link, &huge] {
        for path in [cache.path(1), cache.folder.join(ledger::FILE_NAME)] {
            fs::remove_file(&path).unwrap();
            make(&path);
        }
        assert!(!cache.has(1));
        cache.store(1);
        assert!(cache.has(1));
    }
    assert_eq!(fs::read(&outside).unwrap(), original);
}

#[test]
fn what_others_can_write_is_not_trusted() {
    let cache = Cache::with([1]);
    for (path, private) in [(cache.path(1), 0o600), (cache.folder.clone(), 0o700)] {
        for others in [0o020, 0o002] {
            set_mode(&path, private | others);
            assert!(!cache.has(1));
        }
        set_mode(&path, private);
        assert!(cache.has(1));
        // Only root can give a file away.
        let owner = fs::metadata(&path).unwrap().uid();
        if chown(&path, Some(SOMEBODY_ELSE), None).is_ok() {
            assert!(!cache.has(1));
            chown(&path, Some(owner), None).unwrap();
        }
    }
    set_mode(&cache.folder, 0o1777);
    cache.store(2);
    assert_eq!(cache.file_count(), 1);
}

#[test]
fn nothing_is_made_where_it_may_not_be() {
    let cache = Cache::new();
    // Root heeds no permissions, but keeps out of other users' folders.
    if chown(cache.parent.path(), Some(SOMEBODY_ELSE), None).is_err() {
        set_mode(cache.parent.path(), 0o500);
    }
    cache.store(1);
    assert!(!cache.has(1));
    assert_eq!(fs::read_dir(cache.parent.path()).unwrap().count(), 0);

    let cache = Cache::new();
    fs::write(cache.folder.parent().unwrap(), "a file").unwrap();
    cache.store(1);
    assert!(!cache.has(1));
}

#[test]
fn a_failed_write_leaves_no_file() {
    let cache = Cache::with([1]);
    fs::create_dir(cache.path(2)).unwrap();
    cache.store(2);
    cache.disk.store(&Key::of(&3), &vec![0u8; (BLOCKS * BLOCK_BYTES) as usize]);
    assert!(cache.has(1) && !cache.has(2));
    assert_eq!(cache.file_count(), 2);
}

#[test]
fn the_least_recently_used_entries_go_first() {
    let cache = Cache::with(0..BLOCKS);
    (0..BLOCKS).for_each(|number| set_time(&cache.path(number), number));
    assert!(cache.has(0));
    cache.store(BLOCKS);
    assert_eq!(Vec::from_iter((0..=BLOCKS).filter(|&number| !cache.has(number))), [1, 2, 3]);
}

#[test]
fn the_limit_holds_even_if_the_ledger_is_lost() {
    let cache = Cache::new();
    for number in 0..10 * BLOCKS {
        cache.store(number);
        assert!(cache.file_count() <= BLOCKS);
        if number % 7 == 0 {
            fs::remove_file(cache.folder.join(ledger::FILE_NAME)).unwrap();
        }
    }
}

#[test]
fn eviction_takes_what_a_killed_writer_left_but_not_the_users_files() {
    let cache = Cache::with([0]);
    let key = Key::of(&0);
    let unfinished = cache.folder.join(format!("{key}.a1B2c3.softlane"));
    let users = ["notes.txt".into(), "my.softlane".into(), format!("{key}"), format!("{key}.spv")];
    let users = users.map(|name| cache.folder.join(name));
    for path in users.iter().chain([&unfinished]) {
        fs::write(path, "text").unwrap();
        set_time(path, 0);
    }
    (1..2 * BLOCKS).for_each(|number| cache.store(number));
    assert!(users.iter().all(|path| path.exists()) && !unfinished.exists());
}

/// A `Disk` keeps nothing in memory, so threads meet each other just as processes do.
#[test]
fn concurrent_users_see_whole_entries_or_none() {
    const USERS: u64 = 4;
    let cache = &Cache::new();
    std::thread::scope(|scope| {
        for seed in 0..USERS {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                let mut hits = 0;
                for _ in 0..300 {
                    cache.store(random.u64(..2 * BLOCKS));
                    hits += u32::from(cache.has(random.u64(..2 * BLOCKS)));
                }
                assert!(hits > 0);
            });
        }
    });
    (0..BLOCKS).for_each(|number| cache.store(100 + number));
    assert!(cache.file_count() <= BLOCKS);
}

/// As if they were authentic, as they are for a fuzzer and never by accident.
#[test]
fn the_reader_survives_any_contents() {
    let b = Builder::new(16, 16);
    let place = b.context(64).index(b.group_id(0), 4);
    b.call(&[place.load(Type::I32) * 3]);
    let function = b.finish();
    let whole = entry::serialize(&function);
    assert_eq!(whole, postcard::to_allocvec(&function).unwrap());
    assert_eq!(entry::deserialize::<Function>(&whole).unwrap().to_string(), function.to_string());

    let mut random = fastrand::Rng::with_seed(7);
    let is_refused = |_: &u32| {
        let mut contents = whole.clone();
        let at = random.usize(..contents.len());
        // A run of set bits makes a huge length.
        let filler =
            if random.bool() { vec![0xFF; random.usize(..9)] } else { vec![random.u8(..)] };
        contents.splice(at..=at, filler);
        entry::deserialize::<Function>(&contents).is_none()
    };
    assert!((1..2000).contains(&(0..2000).filter(is_refused).count()));
}
