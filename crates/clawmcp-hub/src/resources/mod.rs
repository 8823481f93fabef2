//! Resources keep their URIs, so that links in results work. Only a URI that would lead to another
//! server is given the form `clawmcp://PREFIX/URI`, or `ui://clawmcp/PREFIX/…` for an App.

mod links;
mod routing;

use std::collections::HashSet;

use clawmcp_pool::rpc::{Json, code};
use clawmcp_pool::{List, Member, RpcError};
use serde_json::json;

pub(crate) use self::links::Owners;
pub(crate) use self::routing::Directory;
use crate::hub::HubState;
use crate::relay::server_failure;
use crate::request::Request;
use crate::session::Session;
use crate::{Outcome, lock};

const QUALIFIED: &str = "clawmcp://";
/// Hosts show only Apps whose URIs have this scheme.
const APP: &str = "ui://";
const QUALIFIED_APP: &str = "ui://clawmcp/";

pub(crate) async fn list(session: &Session, list: List) -> Json {
    let hub = &session.hub;
    let shares = hub.directory.by_seniority(session.give(list, hub.door.list(list).await));
    let (mut seen, mut items) = (HashSet::new(), Vec::new());
    for share in &shares {
        for item in share.iter() {
            items.push(if seen.insert(&item.key) && unqualified(&item.key).is_none() {
                item.json.clone()
            } else {
                item.json.with(list.item_key(), Json::of(&qualified(&share.member, &item.key)))
            });
        }
    }
    Json::object([(list.key(), &Json::array(items))])
}

pub(crate) async fn read(mut request: Request) -> Outcome {
    let asked = request.text("uri")?;
    let (server, own) = owner(&request.hub(), &asked).await?;
    if own.starts_with(APP) {
        lock(&request.session.app_servers).insert(server.clone());
    }
    request.params.insert("uri", Json::of(&own));
    let result = request.forward_to(server, "resources/read").await?;
    // Under its own URI, a qualified resource would pass for the other server's.
    let Some(contents) = (own != asked).then(|| result.get("contents")?.items()).flatten() else {
        return Ok(result);
    };
    let rename = |content: Json| match content.get("uri").and_then(|uri| uri.text()) {
        Some(uri) if uri == own => content.with("uri", Json::of(&asked)),
        _ => content,
    };
    Ok(result.with("contents", Json::array(contents.into_iter().map(rename))))
}

/// The server of a URI or template, and its form there. A URI is never tried on one server after
/// another, which would show each of them what the client reads from the others.
pub(crate) async fn owner(hub: &HubState, uri: &str) -> Outcome<(String, String)> {
    let not_found = || {
        RpcError::new(code::RESOURCE_NOT_FOUND, format!("no server offers {uri}"))
            .with_data(json!({"uri": uri}))
    };
    if let Some(server) = &hub.single {
        return Ok((server.clone(), uri.to_owned()));
    }
    let Some((prefix, own)) = unqualified(uri) else {
        let member = routing::search(hub, uri).await.ok_or_else(not_found)?;
        return Ok((member.name().to_owned(), uri.to_owned()));
    };
    let member =
        hub.door.members().into_iter().find(|it| it.prefix() == prefix).ok_or_else(not_found)?;
    let is_visible = hub.door.is_visible(&member).await.map_err(server_failure(member.name()))?;
    is_visible.then(|| (member.name().to_owned(), own)).ok_or_else(not_found)
}

fn qualified(member: &Member, uri: &str) -> String {
    let (start, rest) =
        uri.strip_prefix(APP).map_or((QUALIFIED, uri), |rest| (QUALIFIED_APP, rest));
    format!("{start}{}/{rest}", member.prefix())
}

/// The server's prefix and its own URI.
fn unqualified(uri: &str) -> Option<(&str, String)> {
    [(QUALIFIED, ""), (QUALIFIED_APP, APP)].into_iter().find_map(|(start, scheme)| {
        let (prefix, rest) = uri.strip_prefix(start)?.split_once('/')?;
        Some((prefix, format!("{scheme}{rest}")))
    })
}
