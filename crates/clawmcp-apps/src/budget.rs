//! How much one view may ask for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::{Outcome, lock, refusal};

const AT_ONCE: usize = 4;
const WINDOW: Duration = Duration::from_mins(1);
const JITTER: Duration = Duration::from_secs(1);

pub(crate) struct Budget {
    slots: Arc<Semaphore>,
    pub(crate) requests: Rate,
    pub(crate) tool_calls: Rate,
    pub(crate) messages: Rate,
    pub(crate) log_lines: Rate,
}

/// At most `limit` in any minute. A token bucket would let nearly twice as many through.
pub(crate) struct Rate {
    limit: usize,
    what: &'static str,
    recent: Mutex<VecDeque<Instant>>,
}

impl Default for Budget {
    fn default() -> Self {
        let rate = |limit, what| Rate { limit, what, recent: Mutex::default() };
        Self {
            slots: Arc::new(Semaphore::new(AT_ONCE)),
            requests: rate(120, "requests"),
            tool_calls: rate(30, "tool calls"),
            messages: rate(10, "messages"),
            log_lines: rate(120, "log lines"),
        }
    }
}

impl Budget {
    /// Counts a request, which may run for as long as the permit is held.
    pub(crate) fn admit(&self) -> Outcome<OwnedSemaphorePermit> {
        let permit = self
            .slots
            .clone()
            .try_acquire_owned()
            .map_err(|_| refusal(format!("an App may have {AT_ONCE} requests at once")))?;
        self.requests.count()?;
        Ok(permit)
    }
}

impl Rate {
    /// Waits if there is about to be room, so that an App can poll at exactly the limit.
    pub(crate) async fn count_soon(&self) -> Outcome<()> {
        let room_at = lock(&self.recent).iter().nth_back(self.limit - 1).map(|then| *then + WINDOW);
        if let Some(room_at) = room_at.filter(|at| *at <= Instant::now() + JITTER) {
            tokio::time::sleep_until(room_at).await;
        }
        self.count()
    }

    pub(crate) fn count(&self) -> Outcome<()> {
        let mut recent = lock(&self.recent);
        recent.retain(|then| then.elapsed() < WINDOW);
        if recent.len() >= self.limit {
            return Err(refusal(format!("an App may make {} {} a minute", self.limit, self.what)));
        }
        recent.push_back(Instant::now());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn no_minute_holds_more_than_the_limit() {
        let budget = Budget::default();
        let mut granted = Vec::new();
        for second in 0..180 {
            granted.extend((0..5).filter_map(|_| budget.tool_calls.count().ok().map(|()| second)));
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        assert_eq!(granted.len(), 90);
        assert!(granted.windows(31).all(|run| run[30] - run[0] >= 60));
    }

    #[tokio::test(start_paused = true)]
    async fn an_app_that_polls_at_the_limit_is_never_refused() {
        let (budget, start) = (Budget::default(), Instant::now());
        for poll in 0..300 {
            let lateness = poll * 137 % 400;
            tokio::time::sleep_until(start + Duration::from_millis(poll * 2000 + lateness)).await;
            budget.tool_calls.count_soon().await.unwrap();
        }
        assert!(budget.tool_calls.count_soon().await.is_err());
    }

    #[test]
    fn a_fifth_request_must_wait_for_one_to_end() {
        let budget = Budget::default();
        let mut running: Vec<_> = (0..4).map(|_| budget.admit().unwrap()).collect();
        assert_eq!(budget.admit().unwrap_err().message, "an App may have 4 requests at once");
        running.pop();
        assert!(budget.admit().is_ok());
    }
}
