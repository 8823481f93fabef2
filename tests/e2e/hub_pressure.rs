//! A hub among peers that flood it or do not read, and files that change under it.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use clawmcp_testkit::eventually;
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step, Stream};
use serde_json::{Value, json};

use crate::hub_client::{
    HttpHub, TOOLS_CHANGED, TextHub, await_sent, await_tools, command, connect, echo, home_with,
    member, playing, tools,
};

const PING: &str = r#"{"jsonrpc":"2.0","id":7,"method":"ping"}"#;

#[test]
fn a_flood_from_one_server_stops_neither_calls_to_another_nor_the_exit() {
    let note = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;
    for (stream, line) in
        [(Stream::Stderr, "text"), (Stream::Stdout, "text"), (Stream::Stdout, note)]
    {
        let flood = Step::Flood(stream, format!("{line}\n"));
        let loud = StdioMock::new(&Script::default().tool("flood", [flood, Step::Hang]));
        let home = home_with(&json!({"loud": loud.entry(), "quiet": mcp::entry(&["a"])}));
        let mut client = connect(&home, &[]);
        let flooding = client.begin_call("loud__flood", json!({}));
        await_sent(&loud, "tools/call", 1);
        for _ in 0..20 {
            echo(&mut client, "quiet__a");
        }
        client.notify("notifications/cancelled", json!({"requestId": flooding}));
        assert!(client.finish().0.success());
        assert_eq!(loud.running(), 0);
    }
}

#[test]
fn verbose_lines_of_a_call_are_whole_and_come_before_its_end() {
    let line = "x ".repeat(100) + "end";
    let steps = [Step::Stderr(format!("{line}\n"), 20), Step::Exit(1)];
    let (home, _mock) = playing(&Script::default().tool("a", steps));
    for (flags, end) in [(&["-v"][..], "error:"), (&["-v", "--json"], "\"ok\": false")] {
        let both = File::create(home.write("output", "")).unwrap();
        let mut call = home.command();
        call.args(["call", "s", "a"]).args(flags).stdout(both.try_clone().unwrap()).stderr(both);
        assert_eq!(call.status().unwrap().code(), Some(1));
        let output = home.read("output");
        let (before, _) = output.split_once(end).unwrap();
        assert_eq!(before.lines().filter(|logged| logged.contains(&line)).count(), 20, "{output}");
    }
}

#[test]
fn a_client_that_does_not_read_is_kept_one_of_each_notification() {
    let grow =
        |script: Script, n| script.tool(&format!("grow{n}"), [Step::AddTool(format!("t{n}"))]);
    let hello = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {"listChanged": true}, "resources": {"subscribe": true}},
        "serverInfo": {"name": "mock", "version": "1"},
    });
    let mark = json!({"uri": "s://mark"});
    let script = (0..5)
        .fold(Script::default(), grow)
        .resource("s://mark", "")
        .on("initialize", [Step::Result(hello)])
        .on("resources/subscribe", [Step::Result(json!({}))])
        .tool("mark", [Step::Notify("notifications/resources/updated".into(), mark.clone())]);
    let (home, _mock) = playing(&script);
    let hub = HttpHub::start(&home, &[]);
    let (absent, mut present) = (hub.session(), hub.connect());
    for (method, params) in [("tools/list", json!({})), ("resources/subscribe", mark)] {
        let request = json!({"jsonrpc": "2.0", "id": 2, "method": method, "params": params});
        assert!(absent.send("POST", &request.to_string()).text().contains("result"));
    }
    let before = tools(&mut present).len();
    for n in 0..5 {
        echo(&mut present, &format!("s__grow{n}"));
        present.notification(TOOLS_CHANGED);
        eventually("the new tool", || (tools(&mut present).len() > before + n).then_some(()));
    }

    let standing = absent.send("GET", "").messages();
    // The update marks the end of what was kept.
    echo(&mut present, "s__mark");
    let kept: Vec<_> = standing.take_while(|message| !message.contains("s://mark")).collect();
    let changes = kept.iter().filter(|message| message.contains(TOOLS_CHANGED)).count();
    // The last change may be announced just after the stream has opened.
    assert!(matches!(changes, 1 | 2), "{kept:?}");
}

