use std::sync::Arc;

use clawmcp_config::Server;
use futures::future::join_all;
use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;

use crate::names::Names;
use crate::slot::Slot;
use crate::toolbox::Listed;
use crate::wire::Scope;
use crate::{
    Caller, Catalog, Error, ErrorKind, List, OfferedTool, PoolOptions, Subscription, Toolbox,
};

/// A set of servers, each started on first use and shared by all callers.
///
/// Dropping the pool stops its servers in the background; [`Pool::shutdown`] also waits for them.
pub struct Pool {
    members: IndexMap<String, Member>,
    options: Arc<PoolOptions>,
    scope: Scope,
    /// Shared with the pool's successors.
    ends_scope: Arc<DropGuard>,
}

struct Member {
    /// The server's part of its tools' names.
    prefix: String,
    slot: Arc<Slot>,
}

impl Member {
    fn listed(&self, catalog: Result<Arc<Catalog>, Error>) -> Listed {
        Listed { prefix: self.prefix.clone(), slot: self.slot.clone(), catalog }
    }
}

impl Pool {
    /// Starts nothing. Disabled servers are never used, but keep their claim to a name prefix.
    pub fn new(servers: impl IntoIterator<Item = Arc<Server>>, options: PoolOptions) -> Self {
        let scope = Scope::default();
        Self {
            members: IndexMap::new(),
            options: Arc::new(options.clone()),
            ends_scope: Arc::new(scope.end_on_drop()),
            scope,
        }
        .successor(servers, options)
    }

    /// A pool that takes over the servers whose entries are unchanged, running or not.
    ///
    /// The others stop once this pool is dropped and their last calls have ended.
    #[must_use]
    #[doc(hidden)]
    pub fn successor(
        &self,
        servers: impl IntoIterator<Item = Arc<Server>>,
        options: PoolOptions,
    ) -> Self {
        let options = Arc::new(options);
        let mut names = Names::default();
        let mut members = IndexMap::new();
        for server in servers {
            let prefix = names.server(server.name());
            if !server.is_enabled() || !options.includes(&server) {
                continue;
            }
            let kept = self.members.get(server.name()).map(|member| &member.slot);
            let kept =
                kept.filter(|slot| slot.server == server && slot.options.connects_like(&options));
            let slot = kept.cloned().unwrap_or_else(|| {
                Arc::new(Slot::new(server.clone(), options.clone(), self.scope.child()))
            });
            members.insert(server.name().to_owned(), Member { prefix, slot });
        }
        for (name, old) in &self.members {
            if !members.get(name).is_some_and(|new| Arc::ptr_eq(&new.slot, &old.slot)) {
                old.slot.retired.cancel();
            }
        }
        Self { members, options, scope: self.scope.clone(), ends_scope: self.ends_scope.clone() }
    }

    /// The enabled servers, each with its part of `server__tool` names.
    #[doc(hidden)]
    pub fn servers(&self) -> impl ExactSizeIterator<Item = (&Server, &str)> {
        self.members.values().map(|member| (&*member.slot.server, member.prefix.as_str()))
    }

    /// Starts a server or connects to it, unless that has been done.
    #[doc(hidden)]
    pub async fn start(&self, server: &str) -> Result<(), Error> {
        self.member(server)?.slot.connection().await.map(drop)
    }

    /// One server's catalog, fetched again after the server says that it changed.
    pub async fn catalog(&self, server: &str) -> Result<Arc<Catalog>, Error> {
        self.member(server)?.slot.catalog().await
    }

    /// All pages of one of a server's other lists. It is empty if the server has no such thing.
    pub async fn list(&self, server: &str, list: List) -> Result<Arc<[Value]>, Error> {
        self.member(server)?.slot.list(list).await
    }

    /// The tools of all servers, which are asked concurrently.
    pub async fn toolbox(&self) -> Toolbox {
        self.toolbox_with_progress(|_| ()).await
    }

    /// Like [`Self::toolbox`]. `finished` hears each server's name as it answers or fails.
    #[doc(hidden)]
    pub async fn toolbox_with_progress(&self, finished: impl Fn(&str)) -> Toolbox {
        let finished = &finished;
        let listings = self.members.iter().map(|(name, member)| async move {
            let catalog = member.slot.catalog().await;
            finished(name);
            member.listed(catalog)
        });
        Toolbox::new(join_all(listings).await, &self.options)
    }

    /// The tools that each server listed last, without asking any. A server that has died since
    /// keeps its tools, because the next call starts it again.
    #[doc(hidden)]
    pub fn known_toolbox(&self) -> Toolbox {
        let unknown = || Err(Error::new(ErrorKind::Timeout, "it has not listed its tools yet"));
        let listed = self
            .members
            .values()
            .map(|member| member.listed(member.slot.known_catalog().unwrap_or_else(unknown)));
        Toolbox::new(listed.collect(), &self.options)
    }

    /// A server's own tools that pass its filter and the policy, with those that are only for Apps.
    #[doc(hidden)]
    pub async fn app_tools(&self, server: &str) -> Result<Vec<OfferedTool>, Error> {
        let member = self.member(server)?;
        let catalog = member.slot.catalog().await?;
        Ok(member.listed(Ok(catalog.clone())).app_tools(&catalog, &self.options))
    }

    /// Sends any MCP request and returns its result as the server wrote it.
    ///
    /// A `tools/call` must pass the server's filter and the policy, and is never sent twice.
    /// Requests do not wait for one another. Dropping the future cancels the request.
    pub async fn request(
        &self,
        server: &str,
        method: &str,
        params: Value,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Value, Error> {
        let member = self.member(server)?;
        if method == "tools/call" && self.options.policy.is_some() {
            let toolbox =
                Toolbox::new(vec![member.listed(Ok(member.slot.catalog().await?))], &self.options);
            if !toolbox.tools().any(|tool| params["name"] == tool.original_name()) {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("the tool policy does not offer {} of `{server}`", params["name"]),
                ));
            }
        }
        member.slot.request(method, params, caller).await
    }

    /// Reads a resource on nobody's behalf, so a server's question meanwhile still finds its caller.
    #[doc(hidden)]
    pub async fn read_resource(&self, server: &str, uri: &str) -> Result<Value, Error> {
        let slot = &self.member(server)?.slot;
        slot.read(|connection| async move {
            connection.request("resources/read", json!({"uri": uri}), None).await
        })
        .await
    }

    /// Asks a server to tell of changes to a resource. The pool's observer hears of them.
    #[doc(hidden)]
    pub async fn subscribe(&self, server: &str, uri: &str) -> Result<Subscription, Error> {
        let slot = &self.member(server)?.slot;
        slot.read(|connection| connection.subscribe(uri, slot.retired.clone())).await
    }

    /// Tells the running servers that the answer to `roots/list` has changed.
    pub fn roots_changed(&self) {
        for connection in self.members.values().filter_map(|member| member.slot.running()) {
            connection.notify("notifications/roots/list_changed");
        }
    }

    /// Stops every server and waits until their processes are gone.
    pub async fn shutdown(&self) {
        self.scope.end_and_wait().await;
        if let Some(credentials) = &self.options.credentials {
            credentials.settle().await;
        }
    }

    fn member(&self, server: &str) -> Result<&Member, Error> {
        self.members.get(server).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("no enabled server is named `{server}`"))
        })
    }
}
