//! Finds a tool's arguments in those of `call_tool`. An argument may narrow what a tool does, so a
//! tool never runs with fewer than it was given.

use clawmcp_broker::Tool;
use clawmcp_pool::rpc::Json;

/// Fails with what to tell the model.
pub(super) fn for_tool(tool: &Tool, given: &Json) -> Result<Json, String> {
    let refusal = |fault: &str| {
        let name = Json::of(tool.name());
        format!(
            "nothing was called: {fault}. Send {{\"name\": {name}, \"arguments\": {{...}}}}, with \
             every argument inside `arguments`; describe_tool gives their schema"
        )
    };
    let mut beside = given.members();
    beside.remove("name");
    let inside = beside.remove("arguments").filter(|it| *it != Json::NULL).unwrap_or(Json::EMPTY);
    // Some models write the object as a string.
    let inside = inside.text().and_then(Json::read).unwrap_or(inside);
    if !inside.is_object() {
        return Err(refusal("`arguments` is not an object"));
    }
    let Some((first, _)) = beside.iter().next() else {
        return Ok(inside);
    };

    // Anything else, such as `args`, the tool would ignore. A `name` of its own has no place here.
    let schema = tool.json(tool.original_name()).get("inputSchema");
    let declared = schema.and_then(|it| it.get("properties")).unwrap_or(Json::EMPTY).members();
    let unknown = beside.iter().map(|(key, _)| key).find(|key| declared.get(key).is_none());
    if unknown.is_none() && declared.get("name").is_none() && inside.members().iter().count() == 0 {
        return Ok(beside.to_json());
    }
    let key: String = unknown.unwrap_or(first).chars().take(100).collect();
    Err(refusal(&format!("`{key}` is outside `arguments`")))
}
