//! Who is calling.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use clawmcp_config::{Digest, Token};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Action, Error, Oversight, Rulebook, Time};

/// A client's name, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ClientName(Arc<str>);

/// A client that has been added.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientSummary {
    /// Its name.
    pub name: ClientName,
    /// What becomes of a call that no rule is about.
    pub default: Action,
    /// When its token was made, if it has one on this machine.
    pub token_created_at: Option<Time>,
}

/// Apart from the rules file, so that that can be shared.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub(crate) clients: BTreeMap<ClientName, Standing>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Standing {
    Token {
        sha256: String,
        created_at: Time,
    },
    /// Remembered, or its name would from then on get the default of any unknown one.
    Removed {
        at: Time,
    },
}

impl ClientName {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ClientName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
        (is_plain && name.len() <= 64).then(|| Self(name.to_ascii_lowercase().into())).ok_or(
            "a client's name has up to 64 letters, digits and `._-@`, and starts with a letter or digit",
        )
    }
}

impl TryFrom<String> for ClientName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
}

impl fmt::Display for ClientName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Rulebook {
    /// The clients that have been added.
    pub fn clients(&self) -> Vec<ClientSummary> {
        let summary = |(name, entry): (&ClientName, &crate::rules::ClientEntry)| ClientSummary {
            name: name.clone(),
            default: entry.default,
            token_created_at: match self.tokens.clients.get(name) {
                Some(Standing::Token { created_at, .. }) => Some(*created_at),
                _ => None,
            },
        };
        self.file.clients.iter().map(summary).collect()
    }

    /// Whose token has this digest.
    pub fn holder_of(&self, token: &Digest) -> Option<&ClientName> {
        let digest = token.to_string();
        let is_it =
            |it: &Standing| matches!(it, Standing::Token { sha256, .. } if *sha256 == digest);
        let (name, _) = self.tokens.clients.iter().find(|(_, standing)| is_it(standing))?;
        (self.problem.is_some() || self.file.clients.contains_key(name)).then_some(name)
    }

    pub(crate) fn is_removed(&self, name: &ClientName) -> bool {
        matches!(self.tokens.clients.get(name), Some(Standing::Removed { .. }))
    }
}

impl Oversight {
    /// Returns its token, of which only the digest is kept.
    pub fn add_client(&self, name: &ClientName, default: Action) -> Result<Token, Error> {
        let _turn = self.take_turn()?;
        self.edit_rules(|file, document| {
            if file.clients.contains_key(name) {
                return Err(Error::ClientExists(name.clone()));
            }
            document["clients"][name.as_str()] = json!({"default": default});
            Ok(())
        })?;
        self.issue_token(name)
    }

    /// Returns its new token. The old one stops working.
    pub fn rotate_token(&self, name: &ClientName) -> Result<Token, Error> {
        let _turn = self.take_turn()?;
        self.require_client(name)?;
        self.issue_token(name)
    }

    /// Refuses its token and its name from now on, and ends its grants.
    pub fn remove_client(&self, name: &ClientName) -> Result<(), Error> {
        let _turn = self.take_turn()?;
        self.require_client(name)?;
        // First, so that there is no moment at which it is an unknown client.
        self.set_standing(name, Standing::Removed { at: Time::now() })?;
        Self::edit_state(&self.grants_file(), |it| {
            it.grants.retain(|it| it.client.as_ref() != Some(name))
        })?;
        self.edit_rules(|_, document| {
            if let Some(clients) = document["clients"].as_object_mut() {
                clients.retain(|key, _| !key.eq_ignore_ascii_case(name.as_str()));
            }
            Ok(())
        })
    }

    fn require_client(&self, name: &ClientName) -> Result<(), Error> {
        let is_known = self.read()?.file.clients.contains_key(name);
        is_known.then_some(()).ok_or_else(|| Error::UnknownClient(name.clone()))
    }

    fn issue_token(&self, name: &ClientName) -> Result<Token, Error> {
        let token = Token::random();
        let standing =
            Standing::Token { sha256: token.digest().to_string(), created_at: Time::now() };
        self.set_standing(name, standing).map(|()| token)
    }

    fn set_standing(&self, name: &ClientName, standing: Standing) -> Result<(), Error> {
        Self::edit_state(&self.tokens_file(), |it| drop(it.clients.insert(name.clone(), standing)))
    }
}