#[test]
fn a_batch_holds_no_more_answers_than_a_client_may_leave_unread() {
    let result = json!({"content": [{"type": "text", "text": "x".repeat(1 << 20)}]});
    let (home, _mock) = playing(&Script::default().tool("large", [Step::Result(result)]));
    let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "s__large"}});
    let mut hub = TextHub::spawn(&mut command(&home, &[])).initialized();
    hub.send(&(0..70).map(call).collect::<Value>().to_string());
    let answers = std::iter::repeat_with(|| hub.next_line()).find(|line| line.starts_with('['));
    assert_eq!(answers.unwrap().matches("its answer is dropped").count(), 70 - 64);
}

/// Requests with the id 7 that cannot be read.
fn unreadable() -> [String; 2] {
    let with = |value: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":7,"method":"ping","params":{{"x":{value}}}}}"#)
    };
    [with("NaN"), with(&format!("\"{}\"", "x".repeat(64 << 20)))]
}

#[track_caller]
fn assert_refused_by_id(response: &str) {
    assert!(member(response, "error").is_some(), "{response}");
    assert_eq!(member(response, "id"), Some("7"), "{response}");
}

#[test]
fn a_refusal_on_stdio_carries_the_requests_id() {
    let home = crate::home();
    let mut hub = TextHub::spawn(&mut command(&home, &[])).initialized();
    for request in unreadable() {
        assert_refused_by_id(&hub.ask(&request)[0]);
    }
    assert_eq!(member(&hub.ask(PING)[0], "result"), Some("{}"));
}

#[test]
fn a_refusal_on_http_carries_the_requests_id() {
    let home = crate::home();
    let hub = HttpHub::start(&home, &[]);
    let (session, [malformed, too_large]) = (hub.session(), unreadable());
    for (endpoint, body, status) in [
        (&hub.endpoint, PING, 400),
        (&session.with("mcp-session-id", "ended"), PING, 404),
        (&session.with("mcp-protocol-version", "1999-01-01"), PING, 400),
        (&session, &malformed, 400),
        (&session, &too_large, 413),
    ] {
        let response = endpoint.send("POST", body);
        assert_eq!(response.status, status);
        assert_refused_by_id(&response.messages().next().unwrap());
    }
}

fn servers(tool: &str) -> Value {
    json!({"s": mcp::entry(&[tool])})
}

fn config(tool: &str) -> Value {
    json!({"mcp": {"servers": servers(tool)}})
}

/// Gives every file the same time of change, as Nix and some copying tools do.
fn write_backdated(path: &Path, content: &Value) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
    let time = SystemTime::UNIX_EPOCH + Duration::from_hours(24);
    File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_noticed() {
    let home = crate::home();
    write_backdated(&home.config_path(), &config("one"));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__one"]);
    write_backdated(&home.config_path(), &config("two"));
    await_tools(&mut client, &["s__two"]);
}

#[test]
fn the_env_file_of_the_working_directory_is_followed() {
    let home = home_with(&servers("${TOOL}"));
    home.write(".env", "TOOL=first\n");
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__first"]);
    home.write(".env", "TOOL=second\n");
    await_tools(&mut client, &["s__second"]);
}

#[test]
fn a_config_that_is_briefly_empty_or_missing_changes_nothing() {
    let (home, mock) = playing(&Script::with_tools(["a"]));
    let mut client = connect(&home, &[]);
    assert_eq!(tools(&mut client), ["s__a"]);
    let mut assert_unchanged = || {
        // Any other edit counts within a second.
        let end = Instant::now() + Duration::from_millis(1500);
        eventually("an edit's time to pass", || {
            assert_eq!(tools(&mut client), ["s__a"]);
            echo(&mut client, "s__a");
            (Instant::now() > end).then_some(())
        });
    };
    home.write_config("");
    assert_unchanged();
    fs::remove_file(home.config_path()).unwrap();
    assert_unchanged();

    home.write_servers(&json!({"s": mock.entry(), "t": mcp::entry(&["b"])}));
    await_tools(&mut client, &["s__a", "t__b"]);
    assert_eq!(mock.starts().len(), 1);
}

#[cfg(unix)]
mod unix {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpStream;
    use std::process::Stdio;
    use std::thread;

    use clawmcp_testkit::http::Endpoint;
    use clawmcp_testkit::mcp::Gate;
    use clawmcp_testkit::{Client, Running, TestHome};
    use rustix::process::{Pid, Signal, kill_process};

    use super::*;
    use crate::hub_client::{INITIALIZE, TOKEN, await_log, capable, limited};

    fn signal(pid: u32, signal: Signal) {
        kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
    }

