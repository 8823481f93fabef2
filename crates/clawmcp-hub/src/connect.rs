//! `connect`: a hub of one server, which appears as itself.

use clawmcp_pool::rpc::{Json, Object, code, meta};
use clawmcp_pool::{List, Member, RpcError};
use serde_json::json;
use tokio::time::timeout_at;

use crate::hub::HubState;
use crate::relay::server_failure;
use crate::request::Request;
use crate::{Outcome, tools};

/// The server is started at once, as its client would have done. What it said last time stands in
/// for it only if it is slow.
pub(crate) async fn greeting(hub: &HubState, server: &str, is_discovery: bool) -> Outcome<Object> {
    let member = hub.door.member(server).map_err(server_failure(server))?;
    drop(hub.door.watch(&member, List::Tools));
    let started = match timeout_at(hub.started_by, member.start()).await {
        Ok(started) => started,
        Err(_) if member.greeting().is_some() => Ok(()),
        Err(_) => member.start().await,
    };
    let Some(greeting) = member.greeting() else {
        return started.map(|()| Object::default()).map_err(server_failure(server));
    };
    let capabilities =
        greeting.get("capabilities").filter(|it| it.is_object()).cloned().unwrap_or(json!({}));
    let is_experimental = capabilities["experimental"].as_object().is_some_and(|it| !it.is_empty());
    if is_discovery && is_experimental && greeting["supportedVersions"].is_null() {
        // Its own notifications, such as a channel's, can reach a client only in a session.
        return Err(RpcError::new(code::METHOD_NOT_FOUND, "send `initialize`"));
    }
    let mut result = Object::from([("capabilities", Json::of(&capabilities))]);
    if let Some(instructions) = hub.door.instructions(&member) {
        result.insert("instructions", Json::of(&instructions));
    }
    Ok(result)
}

pub(crate) fn server_info(hub: &HubState, server: &str) -> Option<Json> {
    let greeting = hub.door.member(server).ok()?.greeting()?;
    let stated = [&greeting["serverInfo"], &greeting["_meta"][meta::SERVER_INFO]];
    stated
        .into_iter()
        .find(|info| info["name"].is_string() && info["version"].is_string())
        .map(Json::of)
}

/// Everything but the session's own business goes to the server, methods that we do not know too.
pub(crate) async fn serve(request: Request, server: &str, method: &str) -> Outcome {
    let hub = request.hub();
    let Some(list) = List::ALL.into_iter().find(|list| list.method() == method) else {
        return request.forward_to(server.to_owned(), method).await;
    };
    let member = hub.door.member(server).map_err(server_failure(server))?;
    await_list(&hub, &member, list).await?;
    if list == List::Tools {
        return Ok(tools::list(&request).await);
    }
    if member.known_catalog().is_ok_and(|catalog| !catalog.supports(list.capability())) {
        return Err(RpcError::new(code::METHOD_NOT_FOUND, "Method not found"));
    }
    let shares = request.session.give(list, hub.door.list(list).await);
    let items = shares.iter().flat_map(|share| share.iter().map(|item| item.json.clone()));
    Ok(Json::object([(list.key(), &Json::array(items))]))
}

/// With one server, there is nothing else to give while it is late.
async fn await_list(hub: &HubState, member: &Member, list: List) -> Outcome<()> {
    let is_known = if list == List::Tools {
        member.known_catalog().is_ok()
    } else {
        member.known_items(list).is_some()
    };
    if is_known {
        let _ = timeout_at(hub.started_by, member.refresh(list)).await;
        return Ok(());
    }
    member.refresh(list).await.map_err(server_failure(member.name()))
}
