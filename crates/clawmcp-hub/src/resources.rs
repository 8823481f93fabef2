//! Resources keep their URIs, so that links in results work. Only a URI that another server had
//! first is given the form `clawmcp://PREFIX/URI`.

use std::collections::HashSet;
use std::sync::Mutex;

use clawmcp_broker::{Share, Tool};
use clawmcp_pool::rpc::{Json, code};
use clawmcp_pool::{List, Member, RpcError};
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use crate::hub::HubState;
use crate::relay::server_failure;
use crate::request::Request;
use crate::session::Session;
use crate::{Outcome, lock};

const QUALIFIED: &str = "clawmcp://";
const MAX_LINKS: usize = 10_000;
const MAX_LINK_BYTES: usize = 2048;

/// Which server a URI belongs to.
#[derive(Default)]
pub(crate) struct Directory {
    /// Servers in the order in which their lists came, so that a late one takes no URI over.
    seniority: Mutex<IndexSet<String>>,
    /// For URIs that no list has.
    links: Mutex<IndexMap<String, String>>,
}

impl Directory {
    /// Remembers the resources that a tool's result links to or embeds.
    pub(crate) fn follow_links(&self, tool: &Tool, result: Json) -> Json {
        for block in result.get("content").and_then(|content| content.items()).unwrap_or_default() {
            let [uri, resource] = block.pick(["uri", "resource"]);
            let uri = uri.or_else(|| resource?.get("uri")).and_then(|uri| uri.text());
            if let Some(uri) = uri.filter(|uri| uri.len() <= MAX_LINK_BYTES) {
                let mut links = lock(&self.links);
                if links.len() == MAX_LINKS {
                    links.drain(..MAX_LINKS / 2);
                }
                links.insert(uri, tool.server().to_owned());
            }
        }
        result
    }

    fn by_seniority(&self, mut shares: Vec<Share>) -> Vec<Share> {
        let mut seniority = lock(&self.seniority);
        seniority.extend(
            shares.iter().filter(|it| it.items.is_some()).map(|it| it.member.name().to_owned()),
        );
        shares
            .sort_by_key(|share| seniority.get_index_of(share.member.name()).unwrap_or(usize::MAX));
        shares
    }
}

pub(crate) async fn list(session: &Session, list: List) -> Json {
    let hub = &session.hub;
    let shares = hub.directory.by_seniority(session.give(list, hub.door.list(list).await));
    let (mut seen, mut items) = (HashSet::new(), Vec::new());
    for share in &shares {
        for item in share.iter() {
            items.push(if seen.insert(&item.key) && !item.key.starts_with(QUALIFIED) {
                item.json.clone()
            } else {
                let qualified = format!("{QUALIFIED}{}/{}", share.member.prefix(), item.key);
                item.json.with(list.item_key(), Json::of(&qualified))
            });
        }
    }
    Json::object([(list.key(), &Json::array(items))])
}

pub(crate) async fn read(mut request: Request) -> Outcome {
    let asked = request.text("uri")?;
    let (server, own) = owner(&request.hub(), &asked).await?;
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
    let Some((prefix, own)) = uri.strip_prefix(QUALIFIED).and_then(|rest| rest.split_once('/'))
    else {
        let member = search(hub, uri).await.ok_or_else(not_found)?;
        return Ok((member.name().to_owned(), uri.to_owned()));
    };
    let member =
        hub.door.members().into_iter().find(|it| it.prefix() == prefix).ok_or_else(not_found)?;
    let is_visible = hub.door.is_visible(&member).await.map_err(server_failure(member.name()))?;
    is_visible.then(|| (member.name().to_owned(), own.to_owned())).ok_or_else(not_found)
}

