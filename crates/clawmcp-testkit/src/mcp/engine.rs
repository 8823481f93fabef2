//! Plays a [`Script`], whatever the transport.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::{Script, Step, Stream, tool};

/// What a transport is told to do.
pub(super) enum Output {
    Message(Value),
    Raw(String),
    Stderr(String),
    Flood(Stream, String),
    Freeze,
    Exit(i32),
}

pub(super) type Sink = mpsc::UnboundedSender<Output>;

pub(super) struct Engine {
    pub(super) script: Script,
    tools: Mutex<Vec<Value>>,
    /// The keys of the requests that have come.
    seen: watch::Sender<HashSet<String>>,
    questions: Mutex<HashMap<String, oneshot::Sender<Value>>>,
}

impl Engine {
    pub(super) fn new(script: Script) -> Arc<Self> {
        let tools = Mutex::new(script.tools.clone());
        Arc::new(Self {
            script,
            tools,
            seen: watch::Sender::default(),
            questions: Mutex::default(),
        })
    }

    /// Deals with a message in the background. Whatever comes of it goes to `sink`.
    pub(super) fn receive(self: &Arc<Self>, message: Value, sink: Sink) {
        if message["method"].is_null() {
            let id = message["id"].as_str().unwrap_or_default();
            if let Some(waiting) = self.questions.lock().unwrap().remove(id) {
                let _ = waiting.send(message);
            }
        } else if !message["id"].is_null()
            || self.script.steps.keys().any(|key| message["method"] == *key)
        {
            tokio::spawn(self.clone().play(message, sink));
        }
    }

    async fn play(self: Arc<Self>, request: Value, sink: Sink) {
        let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
        let subject = ["name", "uri", "cursor"].iter().find_map(|key| params[key].as_str());
        let specific = subject.map(|subject| format!("{method} {subject}"));
        let keys: Vec<_> = specific.into_iter().chain([method.to_owned()]).collect();
        self.seen.send_modify(|seen| seen.extend(keys.clone()));

        // The client may have left.
        let emit = |output| drop(sink.send(output));
        let send = |mut message: Value| {
            message["jsonrpc"] = "2.0".into();
            emit(Output::Message(message));
        };
        let reply = |outcome: Result<Value, (i32, String)>| match outcome {
            Ok(result) => send(json!({"id": request["id"], "result": result})),
            Err((code, message)) => {
                send(json!({"id": request["id"], "error": {"code": code, "message": message}}))
            }
        };
        let mut echo = json!({"tool": params["name"], "arguments": params["arguments"]});
        for step in
            keys.iter().find_map(|key| self.script.steps.get(key)).cloned().unwrap_or_default()
        {
            let step = match step {
                Step::UnlessFile(path, step) if !path.exists() => *step,
                Step::IfDeclared(name, step) if params["capabilities"][&name].is_object() => *step,
                step => step,
            };
            match step {
                Step::Sleep(milliseconds) => {
                    tokio::time::sleep(Duration::from_millis(milliseconds)).await
                }
                Step::Await(key) => {
                    drop(self.seen.subscribe().wait_for(|seen| seen.contains(&key)).await)
                }
                Step::AwaitFile(path) => {
                    while !path.exists() && !sink.is_closed() {
                        tokio::time::sleep(Duration::from_millis(10)).await;
                    }
                }
                Step::UnlessFile(..) | Step::IfDeclared(..) => {}
                Step::Hang => return sink.closed().await,
                Step::Freeze => return emit(Output::Freeze),
                Step::Flood(stream, text) => emit(Output::Flood(stream, text)),
                Step::Progress(progress) => {
                    let params = json!({"progressToken": params["_meta"]["progressToken"], "progress": progress});
                    send(json!({"method": "notifications/progress", "params": params}));
                }
                Step::Notify(method, params) => send(json!({"method": method, "params": params})),
                Step::Ask(method, params) => {
                    let (id, (waiting, answer)) =
                        (uuid::Uuid::new_v4().to_string(), oneshot::channel());
                    self.questions.lock().unwrap().insert(id.clone(), waiting);
                    send(json!({"id": id, "method": method, "params": params}));
                    let Ok(answer) = answer.await else { return };
                    echo["answer"] = answer.get("result").unwrap_or(&answer["error"]).clone();
                }
                Step::AddTool(name) => {
                    self.tools.lock().unwrap().push(tool(&name));
                    send(json!({"method": "notifications/tools/list_changed"}));
                }
                Step::Raw(text, times) => emit(Output::Raw(text.repeat(times))),
                Step::Stderr(text, times) => emit(Output::Stderr(text.repeat(times))),
                Step::Exit(status) => return emit(Output::Exit(status)),
                Step::Line(line) => {
                    let line = line.replace("$ID", &request["id"].to_string());
                    return emit(Output::Raw(line + "\n"));
                }
                Step::Attempt(deed) => return reply(Ok(deed.result())),
                Step::Result(result) => return reply(Ok(result)),
                Step::Error(code, message) => return reply(Err((code, message))),
            }
        }
        if !request["id"].is_null() {
            reply(self.usual_answer(method, params, &echo));
        }
    }

    fn usual_answer(
        &self,
        method: &str,
        params: &Value,
        echo: &Value,
    ) -> Result<Value, (i32, String)> {
        let Script { resources, prompts, .. } = &self.script;
        let tools = self.tools.lock().unwrap();
        let subject = params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default();
        let unknown = || (-32602, format!("{subject} is unknown"));
        let page = |key: &str, items: &[Value]| {
            let start = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let end =
                self.script.page_size.map_or(items.len(), |size| items.len().min(start + size));
            let mut page = json!({key: items[start..end]});
            if end < items.len() {
                page["nextCursor"] = end.to_string().into();
            }
            page
        };
        Ok(match method {
            "initialize" => {
                let mut capabilities = json!({"tools": {"listChanged": true}});
                for (name, _) in [("resources", resources), ("prompts", prompts)]
                    .into_iter()
                    .filter(|(_, items)| !items.is_empty())
                {
                    capabilities[name] = json!({});
                }
                let version = self.script.version.as_deref().or(params["protocolVersion"].as_str());
                json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": {"name": "mock", "version": "1.0.0"}})
            }
            "ping" | "logging/setLevel" => json!({}),
            "tools/list" => page("tools", &tools),
            "tools/call" => {
                tools.iter().find(|tool| tool["name"] == subject).ok_or_else(unknown)?;
                json!({"content": [{"type": "text", "text": echo.to_string()}], "structuredContent": echo})
            }
            "resources/list" => page(
                "resources",
                &resources.keys().map(|uri| json!({"uri": uri, "name": uri})).collect::<Vec<_>>(),
            ),
            "resources/templates/list" => page("resourceTemplates", &[]),
            "resources/read" => {
                json!({"contents": [{"uri": subject, "text": resources.get(subject).ok_or_else(unknown)?}]})
            }
            "prompts/list" => page(
                "prompts",
                &prompts.keys().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            ),
            "prompts/get" => {
                let content =
                    json!({"type": "text", "text": prompts.get(subject).ok_or_else(unknown)?});
                json!({"messages": [{"role": "user", "content": content}]})
            }
            _ => return Err((-32601, "Method not found".to_owned())),
        })
    }
}
