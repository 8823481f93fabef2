//! Keeps real peers, which call outside hosts by default, on loopback.

use xshell::{Shell, cmd};

/// The words to put before a command so that it gets a network namespace with only loopback. None
/// where the system grants no such thing.
pub(crate) fn loopback_only(shell: &Shell) -> Vec<&'static str> {
    let with_loopback = ["sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"];
    // Root needs no user namespace, and may be refused one.
    for flags in [&["--net"][..], &["--net", "--map-root-user"]] {
        let trial = cmd!(shell, "unshare {flags...} {with_loopback...} true");
        if trial.quiet().ignore_stderr().run().is_ok() {
            return [&["unshare"], flags, &with_loopback].concat();
        }
    }
    eprintln!(
        "warning: no network namespace (that takes Linux, `unshare`, `ip` and permission), \
         so the peers can reach this machine's network"
    );
    Vec::new()
}
