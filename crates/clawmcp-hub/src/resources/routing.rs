//! Which server a read goes to.

use std::sync::Mutex;

use clawmcp_broker::{Share, Tool};
use clawmcp_pool::{List, Member};
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use indexmap::{IndexMap, IndexSet};

use crate::hub::HubState;
use crate::lock;

/// Which server a URI belongs to.
pub(crate) struct Directory {
    /// Replicas must agree, so they go by nothing that only one of them has seen.
    pub(super) is_replicated: bool,
    /// Servers in the order in which their lists came, so that a late one takes no URI over.
    seniority: Mutex<IndexSet<String>>,
    /// For URIs that no list has.
    pub(super) links: Mutex<IndexMap<String, String>>,
}

impl Directory {
    pub(crate) fn new(is_replicated: bool) -> Self {
        Self { is_replicated, seniority: Mutex::default(), links: Mutex::default() }
    }

    pub(super) fn by_seniority(&self, mut shares: Vec<Share>) -> Vec<Share> {
        if self.is_replicated {
            return shares;
        }
        let mut seniority = lock(&self.seniority);
        seniority.extend(
            shares.iter().filter(|it| it.items.is_some()).map(|it| it.member.name().to_owned()),
        );
        shares
            .sort_by_key(|share| seniority.get_index_of(share.member.name()).unwrap_or(usize::MAX));
        shares
    }
}

/// Waits for lists only while what is known leaves the owner in doubt.
pub(super) async fn search(hub: &HubState, uri: &str) -> Option<Member> {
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
    Some(best_fit(&shares, uri).or_else(linked).or_else(with_app).or_else(only)?.member.clone())
}

pub(super) fn best_fit<'s>(templates: &'s [Share], uri: &str) -> Option<&'s Share> {
    let fitting = templates.iter().rev().flat_map(|share| {
        share.iter().filter_map(move |template| Some((fit(&template.key, uri)?, share)))
    });
    fitting.max_by_key(|(length, _)| *length).map(|(_, share)| share)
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
