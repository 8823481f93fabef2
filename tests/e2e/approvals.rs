//! Calls that wait for a person, and the history.

use std::io::{BufRead, BufReader};
use std::thread;

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::{Client, TestHome, eventually, pluck};
use serde_json::{Value, json};

use crate::hub_client::{FORM, await_sent, capabilities, command, connect, echo, heard, playing};
use crate::oversight_client::{
    await_approval, await_history, error_text, history, refusal, run, waiting, write_rules,
};
use crate::sign_in::Running;

fn asking(flags: &str) -> (TestHome, StdioMock) {
    let (home, mock) = playing(&Script::with_tools(["echo"]).tool("hang", [Step::Hang]));
    run(&home, format!("rules ask s/* {flags}").trim());
    (home, mock)
}

#[test]
fn what_is_shown_runs_once_after_allow_and_never_after_deny() {
    for flags in [&["--client", "me"][..], &["--client", "me", "--shared"]] {
        let (home, mock) = asking("");
        let mut client = connect(&home, flags);
        let arguments = json!({"path": "a\u{202e}b", "password": "hunter2hunter2"});
        let params =
            json!({"name": "s__echo", "arguments": arguments, "_meta": {"progressToken": 7}});
        let call = client.begin("tools/call", params);
        assert_eq!(client.notification("notifications/progress")["progressToken"], 7);
        let (id, shown) = (await_approval(&home), waiting(&home).remove(0));
        assert_eq!([&shown["client"], &shown["server"], &shown["tool"]], ["me", "s", "echo"]);
        assert_eq!(shown["arguments"], r#"{"path":"a\u202eb","password":"***"}"#);
        assert!(mock.messages("tools/call").is_empty() && heard(&client, FORM).is_empty());
        run(&home, &format!("approvals allow {id}"));
        home.run(&["approvals", "deny", &id]).failure("no call waits");
        assert_eq!(client.result(call)["structuredContent"]["arguments"], arguments);

        let call = client.begin_call("s__echo", json!({}));
        run(&home, &format!("approvals deny {}", await_approval(&home)));
        assert!(error_text(&client.result(call)).contains("denied it"));
        assert_eq!(mock.messages("tools/call").len(), 1);
        let records = await_history(&home, &["me echo approved ok", "me echo rejected refused"]);
        assert_eq!([&records[0]["place"], &records[0]["rule"]], ["terminal", "ask s/*"]);
        assert_eq!(records[0]["arguments"], Value::Null);
    }
}

#[test]
fn of_answers_that_race_one_counts() {
    let (home, mock) = asking("");
    let mut client = connect(&home, &[]);
    let call = client.begin_call("s__echo", json!({}));
    let (id, home) = (&await_approval(&home), &home);
    let winners: Vec<_> = thread::scope(|scope| {
        let answering = ["allow", "deny", "allow", "deny"].map(|word| {
            scope
                .spawn(move || (home.run(&["approvals", word, id]).code == Some(0)).then_some(word))
        });
        answering.into_iter().filter_map(|it| it.join().unwrap()).collect()
    });
    let has_run = client.result(call)["isError"] != true;
    assert_eq!(winners, [if has_run { "allow" } else { "deny" }]);
    assert_eq!(mock.messages("tools/call").len(), usize::from(has_run));
}

#[test]
fn no_answer_a_cancel_a_kill_or_a_new_rule_means_no() {
    let (home, mock) = asking("");
    let mut client = connect(&home, &[]);
    let call = client.begin_call("s__echo", json!({}));
    await_approval(&home);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    eventually("its withdrawal", || waiting(&home).is_empty().then_some(()));

    let mut killed = connect(&home, &[]);
    killed.begin_call("s__echo", json!({}));
    let id = await_approval(&home);
    drop(killed);
    home.run(&["approvals", "allow", &id]).failure("no call waits");

    let call = client.begin_call("s__echo", json!({}));
    await_approval(&home);
    run(&home, "rules deny s/echo");
    assert!(error_text(&client.result(call)).contains("denied by the rule"));

    write_rules(&home, "{settings: {askSeconds: 1}, rules: [{action: 'ask', tool: '*'}]}");
    assert!(refusal(&mut client, "s__echo").contains("no answer came within 1s"));
    assert!(mock.messages("tools/call").is_empty());
    let endings =
        ["unanswered cancelled", "unanswered unfinished", "deny refused", "unanswered refused"];
    await_history(
        &home,
        &endings.map(|it| format!("(hub) echo {it}")).each_ref().map(String::as_str),
    );
    let left = std::fs::read_dir(home.path().join(".openclaw/clawmcp/approvals"));
    assert_eq!(left.into_iter().flatten().count(), 0);
}

#[test]
fn an_approved_call_is_in_the_history_even_if_its_process_is_killed() {
    let (home, mock) = asking("");
    let mut client = connect(&home, &[]);
    client.begin_call("s__hang", json!({}));
    run(&home, &format!("approvals allow {}", await_approval(&home)));
    await_sent(&mock, "tools/call", 1);
    drop(client);
    await_history(&home, &["(hub) hang approved unfinished"]);
}

#[test]
fn a_grant_is_for_one_client_and_one_tool_until_it_is_revoked() {
    let (home, _mock) = asking("");
    let mut client = connect(&home, &["--client", "me"]);
    let call = client.begin_call("s__echo", json!({}));
    let id = await_approval(&home);
    run(&home, &format!("approvals allow {id} --for 1h"));
    client.result(call);
    echo(&mut client, "s__echo");
    assert_eq!(pluck(&run(&home, "approvals --json").json()["grants"], "/id"), json!([id]));
    let decision = |flags: &str| {
        run(&home, &format!("rules explain {flags} --json")).json()["decision"].take()
    };
    assert_eq!(
        ["s/echo --client me", "s/hang --client me", "s/echo"].map(decision),
        ["allow", "ask", "ask"]
    );
    run(&home, &format!("approvals revoke {id}"));
    client.begin_call("s__echo", json!({}));
    await_approval(&home);
}

#[test]
fn the_clients_form_answers_only_where_the_rule_says_and_is_withdrawn() {
    let (home, mock) = asking("--form");
    let mut client = connect(&home, &[]);
    for (action, is_error) in [("accept", Value::Null), ("decline", json!(true))] {
        let call = client.begin_call("s__echo", json!({"n": 1}));
        let form = client.answer(FORM, json!({"action": action}));
        assert!(form["message"].as_str().unwrap().contains(r#"s/echo with {"n":1}"#));
        assert_eq!(client.result(call)["isError"], is_error);
    }
    let call = client.begin_call("s__echo", json!({}));
    let form = client.claim(|message| message["method"] == FORM);
    run(&home, &format!("approvals deny {}", await_approval(&home)));
    assert_eq!(client.notification("notifications/cancelled")["requestId"], form["id"]);
    error_text(&client.result(call));

    let mut stateless = Client::spawn(command(&home, &[])).stateless(capabilities());
    let state = stateless.try_call("s__echo", json!({}))["requestState"].take();
    let resumed = json!({"name": "s__echo", "arguments": {"swapped": 1}, "requestState": state, "inputResponses": {"input": {"action": "accept"}}});
    assert_eq!(
        stateless.request("tools/call", resumed)["structuredContent"]["arguments"],
        json!({})
    );
    assert_eq!(mock.messages("tools/call").len(), 2);
}

#[test]
fn a_shell_call_without_a_terminal_waits_and_watch_shows_it() {
    let (home, _mock) = playing(&Script::with_tools(["echo"]).resource("a://b", "the text"));
    run(&home, "rules ask s/*");
    let mut watch = Running::start(&home, &["approvals", "watch", "--json"]);
    let mut shown = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    for (line, tool) in [("call s echo", "echo"), ("read s a://b", "resources_read")] {
        thread::scope(|scope| {
            let calling = scope.spawn(|| run(&home, line));
            let approval: Value = serde_json::from_str(&shown.next().unwrap().unwrap()).unwrap();
            assert_eq!([&approval["client"], &approval["tool"]], ["(shell)", tool]);
            run(&home, &format!("approvals allow {}", approval["id"].as_str().unwrap()));
            calling.join().unwrap();
        });
    }
}

#[test]
fn the_history_is_filtered_followed_and_keeps_arguments_only_if_told() {
    let (home, _mock) =
        playing(&Script::with_tools(["a"]).tool("b", [Step::Error(1, "no".into())]));
    run(&home, "call s a --client one --args {\"n\":1}");
    let mut follow = Running::start(&home, &["history", "-f", "--json", "--tool", "a"]);
    let mut followed = BufReader::new(follow.0.stdout.take().unwrap()).lines();
    assert!(followed.next().unwrap().unwrap().contains(r#""requestBytes":7"#));
    run(&home, "history --keep-arguments on");
    home.run(&["call", "s", "b", "--client", "two"]).failure("no");
    run(&home, "call s a --args {\"api_key\":\"abcdefgh12345678\"}");
    assert!(followed.next().unwrap().unwrap().contains(r#"{\"api_key\":\"***\"}"#));

    await_history(&home, &["one a allow ok", "two b allow failed", "(shell) a allow ok"]);
    let flags = ["--client TWO", "--tool a --since 1h", "--server t", "--since 2999-01-01", "-n 1"];
    assert_eq!(flags.map(|flags| history(&home, flags).len()), [1, 2, 0, 0, 1]);
    run(&home, "history --keep-days 0");
    run(&home, "call s a");
    assert_eq!(history(&home, "").len(), 3);
}

#[test]
fn the_next_round_of_an_approved_call_is_not_asked_about_again() {
    let more = json!({"resultType": "input_required", "requestState": "one", "inputRequests": {}});
    let (home, mock) = playing(&Script::default().tool("ask", [Step::Result(more)]));
    run(&home, "rules ask s/*");
    let mut client = Client::spawn(command(&home, &[])).stateless(capabilities());
    let first = client.begin_call("s__ask", json!({"n": 1}));
    run(&home, &format!("approvals allow {}", await_approval(&home)));
    assert_eq!(client.result(first)["requestState"], "one");
    let round = |n| json!({"name": "s__ask", "arguments": {"n": n}, "requestState": "one"});
    client.request("tools/call", round(1));
    client.begin("tools/call", round(2));
    await_approval(&home);
    client.finish();
    assert_eq!((mock.messages("tools/call").len(), waiting(&home).len()), (2, 0));
}
