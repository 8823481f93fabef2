//! The events of one HTTP response, and when to open a stream again.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::event_parser::{Event, Parser, Resumption};
use super::{http, too_large};
use crate::Error;
use crate::pace::Pace;

const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
/// A stream that ends sooner was closed at once, as serverless hosts do.
const STEADY_STREAM: Duration = Duration::from_secs(10);

pub(super) struct EventStream {
    response: reqwest::Response,
    pub(super) parser: Parser,
    pace: Pace,
}

impl EventStream {
    pub(super) fn new(response: reqwest::Response, resumption: Resumption) -> Self {
        Self { response, parser: Parser::resuming(resumption), pace: Pace::default() }
    }

    /// The next event that has data.
    pub(super) async fn next(&mut self) -> Result<Option<Event>, Error> {
        while self.parser.ready.is_empty() {
            let Some(chunk) = self.response.chunk().await.map_err(http::broken)? else {
                return Ok(self.parser.finish());
            };
            self.parser.feed(&chunk).map_err(|_| too_large())?;
            self.pace.spend(32 * memchr::memchr_iter(b'\n', &chunk).count()).await;
        }
        Ok(self.parser.ready.pop_front())
    }
}

/// How many times in a row a standing stream has not lasted.
#[derive(Default)]
pub(crate) struct Reopening(u32);

impl Reopening {
    /// Waits as long as the server asked, doubled for each stream in a row that did not last.
    pub(crate) async fn pause(&mut self, opened: Instant, retry: Option<Duration>) {
        self.0 = if opened.elapsed() < STEADY_STREAM { self.0.saturating_add(1) } else { 0 };
        let doubled = retry_pause(retry) * 2_u32.pow(self.0.clamp(1, 16) - 1);
        sleep(doubled.min(LONGEST_RETRY)).await;
    }

    /// False once streams keep ending at once.
    pub(crate) fn is_steady(&self) -> bool {
        self.0 < 2
    }
}

pub(super) fn retry_pause(retry: Option<Duration>) -> Duration {
    retry.unwrap_or(DEFAULT_RETRY).clamp(SHORTEST_RETRY, LONGEST_RETRY)
}
