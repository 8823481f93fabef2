//! The first line in each direction. Other versions read these, so members are only ever added.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use clawmcp_config::{Environment, Paths};
use clawmcp_pool::rpc::{Json, MAX_MESSAGE_BYTES};
use clawmcp_pool::sharing::Stream;
use clawmcp_registry::Registry;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::{Offer, Status};

/// Buffered from its start, so that nothing behind the first line is lost.
pub(crate) type Link = BufReader<Box<dyn Stream>>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Hello<W> {
    pub(crate) version: String,
    #[serde(rename = "wish")]
    pub(crate) intent: W,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Intent {
    /// MCP follows, with a hub for this client alone.
    Agent {
        client: Client,
        offer: Offer,
        first_request: Value,
        last_question: u64,
    },
    /// A pool's messages for one server follow.
    Guest {
        client: Client,
        server: String,
        capabilities: Value,
        sender: String,
    },
    /// Only to learn that it is there and new enough. With `stay`, it no longer ends by itself.
    Greet {
        stay: bool,
    },
    Status,
    Restart {
        instance: u64,
    },
    Stop,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reply {
    Welcome,
    Outdated,
    Refused { message: String, hint: Option<String> },
    Status(Status),
}

/// All that a server would get from a client if the client started it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Client {
    /// The same for each connection of one program. `None` for a shell command.
    pub(crate) id: Option<String>,
    pub(crate) name: String,
    pub(crate) pid: u32,
    /// Whether the servers that it has used wait for another client when it has gone.
    pub(crate) lingers: bool,
    /// It wants the instances of the agent with this id, for as long as that is connected.
    pub(crate) like: Option<String>,
    pub(crate) directory: OsString,
    paths: [OsString; 3],
    variables: BTreeMap<String, String>,
}

impl Client {
    pub(crate) fn new(registry: &Registry, id: Option<String>, name: &str) -> io::Result<Self> {
        let directory = std::path::absolute(registry.environment().locate("."))?;
        Ok(Self {
            id,
            name: name.to_owned(),
            pid: std::process::id(),
            lingers: true,
            like: None,
            directory: directory.components().collect::<PathBuf>().into(),
            paths: registry.paths().to_parts().map(OsString::from),
            variables: registry.environment().expose_vars().clone(),
        })
    }

    /// The config as this client would read it. It has come by the address of the store of `own`.
    pub(crate) fn registry(&self, own: &Paths) -> Registry {
        let environment = Environment::from_vars(&self.variables);
        let paths = Paths::from_parts(self.paths.clone().map(PathBuf::from));
        let paths = paths.with_shared_store(own.shared_store().cloned());
        Registry::at(paths, environment.working_in(self.directory.clone().into()))
    }
}

pub(crate) async fn send(link: &mut Link, message: &impl Serialize) -> io::Result<()> {
    send_text(link, &Json::of(message)).await
}

pub(crate) async fn send_text(link: &mut Link, message: &Json) -> io::Result<()> {
    link.write_all(&[message.bytes(), &b"\n"[..]].concat()).await
}

pub(crate) async fn receive<T: DeserializeOwned>(link: &mut Link) -> io::Result<T> {
    Ok(receive_text(link).await?.parse()?)
}

pub(crate) async fn receive_text(link: &mut Link) -> io::Result<Json> {
    let mut line = Vec::new();
    link.take(2 * MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await?;
    Json::read(line).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

/// Whether `version` comes after ours. A pre-release counts as its release.
pub(crate) fn is_newer(version: &str) -> bool {
    let numbers = |version: &str| -> Vec<u64> {
        version.split(['.', '-', '+']).take(3).map(|part| part.parse().unwrap_or(0)).collect()
    };
    numbers(version) > numbers(crate::VERSION)
}
