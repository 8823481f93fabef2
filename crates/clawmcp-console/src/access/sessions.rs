//! Signed-in browsers. They are kept in memory, so a restart signs everyone out.

use std::sync::Mutex;

use axum::http::header::{COOKIE, SEC_WEBSOCKET_PROTOCOL};
use axum::http::{HeaderMap, HeaderName};
use clawmcp_config::{Digest, Token};
use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use crate::lock;

const PAGE_SECRET_HEADER: HeaderName = HeaderName::from_static("clawmcp-page-secret");
const PAGE_SECRET_PROTOCOL: &str = "page-secret.";
const MAX_SESSIONS: usize = 256;
const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

pub(super) struct Sessions {
    /// Holds the port, so that two consoles on one host do not sign each other out.
    cookie_name: String,
    is_https: bool,
    /// By the digest of the cookie's value, oldest first.
    open: Mutex<IndexMap<Digest, Session>>,
}

#[derive(Clone)]
pub(super) struct Session {
    pub(super) page_secret_digest: Digest,
    pub(super) ended: CancellationToken,
}

impl Sessions {
    pub(super) fn new(port: u16, is_https: bool) -> Self {
        Self { cookie_name: format!("clawmcp-{port}"), is_https, open: Mutex::default() }
    }

    /// A new session's `Set-Cookie` value and page secret.
    pub(super) fn begin(&self) -> (String, Token) {
        let (cookie, page_secret) = (Token::random(), Token::random());
        let session =
            Session { page_secret_digest: page_secret.digest(), ended: CancellationToken::new() };
        let mut open = lock(&self.open);
        open.retain(|_, session| !session.ended.is_cancelled());
        if open.len() == MAX_SESSIONS
            && let Some((_, oldest)) = open.shift_remove_index(0)
        {
            oldest.ended.cancel();
        }
        open.insert(cookie.digest(), session);
        (self.set_cookie(cookie.expose(), COOKIE_SECONDS), page_secret)
    }

    /// The `Set-Cookie` value that removes the cookie.
    pub(super) fn expired_cookie(&self) -> String {
        self.set_cookie("", 0)
    }

    pub(super) fn find(&self, headers: &HeaderMap) -> Option<Session> {
        let open = lock(&self.open);
        items(headers, COOKIE, b';')
            .filter_map(|pair| pair.strip_prefix(self.cookie_name.as_bytes())?.strip_prefix(b"="))
            .filter_map(|value| open.get(&Digest::of(value)))
            .find(|session| !session.ended.is_cancelled())
            .cloned()
    }

    /// `Lax`, so that a link to the console works from another site. No `GET` changes anything.
    fn set_cookie(&self, value: &str, seconds: u32) -> String {
        let (name, secure) = (&self.cookie_name, if self.is_https { "; Secure" } else { "" });
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }
}

impl Session {
    pub(super) fn has_page_secret(&self, headers: &HeaderMap) -> bool {
        // A page can set no header on a WebSocket but this one.
        let offered = items(headers, SEC_WEBSOCKET_PROTOCOL, b',')
            .filter_map(|protocol| protocol.strip_prefix(PAGE_SECRET_PROTOCOL.as_bytes()));
        items(headers, PAGE_SECRET_HEADER, b',')
            .chain(offered)
            .any(|given| Digest::of(given) == self.page_secret_digest)
    }
}

/// As bytes, since other programs on this host may have set cookies that are not ASCII.
fn items(headers: &HeaderMap, name: HeaderName, separator: u8) -> impl Iterator<Item = &[u8]> {
    let values = headers.get_all(name).into_iter();
    values
        .flat_map(move |value| value.as_bytes().split(move |byte| *byte == separator))
        .map(<[u8]>::trim_ascii)
}
