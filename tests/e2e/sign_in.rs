//! `login` and `logout`, and the helpers of all sign-in tests.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

pub(crate) use clawmcp_testkit::Running;
use clawmcp_testkit::mcp::{self, HttpMock, Mock, Reply, Script};
use clawmcp_testkit::oauth::{OAuthMock, free_redirect_url, query, visit};
use clawmcp_testkit::tls::Authority;
use clawmcp_testkit::{Outcome, TestHome};
use serde_json::{Value, json};

use crate::home;

/// A home whose server `s` is a new mock.
pub(crate) fn configured() -> (TestHome, OAuthMock) {
    let (home, mock) = (home(), OAuthMock::start());
    home.write_servers(&json!({"s": mock.entry()}));
    (home, mock)
}

pub(crate) fn printed_url(outcome: &Outcome) -> String {
    let url = outcome.stdout.lines().find(|line| line.starts_with("http"));
    url.unwrap_or_else(|| panic!("no URL in {outcome}")).to_owned()
}

fn begin(home: &TestHome, flags: &[&str]) -> String {
    printed_url(&home.run(&[&["login", "s", "--no-wait"], flags].concat()).success())
}

fn finish(home: &TestHome, answer: &str) -> Outcome {
    home.run(&["login", "s", "--code", answer])
}

pub(crate) fn sign_in(home: &TestHome, mock: &OAuthMock) {
    finish(home, &mock.approve(&begin(home, &[]))).success();
}

pub(crate) fn probe(home: &TestHome) -> Outcome {
    home.run(&["probe", "s", "--json"])
}

#[track_caller]
pub(crate) fn assert_works(home: &TestHome) {
    assert_eq!(probe(home).success().json()["tools"], json!(["s__a"]));
}

pub(crate) fn auth_status(home: &TestHome) -> Value {
    home.run(&["status", "--json"]).success().json()["servers"][0]["authStatus"].take()
}

/// A login that waits for the browser, and its URL.
fn waiting_login(home: &TestHome) -> (Running, String) {
    let mut login = Running::start(home, &["login", "s"]);
    let lines = BufReader::new(login.0.stdout.as_mut().unwrap()).lines();
    let url = lines.map(Result::unwrap).find(|line| line.starts_with("http")).unwrap();
    (login, url)
}

#[test]
fn the_browser_finishes_a_login_and_a_stray_request_does_not() {
    let (home, mock) = configured();
    let (login, url) = waiting_login(&home);
    let redirect = mock.approve(&url);
    for stray in
        [redirect.replace("state=", "state=x"), format!("{}?error=no", mock.redirect_url())]
    {
        assert!(visit(&stray).starts_with("HTTP/1.1 400"));
    }
    assert!(visit(&redirect).starts_with("HTTP/1.1 200"));
    assert!(login.succeeds());
    assert_works(&home);
    let status = auth_status(&home);
    assert_eq!([&status["state"], &status["source"]], ["authorized", "clawmcp"]);
}

#[test]
fn a_denial_in_the_browser_ends_the_login() {
    let (home, mock) = configured();
    let (login, url) = waiting_login(&home);
    let page = visit(&mock.approve(&url).replace("code=", "error=access_denied&x="));
    assert!(page.contains("access_denied"), "{page}");
    assert!(!login.succeeds());
    assert_eq!(auth_status(&home)["hasTokens"], false);
}

#[test]
fn a_code_given_to_a_second_process_ends_the_first() {
    let (home, mock) = configured();
    let (login, url) = waiting_login(&home);
    finish(&home, &query(&mock.approve(&url))["code"]).success();
    assert!(login.succeeds());
    assert_works(&home);
}

#[test]
fn a_login_left_waiting_serves_the_browser_of_a_newer_one() {
    let (home, mock) = configured();
    let (forgotten, _) = waiting_login(&home);
    let url = printed_url(&home.run(&["login", "s"]).success());
    assert!(visit(&mock.approve(&url)).starts_with("HTTP/1.1 200"));
    assert!(forgotten.succeeds());
    assert_works(&home);
}

#[test]
fn a_code_is_taken_however_it_was_copied() {
    let copies: [fn(&str) -> String; 4] = [
        |redirect| format!(" {redirect}#_=_\n"),
        |redirect| redirect.split_once('?').unwrap().1.to_owned(),
        |redirect| redirect.split(['=', '&']).nth(1).unwrap().to_owned(),
        |redirect| query(redirect)["code"].clone(),
    ];
    for copy in copies {
        let (home, mock) = configured();
        finish(&home, &copy(&mock.approve(&begin(&home, &[])))).success();
        assert_eq!(auth_status(&home)["state"], "authorized");
    }
}

