//! Approvals, by way of their sessions or as an admin.
//!
//! The Gateway shows its `exec.approval.*` and `plugin.approval.*` events only to admins and to the
//! device that asked. A paired device that watches a session needs no more than the approvals scope.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Connection, Error, frame};

/// Marks the approvals that we raise.
const PLUGIN_ID: &str = "clawmcp";

/// What wants approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ApprovalKind {
    /// A shell command.
    Exec,
    /// An action of a plugin.
    Plugin,
}

/// An answer to an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// Allow it this time.
    AllowOnce,
    /// Allow it and its like from now on.
    AllowAlways,
    /// Refuse it.
    Deny,
}

impl fmt::Display for ApprovalKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A request for approval, open or settled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// What wants approval.
    pub kind: ApprovalKind,
    /// Its id.
    pub id: String,
    /// `pending`, `allowed`, `denied`, `expired` or `cancelled`.
    pub status: String,
    /// What is asked, in the fields of an `exec` or `plugin` request: `command`, `title`, `sessionKey` and so on.
    pub request: Map<String, Value>,
    /// The decisions that it takes.
    pub allowed_decisions: Vec<Decision>,
    /// The decision, once someone has made one.
    pub decision: Option<Decision>,
    /// Who decided, where the Gateway says.
    pub resolved_by: Option<String>,
    /// When it was raised, in milliseconds since 1970.
    pub created_at_ms: Option<u64>,
    /// When it lapses.
    pub expires_at_ms: Option<u64>,
    /// When it was settled.
    pub resolved_at_ms: Option<u64>,
    /// The session by whose subscription we have heard of it. It may be a subagent's parent.
    pub watched_session: Option<String>,
}

impl Approval {
    /// Whether it still waits for a decision.
    pub fn is_pending(&self) -> bool {
        self.status == "pending"
    }

    /// Whether clawmcp has raised it, for a tool call that only a person may allow.
    pub fn is_ours(&self) -> bool {
        self.request.get("pluginId").is_some_and(|id| id == PLUGIN_ID)
    }

    pub(crate) fn from_admin_event(name: &str, payload: &Value) -> Option<Self> {
        match name.split_once(".approval.")? {
            (kind, "requested" | "resolved") => {
                let kind = ApprovalKind::deserialize(json!(kind)).ok()?;
                Self::from_record(kind, payload)
            }
            _ => None,
        }
    }

    fn from_record(kind: ApprovalKind, record: &Value) -> Option<Self> {
        let decision = Decision::deserialize(&record["decision"]).ok();
        let resolved_by = frame::text(&record["resolvedBy"]).map(str::to_owned);
        let status = match decision {
            None if record.get("decision").is_none() => "pending",
            None | Some(Decision::Deny) if resolved_by.is_none() => "expired",
            None | Some(Decision::Deny) => "denied",
            Some(_) => "allowed",
        };
        Some(Self {
            kind,
            id: frame::text(&record["id"])?.to_owned(),
            status: status.to_owned(),
            request: record["request"].as_object().cloned().unwrap_or_default(),
            allowed_decisions: Vec::deserialize(&record["request"]["allowedDecisions"])
                .unwrap_or_default(),
            decision,
            resolved_by,
            created_at_ms: record["createdAtMs"].as_u64(),
            expires_at_ms: record["expiresAtMs"].as_u64(),
            resolved_at_ms: record["ts"].as_u64(),
            watched_session: None,
        })
    }

    pub(crate) fn from_snapshot(snapshot: &Value, session_key: Option<&str>) -> Option<Self> {
        let presentation = &snapshot["presentation"];
        let mut request: Map<_, _> = presentation
            .as_object()?
            .iter()
            .filter(|(name, _)| *name != "kind")
            .map(|(name, value)| {
                (if name == "commandText" { "command" } else { name }.to_owned(), value.clone())
            })
            .collect();
        let source = frame::text(&snapshot["sourceSessionKey"])
            .or(frame::text(&snapshot["source"]["sessionKey"]));
        request.insert("sessionKey".to_owned(), source.or(session_key).into());
        let allowed = presentation["allowedDecisions"].as_array().into_iter().flatten();
        Some(Self {
            kind: ApprovalKind::deserialize(&presentation["kind"]).ok()?,
            id: frame::text(&snapshot["id"])?.to_owned(),
            status: frame::text(&snapshot["status"])?.to_owned(),
            request,
            allowed_decisions: allowed
                .filter_map(|decision| Decision::deserialize(decision).ok())
                .collect(),
            decision: Decision::deserialize(&snapshot["decision"]).ok(),
            resolved_by: frame::text(&snapshot["resolver"]["id"]).map(str::to_owned),
            created_at_ms: snapshot["createdAtMs"].as_u64(),
            expires_at_ms: snapshot["expiresAtMs"].as_u64(),
            resolved_at_ms: snapshot["resolvedAtMs"].as_u64(),
            watched_session: session_key.map(str::to_owned),
        })
    }
}

