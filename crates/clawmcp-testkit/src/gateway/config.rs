//! `config.get` and `config.patch`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Gateway;
use super::methods::refusal;

/// The stand-in's config: a file that it reads, or else a value of its own.
#[derive(Default)]
pub(super) struct Settings {
    file: Option<PathBuf>,
    own: Value,
    patches: usize,
    needs_restart: bool,
}

impl Gateway {
    /// Makes it read this config file, as a Gateway on the same machine does.
    pub fn read_config_from(&self, file: impl Into<PathBuf>) {
        self.world().config.file = Some(file.into());
    }

    /// Gives it a config of its own, as a Gateway on another machine has.
    pub fn set_config(&self, config: Value) {
        self.world().config = Settings { own: config, ..Settings::default() };
    }

    /// Its own config, after the patches so far.
    pub fn config(&self) -> Value {
        self.world().config.own.clone()
    }
}

impl Settings {
    pub(super) fn get(&self) -> Value {
        let read = |file| json5::from_str(&std::fs::read_to_string(file).ok()?).ok();
        let config = self.file.as_ref().map_or(Some(self.own.clone()), read);
        json!({
            "path": self.file.clone().unwrap_or("/stand-in/openclaw.json".into()),
            "valid": config.is_some(),
            "parsed": config,
            "sourceConfig": config,
            "hash": self.patches.to_string(),
            "configRevisionHash": "saved",
            "appliedConfigHash": if self.needs_restart { "older" } else { "saved" },
        })
    }

    pub(super) fn patch(&mut self, params: &Value) -> Result<Value, Value> {
        if params["baseHash"] != self.get()["hash"] {
            return Err(refusal("INVALID_REQUEST", "config changed since last load"));
        }
        let patch: Value = serde_json::from_str(params["raw"].as_str().unwrap_or_default())
            .map_err(|_| refusal("INVALID_REQUEST", "raw (string) required"))?;
        merge(&mut self.own, &patch);
        self.patches += 1;
        self.needs_restart |= patch["mcp"].get("apps").is_some();
        Ok(
            json!({"ok": true, "sentinel": {"payload": {"stats": {"requiresRestart": self.needs_restart}}}}),
        )
    }
}

fn merge(target: &mut Value, patch: &Value) {
    let (Value::Object(members), Value::Object(changes)) = (&mut *target, patch) else {
        return target.clone_from(patch);
    };
    for (key, change) in changes {
        if change.is_null() {
            members.shift_remove(key);
        } else {
            merge(members.entry(key).or_insert(Value::Null), change);
        }
    }
}
