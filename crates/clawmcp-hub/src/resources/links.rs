//! Makes each URI in a tool or in its result lead back to the server that gave it.

use std::cell::OnceCell;
use std::collections::HashMap;

use clawmcp_broker::{Share, Tool};
use clawmcp_pool::rpc::Json;
use clawmcp_pool::{List, Member};

use super::routing::best_fit;
use super::{qualified, unqualified};
use crate::hub::HubState;
use crate::lock;

const MAX_LINKS: usize = 10_000;
const MAX_LINK_BYTES: usize = 2048;
/// Where a tool's `_meta` names its App.
const APP_KEYS: [&[&str]; 3] =
    [&["ui", "resourceUri"], &["ui/resourceUri"], &["openai/outputTemplate"]];

/// Whose each URI is as of now. Most results have none, so the lists are looked at only for one.
pub(crate) struct Owners<'h> {
    hub: &'h HubState,
    lists: OnceCell<Lists>,
}

struct Lists {
    listers: HashMap<String, Member>,
    templates: Vec<Share>,
}

impl<'h> Owners<'h> {
    pub(crate) fn new(hub: &'h HubState) -> Self {
        Self { hub, lists: OnceCell::new() }
    }

    pub(crate) fn with_own_app(&self, tool: &Tool, definition: Json) -> Json {
        let Some(meta) = definition.get("_meta") else { return definition };
        let renamed = APP_KEYS
            .iter()
            .fold(meta.clone(), |meta, path| self.rename(tool, &meta, path).unwrap_or(meta));
        if renamed == meta { definition } else { definition.with("_meta", renamed) }
    }

    /// A result's `content`, if it has to change.
    pub(crate) fn with_own_links(&self, tool: &Tool, content: &Json) -> Option<Json> {
        let (mut blocks, mut is_renamed) = (content.items()?, false);
        for block in &mut blocks {
            let path: &[&str] = match block.pick(["uri", "resource"]) {
                [Some(_), _] => &["uri"],
                [_, Some(_)] => &["resource", "uri"],
                _ => continue,
            };
            if let Some(renamed) = self.rename(tool, block, path) {
                (*block, is_renamed) = (renamed, true);
            }
        }
        is_renamed.then(|| Json::array(blocks))
    }

    /// `None` if the URI at `path` can stay.
    fn rename(&self, tool: &Tool, json: &Json, path: &[&str]) -> Option<Json> {
        let Some((key, rest)) = path.split_first() else {
            let (member, uri) = (tool.served()?.member(), json.text()?);
            // One that has no resources links to something that the client fetches by other means.
            let is_readable =
                member.known_catalog().is_ok_and(|catalog| catalog.supports("resources"));
            return (!self.claim(member, &uri) && is_readable)
                .then(|| Json::of(&qualified(member, &uri)));
        };
        Some(json.with(key, self.rename(tool, &json.get(key)?, rest)?))
    }

    /// Whether a read of `uri` goes to this server. If it would go to none, it does from now on.
    fn claim(&self, member: &Member, uri: &str) -> bool {
        let Lists { listers, templates } = self.lists.get_or_init(|| {
            let known =
                |list| self.hub.directory.by_seniority(self.hub.door.known_list(list).items);
            let shares = known(List::Resources);
            let listed = shares
                .iter()
                .rev()
                .flat_map(|it| it.iter().map(|item| (item.key.clone(), it.member.clone())));
            Lists { listers: listed.collect(), templates: known(List::ResourceTemplates) }
        });
        if unqualified(uri).is_some() {
            return false;
        }
        if let Some(owner) = listers.get(uri).or_else(|| Some(&best_fit(templates, uri)?.member)) {
            return owner.name() == member.name();
        }
        if self.hub.directory.is_replicated && !uri.starts_with("http") {
            return false;
        }
        let mut links = lock(&self.hub.directory.links);
        // A page of the web is the same whoever links to it.
        if let Some(owner) = links.get(uri).filter(|_| !uri.starts_with("http")) {
            return owner == member.name();
        }
        if links.len() == MAX_LINKS {
            links.drain(..MAX_LINKS / 2);
        }
        links.extend(
            (uri.len() <= MAX_LINK_BYTES).then(|| (uri.to_owned(), member.name().to_owned())),
        );
        true
    }
}
