//! Keeps an MCP server's program from files, processes and sockets that it was not given.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A [`Policy`] works out what one launch may reach, and changes nothing. Its [`Sandbox`] has the
//! program's own directories, and starts it under the system's enforcement.

mod download;
mod grants;
mod hint;
mod paths;
mod places;
mod platform;
mod policy;
mod runtime;
mod sandbox;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use download::Download;
pub use places::Places;
pub use platform::Enforcement;
pub use policy::{Policy, Request};
pub use sandbox::Sandbox;

/// Why a program cannot be confined as its entry asks, and so must not start.
#[derive(Debug, Clone, thiserror::Error)]
#[error("it cannot be confined: {0}")]
pub struct Error(String);

impl Error {
    /// The cause alone.
    pub fn reason(self) -> String {
        self.0
    }

    fn at(path: &std::path::Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self(format!("{}: {error}", path.display()))
    }
}
