//! Makes a new entry mean the same from any directory, since clients start servers from anywhere.

use std::path::{Path, is_separator};

use anyhow::Context as _;
use serde_json::{Map, Value};

use crate::output;

/// Makes the entry's paths absolute, and gives a program that needs this directory a `cwd`.
pub(super) fn anchor(entry: &mut Value) -> anyhow::Result<()> {
    if entry.get("cwd").is_none() && needs_this_directory(entry) {
        entry["cwd"] = ".".into();
        output::hint("it names a relative path, so this directory becomes its `cwd`");
    }
    entry.as_object_mut().map_or(Ok(()), make_absolute)
}

pub(super) fn make_absolute(entry: &mut Map<String, Value>) -> anyhow::Result<()> {
    for key in ["cwd", "clientCert", "clientKey"] {
        if let Some(path) = entry.get(key).and_then(Value::as_str).filter(|it| is_relative(it)) {
            let path = std::path::absolute(path).context("could not find the working directory")?;
            let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
            entry[key] = text.into();
        }
    }
    Ok(())
}

fn needs_this_directory(entry: &Value) -> bool {
    let Some(command) = entry["command"].as_str() else { return false };
    let args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let befores = std::iter::once(command).chain(args.clone());
    // A command without a separator is looked for on `PATH`.
    is_relative(command) && command.contains(is_separator)
        || befores.zip(args).any(|(before, word)| is_local(before, word))
}

fn is_local(before: &str, word: &str) -> bool {
    match (before, word) {
        ("npm" | "pnpm" | "yarn", "run" | "start") | ("node" | "run" | "--directory", ".") => true,
        ("-m", module) => {
            let top = Path::new(module.split('.').next().unwrap_or_default());
            top.is_dir() || top.with_extension("py").is_file()
        }
        // Any other lone `.` may be meant to follow the client from project to project.
        _ => {
            let word = word.split_once('=').map_or(word, |(_, value)| value);
            let path = Path::new(word);
            let is_path = word.contains(is_separator) && (word.starts_with('.') || path.exists());
            is_relative(word) && (is_path || path.is_file())
        }
    }
}

fn is_relative(path: &str) -> bool {
    !Path::new(path).has_root() && !path.starts_with(['$', '~'])
}
