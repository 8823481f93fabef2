//! A letter between replicas travels as notifications, each of which holds under 8,000 bytes. Those
//! of one statement arrive together and in order.

use std::sync::Mutex;

use tokio::sync::mpsc;

use crate::lock;

const PIECE_BYTES: usize = 7000;
const MAX_UNREAD: usize = 16 * 1024;

pub(crate) struct Inbox {
    partial: Mutex<String>,
    letters: mpsc::Sender<String>,
}

/// Each is `NUMBER LEFT TEXT`. The numbers also keep PostgreSQL from dropping one as a repetition.
pub(crate) fn pieces(ascii: &str) -> Vec<String> {
    let chunks = ascii.as_bytes().chunks(PIECE_BYTES).map(String::from_utf8_lossy);
    let count = chunks.len();
    chunks.enumerate().map(|(at, text)| format!("{at} {} {text}", count - at - 1)).collect()
}

impl Inbox {
    pub(crate) fn new() -> (Self, mpsc::Receiver<String>) {
        let (letters, receiver) = mpsc::channel(MAX_UNREAD);
        (Self { partial: Mutex::default(), letters }, receiver)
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
        if left == "0" && self.letters.try_send(std::mem::take(&mut partial)).is_err() {
            tracing::warn!(
                "a letter from another replica was dropped, because too many are unread"
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!((letters.try_recv().ok(), letters.try_recv().ok()), (Some(letter), None));
        }
    }
}
