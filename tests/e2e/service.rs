//! The `service` command, and how long the service and its servers live.

use std::thread;

use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use clawmcp_testkit::{eventually, pluck};
use serde_json::{Value, json};

use crate::hub_client::{await_tools, connect, echo, home_with, playing, tools};
use crate::service_client::{await_end, command_in, status};
use crate::sign_in::Running;

#[test]
fn it_starts_reports_restarts_and_stops() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    assert_eq!((&status(&home)["running"], &status(&home)["pid"]), (&json!(false), &Value::Null));
    assert!(home.run(&["service", "stop"]).success().mentions("not running"));
    assert!(home.run(&["service", "start"]).success().mentions("Started"));
    assert!(home.run(&["service", "start"]).success().mentions("already"));
    home.run(&["service", "run"]).failure("running already");

    let mut client = connect(&home, &["--shared"]);
    echo(&mut client, "s__echo");
    let before = status(&home);
    let instance = &before["instances"][0];
    assert_eq!(
        [&instance["server"], &instance["state"], &instance["share"]],
        ["s", "ready", "project"]
    );
    assert_eq!(instance["directory"], "[HOME]");
    assert_eq!(instance["pid"], mock.starts()[0].pid);
    assert_eq!(pluck(&instance["clients"], "/pid"), json!([client.pid()]));
    assert_eq!(instance["memoryBytes"].as_u64().is_some_and(|bytes| bytes > 0), cfg!(unix));
    assert!(home.run(&["service", "status"]).success().mentions("with 1 server and 1 client"));

    home.run(&["service", "restart"]).success();
    echo(&mut client, "s__echo");
    assert_ne!(status(&home)["pid"], before["pid"]);
    home.run(&["service", "stop"]).success();
    assert_eq!((status(&home)["running"].take(), mock.running()), (json!(false), 0));
    assert!(!mock.has_overlapped());
}

#[test]
fn nothing_uses_it_unasked() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    home.run(&["call", "s", "echo"]).success();
    echo(&mut connect(&home, &[]), "s__echo");
    assert_eq!(mock.starts().len(), 2);
    assert!(!home.path().join(".openclaw/clawmcp/service").exists());
}

#[test]
fn fifty_clients_that_start_together_start_one() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    let join = || {
        let mut client = connect(&home, &["--shared"]);
        echo(&mut client, "s__echo");
        client
    };
    let _clients: Vec<_> = thread::scope(|scope| {
        let joining: Vec<_> = (0..50).map(|_| scope.spawn(join)).collect();
        joining.into_iter().map(|it| it.join().unwrap()).collect()
    });
    assert_eq!(status(&home)["instances"][0]["clients"].as_array().unwrap().len(), 50);
    assert_eq!(mock.starts().len(), 1);
}

#[test]
fn one_that_started_itself_ends_after_its_last_server() {
    let (mock, home) = (StdioMock::new(&Script::with_tools(["echo"])), crate::home());
    let config = json!({"mcp": {"sessionIdleTtlMs": 300, "servers": {"s": mock.entry()}}});
    home.write_config(config.to_string());
    home.run(&["call", "s", "echo", "--shared"]).success();
    await_end(&home);
    assert_eq!((mock.starts().len(), mock.running()), (1, 0));
}

#[test]
fn it_ends_when_its_state_directory_is_removed() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    let service = Running::start(&home, &["service", "run"]);
    eventually("the service", || (status(&home)["pid"] == service.0.id()).then_some(()));
    home.run(&["call", "s", "echo", "--shared"]).success();
    if cfg!(unix) {
        std::fs::remove_dir_all(home.path().join(".openclaw/clawmcp/service")).unwrap();
    } else {
        home.run(&["service", "stop"]).success();
    }
    assert!(service.succeeds());
    assert_eq!(mock.running(), 0);
}

#[test]
fn an_edit_and_a_reload_restart_a_server_once_for_all() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    let mut clients = [(); 3].map(|()| connect(&home, &["--shared"]));
    for client in &mut clients {
        assert_eq!(tools(client), ["s__echo"]);
    }
    mock.rewrite(&Script::with_tools(["edited"]));
    home.run(&["configure", "s", "--timeout", "50"]).success();
    for client in &mut clients {
        await_tools(client, &["s__edited"]);
    }
    mock.rewrite(&Script::with_tools(["reloaded"]));
    home.run(&["reload", "s"]).success();
    for client in &mut clients {
        await_tools(client, &["s__reloaded"]);
    }
    assert_eq!((mock.starts().len(), mock.running(), mock.has_overlapped()), (3, 1, false));
}

#[test]
fn reloads_that_run_together_are_all_announced() {
    let names: Vec<_> = (0..12).map(|number| format!("s{number}")).collect();
    let home = home_with(&names.iter().map(|name| (name, json!({"command": "x"}))).collect());
    let reloads: Vec<_> = names.iter().map(|it| Running::start(&home, &["reload", it])).collect();
    assert!(reloads.into_iter().all(Running::succeeds));
    let announced: Value =
        serde_json::from_str(&home.read(".openclaw/clawmcp/reload.json")).unwrap();
    assert_eq!(announced["servers"].as_object().unwrap().len(), names.len());
}

#[test]
fn a_reload_during_a_call_lists_the_next_process() {
    let (home, mock) = playing(&Script::default().tool("slow", [Step::Hang]));
    let mut client = connect(&home, &["--shared"]);
    assert_eq!(tools(&mut client), ["s__slow"]);
    let call = client.begin_call("s__slow", json!({}));
    crate::hub_client::await_sent(&mock, "tools/call", 1);
    mock.rewrite(&Script::with_tools(["reloaded"]));
    home.run(&["reload", "s"]).success();
    // The call never ends, so the old process has the whole of its wait to be asked in.
    await_tools(&mut client, &["s__reloaded"]);
    assert_eq!(client.result(call)["isError"], true);
}

