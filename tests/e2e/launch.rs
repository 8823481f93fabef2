//! "Open app" on a hub client's messages, and the listener behind it.
#![expect(clippy::unwrap_used, reason = "a helper that fails fails its test")]

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use clawmcp_testkit::Running;
use clawmcp_testkit::gateway::{Fault, TOKEN};
use clawmcp_testkit::http::{Endpoint, crawl};
use clawmcp_testkit::mcp::{Mock, Script, StdioMock, Step};
use serde_json::{Value, json};

use crate::hub_client;
use crate::serve_client::{Client, DIRECT, Scene, TOPIC, pluck};

const LAUNCH: [&str; 2] = ["--launch-origin", "https://open.example.test"];
const SANDBOX: [&str; 2] = ["--sandbox-origin", "https://sandbox.example.test"];
const BUTTON: &str = "/params/presentation/blocks/0/buttons/0";

/// A console whose server `s` has the Apps `show` and `fail`.
struct Stage {
    scene: Scene,
    /// What it said on standard error as it started.
    said: String,
    _process: Running,
    _server: StdioMock,
}

impl Stage {
    fn new() -> Self {
        Self::with(&[LAUNCH, SANDBOX].concat())
    }

    fn with(flags: &[&str]) -> Self {
        let failure = Step::Result(json!({"content": [], "isError": true}));
        let mut script = Script::with_tools(["show"]).tool("fail", [failure]);
        for tool in &mut script.tools {
            tool["_meta"] = json!({"ui": {"resourceUri": "ui://s/app"}});
        }
        let (scene, server) = (Scene::new(), StdioMock::new(&script));
        configure(&scene, &json!({"s": server.entry()}));
        let mut command = scene.home.command();
        command.args(arguments(flags)).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = Running(command.spawn().unwrap());
        let lines = BufReader::new(process.0.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let said = lines.take_while(|line| !line.contains("works once")).collect();
        Self { scene, said, _process: process, _server: server }
    }

    fn client(&self) -> Client {
        hub_client::connect(&self.scene.home, &["--shared"])
    }

    fn client_with_a_view(&self) -> Client {
        let mut client = self.client();
        client.try_call("s__show", json!({}));
        client
    }

    fn at(&self, path: &str) -> Endpoint {
        Endpoint::new(&format!("http://{}{path}", self.said.rsplit(' ').next().unwrap()))
    }

    fn texts(&self) -> Value {
        pluck(&self.scene.gateway.requests("send").into(), "/message")
    }

    fn actions(&self) -> Vec<Value> {
        self.scene.gateway.requests("message.action")
    }
}

fn configure(scene: &Scene, servers: &Value) {
    let gateway = json!({"port": scene.gateway.port(), "auth": {"token": TOKEN}});
    let mcp = json!({"servers": servers, "apps": {"enabled": true}});
    scene.home.write_config(json!({"gateway": gateway, "mcp": mcp}).to_string());
}

fn arguments<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&["console", "--port", "0", "--no-open", "--conversations"], flags].concat()
}

fn hello(key: &str) -> Value {
    json!({"session_key": key, "text": "hi"})
}

fn ticket_in(text: &Value) -> &str {
    text.as_str().unwrap().split_once("https://open.example.test/#").unwrap().1
}

#[test]
fn only_the_first_message_of_the_client_that_opened_the_view_gets_the_action() {
    let stage = Stage::new();
    let (mut opener, mut other) = (stage.client_with_a_view(), stage.client());
    other.try_call("s__fail", json!({}));
    other.call("messages_send", hello(DIRECT));
    opener.assert_fails("messages_send", hello("nowhere"), "not found");
    let sent = opener.call("messages_send", hello(DIRECT));
    assert_eq!(sent["open_app"], "button");
    opener.call("messages_send", hello(DIRECT));
    assert_eq!(stage.texts(), json!(["hi", "hi"]));
    let [action] = &stage.actions()[..] else { panic!("{:?}", stage.actions()) };
    let button = action.pointer(BUTTON).unwrap();
    assert_eq!(action["params"]["message"], "hi");
    assert_eq!([&button["label"], &button["action"]["type"]], ["Open app", "web-app"]);
    let proof = json!({"ticket": ticket_in(&button["action"]["url"])});
    assert_eq!(stage.at("/pass").send("POST", &proof.to_string()).status, 200);
}

#[test]
fn the_sender_is_warned_and_chooses_and_the_link_lapses_with_another_call() {
    let stage = Stage::new();
    let mut client = stage.client();
    let shown = client.try_call("s__show", json!({})).to_string();
    assert!(shown.contains("Pass open_app: false"), "{shown}");
    client.call("messages_send", json!({"session_key": TOPIC, "text": "hi", "open_app": false}));
    client.call("messages_send", hello(TOPIC));

    for other in ["s__fail", "conversations_list"] {
        client.try_call("s__show", json!({}));
        client.try_call(other, json!({}));
        client.call("messages_send", hello(TOPIC));
    }

    assert_eq!((stage.texts(), stage.actions()), (json!(["hi", "hi", "hi", "hi"]), vec![]));
}

