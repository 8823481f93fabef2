//! Everything in this crate that differs between operating systems.

#[cfg(unix)]
mod watchdog;

pub use imp::hold_until_servers_are_gone;
pub(crate) use imp::{
    INHERITED_VARIABLES, Watch, any_alive, ask_to_end, contain, descriptor_limit, file_id,
};

#[cfg(unix)]
mod imp {
    use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessGroup};

    pub(crate) use super::watchdog::Watch;
    pub use super::watchdog::hold_until_servers_are_gone;

    const SIGTERM: i32 = 15;

    /// The caller's variables that a server gets, as in OpenClaw and the official SDKs.
    pub(crate) const INHERITED_VARIABLES: &[&str] =
        &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];

    /// Makes the child and its descendants one unit that can be ended together.
    pub(crate) fn contain(command: &mut CommandWrap) {
        command.wrap(ProcessGroup::leader());
    }

    pub(crate) fn descriptor_limit() -> Option<u64> {
        rustix::process::getrlimit(rustix::process::Resource::Nofile).current
    }

    pub(crate) fn file_id(path: &std::path::Path) -> Option<u64> {
        Some(std::os::unix::fs::MetadataExt::ino(&path.metadata().ok()?))
    }

    pub(crate) fn ask_to_end(tree: &dyn ChildWrapper) {
        // Fails only when none of the group is left.
        let _ = tree.signal(SIGTERM);
    }

    /// Whether the group has a member left. `leader` is the id that the child had.
    pub(crate) fn any_alive(leader: u32) -> bool {
        let group = i32::try_from(leader).ok().and_then(rustix::process::Pid::from_raw);
        group.is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok())
    }
}

/// Windows has no polite signal. Whatever outlasts the end of its input is ended with its job.
#[cfg(windows)]
mod imp {
    use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};

    pub(crate) const INHERITED_VARIABLES: &[&str] = &[
        "APPDATA",
        "COMSPEC",
        "HOME",
        "HOMEDRIVE",
        "HOMEPATH",
        "LOCALAPPDATA",
        "PATH",
        "PATHEXT",
        "PROCESSOR_ARCHITECTURE",
        "PROGRAMFILES",
        "SYSTEMDRIVE",
        "SYSTEMROOT",
        "TEMP",
        "USERNAME",
        "USERPROFILE",
    ];

    pub(crate) fn contain(command: &mut CommandWrap) {
        command.wrap(KillOnDrop).wrap(JobObject);
    }

    /// Nothing has to watch a job, which ends when the last handle on it closes.
    pub(crate) struct Watch;

    impl Watch {
        pub(crate) fn new(_: u32) -> Self {
            Self
        }
    }

    /// Servers end with this process here, so there is nothing to wait for.
    pub fn hold_until_servers_are_gone(_: std::fs::File) {}

    pub(crate) fn descriptor_limit() -> Option<u64> {
        None
    }

    /// A directory that a process works in cannot be removed here.
    pub(crate) fn file_id(_: &std::path::Path) -> Option<u64> {
        None
    }

    pub(crate) fn ask_to_end(_: &dyn ChildWrapper) {}

    pub(crate) fn any_alive(_: u32) -> bool {
        false
    }
}
