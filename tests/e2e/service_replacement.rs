//! A service that hangs, or that has another version, is replaced.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use clawmcp_testkit::Client;
use clawmcp_testkit::mcp::{Script, Step};
use serde_json::{Value, json};

use crate::hub_client::{await_sent, echo, playing};
use crate::service_client::{signal, status};

const SOCKET: &str = ".openclaw/clawmcp/service/socket";

#[test]
fn a_handshake_under_way_is_carried_over() {
    let (home, mock) = playing(&Script::with_tools(["echo"]).on("initialize", [Step::Hang]));
    let mut command = home.command();
    command.args(["connect", "s", "--shared"]);
    let mut client = Client::spawn(command);
    let greeting = client.begin("initialize", json!({"protocolVersion": "2025-11-25"}));
    await_sent(&mock, "initialize", 1);
    mock.rewrite(&Script::with_tools(["echo"]));
    signal(&home, "-KILL");
    assert!(client.result(greeting)["capabilities"]["tools"].is_object());
    echo(&mut client, "echo");
}

#[test]
fn stop_ends_a_service_that_hangs() {
    let (home, mock) = playing(&Script::with_tools(["echo"]));
    home.run(&["call", "s", "echo", "--shared"]).success();
    signal(&home, "-STOP");
    home.run(&["service", "stop"]).success();
    assert_eq!((status(&home)["running"].take(), mock.running()), (json!(false), 0));
}

#[test]
fn it_tells_a_newer_client_that_it_is_older() {
    let home = crate::home();
    home.run(&["service", "start"]).success();
    let answer = |version: &str| {
        let mut socket = UnixStream::connect(home.path().join(SOCKET)).unwrap();
        writeln!(socket, "{}", json!({"version": version, "wish": {"greet": {"stay": false}}}))
            .unwrap();
        BufReader::new(socket).lines().next().unwrap().unwrap()
    };
    assert_eq!([answer("0.0.9"), answer("10.0.0")], [r#""welcome""#, r#""outdated""#]);
}

#[test]
fn an_older_one_is_replaced() {
    let (home, _mock) = playing(&Script::with_tools(["echo"]));
    home.write(".openclaw/clawmcp/service/start.log", "");
    let listener = UnixListener::bind(home.path().join(SOCKET)).unwrap();
    let older = std::thread::spawn(move || {
        loop {
            let (mut socket, _) = listener.accept().unwrap();
            let hello = BufReader::new(&socket).lines().next().unwrap().unwrap();
            if serde_json::from_str::<Value>(&hello).unwrap()["wish"] == "stop" {
                return drop(listener);
            }
            writeln!(socket, r#""outdated""#).unwrap();
        }
    });
    home.run(&["call", "s", "echo", "--shared"]).success();
    older.join().unwrap();
    assert_eq!(status(&home)["version"], env!("CARGO_PKG_VERSION"));
}
