//! Getting the Gateway to renew a profile.
//!
//! No method of the Gateway is meant for that: `models.authRefresh` only reads the database again.
//! But the Gateway renews a profile whenever it needs the token, and `usage.status` makes it need
//! one for each provider that reports usage.

use std::time::{Duration, SystemTime};

use clawmcp_credentials::{AccessToken, Error, ErrorKind};
use clawmcp_gateway::{Client, Endpoint, Overrides, Scope};
use tokio::time::{Instant, sleep, timeout};

use super::OpenClawTokens;
use super::profiles::{self, Profile};

/// OpenClaw renews no token that has longer than this to live.
const RENEWAL_MARGIN: Duration = Duration::from_mins(5);
/// For the Gateway's answer, and again for a renewal that has begun.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The Gateway may answer from its cache and begin the renewal afterwards.
const START_WAIT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(super) async fn renew(source: &OpenClawTokens, id: &str) -> Result<AccessToken, Error> {
    let before = read(source, id).await?;
    if !expires_within(&before, RENEWAL_MARGIN) {
        return Ok(before.token);
    }
    let asked = if before.is_being_renewed { Ok(()) } else { ask_gateway(source).await };
    let started = Instant::now();
    let after = loop {
        let profile = read(source, id).await?;
        let wait = if profile.is_being_renewed {
            TIMEOUT
        } else if asked.is_ok() && profile.token.expires_at == before.token.expires_at {
            START_WAIT
        } else {
            Duration::ZERO
        };
        if started.elapsed() >= wait {
            break profile;
        }
        sleep(POLL_INTERVAL).await;
    };
    if !expires_within(&after, Duration::ZERO) {
        return Ok(after.token);
    }
    let problem = match asked {
        _ if after.is_being_renewed => "is in a renewal that OpenClaw has not finished".to_owned(),
        Ok(()) => {
            "has expired, and the Gateway did not renew it. Try `openclaw mcp probe`".to_owned()
        }
        Err(cause) => format!("has expired, and only a Gateway renews it: {cause}"),
    };
    Err(after.login_required(id, &problem))
}

async fn ask_gateway(source: &OpenClawTokens) -> Result<(), String> {
    if source.gateway_is_remote {
        return Err("yours is remote, and has profiles of its own".to_owned());
    }
    // The Gateway's secret may come from a program, which may be slow.
    let (paths, environment) = (source.paths.clone(), source.environment.clone());
    let resolve = move || Endpoint::resolve(&paths, &environment, Overrides::default());
    let resolved = tokio::task::spawn_blocking(resolve).await.map_err(|error| error.to_string())?;
    let endpoint = resolved.map_err(|error| error.to_string())?;
    let client = Client::new(endpoint, &source.paths, &[Scope::Read]);
    let ask =
        async { client.connect().await?.request("usage.status", serde_json::json!({})).await };
    match timeout(TIMEOUT, ask).await {
        Ok(answer) => answer.map(drop).map_err(|error| error.to_string()),
        Err(_) => Err(format!("it did not answer within {TIMEOUT:?}")),
    }
}

async fn read(source: &OpenClawTokens, id: &str) -> Result<Profile, Error> {
    let (source, id) = (source.clone(), id.to_owned());
    let reading = tokio::task::spawn_blocking(move || profiles::find(&source, &id));
    reading.await.map_err(|error| Error::new(ErrorKind::Store, error.to_string()))?
}

fn expires_within(profile: &Profile, margin: Duration) -> bool {
    profile.token.expires_at.is_some_and(|expiry| expiry <= SystemTime::now() + margin)
}
