use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clawmcp_apps::{Conversations, Outcome, Turn};
use clawmcp_config::{Environment, Paths};
use clawmcp_gateway::{Client, Connection, Endpoint, Overrides, Scope, SessionQuery, Supervisor};
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast;
use uuid::Uuid;

use crate::memory::Memory;
use crate::updates::Updates;
use crate::workspace::Workspaces;
use crate::{Update, envelope, failure, lock, sending};

const MAX_CONVERSATIONS: usize = 100;

/// The way to one Gateway. Clones share its connection.
#[derive(Clone)]
pub struct Chat(Arc<Shared>);

struct Shared {
    paths: Paths,
    environment: Environment,
    overrides: Overrides,
    link: Mutex<Option<Arc<Link>>>,
    /// Held while the Gateway's secret is read, which may ask the user to unlock a vault.
    linking: Mutex<()>,
    updates: Arc<Updates>,
    memory: Memory,
}

struct Link {
    supervisor: Supervisor,
    /// `None` if the Gateway's address is not this machine's.
    workspaces: Option<Workspaces>,
}

/// A session of the Gateway, as a list shows it.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Conversation {
    /// The session's key.
    pub key: String,
    /// Its name, if it has one.
    title: Option<String>,
    /// The channel that it belongs to, such as `telegram`.
    channel: Option<String>,
    /// When it last changed, in milliseconds since 1970.
    updated_at: Option<u64>,
}

impl Chat {
    /// Touches neither disk nor network.
    pub fn new(paths: Paths, environment: Environment, overrides: Overrides) -> Self {
        let (link, linking, updates, memory) = Default::default();
        Self(Arc::new(Shared { paths, environment, overrides, link, linking, updates, memory }))
    }

    /// What happens from now on, in every conversation.
    pub fn updates(&self) -> broadcast::Receiver<Update> {
        self.0.updates.subscribe()
    }

    /// If there is no connection, has the next use read the Gateway's address and secret anew.
    pub fn retry(&self) {
        lock(&self.0.link).take_if(|link| link.supervisor.outage().is_some());
    }

    /// The newest conversations, or the newest whose key or name contains `search`.
    pub async fn conversations(&self, search: Option<&str>) -> Outcome<Vec<Conversation>> {
        let mut query = SessionQuery::default();
        query.page_size = MAX_CONVERSATIONS;
        query.derived_titles = true;
        query.search = search.map(str::to_owned);
        let sessions = self.connection().await?.sessions(query).next_page().await;
        let sessions = sessions.map_err(failure)?.into_iter().flatten();
        Ok(sessions
            .map(|session| Conversation {
                key: session.key,
                title: [session.label, session.display_name, session.derived_title]
                    .into_iter()
                    .flatten()
                    .next()
                    .map(envelope::title),
                channel: session.route.map(|route| route.channel),
                updated_at: session.updated_at,
            })
            .collect())
    }

    /// The key of a new conversation with the default agent. Its first turn creates it.
    pub async fn new_conversation(&self) -> Outcome<String> {
        let agents = self.connection().await?.request("agents.list", json!({})).await;
        Ok(new_key(agents.map_err(failure)?["defaultId"].as_str()))
    }

    /// Stops the answer that is under way.
    pub async fn abort(&self, conversation: &str) -> Outcome<()> {
        let params = json!({"sessionKey": conversation});
        self.connection().await?.request("chat.abort", params).await.map(drop).map_err(failure)
    }

    pub(crate) async fn connection(&self) -> Outcome<Connection> {
        self.link().await?.supervisor.connection().await.map_err(failure)
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.0.memory
    }

    async fn link(&self) -> Outcome<Arc<Link>> {
        if let Some(link) = lock(&self.0.link).clone() {
            return Ok(link);
        }
        // On a thread of its own, it goes on for the next caller if this one gives up.
        let shared = self.0.clone();
        tokio::task::spawn_blocking(move || shared.make_link()).await.map_err(failure)?
    }
}

impl Shared {
    fn make_link(&self) -> Outcome<Arc<Link>> {
        let Self { paths, environment, overrides, link, linking, updates, .. } = self;
        let _turn = lock(linking);
        if let Some(link) = lock(link).clone() {
            return Ok(link);
        }
        let endpoint = Endpoint::resolve(paths, environment, overrides.clone()).map_err(failure)?;
        let workspaces = endpoint.is_loopback().then(Workspaces::default);
        let client =
            Client::new(endpoint, paths, &[Scope::Read, Scope::Write, Scope::Approvals]).unnamed();
        let supervisor = Supervisor::spawn(client, updates.clone());
        Ok(lock(link).insert(Arc::new(Link { supervisor, workspaces })).clone())
    }
}

impl Conversations for Chat {
    fn send<'a>(&'a self, conversation: &'a str, turn: Turn) -> BoxFuture<'a, Outcome<bool>> {
        Box::pin(async move {
            let (message, files) = envelope::seal(&turn.text, turn.is_from_app, turn.attachments);
            let params = json!({
                "sessionKey": conversation,
                "message": message,
                "attachments": (!files.is_empty()).then_some(files),
                "idempotencyKey": turn.run,
            });
            let link = self.link().await?;
            let was_tried = !self.memory().titles.put(turn.run, turn.titles);
            sending::send(&link.supervisor, &params, was_tried).await
        })
    }

    fn new_beside(&self, conversation: &str) -> String {
        new_key(agent_of(conversation))
    }

    fn workspace<'a>(&'a self, conversation: &'a str) -> BoxFuture<'a, Option<PathBuf>> {
        Box::pin(async move {
            let link = self.link().await.ok()?;
            let workspaces = link.workspaces.as_ref()?;
            workspaces.of(&link.supervisor.connection().await.ok()?, agent_of(conversation)).await
        })
    }
}

/// The form of the Control UI's keys, whose sessions the Gateway gives titles.
fn new_key(agent: Option<&str>) -> String {
    format!("agent:{}:dashboard:{}", agent.unwrap_or("main"), Uuid::new_v4())
}

fn agent_of(conversation: &str) -> Option<&str> {
    Some(conversation.strip_prefix("agent:")?.split_once(':')?.0)
}
