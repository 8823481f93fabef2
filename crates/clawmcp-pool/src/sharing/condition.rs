use serde::{Deserialize, Serialize};

use crate::instance::Supervised;

/// Where a server is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It is started when it is needed.
    Stopped,
    /// It has yet to answer the handshake.
    Starting,
    /// It takes requests.
    Ready,
    /// It could not be started, or it has died.
    Failing,
}

/// How a server is at one moment.
#[derive(Debug, Clone)]
pub struct Condition {
    /// Where it is in its life.
    pub phase: Phase,
    /// Its process, which leads a group of its own.
    pub pid: Option<u32>,
    /// Why it is failing.
    pub error: Option<String>,
}

impl Condition {
    pub(crate) fn of(supervisor: &Supervised) -> Self {
        let (running, outlook) = (supervisor.running(), supervisor.outlook());
        let phase = match (&running, &outlook) {
            (Some(_), _) => Phase::Ready,
            (None, Ok(true)) => Phase::Starting,
            (None, Ok(false)) => Phase::Stopped,
            (None, Err(_)) => Phase::Failing,
        };
        Self {
            phase,
            pid: running.as_ref().and_then(|connection| connection.wire().pid()),
            error: outlook.err().map(|error| error.to_string()),
        }
    }
}
