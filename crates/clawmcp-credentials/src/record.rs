//! What is stored for one server. These types hold secrets, so none of them has `Debug`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clawmcp_config::files;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{AccessToken, Error, ErrorKind};

/// Of a record and its summary, which an embedder's store keeps without our file around them.
const FORMAT_VERSION: u64 = 1;

/// A token is renewed this long before it expires, or half-way through a shorter life.
pub(crate) const RENEWAL_MARGIN: Duration = Duration::from_secs(30);

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Record {
    /// A client that the user registered by hand.
    pub(crate) given_client: Option<Client>,
    pub(crate) grant: Option<Grant>,
    /// A login that has begun. The old grant keeps working until it ends.
    pub(crate) pending: Option<Pending>,
    /// Scopes that the server asked for, beyond the grant's.
    pub(crate) missing_scopes: Vec<String>,
    /// The last grant was revoked.
    pub(crate) revoked: bool,
    /// The user logged out, so another program's sign-in is not borrowed either.
    pub(crate) logged_out: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Client {
    pub(crate) id: String,
    pub(crate) secret: Option<String>,
    /// Whether the secret goes in the request's body rather than a Basic header.
    pub(crate) posts_secret: bool,
    /// The authorization server that knows this client. No other is ever shown it.
    pub(crate) issuer: String,
    pub(crate) redirect_uri: String,
}

/// Whom to ask for tokens, as whom, and for what.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Terms {
    pub(crate) client: Client,
    pub(crate) token_endpoint: String,
    /// Exactly as the server advertised it, since authorization servers compare strings.
    pub(crate) resource: Option<String>,
    pub(crate) scopes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Grant {
    pub(crate) terms: Terms,
    pub(crate) access_token: String,
    pub(crate) renewal: Renewal,
    /// Milliseconds since 1970, as is `expires_at`.
    pub(crate) issued_at: u64,
    pub(crate) expires_at: Option<u64>,
    /// Its token or a renewal was refused in words that do not end the grant, so it is still tried.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) renewal_refused: bool,
}

/// How the next access token is had without the user.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Renewal {
    Impossible,
    RefreshToken(String),
    ClientCredentials,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pending {
    pub(crate) terms: Terms,
    pub(crate) state: String,
    pub(crate) verifier: String,
    /// The authorization server promised to name itself in its redirect.
    pub(crate) promises_issuer: bool,
}

/// What `status` may know without the key.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct Summary {
    pub(crate) has_tokens: bool,
    pub(crate) renewable: bool,
    pub(crate) expires_at: Option<u64>,
    pub(crate) has_client: bool,
    pub(crate) pending: bool,
    pub(crate) needs_login: bool,
    pub(crate) logged_out: bool,
}

impl Record {
    pub(crate) fn summary(&self) -> Summary {
        Summary {
            has_tokens: self.grant.is_some(),
            renewable: self
                .grant
                .as_ref()
                .is_some_and(|grant| grant.renewal != Renewal::Impossible),
            expires_at: self.grant.as_ref().and_then(|grant| grant.expires_at),
            has_client: self.given_client.is_some()
                || self.grant.is_some()
                || self.pending.is_some(),
            pending: self.pending.is_some(),
            needs_login: self.revoked
                || !self.missing_scopes.is_empty()
                || self.grant.as_ref().is_some_and(|grant| grant.renewal_refused),
            logged_out: self.logged_out,
        }
    }

    pub(crate) fn signed_in(&mut self, grant: Grant) {
        *self =
            Self { given_client: self.given_client.take(), grant: Some(grant), ..Self::default() };
    }
}

impl Grant {
    pub(crate) fn token(&self) -> AccessToken {
        let expires_at =
            self.expires_at.and_then(|at| UNIX_EPOCH.checked_add(Duration::from_millis(at)));
        AccessToken::new(self.access_token.as_str().into(), expires_at)
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        (self.issued_at, &self.access_token) == (other.issued_at, &other.access_token)
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= now())
    }

    pub(crate) fn is_due(&self) -> bool {
        self.expires_at.is_some_and(|at| {
            let margin =
                RENEWAL_MARGIN.min(Duration::from_millis(at.saturating_sub(self.issued_at) / 2));
            Duration::from_millis(at.saturating_sub(now())) <= margin
        })
    }
}

/// A [`Record`] or a [`Summary`] as a store gets it.
pub(crate) fn encode(value: &impl Serialize) -> String {
    let mut members = serde_json::json!(value);
    members["version"] = FORMAT_VERSION.into();
    members.to_string()
}

/// Text without a version is read as version 1.
pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    if let Some(newer) = files::format_version(text).filter(|version| *version > FORMAT_VERSION) {
        let message = format!("the stored sign-in has format version {newer}; upgrade clawmcp");
        return Err(Error::new(ErrorKind::Store, message));
    }
    serde_json::from_str(text)
        .map_err(|_| Error::new(ErrorKind::Damaged, "the stored sign-in is damaged"))
}

pub(crate) fn now() -> u64 {
    epoch_milliseconds(SystemTime::now())
}

pub(crate) fn epoch_milliseconds(time: SystemTime) -> u64 {
    u64::try_from(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis())
        .unwrap_or(u64::MAX)
}

/// Adds the space-separated `scopes` that `all` does not have yet.
pub(crate) fn add_scopes(all: &mut Vec<String>, scopes: &str) {
    // A server chooses these, and they end up in a URL.
    for scope in scopes.split_whitespace().take(256) {
        if !all.iter().any(|known| known == scope) {
            all.push(scope.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PENDING_V1: &str = r#"{"givenClient":null,"grant":null,"pending":{"terms":{"client":{"id":"c","secret":null,"postsSecret":false,"issuer":"https://example.com","redirectUri":"http://127.0.0.1:8989/oauth/callback"},"tokenEndpoint":"https://example.com/token","resource":"https://example.com/mcp","scopes":["read"]},"state":"s","verifier":"v","promisesIssuer":true},"missingScopes":["write"],"revoked":false,"loggedOut":false,"version":1}"#;
    const SUMMARY_V1: &str = r#"{"hasTokens":false,"renewable":false,"expiresAt":null,"hasClient":true,"pending":true,"needsLogin":true,"loggedOut":false,"version":1}"#;

    #[test]
    fn a_pending_login_of_version_1_opens_and_is_written_the_same() {
        let record: Record = decode(PENDING_V1).unwrap();
        assert_eq!(encode(&record), PENDING_V1);
        assert_eq!(encode(&record.summary()), SUMMARY_V1);
        assert_eq!(encode(&decode::<Summary>(SUMMARY_V1).unwrap()), SUMMARY_V1);
    }
}
