//! The sign-ins that belong to a config.

use std::sync::Arc;

use clawmcp_config::{Config, Launch, SavedServer, Server};
use clawmcp_credentials::{Credentials, EncryptedStore};
use clawmcp_pool::PoolOptions;
use secrecy::ExposeSecret;

/// The user's sign-ins: our encrypted store, and the tokens that OpenClaw holds.
pub fn credentials(config: &Config) -> Credentials {
    let credentials =
        Credentials::new(Arc::new(EncryptedStore::new(config.paths(), config.environment())));
    #[cfg(feature = "openclaw-tokens")]
    let credentials = credentials.with_profiles(Arc::new(crate::OpenClawTokens::new(config)));
    credentials
}

/// What the config asks of a pool, with the user's sign-ins.
pub fn pool_options(config: &Config) -> PoolOptions {
    PoolOptions::from_config(config).credentials(credentials(config))
}

/// Erases the tokens of servers that an edit removed, moved to another URL or took off OAuth.
pub(crate) fn forget_orphans(
    before: &Config,
    after: &Config,
) -> Result<(), clawmcp_credentials::Error> {
    let credentials = credentials(before);
    for server in
        before.servers().iter().filter_map(SavedServer::server).filter(|server| server.uses_oauth())
    {
        let successor = after.server(server.name()).and_then(SavedServer::server);
        if successor.and_then(|successor| signed_in_url(successor)) != signed_in_url(server)
            && let Ok(account) = credentials.account(server)
        {
            account.forget()?;
        }
    }
    Ok(())
}

fn signed_in_url(server: &Server) -> Option<&str> {
    match server.launch()? {
        Launch::Http(http) if http.oauth.is_some() => Some(http.url.expose_secret()),
        _ => None,
    }
}
