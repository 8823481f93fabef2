//! What an operator needs of a hub on HTTP: health, metrics, traces, a rate limit, TLS and a drain.

use clawmcp_testkit::http::Endpoint;
use clawmcp_testkit::mcp::{HttpMock, Mock, Script, StdioMock, Step};
use clawmcp_testkit::tls::Authority;
use clawmcp_testkit::{Replica, TestHome};
use serde_json::json;

use crate::hub_client::{
    INITIALIZE, TOKEN, await_sent, capabilities, capable, echo, home_with, playing,
};
use crate::oversight_client::{refusal, run};

fn start(home: &TestHome, flags: &[&str]) -> Replica {
    home.write("token", TOKEN);
    Replica::start(home, &[&["--token-file", "token"], flags].concat())
}

#[test]
fn health_needs_no_token_and_metrics_have_a_port_of_their_own() {
    let mock = StdioMock::new(
        &Script::with_tools(["echo", "drop"]).tool("bad", [Step::Error(1, "no".into())]),
    );
    let home = home_with(&json!({"s": mock.entry(), "a\"b": {"command": "no-such-program"}}));
    run(&home, "rules deny s/drop");
    let hub = start(&home, &[]);
    let status = |path| {
        Endpoint::new(&hub.url.replace("/hub", path)).with("host", "any").send("GET", "").status
    };
    assert_eq!(["/healthz", "/readyz", "/metrics"].map(status), [200, 200, 404]);

    let mut client = capable(hub.endpoint(TOKEN).client());
    echo(&mut client, "s__echo");
    echo(&mut client, "s__echo");
    refusal(&mut client, "s__drop");
    client.error("tools/call", json!({"name": "s__bad"}));
    assert_eq!(hub.endpoint("wrong").send("POST", INITIALIZE).status, 401);
    let metrics = hub.metrics();
    for line in [
        r#"clawmcp_calls_total{server="s",outcome="ok"} 2"#,
        r#"clawmcp_calls_total{server="s",outcome="failed"} 1"#,
        r#"clawmcp_calls_total{server="s",outcome="refused"} 1"#,
        r#"clawmcp_call_duration_seconds_count{server="s"} 3"#,
        r#"clawmcp_server_state{server="s",state="ready"} 1"#,
        r#"clawmcp_server_state{server="a\"b",state="ready"} 0"#,
        r#"clawmcp_http_responses_total{status="401"} 1"#,
        "clawmcp_store_up 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} in\n{metrics}");
    }
}

#[test]
fn a_trace_goes_on_to_the_server() {
    let [header, own] =
        ["a", "b"].map(|digit| format!("00-{}-{}-01", digit.repeat(32), digit.repeat(16)));
    let server = HttpMock::start(Script::with_tools(["echo"]));
    let home = home_with(&json!({"s": server.entry()}));
    let hub = start(&home, &[]);
    for (stated, meta, expected) in [
        (&*header, json!({}), json!([header, "k=v"])),
        (&header, json!({"traceparent": own}), json!([own, null])),
        ("nonsense", json!({}), json!([null, null])),
    ] {
        let endpoint = hub.endpoint(TOKEN).with("traceparent", stated).with("tracestate", "k=v");
        let mut client = endpoint.client().stateless(capabilities());
        client.request("tools/call", json!({"name": "s__echo", "_meta": meta}));
        let sent = server.received().into_iter().rfind(|it| it.is("tools/call")).unwrap();
        let names = ["traceparent", "tracestate"];
        assert_eq!(json!(names.map(|name| &sent.message["params"]["_meta"][name])), expected);
        assert_eq!(json!(names.map(|name| sent.header(name))), expected);
    }
}

#[test]
fn a_client_over_its_rate_can_still_cancel_and_costs_no_other() {
    let (home, mock) = playing(&Script::default().tool("hang", [Step::Hang]));
    let (hub, other) =
        (start(&home, &["--rate-limit", "2"]), run(&home, "clients add other").stdout);
    let mut client = capable(hub.endpoint(TOKEN).client());
    let call = client.begin_call("s__hang", json!({}));
    await_sent(&mock, "tools/call", 1);
    let refused = hub.endpoint(TOKEN).send("POST", INITIALIZE);
    assert!((1..=31).contains(&refused.headers["retry-after"].parse::<u32>().unwrap()));
    assert!(refused.status == 429 && refused.text().contains("over its rate limit"));
    client.notify("notifications/cancelled", json!({"requestId": call}));
    await_sent(&mock, "notifications/cancelled", 1);
    assert_eq!(hub.endpoint(other.trim()).send("POST", INITIALIZE).status, 200);
}

#[test]
fn it_serves_https() {
    let ((home, _mock), authority) = (playing(&Script::with_tools(["echo"])), Authority::default());
    let issued = authority.issue();
    home.write("both.pem", issued.certificate_pem + &issued.key_pem);
    let hub = start(&home, &["--tls-cert", "both.pem", "--tls-key", "both.pem"]);
    assert!(hub.url.starts_with("https://"));
    let headers = json!({"authorization": format!("Bearer {TOKEN}")});
    let laptop = home_with(
        &json!({"team": {"url": hub.url, "transport": "streamable-http", "headers": headers}}),
    );
    let mut call = laptop.command();
    call.args(["call", "team", "s__echo"])
        .env("SSL_CERT_FILE", laptop.write("root.pem", authority.root_pem()));
    laptop.finish(&mut call).success();
}

#[cfg(unix)]
#[test]
fn sigterm_waits_for_the_calls_under_way_but_not_for_ever() {
    use clawmcp_testkit::eventually;

    let gate = clawmcp_testkit::mcp::Gate::default();
    let (home, mock) =
        playing(&Script::default().tool("slow", [gate.wait()]).tool("hang", [Step::Hang]));
    let hub = start(&home, &["--drain", "600"]);
    let mut client = capable(hub.endpoint(TOKEN).client());
    let mut listener = hub.endpoint(TOKEN).client().stateless(capabilities());
    let listen = listener.begin("subscriptions/listen", json!({}));
    listener.notification("notifications/subscriptions/acknowledged");
    let call = client.begin_call("s__slow", json!({}));
    await_sent(&mock, "tools/call", 1);
    hub.signal("TERM");
    assert!(listener.result(listen).is_object());
    assert_eq!((hub.readiness().0, &hub.readiness().1["draining"]), (503, &json!(true)));
    eventually("its port to close", || {
        hub.endpoint(TOKEN).try_post(&json!({})).is_none().then_some(())
    });
    gate.open();
    assert_eq!(client.result(call)["structuredContent"]["tool"], "slow");
    assert!(hub.process.succeeds());

    let hub = start(&home, &["--drain", "0"]);
    let mut client = capable(hub.endpoint(TOKEN).client());
    let call = client.begin_call("s__hang", json!({}));
    await_sent(&mock, "tools/call", 2);
    hub.signal("TERM");
    assert!(client.response(call)["error"]["message"].as_str().unwrap().contains("was stopped"));
    assert!(hub.process.succeeds());
}
