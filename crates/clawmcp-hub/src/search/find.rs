//! `find_tools`.

use std::collections::BTreeMap;
use std::sync::Arc;

use clawmcp_broker::{Client, Listing, Tool};
use clawmcp_pool::List;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinError;

use super::index::{Index, Matches};

pub(super) const DEFAULT_MATCHES: usize = 10;
pub(super) const MAX_MATCHES: usize = 100;
const SUMMARY_CHARACTERS: usize = 200;

/// Keeps the index from one query to the next.
#[derive(Default)]
pub(crate) struct Finder(Arc<Mutex<Option<Indexed>>>);

struct Indexed {
    /// Of the listing that it was built from.
    digest: u64,
    index: Arc<Index>,
}

impl Finder {
    pub(super) async fn find(&self, door: &Client, arguments: &Value) -> Result<Value, JoinError> {
        let query = arguments["query"].as_str().unwrap_or_default();
        let limit = arguments["limit"]
            .as_u64()
            .and_then(|limit| usize::try_from(limit).ok())
            .map_or(DEFAULT_MATCHES, |limit| limit.clamp(1, MAX_MATCHES));
        let listing = door.tools().await;
        // Now, since a server that answers while the index is built is not in it.
        let missing = missing_servers(door);
        let (tools, has_words) = (&listing.items, query.contains(char::is_alphanumeric));
        let Matches { best, total } = if has_words {
            self.index(&listing).await?.search(query, limit)
        } else {
            Matches { best: (0..tools.len().min(limit)).collect(), total: tools.len() }
        };

        let shown = best.into_iter().filter_map(|position| tools.get(position)).map(summary);
        let mut found = json!({"tools": shown.collect::<Value>(), "total": total});
        if !has_words || total == 0 {
            let mut servers = BTreeMap::<&str, usize>::new();
            for (server, _) in tools.iter().filter_map(|tool| tool.name().split_once("__")) {
                *servers.entry(server).or_default() += 1;
            }
            found["servers"] = json!(servers);
        }
        for (state, names) in missing {
            found[state] = json!(names);
        }
        Ok(found)
    }

    async fn index(&self, listing: &Listing<Arc<[Tool]>>) -> Result<Arc<Index>, JoinError> {
        let mut kept = self.0.clone().lock_owned().await;
        if let Some(kept) = kept.as_ref().filter(|kept| kept.digest == listing.digest) {
            return Ok(kept.index.clone());
        }
        let (tools, digest) = (listing.items.clone(), listing.digest);
        // The lock goes along, so the work is done once even if this query is cancelled.
        let build = move || {
            let index = Arc::new(Index::new(tools.iter().map(|it| it.json(it.name()).value())));
            *kept = Some(Indexed { digest, index: index.clone() });
            index
        };
        tokio::task::spawn_blocking(build).await
    }
}

/// The servers whose tools are not known, under `starting` or `failed`.
fn missing_servers(door: &Client) -> BTreeMap<&'static str, Vec<String>> {
    let mut missing = BTreeMap::<_, Vec<_>>::new();
    for member in door.members().iter().filter(|member| member.known_catalog().is_err()) {
        let state = if member.list_error(List::Tools).is_none() { "starting" } else { "failed" };
        missing.entry(state).or_default().push(member.name().to_owned());
    }
    missing
}

fn summary(tool: &Tool) -> Value {
    let description = tool.json(tool.original_name()).get("description");
    let description = description.and_then(|it| it.text()).unwrap_or_default();
    let line = description.trim().lines().next().unwrap_or_default();
    let line: String = line.chars().take(SUMMARY_CHARACTERS).collect();
    json!({"name": tool.name(), "description": line})
}
