//! One browser page, as the host's parts know it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use clawmcp_pool::rpc::code;
use clawmcp_pool::{Caller, RpcError};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::outbox::Outbox;
use crate::questions::{Board, FormCaller};
use crate::wire::{Asker, Event};

pub(crate) const HIDDEN_FAILURE: &str = "its server did not answer";

/// Counts down, while the hub's clients count up.
static NEXT_CLIENT_ID: AtomicU64 = AtomicU64::new(u64::MAX);

/// Who is at a page.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Visitor {
    /// Signed in to the console, under this sign-in.
    Operator(String),
    /// Came by a link to the view with this id. A guest cannot approve, open files or send messages.
    Guest(String),
}

pub(crate) struct Tab {
    pub(crate) visitor: Visitor,
    pub(crate) origin: Url,
    pub(crate) outbox: Outbox,
    /// Approvals and confirmations, which end with the page.
    pub(crate) questions: Board,
    /// Servers' forms. All pages of the console have the same, so a form outlasts a reload.
    pub(crate) forms: Board,
    /// The one that the page shows.
    pub(crate) conversation: watch::Sender<Option<String>>,
    pub(crate) closed: CancellationToken,
    client_id: u64,
}

impl Tab {
    pub(crate) fn new(visitor: Visitor, origin: Url, forms: Board) -> Self {
        Self {
            visitor,
            origin,
            forms,
            outbox: Outbox::default(),
            questions: Board::default(),
            conversation: watch::Sender::default(),
            closed: CancellationToken::new(),
            client_id: NEXT_CLIENT_ID.fetch_sub(1, Ordering::Relaxed),
        }
    }

    pub(crate) fn is_guest(&self) -> bool {
        matches!(self.visitor, Visitor::Guest(_))
    }

    /// A server's failure may quote what it has printed, or the config, which is not for a guest.
    pub(crate) fn shown(&self, error: RpcError) -> RpcError {
        if self.is_guest() && error.code == code::INTERNAL_ERROR {
            return RpcError::new(code::INTERNAL_ERROR, HIDDEN_FAILURE);
        }
        error
    }

    pub(crate) fn conversation(&self) -> Option<String> {
        self.conversation.borrow().clone()
    }

    pub(crate) fn emit(&self, event: &Event) {
        self.outbox.send(event);
    }

    /// Runs `work` for as long as the page is there.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work));
    }

    pub(crate) fn caller(&self, asker: Asker) -> Arc<dyn Caller> {
        let (board, is_operator) = (self.forms.clone(), !self.is_guest());
        Arc::new(FormCaller { board, asker, client_id: self.client_id, is_operator })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_operator_reads_why_a_server_failed() {
        let failure = RpcError::new(code::INTERNAL_ERROR, "it last printed: /home/me/notes");
        let shown = [Visitor::Operator("a".into()), Visitor::Guest("b".into())].map(|visitor| {
            let tab = Tab::new(visitor, "http://localhost".parse().unwrap(), Board::default());
            tab.shown(failure.clone()).message
        });
        assert_eq!(shown, [&failure.message, HIDDEN_FAILURE]);
    }
}
