//! The cards and the rows: what the config says, redacted, with no server started.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use clawmcp_config::redact::{lift, shell_word};
use clawmcp_config::{Config, Launch};
use clawmcp_oversight::{Oversight, Rulebook};
use clawmcp_registry::{ServerStatus, StatusReport};
use serde_json::{Value, json};

use super::{Settings, with_registry};
use crate::access::Reader;
use crate::api::Answer;

pub(super) async fn read(_: Reader, State(settings): State<Arc<Settings>>) -> Answer {
    let program = match &settings.profile {
        Some(profile) => format!("clawmcp --profile {}", shell_word(profile)),
        None => "clawmcp".to_owned(),
    };
    with_registry(&settings, move |registry| {
        let rulebook = Oversight::of(registry.paths()).current();
        Ok(Json(overview(&registry.config()?, &rulebook, &program)))
    })
    .await
}

fn overview(config: &Config, rulebook: &Rulebook, program: &str) -> Value {
    let StatusReport { path, servers, .. } = StatusReport::new(config);
    let count = |test: fn(&&ServerStatus) -> bool| servers.iter().filter(test).count();
    json!({
        "path": path.display().to_string(),
        "counts": {
            "total": servers.len(),
            "enabled": count(|server| server.enabled),
            "oauth": count(|server| server.auth.is_some()),
            "filtered": count(|server| {
                server.tool_filter.as_ref().is_some_and(|filter| filter.include.is_some() || filter.exclude.is_some())
            }),
        },
        "issues": config.settings_issues(),
        "rulesProblem": crate::page::rules_problem(rulebook),
        "servers": servers.iter().map(|status| row(status, config, rulebook, program)).collect::<Vec<_>>(),
    })
}

/// The server's entry in `status --json`, and what only the page shows.
fn row(status: &ServerStatus, config: &Config, rulebook: &Rulebook, program: &str) -> Value {
    let mut row = json!(status);
    let server = config.server(&status.name).and_then(|saved| saved.server());
    if let Some(Launch::Http(http)) = server.and_then(|server| server.launch()) {
        row["hasHeaders"] = (!http.headers.is_empty()).into();
        row["hasClientCertificate"] = http.client_cert.is_some().into();
        row["skipsTlsCheck"] = (!http.ssl_verify).into();
        if http.transport.is_none() {
            // `status` says `sse` here as OpenClaw does, but both transports are tried.
            row["transport"] = "http".into();
        }
    }
    row["unsetVariables"] = server.iter().flat_map(|server| server.unset_variables()).collect();
    row["storedSecrets"] = server.iter().flat_map(|server| server.stored_secrets()).collect();
    let movable = config.server(&status.name).map(|it| lift(&it.modernized(), str::to_owned));
    row["literalSecrets"] =
        movable.into_iter().flat_map(|it| it.secrets).map(|it| it.place).collect();
    row["isPinned"] = rulebook.pin(&status.name).is_some().into();
    row["heldBack"] = clawmcp_hub::held_back(config, rulebook, &status.name).into();

    let end_of_flags = if status.name.starts_with('-') { "-- " } else { "" };
    let verbs =
        ["probe", "doctor", "show", "call", "logs"].into_iter().chain(status.auth.map(|_| "login"));
    row["commands"] = verbs
        .map(|verb| format!("{program} {verb} {end_of_flags}{}", shell_word(&status.name)))
        .collect();
    row
}
