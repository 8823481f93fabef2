use clawmcp_bridge::Bridge;
use clawmcp_pool::OfferedTool;
use clawmcp_pool::rpc::Json;

/// The bridge's name in the record.
const CONVERSATIONS: &str = "(conversations)";

/// Something that can be called.
#[derive(Clone)]
pub enum Tool {
    /// A server's own tool, or one that is generated for it.
    Served(OfferedTool),
    /// A tool of the bridge.
    Bridged {
        /// It has only one.
        name: String,
        /// Its entry for `tools/list`.
        json: Json,
    },
}

impl Tool {
    pub(crate) fn of_bridge(bridge: &Bridge) -> Vec<Self> {
        let tools = bridge.tools().into_iter();
        tools
            .map(|tool| Self::Bridged { name: tool.name.to_string(), json: Json::of(&tool) })
            .collect()
    }

    /// Its name among the tools of all servers.
    pub fn name(&self) -> &str {
        match self {
            Self::Served(tool) => tool.name(),
            Self::Bridged { name, .. } => name,
        }
    }

    /// Its name on its server, which does not depend on its neighbours.
    pub fn original_name(&self) -> &str {
        self.served().map_or(self.name(), OfferedTool::original_name)
    }

    /// Its server's name in the config.
    pub fn server(&self) -> &str {
        self.served().map_or(CONVERSATIONS, OfferedTool::server)
    }

    /// `None` for a tool of the bridge.
    pub fn served(&self) -> Option<&OfferedTool> {
        match self {
            Self::Served(tool) => Some(tool),
            Self::Bridged { .. } => None,
        }
    }

    /// Whether its definition has a `_meta`, as that of a tool with an App does.
    pub fn has_meta(&self) -> bool {
        self.served().and_then(|tool| tool.own()?.json().get("_meta")).is_some()
    }

    /// Its entry for `tools/list`, under [`Self::name`] or [`Self::original_name`].
    pub fn json(&self, name: &str) -> Json {
        match self {
            Self::Served(tool) => tool.json(name),
            Self::Bridged { json, .. } => json.clone(),
        }
    }
}
