//! Calls that go on as tasks. A task keeps its id, unless another server's task has that already.

use std::sync::Mutex;

use clawmcp_config::Token;
use clawmcp_pool::rpc::{Json, Object};
use futures::future::join_all;
use indexmap::IndexMap;

use crate::request::Request;
use crate::session::Session;
use crate::{Outcome, invalid_params, lock, peers};

const MAX_TASKS: usize = 10_000;
const MAX_ID_BYTES: usize = 1024;
const MAX_LISTED: usize = 256;

pub(crate) struct Tasks {
    /// By the id that the client knows.
    known: Mutex<IndexMap<String, Task>>,
    /// Each id is marked with it, so that other replicas send the task's requests here.
    replica: Option<u64>,
}

#[derive(Clone, PartialEq)]
struct Task {
    server: String,
    own_id: String,
    /// Outside a session, knowing the id is all that a client can show.
    session: Option<u64>,
}

impl Tasks {
    pub(crate) fn new(replica: Option<u64>) -> Self {
        Self { known: Mutex::default(), replica }
    }

    /// Remembers a task that a call has made. Returns its id for the client, if that differs.
    pub(crate) fn note(&self, server: &str, session: Option<u64>, id: &Json) -> Option<Json> {
        let own_id = id.text().filter(|id| id.len() <= MAX_ID_BYTES)?;
        let (task, mut all) = (
            Task { server: server.to_owned(), own_id: own_id.clone(), session },
            lock(&self.known),
        );
        let marked = |id: &str| self.replica.map_or(id.into(), |it| peers::marked(it, Some(id)));
        let is_taken = all.get(&marked(&own_id)).is_some_and(|other| *other != task);
        let id = if is_taken { marked(Token::random_hex().expose()) } else { marked(&own_id) };
        if all.len() == MAX_TASKS {
            all.drain(..MAX_TASKS / 2);
        }
        all.insert(id.clone(), task);
        (id != own_id).then(|| Json::of(&id))
    }

    /// A server's notice about a task, as this session knows the task. `None` if it is another's.
    pub(crate) fn status_for(
        &self,
        session: &Session,
        server: &str,
        params: &Json,
    ) -> Option<Json> {
        let own_id = params.get("taskId")?.text()?;
        let (task, all) = (
            Task { server: server.to_owned(), own_id, session: Some(session.id) },
            lock(&self.known),
        );
        all.iter()
            .rev()
            .find(|(_, other)| **other == task)
            .map(|(id, _)| renamed(params.clone(), id))
    }
}

pub(crate) async fn forward(mut request: Request, method: &str) -> Outcome {
    let (hub, id) = (request.hub(), request.text("taskId")?);
    let task =
        lock(&hub.tasks.known).get(&id).filter(|task| task.session == request.owner()).cloned();
    let task = task.ok_or_else(|| invalid_params(format!("no task has the id `{id}`")))?;
    request.params.insert("taskId", Json::of(&task.own_id));
    let result = request.forward_to(task.server, method).await?;
    Ok(if id == task.own_id { result } else { renamed(result, &id) })
}

/// The session's latest tasks that their servers still have.
pub(crate) async fn list(request: &Request) -> Json {
    let hub = request.hub();
    let own: Vec<_> = (lock(&hub.tasks.known).iter().rev())
        .filter(|(_, task)| task.session == request.owner())
        .map(|(id, task)| (id.clone(), task.clone()))
        .take(MAX_LISTED)
        .collect();
    let door = &hub.door;
    let states = own.iter().rev().map(|(id, task)| async move {
        let params = Object::from([("taskId", Json::of(&task.own_id))]);
        let caller = std::sync::Arc::new(clawmcp_pool::Unattended);
        Some(renamed(door.request(&task.server, "tasks/get", params, caller).await.ok()?, id))
    });
    Json::object([("tasks", &Json::array(join_all(states).await.into_iter().flatten()))])
}

fn renamed(described: Json, id: &str) -> Json {
    if described.get("taskId").is_some() {
        described.with("taskId", Json::of(id))
    } else {
        described
    }
}
