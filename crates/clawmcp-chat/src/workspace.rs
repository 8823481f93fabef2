//! Whether an agent's workspace is on this machine.
//!
//! A loopback address does not prove it: it may be a tunnel or a container. So the directory that the
//! Gateway names counts only if it holds what the Gateway sees there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::UNIX_EPOCH;

use clawmcp_gateway::Connection;
use serde_json::{Value, json};

use crate::{items, lock};

/// Those that have passed. One that is being edited might not pass again.
#[derive(Default)]
pub(crate) struct Workspaces(Mutex<HashSet<PathBuf>>);

impl Workspaces {
    /// The workspace of this agent, or of the default one.
    pub(crate) async fn of(&self, connection: &Connection, agent: Option<&str>) -> Option<PathBuf> {
        let agents = connection.request("agents.list", json!({})).await.ok()?;
        let id = agent.or(agents["defaultId"].as_str())?;
        let agent = items(&agents["agents"]).iter().find(|agent| agent["id"] == id)?;
        let root = PathBuf::from(agent["workspace"].as_str()?);
        if lock(&self.0).contains(&root) {
            return Some(root);
        }
        let listed =
            connection.request("agents.workspace.list", json!({"agentId": id})).await.ok()?;
        let checking = move || holds(&root, items(&listed["entries"])).then_some(root);
        let root = tokio::task::spawn_blocking(checking).await.ok()??;
        lock(&self.0).insert(root.clone());
        Some(root)
    }
}

fn holds(root: &Path, entries: &[Value]) -> bool {
    let is_here = |entry: &Value| {
        let modified = root.join(entry["name"].as_str()?).metadata().ok()?.modified().ok()?;
        let ours = modified.duration_since(UNIX_EPOCH).ok()?.as_millis();
        Some(ours.abs_diff(entry["updatedAtMs"].as_u64()?.into()) <= 1)
    };
    let Ok(mut local) = root.read_dir() else { return false };
    root.is_absolute()
        && entries.is_empty() == local.next().is_none()
        && entries.iter().all(|entry| is_here(entry) == Some(true))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_directory_of_the_same_name_on_another_machine_does_not_count() {
        let root = tempfile::tempdir().unwrap();
        assert!(holds(root.path(), &[]));
        let file = std::fs::File::create(root.path().join("AGENTS.md")).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
        let listed = |name, at: u64| [json!({"name": name, "updatedAtMs": at})];
        assert!(holds(root.path(), &listed("AGENTS.md", 1_000_000_000_000)));
        assert!(!holds(root.path(), &listed("AGENTS.md", 1_000_000_005_000)));
        assert!(!holds(root.path(), &listed("SOUL.md", 1_000_000_000_000)));
        assert!(!holds(root.path(), &[]));
    }
}
