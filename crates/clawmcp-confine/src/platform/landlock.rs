//! Linux: Landlock for files, signals and Unix sockets, and seccomp for the rest.
//!
//! Both hold for one thread and for all that it starts. So a thread is made for the purpose, and
//! no unsafe code has to run between `fork` and `exec`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use clawmcp_config::common::lock;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::process::{DumpableBehavior, dumpable_behavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, gettid, set_capabilities};

use super::{DEVICES, Enforcement, Error, Rules, is_socket, seccomp};

/// Landlock itself keeps a program from the memory, variables and files of other processes in
/// `/proc`. `resolv.conf` is often a link into `/run`, where it is replaced as the network changes.
pub(crate) const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/etc/resolv.conf",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/run/resolvconf",
    "/run/systemd/resolve",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
];
/// The first that keeps a program from truncating any file.
const OLDEST: ABI = ABI::V3;

type Failure = Box<dyn std::error::Error + Send + Sync>;

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub(super) fn enforcement() -> Result<Enforcement, Error> {
    let handles = |access: BitFlags<AccessFs>| strict().handle_access(access).is_ok();
    if !handles(AccessFs::from_all(OLDEST)) {
        let reason = if handles(AccessFs::from_all(ABI::V1)) {
            "this kernel's Landlock is too old; it needs Linux 6.2 or newer"
        } else {
            "this system has no Landlock; it needs Linux 6.2 or newer with `landlock` in its `lsm=` \
             list, and a container must allow Landlock's system calls"
        };
        return Err(Error(reason.to_owned()));
    }
    seccomp::architecture().map_err(|error| Error(format!("seccomp: {error}")))?;
    Ok(Enforcement {
        mechanism: "Landlock and seccomp",
        stops_signals: strict().scope(Scope::Signal).is_ok(),
        selects_sockets: handles(AccessFs::ResolveUnix.into()),
    })
}

pub(crate) fn command(program: &Path, _: &Rules) -> Command {
    Command::new(program)
}

pub(crate) fn confined<T: Send>(
    rules: &Rules,
    enforcement: &Enforcement,
    spawn: impl FnOnce() -> T + Send,
) -> Result<T, Error> {
    let outcome = on_hidden_thread(|| -> Result<T, Failure> {
        ruleset(rules, enforcement)?.restrict_self()?;
        // Root's capabilities would get around the rest. With no new privileges, none comes back.
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        seccomp::apply(rules.has_network, enforcement.selects_sockets)
            .map_err(|error| format!("seccomp: {error}"))?;
        Ok(spawn())
    });
    outcome.flatten().map_err(|error| Error(format!("the system refused a step: {error}")))
}

/// The thread is confined alike with its child, so Landlock would let the child read this whole
/// process's memory through it. A process that is not dumpable is closed to that.
fn on_hidden_thread<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Failure> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    let was_dumpable = dumpable_behavior()? == DumpableBehavior::Dumpable;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let (id, outcome) = thread::scope(|scope| -> Result<_, Failure> {
        let thread = thread::Builder::new().spawn_scoped(scope, || (gettid(), work()))?;
        Ok(thread.join().map_err(|_| "the thread that starts it has failed")?)
    })?;
    // A thread can be joined a moment before it is gone.
    let entry = PathBuf::from(format!("/proc/self/task/{}", id.as_raw_nonzero()));
    while entry.exists() {
        thread::sleep(Duration::from_micros(50));
    }
    if was_dumpable {
        // If this fails, the process is only more closed than it was.
        let _ = set_dumpable_behavior(DumpableBehavior::Dumpable);
    }
    Ok(outcome)
}

fn ruleset(rules: &Rules, enforcement: &Enforcement) -> Result<RulesetCreated, Failure> {
    let (read, write) = (AccessFs::from_read(OLDEST), AccessFs::from_all(OLDEST));
    let mut ruleset = strict().handle_access(write)?;
    if enforcement.stops_signals {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    if enforcement.selects_sockets {
        ruleset = ruleset.handle_access(AccessFs::ResolveUnix)?;
    }
    let mut ruleset = ruleset.create()?;
    let devices = DEVICES.map(PathBuf::from).into_iter().filter(|it| it.exists());
    let writable = rules.write.iter().cloned().chain(devices).map(|path| (path, write));
    for (path, access) in rules.read.iter().map(|path| (path.clone(), read)).chain(writable) {
        // A directory's grant leaves out the sockets in it, which could be the desktop's or Docker's.
        let access = if path.is_dir() {
            access
        } else if access == write && is_socket(&path) {
            AccessFs::ResolveUnix.into()
        } else {
            access & AccessFs::from_file(OLDEST)
        };
        ruleset = ruleset.add_rule(PathBeneath::new(PathFd::new(path)?, access))?;
    }
    Ok(ruleset)
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind::PermissionDenied;
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

    use super::*;

    #[test]
    fn an_older_kernel_refuses_every_unix_socket_but_a_connected_pair() {
        let directory = tempfile::tempdir().unwrap();
        let socket = directory.path().join("socket");
        let _listener = UnixListener::bind(&socket).unwrap();
        let older = Enforcement { mechanism: "", stops_signals: false, selects_sockets: false };
        let rules = Rules { read: vec![], write: vec![directory.path().into()], has_network: true };
        let tried = confined(&rules, &older, || {
            let outcomes = [
                UnixStream::connect(&socket).map(drop),
                UnixDatagram::pair().map(drop),
                UnixStream::pair().map(drop),
            ];
            outcomes.map(|outcome| outcome.map_err(|error| error.kind()))
        });
        assert_eq!(tried.unwrap(), [Err(PermissionDenied), Err(PermissionDenied), Ok(())]);
        assert!(older.check(std::slice::from_ref(&socket)).is_err());
        assert_eq!(older.gaps().len(), 2);
        // The thread that asked is as free as it was.
        UnixStream::connect(&socket).unwrap();
    }

    #[test]
    fn a_child_cannot_read_this_process_through_the_thread_that_started_it() {
        let read = SYSTEM.iter().map(PathBuf::from).filter(|it| it.exists()).collect();
        let rules = Rules { read, write: vec![], has_network: true };
        let output = confined(&rules, &enforcement().unwrap(), || {
            let variables = format!("/proc/{}/environ", gettid().as_raw_nonzero());
            Command::new("/bin/cat").arg(variables).env_clear().output().unwrap()
        });
        let output = output.unwrap();
        assert_eq!(output.stdout.len(), 0);
        assert!(String::from_utf8_lossy(&output.stderr).contains("Permission denied"));
    }
}
