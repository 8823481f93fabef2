//! The table of tools. Each is a struct of its arguments, with OpenClaw's names and result shapes.

mod arguments;
mod attachments;
mod conversations;
mod error;
mod events;
mod messages;
mod open_app;
mod outgoing;
mod permissions;
mod reply;

use futures::future::BoxFuture;
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::error::ToolError;
pub(crate) use self::reply::Reply;
use crate::{Bridge, Options};

static TOOLS: [Entry; 11] = [
    Entry::of::<conversations::List>(),
    Entry::of::<conversations::Get>(),
    Entry::of::<messages::Read>(),
    Entry::of::<attachments::Fetch>(),
    Entry::of::<events::Poll>(),
    Entry::of::<events::Wait>(),
    Entry::of::<outgoing::SendMessage>(),
    Entry::of::<outgoing::Edit>(),
    Entry::of::<outgoing::React>(),
    Entry::of::<permissions::ListOpen>(),
    Entry::of::<permissions::Respond>(),
];

pub(crate) fn definitions(options: &Options) -> Vec<rmcp::model::Tool> {
    TOOLS
        .iter()
        .filter(|entry| entry.withheld_by(options).is_none())
        .map(|entry| (entry.define)())
        .collect()
}

pub(crate) async fn call(bridge: &Bridge, name: &str, arguments: JsonObject) -> Outcome {
    let _slot = bridge.call_slot()?;
    (offered(bridge, name)?.call)(bridge, arguments).await
}

pub(crate) async fn call_with_app(
    bridge: &Bridge,
    name: &str,
    arguments: JsonObject,
    link: impl FnOnce() -> Option<String>,
) -> Outcome {
    if name != outgoing::SendMessage::NAME {
        return call(bridge, name, arguments).await;
    }
    let _slot = bridge.call_slot()?;
    offered(bridge, name)?;
    parse::<outgoing::SendMessage>(arguments)?.send(bridge, link).await
}

fn offered(bridge: &Bridge, name: &str) -> Result<&'static Entry, ToolError> {
    let entry = TOOLS
        .iter()
        .find(|entry| entry.name == name)
        .ok_or_else(|| ToolError::UnknownTool(name.to_owned()))?;
    if let Some(flag) = entry.withheld_by(&bridge.feed.options) {
        return Err(ToolError::Withheld { tool: entry.name, flag });
    }
    Ok(entry)
}

type Outcome = Result<Reply, ToolError>;

trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const EFFECT: Effect = Effect::Reads;

    /// The schemas of the result's fields. The first is always there.
    fn output() -> Value;

    fn run(self, bridge: &Bridge) -> impl Future<Output = Outcome> + Send;
}

#[derive(PartialEq)]
enum Effect {
    Reads,
    Adds,
    MayDestroy,
}

struct Entry {
    name: &'static str,
    effect: Effect,
    define: fn() -> rmcp::model::Tool,
    call: fn(&Bridge, JsonObject) -> BoxFuture<'_, Outcome>,
}

impl Entry {
    const fn of<T: Tool>() -> Self {
        Self { name: T::NAME, effect: T::EFFECT, define: define::<T>, call: parse_and_run::<T> }
    }

    fn withheld_by(&self, options: &Options) -> Option<&'static str> {
        if options.read_only && self.effect != Effect::Reads {
            Some("--read-only")
        } else {
            (!options.has_approvals() && self.name.starts_with("permissions_"))
                .then_some("--no-approvals")
        }
    }
}

fn define<T: Tool>() -> rmcp::model::Tool {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let mut schema = std::mem::take(schema.ensure_object());
    schema.shift_remove("title");
    // Some model providers refuse an object schema without it.
    schema.entry("properties").or_insert_with(|| JsonObject::new().into());
    let annotations = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::Reads)
        .destructive(T::EFFECT == Effect::MayDestroy);
    let fields = rmcp::model::object(T::output());
    let output =
        json!({"type": "object", "required": [fields.keys().next()], "properties": fields});
    rmcp::model::Tool::new(T::NAME, T::DESCRIPTION, schema)
        .with_annotations(annotations)
        .with_raw_output_schema(rmcp::model::object(output).into())
}

/// The schema of an open object that always has these fields, each given with its type.
fn record(fields: &[(&str, &str)]) -> Value {
    let required: Value = fields.iter().map(|&(name, _)| name).collect();
    let properties: JsonObject =
        fields.iter().map(|&(name, kind)| (name.to_owned(), json!({"type": kind}))).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

fn parse_and_run<T: Tool>(bridge: &Bridge, arguments: JsonObject) -> BoxFuture<'_, Outcome> {
    Box::pin(async move { parse::<T>(arguments)?.run(bridge).await })
}

fn parse<T: Tool>(mut arguments: JsonObject) -> Result<T, ToolError> {
    // Models write `null` for an argument that they mean to leave out.
    arguments.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| ToolError::Arguments { tool: T::NAME, problem: error.to_string() })
}
