//! Auth profiles and sign-ins that OpenClaw holds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clawmcp_registry::config::{Environment, Paths};
use clawmcp_registry::sign_in::ProfileSource;
use clawmcp_registry::{OpenClawTokens, Registry};
use clawmcp_testkit::gateway::{Gateway, TOKEN};
use clawmcp_testkit::mcp::{HttpMock, Mock, Script};
use clawmcp_testkit::openclaw_database::{OpenClawDatabase, REFRESH_TOKEN, oauth_profile, sign_in};
use clawmcp_testkit::{Outcome, TestHome, eventually};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

const PROFILE: &str = "acme:me.\"x\"@example.com";
const HOUR: i64 = 3600;
const MARKER: &str = "openclaw-oauth-refresh-fence:v1:00";

/// A home whose server `docs` uses OAuth, and whose Gateway is a stand-in.
struct Rig {
    home: TestHome,
    server: HttpMock,
    gateway: Gateway,
}

impl Rig {
    fn new(oauth: &Value) -> Self {
        let server = HttpMock::start(Script::with_tools(["search"]));
        let (home, gateway) = (crate::home(), Gateway::start());
        let config = json!({
            "gateway": {"port": gateway.port(), "auth": {"token": TOKEN}},
            "agents": {"entries": {"moved": {"agentDir": "~/else where#%41"}}},
            "mcp": {"servers": {"docs": server.entry_with(json!({"auth": "oauth", "oauth": oauth}))}},
        });
        home.write_config(config.to_string());
        Self { home, server, gateway }
    }

    fn with_profile(profile: &Value) -> Self {
        let rig = Self::new(&json!({"authProfileId": PROFILE}));
        rig.database()
            .set_profiles(&json!({"other": oauth_profile("other", HOUR), PROFILE: profile}));
        rig
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.home.path().join(".openclaw").join(relative)
    }

    fn database(&self) -> OpenClawDatabase {
        OpenClawDatabase::state(&self.path(""))
    }

    fn probe(&self) -> Outcome {
        let outcome = self.home.run(&["probe", "docs"]);
        assert!(!outcome.mentions(REFRESH_TOKEN), "{outcome}");
        outcome
    }

    fn status(&self) -> Value {
        self.home.run(&["status", "--json"]).success().json()["servers"][0].take()
    }

    #[track_caller]
    fn assert_probe_sends(&self, token: &str) {
        let earlier = self.server.received().len();
        self.probe().success();
        let received = self.server.received().split_off(earlier);
        assert!(!received.is_empty());
        for request in received {
            assert_eq!(request.header("authorization"), Some(&*format!("Bearer {token}")));
        }
    }

    /// Reading a file ends this process's locks on it, so not for a database that is open here.
    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = self
            .path("state")
            .read_dir()
            .expect("a directory")
            .map(|file| file.expect("an entry").path());
        paths.map(|path| (path.clone(), std::fs::read(path).expect("a file"))).collect()
    }
}

#[test]
fn a_profile_is_sent_and_no_file_changes() {
    let rig = Rig::with_profile(&oauth_profile("current", HOUR));
    let files = rig.files();
    assert_eq!(files.len(), 1);
    rig.assert_probe_sends("current");
    let status = &rig.status()["authStatus"];
    assert_eq!([&status["state"], &status["source"]], ["authorized", "auth-profile"]);
    assert!(rig.files() == files);
    assert!(rig.gateway.requests("connect").is_empty());
}

#[test]
fn reads_what_a_running_gateway_has_committed() {
    let rig = Rig::with_profile(&oauth_profile("checkpointed", HOUR));
    let database = rig.database();
    database.set_profiles(&json!({PROFILE: oauth_profile("in-the-journal", HOUR)}));
    database.execute("BEGIN IMMEDIATE");
    database.set_profiles(&json!({PROFILE: oauth_profile("uncommitted", HOUR)}));
    rig.assert_probe_sends("in-the-journal");
}

