//! One connection, from its TLS handshake to its close.

use std::convert::Infallible;
use std::error::Error;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::service::{Service, service_fn};
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::{Builder, UpgradeableConnection};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, watch};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::lasting::{self, Lasting, Lent};
use crate::open_request::OpenRequest;
use crate::queue::{Place, Queue};

/// For a slow client to read the end of a response, which may still be in hyper's buffer.
const FLUSH_TIMEOUT: Duration = Duration::from_mins(2);

type Stream = Either<TcpStream, Box<tokio_rustls::server::TlsStream<TcpStream>>>;

pub(crate) struct Connection {
    pub(crate) stream: TcpStream,
    pub(crate) tls: Option<TlsAcceptor>,
    /// Where it waits for its first request.
    pub(crate) place: Place,
    /// Where it waits for each later one.
    pub(crate) idle: Arc<Queue>,
    /// Once this is cancelled, its next response is its last.
    pub(crate) stop: CancellationToken,
}

impl Connection {
    pub(crate) fn serve<S, B>(self, service: S) -> impl Future<Output = ()> + Send
    where
        S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible> + Send,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + Unpin + 'static,
        B::Error: Into<Box<dyn Error + Send + Sync>>,
    {
        // Boxed, so that a lasting response does not keep the room that hyper's state has taken.
        let serving = Box::pin(self.serve_until_lasting(service));
        async {
            let Some((response, stream)) = serving.await else { return };
            Box::pin(lasting::write(response, stream)).await;
        }
    }

    async fn serve_until_lasting<S, B>(self, service: S) -> Option<(Response<B>, Stream)>
    where
        S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible>,
        S::Future: Send + 'static,
        B: Body<Data = Bytes> + Send + Unpin + 'static,
        B::Error: Into<Box<dyn Error + Send + Sync>>,
    {
        let Self { stream, tls, place, idle, stop } = self;
        // Without this, a stream's second event waits for the first one's acknowledgement.
        let _ = stream.set_nodelay(true);
        let stream = match tls {
            None => Either::Left(stream),
            Some(tls) => tokio::select! {
                handshake = tls.accept(stream) => match handshake {
                    Ok(stream) => Either::Right(Box::new(stream)),
                    Err(_) => return None,
                },
                () = place.lost() => return None,
            },
        };

        let ((stream, returned), (hand_over, mut handed_over)) =
            (Lent::new(stream), mpsc::channel(1));
        let (count, open_requests) = watch::channel(0);
        let counting = service_fn(move |request: Request<Incoming>| {
            let hand_over = (request.version() < Version::HTTP_2).then(|| hand_over.clone());
            let (open, response, stop) =
                (OpenRequest::new(&count), service.call(request), stop.clone());
            async move {
                let mut response = response.await?;
                if let Some(hand_over) =
                    hand_over.filter(|_| response.extensions().get::<Lasting>().is_some())
                {
                    let _ = hand_over.try_send(response);
                    return std::future::pending().await;
                }
                if stop.is_cancelled() && response.status() != StatusCode::SWITCHING_PROTOCOLS {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response.map(|body| open.until_end_of(body)))
            }
        });
        let builder = Builder::new(TokioExecutor::new());
        let http = builder.serve_connection_with_upgrades(TokioIo::new(stream), counting);
        let response = tokio::select! {
            () = attend(http, UpgradeableConnection::graceful_shutdown, open_requests, place, &idle) => return None,
            Some(response) = handed_over.recv() => response,
        };
        Some((response, returned.await.ok()?))
    }
}

/// Drives `http` for as long as it has an open request, or a place in a queue.
async fn attend<F: Future>(
    http: F,
    close_gently: impl Fn(Pin<&mut F>),
    mut open_requests: watch::Receiver<usize>,
    place: Place,
    idle: &Arc<Queue>,
) {
    let mut http = pin!(http);
    // Biased, so that a request that has already come wins over the loss of the place.
    tokio::select! {
        biased;
        _ = &mut http => return,
        _ = open_requests.changed() => drop(place),
        () = place.lost() => return,
    }
    let mut is_closing = false;
    loop {
        tokio::select! {
            biased;
            _ = &mut http => return,
            _ = open_requests.wait_for(|count| *count == 0) => {}
        }
        let place = (!is_closing).then(|| idle.join());
        let waited = async {
            match &place {
                Some(place) => place.lost().await,
                None => tokio::time::sleep(FLUSH_TIMEOUT).await,
            }
        };
        tokio::select! {
            biased;
            _ = &mut http => return,
            _ = open_requests.changed() => {}
            () = waited => {
                if is_closing {
                    return;
                }
                close_gently(http.as_mut());
                is_closing = true;
            }
        }
    }
}
