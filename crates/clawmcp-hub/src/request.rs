//! One request, from a client of either protocol era, and which part of the hub serves it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use clawmcp_broker::{Client, Surface};
use clawmcp_pool::rpc::{Json, Object, STATELESS_VERSION, code, meta};
use clawmcp_pool::{List, RpcError};
use serde_json::json;

use crate::greeting::{self, supported_versions};
use crate::hub::HubState;
use crate::introduction::APPS_EXTENSION;
use crate::outbox::Outbox;
use crate::session::{LISTEN, Session};
use crate::{
    Outcome, connect, invalid_params, parking, peers, prompts, resources, shapes, subscriptions,
    tasks, tools,
};

pub(crate) struct Request {
    pub(crate) session: Arc<Session>,
    pub(crate) id: Json,
    /// Without the `_meta` that is between the client and us.
    pub(crate) params: Object,
    pub(crate) out: Outbox,
    /// It is of protocol 2026-07-28: it stands alone, and its client can be asked nothing directly.
    pub(crate) is_stateless: bool,
    pub(crate) capabilities: Json,
    pub(crate) progress_token: Option<Json>,
    pub(crate) log_level: Option<String>,
}

impl Request {
    pub(crate) fn new(
        session: &Arc<Session>,
        id: Json,
        method: &str,
        params: &Json,
        out: &Outbox,
    ) -> Outcome<Self> {
        if !params.is_object() {
            return Err(invalid_params("`params` must be an object"));
        }
        let mut params = params.members();
        let mut meta = params.remove("_meta").map(|meta| meta.members()).unwrap_or_default();
        let [version, own, progress_token, _] = [
            meta::PROTOCOL_VERSION,
            meta::CLIENT_CAPABILITIES,
            meta::PROGRESS_TOKEN,
            meta::CLIENT_INFO,
        ]
        .map(|key| meta.remove(key));
        let is_stateless =
            version.as_ref().and_then(Json::text).as_deref() == Some(STATELESS_VERSION);
        let capabilities =
            if is_stateless { own.filter(Json::is_object) } else { session.capabilities() };
        let capabilities = match (capabilities, version) {
            (Some(capabilities), _) => capabilities,
            (None, None) if method == "ping" => Json::EMPTY,
            (None, Some(version)) if !is_stateless => {
                let error = RpcError::new(
                    code::UNSUPPORTED_VERSION,
                    format!("protocol version {version} is not supported"),
                );
                return Err(error.with_data(
                    json!({"supported": supported_versions(), "requested": version.value()}),
                ));
            }
            (None, _) => {
                let (version, capabilities) = (meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES);
                return Err(invalid_params(format!(
                    "send `initialize` first, or put {version} and {capabilities} in `_meta`"
                )));
            }
        };
        let log_level = if is_stateless { meta.text(meta::LOG_LEVEL) } else { session.log_level() };
        if let Some(level) = &log_level {
            meta.insert(meta::LOG_LEVEL, Json::of(level));
        }
        params.edit_meta(|passed| *passed = meta);
        let (session, out) = (session.clone(), out.clone());
        Ok(Self { session, id, params, out, is_stateless, capabilities, progress_token, log_level })
    }

    pub(crate) fn hub(&self) -> Arc<HubState> {
        self.session.hub.clone()
    }

    /// The broker as this client sees it.
    pub(crate) fn door(&self) -> Client {
        let hub = &self.session.hub;
        let shows_apps =
            self.capabilities.get("extensions").and_then(|it| it.get(APPS_EXTENSION)).is_some();
        if shows_apps && hub.single.is_none() {
            hub.door.on(Surface::HubWithApps)
        } else {
            hub.door.clone()
        }
    }

    /// The session that it is part of.
    pub(crate) fn owner(&self) -> Option<u64> {
        (!self.is_stateless).then_some(self.session.id)
    }

    /// A string parameter that must be there.
    pub(crate) fn text(&self, key: &str) -> Outcome<String> {
        self.params.text(key).ok_or_else(|| invalid_params(format!("`{key}` must be a string")))
    }

    pub(crate) async fn serve(mut self, method: &str) -> Outcome {
        let hub = self.hub();
        if !self.is_stateless {
            return self.route(method).await;
        }
        self.session.was_stateless.store(true, Ordering::Relaxed);
        if hub.peers.is_some() {
            peers::unmark_state(&mut self.params);
        }
        shapes::take_opened_links(&mut self.params)?;
        let capabilities = self.capabilities.clone();
        let outcome = if parking::is_resumption(&self.params) {
            Box::pin(hub.parking.resume(self)).await
        } else {
            self.route(method).await
        };
        let outcome = outcome.or_else(|error| {
            let opens_links =
                capabilities.get("elicitation").and_then(|it| it.get("url")).is_some();
            shapes::links_to_open(&error).filter(|_| opens_links).ok_or(error)
        });
        let outcome = match hub.replica() {
            Some(replica) => outcome.map(|result| peers::with_marked_state(result, replica)),
            None => outcome,
        };
        shapes::stateless_result(method, outcome, greeting::server_info(&hub))
    }

    async fn route(self, method: &str) -> Outcome {
        // Boxed, or every call would carry the largest of the other futures.
        if method == "tools/call" {
            tools::call(self).await
        } else {
            Box::pin(self.route_other(method)).await
        }
    }

    async fn route_other(self, method: &str) -> Outcome {
        let hub = self.hub();
        // On a shared server, the hub keeps each client's tasks from the others.
        let is_own = ["initialize", "server/discover"].contains(&method)
            || (hub.is_shared && method.starts_with("tasks/"));
        match (method, self.is_stateless, &hub.single) {
            ("initialize", false, _) => {
                self.session.greet(self.params.text("protocolVersion")).await
            }
            ("server/discover", true, _) => greeting::discover(&hub).await,
            ("ping", false, _) => Ok(Json::EMPTY),
            ("logging/setLevel", false, _) => self.session.set_log_level(self.text("level")?),
            ("resources/subscribe", false, _) => subscriptions::subscribe(&self).await,
            ("resources/unsubscribe", false, _) => subscriptions::unsubscribe(&self),
            (LISTEN, true, _) => subscriptions::listen(&self).await,
            (_, _, Some(server)) if !is_own => connect::serve(self, server, method).await,
            ("tools/list", ..) => Ok(tools::list(&self).await),
            ("prompts/list", ..) => Ok(prompts::list(&self.session).await),
            ("prompts/get", ..) => prompts::get(self).await,
            ("completion/complete", ..) => prompts::complete(self).await,
            ("resources/list", ..) => Ok(resources::list(&self.session, List::Resources).await),
            ("resources/templates/list", ..) => {
                Ok(resources::list(&self.session, List::ResourceTemplates).await)
            }
            ("resources/read", ..) => resources::read(self).await,
            ("tasks/list", false, _) => Ok(tasks::list(&self).await),
            ("tasks/get" | "tasks/cancel", ..)
            | ("tasks/result", false, _)
            | ("tasks/update", true, _) => tasks::forward(self, method).await,
            _ => Err(RpcError::new(
                code::METHOD_NOT_FOUND,
                format!("the hub has no method {method}"),
            )),
        }
    }
}
