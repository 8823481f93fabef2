//! Who gets into the console, and the helpers of all console tests.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::io::{BufRead, BufReader};

use clawmcp_config::{Environment, Paths};
use clawmcp_console::RunningConsole;
use clawmcp_testkit::TestHome;
use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::tls::Authority;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::home;
use crate::sign_in::Running;

pub(crate) const TOKEN: &str = "console-token-0123456789";
const RUNNING: &str = ".openclaw/clawmcp/console/running.json";
/// Every route that takes more than the cookie.
const OPERATOR_ROUTES: [(&str, &str); 33] = [
    ("GET", "/api/approvals"),
    ("POST", "/api/approvals/allow"),
    ("POST", "/api/approvals/deny"),
    ("POST", "/api/approvals/revoke"),
    ("POST", "/api/catalog/search"),
    ("POST", "/api/catalog/open"),
    ("POST", "/api/catalog/plan"),
    ("POST", "/api/catalog/install"),
    ("GET", "/api/history"),
    ("GET", "/api/section"),
    ("PUT", "/api/section"),
    ("POST", "/api/section/check"),
    ("POST", "/api/publish"),
    ("GET", "/api/repair"),
    ("PUT", "/api/repair"),
    ("POST", "/api/repair/check"),
    ("GET", "/api/drafts"),
    ("PUT", "/api/drafts"),
    ("GET", "/api/changes"),
    ("POST", "/api/servers/import"),
    ("POST", "/api/servers/login/wait"),
    ("POST", "/api/tools/offered"),
    ("POST", "/api/servers/add"),
    ("POST", "/api/servers/remove"),
    ("POST", "/api/servers/switch"),
    ("POST", "/api/servers/probe"),
    ("POST", "/api/servers/login"),
    ("POST", "/api/servers/login/finish"),
    ("POST", "/api/servers/logout"),
    ("POST", "/api/instances/restart"),
    ("POST", "/api/tools/switch"),
    ("POST", "/api/tools/call"),
    ("DELETE", "/api/session"),
];

pub(crate) struct Console {
    link: String,
    running: RunningConsole,
    #[cfg_attr(not(unix), expect(dead_code, reason = "it ends the process when dropped"))]
    process: Running,
}

impl Console {
    pub(crate) fn start(home: &TestHome, flags: &[&str]) -> Self {
        home.write("token", format!("\u{feff}{TOKEN}\r\n"));
        let port: &[&str] = if flags.contains(&"--port") { &[] } else { &["--port", "0"] };
        let args = [&["console", "--token-file", "token"], port, flags].concat();
        let mut process = Running::start(home, &args);
        let mut output = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let link = output.next().unwrap().unwrap();
        Self { link, running: RunningConsole::find(&paths(home)).unwrap(), process }
    }

    pub(crate) fn port(&self) -> u16 {
        self.running.hub_url().split([':', '/']).nth(4).unwrap().parse().unwrap()
    }

    /// With no credentials.
    pub(crate) fn at(&self, path: &str) -> Endpoint {
        Endpoint::new(&self.running.hub_url().replace("/hub", path))
    }

    /// A script's request: its status and its JSON.
    pub(crate) fn ask(&self, verb: &str, path: &str, body: &Value) -> (u16, Value) {
        let endpoint = self.at(path).with("authorization", &format!("Bearer {TOKEN}"));
        let response = endpoint.send(verb, &body.to_string());
        (response.status, serde_json::from_str(&response.text()).unwrap())
    }

