//! A response that is open for hours and says almost nothing.
//!
//! hyper keeps over 16 KiB of buffers for each HTTP/1 connection. So such a response takes its socket
//! back from hyper, and is written here. It is the connection's last, and ends with it.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::Response;
use hyper::body::{Body, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::oneshot;

/// As an extension of a response, it marks one that costs little memory however long it lasts.
#[derive(Clone)]
pub struct Lasting;

/// A stream that goes back to its owner when it is dropped.
pub(crate) struct Lent<S>(Option<(S, oneshot::Sender<S>)>);

/// Until its body ends or its client hangs up.
pub(crate) async fn write<B: Body<Data = Bytes> + Unpin>(
    response: Response<B>,
    stream: impl AsyncRead + AsyncWrite,
) {
    let ((mut input, mut output), mut byte) = (tokio::io::split(stream), [0]);
    let mut head = format!("HTTP/1.1 {}\r\nconnection: close\r\n", response.status()).into_bytes();
    for (name, value) in response.headers() {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    let mut body = response.into_body();
    let writing = async {
        let mut next = Some(Bytes::from(head));
        while let Some(bytes) = next {
            output.write_all(&bytes).await?;
            output.flush().await?;
            drop(bytes);
            let frame = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await;
            next = frame.and_then(|frame| frame.ok()?.into_data().ok());
        }
        output.shutdown().await
    };
    tokio::select! {
        _ = writing => {}
        _ = input.read(&mut byte) => {}
    }
}

impl<S: Unpin> Lent<S> {
    pub(crate) fn new(stream: S) -> (Self, oneshot::Receiver<S>) {
        let (back, returned) = oneshot::channel();
        (Self(Some((stream, back))), returned)
    }

    fn stream(self: Pin<&mut Self>) -> Pin<&mut S> {
        Pin::new(&mut self.get_mut().0.as_mut().expect("only the drop takes it").0)
    }
}

impl<S> Drop for Lent<S> {
    fn drop(&mut self) {
        let _ = self.0.take().map(|(stream, back)| back.send(stream));
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Lent<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream().poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Lent<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.as_ref().is_some_and(|(stream, _)| stream.is_write_vectored())
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(context)
    }
}
