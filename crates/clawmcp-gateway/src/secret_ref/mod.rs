//! A secret in the config: plain text, `$VAR`, or a SecretRef object.

mod exec;
mod store;

use clawmcp_config::Config;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::credentials::{read_secret_file, secret};
use crate::{EndpointError, frame};

/// The secret that `value`, the config key `setting`, stands for.
pub(crate) fn resolve(
    config: &Config,
    setting: &str,
    value: &Value,
) -> Result<Option<SecretString>, EndpointError> {
    let invalid = |problem: String| {
        EndpointError::invalid(
            setting,
            format!("{problem}; fix that, or pass the secret with --token-file or --password-file"),
        )
    };
    let variable = |name: &str| match config.environment().var(name).and_then(secret) {
        Some(secret) => Ok(Some(secret)),
        None => Err(invalid(format!("refers to the variable {name}, which is not set"))),
    };
    match value {
        Value::Null => return Ok(None),
        Value::String(text) => {
            return variable_name(text.trim()).map_or_else(|| Ok(secret(text)), variable);
        }
        _ => {}
    }
    let (Some(source), Some(id)) = (frame::text(&value["source"]), frame::text(&value["id"]))
    else {
        return Err(invalid("must be a string or a SecretRef with `source` and `id`".to_owned()));
    };
    let secrets = config.section("secrets").unwrap_or_default();
    let alias = frame::text(&value["provider"])
        .or(frame::text(&secrets["defaults"][source]))
        .unwrap_or("default");
    let provider = &secrets["providers"][alias];
    match source {
        "env" => match provider["allowlist"].as_array() {
            Some(allowed) if !allowed.iter().any(|name| name == id) => Err(invalid(format!(
                "refers to {id}, which secrets.providers.{alias}.allowlist leaves out"
            ))),
            _ => variable(id),
        },
        "file" => {
            let path_setting = format!("secrets.providers.{alias}.path");
            let path = frame::text(&provider["path"])
                .ok_or_else(|| invalid(format!("needs {path_setting}")))?;
            let content = read_secret_file(&path_setting, &config.paths().expand_home(path))?;
            if provider["mode"] == "singleValue" {
                return Ok(Some(content));
            }
            let document: Value =
                serde_json::from_str(content.expose_secret()).map_err(|error| {
                    invalid(format!("refers to {path}, which is not JSON: {error}"))
                })?;
            let found = document.pointer(id).and_then(Value::as_str).and_then(secret);
            found.map(Some).ok_or_else(|| invalid(format!("refers to {id}, which {path} lacks")))
        }
        "exec" => exec::resolve(config, alias, provider, id).map(Some).map_err(|problem| {
            invalid(format!("refers to secrets.providers.{alias}, which {problem}"))
        }),
        "store" => store::resolve(config.paths().state_dir(), id)
            .map(Some)
            .map_err(|problem| invalid(format!("refers to {id}, but {problem}"))),
        _ => Err(invalid(format!(
            "has the source `{source}`, which is none of `env`, `file`, `exec` and `store`"
        ))),
    }
}

/// The name in `$NAME`, or in a `${NAME}` that the config could not expand.
fn variable_name(text: &str) -> Option<&str> {
    let name = text.strip_prefix('$')?;
    let name = name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
    let valid = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    valid.then_some(name)
}
