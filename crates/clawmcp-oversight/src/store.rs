//! Where all of it is kept: in files by default, or in a database that a team shares.
//!
//! A store keeps text and records, and judges nothing. Its methods block unless they say otherwise.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::approvals::{Answer, Approval};
use crate::history::{Filter, Record};

/// This crate's part of a [`clawmcp_config::SharedStore`].
#[derive(Clone)]
#[expect(missing_docs, reason = "the types say it")]
pub struct Store {
    pub documents: Arc<dyn Documents>,
    pub approvals: Arc<dyn Approvals>,
    pub history: Arc<dyn History>,
}

/// A text that is read and replaced whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Document {
    Rules,
    Clients,
    Pins,
    Grants,
    Held,
}

/// The rules, clients, pins and grants.
pub trait Documents: Send + Sync {
    /// Where one is, for messages.
    fn place(&self, document: Document) -> String;

    /// During an outage, as it was last seen.
    fn read(&self, document: Document) -> Result<Option<String>, Error>;

    /// Since it was last asked. It is asked before each call, and must not wait for the network.
    fn freshness(&self) -> Freshness;

    /// It does not wait for the network.
    fn outage(&self) -> Option<Outage> {
        None
    }

    /// Until the turn is dropped, no other process edits.
    fn take_turn(&self) -> Result<Box<dyn Turn + '_>, Error>;
}

/// One process's turn to edit.
pub trait Turn {
    /// With what this turn has written.
    fn read(&mut self, document: Document) -> Result<Option<String>, Error>;

    /// Replaces it whole or not at all.
    fn write(&mut self, document: Document, text: &str) -> Result<(), Error>;

    /// Once this returns, what was written governs the next call in every process.
    fn commit(self: Box<Self>) -> Result<(), Error>;
}

/// Whether the documents have to be read again.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// They are as they were.
    Same,
    /// They may not be.
    Changed,
    /// An editor is between removing the rules and writing them.
    Rewriting,
}

/// The store cannot be reached.
#[derive(Clone)]
pub struct Outage {
    /// Why, with its name.
    pub reason: String,
    /// How much longer what was last seen may be used.
    pub grace_left: Duration,
}

/// The calls that wait for a person.
pub trait Approvals: Send + Sync {
    /// Lets every place show it, for as long as this process lives and holds the result.
    fn raise(&self, approval: &Approval) -> Result<Box<dyn Pending>, Error>;

    /// Those that are unanswered and whose processes live, in any order.
    fn waiting(&self) -> Result<Vec<Approval>, Error>;

    /// Of answers and a withdrawal, only the first succeeds. False for the others.
    fn answer(&self, id: &str, answer: Answer) -> Result<bool, Error>;
}

/// An approval that this process waits for. Dropping it withdraws it, without waiting.
pub trait Pending: Send + Sync {
    /// The answer, if there is one yet. It does not wait for the network.
    fn answer(&self) -> Option<Answer>;

    /// Takes the question back. An answer that came first is returned.
    fn withdraw(&self) -> Result<Option<Answer>, Error>;
}

/// A record on its way to the history.
pub struct Entry {
    /// The same when it is offered again, and for each stage of a call that waits for a person.
    pub key: String,
    /// What is to be kept.
    pub record: Record,
}

/// The records of calls.
pub trait History: Send + Sync {
    /// Also removes what is older than `days`. After [`Error::Away`] the batch is offered again.
    fn append(&self, batch: &[Entry], days: u32, is_durable: bool) -> Result<(), Error>;

    /// Shows `visit` each call's last record, the last written first, until it has had enough.
    fn scan(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Record) -> ControlFlow<()>,
    ) -> Result<(), Error>;

    /// Starts at the end of what is written now.
    fn follow(&self, filter: Filter) -> Result<Box<dyn Follower>, Error>;
}

/// Gives the calls that end from now on.
pub trait Follower: Send {
    /// The records since the last time.
    fn read(&mut self) -> Result<Vec<Record>, Error>;
}

impl Document {
    /// In the order in which they are copied, so that no rule arrives before a removed client.
    pub(crate) const ALL: [Self; 5] =
        [Self::Clients, Self::Pins, Self::Held, Self::Grants, Self::Rules];

    /// That of its file, and its name in any other store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rules => clawmcp_config::common::RULES_FILE,
            Self::Clients => "clients.json",
            Self::Pins => "pins.json",
            Self::Grants => "grants.json",
            Self::Held => "held.json",
        }
    }

    pub(crate) fn max_bytes(self) -> u64 {
        if matches!(self, Self::Pins | Self::Held) { 256 << 20 } else { 16 << 20 }
    }
}
