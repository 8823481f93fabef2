//! While the database is away, and when it is back.

use clawmcp_testkit::eventually;
use clawmcp_testkit::mcp::{Mock, Script, StdioMock};
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::postgres::PASSWORD;
use serde_json::json;

use super::Team;
use crate::hub_client::{INITIALIZE, capabilities, capable, echo};
use crate::oversight_client::{await_approval, await_history, refusal, run};
use crate::sign_in::sign_in;

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn known_clients_go_on_under_the_last_rules_and_their_history_is_written_afterwards() {
    let (team, mock) = Team::playing(&Script::with_tools(["echo", "denied", "granted", "asked"]));
    for rule in ["deny s/denied", "ask s/granted", "ask s/asked"] {
        run(&team.home, &format!("rules {rule}"));
    }
    let mut client = capable(team.endpoint.client());
    let call = client.begin_call("s__granted", json!({}));
    run(&team.home, &format!("approvals allow {} --for 1h", await_approval(&team.home)));
    client.result(call);
    let (held, approval) = (client.begin_call("s__asked", json!({})), await_approval(&team.home));

    team.postgres.crash();
    team.await_store("away");
    let (status, readiness) = team.replicas[0].0.readiness();
    assert!(status == 200 && readiness["graceSecondsLeft"].as_u64().unwrap() > 800, "{readiness}");
    assert!(team.replicas[0].0.metrics().contains("clawmcp_store_up 0"));
    team.route_to(1);
    echo(&mut client, "s__echo");
    assert!(refusal(&mut client, "s__denied").contains("deny s/denied"));
    assert!(refusal(&mut client, "s__granted").contains("needs approval and a record"));
    assert_eq!(team.replicas[1].0.endpoint("unknown").send("POST", INITIALIZE).status, 503);
    for line in ["rules deny s/echo", "approvals", "history", "hub --http 0", "call s echo"] {
        let outcome =
            team.home.run(&line.split(' ').collect::<Vec<_>>()).failure("/postgres cannot be used");
        assert!(!outcome.mentions(PASSWORD));
    }
    assert_eq!(mock.messages("tools/call").len(), 2);

    team.postgres.resume();
    team.await_store("ok");
    run(&team.home, &format!("approvals allow {approval}"));
    assert_eq!(client.result(held)["structuredContent"]["tool"], "asked");
    echo(&mut client, "s__granted");
    await_history(
        &team.home,
        &[
            "me granted approved ok",
            "me asked approved ok",
            "me echo allow ok",
            "me denied deny refused",
            "me granted unanswered refused",
            "me granted allow ok",
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn after_the_grace_nobody_is_let_in() {
    let mock = StdioMock::new(&Script::with_tools(["echo"]));
    let team = Team::serving(&mock.entry(), &[("CLAWMCP_STORE_GRACE", "1s")]);
    let (mut client, mut on_stdio) =
        (capable(team.endpoint.client()), team.replicas[0].1.client(&["hub"]));
    team.postgres.crash();
    eventually("the end of the grace", || (team.replicas[0].0.readiness().0 == 503).then_some(()));
    assert_eq!(team.endpoint.send("POST", INITIALIZE).status, 503);
    eventually("a refusal", || {
        on_stdio
            .text("s__echo", json!({}))
            .contains("until clawmcp can use its database")
            .then_some(())
    });
    team.postgres.resume();
    team.await_store("ok");
    echo(&mut client, "s__echo");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask team`"]
fn a_refresh_token_is_spent_once_even_if_the_database_restarts_meanwhile() {
    let mock = OAuthMock::start();
    let team = Team::serving(&mock.entry(), &[]);
    let refreshes = || mock.token_requests("refresh_token").len();
    sign_in(&team.home, &mock);
    let mut client = team.endpoint.client().stateless(capabilities());
    for replica in [1, 0] {
        team.route_to(replica);
        eventually("the sign-in", || {
            client.try_call("s__a", json!({}))["structuredContent"].is_object().then_some(())
        });
    }

    mock.hold_tokens(true);
    mock.expire_access_tokens();
    let call = client.begin_call("s__a", json!({}));
    eventually("a refresh", || (refreshes() == 1).then_some(()));
    team.postgres.crash();
    team.await_store("away");
    mock.hold_tokens(false);
    assert!(client.result(call)["structuredContent"].is_object());
    // The one that has the new token cannot store it before the other has tried to renew.
    team.replicas[0].0.signal("STOP");
    team.postgres.resume();
    eventually("the store", || (team.replicas[1].0.readiness().1["store"] == "ok").then_some(()));
    team.route_to(1);
    let sent = mock.received().len();
    let call = client.begin_call("s__a", json!({}));
    eventually("its old token", || (mock.received().len() > sent).then_some(()));
    team.replicas[0].0.signal("CONT");
    assert!(client.result(call)["structuredContent"].is_object());
    assert_eq!(refreshes(), 1);

    mock.expire_access_tokens();
    echo(&mut client, "s__a");
}
