//! An identity provider's public keys, kept current as it rotates them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use clawmcp_config::Digest;
use clawmcp_config::common::is_loopback;
use clawmcp_credentials::{describe, plain_client_builder};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{DecodingKey, Header};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

use super::Person;
use crate::lock;

/// How soon a key that was withdrawn stops working.
const REFRESH_INTERVAL: Duration = Duration::from_mins(5);
/// However many tokens name unknown keys, the provider is asked no more often.
const FETCH_SPACING: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1024 * 1024;

pub(super) struct Keys {
    url: Url,
    set: Mutex<Arc<KeySet>>,
    last_fetch: tokio::sync::Mutex<Fetch>,
}

struct Fetch {
    began: Instant,
    has_succeeded: bool,
}

pub(super) struct KeySet {
    keys: Vec<(Option<String>, DecodingKey)>,
    /// The tokens that these keys have signed, which go with them.
    pub(super) verified: Mutex<HashMap<Digest, Person>>,
}

impl Keys {
    /// Also gives the issuer's name exactly as its tokens have it.
    pub(super) async fn discover(issuer: &Url) -> Result<(String, Arc<Self>), String> {
        let (origin, path) =
            (issuer.origin().ascii_serialization(), issuer.path().trim_end_matches('/'));
        let at = |url: String| Url::parse(&url).map_err(|error| error.to_string());
        let metadata =
            match fetch(&at(format!("{origin}{path}/.well-known/openid-configuration"))?).await {
                Ok(metadata) => metadata,
                Err(first) => {
                    fetch(&at(format!("{origin}/.well-known/oauth-authorization-server{path}"))?)
                        .await
                        .or(Err(first))?
                }
            };
        let name = metadata["issuer"].as_str().unwrap_or_default();
        let is_same =
            |it: Url| it.as_str().trim_end_matches('/') == issuer.as_str().trim_end_matches('/');
        if !Url::parse(name).is_ok_and(is_same) {
            return Err(format!("it calls itself `{name}`; give that as the issuer"));
        }
        let url = metadata["jwks_uri"].as_str().and_then(|url| Url::parse(url).ok());
        let url = url.ok_or("its metadata has no `jwks_uri`")?;
        let last_fetch = Fetch { began: Instant::now(), has_succeeded: true }.into();
        let set = Arc::new(KeySet::fetch(&url).await?).into();
        let this = Arc::new(Self { url, set, last_fetch });
        tokio::spawn(Self::keep_current(Arc::downgrade(&this)));
        Ok((name.to_owned(), this))
    }

    pub(super) fn current(&self) -> Arc<KeySet> {
        lock(&self.set).clone()
    }

    /// The keys by a fetch that begins after this call. `None` if that fails, and the old ones stay.
    pub(super) async fn refreshed(self: &Arc<Self>) -> Option<Arc<KeySet>> {
        let (this, asked_at) = (self.clone(), Instant::now());
        // A task, so that a client that hangs up spoils no fetch that others wait for.
        let refreshing = tokio::spawn(async move {
            let mut last = this.last_fetch.lock().await;
            if last.began < asked_at {
                sleep_until(last.began + FETCH_SPACING).await;
                let (began, outcome) = (Instant::now(), KeySet::fetch(&this.url).await);
                let had_succeeded = last.has_succeeded;
                *last = Fetch { began, has_succeeded: outcome.is_ok() };
                match outcome {
                    Ok(set) => *lock(&this.set) = set.into(),
                    Err(problem) if had_succeeded => {
                        tracing::warn!("keeping the identity provider's last keys: {problem}")
                    }
                    Err(_) => {}
                }
            }
            last.has_succeeded.then(|| this.current())
        });
        refreshing.await.ok()?
    }

    async fn keep_current(this: Weak<Self>) {
        loop {
            sleep(REFRESH_INTERVAL).await;
            let Some(this) = this.upgrade() else { return };
            this.refreshed().await;
        }
    }
}

impl KeySet {
    async fn fetch(url: &Url) -> Result<Self, String> {
        // A symmetric key in a public set would let anyone sign.
        let is_for_signatures = |key: &&Value| key["kty"] != "oct" && key["use"] != "enc";
        let read = |key: &Value| {
            let key = Jwk::deserialize(key).ok()?;
            Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
        };
        let document = fetch(url).await?;
        let listed = document["keys"].as_array().into_iter().flatten();
        let keys: Vec<_> = listed.filter(is_for_signatures).filter_map(read).collect();
        if keys.is_empty() {
            return Err(format!("{url} has no RSA, EC or Ed25519 key for signatures"));
        }
        Ok(Self { keys, verified: Mutex::default() })
    }

    /// A token need not say which key has signed it.
    pub(super) fn knows(&self, id: Option<&str>) -> bool {
        id.is_none() || self.keys.iter().any(|(own, _)| own.as_deref() == id)
    }

    pub(super) fn fitting(&self, header: &Header) -> impl Iterator<Item = &DecodingKey> {
        let fitting = self.keys.iter().filter(|(id, key)| {
            (header.kid.is_none() || *id == header.kid)
                && key.family().algorithms().contains(&header.alg)
        });
        fitting.map(|(_, key)| key)
    }
}

async fn fetch(url: &Url) -> Result<Value, String> {
    if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(url)) {
        return Err(format!("{url} must be https://, or else on loopback"));
    }
    let failed = |error| format!("could not fetch {url}: {}", describe(error));
    let builder = plain_client_builder(url).redirect(reqwest::redirect::Policy::none());
    let client = builder.timeout(FETCH_TIMEOUT).build().map_err(failed)?;
    let (mut response, mut body) =
        (client.get(url.clone()).send().await.map_err(failed)?, Vec::new());
    if !response.status().is_success() {
        return Err(format!("{url} answers {}", response.status()));
    }
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return Err(format!("{url} is larger than the limit of 1 MiB"));
        }
    }
    serde_json::from_slice(&body).map_err(|_| format!("{url} is not JSON"))
}
