//! Where in a client's file the servers are. Its name does not settle that.

use serde_json::{Map, Value};

use super::file::ClientFile;
use super::{Client, ClientError};

/// The top-level keys that may hold servers, and whose key each is.
pub(super) const KEYS: [(&str, Option<Client>); 5] = [
    ("mcpServers", None),
    ("mcp_servers", Some(Client::Codex)),
    ("context_servers", Some(Client::Zed)),
    ("servers", Some(Client::VsCode)),
    ("mcp", Some(Client::OpenCode)),
];

#[derive(Default)]
pub(super) struct Layout {
    pub(super) servers: Map<String, Value>,
    /// Whose layout it is, if only one client has it.
    pub(super) client: Option<Client>,
}

impl ClientFile {
    /// `None` if it has no known layout. The key of its `owner` is tried first.
    pub(super) fn layout(&self, owner: Option<Client>) -> Result<Option<Layout>, ClientError> {
        let own = owner.map(|owner| (owner.servers_key(), Some(owner)));
        let mut empty = None;
        for (key, client) in own.into_iter().chain(KEYS) {
            let Some(block) = self.root.get(key).filter(|block| !is_entry(block)) else { continue };
            let is_own = own.is_some_and(|(own, _)| own == key);
            // Another client's key may mean something else in this file.
            if owner.is_some()
                && !is_own
                && !holds_entries(block)
                && !holds_entries(&block["servers"])
            {
                continue;
            }
            let layout = match key {
                "mcp" => self.under_mcp(is_own)?,
                _ => Layout { servers: self.servers(key)?, client },
            };
            if !layout.servers.is_empty() {
                return Ok(Some(layout));
            }
            empty.get_or_insert(layout);
        }
        Ok(self.unwrapped().or(empty))
    }

    /// OpenCode 2 and VS Code's older settings have their servers under `mcp.servers`.
    pub(super) fn nested_servers(&self) -> Option<&Map<String, Value>> {
        Some(&self.root["mcp"]["servers"]).filter(|block| !is_entry(block))?.as_object()
    }

    fn under_mcp(&self, is_own: bool) -> Result<Layout, ClientError> {
        let mut servers = self.servers("mcp")?;
        let Some(nested) = self.nested_servers() else {
            return Ok(Layout { servers, client: Some(Client::OpenCode) });
        };
        servers.retain(|_, entry| is_entry(entry));
        servers.extend(nested.clone());
        let is_opencodes = is_own || servers.values().any(has_opencodes_form);
        let client = if is_opencodes { Client::OpenCode } else { Client::VsCode };
        Ok(Layout { servers, client: Some(client) })
    }

    /// Plugins list their servers with no key around them.
    fn unwrapped(&self) -> Option<Layout> {
        let mut servers = self.root.as_object()?.clone();
        servers.retain(|_, entry| entry.is_object());
        // In a file of other settings, one block may have a `command` or a `url` by chance.
        let is_for_servers = self.path.file_name()?.to_string_lossy().contains("mcp");
        let fits = holds_entries(&self.root) && (is_for_servers || servers.values().all(is_entry));
        let is_opencodes = servers.values().any(has_opencodes_form);
        fits.then(|| Layout { servers, client: is_opencodes.then_some(Client::OpenCode) })
    }
}

/// Whether this is one server, and not a list in which a server has the name `command` or `url`.
pub(super) fn is_entry(value: &Value) -> bool {
    let is_stated = |key: &&str| value[*key].is_string() || value[*key].is_array();
    ["command", "url", "serverUrl", "httpUrl", "baseUrl"].iter().any(is_stated)
}

/// `type: "local"` is no sign, since Copilot has it too.
fn has_opencodes_form(entry: &Value) -> bool {
    entry["command"].is_array() || entry["type"].as_str().map(str::trim) == Some("remote")
}

fn holds_entries(block: &Value) -> bool {
    block.as_object().is_some_and(|members| members.values().any(is_entry))
}
