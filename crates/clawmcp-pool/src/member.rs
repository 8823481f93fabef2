//! One entry of a pool, and the requests that can be made of its server.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::Server;
use serde_json::Value;
use tokio::sync::{RwLockReadGuard, watch};

use crate::connection::{Connection, ROOTS_CHANGED, Request};
use crate::instance::{Instance, Supervised};
use crate::lists::Lists;
use crate::rpc::{Json, Object, code};
use crate::supervisor::Lease;
use crate::wire::MirroredParameters;
use crate::{Caller, Catalog, Error, ErrorKind, Item, List, Subscription, ToolCall, ToolSelector};

const FIRST_ANSWER_WAIT: Duration = Duration::from_millis(500);

/// An enabled entry. Later pools may give its server another filter or prefix without restarting it.
#[derive(Clone)]
pub struct Member {
    pub(crate) server: Arc<Server>,
    pub(crate) prefix: Arc<str>,
    pub(crate) selector: Arc<ToolSelector>,
    pub(crate) supervisor: Supervised,
    /// Whose it is, if its server is in a commons.
    pub(crate) tenant: Option<u64>,
}

impl Member {
    /// Its entry.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Its name in the config.
    pub fn name(&self) -> &str {
        self.server.name()
    }

    /// Its part of `server__tool` names.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// What follows its `prefix__` in the name of a tool or a prompt.
    pub fn own_name<'n>(&self, offered: &'n str) -> Option<&'n str> {
        offered.strip_prefix(&*self.prefix)?.strip_prefix("__")
    }

    pub(crate) fn instance(&self) -> &Arc<Instance> {
        &self.supervisor.launcher
    }

    pub(crate) fn lists(&self) -> &Lists {
        &self.instance().lists
    }

    /// From now on, a shared server stays for this member's client.
    fn note_use(&self) {
        self.tenant.inspect(|tenant| self.instance().occupants.put_last(*tenant, true));
    }

    /// Starts it or connects to it, unless that has been done.
    pub async fn start(&self) -> Result<(), Error> {
        self.note_use();
        self.supervisor.connection().await.map(drop)
    }

    /// Starts it, and makes what is known of its tools that which the running server lists.
    pub async fn confirm_tools(&self) -> Result<(), Error> {
        self.note_use();
        let lease = self.supervisor.connection().await?;
        if lease.wire().is_dialed() {
            // Our connection outlasts the server's, which may have to be started again.
            lease.request(Request::new("initialize", [])).await?;
            self.lists().expire(List::Tools);
        }
        self.refresh(List::Tools).await
    }

    /// Why it has died or did not start, until it next starts.
    pub fn failure(&self) -> watch::Receiver<Option<String>> {
        self.instance().failure.subscribe()
    }

    /// Its answer to the handshake, now or when it last listed its tools.
    pub fn greeting(&self) -> Option<Arc<Value>> {
        let running = self.supervisor.running().map(|connection| connection.greeting().clone());
        running.or_else(|| Some(self.lists().catalog()?.greeting.clone()))
    }

    /// Sends it a notification, if it is running in a session.
    pub fn notify(&self, method: &str, params: Json) {
        if let Some(tenant) = self.tenant.filter(|_| method == ROOTS_CHANGED) {
            // The server is told before this client's next call, when it is no other's business.
            self.instance().occupants.set_roots(tenant, None);
            if self.instance().occupants.several_have_used() {
                return;
            }
        }
        if let Some(connection) = self.supervisor.running() {
            // What the server asks in return is for this client.
            self.tenant.inspect(|tenant| self.instance().occupants.put_last(*tenant, false));
            if method == ROOTS_CHANGED {
                connection.release_roots();
            }
            connection.notify(method, params);
        }
    }

    /// Where it is in its life.
    pub fn condition(&self) -> crate::sharing::Condition {
        crate::sharing::Condition::of(&self.supervisor)
    }

    /// Its current catalog.
    pub async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        self.refresh(List::Tools).await?;
        self.known_catalog()
    }

    /// What it listed last, without asking it. A server that has died since keeps its tools,
    /// because the next call starts it again.
    pub fn known_catalog(&self) -> Result<Arc<Catalog>, Error> {
        let unknown = || Error::new(ErrorKind::Timeout, "it has not listed its tools yet");
        self.lists().catalog().ok_or_else(|| self.list_error(List::Tools).unwrap_or_else(unknown))
    }

    /// One of its other lists, fetched anew if it is running.
    pub async fn items(&self, list: List) -> Result<Arc<[Item]>, Error> {
        self.lists().expire(list);
        self.refresh(list).await?;
        Ok(self.known_items(list).unwrap_or_default())
    }

    /// What it gave last for one of its other lists.
    pub fn known_items(&self, list: List) -> Option<Arc<[Item]>> {
        self.lists().items(list)
    }

    /// Why the last attempt at a list failed.
    pub fn list_error(&self, list: List) -> Option<Error> {
        self.lists().error(list)
    }

    /// Sends a request. A `tools/call` must pass the filter, and is never sent twice.
    pub async fn request(
        &self,
        method: &str,
        params: Object,
        caller: Option<Arc<dyn Caller>>,
    ) -> Result<Json, Error> {
        self.note_use();
        let caller = caller.or_else(|| self.instance().client());
        let request = Request { caller, ..Request::new(method, params) };
        if method == "tools/call" {
            return self.call(request).await;
        }
        // The rarer paths are boxed, or every call would copy their large futures.
        let sending = async |lease: Lease<Arc<Instance>>| {
            let _turn = self.turn(&lease, &request).await?;
            lease.request(request.clone()).await
        };
        Box::pin(self.repeatable(sending)).await
    }

    /// Keeps a shared server under this client's roots, for the requests that may depend on those.
    async fn turn<'c>(
        &self,
        connection: &'c Connection,
        request: &Request<'_>,
    ) -> Result<Option<RwLockReadGuard<'c, ()>>, Error> {
        match (self.tenant, &request.caller, request.method) {
            (Some(tenant), Some(caller), "tools/call" | "resources/read" | "prompts/get") => {
                connection.with_roots_of(tenant, caller).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Reads a resource on nobody's behalf, so a server's question meanwhile still finds its caller.
    pub async fn read_resource(&self, uri: &str) -> Result<Json, Error> {
        self.note_use();
        let request = Request::new("resources/read", [("uri", Json::of(uri))]);
        self.repeatable(async |lease| lease.request(request.clone()).await).await
    }

    /// Asks it to tell of changes to a resource. The pool's observer hears of them.
    pub async fn subscribe(&self, uri: &str) -> Result<Subscription, Error> {
        self.note_use();
        let ended = || self.supervisor.term().child_token();
        self.repeatable(async |lease| (*lease).clone().subscribe(uri, lease, ended()).await).await
    }

    pub(crate) async fn consult_hook(&self, tool: &str, params: &Object) -> Result<(), Error> {
        let Some(hook) = &self.instance().options.before_call else { return Ok(()) };
        // The hook must not be shown less than the server would get.
        let arguments = params.get("arguments").map_or(Ok(Value::Null), crate::decoded)?;
        let call = ToolCall { server: self.name().to_owned(), tool: tool.to_owned(), arguments };
        hook(call).await.map_err(|reason| Error::new(ErrorKind::Refused, reason))
    }

    async fn call(&self, request: Request<'_>) -> Result<Json, Error> {
        let name = request.params.text("name").unwrap_or_default();
        if !self.selector.allows(&name) {
            let message = format!("the toolFilter of `{}` hides `{name}`", self.name());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        self.consult_hook(&name, &request.params).await?;
        let lease = self.supervisor.connection().await?;
        if lease.may_ask_for_roots() {
            // Its question comes before its answer to the first request.
            let _ =
                Box::pin(tokio::time::timeout(FIRST_ANSWER_WAIT, self.refresh(List::Tools))).await;
        }
        if lease.has_unsettled_roots() {
            Box::pin(lease.settle_roots(request.caller.as_ref())).await;
        }
        let _turn = self.turn(&lease, &request).await?;
        let outcome = if lease.mirrors_parameters() {
            Box::pin(self.call_with_headers(&lease, &name, request)).await
        } else {
            lease.request(request).await
        };
        if !outcome.as_ref().is_err_and(|error| error.rpc().is_none()) {
            lease.mark_served();
        }
        self.lists().tool_was_called();
        outcome
    }

    async fn call_with_headers(
        &self,
        lease: &Lease<Arc<Instance>>,
        name: &str,
        request: Request<'_>,
    ) -> Result<Json, Error> {
        let headers = |catalog: Arc<Catalog>| {
            let mirrored = MirroredParameters::of(&catalog.tool(name)?.definition()["inputSchema"]);
            Some(mirrored.ok()?.headers(request.params.get("arguments")?))
        };
        let catalog = match self.known_catalog() {
            Ok(known) => known,
            Err(_) => self.catalog().await?,
        };
        let first = headers(catalog).unwrap_or_default();
        let outcome = lease.request(Request { headers: first.clone(), ..request.clone() }).await;
        if !outcome.as_ref().is_err_and(|error| error.has_code(code::HEADER_MISMATCH)) {
            return outcome;
        }
        // The call was refused unread, and the tool's schema may have changed.
        self.lists().expire(List::Tools);
        match self.catalog().await.ok().and_then(headers) {
            Some(headers) if headers != first => {
                lease.request(Request { headers, ..request }).await
            }
            _ => outcome,
        }
    }

    /// Runs something that has no effect, and so may run again if an old connection was dead.
    pub(crate) async fn repeatable<T, F: Future<Output = Result<T, Error>>>(
        &self,
        work: impl Fn(Lease<Arc<Instance>>) -> F,
    ) -> Result<T, Error> {
        let lease = self.supervisor.connection().await?;
        let may_be_stale = lease.may_be_stale();
        match work(lease).await {
            Err(error) if error.kind() == ErrorKind::Closed && may_be_stale => {
                work(self.supervisor.connection().await?).await
            }
            outcome => outcome,
        }
    }
}
