//! A stand-in identity provider, which publishes keys and signs whatever it is told to.

use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::mcp::{HttpMock, Mock, Reply, Script};

/// An ES256 key.
pub struct SigningKey {
    id: String,
    pair: EcdsaKeyPair,
}

/// Its metadata and its keys, on loopback.
pub struct Provider {
    server: HttpMock,
    /// `None` while it is down.
    published: Arc<Mutex<Option<Vec<Value>>>>,
}

impl SigningKey {
    /// A new one, with this `kid`.
    pub fn new(id: &str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self { id: id.to_owned(), pair }
    }

    /// A JWT with these claims.
    pub fn sign(&self, claims: &Value) -> String {
        let text = unsigned(&json!({"alg": "ES256", "typ": "at+jwt", "kid": self.id}), claims);
        let signature = self.pair.sign(&SystemRandom::new(), text.as_bytes()).unwrap();
        format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    fn jwk(&self) -> Value {
        let (x, y) = self.pair.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|half| BASE64_URL_SAFE_NO_PAD.encode(half));
        json!({"kty": "EC", "crv": "P-256", "use": "sig", "kid": self.id, "x": x, "y": y})
    }
}

impl Provider {
    /// With these keys.
    pub fn start(keys: &[&SigningKey]) -> Self {
        let this = Self { server: HttpMock::start(Script::default()), published: Arc::default() };
        let metadata = json!({"issuer": this.issuer(), "jwks_uri": this.server.url("/keys")});
        let published = this.published.clone();
        this.server.intercept(move |request| {
            Some(match (&*request.target, &*published.lock().unwrap()) {
                (_, None) => Reply::status(503),
                ("/realm/.well-known/openid-configuration", _) => {
                    Reply::status(200).json(&metadata)
                }
                ("/keys", Some(keys)) => Reply::status(200).json(&json!({"keys": keys})),
                _ => Reply::status(404),
            })
        });
        this.publish(Some(keys));
        this
    }

    /// What it calls itself.
    pub fn issuer(&self) -> String {
        self.server.url("/realm")
    }

    /// In place of the keys before. With `None` it fails every request.
    pub fn publish(&self, keys: Option<&[&SigningKey]>) {
        // Real sets hold keys of kinds that a reader does not know.
        let strange = json!({"kty": "future", "kid": "strange"});
        let listed =
            |keys: &[&SigningKey]| keys.iter().map(|it| it.jwk()).chain([strange]).collect();
        *self.published.lock().unwrap() = keys.map(listed);
    }

    /// How often its keys have been asked for.
    pub fn fetches(&self) -> usize {
        self.server.received().iter().filter(|request| request.target == "/keys").count()
    }

    /// Those of a token for `audience` that is good for an hour, with the members of `more`.
    pub fn claims(&self, audience: &str, more: &Value) -> Value {
        let mut claims =
            json!({"iss": self.issuer(), "aud": audience, "sub": "ann", "exp": now() + 3600});
        let members = claims.as_object_mut().unwrap();
        members.extend(more.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        claims
    }
}

/// A JWT up to its signature.
pub fn unsigned(header: &Value, claims: &Value) -> String {
    [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}

/// In seconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}
