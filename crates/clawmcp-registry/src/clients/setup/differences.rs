//! How a server that clawmcp starts would differ from one that its client starts.

use clawmcp_config::{Environment, Launch, Server};
use serde_json::Value;

use crate::clients::Client;
use crate::clients::export::PROXIES;
use crate::clients::rules::words;
use crate::stateful::is_stateful;

/// The way to the screen, without which a browser has no window.
const DESKTOP: [&str; 4] = ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"];
/// How the names of credentials and addresses end.
const SETTING_ENDINGS: [&str; 10] =
    ["TOKEN", "KEY", "SECRET", "PASSWORD", "PAT", "PROFILE", "CREDENTIALS", "URL", "URI", "HOST"];
/// These say nothing of what a server is for.
const COMMON_WORDS: [&str; 5] = ["mcp", "server", "npm", "node", "claude"];

/// Why the client does not start what the entry seems to say, or not the same in each project.
pub(super) fn in_the_entry(client: Client, entry: &Value) -> Option<String> {
    let is_remote = entry.get("command").is_none() && entry.get("url").is_some();
    let takes_cwd =
        matches!(client, Client::Codex | Client::Gemini | Client::VsCode | Client::OpenCode);
    if entry.to_string().contains("${workspace") {
        Some("it refers to the editor's workspace".to_owned())
    } else if entry.get("cwd").is_some() && !takes_cwd {
        Some(format!("{client} may ignore its `cwd`"))
    } else if is_remote
        && (client == Client::ClaudeDesktop || client == Client::Claude && entry["type"].is_null())
    {
        Some(format!("{client} does not load it as it is"))
    } else {
        None
    }
}

/// A variable that the program would no longer get.
pub(super) fn in_the_variables(
    client: Client,
    server: &Server,
    environment: &Environment,
) -> Option<String> {
    let Some(Launch::Stdio(launch)) = server.launch() else { return None };
    if let Some(name) = launch.blocked_env.first() {
        return Some(format!("it sets {name}, which clawmcp does not pass on"));
    }
    // The others hand a server their whole environment.
    if matches!(client, Client::Codex | Client::ClaudeDesktop) {
        return None;
    }
    let (entry, topics) = (server.expose_entry(), topics(server));
    let may_be_read = |name: &&str| {
        // As in `docker run -e NAME`, or in a shell's script.
        let is_named = words(&entry["args"]).any(|word| {
            word == *name || word.split('$').skip(1).any(|rest| first_name(rest) == *name)
        });
        let is_related = name.split_once('_').is_some_and(|(start, rest)| {
            topics.contains(&start.to_ascii_lowercase())
                && rest.split('_').any(|word| SETTING_ENDINGS.contains(&word))
        });
        is_named || is_related
    };
    let is_lost = |name: &&str| {
        entry["env"].get(name).is_none() && !["HOME", "PATH", "USER", "SHELL", "PWD"].contains(name)
    };
    let name = set_names(environment).filter(is_lost).find(may_be_read)?;
    Some(format!(
        "it may read {name} from {client}'s environment, which clawmcp passes on only if the \
         entry's `env` names it"
    ))
}

/// Marks a program that holds one agent's state, and names the variables that any program may
/// need and that are set here. To those, being empty is the same as being unset.
pub(super) fn make_up_for(entry: &mut Value, environment: &Environment) {
    if entry.get("command").is_none() {
        return;
    }
    let line = words(&entry["command"]).chain(words(&entry["args"])).collect::<Vec<_>>().join(" ");
    let is_stateful = is_stateful(&line);
    if is_stateful {
        entry["clawmcp"]["share"] = "client".into();
    }
    for name in PROXIES.into_iter().chain(DESKTOP.into_iter().filter(|_| is_stateful)) {
        if set_names(environment).any(|it| it == name) && entry["env"].get(name).is_none() {
            entry["env"][name] = optional(name).into();
        }
    }
}

/// Whether [`make_up_for`] may have added this to an `env`.
pub(super) fn is_made_up(name: &str, value: &Value) -> bool {
    (PROXIES.contains(&name) || DESKTOP.contains(&name)) && *value == optional(name)
}

fn set_names(environment: &Environment) -> impl Iterator<Item = &str> {
    let variables = environment.expose_vars().iter();
    variables.filter(|(_, value)| !value.is_empty()).map(|(name, _)| name.as_str())
}

fn optional(name: &str) -> String {
    format!("${{{name}:-}}")
}

/// The words of the server's name, its program's and its package's.
fn topics(server: &Server) -> Vec<String> {
    let entry = server.expose_entry();
    let packages = words(&entry["args"]).filter(|it| it.contains("mcp") || it.contains("server"));
    let files = words(&entry["command"]).chain(packages);
    let names = files.filter_map(|path| path.rsplit(['/', '\\']).next()).chain([server.name()]);
    let words = names.flat_map(|name| name.split(|c: char| !c.is_ascii_alphanumeric()));
    words.map(str::to_ascii_lowercase).filter(|it| !COMMON_WORDS.contains(&it.as_str())).collect()
}

fn first_name(text: &str) -> &str {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.trim_start_matches('{').split(|c| !is_part(c)).next().unwrap_or_default()
}
