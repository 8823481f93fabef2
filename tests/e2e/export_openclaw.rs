//! `export openclaw`: entries that have OpenClaw start `clawmcp connect`.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use clawmcp_config::document;
use clawmcp_config::redact::SENTINEL;
use clawmcp_testkit::TestHome;
use serde_json::{Value, json};

use crate::hub_client::home_with;
use crate::sign_in::{assert_works, configured, sign_in};
use crate::{home, saved};

const URL: &str = "https://example.com/mcp";

/// The entries as OpenClaw reads them.
fn stored(home: &TestHome) -> Value {
    document::parse(&home.read_config()).unwrap()["mcp"]["servers"].take()
}

#[test]
fn a_sign_in_outlasts_the_export_its_edits_and_its_undoing() {
    let (home, mock) = configured();
    sign_in(&home, &mock);
    let before = stored(&home);
    home.run(&["export", "openclaw"]).success();
    assert_eq!(stored(&home), before);

    assert_eq!(home.run(&["export", "openclaw", "--write"]).success().stderr, "");
    assert_eq!(stored(&home)["s"]["args"], json!(["connect", "s", "--client", "openclaw"]));
    assert_eq!(saved(&home), before);
    assert!(home.run(&["status"]).success().mentions("exported to OpenClaw"));
    assert!(home.run(&["export", "openclaw", "--write"]).success().mentions("Nothing to change"));
    home.run(&["tools", "s", "--include", "a"]).success();
    assert_works(&home);
    home.run(&["tools", "s", "--clear"]).success();

    home.run(&["export", "openclaw", "--undo"]).success();
    assert_eq!(stored(&home), before);
    assert_works(&home);
}

#[test]
fn openclaw_is_told_all_that_connect_needs() {
    let docs = json!({"url": URL, "auth": "oauth", "headers": {"X-Team": "${TEAM}"},
        "toolFilter": {"exclude": ["rm"]}});
    let home = home_with(&json!({"docs": docs, "plain": {"command": "run"}}));
    let variables = [("HTTPS_PROXY", "http://me:hunter2@proxy"), ("SSL_CERT_FILE", "/ca.pem")];
    let outcome =
        home.finish(home.command().args(["export", "openclaw", "--write"]).envs(variables));
    assert!(outcome.success().mentions("will need your `clawmcp login docs`"));
    let expected = json!({
        "command": crate::program(),
        "args": ["connect", "docs", "--client", "openclaw"],
        "env": {"TEAM": "${TEAM}", "HTTPS_PROXY": "${HTTPS_PROXY}", "SSL_CERT_FILE": "/ca.pem",
            "OPENCLAW_STATE_DIR": home.path().join(".openclaw"),
            "OPENCLAW_CONFIG_PATH": home.path().join(".openclaw").join("openclaw.json"),
            "CLAWMCP_KEY_STORE": "file"},
        "requestTimeoutMs": 60_000,
        "toolFilter": {"exclude": ["rm"]},
        "clawmcp": {"server": {"url": URL, "auth": "oauth", "headers": {"X-Team": "${TEAM}"}}},
    });
    assert_eq!(stored(&home), json!({"docs": expected, "plain": {"command": "run"}}));

    home.run(&["set", "docs", r#"{"command": "run", "args": ["${OTHER}"]}"#]).success();
    let entry = stored(&home)["docs"].take();
    assert_eq!(entry["clawmcp"]["server"], json!({"command": "run", "args": ["${OTHER}"]}));
    assert_eq!((&entry["env"]["OTHER"], &entry["env"]["TEAM"]), (&json!("${OTHER}"), &json!(null)));
    home.run(&["unset", "docs"]).success();
    assert_eq!(stored(&home), json!({"plain": {"command": "run"}}));
}

#[test]
fn edits_of_the_outer_entry_reach_the_real_server() {
    let home = home_with(&json!({"docs": {"url": URL, "headers": {"A": "1"}}}));
    home.run(&["export", "openclaw", "docs", "--write"]).success();
    let mut servers = stored(&home);
    servers["docs"]["enabled"] = false.into();
    servers["docs"]["toolFilter"] = json!({"include": ["a"]});
    home.write_servers(&servers);
    home.run(&["config", "set", "mcp.servers.docs.headers.B", "b"]).success();
    home.run(&["configure", "docs", "--timeout", "5"]).success();
    let real = json!({"url": URL, "headers": {"A": "1", "B": "b"}, "enabled": false,
        "toolFilter": {"include": ["a"]}, "requestTimeoutMs": 5000});
    assert_eq!(saved(&home)["docs"], real);
    assert_eq!(stored(&home)["docs"]["requestTimeoutMs"], 5000);
    home.run(&["config", "set", "mcp.servers.docs.env.A", "{}"]).failure("env.A: expected string");
    home.run(&["export", "openclaw", "docs", "--undo"]).success();
    assert_eq!(stored(&home)["docs"], real);
}

#[test]
fn secrets_stay_hidden_and_survive_a_round_trip() {
    let real =
        json!({"command": "run", "args": ["--token", "hunter1"], "env": {"API_KEY": "hunter2"}});
    let home = home_with(&json!({"s": real}));
    home.run(&["export", "openclaw", "s", "--write"])
        .failure("`args`, `env.API_KEY` holds a secret");
    assert_eq!(stored(&home)["s"], real);
    home.run(&["export", "openclaw", "s", "--write", "--with-secrets"]).success();
    let before = home.read_config();
    for args in [&["show"][..], &["config", "get", "mcp"], &["export", "openclaw"]] {
        let outcome = home.run(args).success();
        assert!(outcome.mentions(SENTINEL) && !outcome.mentions("hunter"), "{outcome}");
    }
    for args in [&["show", "s", "--json"][..], &["config", "get", "mcp.servers.s"]] {
        home.run(&["set", "s", &home.run(args).success().stdout]).success();
        assert_eq!(home.read_config(), before);
    }
}

#[test]
fn what_cannot_go_through_connect_is_refused() {
    let home = home();
    home.write_servers(&json!({
        "each": {"url": URL, "auth": "oauth", "oauth": {"identity": "per-requester"}},
        "hub": {"command": "clawmcp", "args": ["hub"]},
        "broken": {"url": 1},
    }));
    let before = home.read_config();
    for (args, cause) in [
        (&["openclaw", "each"][..], "each chat sender signs in"),
        (&["openclaw", "hub"], "starts clawmcp already"),
        (&["openclaw", "broken"], "expected string"),
        (&["openclaw", "gone"], "no MCP server named `gone`"),
        (&["openclaw", "--hub"], "--hub is for other clients"),
        (&["claude", "each"], "only for `export openclaw`"),
    ] {
        home.run(&[&["export", "--write"], args].concat()).failure(cause);
    }
    assert!(home.run(&["export", "openclaw", "--write"]).success().mentions("name the servers"));
    assert_eq!(home.read_config(), before);
}
