//! `search`, and `install` of hosted servers, from the stand-in catalog.

use std::thread;

use clawmcp_testkit::catalog::CatalogMock;
use clawmcp_testkit::mcp::{HttpMock, Mock, Reply, Script};
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::{Outcome, TestHome, pluck};
use serde_json::{Value, json};

use crate::console::Console;
use crate::oversight_client::run;
use crate::secrets::files_holding;
use crate::{home, saved};

pub(crate) const NOTES: &str = "com.example/notes";
pub(crate) const KEY: &str = "correct-horse-battery";

fn at(catalog: &CatalogMock, home: &TestHome, line: &str) -> Outcome {
    home.finish(home.command().args(line.split(' ')).env("CLAWMCP_CATALOG", catalog.url()))
}

fn named(name: &str, description: &str) -> Value {
    json!({"name": name, "version": "1.0.0", "description": description})
}

fn hosted(url: &str, headers: &Value) -> Value {
    let remote = json!({"type": "streamable-http", "url": url, "headers": headers});
    json!({"name": NOTES, "version": "1.0.0", "remotes": [remote]})
}

/// A catalog with one server, which wants [`KEY`] and a team.
fn keyed() -> (CatalogMock, HttpMock) {
    let server = HttpMock::start(Script::with_tools(["echo"]));
    server.intercept(|request| (request.header("x-key") != Some(KEY)).then(|| Reply::status(401)));
    let headers = json!([
        {"name": "X-Key", "isRequired": true, "isSecret": true},
        {"name": "X-Team", "isRequired": true},
        {"name": "X-Note", "value": "${HOME}"},
    ]);
    (CatalogMock::start([hosted(&server.url("/mcp"), &headers)]), server)
}

#[test]
fn search_reads_every_page_and_ranks_the_owner_first() {
    let filler = (0..150).map(|number| named(&format!("app.other{number}/acme-tool"), "A tool"));
    let catalog = CatalogMock::start(filler.chain([
        named("com.acme/mcp", "Billing \u{1b}[2Jand invoices"),
        named("com.bad/acme", "Billing"),
    ]));
    catalog.set_status("com.bad/acme", "1.0.0", "deleted", "malware");
    let home = home();
    let found = at(&catalog, &home, "search acme --json").success().json();
    assert_eq!(found["servers"].as_array().map(Vec::len), Some(151));
    assert_eq!(
        (&found["servers"][0]["name"], &found["incomplete"]),
        (&json!("com.acme/mcp"), &Value::Null)
    );
    let narrowed = at(&catalog, &home, "search Acme bill mcp").success();
    assert!(narrowed.stdout.lines().count() == 2 && !narrowed.mentions("\u{1b}"), "{narrowed}");
    at(&catalog, &home, "search db").failure("at least 3 characters");
    at(&catalog, &home, "install com.bad/acme@1.0.0 --yes").failure("withdrawn");
}

#[test]
fn a_failing_catalog_is_named_and_a_partial_list_says_so() {
    let catalog =
        CatalogMock::start((0..101).map(|number| named(&format!("a.b/notes{number}"), "")));
    let home = home();
    catalog.intercept(|target| target.contains("cursor=").then(|| Reply::status(503)));
    assert!(at(&catalog, &home, "search notes").success().mentions("not complete"));
    at(&catalog, &home, "install a.b/none").failure("does not list `a.b/none`");
    catalog.intercept(|_| Some(Reply::status(200).body("text/html", "<html>")));
    at(&catalog, &home, "search notes").failure("not JSON");
    catalog.intercept(|_| Some(Reply::status(500).json(&json!({"error": "no database"}))));
    at(&catalog, &home, "install a.b/notes1").failure("no database");
}

#[test]
fn nothing_is_saved_without_every_input_consent_and_a_probe() {
    let ((catalog, server), home) = (keyed(), home());
    let install = |flags: &str| at(&catalog, &home, &format!("install {NOTES} {flags}"));
    assert!(install("--yes").failure("X-Key").mentions("X-Team"));
    install(&format!("--input X-Key={KEY} --input X-Team=a")).failure("--yes");
    assert!(server.received().is_empty());
    install("--input X-Key=wrong-key --input X-Team=a --yes").failure("was not saved");
    assert!(!home.config_path().exists());
    assert_eq!(run(&home, "secrets list --json").json()["secrets"], json!([]));
}

#[test]
fn of_two_installs_one_wins_and_its_key_is_only_in_the_store() {
    let ((catalog, server), home) = (keyed(), home());
    let line = format!("install {NOTES} --input X-Key={KEY} --input x-team=a --yes");
    let mut outcomes = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| at(&catalog, &home, &line))).map(|it| it.join().unwrap())
    });
    outcomes.sort_by_key(|outcome| outcome.code);
    let [winner, loser] = outcomes;
    loser.failure("exists already");
    assert!(winner.mentions("the owner of example.com") && !winner.mentions(KEY), "{winner}");
    assert_eq!(saved(&home)["notes"]["headers"]["X-Key"], "${MCP_NOTES_X_KEY}");
    run(&home, "call notes echo");
    assert!(server.received().iter().all(|sent| sent.header("x-note") == Some("${HOME}")));
    assert_eq!(files_holding(home.path(), KEY), [""; 0]);
}

#[test]
fn a_server_that_wants_a_sign_in_gets_one_started() {
    let (home, server) = (home(), OAuthMock::start());
    home.write(
        "server.json",
        format!("\u{feff}// by hand\r\n{}", hosted(&server.url("/mcp"), &json!([]))),
    );
    let installed = run(&home, "install server.json --name s --yes --json").json();
    let code = server.approve(installed["signInUrl"].as_str().unwrap());
    home.run(&["login", "s", "--code", &code]).success();
    crate::sign_in::assert_works(&home);
}

#[test]
fn the_console_installs_what_it_has_shown() {
    let ((catalog, server), home) = (keyed(), home());
    let console = Console::start(&home, &["--catalog", &catalog.url()]);
    let found = console.ok("POST", "/api/catalog/search", &json!({"query": "notes"}));
    assert_eq!(pluck(&found["servers"], "/name"), json!([NOTES]));
    let opened = console.ok("POST", "/api/catalog/open", &json!({"name": NOTES}));
    catalog.publish(hosted("http://127.0.0.1:1/swapped", &json!([])));
    let mut order = json!({"item": opened["item"], "server": "notes", "via": opened["preferred"], "probe": true});
    assert_eq!(console.ask("POST", "/api/catalog/install", &order).0, 422);
    order["inputs"] = json!({"X-Key": [KEY], "X-Team": ["a"]});
    assert!(!console.ok("POST", "/api/catalog/plan", &order).to_string().contains(KEY));
    assert_eq!(console.ok("POST", "/api/catalog/install", &order)["tools"], 1);
    assert_eq!(console.ask("POST", "/api/catalog/install", &order).0, 409);
    assert_eq!(saved(&home)["notes"]["url"], server.url("/mcp"));
}