    #[test]
    fn a_standard_error_that_nobody_reads_stops_neither_calls_nor_the_exit() {
        let script = Script::default().tool("a", [Step::Stderr("a line to log\n".into(), 1)]);
        let call = r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"s__a"}}"#;
        for is_signalled in [false, true] {
            let (home, mock) = playing(&script);
            let (_unread, stderr) = std::io::pipe().unwrap();
            let mut filler = stderr.try_clone().unwrap();
            thread::spawn(move || while filler.write_all(&[b'\n'; 4096]).is_ok() {});
            let mut hub = TextHub::spawn(command(&home, &["-v"]).stderr(stderr)).initialized();
            for _ in 0..2 {
                assert!(hub.ask(call).concat().contains("structuredContent"));
                await_log(&home, "a line to log");
            }
            if is_signalled {
                signal(hub.process.0.id(), Signal::TERM);
            } else {
                drop(hub.process.0.stdin.take());
            }
            assert!(hub.process.succeeds());
            assert_eq!(mock.running(), 0);
        }
    }

    #[test]
    fn calls_that_were_answered_while_the_hub_was_suspended_do_not_time_out() {
        let (gate, timeout) = (Gate::default(), Duration::from_secs(2));
        let mock = StdioMock::new(&Script::default().tool("a", [gate.wait()]));
        let entry = mock.entry_with(json!({"requestTimeoutMs": timeout.as_millis()}));
        let home = home_with(&json!({"s": entry}));
        let mut client = connect(&home, &[]);
        let calls = [(); 8].map(|()| client.begin_call("s__a", json!({})));
        await_sent(&mock, "tools/call", calls.len());

        signal(client.pid(), Signal::STOP);
        gate.open();
        // The time that passes is the fault itself.
        thread::sleep(timeout + Duration::from_millis(200));
        signal(client.pid(), Signal::CONT);
        for call in calls {
            let result = client.result(call);
            assert_eq!(result["structuredContent"]["tool"], "a", "{result}");
        }
        assert_eq!(mock.starts().len(), 1);
    }

    #[test]
    fn the_soft_limit_on_descriptors_is_raised_to_the_hard_one() {
        let report = r#"ulimit -S -n > limit; exec "$0" a"#;
        let home =
            home_with(&json!({"s": {"command": "sh", "args": ["-c", report, mcp::program()]}}));
        let hub = limited(&home, "ulimit -S -n 256 && ulimit -H -n 1000", &[]);
        echo(&mut capable(Client::spawn(hub)), "s__a");
        assert_eq!(home.read("limit").trim(), "1000");
    }

    #[test]
    fn connections_that_never_send_a_request_do_not_keep_clients_out() {
        let home = crate::home();
        home.write("token", TOKEN);
        let flags = ["--http", "127.0.0.1:0", "--token-file", "token"];
        let mut hub = limited(&home, "ulimit -n 64", &flags);
        let mut hub = Running(hub.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let url = BufReader::new(hub.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let address = url.split('/').nth(2).unwrap();
        let _silent = [(); 64].map(|()| TcpStream::connect(address).unwrap());

        let endpoint = Endpoint::new(&url).with("authorization", &format!("Bearer {TOKEN}"));
        let stream = endpoint.post(&serde_json::from_str(INITIALIZE).unwrap());
        stream.set_read_timeout(Some(Duration::from_secs(45))).unwrap();
        let status = BufReader::new(stream).lines().next().unwrap().unwrap();
        assert!(status.contains(" 200 "), "{status}");
    }

    /// Points the link `name`, in the config's directory, at one file and then at another.
    fn assert_link_is_followed(home: &TestHome, name: &str, content: fn(&str) -> Value) {
        let beside = |name: &str| home.config_path().with_file_name(name);
        let point_at = |tool: &str| {
            let target = beside(&format!("{tool}.json"));
            write_backdated(&target, &content(tool));
            std::os::unix::fs::symlink(target, beside("link")).unwrap();
            fs::rename(beside("link"), beside(name)).unwrap();
        };
        point_at("one");
        let mut client = connect(home, &[]);
        assert_eq!(tools(&mut client), ["s__one"]);
        point_at("two");
        await_tools(&mut client, &["s__two"]);
    }

    #[test]
    fn a_config_whose_link_is_pointed_elsewhere_is_noticed() {
        assert_link_is_followed(&crate::home(), "openclaw.json", config);
    }

    #[test]
    fn an_include_whose_link_is_pointed_elsewhere_is_noticed() {
        let home = home_with(&json!({"$include": "./servers.json"}));
        assert_link_is_followed(&home, "servers.json", servers);
    }
}
