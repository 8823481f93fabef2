//! Server entries with their secrets replaced by the sentinel, and the way back.

use serde_json::Value;

use super::SENTINEL;
use super::rules::{self, Mask};
use crate::{Issue, KeyPath};

/// With room for a misspelt `oauth`. Anything longer may be a credential.
const LONGEST_AUTH_METHOD: usize = 8;

/// An entry as written, with the sentinel for each credential. References stay as they are.
pub fn entry(written: &Value) -> Value {
    let mut shown = written.clone();
    mask_entry(&mut shown, &mut |_| SENTINEL.to_owned());
    shown
}

/// The `mcp` section as OpenClaw's `config get` shows it. That is stricter than [`entry`]: every
/// literal string in `env` and `headers` goes, and so does the whole of a URL with credentials.
pub fn section(written: &Value) -> Value {
    masked_section(written, |entry| {
        mask_literals(entry);
        let url = entry.get_mut("url");
        if let Some(url) = url.filter(|url| url.as_str().is_some_and(|it| it.contains(SENTINEL))) {
            *url = SENTINEL.into();
        }
    })
}

/// Like [`section`], but a URL loses only its credentials, so that the rest can be edited.
pub(crate) fn editable(written: &Value) -> Value {
    masked_section(written, mask_literals)
}

fn masked_section(written: &Value, mask_strictly: fn(&mut Value)) -> Value {
    let mut shown = written.clone();
    match &mut shown {
        Value::Object(members) => members
            .iter_mut()
            .filter(|(key, value)| *key != "servers" || !value.is_object())
            .for_each(|(key, value)| mask_misplaced(key, value)),
        other => mask_misplaced("", other),
    }
    for server in shown
        .get_mut("servers")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|servers| servers.values_mut())
    {
        *server = entry(server);
        mask_strictly(server);
        if let Some(real) = server.pointer_mut("/clawmcp/server") {
            mask_strictly(real);
        }
    }
    shown
}

fn mask_literals(entry: &mut Value) {
    let is_literal = |text: &str| !rules::is_reference(text);
    for key in ["env", "headers"] {
        let values = entry.get_mut(key).and_then(Value::as_object_mut).into_iter().flatten();
        for (_, value) in values.filter(|(_, value)| value.as_str().is_some_and(is_literal)) {
            *value = SENTINEL.into();
        }
    }
}

/// Entries under a misspelt key, or in a list, hold secrets too.
fn mask_misplaced(key: &str, value: &mut Value) {
    let mask = &mut |_: &str| SENTINEL.to_owned();
    match value {
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, member)| mask_misplaced(key, member))
        }
        Value::Array(items) if !items.iter().all(Value::is_string) => {
            for item in items {
                mask_misplaced(key, item);
            }
        }
        words if words.is_array() || key == "command" => mask_words(words, mask),
        _ => drop(rules::mask_json(key, value, mask)),
    }
}

/// The places in an entry that hold a credential itself rather than a reference to one, such as
/// `env.API_TOKEN`, `url` or `args`.
pub fn literal_secrets(written: &Value) -> Vec<String> {
    let shown = entry(written);
    let mut places = Vec::new();
    for (key, value) in
        written.as_object().into_iter().flatten().filter(|(key, value)| shown[key] != **value)
    {
        match value.as_object() {
            Some(members) => places.extend(
                members
                    .iter()
                    .filter(|(name, member)| shown[key][name] != **member)
                    .map(|(name, _)| format!("{key}.{name}")),
            ),
            None => places.push(key.clone()),
        }
    }
    places
}

/// Copes with any shape, since broken entries are shown too.
pub(super) fn mask_entry(entry: &mut Value, mask: &mut Mask) {
    let Value::Object(members) = entry else { return mask_words(entry, mask) };
    for (key, value) in members {
        match (key.as_str(), value) {
            ("url", Value::String(url)) => *url = rules::mask_url(url, mask),
            ("command" | "args", value)
            | ("env" | "headers", value @ (Value::Array(_) | Value::String(_))) => {
                mask_words(value, mask)
            }
            ("clawmcp", Value::Object(own)) => {
                for (key, value) in own {
                    if key == "server" {
                        mask_entry(value, mask);
                    } else {
                        rules::mask_json(key, value, mask);
                    }
                }
            }
            // Their names or values resemble credentials, but they are settings.
            ("toolFilter", _) => {}
            ("auth", Value::String(method)) if method.len() <= LONGEST_AUTH_METHOD => {}
            ("clientKey" | "client_key", Value::String(path)) if !path.contains("-----BEGIN") => {}
            (key, value) => drop(rules::mask_json(key, value, mask)),
        }
    }
}

fn mask_words(value: &mut Value, mask: &mut Mask) {
    let items = match value {
        Value::Array(items) => items.as_mut_slice(),
        single => std::slice::from_mut(single),
    };
    let masked =
        rules::mask_arguments(items.iter().map(|item| item.as_str().unwrap_or_default()), mask);
    for (item, masked) in items.iter_mut().zip(masked) {
        match item {
            Value::String(word) => *word = masked,
            other => drop(rules::mask_json("", other, mask)),
        }
    }
}

/// Puts the stored secrets back into `value`, which is about to be set at `path` of `stored`.
pub(crate) fn restore(path: &KeyPath, value: &mut Value, stored: &Value) -> Result<(), Issue> {
    if !holds_sentinel(value) {
        return Ok(());
    }
    if let Value::Object(members) = value {
        return members
            .iter_mut()
            .try_for_each(|(key, member)| restore(&path.join(key), member, stored));
    }
    // A secret in a list or a URL belongs to what surrounds it, so all of that must be unchanged.
    let as_shown = |name: &str| {
        let mut shown = Value::Object(serde_json::Map::new());
        KeyPath::server(name).set(&mut shown, entry(KeyPath::server(name).get(stored)?)).ok()?;
        path.get(&shown).cloned()
    };
    let unchanged = *value == SENTINEL
        || path.steps().get(2).and_then(|name| as_shown(name)).as_ref() == Some(value);
    match path.get(stored) {
        Some(secret) if unchanged => *value = secret.clone(),
        _ => {
            return Err(Issue::new(
                path.clone(),
                format!("{SENTINEL} matches no stored value; give the real one"),
            ));
        }
    }
    Ok(())
}

fn holds_sentinel(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(SENTINEL),
        Value::Array(items) => items.iter().any(holds_sentinel),
        Value::Object(members) => members.values().any(holds_sentinel),
        _ => false,
    }
}
