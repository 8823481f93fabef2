//! The chat pane's share of a page's socket: operations and events named `chat.*`.

use clawmcp_apps::{Host, Outcome};
use clawmcp_chat::{Chat, Progress, Update};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio::task::JoinSet;

use super::markdown;

const MAX_OPERATIONS: usize = 32;

#[derive(Deserialize)]
#[serde(tag = "op", content = "params")]
enum Operation {
    #[serde(rename = "chat.conversations")]
    Conversations { search: Option<String> },
    #[serde(rename = "chat.new")]
    New {},
    /// Also chooses the conversation whose events the page gets.
    #[serde(rename = "chat.transcript")]
    Transcript { conversation: String, rows: usize },
    #[serde(rename = "chat.view")]
    View { conversation: String, view: String },
    #[serde(rename = "chat.stop")]
    Stop { conversation: String },
    #[serde(rename = "chat.retry")]
    Retry {},
}

/// Dropping it cancels what is under way.
pub(crate) struct Pane {
    chat: Chat,
    host: Host,
    shown: Option<String>,
    updates: broadcast::Receiver<Update>,
    answers: JoinSet<Value>,
}

impl Pane {
    pub(super) fn new(chat: Chat, host: Host) -> Self {
        Self { updates: chat.updates(), chat, host, shown: None, answers: JoinSet::new() }
    }

    pub(super) fn takes(message: &Value) -> bool {
        message["op"].as_str().is_some_and(|op| op.starts_with("chat."))
    }

    pub(super) fn receive(&mut self, message: &Value) {
        let operation = match Operation::deserialize(message) {
            _ if self.answers.len() >= MAX_OPERATIONS => Err("too much is under way".to_owned()),
            parsed => parsed.map_err(|error| error.to_string()),
        };
        if let Ok(Operation::Transcript { conversation, .. }) = &operation {
            self.shown = Some(conversation.clone());
        }
        let (id, chat, host) = (message["id"].clone(), self.chat.clone(), self.host.clone());
        self.answers.spawn(async move {
            let outcome = match operation {
                Ok(operation) => operate(&chat, &host, operation).await.map_err(|e| e.message),
                Err(reason) => Err(reason),
            };
            match outcome {
                Ok(result) => json!({"id": id, "result": result}),
                Err(message) => json!({"id": id, "error": {"code": -32000, "message": message}}),
            }
        });
    }

    /// The next message for the page. Nothing is lost if the future is dropped.
    pub(super) async fn next(&mut self) -> Value {
        loop {
            let event = tokio::select! {
                Some(answer) = self.answers.join_next() => answer.ok(),
                // A page that has missed updates starts afresh, as it does after an outage.
                update = self.updates.recv() => self.event(update.unwrap_or(Update::Online)),
            };
            if let Some(message) = event {
                return message;
            }
        }
    }

    fn event(&self, update: Update) -> Option<Value> {
        let is_shown = |conversation: &str| self.shown.as_deref() == Some(conversation);
        let (event, params) = match update {
            Update::Online => ("chat.online", json!({})),
            Update::Offline => ("chat.offline", json!({})),
            Update::Lapsed(id) => ("chat.lapsed", json!({"id": id})),
            Update::Changed(conversation) if is_shown(&conversation) => ("chat.changed", json!({})),
            Update::Answer { conversation, run, progress } if is_shown(&conversation) => {
                let (state, content) = match progress {
                    Progress::Writing(text) => ("writing", markdown::tree(&text)),
                    Progress::Aside(text) => ("aside", text.into()),
                    Progress::Failed(reason) => ("failed", reason.into()),
                    _ => ("ended", Value::Null),
                };
                let answer = json!({"conversation": conversation, "run": run, "state": state, "content": content});
                ("chat.answer", answer)
            }
            _ => return None,
        };
        Some(json!({"event": event, "params": params}))
    }
}

async fn operate(chat: &Chat, host: &Host, operation: Operation) -> Outcome {
    match operation {
        Operation::Conversations { search } => {
            Ok(json!(chat.conversations(search.as_deref()).await?))
        }
        Operation::New {} => Ok(chat.new_conversation().await?.into()),
        Operation::Transcript { conversation, rows } => {
            let mut transcript = json!(chat.transcript(&conversation, rows).await?);
            let entries = transcript["entries"].as_array_mut().into_iter().flatten();
            for entry in entries.filter(|entry| entry["kind"] == "agent") {
                entry["content"] =
                    markdown::tree(entry["text"].take().as_str().unwrap_or_default());
            }
            Ok(transcript)
        }
        Operation::View { conversation, view } => {
            chat.adopt_view(host, &conversation, &view).await.map(Value::from)
        }
        Operation::Stop { conversation } => chat.abort(&conversation).await.map(Value::from),
        Operation::Retry {} => {
            chat.retry();
            Ok(Value::Null)
        }
    }
}
