use std::sync::Arc;

use clawmcp_config::Server;
use futures::future::join_all;
use indexmap::IndexMap;
use serde_json::Value;

use crate::names::Names;
use crate::slot::Slot;
use crate::toolbox::Listed;
use crate::wire::Scope;
use crate::{Caller, Catalog, Error, ErrorKind, PoolOptions, Toolbox};

/// A set of servers, each started on first use and shared by all callers.
///
/// Dropping the pool stops its servers in the background; [`Pool::shutdown`] also waits for them.
pub struct Pool {
    members: IndexMap<String, Member>,
    options: Arc<PoolOptions>,
    scope: Scope,
}

struct Member {
    /// The server's part of its tools' names.
    prefix: String,
    slot: Arc<Slot>,
}

impl Pool {
    /// Starts nothing. Disabled servers are never used, but keep their claim to a name prefix.
    pub fn new(servers: impl IntoIterator<Item = Arc<Server>>, options: PoolOptions) -> Self {
        let (options, scope) = (Arc::new(options), Scope::default());
        let mut names = Names::default();
        let named = servers.into_iter().map(|server| (names.server(server.name()), server));
        let members = named
            .filter(|(_, server)| server.is_enabled())
            .map(|(prefix, server)| {
                (
                    server.name().to_owned(),
                    Member {
                        prefix,
                        slot: Arc::new(Slot::new(server, options.clone(), scope.child())),
                    },
                )
            })
            .collect();
        Self { members, options, scope }
    }

    /// The enabled servers, each with its part of `server__tool` names.
    pub fn servers(&self) -> impl ExactSizeIterator<Item = (&Server, &str)> {
        self.members.values().map(|member| (&*member.slot.server, member.prefix.as_str()))
    }

    /// One server's catalog, fetched again after the server says that it changed.
    pub async fn catalog(&self, server: &str) -> Result<Arc<Catalog>, Error> {
        self.slot(server)?.catalog().await
    }

    /// The tools of all servers, which are asked concurrently.
    pub async fn toolbox(&self) -> Toolbox {
        self.toolbox_with_progress(|_| ()).await
    }

    /// Like [`Self::toolbox`]. `finished` hears each server's name as it answers or fails.
    pub async fn toolbox_with_progress(&self, finished: impl Fn(&str)) -> Toolbox {
        let finished = &finished;
        let listings = self.members.iter().map(|(name, member)| async move {
            let catalog = member.slot.catalog().await;
            finished(name);
            Listed { prefix: member.prefix.clone(), slot: member.slot.clone(), catalog }
        });
        Toolbox::new(join_all(listings).await)
    }

    /// Sends any MCP request and returns its result as the server wrote it.
    ///
    /// A `tools/call` must pass the server's filter, and is never sent twice. Requests do not wait
    /// for one another. Dropping the future cancels the request.
    pub async fn request(
        &self,
        server: &str,
        method: &str,
        params: Value,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        self.slot(server)?.request(method, params, caller).await
    }

    /// Stops every server and waits until their processes are gone.
    pub async fn shutdown(&self) {
        self.scope.end_and_wait().await;
        if let Some(credentials) = &self.options.credentials {
            credentials.settle().await;
        }
    }

    fn slot(&self, server: &str) -> Result<&Slot, Error> {
        let member = self.members.get(server).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("no enabled server is named `{server}`"))
        })?;
        Ok(&member.slot)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.scope.end();
    }
}
