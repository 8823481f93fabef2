//! Who is calling.

use std::collections::{BTreeMap, HashMap};

use clawmcp_config::Token;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::edit::Editor;
use crate::rulebook::Grants;
use crate::store::Document;
use crate::{Action, ClientName, Error, Oversight, Rulebook, Time};

/// A client that has been added.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientSummary {
    /// Its name.
    pub name: ClientName,
    /// What becomes of a call that no rule is about.
    pub default: Action,
    /// When its token was made, if it has one.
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

impl Tokens {
    pub(crate) fn by_digest(&self) -> HashMap<String, ClientName> {
        let holder = |(name, standing): (&ClientName, &Standing)| match standing {
            Standing::Token { sha256, .. } => Some((sha256.clone(), name.clone())),
            Standing::Removed { .. } => None,
        };
        self.clients.iter().filter_map(holder).collect()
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

    /// Whose token has this digest, in hex.
    pub fn holder_of(&self, digest: &str) -> Option<&ClientName> {
        let name = self.holders.get(digest)?;
        (self.problem.is_some() || self.file.clients.contains_key(name)).then_some(name)
    }

    /// Whether the name is refused.
    pub fn is_removed(&self, name: &ClientName) -> bool {
        matches!(self.tokens.clients.get(name), Some(Standing::Removed { .. }))
    }
}

impl Oversight {
    /// Returns its token, of which only the digest is kept. A person or a group gets none.
    pub fn add_client(&self, name: &ClientName, default: Action) -> Result<Option<Token>, Error> {
        self.edit(|editor| {
            editor.rules(|file, document| {
                if file.clients.contains_key(name) && name.is_own() {
                    return Err(Error::ClientExists(name.clone()));
                }
                remove_entry(document, name);
                document["clients"][name.as_str()] = json!({"default": default});
                Ok(())
            })?;
            if name.is_own() {
                return editor.issue_token(name).map(Some);
            }
            editor.state(Document::Clients, |it: &mut Tokens| it.clients.remove(name)).map(|_| None)
        })
    }

    /// Returns its new token. The old one stops working.
    pub fn rotate_token(&self, name: &ClientName) -> Result<Token, Error> {
        if !name.is_own() {
            return Err(Error::HasNoToken(name.clone()));
        }
        self.edit(|editor| editor.require_client(name).and_then(|()| editor.issue_token(name)))
    }

    /// Refuses its token and its name from now on, and ends its grants. A person or a group need not
    /// have been added.
    pub fn remove_client(&self, name: &ClientName) -> Result<(), Error> {
        self.edit(|editor| {
            if name.is_own() {
                editor.require_client(name)?;
            }
            // First, so that there is no moment at which it is an unknown client.
            editor.set_standing(name, Standing::Removed { at: Time::now() })?;
            editor.state(Document::Grants, |all: &mut Grants| {
                all.grants.retain(|it| it.client.as_ref() != Some(name))
            })?;
            editor.rules(|_, document| {
                remove_entry(document, name);
                Ok(())
            })
        })
    }
}

impl Editor<'_> {
    fn require_client(&mut self, name: &ClientName) -> Result<(), Error> {
        let is_known = self.rules(|file, _| Ok(file.clients.contains_key(name)))?;
        is_known.then_some(()).ok_or_else(|| Error::UnknownClient(name.clone()))
    }

    fn issue_token(&mut self, name: &ClientName) -> Result<Token, Error> {
        let token = Token::random();
        let standing =
            Standing::Token { sha256: token.digest().to_string(), created_at: Time::now() };
        self.set_standing(name, standing).map(|()| token)
    }

    fn set_standing(&mut self, name: &ClientName, standing: Standing) -> Result<(), Error> {
        let set = |all: &mut Tokens| drop(all.clients.insert(name.clone(), standing));
        self.state(Document::Clients, set)
    }
}

fn remove_entry(document: &mut Value, name: &ClientName) {
    if let Some(clients) = document["clients"].as_object_mut() {
        clients.retain(|key, _| !key.eq_ignore_ascii_case(name.as_str()));
    }
}
