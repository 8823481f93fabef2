//! The bytes of an attachment, which the Gateway serves over HTTP on its own port.

use std::time::Duration;

use reqwest::redirect::Policy;
use secrecy::{ExposeSecret, SecretString};

use crate::{Connection, Endpoint, Error, tls};

/// Where the images are that the agent has sent to a chat of the Gateway's own.
const OUTGOING: &str = "/api/chat/media/outgoing/";
const TIMEOUT: Duration = Duration::from_mins(1);

/// Where to download from, with the secret that the handshake accepted.
#[derive(Debug)]
pub(crate) struct MediaSource {
    pub(crate) endpoint: Endpoint,
    pub(crate) secret: Option<SecretString>,
}

impl MediaSource {
    fn request(&self, key: &str, source: &str) -> reqwest::Result<reqwest::RequestBuilder> {
        let mut url = self.endpoint.url.clone();
        let is_encrypted = url.scheme() == "wss";
        // It cannot fail between these four schemes.
        let _ = url.set_scheme(if is_encrypted { "https" } else { "http" });
        let base = self.endpoint.base_path.as_deref().unwrap_or(url.path()).trim_end_matches('/');
        let is_step = |step: &str| !step.replace("%2e", ".").replace("%2E", ".").starts_with('.');
        if source.starts_with(OUTGOING)
            && source.split(['/', '\\']).all(is_step)
            && !source.contains(char::is_control)
        {
            url.set_path(&format!("{base}{source}"));
        } else {
            url.set_path(&format!("{base}/__openclaw__/assistant-media"));
            url.query_pairs_mut().append_pair("source", source).append_pair("sessionKey", key);
        }
        // The secret goes where the socket went, and nowhere else.
        let client =
            reqwest::Client::builder().no_proxy().redirect(Policy::none()).timeout(TIMEOUT);
        let client = client.tls_backend_preconfigured(tls::config(self.endpoint.pin));
        let request = client.build()?.get(url);
        Ok(match &self.secret {
            Some(secret) => request.bearer_auth(secret.expose_secret()),
            None => request,
        })
    }
}

impl Connection {
    /// Downloads up to `limit` bytes of media. `source` is its `url` in the session's transcript.
    pub async fn media(&self, key: &str, source: &str, limit: usize) -> Result<Vec<u8>, Error> {
        let failed = |error: reqwest::Error| Error::Download(error.without_url().to_string());
        let request = self.media_source().request(key, source).map_err(failed)?;
        let mut response = request.send().await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(Error::Download(format!("it answered {}", response.status())));
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if bytes.len() + chunk.len() > limit {
                return Err(Error::Download(format!("it is over the limit of {limit} bytes")));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}
