use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::Server;
use futures::future::join_all;
use indexmap::IndexMap;
use serde_json::Value;
use tokio_util::sync::DropGuard;

use crate::connection::ROOTS_CHANGED;
use crate::instance::{Instance, Supervised};
use crate::names::Names;
use crate::rpc::Json;
use crate::scope::Scope;
use crate::supervisor::{Capacity, Supervisor, WeakSeat};
use crate::{
    Caller, Catalog, Error, ErrorKind, List, Member, PoolOptions, ToolSelector, Toolbox, lock,
    platform,
};

/// For the lists that a toolbox fetches only to fill the cache.
const OTHER_LISTS_WAIT: Duration = Duration::from_secs(3);

/// A set of servers, each started on first use and shared by all callers.
///
/// Dropping the pool stops its servers in the background; [`Pool::shutdown`] also waits for them.
pub struct Pool {
    members: IndexMap<String, Member>,
    options: Arc<PoolOptions>,
    lineage: Arc<Lineage>,
}

/// Lets go of the servers that a successor has no place for.
pub(crate) type Retire = Box<dyn FnOnce() + Send>;

/// What a pool shares with its successors.
struct Lineage {
    scope: Scope,
    capacity: Arc<Capacity>,
    /// The servers that have lost their place, for as long as their processes may be there.
    leaving: Mutex<Vec<(Arc<Server>, WeakSeat)>>,
    _ends_scope: DropGuard,
}

impl Pool {
    /// Starts nothing. Disabled servers are never used, but keep their claim to a name prefix.
    pub fn new(servers: impl IntoIterator<Item = Arc<Server>>, options: PoolOptions) -> Self {
        let (scope, capacity) = (Scope::default(), Capacity::new(platform::descriptor_limit()));
        let lineage = Lineage {
            _ends_scope: scope.end_on_drop(),
            scope,
            capacity,
            leaving: Mutex::default(),
        };
        let empty = Self {
            members: IndexMap::new(),
            options: Arc::new(options.clone()),
            lineage: lineage.into(),
        };
        empty.successor(servers, options, |_| false).0
    }

    /// A pool that takes over the servers that are launched as before and need no `restart`. It may
    /// read the cache, and so block.
    ///
    /// Call the function once the new pool is in use. It stops the other servers, when their calls
    /// have ended, and their replacements start only after that.
    #[doc(hidden)]
    pub fn successor<S: IntoIterator<Item = Arc<Server>>, R: Fn(&str) -> bool>(
        &self,
        servers: S,
        options: PoolOptions,
        restart: R,
    ) -> (Self, impl FnOnce() + use<S, R>) {
        let (options, mut names) = (Arc::new(options), Names::default());
        let wanted: IndexMap<String, (String, Arc<Server>)> = (servers.into_iter())
            .map(|server| (server.name().to_owned(), (names.server(server.name()), server)))
            .filter(|(_, (_, server))| server.is_enabled() && options.includes(server))
            .collect();
        let (supervisors, retire) = match &options.tenant {
            Some(tenant) => tenant.rent(wanted.values().map(|(_, it)| it), &options, self),
            None => self.take_over(&wanted, &options, restart),
        };
        let tenant = options.tenant.as_ref().map(|tenant| tenant.id);
        let members = wanted.into_iter().zip(supervisors).map(|((name, entry), supervisor)| {
            let (prefix, server) = (entry.0.into(), entry.1);
            let selector = Arc::new(ToolSelector::of(&server));
            (name, Member { server, prefix, selector, supervisor, tenant })
        });
        (Self { members: members.collect(), options, lineage: self.lineage.clone() }, retire)
    }

    /// A supervisor for each wanted server, and what retires the other ones of this pool.
    fn take_over(
        &self,
        wanted: &IndexMap<String, (String, Arc<Server>)>,
        options: &Arc<PoolOptions>,
        restart: impl Fn(&str) -> bool,
    ) -> (Vec<Supervised>, Retire) {
        let is_kept = |old: &Member| {
            let is_alike = |server: &Server| {
                server.runs_like(&old.server) && server.share() == old.server.share()
            };
            wanted.get(old.name()).is_some_and(|(_, server)| is_alike(server))
                && old.instance().options.connects_like(options)
                && !restart(old.name())
        };
        let retiring: Vec<_> = self.members().filter(|old| !is_kept(old)).cloned().collect();
        let Lineage { scope, capacity, leaving, .. } = &*self.lineage;
        let mut leaving = lock(leaving);
        leaving.retain(|(_, seat)| seat.strong_count() > 0);
        leaving.extend(
            retiring.iter().map(|old| (old.server.clone(), Arc::downgrade(&old.supervisor.seat))),
        );

        let supervisors = wanted.iter().map(|(name, (_, server))| {
            let old = self.members.get(name);
            if let Some(kept) = old.filter(|old| is_kept(old)) {
                kept.supervisor.retry_sign_in();
                return kept.supervisor.clone();
            }
            // An entry that was renamed has the same lock or port as well.
            let is_renamed =
                |other: &Server| other.runs_like(server) && !wanted.contains_key(other.name());
            let place = (leaving.iter().position(|(other, _)| other.name() == name))
                .or_else(|| leaving.iter().position(|(other, _)| is_renamed(other)));
            let seat = place.and_then(|place| leaving.remove(place).1.upgrade());
            let instance = Instance::new(server, options.clone(), old);
            Supervisor::new(instance, seat.unwrap_or_default(), capacity.clone(), scope.clone())
        });
        let supervisors = supervisors.collect();
        (
            supervisors,
            Box::new(move || retiring.iter().for_each(|it| it.supervisor.retired.cancel())),
        )
    }

