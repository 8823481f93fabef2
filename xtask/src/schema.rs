//! Keeps the published JSON schema in step with the config types.

use anyhow::ensure;
use xshell::Shell;

const FILE: &str = "docs/mcp.schema.json";

pub(crate) fn run(shell: &Shell, check: bool) -> anyhow::Result<()> {
    let schema = format!("{:#}\n", clawmcp_config::schema::json_schema());
    if check {
        // By line, because git may have checked the file out with CRLF.
        let current = shell.read_file(FILE)?.lines().eq(schema.lines());
        ensure!(current, "{FILE} is stale: run `cargo xtask schema`");
        eprintln!("{FILE} is current");
    } else {
        shell.write_file(FILE, schema)?;
        eprintln!("wrote {FILE}");
    }
    Ok(())
}
