//! The command line's grammar.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use clawmcp_registry::internal::clients::renew_own_program;

use crate::commands::calling::{call, prompt, read};
use crate::commands::catalog::{install, outdated, search, upgrade};
use crate::commands::oversight::{approvals, clients, history, pins, rules};
use crate::commands::{
    add, audit, config, configure, connect, console, doctor, export, hub, import, inspect, logs,
    probe, reload, replace, secrets, serve, service, setup, sign_in, store, tools,
};
use crate::context::Context;
use crate::{failure, output};

const EXAMPLES: &str = "\
Examples:
  clawmcp setup
  clawmcp add memory -- npx -y @modelcontextprotocol/server-memory
  clawmcp probe memory
  clawmcp doctor

A leading `mcp` is optional, so `openclaw mcp list` becomes `clawmcp mcp list`.";

/// One list of MCP servers for all your agents, with your rules and a record of each call
#[derive(Parser)]
#[command(name = "clawmcp", version, after_help = EXAMPLES, args_override_self = true, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Top,
    /// Use the state directory ~/.openclaw-NAME
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    profile: Option<String>,
    /// The same as --profile dev
    #[arg(long, global = true, conflicts_with = "profile", help_heading = "Global options")]
    dev: bool,
    /// Print no colours, as with NO_COLOR
    #[arg(long, global = true, help_heading = "Global options")]
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    no_color: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Top {
    /// Optional, so that `clawmcp` can replace `openclaw` in a script
    #[command(subcommand, hide = true)]
    Mcp(Command),
    #[command(flatten)]
    Bare(Command),
}

// Building the flags of every command would take a quarter of the time of `list`.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Have the installed agents share one copy of each of their servers
    Setup(setup::SetupArgs),
    /// List the saved servers
    List(inspect::ListArgs),
    /// Show one server's entry, or all of them
    Show(inspect::ShowArgs),
    /// Show how each server would be reached, without connecting
    Status(inspect::StatusArgs),
    /// Check the servers for set-up problems
    Doctor(doctor::DoctorArgs),
    /// Connect to servers and list their tools
    Probe(probe::ProbeArgs),
    /// Probe a new server, then save it
    Add(Box<add::AddArgs>),
    /// Find servers in the MCP Registry
    Search(search::SearchArgs),
    /// Save a server from the MCP Registry or a server.json, at an exact version
    Install(Box<install::InstallArgs>),
    /// List the installed servers that have a newer version, or were withdrawn
    Outdated(outdated::OutdatedArgs),
    /// Move an installed server to its latest version, if that works
    Upgrade(upgrade::UpgradeArgs),
    /// Save a server from a JSON object, replacing any of that name
    Set(replace::SetArgs),
    /// Change some of a server's settings
    Configure(Box<configure::ConfigureArgs>),
    /// Choose which of a server's tools are offered
    Tools(tools::ToolsArgs),
    /// Sign in to a server that uses OAuth
    Login(sign_in::LoginArgs),
    /// Forget a server's sign-in
    Logout(sign_in::LogoutArgs),
    /// Keep keys encrypted, where `${NAME}` in an entry finds them
    Secrets(secrets::SecretsArgs),
    /// Remove a server
    #[command(visible_alias = "remove")]
    Unset(replace::UnsetArgs),
    /// Make running hubs restart their servers and list them anew
    Reload(reload::ReloadArgs),
    /// Call a server's tool, or list its tools
    Call(call::CallArgs),
    /// Read a server's resource, or list its resources
    Read(read::ReadArgs),
    /// Get a server's prompt, or list its prompts
    Prompt(prompt::PromptArgs),
    /// Show servers' stderr, and how each call ended
    Logs(logs::LogsArgs),
    /// Allow, ask about or deny tool calls
    Rules(rules::RulesArgs),
    /// Show and answer the calls that wait for your approval
    Approvals(approvals::ApprovalsArgs),
    /// Show who called what, and what became of it
    History(history::HistoryArgs),
    /// Name the callers, and give them tokens for the HTTP hub
    Clients(clients::ClientsArgs),
    /// Record a server's tools, and hold back any that are new or changed from then on
    Pin(pins::PinArgs),
    /// Offer whatever a pinned server lists again
    Unpin(pins::UnpinArgs),
    /// Inspect the database that a team shares, or copy this machine's state there
    Store(store::StoreArgs),
    /// Take servers from other MCP clients
    Import(import::ImportArgs),
    /// Hand the enabled servers to another MCP client
    Export(export::ExportArgs),
    /// Serve one saved server on stdio, as itself, with its filter, secrets and sign-in
    Connect(connect::ConnectArgs),
    /// Serve every enabled server as one MCP server, on stdio or HTTP
    Hub(Box<hub::HubArgs>),
    /// Start, stop or inspect the process that runs one copy of each server for all agents
    #[command(subcommand)]
    Service(service::ServiceCommand),
    /// Open the web console: settings, Apps, and the hub over HTTP
    Console(Box<console::ConsoleArgs>),
    /// Serve a Gateway's conversations and approvals over MCP on stdio
    Serve(serve::ServeArgs),
    /// Read, change or validate the `mcp` section by path
    #[command(subcommand)]
    Config(config::ConfigCommand),
    /// Check for risky settings
    #[command(subcommand)]
    Security(audit::SecurityCommand),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  clawmcp completions bash > ~/.local/share/bash-completion/completions/clawmcp"
    )]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command into a directory
    #[command(hide = true)]
    ManPages { directory: PathBuf },
}

