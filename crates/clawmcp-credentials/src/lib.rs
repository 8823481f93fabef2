//! OAuth sign-in and named secrets for MCP servers, with an encrypted store.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! [`Credentials::account`] gives one server's [`Account`], which signs in, reports its state and
//! hands out a current access token. This crate knows nothing of MCP sessions.

mod account;
mod advice;
mod callback;
mod debug;
mod error;
mod http;
mod login;
mod oauth;
mod profiles;
mod record;
mod renewal;
mod secrets;
mod status;
mod store;
mod trust;
mod unsaved;

pub use account::{Account, Credentials};
pub use advice::describe;
pub use callback::Callback;
pub use error::{Error, ErrorKind};
pub use http::{client_builder, plain_client_builder};
pub use login::{GivenClient, PendingLogin};
pub use profiles::{AccessToken, PendingToken, ProfileSource};
pub use secrets::{MAX_SECRET_BYTES, Secrets, reveal, without_line_end};
pub use status::{SignInState, SignInStatus, TokenSource};
pub use store::{EncryptedStore, KeyStore, Store, Stores, Transfer};
pub use trust::trusting_tls;