#[test]
fn reads_the_journal_that_a_killed_gateway_left() {
    let rig = Rig::with_profile(&oauth_profile("checkpointed", HOUR));
    let database = rig.database();
    database.set_profiles(&json!({PROFILE: oauth_profile("in-the-journal", HOUR)}));
    let files = rig.files();
    drop(database);
    for (path, contents) in &files {
        rig.home.write(path, contents);
    }
    rig.assert_probe_sends("in-the-journal");
    assert!(rig.files() == files);
}

#[test]
fn gives_up_on_a_database_that_stays_locked() {
    let rig = Rig::with_profile(&oauth_profile("current", HOUR));
    let database = rig.database();
    database.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    rig.probe().failure("stayed busy");
}

#[test]
fn names_what_is_wrong_with_a_profile() {
    for (profile, cause) in [
        (
            json!({"type": "api_key", "provider": "acme", "key": REFRESH_TOKEN}),
            "type api_key, not OAuth",
        ),
        (json!({"type": "oauth", "provider": "acme"}), "holds no access token"),
        (oauth_profile(&format!("{MARKER}:failed:access:00"), -HOUR), "login --provider acme"),
    ] {
        let rig = Rig::with_profile(&profile);
        rig.probe().failure(cause);
        assert!(rig.server.received().is_empty());
    }
}