impl Cli {
    /// Prints help or a usage error itself. A usage error exits 1, as OpenClaw's do.
    /// Also says whether the command was given `--json`.
    pub(crate) fn from_process() -> Result<(Self, bool), ExitCode> {
        let parsed = Self::command().try_get_matches().and_then(|matches| {
            let innermost =
                std::iter::successors(Some(&matches), |matches| Some(matches.subcommand()?.1))
                    .last();
            let as_json = innermost
                .is_some_and(|matches| matches!(matches.try_get_one("json"), Ok(Some(true))));
            Ok((<Self as clap::FromArgMatches>::from_arg_matches(&matches)?, as_json))
        });
        parsed.map_err(|error| {
            if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
                output::line(error.to_string().trim_end());
                return ExitCode::SUCCESS;
            }
            let _ = error.print();
            if error.use_stderr() && std::env::args_os().any(|word| word == "--json") {
                output::json(&failure::document(&anyhow::anyhow!("{}", error.kind())));
            }
            ExitCode::from(u8::from(error.use_stderr()))
        })
    }

    /// For a command that handles `--help` itself.
    pub(crate) fn print_help_of(name: &str) -> anyhow::Result<ExitCode> {
        let mut cli = Self::command();
        cli.build();
        let command = cli.find_subcommand_mut(name).context("there is no such command")?;
        output::line(command.render_help().to_string().trim_end());
        Ok(ExitCode::SUCCESS)
    }

    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        if self.no_color {
            anstream::ColorChoice::Never.write_global();
        }
        let context = &Context::new(self.profile.as_deref().or(self.dev.then_some("dev")))?;
        if let Err(error) = renew_own_program(&context.paths) {
            output::warn(&format!("your agents still start an older clawmcp: {error}"));
        }
        let (Top::Mcp(command) | Top::Bare(command)) = self.command;
        match command {
            Command::Setup(args) => setup::run(&args, context),
            Command::List(args) => inspect::list(&args, context),
            Command::Show(args) => inspect::show(&args, context),
            Command::Status(args) => inspect::status(&args, context),
            Command::Doctor(args) => doctor::run(&args, context),
            Command::Probe(args) => probe::run(&args, context),
            Command::Add(args) => add::run(&args, context),
            Command::Search(args) => search::run(&args),
            Command::Install(args) => install::run(&args, context),
            Command::Outdated(args) => outdated::run(&args, context),
            Command::Upgrade(args) => upgrade::run(&args, context),
            Command::Set(args) => replace::set(&args, context),
            Command::Configure(args) => configure::run(&args, context),
            Command::Tools(args) => tools::run(&args, context),
            Command::Login(args) => sign_in::login(&args, context),
            Command::Logout(args) => sign_in::logout(&args, context),
            Command::Secrets(args) => secrets::run(&args, context),
            Command::Unset(args) => replace::unset(&args, context),
            Command::Reload(args) => reload::run(&args, context),
            Command::Call(args) => call::run(&args, context),
            Command::Read(args) => read::run(&args, context),
            Command::Prompt(args) => prompt::run(&args, context),
            Command::Logs(args) => logs::run(&args, context),
            Command::Rules(args) => rules::run(&args, context),
            Command::Approvals(args) => approvals::run(&args, context),
            Command::History(args) => history::run(&args, context),
            Command::Clients(args) => clients::run(&args, context),
            Command::Pin(args) => pins::pin(&args, context),
            Command::Unpin(args) => pins::unpin(&args, context),
            Command::Store(args) => store::run(&args, context),
            Command::Import(args) => import::run(&args, context),
            Command::Export(args) => export::run(&args, context),
            Command::Connect(args) => connect::run(&args, context),
            Command::Hub(args) => hub::run(&args, context),
            Command::Service(command) => service::run(&command, context),
            Command::Console(args) => console::run(&args, context),
            Command::Serve(args) => serve::run(args, context),
            Command::Config(command) => config::run(command, context),
            Command::Security(command) => audit::run(&command, context),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "clawmcp", &mut script);
                output::raw(&script);
                Ok(ExitCode::SUCCESS)
            }
            Command::ManPages { directory } => {
                clap_mangen::generate_to(Self::command(), &directory)
                    .with_context(|| format!("could not write to {}", directory.display()))?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
