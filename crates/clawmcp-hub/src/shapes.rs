//! What protocol 2026-07-28 and the versions before it write differently.

use clawmcp_config::Token;
use clawmcp_pool::RpcError;
use clawmcp_pool::rpc::{Json, Object, code, meta};
use serde_json::{Value, json};

use crate::Outcome;

const URL_REQUIRED: i32 = -32042;
/// The `requestState` of a call that is made again once the user has opened its links.
const URL_STATE: &str = "clawmcp-url";

/// Adds what the stateless protocol requires, which an older server's answer lacks.
pub(crate) fn stateless_result(method: &str, outcome: Outcome, server_info: Json) -> Outcome {
    let result = outcome.map_err(|mut error| {
        if error.code == code::RESOURCE_NOT_FOUND {
            error.code = code::INVALID_PARAMS;
        }
        error
    })?;
    if !result.is_object() {
        return Ok(result);
    }
    let mut result = result.members();
    let is_cacheable =
        ["server/discover", "resources/read"].contains(&method) || method.ends_with("/list");
    if result.get_or_insert("resultType", "complete").text().as_deref() == Some("complete")
        && is_cacheable
    {
        result.get_or_insert("ttlMs", &0);
        result.get_or_insert("cacheScope", "private");
    }
    result.edit_meta(|meta| meta.insert(meta::SERVER_INFO, server_info));
    Ok(result.to_json())
}

/// In a session, structured output is an object. Any other goes under `result`, as the SDKs put it.
pub(crate) fn session_tool(tool: Json) -> Json {
    let Some(schema) = wrapped_schema(&tool) else { return tool };
    let mut schema = schema.value();
    let dialect = schema.as_object_mut().and_then(|members| members.shift_remove("$schema"));
    move_references(&mut schema);
    let mut wrapper =
        json!({"type": "object", "properties": {"result": schema}, "required": ["result"]});
    if let Some(dialect) = dialect {
        wrapper["$schema"] = dialect;
    }
    tool.with("outputSchema", Json::of(&wrapper))
}

/// The `structuredContent` that goes with [`session_tool`], if it differs.
pub(crate) fn session_output(tool: Option<&Json>, output: &Json) -> Option<Json> {
    (!output.is_object() || tool.and_then(wrapped_schema).is_some())
        .then(|| Json::object([("result", output)]))
}

fn wrapped_schema(tool: &Json) -> Option<Json> {
    tool.get("outputSchema")
        .filter(|schema| schema.get("type").and_then(|it| it.text()).as_deref() != Some("object"))
}

fn move_references(schema: &mut Value) {
    match schema {
        // Its references are relative to itself, wherever it stands.
        Value::Object(members)
            if members
                .get("$id")
                .and_then(Value::as_str)
                .is_some_and(|id| !id.starts_with('#')) => {}
        Value::Object(members) => {
            for (key, member) in members {
                match member {
                    Value::String(target)
                        if key == "$ref" && (target == "#" || target.starts_with("#/")) =>
                    {
                        target.insert_str(1, "/properties/result");
                    }
                    _ => move_references(member),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(move_references),
        _ => {}
    }
}

/// A link that the user is to open has an id in a session, and none outside one.
pub(crate) fn question(params: Json, is_stateless: bool) -> Json {
    if params.get("mode") != Some(Json::of("url")) {
        return params;
    }
    let mut params = params.members();
    if is_stateless {
        params.remove("elicitationId");
    } else {
        params.get_or_insert("elicitationId", Token::random_hex().expose());
    }
    params.to_json()
}

/// One that asks for these inputs, each a method and its parameters under a key.
pub(crate) fn input_required<'q>(
    questions: impl IntoIterator<Item = (String, &'q str, Json)>,
    state: &str,
) -> Json {
    let mut inputs = Object::default();
    for (key, method, params) in questions {
        inputs.push(
            &key,
            Json::object([("method", &Json::of(method)), ("params", &question(params, true))]),
        );
    }
    let (kind, state) = (Json::of("input_required"), Json::of(state));
    Json::object([
        ("resultType", &kind),
        ("inputRequests", &inputs.to_json()),
        ("requestState", &state),
    ])
}

/// The stateless form of an older server's demand that links be opened first.
pub(crate) fn links_to_open(error: &RpcError) -> Option<Json> {
    let links = (error.code == URL_REQUIRED)
        .then(|| error.to_json().get("data")?.get("elicitations")?.items())??;
    let questions = links
        .into_iter()
        .enumerate()
        .map(|(n, link)| (format!("link{n}"), "elicitation/create", link));
    (questions.len() > 0).then(|| input_required(questions, URL_STATE))
}

/// Takes the answers to [`links_to_open`] out of a request, and fails if the user said no.
pub(crate) fn take_opened_links(params: &mut Object) -> Outcome<()> {
    if params.text("requestState").as_deref() != Some(URL_STATE) {
        return Ok(());
    }
    params.remove("requestState");
    let answers = params.remove("inputResponses").unwrap_or(Json::EMPTY).members();
    if answers.iter().all(|(_, answer)| answer.get("action") == Some(Json::of("accept"))) {
        return Ok(());
    }
    Err(RpcError::new(
        code::INVALID_REQUEST,
        "the server needs a link to be opened first, and the user declined",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_that_is_no_object_is_wrapped_with_its_schema() {
        let schema = json!({"type": "array", "items": {"$ref": "#/$defs/row"}, "$defs": {"row": {"$ref": "#"}}});
        let tool = Json::of(&json!({"outputSchema": schema}));
        let moved = json!({"type": "array", "items": {"$ref": "#/properties/result/$defs/row"}, "$defs": {"row": {"$ref": "#/properties/result"}}});
        assert_eq!(
            session_tool(tool.clone()).value()["outputSchema"]["properties"]["result"],
            moved
        );
        for (tool, output, expected) in [
            (Some(&tool), json!({"a": 1}), json!({"result": {"a": 1}})),
            (None, json!([1]), json!({"result": [1]})),
            (None, json!({"a": 1}), json!({"a": 1})),
        ] {
            assert_eq!(
                session_output(tool, &Json::of(&output)).map_or(output, |it| it.value()),
                expected
            );
        }
    }
}
