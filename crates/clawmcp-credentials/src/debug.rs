//! These types hold secrets, so they show only their names.

use crate::{Account, Callback, Credentials, PendingLogin};

clawmcp_config::opaque_debug!(Account, Callback<'_>, Credentials, PendingLogin);
