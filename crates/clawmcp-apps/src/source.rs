//! Who answers a view's tool and resource requests.

use std::sync::Arc;

use clawmcp_config::schema::{AppTrust, ApprovalMode};
use clawmcp_pool::{Caller, List, Pool, RpcError};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::{Outcome, refusal};

/// Whether a tool of this `server__tool` name may be called.
pub type ToolPolicy = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// The servers whose Apps a host shows.
pub trait Servers: Send + Sync {
    /// The current pool, or `None` while Apps are switched off.
    fn pool(&self) -> Option<Arc<Pool>>;

    /// What a conversation's agent may call, beyond the pool's own policy.
    fn policy(&self, conversation: &str) -> Outcome<ToolPolicy>;
}

/// One server, as one view may use it.
pub trait Source: Send + Sync {
    /// The content item of a `ui://` resource, with its `_meta`.
    fn document<'a>(&'a self, uri: &'a str) -> BoxFuture<'a, Outcome>;

    /// The tools that pass the filters and the policy, whatever their visibility.
    fn tools(&self) -> BoxFuture<'_, Outcome<Vec<Value>>>;

    /// Sends `tools/call`, `prompts/list` or a `resources/` request.
    fn request<'a>(
        &'a self,
        method: &'a str,
        params: Value,
        caller: Arc<dyn Caller>,
    ) -> BoxFuture<'a, Outcome>;

    /// When a call needs the user's approval.
    fn approval_mode(&self) -> ApprovalMode {
        ApprovalMode::Auto
    }

    /// What the operator lets its Apps do beyond the defaults.
    fn trust(&self) -> AppTrust {
        AppTrust::default()
    }
}

/// A server of our own pool. Each request looks at the config as it is then.
pub(crate) struct OwnServer {
    pub(crate) servers: Arc<dyn Servers>,
    pub(crate) name: String,
    pub(crate) policy: Option<ToolPolicy>,
}

impl OwnServer {
    fn pool(&self) -> Outcome<Arc<Pool>> {
        self.servers.pool().ok_or_else(switched_off)
    }

    fn setting<T: Default>(&self, read: impl Fn(&clawmcp_config::Server) -> Option<T>) -> T {
        let pool = self.servers.pool();
        let mut servers = pool.iter().flat_map(|pool| pool.servers());
        let own = servers.find(|(server, _)| server.name() == self.name);
        own.and_then(|(server, _)| read(server)).unwrap_or_default()
    }
}

impl Source for OwnServer {
    fn document<'a>(&'a self, uri: &'a str) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let pool = self.pool()?;
            let read = pool.read_resource(&self.name, uri).await;
            let Some(Value::Array(items)) =
                read.map_err(failure)?.get_mut("contents").map(Value::take)
            else {
                return Err(refusal("the server sent no content for it"));
            };
            let mut item = items
                .into_iter()
                .filter(Value::is_object)
                .min_by_key(|item| item["uri"] != uri)
                .ok_or_else(|| refusal("the server sent no content for it"))?;
            if item["_meta"]["ui"].is_null()
                && let Ok(listed) = pool.list(&self.name, List::Resources).await
                && let Some(entry) = listed.iter().find(|entry| entry["uri"] == uri)
                && entry["_meta"].is_object()
            {
                item["_meta"] = entry["_meta"].clone();
            }
            Ok(item)
        })
    }

    fn tools(&self) -> BoxFuture<'_, Outcome<Vec<Value>>> {
        Box::pin(async move {
            let tools = self.pool()?.app_tools(&self.name).await.map_err(failure)?;
            let allowed = tools
                .iter()
                .filter(|tool| self.policy.as_ref().is_none_or(|allows| allows(tool.name())));
            Ok(allowed
                .map(|tool| {
                    let mut definition = tool.definition();
                    definition["name"] = tool.original_name().into();
                    definition
                })
                .collect())
        })
    }

    fn request<'a>(
        &'a self,
        method: &'a str,
        params: Value,
        caller: Arc<dyn Caller>,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let pool = self.pool()?;
            let params = match params {
                Value::Object(params) if method == "tools/call" => params,
                other => {
                    return pool
                        .request(&self.name, method, other, Some(caller))
                        .await
                        .map_err(failure);
                }
            };
            let tools = pool.app_tools(&self.name).await.map_err(failure)?;
            let name = params.get("name").and_then(Value::as_str);
            let tool = tools.iter().find(|tool| Some(tool.original_name()) == name);
            let tool = tool.ok_or_else(|| refusal("that tool is no longer offered"))?;
            tool.call_with(params, Some(caller)).await.map_err(failure)
        })
    }

    fn approval_mode(&self) -> ApprovalMode {
        self.setting(|server| server.codex()?.default_tools_approval_mode)
    }

    fn trust(&self) -> AppTrust {
        self.setting(|server| server.app_trust().cloned())
    }
}

pub(crate) fn switched_off() -> RpcError {
    refusal("Apps have been switched off in the config")
}

#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
pub(crate) fn failure(error: clawmcp_pool::Error) -> RpcError {
    error.rpc().cloned().unwrap_or_else(|| RpcError::new(-32603, error.to_string()))
}
