//! `serve`: the bridge to a Gateway, on standard input and output.

use std::path::PathBuf;
use std::process::ExitCode;

use clawmcp_bridge::{Bridge, Options};
use clawmcp_gateway::{Client, Endpoint, Overrides, read_secret_file};
use secrecy::SecretString;

use crate::context::Context;
use crate::{output, runtime};

#[derive(clap::Args)]
pub(crate) struct ServeArgs {
    /// The Gateway's WebSocket URL [default: from the environment or the config]
    #[arg(long)]
    url: Option<String>,
    /// The Gateway's token; other users can see it, so prefer --token-file
    #[arg(long, conflicts_with = "token_file", allow_hyphen_values = true)]
    token: Option<String>,
    /// A file that holds the Gateway's token
    #[arg(long, value_name = "PATH")]
    token_file: Option<String>,
    /// The Gateway's password; other users can see it, so prefer --password-file
    #[arg(long, conflicts_with = "password_file", allow_hyphen_values = true)]
    password: Option<String>,
    /// A file that holds the Gateway's password
    #[arg(long, value_name = "PATH")]
    password_file: Option<String>,
    /// Whether to push messages to the client as Claude channel notifications
    #[arg(long, value_enum, value_name = "MODE", default_value_t, ignore_case = true)]
    claude_channel_mode: ChannelMode,
    /// Log connections and requests to standard error
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ChannelMode {
    #[default]
    Auto,
    On,
    Off,
}

pub(crate) fn run(args: ServeArgs, context: &Context) -> anyhow::Result<ExitCode> {
    output::init_logging(args.verbose);
    // MCP clients start us without a shell, so nothing has expanded `~`.
    let path = |file: Option<String>| file.map(|file| context.paths.expand_home(&file));
    let mut overrides = Overrides::default();
    overrides.url = args.url;
    overrides.token = secret("--token", args.token, path(args.token_file))?;
    overrides.password = secret("--password", args.password, path(args.password_file))?;
    let endpoint = Endpoint::resolve(&context.paths, &context.environment, overrides)?;

    let mut options = Options::default();
    options.claude_channel = args.claude_channel_mode != ChannelMode::Off;
    let client = Client::new(endpoint, &context.paths, &options.scopes());
    runtime::block_on(async {
        tokio::select! {
            served = Bridge::start(client, &options).serve(tokio::io::stdin(), tokio::io::stdout()) => served?,
            () = runtime::termination() => {}
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn secret(
    flag: &str,
    inline: Option<String>,
    file: Option<PathBuf>,
) -> anyhow::Result<Option<SecretString>> {
    if let Some(file) = file {
        return Ok(Some(read_secret_file(&format!("{flag}-file"), &file)?));
    }
    if inline.is_some() {
        output::warn(&format!("{flag} is visible in process listings; prefer {flag}-file"));
    }
    Ok(inline.map(SecretString::from))
}
