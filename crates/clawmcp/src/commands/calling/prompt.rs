//! `prompt`: list a server's prompts, or get one.

use std::process::ExitCode;

use clawmcp_config::closest;
use clawmcp_config::redact::shell_word;
use clawmcp_pool::List;
use clawmcp_pool::rpc::{Json, Object};
use serde_json::{Map, Value, json};

use super::schema::Schema;
use super::{OutputFlags, Session, arguments, call, items, text};
use crate::context::Context;
use crate::failure::Advised;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp prompt docs
  clawmcp prompt docs review language=rust")]
pub(crate) struct PromptArgs {
    /// A saved server, or a URL
    server: String,
    /// The prompt [default: list the prompts]
    name: Option<String>,
    /// Its arguments
    #[arg(value_name = "KEY=VALUE")]
    words: Vec<String>,
    #[command(flatten)]
    output: OutputFlags,
}

pub(crate) fn run(args: &PromptArgs, context: &Context) -> anyhow::Result<ExitCode> {
    Session::run(&args.server, &args.output, context, async |session, printer| {
        let prompts = session.list(List::Prompts).await?;
        match &args.name {
            Some(name) => {
                let schema = parameters(find(session.name(), name, &prompts)?);
                let given =
                    arguments::build(name, &Schema::new(&schema), Object::default(), &args.words)?;
                let params = [("name", Json::of(name)), ("arguments", given)];
                printer.prompt(&session.request("prompts/get", params).await?)?;
            }
            None if args.output.json => output::json(&json!({"prompts": prompts})),
            None if prompts.is_empty() => {
                output::line(format!("{} lists no prompts.", session.name()))
            }
            None => {
                for prompt in &prompts {
                    let (name, description) = (text(&prompt["name"]), text(&prompt["description"]));
                    call::print_usage(name, &Schema::new(&parameters(prompt)), description);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn find<'p>(server: &str, name: &str, prompts: &'p [Value]) -> Result<&'p Value, Advised> {
    prompts.iter().find(|prompt| prompt["name"] == name).ok_or_else(|| Advised {
        message: format!("{server} has no prompt named `{name}`"),
        hint: match closest(name, prompts.iter().map(|prompt| text(&prompt["name"]))) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("`clawmcp prompt {}` lists its prompts", shell_word(server)),
        },
    })
}

/// A prompt's arguments as a schema. They are always strings.
fn parameters(prompt: &Value) -> Value {
    let Some(arguments) = prompt.get("arguments").map(items) else {
        return json!({"additionalProperties": {"type": "string"}});
    };
    let property = |argument: &Value| {
        let schema = json!({"type": "string", "description": argument["description"]});
        (text(&argument["name"]).to_owned(), schema)
    };
    let required = arguments.iter().filter(|argument| argument["required"] == true);
    json!({
        "properties": arguments.iter().map(property).collect::<Map<_, _>>(),
        "required": required.map(|argument| &argument["name"]).collect::<Vec<_>>(),
    })
}
