//! The commands that take servers from a catalog.

mod dialogue;
pub(crate) mod install;
pub(crate) mod outdated;
pub(crate) mod search;
pub(crate) mod upgrade;

use std::time::Duration;

use clawmcp_catalog::CatalogUrl;
use indicatif::{ProgressBar, ProgressStyle};

use crate::runtime;

#[derive(clap::Args)]
struct CatalogFlag {
    /// The catalog: any that has the MCP Registry's API
    #[arg(long, value_name = "URL", env = "CLAWMCP_CATALOG", default_value_t)]
    catalog: CatalogUrl,
}

/// Waits for a catalog, which can take half a minute.
///
/// It installs no signal handler, so Ctrl-C ends the process, here and at the questions that follow.
fn ask<T>(work: impl Future<Output = Result<T, clawmcp_catalog::Error>>) -> anyhow::Result<T> {
    let style = ProgressStyle::with_template("{spinner} {elapsed:.dim} waiting for the catalog")?;
    let progress = ProgressBar::new_spinner().with_style(style);
    if !progress.is_hidden() {
        progress.enable_steady_tick(Duration::from_millis(100));
    }
    let outcome = runtime::block_on(async { Ok(work.await?) });
    progress.finish_and_clear();
    outcome
}
