//! The operator's key, under which secrets, sign-ins and what replicas say are encrypted.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawmcp_config::common::STORE_KEY_FILE_VARIABLE as FILE_VARIABLE;
use clawmcp_config::{Digest, Environment, files};
use clawmcp_credentials::without_line_end;

use crate::Error;

pub(crate) const VARIABLE: &str = "CLAWMCP_STORE_KEY";
const MIN_CHARACTERS: usize = 32;
const MAX_FILE_BYTES: u64 = 64 * 1024;
const SALT_BYTES: usize = 32;

/// Each text is sealed under a key of its own, so there is no limit to how many there may be.
pub(crate) struct Key(hmac::Key);

impl Key {
    /// `None` if none is given.
    pub(crate) fn stated(environment: &Environment) -> Result<Option<Self>, Error> {
        let var = |name| environment.var(name).filter(|value| !value.is_empty());
        let text = match (var(VARIABLE), var(FILE_VARIABLE)) {
            (None, None) => return Ok(None),
            (Some(text), None) => text.to_owned(),
            (None, Some(path)) => {
                files::read_text(path.as_ref(), MAX_FILE_BYTES).map_err(|it| {
                    Error::Settings(format!("could not read the file in {FILE_VARIABLE}: {it}"))
                })?
            }
            (Some(_), Some(_)) => {
                return Err(Error::Settings(format!(
                    "set {VARIABLE} or {FILE_VARIABLE}, not both"
                )));
            }
        };
        let text = without_line_end(&text).trim();
        if text.chars().count() < MIN_CHARACTERS {
            return Err(Error::Settings(format!(
                "the store's key needs at least {MIN_CHARACTERS} characters; try `openssl rand -hex 32`"
            )));
        }
        Ok(Some(Self(hmac::Key::new(hmac::HMAC_SHA256, text.as_bytes()))))
    }

    pub(crate) fn id(&self) -> String {
        Digest::of(hmac::sign(&self.0, b"id")).to_string()
    }

    /// It opens only with the same `label`, so one record cannot stand in for another.
    pub(crate) fn seal(&self, label: &str, text: &str) -> String {
        let salt = clawmcp_config::Token::random_hex().expose().to_owned();
        let mut bytes = text.as_bytes().to_vec();
        let sealing =
            self.derived(&salt).seal_in_place_append_tag(nonce(), Aad::from(label), &mut bytes);
        sealing.expect("no text in memory is too long for AES-GCM");
        salt + &BASE64_STANDARD.encode(bytes)
    }

    pub(crate) fn open(&self, label: &str, sealed: &str) -> Option<String> {
        let (salt, rest) = sealed.split_at_checked(SALT_BYTES)?;
        let mut bytes = BASE64_STANDARD.decode(rest).ok()?;
        let text = self.derived(salt).open_in_place(nonce(), Aad::from(label), &mut bytes).ok()?;
        str::from_utf8(text).ok().map(str::to_owned)
    }

    fn derived(&self, salt: &str) -> LessSafeKey {
        let key = UnboundKey::new(&AES_256_GCM, hmac::sign(&self.0, salt.as_bytes()).as_ref());
        LessSafeKey::new(key.expect("SHA-256 is as long as an AES-256 key"))
    }
}

/// A key that is used once needs no other.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        Key::stated(&Environment::from_vars([(VARIABLE, text)])).unwrap().unwrap()
    }

    #[test]
    fn a_text_opens_only_with_its_key_and_its_label() {
        let (own, other) = (key(&"a".repeat(32)), key(&"b".repeat(32)));
        let sealed = own.seal("one", "tëxt");
        assert_ne!(sealed, own.seal("one", "tëxt"));
        let as_saved = key(&format!("\u{feff}{}\r\n", "a".repeat(32)));
        assert_eq!(as_saved.open("one", &sealed).as_deref(), Some("tëxt"));
        for (key, label, sealed) in
            [(&own, "two", &*sealed), (&other, "one", &sealed), (&own, "one", "é")]
        {
            assert_eq!(key.open(label, sealed), None);
        }
    }
}
