use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Router};
use futures::future::join_all;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{interval, timeout};
use tokio_rustls::TlsConnector;

use crate::listener::Limits;
use crate::{Lasting, Listener};

const SHORT: Duration = Duration::from_millis(500);
const NEVER: Duration = Duration::from_hours(1);
const TEST_TIMEOUT: Duration = Duration::from_secs(20);
const LARGE_BYTES: usize = 32 << 20;
const FOUR_PLACES: Limits = Limits { head_timeout: NEVER, idle_timeout: NEVER, max_waiting: 4 };
const SHORT_WAITS: Limits = Limits { head_timeout: SHORT, idle_timeout: SHORT, max_waiting: 64 };

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

struct Site {
    address: SocketAddr,
    /// Sends an event on `/stream`.
    event: Arc<Notify>,
}

impl Site {
    async fn start(limits: Limits, tls: Option<ServerConfig>) -> Self {
        let event = Arc::new(Notify::new());
        let source = event.clone();
        let events = async move || {
            Body::from_stream(futures::stream::unfold(source, async |source| {
                source.notified().await;
                Some((std::io::Result::Ok("event"), source))
            }))
        };
        let router = Router::new()
            .route("/", get(async || "hello"))
            .route("/large", get(async || vec![b'x'; LARGE_BYTES]))
            .route("/stream", get(events.clone()))
            .route("/lasting", get(async || (Extension(Lasting), events().await)))
            .route("/echo", get(upgrade_to_echo));
        let mut listener = bind(tls).await;
        listener.limits = limits;
        let address = listener.address();
        tokio::spawn(listener.serve(router));
        Self { address, event }
    }

    async fn connect(&self) -> TcpStream {
        TcpStream::connect(self.address).await.unwrap()
    }

    /// A connection that has had its answer up to `expected`.
    async fn client(&self, path: &str, expected: &str) -> TcpStream {
        let mut stream = self.connect().await;
        ask(&mut stream, path, expected).await;
        stream
    }
}

async fn bind(tls: Option<ServerConfig>) -> Listener {
    Listener::bind((Ipv4Addr::LOCALHOST, 0).into(), tls.map(Arc::new)).await.unwrap()
}

async fn upgrade_to_echo(request: Request) -> StatusCode {
    tokio::spawn(async {
        let upgraded = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
        let (mut input, mut output) = tokio::io::split(upgraded);
        tokio::io::copy(&mut input, &mut output).await
    });
    StatusCode::SWITCHING_PROTOCOLS
}

async fn ask(stream: &mut impl Stream, path: &str, expected: &str) {
    let upgrade = if path == "/echo" { "Connection: upgrade\r\nUpgrade: echo\r\n" } else { "" };
    let head = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{upgrade}\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    assert_reads(stream, expected).await;
}

async fn assert_reads(stream: &mut impl Stream, expected: &str) {
    let mut read = Vec::new();
    while !read.ends_with(expected.as_bytes()) {
        let byte = timeout(TEST_TIMEOUT, stream.read_u8()).await.expect("the answer is late");
        read.push(byte.expect("the connection was closed"));
    }
}

async fn is_closed(stream: &mut (impl AsyncRead + Unpin)) -> bool {
    matches!(timeout(TEST_TIMEOUT, stream.read_u8()).await, Ok(Err(_)))
}

#[tokio::test]
async fn a_lasting_response_may_follow_another_and_is_dropped_when_its_client_goes() {
    let site = Site::start(SHORT_WAITS, None).await;
    let mut stream = site.client("/", "hello").await;
    let holders = Arc::strong_count(&site.event);
    ask(&mut stream, "/lasting", "connection: close\r\n\r\n").await;
    for _ in 0..2 {
        site.event.notify_one();
        assert_reads(&mut stream, "event").await;
    }
    drop(stream);
    let dropped = async {
        while Arc::strong_count(&site.event) > holders {
            tokio::task::yield_now().await;
        }
    };
    timeout(TEST_TIMEOUT, dropped).await.unwrap();
}

#[tokio::test]
async fn a_silent_a_trickling_and_an_idle_connection_time_out() {
    let site = Site::start(SHORT_WAITS, None).await;
    let (mut silent, mut idle) = (site.connect().await, site.client("/", "hello").await);
    let (mut trickling, mut output) = site.connect().await.into_split();
    output.write_all(b"GET / HTTP/1.1\r\nX-Slow: ").await.unwrap();
    tokio::spawn(async move {
        let mut pace = interval(SHORT / 10);
        while output.write_all(b"x").await.is_ok() {
            pace.tick().await;
        }
    });
    assert!(is_closed(&mut silent).await);
    assert!(is_closed(&mut trickling).await);
    assert!(is_closed(&mut idle).await);
}

