//! The rate limit of one client.

use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::lock;

const MINUTE: Duration = Duration::from_mins(1);

/// A minute's requests may come at once. After that they are let in evenly.
pub(super) struct Pace {
    cost: Duration,
    /// When all that has been let in is paid for.
    paid_at: Mutex<Instant>,
}

impl Pace {
    pub(super) fn new(per_minute: NonZeroU32) -> Self {
        Self { cost: MINUTE / per_minute.get(), paid_at: Instant::now().into() }
    }

    /// Fails with the time after which they would be let in.
    pub(super) fn admit(&self, requests: usize) -> Result<(), Duration> {
        let (now, mut paid_at) = (Instant::now(), lock(&self.paid_at));
        let cost = self.cost.saturating_mul(requests.try_into().unwrap_or(u32::MAX));
        let debt = paid_at.saturating_duration_since(now) + cost;
        if debt > MINUTE {
            return Err(debt.saturating_sub(MINUTE));
        }
        *paid_at = now + debt;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_followed_by_an_even_pace() {
        let (pace, seconds) = (Pace::new(NonZeroU32::new(6).unwrap()), Duration::from_secs);
        assert_eq!(
            [5, 2, 1, 0, 1].map(|it| pace.admit(it).err()),
            [None, Some(seconds(10)), None, None, Some(seconds(10))]
        );
        tokio::time::advance(seconds(15)).await;
        assert_eq!([1, 1].map(|it| pace.admit(it).err()), [None, Some(seconds(5))]);
        tokio::time::advance(seconds(3600)).await;
        assert_eq!([6, 1].map(|it| pace.admit(it).is_ok()), [true, false]);
    }
}
