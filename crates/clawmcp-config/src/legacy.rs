//! Older and foreign spellings in a server entry, and their current form.

use serde_json::{Map, Value};

use crate::{Issue, KeyPath};

/// Converts a value to its current form. `None` means that it has the wrong type.
type Convert = fn(&Value) -> Option<Value>;

/// Old key, current key, conversion. OpenClaw 2026.9.6 rejects a file with any of the old keys.
const RENAMED: [(&str, &str, Convert); 9] = [
    ("disabled", "enabled", |value| Some(Value::Bool(!value.as_bool()?))),
    ("workingDirectory", "cwd", same),
    ("connectTimeout", "connectionTimeoutMs", milliseconds),
    ("connect_timeout", "connectionTimeoutMs", milliseconds),
    ("timeout", "requestTimeoutMs", milliseconds),
    ("supports_parallel_tool_calls", "supportsParallelToolCalls", same),
    ("ssl_verify", "sslVerify", same),
    ("client_cert", "clientCert", same),
    ("client_key", "clientKey", same),
];

#[expect(clippy::unnecessary_wraps, reason = "it is a `Convert`")]
fn same(value: &Value) -> Option<Value> {
    Some(value.clone())
}

fn milliseconds(seconds: &Value) -> Option<Value> {
    crate::schema::milliseconds(seconds.as_f64()?)
}

/// Rewrites `entry` in the current spellings. Where it has both, the current one wins.
///
/// Returns an issue for each spelling that OpenClaw would have rejected.
pub(crate) fn modernize(name: &str, entry: &mut Value) -> Vec<Issue> {
    let Some(entry) = entry.as_object_mut() else { return Vec::new() };
    let path = KeyPath::server(name);
    let mut rejected: Vec<Issue> = RENAMED
        .iter()
        .filter_map(|(old, new, convert)| rename(entry, &path, old, new, *convert))
        .collect();
    if let Some(Value::Object(codex)) = entry.get_mut("codex") {
        rejected.extend(rename(
            codex,
            &path.join("codex"),
            "default_tools_approval_mode",
            "defaultToolsApprovalMode",
            same,
        ));
    }
    // The older edition printed empty filter lists. An empty `include` stays: dropping it would
    // offer every tool.
    if let Some(Value::Object(filter)) = entry.get_mut("toolFilter")
        && filter.get("exclude").and_then(Value::as_array).is_some_and(Vec::is_empty)
    {
        filter.shift_remove("exclude");
        rejected.push(Issue::new(
            path.join("toolFilter").join("exclude"),
            "OpenClaw refuses an empty list here; run `clawmcp doctor --fix`",
        ));
    }
    if let Some(transport) = entry.get("type").and_then(transport_named) {
        entry.shift_remove("type");
        if transport != "stdio" {
            entry.entry("transport").or_insert(transport.into());
        }
    }
    rejected
}

/// [`modernize`], and also mends near misses that no edition accepted.
pub(crate) fn repair(name: &str, entry: &mut Value) {
    modernize(name, entry);
    if let Some(transport) = entry.get("transport").and_then(transport_named) {
        entry["transport"] = transport.into();
    }
}

fn rename(
    object: &mut Map<String, Value>,
    path: &KeyPath,
    old: &str,
    new: &str,
    convert: Convert,
) -> Option<Issue> {
    let value = object.shift_remove(old)?;
    // A value of the wrong type moves as it is, for validation to report.
    object.entry(new).or_insert(convert(&value).unwrap_or(value));
    Some(Issue::new(
        path.join(old),
        format!("OpenClaw now calls this `{new}`; run `clawmcp doctor --fix`"),
    ))
}

fn transport_named(name: &Value) -> Option<&'static str> {
    match name.as_str()?.trim().to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "http" | "streamablehttp" => Some("streamable-http"),
        "sse" => Some("sse"),
        "stdio" => Some("stdio"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn converts_each_spelling() {
        for (mut entry, expected) in [
            (
                json!({"timeout": 20, "connect_timeout": 1.1}),
                json!({"requestTimeoutMs": 20000, "connectionTimeoutMs": 1100}),
            ),
            (json!({"timeout": 20, "requestTimeoutMs": 5}), json!({"requestTimeoutMs": 5})),
            (json!({"disabled": true}), json!({"enabled": false})),
            (json!({"type": "HTTP"}), json!({"transport": "streamable-http"})),
            (json!({"type": "http", "transport": "sse"}), json!({"transport": "sse"})),
            (json!({"type": "stdio", "workingDirectory": "/a"}), json!({"cwd": "/a"})),
            (json!({"type": "ws"}), json!({"type": "ws"})),
            (
                json!({"codex": {"default_tools_approval_mode": "auto"}}),
                json!({"codex": {"defaultToolsApprovalMode": "auto"}}),
            ),
        ] {
            modernize("a", &mut entry);
            assert_eq!(entry, expected);
        }
    }
}
