//! Run from a package runner's cache, clawmcp gives agents a copy of itself that outlasts the cache.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::PathBuf;

use clawmcp_testkit::mcp::Script;
use clawmcp_testkit::{Client, Outcome, TestHome};
use serde_json::json;

use crate::hub_client::{capable, echo, playing};

const CACHE: &str = ".npm/_npx/1a2b/node_modules/@clawmcp/any";

/// The home's command, with another program.
fn with_program(home: &TestHome, program: PathBuf, args: &[&str]) -> std::process::Command {
    let (model, mut command) = (home.command(), std::process::Command::new(program));
    command.env_clear().envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(args).current_dir(home.path());
    command
}

fn run_cached(home: &TestHome, args: &[&str]) -> Outcome {
    let cached = home.path().join(CACHE).join(format!("clawmcp{EXE_SUFFIX}"));
    if !cached.exists() {
        fs::create_dir_all(home.path().join(CACHE)).unwrap();
        // On Unix, another test's child could inherit a copy while it is open, which could then not
        // run. On Windows, a link to a running program cannot be removed.
        if cfg!(windows) || fs::hard_link(crate::program(), &cached).is_err() {
            fs::copy(crate::program(), &cached).unwrap();
        }
    }
    home.finish(&mut with_program(home, cached, args)).success()
}

fn copy(home: &TestHome) -> PathBuf {
    home.path().join(format!(".openclaw/clawmcp/bin/clawmcp{EXE_SUFFIX}"))
}

#[test]
fn an_entry_works_when_the_cache_has_gone() {
    let (home, _mock) = playing(&Script::with_tools(["echo"]));
    run_cached(&home, &["list"]);
    run_cached(&home, &["setup", "--dry-run"]);
    run_cached(&home, &["export", "cursor"]);
    run_cached(&home, &["export", "openclaw", "--undo"]);
    assert!(!copy(&home).exists());

    let exported = run_cached(&home, &["export", "cursor", "--hub"]).json();
    let named = format!("[HOME]/.openclaw/clawmcp/bin/clawmcp{EXE_SUFFIX}");
    assert_eq!(exported["mcpServers"]["clawmcp"]["command"], json!(named));
    fs::remove_dir_all(home.path().join(".npm")).unwrap();
    echo(&mut capable(Client::spawn(with_program(&home, copy(&home), &["hub"]))), "s__echo");
}

#[cfg(unix)]
#[test]
fn any_command_upgrades_the_copy_and_none_downgrades_it() {
    use std::os::unix::fs::PermissionsExt;

    let home = crate::home();
    for (stated, is_replaced) in [("99.0.0", false), ("0.1.0", true), ("foreign", false)] {
        let script = format!("#!/bin/sh\necho clawmcp {stated}\n");
        home.write(copy(&home), &script);
        fs::set_permissions(copy(&home), fs::Permissions::from_mode(0o700)).unwrap();
        home.run(&["list"]).success();
        let size = fs::metadata(copy(&home)).unwrap().len();
        assert_eq!(size != script.len() as u64, is_replaced, "{stated}");
    }
    run_cached(&home, &["export", "cursor", "--hub"]);
    assert!(fs::metadata(copy(&home)).unwrap().len() > 1 << 20);
}

#[test]
fn each_command_has_a_man_page_with_its_flags() {
    let home = crate::home();
    home.run(&["man-pages", "."]).success();
    assert!(home.read("clawmcp.1").contains("setup"));
    assert!(home.read("clawmcp-setup.1").contains("undo"));
    assert!(home.read("clawmcp-service-status.1").contains("json"));
}
