//! A client for the WebSocket protocol of an OpenClaw Gateway.
//!
//! Internal to clawmcp, so any release may change it: the stable API is `clawmcp-registry`.
//!
//! [`Endpoint::resolve`] finds the Gateway and its secret as OpenClaw does. A [`Client`] opens a
//! [`Connection`] to it with chosen scopes, and a [`Supervisor`] keeps one open for good.
//!
//! ```no_run
//! use clawmcp_config::{Environment, Paths};
//! use clawmcp_gateway::{Client, Endpoint, Overrides, Scope};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let environment = Environment::from_process();
//! let paths = Paths::resolve(&environment, None)?;
//! let endpoint = Endpoint::resolve(&paths, &environment, Overrides::default())?;
//! let connection = Client::new(endpoint, &paths, &[Scope::Read]).connect().await?;
//! let agents = connection.request("agents.list", serde_json::json!({})).await?;
//! # Ok(())
//! # }
//! ```

mod approvals;
mod button;
mod client;
mod connection;
mod credentials;
mod database;
mod device;
mod endpoint;
mod error;
mod event;
mod frame;
mod history;
mod media;
mod outbound;
mod platform;
mod publish;
mod secret_ref;
mod sessions;
mod supervisor;
mod tls;

pub use approvals::{Approval, ApprovalKind, Decision};
pub use button::Button;
pub use client::{Client, Scope};
pub use connection::Connection;
pub use credentials::read_secret_file;
pub use database::{Database, DatabaseError};
pub use endpoint::{Endpoint, Overrides};
pub use error::{EndpointError, Error, Refusal};
pub use event::{Event, SessionMessage};
pub use history::HistoryPage;
pub use outbound::Outgoing;
pub use publish::{Publication, publish};
pub use sessions::{Route, Session, SessionPages, SessionQuery};
pub use supervisor::{Observer, Supervisor};
pub use tls::pinned_tls;
