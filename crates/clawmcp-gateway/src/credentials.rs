//! The Gateway's shared secret, and the order in which OpenClaw looks for it.

use std::path::Path;

use clawmcp_config::{Config, Environment, files};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use crate::{EndpointError, frame, secret_ref};

pub(crate) const MAX_SECRET_FILE_BYTES: u64 = 1024 * 1024;
const TOKEN_VARIABLE: &str = "OPENCLAW_GATEWAY_TOKEN";
const PASSWORD_VARIABLE: &str = "OPENCLAW_GATEWAY_PASSWORD";

/// Reads a file that holds a token or password and nothing else. Errors call it `setting`.
pub fn read_secret_file(setting: &str, path: &Path) -> Result<SecretString, EndpointError> {
    let invalid = |problem| {
        EndpointError::invalid(setting, format!("names {}, which {problem}", path.display()))
    };
    let text = files::read_text(path, MAX_SECRET_FILE_BYTES)
        .map_err(|error| invalid(format!("cannot be read: {error}")))?;
    secret(&text).ok_or_else(|| invalid("is empty".to_owned()))
}

/// The text without surrounding white space, unless that is all there is.
pub(crate) fn secret(text: &str) -> Option<SecretString> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(SecretString::from)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Credentials {
    pub(crate) token: Option<SecretString>,
    pub(crate) password: Option<SecretString>,
}

/// A place that may hold a secret.
#[derive(Clone, Copy)]
enum Source {
    Variable(&'static str),
    /// `gateway.TABLE.KEY` in the config.
    Key(&'static str, &'static str),
}

impl Credentials {
    pub(crate) fn from_environment(environment: &Environment) -> Self {
        Self {
            token: environment.var(TOKEN_VARIABLE).and_then(secret),
            password: environment.var(PASSWORD_VARIABLE).and_then(secret),
        }
    }

    pub(crate) fn for_local(config: &Config, gateway: &Value) -> Result<Self, EndpointError> {
        let find = |key, variable| {
            first(
                config,
                gateway,
                [Source::Key("auth", key), Source::Variable(variable), Source::Key("remote", key)],
            )
        };
        // A leftover secret of the kind that the Gateway does not use must not get in the way.
        let (token, password) = match frame::text(&gateway["auth"]["mode"]) {
            Some("none") => (Ok(None), Ok(None)),
            Some("token") => (find("token", TOKEN_VARIABLE), Ok(None)),
            Some("password" | "trusted-proxy") => (Ok(None), find("password", PASSWORD_VARIABLE)),
            _ => (find("token", TOKEN_VARIABLE), find("password", PASSWORD_VARIABLE)),
        };
        Self::from_either(token, password)
    }

    pub(crate) fn for_remote(config: &Config, gateway: &Value) -> Result<Self, EndpointError> {
        use Source::{Key, Variable};
        Self::from_either(
            first(
                config,
                gateway,
                [Key("remote", "token"), Variable(TOKEN_VARIABLE), Key("auth", "token")],
            ),
            first(
                config,
                gateway,
                [Variable(PASSWORD_VARIABLE), Key("remote", "password"), Key("auth", "password")],
            ),
        )
    }

    /// One secret is enough, so a failure to resolve the other matters only when there is none.
    fn from_either(token: Found, password: Found) -> Result<Self, EndpointError> {
        match (token, password) {
            (Ok(token @ Some(_)), password) => {
                Ok(Self { token, password: password.unwrap_or(None) })
            }
            (_, Ok(password @ Some(_))) => Ok(Self { token: None, password }),
            (token, password) => Ok(Self { token: token?, password: password? }),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.exposed().next().is_none()
    }

    /// The `auth` parameter of `connect`.
    pub(crate) fn to_auth(&self) -> Option<Map<String, Value>> {
        (!self.is_empty()).then(|| {
            self.exposed().map(|(name, secret)| (name.to_owned(), secret.into())).collect()
        })
    }

    /// Hides our secrets in text from a peer that has seen them.
    pub(crate) fn redact(&self, text: &str) -> String {
        self.exposed().fold(text.to_owned(), |text, (_, secret)| text.replace(secret, "***"))
    }

    fn exposed(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("token", &self.token), ("password", &self.password)]
            .into_iter()
            .filter_map(|(name, secret)| Some((name, secret.as_ref()?.expose_secret())))
    }
}

type Found = Result<Option<SecretString>, EndpointError>;

fn first(config: &Config, gateway: &Value, sources: [Source; 3]) -> Found {
    let read = |source| match source {
        Source::Variable(name) => Ok(config.environment().var(name).and_then(secret)),
        Source::Key(table, key) => {
            secret_ref::resolve(config, &format!("gateway.{table}.{key}"), &gateway[table][key])
        }
    };
    sources.into_iter().find_map(|source| read(source).transpose()).transpose()
}
