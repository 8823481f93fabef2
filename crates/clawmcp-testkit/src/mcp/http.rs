//! The mock on a loopback port: streamable HTTP at `/mcp`, and legacy SSE at any other path.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::serve::Listener;
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::engine::{Engine, Output, Sink};
use super::{Mock, Received, Script};

/// A server on a thread of its own, so that blocking and async tests can both use it.
pub struct HttpMock {
    origin: String,
    transport: &'static str,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

type Interceptor = Box<dyn FnMut(&Received) -> Option<Reply> + Send>;

struct Shared {
    engine: Arc<Engine>,
    received: Mutex<Vec<Received>>,
    interceptor: Mutex<Option<Interceptor>>,
    /// By id, each with its standing stream once that is open.
    sessions: Mutex<HashMap<String, Option<Sink>>>,
}

/// An HTTP response.
#[must_use]
pub struct Reply(Response);

impl Reply {
    /// One with no body.
    pub fn status(status: u16) -> Self {
        Self(Response::builder().status(status).body(Body::empty()).unwrap())
    }

    /// Adds a header.
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().append(name, value.parse().unwrap());
        self
    }

    /// Sets the body and its type.
    pub fn body(mut self, content_type: &str, body: impl Into<Body>) -> Self {
        *self.0.body_mut() = body.into();
        self.header("content-type", content_type)
    }

    /// Sets a JSON body.
    pub fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }
}

impl HttpMock {
    /// Listens without TLS.
    pub fn start(script: Script) -> Self {
        Self::listen(script, None)
    }

    /// Listens with these TLS settings; see [`crate::tls::Authority::server_config`].
    pub fn start_tls(script: Script, tls: Arc<ServerConfig>) -> Self {
        Self::listen(script, Some(tls.into()))
    }

    fn listen(script: Script, tls: Option<TlsAcceptor>) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap()
        );
        let shared = Arc::new(Shared {
            engine: Engine::new(script),
            received: Mutex::default(),
            interceptor: Mutex::default(),
            sessions: Mutex::default(),
        });
        let router = axum::Router::new().fallback(handle).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener = TcpListener::from_std(listener).unwrap();
                match tls {
                    Some(tls) => {
                        tokio::spawn(axum::serve(TlsListener(listener, tls), router).into_future())
                    }
                    None => tokio::spawn(axum::serve(listener, router).into_future()),
                };
                let _ = stopped.await;
            });
        });
        Self { origin, transport: "streamable-http", shared, _stop: stop }
    }

    /// Makes its entry name the legacy transport.
    #[must_use]
    pub fn legacy(self) -> Self {
        Self { transport: "sse", ..self }
    }

    /// The address of `path` on this server.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// Shows each request to `interceptor` first, which may reply in the server's place.
    pub fn intercept(&self, interceptor: impl FnMut(&Received) -> Option<Reply> + Send + 'static) {
        *self.shared.interceptor.lock().unwrap() = Some(Box::new(interceptor));
    }

    /// Forgets every session and ends its standing stream, as a restart does.
    pub fn forget_sessions(&self) {
        self.shared.sessions.lock().unwrap().clear();
    }

    /// Sends a notification on each standing stream, and says how many there are.
    pub fn notify(&self, method: &str) -> usize {
        let message = || Output::Message(json!({"jsonrpc": "2.0", "method": method}));
        self.shared
            .sessions
            .lock()
            .unwrap()
            .values()
            .flatten()
            .filter(|sink| sink.send(message()).is_ok())
            .count()
    }
}

impl Mock for HttpMock {
    fn entry(&self) -> Value {
        json!({"url": self.url(if self.transport == "sse" { "/sse" } else { "/mcp" }), "transport": self.transport})
    }

    fn received(&self) -> Vec<Received> {
        self.shared.received.lock().unwrap().clone()
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let received = Received {
        message: serde_json::from_slice(&body).unwrap_or_default(),
        verb: head.method.to_string(),
        target: head.uri.to_string(),
        headers: head
            .headers
            .iter()
            .map(|(name, value)| {
                (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
            })
            .collect(),
        body: String::from_utf8_lossy(&body).into(),
    };
    shared.received.lock().unwrap().push(received.clone());
    let intercepted =
        shared.interceptor.lock().unwrap().as_mut().and_then(|interceptor| interceptor(&received));
    match intercepted {
        Some(reply) => reply.0,
        None if head.uri.path() == "/mcp" => shared.streamable(received).await.0,
        None => shared.legacy(received).0,
    }
}

impl Shared {
    fn new_session(&self, stream: Option<Sink>) -> String {
        let id = uuid::Uuid::new_v4().to_string();
        self.sessions.lock().unwrap().insert(id.clone(), stream);
        id
    }

    async fn streamable(&self, received: Received) -> Reply {
        let session = match received.header("mcp-session-id") {
            Some(id) if self.sessions.lock().unwrap().contains_key(id) => id.to_owned(),
            Some(_) => return Reply::status(404),
            None if received.is("initialize") => self.new_session(None),
            None => return Reply::status(if received.verb == "POST" { 400 } else { 405 }),
        };
        let (sink, mut outputs) = mpsc::unbounded_channel();
        match received.verb.as_str() {
            "GET" => {
                self.sessions.lock().unwrap().insert(session, Some(sink));
                return event_stream(outputs);
            }
            "DELETE" => {
                self.sessions.lock().unwrap().remove(&session);
                return Reply::status(200);
            }
            _ => self.engine.receive(received.message.clone(), sink),
        }
        if received.message["id"].is_null() || received.message["method"].is_null() {
            return Reply::status(202);
        }
        if !self.engine.script.plain_json {
            return event_stream(outputs).header("mcp-session-id", &session);
        }
        let mut reply = Reply::status(500);
        while let Some(output) = outputs.recv().await {
            if let Output::Message(message) = output {
                reply = Reply::status(200).json(&message).header("mcp-session-id", &session);
            }
        }
        reply
    }

    fn legacy(&self, received: Received) -> Reply {
        if received.verb == "GET" {
            let (sink, outputs) = mpsc::unbounded_channel();
            let id = self.new_session(Some(sink.clone()));
            let _ = sink.send(Output::Raw(format!("event: endpoint\ndata: /messages?id={id}\n\n")));
            return event_stream(outputs);
        }
        let Some(id) = received.target.strip_prefix("/messages?id=") else {
            return Reply::status(405);
        };
        let Some(Some(sink)) = self.sessions.lock().unwrap().get(id).cloned() else {
            return Reply::status(404);
        };
        self.engine.receive(received.message, sink);
        Reply::status(202)
    }
}

fn event_stream(outputs: mpsc::UnboundedReceiver<Output>) -> Reply {
    let events = futures::stream::unfold(outputs, async |mut outputs| {
        let text = match outputs.recv().await? {
            Output::Message(message) => format!("event: message\ndata: {message}\n\n"),
            Output::Raw(text) => text,
            Output::Stderr(_) | Output::Flood(..) | Output::Freeze => String::new(),
            Output::Exit(_) => return None,
        };
        Some((Ok::<_, Infallible>(text), outputs))
    });
    Reply::status(200).body("text/event-stream", Body::from_stream(events))
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, address) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
