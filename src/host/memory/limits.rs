//! How much memory the machine, or the container, gives this process.

use std::fs;
use std::path::{Path, PathBuf};

const CGROUP_ROOT: &str = "/sys/fs/cgroup";

/// The physical memory, or the tightest limit of the process's cgroups if that is less.
pub fn total() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, page_bytes] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let physical = (pages as u64).saturating_mul(page_bytes as u64);
    own_cgroups().iter().filter_map(Cgroup::limit).fold(physical, u64::min)
}

/// What the process could still get without swapping, from the machine and from each of its cgroups.
pub fn available() -> Option<u64> {
    let machine = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let machine = field(&machine, "MemAvailable:").and_then(|kib| kib.checked_mul(1024));
    own_cgroups().iter().filter_map(Cgroup::available).chain(machine).min()
}

/// What a version of cgroups calls things.
struct Names {
    limit: &'static str,
    /// Past this the group is slowed down, and reclaimed from.
    throttle: Option<&'static str>,
    usage: &'static str,
    /// The fields of `memory.stat` for the page cache, which the kernel takes back when it must.
    reclaimable: [&'static str; 2],
}

const VERSION_1: Names = Names {
    limit: "memory.limit_in_bytes",
    throttle: None,
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_active_file", "total_inactive_file"],
};
const VERSION_2: Names = Names {
    limit: "memory.max",
    throttle: Some("memory.high"),
    usage: "memory.current",
    reclaimable: ["active_file", "inactive_file"],
};

struct Cgroup {
    folder: PathBuf,
    names: &'static Names,
}

impl Cgroup {
    fn limit(&self) -> Option<u64> {
        self.number(self.names.limit)
    }

    fn available(&self) -> Option<u64> {
        let throttle = self.names.throttle.and_then(|file| self.number(file));
        // Version 1 has a number near 2^63 for no limit.
        let limit = self.limit().into_iter().chain(throttle).min().filter(|&it| it < 1 << 62)?;
        let statistics = fs::read_to_string(self.folder.join("memory.stat")).unwrap_or_default();
        let reclaimable = self.names.reclaimable.iter().filter_map(|name| field(&statistics, name));
        let usage = self.number(self.names.usage).unwrap_or(0);
        Some(limit.saturating_sub(reclaimable.fold(usage, u64::saturating_sub)))
    }

    fn number(&self, file: &str) -> Option<u64> {
        fs::read_to_string(self.folder.join(file)).ok()?.trim().parse().ok()
    }
}

fn own_cgroups() -> Vec<Cgroup> {
    cgroups(Path::new(CGROUP_ROOT), &fs::read_to_string("/proc/self/cgroup").unwrap_or_default())
}

/// The groups with their ancestors. `membership` has a line `id:controllers:path` for each
/// hierarchy, and version 2's names no controllers.
fn cgroups(root: &Path, membership: &str) -> Vec<Cgroup> {
    let of_line = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let names = match controllers {
            "" => &VERSION_2,
            _ if controllers.split(',').any(|name| name == "memory") => &VERSION_1,
            _ => return None,
        };
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        let group = |path| Cgroup { folder: root.join(controllers).join(path), names };
        Some(Vec::from_iter(groups.map(group)))
    };
    membership.lines().filter_map(of_line).flatten().collect()
}

/// The number after `name`, in a text with a name at the start of each line.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|&first| first == name).and(words.next())?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least limit and the least that is available.
    fn least(files: &[(&str, &str)], membership: &str) -> [Option<u64>; 2] {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let groups = cgroups(root.path(), membership);
        [Cgroup::limit, Cgroup::available].map(|of| groups.iter().filter_map(of).min())
    }

    #[test]
    fn the_tightest_enclosing_cgroup_decides_and_its_page_cache_is_free() {
        let files = [
            ("a/b/c/memory.max", "max"),
            ("a/b/memory.max", "5000"),
            ("a/b/memory.current", "1000"),
            ("a/memory.max", "9000"),
            ("a/memory.current", "8000"),
            ("a/memory.stat", "file 2500\nshmem 1000\ninactive_file 1200\nactive_file 300"),
            ("slow/memory.high", "700"),
            ("slow/memory.current", "800"),
        ];
        assert_eq!(least(&files, "0::/a/b/c\n"), [Some(5000), Some(2500)]);
        assert_eq!(least(&files, "0::/slow\n"), [None, Some(0)]);
        assert_eq!(least(&files, "0::/\n"), [None; 2]);
    }

    #[test]
    fn version_1_counts_its_descendants_too() {
        let files = [
            ("memory/memory.limit_in_bytes", "7000"),
            ("memory/memory.usage_in_bytes", "6000"),
            (
                "memory/memory.stat",
                "inactive_file 1\ntotal_inactive_file 400\ntotal_active_file 100",
            ),
        ];
        assert_eq!(least(&files, "5:cpu:/a\n4:memory:/hidden\n"), [Some(7000), Some(1500)]);
    }
}
