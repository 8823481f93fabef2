//! Prompts, named `server__prompt`, and completions.

use clawmcp_pool::List;
use clawmcp_pool::rpc::{Json, code};
use serde_json::json;

use crate::hub::HubState;
use crate::relay::server_failure;
use crate::request::Request;
use crate::session::Session;
use crate::{Outcome, invalid_params, resources};

pub(crate) async fn list(session: &Session) -> Json {
    let shares = session.give(List::Prompts, session.hub.door.list(List::Prompts).await);
    let prompts = shares.iter().flat_map(|share| {
        let name = |own: &str| Json::of(&format!("{}__{own}", share.member.prefix()));
        share.iter().map(move |prompt| prompt.json.with("name", name(&prompt.key)))
    });
    Json::object([("prompts", &Json::array(prompts))])
}

pub(crate) async fn get(mut request: Request) -> Outcome {
    let (server, name) = owner(&request.hub(), &request.text("name")?).await?;
    request.params.insert("name", Json::of(&name));
    request.forward_to(server, "prompts/get").await
}

pub(crate) async fn complete(mut request: Request) -> Outcome {
    let (hub, reference) =
        (request.hub(), request.params.get("ref").cloned().unwrap_or(Json::NULL));
    let text = |key| {
        let text = reference.get(key).and_then(|member| member.text());
        text.ok_or_else(|| invalid_params(format!("`ref.{key}` must be a string")))
    };
    let (key, (server, own)) = if text("type")? == "ref/prompt" {
        ("name", owner(&hub, &text("name")?).await?)
    } else {
        ("uri", resources::owner(&hub, &text("uri")?).await?)
    };
    request.params.insert("ref", reference.with(key, Json::of(&own)));
    match request.forward_to(server, "completion/complete").await {
        // The hub declares completions for all its servers, so one without them has none to offer.
        Err(error) if error.code == code::METHOD_NOT_FOUND => {
            Ok(Json::of(&json!({"completion": {"values": []}})))
        }
        outcome => outcome,
    }
}

/// The server of an offered prompt, and the prompt's name there.
async fn owner(hub: &HubState, offered: &str) -> Outcome<(String, String)> {
    let members = hub.door.members();
    let candidates = members.iter().filter_map(|member| Some((member, member.own_name(offered)?)));
    if let Some((member, name)) = candidates.min_by_key(|(_, name)| name.len())
        && hub.door.is_visible(member).await.map_err(server_failure(member.name()))?
    {
        return Ok((member.name().to_owned(), name.to_owned()));
    }
    Err(invalid_params(format!("no prompt named `{offered}` is offered")))
}
