//! Keeping a sign-in alive.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clawmcp_testkit::mcp::{Mock, Received, Reply};
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::{TestHome, eventually};
use serde_json::json;

use crate::sign_in::{Running, assert_works, auth_status, configured, probe, sign_in};

/// Signed in with a token that lasts `seconds`. Later ones last an hour.
fn signed_in_for(seconds: u64) -> (TestHome, OAuthMock) {
    let (home, mock) = configured();
    mock.rules().lifetime = Some(seconds);
    sign_in(&home, &mock);
    mock.rules().lifetime = Some(3600);
    (home, mock)
}

fn wait_until_left(home: &TestHome, left: Duration) {
    let expiry =
        UNIX_EPOCH + Duration::from_millis(auth_status(home)["expiresAt"].as_u64().unwrap());
    eventually("the token to age", || (SystemTime::now() + left > expiry).then_some(()));
}

fn expired() -> (TestHome, OAuthMock) {
    let (home, mock) = signed_in_for(1);
    wait_until_left(&home, Duration::ZERO);
    mock.expire_access_tokens();
    (home, mock)
}

fn refreshes(mock: &OAuthMock) -> usize {
    mock.token_requests("refresh_token").len()
}

fn wait_for_a_refresh(mock: &OAuthMock) {
    eventually("a refresh", || (refreshes(mock) > 0).then_some(()));
}

#[test]
fn a_token_is_renewed_ahead_of_its_expiry() {
    let (home, mock) = signed_in_for(3);
    wait_until_left(&home, Duration::from_millis(1400));
    assert_works(&home);
    assert_works(&home);
    assert_eq!(refreshes(&mock), 1);
}

#[test]
fn a_401_earns_one_refresh() {
    let (home, mock) = signed_in_for(3600);
    assert_works(&home);
    assert_eq!(refreshes(&mock), 0);
    mock.expire_access_tokens();
    assert_works(&home);
    assert_eq!(refreshes(&mock), 1);
    mock.rules().server_fault = Some(Box::new(|_| Reply::status(401)));
    probe(&home).failure("clawmcp login s");
    assert_eq!(refreshes(&mock), 2);
}

#[test]
fn legacy_sse_is_signed_in_and_renewed_too() {
    let (home, mock) = configured();
    mock.rules().resource_path = "";
    let entry = mock.entry_with(json!({"url": mock.url("/sse"), "transport": "sse"}));
    home.write_servers(&json!({"s": entry}));
    sign_in(&home, &mock);
    mock.expire_access_tokens();
    assert_works(&home);
}

#[test]
fn a_refresh_token_that_is_not_replaced_stays_in_use() {
    let (home, mock) = signed_in_for(3600);
    mock.rules().rotates = false;
    mock.rules().lifetime = None;
    for round in 1..=2 {
        mock.expire_access_tokens();
        assert_works(&home);
        assert_eq!(refreshes(&mock), round);
    }
}

#[test]
fn a_refresh_that_fails_on_the_way_keeps_the_sign_in() {
    let faults: [fn(&Received) -> Reply; 5] = [
        |_| Reply::status(503),
        |_| Reply::status(429),
        |_| Reply::status(500).json(&json!({"error": "invalid_grant"})),
        |_| Reply::status(200).body("text/html", "<h1>Hotel Wi-Fi</h1>"),
        |_| Reply::status(200).header("content-length", "100").body("application/json", "{"),
    ];
    let (home, mock) = expired();
    for fault in faults {
        mock.rules().token_fault = Some(Box::new(fault));
        probe(&home).failure("sign-in is kept");
        assert_eq!(auth_status(&home)["state"], "authorized");
    }
    mock.rules().token_fault = None;
    assert_works(&home);
}

#[test]
fn a_revoked_grant_asks_for_a_login_and_is_not_tried_again() {
    let (home, mock) = signed_in_for(3600);
    mock.revoke();
    probe(&home).failure("clawmcp login s");
    probe(&home).failure("clawmcp login s");
    assert_eq!(refreshes(&mock), 1);
    assert_eq!(auth_status(&home)["state"], "requires-authorization");
    sign_in(&home, &mock);
    assert_works(&home);
}

