//! What publishers write.

use std::sync::LazyLock;

use clawmcp_config::{Config, document};

use crate::harmless;

static CONFIG: LazyLock<Config> = LazyLock::new(harmless::config);

/// Each entry that a `server.json` leads to runs no shell, hides no option and expands no variable.
pub fn catalog(input: &[u8]) {
    if let Ok(item) = document::parse(&String::from_utf8_lossy(input)) {
        harmless::check(&item, &CONFIG);
    }
}
