//! Secrets that let their holder in, and the digests by which they are recognized.

use std::fmt;

use aws_lc_rs::digest::SHA256;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};

const MIN_CHARS: usize = 16;

/// A secret that lets its holder in. To check one, keep its [`Digest`] and compare that.
#[derive(Debug, Clone)]
pub struct Token(SecretString);

impl Token {
    /// 256 bits, in characters that suit a URL, a cookie and a WebSocket subprotocol.
    pub fn random() -> Self {
        Self(URL_SAFE_NO_PAD.encode(random_bytes()).into())
    }

    /// 128 bits as 32 hex digits, which hold nothing that a channel could take for Markdown.
    pub fn random_hex() -> Self {
        Self(format!("{:.32}", Digest(random_bytes()).to_string()).into())
    }

    /// Fails for a token that someone chose so short that it could be guessed.
    pub fn check_length(&self) -> Result<(), ShortToken> {
        if self.expose().chars().count() < MIN_CHARS { Err(ShortToken) } else { Ok(()) }
    }

    /// The text, for whoever is to hold it.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// What to keep in its place.
    pub fn digest(&self) -> Digest {
        Digest::of(self.expose())
    }
}

impl From<&SecretString> for Token {
    fn from(secret: &SecretString) -> Self {
        Self(secret.clone())
    }
}

/// A token could be guessed.
#[derive(Debug, thiserror::Error)]
#[error("a token needs at least {MIN_CHARS} characters; try `openssl rand -hex 32`")]
pub struct ShortToken;

/// A SHA-256, shown in hex. The time that comparing two takes tells nothing of a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The digest of these bytes, such as what a client claims is a token.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let mut digest = [0; 32];
        digest.copy_from_slice(aws_lc_rs::digest::digest(&SHA256, bytes.as_ref()).as_ref());
        Self(digest)
    }
}

impl From<[u8; 32]> for Digest {
    fn from(digest: [u8; 32]) -> Self {
        Self(digest)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    // Not aws-lc's generator, which takes tens of milliseconds to seed itself.
    getrandom::fill(&mut bytes).expect("the system has a random number generator");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(text: &str) -> Token {
        Token::from(&SecretString::from(text))
    }

    #[test]
    fn a_digest_is_sha_256_in_hex() {
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(token("abc").digest().to_string(), expected);
    }

    #[test]
    fn random_tokens_differ_and_are_not_printed() {
        for (make, length) in [(Token::random as fn() -> Token, 43), (Token::random_hex, 32)] {
            let token = make();
            assert_eq!(token.expose().len(), length);
            assert_ne!(token.digest(), make().digest());
            assert!(!format!("{token:?}").contains(token.expose()));
        }
    }

    #[test]
    fn length_is_counted_in_characters() {
        assert!(token(&"é".repeat(15)).check_length().is_err());
        assert!(token(&"a".repeat(16)).check_length().is_ok());
    }
}
