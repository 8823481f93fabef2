//! The events of one HTTP response.

use super::event_parser::{Event, Parser, Resumption};
use super::{http, too_large};
use crate::Error;

pub(super) struct EventStream {
    response: reqwest::Response,
    pub(super) parser: Parser,
}

impl EventStream {
    pub(super) fn new(response: reqwest::Response, resumption: Resumption) -> Self {
        Self { response, parser: Parser::resuming(resumption) }
    }

    /// The next event that has data.
    pub(super) async fn next(&mut self) -> Result<Option<Event>, Error> {
        while self.parser.ready.is_empty() {
            match self.response.chunk().await.map_err(http::broken)? {
                Some(chunk) => self.parser.feed(&chunk).map_err(|_| too_large())?,
                None => return Ok(self.parser.finish()),
            }
        }
        Ok(self.parser.ready.pop_front())
    }
}
