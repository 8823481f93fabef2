//! Everything in this crate that differs between operating systems.

use std::fs::Metadata;

/// Fails, with the reason, if someone else could have changed this file.
#[cfg(unix)]
pub(crate) fn check_only_ours(file: &Metadata) -> Result<(), &'static str> {
    use std::os::unix::fs::MetadataExt;

    if file.uid() != rustix::process::getuid().as_raw() {
        Err("belongs to another user")
    } else if file.mode() & 0o022 != 0 {
        Err("can be written by others")
    } else {
        Ok(())
    }
}

#[cfg(windows)]
pub(crate) fn check_only_ours(_: &Metadata) -> Result<(), &'static str> {
    Err("has permissions that clawmcp cannot check on Windows")
}
