//! Everything in this crate that differs between operating systems.

pub(crate) use imp::{create_private_dir, is_running, loose_mode, owner_only};

/// Windows treats `Path` and `PATH` as one variable.
pub(crate) const VARIABLES_IGNORE_CASE: bool = cfg!(windows);

/// When a process started, in the kernel's own ticks. Known on Linux only.
pub(crate) fn start_time(pid: u32) -> Option<u64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The name, field 2, may hold spaces. The start time is field 22.
    stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()
}

#[cfg(unix)]
mod imp {
    use std::fs::{DirBuilder, Metadata, OpenOptions};
    use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
    use std::path::Path;

    use rustix::process::{Pid, test_kill_process};

    pub(crate) fn create_private_dir(path: &Path) -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub(crate) fn is_running(pid: u32) -> bool {
        let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
        pid.is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
    }

    pub(crate) fn owner_only() -> OpenOptions {
        OpenOptions::new().mode(0o600).clone()
    }

    pub(crate) fn loose_mode(metadata: &Metadata) -> Option<u32> {
        Some(metadata.permissions().mode() & 0o777).filter(|mode| mode & 0o077 != 0)
    }
}

/// Files under the user's profile inherit its owner-only access list.
#[cfg(windows)]
mod imp {
    use std::path::Path;
    use std::process::Command;

    pub(crate) fn create_private_dir(path: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(path)
    }

    pub(crate) fn is_running(pid: u32) -> bool {
        let listing = Command::new("tasklist")
            .args(["/NH", "/FO", "CSV", "/FI", &format!("PID eq {pid}")])
            .output();
        listing.map_or(true, |listing| {
            String::from_utf8_lossy(&listing.stdout).contains(&format!("\"{pid}\""))
        })
    }

    pub(crate) fn owner_only() -> std::fs::OpenOptions {
        std::fs::OpenOptions::new()
    }

    pub(crate) fn loose_mode(_: &std::fs::Metadata) -> Option<u32> {
        None
    }
}
