//! Everything in this crate that differs between operating systems.

pub(crate) use imp::{
    adopt, create_private_dir, has_hard_links, is_pipe, is_running, loose_mode, open_at_once,
    owner_only, set_owner,
};

/// Windows treats `Path` and `PATH` as one variable.
pub(crate) const VARIABLES_IGNORE_CASE: bool = cfg!(windows);

/// How an entry refers to the home directory. Windows sets no `HOME`.
pub const HOME_REFERENCE: &str = if cfg!(windows) { "${USERPROFILE}" } else { "${HOME}" };

/// Whether a rename may have failed only because a reader or a virus scanner has a file open.
pub(crate) fn is_in_use(error: &std::io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

/// When a process started, in the kernel's own ticks. Known on Linux only.
pub(crate) fn start_time(pid: u32) -> Option<u64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The name, field 2, may hold spaces. The start time is field 22.
    stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()
}

#[cfg(unix)]
mod imp {
    use std::fs::{DirBuilder, File, Metadata, OpenOptions};
    use std::os::unix::fs::{
        DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown,
    };
    use std::path::Path;

    use rustix::fs::{OFlags, fcntl_setfl};
    use rustix::process::{Pid, geteuid, test_kill_process};

    use crate::files::directory_of;

    pub(crate) fn create_private_dir(path: &Path) -> std::io::Result<()> {
        let is_missing = |it: &&Path| !it.as_os_str().is_empty() && !it.exists();
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        for directory in missing.into_iter().rev() {
            if let Some(owner) = directory_owner(directory) {
                let _ = lchown(directory, Some(owner.uid()), Some(owner.gid()));
            }
        }
        Ok(())
    }

    /// Gives a file that root has just made at `path` to the owner of its directory, who could not
    /// read it otherwise.
    pub(crate) fn adopt(file: &File, path: &Path) {
        if let Some(owner) = directory_owner(path) {
            set_owner(file, &owner);
        }
    }

    /// The directory of `path`, if we are root and it is another user's.
    fn directory_owner(path: &Path) -> Option<Metadata> {
        let directory = geteuid().is_root().then(|| directory_of(path))?;
        directory.metadata().ok().filter(|directory| directory.uid() != 0)
    }

    /// False if that is not allowed. The group may still be.
    pub(crate) fn set_owner(file: &File, like: &Metadata) -> bool {
        let has_group = fchown(file, None, Some(like.gid())).is_ok();
        fchown(file, Some(like.uid()), None).is_ok() && has_group
    }

    /// Opens for reading. A plain open of a named pipe would wait for a writer for ever.
    pub(crate) fn open_at_once(path: &Path) -> std::io::Result<File> {
        let no_wait = OFlags::NONBLOCK.bits().cast_signed();
        let file = OpenOptions::new().read(true).custom_flags(no_wait).open(path)?;
        // Reads do wait for a writer that is there: it may be asking the user for a passphrase.
        fcntl_setfl(&file, OFlags::empty())?;
        Ok(file)
    }

    pub(crate) fn is_pipe(metadata: &Metadata) -> bool {
        metadata.file_type().is_fifo()
    }

    pub(crate) fn has_hard_links(metadata: &Metadata) -> bool {
        metadata.nlink() > 1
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

    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

    pub(crate) fn create_private_dir(path: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(path)
    }

    pub(crate) fn adopt(_: &std::fs::File, _: &Path) {}

    pub(crate) fn set_owner(_: &std::fs::File, _: &std::fs::Metadata) -> bool {
        true
    }

    pub(crate) fn open_at_once(path: &Path) -> std::io::Result<std::fs::File> {
        std::fs::File::open(path)
    }

    pub(crate) fn is_pipe(_: &std::fs::Metadata) -> bool {
        false
    }

    pub(crate) fn has_hard_links(_: &std::fs::Metadata) -> bool {
        false
    }

    pub(crate) fn is_running(pid: u32) -> bool {
        let Ok(mut system) = System::new() else { return true };
        let pids = [pid, std::process::id()].map(Pid::from_u32);
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&pids),
            false,
            ProcessRefreshKind::nothing(),
        );
        // A list that lacks this very process shows nothing.
        system.process(pids[0]).is_some() || system.process(pids[1]).is_none()
    }

    pub(crate) fn owner_only() -> std::fs::OpenOptions {
        std::fs::OpenOptions::new()
    }

    pub(crate) fn loose_mode(_: &std::fs::Metadata) -> Option<u32> {
        None
    }
}
