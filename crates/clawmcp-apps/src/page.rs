//! One browser page's connection.
//!
//! A page sends `{id, op, params}` and gets `{id, result}` or `{id, error}`. It is also sent
//! `{event, params}`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::app::Mount;
use crate::host::Shared;
use crate::questions::Questions;
use crate::view::Opener;
use crate::{Host, Outcome, invalid, lock, refusal, text};

const MAX_UNREAD: usize = 1024;
const MAX_OPERATIONS: usize = 64;
const MAX_MOUNTS: usize = 32;
const GUEST_OPERATIONS: [&str; 2] = ["mount", "preview"];

/// Counts down, while the hub's clients count up.
static NEXT_CLIENT_ID: AtomicU64 = AtomicU64::new(u64::MAX);

/// Who is at a page.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visitor {
    /// Signed in to the console, under this sign-in.
    Operator(String),
    /// Came by a link to the view with this id. A guest cannot approve, open files or send messages.
    Guest(String),
}

/// A page's end of its socket. Dropping it cancels what the page's Apps have asked for.
pub struct Page(Arc<Tab>);

pub(crate) struct Tab {
    pub(crate) host: Arc<Shared>,
    pub(crate) visitor: Visitor,
    pub(crate) origin: Url,
    pub(crate) client_id: u64,
    pub(crate) questions: Questions,
    pub(crate) closed: CancellationToken,
    out: mpsc::Sender<Value>,
    operations: Arc<Semaphore>,
    conversation: Mutex<Option<String>>,
    mounts: Mutex<HashMap<String, Arc<Mount>>>,
}

impl Host {
    /// Connects a page of this origin. The receiver has the messages for it.
    pub fn connect(&self, visitor: Visitor, origin: Url) -> (Page, mpsc::Receiver<Value>) {
        let (out, outgoing) = mpsc::channel(MAX_UNREAD);
        let tab = Arc::new(Tab {
            host: self.0.clone(),
            visitor,
            origin,
            client_id: NEXT_CLIENT_ID.fetch_sub(1, Ordering::Relaxed),
            questions: Questions::default(),
            closed: CancellationToken::new(),
            out,
            operations: Arc::new(Semaphore::new(MAX_OPERATIONS)),
            conversation: Mutex::default(),
            mounts: Mutex::default(),
        });
        tokio::spawn(tab.closed.clone().run_until_cancelled_owned(tab.clone().report_changes()));
        (Page(tab), outgoing)
    }
}

impl Page {
    /// Takes one message of the page. Work that waits goes on in the background.
    pub fn receive(&self, mut message: Value) {
        let params = message.get_mut("params").map(Value::take).unwrap_or_default();
        let (id, op) =
            (message["id"].clone(), message["op"].as_str().unwrap_or_default().to_owned());
        let tab = self.0.clone();
        let Some(params) = tab.handle_in_order(&op, params) else { return };
        let permit = tab.operations.clone().try_acquire_owned();
        tokio::spawn(tab.closed.clone().run_until_cancelled_owned(async move {
            let outcome = match &permit {
                Ok(_) => tab.operate(&op, params).await,
                Err(_) => Err(refusal("too much is under way on this page")),
            };
            tab.send(match outcome {
                Ok(result) => [("id", id), ("result", result)].into_iter().collect(),
                Err(error) => json!({"id": id, "error": error}),
            });
        }));
    }

    /// Ends when the page has stopped reading, after which its socket should be closed.
    pub async fn stalled(&self) {
        self.0.closed.cancelled().await;
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.0.closed.cancel();
        lock(&self.0.mounts).clear();
    }
}

impl Tab {
    /// Handles a message that has no answer and must keep its place, or gives its parameters back.
    fn handle_in_order(&self, op: &str, mut params: Value) -> Option<Value> {
        let mut take = |key| params.get_mut(key).map(Value::take).unwrap_or_default();
        match op {
            "relay" => self.mounted(&take("mount"))?.receive(take("message")),
            "display" => drop(self.mounted(&take("mount"))?.switch_display(&take("mode"))),
            "unmount" => lock(&self.mounts).remove(take("mount").as_str()?)?.closed.cancel(),
            "renew" => lock(&self.mounts).values().for_each(|mount| mount.view.renew()),
            "answer" => self.questions.answer(take("id").as_str()?, take("answer")),
            "select" if !self.is_guest() => {
                let key = take("conversation").as_str().map(str::to_owned);
                *lock(&self.conversation) = key.filter(|_| self.host.conversations.get().is_some());
                self.report_attachments();
            }
            _ => return Some(params),
        }
        None
    }

