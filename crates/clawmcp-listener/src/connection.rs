//! One connection, from its TLS handshake to its close.

use std::convert::Infallible;
use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::service::{Service, service_fn};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::open_request::OpenRequest;
use crate::queue::{Place, Queue};

/// For a slow client to read the end of a response, which may still be in hyper's buffer.
const FLUSH_TIMEOUT: Duration = Duration::from_mins(2);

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
    pub(crate) async fn serve<S, B>(self, service: S)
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
                    Ok(stream) => Either::Right(stream),
                    Err(_) => return,
                },
                () = place.lost() => return,
            },
        };

        let (count, mut open_requests) = watch::channel(0);
        let counting = service_fn(move |request| {
            let (open, response) = (OpenRequest::new(&count), service.call(request));
            let stop = stop.clone();
            async move {
                let mut response = response.await?;
                if stop.is_cancelled() && response.status() != StatusCode::SWITCHING_PROTOCOLS {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response.map(|body| open.until_end_of(body)))
            }
        });
        let builder = Builder::new(TokioExecutor::new());
        let mut http = pin!(builder.serve_connection_with_upgrades(TokioIo::new(stream), counting));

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
                    http.as_mut().graceful_shutdown();
                    is_closing = true;
                }
            }
        }
    }
}
