//! What servers say outside any request, on its way to the clients that want it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::{Notify, broadcast};

use crate::lock;

const BACKLOG: usize = 1024;

#[derive(Clone)]
pub(crate) enum News {
    /// `tools`, `prompts` or `resources`.
    ListChanged(&'static str),
    ResourceUpdated {
        server: Arc<str>,
        params: Arc<Value>,
    },
    /// A notification for one client, that does not say for which: its method and parameters.
    Aside(Arc<str>, Arc<Value>),
    /// The reader fell behind, so anything may have changed.
    Missed,
}

impl News {
    pub(crate) fn from_server(server: &str, method: &str, params: &Value) -> Option<Self> {
        let params = || Arc::new(params.clone());
        Some(match method {
            "notifications/prompts/list_changed" => Self::ListChanged("prompts"),
            "notifications/resources/list_changed" => Self::ListChanged("resources"),
            "notifications/resources/updated" => {
                Self::ResourceUpdated { server: server.into(), params: params() }
            }
            "notifications/message" | "notifications/elicitation/complete" => {
                Self::Aside(method.into(), params())
            }
            _ => return None,
        })
    }
}

pub(crate) struct Newsroom {
    news: broadcast::Sender<News>,
    /// Servers whose lists may no longer be what we last saw.
    suspects: Mutex<HashSet<String>>,
    suspicion: Notify,
}

pub(crate) struct Reader(broadcast::Receiver<News>);

impl Default for Newsroom {
    fn default() -> Self {
        Self {
            news: broadcast::Sender::new(BACKLOG),
            suspects: Mutex::default(),
            suspicion: Notify::new(),
        }
    }
}

impl Newsroom {
    pub(crate) fn publish(&self, news: impl Into<Option<News>>) {
        if let Some(news) = news.into() {
            // It is no failure that nobody listens.
            let _ = self.news.send(news);
        }
    }

    pub(crate) fn reader(&self) -> Reader {
        Reader(self.news.subscribe())
    }

    pub(crate) fn has_one_reader(&self) -> bool {
        self.news.receiver_count() == 1
    }

    pub(crate) fn suspect(&self, server: &str) {
        lock(&self.suspects).insert(server.to_owned());
        self.suspicion.notify_one();
    }

    pub(crate) async fn next_suspects(&self) -> HashSet<String> {
        self.suspicion.notified().await;
        std::mem::take(&mut lock(&self.suspects))
    }
}

impl Reader {
    pub(crate) async fn next(&mut self) -> Option<News> {
        match self.0.recv().await {
            Ok(news) => Some(news),
            Err(broadcast::error::RecvError::Lagged(_)) => Some(News::Missed),
            Err(broadcast::error::RecvError::Closed) => None,
        }
    }
}
