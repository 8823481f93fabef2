//! `call`: list a server's tools, or call one.

use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::ensure;
use clawmcp_config::closest;
use clawmcp_config::redact::shell_word;
use clawmcp_pool::rpc::Json;
use clawmcp_pool::rpc::code::INVALID_PARAMS;
use clawmcp_pool::{Catalog, Tool};
use clawmcp_registry::internal::Confinement;

use super::schema::Schema;
use super::{OutputFlags, Session, arguments, help, indent, target, text};
use crate::cli::Cli;
use crate::context::Context;
use crate::failure::Advised;
use crate::output::{self, FAINT, PLAIN, STRONG};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:
  clawmcp call files
  clawmcp call files read_text_file path=notes.txt head=20
  clawmcp call files read_multiple_files paths=a.txt paths=b.txt
  clawmcp call files read_text_file --help
  clawmcp call files__write_file path=copy.txt --file content=notes.txt
  clawmcp call http://127.0.0.1:3000/mcp
  clawmcp call memory create_entities --args - --json < entities.json",
    disable_help_flag = true
)]
pub(crate) struct CallArgs {
    /// A saved server or a URL, or a server and its tool as one word that `probe` prints
    #[arg(required_unless_present = "help")]
    server: Option<String>,
    /// The tool [default: list the tools]
    tool: Option<String>,
    /// Its arguments, typed by its schema. Repeat a key for a list
    #[arg(value_name = "KEY=VALUE")]
    words: Vec<String>,
    /// An argument whose value is a text file's content
    #[arg(long = "file", value_name = "KEY=PATH")]
    files: Vec<String>,
    /// Its arguments as a JSON object, or - to read one from standard input
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
    /// Print help: the tool's, if one is named
    #[arg(short, long)]
    help: bool,
}

pub(crate) fn run(args: &CallArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let first = args.server.as_deref().unwrap_or_default();
    let joined = if first.contains("__") {
        target::split(&context.registry().config()?, first)
    } else {
        None
    };
    let (server, name, mut words) = match &joined {
        Some((server, name)) => (&**server, Some(*name), Vec::from_iter(args.tool.clone())),
        None => (first, args.tool.as_deref(), Vec::new()),
    };
    if name.is_none() && args.help {
        return Cli::print_help_of("call");
    }
    ensure!(
        name.is_some() || args.args.is_none() && args.files.is_empty(),
        "--args and --file need a tool; `clawmcp call SERVER` lists the tools"
    );
    words.extend(args.words.iter().cloned());
    for file in &args.files {
        words.push(arguments::from_file(file)?);
    }
    let given = arguments::given(args.args.as_deref())?;
    Session::run(server, &args.output, context, async |session, printer| {
        let catalog = session.catalog().await?;
        let callable = session.door.own_tools(session.name()).await?;
        let callable: HashMap<_, _> =
            callable.iter().map(|tool| (tool.original_name(), tool)).collect();
        let offered: Vec<_> =
            catalog.tools().filter(|tool| callable.contains_key(tool.name())).collect();
        let Some(name) = name else {
            list(session, &catalog, &offered, args.output.json);
            return Ok(ExitCode::SUCCESS);
        };
        let member = session.door.member(session.name())?;
        let is_meant = |tool: &Tool| {
            let long = callable[tool.name()].name();
            if joined.is_some() { member.own_name(long) == Some(name) } else { long == name }
        };
        let by_own_name = offered.iter().find(|tool| tool.name() == name);
        let by_long_name = offered.iter().find(|tool| is_meant(tool));
        let tool = if joined.is_some() { by_long_name } else { by_own_name.or(by_long_name) };
        if tool.is_none()
            && !args.help
            && let Some(refusal) = session.door.refuse(session.name(), name, &given.to_json()).await
        {
            return Err(anyhow::Error::from(refusal).context(session.name().to_owned()));
        }
        let tool = tool.ok_or_else(|| not_offered(session.name(), name, &catalog, &offered))?;
        if args.help {
            if args.output.json {
                indent::print(tool.json());
            } else {
                help::print(session.name(), tool);
            }
            return Ok(ExitCode::SUCCESS);
        }
        let schema = Schema::new(&tool.definition()["inputSchema"]);
        let arguments = arguments::build(name, &schema, given, &words)?;

        let called = session.call(callable[tool.name()], arguments);
        let result = called.await.map_err(|error| {
            match error.downcast_ref().and_then(clawmcp_pool::Error::rpc) {
                Some(rpc) if rpc.code == INVALID_PARAMS => {
                    let hint = arguments::describe(name, &schema);
                    Advised { message: format!("{error:#}"), hint }.into()
                }
                _ => error,
            }
        })?;
        if !result.get("isError").is_some_and(|it| it.is_true()) {
            printer.tool_result(&result)?;
            return Ok(ExitCode::SUCCESS);
        }
        let said = printer.tool_error(&result, session.redactor().await)?;
        if let Some(hint) = Confinement::hint(&session.server, &session.config, &said) {
            output::hint(&hint);
        }
        // The TypeScript SDK reports arguments that fail its checks in this way.
        if said.contains(&format!("MCP error {INVALID_PARAMS}")) {
            output::hint(&arguments::describe(name, &schema));
        }
        Ok(ExitCode::FAILURE)
    })
}

fn list(session: &Session, catalog: &Catalog, offered: &[&Tool], as_json: bool) {
    for warning in catalog.warnings() {
        output::warn(&format!("{}: {warning}", session.name()));
    }
    if as_json {
        let tools = Json::array(offered.iter().map(|tool| tool.json().clone()));
        return indent::print(&Json::object([("tools", &tools)]));
    }
    if offered.is_empty() {
        output::line(format!("{} offers no tools.", session.name()));
    }
    for tool in offered {
        let definition = tool.definition();
        let schema = Schema::new(&definition["inputSchema"]);
        print_usage(tool.name(), &schema, text(&definition["description"]));
    }
}

/// A tool or a prompt in a list of them.
pub(super) fn print_usage(name: &str, schema: &Schema, description: &str) {
    let signature = format!(" {}", arguments::signature(schema));
    output::styled(&[(STRONG, name), (PLAIN, signature.trim_end())]);
    if !description.trim().is_empty() {
        output::styled(&[(PLAIN, "    "), (FAINT, output::first_sentence(description))]);
    }
}

fn not_offered(server: &str, name: &str, catalog: &Catalog, offered: &[&Tool]) -> Advised {
    let word = shell_word(server);
    let left_out = catalog.left_out().iter().find(|note| note.starts_with(&format!("`{name}`")));
    let meant = closest(name, offered.iter().map(|tool| tool.name()));
    let hint = match (catalog.tool(name), left_out, meant) {
        (_, Some(reason), _) => reason.clone(),
        (Some(tool), ..) if !tool.is_for_model() => "it is only for the server's App".to_owned(),
        (Some(_), ..) if offered.iter().any(|tool| tool.name() == name) => {
            format!("`clawmcp call {word} {}` calls it", shell_word(name))
        }
        (Some(_), ..) => format!("its toolFilter hides it; `clawmcp tools {word}` changes that"),
        _ if name.starts_with("resources_") => format!("`clawmcp read {word}` has its resources"),
        _ if name.starts_with("prompts_") => format!("`clawmcp prompt {word}` has its prompts"),
        (_, _, Some(meant)) => format!("did you mean `{meant}`?"),
        _ => format!("`clawmcp call {word}` lists its tools"),
    };
    Advised { message: format!("{server} offers no tool named `{name}`"), hint }
}
