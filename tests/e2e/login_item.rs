//! `service install` and `uninstall`, against a stand-in for `systemctl`.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use clawmcp_testkit::{Outcome, TestHome, eventually};
use serde_json::Value;

/// It notes each command, fails the one that the file `refused` names, and runs a unit's command
/// line once systemd's two escapes are undone. The file `exits` gets the status of each run.
const SYSTEMCTL: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin
echo "$*" >> "$HOME/commands"
if [ "$2" = "$(cat "$HOME/refused" 2>/dev/null)" ]; then echo "Failed to $2" >&2; exit 1; fi
if [ "$2" = start ]; then
  line=$(sed -n 's/%%/%/g; s/\$\$/\\$/g; s/^ExecStart=//p' "$HOME/.config/systemd/user/$3")
  (env -i HOME="$HOME" sh -c "$line"; echo $? >> "$HOME/exits") > /dev/null 2>&1 &
fi
"#;

struct Login {
    home: TestHome,
    state_dir: &'static str,
}

impl Login {
    fn new() -> Self {
        let home = crate::home();
        let program = home.write("bin/systemctl", SYSTEMCTL);
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        Self { home, state_dir: "~/100% of \"my\" $HOME" }
    }

    fn service(&self, words: &[&str]) -> Outcome {
        let mut command = self.home.command();
        // Nothing else is on it, so the real `systemctl` cannot be reached.
        command.env("PATH", self.home.path().join("bin")).env("OPENCLAW_STATE_DIR", self.state_dir);
        self.home.finish(command.arg("service").args(words))
    }

    fn pid(&self) -> Value {
        self.service(&["status", "--json"]).success().json()["pid"].take()
    }

    fn units(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.home.path().join(".config/systemd/user"));
        entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    fn verbs(&self) -> String {
        let commands = self.home.read("commands");
        commands.lines().map(|line| line.split(' ').nth(1).unwrap()).collect::<Vec<_>>().join(" ")
    }

    fn first_exit(&self) -> String {
        let exits = || fs::read_to_string(self.home.path().join("exits")).ok();
        eventually("the unit to end", || Some(exits()?.split_once('\n')?.0.to_owned()))
    }
}

#[test]
fn a_unit_runs_the_service_of_its_state_directory_until_it_is_removed() {
    let login = Login::new();
    assert!(login.service(&["install"]).success().mentions("The service is running"));
    assert!(login.pid().is_number());
    assert_eq!(login.units().len(), 1);

    assert!(login.service(&["uninstall"]).success().mentions("Removed [HOME]/.config/systemd"));
    assert_eq!((login.pid(), login.units()), (Value::Null, vec![]));
    assert!(login.service(&["uninstall"]).success().mentions("not installed"));
    assert_eq!(login.verbs(), "show enable reset-failed start disable");
}

#[test]
fn a_stop_is_no_failure_for_systemd_to_repair() {
    let login = Login::new();
    login.service(&["install"]).success();
    login.service(&["stop"]).success();
    assert_eq!(login.first_exit(), "0");
    assert!(login.home.read(&login.units()[0]).contains("\nRestart=on-failure\n"));
}

#[test]
fn a_running_service_stays_and_the_unit_ends_cleanly() {
    let login = Login::new();
    login.service(&["start"]).success();
    let before = login.pid();
    assert!(login.service(&["install"]).success().mentions("The running service stays"));
    assert_eq!(login.first_exit(), "0");
    assert_eq!(login.pid(), before);
    login.service(&["stop"]).success();
}

#[test]
fn each_state_directory_has_one_unit() {
    let mut login = Login::new();
    fs::create_dir(login.home.path().join("one")).unwrap();
    std::os::unix::fs::symlink("one", login.home.path().join("link")).unwrap();
    for (state_dir, verb, units) in [
        ("~/one", "install", 1),
        ("~/two", "install", 2),
        ("~/two", "uninstall", 1),
        ("~/link", "uninstall", 0),
    ] {
        login.state_dir = state_dir;
        login.service(&[verb]).success();
        assert_eq!(login.units().len(), units, "{verb} for {state_dir}");
    }
}

#[test]
fn a_failure_leaves_nothing_installed() {
    for (refused, cause, verbs) in [
        ("show", "no service manager", "show"),
        ("enable", "Failed to enable", "show enable disable"),
        ("start", "Failed to start", "show enable reset-failed start disable"),
    ] {
        let login = Login::new();
        login.home.write("refused", refused);
        login.service(&["install"]).failure(cause).failure("clawmcp service start");
        assert_eq!((login.units(), &*login.verbs()), (vec![], verbs));
    }

    let mut login = Login::new();
    fs::remove_file(login.home.path().join("bin/systemctl")).unwrap();
    login.service(&["install"]).failure("no service manager");
    login.state_dir = "~/a\nExecStartPre=b";
    login.service(&["install"]).failure("control character");
    assert!(!login.home.path().join(".config").exists());
}

#[test]
fn a_failure_keeps_an_earlier_unit() {
    let login = Login::new();
    login.service(&["install"]).success();
    let unit = login.home.write(&login.units()[0], "earlier");
    login.home.write("refused", "enable");
    login.service(&["install"]).failure("Failed to enable");
    login.home.write("refused", "disable");
    login.service(&["uninstall"]).failure("still installed");
    assert_eq!(login.home.read(unit), "earlier");
    login.service(&["stop"]).success();
}
