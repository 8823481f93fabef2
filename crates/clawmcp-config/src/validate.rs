//! Checks values against the generated schema, finding every issue and quoting no value.

use std::sync::LazyLock;

use serde_json::Value;
use url::Url;

use crate::schema::Confine;
use crate::{Issue, KeyPath, schema};

static SECTION: LazyLock<Value> = LazyLock::new(schema::json_schema);

fn server_schema() -> &'static Value {
    &SECTION["properties"]["servers"]["additionalProperties"]
}

/// The keys that mean something in a server entry.
pub(crate) fn server_keys() -> impl Iterator<Item = &'static str> {
    keys_of(server_schema())
}

/// Issues of the expanded `mcp` section, from which the server entries have been taken out.
pub(crate) fn settings(section: &Value) -> Vec<Issue> {
    let mut issues = Vec::new();
    check(&SECTION, section, &KeyPath::mcp(), &mut issues);
    issues
}

/// Issues of one expanded entry that has its current spellings.
pub(crate) fn server(name: &str, entry: &Value) -> Vec<Issue> {
    let path = KeyPath::server(name);
    let mut issues = Vec::new();
    check(server_schema(), entry, &path, &mut issues);
    let mut require = |holds: bool, path: KeyPath, message: &str| {
        if !holds {
            issues.push(Issue::new(path, message));
        }
    };
    require(name != "__proto__", path.clone(), "OpenClaw reserves this name; choose another");
    if entry["transport"] == "stdio" {
        let has_command =
            entry["command"].as_str().is_some_and(|command| !command.trim().is_empty());
        require(has_command, path.join("transport"), "\"stdio\" needs a `command`");
    }
    if entry["oauth"]["identity"] == "per-requester" {
        let fits = entry["auth"] == "oauth"
            && entry["url"].is_string()
            && entry["command"].is_null()
            && entry["oauth"]["authProfileId"].is_null();
        let message =
            "\"per-requester\" needs `auth` and `url`, and takes no `command` or `authProfileId`";
        require(fits, path.join("oauth").join("identity"), message);
    }
    issues.extend(unheeded_confinement(entry, &path));
    issues
}

/// Unknown keys are ignored in an entry, but one that asks for confinement must not be.
fn unheeded_confinement(entry: &Value, path: &KeyPath) -> Vec<Issue> {
    let resembles = |key: &str, known: &str| {
        key.chars().count().abs_diff(known.len()) <= 1
            && strsim::damerau_levenshtein(&key.to_lowercase(), known) <= 1
    };
    let is_like =
        |key: &str| key.to_lowercase().starts_with("confin") || resembles(key, Confine::KEY);
    let mut misplaced = Vec::new();
    for (key, value) in entry.as_object().into_iter().flatten().filter(|it| it.0 != "clawmcp") {
        if is_like(key) || value.get(Confine::KEY).is_some() && resembles(key, "clawmcp") {
            misplaced.push(path.join(key));
        }
    }
    let (own, own_path) = (&entry["clawmcp"], path.join("clawmcp"));
    let is_astray =
        |key: &&String| is_like(key) || ["read", "write", "network"].contains(&key.as_str());
    let astray = own.as_object().into_iter().flat_map(serde_json::Map::keys);
    let astray = astray.filter(|key| *key != Confine::KEY).filter(is_astray);
    misplaced.extend(astray.map(|key| own_path.join(key)));
    let advice = "unknown key; confinement is written `clawmcp: {confine: {…}}`";
    let mut issues: Vec<_> = misplaced.into_iter().map(|path| Issue::new(path, advice)).collect();
    let has_command = entry["command"].as_str().is_some_and(|it| !it.trim().is_empty());
    if own.get(Confine::KEY).is_some() && !has_command {
        let message = "only a local program can be confined, and this entry has no `command`";
        issues.push(Issue::new(own_path.join(Confine::KEY), message));
    }
    issues
}

