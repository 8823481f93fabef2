//! What `import`, `export` and `setup` share.

use anyhow::Context as _;
use clawmcp_registry::Level;
use clawmcp_registry::internal::clients::{self, Locations, Note};

use crate::context::Context;
use crate::output;

const NO_PATH: &str = "could not find a lasting path for clawmcp";

pub(super) fn locations(context: &Context) -> anyhow::Result<Locations> {
    let project = std::env::current_dir().context("could not find the working directory")?;
    Ok(Locations::new(&context.environment, project)?)
}

pub(super) fn print_notes(notes: &[Note]) {
    for note in notes {
        let print = if note.level == Level::Info { output::hint } else { output::warn };
        print(&format!("{}: {}", note.server, note.message));
    }
}

/// The path by which an entry starts us.
pub(super) fn keep_own_program(context: &Context) -> anyhow::Result<String> {
    clients::keep_own_program(&context.paths).context(NO_PATH)
}

/// [`keep_own_program`] for a plan. It writes nothing, so the program may not be there yet.
pub(super) fn planned_program(context: &Context) -> anyhow::Result<String> {
    clients::own_program(&context.paths).context(NO_PATH)
}
