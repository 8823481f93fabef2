//! An HTTP response that the protocol does not call for, and its likely cause.

use std::time::Duration;

use bytes::Bytes;
use clawmcp_config::redact::{self, Redactor};
use reqwest::header::{CONTENT_ENCODING, LOCATION};
use reqwest::{Response, StatusCode};
use serde_json::Value;

use super::http::{body, media_type};
use crate::error::shortened;
use crate::rpc::Json;
use crate::{Error, ErrorKind, RpcError};

const MAX_BODY_BYTES: usize = 64 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(2);
const BEHIND_SIGN_IN: &str =
    "if a proxy in front of it wants a sign-in, put that proxy's token in `headers`";
/// The errors of a server's transport. Any other code is about the request itself.
const TRANSPORT_CODES: [i32; 3] = [-32001, -32000, -32600];
/// How a transport's message about its session begins, in lower case.
const LOST_SESSION: [&str; 9] = [
    "invalid or expired session",
    "invalid session",
    "no valid session",
    "server not initialized",
    "session expired",
    "session has expired",
    "session not found",
    "session terminated",
    "unknown session",
];
/// A longer answer is not read a second time in search of those words.
const MAX_LOST_SESSION_BYTES: usize = 1024;

/// The parts of an unwanted response that explain it.
pub(super) struct Failure {
    pub(super) status: StatusCode,
    pub(super) body: Bytes,
    media_type: String,
    location: Option<String>,
    /// Present only if the body was not decoded.
    encoding: Option<String>,
}

impl Failure {
    /// What the response's head says, without its body.
    pub(super) fn of(response: &Response) -> Self {
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        Self {
            status: response.status(),
            body: Bytes::new(),
            media_type: media_type(response),
            location: header(LOCATION),
            encoding: header(CONTENT_ENCODING).filter(|encoding| encoding != "identity"),
        }
    }

    pub(super) async fn read(response: Response) -> Self {
        let head = Self::of(&response);
        let body = tokio::time::timeout(BODY_TIMEOUT, body(response, MAX_BODY_BYTES)).await;
        Self { body: body.ok().and_then(Result::ok).unwrap_or_default(), ..head }
    }

    /// Whether it says that the session is unknown. The specification's way is 404.
    pub(super) fn blames_session(&self) -> bool {
        match self.status.as_u16() {
            404 | 410 => true,
            // These are about a session that is there.
            408 | 409 | 413 | 429 => false,
            _ => self.media_type != "text/html" && self.says_any(&["session", "initiali"]),
        }
    }

    /// Whether a request may have been refused for its session, in whatever words.
    pub(super) fn may_blame_session(&self) -> bool {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let code = &body["error"]["code"];
        let is_vague = !code.is_i64() || TRANSPORT_CODES.iter().any(|known| *code == *known);
        self.blames_session() || (matches!(self.status.as_u16(), 400 | 412 | 422) && is_vague)
    }

    /// The kind of failure, and what to say of it after its status and URL.
    pub(super) fn explain(&self, uses_oauth: bool, redactor: &Redactor) -> (ErrorKind, String) {
        let is_page = self.media_type == "text/html";
        if matches!(self.status.as_u16(), 401 | 403) && !uses_oauth {
            let advice = "check its credentials, or for OAuth give `add` or `configure` the flag `--auth oauth`";
            let proxy = if is_page { format!("; {BEHIND_SIGN_IN}") } else { String::new() };
            return (ErrorKind::Unauthorized, format!("({advice}{proxy})"));
        }
        let advice = self.advice().map(|advice| format!("({advice})"));
        let words = redactor.apply(&String::from_utf8_lossy(&self.body));
        let is_worth_quoting = !is_page && self.status.as_u16() >= 400 && !words.trim().is_empty();
        let words = is_worth_quoting.then(|| format!("saying: {}", shortened(words.trim(), 300)));
        (ErrorKind::Protocol, advice.into_iter().chain(words).collect::<Vec<_>>().join(" "))
    }

    fn advice(&self) -> Option<String> {
        let advice = match (self.status.as_u16(), &self.location, &self.encoding) {
            (300..400, Some(location), _) => &format!(
                "the redirect to {} is not followed: put the final address in `url`, or {BEHIND_SIGN_IN}",
                redact::url(location)
            ),
            (200..300, _, Some(encoding)) => &format!(
                "it is compressed with {}, and we read gzip, deflate and br",
                shortened(encoding, 40)
            ),
            (200..300, ..) => match self.media_type.as_str() {
                "text/html" => {
                    &format!("text/html is not MCP: check the path in `url`, or {BEHIND_SIGN_IN}")
                }
                "" => "an answer with no content type is not MCP: check the path in `url`",
                other => &format!("this {other} is not MCP: check the path in `url`"),
            },
            (400, ..) if self.says_any(&["https port", "https server", "ssl-enabled"]) => {
                "that port wants https://"
            }
            (404, ..) => "check the path in `url`, which often ends in /mcp or /sse",
            (405 | 406 | 415, ..) => {
                "check the path in `url`, and whether `transport` should be `streamable-http` or `sse`"
            }
            (407, ..) => {
                "the proxy wants a sign-in: put USER:PASSWORD@ before its host in the variable that names it"
            }
            (502 | 504, ..) => "a proxy could not reach the server: check that it is running",
            (511, ..) => "this network wants a sign-in: open a browser",
            _ => return None,
        };
        Some(advice.to_owned())
    }

    fn says_any(&self, words: &[&str]) -> bool {
        let body = String::from_utf8_lossy(&self.body).to_lowercase();
        words.iter().any(|word| body.contains(word))
    }
}

/// Whether a message that came with a success status says that the session is unknown.
///
/// This is stricter than [`Failure::blames_session`], because a tool may speak of sessions of its
/// own, such as a browser's, and a new session would cost the server its state.
pub(super) fn reports_lost_session(message: &Bytes) -> bool {
    if message.len() > MAX_LOST_SESSION_BYTES {
        return false;
    }
    let Some(error) = Json::read(message.clone()).and_then(|it| it.get("error")) else {
        return false;
    };
    let error = RpcError::read(&error);
    let words = error.message.to_lowercase();
    let words = words.trim_start_matches("bad request: ");
    TRANSPORT_CODES.contains(&error.code)
        && (words.contains("mcp-session-id") || LOST_SESSION.iter().any(|it| words.starts_with(it)))
}

pub(super) fn session_lost() -> Error {
    let message = "the server no longer knows this session; the next request starts a new one";
    Error::new(ErrorKind::Closed, message)
}
