//! An HTTP listener that bounds its idle connections, with optional TLS.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! A connection with no open request waits in a queue that is limited in length and in time. One
//! with an open request or a response stream, or that was upgraded, is left alone.

mod connection;
mod lasting;
mod listener;
mod open_request;
mod platform;
mod queue;
#[cfg(test)]
mod tests;
mod tls;

pub use lasting::Lasting;
pub use listener::Listener;
pub use tls::Tls;
