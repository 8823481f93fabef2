//! `reload`.

use std::process::ExitCode;

use crate::context::Context;
use crate::output;

pub(crate) fn run(context: &Context) -> anyhow::Result<ExitCode> {
    let registry = context.registry();
    for issue in registry.config()?.issues() {
        output::warn(&issue.to_string());
    }
    registry.reload()?;
    output::line(
        "Running hubs restart their servers and list them anew. A Gateway takes up config edits by itself.",
    );
    Ok(ExitCode::SUCCESS)
}
