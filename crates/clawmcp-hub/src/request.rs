//! One request, from a client of either protocol era, and which part of the hub serves it.

use std::sync::Arc;

use clawmcp_pool::rpc::{self, Json, Object, SESSION_VERSIONS, STATELESS_VERSION, code, meta};
use clawmcp_pool::{List, RpcError};
use serde_json::json;

use crate::hub::HubState;
use crate::outbox::Outbox;
use crate::session::Session;
use crate::{Outcome, invalid_params, parking, prompts, resources, subscriptions, tools};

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

    /// A string parameter that must be there.
    pub(crate) fn text(&self, key: &str) -> Outcome<String> {
        self.params.text(key).ok_or_else(|| invalid_params(format!("`{key}` must be a string")))
    }

    pub(crate) async fn serve(self, method: &str) -> Outcome {
        let is_stateless = self.is_stateless;
        let outcome = match method {
            _ if is_stateless && parking::is_resumption(&self.params) => {
                Box::pin(self.hub().parking.resume(self)).await
            }
            "tools/call" => tools::call(self).await,
            // Boxed, or every call would carry the largest of these futures.
            _ => Box::pin(self.serve_other(method)).await,
        };
        if is_stateless { for_stateless_client(method, outcome) } else { outcome }
    }

    async fn serve_other(self, method: &str) -> Outcome {
        match (method, self.is_stateless) {
            ("tools/list", _) => Ok(tools::list(&self.session).await),
            ("prompts/list", _) => Ok(prompts::list(&self.session).await),
            ("prompts/get", _) => prompts::get(self).await,
            ("completion/complete", _) => prompts::complete(self).await,
            ("resources/list", _) => Ok(resources::list(&self.session, List::Resources).await),
            ("resources/templates/list", _) => {
                Ok(resources::list(&self.session, List::ResourceTemplates).await)
            }
            ("resources/read", _) => resources::read(self).await,
            ("ping", false) => Ok(Json::EMPTY),
            ("logging/setLevel", false) => self.session.set_log_level(self.text("level")?),
            ("resources/subscribe", false) => subscriptions::subscribe(&self).await,
            ("resources/unsubscribe", false) => subscriptions::unsubscribe(&self),
            ("server/discover", true) => {
                Ok(introduction().with("supportedVersions", Json::of(&supported_versions())))
            }
            ("subscriptions/listen", true) => subscriptions::listen(&self).await,
            _ => Err(RpcError::new(
                code::METHOD_NOT_FOUND,
                format!("the hub has no method {method}"),
            )),
        }
    }
}

/// Adds what the stateless protocol requires, which an older server's answer lacks.
fn for_stateless_client(method: &str, outcome: Outcome) -> Outcome {
    let result = outcome.map_err(|mut error| {
        if error.code == code::RESOURCE_NOT_FOUND {
            error.code = code::INVALID_PARAMS;
        }
        error
    })?;
    if !result.is_object() {
        return Ok(result);
    }
    let mut result = result.members();
    let is_cacheable =
        ["server/discover", "resources/read"].contains(&method) || method.ends_with("/list");
    if result.get_or_insert("resultType", "complete").text().as_deref() == Some("complete")
        && is_cacheable
    {
        result.get_or_insert("ttlMs", &0);
        result.get_or_insert("cacheScope", "private");
    }
    result.edit_meta(|meta| meta.insert(meta::SERVER_INFO, rpc::implementation()));
    Ok(result.to_json())
}

/// Servers come and go with the config, so the hub declares everything that one might have.
pub(crate) fn introduction() -> Json {
    Json::of(&json!({
        "capabilities": {
            "tools": {"listChanged": true},
            "prompts": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "completions": {},
            "logging": {},
        },
        "instructions": "Several MCP servers stand behind this one. Their tools and prompts are named SERVER__NAME.",
    }))
}

pub(crate) fn supported_versions() -> Vec<&'static str> {
    [STATELESS_VERSION].into_iter().chain(SESSION_VERSIONS).collect()
}
