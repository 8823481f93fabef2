//! What an upgrade keeps.

use clawmcp_config::{Config, Environment, Paths};
use serde_json::{Value, json};

use super::{answers, listing, package, plan};
use crate::{Error, Installed, Plan, Upgrade};

/// Installs `old`, lets `edit` change the entry, and plans the move to `new`.
fn upgrade(
    [old, new]: [&Value; 2],
    given: &[&str],
    edit: impl Fn(&mut Value),
    force: bool,
) -> Result<(Plan, bool), Error> {
    let mut entry = Value::from(plan(old, given).unwrap().entry);
    edit(&mut entry);
    let home = tempfile::tempdir().unwrap();
    let environment = Environment::from_vars([("HOME", home.path().to_str().unwrap())]);
    let paths = Paths::resolve(&environment, None).unwrap();
    clawmcp_registry::Registry::at(paths.clone(), environment.clone()).set("notes", entry)?;
    let config = Config::load(&paths, &environment)?;
    let upgrade = Upgrade::new(Installed::named(&config, "notes")?, listing(new), &config)?;
    upgrade.plan(&config, &answers(&upgrade.recipe, &[])?, force)
}

fn version(version: &str, environment: &Value) -> Value {
    let arguments = json!([{"name": "--team"}, {"name": "--no-auth", "format": "boolean"}]);
    package(
        "npm",
        json!({"version": version, "packageArguments": arguments, "environmentVariables": environment}),
    )
}

#[test]
fn inputs_and_edits_are_kept_and_only_the_version_changes() {
    let environment = json!([{"name": "TOKEN", "isRequired": true}, {"name": "LEVEL"}, {"name": "MODE", "value": "a"}]);
    let versions = [version("1.0.0", &environment), version("2.0.0", &environment)];
    let edit = |entry: &mut Value| {
        entry["env"]["LEVEL"] = 5.into();
        entry["env"]["MODE"] = "mine".into();
        entry["env"]["MY_PASSWORD"] = "hunter2".into();
        entry["args"].as_array_mut().unwrap().extend([json!("--token"), json!("hunter3")]);
        entry["toolFilter"] = json!({"exclude": ["a"]});
    };
    let given = ["TOKEN=x", "LEVEL=1", "--team=a=b", "--no-auth=true"];
    let (plan, changes_more) = upgrade(versions.each_ref(), &given, edit, false).unwrap();
    assert_eq!(plan.launch, "npx -y notes@2.0.0 --team 'a=b' --no-auth --token ***");
    let env = json!({"TOKEN": "${MCP_NOTES_TOKEN}", "LEVEL": 5, "MODE": "mine", "MY_PASSWORD": "hunter2"});
    assert_eq!([&plan.entry["env"], &plan.entry["toolFilter"]["exclude"]], [&env, &json!(["a"])]);
    assert_eq!(plan.entry["clawmcp"]["origin"]["inputs"], json!(["--team=a=b", "--no-auth"]));
    assert!(!changes_more && plan.settings.is_empty() && plan.warnings.is_empty());
}

#[test]
fn the_publishers_settings_follow_the_publisher_unless_the_user_has_changed_them() {
    let fixed = |pairs: [(&str, &str); 3]| {
        json!(pairs.map(|(name, value)| json!({"name": name, "value": value})))
    };
    let old = version("1.0.0", &fixed([("GONE", "1"), ("CHANGED", "1"), ("EDITED", "1")]));
    let new = version("2.0.0", &fixed([("NEW", "2"), ("CHANGED", "2"), ("EDITED", "2")]));
    let edit = |entry: &mut Value| entry["env"]["EDITED"] = "mine".into();
    let (plan, changes_more) = upgrade([&old, &new], &[], edit, false).unwrap();
    assert_eq!(plan.entry["env"], json!({"CHANGED": "2", "EDITED": "mine", "NEW": "2"}));
    assert_eq!(plan.warnings, ["this version sets EDITED, but your own value stays"]);
    assert!(changes_more);
}

#[test]
fn edited_arguments_are_not_lost_in_silence() {
    let versions = [version("1.0.0", &json!([])), version("2.0.0", &json!([]))];
    let edit = |entry: &mut Value| entry["args"][0] = "--offline".into();
    let refusal = upgrade(versions.each_ref(), &[], edit, false).unwrap_err();
    assert!(matches!(refusal, Error::Edited("args")), "{refusal}");
    assert_eq!(
        upgrade(versions.each_ref(), &[], edit, true).unwrap().0.launch,
        "npx -y notes@2.0.0"
    );
}

#[test]
fn secrets_follow_no_other_package_and_no_other_host() {
    let remote = |url: &str| json!({"remotes": [{"url": url}]});
    for [old, new] in [
        [package("npm", json!({})), package("npm", json!({"identifier": "other"}))],
        [package("npm", json!({})), package("pypi", json!({}))],
        [remote("https://a.b/mcp"), remote("https://a.b.c/mcp")],
    ] {
        let refusal = upgrade([&old, &new], &[], |_| (), true).unwrap_err();
        assert!(refusal.to_string().contains("no longer comes as"), "{refusal}");
    }
    let moved = [remote("https://a.b/sse"), remote("https://a.b/v2/mcp")];
    let (plan, changes_more) = upgrade(moved.each_ref(), &[], |_| (), false).unwrap();
    assert_eq!((plan.launch.as_str(), changes_more), ("https://a.b/v2/mcp", true));
}
