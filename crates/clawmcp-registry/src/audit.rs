//! Settings that put the user's credentials or machine at risk.

use std::time::{SystemTime, UNIX_EPOCH};

use clawmcp_config::common::is_loopback;
use clawmcp_config::{Config, HttpLaunch, Launch, SavedServer, Server, files, redact};
use secrecy::ExposeSecret;
use serde::Serialize;
use url::Url;

use crate::doctor::dotenv;

/// As JSON, the output of `security audit --json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditReport {
    /// When it was made, in milliseconds since 1970.
    ts: u64,
    /// How many findings there are.
    pub summary: AuditSummary,
    /// The findings, the most serious first.
    pub findings: Vec<AuditFinding>,
    /// OpenClaw lists secret references that it could not resolve. Server entries cannot have any.
    secret_diagnostics: [String; 0],
}

/// The number of findings of each severity.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct AuditSummary {
    /// [`Severity::Critical`].
    pub critical: usize,
    /// [`Severity::Warn`].
    pub warn: usize,
    /// [`Severity::Info`].
    pub info: usize,
}

/// One risk.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AuditFinding {
    /// A stable name for the check.
    pub check_id: &'static str,
    /// How serious it is.
    pub severity: Severity,
    /// The risk in a few words.
    pub title: &'static str,
    /// Where it is.
    pub detail: String,
    /// What to do.
    pub remediation: String,
}

/// How serious a risk is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Others can take credentials or run commands now.
    Critical,
    /// A protection is off.
    Warn,
    /// Worth knowing.
    Info,
}

impl AuditReport {
    /// Checks `config` and the modes of its files. Connects to nothing.
    pub fn new(config: &Config) -> Self {
        let mut findings = Vec::new();
        if config.apps_enabled() {
            findings.push(AuditFinding {
                check_id: "mcp.apps.enabled",
                severity: Severity::Warn,
                title: "MCP Apps are on",
                detail: "Servers may run their own pages in your browser, in a sandbox, and call their tools from there.".to_owned(),
                remediation: "Keep only servers that you trust, or run `clawmcp config set mcp.apps.enabled false --strict-json`.".to_owned(),
            });
        }
        for saved in config.servers() {
            findings.extend(literal_secrets(config, saved));
            if let Some(Launch::Http(http)) =
                saved.server().map(AsRef::as_ref).and_then(Server::launch)
            {
                findings.extend(transport_risks(saved, http));
            }
        }
        findings.extend(loose_modes(config));
        findings.sort_by_key(|finding| finding.severity);

        let count =
            |severity| findings.iter().filter(|finding| finding.severity == severity).count();
        Self {
            ts: crate::milliseconds(
                SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(),
            ),
            summary: AuditSummary {
                critical: count(Severity::Critical),
                warn: count(Severity::Warn),
                info: count(Severity::Info),
            },
            findings,
            secret_diagnostics: [],
        }
    }
}

fn literal_secrets(config: &Config, saved: &SavedServer) -> Option<AuditFinding> {
    let places = redact::literal_secrets(saved.written());
    (!places.is_empty()).then(|| AuditFinding {
        check_id: "mcp.servers.literal_secret",
        severity: Severity::Warn,
        title: "A secret is written in the config",
        detail: format!("`{}` has one in {}.", saved.name(), places.join(", ")),
        remediation: format!(
            "Run `clawmcp secrets move`, or move it to {} and write `${{NAME}}` in its place.",
            dotenv(config)
        ),
    })
}

fn transport_risks(saved: &SavedServer, http: &HttpLaunch) -> Vec<AuditFinding> {
    let name = redact::shell_word(saved.name());
    let mut findings = Vec::new();
    if !http.ssl_verify {
        findings.push(AuditFinding {
            check_id: "mcp.servers.tls_verification_off",
            severity: Severity::Warn,
            title: "TLS checks are off",
            detail: format!("Anyone on the network can pose as `{name}`."),
            remediation: format!("Trust its authority system-wide, then run `clawmcp configure {name} --ssl-verify true`."),
        });
    }
    let expanded = saved
        .server()
        .map(|server| redact::literal_secrets(server.expose_entry()))
        .unwrap_or_default();
    let has_credentials = http.oauth.is_some()
        || http.headers.iter().any(|(header, _)| header.eq_ignore_ascii_case("authorization"))
        || expanded.iter().any(|place| place == "url" || place.starts_with("headers."));
    if has_credentials
        && Url::parse(http.url.expose_secret())
            .is_ok_and(|url| url.scheme() == "http" && !is_loopback(&url))
    {
        findings.push(AuditFinding {
            check_id: "mcp.servers.credentials_over_http",
            severity: Severity::Critical,
            title: "Credentials travel over plain HTTP",
            detail: format!("Anyone on the network can read those of `{name}`."),
            remediation: format!(
                "Run `clawmcp configure {name} --url https://…`, then replace the credentials."
            ),
        });
    }
    findings
}

fn loose_modes(config: &Config) -> Vec<AuditFinding> {
    let paths = config.paths();
    let client_keys =
        config.servers().iter().filter_map(|saved| match saved.server()?.launch()? {
            Launch::Http(http) => http.client_key.clone(),
            Launch::Stdio(_) => None,
        });
    let own = [paths.state_dir().to_owned(), paths.state_dir().join(".env"), paths.own_state_dir()];
    let finding = |path: std::path::PathBuf| {
        let mode = files::loose_mode(&path)?;
        let is_writable = mode & 0o022 != 0;
        Some(AuditFinding {
            check_id: "mcp.files.loose_mode",
            severity: if is_writable { Severity::Critical } else { Severity::Warn },
            title: if is_writable {
                "Other users can change your settings"
            } else {
                "Other users can read your settings"
            },
            detail: format!("{} has mode {mode:o}.", path.display()),
            remediation: format!(
                "Run `chmod go= {}`.",
                redact::shell_word(&path.to_string_lossy())
            ),
        })
    };
    config
        .files()
        .map(ToOwned::to_owned)
        .chain(own)
        .chain(client_keys)
        .filter_map(finding)
        .collect()
}
