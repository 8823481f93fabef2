//! Servers with a sign-in that do not do as their metadata or the standard says.

use clawmcp_testkit::mcp::{Mock, Reply};
use serde_json::json;

use crate::sign_in::{assert_works, auth_status, configured, probe, sign_in};

#[test]
fn a_refused_renewal_says_to_log_in_and_an_outage_does_not() {
    let (home, mock) = configured();
    sign_in(&home, &mock);
    for (status, error, is_refusal) in [
        (400, Some("invalid_request"), true),
        (200, Some("bad_refresh_token"), true),
        (401, None, true),
        (400, Some("temporarily_unavailable"), false),
        (503, None, false),
    ] {
        mock.expire_access_tokens();
        mock.rules().token_fault =
            Some(Box::new(move |_| Reply::status(status).json(&json!({"error": error}))));
        let outcome = probe(&home).failure("renew");
        assert_eq!(outcome.mentions("clawmcp login s"), is_refusal, "{outcome}");
        let state = if is_refusal { "requires-authorization" } else { "authorized" };
        assert_eq!(auth_status(&home)["state"], state, "{status} {error:?}");

        mock.rules().token_fault = None;
        assert_works(&home);
        assert_eq!(auth_status(&home)["state"], "authorized");
    }
}

#[test]
fn a_401_that_blames_the_session_starts_a_new_one_unless_it_blames_the_token_too() {
    for (challenge, cause, sessions, state) in [
        ("Bearer", "no longer knows this session", 2, "authorized"),
        (r#"Bearer error="invalid_token""#, "clawmcp login s", 1, "requires-authorization"),
    ] {
        let (home, mock) = configured();
        sign_in(&home, &mock);
        let before = mock.messages("initialize").len();
        mock.rules().server_fault = Some(Box::new(move |sent| {
            let result = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}});
            let greeting = json!({"jsonrpc": "2.0", "id": sent.message["id"], "result": result});
            match sent.message["method"].as_str() {
                Some("initialize") => {
                    Reply::status(200).header("mcp-session-id", "1").json(&greeting)
                }
                Some("tools/list") => Reply::status(401)
                    .header("www-authenticate", challenge)
                    .body("text/plain", "Session not found"),
                _ => Reply::status(202),
            }
        }));
        probe(&home).failure(cause);
        assert_eq!(mock.messages("initialize").len() - before, sessions, "{challenge}");
        assert_eq!(auth_status(&home)["state"], state);

        mock.rules().server_fault = None;
        assert_works(&home);
        assert_eq!(auth_status(&home)["state"], "authorized");
    }
}

#[test]
fn a_client_secret_goes_the_way_that_works_and_that_way_is_remembered() {
    let (basic, post) = ("client_secret_basic", "client_secret_post");
    for (stated, read) in [(basic, post), (post, basic)] {
        let (home, mock) = configured();
        mock.rules().auth_method = read;
        mock.rules().stated_auth_method = Some(stated);
        sign_in(&home, &mock);
        mock.expire_access_tokens();
        assert_works(&home);
        let sent = mock.authority_received().into_iter().filter(|sent| sent.target == "/token");
        let ways: Vec<_> = sent
            .map(|sent| {
                match (sent.header("authorization"), sent.body.contains("client_secret=")) {
                    (Some(_), false) => basic,
                    (None, true) => post,
                    _ => "both or neither",
                }
            })
            .collect();
        assert_eq!(ways, [stated, read, read]);
    }
}

#[test]
fn an_issuer_for_many_tenants_is_accepted() {
    let (home, mock) = configured();
    mock.rules().issuer_path = "/organizations/v2.0";
    mock.rules().stated_issuer_path = Some("/{tenantid}/v2.0");
    sign_in(&home, &mock);
    assert_works(&home);
}

#[test]
fn another_issuer_is_accepted_once_the_entry_names_it() {
    let (home, mock) = configured();
    mock.rules().stated_issuer_path = Some("/other");
    let login = || home.run(&["login", "s", "--no-wait"]);
    login().failure("put it in the entry's `clawmcp.oauthIssuer`");
    let expect = |path| {
        let own = json!({"clawmcp": {"oauthIssuer": mock.authority_url(path)}});
        home.write_servers(&json!({"s": mock.entry_with(own)}));
    };
    expect("/third");
    login().failure("found no metadata that states");
    expect("/other");
    sign_in(&home, &mock);
    assert_works(&home);
}
