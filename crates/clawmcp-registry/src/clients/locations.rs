//! Where each client keeps its servers, on each operating system.

use std::path::{Path, PathBuf};

use clawmcp_config::{ConfigError, Environment};

use super::Client;
use crate::platform;

/// Finds the clients' files for one user and one project.
#[derive(Debug, Clone)]
pub struct Locations {
    pub(super) home: PathBuf,
    pub(super) project: PathBuf,
    environment: Environment,
}

impl Locations {
    /// `project` is the absolute path of the directory that a client would be started in.
    pub fn new(environment: &Environment, project: PathBuf) -> Result<Self, ConfigError> {
        let home = setting(environment, "HOME").or_else(|| setting(environment, "USERPROFILE"));
        let home = home.or_else(std::env::home_dir).ok_or(ConfigError::NoHome)?;
        Ok(Self { home, project, environment: environment.clone() })
    }

    /// For a client that is started in another directory.
    pub(super) fn working_in(&self, project: &Path) -> Self {
        Self { project: project.to_owned(), ..self.clone() }
    }

    /// The files that apply everywhere, the one that wins first. They need not exist.
    pub fn user_files(&self, client: Client) -> Vec<PathBuf> {
        let home = &self.home;
        let xdg = self.directory("XDG_CONFIG_HOME", ".config");
        let unix_style = if platform::HAS_APP_DATA {
            self.directory("APPDATA", "AppData/Roaming")
        } else {
            xdg.clone()
        };
        let native = if platform::HAS_APPLICATION_SUPPORT {
            home.join("Library/Application Support")
        } else {
            unix_style.clone()
        };
        match client {
            Client::Claude => vec![self.directory("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
            Client::ClaudeDesktop => {
                let roots = self.packaged_claude().into_iter().chain([native]);
                roots.map(|root| root.join("Claude/claude_desktop_config.json")).collect()
            }
            Client::Codex => vec![self.directory("CODEX_HOME", ".codex").join("config.toml")],
            Client::Gemini => {
                vec![self.directory("GEMINI_CLI_HOME", "").join(".gemini/settings.json")]
            }
            Client::Cursor => vec![home.join(".cursor/mcp.json")],
            Client::VsCode => vec![
                native.join("Code/User/mcp.json"),
                native.join("Code - Insiders/User/mcp.json"),
                self.directory("COPILOT_HOME", ".copilot").join("mcp-config.json"),
            ],
            Client::Windsurf => vec![
                unix_style.join("devin/mcp_config.json"),
                home.join(".codeium/windsurf/mcp_config.json"),
            ],
            Client::Zed if platform::HAS_APPLICATION_SUPPORT => {
                vec![home.join(".config/zed/settings.json")]
            }
            Client::Zed => vec![unix_style.join("zed/settings.json")],
            Client::OpenCode => setting(&self.environment, "OPENCODE_CONFIG")
                .into_iter()
                .chain(json_or_jsonc(&xdg.join("opencode/opencode")))
                .chain([xdg.join("opencode/config.json")])
                .collect(),
            Client::Mcporter => match setting(&self.environment, "MCPORTER_CONFIG") {
                Some(file) => vec![file],
                None => [xdg.join("mcporter/mcporter"), home.join(".mcporter/mcporter")]
                    .iter()
                    .flat_map(|stem| json_or_jsonc(stem))
                    .collect(),
            },
        }
    }

    /// The project's own files, the one that wins first. They need not exist.
    pub fn project_files(&self, client: Client) -> Vec<PathBuf> {
        let names: &[&str] = match client {
            Client::Claude => &[".mcp.json"],
            Client::Codex => &[".codex/config.toml"],
            Client::Gemini => &[".gemini/settings.json"],
            Client::Cursor => &[".cursor/mcp.json"],
            Client::VsCode => &[".vscode/mcp.json", ".mcp.json"],
            Client::Zed => &[".zed/settings.json"],
            Client::Mcporter if setting(&self.environment, "MCPORTER_CONFIG").is_none() => {
                &["config/mcporter.json"]
            }
            Client::OpenCode => {
                // Any `.opencode` wins over a plain file, and the outermost over the others.
                let plain: Vec<_> = self.project_directories().map(Path::to_owned).collect();
                let hidden = plain.iter().rev().map(|at| at.join(".opencode"));
                let directories = hidden.chain(plain.iter().cloned());
                return directories.flat_map(|at| json_or_jsonc(&at.join("opencode"))).collect();
            }
            Client::Mcporter | Client::ClaudeDesktop | Client::Windsurf => &[],
        };
        let directories: Vec<_> = match client {
            Client::Claude => self.project.ancestors().collect(),
            Client::Gemini | Client::Mcporter => vec![&self.project],
            // Codex looks this far, and an editor's workspace is one of these.
            _ => self.project_directories().collect(),
        };
        directories.iter().flat_map(|at| names.iter().map(|name| at.join(name))).collect()
    }

    /// The file that an export goes to: this directory's, or else the user's.
    pub fn file_to_write(&self, client: Client, in_project: bool) -> Option<PathBuf> {
        let mut files =
            if in_project { self.project_files(client) } else { self.user_files(client) };
        if !matches!(client, Client::ClaudeDesktop | Client::Windsurf | Client::OpenCode) {
            return files.into_iter().next();
        }
        // These have several places, and a new file must not hide the one that is in use.
        files.retain(|file| !in_project || file.parent() == Some(&self.project));
        files.retain(|file| file.exists() || file.extension().is_none_or(|it| it != "jsonc"));
        let has_directory = |file: &&PathBuf| file.parent().is_some_and(Path::exists);
        let existing = files.iter().find(|file| file.exists());
        existing.or_else(|| files.iter().find(has_directory)).or(files.first()).cloned()
    }

    /// Where Windows moves `%APPDATA%` for the packaged Claude Desktop.
    fn packaged_claude(&self) -> Vec<PathBuf> {
        let packages = setting(&self.environment, "LOCALAPPDATA").map(|it| it.join("Packages"));
        let entries = packages.and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten();
        let claudes = entries.filter(|it| it.file_name().to_string_lossy().starts_with("Claude_"));
        let mut roots: Vec<_> = claudes.map(|it| it.path().join("LocalCache/Roaming")).collect();
        roots.sort();
        roots
    }

    /// The project's directory, and those above it up to its repository's root.
    pub(super) fn project_directories(&self) -> impl Iterator<Item = &Path> {
        let root = self.project.ancestors().position(|above| above.join(".git").exists());
        self.project.ancestors().take(root.unwrap_or(0) + 1)
    }

    /// Where an administrator puts a client's settings.
    pub(super) fn system_directory(&self, unix: &str, macos: &str, windows: [&str; 2]) -> PathBuf {
        if platform::HAS_APP_DATA {
            let [variable, name] = windows;
            self.directory(variable, variable).join(name)
        } else if platform::HAS_APPLICATION_SUPPORT {
            Path::new("/Library/Application Support").join(macos)
        } else {
            Path::new("/etc").join(unix)
        }
    }

    pub(super) fn directory(&self, variable: &str, under_home: &str) -> PathBuf {
        setting(&self.environment, variable).unwrap_or_else(|| self.home.join(under_home))
    }
}

fn setting(environment: &Environment, name: &str) -> Option<PathBuf> {
    environment.var(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn json_or_jsonc(stem: &Path) -> [PathBuf; 2] {
    ["jsonc", "json"].map(|extension| stem.with_extension(extension))
}
