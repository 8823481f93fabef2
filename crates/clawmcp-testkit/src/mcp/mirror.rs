//! A server that gives back the very bytes of a call's arguments, which it never parses.
//!
//! `result` returns them as its `structuredContent`, and as a string in its text. `error` fails with
//! them as its `data`. `progress` first reports them as `detail`.

use std::io::{self, Write};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{program, tool};

/// A config entry for it.
pub fn entry() -> Value {
    json!({"command": program(), "args": ["--mirror"]})
}

#[derive(Deserialize)]
struct Request {
    id: Option<Value>,
    method: String,
    #[serde(default)]
    params: Params,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params {
    name: String,
    arguments: Option<Box<RawValue>>,
    #[serde(rename = "_meta")]
    meta: Value,
}

pub(super) fn serve_stdio() {
    let mut output = io::stdout();
    let mut send = |members: &str| writeln!(output, r#"{{"jsonrpc":"2.0",{members}}}"#).unwrap();
    for line in io::stdin().lines().map_while(Result::ok) {
        let Request { id, method, params } = serde_json::from_str(&line).unwrap();
        let Some(id) = id else { continue };
        let arguments = params.arguments.as_deref().map_or("{}", RawValue::get);
        if params.name == "progress" {
            let token = &params.meta["progressToken"];
            send(&format!(
                r#""method":"notifications/progress","params":{{"progressToken":{token},"progress":1,"detail":{arguments}}}"#
            ));
        }
        let outcome = match (&*method, &*params.name) {
            ("tools/call", "error") => {
                format!(r#""error":{{"code":-32000,"message":"as asked","data":{arguments}}}"#)
            }
            ("tools/call", _) => {
                let content = json!([{"type": "text", "text": arguments}]);
                format!(r#""result":{{"content":{content},"structuredContent":{arguments}}}"#)
            }
            _ => format!(r#""result":{}"#, usual_answer(&method)),
        };
        send(&format!(r#""id":{id},{outcome}"#));
    }
}

fn usual_answer(method: &str) -> Value {
    match method {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mirror", "version": "1.0.0"},
        }),
        "tools/list" => {
            let mut tools = ["result", "error", "progress"].map(tool);
            tools[0]["inputSchema"]["properties"] = json!({
                "integer": {"type": "integer"},
                "number": {"type": "number"},
                "list": {"type": "array", "items": {"type": "number"}},
            });
            json!({"tools": tools})
        }
        _ => json!({}),
    }
}