#[test]
fn a_wrong_answer_leaves_the_login_open() {
    let (home, mock) = configured();
    finish(&home, "early").failure("clawmcp login s");
    let redirect = mock.approve(&begin(&home, &[]));
    finish(&home, &redirect.replace("state=", "state=x")).failure("state");
    finish(&home, &redirect.replace("iss=http", "iss=https")).failure("issuer");
    finish(&home, &redirect.replace("iss=", "other=")).failure("issuer");
    assert!(mock.token_requests("authorization_code").is_empty());

    finish(&home, "mistyped").failure("invalid_grant");
    assert_eq!(auth_status(&home)["state"], "pending-authorization");
    finish(&home, &redirect).success();
    assert_works(&home);
}

#[test]
fn a_sign_in_outlives_a_login_that_is_never_finished() {
    let (home, mock) = configured();
    sign_in(&home, &mock);
    begin(&home, &[]);
    mock.expire_access_tokens();
    assert_works(&home);
}

#[test]
fn a_busy_port_is_named_and_the_code_still_works() {
    let (home, mock) = configured();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let oauth = json!({"redirectUrl": format!("http://127.0.0.1:{port}/back")});
    home.write_servers(&json!({"s": mock.entry_with(json!({"oauth": oauth}))}));
    let outcome = home.run(&["login", "s"]).success();
    assert!(outcome.mentions(&format!("port {port}")) && outcome.mentions("--code"), "{outcome}");
    finish(&home, &mock.approve(&printed_url(&outcome))).success();
}

#[test]
fn another_redirect_url_gets_another_registration() {
    let (home, mock) = configured();
    sign_in(&home, &mock);
    let moved = free_redirect_url() + "2";
    home.write_servers(&json!({"s": mock.entry_with(json!({"oauth": {"redirectUrl": moved}}))}));
    let redirect = mock.approve(&begin(&home, &[]));
    assert!(redirect.starts_with(&moved));
    finish(&home, &redirect).success();
}

#[test]
fn the_advertised_resource_is_sent_unchanged() {
    for (resource_path, path) in [("", "/mcp"), ("/", "/mcp"), ("/mcp", "/mcp?src=x")] {
        let (home, mock) = configured();
        mock.rules().resource_path = resource_path;
        home.write_servers(&json!({"s": mock.entry_with(json!({"url": mock.url(path)}))}));
        sign_in(&home, &mock);
        mock.expire_access_tokens();
        assert_works(&home);
        assert_eq!(mock.token_requests("refresh_token")[0]["resource"], mock.url(resource_path));
    }
}

#[test]
fn metadata_about_another_resource_is_refused() {
    let (home, mock) = configured();
    mock.rules().resource_path = "/other";
    home.run(&["login", "s", "--no-wait"]).failure("/other");
    assert!(mock.authority_received().is_empty());
}

#[test]
fn an_issuer_under_a_path_is_found() {
    let (home, mock) = configured();
    mock.rules().issuer_path = "/realms/x";
    sign_in(&home, &mock);
    assert_works(&home);
}

#[test]
fn a_client_registered_by_hand_is_remembered() {
    for (method, secret) in [
        ("none", None),
        ("client_secret_basic", Some("hush")),
        ("client_secret_post", Some("hush")),
    ] {
        let (home, mock) = configured();
        mock.rules().registration = false;
        mock.rules().auth_method = method;
        mock.add_client("mine", secret);
        home.run(&["login", "s", "--no-wait"]).failure("--client-id");

        home.write("secret.txt", "\u{feff}hush\r\n");
        let flags = ["--client-id", "mine", "--client-secret-file", "secret.txt"];
        let url = begin(&home, &flags[..if secret.is_some() { 4 } else { 2 }]);
        finish(&home, &mock.approve(&url)).success();
        sign_in(&home, &mock);
        mock.expire_access_tokens();
        assert_works(&home);
        assert!(!home.read_config().contains("mine"));
    }
}

#[test]
fn the_entry_may_name_a_registered_client() {
    let (home, mock) = configured();
    mock.rules().registration = false;
    mock.add_client("mine", None);
    home.run(&["config", "set", "mcp.servers.s.clawmcp.clientId", "mine"]).success();
    sign_in(&home, &mock);
    assert_works(&home);
}

#[test]
fn client_credentials_need_no_browser_now_or_later() {
    let (home, mock) = configured();
    mock.rules().auth_method = "client_secret_basic";
    mock.add_client("robot", Some("hush"));
    let login = [
        "login",
        "s",
        "--client-credentials",
        "--client-id",
        "robot",
        "--client-secret-file",
        "secret.txt",
    ];
    home.run(&login[..3]).failure("--client-id");
    home.run(&login).failure("secret.txt");
    home.write("secret.txt", "wrong\n");
    home.run(&login).failure("invalid_client");
    home.write("secret.txt", "hush\n");
    home.run(&login).success();
    mock.expire_access_tokens();
    assert_works(&home);
    // The wrong secret was tried both ways.
    assert_eq!(mock.token_requests("client_credentials").len(), 4);
}

