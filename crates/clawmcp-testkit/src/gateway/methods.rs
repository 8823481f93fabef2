//! The methods that a connected client may call.

use serde_json::{Value, json};

use super::outbound;
use super::world::{World, admin_record};

/// Each method, the scope that it needs and the parameters that it takes.
pub(super) const METHODS: [(&str, &str, &str); 19] = [
    ("agents.list", "operator.read", ""),
    ("chat.send", "operator.write", "sessionKey message attachments idempotencyKey"),
    ("chat.abort", "operator.write", "sessionKey"),
    ("config.get", "operator.read", ""),
    ("config.patch", "operator.admin", "raw baseHash replacePaths"),
    ("sessions.subscribe", "operator.read", ""),
    (
        "sessions.list",
        "operator.read",
        "limit offset search includeDerivedTitles includeLastMessage",
    ),
    ("sessions.describe", "operator.read", "key includeDerivedTitles includeLastMessage"),
    ("sessions.get", "operator.read", "key limit"),
    ("chat.message.get", "operator.read", "sessionKey messageId maxChars"),
    ("chat.history", "operator.read", "sessionKey limit offset maxChars"),
    (
        "send",
        "operator.write",
        "to channel accountId threadId message replyToId buffer contentType filename sessionKey idempotencyKey",
    ),
    (
        "message.action",
        "operator.write",
        "channel accountId action params sessionKey idempotencyKey conversationReadOrigin",
    ),
    ("exec.approval.list", "operator.admin", ""),
    ("plugin.approval.list", "operator.admin", ""),
    ("sessions.messages.subscribe", "operator.approvals", "key includeApprovals"),
    ("approval.get", "operator.approvals", "id"),
    ("approval.resolve", "operator.approvals", "id kind decision"),
    ("usage.status", "operator.read", ""),
];

pub(super) fn refusal(code: &str, message: &str) -> Value {
    json!({"code": "INVALID_REQUEST", "message": message, "details": {"code": code}})
}

pub(super) fn call(
    world: &mut World,
    nonce: &str,
    method: &str,
    params: &Value,
) -> Result<Value, Value> {
    let peer = world.peers.get_mut(nonce).expect("a connected peer");
    admit(peer.scopes.as_deref().unwrap_or_default(), method, params)?;
    let key = params["key"].as_str().or(params["sessionKey"].as_str()).unwrap_or_default();
    let transcript = world.transcripts.get(key).map_or(&[][..], Vec::as_slice);
    Ok(match method {
        "sessions.subscribe" => {
            peer.hears_sessions = true;
            json!({"subscribed": true})
        }
        "sessions.messages.subscribe" => {
            if params["includeApprovals"] != true {
                return Ok(json!({"subscribed": true}));
            }
            peer.hears_approvals_of.insert(key.to_owned());
            let open = world.approvals.iter().filter(|approval| {
                approval["sourceSessionKey"] == key && approval["status"] == "pending"
            });
            json!({"subscribed": true, "approvalReplay": {"approvals": open.collect::<Vec<_>>(), "truncated": false}})
        }
        "agents.list" => json!({"defaultId": "main", "agents": [{"id": "main"}]}),
        "chat.send" => world.take_turn(key, params),
        "chat.abort" => json!({"ok": true, "aborted": false}),
        "config.get" => world.config.get(),
        "config.patch" => world.config.patch(params)?,
        "usage.status" => json!({"updatedAt": 0, "providers": []}),
        "sessions.list" => list_sessions(world, params),
        "sessions.describe" => json!({"session": world.session(key)}),
        "sessions.get" => {
            let mut tail =
                transcript[transcript.len().saturating_sub(count(&params["limit"]))..].to_vec();
            // Only this method says where media is.
            for media in tail.iter_mut().filter_map(|row| row.pointer_mut("/__openclaw/media/0")) {
                media["url"] = "photo.png".into();
            }
            json!({"messages": tail})
        }
        "chat.history" => {
            let total = transcript.len();
            let end = total.saturating_sub(count(&params["offset"]));
            let start = end.saturating_sub(count(&params["limit"]));
            json!({"messages": transcript[start..end].iter().map(as_listed).collect::<Vec<_>>(), "totalMessages": total, "nextOffset": (start > 0).then_some(total - start)})
        }
        "chat.message.get" => match transcript
            .iter()
            .find(|message| message["__openclaw"]["id"] == params["messageId"])
        {
            Some(message) => json!({"ok": true, "message": message}),
            None => json!({"ok": false, "unavailableReason": "not_found"}),
        },
        "send" => outbound::send(world, key, params),
        "message.action" if params["action"] == "send" => outbound::send_as_action(world, params),
        "message.action" => outbound::act(params)?,
        "exec.approval.list" | "plugin.approval.list" => {
            let open = world.approvals.iter().filter(|approval| {
                approval["status"] == "pending"
                    && approval["presentation"]["kind"].as_str() == method.split('.').next()
            });
            open.map(admin_record).collect()
        }
        "approval.get" => json!({"approval": find_approval(world, params)?}),
        _ => resolve_approval(world, params)?,
    })
}