    #[track_caller]
    pub(crate) fn ok(&self, verb: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.ask(verb, path, body);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// The `Set-Cookie` value and the page secret, if the link or token is accepted.
    fn sign_in(&self, link: &str) -> Option<(String, String)> {
        let proof = json!({"secret": link.trim().rsplit('#').next()});
        let response = self.at("/api/session").send("POST", &proof.to_string());
        let cookie = response.headers.get("set-cookie")?.clone();
        let answer: Value = serde_json::from_str(&response.text()).unwrap();
        Some((cookie, answer["pageSecret"].as_str()?.to_owned()))
    }
}

fn paths(home: &TestHome) -> Paths {
    Paths::resolve(&Environment::from_vars([("HOME", home.path().to_str().unwrap())]), None)
        .unwrap()
}

#[test]
fn a_link_works_once_and_another_can_be_had() {
    let home = home();
    home.run(&["console", "--link"]).failure("no console is running");
    let console = Console::start(&home, &[]);
    let (cookie, _) = console.sign_in(&console.link).unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Lax"), "{cookie}");
    assert_eq!(console.sign_in(&console.link), None);
    assert_eq!(console.sign_in("#guess"), None);
    assert!(console.sign_in(&home.run(&["console", "--link"]).success().stdout).is_some());
    assert!(console.sign_in(TOKEN).is_some());
}

#[test]
fn reads_the_files_of_format_1() {
    let home = home();
    let console = Console::start(&home, &[]);
    // The SHA-256 of `test`.
    let link = ".openclaw/clawmcp/console/links/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08.json";
    let record = include_str!("fixtures/console-v1/link.json");
    home.write(link, record.replace("4102444800", "1"));
    assert_eq!(console.sign_in("#test"), None, "it has expired");
    home.write(link, record);
    assert!(console.sign_in("#test").is_some());
    let newer = r#"{"version":2}"#;
    home.write(link, newer);
    assert_eq!(console.sign_in("#test"), None);
    home.run(&["console", "--link"]).success();
    assert_eq!(home.read(link), newer);

    let record = include_str!("fixtures/console-v1/running.json");
    home.write(RUNNING, record);
    let running = RunningConsole::find(&paths(&home)).unwrap();
    assert_eq!(running.hub_url(), "https://127.0.0.1:18787/hub");
    assert_eq!(running.hub_token().expose_secret(), "fixture-hub-token-0123456789");
    assert!(running.sign_in_link().unwrap().starts_with("https://mcp.example.com/sign-in#"));
    home.write(RUNNING, record.replace("\"version\": 1", "\"version\": 2"));
    home.run(&["console", "--link"]).failure("another version");
}

#[test]
fn the_cookie_alone_only_reads() {
    let home = home();
    let console = Console::start(&home, &[]);
    let (cookie, secret) = console.sign_in(&console.link).unwrap();
    let (_, other_secret) = console.sign_in(TOKEN).unwrap();
    let cookie = format!("theme=é; {}", cookie.split(';').next().unwrap());
    let browser = |path| console.at(path).with("cookie", &cookie);
    for path in ["/settings/mcp", "/mcp", "/history", "/api/servers"] {
        let refusal = console.at(path).send("GET", "");
        assert_eq!(refusal.status, 401);
        assert!(refusal.text().contains("clawmcp console --link"));
        assert_eq!(browser(path).send("GET", "").status, 200);
    }
    for (verb, path) in OPERATOR_ROUTES {
        for endpoint in [
            browser(path),
            browser(path).with("clawmcp-page-secret", &other_secret),
            console.at(path).with("clawmcp-page-secret", &secret),
        ] {
            assert_eq!(endpoint.send(verb, "{}").status, 401, "{verb} {path}");
        }
    }
    let as_socket = browser("/api/section")
        .with("sec-websocket-protocol", &format!("clawmcp, page-secret.{secret}"));
    assert_eq!(as_socket.send("GET", "").status, 200);
    assert_eq!(
        browser("/api/session").with("clawmcp-page-secret", &secret).send("DELETE", "").status,
        200
    );
    assert_eq!(browser("/mcp").send("GET", "").status, 401);
}

#[test]
fn each_token_opens_only_its_own_door() {
    let home = home();
    let console = Console::start(&home, &[]);
    let hub_token = console.running.hub_token().expose_secret();
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}});
    let status = |verb, path, token: &str| {
        console
            .at(path)
            .with("authorization", &format!("Bearer {token}"))
            .send(verb, &hello.to_string())
            .status
    };
    assert_eq!((status("POST", "/hub", hub_token), status("POST", "/hub", TOKEN)), (200, 401));
    assert_eq!(
        (status("GET", "/api/servers", hub_token), status("GET", "/api/servers", TOKEN)),
        (401, 200)
    );
    assert_eq!(console.sign_in(hub_token), None);
    assert_eq!(clawmcp_config::files::loose_mode(&home.path().join(RUNNING)), None);
}