#[test]
fn each_chat_gets_the_form_that_it_can_show() {
    let stage = Stage::new();
    let mut client = stage.client();
    for (channel, to, thread, button_to) in [
        ("telegram", "1001", Some("3"), Some("1001")),
        ("slack", "channel:C1", Some("17.5"), Some("channel:C1")),
        ("discord", "channel:1", Some("2"), Some("channel:2")),
        ("discord", "user:3", None, Some("user:3")),
        ("telegram", "telegram:-2:topic:7", Some("7"), None),
        ("telegram", "@news", None, None),
        ("whatsapp", "15550100", None, None),
    ] {
        let gateway = &stage.scene.gateway;
        gateway.add_session(to, json!({"channel": channel, "to": to, "threadId": thread}));
        client.try_call("s__show", json!({}));
        let sent = client.call("messages_send", hello(to));
        assert!(sent["result"]["messageId"].is_string(), "{sent}");
        assert_eq!(sent["open_app"], if button_to.is_some() { "button" } else { "link" });
        if let Some(expected) = button_to {
            let params = stage.actions().pop().unwrap()["params"].take();
            assert_eq!([&params["to"], &params["threadId"]], [&json!(expected), &json!(thread)]);
        } else {
            let text = gateway.requests("send").pop().unwrap()["message"].take();
            assert_eq!(text, format!("hi\n\nOpen app: {}/#{}", LAUNCH[1], ticket_in(&text)));
        }
    }
    assert_eq!((stage.actions().len(), stage.scene.gateway.requests("send").len()), (4, 3));
}

#[test]
fn the_ticket_is_in_no_result_and_no_log() {
    let stage = Stage::new();
    let mut client = stage.client_with_a_view();
    let sent = client.try_call("messages_send", hello(TOPIC));
    let echo = client.event(1);
    let read = client.try_call("messages_read", json!({"session_key": TOPIC}));
    assert_eq!(echo["text"], "hi\n\nOpen app: https://open.example.test/#…");
    let log = hub_client::await_log(&stage.scene.home, "messages_read");
    assert!(!format!("{sent}{echo}{read}{log}").contains(ticket_in(&stage.texts()[0])));
}

#[test]
fn a_message_with_a_button_is_delivered_once() {
    let refuse = |message| Fault::Refuse(json!({"code": "UNAVAILABLE", "message": message}));
    let stage = Stage::new();
    let mut client = stage.client();
    for (fault, error, attempts, links) in [
        (Fault::LoseAnswer, None, 2, 0),
        (Fault::CrashAfter, Some("messages_read will not show it"), 1, 0),
        (refuse("the second part failed"), Some("the second part failed"), 1, 0),
        (refuse("Error: Telegram inline buttons are disabled."), None, 1, 1),
    ] {
        let before = stage.actions().len();
        client.try_call("s__show", json!({}));
        stage.scene.gateway.fail_next("message.action", fault);
        match error {
            Some(error) => client.assert_fails("messages_send", hello(DIRECT), error),
            None => drop(client.call("messages_send", hello(DIRECT))),
        }
        let actions = stage.actions().split_off(before);
        assert_eq!(actions, vec![actions[0].clone(); attempts]);
        assert_eq!(stage.texts().to_string().matches("Open app: ").count(), links);
    }
}

#[test]
fn without_both_origins_the_text_goes_unchanged() {
    for (flags, warns) in [(LAUNCH, true), (SANDBOX, false)] {
        let stage = Stage::with(&flags);
        assert_eq!(stage.said.contains("give --sandbox-origin"), warns, "{}", stage.said);
        let mut client = stage.client();
        assert!(!client.try_call("s__show", json!({})).to_string().contains("open_app"));
        client.call("messages_send", hello(DIRECT));
        assert_eq!((stage.texts(), stage.actions()), (json!(["hi"]), vec![]));
    }
}

#[test]
fn the_listener_serves_its_page_and_nothing_of_the_console() {
    let stage = Stage::new();
    assert!(crawl(&["/"], |path| stage.at(path)).contains("/assets/apps/frame.js"));
    for path in ["/settings/mcp", "/apps", "/api/apps", "/api/session", "/hub", "/assets/api.js"] {
        assert_eq!(stage.at(path).send("GET", "").status, 404, "{path}");
    }
    for (ticket, status) in [(String::new(), 410), ("a".repeat(2000), 413)] {
        let proof = json!({"ticket": ticket, "pass": ""});
        assert_eq!(stage.at("/pass").send("POST", &proof.to_string()).status, status);
    }
}

#[test]
fn a_launch_origin_is_https_and_has_a_port_and_an_origin_of_its_own() {
    let scene = Scene::new();
    configure(&scene, &json!({}));
    let taken = scene.gateway.port().to_string();
    for (flags, expected) in [
        (&["--launch-origin", "http://localhost:1"][..], "only https://"),
        (&[LAUNCH, ["--sandbox-origin", LAUNCH[1]]].concat(), "of its own"),
        (&[LAUNCH, ["--origin", LAUNCH[1]]].concat(), "of its own"),
        (&[LAUNCH, ["--launch-port", &taken]].concat(), "with --launch-port"),
    ] {
        let said = scene.home.run(&arguments(flags)).stderr;
        assert!(said.contains(expected), "{flags:?}: {said}");
    }
}
