//! One message a line, for a server's streams and for the hub's own.

use std::io;

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::task::coop::consume_budget;

use super::{queue, reserve};

const KEPT_TAIL_BYTES: usize = 256;

/// Reads lines of a bounded length.
pub struct Lines<R> {
    reader: BufReader<R>,
    max_bytes: usize,
}

/// A line without its newline.
pub enum Line {
    /// All of it.
    Whole(Bytes),
    /// Its start. [`Lines::skip_rest`] must come next.
    TooLong(Bytes),
}

impl<R: AsyncRead + Unpin> Lines<R> {
    /// Reads nothing yet.
    pub fn new(input: R, max_bytes: usize) -> Self {
        Self { reader: BufReader::with_capacity(max_bytes.min(64 * 1024), input), max_bytes }
    }

    /// `None` once the input has ended or failed.
    pub async fn next(&mut self) -> Option<Line> {
        // Buffered lines would otherwise never let another task run.
        consume_budget().await;
        let mut line = Vec::new();
        loop {
            let buffered = self.reader.fill_buf().await.unwrap_or_default();
            let end = memchr::memchr(b'\n', buffered);
            let (length, room) = (end.unwrap_or(buffered.len()), self.max_bytes - line.len());
            if buffered.is_empty() && line.is_empty() {
                return None;
            }
            let is_complete = end.is_some() || buffered.is_empty();
            reserve(&mut line, length.min(room));
            line.extend_from_slice(&buffered[..length.min(room)]);
            if length > room {
                self.reader.consume(room);
                return Some(Line::TooLong(line.into()));
            }
            self.reader.consume(length + usize::from(end.is_some()));
            if is_complete {
                return Some(Line::Whole(line.into_boxed_slice().into()));
            }
        }
    }

    /// Reads to the end of a line that is too long, and returns its last bytes.
    pub async fn skip_rest(&mut self) -> Vec<u8> {
        let mut tail = Vec::new();
        while let Ok(buffered @ [_, ..]) = self.reader.fill_buf().await {
            let end = memchr::memchr(b'\n', buffered);
            let length = end.unwrap_or(buffered.len());
            tail.extend_from_slice(&buffered[length.saturating_sub(KEPT_TAIL_BYTES)..length]);
            tail.drain(..tail.len().saturating_sub(KEPT_TAIL_BYTES));
            self.reader.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                break;
            }
            tokio::task::yield_now().await;
        }
        tail
    }
}

/// Writes what is queued, until the queue ends.
pub async fn write_lines(
    mut queued: queue::Receiver,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    while let Some(message) = queued.next().await {
        output.write_all(message.bytes()).await?;
        output.write_all(b"\n").await?;
        if queued.is_empty() {
            output.flush().await?;
        }
    }
    output.flush().await
}
