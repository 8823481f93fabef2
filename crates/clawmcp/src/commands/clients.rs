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

/// An absolute path, since a client may have another `PATH`. A package manager's link to us
/// outlives an upgrade, so it is better than the file that it leads to.
pub(super) fn own_program() -> anyhow::Result<String> {
    let file = std::env::current_exe().context("could not find clawmcp's own path")?;
    let link = which::which("clawmcp")
        .ok()
        .filter(|link| link.is_absolute() && link.canonicalize().ok() == file.canonicalize().ok());
    let program = link.unwrap_or(file);
    let text = program.to_str().with_context(|| format!("{} is not UTF-8", program.display()))?;
    Ok(text.to_owned())
}
