//! Finds an imported entry its name, where several projects may use one for different servers.

use std::path::Path;

use clawmcp_config::{Config, SavedServer, Server};
use serde_json::{Map, Value};

use crate::clients::naming::{add_project, choices, label_of, without_scope};

pub(super) enum Placed {
    /// This is to be saved: a new entry, or a saved one with one more project.
    Save(Value),
    Unchanged,
    /// This other entry has the name.
    Conflict(Value),
}

/// `additions` is what this import saves so far.
pub(super) fn place(
    name: &str,
    entry: &Value,
    project: Option<&Path>,
    config: &Config,
    additions: &Map<String, Value>,
) -> (String, Placed) {
    let holder = |name: &str| {
        additions.get(name).cloned().or_else(|| config.server(name).map(SavedServer::modernized))
    };
    let is_same = |taken: &Value| without_scope(taken) == without_scope(entry);
    let Some(project) = project else {
        let placed = match holder(name) {
            None => Placed::Save(entry.clone()),
            Some(taken) if is_same(&taken) && taken["clawmcp"]["projects"].is_null() => {
                Placed::Unchanged
            }
            Some(taken) => Placed::Conflict(taken),
        };
        return (name.to_owned(), placed);
    };
    let settle = |name: String| {
        let Some(mut taken) = holder(&name) else {
            return Some((name, Placed::Save(entry.clone())));
        };
        let server = Server::new(&name, &taken, config.environment()).ok()?;
        let is_own = server.projects()?.iter().any(|it| Path::new(it) == project);
        if !is_same(&taken) {
            return is_own.then_some((name, Placed::Conflict(taken)));
        } else if server.is_offered_in(project) {
            return Some((name, Placed::Unchanged));
        }
        add_project(&mut taken, project);
        Some((name, Placed::Save(taken)))
    };
    match holder(name) {
        Some(taken) if is_same(&taken) && taken["clawmcp"]["projects"].is_null() => None,
        _ => choices(name, &label_of(project)).find_map(settle),
    }
    .unwrap_or((name.to_owned(), Placed::Unchanged))
}
