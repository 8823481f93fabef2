//! What servers are told of a hub: what it can do, and the marks by which it recognises itself.

use std::hash::{DefaultHasher, Hash, Hasher};

use clawmcp_config::schema::Share;
use clawmcp_config::{Config, Paths, Server};
use clawmcp_pool::PoolOptions;
use clawmcp_registry::Registry;
use serde_json::{Value, json};

use crate::Error;

/// Lists the configs of the hubs that a process runs under.
pub(crate) const ANCESTORS: &str = "CLAWMCP_HUBS";
/// Names the hub process that an HTTP request comes from.
pub const SENDER_HEADER: &str = "clawmcp-hub";
pub(crate) const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// For a server that the service runs for another process, which can do what `capabilities` says.
pub fn guest_options(
    config: &Config,
    server: &Server,
    capabilities: &Value,
    sender: String,
) -> PoolOptions {
    let options = clawmcp_registry::pool_options(config);
    let options = if is_private(config, server.name()) {
        options.declare_only(capabilities.clone())
    } else {
        declare_all(config, options, capabilities)
    };
    let inherited = config.environment().var(ANCESTORS).unwrap_or_default();
    let [hub, own] = [None, Some(server.name())].map(|single| mark(config.paths(), single));
    let options =
        options.mark((ANCESTORS, format!("{inherited}{hub}{own}")), (SENDER_HEADER, sender));
    clawmcp_registry::internal::serving(config, options)
}

/// Whether the service gives each client an instance of its own.
pub(crate) fn is_private(config: &Config, name: &str) -> bool {
    config.server(name).and_then(|saved| saved.server()?.share()) == Some(Share::Client)
}

/// Servers are shared, so each is told of everything that any client might answer. Some offer their
/// Apps only to a client that says that it shows them.
pub(crate) fn declare_all(
    config: &Config,
    options: PoolOptions,
    sole_client: &Value,
) -> PoolOptions {
    let options = options
        .declare("elicitation", json!({"form": {}, "url": {}}))
        .declare("sampling", json!({}))
        .declare("roots", json!({"listChanged": true}));
    let mut extensions = options.capabilities()["extensions"].clone();
    if config.apps_enabled() {
        extensions["openai/elicitation"] = json!({"form": {}});
    } else if let apps @ Value::Object(_) = &sole_client["extensions"][APPS_EXTENSION] {
        extensions[APPS_EXTENSION] = apps.clone();
    }
    if extensions.is_null() { options } else { options.declare("extensions", extensions) }
}

/// The value of [`ANCESTORS`] for the servers of this hub, or of this `connect`.
pub(crate) fn ancestors(
    registry: &Registry,
    single: Option<&str>,
    is_shared: bool,
) -> Result<String, Error> {
    let own = mark(registry.paths(), single);
    let inherited = registry.environment().var(ANCESTORS).unwrap_or_default();
    if inherited.contains(&own) {
        return Err(Error::Recursive);
    }
    // The same instance may come to serve a hub.
    let hub =
        if is_shared && single.is_some() { mark(registry.paths(), None) } else { String::new() };
    Ok(format!("{inherited}{own}{hub}"))
}

fn mark(paths: &Paths, single: Option<&str>) -> String {
    let (file, mut hasher) = (paths.config_file(), DefaultHasher::new());
    file.canonicalize().as_deref().unwrap_or(file).hash(&mut hasher);
    single.inspect(|name| name.hash(&mut hasher));
    format!("{:016x},", hasher.finish())
}
