//! How a failed command ends: OpenClaw's JSON document, or an error with the next step.

use std::process::ExitCode;

use clawmcp_config::ConfigError;
use clawmcp_registry::Error;
use serde_json::{Value, json};

use crate::output;

/// The user pressed Ctrl-C, or the system asked us to stop.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(crate) struct Interrupted;

/// A failure that knows the user's next step.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Advised {
    pub(crate) message: String,
    pub(crate) hint: String,
}

/// A failure after the result was printed, so that even `--json` reports it on standard error.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct AfterResult(pub(crate) anyhow::Error);

pub(crate) fn report(error: &anyhow::Error, as_json: bool) -> ExitCode {
    let advice = error.downcast_ref().map(|advised: &Advised| advised.hint.clone());
    let hint = (advice.or_else(|| error.downcast_ref::<Error>()?.hint()))
        .or_else(|| error.downcast_ref::<clawmcp_service::Error>()?.hint())
        .or_else(|| error.downcast_ref::<clawmcp_catalog::Error>()?.hint());
    if as_json && !error.is::<AfterResult>() {
        let mut document = document(error);
        if let Some(hint) = hint {
            document["error"]["hint"] = hint.into();
        }
        output::json(&document);
    } else {
        output::error(&format!("{error:#}"));
        hint.inspect(|hint| output::hint(hint));
    }
    if error.is::<Interrupted>() { ExitCode::from(130) } else { ExitCode::FAILURE }
}

pub(crate) fn document(error: &anyhow::Error) -> Value {
    let message = format!("{error:#}");
    let mut document = json!({"ok": false, "error": {"type": "cli_error", "message": message}});
    let config_error = match error.downcast_ref() {
        Some(Error::Config(inner)) => Some(inner),
        _ => error.downcast_ref(),
    };
    match config_error {
        Some(ConfigError::Invalid(issues)) => document["issues"] = json!(issues),
        Some(ConfigError::Syntax { .. } | ConfigError::Include { .. }) => {
            document["issues"] = json!([{"path": "<root>", "message": message}])
        }
        _ => {}
    }
    document
}