#[tokio::test]
async fn a_stream_an_upgrade_and_a_slowly_read_answer_outlast_the_timeouts() {
    let site = Site::start(SHORT_WAITS, None).await;
    let mut stream = site.client("/stream", "\r\n\r\n").await;
    let mut upgraded = site.client("/echo", "\r\n\r\n").await;
    let mut slow = site.client("/large", "\r\n\r\n").await;
    // Both timeouts have passed for the others once they have for a later connection.
    assert!(is_closed(&mut site.client("/", "hello").await).await);

    site.event.notify_one();
    assert_reads(&mut stream, "event").await;
    upgraded.write_all(b"ping").await.unwrap();
    assert_reads(&mut upgraded, "ping").await;
    assert_eq!(slow.read_to_end(&mut Vec::new()).await.unwrap(), LARGE_BYTES);
}

#[tokio::test]
async fn silent_connections_push_out_only_the_oldest_of_their_kind() {
    let site = Site::start(FOUR_PLACES, None).await;
    let mut known = site.client("/", "hello").await;
    let mut silent = Vec::new();
    for _ in 0..12 {
        silent.push(site.connect().await);
    }
    site.client("/", "hello").await;
    for stream in &mut silent[..9] {
        assert!(is_closed(stream).await);
    }
    for stream in silent[9..].iter_mut().chain([&mut known]) {
        ask(stream, "/", "hello").await;
    }
}

#[tokio::test]
async fn the_oldest_idle_connections_make_room() {
    let site = Site::start(FOUR_PLACES, None).await;
    let mut idle = Vec::new();
    for _ in 0..8 {
        idle.push(site.client("/", "hello").await);
    }
    for stream in &mut idle[..4] {
        assert!(is_closed(stream).await);
    }
    for stream in &mut idle[4..] {
        ask(stream, "/", "hello").await;
    }
}

#[tokio::test]
async fn a_burst_of_real_clients_is_served_whole() {
    let site = Site::start(FOUR_PLACES, None).await;
    let streams = join_all((0..40).map(|_| site.client("/stream", "\r\n\r\n"))).await;
    site.event.notify_waiters();
    for mut stream in streams {
        assert_reads(&mut stream, "event").await;
    }
}

#[tokio::test]
async fn tls_serves_and_upgrades_and_a_handshake_times_out() {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let server = ServerConfig::builder_with_provider(provider.clone());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = server.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    let client =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let client = client.unwrap().with_root_certificates(roots).with_no_client_auth();

    let site = Site::start(Limits { head_timeout: SHORT * 4, ..FOUR_PLACES }, Some(server)).await;
    let mut silent = site.connect().await;
    let (connector, name) = (TlsConnector::from(Arc::new(client)), "localhost".try_into().unwrap());
    let mut stream = connector.connect(name, site.connect().await).await.unwrap();
    ask(&mut stream, "/", "hello").await;
    ask(&mut stream, "/echo", "\r\n\r\n").await;
    assert!(is_closed(&mut silent).await);
    stream.write_all(b"ping").await.unwrap();
    assert_reads(&mut stream, "ping").await;
}

#[tokio::test]
async fn the_last_answer_goes_out_before_serving_ends() {
    let (listener, done) = (bind(None).await, Arc::new(Notify::new()));
    let (address, finish) = (listener.address(), done.clone());
    let last = async move || {
        finish.notify_one();
        vec![b'x'; LARGE_BYTES]
    };
    let service = TowerToHyperService::new(Router::new().route("/", get(last)));
    let serving = tokio::spawn(listener.serve_until(service, done.notified_owned()));

    let mut silent = TcpStream::connect(address).await.unwrap();
    let mut stream = TcpStream::connect(address).await.unwrap();
    ask(&mut stream, "/", "\r\n\r\n").await;
    assert!(is_closed(&mut silent).await);
    assert!(!serving.is_finished());
    assert_eq!(stream.read_to_end(&mut Vec::new()).await.unwrap(), LARGE_BYTES);
    serving.await.unwrap();
}
