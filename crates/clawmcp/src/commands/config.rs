//! `config`: the `mcp` section by path.

use std::process::ExitCode;

use anyhow::Context as _;
use clawmcp_config::{ConfigError, KeyPath, SavedServer, document, redact, schema};
use serde_json::{Value, json};

use crate::context::Context;
use crate::{failure, output};

#[derive(clap::Subcommand)]
pub(crate) enum ConfigCommand {
    /// Print a value, with secrets redacted
    #[command(after_help = "Example:\n  clawmcp config get 'mcp.servers[\"my.docs\"].args[0]'")]
    Get {
        /// A path under `mcp`
        path: String,
        /// Print a string as JSON too
        #[arg(long)]
        json: bool,
    },
    /// Set a value
    #[command(after_help = "Example:\n  clawmcp config set mcp.apps.enabled true --strict-json")]
    Set {
        /// A path under `mcp`
        path: String,
        /// JSON5, or else a plain string
        #[arg(allow_hyphen_values = true)]
        value: String,
        /// Refuse a value that is not JSON
        #[arg(long, visible_alias = "json")]
        strict_json: bool,
    },
    /// Remove a value
    Unset {
        /// A path under `mcp`
        path: String,
    },
    /// Check the `mcp` section as OpenClaw would
    Validate {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the JSON schema of the `mcp` section
    Schema,
}

pub(crate) fn run(command: ConfigCommand, context: &Context) -> anyhow::Result<ExitCode> {
    match command {
        ConfigCommand::Get { path, json } => get(&path.parse()?, json, context)?,
        ConfigCommand::Set { path, value, strict_json } => {
            let (path, value) = (path.parse()?, read_value(value, strict_json)?);
            context.registry().edit(|draft| Ok(draft.set(&path, value)?))?;
            output::line(format!("Set {path} in {}.", context.file()));
        }
        ConfigCommand::Unset { path } => {
            let path = path.parse()?;
            anyhow::ensure!(
                context.registry().edit(|draft| Ok(draft.remove(&path)?))?,
                "{path} is not set"
            );
            output::line(format!("Removed {path} from {}.", context.file()));
        }
        ConfigCommand::Validate { json } => return validate(json, context),
        ConfigCommand::Schema => output::json(&schema::json_schema()),
    }
    Ok(ExitCode::SUCCESS)
}

fn get(path: &KeyPath, as_json: bool, context: &Context) -> anyhow::Result<()> {
    path.require_mcp().map_err(ConfigError::from)?;
    let config = context.config()?;
    let shown: Value = config
        .written_section()
        .map(|section| ("mcp", redact::section(section)))
        .into_iter()
        .collect();
    match path.get(&shown).with_context(|| format!("{path} is not set"))? {
        Value::String(text) if !as_json => output::line(text),
        value => output::json(value),
    }
    Ok(())
}

fn read_value(text: String, strict_json: bool) -> anyhow::Result<Value> {
    if strict_json {
        return serde_json::from_str(&text)
            .context("the value is not JSON; a string needs double quotes");
    }
    // As JSON5, nothing at all or a lone `//host/share` would be an empty document.
    let is_text = text.trim().is_empty() || text.trim_start().starts_with('/');
    Ok(document::parse(&text).ok().filter(|_| !is_text).unwrap_or(Value::String(text)))
}

fn validate(as_json: bool, context: &Context) -> anyhow::Result<ExitCode> {
    let verdict = context.registry().config().map_err(anyhow::Error::from).and_then(|config| {
        let outdated = config.servers().iter().flat_map(SavedServer::outdated);
        let mut issues: Vec<_> = config.issues().chain(outdated).cloned().collect();
        let unwrapped = config.servers().iter().filter(|it| it.wrapper().is_none());
        issues.extend(
            unwrapped.filter_map(|it| config.url_issue_for_openclaw(it.name(), it.written())),
        );
        if issues.is_empty() { Ok(()) } else { Err(ConfigError::Invalid(issues).into()) }
    });
    if !as_json {
        verdict?;
        output::line(format!("The mcp section of {} is valid.", context.file()));
        return Ok(ExitCode::SUCCESS);
    }
    let mut document =
        verdict.as_ref().map_or_else(failure::document, |()| json!({"warnings": []}));
    document["valid"] = verdict.is_ok().into();
    document["path"] = context.file().to_string().into();
    output::json(&document);
    Ok(if verdict.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
