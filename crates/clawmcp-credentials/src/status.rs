use std::time::SystemTime;

use serde::Serialize;

use crate::record::{Summary, epoch_milliseconds, now};
use crate::{AccessToken, Account, Error, KeyStore};

/// The state of a sign-in. As JSON it is the `authStatus` of `status --json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "OpenClaw's JSON")]
pub struct SignInStatus {
    has_tokens: bool,
    requires_authorization: bool,
    has_client_information: bool,
    has_code_verifier: bool,
    has_discovery_state: bool,
    has_last_authorization_url: bool,
    /// Whether the server can be used.
    pub state: SignInState,
    /// When the access token expires, in milliseconds since 1970.
    #[serde(rename = "expiresAt", skip_serializing_if = "Option::is_none")]
    pub expires_at_ms: Option<u64>,
    /// Whose token is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub source: Option<TokenSource>,
    /// Where the key of our own store is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub key_store: Option<KeyStore>,
    /// What stands in the way, with the next step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// How far a sign-in has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SignInState {
    /// There is none.
    Unauthenticated,
    /// A login has begun.
    PendingAuthorization,
    /// There is a token, or a way to get one.
    Authorized,
    /// It has expired or was revoked, its renewal was refused, or the server wants more scopes.
    RequiresAuthorization,
}

/// Who holds a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TokenSource {
    /// Our own store.
    Clawmcp,
    /// OpenClaw's sign-in to the same server.
    Openclaw,
    /// The profile that `oauth.authProfileId` names.
    AuthProfile,
}

impl Account {
    /// Reads the state without the network or the keychain. Fails if there is no shared sign-in.
    pub fn status(&self) -> Result<SignInStatus, Error> {
        let profile = self.settings()?.auth_profile_id.as_deref();
        let mut status = self.read_status(profile).unwrap_or_else(|error| SignInStatus {
            problem: Some(error.to_string()),
            ..SignInStatus::own(&Summary::default())
        });
        if status.problem.is_none() {
            status.problem = match (status.state, profile) {
                (SignInState::Authorized, _) => None,
                (_, Some(id)) => Some(format!(
                    "the token of auth profile `{id}` has expired; a running Gateway is asked to renew it"
                )),
                (SignInState::RequiresAuthorization, _) => Some(
                    self.login_required(
                        "its sign-in has expired, was not renewed or lacks a scope",
                    )
                    .to_string(),
                ),
                _ => Some(self.login_required("it is not signed in").to_string()),
            };
        }
        Ok(status)
    }

    fn read_status(&self, profile: Option<&str>) -> Result<SignInStatus, Error> {
        if let Some(id) = profile {
            return Ok(SignInStatus::lent(
                &self.profile_source()?.profile(id.trim())?,
                TokenSource::AuthProfile,
            ));
        }
        let summary = self.summary()?;
        let borrowed =
            if summary.has_tokens || summary.logged_out { None } else { self.borrowed()? };
        Ok(match borrowed {
            Some(token) => SignInStatus::lent(&token, TokenSource::Openclaw),
            None => SignInStatus {
                key_store: self.credentials.store.key_store(),
                ..SignInStatus::own(&summary)
            },
        })
    }
}

impl SignInStatus {
    fn own(summary: &Summary) -> Self {
        let is_spent = !summary.renewable && summary.expires_at.is_some_and(|at| at <= now());
        let state = match summary {
            _ if summary.needs_login || is_spent => SignInState::RequiresAuthorization,
            Summary { has_tokens: true, .. } => SignInState::Authorized,
            Summary { pending: true, .. } => SignInState::PendingAuthorization,
            _ => SignInState::Unauthenticated,
        };
        Self {
            has_tokens: summary.has_tokens,
            requires_authorization: state == SignInState::RequiresAuthorization,
            has_client_information: summary.has_client,
            has_code_verifier: summary.pending,
            has_discovery_state: summary.has_tokens || summary.pending,
            has_last_authorization_url: summary.pending,
            state,
            expires_at_ms: summary.expires_at,
            source: summary.has_tokens.then_some(TokenSource::Clawmcp),
            key_store: None,
            problem: None,
        }
    }

    fn lent(token: &AccessToken, source: TokenSource) -> Self {
        let summary = Summary {
            has_tokens: true,
            expires_at: token.expires_at.map(epoch_milliseconds),
            ..Summary::default()
        };
        Self { source: Some(source), has_discovery_state: false, ..Self::own(&summary) }
    }
}

impl AccessToken {
    pub(crate) fn expires_within(&self, margin: std::time::Duration) -> bool {
        self.expires_at.is_some_and(|at| at <= SystemTime::now() + margin)
    }
}

impl SignInState {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unauthenticated => "unauthenticated",
            Self::PendingAuthorization => "pending-authorization",
            Self::Authorized => "authorized",
            Self::RequiresAuthorization => "requires-authorization",
        }
    }
}
