//! How a failed command ends: OpenClaw's JSON document, or an error with the next step.

use std::process::ExitCode;

use clawmcp_config::ConfigError;
use clawmcp_config::redact::shell_word;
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
    let hint = advice.or_else(|| hint(error.downcast_ref()?));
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

fn hint(error: &Error) -> Option<String> {
    Some(match error {
        Error::UnknownServer { closest: Some(closest), .. } => format!("did you mean `{closest}`?"),
        Error::UnknownServer { .. } => "`clawmcp list` shows the saved servers".to_owned(),
        Error::Exists(name) => format!(
            "change it with `clawmcp configure {}`, or replace it with `clawmcp set`",
            shell_word(name)
        ),
        Error::Disabled(name) => format!("run `clawmcp configure {} --enable`", shell_word(name)),
        Error::Wrapper(_) => {
            "save it to a file and run `clawmcp import FILE`, or give just one server's object"
                .to_owned()
        }
        Error::Config(ConfigError::Syntax { .. }) => {
            "the file was not changed; mend it at that line and column".to_owned()
        }
        _ => return None,
    })
}