#[test]
fn the_next_login_adds_the_scopes_that_the_server_missed() {
    let (home, mock) = configured();
    sign_in(&home, &mock);
    for (missed, union) in [("write", "read write"), ("admin", "read write admin")] {
        mock.rules().required_scope = missed;
        probe(&home).failure("clawmcp login s");
        assert_eq!(auth_status(&home)["state"], "requires-authorization");
        let url = begin(&home, &[]);
        assert_eq!(query(&url)["scope"], union);
        finish(&home, &mock.approve(&url)).success();
        assert_works(&home);
    }
    assert!(mock.token_requests("refresh_token").is_empty());
    assert_eq!(query(&begin(&home, &[]))["scope"], "read write admin");

    let oauth = json!({"redirectUrl": mock.redirect_url(), "scope": "read"});
    home.write_servers(&json!({"s": mock.entry_with(json!({"oauth": oauth}))}));
    assert_eq!(query(&begin(&home, &[]))["scope"], "read");
}

#[test]
fn a_server_that_is_not_signed_in_is_left_out() {
    let (home, mock) = configured();
    home.write_servers(&json!({"s": mock.entry(), "other": mcp::entry(&["b"])}));
    let outcome = home.run(&["probe", "--json"]);
    assert_eq!(outcome.json()["tools"], json!(["other__b"]));
    assert!(outcome.mentions("clawmcp login s"), "{outcome}");
}

#[test]
fn a_static_authorization_header_is_ignored_and_others_stay_home() {
    let (home, mock) = configured();
    let headers = json!({"AUTHORIZATION": "Bearer static", "X-Tenant": "acme"});
    home.write_servers(&json!({"s": mock.entry_with(json!({"headers": headers}))}));
    probe(&home).failure("clawmcp login s");
    sign_in(&home, &mock);
    assert_works(&home);
    for request in mock.received() {
        assert_ne!(request.header("authorization"), Some("Bearer static"));
        assert_eq!(request.header("x-tenant"), Some("acme"));
    }
    for request in mock.authority_received() {
        assert_eq!((request.header("authorization"), request.header("x-tenant")), (None, None));
    }
}

#[test]
fn a_token_does_not_follow_a_redirect_to_another_origin() {
    let (home, mock) = configured();
    let elsewhere = HttpMock::start(Script::with_tools(["a"]));
    sign_in(&home, &mock);
    let location = elsewhere.url("/mcp");
    mock.rules().server_fault =
        Some(Box::new(move |_| Reply::status(307).header("location", &location)));
    probe(&home);
    assert!(mock.received().iter().any(|request| request.header("authorization").is_some()));
    assert!(elsewhere.received().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn per_requester_never_uses_the_shared_sign_in() {
    let (home, mock) = configured();
    sign_in(&home, &mock);
    let before = mock.received().len();
    let entry = mock.entry_with(json!({"oauth": {"identity": "per-requester"}}));
    home.write_servers(&json!({"s": entry}));
    probe(&home).failure("per-requester");
    home.run(&["login", "s", "--no-wait"]).failure("per-requester");
    assert_eq!(mock.received().len(), before);
}

#[test]
fn the_entrys_tls_settings_apply_to_every_request() {
    let (home, authority) = (home(), Authority::default());
    let mock = OAuthMock::start_tls(&authority.server_config(&authority.issue(), true));
    home.write_servers(&json!({"s": mock.entry()}));
    home.run(&["login", "s", "--no-wait"]).failure("certificate");

    let client = authority.issue();
    let tls = json!({
        "sslVerify": false,
        "clientCert": home.write("client.pem", client.certificate_pem),
        "clientKey": home.write("client.key", client.key_pem),
    });
    home.write_servers(&json!({"s": mock.entry_with(tls)}));
    sign_in(&home, &mock);
    mock.expire_access_tokens();
    assert_works(&home);
}

#[test]
fn sign_in_honours_the_proxy_variables() {
    let (home, mock) = configured();
    // Loopback, in a spelling that gets no exemption from the proxy.
    let remote = mock.url("/mcp").replace("127.0.0.1", "[::ffff:127.0.0.1]");
    for [http, none] in [["HTTP_PROXY", "no_proxy"], ["http_proxy", "NO_PROXY"]] {
        let proxy = HttpMock::start(Script::default());
        proxy.intercept(|_| Some(Reply::status(404)));
        let variables = [(http, proxy.url("")), (none, "localhost,127.0.0.1".to_owned())];
        let login = |entry: Value| {
            home.write_servers(&json!({"s": entry}));
            home.finish(home.command().args(["login", "s", "--no-wait"]).envs(variables.clone()))
        };
        login(mock.entry()).success();
        assert!(proxy.received().is_empty());
        login(mock.entry_with(json!({"url": remote})));
        assert!(proxy.received().iter().any(|request| request.target.contains(".well-known")));
    }
}
