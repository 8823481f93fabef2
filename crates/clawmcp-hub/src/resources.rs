//! Resources keep their URIs, so that links in results work. Only a URI that an earlier server
//! lists too is given the form `clawmcp://PREFIX/URI`.

use std::collections::HashSet;
use std::sync::Mutex;

use clawmcp_registry::pool::{List, RpcError};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::dispatch::Request;
use crate::hub::Shared;
use crate::lock;
use crate::relay::failure;
use crate::rpc::{self, Outcome};

const QUALIFIED: &str = "clawmcp://";
const MAX_LINKS: usize = 10_000;
const MAX_LINK_BYTES: usize = 2048;

/// Which server a URI came from, for those that no list has.
#[derive(Default)]
pub(crate) struct Directory(Mutex<IndexMap<String, String>>);

impl Directory {
    /// Remembers the resources that a tool's result links to or embeds.
    pub(crate) fn note_links(&self, server: &str, result: &Value) {
        let blocks = result["content"].as_array().into_iter().flatten();
        for uri in blocks
            .filter_map(|block| block["uri"].as_str().or(block["resource"]["uri"].as_str()))
            .filter(|uri| uri.len() <= MAX_LINK_BYTES)
        {
            let mut links = lock(&self.0);
            if links.len() == MAX_LINKS {
                links.drain(..MAX_LINKS / 2);
            }
            links.insert(uri.to_owned(), server.to_owned());
        }
    }
}

pub(crate) async fn list(hub: &Shared, list: List) -> Value {
    let key = address_key(list);
    let mut seen = HashSet::new();
    let mut items = Vec::new();
    for share in hub.offering.list(list).await {
        for item in share.items.iter() {
            let Some(uri) = item[key].as_str() else { continue };
            let mut item = item.clone();
            if !seen.insert(uri.to_owned()) || uri.starts_with(QUALIFIED) {
                item[key] = format!("{QUALIFIED}{}/{uri}", share.prefix).into();
            }
            items.push(item);
        }
    }
    [(list.key(), Value::Array(items))].into_iter().collect()
}

pub(crate) async fn read(mut request: Request) -> Outcome {
    let asked = rpc::text(&request.params, "uri")?;
    let (server, own) = owner(&request.hub(), &asked).await?;
    request.params.insert("uri".to_owned(), own.as_str().into());
    let mut result = request.forward_to(server, "resources/read").await?;
    // Under its own URI, a qualified resource would pass for the earlier server's.
    let contents = result.get_mut("contents").and_then(Value::as_array_mut);
    for content in contents.into_iter().flatten().filter(|content| content["uri"] == own) {
        content["uri"] = asked.as_str().into();
    }
    Ok(result)
}

/// The server of a URI or template, and its form there. A URI is never tried on one server after
/// another, which would show each of them what the client reads from the others.
pub(crate) async fn owner(hub: &Shared, uri: &str) -> Result<(String, String), RpcError> {
    let not_found = || {
        rpc::with_data(
            RpcError::new(rpc::RESOURCE_NOT_FOUND, format!("no server offers {uri}")),
            json!({"uri": uri}),
        )
    };
    let Some((prefix, own)) = uri.strip_prefix(QUALIFIED).and_then(|rest| rest.split_once('/'))
    else {
        return Ok((search(hub, uri).await.ok_or_else(not_found)?, uri.to_owned()));
    };
    let pool = hub.offering.pool();
    let server = pool.servers().find(|(_, other)| *other == prefix).ok_or_else(not_found)?.0.name();
    let is_visible =
        hub.offering.is_visible(server).await.map_err(|error| failure(server, &error))?;
    is_visible.then(|| (server.to_owned(), own.to_owned())).ok_or_else(not_found)
}

async fn search(hub: &Shared, uri: &str) -> Option<String> {
    let listed = hub.offering.list(List::Resources).await;
    if let Some(share) =
        listed.iter().find(|share| share.items.iter().any(|item| item["uri"] == uri))
    {
        return Some(share.server.clone());
    }
    // A server's link comes after the lists, or it could take over another's resource by naming it.
    let templates = hub.offering.list(List::ResourceTemplates).await;
    let fitting = templates.iter().rev().flat_map(|share| {
        share
            .items
            .iter()
            .filter_map(move |item| Some((fit(item["uriTemplate"].as_str()?, uri)?, &share.server)))
    });
    let best_fit = fitting.max_by_key(|(length, _)| *length).map(|(_, server)| server.clone());
    let linked = lock(&hub.directory.0)
        .get(uri)
        .filter(|server| listed.iter().any(|share| share.server == **server))
        .cloned();
    if let Some(server) = best_fit.or(linked) {
        return Some(server);
    }

    let toolbox = hub.offering.tools().await;
    if let Some(tool) = toolbox.tools().find(|tool| {
        uri.starts_with("ui://") && tool.definition()["_meta"]["ui"]["resourceUri"] == uri
    }) {
        return Some(tool.server().to_owned());
    }
    let mut with_resources = listed.iter().filter(|share| {
        toolbox.catalog(&share.server).is_some_and(|catalog| catalog.supports("resources"))
    });
    with_resources
        .next()
        .filter(|_| with_resources.next().is_none())
        .map(|only| only.server.clone())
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

fn address_key(list: List) -> &'static str {
    if list == List::Resources { "uri" } else { "uriTemplate" }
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
