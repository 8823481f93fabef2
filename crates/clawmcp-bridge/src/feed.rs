//! Turns what the Gateway says into events, open approvals and Claude notifications.

use std::sync::Arc;

use clawmcp_gateway::{Connection, Error, Event, Observer, SessionMessage, SessionQuery};
use futures::{StreamExt, TryStreamExt, stream};

use crate::Options;
use crate::approvals::{Approvals, MAX_WATCHED_SESSIONS};
use crate::claude::ClaudeChannel;
use crate::events::{EventKind, EventQueue};

const CONCURRENT_SUBSCRIPTIONS: usize = 16;

pub(crate) struct Feed {
    pub(crate) events: Arc<EventQueue>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) claude: Option<ClaudeChannel>,
}

impl Feed {
    pub(crate) fn new(options: &Options) -> Self {
        let events = Arc::new(EventQueue::default());
        Self {
            approvals: Arc::new(Approvals::new(events.clone())),
            events,
            claude: options.claude_channel.then(ClaudeChannel::new),
        }
    }

    fn message(&self, message: SessionMessage) {
        if let Some(claude) = &self.claude {
            if claude.take_verdict(&message) {
                return;
            }
            claude.push(&message);
        }
        self.events.push(EventKind::message(message));
    }

    /// Watches a session that has appeared since we connected. Its replay covers the delay.
    fn notice_session(&self, connection: &Connection, key: &str) {
        if self.approvals.claim(key) {
            let (approvals, connection, key) =
                (self.approvals.clone(), connection.clone(), key.to_owned());
            // If the connection fails, the next one watches every session anew.
            tokio::spawn(async move { approvals.watch(&connection, &key).await.ok() });
        }
    }
}

impl Observer for Feed {
    async fn subscribe(&self, connection: &Connection) -> Result<(), Error> {
        self.approvals.begin_rebuild();
        connection.subscribe_sessions().await
    }

    async fn catch_up(&self, connection: &Connection) -> Result<(), Error> {
        let mut keys = Vec::new();
        let mut pages = connection.sessions(SessionQuery::default());
        while keys.len() <= MAX_WATCHED_SESSIONS
            && let Some(page) = pages.next_page().await?
        {
            keys.extend(page.into_iter().map(|session| session.key));
        }
        // Also those that an event has claimed meanwhile: the rebuild must not end before their replay.
        keys.retain(|key| self.approvals.claim(key) || self.approvals.is_claimed(key));
        stream::iter(keys)
            .map(Ok)
            .try_for_each_concurrent(CONCURRENT_SUBSCRIPTIONS, |key| async move {
                self.approvals.watch(connection, &key).await
            })
            .await?;
        self.approvals.finish_rebuild();
        Ok(())
    }

    fn event(&self, connection: &Connection, event: Event) {
        match event {
            Event::Message(message) => {
                self.notice_session(connection, &message.session_key);
                self.message(message);
            }
            Event::SessionChanged { key } => self.notice_session(connection, &key),
            Event::Approval(approval) => self.approvals.record(approval),
            _ => {}
        }
    }
}
