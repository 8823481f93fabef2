//! OAuth sign-in for MCP servers, with an encrypted store.

mod error;
mod profiles;

pub use error::{Error, ErrorKind};
pub use profiles::{AccessToken, PendingToken, ProfileSource};