impl Connection {
    /// Starts approval events for one session, and returns the approvals that are open in it now.
    pub async fn watch_approvals(&self, key: &str) -> Result<Vec<Approval>, Error> {
        let answer = self
            .request("sessions.messages.subscribe", json!({"key": key, "includeApprovals": true}))
            .await?;
        let replay = &answer["approvalReplay"];
        if replay["truncated"] == true {
            tracing::warn!("the Gateway listed only some of the open approvals of {key:?}");
        }
        let open = replay["approvals"].as_array().into_iter().flatten();
        Ok(open.filter_map(|snapshot| Approval::from_snapshot(snapshot, Some(key))).collect())
    }

    /// Every open approval, with or without a session. Needs the admin scope.
    pub async fn all_approvals(&self) -> Result<Vec<Approval>, Error> {
        let mut open = Vec::new();
        for kind in [ApprovalKind::Exec, ApprovalKind::Plugin] {
            let records: Vec<Value> =
                self.call(&format!("{kind}.approval.list"), json!({})).await?;
            open.extend(records.iter().filter_map(|record| Approval::from_record(kind, record)));
        }
        Ok(open)
    }

    /// Has the Gateway ask its approvers whether to allow something once. Returns the approval's id.
    pub async fn raise_approval(
        &self,
        title: &str,
        description: &str,
        wait: Duration,
    ) -> Result<String, Error> {
        let method = "plugin.approval.request";
        let params = json!({
            "pluginId": PLUGIN_ID,
            "title": title,
            "description": description,
            "allowedDecisions": [Decision::AllowOnce, Decision::Deny],
            "timeoutMs": wait.clamp(Duration::from_secs(1), Duration::from_mins(10)).as_millis(),
            "twoPhase": true,
        });
        let answer = self.request(method, params).await?;
        let id = frame::text(&answer["id"]).filter(|_| answer["status"] == "accepted");
        id.map(str::to_owned).ok_or(Error::NoApprover)
    }

    /// A person's decision on an approval that we have raised. `None` if it has lapsed.
    pub async fn await_decision(&self, id: &str) -> Result<Option<Decision>, Error> {
        match self.request("plugin.approval.waitDecision", json!({"id": id})).await {
            Ok(answer) => Ok(personal_decision(&answer, "terminalReason")),
            // A restart has cancelled it, or it was answered while we were away.
            Err(Error::Refused { .. }) => {
                match self.request("approval.get", json!({"id": id})).await {
                    Ok(answer) => Ok(personal_decision(&answer["approval"], "reason")),
                    Err(Error::Refused { .. }) => Ok(None),
                    Err(error) => Err(error),
                }
            }
            Err(error) => Err(error),
        }
    }

    /// Ends an approval that we have raised, and that was decided elsewhere.
    pub async fn settle_approval(&self, id: &str, decision: Decision) -> Result<(), Error> {
        let params = json!({"id": id, "decision": decision});
        self.request("plugin.approval.resolve", params).await.map(drop)
    }

    /// One approval, open or settled.
    pub async fn approval(&self, id: &str) -> Result<Approval, Error> {
        let method = "approval.get";
        approval_in(method, &self.request(method, json!({"id": id})).await?)
    }

    /// Answers an approval, and returns it as it then stands: an earlier answer wins.
    ///
    /// The Gateway takes a decision that the approval does not offer as a denial.
    pub async fn resolve_approval(
        &self,
        approval: &Approval,
        decision: Decision,
    ) -> Result<Approval, Error> {
        let method = "approval.resolve";
        let answer = self
            .request(
                method,
                json!({"id": approval.id, "kind": approval.kind, "decision": decision}),
            )
            .await?;
        approval_in(method, &answer)
    }
}

/// The Gateway also records a denial when an approval lapses, with another reason.
fn personal_decision(record: &Value, reason: &str) -> Option<Decision> {
    let is_personal = frame::text(&record[reason]).is_none_or(|it| it == "user");
    Decision::deserialize(&record["decision"]).ok().filter(|_| is_personal)
}

fn approval_in(method: &str, answer: &Value) -> Result<Approval, Error> {
    Approval::from_snapshot(&answer["approval"], None).ok_or_else(|| Error::Malformed {
        method: method.to_owned(),
        reason: "it holds no exec or plugin approval".to_owned(),
    })
}
