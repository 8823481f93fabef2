//! `call`, `read` and `prompt`.

use std::fs::File;

use clawmcp_testkit::TestHome;
use clawmcp_testkit::mcp::{HttpMock, Mock, Script, StdioMock, Step};
use serde_json::{Value, json};

/// A home whose server `s` plays the script.
fn serving(script: &Script) -> (TestHome, StdioMock) {
    let (home, mock) = (crate::home(), StdioMock::new(script));
    home.write_servers(&json!({"s": mock.entry()}));
    (home, mock)
}

fn answering(result: &Value) -> Script {
    Script::default().tool("t", [Step::Result(result.clone())])
}

fn search() -> Script {
    let schema = json!({"type": "object", "required": ["query"], "properties": {
        "query": {"type": "string", "description": "What to find. More on that."},
        "limit": {"type": "integer", "default": 10},
        "ids": {"type": "array", "items": {"type": "number"}},
        "mode": {"enum": ["fast", "deep"]},
    }});
    let tool = json!({"name": "search", "description": "Finds things.", "inputSchema": schema});
    Script { tools: vec![tool], ..Script::default() }
}

#[test]
fn arguments_are_typed_by_the_schema_and_only_one_server_starts() {
    let (home, [mock, other]) = (crate::home(), [(); 2].map(|()| StdioMock::new(&search())));
    home.write_servers(&json!({"other": other.entry(), "s": mock.entry()}));
    let words = ["call", "s", "search", "query=1=2", "limit=3", "ids=1", "ids=[2.5]", "mode=Deep"];
    assert_eq!(
        home.run(&words).success().json()["arguments"],
        json!({"query": "1=2", "limit": 3, "ids": [1, 2.5], "mode": "deep"})
    );
    assert_eq!((mock.starts().len(), mock.running(), other.starts().len()), (1, 0, 0));

    let input = "\u{feff}{\"query\": \"a\", // why\r\n\"id\": 9007199254740993,}\r\n";
    let input = File::open(home.write("input", input)).unwrap();
    let words = ["call", "s", "search", "--args", "-", "query=b"];
    let outcome = home.finish(home.command().args(words).stdin(input)).success();
    assert_eq!(outcome.json()["arguments"], json!({"query": "b", "id": 9_007_199_254_740_993_u64}));
}

#[test]
fn a_wrong_argument_shows_the_parameters_and_sends_nothing() {
    let (home, mock) = serving(&search());
    assert_eq!(
        home.run(&["call", "s", "search"]).failure("").stderr,
        "error: `search` needs `query`
hint: `search` takes
  query=<string> (required)     What to find.
  limit=<integer> (default 10)
  ids=<list of number>
  mode=<fast|deep>
"
    );
    for (word, cause) in [
        ("qeury=hunter2", "did you mean `query`?"),
        ("limit=hunter2", "`limit` takes integer"),
        ("mode=hunter2", "`mode` takes fast|deep"),
        ("query=hunter2", "`query` is given twice"),
        ("hunter2", "argument 2 is not KEY=VALUE"),
    ] {
        let outcome = home.run(&["call", "s", "search", "query=a", word, "--json"]).failure(cause);
        assert!(outcome.json()["error"]["hint"].as_str().unwrap().contains("limit=<integer>"));
        assert!(!outcome.mentions("hunter2"));
    }
    home.run(&["call", "s", "search", "--args", "[]"]).failure("must be a JSON object");
    home.run(&["call", "s", "search", "--args", "{a"]).failure("--args is not JSON");
    assert!(mock.messages("tools/call").is_empty());

    let (home, _mock) = serving(&search().on("tools/call", [Step::Error(-32602, "no".into())]));
    home.run(&["call", "s", "search", "query=a"]).failure("limit=<integer>");
}

#[test]
fn only_what_a_model_would_get_is_listed_or_called() {
    let mut script = search().tool("hidden", []);
    script.tools.push(json!({"name": "app", "_meta": {"ui": {"visibility": ["app"]}}}));
    let (home, mock) = serving(&script);
    home.run(&["tools", "s", "--exclude", "hidden"]).success();
    let listed = home.run(&["call", "s"]).success().stdout;
    assert_eq!(listed, "search query [limit] [ids] [mode]\n    Finds things.\n");
    assert_eq!(home.run(&["call", "s", "--json"]).json(), json!({"tools": search().tools}));
    for (tool, cause) in [("hidden", "toolFilter"), ("app", "App"), ("Serch", "mean `search`")] {
        home.run(&["call", "s", tool]).failure(cause);
    }
    assert!(mock.messages("tools/call").is_empty());
    home.run(&["call", "nobody"]).failure("no MCP server named");
    home.run(&["configure", "s", "--disable"]).success();
    home.run(&["call", "s"]).failure("--enable");
}