/// Waits for lists only while what is known leaves the owner in doubt.
async fn search(hub: &HubState, uri: &str) -> Option<Member> {
    let known = |list| hub.door.known_list(list).items;
    let lister = |shares: Vec<Share>| {
        let mut shares = hub.directory.by_seniority(shares).into_iter();
        shares.find(|share| share.iter().any(|item| item.key == uri)).map(|share| share.member)
    };
    if let Some(member) = lister(known(List::Resources)) {
        return Some(member);
    }
    let members = hub.door.members();
    let watch = |list| members.iter().map(move |member| hub.door.watch(member, list));
    let templates: Vec<_> = watch(List::ResourceTemplates).collect();
    for (index, watching) in watch(List::Resources).collect::<Vec<_>>().into_iter().enumerate() {
        watching.await;
        let mut shares = known(List::Resources);
        shares.retain(|it| members[..=index].iter().any(|seen| seen.name() == it.member.name()));
        if let Some(member) = lister(shares) {
            return Some(member);
        }
    }
    join_all(templates).await;

    // Every answer from here on is a guess, which a first list that is still to come could refute.
    let is_late = |member: &Member, list| {
        member.known_catalog().is_ok()
            && member.known_items(list).is_none()
            && member.list_error(list).is_none()
    };
    let lists = members
        .iter()
        .flat_map(|member| [(member, List::Resources), (member, List::ResourceTemplates)]);
    let mut late: FuturesUnordered<_> = lists
        .filter(|(member, list)| is_late(member, *list))
        .map(|(member, list)| member.refresh(list))
        .collect();
    loop {
        if let Some(member) = lister(known(List::Resources)) {
            return Some(member);
        }
        if late.next().await.is_none() {
            return guess(hub, uri);
        }
    }
}

fn guess(hub: &HubState, uri: &str) -> Option<Member> {
    let shares = hub.directory.by_seniority(hub.door.known_list(List::ResourceTemplates).items);
    let fitting = shares.iter().rev().flat_map(|share| {
        share.iter().filter_map(move |template| Some((fit(&template.key, uri)?, share)))
    });
    let best_fit = fitting.max_by_key(|(length, _)| *length).map(|(_, share)| share);
    // A server's link comes after the lists, or it could take over another's resource by naming it.
    let linked = || {
        let server = lock(&hub.directory.links).get(uri).cloned()?;
        shares.iter().find(|share| share.member.name() == server)
    };
    let with_app = || {
        let tools = uri.starts_with("ui://").then(|| hub.door.known_tools().items)?;
        let app = |tool: &Tool| {
            tool.served()?.own()?.json().get("_meta")?.get("ui")?.get("resourceUri")?.text()
        };
        let tool = tools.iter().find(|tool| app(tool).as_deref() == Some(uri))?;
        shares.iter().find(|share| share.member.name() == tool.server())
    };
    let only = || {
        let mut candidates = shares.iter().filter(|share| match share.member.known_catalog() {
            Ok(catalog) => catalog.supports("resources"),
            Err(_) => share.member.list_error(List::Tools).is_none(),
        });
        let only = candidates.next().filter(|share| share.member.known_catalog().is_ok());
        only.filter(|_| candidates.next().is_none())
    };
    Some(best_fit.or_else(linked).or_else(with_app).or_else(only)?.member.clone())
}

/// How much literal text `template` has, if `uri` holds all of it in order, from its start.
fn fit(template: &str, uri: &str) -> Option<usize> {
    let mut literals =
        template.split('{').map(|part| part.split_once('}').map_or(part, |(_, literal)| literal));
    let first = literals.next()?;
    let mut rest = uri.strip_prefix(first)?;
    literals.try_fold(first.len(), |length, literal| {
        rest = rest.split_once(literal)?.1;
        Some(length + literal.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_fits_by_its_literal_text() {
        for (template, uri, expected) in [
            ("db://{table}/rows/{id}", "db://users/rows/7", Some(11)),
            ("db://{table}/rows/{id}", "db://{table}/rows/{id}", Some(11)),
            ("db://{table}/rows/{id}", "db://users/schema", None),
            ("file:///{+path}{?raw}", "file:///a/b", Some(8)),
            ("file:///{path}", "db://users", None),
        ] {
            assert_eq!(fit(template, uri), expected, "{template} on {uri}");
        }
    }
}
