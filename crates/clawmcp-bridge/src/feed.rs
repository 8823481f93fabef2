//! Turns what the Gateway says into events, open approvals and Claude notifications.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use clawmcp_gateway::{
    Connection, Error, Event, Observer, Route, Session, SessionMessage, SessionQuery,
};
use futures::{StreamExt, TryStreamExt, stream};

use crate::approvals::Approvals;
use crate::claude::ClaudeChannel;
use crate::events::{EventKind, EventQueue};
use crate::outbox::Outbox;
use crate::progress::Progress;
use crate::{Options, lock, missed};

const MAX_SESSIONS: usize = 100_000;
const CONCURRENT_SUBSCRIPTIONS: usize = 16;
const CONCURRENT_READS: usize = 8;

pub(crate) struct Feed {
    pub(crate) options: Options,
    pub(crate) events: Arc<EventQueue>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) claude: Option<ClaudeChannel>,
    pub(crate) outbox: Outbox,
    progress: Mutex<Progress>,
}

impl Feed {
    pub(crate) fn new(options: &Options) -> Self {
        let events = Arc::new(EventQueue::new());
        Self {
            options: options.clone(),
            approvals: Arc::new(Approvals::new(events.clone())),
            events,
            claude: options.claude_channel.then(ClaudeChannel::new),
            outbox: Outbox::default(),
            progress: Mutex::new(Progress::new()),
        }
    }

    pub(crate) fn is_catching_up(&self) -> bool {
        lock(&self.progress).is_catching_up()
    }

    fn deliver(&self, progress: &mut Progress, message: SessionMessage) {
        let row = &message.payload["message"];
        if !progress.advance(&message.session_key, row)
            || self.claude.as_ref().is_some_and(|claude| claude.take_verdict(&message))
            || !self.options.shows(&message.session_key, message.route.as_ref())
        {
            return;
        }
        if let Some(claude) = &self.claude {
            claude.push(&message);
        }
        let is_echo = self.outbox.has_sent(row);
        self.events.push(EventKind::message(message, is_echo));
    }

    fn report_gap(&self, session_key: Option<&str>, cause: &str) {
        let reason = format!("messages that arrived while disconnected may be missing: {cause}");
        if let Some(claude) = &self.claude {
            claude.push_gap(session_key, &reason);
        }
        self.events.push(EventKind::Gap { session_key: session_key.map(str::to_owned), reason });
    }

    /// Whether to subscribe to this session's approvals. An admin hears of them anyway.
    fn watches(&self, key: &str, route: Option<&Route>) -> bool {
        let options = &self.options;
        options.has_approvals() && !options.has_all_approvals() && options.shows(key, route)
    }

    /// Watches a session that has appeared since we connected. Its replay covers the delay.
    fn notice_session(&self, connection: &Connection, key: &str, route: Option<&Route>) {
        if !self.watches(key, route) {
            // An event need not name the route.
            if route.is_some() {
                self.approvals.hide(key);
            }
        } else if self.approvals.claim(key) {
            let (approvals, connection, key) =
                (self.approvals.clone(), connection.clone(), key.to_owned());
            // If the connection fails, the next one watches every session anew.
            tokio::spawn(async move { approvals.watch(&connection, &key).await.ok() });
        }
    }

    async fn list_sessions(&self, connection: &Connection) -> Result<Vec<Session>, Error> {
        let mut sessions = Vec::new();
        let mut pages = connection.sessions(SessionQuery::default());
        while let Some(page) = pages.next_page().await? {
            sessions.extend(page);
            if sessions.len() > MAX_SESSIONS {
                self.report_gap(None, &format!("only {MAX_SESSIONS} sessions are checked"));
                break;
            }
        }
        sessions.retain(|session| self.options.follows(&session.key, session.route.as_ref()));
        Ok(sessions)
    }

