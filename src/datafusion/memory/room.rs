//! How much more memory this process can get.

use std::fs;
use std::path::Path;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Kept free for what nobody counts: stacks, buffers, and the batches between two steps.
const MIN_MARGIN: u64 = 64 << 20;
const MAX_MARGIN: u64 = 512 << 20;

/// The least that the machine, the process's cgroups and its rlimits leave.
pub(super) fn left() -> usize {
    let status = read("/proc/self/status");
    let used = |name| number_after(&status, name).unwrap_or(0) << 10;
    let limits = read("/proc/self/limits");
    let mut caps = vec![
        (machine(), used("RssAnon:")),
        (number_after(&limits, "Max data size"), used("VmData:")),
        (number_after(&limits, "Max address space"), used("VmSize:")),
    ];
    caps.extend(cgroups(&read("/proc/self/cgroup"), Path::new("/sys/fs/cgroup")));
    let left = caps.into_iter().filter_map(|(cap, used)| Some(beneath(cap?, used))).min();
    left.and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX)
}

fn beneath(cap: u64, used: u64) -> u64 {
    cap.saturating_sub(used).saturating_sub((cap / 8).clamp(MIN_MARGIN, MAX_MARGIN))
}

fn machine() -> Option<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    Some(system.total_memory()).filter(|bytes| *bytes > 0)
}

/// The cap and the use of the process's memory cgroup and of those above it. Cached files are no use, as they give way.
fn cgroups(memberships: &str, root: &Path) -> Vec<(Option<u64>, u64)> {
    let mut caps = Vec::new();
    for line in memberships.lines() {
        let (root, group, cap, used) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (root.to_owned(), group, "memory.max", "anon "),
            [_, "memory", group] => (root.join("memory"), group, "memory.limit_in_bytes", "total_rss "),
            _ => continue,
        };
        for folder in Path::new(group.trim_start_matches('/')).ancestors().map(|group| root.join(group)) {
            if let Ok(cap) = read(folder.join(cap)).trim().parse() {
                caps.push((Some(cap), number_after(&read(folder.join("memory.stat")), used).unwrap_or(0)));
            }
        }
    }
    caps
}

/// A system without the file has no such cap.
fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn number_after(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_above_the_own_cgroup_counts_in_both_versions() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pod/job/memory.max", "max\n"),
            ("pod/memory.max", "1000\n"),
            ("pod/memory.stat", "anon_thp 1\nanon 300\nfile 600\n"),
            ("memory/memory.limit_in_bytes", "2000\n"),
            ("memory/memory.stat", "rss 1\ntotal_rss 500\n"),
        ] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        assert_eq!(cgroups("0::/pod/job\n", root.path()), [(Some(1000), 300)]);
        assert_eq!(cgroups("5:cpu:/a\n4:memory:/docker/a\n", root.path()), [(Some(2000), 500)]);
    }
}