    /// Resolves when a successor would do better even with the same servers and options.
    #[doc(hidden)]
    pub async fn wants_successor(&self) {
        match &self.options.tenant {
            Some(tenant) => tenant.displaced.notified().await,
            None => std::future::pending().await,
        }
    }

    /// The enabled servers.
    #[doc(hidden)]
    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member> + Clone {
        self.members.values()
    }

    /// The enabled server of this name.
    #[doc(hidden)]
    pub fn member(&self, server: &str) -> Result<&Member, Error> {
        self.members.get(server).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("no enabled server is named `{server}`"))
        })
    }

    /// One server's catalog, fetched again after the server says that it changed.
    pub async fn catalog(&self, server: &str) -> Result<Arc<Catalog>, Error> {
        self.member(server)?.catalog().await
    }

    /// All pages of one of a server's other lists. It is empty if the server has no such thing.
    pub async fn list(&self, server: &str, list: List) -> Result<Arc<[Value]>, Error> {
        self.member(server)?.items(list).await?.iter().map(|item| decoded(&item.json)).collect()
    }

    /// The tools of all servers, which are asked concurrently.
    pub async fn toolbox(&self) -> Toolbox {
        self.toolbox_with_progress(|_| ()).await
    }

    /// Like [`Self::toolbox`], but waits at most `limit`. A server that is later has what it listed
    /// before, or else an [`ErrorKind::Timeout`]. It goes on starting, and is there the next time.
    pub async fn toolbox_within(&self, limit: Duration) -> Toolbox {
        let listings = self.members().map(|member| async move {
            let listed = tokio::time::timeout(limit, member.catalog()).await;
            (member, listed.unwrap_or_else(|_| member.known_catalog()))
        });
        Toolbox::new(join_all(listings).await, &self.options, false)
    }

    /// Like [`Self::toolbox`]. `finished` hears each server's name as it answers or fails.
    #[doc(hidden)]
    pub async fn toolbox_with_progress(&self, finished: impl Fn(&str)) -> Toolbox {
        let finished = &finished;
        let listings = self.members().map(|member| async move {
            let catalog = member.catalog().await;
            if catalog.is_ok() && self.options.cache.is_some() {
                let others = List::ALL.into_iter().skip(1).map(|list| member.refresh(list));
                let _ = tokio::time::timeout(OTHER_LISTS_WAIT, join_all(others)).await;
            }
            finished(member.name());
            (member, catalog)
        });
        Toolbox::new(join_all(listings).await, &self.options, false)
    }

    /// The tools that each server listed last, without asking any, and with those that are not for
    /// a model.
    #[doc(hidden)]
    pub fn known_toolbox(&self) -> Toolbox {
        Toolbox::new(
            self.members().map(|it| (it, it.known_catalog())).collect(),
            &self.options,
            true,
        )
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
        if !params.is_object() {
            let message = format!("the parameters of {method} must be a JSON object");
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        if method == "tools/call" && self.options.policy.is_some() {
            let toolbox =
                Toolbox::new(vec![(member, Ok(member.catalog().await?))], &self.options, false);
            if !toolbox.tools().any(|tool| params["name"] == tool.original_name()) {
                let message =
                    format!("the tool policy does not offer {} of `{server}`", params["name"]);
                return Err(Error::new(ErrorKind::NotFound, message));
            }
        }
        decoded(&member.request(method, Json::of(&params).members(), caller).await?)
    }

    /// Tells the running servers that the answer to `roots/list` has changed.
    pub fn roots_changed(&self) {
        for member in self.members() {
            member.notify(ROOTS_CHANGED, Json::EMPTY);
        }
    }

    /// Stops every server and waits until their processes are gone.
    pub async fn shutdown(&self) {
        self.options.tenant.as_ref().inspect(|tenant| tenant.leave());
        self.lineage.scope.shut_down().await;
        if let Some(credentials) = &self.options.credentials {
            credentials.settle().await;
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("servers", &self.members.keys()).finish_non_exhaustive()
    }
}

/// A result, for callers that take a `Value`.
pub fn decoded(result: &Json) -> Result<Value, Error> {
    let unreadable =
        |error| Error::new(ErrorKind::Protocol, format!("the answer cannot be read: {error}"));
    result.parse().map_err(unreadable)
}
