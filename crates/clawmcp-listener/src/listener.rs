//! The port, and the loop that accepts connections.

use std::convert::Infallible;
use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Bytes, Incoming};
use hyper::service::Service;
use hyper::{Request, Response};
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::connection::Connection;
use crate::platform;
use crate::queue::Queue;

/// The system holds this many connections for us, at no cost in descriptors.
const BACKLOG: u32 = 1024;
const MAX_WAITING: usize = 1024;
/// A new connection keeps its place this long, so that real clients in a burst are not closed.
const GRACE: Duration = Duration::from_millis(100);
/// For a connection's own task to close it.
const CLOSE_DELAY: Duration = Duration::from_millis(1);
/// In a drain, for a request that may be on its way over a connection that is already open.
const LAST_REQUEST_WAIT: Duration = Duration::from_secs(1);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// A bound port that serves HTTP, with or without TLS.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    pub(crate) limits: Limits,
}

pub(crate) struct Limits {
    /// For the TLS handshake and the head of the first request together.
    pub(crate) head_timeout: Duration,
    /// Between requests. Longer than most clients keep a connection, so that they close it first.
    pub(crate) idle_timeout: Duration,
    /// How many connections may wait for a first request, and how many for a later one. They are
    /// counted apart, so that silent ones push out no client that has shown itself.
    pub(crate) max_waiting: usize,
}

impl Listener {
    /// Takes the port.
    #[expect(clippy::unused_async, reason = "it needs a runtime, as `TcpListener::bind` does")]
    pub async fn bind(address: SocketAddr, tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        platform::allow_rebinding(&socket)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        let limits = Limits {
            head_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_mins(2),
            max_waiting: platform::descriptor_limit()
                .map_or(MAX_WAITING, |limit| (limit / 4).clamp(1, MAX_WAITING)),
        };
        Ok(Self { address: socket.local_addr()?, socket, tls: tls.map(Into::into), limits })
    }

    /// With the port that the system chose, if it was asked to.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where a program on this machine reaches it.
    pub fn local_origin(&self) -> String {
        let mut address = self.address;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }

    /// Serves a tower service, such as an axum `Router`, until the future is dropped. Requests that
    /// are open by then run to their end.
    pub async fn serve<S, B>(self, service: S)
    where
        S: tower_service::Service<Request<Incoming>, Response = Response<B>, Error = Infallible>,
        S: Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + Unpin + 'static,
        B::Error: Into<Box<dyn Error + Send + Sync>>,
    {
        self.serve_until(TowerToHyperService::new(service), std::future::pending()).await
    }

    /// Serves a tower service until `stop` is cancelled. Then it takes no more connections, and
    /// returns when those that it has taken are answered.
    pub async fn serve_and_drain<S, B>(self, service: S, stop: &CancellationToken)
    where
        S: tower_service::Service<Request<Incoming>, Response = Response<B>, Error = Infallible>,
        S: Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + Unpin + 'static,
        B::Error: Into<Box<dyn Error + Send + Sync>>,
    {
        let (service, connections) = (TowerToHyperService::new(service), TaskTracker::new());
        let start = |connection: Connection| {
            connections.spawn(connection.serve(service.clone()));
        };
        self.accept_until(stop, start).await;
        connections.close();
        connections.wait().await;
    }

    /// Serves a hyper service until `work` is done, and then lets the last responses go out.
    pub async fn serve_until<S, B, T>(self, service: S, work: impl Future<Output = T>) -> T
    where
        S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible>,
        S: Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + Unpin + 'static,
        B::Error: Into<Box<dyn Error + Send + Sync>>,
    {
        let connections = TaskTracker::new();
        let start = |connection: Connection| {
            connections.spawn(connection.serve(service.clone()));
        };
        let accepting = async {
            self.accept_until(&CancellationToken::new(), start).await;
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = accepting => never,
        };
        connections.close();
        let _ = tokio::time::timeout(STOP_TIMEOUT, connections.wait()).await;
        outcome
    }

    /// Ending or dropping the future frees the port, and closes the connections that wait.
    async fn accept_until(self, stop: &CancellationToken, start: impl Fn(Connection)) {
        let stopped = CancellationToken::new();
        let new = Queue::new(self.limits.head_timeout, stopped.clone());
        let idle = Queue::new(self.limits.idle_timeout, stopped.clone());
        let _stops = stopped.drop_guard();
        loop {
            let stream = tokio::select! {
                // What the system has already taken for us would be reset if the port were closed.
                biased;
                stream = self.accept([&new, &idle]) => stream,
                () = stop.cancelled() => break,
            };
            new.make_room(self.limits.max_waiting, GRACE).await;
            idle.make_room(self.limits.max_waiting, GRACE).await;
            start(Connection {
                stream,
                tls: self.tls.clone(),
                place: new.join(),
                idle: idle.clone(),
                stop: stop.clone(),
            });
        }
        drop(self);
        new.make_room(1, LAST_REQUEST_WAIT).await;
        idle.make_room(1, LAST_REQUEST_WAIT).await;
    }

    async fn accept(&self, queues: [&Queue; 2]) -> TcpStream {
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) => return stream,
                Err(error) if is_hang_up(&error) => {}
                // Most likely no descriptor is left, so give up those that are least used.
                Err(error) => {
                    tracing::debug!("cannot accept a connection on {}: {error}", self.address);
                    let has_freed_one = queues.iter().any(|queue| queue.end_oldest(GRACE));
                    tokio::time::sleep(if has_freed_one { CLOSE_DELAY } else { GRACE }).await;
                }
            }
        }
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset)
}
