//! A scriptable stand-in for an OpenClaw Gateway, on a loopback port and a thread of its own.
//!
//! It is as strict as the real one where a client could go wrong: it verifies the device signature,
//! refuses unknown and `null` parameters, and sends events only to those who subscribed.

mod config;
mod handshake;
mod methods;
mod outbound;
mod socket;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub(crate) use handshake::sha256_hex;
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use world::World;

/// The shared token that the stand-in accepts.
pub const TOKEN: &str = "stand-in-token";
/// The shared password that it accepts.
pub const PASSWORD: &str = "stand-in-password";
/// The id of its pairing request.
pub const PAIRING_REQUEST: &str = "47a99707-38c1-4ddb-9fad-6f341c97380b";

/// The bytes of every photo, until [`Gateway::set_photo`].
pub const PHOTO: &[u8] = b"\x89PNG";

/// Who wrote a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// A user whom the Gateway counts as its owner.
    Owner,
    /// Any other user.
    Stranger,
    /// The Gateway's agent.
    Agent,
}

/// What to do with a request in place of answering it.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Answer with this `error` object.
    Refuse(Value),
    /// Never answer.
    Hang,
    /// Drop the connection.
    HangUp,
    /// Carry it out, then drop the connection.
    LoseAnswer,
    /// Restart without carrying it out.
    CrashBefore,
    /// Carry it out, then restart.
    CrashAfter,
}

/// A running stand-in. It stops when dropped, which must not happen inside an async task.
pub struct Gateway {
    world: Arc<Mutex<World>>,
    port: u16,
    certificate: Option<rcgen::Certificate>,
    _runtime: Runtime,
}

impl Gateway {
    /// Starts one on `ws://`.
    pub fn start() -> Self {
        Self::listen(None, None)
    }

    /// Starts one on `wss://`, with a self-signed certificate as the real one makes.
    pub fn start_tls() -> Self {
        let identity = rcgen::generate_simple_self_signed(
            ["openclaw-gateway", "127.0.0.1"].map(str::to_owned),
        )
        .expect("a certificate");
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .expect("a usable provider")
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key.into())
        .expect("a usable certificate");
        Self::listen(Some(Arc::new(config).into()), Some(identity.cert))
    }

    fn listen(tls: Option<TlsAcceptor>, certificate: Option<rcgen::Certificate>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a runtime");
        let listener =
            runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let port = listener.local_addr().expect("an address").port();
        let world = Arc::<Mutex<World>>::default();
        runtime.spawn(socket::accept(listener, tls, world.clone()));
        Self { world, port, certificate, _runtime: runtime }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        world::lock(&self.world)
    }

    pub(crate) fn has_session(&self, key: &str) -> bool {
        self.world().session(key).is_some()
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!(
            "{}://127.0.0.1:{}",
            if self.certificate.is_some() { "wss" } else { "ws" },
            self.port
        )
    }

    /// Its certificate as PEM.
    pub fn certificate_pem(&self) -> String {
        self.certificate.as_ref().expect("started with TLS").pem()
    }

    /// The SHA-256 of its certificate, in hex.
    pub fn fingerprint(&self) -> String {
        handshake::sha256_hex(self.certificate.as_ref().expect("started with TLS").der())
    }

    /// Adds the newest session. `route` is its `deliveryContext`, or `null` for one without a chat.
    pub fn add_session(&self, key: &str, route: Value) {
        self.world().add_session(key, route);
    }

    /// Takes a session off the list, without a word.
    pub fn remove_session(&self, key: &str) {
        self.world().sessions.retain(|row| row["key"] != key);
    }

    /// Gives a session another route, as when its owner writes from another channel.
    pub fn reroute(&self, key: &str, route: Value) {
        self.remove_session(key);
        self.add_session(key, route);
    }

    /// Adds a message to a session's transcript, announces it, and returns its id.
    pub fn say(&self, key: &str, author: Author, text: &str) -> String {
        self.world().append(key, author, text, &Value::Null)
    }

    /// Like [`Self::say`], with a photo.
    pub fn send_photo(&self, key: &str, author: Author, caption: &str) -> String {
        self.world().append(
            key,
            author,
            caption,
            &json!({"media": [{"contentType": "image/png", "kind": "image"}]}),
        )
    }

    /// Sets the bytes that are served for any photo.
    pub fn set_photo(&self, bytes: Vec<u8>) {
        self.world().photo = Some(bytes);
    }

    /// Starts a session's transcript afresh, as `/new` does.
    pub fn reset_transcript(&self, key: &str) {
        self.world().reset_transcript(key);
    }

    /// Leaves out the next event to each connection, as for a slow reader.
    pub fn skip_next_event(&self) {
        self.world().peers.values().for_each(|peer| peer.skips_next_event.set(true));
    }

    /// Raises an `exec` or `plugin` approval that takes `allow-once` or `deny`. An empty `key` is no session.
    pub fn raise_approval(&self, key: &str, kind: &str, id: &str, subject: &str) {
        self.world().raise_approval(key, kind, id, subject);
    }

    /// Lets an approval lapse.
    pub fn expire_approval(&self, id: &str) {
        self.world().settle_approval(id, "expired", &Value::Null);
    }

    /// Makes new devices wait for [`Self::approve_pairing`].
    pub fn require_pairing(&self) {
        self.world().requires_pairing = true;
    }

    /// Approves the device that last asked.
    pub fn approve_pairing(&self) {
        let mut world = self.world();
        let device = world.pairing_request.take().expect("a device has asked");
        world.paired.insert(device);
    }

    /// Drops every connection and turns new ones away. The port stays ours.
    pub fn stop(&self) {
        let mut world = self.world();
        world.is_down = true;
        world.peers.clear();
    }

    /// Takes connections again.
    pub fn resume(&self) {
        self.world().is_down = false;
    }

    /// Sets the time between ticks for later connections.
    pub fn set_tick_interval(&self, interval: Duration) {
        self.world().tick_interval = Some(interval);
    }

    /// Leaves the present connections open, and never sends on them again.
    pub fn fall_silent(&self) {
        self.world().peers.values_mut().for_each(|peer| peer.is_muted = true);
    }

    /// Sends a text frame, valid or not, to every connection.
    pub fn send_raw(&self, text: &str) {
        self.world().peers.values().for_each(|peer| peer.send(text));
    }

    /// Makes the next request for `method` fail, after those that are already due to.
    pub fn fail_next(&self, method: &str, fault: Fault) {
        self.world().faults.entry(method.to_owned()).or_default().push_back(fault);
    }

    /// The parameters of every request for `method` so far, `connect` included.
    pub fn requests(&self, method: &str) -> Vec<Value> {
        self.world()
            .requests
            .iter()
            .filter(|(name, _)| name == method)
            .map(|(_, params)| params.clone())
            .collect()
    }
}
