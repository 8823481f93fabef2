//! Calls that wait for a person.

mod chat;
mod message;

use std::time::Duration;

use clawmcp_config::Token;
use clawmcp_config::redact::Redactor;
use clawmcp_pool::rpc::Json;
use serde::{Deserialize, Serialize};

pub use self::chat::ask_in_chat;
use crate::store::Pending;
use crate::{ClientName, Error, Grant, Oversight, Time, shown, visible, visible_line};

const MAX_SHOWN_BYTES: usize = 64 * 1024;
/// For one client. It is more than anyone could answer.
const MAX_WAITING: usize = 256;
const ID_DIGITS: usize = 10;

/// What a person is asked.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// What it is answered by.
    pub id: String,
    /// The caller's name, or else where it calls from, such as `(shell)`.
    pub client: String,
    /// The tool's server.
    pub server: String,
    /// Its original name.
    pub tool: String,
    /// As they were written, with secrets masked, invisible characters escaped and any cut marked.
    pub arguments: String,
    /// What wants it asked.
    pub rule: String,
    /// When the call began to wait.
    pub created_at: Time,
    /// When it gives up.
    pub expires_at: Time,
}

/// Where an answer was given.
#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Place {
    Terminal,
    Console,
    Chat,
    Form,
}

/// A person's answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Answer {
    /// Yes or no.
    pub allows: bool,
    /// Where.
    pub place: Place,
}

impl Place {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Terminal, Self::Console, Self::Chat, Self::Form];

    /// Its name in the history.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Terminal => "terminal",
            Self::Console => "console",
            Self::Chat => "chat",
            Self::Form => "form",
        }
    }
}

impl Approval {
    /// One that begins now. `call` is the client, the server and the tool.
    pub fn new(
        [client, server, tool]: [&str; 3],
        arguments: Option<&Json>,
        redactor: &Redactor,
        rule: String,
        wait: Duration,
    ) -> Self {
        Self {
            id: Token::random_hex().expose()[..ID_DIGITS].to_owned(),
            client: client.to_owned(),
            server: server.to_owned(),
            tool: tool.to_owned(),
            arguments: shown::arguments(arguments, redactor, MAX_SHOWN_BYTES),
            rule,
            created_at: Time::now(),
            expires_at: Time::now().plus(wait),
        }
    }

    /// Who wants to call what, on one line.
    pub fn title(&self) -> String {
        let title = format!("{} wants to call {}/{}", self.client, self.server, self.tool);
        visible_line(&title)
    }
}

impl Oversight {
    /// Lets every place show it. It blocks.
    pub fn raise(&self, approval: &Approval) -> Result<Box<dyn Pending>, Error> {
        let all = self.approvals()?;
        if all.iter().filter(|other| other.client == approval.client).count() >= MAX_WAITING {
            return Err(Error::TooManyWaiting(MAX_WAITING));
        }
        self.store.approvals.raise(approval)
    }

    /// Those that wait now, the oldest first. It blocks.
    pub fn approvals(&self) -> Result<Vec<Approval>, Error> {
        let mut all = self.store.approvals.waiting()?;
        all.retain(|approval| approval.expires_at > Time::now());
        all.sort_by_key(|approval| approval.created_at);
        Ok(all)
    }

    /// The first answer wins. With `grant`, the same client may call the same tool for that long.
    /// It blocks.
    pub fn answer(
        &self,
        id: &str,
        answer: Answer,
        grant: Option<Duration>,
    ) -> Result<Approval, Error> {
        let id = id.trim().to_ascii_lowercase();
        let gone = || Error::NotWaiting(visible(&id));
        let approval = self.approvals()?.into_iter().find(|it| it.id == id).ok_or_else(gone)?;
        if !self.store.approvals.answer(&id, answer)? {
            return Err(gone());
        }
        if let Some(span) = grant.filter(|_| answer.allows) {
            let Approval { client, server, tool, .. } = approval.clone();
            let client = client.parse::<ClientName>().ok();
            self.add_grant(Grant { id, client, server, tool, expires_at: Time::now().plus(span) })?;
        }
        Ok(approval)
    }
}
