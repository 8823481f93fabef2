//! Files and standard input.

use clawmcp_testkit::gateway::Gateway;
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::{TestHome, mcp};
use serde_json::json;

use super::{Case, nested, run_on_huge_input, write_huge};
use crate::writes::{LOGIN, oauth_server};

const TOO_LARGE: &str = "larger than the limit";

pub(super) const CASES: &[Case] = &[
    ("The config;", |home| {
        write_huge(home, home.config_path());
        home.run(&["list"]).failure(TOO_LARGE);
        home.write_config(format!("{{a: {}}}", nested(1_000_000)));
        home.run(&["list"]).failure("more than 100 levels");
    }),
    ("`$include`", |home| {
        for level in 0..12 {
            home.write(format!(".openclaw/{level}"), format!("{{$include: '{}'}}", level + 1));
        }
        home.write_config("{$include: '0'}");
        home.run(&["list"]).failure("more than 10 files deep");
        home.write(".openclaw/empty", "{}");
        home.write_config(json!({"$include": vec!["empty"; 100_000]}).to_string());
        home.run(&["list"]).failure("more than 4096 files");
    }),
    ("A `.env` file", |home| {
        write_huge(home, ".env");
        home.run(&["list"]).success();
        write_huge(home, ".openclaw/.env");
        home.run(&["list"]).failure(TOO_LARGE);
    }),
    ("Waiting for the config's lock", |home| {
        home.write(".openclaw/openclaw.json.lock", json!({"pid": std::process::id()}).to_string());
        home.run(&["set", "s", r#"{"command": "s"}"#]).failure("openclaw.json.lock");
    }),
    ("Another client's file", |home| {
        write_huge(home, "huge.json");
        home.run(&["import", "huge.json"]).failure(TOO_LARGE);
        for (name, start) in [("deep.json", "{\"a\": "), ("deep.toml", "a = ")] {
            home.write(name, start.to_owned() + &nested(1_000_000));
            home.run(&["import", name]).failure(name);
        }
    }),
    ("A Gateway secret", |home| {
        let gateway = Gateway::start();
        write_huge(home, "token");
        home.run(&["serve", "--url", &gateway.url(), "--token-file", "token"]).failure(TOO_LARGE);
    }),
    ("A `clientCert`", |home| {
        let (mock, pem) = (OAuthMock::start(), home.path().join("pem"));
        write_huge(home, &pem);
        let entry = json!({"url": mock.url("/mcp"), "clientCert": pem, "clientKey": pem});
        home.write_servers(&json!({"s": entry}));
        home.run(&["probe"]).failure(TOO_LARGE);
    }),
    ("`--tls-cert`", |home| {
        write_huge(home, "pem");
        let args = ["console", "--no-open", "--port", "0", "--tls-cert", "pem", "--tls-key", "pem"];
        home.run(&args).failure(TOO_LARGE);
    }),
    ("A stored sign-in", stored_sign_in),
    ("`call --args -`", |home| {
        home.write_servers(&json!({"s": mcp::entry(&["echo"])}));
        run_on_huge_input(home, &["call", "s", "echo", "--args", "-"])
            .failure("larger than 64 MiB");
        let deep = format!("{{a: {}}}", nested(10_000));
        home.run(&["call", "s", "echo", "--args", &deep]).failure("more than 100 levels");
    }),
];

fn stored_sign_in(home: &TestHome) {
    let _server = oauth_server(home);
    home.run(&LOGIN).success();
    write_huge(home, "secret");
    home.run(&LOGIN).failure(TOO_LARGE);
    for file in std::fs::read_dir(home.path().join(".openclaw/clawmcp/credentials")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_some_and(|it| it == "json") && !path.ends_with("key.json") {
            write_huge(home, path);
        }
    }
    home.run(&["probe"]).failure("damaged");
}
