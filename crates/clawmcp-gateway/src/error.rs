//! What can go wrong, with what to do about it.
//!
//! The next step is part of each message, because most are read by a model in a tool result.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

/// Why the Gateway's address or secret could not be worked out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EndpointError {
    /// The config file could not be read.
    #[error(transparent)]
    Config(#[from] clawmcp_config::ConfigError),
    /// A flag, variable or config key has a value that cannot be used.
    #[error("{setting} {problem}")]
    Invalid {
        /// The name under which the user gave the value.
        setting: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The URL would expose the secret and the conversations to the network.
    #[error(
        "refusing to use unencrypted {url}: use wss://, or an SSH tunnel to 127.0.0.1 \
         (for a host name on a private network, set OPENCLAW_ALLOW_INSECURE_PRIVATE_WS=1)"
    )]
    Unencrypted {
        /// The URL, redacted.
        url: String,
    },
}

impl EndpointError {
    pub(crate) fn invalid(setting: &str, problem: impl Into<String>) -> Self {
        Self::Invalid { setting: setting.to_owned(), problem: problem.into() }
    }
}

/// Why a connection or a request failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing at the address completed a handshake.
    #[error(
        "cannot reach the Gateway at {url}: {reason}. \
         Check `openclaw gateway status`, or start it with `openclaw gateway run`"
    )]
    Unreachable {
        /// The URL, redacted.
        url: String,
        /// What happened instead.
        reason: String,
    },
    /// The Gateway's certificate is not the pinned one, or is not trusted.
    #[error(
        "cannot trust the Gateway at {url}: {reason}. If the certificate is the Gateway's own, \
         give its SHA-256 with --tls-fingerprint, or in gateway.remote.tlsFingerprint"
    )]
    Untrusted {
        /// The URL, redacted.
        url: String,
        /// What is wrong with the certificate.
        reason: String,
    },
    /// The token or password is wrong or missing.
    #[error(
        "the Gateway rejected the credentials: {0}. Pass its gateway.auth.token with \
         --token-file, or its gateway.auth.password with --password-file \
         (`hub` and `console` take --gateway-token-file)"
    )]
    Unauthorized(Refusal),
    /// The Gateway's operator has yet to approve this device, or the scopes that it asks for.
    #[error(
        "this device needs pairing: run `openclaw devices approve {request_id}` \
         on the Gateway's host, then try again"
    )]
    PairingRequired {
        /// The pairing request to approve.
        request_id: String,
    },
    /// The Gateway speaks another version of the protocol.
    #[error(
        "the Gateway speaks another protocol version: {0}. Update OpenClaw or clawmcp, whichever is older"
    )]
    Incompatible(Refusal),
    /// The device key could not be read or created.
    #[error("cannot use the device key {}: {reason}", path.display())]
    Device {
        /// The key file.
        path: PathBuf,
        /// The cause and its cure.
        reason: String,
    },
    /// The Gateway answered a request with an error.
    #[error("the Gateway refused `{method}`: {refusal}")]
    Refused {
        /// The request's method.
        method: String,
        /// The Gateway's answer.
        refusal: Refusal,
    },
    /// No chat or other client of the Gateway takes an approval that we raise.
    #[error(
        "the Gateway has nobody to ask. Check `openclaw channels status`, and name the person \
         in its commands.ownerAllowFrom or their chat in its approvals.plugin"
    )]
    NoApprover,
    /// The connection ended. A request that was under way may have taken effect.
    #[error("lost the connection to the Gateway: {0}")]
    Disconnected(String),
    /// No answer came in time. The request may have taken effect.
    #[error("the Gateway did not answer `{method}` within {} s", after.as_secs())]
    TimedOut {
        /// The request's method.
        method: String,
        /// How long we waited.
        after: Duration,
    },
    /// The request was not sent, since the Gateway would drop the connection over it.
    #[error("the request is {size} bytes, and the Gateway takes at most {limit}")]
    TooLarge {
        /// The request's size in bytes.
        size: usize,
        /// The Gateway's limit in bytes.
        limit: usize,
    },
    /// The bytes of an attachment could not be had.
    #[error("cannot download it from the Gateway: {0}")]
    Download(String),
    /// An answer did not have the shape that the protocol gives it.
    #[error("cannot understand the Gateway's answer to `{method}`: {reason}")]
    Malformed {
        /// The request's method.
        method: String,
        /// What was unexpected.
        reason: String,
    },
}

impl Error {
    /// Whether waiting will not help: someone has to change a setting or approve something.
    pub fn needs_user(&self) -> bool {
        matches!(
            self,
            Self::Untrusted { .. }
                | Self::Unauthorized(_)
                | Self::PairingRequired { .. }
                | Self::Incompatible(_)
                | Self::Device { .. }
        )
    }

    /// Whether the request may have taken effect although it failed.
    pub fn is_uncertain(&self) -> bool {
        matches!(self, Self::Disconnected(_) | Self::TimedOut { .. })
    }
}

/// An error answer from the Gateway.
#[derive(Clone, Debug, Default, Deserialize, thiserror::Error)]
#[error("{}", clawmcp_config::redact::printable(message))]
#[serde(default)]
pub struct Refusal {
    pub(crate) code: String,
    pub(crate) message: String,
    details: Box<Value>,
}

impl Refusal {
    /// The most specific code given, such as `MISSING_SCOPE` or `INVALID_REQUEST`.
    pub fn code(&self) -> &str {
        self.details["code"].as_str().unwrap_or(&self.code)
    }

    /// Whatever else the Gateway said; its fields depend on the code.
    pub(crate) fn details(&self) -> &Value {
        &self.details
    }
}
