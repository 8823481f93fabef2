//! Runs the tests that need PostgreSQL, and those of rules and credentials once more on it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::Context;
use xshell::{Shell, cmd};

/// The modules of `tests/e2e` whose tests hold for any store.
const ON_BOTH_STORES: [&str; 8] = [
    "approvals::",
    "console_oversight::",
    "hub_people::",
    "pins::",
    "rules::",
    "secrets::",
    "sign_in::",
    "sign_in_renewal::",
];

/// Their tests that read or write the default store's files themselves, and modules that only share
/// the end of a name with them.
const LEFT_OUT: [&str; 9] = [
    "a_file_that_cannot_be_used_",
    "reads_the_files_of_format_1",
    "the_settings_tell_of_a_rule_a_pin_and_a_broken_file",
    "only_reaching_a_server_needs_the_key",
    "version_1_opens_and_a_newer_one_is_kept",
    "apps_rules::",
    "hidden_secrets::",
    "serve_approvals::",
    "serve_secrets::",
];

pub(crate) fn run(shell: &Shell) -> anyhow::Result<()> {
    let program = crate::build(shell)?.join("scratch-postgres");
    let test = || cmd!(shell, "cargo test --workspace --test e2e --");
    test().args(["--ignored", "team::"]).run()?;

    let mut server = Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let printed = BufReader::new(server.stdout.as_mut().context("no pipe")?).lines().next();
    let url = printed.context("PostgreSQL did not start")??;
    let skips = LEFT_OUT.iter().flat_map(|name| ["--skip", name]);
    let outcome = test().args(ON_BOTH_STORES).args(skips).env("CLAWMCP_TEST_POSTGRES", url).run();
    // This closes its input, at which it stops.
    server.wait()?;
    Ok(outcome?)
}