#[test]
fn names_what_is_wrong_with_the_database() {
    let set = |key: &str, json: &str| {
        format!("UPDATE config_machine_state SET value_json = {json} WHERE state_key = '{key}'")
    };
    let profiles = |json| set("authProfiles.store", json);
    for (sql, cause) in [
        (profiles("json_set(value_json, '$.profiles', json('{}'))"), "was not found"),
        (profiles("json_set(value_json, '$.version', 2)"), "not know (format version 2)"),
        (profiles("'{'"), "not know (malformed JSON)"),
        (set("auth.sharedStore", r#"'{"location":"vault"}'"#), "not know (profiles are kept in"),
        ("DROP TABLE config_machine_state".into(), "was not found"),
        (
            "DROP TABLE config_machine_state; PRAGMA user_version = 99".into(),
            "version 99 has no table",
        ),
        (
            "ALTER TABLE config_machine_state RENAME value_json TO v".into(),
            "not know (no such column",
        ),
    ] {
        let rig = Rig::with_profile(&oauth_profile("current", HOUR));
        rig.database().execute(&sql);
        rig.probe().failure(cause);
    }

    let rig = Rig::new(&json!({"authProfileId": PROFILE}));
    rig.probe().failure("was not found");
    assert!(!rig.path("state").exists());
    rig.home.write(rig.path("state/openclaw.sqlite"), "not SQLite ".repeat(100));
    rig.probe().failure("file is not a database");
}

#[test]
fn a_newer_layout_with_the_same_tables_is_read() {
    let rig = Rig::with_profile(&oauth_profile("current", HOUR));
    rig.database().execute("PRAGMA user_version = 99");
    rig.assert_probe_sends("current");
}

#[test]
fn the_gateway_is_asked_to_renew_an_expired_profile() {
    let rig = Rig::with_profile(&oauth_profile("expired", -HOUR));
    let database = rig.database();
    std::thread::scope(|scope| {
        scope.spawn(|| rig.assert_probe_sends("renewed"));
        eventually("the request", || rig.gateway.requests("usage.status").pop());
        database
            .set_profiles(&json!({PROFILE: oauth_profile(&format!("{MARKER}:access:00"), -HOUR)}));
        std::thread::sleep(std::time::Duration::from_millis(300));
        database.set_profiles(&json!({PROFILE: oauth_profile("renewed", HOUR)}));
    });
    assert_eq!(rig.gateway.requests("connect")[0]["scopes"], json!(["operator.read"]));
}

#[test]
fn a_profile_that_nobody_renews_is_used_until_it_expires() {
    let rig = Rig::with_profile(&oauth_profile("expired", -HOUR));
    rig.probe().failure("has expired, and the Gateway did not renew it");
    rig.gateway.stop();
    rig.probe().failure("has expired, and only a Gateway renews it: cannot reach the Gateway");
    assert!(rig.server.received().is_empty());

    rig.database().set_profiles(&json!({PROFILE: oauth_profile("nearly-expired", 25)}));
    rig.assert_probe_sends("nearly-expired");
}

#[test]
fn an_older_installation_shares_the_main_agents_profiles() {
    let rig = Rig::with_profile(&oauth_profile("unused", HOUR));
    rig.database().execute("DELETE FROM config_machine_state WHERE state_key = 'auth.sharedStore'");
    OpenClawDatabase::agent(&rig.path("agents/main/agent"))
        .set_profiles(&json!({PROFILE: oauth_profile("of-main", HOUR)}));
    rig.assert_probe_sends("of-main");
}

#[test]
fn an_agent_sees_its_own_profile_unless_the_shared_one_is_a_newer_copy() {
    let of = |account, access, seconds| {
        let mut profile = oauth_profile(access, seconds);
        profile["email"] = json!(account);
        profile
    };
    let rig = Rig::with_profile(&of("a@example.com", "shared", 2 * HOUR));
    for (directory, profile) in [
        (rig.path("agents/work/agent"), of("b@example.com", "of-work", HOUR)),
        (rig.path("agents/copy/agent"), of("a@example.com", "older-copy", HOUR)),
        (rig.home.path().join("else where#%41"), of("a@example.com", "of-moved", 3 * HOUR)),
    ] {
        OpenClawDatabase::agent(&directory).set_profiles(&json!({PROFILE: profile}));
    }
    let environment = Environment::from_vars([("HOME", rig.home.path().to_str().unwrap())]);
    let config =
        Registry::at(Paths::resolve(&environment, None).unwrap(), environment).config().unwrap();
    for (agent, expected) in
        [("Work", "of-work"), ("copy", "shared"), ("moved", "of-moved"), ("new", "shared")]
    {
        let token = OpenClawTokens::for_agent(&config, agent).profile(PROFILE).unwrap();
        assert_eq!(token.secret.expose_secret(), expected, "{agent}");
    }
    rig.assert_probe_sends("shared");
}

#[test]
fn openclaws_sign_in_is_borrowed_while_it_is_good() {
    let rig = Rig::new(&json!({}));
    let url = rig.server.url("/mcp");
    rig.database().set_sign_in("docs", &url, Some(1), &sign_in("of-a-requester", HOUR));
    rig.database().set_sign_in("docs", "https://example.com/mcp", None, &sign_in("moved", HOUR));
    rig.database().set_sign_in("other", &url, None, &sign_in("of-another-entry", HOUR));
    let mut refused = sign_in("refused", HOUR);
    refused["pendingAuthorizationChallenge"] = json!({"requiresAuthorization": true});
    for record in [json!({"credentialState": "cleared"}), sign_in("expired", -HOUR), refused] {
        rig.database().set_sign_in("docs", &url, None, &record);
        rig.probe().failure("login docs");
    }
    assert!(rig.server.received().iter().all(|sent| sent.header("authorization").is_none()));

    rig.database().set_sign_in("docs", &url, None, &sign_in("borrowed", HOUR));
    let files = rig.files();
    rig.assert_probe_sends("borrowed");
    let status = &rig.status()["authStatus"];
    assert_eq!([&status["state"], &status["source"]], ["authorized", "openclaw"]);
    assert!(rig.files() == files);

    rig.database().execute("UPDATE mcp_oauth_stores SET format_version = 2, store_json = 'x'");
    rig.probe().failure("format version 2");
}

#[test]
fn status_counts_the_requesters_who_have_signed_in() {
    let rig = Rig::new(&json!({"identity": "per-requester"}));
    assert_eq!(rig.status()["connectedPrincipals"], 0);
    let url = rig.server.url("/mcp");
    for (server, requester, record) in [
        ("docs", Some(1), sign_in("a", HOUR)),
        ("docs", Some(2), sign_in("b", -HOUR)),
        ("docs", Some(3), json!({"codeVerifier": "pending"})),
        ("docs", None, sign_in("of-the-operator", HOUR)),
        ("other", Some(1), sign_in("c", HOUR)),
    ] {
        rig.database().set_sign_in(server, &url, requester, &record);
    }
    assert_eq!(rig.status()["connectedPrincipals"], 2);
    assert!(rig.home.run(&["status"]).success().mentions("2 connected"));
}
