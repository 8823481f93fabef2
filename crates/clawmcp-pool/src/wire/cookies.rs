//! The cookies of one connection, by which a load balancer finds the node that has its session.

use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use chrono::DateTime;
use reqwest::header::{COOKIE, HeaderValue, SET_COOKIE};
use reqwest::{Request, Response, Url};
use url::Origin;

use crate::lock;

const MAX_COOKIES: usize = 32;
const MAX_COOKIE_BYTES: usize = 4096;
/// Shorter values would mask ordinary words.
const SHORTEST_SECRET: usize = 8;

/// They come from one origin and go to it alone, whatever their `Domain` says.
pub(super) struct Cookies {
    origin: Origin,
    /// The newest last.
    kept: Mutex<Vec<Cookie>>,
}

struct Cookie {
    name: String,
    value: String,
    /// It ends with a slash.
    directory: String,
    expires: Option<SystemTime>,
}

impl Cookies {
    pub(super) fn new(url: &Url) -> Self {
        Self { origin: url.origin(), kept: Mutex::default() }
    }

    pub(super) fn take_from(&self, response: &Response) {
        if response.url().origin() != self.origin {
            return;
        }
        let headers = response.headers().get_all(SET_COOKIE).iter();
        let mut kept = lock(&self.kept);
        for cookie in headers.filter_map(|header| Cookie::parse(header.to_str().ok()?)) {
            kept.retain(|old| (&old.name, &old.directory) != (&cookie.name, &cookie.directory));
            if kept.len() == MAX_COOKIES {
                kept.remove(0);
            }
            kept.push(cookie);
        }
    }

    /// They follow those of the entry's own `Cookie` header, and replace any of the same name.
    pub(super) fn add_to(&self, request: &mut Request) {
        let (kept, path) = (lock(&self.kept), format!("{}/", request.url().path()));
        let is_due = |cookie: &&Cookie| {
            path.starts_with(&cookie.directory)
                && cookie.expires.is_none_or(|at| at > SystemTime::now())
        };
        let due: Vec<_> = kept.iter().filter(is_due).collect();
        if due.is_empty() || request.url().origin() != self.origin {
            return;
        }
        let own = request.headers().get(COOKIE).and_then(|header| header.to_str().ok());
        let own = own.into_iter().flat_map(|header| header.split(';')).map(pair);
        let pairs: Vec<_> = own
            .filter(|(name, _)| !name.is_empty() && due.iter().all(|cookie| cookie.name != *name))
            .chain(due.iter().map(|cookie| (cookie.name.as_str(), cookie.value.as_str())))
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        if let Ok(mut header) = HeaderValue::try_from(pairs.join("; ")) {
            header.set_sensitive(true);
            request.headers_mut().insert(COOKIE, header);
        }
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let kept = lock(&self.kept);
        let values = kept.iter().map(|cookie| &cookie.value);
        values.filter(|value| value.len() >= SHORTEST_SECRET).cloned().collect()
    }
}

impl Cookie {
    fn parse(header: &str) -> Option<Self> {
        let mut pairs = header.split(';').map(pair);
        let (name, value) = pairs
            .next()
            .filter(|(name, _)| !name.is_empty() && header.len() <= MAX_COOKIE_BYTES)?;
        let attribute = |wanted: &str| {
            pairs.clone().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, text)| text)
        };
        let after = |start: SystemTime, seconds: i64| {
            start.checked_add(Duration::from_secs(seconds.try_into().unwrap_or(0)))
        };
        let expires = match attribute("max-age").and_then(|seconds| seconds.parse().ok()) {
            None => attribute("expires")
                .and_then(|date| DateTime::parse_from_rfc2822(&date.replace('-', " ")).ok())
                .and_then(|date| after(UNIX_EPOCH, date.timestamp())),
            Some(seconds) => after(SystemTime::now(), seconds),
        };
        let path = attribute("path").filter(|path| path.starts_with('/')).unwrap_or_default();
        let directory = format!("{}/", path.trim_end_matches('/'));
        Some(Self { name: name.to_owned(), value: value.to_owned(), directory, expires })
    }
}

fn pair(text: &str) -> (&str, &str) {
    text.split_once('=').map_or(("", ""), |(name, value)| (name.trim(), value.trim()))
}
