//! What a link holds, and the pass that a page gets for it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::{Digest, Token};
use clawmcp_hub::TICKET_PREFIX;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::lock;

const LIFETIME: Duration = Duration::from_mins(2);
const MAX_PAGES: usize = 32;
const MAX_PER_VIEW: usize = 4;

/// A view's tickets go with it, so the limit on views bounds them.
#[derive(Default)]
pub(super) struct Tickets(Mutex<Vec<Ticket>>);

struct Ticket {
    digest: Digest,
    pass_digest: Digest,
    expires: Instant,
    admission: Admission,
}

/// The right to show one view for as long as that lasts.
#[derive(Clone)]
pub(super) struct Admission {
    pub(super) view: String,
    pub(super) pass: String,
    pub(super) ended: CancellationToken,
    pub(super) pages: Arc<Semaphore>,
}

impl Tickets {
    /// `ended` is cancelled when the view is gone.
    pub(super) fn issue(&self, view: &str, ended: CancellationToken) -> String {
        let ticket = format!("{TICKET_PREFIX}{}", Token::random_hex().expose());
        let (pass, pages) =
            (Token::random().expose().to_owned(), Arc::new(Semaphore::new(MAX_PAGES)));
        let mut issued = lock(&self.0);
        issued.retain(|it| !it.admission.ended.is_cancelled());
        let is_its = |it: &Ticket| it.admission.view == view;
        if issued.iter().filter(|it| is_its(it)).count() >= MAX_PER_VIEW
            && let Some(oldest) = issued.iter().position(is_its)
        {
            issued.remove(oldest);
        }
        issued.push(Ticket {
            digest: Digest::of(&ticket),
            pass_digest: Digest::of(&pass),
            expires: Instant::now() + LIFETIME,
            admission: Admission { view: view.to_owned(), pass, ended, pages },
        });
        ticket
    }

    /// It works more than once, as a group has many readers.
    pub(super) fn redeem(&self, ticket: &str) -> Option<Admission> {
        let digest = Digest::of(ticket);
        self.find(|known| known.digest == digest && Instant::now() < known.expires)
    }

    pub(super) fn resume(&self, pass: &str) -> Option<Admission> {
        let digest = Digest::of(pass);
        self.find(|known| known.pass_digest == digest)
    }

    fn find(&self, fits: impl Fn(&Ticket) -> bool) -> Option<Admission> {
        let issued = lock(&self.0);
        let admission = &issued.iter().find(|known| fits(known))?.admission;
        (!admission.ended.is_cancelled()).then(|| admission.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_ticket_lasts_two_minutes_and_its_pass_as_long_as_the_view() {
        let (tickets, ended) = (Tickets::default(), CancellationToken::new());
        let ticket = tickets.issue("one", ended.clone());
        tickets.issue("two", CancellationToken::new());
        tokio::time::advance(Duration::from_secs(119)).await;
        let pass = tickets.redeem(&ticket).unwrap().pass;
        assert!(tickets.redeem(&pass).is_none() && tickets.resume(&ticket).is_none());
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(tickets.redeem(&ticket).is_none());
        tokio::time::advance(Duration::from_hours(1)).await;
        assert_eq!(tickets.resume(&pass).unwrap().view, "one");
        ended.cancel();
        assert!(tickets.resume(&pass).is_none());
    }

    #[test]
    fn a_link_that_was_sent_outlasts_the_next_few_to_its_view() {
        let tickets = Tickets::default();
        let all = [(); MAX_PER_VIEW + 1].map(|()| tickets.issue("one", CancellationToken::new()));
        assert_eq!(all.map(|it| tickets.redeem(&it).is_some()), [false, true, true, true, true]);
    }

    #[test]
    fn a_ticket_goes_with_its_view() {
        let (tickets, ended) = (Tickets::default(), CancellationToken::new());
        let ticket = tickets.issue("one", ended.clone());
        ended.cancel();
        assert!(tickets.redeem(&ticket).is_none());
        tickets.issue("two", CancellationToken::new());
        assert_eq!(lock(&tickets.0).len(), 1);
    }
}
