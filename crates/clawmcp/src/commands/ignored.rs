//! Says, as an entry is saved, what in it will have no effect.

use clawmcp_config::redact::shell_word;
use clawmcp_config::schema::json_schema;
use clawmcp_config::{Environment, Launch, SavedServer, Server, closest};
use clawmcp_registry::Level;
use clawmcp_registry::internal::Confinement;
use serde_json::{Value, json};

use crate::context::Context;
use crate::{output, probing};

const STDIO_KEYS: &[&str] = &["args", "env", "cwd"];
const HTTP_KEYS: &[&str] =
    &["url", "transport", "headers", "auth", "oauth", "sslVerify", "clientCert", "clientKey"];

/// A probe has spoken of the entry's variables already.
pub(super) fn warn_of_saved(name: &str, was_probed: bool, context: &Context) {
    // The entry is saved, so nothing here may fail the command.
    let Ok(config) = context.registry().config() else { return };
    let Some(saved) = config.server(name.trim()) else { return };
    let Some(server) = saved.server() else { return };
    for message in unknown_keys(saved).into_iter().chain(unused_settings(server)) {
        output::warn(&format!("{}: {message}", saved.name()));
    }
    for (level, message) in Confinement::findings(saved, &config) {
        let say = if level == Level::Info { output::hint } else { output::warn };
        say(&format!("{}: {message}", saved.name()));
    }
    if !was_probed {
        probing::warn_of_variables(server);
    }
}

/// Older spellings that lose to the current one, or whose unit differs between clients.
pub(super) fn warn_of_spellings(name: &str, given: &Value) {
    for (old, value) in given.as_object().into_iter().flatten() {
        let Ok(alone) = Server::new(name, &json!({old: value}), &Environment::default()) else {
            continue;
        };
        let members = alone.expose_entry().as_object().into_iter().flatten();
        for (new, converted) in members.filter(|(new, _)| *new != old) {
            match given.get(new) {
                Some(stated) if stated != converted => {
                    output::warn(&format!("{name}: `{old}` is dropped, since it has `{new}`"));
                }
                None if converted.is_number() => output::hint(&format!(
                    "{name}: `{old}` is read as seconds, and saved as `{new}: {converted}`"
                )),
                _ => {}
            }
        }
    }
}

fn unknown_keys(saved: &SavedServer) -> Vec<String> {
    let (schema, entry, misspelt) = (json_schema(), saved.modernized(), saved.misspelt_keys());
    let schema = &schema["properties"]["servers"]["additionalProperties"];
    let mut messages = Vec::new();
    // Validation refuses an unknown key in any other block.
    for (path, block, schema) in
        [("", &entry, schema), ("clawmcp.", &entry["clawmcp"], &schema["properties"]["clawmcp"])]
    {
        let known: Vec<_> = keys(&schema["properties"]).collect();
        for key in keys(block).filter(|key| *key != "comment" && !known.contains(key)) {
            let synonym = misspelt.iter().find(|(it, _)| it == key).map(|(_, meant)| *meant);
            messages.push(match synonym.or_else(|| closest(key, known.iter().copied())) {
                Some(meant) => format!("`{path}{key}` is ignored; did you mean `{meant}`?"),
                None => format!("`{path}{key}` is ignored"),
            });
        }
    }
    messages
}

fn unused_settings(server: &Server) -> Vec<String> {
    let entry = server.expose_entry();
    let ignored = |unused: &[&str], reason: &str| -> Vec<String> {
        let stated = keys(entry).filter(|key| unused.contains(key) && entry[*key] != "stdio");
        stated.map(|key| format!("`{key}` is ignored, since {reason}")).collect()
    };
    let http = match server.launch() {
        Some(Launch::Http(http)) => http,
        Some(Launch::Stdio(_)) => return ignored(HTTP_KEYS, "it runs a command"),
        // A lone `enabled: false` switches off a server that is defined elsewhere.
        None if !server.is_enabled() => return Vec::new(),
        None => {
            return vec!["it has neither a `command` nor a `url`, so it cannot start".to_owned()];
        }
    };
    let mut messages = ignored(STDIO_KEYS, "it is a remote server");
    if !server.uses_oauth() {
        messages.extend(ignored(&["oauth"], "`auth` is not \"oauth\""));
    } else if http.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
        messages.push("its Authorization header is ignored while OAuth is on".to_owned());
    }
    if http.transport.is_none() {
        messages.push(format!(
            "OpenClaw takes a bare `url` for SSE; unless it is, run `clawmcp configure {} -t http`",
            shell_word(server.name())
        ));
    }
    messages
}

fn keys(block: &Value) -> impl Iterator<Item = &str> {
    block.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}
