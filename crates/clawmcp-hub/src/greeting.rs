//! What the hub says of itself in answer to `initialize` and `server/discover`.

use std::fmt::Write as _;
use std::time::Duration;

use clawmcp_pool::List;
use clawmcp_pool::rpc::{self, Json, Object, SESSION_VERSIONS, STATELESS_VERSION};
use futures::future::join_all;
use serde_json::json;

use crate::hub::HubState;
use crate::{Outcome, connect};

const INTRODUCTION: &str =
    "Several MCP servers stand behind this one. Their tools and prompts are named SERVER__NAME.";
/// For its tools, which say whether it is visible. It may be waiting to ask our client something.
const TOOLS_WAIT: Duration = Duration::from_millis(200);
const CUT: &str = "… [cut]";

pub(crate) async fn initialize(hub: &HubState, asked: Option<String>) -> Outcome {
    let version = asked.as_deref().filter(|version| SESSION_VERSIONS.contains(version));
    let mut result = match &hub.single {
        Some(server) => connect::greeting(hub, server, false).await?,
        None => {
            introduction(
                hub,
                "tasks",
                &json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}),
            )
            .await
        }
    };
    result.insert("protocolVersion", Json::of(version.unwrap_or(SESSION_VERSIONS[0])));
    result.insert("serverInfo", server_info(hub));
    Ok(result.to_json())
}

pub(crate) async fn discover(hub: &HubState) -> Outcome {
    let mut result = match &hub.single {
        Some(server) => connect::greeting(hub, server, true).await?,
        None => {
            introduction(hub, "extensions", &json!({"io.modelcontextprotocol/tasks": {}})).await
        }
    };
    result.insert("supportedVersions", Json::of(&supported_versions()));
    Ok(result.to_json())
}

pub(crate) fn server_info(hub: &HubState) -> Json {
    hub.single
        .as_ref()
        .and_then(|server| connect::server_info(hub, server))
        .unwrap_or_else(rpc::implementation)
}

pub(crate) fn supported_versions() -> Vec<&'static str> {
    [STATELESS_VERSION].into_iter().chain(SESSION_VERSIONS).collect()
}

/// Servers come and go with the config, so the hub declares everything that one might have. The
/// two eras declare tasks under different keys.
async fn introduction(hub: &HubState, tasks_key: &str, tasks: &serde_json::Value) -> Object {
    let capabilities = json!({
        "tools": {"listChanged": true},
        "prompts": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "completions": {},
        "logging": {},
        tasks_key: tasks,
    });
    Object::from([
        ("capabilities", Json::of(&capabilities)),
        ("instructions", Json::of(&instructions(hub).await)),
    ])
}

async fn instructions(hub: &HubState) -> String {
    let mut members = hub.door.members();
    // Under `--search`, nothing else would start a server before it is needed.
    if !hub.search {
        let unknown = members.iter().filter(|member| member.known_catalog().is_err());
        join_all(unknown.map(|member| async {
            let greeted = async {
                let _ = member.start().await;
                tokio::time::sleep(TOOLS_WAIT).await;
            };
            tokio::select! {
                () = hub.door.watch(member, List::Tools) => {}
                () = greeted => {}
            }
        }))
        .await;
    }
    let visible = hub.door.visible_servers();
    members.retain(|member| visible.contains(member.name()) || member.known_catalog().is_err());
    let own = members.iter().filter_map(|member| {
        let text = hub.door.instructions(member)?.trim().to_owned();
        (!text.is_empty()).then(|| (member.prefix(), text))
    });
    joined(&own.collect::<Vec<_>>(), hub.instructions_bytes)
}

/// The longest are cut first, so that one wordy server costs no other its say.
fn joined(own: &[(&str, String)], max_bytes: usize) -> String {
    let total = |limit: usize| {
        let parts =
            own.iter().map(|(prefix, text)| prefix.len() + 6 + text.len().min(limit + CUT.len()));
        INTRODUCTION.len() + parts.sum::<usize>()
    };
    let mut limit = max_bytes;
    while limit > 0 && total(limit) > max_bytes {
        limit = limit * 31 / 32;
    }
    let mut all = INTRODUCTION.to_owned();
    for (prefix, text) in own {
        let kept = if text.len() <= limit + CUT.len() {
            text
        } else {
            &text[..text.floor_char_boundary(limit)]
        };
        let mark = if kept.len() < text.len() { CUT } else { "" };
        let _ = write!(all, "\n\n## {prefix}\n{kept}{mark}");
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wordy_server_is_cut_and_the_others_are_whole() {
        let mut own = vec![("wordy", "é".repeat(100_000)); 40];
        own.push(("brief", "Open a notebook first.".to_owned()));
        let all = joined(&own, 4096);
        assert!(all.ends_with("é… [cut]\n\n## brief\nOpen a notebook first."));
        assert!((3800..=4096).contains(&all.len()));
    }
}
