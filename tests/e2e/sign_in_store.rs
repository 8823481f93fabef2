//! What sign-ins leave on disk and in the output.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs;
use std::path::{Path, PathBuf};

use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script};
use clawmcp_testkit::oauth::{Fault, MARKER, OAuthMock};
use clawmcp_testkit::{Outcome, TestHome};
use serde_json::json;

use crate::home;
use crate::sign_in::{assert_works, auth_status, configured, printed_url, probe, sign_in};

const STORE: &str = ".openclaw/clawmcp/credentials";

fn signed_in() -> (TestHome, OAuthMock) {
    let (home, mock) = configured();
    sign_in(&home, &mock);
    (home, mock)
}

fn files_under(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn records(home: &TestHome) -> Vec<PathBuf> {
    let mut files = files_under(&home.path().join(STORE));
    files.retain(|path| path.extension().unwrap() == "json" && !path.ends_with("key.json"));
    files
}

fn is_kept(home: &TestHome, contents: &str) -> bool {
    files_under(&home.path().join(STORE)).iter().any(|path| home.read(path) == contents)
}

#[test]
fn logout_works_after_auth_was_removed() {
    let (home, mock) = signed_in();
    home.write_servers(&json!({"s": {"url": mock.url("/mcp")}}));
    home.run(&["logout", "s"]).success();
    assert!(records(&home).is_empty());
    home.run(&["logout", "s"]).success();
}

#[test]
fn tokens_go_with_their_server_or_its_url() {
    let (home, mock) = signed_in();
    let entry = mock.entry_with(json!({"requestTimeoutMs": 9000}));
    home.run(&["set", "s", &entry.to_string()]).success();
    assert_works(&home);
    let moved = mock.entry_with(json!({"url": mock.url("/mcp?v=2")}));
    home.run(&["set", "s", &moved.to_string()]).success();
    assert!(records(&home).is_empty());

    sign_in(&home, &mock);
    home.run(&["unset", "s"]).success();
    assert!(records(&home).is_empty());
}

#[test]
fn a_url_changed_by_hand_gets_no_token() {
    let (home, mock) = signed_in();
    let other = HttpMock::start(Script::with_tools(["a"]));
    home.write_servers(&json!({"s": mock.entry_with(other.entry())}));
    probe(&home).failure("clawmcp login s");
    assert!(other.received().is_empty());
}

#[test]
fn a_damaged_record_is_reported_and_kept() {
    let damages: [fn(&str) -> String; 3] = [
        |text| text[..text.len() / 2].to_owned(),
        |text| text.replace(r#""ciphertext": ""#, r#""ciphertext": "AAAA"#),
        |_| "[]".to_owned(),
    ];
    for damage in damages {
        let (home, mock) = signed_in();
        let record = records(&home).remove(0);
        let damaged = damage(&home.read(&record));
        home.write(&record, &damaged);
        probe(&home).failure("damaged");
        assert!(home.run(&["doctor"]).mentions("damaged"));
        assert_eq!(home.read(&record), damaged);
        sign_in(&home, &mock);
        assert_works(&home);
        assert!(is_kept(&home, &damaged));
    }
}

#[test]
fn a_damaged_key_or_a_newer_format_is_never_replaced() {
    let (home, _mock) = signed_in();
    let (key, record) = (home.path().join(STORE).join("key.json"), records(&home).remove(0));
    for (path, text, cause) in [
        (&key, "{", "damaged"),
        (&key, r#"{"version": 2}"#, "upgrade"),
        (&record, r#"{"version": 2}"#, "upgrade"),
    ] {
        let good = home.read(path);
        home.write(path, text);
        probe(&home).failure(cause);
        home.run(&["login", "s", "--no-wait"]).failure(cause);
        assert!(
            auth_status(&home)["problem"].as_str().is_some_and(|problem| problem.contains(cause)),
            "{text}"
        );
        assert_eq!(home.read(path), text);
        home.write(path, good);
    }
    assert_works(&home);
}

#[test]
fn a_record_without_its_key_is_reported_and_kept() {
    let (home, mock) = signed_in();
    let record = home.read(records(&home).remove(0));
    fs::remove_file(home.path().join(STORE).join("key.json")).unwrap();
    assert!(auth_status(&home)["problem"].as_str().unwrap().contains("key is gone"));
    sign_in(&home, &mock);
    assert_works(&home);
    assert!(is_kept(&home, &record));
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_store() {
    use std::os::unix::fs::PermissionsExt;

    let (home, _mock) = signed_in();
    assert_eq!(auth_status(&home)["keyStore"], "file");
    let store = home.path().join(STORE);
    for path in files_under(&store).into_iter().chain([store]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn format_version_1_still_opens() {
    let home = home();
    home.write_servers(&json!({"s": {"url": "http://[::ffff:127.0.0.1]:1/mcp", "auth": "oauth"}}));
    let fixture =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/e2e/fixtures/credentials-v1");
    for file in files_under(&fixture) {
        home.write(Path::new(STORE).join(file.file_name().unwrap()), fs::read(&file).unwrap());
    }
    let status = auth_status(&home);
    assert_eq!(
        (&status["state"], &status["expiresAt"]),
        (&json!("authorized"), &json!(4_102_444_800_000_u64))
    );

    // The record is bound to its URL, which is spelled so that a proxy gets its requests.
    let proxy = HttpMock::start(Script::default());
    proxy.intercept(|_| Some(Reply::status(401)));
    home.finish(home.command().args(["probe", "s"]).env("HTTP_PROXY", proxy.url("")));
    assert_eq!(proxy.received()[0].header("authorization"), Some("Bearer fixture-access"));
    let refresh =
        proxy.received().into_iter().find(|request| request.target.ends_with("/token")).unwrap();
    assert!(refresh.body.contains("refresh_token=fixture-refresh"));
    assert!(refresh.body.contains("client_secret=fixture-secret"));
}

/// Runs commands, verbosely where they can be, and keeps their output and every file that they leave.
struct Transcript<'h> {
    home: &'h TestHome,
    texts: Vec<String>,
}

impl Transcript<'_> {
    fn run(&mut self, line: &str) -> Outcome {
        let mut args: Vec<&str> = line.split(' ').collect();
        args.extend(["login", "probe", "status"].contains(&args[0]).then_some("-v"));
        let outcome = self.home.run(&args);
        assert!(!outcome.mentions("Usage:"), "{outcome}");
        let files =
            files_under(self.home.path()).into_iter().filter(|path| !path.ends_with("secret.txt"));
        self.texts.extend(files.map(|path| self.home.read(path)).chain([outcome.to_string()]));
        outcome
    }

    fn look_around(&mut self) {
        for line in ["list", "show", "status", "probe", "doctor --probe", "security audit"] {
            self.run(line);
            self.run(&format!("{line} --json"));
        }
        self.run("export codex");
    }
}

#[test]
fn no_secret_reaches_the_output_or_a_file() {
    let (home, mock) = configured();
    let client_secret = format!("{MARKER}-given");
    mock.rules().auth_method = "client_secret_basic";
    mock.add_client("mine", Some(&client_secret));
    home.write("secret.txt", &client_secret);
    let mut transcript = Transcript { home: &home, texts: Vec::new() };

    for flags in ["", " --client-id mine --client-secret-file secret.txt"] {
        let redirect =
            mock.approve(&printed_url(&transcript.run(&format!("login s --no-wait{flags}"))));
        let mut finish = |answer: &str| transcript.run(&format!("login s --code {answer}"));
        finish(&format!("{MARKER}/mistyped")).failure("invalid_grant");
        finish(&redirect.replace("state=", "state=x")).failure("state");
        finish(&redirect).success();
    }
    mock.expire_access_tokens();
    transcript.look_around();

    let echo = |status| -> Option<Fault> {
        Some(Box::new(move |request| {
            let sent = format!("{:?} {}", request.header("authorization"), request.body);
            let error =
                if status == 200 { json!({"code": 1, "message": sent}) } else { sent.into() };
            Reply::status(status)
                .json(&json!({"jsonrpc": "2.0", "id": request.message["id"], "error": error}))
        }))
    };
    for status in [200, 403, 500, 401] {
        mock.rules().server_fault = echo(status);
        transcript.run("probe").failure("could not probe");
    }
    mock.rules().token_fault = echo(500);
    transcript.run("probe").failure("sign-in is kept");
    mock.rules().token_fault = None;
    mock.revoke();
    transcript.look_around();
    transcript.run("logout s").success();
    transcript.run("unset s").success();

    let exchanges = mock.token_requests("authorization_code");
    let verifiers = exchanges.iter().map(|form| form["code_verifier"].as_str());
    let requests = mock.authority_received();
    let basic =
        requests.iter().filter_map(|sent| sent.header("authorization")?.strip_prefix("Basic "));
    for secret in verifiers.chain(basic).chain([MARKER]) {
        assert_eq!(transcript.texts.iter().find(|text| text.contains(secret)), None);
    }
}