fn admit(scopes: &[String], method: &str, params: &Value) -> Result<(), Value> {
    let permitted = METHODS
        .iter()
        .find(|(name, needed, _)| *name == method && scopes.iter().any(|scope| scope == needed));
    let (.., accepted) = permitted.ok_or_else(|| refusal("MISSING_SCOPE", "missing scope"))?;
    for (name, value) in params.as_object().into_iter().flatten() {
        if value.is_null()
            || !accepted.split(' ').any(|accepted| accepted == name)
            || name == "threadId" && !value.is_string()
        {
            return Err(refusal("INVALID_REQUEST", &format!("invalid {method} params: {name}")));
        }
    }
    Ok(())
}

/// A page has only a placeholder for a large row.
fn as_listed(row: &Value) -> Value {
    if row.to_string().len() <= 128 * 1024 {
        return row.clone();
    }
    let meta =
        json!({"id": row["__openclaw"]["id"], "seq": row["__openclaw"]["seq"], "truncated": true});
    json!({"role": row["role"], "content": "[chat.history omitted: message too large]", "__openclaw": meta})
}

fn count(value: &Value) -> usize {
    value.as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default()
}

fn list_sessions(world: &World, params: &Value) -> Value {
    let search = params["search"].as_str().unwrap_or_default();
    let rows: Vec<_> = world
        .sessions
        .iter()
        .rev()
        .filter(|row| {
            search.is_empty() || row["key"].as_str().is_some_and(|key| key.contains(search))
        })
        .collect();
    let start = count(&params["offset"]).min(rows.len());
    let end = (start + count(&params["limit"])).min(rows.len());
    json!({"sessions": rows[start..end], "hasMore": end < rows.len(), "nextOffset": (end < rows.len()).then_some(end)})
}

fn find_approval(world: &World, params: &Value) -> Result<Value, Value> {
    let found = world.approvals.iter().find(|approval| approval["id"] == params["id"]);
    found.cloned().ok_or_else(|| refusal("APPROVAL_NOT_FOUND", "approval not found"))
}

fn resolve_approval(world: &mut World, params: &Value) -> Result<Value, Value> {
    let approval = find_approval(world, params)?;
    if approval["status"] != "pending" {
        return Ok(json!({"applied": false, "approval": approval}));
    }
    // As on the real Gateway, a wrong kind or a decision that is not offered denies.
    let allows =
        params["kind"] == approval["presentation"]["kind"] && params["decision"] == "allow-once";
    let (status, decision) = if allows { ("allowed", "allow-once") } else { ("denied", "deny") };
    let approval =
        world.settle_approval(params["id"].as_str().unwrap_or_default(), status, &decision.into());
    Ok(json!({"applied": true, "approval": approval}))
}