    async fn operate(self: &Arc<Self>, op: &str, params: Value) -> Outcome {
        match op {
            _ if self.is_guest() && !GUEST_OPERATIONS.contains(&op) => {
                Err(refusal("a link to an App opens nothing else"))
            }
            "apps" => self.host.apps(self.conversation().as_deref()).await,
            "open" => {
                self.open(
                    serde_json::from_value(params).map_err(|error| invalid(error.to_string()))?,
                )
                .await
            }
            "mount" => self.mount(text(&params, "view")?, &params["context"]).await,
            "preview" => {
                let mount = self
                    .mounted(&params["mount"])
                    .ok_or_else(|| refusal("that App is not open"))?;
                mount.preview(&params["target"]).await
            }
            "cancel" => {
                self.host
                    .leases
                    .get(text(&params, "view")?)
                    .inspect(|view| view.cancelled.cancel());
                Ok(Value::Null)
            }
            "close" => {
                self.host.close(text(&params, "view")?).await;
                Ok(Value::Null)
            }
            "files" => self.list_files(text(&params, "path")?).await,
            "detach" => self.detach(&params),
            "send" => self.send_turn(text(&params, "conversation")?, text(&params, "text")?).await,
            _ => Err(invalid(format!("there is no operation `{op}`"))),
        }
    }

    async fn mount(self: &Arc<Self>, id: &str, context: &Value) -> Outcome {
        let view = match &self.visitor {
            Visitor::Operator(_) => self.host.find_or_rebuild(id)?,
            Visitor::Guest(own) => (self.host.shared_view(own).filter(|_| own == id))
                .ok_or_else(|| refusal("this App has been closed"))?,
        };
        let (mount, description) = Mount::new(self, view, context).await?;
        let mut mounts = lock(&self.mounts);
        if mounts.len() >= MAX_MOUNTS || self.closed.is_cancelled() {
            mount.closed.cancel();
            return Err(refusal(format!("a page shows {MAX_MOUNTS} Apps at most")));
        }
        mounts.insert(mount.id.clone(), mount);
        Ok(description)
    }

    fn mounted(&self, id: &Value) -> Option<Arc<Mount>> {
        lock(&self.mounts).get(id.as_str()?).cloned()
    }

    pub(crate) fn forget_mount(&self, id: &str) {
        lock(&self.mounts).remove(id);
    }

    async fn report_changes(self: Arc<Self>) {
        let (mut views, mut attachments) =
            (self.host.leases.changes.subscribe(), self.host.attachments.changes.subscribe());
        self.report_views();
        // A guest's view has finished, and when others come and go is none of their business.
        if self.is_guest() {
            return;
        }
        loop {
            tokio::select! {
                _ = views.changed() => self.report_views(),
                _ = attachments.changed() => self.report_attachments(),
            }
        }
    }

    /// Newest first. The Gateway's views are found in their transcripts instead.
    fn report_views(&self) {
        let leases = &self.host.leases;
        let views: Vec<Value> = match &self.visitor {
            Visitor::Guest(own) => leases.get(own).iter().map(|view| view.summary()).collect(),
            Visitor::Operator(_) => (self.host.descriptors.all().iter().rev())
                .map(|stored| {
                    let leased =
                        leases.get(&stored.call_id).filter(|view| view.opener != Opener::Gateway);
                    leased.map_or_else(|| stored.summary("readOnly"), |view| view.summary())
                })
                .collect(),
        };
        self.emit("views", views.into());
    }

    pub(crate) fn is_guest(&self) -> bool {
        matches!(self.visitor, Visitor::Guest(_))
    }

    /// The conversation that the page shows.
    pub(crate) fn conversation(&self) -> Option<String> {
        lock(&self.conversation).clone()
    }

    pub(crate) fn emit(&self, event: &str, params: Value) {
        self.send([("event", event.into()), ("params", params)].into_iter().collect());
    }

    fn send(&self, message: Value) {
        if self.out.try_send(message).is_err() {
            self.closed.cancel();
        }
    }
}
