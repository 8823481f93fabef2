//! End-to-end tests, through the real binary.

mod adding;
mod approvals;
mod apps_live;
mod apps_page;
mod apps_rules;
mod apps_sandbox;
mod calling;
mod catalog;
#[cfg(unix)]
mod catalog_packages;
mod config_file;
#[cfg(target_os = "linux")]
mod confinement;
mod connect;
mod console;
#[cfg(target_os = "linux")]
mod console_descriptors;
mod console_oversight;
mod console_settings;
mod embedding;
mod export;
mod export_clients;
mod export_denials;
mod export_hub;
mod export_openclaw;
mod hidden_secrets;
mod hub_agents;
mod hub_bytes;
mod hub_changes;
mod hub_client;
mod hub_http;
mod hub_lists;
mod hub_operations;
mod hub_people;
mod hub_pressure;
mod hub_relay;
mod hub_resources;
mod hub_search;
mod hub_servers;
mod hub_shared;
mod hub_supervision;
mod hub_tools;
mod import;
mod import_layouts;
mod launch;
mod lists_in_config;
#[cfg(target_os = "linux")]
mod login_item;
mod logs;
mod openclaw_tokens;
mod oversight_client;
mod packaged;
mod pins;
mod pool_command;
mod projects;
mod registry_commands;
mod rules;
mod secrets;
mod serve_approvals;
mod serve_client;
mod serve_connection;
mod serve_messages;
mod serve_narrowing;
mod serve_recovery;
mod serve_secrets;
mod serve_tools;
mod service;
mod service_client;
mod service_recovery;
#[cfg(unix)]
mod service_replacement;
mod service_sharing;
mod setup;
mod setup_capabilities;
mod setup_hub;
mod setup_undo;
mod sign_in;
mod sign_in_quirks;
mod sign_in_renewal;
mod sign_in_store;
mod smoke;
mod stable_api;
mod team;
#[cfg(windows)]
mod windows_node;

use std::sync::LazyLock;

use clawmcp_testkit::TestHome;

/// The binary's path as the system spells it. Under Wine, Cargo's own is still a path of Linux.
fn program() -> &'static str {
    static PATH: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
        std::path::absolute(env!("CARGO_BIN_EXE_clawmcp")).expect("the path is not empty")
    });
    PATH.to_str().expect("it was made from text")
}

fn home() -> TestHome {
    TestHome::new(program())
}

/// The `mcp.servers` of the home's config, as written.
fn saved(home: &TestHome) -> serde_json::Value {
    home.run(&["list", "--json", "--with-secrets"]).success().json()
}
