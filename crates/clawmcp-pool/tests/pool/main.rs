//! The pool against mock servers, through its public API.
#![expect(clippy::unwrap_used, reason = "a failed step fails its test")]

mod calls;
mod catalog;
#[cfg(unix)]
mod containers;
mod full_store;
mod http;
mod lifetime;
mod networks;
mod sharing;
mod stdio;
mod support;
mod versions;
