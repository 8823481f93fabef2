//! Names and scopes in the registry, for entries that clients keep apart by project or by file.

use std::path::Path;

use clawmcp_config::escape_references;
use serde_json::Value;

/// `name`, then `name-label`, `name-label-2` and so on.
pub(super) fn choices(name: &str, label: &str) -> impl Iterator<Item = String> + use<> {
    let label = label.replace(|c: char| !c.is_ascii_alphanumeric(), "-").to_ascii_lowercase();
    let label = Some(label.trim_matches('-')).filter(|it| !it.is_empty()).unwrap_or("project");
    let labelled = format!("{name}-{label}");
    let plain = [name.to_owned(), labelled.clone()];
    plain.into_iter().chain((2..=u32::MAX).map(move |count| format!("{labelled}-{count}")))
}

pub(super) fn label_of(project: &Path) -> String {
    project.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Adds a directory to the entry's `clawmcp.projects`.
pub(super) fn add_project(entry: &mut Value, project: &Path) {
    let mut projects = entry["clawmcp"]["projects"].as_array().cloned().unwrap_or_default();
    projects.push(escape_references(&project.to_string_lossy()).into());
    entry["clawmcp"]["projects"] = projects.into();
}

/// The entry without the keys that say who gets it and who shares it.
pub(super) fn without_scope(entry: &Value) -> Value {
    let mut entry = entry.clone();
    if let Some(Value::Object(own)) = entry.get_mut("clawmcp") {
        own.retain(|key, _| key != "projects" && key != "share");
    }
    if let Value::Object(members) = &mut entry {
        members.retain(|key, value| key != "clawmcp" || *value != serde_json::json!({}));
    }
    entry
}
