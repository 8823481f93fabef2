//! Prompts, named `server__prompt`, and completions.

use clawmcp_registry::pool::{List, RpcError};
use serde_json::{Value, json};

use crate::dispatch::Request;
use crate::hub::Shared;
use crate::offering::strip_prefix;
use crate::relay::failure;
use crate::resources;
use crate::rpc::{self, Outcome};

pub(crate) async fn list(hub: &Shared) -> Value {
    let mut prompts = Vec::new();
    for share in hub.offering.list(List::Prompts).await {
        for prompt in share.items.iter() {
            let Some(name) = prompt["name"].as_str() else { continue };
            let mut prompt = prompt.clone();
            prompt["name"] = format!("{}__{name}", share.prefix).into();
            prompts.push(prompt);
        }
    }
    json!({"prompts": prompts})
}

pub(crate) async fn get(mut request: Request) -> Outcome {
    let (server, name) = owner(&request.hub(), &rpc::text(&request.params, "name")?).await?;
    request.params.insert("name".to_owned(), name.into());
    request.forward_to(server, "prompts/get").await
}

pub(crate) async fn complete(mut request: Request) -> Outcome {
    let hub = request.hub();
    let Some(Value::Object(reference)) = request.params.get_mut("ref") else {
        return Err(rpc::invalid_params("`ref` must be an object"));
    };
    let (key, (server, own)) = if reference.get("type").is_some_and(|kind| kind == "ref/prompt") {
        ("name", owner(&hub, &rpc::text(reference, "name")?).await?)
    } else {
        ("uri", resources::owner(&hub, &rpc::text(reference, "uri")?).await?)
    };
    reference.insert(key.to_owned(), own.into());
    match request.forward_to(server, "completion/complete").await {
        // The hub declares completions for all its servers, so one without them has none to offer.
        Err(error) if error.code == rpc::METHOD_NOT_FOUND => {
            Ok(json!({"completion": {"values": []}}))
        }
        outcome => outcome,
    }
}

/// The server of an offered prompt, and the prompt's name there.
async fn owner(hub: &Shared, offered: &str) -> Result<(String, String), RpcError> {
    let pool = hub.offering.pool();
    let candidates = pool
        .servers()
        .filter_map(|(server, prefix)| Some((server.name(), strip_prefix(offered, prefix)?)));
    match candidates.min_by_key(|(_, name)| name.len()) {
        Some((server, name))
            if hub
                .offering
                .is_visible(server)
                .await
                .map_err(|error| failure(server, &error))? =>
        {
            Ok((server.to_owned(), name.to_owned()))
        }
        _ => Err(rpc::invalid_params(format!("no prompt named `{offered}` is offered"))),
    }
}
