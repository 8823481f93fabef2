//! `serve`: the bridge to a Gateway, on standard input and output.

use std::path::PathBuf;
use std::process::ExitCode;

use clawmcp_bridge::{ApprovalAccess, Bridge, Options};
use clawmcp_gateway::{Client, Endpoint, Overrides, SessionQuery, read_secret_file};
use secrecy::SecretString;

use crate::context::Context;
use crate::{output, platform, runtime};

const KEYS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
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
    /// The SHA-256 of the Gateway's certificate, which is then the only one trusted
    #[arg(long, value_name = "SHA256", requires = "url")]
    tls_fingerprint: Option<String>,
    /// Whether to push messages to the client as Claude channel notifications
    #[arg(long, value_enum, value_name = "MODE", default_value_t, ignore_case = true)]
    claude_channel_mode: ChannelMode,
    /// Post Claude's permission requests to this conversation, for its owner to answer
    #[arg(long, value_name = "KEY", conflicts_with_all = ["read_only", "no_approvals"])]
    permission_conversation: Option<String>,
    /// Offer no tool that sends, edits, reacts or approves
    #[arg(long)]
    read_only: bool,
    /// Show no approvals, and relay no permission requests
    #[arg(long)]
    no_approvals: bool,
    /// Also show approvals that belong to no conversation; asks for the admin scope
    #[arg(long, conflicts_with_all = ["no_approvals", "channel", "conversation"])]
    all_approvals: bool,
    /// Show only this channel, such as telegram; may be repeated
    #[arg(long, value_name = "NAME")]
    channel: Vec<String>,
    /// Show only the conversation with this session key; may be repeated
    #[arg(long, value_name = "KEY")]
    conversation: Vec<String>,
    /// Connect, print what was found or what to fix, and exit
    #[arg(long)]
    check: bool,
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
    overrides.tls_fingerprint = args.tls_fingerprint;
    overrides.token = secret("--token", args.token, path(args.token_file))?;
    overrides.password = secret("--password", args.password, path(args.password_file))?;
    let endpoint = Endpoint::resolve(&context.paths, &context.environment, overrides)?;

    let mut options = Options::default();
    options.claude_channel = args.claude_channel_mode != ChannelMode::Off;
    options.permission_conversation = args.permission_conversation;
    options.read_only = args.read_only;
    options.approvals = match (args.no_approvals, args.all_approvals) {
        (true, _) => ApprovalAccess::None,
        (_, true) => ApprovalAccess::All,
        _ => ApprovalAccess::Sessions,
    };
    options.channels = args.channel;
    options.conversations = args.conversation;
    if options.permission_conversation.is_some() && !options.claude_channel {
        anyhow::bail!("--permission-conversation cannot be used with --claude-channel-mode off");
    }

    let address = endpoint.to_string();
    let client = Client::new(endpoint, &context.paths, &options.scopes());
    if args.check {
        return runtime::block_on(check(&client, &address, &options));
    }
    runtime::block_on(async {
        let (input, output) = platform::standard_streams();
        tokio::select! {
            served = Bridge::start(client, &options).serve(input, output) => served?,
            () = runtime::termination() => {}
        }
        Ok(ExitCode::SUCCESS)
    })
}

async fn check(client: &Client, address: &str, options: &Options) -> anyhow::Result<ExitCode> {
    let connection = client.connect().await?;
    output::line(format!("Gateway: {address} (OpenClaw {})", connection.server_version()));
    output::line(format!("Scopes: {}", connection.scopes().join(", ")));

    let mut conversations = Vec::new();
    let mut pages = connection.sessions(SessionQuery::default());
    while let Some(page) = pages.next_page().await? {
        conversations
            .extend(page.into_iter().filter_map(|session| Some((session.key, session.route?))));
    }
    let shown: Vec<_> =
        conversations.iter().filter(|(key, route)| options.shows(key, Some(route))).collect();
    output::line(format!("Conversations: {}", shown.len()));
    for (key, _) in shown.iter().take(KEYS_SHOWN) {
        output::line(format!("  {key}"));
    }
    if shown.len() > KEYS_SHOWN {
        output::line(format!("  and {} more", shown.len() - KEYS_SHOWN));
    }

    for named in options.conversations.iter().chain(&options.permission_conversation) {
        if !conversations.iter().any(|(key, _)| key == named) {
            anyhow::bail!(
                "there is no conversation {named}: `clawmcp serve --check` alone lists the session keys"
            );
        }
    }
    for named in &options.channels {
        if !conversations.iter().any(|(_, route)| route.channel.eq_ignore_ascii_case(named)) {
            anyhow::bail!(
                "no conversation is on the channel {named}: check its name, or write to the bot there"
            );
        }
    }
    if conversations.is_empty() {
        output::hint("a conversation appears once someone has written to the Gateway's bot");
    }
    Ok(ExitCode::SUCCESS)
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