    async fn recover_messages(
        &self,
        connection: &Connection,
        sessions: &[Session],
    ) -> Result<(), Error> {
        let listed: HashMap<_, _> =
            sessions.iter().map(|session| (session.key.as_str(), session)).collect();
        let mut behind = lock(&self.progress).listed(sessions.iter());
        behind.sort_by_cached_key(|key| listed.get(key.as_str()).map(|session| session.updated_at));
        let listed = &listed;
        stream::iter(behind)
            .map(Ok)
            .try_for_each_concurrent(CONCURRENT_READS, |key| async move {
                // One that changes during the listing can slip between its pages.
                let session = match listed.get(key.as_str()) {
                    Some(&session) => Some(session.clone()),
                    None => self.find_unlisted(connection, &key).await?,
                };
                match session.filter(|session| self.options.follows(&key, session.route.as_ref())) {
                    Some(session) => self.recover_session(connection, &session).await?,
                    None => lock(&self.progress).give_up(&key),
                }
                Ok(())
            })
            .await
    }

    /// It fails only if the connection does, since the next one would be refused the same.
    async fn find_unlisted(
        &self,
        connection: &Connection,
        key: &str,
    ) -> Result<Option<Session>, Error> {
        match connection.session(key).await {
            Err(error) if !matches!(error, Error::Disconnected(_)) => {
                // Without its route, we may not know whether its key is the client's to see.
                let shown = Some(key).filter(|key| self.options.shows(key, None));
                self.report_gap(shown, &error.to_string());
                Ok(None)
            }
            outcome => outcome,
        }
    }

    async fn recover_session(
        &self,
        connection: &Connection,
        session: &Session,
    ) -> Result<(), Error> {
        let key = session.key.as_str();
        loop {
            let mark = lock(&self.progress).begin_read(key);
            let missed = missed::read(connection, key, &mark).await?;
            let mut progress = lock(&self.progress);
            if let Some(cause) =
                missed.gap.filter(|_| self.options.shows(key, session.route.as_ref()))
            {
                self.report_gap(Some(key), &cause);
            }
            for row in missed.rows {
                self.deliver(&mut progress, SessionMessage::from_transcript(session, row));
            }
            if progress.end_read(session) {
                return Ok(());
            }
        }
    }

    async fn recover_approvals(
        &self,
        connection: &Connection,
        sessions: &[Session],
    ) -> Result<(), Error> {
        if self.options.has_all_approvals() {
            for approval in connection.all_approvals().await? {
                self.approvals.record(approval);
            }
        }
        let keys: Vec<_> = sessions
            .iter()
            .filter(|session| self.watches(&session.key, session.route.as_ref()))
            .map(|session| session.key.clone())
            // Also those that an event has claimed meanwhile: the rebuild must not end before their replay.
            .filter(|key| self.approvals.claim(key) || self.approvals.is_claimed(key))
            .collect();
        stream::iter(keys)
            .map(Ok)
            .try_for_each_concurrent(CONCURRENT_SUBSCRIPTIONS, |key| async move {
                self.approvals.watch(connection, &key).await
            })
            .await?;
        self.approvals.finish_rebuild();
        Ok(())
    }
}

impl Observer for Feed {
    async fn subscribe(&self, connection: &Connection) -> Result<(), Error> {
        self.approvals.begin_rebuild(connection.opened_at_ms());
        lock(&self.progress).connected(connection.opened_at_ms());
        connection.subscribe_sessions().await
    }

    async fn catch_up(&self, connection: &Connection) -> Result<(), Error> {
        let sessions = self.list_sessions(connection).await?;
        tokio::try_join!(
            self.recover_messages(connection, &sessions),
            self.recover_approvals(connection, &sessions),
        )
        .map(drop)
    }

    fn event(&self, connection: &Connection, event: Event) {
        match event {
            Event::Message(message) => {
                let (key, route) = (&message.session_key, message.route.as_ref());
                self.notice_session(connection, key, route);
                let mut progress = lock(&self.progress);
                if self.options.follows(key, route) && !progress.defer(key) {
                    self.deliver(&mut progress, message);
                }
            }
            Event::SessionChanged { key, route, .. } => {
                self.notice_session(connection, &key, route.as_ref());
                lock(&self.progress).defer(&key);
            }
            Event::Approval(approval) if self.options.has_approvals() => {
                self.approvals.record(approval)
            }
            _ => {}
        }
    }

    fn disconnected(&self) {
        lock(&self.progress).disconnected();
    }
}
