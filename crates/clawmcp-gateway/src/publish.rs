//! Brings a Gateway's `mcp` section in line with a local config.

use std::path::Path;
use std::time::Duration;

use clawmcp_config::Config;
use clawmcp_config::redact::SENTINEL;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use crate::{Client, Connection, Endpoint, Error, Scope};

/// How long a Gateway gets to take up a changed file.
const TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// The Gateway answers from a cache until its watcher has seen the file change, and a changed secret
/// looks the same in both answers. So an answer counts only once it has been given this often.
const STEADY_ANSWERS: usize = 7;

/// How [`publish`] ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Publication {
    /// The Gateway runs with the section.
    Live,
    /// The Gateway has the section, and uses it after a restart.
    NeedsRestart,
    /// The Gateway names our file as its own, but reports other contents.
    NotSeen,
    /// The Gateway finds its config invalid.
    Invalid {
        /// Each with its path.
        issues: Vec<String>,
    },
    /// Nothing was sent, since the Gateway would lose these servers.
    WouldRemove {
        /// Their names.
        servers: Vec<String>,
    },
}

/// Makes the Gateway's section equal to that of `config`. Of the servers that only the Gateway has,
/// it removes those in `removable`.
///
/// A Gateway that reads the same file is only watched, since its own writes strip comments. Only a
/// write asks for the admin scope, on a connection that ends with it.
pub async fn publish(
    endpoint: &Endpoint,
    config: &Config,
    removable: &[String],
) -> Result<Publication, Error> {
    let client = |scope| Client::new(endpoint.clone(), config.paths(), &[scope]);
    let ours = config.written_section().cloned().unwrap_or_else(|| json!({}));
    let reader = client(Scope::Read).connect().await?;
    let snapshot = Snapshot::get(&reader).await?;
    if endpoint.is_loopback() && snapshot.is_of(config.paths().config_file()) {
        return watch(&reader, Some(&ours)).await;
    }
    if let Some(invalid) = snapshot.invalidity() {
        return Ok(invalid);
    }

    let theirs = snapshot.section();
    let names = theirs["servers"].as_object().into_iter().flat_map(Map::keys);
    let servers: Vec<_> =
        names.filter(|name| ours["servers"].get(name).is_none()).cloned().collect();
    if !servers.iter().all(|name| removable.contains(name)) {
        return Ok(Publication::WouldRemove { servers });
    }
    let mut replace_paths = Vec::new();
    if let Some(patch) = merge_patch("mcp", &theirs, &ours, &mut replace_paths) {
        let raw = json!({"mcp": patch}).to_string();
        let params =
            json!({"raw": raw, "baseHash": snapshot.0["hash"], "replacePaths": replace_paths});
        let answer = client(Scope::Admin).connect().await?.request("config.patch", params).await?;
        if answer["sentinel"]["payload"]["stats"]["requiresRestart"] == true {
            return Ok(Publication::NeedsRestart);
        }
    }
    watch(&reader, None).await
}