#[test]
fn a_tool_error_exits_1_and_json_is_unchanged() {
    let text = json!({"type": "text", "text": "no \u{1b}[2J", "odd": 1});
    let result = json!({"zebra": [1.5], "isError": true, "content": [text], "_meta": {"a": 1}});
    let (home, _mock) = serving(&answering(&result));
    let outcome = home.run(&["call", "s", "t"]).failure("");
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("", "error: no \\u{1b}[2J\n"));
    assert_eq!(home.run(&["call", "s", "t", "--json"]).failure("").stdout, format!("{result:#}\n"));

    let (home, _mock) = serving(&answering(&json!({"content": [], "structuredContent": {"a": 1}})));
    assert_eq!(home.run(&["call", "s", "t"]).success().json(), json!({"a": 1}));
}

#[test]
fn out_takes_no_name_from_the_server_and_replaces_nothing() {
    let blob = json!({"uri": "file:///../x.sh", "mimeType": "../x.sh", "blob": "dH\ndv"});
    let result = json!({"content": [
        {"type": "image", "mimeType": "image/PNG", "data": "b25l"},
        {"type": "audio", "mimeType": "audio/wav", "data": "!"},
        {"type": "resource", "resource": blob},
        {"type": "resource_link", "uri": "a://b"},
    ]});
    let (home, mock) = serving(&answering(&result));
    home.write("out/result-1.png", "mine");
    home.run(&["call", "s", "t", "--out", "out/result-1.png"]).failure("cannot save files in");
    assert!(mock.starts().is_empty());

    let outcome = home.run(&["call", "s", "t", "--out", "out"]).failure("not base64");
    assert_eq!(outcome.stdout.replace('\\', "/"), "out/result-2.png\nout/result-3.bin\na://b\n");
    let files = ["1.png", "2.png", "3.bin"].map(|end| home.read(format!("out/result-{end}")));
    assert_eq!(files, ["mine", "one", "two"]);
    assert_eq!(home.run(&["call", "s", "t", "--out", "new", "--json"]).failure("").json(), result);
    assert!(home.run(&["call", "s", "t"]).success().stderr.contains("--out DIR saves it"));
}

#[test]
fn without_a_terminal_a_form_is_declined_and_progress_is_for_verbose() {
    let log = |level| {
        Step::Notify("notifications/message".into(), json!({"level": level, "data": "disk"}))
    };
    let steps = [Step::Progress(7), log("info"), log("error"), Step::form("Who?")];
    let (home, _mock) = serving(&Script::default().tool("t", steps));
    let outcome = home.run(&["call", "s", "t"]).success();
    assert_eq!(outcome.json()["answer"], json!({"action": "decline"}));
    assert_eq!(
        outcome.stderr,
        "s: error: disk
warning: declined a question from s, as there is no terminal to ask it on: Who?\n"
    );
    assert!(home.run(&["call", "s", "t", "-v"]).success().mentions("s: 7\ns: info: disk\n"));
}

#[cfg(unix)]
#[test]
fn an_interrupt_cancels_the_call_and_stops_the_server() {
    use std::process::{Command, Stdio};

    let (home, mock) = serving(&Script::default().tool("t", [Step::Hang]));
    let mut child = home.command().args(["call", "s", "t"]).stderr(Stdio::null()).spawn().unwrap();
    let call = clawmcp_testkit::eventually("the call", || mock.messages("tools/call").pop());
    Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    assert_eq!((child.wait().unwrap().code(), mock.running()), (Some(130), 0));
    let cancelled = mock.messages("notifications/cancelled").pop().expect("no cancellation");
    assert_eq!(cancelled["params"]["requestId"], call["id"]);
}

#[test]
fn read_lists_every_page_and_pipes_exact_bytes() {
    let blob = Step::Result(json!({"contents": [{"uri": "a://2", "blob": "AAE="}]}));
    let script = Script { page_size: Some(1), ..Script::default() }
        .resource("a://1", "one\r\ntwo")
        .resource("a://2", "")
        .on("resources/read a://2", [blob]);
    let (home, _mock) = serving(&script);
    assert!(home.run(&["read", "s"]).success().mentions("\na://2"));
    assert_eq!(home.run(&["read", "s", "--json"]).json()["resources"][1]["uri"], "a://2");
    assert_eq!(home.run(&["read", "s", "a://1"]).success().stdout, "one\r\ntwo");
    assert_eq!(home.run(&["read", "s", "a://2"]).success().stdout, "\0\u{1}");
    home.run(&["read", "s", "a://3"]).failure("s: a://3 is unknown");
    assert_eq!(home.run(&["prompt", "s"]).success().stdout, "s lists no prompts.\n");
}

#[test]
fn a_prompt_takes_strings() {
    let arguments = json!([{"name": "level", "required": true}, {"name": "tone"}]);
    let listed = Step::Result(json!({"prompts": [{"name": "review", "arguments": arguments}]}));
    let script = Script::default().prompt("review", "Review it.").on("prompts/list", [listed]);
    let (home, mock) = serving(&script);
    assert_eq!(home.run(&["prompt", "s"]).success().stdout, "review level [tone]\n");
    assert_eq!(home.run(&["prompt", "s", "review", "level=3"]).success().stdout, "Review it.\n");
    assert_eq!(mock.messages("prompts/get")[0]["params"]["arguments"], json!({"level": "3"}));
    home.run(&["prompt", "s", "review"]).failure("needs `level`");
    home.run(&["prompt", "s", "reveiw"]).failure("did you mean `review`?");
}

