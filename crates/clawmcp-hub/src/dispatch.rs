//! One request, from a client of either protocol era, and which part of the hub serves it.

use std::sync::Arc;

use clawmcp_registry::pool::{List, RpcError};
use serde_json::{Value, json};

use crate::hub::Shared;
use crate::rpc::{self, Outbox, Outcome, Params};
use crate::session::Session;
use crate::{prompts, resources, subscriptions, tools};

/// Results that a client of the stateless protocol may cache.
const CACHEABLE: [&str; 6] = [
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

pub(crate) struct Request {
    pub(crate) session: Arc<Session>,
    pub(crate) id: Value,
    method: String,
    /// Without the `_meta` that is between the client and us.
    pub(crate) params: Params,
    pub(crate) out: Outbox,
    /// It is of protocol 2026-07-28: it stands alone, and its client can be asked nothing directly.
    pub(crate) is_stateless: bool,
    pub(crate) capabilities: Arc<Value>,
    pub(crate) progress_token: Option<Value>,
    pub(crate) log_level: Option<String>,
}

impl Request {
    pub(crate) fn new(
        session: &Arc<Session>,
        id: Value,
        method: &str,
        params: Value,
        out: &Outbox,
    ) -> Result<Self, RpcError> {
        let mut params = match params {
            Value::Object(params) => params,
            Value::Null => Params::new(),
            _ => return Err(rpc::invalid_params("`params` must be an object")),
        };
        let mut meta = match params.shift_remove("_meta") {
            Some(Value::Object(meta)) => meta,
            _ => Params::new(),
        };
        let (version, own_capabilities) =
            (meta.shift_remove(rpc::PROTOCOL_VERSION), meta.shift_remove(rpc::CLIENT_CAPABILITIES));
        let progress_token = meta.shift_remove("progressToken");
        meta.shift_remove(rpc::CLIENT_INFO);
        let (is_stateless, capabilities) = match (version, own_capabilities, session.capabilities())
        {
            (Some(version), Some(own), _)
                if version == rpc::STATELESS_VERSION && own.is_object() =>
            {
                (true, Arc::new(own))
            }
            (version, _, Some(of_session))
                if version.as_ref().is_none_or(|version| version != rpc::STATELESS_VERSION) =>
            {
                (false, of_session)
            }
            (None, _, None) if method == "ping" => (false, Arc::new(json!({}))),
            (Some(version), ..) if version != rpc::STATELESS_VERSION => {
                return Err(rpc::unsupported_version(&version));
            }
            _ => {
                return Err(rpc::invalid_params(format!(
                    "send `initialize` first, or put {} and {} in `_meta`",
                    rpc::PROTOCOL_VERSION,
                    rpc::CLIENT_CAPABILITIES
                )));
            }
        };
        let log_level = if is_stateless {
            meta.get(rpc::LOG_LEVEL).and_then(Value::as_str).map(str::to_owned)
        } else {
            session.log_level()
        };
        meta.extend(log_level.clone().map(|level| (rpc::LOG_LEVEL.to_owned(), level.into())));
        if !meta.is_empty() {
            params.insert("_meta".to_owned(), meta.into());
        }
        Ok(Self {
            session: session.clone(),
            id,
            method: method.to_owned(),
            params,
            out: out.clone(),
            is_stateless,
            capabilities,
            progress_token,
            log_level,
        })
    }

    pub(crate) fn hub(&self) -> Arc<Shared> {
        self.session.hub.clone()
    }

    pub(crate) async fn serve(mut self) -> Outcome {
        let (method, is_stateless) = (std::mem::take(&mut self.method), self.is_stateless);
        let hub = self.hub();
        let outcome = match (method.as_str(), is_stateless) {
            ("tools/call" | "prompts/get" | "resources/read", true)
                if crate::parking::is_resumption(&self.params) =>
            {
                hub.parking.resume(self).await
            }
            ("tools/list", _) => Ok(tools::list(&hub).await),
            ("tools/call", _) => tools::call(self).await,
            ("prompts/list", _) => Ok(prompts::list(&hub).await),
            ("prompts/get", _) => prompts::get(self).await,
            ("completion/complete", _) => prompts::complete(self).await,
            ("resources/list", _) => Ok(resources::list(&hub, List::Resources).await),
            ("resources/templates/list", _) => {
                Ok(resources::list(&hub, List::ResourceTemplates).await)
            }
            ("resources/read", _) => resources::read(self).await,
            ("ping", false) => Ok(json!({})),
            ("logging/setLevel", false) => {
                rpc::text(&self.params, "level").and_then(|level| self.session.set_log_level(level))
            }
            ("resources/subscribe", false) => subscriptions::subscribe(&self).await,
            ("resources/unsubscribe", false) => subscriptions::unsubscribe(&self),
            ("server/discover", true) => Ok(discovery()),
            ("subscriptions/listen", true) => subscriptions::listen(&self).await,
            _ => {
                Err(RpcError::new(rpc::METHOD_NOT_FOUND, format!("the hub has no method {method}")))
            }
        };
        if is_stateless { for_stateless_client(&method, outcome) } else { outcome }
    }
}

/// Adds what the stateless protocol requires, which an older server's answer lacks.
fn for_stateless_client(method: &str, outcome: Outcome) -> Outcome {
    let mut result = outcome.map_err(|mut error| {
        if error.code == rpc::RESOURCE_NOT_FOUND {
            error.code = rpc::INVALID_PARAMS;
        }
        error
    })?;
    if let Value::Object(members) = &mut result {
        let is_complete = *members.entry("resultType").or_insert("complete".into()) == "complete";
        if is_complete && CACHEABLE.contains(&method) {
            members.entry("ttlMs").or_insert(0.into());
            members.entry("cacheScope").or_insert("private".into());
        }
    }
    rpc::set_meta(&mut result, rpc::SERVER_INFO, server_info());
    Ok(result)
}

/// Servers come and go with the config, so the hub declares everything that one might have.
pub(crate) fn introduction() -> Value {
    json!({
        "capabilities": {
            "tools": {"listChanged": true},
            "prompts": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "completions": {},
            "logging": {},
        },
        "instructions": "Several MCP servers stand behind this one. Their tools and prompts are named SERVER__NAME.",
    })
}

fn discovery() -> Value {
    let mut result = introduction();
    result["supportedVersions"] = rpc::supported_versions().into();
    result
}

pub(crate) fn server_info() -> Value {
    json!({"name": "clawmcp", "version": env!("CARGO_PKG_VERSION")})
}
