//! `call`: list a server's tools, or call one.

use std::collections::HashMap;
use std::process::ExitCode;

use clawmcp_config::closest;
use clawmcp_config::redact::shell_word;
use clawmcp_pool::rpc::Json;
use clawmcp_pool::rpc::code::INVALID_PARAMS;
use clawmcp_pool::{Catalog, Tool};

use super::schema::Schema;
use super::{OutputFlags, Session, arguments, indent, text};
use crate::context::Context;
use crate::failure::Advised;
use crate::output::{self, FAINT, PLAIN, STRONG};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp call files
  clawmcp call files read_text_file path=notes.txt head=20
  clawmcp call files read_multiple_files paths=a.txt paths=b.txt
  clawmcp call memory create_entities --args - --json < entities.json")]
pub(crate) struct CallArgs {
    /// The server
    server: String,
    /// The tool [default: list the tools]
    tool: Option<String>,
    /// Its arguments, typed by its schema. Repeat a key for a list
    #[arg(value_name = "KEY=VALUE")]
    words: Vec<String>,
    /// Its arguments as a JSON object, or - to read one from standard input
    #[arg(long, value_name = "JSON", requires = "tool")]
    args: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
}

pub(crate) fn run(args: &CallArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let given = arguments::given(args.args.as_deref())?;
    Session::run(&args.server, &args.output, context, async |session, printer| {
        let catalog = session.catalog().await?;
        let callable = session.door.own_tools(session.name()).await?;
        let callable: HashMap<_, _> =
            callable.iter().map(|tool| (tool.original_name(), tool)).collect();
        let offered: Vec<_> =
            catalog.tools().filter(|tool| callable.contains_key(tool.name())).collect();
        let Some(name) = &args.tool else {
            list(session, &catalog, &offered, args.output.json);
            return Ok(ExitCode::SUCCESS);
        };
        let tool = (offered.iter().find(|tool| tool.name() == name))
            .ok_or_else(|| not_offered(session.name(), name, &catalog, &offered))?;
        let schema = Schema::new(&tool.definition()["inputSchema"]);
        let arguments = arguments::build(name, &schema, given, &args.words)?;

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
        let said = printer.tool_error(&result, session.server.redactor())?;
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
        (Some(_), ..) => format!("its toolFilter hides it; `clawmcp tools {word}` changes that"),
        (_, _, Some(meant)) => format!("did you mean `{meant}`?"),
        _ => format!("`clawmcp call {word}` lists its tools"),
    };
    Advised { message: format!("{server} offers no tool named `{name}`"), hint }
}
