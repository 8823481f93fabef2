//! What `service status` and the console show.

use clawmcp_config::schema::Share;
use clawmcp_pool::sharing::{Identity, Phase, Resident};
use serde::{Deserialize, Serialize};

use crate::memory::Processes;

/// The service at one moment. The default is one that is not running.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// Whether it answers.
    pub running: bool,
    /// Its process.
    pub pid: Option<u32>,
    /// Of the program that it runs.
    pub version: Option<String>,
    /// Its own, without its servers'.
    pub memory_bytes: Option<u64>,
    /// Every connected client.
    pub clients: Vec<ClientStatus>,
    /// The servers that run, or that a connected client has used.
    pub instances: Vec<InstanceStatus>,
}

/// One copy of a server.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceStatus {
    /// What it is restarted by.
    pub id: u64,
    /// Its entry's name.
    pub server: String,
    /// Where it is in its life.
    pub state: Phase,
    /// Why it is failing.
    pub error: Option<String>,
    /// Who may share it.
    pub share: Share,
    /// Where its first client worked.
    pub directory: String,
    /// Its process, if it is a running program.
    pub pid: Option<u32>,
    /// With that of its descendants.
    pub memory_bytes: Option<u64>,
    /// The connected clients that have used it.
    pub clients: Vec<ClientStatus>,
}

/// One client.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct ClientStatus {
    /// What it calls itself.
    pub name: String,
    /// The clawmcp process that it runs.
    pub pid: u32,
    /// Where it works.
    pub directory: String,
}

impl Status {
    /// It reads every process's memory, and so blocks.
    pub(crate) fn of(residents: Vec<Resident>, clients: Vec<ClientStatus>) -> Self {
        let (processes, pid) = (Processes::list(), std::process::id());
        let describe =
            |Resident { id, server, share, directory, condition, clients }| InstanceStatus {
                id,
                server,
                state: condition.phase,
                error: condition.error,
                share,
                directory: directory.display().to_string(),
                pid: condition.pid,
                memory_bytes: condition.pid.and_then(|pid| processes.memory_of_tree(pid)),
                clients: ClientStatus::distinct(clients.iter().map(|it| &**it)),
            };
        let matters =
            |it: &Resident| it.condition.phase != Phase::Stopped || !it.clients.is_empty();
        Self {
            running: true,
            pid: Some(pid),
            version: Some(crate::VERSION.to_owned()),
            memory_bytes: processes.memory_of(pid),
            clients,
            instances: residents.into_iter().filter(matters).map(describe).collect(),
        }
    }
}

impl ClientStatus {
    /// A hub or a console has one connection for each server.
    pub(crate) fn distinct<'i>(identities: impl Iterator<Item = &'i Identity>) -> Vec<Self> {
        let describe = |it: &Identity| Self {
            name: it.name.clone(),
            pid: it.pid,
            directory: it.directory.display().to_string(),
        };
        let mut all: Vec<_> = identities.map(describe).collect();
        all.sort_by_key(|client| client.pid);
        all.dedup();
        all
    }
}
