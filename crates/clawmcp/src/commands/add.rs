//! `add`: probe a new server, then save it.

use std::process::ExitCode;

use anyhow::bail;
use clawmcp_config::redact::shell_word;
use clawmcp_registry::Registry;
use serde_json::Value;

use super::entry_flags::EntryFlags;
use super::saving;
use crate::context::Context;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  clawmcp add memory --command npx --arg -y --arg @modelcontextprotocol/server-memory
  clawmcp add api --url https://example.com/mcp --header 'Authorization=Bearer ${API_TOKEN}'
  clawmcp add docs --url https://example.com/mcp --auth oauth --include 'search,read_*'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct AddArgs {
    /// The name to save it under
    name: String,
    /// Save it without connecting first
    #[arg(long)]
    no_probe: bool,
    /// Save it switched off
    #[arg(long)]
    disabled: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: EntryFlags,
}

pub(crate) fn run(args: &AddArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let mut entry = entry(args)?;
    let config = context.config()?;
    let server = Registry::preview_add(&config, &args.name, &entry)?;
    let probe = if args.no_probe {
        None
    } else {
        saving::probe_first(&server, &config, "--no-probe skips this check")?
    };
    // OpenClaw takes a bare `url` for SSE, so what the probe found is written down.
    if let Some(probed) = probe.as_ref().and_then(|probe| probe.servers.values().next())
        && entry["url"].is_string()
    {
        entry["transport"] = probed.transport.as_str().into();
    }
    context.registry().add(&args.name, entry)?;

    let code = saving::confirm(
        &format!("Saved MCP server \"{}\" to", server.name()),
        &args.name,
        probe.as_ref(),
        args.json,
        context,
    );
    if server.uses_oauth() {
        output::hint(&format!("sign in with `clawmcp login {}`", shell_word(server.name())));
    }
    Ok(code)
}

fn entry(args: &AddArgs) -> anyhow::Result<Value> {
    let (stdio, http) = (args.flags.stdio.changes()?, args.flags.http.changes()?);
    let (mut entry, ignored) = match (stdio.contains_key("command"), http.contains_key("url")) {
        (true, false) => (stdio, http),
        (false, true) => (http, stdio),
        (true, true) => {
            bail!("give --command for a local program or --url for a remote server, not both")
        }
        (false, false) => bail!("give --command for a local program, or --url for a remote server"),
    };
    for key in ignored.keys() {
        output::warn(&format!("`{key}` does not apply to this kind of server and is not saved"));
    }
    if args.disabled {
        entry.insert("enabled".to_owned(), false.into());
    }
    entry.extend(args.flags.common.changes());
    Ok(entry.into())
}
