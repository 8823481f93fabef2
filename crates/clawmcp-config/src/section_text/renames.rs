//! Tells a server that was renamed from one that was removed and another that was added.

use serde::Serialize;
use serde_json::Value;

/// A server that an edit has given another name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Rename {
    /// Its name before.
    pub from: String,
    /// Its name now.
    pub to: String,
}

/// A guess would hand one server's secrets to another, so only an unmistakable pair counts.
pub(super) fn find(shown: &Value, edited: &Value) -> Vec<Rename> {
    let (old, new) = (&shown["servers"], &edited["servers"]);
    // A name under which the same thing is launched as before still means the same server.
    let changed = |servers: &Value| -> Vec<String> {
        let names = servers.as_object().into_iter().flat_map(serde_json::Map::keys);
        names.filter(|name| launch(&old[name]) != launch(&new[name])).cloned().collect()
    };
    let (mut sources, mut targets) = (changed(old), changed(new));
    let likenesses: [fn(&Value, &Value) -> bool; 2] =
        [|a, b| a == b, |a, b| launch(a) == launch(b)];
    let mut renames: Vec<Rename> = Vec::new();
    for is_like in likenesses {
        for from in &sources {
            let Some(to) = only(targets.iter().filter(|to| is_like(&old[from], &new[to]))) else {
                continue;
            };
            if only(sources.iter().filter(|other| is_like(&old[other], &new[to]))).is_some() {
                renames.push(Rename { from: from.clone(), to: to.clone() });
            }
        }
        sources.retain(|name| renames.iter().all(|rename| rename.from != *name));
        targets.retain(|name| renames.iter().all(|rename| rename.to != *name));
    }
    renames
}

/// `section` with each renamed server also under its new name.
pub(super) fn applied(section: &Value, renames: &[Rename]) -> Value {
    let mut renamed = section.clone();
    for Rename { from, to } in renames {
        renamed["servers"][to] = section["servers"][from].clone();
    }
    renamed
}

fn launch(entry: &Value) -> [&Value; 2] {
    match entry.get("url") {
        Some(url) => [url, &Value::Null],
        None => [&entry["command"], &entry["args"]],
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
