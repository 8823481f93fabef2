//! `reload`.

use std::process::ExitCode;

use crate::context::Context;
use crate::output;

/// A Gateway watches the file and skips an invalid one, so all that can be done is to check it.
pub(crate) fn run(context: &Context) -> anyhow::Result<ExitCode> {
    let config = context.registry().config()?;
    for issue in config.issues() {
        output::warn(&issue.to_string());
    }
    let servers = output::counted(config.servers().len(), "server");
    output::line(format!(
        "Read {servers} from {}. A running Gateway takes up changes by itself.",
        context.file()
    ));
    Ok(ExitCode::SUCCESS)
}
