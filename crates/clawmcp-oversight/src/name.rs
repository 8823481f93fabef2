//! What rules and the history call a client, a person or a group.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::visible_line;

const PERSON: &str = "user:";
const GROUP: &str = "group:";
const MAX_CLIENT_BYTES: usize = 64;
/// OpenID Connect's limit for a subject.
const MAX_GIVEN_BYTES: usize = 255;

/// A client's name, or `user:` or `group:` before one that an identity provider has given. Its
/// ASCII letters are in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ClientName(Arc<str>);

impl ClientName {
    /// That of the person whom an identity provider calls this.
    pub fn person(given: &str) -> Result<Self, &'static str> {
        format!("{PERSON}{given}").parse()
    }

    /// That of the group that an identity provider calls this.
    pub fn group(given: &str) -> Result<Self, &'static str> {
        format!("{GROUP}{given}").parse()
    }

    /// The group that every person is in.
    pub fn everyone() -> Self {
        Self(format!("{GROUP}everyone").into())
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it is a person's.
    pub fn is_person(&self) -> bool {
        self.0.starts_with(PERSON)
    }

    /// Whether it is neither a person's nor a group's, and so may have a token of ours.
    pub(crate) fn is_own(&self) -> bool {
        !self.0.contains(':')
    }
}

impl FromStr for ClientName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let name = name.to_ascii_lowercase();
        if let Some(given) = name.strip_prefix(PERSON).or(name.strip_prefix(GROUP)) {
            let is_readable = given.trim() == given && visible_line(given) == given;
            if !is_readable || !(1..=MAX_GIVEN_BYTES).contains(&given.len()) {
                return Err("a person's or a group's name has 1 to 255 bytes, all of them visible");
            }
        } else if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c))
            || name.len() > MAX_CLIENT_BYTES
        {
            return Err(
                "a client's name has up to 64 letters, digits and `._-@`, and starts with a letter or digit; a person is `user:NAME` and a group `group:NAME`",
            );
        }
        Ok(Self(name.into()))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_or_a_group_has_a_free_name() {
        for (text, expected) in [
            ("CI", Some("ci")),
            ("User:Ann+x@Example.com", Some("user:ann+x@example.com")),
            ("group:Platform Team", Some("group:platform team")),
            ("user:auth0|\u{212a}", Some("user:auth0|\u{212a}")),
            ("a b", None),
            ("team:a", None),
            ("user:", None),
            ("user:a ", None),
            ("user:a\nb", None),
            ("group:a\u{200b}", None),
        ] {
            let name = text.parse::<ClientName>().ok();
            assert_eq!(name.as_ref().map(ClientName::as_str), expected, "{text}");
        }
    }
}
