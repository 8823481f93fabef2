//! Dialling the Gateway and proving who we are.

use std::time::Duration;

use clawmcp_config::{Paths, redact};
use futures::SinkExt;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_tungstenite::Connector;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;

use crate::credentials::Credentials;
use crate::device::{Device, DeviceStore};
use crate::frame::{self, Frame, Socket};
use crate::media::MediaSource;
use crate::{Connection, Endpoint, Error, Event, Refusal, tls};

const OLDEST_PROTOCOL: u32 = 4;
/// It differs only in board widgets, which we do not use.
const NEWEST_PROTOCOL: u32 = 5;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_FRAME_BYTES: usize = 64 * 1024 * 1024;
/// Our client id and mode. The Gateway takes both from closed lists.
const CLIENT: &str = "cli";
const ROLE: &str = "operator";
/// Node's name for the platform, which is what the Gateway knows.
const PLATFORM: &str = match std::env::consts::OS.as_bytes() {
    b"macos" => "darwin",
    b"windows" => "win32",
    _ => std::env::consts::OS,
};

/// What a connection may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Read sessions and transcripts.
    Read,
    /// Send messages.
    Write,
    /// See and answer the approvals of sessions.
    Approvals,
    /// Everything, including changes to the config.
    Admin,
}

impl Scope {
    fn name(self) -> &'static str {
        match self {
            Self::Read => "operator.read",
            Self::Write => "operator.write",
            Self::Approvals => "operator.approvals",
            Self::Admin => "operator.admin",
        }
    }
}

/// A handshake that succeeded.
pub(crate) struct Accepted {
    pub(crate) hello: Value,
    pub(crate) challenged_at_ms: u64,
    /// The number of the last event so far. Each connection counts from 1.
    pub(crate) last_seq: u64,
    pub(crate) media: MediaSource,
}

/// Opens connections to one Gateway, as this installation's device, with fixed scopes.
#[derive(Clone, Debug)]
pub struct Client {
    endpoint: Endpoint,
    store: DeviceStore,
    scopes: Vec<Scope>,
    answers_approvals: bool,
    is_named: bool,
}

impl Client {
    /// Touches neither disk nor network. The first connection creates the device key under `paths`.
    pub fn new(endpoint: Endpoint, paths: &Paths, scopes: &[Scope]) -> Self {
        Self {
            endpoint,
            store: DeviceStore::new(paths.own_state_dir().join("gateway")),
            scopes: scopes.to_vec(),
            answers_approvals: scopes.contains(&Scope::Approvals),
            is_named: true,
        }
    }

    /// For one that only raises approvals. The Gateway would else count it as someone to ask.
    #[must_use]
    pub fn answering_no_approvals(self) -> Self {
        Self { answers_approvals: false, ..self }
    }

    /// For one that starts turns. The Gateway would else name a direct chat's session after us.
    #[must_use]
    pub fn unnamed(self) -> Self {
        Self { is_named: false, ..self }
    }

    /// Connects once, for requests only. For events and reconnection, use a [`crate::Supervisor`].
    pub async fn connect(&self) -> Result<Connection, Error> {
        Ok(self.connect_with_events().await?.0)
    }

    pub(crate) async fn connect_with_events(
        &self,
    ) -> Result<(Connection, mpsc::Receiver<Event>), Error> {
        let url = &self.endpoint.url;
        let device = self.store.device()?;
        let paired =
            self.store.token(url).map(|token| Credentials { token: Some(token), password: None });
        let (first, fallback) = match paired {
            Some(paired) if self.endpoint.credentials.is_empty() => (paired, None),
            // A host that has just refused our secret gets the device token only if we know who it is.
            paired => (
                self.endpoint.credentials.clone(),
                paired.filter(|_| self.endpoint.is_known_host()),
            ),
        };
        let (socket, accepted) = match (self.handshake(&device, &first).await, fallback) {
            (Err(Error::Unauthorized(refusal)), Some(paired))
                if refusal.details()["canRetryWithDeviceToken"] == true =>
            {
                let accepted = match self.handshake(&device, &paired).await {
                    // This says nothing of the device, so the next attempt may succeed.
                    Err(error @ Error::Unreachable { .. }) => return Err(error),
                    outcome => outcome.map_err(|_| Error::Unauthorized(refusal))?,
                };
                tracing::warn!(
                    "the Gateway rejected the shared secret, but accepted this paired device"
                );
                accepted
            }
            (result, _) => result?,
        };
        if let Some(token) = frame::text(&accepted.hello["auth"]["deviceToken"]) {
            self.store.save_token(url, token);
        }
        let (connection, events) = Connection::start(socket, accepted);
        tracing::debug!(
            "connected to {} (OpenClaw {})",
            self.endpoint,
            redact::printable(connection.server_version())
        );
        Ok((connection, events))
    }

