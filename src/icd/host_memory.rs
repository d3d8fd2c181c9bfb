//! How much memory the machine, or the container, gives this process.

use std::fs;
use std::path::Path;

/// The physical memory, or the tightest limit of the process's cgroups if that is less.
pub fn total() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, page_bytes] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = cgroup_limit(Path::new("/sys/fs/cgroup"), &groups);
    (pages as u64).saturating_mul(page_bytes as u64).min(limit.unwrap_or(u64::MAX))
}

/// What the kernel could still give without swapping.
pub fn available() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    line.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

/// `groups` has a line `id:controllers:path` for each hierarchy. Version 2's names no controllers.
fn cgroup_limit(root: &Path, groups: &str) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let file = match controllers {
            "" => "memory.max",
            "memory" => "memory.limit_in_bytes",
            _ => return None,
        };
        let read = |group: &Path| {
            fs::read_to_string(root.join(controllers).join(group).join(file))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_cgroup_decides() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("a/b/c/memory.max", "max\n");
        write("a/b/memory.max", "9000\n");
        write("a/memory.max", "5000\n");
        write("memory/memory.limit_in_bytes", "7000\n");
        assert_eq!(cgroup_limit(root.path(), "0::/a/b/c\n"), Some(5000));
        assert_eq!(cgroup_limit(root.path(), "5:cpu:/a\n4:memory:/hidden\n"), Some(7000));
        assert_eq!(cgroup_limit(root.path(), "0::/\n"), None);
    }
}
