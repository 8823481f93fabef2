//! Server-sent events, by the rules of the HTML standard and with a size limit.
//!
//! The sse-stream crate has no limit, and fails on repeated fields that the standard allows.

use std::collections::VecDeque;
use std::time::Duration;

use crate::rpc::{MAX_MESSAGE_BYTES, reserve};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Event {
    pub(super) name: String,
    pub(super) data: Vec<u8>,
}

/// Where to pick a stream up again, and how soon.
#[derive(Debug, Default, Clone)]
pub(super) struct Resumption {
    pub(super) last_id: Option<String>,
    pub(super) retry: Option<Duration>,
}

/// An event has outgrown the limit.
#[derive(Debug)]
pub(super) struct TooLarge;

#[derive(Default)]
pub(super) struct Parser {
    pub(super) resumption: Resumption,
    pub(super) ready: VecDeque<Event>,
    line: Vec<u8>,
    event: Event,
    id: Option<String>,
    after_carriage_return: bool,
}

impl Parser {
    pub(super) fn resuming(resumption: Resumption) -> Self {
        Self { resumption, ..Self::default() }
    }

    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<(), TooLarge> {
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let completes_crlf =
                std::mem::replace(&mut self.after_carriage_return, piece.ends_with(b"\r"))
                    && piece == b"\n";
            if self.line.len() + self.event.data.len() + piece.len() > MAX_MESSAGE_BYTES {
                return Err(TooLarge);
            }
            reserve(&mut self.line, piece.len());
            match piece {
                _ if completes_crlf => {}
                [content @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(content);
                    self.end_line();
                }
                unfinished => self.line.extend_from_slice(unfinished),
            }
        }
        Ok(())
    }

    /// Some servers close the stream without the blank line after their last event.
    pub(super) fn finish(&mut self) -> Option<Event> {
        self.end_line();
        Some(std::mem::take(&mut self.event))
            .filter(|event| !event.data.is_empty())
            .or_else(|| self.ready.pop_front())
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if line.is_empty() {
            if let Some(id) = self.id.take() {
                self.resumption.last_id = Some(id).filter(|id| !id.is_empty());
            }
            let mut event = std::mem::take(&mut self.event);
            event.data.shrink_to_fit();
            self.ready.extend(Some(event).filter(|event| !event.data.is_empty()));
        }
        let mut halves = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" => {
                reserve(&mut self.event.data, value.len() + 1);
                if !self.event.data.is_empty() {
                    self.event.data.push(b'\n');
                }
                self.event.data.extend_from_slice(value);
            }
            b"event" => self.event.name = text(),
            b"id" => self.id = Some(text()),
            b"retry" => {
                self.resumption.retry =
                    text().parse().ok().map(Duration::from_millis).or(self.resumption.retry)
            }
            _ => {}
        }
    }
}
