//! Running tests in a process of their own, and looking at that process.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::gpu::PATIENCE;

const CHILD: &str = "DRIVER_TEST_CHILD";

/// Runs the calling test again in a new process with these variables, where it calls `body`.
pub fn alone(variables: &[(&str, &str)], body: impl FnOnce()) {
    if std::env::var_os(CHILD).is_some() {
        LazyLock::force(&CODE_AT_START);
        return body();
    }
    let thread = std::thread::current();
    run_tests(
        &["--exact", "--nocapture", thread.name().unwrap()],
        &[variables, &[(CHILD, "1")]].concat(),
    );
}

/// Runs the tests that `arguments` select, of which there must be some, in a new process.
pub fn run_tests(arguments: &[&str], variables: &[(&str, &str)]) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(arguments).envs(variables.iter().copied()).output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && !stdout.contains(" 0 passed"), "{stdout}{stderr}");
    print!("{stdout}");
}

/// Calls `has_happened` until it says so, and fails if that never comes.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_nanos(PATIENCE), "waited in vain until {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// The shared library, which Cargo builds beside the test program.
pub fn library() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libsoftlane.so")
}

/// The value of `field` in a `status` file of `/proc`.
pub fn status(folder: impl Into<PathBuf>, field: &str) -> Option<String> {
    let text = std::fs::read_to_string(folder.into().join("status")).ok()?;
    text.lines()
        .find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}

/// The folders in `/proc` of the driver's threads that are not exiting.
pub fn driver_threads() -> Vec<PathBuf> {
    const EXITING: u64 = 4;
    let is_live = |task: &PathBuf| {
        let stat = std::fs::read_to_string(task.join("stat")).unwrap_or_default();
        let flags = stat.split(' ').nth(8).and_then(|flags| flags.parse::<u64>().ok());
        stat.contains("(softlane-") && flags.is_some_and(|flags| flags & EXITING == 0)
    };
    std::fs::read_dir("/proc/self/task")
        .unwrap()
        .map(|task| task.unwrap().path())
        .filter(is_live)
        .collect()
}

/// The size of the address space in use.
pub fn mapped_bytes() -> u64 {
    status("/proc/self", "VmSize").unwrap().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

/// The executable pages that belong to no file.
fn anonymous_code_bytes() -> u64 {
    let size = |line: &str| {
        let &[range, "r-xp", _, _, _] = &Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        Some(u64::from_str_radix(end, 16).ok()? - u64::from_str_radix(start, 16).ok()?)
    };
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().filter_map(size).sum()
}

/// Under qemu, a process starts with such a page.
static CODE_AT_START: LazyLock<u64> = LazyLock::new(anonymous_code_bytes);

/// How much code the driver has generated, in a test that runs `alone`.
pub fn code_bytes() -> u64 {
    anonymous_code_bytes() - *CODE_AT_START
}

pub fn has_machine_code() -> bool {
    code_bytes() != 0
}

/// What `malloc` has handed out.
pub fn heap_bytes() -> usize {
    let heap = unsafe { libc::mallinfo() };
    heap.uordblks as u32 as usize + heap.hblkhd as u32 as usize
}

/// Runs `body` with room for only `bytes` more of address space.
pub fn with_spare_memory<T>(bytes: u64, body: impl FnOnce() -> T) -> T {
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &mut usual), 0);
        let tight = libc::rlimit { rlim_cur: mapped_bytes() + bytes, ..usual };
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &tight), 0);
        let result = body();
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &usual), 0);
        result
    }
}
