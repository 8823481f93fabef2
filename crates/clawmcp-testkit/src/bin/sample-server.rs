//! A small MCP server with an App, a task board, in plain JSON-RPC on standard input and output.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

const URI: &str = "ui://tasks/board";
const MIME_TYPE: &str = "text/html;profile=mcp-app";
const HTML: &str = concat!(
    include_str!("../../assets/board.html"),
    "<script type=\"module\">",
    include_str!("../../assets/board.js"),
    "</script>",
);
const COLUMNS: [&str; 3] = ["todo", "doing", "done"];

#[derive(Serialize)]
struct Task {
    title: String,
    column: &'static str,
}

fn main() -> io::Result<()> {
    let mut tasks = Vec::from(
        [
            ("Write the release notes", "todo"),
            ("Record a short demo", "todo"),
            ("Answer the open questions", "todo"),
            ("Review the sign-in flow", "doing"),
            ("Try it on a phone", "doing"),
            ("Import the old servers", "done"),
            ("Choose a name", "done"),
        ]
        .map(|(title, column)| Task { title: title.to_owned(), column }),
    );
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let (Some(method), Some(id)) = (request["method"].as_str(), request.get("id")) else {
            continue;
        };
        let response = match answer(&mut tasks, method, &request["params"]) {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, message)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
            }
        };
        writeln!(io::stdout(), "{response}")?;
    }
    Ok(())
}

fn answer(
    tasks: &mut Vec<Task>,
    method: &str,
    params: &Value,
) -> Result<Value, (i32, &'static str)> {
    Ok(match method {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}, "resources": {}},
            "serverInfo": {"name": "tasks", "version": env!("CARGO_PKG_VERSION")},
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": tools()}),
        "tools/call" => {
            call(tasks, params).ok_or((-32602, "no such tool, task or column"))?;
            let board = json!({"tasks": tasks});
            json!({"content": [{"type": "text", "text": board.to_string()}], "structuredContent": board})
        }
        "resources/list" => {
            json!({"resources": [{"uri": URI, "name": "Task board", "mimeType": MIME_TYPE}]})
        }
        "resources/read" if params["uri"] == URI => {
            json!({"contents": [{"uri": URI, "mimeType": MIME_TYPE, "text": HTML}]})
        }
        "resources/read" => return Err((-32002, "no such resource")),
        _ => return Err((-32601, "no such method")),
    })
}

fn call(tasks: &mut Vec<Task>, params: &Value) -> Option<()> {
    let arguments = &params["arguments"];
    let title = arguments["title"].as_str();
    match params["name"].as_str()? {
        "show_board" => {}
        "add_task" => {
            let title = title?.to_owned();
            tasks.retain(|task| task.title != title);
            tasks.push(Task { title, column: "todo" });
        }
        "move_task" => {
            let column = COLUMNS.into_iter().find(|column| arguments["column"] == *column)?;
            tasks.iter_mut().find(|task| Some(task.title.as_str()) == title)?.column = column;
        }
        "clear_done" => tasks.retain(|task| task.column != "done"),
        _ => return None,
    }
    Some(())
}

fn tools() -> Value {
    let harmless = json!({"destructiveHint": false, "openWorldHint": false});
    json!([
        {
            "name": "show_board",
            "title": "Task board",
            "description": "Shows the tasks on a board.",
            "inputSchema": {"type": "object"},
            "annotations": {"readOnlyHint": true},
            "_meta": {"ui": {"resourceUri": URI}},
        },
        {
            "name": "add_task",
            "title": "Add a task",
            "description": "Adds a task that is still to do.",
            "inputSchema": {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]},
            "annotations": harmless,
            "_meta": {"ui": {"resourceUri": URI}},
        },
        {
            "name": "move_task",
            "description": "Moves a task to another column. Only the App sees this tool.",
            "inputSchema": {
                "type": "object",
                "properties": {"title": {"type": "string"}, "column": {"enum": COLUMNS}},
                "required": ["title", "column"],
            },
            "annotations": harmless,
            "_meta": {"ui": {"visibility": ["app"]}},
        },
        {
            "name": "clear_done",
            "title": "Clear finished tasks",
            "description": "Deletes the finished tasks. It is destructive, so the user is asked first.",
            "inputSchema": {"type": "object"},
            "annotations": {"destructiveHint": true},
        },
    ])
}
