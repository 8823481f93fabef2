//! The messages for one page. Each is kept until the page has confirmed it, so none is lost with a
//! socket. They are numbered from 0.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::watch;

const MAX_BYTES: usize = 64 * 1024 * 1024;
/// Past this, what can be told later waits.
const ROOMY_BYTES: usize = 64 * 1024;
/// What a message counts for beyond its text.
const OVERHEAD: usize = 1024;

/// Clones share it.
#[derive(Clone, Default)]
pub struct Outbox(watch::Sender<Queue>);

#[derive(Default)]
struct Queue {
    /// The number of the first of `texts`.
    confirmed: u64,
    texts: VecDeque<Arc<str>>,
    bytes: usize,
    has_overflowed: bool,
}

impl Queue {
    fn get(&self, number: u64) -> Option<&Arc<str>> {
        self.texts.get(usize::try_from(number.checked_sub(self.confirmed)?).ok()?)
    }
}

impl Outbox {
    /// Queues a message as JSON.
    pub fn send(&self, message: &impl Serialize) {
        let Ok(text) = serde_json::to_string(message) else { return };
        self.0.send_modify(|queue| {
            queue.has_overflowed |= queue.bytes > MAX_BYTES;
            if !queue.has_overflowed {
                queue.bytes += text.len() + OVERHEAD;
                queue.texts.push_back(text.into());
            }
        });
    }

    /// Waits until the page keeps up. A list is sent only then, so a page that sleeps gets the
    /// latest and no other.
    pub async fn room(&self) {
        self.until(|queue| queue.bytes < ROOMY_BYTES).await;
    }

    /// Waits for the message of this number.
    pub async fn message(&self, number: u64) -> Arc<str> {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(text) = changes.borrow_and_update().get(number) {
                return text.clone();
            }
            let _ = changes.changed().await;
        }
    }

    /// Forgets the first `count` messages. False if the page cannot have had exactly that many.
    pub fn confirm(&self, count: u64) -> bool {
        self.0.send_if_modified(|queue| {
            let newly = count.checked_sub(queue.confirmed).and_then(|it| usize::try_from(it).ok());
            let Some(newly) = newly.filter(|newly| *newly <= queue.texts.len()) else {
                return false;
            };
            let freed: usize = queue.texts.drain(..newly).map(|it| it.len() + OVERHEAD).sum();
            (queue.confirmed, queue.bytes) = (count, queue.bytes - freed);
            true
        })
    }

    /// Ends when a message has been dropped, after which the page must start anew.
    pub async fn overflowed(&self) {
        self.until(|queue| queue.has_overflowed).await;
    }

    async fn until(&self, holds: impl FnMut(&Queue) -> bool) {
        let _ = self.0.subscribe().wait_for(holds).await;
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_message_can_be_read_again_until_it_is_confirmed() {
        let outbox = Outbox::default();
        (0..3).for_each(|number| outbox.send(&number));
        let read = |number| outbox.message(number).now_or_never().map(|text| text.to_string());

        assert!(outbox.confirm(1) && outbox.confirm(1));
        assert_eq!(
            [0, 1, 1, 2, 3].map(read).map(Option::unwrap_or_default),
            ["", "1", "1", "2", ""]
        );
        assert!(!outbox.confirm(0) && !outbox.confirm(4));
    }

    #[test]
    fn a_page_that_confirms_nothing_first_has_no_room_and_then_overflows() {
        let outbox = Outbox::default();
        (0..64).for_each(|_| outbox.send(&0));
        assert!(outbox.room().now_or_never().is_none());
        assert!(outbox.confirm(64) && outbox.room().now_or_never().is_some());

        (0..65_000).for_each(|_| outbox.send(&0));
        assert!(outbox.overflowed().now_or_never().is_none());
        (0..1000).for_each(|_| outbox.send(&0));
        assert!(outbox.overflowed().now_or_never().is_some());
    }
}
