//! How `serve` reaches its Gateway: secrets, pairing, TLS and outages.

use std::time::Duration;

use clawmcp_testkit::eventually;
use clawmcp_testkit::gateway::{Author, Fault, Gateway, PAIRING_REQUEST, PASSWORD, TOKEN};
use serde_json::json;

use crate::serve_client::{DIRECT, Scene};

#[test]
fn secret_files_work_as_editors_save_them() {
    for (flag, field, secret) in
        [("--token-file", "token", TOKEN), ("--password-file", "password", PASSWORD)]
    {
        let scene = Scene::new();
        scene.home.write_config("{ broken, and not needed with --url");
        scene.home.write("secret", format!("\u{feff}{secret}\r\n"));
        scene.connect(&["--url", &scene.gateway.url(), flag, "~/secret"]);
        assert_eq!(scene.gateway.requests("connect")[0]["auth"], json!({field: secret}));
    }
}

#[test]
fn bad_flags_exit_1_with_nothing_on_standard_output() {
    let scene = Scene::new();
    scene.home.write("empty", "\n");
    let cases: [(&[&str], &str); 8] = [
        (
            &["--url", "wss://127.0.0.1:1", "--tls-fingerprint", "ab"],
            "--tls-fingerprint must be a SHA-256",
        ),
        (&["--url", "ws://127.0.0.1:1", "--tls-fingerprint", "ab"], "needs a wss:// URL"),
        (
            &["--permission-conversation", DIRECT, "--claude-channel-mode", "off"],
            "cannot be used with",
        ),
        (&["--token", "a", "--token-file", "b"], "cannot be used with"),
        (&["--token-file", "~/absent"], "cannot be read"),
        (&["--password-file", "~/empty"], "is empty"),
        (&["--url", "localhost:1"], "--url must be a ws:// or wss:// URL"),
        (&["--claude-channel-mode", "loud"], "auto, on, off"),
    ];
    for (args, expected) in cases {
        let output = scene.command(args).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1)
                && output.stdout.is_empty()
                && stderr.contains(expected),
            "{args:?}: {stderr}"
        );
    }
}

#[test]
fn a_wrong_token_is_explained_once_and_never_shown() {
    let scene = Scene::new();
    let mut client = scene.spawn(&["--token", "hunter2", "--verbose"]);
    for tool in ["conversations_list", "events_poll", "events_wait", "permissions_list_open"] {
        client.assert_fails(
            tool,
            json!({}),
            "token mismatch. Pass its gateway.auth.token with --token-file",
        );
    }
    let (_, stderr) = client.finish();
    assert!(
        stderr.contains("prefer --token-file")
            && stderr.contains("rejected")
            && !stderr.contains("hunter2"),
        "{stderr}"
    );
    assert_eq!(scene.gateway.requests("connect").len(), 1);
}

#[test]
fn the_configs_secret_is_not_sent_to_a_url_flag() {
    let scene = Scene::new();
    scene.spawn(&["--url", &scene.gateway.url()]).assert_fails(
        "conversations_list",
        json!({}),
        "token missing",
    );
}

#[test]
fn pairing_says_what_to_run_and_then_outlasts_the_shared_secret() {
    let scene = Scene::new();
    scene.gateway.require_pairing();
    let mut client = scene.spawn(&[]);
    client.assert_fails(
        "conversations_list",
        json!({}),
        &format!("`openclaw devices approve {PAIRING_REQUEST}`"),
    );
    scene.gateway.approve_pairing();
    client.call("conversations_list", json!({}));

    scene.connect(&["--url", &scene.gateway.url()]);
    let (_, stderr) = scene.connect(&["--token", "rotated"]).finish();
    assert!(stderr.contains("accepted this paired device"), "{stderr}");
}

#[test]
fn a_refusal_that_will_pass_is_tried_again_unasked() {
    let refusal = |details| Fault::Refuse(json!({"code": "INVALID_REQUEST", "details": details}));
    let rotated = json!({"code": "AUTH_TOKEN_MISMATCH", "canRetryWithDeviceToken": true});
    let limited = json!({"code": "AUTH_RATE_LIMITED"});
    for faults in [vec![refusal(rotated), Fault::HangUp], vec![refusal(limited)]] {
        let scene = Scene::new();
        let mut client = scene.connect(&[]);
        scene.gateway.stop();
        for fault in faults {
            scene.gateway.fail_next("connect", fault);
        }
        scene.gateway.say(DIRECT, Author::Owner, "meanwhile");
        scene.gateway.resume();
        assert_eq!(client.notification("notifications/claude/channel")["content"], "meanwhile");
    }
}