    async fn handshake(
        &self,
        device: &Device,
        credentials: &Credentials,
    ) -> Result<(Socket, Accepted), Error> {
        let exchange = async {
            let mut socket = self.dial().await?;
            let (mut challenged_at_ms, mut last_seq) = (0, 0);
            loop {
                match Frame::read(&mut socket)
                    .await
                    .map_err(|reason| self.unreachable(&credentials.redact(&reason)))?
                {
                    Frame::Event { name, payload, .. } if name == "connect.challenge" => {
                        challenged_at_ms = payload["ts"].as_u64().unwrap_or_default();
                        let mut params =
                            connect_params(device, credentials, &self.scopes, &payload, PLATFORM);
                        if self.is_named {
                            params["client"]["displayName"] = "clawmcp".into();
                        }
                        params["caps"] =
                            self.answers_approvals.then_some("approvals").into_iter().collect();
                        let sent = socket.send(frame::request("connect", "connect", params)).await;
                        sent.map_err(|error| self.unreachable(&error.to_string()))?;
                    }
                    Frame::Event { seq, .. } => last_seq = seq.unwrap_or(last_seq),
                    Frame::Response { result: Ok(hello), .. } => {
                        let secret =
                            credentials.token.clone().or_else(|| credentials.password.clone());
                        let media = MediaSource { endpoint: self.endpoint.clone(), secret };
                        return Ok((socket, Accepted { hello, challenged_at_ms, last_seq, media }));
                    }
                    Frame::Response { result: Err(mut refusal), .. } => {
                        refusal.message = credentials.redact(&refusal.message);
                        return Err(self.explain(refusal));
                    }
                }
            }
        };
        tokio::time::timeout(HANDSHAKE_TIMEOUT, exchange)
            .await
            .map_err(|_| self.unreachable(&format!("no handshake within {HANDSHAKE_TIMEOUT:?}")))?
    }

    async fn dial(&self) -> Result<Socket, Error> {
        let limits = WebSocketConfig::default()
            .max_frame_size(Some(MAX_FRAME_BYTES))
            .max_message_size(Some(MAX_FRAME_BYTES));
        let connector = Connector::Rustls(tls::config(self.endpoint.pin).into());
        match tokio_tungstenite::connect_async_tls_with_config(
            self.endpoint.url.as_str(),
            Some(limits),
            true,
            Some(connector),
        )
        .await
        {
            Ok((socket, _)) => Ok(socket),
            Err(error) => Err(match tls::certificate_problem(&error) {
                Some(reason) => Error::Untrusted { url: self.endpoint.to_string(), reason },
                None => self.unreachable(&error.to_string()),
            }),
        }
    }

    fn unreachable(&self, reason: &str) -> Error {
        Error::Unreachable { url: self.endpoint.to_string(), reason: reason.to_owned() }
    }

    fn explain(&self, refusal: Refusal) -> Error {
        match refusal.code() {
            "PAIRING_REQUIRED" | "NOT_PAIRED" => {
                // The user will paste this into a shell.
                let id = frame::text(&refusal.details()["requestId"])
                    .filter(|id| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
                Error::PairingRequired { request_id: id.unwrap_or("--latest").to_owned() }
            }
            "PROTOCOL_MISMATCH" => Error::Incompatible(refusal),
            "UNAVAILABLE" | "AUTH_RATE_LIMITED" => self.unreachable(&refusal.to_string()),
            code if code.starts_with("AUTH_") => Error::Unauthorized(refusal),
            _ => Error::Refused { method: "connect".to_owned(), refusal },
        }
    }
}

fn connect_params(
    device: &Device,
    credentials: &Credentials,
    scopes: &[Scope],
    challenge: &Value,
    platform: &str,
) -> Value {
    let names: Vec<_> = scopes.iter().map(|scope| scope.name()).collect();
    let (id, signed_at) = (device.id(), &challenge["ts"]);
    let nonce = challenge["nonce"].as_str().unwrap_or_default();
    let token = credentials.token.as_ref().map_or("", ExposeSecret::expose_secret);
    let signed = format!(
        "v3|{id}|{CLIENT}|{CLIENT}|{ROLE}|{}|{signed_at}|{token}|{nonce}|{platform}|",
        names.join(",")
    );
    json!({
        "minProtocol": OLDEST_PROTOCOL,
        "maxProtocol": NEWEST_PROTOCOL,
        "client": {
            "id": CLIENT,
            "mode": CLIENT,
            "version": env!("CARGO_PKG_VERSION"),
            "platform": platform,
        },
        "role": ROLE,
        "scopes": names,
        "auth": credentials.to_auth(),
        "device": {
            "id": id,
            "publicKey": device.public_key(),
            "signature": device.sign(&signed),
            "signedAt": signed_at,
            "nonce": nonce,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_as_a_real_gateway_expects() {
        let credentials = Credentials {
            token: Some("example-token".into()),
            password: Some("not signed".into()),
        };
        let challenge =
            json!({"nonce": "917565a5-5c96-405b-b20b-95cea439c5ca", "ts": 1_798_219_751_310_u64});
        let scopes = [Scope::Read, Scope::Write, Scope::Approvals];
        let params =
            connect_params(&Device::from_seed([7; 32]), &credentials, &scopes, &challenge, "linux");
        assert_eq!(
            params["device"],
            json!({
                "id": "fe812c12f3ab4ce6ac5db69ac352f906cb1b11ef43fb33e252ef7ff552263889",
                "publicKey": "6kpsY-KcUgq-9VB7Ey7F-ZVHdq6-vnuSQh7qaRRG0iw",
                "signature": "i1KuwfjR9Cvc5gFxiemhzGYOesM56v8gowS2nLgTCT5zBN15xzuW1dLvgZYjR5fGWCjg4bz1itjkRGrSV8bjCA",
                "signedAt": challenge["ts"],
                "nonce": challenge["nonce"],
            })
        );
    }
}
