//! `reload`.

use std::process::ExitCode;

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct ReloadArgs {
    /// The servers to restart, which lose their state [default: all]
    names: Vec<String>,
}

pub(crate) fn run(args: &ReloadArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let registry = context.registry();
    let config = registry.config()?;
    for issue in config.issues() {
        output::warn(&issue.to_string());
    }
    let names: Vec<&str> = if args.names.is_empty() {
        registry.reload()?;
        config
            .servers()
            .iter()
            .filter(|saved| saved.is_enabled())
            .map(clawmcp_config::SavedServer::name)
            .collect()
    } else {
        registry.reload_only(&args.names)?;
        args.names.iter().map(String::as_str).collect()
    };
    output::line(if names.is_empty() {
        "There is no enabled server to restart.".to_owned()
    } else {
        format!(
            "Running hubs restart and list anew: {}. A Gateway takes up config edits by itself.",
            names.join(", ")
        )
    });
    Ok(ExitCode::SUCCESS)
}
