//! `search`: find servers in a catalog.

use std::process::ExitCode;

use clawmcp_catalog::{Catalog, Status};

use super::CatalogFlag;
use crate::output::{self, Cell, FAINT, Table};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clawmcp search postgres
  clawmcp search github issues --json

The longest word must be in a server's name. The others may be in its description.")]
pub(crate) struct SearchArgs {
    /// One or more words
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    from: CatalogFlag,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &SearchArgs) -> anyhow::Result<ExitCode> {
    let query = args.query.join(" ");
    let found = super::ask(async { Catalog::at(&args.from.catalog)?.search(&query).await })?;
    if args.json {
        output::json(&found);
        return Ok(ExitCode::SUCCESS);
    }
    let mut table = Table::new(&["NAME", "VERSION", "RUNS AS", "DESCRIPTION"]);
    for listing in &found.servers {
        let about = &listing.manifest;
        let status = if listing.status == Status::Deprecated { "(deprecated) " } else { "" };
        let description = Cell::new(FAINT, format!("{status}{}", about.description));
        table.row([
            (&about.name).into(),
            (&about.version).into(),
            about.kinds().join(", ").into(),
            description,
        ]);
    }
    if found.servers.is_empty() {
        output::line("No server matches.");
        output::hint("the catalog searches names, so try the name of the product or its maker");
    } else {
        table.print();
        output::hint("`clawmcp install NAME` shows what one would run, and asks");
    }
    if let Some(reason) = &found.incomplete {
        output::warn(&format!("this list is not complete: {reason}"));
    }
    Ok(ExitCode::SUCCESS)
}
