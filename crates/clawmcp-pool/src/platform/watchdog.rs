//! Ends the servers' process groups when this process dies with no chance to, as by SIGKILL.
//!
//! One shell reads from a pipe which groups there are. The system closes that pipe however this
//! process ends. The shell runs only while there is a group to watch.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use crate::lock;

/// At the end of its input it keeps the times of an ordinary stop. `signal` forgets a group as soon
/// as it is empty, because its id may then be given to another.
const SCRIPT: &str = r#"
groups=' '
while read -r change id; do
  case $change in
    +) groups="$groups$id " ;;
    -) groups="${groups% $id *} ${groups#* $id }" ;;
  esac
done
signal() {
  left=
  for id in $groups; do kill -$1 -$id && left="$left $id"; done
  groups=$left
  [ "$groups" ] || exit 0
}
linger() {
  tenths=$1
  while [ $((tenths -= 1)) -ge 0 ]; do signal 0; sleep 0.1; done
}
linger 5; signal TERM; linger 15; signal KILL
"#;

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog { groups: BTreeSet::new(), shell: None });

static HELD: OnceLock<File> = OnceLock::new();

/// Keeps a file open, and so locked, until the servers are gone even if this process is killed.
pub fn hold_until_servers_are_gone(file: File) {
    let _ = HELD.set(file);
}

/// While this exists, its group does not outlive this process.
pub(crate) struct Watch(u32);

impl Watch {
    pub(crate) fn new(group: u32) -> Self {
        let mut watchdog = lock(&WATCHDOG);
        watchdog.groups.insert(group);
        watchdog.announce('+', group);
        Self(group)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut watchdog = lock(&WATCHDOG);
        watchdog.groups.remove(&self.0);
        if watchdog.groups.is_empty() {
            watchdog.shell = None;
        } else {
            watchdog.announce('-', self.0);
        }
    }
}

struct Watchdog {
    groups: BTreeSet<u32>,
    shell: Option<Shell>,
}

impl Watchdog {
    /// Tells the shell of a change. Where there is none, or it was killed, a new one is told all.
    fn announce(&mut self, change: char, group: u32) {
        if self.shell.as_mut().is_none_or(|shell| shell.tell(change, group).is_err()) {
            self.shell = Shell::start(&self.groups)
                .inspect_err(|error| tracing::debug!("no watchdog for the servers: {error}"))
                .ok();
        }
    }
}

struct Shell(Child);

impl Shell {
    fn start(groups: &BTreeSet<u32>) -> io::Result<Self> {
        // With a group of its own and a name unlike ours, it is spared by a kill of either.
        let mut command = Command::new("/bin/sh");
        command.arg0("mcp-watchdog").process_group(0).args(["-c", SCRIPT]);
        let held = HELD.get().map(File::try_clone).transpose()?;
        command
            .stdin(Stdio::piped())
            .stdout(held.map_or_else(Stdio::null, Stdio::from))
            .stderr(Stdio::null());
        let mut shell = Self(command.env_clear().current_dir("/").spawn()?);
        groups.iter().try_for_each(|group| shell.tell('+', *group))?;
        Ok(shell)
    }

    fn tell(&mut self, change: char, group: u32) -> io::Result<()> {
        let input = self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        // One write, so that the shell never sees part of an id.
        input.write_all(format!("{change} {group}\n").as_bytes())
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        // It is killed before its input ends, so it signals nobody. Both fail only if it is gone.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_the_groups_that_remain_are_signalled() {
        let start = || Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
        let mut sleepers = [start(), start(), start(), start()];
        let mut shell = Shell::start(&sleepers.iter().map(Child::id).collect()).unwrap();
        for ended in [0, 2] {
            shell.tell('-', sleepers[ended].id()).unwrap();
        }
        shell.0.stdin = None;
        for remaining in [1, 3] {
            assert_eq!(sleepers[remaining].wait().unwrap().signal(), Some(15));
        }
        assert!(shell.0.wait().unwrap().success());
        for ended in [0, 2] {
            sleepers[ended].kill().unwrap();
            assert_eq!(sleepers[ended].wait().unwrap().signal(), Some(9));
        }
    }
}
