//! The flags that set `clawmcp.confine`.

use clawmcp_config::schema::Confine;
use serde_json::{Map, Value, json};

use super::entry_flags::absolute;

#[derive(clap::Args, Clone, Default)]
pub(crate) struct ConfineArgs {
    /// Keep the program from your files, other processes and local sockets
    #[arg(long)]
    pub(crate) confine: bool,
    /// Confine it, and let it read this file or directory; repeat it for more
    #[arg(long, value_name = "PATH", value_parser = existing)]
    allow_read: Vec<String>,
    /// Confine it, and let it read and change this file or directory; repeat it for more
    #[arg(long, value_name = "PATH", value_parser = existing)]
    allow_write: Vec<String>,
    /// Confine it, and keep it off the network
    #[arg(long)]
    no_network: bool,
}

impl ConfineArgs {
    /// Whether any of the flags asks for confinement.
    pub(crate) fn is_given(&self) -> bool {
        self.confine
            || self.no_network
            || !self.allow_read.is_empty()
            || !self.allow_write.is_empty()
    }

    /// Adds what the flags say to the entry's `clawmcp.confine`. Without a flag it does nothing.
    pub(crate) fn apply(&self, entry: &mut Map<String, Value>) {
        if !self.is_given() {
            return;
        }
        // A block of the wrong type stays, and validation then names it.
        let Some(confine) = block(entry, "clawmcp").and_then(|own| block(own, Confine::KEY)) else {
            return;
        };
        for (key, paths) in [("read", &self.allow_read), ("write", &self.allow_write)] {
            for path in paths.iter().map(|path| json!(path)) {
                if let Value::Array(listed) = confine.entry(key).or_insert(json!([]))
                    && !listed.contains(&path)
                {
                    listed.push(path);
                }
            }
        }
        if self.no_network {
            confine.insert("network".to_owned(), false.into());
        }
    }
}

fn block<'a>(parent: &'a mut Map<String, Value>, key: &str) -> Option<&'a mut Map<String, Value>> {
    parent.entry(key).or_insert(json!({})).as_object_mut()
}

fn existing(path: &str) -> Result<String, &'static str> {
    if path.starts_with("${") || path.starts_with("~/") {
        Ok(path.to_owned())
    } else if std::path::Path::new(path).exists() {
        absolute(path)
    } else {
        Err(
            "there is no such file or directory; create it, or name the directory that will hold it",
        )
    }
}