#[test]
fn other_hosts_and_origins_are_refused() {
    let home = home();
    let console = Console::start(&home, &["--origin", "https://mcp.example.com"]);
    assert!(console.link.starts_with("https://mcp.example.com/sign-in#"));
    assert!(console.sign_in(&console.link).unwrap().0.ends_with("; Secure"));
    for (header, value, expected) in [
        ("host", "mcp.example.com", 200),
        ("host", "rebound.example", 403),
        ("origin", "https://mcp.example.com", 200),
        ("origin", "https://mcp.example.com:8443", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ] {
        let script = console.at("/settings/mcp").with("authorization", &format!("Bearer {TOKEN}"));
        let response = script.with(header, value).send("GET", "");
        assert_eq!(response.status, expected, "{header}: {value}");
        let policy = &response.headers["content-security-policy"];
        assert!(
            policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"),
            "{policy}"
        );
    }
}

#[test]
fn refuses_an_unsafe_or_impossible_start() {
    let home = home();
    let console = Console::start(&home, &[]);
    let taken = console.link.split([':', '/']).nth(4).unwrap();
    home.write("short", "abc");
    home.write("cert.pem", Authority::default().issue().certificate_pem);
    home.write("key.pem", Authority::default().issue().key_pem);
    for (flags, cause) in [
        (&["--bind", "0.0.0.0"][..], "is not loopback"),
        (&["--bind", "0.0.0.0", "--origin", "http://localhost:1"], "is not loopback"),
        (&["--token-file", "short"], "at least 16 characters"),
        (&["--token-file", "token", "--hub-token-file", "token"], "must differ"),
        (&["--tls-cert", "key.pem", "--tls-key", "key.pem"], "no PEM certificate"),
        (&["--tls-cert", "cert.pem", "--tls-key", "key.pem"], "does not fit"),
        (&[], "is in use"),
    ] {
        home.run(&[&["console", "--port", taken], flags].concat()).failure(cause);
    }
}

#[tokio::test]
async fn a_local_client_can_trust_the_consoles_certificate() {
    let (home, issued) = (home(), Authority::default().issue());
    home.write(
        "both.pem",
        format!("\u{feff}{}{}", issued.certificate_pem, issued.key_pem)
            .replace("\r\n", "\n")
            .replace('\n', "\r\n"),
    );
    let console = Console::start(&home, &["--tls-cert", "both.pem", "--tls-key", "both.pem"]);
    let url = console.running.hub_url();
    let _silent_client = std::net::TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    let tls = console.running.tls_config().unwrap().clone();
    let client =
        reqwest::Client::builder().no_proxy().tls_backend_preconfigured(tls).build().unwrap();
    assert!(console.link.starts_with("https://127.0.0.1:"));
    assert_eq!(client.get(url).send().await.unwrap().status(), 401);
}

#[cfg(unix)]
#[test]
fn a_console_that_stops_takes_its_token_away() {
    let home = home();
    let Console { process, .. } = Console::start(&home, &[]);
    assert!(
        std::process::Command::new("kill")
            .arg(process.0.id().to_string())
            .status()
            .unwrap()
            .success()
    );
    assert!(process.succeeds());
    assert!(!home.path().join(RUNNING).exists());
}
