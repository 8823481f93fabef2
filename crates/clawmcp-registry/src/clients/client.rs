use std::fmt;
use std::path::Path;

use serde::{Serialize, Serializer};

/// A program with its own list of MCP servers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Client {
    /// Claude Code.
    Claude,
    /// Claude Desktop.
    ClaudeDesktop,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// Cursor.
    Cursor,
    /// Visual Studio Code.
    VsCode,
    /// Windsurf.
    Windsurf,
    /// Zed.
    Zed,
    /// OpenCode.
    OpenCode,
    /// mcporter.
    Mcporter,
}

impl Client {
    /// Every client, in the order in which an import reads them.
    pub const ALL: &[Self] = &[
        Self::Claude,
        Self::ClaudeDesktop,
        Self::Codex,
        Self::Gemini,
        Self::Cursor,
        Self::VsCode,
        Self::Windsurf,
        Self::Zed,
        Self::OpenCode,
        Self::Mcporter,
    ];

    /// The client with this [`Self::id`], in any letter case.
    pub fn named(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|client| client.id().eq_ignore_ascii_case(id))
    }

    /// Its name on the command line and in JSON.
    pub fn id(self) -> &'static str {
        self.names().0
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => ("claude", "Claude Code"),
            Self::ClaudeDesktop => ("claude-desktop", "Claude Desktop"),
            Self::Codex => ("codex", "Codex"),
            Self::Gemini => ("gemini", "Gemini CLI"),
            Self::Cursor => ("cursor", "Cursor"),
            Self::VsCode => ("vscode", "VS Code"),
            Self::Windsurf => ("windsurf", "Windsurf"),
            Self::Zed => ("zed", "Zed"),
            Self::OpenCode => ("opencode", "OpenCode"),
            Self::Mcporter => ("mcporter", "mcporter"),
        }
    }

    /// Whose format one of its files has. VS Code's portable files have Claude Code's.
    pub(super) fn format_of(self, file: &Path) -> Self {
        let is_portable = file.ends_with(".mcp.json") || file.ends_with("mcp-config.json");
        if self == Self::VsCode && is_portable { Self::Claude } else { self }
    }

    /// The key of a program's variables.
    pub(super) fn env_key(self) -> &'static str {
        if self == Self::OpenCode { "environment" } else { "env" }
    }

    /// The top-level key that holds its servers.
    pub(super) fn servers_key(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::VsCode => "servers",
            Self::Zed => "context_servers",
            Self::OpenCode => "mcp",
            _ => "mcpServers",
        }
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names().1)
    }
}

impl Serialize for Client {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}
