//! One server's place in the pool, and its connection when it has one.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::Server;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::connection::Connection;
use crate::listings::Listings;
use crate::wire::{MirroredParameters, Scope};
use crate::{Caller, Error, ErrorKind, Event, PoolOptions, ToolSelector, lock};

const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

/// Dropping it stops the server.
pub(crate) struct Slot {
    pub(crate) server: Arc<Server>,
    pub(crate) selector: ToolSelector,
    pub(crate) options: Arc<PoolOptions>,
    pub(crate) scope: Scope,
    pub(crate) listings: Listings,
    /// Cancelled when a later pool has no place for this slot.
    pub(crate) retired: CancellationToken,
    latest: std::sync::Mutex<Option<Arc<Connection>>>,
    /// Held while connecting, so that concurrent callers start one process.
    back_off: tokio::sync::Mutex<Option<BackOff>>,
    _ends_scope: DropGuard,
}

struct BackOff {
    error: Error,
    pause: Duration,
    until: Instant,
}

impl Slot {
    pub(crate) fn new(server: Arc<Server>, options: Arc<PoolOptions>, scope: Scope) -> Self {
        Self {
            selector: ToolSelector::of(&server),
            server,
            options,
            listings: Listings::default(),
            retired: CancellationToken::new(),
            latest: std::sync::Mutex::default(),
            back_off: tokio::sync::Mutex::default(),
            _ends_scope: scope.end_on_drop(),
            scope,
        }
    }

    pub(crate) async fn request(
        &self,
        method: &str,
        params: Value,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        let caller = caller.or_else(|| self.options.client.clone());
        // The rarer paths are boxed, or every call would copy their large futures.
        if method != "tools/call" {
            return Box::pin(self.read(|connection| {
                let (params, caller) = (params.clone(), caller.clone());
                async move { connection.request(method, params, caller).await }
            }))
            .await;
        }
        let name = params["name"].as_str().unwrap_or_default();
        if !self.selector.allows(name) {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("the toolFilter of `{}` hides `{name}`", self.server.name()),
            ));
        }
        let connection = self.connection().await?;
        let mut headers = Vec::new();
        if connection.mirrors_parameters()
            && let Some(tool) = Box::pin(self.catalog()).await?.tool(name)
            && let Ok(mirrored) = MirroredParameters::of(&tool.definition()["inputSchema"])
        {
            headers = mirrored.headers(&params["arguments"]);
        }
        connection.request_with_headers(method, params, headers, caller).await
    }

    /// Runs something that has no effect, and so may run again if an old connection was dead.
    pub(crate) async fn read<T, F: Future<Output = Result<T, Error>>>(
        &self,
        work: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Error> {
        let connection = self.connection().await?;
        let may_be_stale = connection.may_be_stale();
        match work(connection).await {
            Err(error) if error.kind() == ErrorKind::Closed && may_be_stale => {
                work(self.connection().await?).await
            }
            outcome => outcome,
        }
    }

    /// The connection that was made last, open or not.
    pub(crate) fn latest(&self) -> Option<Arc<Connection>> {
        lock(&self.latest).clone()
    }

    pub(crate) fn running(&self) -> Option<Arc<Connection>> {
        self.latest().filter(|connection| connection.is_open())
    }

    pub(crate) async fn connection(&self) -> Result<Arc<Connection>, Error> {
        let mut back_off = self.back_off.lock().await;
        if let Some(connection) = self.latest().filter(|connection| connection.claim()) {
            return Ok(connection);
        }
        let pause = match &*back_off {
            _ if self.scope.has_ended() => {
                return Err(Error::new(ErrorKind::Closed, "the server has been stopped"));
            }
            Some(BackOff { error, until, .. }) if Instant::now() < *until => {
                return Err(error.clone());
            }
            // A login may come at any moment, and should not have to wait.
            Some(BackOff { pause, error, .. }) if error.kind() != ErrorKind::Unauthorized => {
                LONGEST_BACK_OFF.min(*pause * 2)
            }
            _ => FIRST_BACK_OFF,
        };
        let opened = Box::pin(Connection::open(&self.server, &self.options, &self.scope))
            .await
            .map(Arc::new);
        *back_off = opened.as_ref().err().map(|error| BackOff {
            error: error.clone(),
            pause,
            until: Instant::now() + pause,
        });
        if let Ok(connection) = &opened {
            *lock(&self.latest) = Some(connection.clone());
        }
        self.options
            .report(&self.server, opened.as_ref().err().map_or(Event::Started, Event::Failed));
        opened
    }
}