/// Waits until the Gateway runs its saved config, and that holds `expected`.
async fn watch(reader: &Connection, expected: Option<&Value>) -> Result<Publication, Error> {
    let deadline = Instant::now() + TIMEOUT;
    let mut state = Publication::NotSeen;
    let mut steady_answers = 0;
    while Instant::now() < deadline {
        let snapshot = match Snapshot::get(reader).await {
            // A Gateway that must restart for a change begins that by itself, when it is idle.
            Err(Error::Disconnected(_)) => return Ok(Publication::NeedsRestart),
            Err(Error::Refused { refusal, .. })
                if refusal.details()["reason"] == "gateway-restarting" =>
            {
                return Ok(Publication::NeedsRestart);
            }
            other => other?,
        };
        if expected.is_none_or(|ours| looks_like(&snapshot.section(), ours)) {
            if let Some(invalid) = snapshot.invalidity() {
                return Ok(invalid);
            }
            let now =
                if snapshot.is_applied() { Publication::Live } else { Publication::NeedsRestart };
            steady_answers = if now == state { steady_answers + 1 } else { 1 };
            state = now;
            let is_current = expected.is_none_or(|ours| snapshot.section() == *ours)
                || steady_answers >= STEADY_ANSWERS;
            if is_current && (snapshot.is_applied() || !snapshot.reloads()) {
                return Ok(state);
            }
        } else if let Some(invalid) = snapshot.invalidity() {
            // Perhaps still of the file before this save, so it is asked again.
            state = invalid;
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(state)
}

/// An answer to `config.get`.
struct Snapshot(Value);

impl Snapshot {
    async fn get(connection: &Connection) -> Result<Self, Error> {
        connection.request("config.get", json!({})).await.map(Self)
    }

    fn is_of(&self, file: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.0["path"].as_str().is_some_and(|path| real(Path::new(path)) == real(file))
    }

    fn is_applied(&self) -> bool {
        let saved = &self.0["configRevisionHash"];
        saved.is_string() && *saved == self.0["appliedConfigHash"]
    }

    fn reloads(&self) -> bool {
        self.0["sourceConfig"]["gateway"]["reload"]["mode"] != "off"
    }

    fn invalidity(&self) -> Option<Publication> {
        let issues = self.0["issues"].as_array().into_iter().flatten().map(|issue| {
            let text = |key| issue[key].as_str().unwrap_or_default();
            format!("{}: {}", text("path"), text("message"))
        });
        (self.0["valid"] == false).then(|| Publication::Invalid { issues: issues.collect() })
    }

    /// `parsed` keeps `${VAR}` references as they are written, but does not follow `$include`.
    fn section(&self) -> Value {
        let parsed = &self.0["parsed"];
        let is_whole = parsed.is_object()
            && parsed.get("$include").is_none()
            && !parsed["mcp"].to_string().contains("\"$include\"");
        let root = if is_whole { parsed } else { &self.0["sourceConfig"] };
        root.get("mcp").cloned().unwrap_or_else(|| json!({}))
    }
}

/// Equal, as far as hidden secrets and expanded references let us tell.
fn looks_like(theirs: &Value, ours: &Value) -> bool {
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            theirs.len() == ours.len()
                && ours.iter().all(|(key, ours)| {
                    theirs.get(key).is_some_and(|theirs| looks_like(theirs, ours))
                })
        }
        (Value::Array(theirs), Value::Array(ours)) => {
            theirs.len() == ours.len()
                && theirs.iter().zip(ours).all(|(theirs, ours)| looks_like(theirs, ours))
        }
        (Value::String(theirs), _) if theirs.contains(SENTINEL) => true,
        (Value::String(_), Value::String(ours)) if ours.contains("${") => true,
        (Value::Number(theirs), Value::Number(ours)) => theirs.as_f64() == ours.as_f64(),
        _ => theirs == ours,
    }
}

/// The RFC 7386 patch from `theirs` to `ours`, if they differ. The Gateway drops nothing from a list
/// unless its path is in `replace_paths`.
fn merge_patch(
    path: &str,
    theirs: &Value,
    ours: &Value,
    replace_paths: &mut Vec<String>,
) -> Option<Value> {
    if theirs == ours {
        return None;
    }
    let (Value::Object(old), Value::Object(new)) = (theirs, ours) else {
        lists_in(path, theirs, replace_paths);
        return Some(ours.clone());
    };
    let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
    let members = keys.filter_map(|key| {
        let patch = merge_patch(&format!("{path}.{key}"), &theirs[key], &ours[key], replace_paths);
        Some((key.clone(), patch?))
    });
    Some(Value::Object(members.collect()))
}

fn lists_in(path: &str, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(_) => found.push(path.to_owned()),
        Value::Object(members) => {
            for (key, member) in members {
                lists_in(&format!("{path}.{key}"), member, found);
            }
        }
        _ => {}
    }
}
