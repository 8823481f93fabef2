//! `tools/list` and `tools/call`.

use std::sync::Arc;

use clawmcp_broker::{Call, CallError, Client, Tool, Verdict};
use clawmcp_pool::rpc::{Json, Object, tool_error};
use clawmcp_pool::{Caller, ErrorKind, List, Unattended};

use crate::relay::{explained, failure};
use crate::request::Request;
use crate::resources::Owners;
use crate::session::Session;
use crate::{Outcome, invalid_params, launch, lock, search, shapes};

pub(crate) async fn list(request: &Request) -> Json {
    let hub = request.hub();
    if hub.search {
        return Json::object([("tools", &search::definitions())]);
    }
    let (tools, owners) =
        (request.session.give(List::Tools, request.door().tools().await), Owners::new(&hub));
    let definition = |tool: &Tool| {
        let definition = if hub.single.is_some() {
            tool.json(tool.original_name())
        } else {
            owners.with_own_app(tool, tool.json(tool.name()))
        };
        if request.is_stateless { definition } else { shapes::session_tool(definition) }
    };
    Json::object([("tools", &Json::array(tools.iter().map(definition)))])
}

pub(crate) async fn call(request: Request) -> Outcome {
    let (hub, name, door) = (request.hub(), request.text("name")?, request.door());
    if hub.search && search::is_own(&name) {
        return Box::pin(search::call(&name, request)).await;
    }
    let found = match &hub.single {
        Some(server) => Box::pin(door.own_tool(server, &name)).await,
        None => door.tool(&name).await,
    };
    match found {
        Err(CallError::NotOffered) => {
            Box::pin(call_found(Ok(of_an_app(&request, &name)?), request)).await
        }
        found => call_found(found, request).await,
    }
}

/// An App calls its server's tools by their own names, and its host does not say which App it is.
fn of_an_app(request: &Request, name: &str) -> Outcome<Tool> {
    let mut tools = request.door().tools_of_apps(name);
    if tools.len() > 1 {
        let shown = lock(&request.session.app_servers);
        tools.retain(|tool| shown.is_empty() || shown.contains(tool.server()));
    }
    match &tools[..] {
        [] => Err(invalid_params(format!("no tool named `{name}` is offered"))),
        [only] => Ok(only.clone()),
        [first, second, ..] => Err(invalid_params(format!(
            "`{}` and `{}` both have an App with a tool `{name}`; give this client one of them through `clawmcp connect`",
            first.server(),
            second.server()
        ))),
    }
}

pub(crate) async fn call_found(found: Result<Tool, CallError>, request: Request) -> Outcome {
    let tool = match found {
        Ok(tool) => tool,
        Err(error) => return Ok(tool_error(&explained(&error))),
    };
    let (session, door, owner) = (request.session.clone(), request.door(), request.owner());
    let calling = |params, caller| async move {
        let result = match send(&session, &door, &tool, params, caller).await {
            Ok(result) => result,
            Err(error) if error.rpc().is_some() => return Err(failure(&error)),
            // A model gets to read a tool's error, and often not a protocol error.
            Err(error) => return Ok(tool_error(&explained(&error))),
        };
        let own = tool.served().and_then(|tool| Some(tool.own()?.json()));
        // One pass over what may be megabytes.
        let [output, content, task, id] =
            result.pick(["structuredContent", "content", "task", "taskId"]);
        let output =
            output.filter(|_| owner.is_some()).and_then(|it| shapes::session_output(own, &it));
        let mut result = with(result, "structuredContent", output);
        let hub = &session.hub;
        if hub.single.is_none() {
            result = with(
                result,
                "content",
                content.and_then(|it| Owners::new(hub).with_own_links(&tool, &it)),
            );
        }
        if hub.single.is_none() || hub.is_shared {
            // Outside a session, a task's members stand in the result itself.
            let alias = |id: Json| hub.tasks.note(tool.server(), owner, &id);
            result = match task.filter(|_| owner.is_some()) {
                Some(task) => with(
                    result,
                    "task",
                    task.get("taskId").and_then(alias).map(|id| task.with("taskId", id)),
                ),
                None => with(result, "taskId", id.and_then(alias)),
            };
        }
        Ok(result)
    };
    request.forward(calling).await
}

fn with(result: Json, key: &str, changed: Option<Json>) -> Json {
    changed.map(|member| result.with(key, member)).unwrap_or(result)
}

async fn send(
    session: &Session,
    door: &Client,
    tool: &Tool,
    params: Object,
    caller: Arc<dyn Caller>,
) -> Result<Json, CallError> {
    let call = Call::new(params, caller);
    launch::note_call(session, tool);
    match (tool.served().map(|tool| tool.own()), session.hub.stage.get()) {
        (None, _) => Box::pin(launch::call(session, tool, call)).await,
        (Some(Some(own)), _) if own.runs_only_as_task() && call.params.get("task").is_none() => {
            Box::pin(run_as_task(door, tool, call)).await
        }
        (_, Some(stage)) if tool.has_meta() && door.verdict(tool) != Verdict::Deny => {
            Ok(match stage.call(door, tool, call).await? {
                (result, Some(view)) => Box::pin(launch::note_view(session, view, result)).await,
                (result, None) => result,
            })
        }
        _ => door.call(tool, call).await,
    }
}

/// For a client that knows nothing of the tasks of protocol 2025-11-25.
async fn run_as_task(door: &Client, tool: &Tool, mut call: Call<'_>) -> Result<Json, CallError> {
    let caller = call.caller.clone();
    call.params.insert("task", Json::EMPTY);
    let created = door.call(tool, call).await?;
    let Some(id) = created.get("task").and_then(|task| task.get("taskId")) else {
        return Ok(created);
    };
    let params = Object::from([("taskId", id)]);
    // Only we know the task's id, so it is ours to cancel if its result is given up.
    let (answered, waiting) = tokio::sync::oneshot::channel();
    let (cancelling, server, task) = (door.clone(), tool.server().to_owned(), params.clone());
    tokio::spawn(async move {
        if waiting.await.is_err() {
            let _ = cancelling.request(&server, "tasks/cancel", task, Arc::new(Unattended)).await;
        }
    });
    let outcome = door.request(tool.server(), "tasks/result", params, caller).await;
    // A server that has gone has taken the task with it, and is not started just to hear of it.
    let may_run_on = matches!(&outcome, Err(CallError::Server { error, .. })
        if error.rpc().is_none() && error.kind() != ErrorKind::Closed);
    if !may_run_on {
        let _ = answered.send(());
    }
    outcome
}
