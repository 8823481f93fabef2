//! `read`: list a server's resources, or read one.

use std::process::ExitCode;

use clawmcp_pool::List;
use clawmcp_pool::rpc::Json;
use serde_json::json;

use super::{OutputFlags, Session, text};
use crate::context::Context;
use crate::output::{self, Cell, FAINT, Table};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp read docs
  clawmcp read docs file:///logo.png > logo.png")]
pub(crate) struct ReadArgs {
    /// A saved server, or a URL
    server: String,
    /// The resource [default: list the resources and their templates]
    uri: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
}

pub(crate) fn run(args: &ReadArgs, context: &Context) -> anyhow::Result<ExitCode> {
    Session::run(&args.server, &args.output, context, async |session, printer| {
        match &args.uri {
            Some(uri) => printer
                .resource(&session.request("resources/read", [("uri", Json::of(uri))]).await?)?,
            None => list(session, args.output.json).await?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

async fn list(session: &Session, as_json: bool) -> anyhow::Result<()> {
    let resources = session.list(List::Resources).await?;
    let templates = session.list(List::ResourceTemplates).await?;
    if as_json {
        output::json(&json!({"resources": resources, "resourceTemplates": templates}));
    } else if resources.is_empty() && templates.is_empty() {
        output::line(format!("{} lists no resources.", session.name()));
    } else {
        let mut table = Table::new(&["URI", "TYPE", "DESCRIPTION"]);
        for item in resources.iter().chain(&templates) {
            let description = text(item.get("description").unwrap_or(&item["name"]));
            table.row([
                text(item.get("uri").unwrap_or(&item["uriTemplate"])).into(),
                text(&item["mimeType"]).into(),
                Cell::new(FAINT, output::first_sentence(description)),
            ]);
        }
        table.print();
    }
    Ok(())
}