#[test]
fn help_shows_the_tool_with_its_nested_fields() {
    let node = json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string", "description": "Unique. Keep it short."},
        "children": {"type": "array", "items": {"$ref": "#/$defs/node"}},
    }});
    let schema = json!({"type": "object", "required": ["nodes"], "$defs": {"node": node},
        "properties": {"nodes": node["properties"]["children"], "dry": {"default": false}}});
    let tool = json!({"name": "plant", "description": "Plants.\nSlowly.", "inputSchema": schema});
    let (home, mock) = serving(&Script { tools: vec![tool.clone()], ..Script::default() });
    let expected = "Usage: clawmcp call s plant nodes [dry]

Plants.
Slowly.

Parameters, as KEY=VALUE with JSON for an object:
  nodes=<list of object> (required)
    name=<string> (required)  Unique. Keep it short.
    children=<list of object>
  dry=<anything> (default false)
";
    assert_eq!(home.run(&["call", "s", "plant", "--help"]).success().stdout, expected);
    assert_eq!(home.run(&["call", "s__plant", "-h"]).success().stdout, expected);
    assert_eq!(home.run(&["call", "s", "plant", "-h", "--json"]).success().json(), tool);
    for args in [&["call", "--help"][..], &["mcp", "call", "s", "-h"], &["help", "call"]] {
        assert!(home.run(args).success().mentions("--file <KEY=PATH>"));
    }
    assert!(mock.messages("tools/call").is_empty());
}

#[test]
fn each_name_that_probe_prints_calls_its_own_tool() {
    let home = crate::home();
    let mocks = [(); 2].map(|()| StdioMock::new(&Script::with_tools(["a.b", "a-b"])));
    home.write_servers(&json!({"my.s": mocks[0].entry(), "my-s": mocks[1].entry()}));
    let names = json!(["my-s-2__a-b", "my-s-2__a-b-2", "my-s__a-b", "my-s__a-b-2"]);
    assert_eq!(home.run(&["probe", "--json"]).success().json()["tools"], names);
    for name in names.as_array().unwrap() {
        let outcome = home.run(&["call", name.as_str().unwrap(), "k=v"]).success();
        assert_eq!(outcome.json()["arguments"], json!({"k": "v"}));
    }
    for mock in &mocks {
        let calls = Value::from(mock.messages("tools/call"));
        assert_eq!(clawmcp_testkit::pluck(&calls, "/params/name"), json!(["a-b", "a.b"]));
    }
    home.run(&["call", "my.s", "my-s__a-b", "--args", "{}"]).success();
    home.run(&["call", "my.s", "--args", "{}"]).failure("need a tool");
}

#[test]
fn an_unsaved_url_is_called_and_a_file_is_a_value() {
    let (home, server) = (crate::home(), HttpMock::start(search()));
    let url = format!("{}?token=hunter2", server.entry()["url"].as_str().unwrap());
    home.write("query.txt", "a=1\r\nb\n");
    home.write("ids.json", "[1, 2]\n");
    let words = ["call", &url, "search", "--file", "query=query.txt", "--file", "ids=ids.json"];
    let sent = home.run(&words).success().json()["arguments"].take();
    assert_eq!(sent, json!({"query": "a=1\r\nb\n", "ids": [1, 2]}));
    let sent = home.run(&["call", &url, "search", "query=@query.txt"]).success().json();
    assert_eq!(sent["arguments"], json!({"query": "@query.txt"}));
    home.run(&["call", &url, "search", "--file", "query=gone"]).failure("the file for `query`");
    assert!(!home.run(&["call", &url, "other"]).failure("no tool named").mentions("hunter2"));
    assert!(!home.run(&["logs"]).success().mentions("hunter2"));
    assert!(!home.config_path().exists());
}

#[test]
fn content_in_any_shape_is_printed() {
    let blank = json!([{"type": "text", "text": ""}]);
    for (result, shown) in [
        (json!({"content": blank, "structuredContent": {"a": 1}}), "{\n  \"a\": 1\n}\n"),
        (json!({"content": "bare"}), "bare\n"),
        (json!({"content": {"type": "text", "text": "lone"}}), "lone\n"),
        (json!({"toolResult": 1}), "{\n  \"toolResult\": 1\n}\n"),
    ] {
        let (home, _mock) = serving(&answering(&result));
        assert_eq!(home.run(&["call", "s", "t"]).success().stdout, shown);
        let mut failed = result;
        failed["isError"] = true.into();
        let (home, _mock) = serving(&answering(&failed));
        let outcome = home.run(&["call", "s", "t"]).failure("");
        assert!(outcome.mentions(shown.trim_matches(['{', '}', '\n', ' '])), "{outcome}");
    }
}
