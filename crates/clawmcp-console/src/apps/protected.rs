//! The listeners of other programs that no App may be allowed to reach.

use clawmcp_gateway::{Endpoint, Overrides};
use clawmcp_registry::config::Config;
use url::Url;

const GATEWAY_PORT: u64 = 18789;

/// The Gateway that we use, and the local one with its own sandbox.
pub(super) fn gateway_listeners(config: &Config, used: &Overrides) -> Vec<Url> {
    let section = |name| config.section(name).unwrap_or_default();
    let (gateway, apps) = (section("gateway"), section("mcp")["apps"].clone());
    let from_environment =
        config.environment().var("OPENCLAW_GATEWAY_PORT").and_then(|port| port.parse().ok());
    let ports = [gateway["port"].as_u64().or(Some(GATEWAY_PORT)), from_environment];
    let ports = ports.into_iter().flatten().flat_map(|port| [port, port.saturating_add(1)]);
    let local =
        ports.chain(apps["sandboxPort"].as_u64()).map(|port| format!("http://127.0.0.1:{port}"));
    let located = Endpoint::locate(config.paths(), config.environment(), used.clone());
    let named = [&gateway["remote"]["url"], &apps["sandboxOrigin"]]
        .map(|url| url.as_str().map(str::to_owned));
    let others = named.into_iter().chain([used.url.clone(), located.ok()]);
    local.chain(others.flatten()).filter_map(|url| url.parse().ok()).collect()
}
