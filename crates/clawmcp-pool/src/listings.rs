//! What a slot knows of its server's lists. A server that is not running is not started just to
//! list again what it listed before.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::time::Instant;

use crate::connection::Connection;
use crate::slot::Slot;
use crate::{Catalog, Error, ErrorKind, Event, List, RpcError, catalog, lock};

const CATALOG: &str = "tools";

#[derive(Default)]
pub(crate) struct Listings {
    /// Held while listing tools, so that concurrent callers share one listing.
    origin: tokio::sync::Mutex<Origin>,
    /// The last good catalog. A failure shows here only if there has never been one.
    catalog: Mutex<Option<Result<Arc<Catalog>, Error>>>,
    others: Mutex<HashMap<List, Arc<[Value]>>>,
}

/// Where the last attempt at a catalog got it from.
#[derive(Default)]
enum Origin {
    #[default]
    Nowhere,
    Cache,
    Server {
        connection: Arc<Connection>,
        revision: u64,
    },
    Failed {
        error: Error,
        at: Instant,
    },
}

impl Slot {
    pub(crate) fn known_catalog(&self) -> Option<Result<Arc<Catalog>, Error>> {
        lock(&self.listings.catalog).clone()
    }

    pub(crate) async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        let asked = Instant::now();
        let mut origin = self.listings.origin.lock().await;
        if let (Origin::Nowhere, Some(cache)) = (&*origin, &self.options.cache)
            && let Some(catalog) = cache.load(&self.server, CATALOG).and_then(Catalog::from_json)
        {
            (*origin, *lock(&self.listings.catalog)) = (Origin::Cache, Some(Ok(Arc::new(catalog))));
        }
        let is_current = match (&*origin, self.latest()) {
            (Origin::Cache, None) => true,
            (Origin::Server { connection, revision }, Some(latest)) => {
                Arc::ptr_eq(connection, &latest) && *revision == latest.tools_revision()
            }
            // Those who waited for a listing share its failure, rather than time out one by one.
            (Origin::Failed { error, at }, _) if *at > asked => return Err(error.clone()),
            _ => false,
        };
        match self.known_catalog() {
            Some(known) if is_current => known,
            _ => self.fetch_catalog(&mut origin).await,
        }
    }

    async fn fetch_catalog(&self, origin: &mut Origin) -> Result<Arc<Catalog>, Error> {
        let fetched = self
            .read(|connection| async move {
                let revision = connection.tools_revision();
                Ok((
                    Arc::new(Catalog::fetch(&connection).await?),
                    Origin::Server { connection, revision },
                ))
            })
            .await;
        let mut known = lock(&self.listings.catalog);
        let previous = known.clone().and_then(Result::ok);
        match fetched {
            Ok((catalog, from)) => {
                *origin = from;
                if let Some(unchanged) = previous.filter(|previous| *previous == catalog) {
                    return Ok(unchanged);
                }
                self.remember(CATALOG, || catalog.to_json());
                known.insert(Ok(catalog)).clone()
            }
            Err(error) => {
                *origin = Origin::Failed { error: error.clone(), at: Instant::now() };
                *known = Some(previous.ok_or_else(|| error.clone()));
                Err(error)
            }
        }
    }

    pub(crate) async fn list(&self, list: List) -> Result<Arc<[Value]>, Error> {
        if !self.catalog().await?.supports(list.capability()) {
            return Ok(Arc::from([]));
        }
        let remembered = lock(&self.listings.others).get(&list).cloned();
        let remembered = remembered.or_else(|| {
            serde_json::from_value(self.options.cache.as_ref()?.load(&self.server, list.key())?)
                .ok()
        });
        let items = match &remembered {
            Some(items) if self.running().is_none() => items.clone(),
            _ => self.fetch_list(list).await?,
        };
        lock(&self.listings.others).insert(list, items.clone());
        if remembered.as_ref() != Some(&items) {
            self.remember(list.key(), || items.to_vec().into());
            if remembered.is_some() {
                self.options.report(
                    &self.server,
                    Event::Notification(
                        &format!("notifications/{}/list_changed", list.capability()),
                        &Value::Null,
                    ),
                );
            }
        }
        Ok(items)
    }

    pub(crate) async fn fetch_list(&self, list: List) -> Result<Arc<[Value]>, Error> {
        match self
            .read(|connection| async move {
                catalog::list_all(&connection, list.method(), list.key()).await
            })
            .await
        {
            Ok(listing) => {
                Ok(listing.pages.into_iter().flatten().filter(Value::is_object).collect())
            }
            // Many servers have resources and no templates, or the reverse.
            Err(error)
                if error.kind() == ErrorKind::Rpc
                    && error.rpc().is_some_and(|rpc| rpc.code == RpcError::METHOD_NOT_FOUND) =>
            {
                Ok(Arc::from([]))
            }
            Err(error) => Err(error),
        }
    }

    fn remember(&self, kind: &'static str, list: impl FnOnce() -> Value) {
        if let Some(cache) = self.options.cache.clone() {
            let (server, list) = (self.server.clone(), list());
            self.scope.spawn(async move {
                drop(tokio::task::spawn_blocking(move || cache.store(&server, kind, &list)).await)
            });
        }
    }
}