fn check(schema: &Value, value: &Value, path: &KeyPath, issues: &mut Vec<Issue>) {
    if let Some(message) = violation(schema, value) {
        return issues.push(Issue::new(path.clone(), message));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        check(&schema["items"], item, &path.join(&index.to_string()), issues);
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        match schema["properties"].get(key).or(schema.get("additionalProperties")) {
            Some(Value::Bool(false)) => {
                let advice = match closest(key, keys_of(schema)) {
                    Some(known) => format!("did you mean `{known}`?"),
                    None => format!(
                        "the keys here are {}",
                        keys_of(schema).collect::<Vec<_>>().join(", ")
                    ),
                };
                issues.push(Issue::new(path.join(key), format!("unknown key; {advice}")));
            }
            Some(member_schema) => check(member_schema, member, &path.join(key), issues),
            None => {}
        }
    }
}

/// The first rule of `schema` that `value` itself breaks.
fn violation(schema: &Value, value: &Value) -> Option<String> {
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
        return Some(format!(
            "expected {}",
            allowed.iter().map(Value::to_string).collect::<Vec<_>>().join(" or ")
        ));
    }
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let types: Vec<&str> = types.iter().filter_map(Value::as_str).collect();
    let found = type_of(value);
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    if !(types.is_empty() || types.contains(&found) || is_whole && types.contains(&"integer")) {
        return Some(format!("expected {}, found {found}", types.join(" or ")));
    }
    let bound = |keyword: &str, breaks: fn(f64, f64) -> bool, words: &str| {
        breaks(value.as_f64()?, schema[keyword].as_f64()?)
            .then(|| format!("must be {words} {}", schema[keyword]))
    };
    match value {
        Value::Number(_) => bound("minimum", |n, limit| n < limit, "at least")
            .or_else(|| bound("maximum", |n, limit| n > limit, "at most"))
            .or_else(|| bound("exclusiveMinimum", |n, limit| n <= limit, "more than")),
        Value::Array(items) if items.is_empty() && schema["minItems"].is_number() => {
            Some("the list must not be empty; fill it or remove the key".to_owned())
        }
        Value::Array(items) => {
            let most = schema["maxItems"].as_u64().filter(|most| items.len() as u64 > *most)?;
            Some(format!("the list may have at most {most} items"))
        }
        Value::String(text) if text.trim().is_empty() && schema["minLength"].is_number() => {
            Some("must not be blank".to_owned())
        }
        Value::String(text) => format_violation(schema["format"].as_str()?, text.trim()),
        _ => None,
    }
}

