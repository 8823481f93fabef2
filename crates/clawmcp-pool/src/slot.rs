//! One server's place in the pool: its connection when it has one, and its catalog.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::Server;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::connection::Connection;
use crate::wire::Scope;
use crate::{Caller, Catalog, Error, ErrorKind, PoolOptions, ToolSelector, catalog};

const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

pub(crate) struct Slot {
    pub(crate) server: Arc<Server>,
    pub(crate) selector: ToolSelector,
    options: Arc<PoolOptions>,
    scope: Scope,
    /// Held while connecting, so that concurrent callers start one process.
    link: Mutex<Link>,
    /// Held while listing, so that concurrent callers share one listing.
    listing: Mutex<Listing>,
}

enum Link {
    NeverUsed,
    Up(Arc<Connection>),
    Failed { error: Error, pause: Duration, until: Instant },
}

enum Listing {
    NeverFetched,
    Known(Known),
    Failed { error: Error, at: Instant },
}

/// A catalog, and the state of the server that it describes.
struct Known {
    catalog: Arc<Catalog>,
    connection: Arc<Connection>,
    revision: u64,
}

impl Slot {
    pub(crate) fn new(server: Arc<Server>, options: Arc<PoolOptions>, scope: Scope) -> Self {
        Self {
            selector: ToolSelector::of(&server),
            server,
            options,
            scope,
            link: Mutex::new(Link::NeverUsed),
            listing: Mutex::new(Listing::NeverFetched),
        }
    }

    pub(crate) async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        let asked = Instant::now();
        let mut listing = self.listing.lock().await;
        match &*listing {
            // A server that was stopped for being idle is not started just to list its tools again.
            Listing::Known(known)
                if known.revision == known.connection.tools_revision()
                    && !self.was_replaced(&known.connection) =>
            {
                return Ok(known.catalog.clone());
            }
            // Those who waited for a listing share its failure, rather than time out one by one.
            Listing::Failed { error, at } if *at > asked => return Err(error.clone()),
            _ => {}
        }
        let fetched = self
            .read(|connection| async move {
                let revision = connection.tools_revision();
                Ok(Known {
                    catalog: Arc::new(Catalog::fetch(&connection).await?),
                    connection,
                    revision,
                })
            })
            .await;
        let catalog = fetched.as_ref().map(|known| known.catalog.clone()).map_err(Error::clone);
        *listing = fetched
            .map_or_else(|error| Listing::Failed { error, at: Instant::now() }, Listing::Known);
        catalog
    }

    pub(crate) async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, Error> {
        let listing = self
            .read(|connection| async move { catalog::list_all(&connection, method, key).await })
            .await?;
        Ok(listing.pages.into_iter().flatten().collect())
    }

    pub(crate) async fn request(
        &self,
        method: &str,
        params: Value,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        if method != "tools/call" {
            return self
                .read(|connection| {
                    let (params, caller) = (params.clone(), caller.clone());
                    async move { connection.request(method, params, caller).await }
                })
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
            && let Some(tool) = self.catalog().await?.tool(name)
            && let Ok(mirrored) =
                crate::wire::MirroredParameters::of(&tool.definition()["inputSchema"])
        {
            headers = mirrored.headers(&params["arguments"]);
        }
        connection.request_with_headers(method, params, headers, caller).await
    }

    /// Runs something that has no effect, and so may run again if an old connection was dead.
    async fn read<T, F: Future<Output = Result<T, Error>>>(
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

    fn was_replaced(&self, old: &Arc<Connection>) -> bool {
        self.link
            .try_lock()
            .is_ok_and(|link| matches!(&*link, Link::Up(current) if !Arc::ptr_eq(current, old)))
    }

    async fn connection(&self) -> Result<Arc<Connection>, Error> {
        let mut link = self.link.lock().await;
        let pause = match &*link {
            _ if self.scope.has_ended() => {
                return Err(Error::new(ErrorKind::Closed, "the server has been stopped"));
            }
            Link::Up(connection) if connection.claim() => return Ok(connection.clone()),
            Link::Failed { error, until, .. } if Instant::now() < *until => {
                return Err(error.clone());
            }
            Link::Failed { pause, .. } => LONGEST_BACK_OFF.min(*pause * 2),
            Link::NeverUsed | Link::Up(_) => FIRST_BACK_OFF,
        };
        let opened = Box::pin(Connection::open(&self.server, &self.options, &self.scope))
            .await
            .map(Arc::new);
        *link = match &opened {
            Ok(connection) => Link::Up(connection.clone()),
            Err(error) => {
                Link::Failed { error: error.clone(), pause, until: Instant::now() + pause }
            }
        };
        opened
    }
}
