//! What `import`, `export` and `setup` share.

use anyhow::Context as _;
use clawmcp_registry::Level;
use clawmcp_registry::internal::clients::{Locations, Note};

use crate::context::Context;
use crate::output;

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

pub(super) fn own_program() -> anyhow::Result<String> {
    clawmcp_registry::internal::clients::own_program().context("could not find clawmcp's own path")
}
