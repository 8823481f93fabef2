//! How much memory processes take: their proportional share on Linux, and elsewhere what `ps` says.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

#[derive(Default)]
pub(crate) struct Processes {
    children: HashMap<u32, Vec<u32>>,
    /// In KiB. Empty where `/proc` tells better.
    resident: HashMap<u32, u64>,
}

impl Processes {
    pub(crate) fn list() -> Self {
        let mut all = Self::default();
        if cfg!(target_os = "linux") {
            for (pid, parent) in fs::read_dir("/proc").into_iter().flatten().filter_map(parentage) {
                all.children.entry(parent).or_default().push(pid);
            }
        } else if let Ok(listing) = Command::new("/bin/ps").args(["-axo", "pid,ppid,rss"]).output()
        {
            for line in String::from_utf8_lossy(&listing.stdout).lines() {
                let numbers: Vec<u32> = line.split_whitespace().flat_map(str::parse).collect();
                if let [pid, parent, resident] = numbers[..] {
                    all.children.entry(parent).or_default().push(pid);
                    all.resident.insert(pid, resident.into());
                }
            }
        }
        all
    }

    pub(crate) fn memory_of(&self, pid: u32) -> Option<u64> {
        let proportional = || {
            let text = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
            let line = text.lines().find_map(|line| line.strip_prefix("Pss:"))?;
            line.split_whitespace().next()?.parse().ok()
        };
        Some(self.resident.get(&pid).copied().or_else(proportional)? * 1024)
    }

    pub(crate) fn memory_of_tree(&self, pid: u32) -> Option<u64> {
        let children = self.children.get(&pid).into_iter().flatten();
        Some(self.memory_of(pid)? + children.filter_map(|it| self.memory_of_tree(*it)).sum::<u64>())
    }
}

fn parentage(entry: std::io::Result<fs::DirEntry>) -> Option<(u32, u32)> {
    let entry = entry.ok()?;
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
    // The name may hold spaces. The state and the parent follow it.
    Some((pid, stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?))
}
