//! The sign-ins that `openclaw mcp login` and OpenClaw's agents have made.

use aws_lc_rs::digest::{SHA256, digest};
use clawmcp_credentials::{AccessToken, Error};
use clawmcp_gateway::Database;
use secrecy::{ExposeSecret, SecretString};

const TABLE: &str = "mcp_oauth_stores";

pub(super) fn find(
    state: &Database,
    server: &str,
    url: &SecretString,
) -> Result<Option<AccessToken>, Error> {
    // A record of another version need not be JSON.
    let query = "
        SELECT format_version, record ->> '$.tokens.access_token', record ->> '$.tokenExpiresAt',
               record ->> '$.pendingAuthorizationChallenge.requiresAuthorization' IS TRUE
        FROM (SELECT *, iif(format_version = 1, store_json, NULL) AS record FROM mcp_oauth_stores)
        WHERE store_key GLOB ?1";
    let rows = state.select(TABLE, query, [&key_pattern(server, url)], |row| {
        let secret = row.get::<_, Option<String>>(1)?.map(SecretString::from);
        Ok((row.get(0)?, secret, super::expiry(row.get(2)?), row.get::<_, bool>(3)?))
    })?;
    let Some((version, secret, expires_at, was_refused)) = rows.into_iter().flatten().next() else {
        return Ok(None);
    };
    state.check_format(version)?;
    Ok(secret.filter(|_| !was_refused).map(|secret| AccessToken::new(secret, expires_at)))
}

pub(super) fn count_requesters(
    state: &Database,
    server: &str,
    url: &SecretString,
) -> Result<u32, Error> {
    let query = "
        SELECT format_version, count(iif(format_version = 1, json_type(store_json, '$.tokens'), NULL))
        FROM mcp_oauth_stores WHERE store_key GLOB ?1 || '-r-*' GROUP BY format_version";
    let rows = state.select(TABLE, query, [&key_pattern(server, url)], |row| {
        Ok((row.get(0)?, row.get::<_, u32>(1)?))
    })?;
    let mut total = 0;
    for (version, count) in rows.into_iter().flatten() {
        state.check_format(version)?;
        total += count;
    }
    Ok(total)
}

/// A key is a label for people and a hash of the name and URL. The hash alone identifies it.
fn key_pattern(server: &str, url: &SecretString) -> String {
    let hash = digest(&SHA256, format!("{server}\0{}", url.expose_secret().trim()).as_bytes());
    let start = hash.as_ref().first_chunk().expect("a SHA-256 has 32 bytes");
    format!("*-{:016x}", u64::from_be_bytes(*start))
}
