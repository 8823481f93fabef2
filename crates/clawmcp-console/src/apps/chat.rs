//! The chat pane's share of a page's socket: requests and events named `chat.*`. The page has the
//! same types in `assets/apps/messages.js`.

use std::sync::{Arc, Mutex};

use clawmcp_apps::{Host, Outbox, Outcome, Response};
use clawmcp_chat::{Approval, Chat, Conversation, Entry, Image, Progress, Update};
use clawmcp_gateway::Decision;
use clawmcp_pool::RpcError;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Semaphore, broadcast};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::markdown;
use crate::lock;

const MAX_OPERATIONS: usize = 32;

#[derive(Deserialize)]
#[serde(tag = "op", content = "params")]
enum Request {
    #[serde(rename = "chat.conversations")]
    Conversations { search: Option<String> },
    #[serde(rename = "chat.new")]
    New {},
    /// Also chooses the conversation whose events the page gets.
    #[serde(rename = "chat.transcript")]
    Transcript { conversation: String, rows: usize },
    #[serde(rename = "chat.image")]
    Image { conversation: String, message: String, index: usize },
    #[serde(rename = "chat.view")]
    View { conversation: String, view: String },
    #[serde(rename = "chat.decide")]
    Decide { id: String, decision: Decision },
    #[serde(rename = "chat.stop")]
    Stop { conversation: String },
    #[serde(rename = "chat.retry")]
    Retry {},
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Reply {
    Done,
    Conversations(Vec<Conversation>),
    Key(String),
    Image(Image),
    Transcript {
        entries: Vec<ShownEntry>,
        approvals: Vec<Approval>,
        writing: Option<Writing>,
        has_earlier: bool,
        is_running: bool,
    },
}

/// `content` is a message's text, as a [`markdown`] tree.
#[derive(Serialize)]
struct ShownEntry {
    #[serde(flatten)]
    entry: Entry,
    content: Value,
}

#[derive(Serialize)]
struct Writing {
    run: String,
    content: Value,
}

#[derive(Serialize)]
#[serde(tag = "event", content = "params")]
enum Event {
    #[serde(rename = "chat.online")]
    Online {},
    #[serde(rename = "chat.offline")]
    Offline {},
    #[serde(rename = "chat.changed")]
    Changed {},
    /// In any conversation that a page has shown.
    #[serde(rename = "chat.approval")]
    Approval { conversation: String, id: String, waits: bool },
    #[serde(rename = "chat.answer")]
    Answer {
        conversation: String,
        run: String,
        #[serde(flatten)]
        state: AnswerState,
    },
}

#[derive(Serialize)]
#[serde(tag = "state", content = "content", rename_all = "lowercase")]
enum AnswerState {
    Writing(Value),
    Aside(String),
    Failed(String),
    Ended,
}

/// Dropping it cancels what is under way.
pub(crate) struct Pane {
    chat: Chat,
    host: Host,
    outbox: Outbox,
    shown: Arc<Mutex<Option<String>>>,
    operations: Arc<Semaphore>,
    closed: CancellationToken,
    _closes: DropGuard,
}

impl Pane {
    pub(super) fn new(chat: Chat, host: Host, outbox: Outbox) -> Self {
        let (shown, closed) = (Arc::default(), CancellationToken::new());
        let reporting = report(chat.updates(), outbox.clone(), Arc::clone(&shown));
        tokio::spawn(closed.clone().run_until_cancelled_owned(reporting));
        let operations = Arc::new(Semaphore::new(MAX_OPERATIONS));
        Self { chat, host, outbox, shown, operations, _closes: closed.clone().drop_guard(), closed }
    }

    pub(super) fn takes(message: &Value) -> bool {
        message["op"].as_str().is_some_and(|op| op.starts_with("chat."))
    }

    pub(super) fn receive(&self, message: Value) {
        let Some(id) = message["id"].as_u64() else { return };
        let request = Request::deserialize(message);
        if let Ok(Request::Transcript { conversation, .. }) = &request {
            *lock(&self.shown) = Some(conversation.clone());
        }
        let permit = self.operations.clone().try_acquire_owned();
        let (chat, host, outbox) = (self.chat.clone(), self.host.clone(), self.outbox.clone());
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(async move {
            let outcome = match (&permit, request) {
                (Ok(_), Ok(request)) => answer(&chat, &host, request).await,
                (Ok(_), Err(error)) => {
                    Err(RpcError::new(clawmcp_pool::rpc::code::REFUSED, error.to_string()))
                }
                (Err(_), _) => {
                    Err(RpcError::new(clawmcp_pool::rpc::code::REFUSED, "too much is under way"))
                }
            };
            outbox.send(&Response::new(id, outcome));
        }));
    }
}

async fn report(
    mut updates: broadcast::Receiver<Update>,
    outbox: Outbox,
    shown: Arc<Mutex<Option<String>>>,
) {
    let is_shown = |conversation: &str| lock(&shown).as_deref() == Some(conversation);
    loop {
        outbox.room().await;
        // A page that has missed updates starts afresh, as it does after an outage.
        outbox.send(&match updates.recv().await.unwrap_or(Update::Online) {
            Update::Online => Event::Online {},
            Update::Offline => Event::Offline {},
            Update::Approval { conversation, id, waits } => {
                Event::Approval { conversation, id, waits }
            }
            Update::Changed(key) | Update::TurnEnded(key) if is_shown(&key) => Event::Changed {},
            Update::Answer { conversation, run, progress } if is_shown(&conversation) => {
                let state = match progress {
                    Progress::Writing(text) => AnswerState::Writing(markdown::tree(&text)),
                    Progress::Aside(text) => AnswerState::Aside(text),
                    Progress::Failed(reason) => AnswerState::Failed(reason),
                    _ => AnswerState::Ended,
                };
                Event::Answer { conversation, run, state }
            }
            _ => continue,
        });
    }
}

async fn answer(chat: &Chat, host: &Host, request: Request) -> Outcome<Reply> {
    match request {
        Request::Conversations { search } => {
            return chat.conversations(search.as_deref()).await.map(Reply::Conversations);
        }
        Request::New {} => return chat.new_conversation().await.map(Reply::Key),
        Request::Transcript { conversation, rows } => {
            return transcript(chat, &conversation, rows).await;
        }
        Request::Image { conversation, message, index } => {
            return chat.image(&conversation, &message, index).await.map(Reply::Image);
        }
        Request::View { conversation, view } => chat.adopt_view(host, &conversation, &view).await?,
        Request::Decide { id, decision } => chat.decide(&id, decision).await?,
        Request::Stop { conversation } => chat.abort(&conversation).await?,
        Request::Retry {} => chat.retry(),
    }
    Ok(Reply::Done)
}

async fn transcript(chat: &Chat, conversation: &str, rows: usize) -> Outcome<Reply> {
    let (transcript, approvals) =
        tokio::try_join!(chat.transcript(conversation, rows), chat.approvals(conversation))?;
    let shown = |entry: Entry| {
        let content = match &entry {
            Entry::Agent(message) => markdown::tree(&message.text),
            Entry::User(message) => markdown::with_links(&message.text).into(),
            _ => Value::Null,
        };
        ShownEntry { entry, content }
    };
    Ok(Reply::Transcript {
        entries: transcript.entries.into_iter().map(shown).collect(),
        approvals,
        writing: transcript
            .writing
            .map(|(run, text)| Writing { run, content: markdown::tree(&text) }),
        has_earlier: transcript.has_earlier,
        is_running: transcript.is_running,
    })
}