#[test]
fn wss_trusts_the_pinned_certificate_and_no_other() {
    let scene = Scene::around(Gateway::start_tls());
    let remote = |pin: Option<String>| json!({"mode": "remote", "remote": {"url": scene.gateway.url(), "token": TOKEN, "tlsFingerprint": pin}});
    scene.configure(&remote(Some("ab".repeat(32))));
    scene.spawn(&[]).assert_fails("conversations_list", json!({}), "not the pinned one");
    scene.configure(&remote(None));
    scene.spawn(&[]).assert_fails("conversations_list", json!({}), "cannot trust the Gateway");
    let (url, wrong) = (scene.gateway.url(), "ab".repeat(32));
    let flags = |pin| ["--url", &url, "--token", TOKEN, "--tls-fingerprint", pin];
    scene.spawn(&flags(&wrong)).assert_fails("conversations_list", json!({}), "not the pinned one");
    assert!(scene.gateway.requests("connect").is_empty());

    let (pin, id) =
        (scene.gateway.fingerprint(), scene.gateway.send_photo(DIRECT, Author::Owner, "look"));
    let fetch = json!({"session_key": DIRECT, "message_id": id, "include_content": true});
    assert_eq!(
        scene.connect(&flags(&pin)).try_call("attachments_fetch", fetch)["content"][1]["type"],
        "image"
    );

    scene.configure(&remote(Some(format!("sha256:{}", scene.gateway.fingerprint()))));
    scene.connect(&[]);
    scene.home.write(".openclaw/gateway/tls/gateway-cert.pem", scene.gateway.certificate_pem());
    scene.configure(
        &json!({"port": scene.gateway.port(), "tls": {"enabled": true}, "auth": {"token": TOKEN}}),
    );
    scene.connect(&[]);
}

#[test]
fn starts_while_the_gateway_is_down_and_works_once_it_is_up() {
    let scene = Scene::new();
    scene.gateway.stop();
    let mut client = scene.spawn(&[]);
    for tool in ["conversations_list", "events_poll", "events_wait"] {
        client.assert_fails(tool, json!({"timeout_ms": 1}), "openclaw gateway status");
    }
    scene.gateway.resume();
    eventually("a connection", || {
        (client.try_call("conversations_list", json!({}))["isError"] == false).then_some(())
    });
}

#[test]
fn check_prints_what_it_found_or_what_to_fix() {
    let scene = Scene::new();
    let check = |args: &[&str]| {
        let output = scene.command(args).arg("--check").output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let url = scene.gateway.url();
    for (args, expected) in [
        // First, since any connection earns a device token.
        (["--url", &url], "--token-file"),
        (["--conversation", "typo"], "there is no conversation typo"),
        (["--channel", "telegarm"], "no conversation is on the channel telegarm"),
    ] {
        let (code, text) = check(&args);
        assert!(code == Some(1) && text.contains(expected), "{text}");
    }
    let found = format!(
        "Gateway: {url} (OpenClaw stand-in)\nScopes: operator.read\nConversations: 1\n  {DIRECT}\n"
    );
    assert_eq!(
        check(&["--read-only", "--no-approvals", "--conversation", DIRECT]),
        (Some(0), found)
    );
}

#[test]
fn comes_back_unprompted_after_a_drop_a_slow_start_and_missed_ticks() {
    let scene = Scene::new();
    scene.gateway.set_tick_interval(Duration::from_millis(500));
    let mut client = scene.connect(&[]);
    let restart = |gateway: &Gateway| {
        gateway.stop();
        gateway.fail_next(
            "connect",
            Fault::Refuse(
                json!({"code": "UNAVAILABLE", "message": "gateway starting", "retryable": true}),
            ),
        );
        gateway.resume();
    };
    for (cursor, outage) in [(1, restart as fn(&Gateway)), (2, Gateway::fall_silent)] {
        let before = scene.gateway.requests("sessions.subscribe").len();
        outage(&scene.gateway);
        eventually("a new subscription", || {
            (scene.gateway.requests("sessions.subscribe").len() > before).then_some(())
        });
        let id = scene.gateway.say(DIRECT, Author::Owner, "back");
        assert_eq!(client.event(cursor)["messageId"], id);
    }
}

#[test]
fn node_extra_ca_certs_names_the_gateways_certificate() {
    let scene = Scene::around(Gateway::start_tls());
    let file = scene.home.write("gateway.pem", scene.gateway.certificate_pem());
    let mut command = scene.command(&["--check", "--url", &scene.gateway.url(), "--token", TOKEN]);
    scene.home.finish(&mut command).failure("cannot trust the Gateway");
    scene.home.finish(command.env("NODE_EXTRA_CA_CERTS", file)).success();
}

#[test]
fn protocols_4_and_5_are_offered() {
    let scene = Scene::new();
    scene.connect(&[]);
    let offer = &scene.gateway.requests("connect")[0];
    assert_eq!([&offer["minProtocol"], &offer["maxProtocol"]], [4, 5]);
}