fn format_violation(format: &str, text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let (holds, expected) = match format {
        "http-url" => (url.is_some(), "an http:// or https:// URL"),
        "https-document-url" => (
            url.is_some_and(|url| url.scheme() == "https" && url.path() != "/"),
            "an https:// URL with a path",
        ),
        "http-origin" => (
            url.is_some_and(|url| {
                url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization())
            }),
            "an http(s) origin, with no path, query or credentials",
        ),
        "agent-id" => (is_identifier(text), "an agent id: up to 64 letters, digits, `_` and `-`"),
        _ => return None,
    };
    let unset = crate::environment::pieces(text).into_iter().find_map(|piece| match piece {
        crate::environment::Piece::Reference(name) => Some(format!(", but {name} is not set")),
        crate::environment::Piece::Literal(_) => None,
    });
    (!holds).then(|| format!("expected {expected}{}", unset.unwrap_or_default()))
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn keys_of(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'c>(word: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = fold(word);
    let scored = candidates.into_iter().map(|candidate| {
        (strsim::normalized_damerau_levenshtein(&word, &fold(candidate)), candidate)
    });
    scored
        .filter(|(score, _)| *score > 0.65)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn messages(issues: &[Issue]) -> Vec<String> {
        issues.iter().map(Issue::to_string).collect()
    }

    #[test]
    fn each_rule_names_its_key() {
        for (entry, expected) in [
            (json!("npx"), ": expected object, found string"),
            (json!({"args": "secret"}), ".args: expected array, found string"),
            (json!({"args": [1]}), ".args.0: expected string, found number"),
            (json!({"cwd": null}), ".cwd: expected string, found null"),
            (
                json!({"env": {"A": {"source": "env"}}}),
                ".env.A: expected string or number or boolean, found object",
            ),
            (json!({"url": "ftp://host"}), ".url: expected an http:// or https:// URL"),
            (
                json!({"url": "${HOST}/mcp"}),
                ".url: expected an http:// or https:// URL, but HOST is not set",
            ),
            (
                json!({"transport": "http"}),
                r#".transport: expected "stdio" or "sse" or "streamable-http""#,
            ),
            (json!({"transport": "stdio"}), r#".transport: "stdio" needs a `command`"#),
            (json!({"requestTimeoutMs": 0}), ".requestTimeoutMs: must be more than 0"),
            (json!({"auth": "basic"}), r#".auth: expected "oauth""#),
            (
                json!({"oauth": {"scopes": "a"}}),
                ".oauth.scopes: unknown key; did you mean `scope`?",
            ),
            (
                json!({"oauth": {"clientMetadataUrl": "https://host"}}),
                ".oauth.clientMetadataUrl: expected an https:// URL with a path",
            ),
            (json!({"toolFilter": {"include": [" "]}}), ".toolFilter.include.0: must not be blank"),
            (
                json!({"codex": {"agents": []}}),
                ".codex.agents: the list must not be empty; fill it or remove the key",
            ),
            (
                json!({"codex": {"agents": [" "]}}),
                ".codex.agents.0: expected an agent id: up to 64 letters, digits, `_` and `-`",
            ),
        ] {
            assert_eq!(messages(&server("a", &entry)), [format!("mcp.servers.a{expected}")]);
        }
    }

    #[test]
    fn no_slip_in_confinement_leaves_a_valid_entry() {
        for (mut entry, key) in [
            (json!({"clawmcp": {"confine": {"netwrok": false}}}), "clawmcp.confine.netwrok"),
            (json!({"clawmcp": {"confine": {"network": "false"}}}), "clawmcp.confine.network"),
            (json!({"clawmcp": {"confine": {"read": vec!["/a"; 257]}}}), "clawmcp.confine.read"),
            (json!({"clawmcp": {"confine": true}}), "clawmcp.confine"),
            (json!({"clawmcp": {"confine": null}}), "clawmcp.confine"),
            (json!({"clawmcp": {"confinement": {}}}), "clawmcp.confinement"),
            (json!({"clawmcp": {"cofnine": {}}}), "clawmcp.cofnine"),
            (json!({"clawmcp": {"network": false}}), "clawmcp.network"),
            (json!({"clawmpc": {"confine": {}}}), "clawmpc"),
            (json!({"confine": {}}), "confine"),
        ] {
            entry["command"] = "a".into();
            let paths: Vec<_> = server("a", &entry).iter().map(|it| it.path.to_string()).collect();
            assert_eq!(paths, [format!("mcp.servers.a.{key}")]);
        }
        assert_eq!(server("a", &json!({"url": "http://b", "clawmcp": {"confine": {}}})).len(), 1);
        assert_eq!(server("a", &json!({"config": {}, "clawmcp": {"config": {}}})), []);
    }

    #[test]
    fn accepts_what_openclaw_accepts() {
        for entry in [
            json!({}),
            json!({"note": [null]}),
            json!({"command": "a", "url": "http://b", "env": {"N": 1, "B": true}}),
        ] {
            assert_eq!(server("a", &entry), []);
        }
    }

    #[test]
    fn reports_every_issue_of_the_settings() {
        let section = json!({"Servers": {}, "sessionIdleTtlMs": -1, "apps": {"sandboxPort": 70000, "sandboxOrigin": "https://a/b"}});
        assert_eq!(
            messages(&settings(&section)),
            [
                "mcp.Servers: unknown key; did you mean `servers`?",
                "mcp.sessionIdleTtlMs: must be at least 0",
                "mcp.apps.sandboxPort: must be at most 65535",
                "mcp.apps.sandboxOrigin: expected an http(s) origin, with no path, query or credentials",
            ]
        );
    }
}
