//! A letter between replicas travels as notifications, each of which holds under 8,000 bytes. Those
//! of one statement arrive together and in order.

use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::lock;

const PIECE_BYTES: usize = 7000;
const MAX_UNREAD_BYTES: usize = 256 << 20;

pub(crate) struct Inbox {
    partial: Mutex<String>,
    letters: mpsc::UnboundedSender<Unread>,
    room: Arc<Semaphore>,
}

pub(crate) struct Unread {
    pub(crate) letter: String,
    _room: OwnedSemaphorePermit,
}

/// Each is `NUMBER LEFT TEXT`. The numbers also keep PostgreSQL from dropping one as a repetition.
pub(crate) fn pieces(ascii: &str) -> Vec<String> {
    let chunks = ascii.as_bytes().chunks(PIECE_BYTES).map(String::from_utf8_lossy);
    let count = chunks.len();
    chunks.enumerate().map(|(at, text)| format!("{at} {} {text}", count - at - 1)).collect()
}

impl Inbox {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Unread>) {
        let (letters, receiver) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(MAX_UNREAD_BYTES));
        (Self { partial: Mutex::default(), letters, room }, receiver)
    }

    pub(crate) fn take(&self, piece: &str) {
        let mut words = piece.splitn(3, ' ');
        let (Some(number), Some(left), Some(text)) = (words.next(), words.next(), words.next())
        else {
            return;
        };
        let mut partial = lock(&self.partial);
        if number == "0" {
            partial.clear();
        }
        partial.push_str(text);
        if left == "0" && self.deliver(std::mem::take(&mut partial)).is_none() {
            tracing::warn!(
                "a letter from another replica was dropped, because too many are unread"
            );
        }
    }

    fn deliver(&self, letter: String) -> Option<()> {
        let room = self.room.clone().try_acquire_many_owned(letter.len().try_into().ok()?).ok()?;
        self.letters.send(Unread { letter, _room: room }).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unread_letters_are_limited_in_bytes() {
        let (inbox, mut letters) = Inbox::new();
        let _unread = inbox.room.try_acquire_many(u32::try_from(MAX_UNREAD_BYTES).unwrap() - 5);
        assert_eq!(["one", "two"].map(|it| inbox.deliver(it.into()).is_some()), [true, false]);
        letters.try_recv().unwrap();
        assert!(inbox.deliver("two".into()).is_some());
    }

    #[test]
    fn a_letter_is_whole_even_after_half_of_another() {
        let (inbox, mut letters) = Inbox::new();
        for length in [1, PIECE_BYTES, PIECE_BYTES + 1, 3 * PIECE_BYTES] {
            inbox.take(&pieces(&"x".repeat(2 * PIECE_BYTES))[0]);
            let letter = "a".repeat(length);
            for piece in pieces(&letter) {
                assert!(piece.len() < 8000);
                inbox.take(&piece);
            }
            let mut next = || letters.try_recv().ok().map(|unread| unread.letter);
            assert_eq!((next(), next()), (Some(letter), None));
        }
    }
}
