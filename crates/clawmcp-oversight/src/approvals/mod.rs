//! Calls that wait for a person.
//!
//! The process that holds a call writes `ID.json`, and keeps `ID.lock` locked. To answer is to
//! rename that file, and to withdraw is to remove it. Only one of those can succeed.

mod chat;
mod message;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clawmcp_config::redact::Redactor;
use clawmcp_config::{StateFile, Token, files};
use clawmcp_pool::rpc::Json;
use serde::{Deserialize, Serialize};

pub use self::chat::ask_in_chat;
use crate::{ClientName, Error, Grant, Oversight, Time, shown, visible, visible_line};

const MAX_SHOWN_BYTES: usize = 64 * 1024;
const MAX_FILE_BYTES: u64 = 1024 * 1024;
/// More than anyone could answer.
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

/// An approval that this process waits for. Dropping it withdraws it.
pub struct Waiting {
    /// What is asked.
    pub approval: Approval,
    directory: PathBuf,
    _alive: File,
}

impl Place {
    const ALL: [Self; 4] = [Self::Terminal, Self::Console, Self::Chat, Self::Form];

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
    fn approvals_directory(&self) -> PathBuf {
        self.directory.join("approvals")
    }

    /// Lets every place show it. It blocks.
    pub fn raise(&self, approval: Approval) -> Result<Waiting, Error> {
        let directory = self.approvals_directory();
        if self.approvals().len() >= MAX_WAITING {
            return Err(Error::at(&directory)(format!("{MAX_WAITING} calls are waiting already")));
        }
        let lock = directory.join(format!("{}.lock", approval.id));
        let alive = files::open_private(&lock).and_then(|it| it.lock().map(|()| it));
        let waiting = Waiting { approval, directory, _alive: alive.map_err(Error::at(&lock))? };
        let file = question(&waiting.directory, &waiting.approval.id);
        file.create(&waiting.approval).map_err(Error::at(file.path())).map(|()| waiting)
    }

    /// Those that wait now, the oldest first. What dead processes have left is removed.
    pub fn approvals(&self) -> Vec<Approval> {
        let directory = self.approvals_directory();
        let names = fs::read_dir(&directory).into_iter().flatten().flatten();
        let ids =
            names.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".lock")?.to_owned()));
        let mut all: Vec<_> = ids.filter_map(|id| open(&directory, &id)).collect();
        all.sort_by_key(|approval| approval.created_at);
        all
    }

    /// The first answer wins. With `grant`, the same client may call the same tool for that long.
    pub fn answer(
        &self,
        id: &str,
        answer: Answer,
        grant: Option<Duration>,
    ) -> Result<Approval, Error> {
        let (directory, id) = (self.approvals_directory(), id.trim().to_ascii_lowercase());
        let gone = || Error::NotWaiting(visible(&id));
        let is_id = id.len() == ID_DIGITS && id.chars().all(|c| c.is_ascii_hexdigit());
        let approval = is_id.then(|| open(&directory, &id)).flatten().ok_or_else(gone)?;
        fs::rename(question(&directory, &id).path(), answered(&directory, &id, answer))
            .map_err(|_| gone())?;
        if let Some(span) = grant.filter(|_| answer.allows) {
            let Approval { client, server, tool, .. } = approval.clone();
            let client = client.parse::<ClientName>().ok();
            self.add_grant(Grant { id, client, server, tool, expires_at: Time::now().plus(span) })?;
        }
        Ok(approval)
    }
}

impl Waiting {
    /// The answer, if there is one yet.
    pub fn answer(&self) -> Option<Answer> {
        let Self { approval: Approval { id, .. }, directory, .. } = self;
        if question(directory, id).path().exists() {
            return None;
        }
        answers().find(|answer| answered(directory, id, *answer).exists())
    }

    /// Takes the question back. An answer that came first is returned.
    pub fn withdraw(&self) -> Option<Answer> {
        let _ = fs::remove_file(question(&self.directory, &self.approval.id).path());
        self.answer()
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        remove(&self.directory, &self.approval.id);
    }
}

/// The approval, if a living process still waits for it.
fn open(directory: &Path, id: &str) -> Option<Approval> {
    let lock = File::open(directory.join(format!("{id}.lock"))).ok()?;
    let approval = question(directory, id).current();
    if lock.try_lock_shared().is_ok() {
        // A new one is not locked yet, and then has no question either.
        let age = lock.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        if approval.is_some() || age > Duration::from_mins(1) {
            remove(directory, id);
        }
        return None;
    }
    approval.filter(|approval| approval.expires_at > Time::now())
}

fn remove(directory: &Path, id: &str) {
    let first = question(directory, id).path().to_owned();
    let answers = answers().map(|answer| answered(directory, id, answer));
    for path in [first].into_iter().chain(answers).chain([directory.join(format!("{id}.lock"))]) {
        let _ = fs::remove_file(path);
    }
}

fn question(directory: &Path, id: &str) -> StateFile<Approval> {
    StateFile::new(directory.join(format!("{id}.json")), MAX_FILE_BYTES)
}

fn answered(directory: &Path, id: &str, Answer { allows, place }: Answer) -> PathBuf {
    directory.join(format!("{id}.{}.{}", place.as_str(), if allows { "allow" } else { "deny" }))
}

fn answers() -> impl Iterator<Item = Answer> {
    Place::ALL.into_iter().flat_map(|place| [false, true].map(|allows| Answer { allows, place }))
}
