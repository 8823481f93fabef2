//! End-to-end tests, through the real binary.

mod serve_approvals;
mod serve_client;
mod serve_connection;
mod serve_tools;
