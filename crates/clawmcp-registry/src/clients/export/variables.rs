//! The variables that clawmcp needs when another program starts it.

use std::collections::BTreeSet;
use std::path::Path;

use clawmcp_config::{Config, Environment, Server};

/// What every client passes on to the programs that it starts.
const INHERITED: [&str; 6] = ["HOME", "USERPROFILE", "PATH", "USER", "LOGNAME", "SHELL"];
/// These may hold a password.
pub(in crate::clients) const PROXIES: [&str; 8] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];
/// Trusted certificates, for us and for the servers that we start, and where a new key goes.
pub(super) const SETTINGS: [&str; 6] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CLAWMCP_KEY_STORE",
];
/// The way to the keychain on Linux.
pub(super) const SESSION_BUS: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

/// The way to the Gateway, where the config does not give it.
pub(super) const GATEWAY: [&str; 4] = [
    "OPENCLAW_GATEWAY_URL",
    "OPENCLAW_GATEWAY_PORT",
    "OPENCLAW_GATEWAY_TOKEN",
    "OPENCLAW_GATEWAY_PASSWORD",
];

/// The variables that led to this config, with paths that hold in any directory.
pub(super) fn location(config: &Config) -> Vec<(String, String)> {
    location_with(config, &[])
}

/// [`location`] for a program that may have another home directory or profile.
pub(super) fn whole_location(config: &Config) -> Vec<(String, String)> {
    location_with(config, &["OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH"])
}

fn location_with(config: &Config, always: &[&str]) -> Vec<(String, String)> {
    let (paths, environment) = (config.paths(), config.environment());
    let text = |path: &Path| path.display().to_string();
    let is_set = |name| environment.var(name).is_some_and(|value| !value.trim().is_empty());
    let roots = environment.var("OPENCLAW_INCLUDE_ROOTS").unwrap_or_default();
    [
        ("OPENCLAW_HOME", text(&paths.expand_home("~"))),
        ("OPENCLAW_STATE_DIR", text(paths.state_dir())),
        ("OPENCLAW_CONFIG_PATH", text(paths.config_file())),
        ("OPENCLAW_INCLUDE_ROOTS", roots.to_owned()),
    ]
    .into_iter()
    .filter(|(name, _)| always.contains(name) || is_set(name))
    .map(|(name, value)| (name.to_owned(), value))
    .collect()
}

/// The variables that the servers use, and that clawmcp would not find in OpenClaw's own files.
pub(super) fn from_the_shell(
    config: &Config,
    location: &[(String, String)],
    servers: &[&Server],
) -> Result<BTreeSet<String>, String> {
    let here = config.environment();
    let inherited = INHERITED.iter().filter_map(|name| Some((*name, here.var(name)?)));
    let given = location.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let bare = Config::load(config.paths(), &Environment::from_vars(inherited.chain(given)))
        .map_err(|error| error.to_string())?;
    let mut needed = BTreeSet::new();
    for saved in servers.iter().filter_map(|server| bare.server(server.name())) {
        for name in clawmcp_config::variables_in(&saved.written().to_string()) {
            let is_set = |from: &Environment| from.var(name).is_some_and(|it| !it.is_empty());
            if is_set(here) && !is_set(bare.environment()) {
                needed.insert(name.to_owned());
            }
        }
    }
    Ok(needed)
}