#[test]
fn it_stops_in_order_while_a_call_waits_for_a_server_that_is_starting() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    home.write_servers(&json!({"s": crate::service_client::sharing(&mock, "client")}));
    let service = Running::start(&home, &["service", "run"]);
    eventually("the service", || (status(&home)["running"] == true).then_some(()));
    mock.rewrite(&Script::with_tools(["echo"]).on("initialize", [Step::Hang]));
    let mut client = connect(&home, &["--shared"]);
    client.begin_call("s__echo", json!({}));
    crate::hub_client::await_sent(&mock, "initialize", 1);
    home.run(&["service", "stop"]).success();
    assert!(service.succeeds());
}

#[test]
fn a_server_without_a_client_follows_the_config_too() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    let call = || home.run(&["call", "s", "echo", "--shared"]).success();
    call();
    home.run(&["reload"]).success();
    call();
    home.run(&["configure", "s", "--timeout", "50"]).success();
    call();
    assert_eq!((mock.starts().len(), mock.has_overlapped()), (3, false));
    home.run(&["remove", "s"]).success();
    eventually("its end", || (mock.running() == 0).then_some(()));
}

#[test]
fn failures_are_told_as_without_it() {
    let dying = json!({"command": "clawmcp-no-such-program"});
    let home = home_with(&json!({"gone": dying}));
    let [direct, shared] = [&[][..], &["--shared"]].map(|flag| {
        let hub = home.run(&[&["hub", "--server", "gonne"], flag].concat());
        (home.run(&[&["call", "gone", "x"], flag].concat()).stderr, hub.stderr, hub.code)
    });
    assert!(direct.0.contains("was not found") && direct.1.contains("did you mean `gone`"));
    assert_eq!(shared, direct);
    home.run(&["call", "http://127.0.0.1:1/mcp", "--shared"]).failure("needs a saved server");
}

#[cfg(unix)]
#[test]
fn its_socket_is_private_however_long_the_path() {
    use std::os::unix::fs::PermissionsExt;

    let (home, mock) = playing(&Script::with_tools(["echo"]));
    home.run(&["service", "start"]).success();
    for (name, expected) in [("", 0o700), ("socket", 0o600)] {
        let path = home.path().join(".openclaw/clawmcp/service").join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, expected);
    }

    let state = home.path().join("deep".repeat(40));
    home.write(state.join("openclaw.json"), home.read_config());
    let command = |args| {
        let mut command = command_in(&home, "", args);
        command.env("OPENCLAW_STATE_DIR", &state);
        command
    };
    echo(&mut clawmcp_testkit::Client::start(command(&["hub", "--shared"])), "s__echo");
    assert!(home.finish(&mut command(&["service", "stop"])).mentions("Stopped"));
    assert_eq!((mock.starts().len(), mock.running()), (1, 0));
}

#[test]
fn a_service_that_cannot_start_says_why() {
    let home = home_with(&json!({}));
    std::fs::create_dir_all(home.path().join(".openclaw/clawmcp/service/running.lock")).unwrap();
    let outcome = home.run(&["hub", "--shared"]).failure("running.lock");
    assert_eq!(outcome.stderr.matches("could not be started").count(), 1, "{outcome}");
}

#[test]
fn a_new_copy_waits_for_the_one_that_it_replaces() {
    let mock = StdioMock::new(&Script::with_tools(["echo"]));
    let mut entry = mock.entry();
    entry["env"] = json!({"KEY": "${KEY}"});
    let home = home_with(&json!({"s": entry}));
    let call = |name| {
        home.finish(&mut command_in(&home, "a", &["call", name, "echo", "--shared"])).success();
    };
    call("s");
    home.write("a/.env", "KEY=new");
    call("s");
    home.write_servers(&json!({"renamed": entry}));
    call("renamed");
    home.run(&["configure", "renamed", "--share", "client"]).success();
    call("renamed");
    assert_eq!((mock.starts().len(), mock.running(), mock.has_overlapped()), (4, 1, false));
}

#[cfg(unix)]
#[test]
fn a_directory_that_is_made_anew_gets_a_new_copy() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    for _ in 0..2 {
        home.finish(&mut command_in(&home, "a", &["call", "s", "echo", "--shared"])).success();
        std::fs::remove_dir(home.path().join("a")).unwrap();
    }
    assert_eq!(mock.starts().len(), 2);
}

#[test]
fn a_client_that_does_not_follow_a_change_holds_up_no_other() {
    let mock = StdioMock::new(&Script::with_tools(["echo"]));
    let mut entry = mock.entry();
    entry["env"] = json!({"KEY": "${KEY}"});
    let home = home_with(&json!({"s": entry}));
    home.write(".openclaw/.env", "KEY=1");
    let mut own = command_in(&home, "", &["hub", "--shared"]);
    own.env("KEY", "1");
    let mut clients = [connect(&home, &["--shared"]), clawmcp_testkit::Client::start(own)];
    for client in &mut clients {
        echo(client, "s__echo");
    }
    home.write(".openclaw/.env", "KEY=2");
    eventually("a second copy", || {
        echo(&mut clients[0], "s__echo");
        (mock.running() == 2).then_some(())
    });
    echo(&mut clients[1], "s__echo");
    assert_eq!(mock.starts().len(), 2);
}
