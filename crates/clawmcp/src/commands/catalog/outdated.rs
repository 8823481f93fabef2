//! `outdated`: which installed servers have a newer version, or were withdrawn.

use std::process::ExitCode;

use clawmcp_catalog::{CatalogUrl, Check, Installed, Standing};
use futures::stream::{self, StreamExt};
use serde_json::json;

use crate::commands::oversight::word;
use crate::context::Context;
use crate::output::{self, BAD, Cell, DOUBTFUL, PLAIN, Table, counted};

/// Each takes two requests.
const CHECKS_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub(crate) struct OutdatedArgs {
    /// Look in this catalog [default: where each server came from]
    #[arg(long, value_name = "URL")]
    catalog: Option<CatalogUrl>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &OutdatedArgs, context: &Context) -> anyhow::Result<ExitCode> {
    let all = Installed::all(&context.config()?)?;
    let count = all.len();
    let checks = stream::iter(all).map(async |installed| {
        let installed =
            installed.map_err(|error| error.to_string())?.looking_in(args.catalog.as_ref());
        match installed.check().await {
            Ok(check) => Ok((installed, check)),
            Err(error) => Err(format!("`{}` was not checked: {error}", installed.saved.name())),
        }
    });
    let checks: Vec<_> = super::ask(async { Ok(checks.buffered(CHECKS_AT_ONCE).collect().await) })?;
    let failures: Vec<&String> = checks.iter().filter_map(|it| it.as_ref().err()).collect();
    let is_news = |(_, check): &&(Installed, Check)| {
        check.newer.is_some() || check.standing != Standing::Active
    };
    let news: Vec<_> = checks.iter().flatten().filter(is_news).collect();

    if args.json {
        let row = |(installed, check): &&(Installed, Check)| {
            json!({
                "name": installed.saved.name(),
                "server": installed.server,
                "installed": installed.version,
                "latest": check.newer,
                "status": check.standing,
                "statusMessage": check.message,
            })
        };
        let servers: Vec<_> = news.iter().map(row).collect();
        output::json(
            &json!({"checked": count - failures.len(), "servers": servers, "errors": failures}),
        );
    } else {
        if !news.is_empty() {
            print(&news);
        } else if count == 0 {
            output::line(
                "No server was installed from a catalog. `clawmcp search WORD` finds some.",
            );
        } else if count > failures.len() {
            output::line(format!("Up to date: {}.", counted(count - failures.len(), "server")));
        }
        for failure in &failures {
            output::error(failure);
        }
    }
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print(news: &[&(Installed, Check)]) {
    let mut table = Table::new(&["SERVER", "INSTALLED", "LATEST", "NOTE"]);
    for (installed, check) in news {
        let reason =
            if check.message.is_empty() { String::new() } else { format!(": {}", check.message) };
        let note = match check.standing {
            Standing::Active => Cell::new(PLAIN, ""),
            Standing::Deprecated => Cell::new(DOUBTFUL, word(&check.standing) + &reason),
            Standing::Withdrawn => Cell::new(BAD, word(&check.standing) + &reason),
        };
        let latest = check.newer.as_deref().unwrap_or("-");
        table.row([
            installed.saved.name().into(),
            (&installed.version).into(),
            latest.into(),
            note,
        ]);
    }
    table.print();
    if news.iter().any(|(_, check)| check.newer.is_some()) {
        output::hint("`clawmcp upgrade SERVER` moves one to its latest version");
    }
    if news.iter().any(|(_, check)| check.standing == Standing::Withdrawn) {
        output::warn(
            "a withdrawn version may be malware: upgrade or `unset` it, and replace the keys that it had",
        );
    }
}
