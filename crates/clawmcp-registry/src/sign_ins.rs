//! The sign-ins that belong to a config.

use clawmcp_config::{Config, Launch, Rename, Server};
use clawmcp_credentials::{Credentials, Stores};
use clawmcp_pool::PoolOptions;
use secrecy::ExposeSecret;

/// The user's sign-ins: our encrypted store, and the tokens that OpenClaw holds.
pub fn credentials(config: &Config) -> Credentials {
    let credentials = Credentials::new(Stores::of(config.paths(), config.environment()).sign_ins);
    #[cfg(feature = "openclaw-tokens")]
    let credentials =
        credentials.with_profiles(std::sync::Arc::new(crate::OpenClawTokens::new(config)));
    credentials
}

/// What the config asks of a pool, with the user's sign-ins.
pub fn pool_options(config: &Config) -> PoolOptions {
    PoolOptions::from_config(config).credentials(credentials(config))
}

/// Moves the tokens of servers that an edit renamed, and erases those of servers that it removed,
/// moved to another URL or took off OAuth.
pub(crate) fn follow_edit(
    edited: &[std::sync::Arc<Server>],
    after: &Config,
    renames: &[Rename],
) -> Result<(), clawmcp_credentials::Error> {
    let credentials = credentials(after);
    for server in edited {
        let successor = |name: &str| {
            after.server(name)?.server().filter(|it| signed_in_url(it) == signed_in_url(server))
        };
        if successor(server.name()).is_none()
            && let Ok(account) = credentials.account(server)
        {
            let rename = renames.iter().find(|rename| rename.from == server.name());
            match rename.and_then(|rename| successor(&rename.to)) {
                Some(renamed) => account.move_to(&credentials.account(renamed)?)?,
                None => account.forget()?,
            }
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
