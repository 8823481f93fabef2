//! `add`: probe a new server, then save it.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use clawmcp_config::redact::shell_word;
use clawmcp_config::{Piece, pieces};
use clawmcp_registry::Registry;
use clawmcp_registry::internal::note_transport;
use serde_json::{Map, Value, json};

use super::entry_flags::{EntryFlags, merge};
use super::{absolute_paths, ignored, saving};
use crate::context::Context;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  clawmcp add memory -- npx -y @modelcontextprotocol/server-memory
  clawmcp add files -e 'TOKEN=${FILES_TOKEN}' -- node ./server.js
  clawmcp add notes --allow-write ~/notes -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  clawmcp add api https://example.com/mcp -H 'Authorization: Bearer ${API_TOKEN}'
  clawmcp add docs --url https://example.com/mcp --auth oauth --include 'search,read_*'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct AddArgs {
    /// The name to save it under
    name: String,
    /// The server's address, in place of --url
    #[arg(value_name = "URL")]
    words: Vec<String>,
    /// The program and its arguments, in place of --command and --arg
    #[arg(last = true, value_name = "COMMAND")]
    command_line: Vec<String>,
    /// Send this variable's value as a bearer token
    #[arg(long, value_name = "VARIABLE")]
    bearer_token_env_var: Option<String>,
    /// Claude Code's flag, taken so that its commands can be pasted
    #[arg(short, long, hide = true)]
    scope: Option<String>,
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
    absolute_paths::anchor(&mut entry)?;
    let config = context.config()?;
    let server = Registry::preview_add(&config, &args.name, &entry)?;
    let probe = if args.no_probe {
        None
    } else {
        saving::probe_first(&server, &config, "--no-probe skips this check")?
    };
    let probed = probe.as_ref().and_then(|probe| probe.servers.values().next());
    if let Some(guess) = note_transport(&mut entry, &server, probed.map(|it| it.transport)) {
        let guess = guess.as_str();
        output::hint(&format!("it is taken to speak {guess}; --transport changes that"));
    }
    context.registry().add(&args.name, entry)?;
    ignored::warn_of_saved(&args.name, probe.is_some(), context);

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
    let (mut stdio, mut http) = (args.flags.stdio.changes()?, args.flags.http.changes()?);
    take_words(args, &mut stdio, &mut http)?;
    if let Some(variable) = &args.bearer_token_env_var {
        let reference = format!("${{{variable}}}");
        ensure!(
            pieces(&reference)
                .iter()
                .any(|it| matches!(it, Piece::Reference(name) if name == variable)),
            "--bearer-token-env-var takes the name of a variable, in upper case"
        );
        let headers = json!({"Authorization": format!("Bearer {reference}")});
        merge(&mut http, &Map::from_iter([("headers".to_owned(), headers)]));
    }
    let (mut entry, unused) = match (stdio.contains_key("command"), http.contains_key("url")) {
        (true, false) => (stdio, http),
        (false, true) => (http, stdio),
        (true, true) => bail!("give a local program or a remote server's URL, not both"),
        (false, false) => bail!(
            "give a local program after `--` or with --command, or else a remote server's URL"
        ),
    };
    for (key, _) in unused.iter().filter(|(key, value)| *key != "transport" || *value != "stdio") {
        output::warn(&format!("`{key}` does not apply to this kind of server and is not saved"));
    }
    if args.scope.is_some() {
        output::warn("--scope is ignored; `--project DIR` keeps a server to one project");
    }
    if args.disabled {
        entry.insert("enabled".to_owned(), false.into());
    }
    entry.extend(args.flags.common.changes());
    args.flags.confine.apply(&mut entry);
    Ok(entry.into())
}

/// Reads the words after the name as Claude Code and Codex do: a URL, or a command line.
fn take_words(
    args: &AddArgs,
    stdio: &mut Map<String, Value>,
    http: &mut Map<String, Value>,
) -> anyhow::Result<()> {
    let words = [&args.words[..], &args.command_line].concat();
    let Some((first, rest)) = words.split_first() else { return Ok(()) };
    ensure!(
        !["command", "args"].iter().any(|key| stdio.contains_key(*key))
            && !http.contains_key("url"),
        "give the server as words after its name, or with --command, --arg and --url, not both"
    );
    let says_remote = http.get("transport").is_some_and(|transport| transport != "stdio");
    let head = first.split(['/', '\\']).next().unwrap_or_default();
    ensure!(!head.contains('='), "give each variable with its own -e, before `--`");
    if first.contains("://") || says_remote && args.command_line.is_empty() {
        ensure!(rest.is_empty(), "a URL takes no arguments; give each header with its own -H");
        http.insert("url".to_owned(), first.trim().into());
    } else {
        if !rest.is_empty() {
            stdio.shift_insert(0, "args".to_owned(), rest.into());
        }
        stdio.shift_insert(0, "command".to_owned(), first.as_str().into());
    }
    Ok(())
}
