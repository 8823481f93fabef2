//! What servers have listed to hubs, for commands and pages that are none.

use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::redact::shell_word;
use clawmcp_config::{Config, SavedServer};
use clawmcp_oversight::pins::{Change, Pin};
use clawmcp_oversight::{Oversight, Rulebook};
use clawmcp_pool::{Catalog, List, Pool, PoolOptions};
use serde_json::Value;

use crate::introduction::declare_all;

const FILL_WAIT: Duration = Duration::from_secs(10);

/// Under these, a server lists what it would to a hub.
pub fn listing_options(config: &Config) -> PoolOptions {
    declare_all(config, clawmcp_registry::pool_options(config), &Value::Null).short_lived()
}

/// What a server listed last. It reads the cache, and starts nothing.
pub fn known_catalog(config: &Config, name: &str) -> Option<Arc<Catalog>> {
    let options = clawmcp_registry::internal::serving(config, listing_options(config));
    let pool = Pool::new(config.server(name)?.server().cloned(), options.every_project());
    pool.member(name).ok()?.known_catalog().ok()
}

/// Says what a server's pin holds back of what it listed last, and what to do.
pub fn held_back(config: &Config, rulebook: &Rulebook, name: &str) -> Option<String> {
    let (pin, server) = (rulebook.pin(name)?, config.server(name)?.server()?);
    let listed = known_catalog(config, name).map(|catalog| Pin::of(&catalog, server.redactor()));
    let now = Oversight::of(config.paths()).with_held(name, listed.unwrap_or_else(|| pin.clone()));
    let held: Vec<_> = (pin.differences(&now).into_iter())
        .filter(|difference| difference.change != Change::Removed)
        .map(|it| it.tool.map_or("its instructions".into(), |tool| format!("`{tool}`")))
        .collect();
    (!held.is_empty()).then(|| {
        let (held, word) = (held.join(", "), shell_word(name));
        format!("new or changed since its pin, and held back: {held}; `clawmcp pin {word} --diff` shows how")
    })
}

/// Has the servers' lists ready for a hub's first client. Returns those that gave no tools.
pub async fn fill_cache(config: &Config) -> Vec<String> {
    let options = listing_options(config);
    let servers = config.servers().iter().filter_map(SavedServer::server).cloned();
    let pool = Pool::new(servers, clawmcp_registry::internal::filling(config, options));
    let lists =
        pool.members().flat_map(|member| List::ALL.map(|list| member.watch(list, FILL_WAIT)));
    futures::future::join_all(lists).await;
    pool.shutdown().await;
    pool.members().filter(|it| it.known_catalog().is_err()).map(|it| it.name().to_owned()).collect()
}
