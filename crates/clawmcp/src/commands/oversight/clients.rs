//! `clients`: who may call, and their tokens for the HTTP hub.

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clawmcp_config::Token;
use clawmcp_oversight::{Action, ClientName};
use serde_json::json;

use crate::context::Context;
use crate::output::{self, Table};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp clients add ci --default deny
  clawmcp rules allow 'docs/*' --client ci
  clawmcp clients add group:everyone --default deny
  clawmcp clients remove user:ann@example.com")]
pub(crate) struct ClientsArgs {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the clients
    List,
    /// Add a client, and print its token for the HTTP hub, once
    Add {
        /// Or `user:NAME` or `group:NAME`, which sign in and so get only a default
        name: ClientName,
        /// What becomes of its calls that no rule is about
        #[arg(long, default_value = "allow", ignore_case = true, value_parser = action())]
        default: Action,
    },
    /// Give a client a new token. The old one stops working at once
    Rotate { name: ClientName },
    /// Refuse a client's token and its name from now on, on open connections too
    Remove { name: ClientName },
}

fn action() -> impl TypedValueParser<Value = Action> {
    PossibleValuesParser::new(["allow", "ask", "deny"])
        .try_map(|word| serde_json::from_value::<Action>(word.to_lowercase().into()))
}

pub(crate) fn run(args: &ClientsArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let oversight = context.oversight();
    let print_token = |name: &ClientName, token: Token| {
        if args.json {
            output::json(&json!({"name": name, "token": token.expose()}));
        } else {
            output::line(token.expose());
            output::hint(&format!(
                "that is {name}'s token for the HTTP hub, and is not shown again; on stdio, use `--client {name}`"
            ));
        }
    };
    match args.command.as_ref().unwrap_or(&Command::List) {
        Command::Add { name, default } => match oversight.add_client(name, *default)? {
            Some(token) => print_token(name, token),
            None if args.json => output::json(&json!({"name": name, "token": null})),
            None => {
                output::line(format!("Where no rule is about {name}, the default is {default}."))
            }
        },
        Command::Rotate { name } => print_token(name, oversight.rotate_token(name)?),
        Command::Remove { name } => {
            oversight.remove_client(name)?;
            if args.json {
                output::json(&json!({"removed": name}));
            } else {
                output::line(format!(
                    "Removed {name}. Its name is refused until it is added again."
                ));
            }
        }
        Command::List => match oversight.read()?.clients() {
            clients if args.json => output::json(&json!({"clients": clients})),
            clients if clients.is_empty() => {
                output::line("No clients. `clawmcp clients add NAME` adds one.")
            }
            clients => {
                let mut table = Table::new(&["CLIENT", "DEFAULT", "TOKEN MADE"]);
                for client in clients {
                    let made = client.token_created_at.map_or("-".into(), |it| it.to_string());
                    let default = client.default.to_string();
                    table.row([client.name.as_str(), &default, &made].map(Into::into));
                }
                table.print();
            }
        },
    }
    Ok(ExitCode::SUCCESS)
}
