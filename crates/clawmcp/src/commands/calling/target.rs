//! What a command's first word names: a saved server, a URL, or a tool as `server__tool`.

use std::sync::Arc;

use clawmcp_config::{Config, Environment, SavedServer, Server, redact};
use clawmcp_pool::{Pool, PoolOptions};
use serde_json::json;

pub(super) fn server(config: &Config, word: &str) -> anyhow::Result<Arc<Server>> {
    if config.server(word).is_none() && word.contains("://") {
        let server = Server::new(&redact::url(word), &json!({"url": word}), config.environment());
        let server = server.map_err(|_| anyhow::anyhow!("expected an http:// or https:// URL"))?;
        return Ok(Arc::new(server));
    }
    let saved = clawmcp_registry::internal::find(config, word)?;
    if !saved.is_enabled() {
        return Err(clawmcp_registry::Error::Disabled(saved.name().to_owned()).into());
    }
    let server = saved.require_valid()?;
    clawmcp_registry::internal::require_offered(config, server)?;
    Ok(server.clone())
}

/// The server's name in the config and the rest of the word, if it is a `server__tool` name.
pub(super) fn split<'w>(config: &Config, word: &'w str) -> Option<(String, &'w str)> {
    if config.server(word).is_some() || word.contains("://") {
        return None;
    }
    // It starts nothing, and is only asked for each server's prefix.
    let servers = config.servers().iter().filter_map(SavedServer::server).cloned();
    let pool = Pool::new(servers, PoolOptions::new(Environment::default()).every_project());
    let owners = pool.members().filter_map(|member| Some((member.name(), member.own_name(word)?)));
    // A server that is disabled or broken is not in the pool, and gets its own error.
    let unusable = || word.split_once("__").filter(|(name, _)| config.server(name).is_some());
    let (name, rest) = owners.min_by_key(|(_, rest)| rest.len()).or_else(unusable)?;
    Some((name.to_owned(), rest))
}
