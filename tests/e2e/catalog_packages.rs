//! `install`, `outdated` and `upgrade` of packages, with a script in the place of `npx`.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use clawmcp_testkit::catalog::CatalogMock;
use clawmcp_testkit::{Outcome, TestHome, mcp, pluck};
use serde_json::{Value, json};

use crate::catalog::{KEY, NOTES};
use crate::{home, saved};

struct Rig {
    home: TestHome,
    catalog: CatalogMock,
}

impl Rig {
    /// With version 1 installed.
    fn new() -> Self {
        let (home, server) = (home(), mcp::program());
        let script = format!(
            "#!/bin/sh\n[ \"$NOTES_KEY\" = {KEY} ] || exit 2\ncase $2 in\n\
             notes@1.0.0) exec '{server}' read old;;\nnotes@2.0.0) exec '{server}' read new;;\nesac\n\
             echo 'no such version' >&2\nexit 1\n"
        );
        fs::set_permissions(home.write("bin/npx", script), PermissionsExt::from_mode(0o700))
            .unwrap();
        let rig = Self { home, catalog: CatalogMock::start([version("1.0.0")]) };
        let inputs = format!("--input NOTES_KEY={KEY} --input --team=a;b");
        rig.run(&format!("install {NOTES} {inputs} --no-confine --yes")).success();
        rig
    }

    fn run(&self, line: &str) -> Outcome {
        let mut command = self.home.command();
        command
            .env("PATH", self.home.path().join("bin"))
            .env("CLAWMCP_CATALOG", self.catalog.url());
        self.home.finish(command.args(line.split(' ')))
    }

    fn args(&self) -> Value {
        saved(&self.home)["notes"]["args"].take()
    }
}

fn version(version: &str) -> Value {
    json!({"name": NOTES, "version": version, "packages": [{
        "registryType": "npm", "identifier": "notes", "version": version,
        "environmentVariables": [{"name": "NOTES_KEY", "isRequired": true, "isSecret": true}],
        "packageArguments": [{"type": "named", "name": "--team", "isRequired": true}],
    }]})
}

#[test]
fn an_upgrade_keeps_the_inputs_and_shows_how_the_tools_changed() {
    let rig = Rig::new();
    assert!(rig.run("outdated").success().mentions("Up to date"));
    rig.run("configure notes --env MINE=1").success();
    rig.catalog.publish(version("2.0.0"));
    assert_eq!(pluck(&rig.run("outdated --json").json()["servers"], "/latest"), json!(["2.0.0"]));
    let upgraded = rig.run("upgrade notes").success();
    assert!(upgraded.mentions("new: added") && upgraded.mentions("old: removed"), "{upgraded}");
    assert_eq!(rig.args(), json!(["-y", "notes@2.0.0", "--team", "a;b"]));
    assert_eq!(
        saved(&rig.home)["notes"]["env"],
        json!({"NOTES_KEY": "${MCP_NOTES_KEY}", "MINE": "1"})
    );
    rig.run("upgrade notes --to 1.0.0").success();
    rig.run("call notes old").success();
}

#[test]
fn a_version_that_fails_or_asks_for_more_changes_nothing() {
    let rig = Rig::new();
    let before = rig.home.read_config();
    rig.catalog.publish(version("1.5.0"));
    assert!(rig.run("upgrade notes").failure("stays at 1.0.0").mentions("no such version"));
    let mut greedy = version("2.0.0");
    greedy["packages"][0]["packageArguments"] = json!([{"type": "positional", "value": "--all"}]);
    rig.catalog.publish(greedy);
    rig.run("upgrade notes").failure("--yes");
    let mut other = version("3.0.0");
    other["packages"][0]["identifier"] = "other".into();
    rig.catalog.publish(other);
    rig.run("upgrade notes --yes").failure("no longer comes as npm:notes");
    assert_eq!(rig.home.read_config(), before);
}

#[test]
fn a_withdrawn_version_is_reported_and_a_silent_catalog_is_no_good_news() {
    let rig = Rig::new();
    rig.catalog.set_status(NOTES, "1.0.0", "deleted", "malware");
    assert!(rig.run("outdated").success().mentions("withdrawn: malware"));
    rig.catalog.intercept(|_| Some(mcp::Reply::status(503)));
    assert!(!rig.run("outdated").failure("was not checked").mentions("Up to date"));
}

#[test]
fn reads_the_origin_as_it_was_first_written() {
    let rig = Rig::new();
    let entry = include_str!("fixtures/installed-entry.json");
    let entry: Value = serde_json::from_str(&entry.replace("CATALOG", &rig.catalog.url())).unwrap();
    rig.home.write_servers(&json!({"notes": entry}));
    rig.catalog.publish(version("2.0.0"));
    rig.run("upgrade notes").success();
    assert_eq!(rig.args(), json!(["-y", "notes@2.0.0", "--team", "a;b"]));
}