#[test]
fn an_expired_token_that_cannot_be_renewed_asks_for_a_login() {
    let (home, mock) = configured();
    mock.rules().refreshable = false;
    mock.rules().lifetime = Some(1);
    sign_in(&home, &mock);
    wait_until_left(&home, Duration::ZERO);
    assert_eq!(auth_status(&home)["state"], "requires-authorization");
    probe(&home).failure("clawmcp login s");
}

#[test]
fn sixteen_processes_cause_one_refresh() {
    let (home, mock) = expired();
    mock.hold_tokens(true);
    let probes: Vec<_> =
        (0..16).map(|_| Running::start(&home, &["probe", "s", "--json"])).collect();
    wait_for_a_refresh(&mock);
    // The outcome is the same however many have read the old token by then.
    std::thread::sleep(Duration::from_secs(1));
    mock.hold_tokens(false);
    assert!(probes.into_iter().all(Running::succeeds));
    assert_eq!(refreshes(&mock), 1);
    mock.expire_access_tokens();
    assert_works(&home);
}

#[test]
fn a_logout_during_a_refresh_stays_logged_out() {
    let (home, mock) = expired();
    mock.hold_tokens(true);
    let refreshing = Running::start(&home, &["probe", "s", "--json"]);
    wait_for_a_refresh(&mock);
    let logout = Running::start(&home, &["logout", "s"]);
    // Long enough for a logout that ignored the refresh to finish first.
    std::thread::sleep(Duration::from_millis(500));
    mock.hold_tokens(false);
    assert!(logout.succeeds());
    refreshing.succeeds();
    assert_eq!(auth_status(&home)["state"], "unauthenticated");
    probe(&home).failure("clawmcp login s");
}

#[test]
fn a_refresh_that_outlasts_the_probe_is_still_stored() {
    let (home, mock) = expired();
    home.write_servers(&json!({"s": mock.entry_with(json!({"connectionTimeoutMs": 1000}))}));
    mock.hold_tokens(true);
    let impatient = Running::start(&home, &["probe", "s", "--json"]);
    wait_for_a_refresh(&mock);
    std::thread::sleep(Duration::from_millis(1500));
    mock.hold_tokens(false);
    impatient.succeeds();
    home.write_servers(&json!({"s": mock.entry()}));
    assert_works(&home);
    assert_eq!(refreshes(&mock), 1);
}

#[cfg(unix)]
#[test]
fn an_interrupt_during_a_refresh_does_not_lose_the_new_tokens() {
    let (home, mock) = expired();
    mock.hold_tokens(true);
    let interrupted = Running::start(&home, &["probe", "s", "--json"]);
    wait_for_a_refresh(&mock);
    let pid = interrupted.0.id().to_string();
    assert!(
        std::process::Command::new("sh")
            .args(["-c", "kill -INT $0", &pid])
            .status()
            .unwrap()
            .success()
    );
    std::thread::sleep(Duration::from_millis(500));
    mock.hold_tokens(false);
    interrupted.succeeds();
    assert_works(&home);
    assert_eq!(refreshes(&mock), 1);
}

#[test]
fn calls_that_wait_for_one_renewal_share_its_failure() {
    let (home, mock) = signed_in_for(3600);
    let mut client = crate::hub_client::connect(&home, &[]);
    let tool = crate::hub_client::tools(&mut client).remove(0);
    mock.expire_access_tokens();
    // Slow enough for the other calls to queue behind it.
    mock.rules().token_fault = Some(Box::new(|_| {
        std::thread::sleep(Duration::from_secs(2));
        Reply::status(503)
    }));
    for call in [(); 8].map(|()| client.begin_call(&tool, json!({}))) {
        assert_eq!(client.result(call)["isError"], true);
    }
    assert!(refreshes(&mock) < 8, "{}", refreshes(&mock));
}
