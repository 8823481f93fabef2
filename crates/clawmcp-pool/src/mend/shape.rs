//! The shapes that the protocol gives the members of listed items, and how a misfit is mended.

use chrono::DateTime;
use serde_json::json;

use self::Need::{IfPresent, Optional, Required};
use self::Shape::{Date, Flag, Fraction, ListOf, Names, Number, OneOf, Properties, Record, Text};
use super::compilable::TYPES;
use crate::rpc::{Json, Object};

pub(super) enum Shape {
    /// Checked elsewhere, unless it is null.
    NotNull,
    Text,
    Flag,
    Number,
    /// From 0 to 1.
    Fraction,
    Date,
    OneOf(&'static [&'static str]),
    /// Items that cannot be mended are dropped.
    ListOf(&'static Shape),
    /// An object, which may have other members too.
    Record(&'static [Field]),
    /// A schema's `required`.
    Names,
    /// A schema's `properties`.
    Properties,
}

pub(super) struct Field(&'static str, Shape, Need);

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// If it cannot be mended, it is dropped.
    Optional,
    /// It may be absent or null, but to drop anything else would change its object's meaning.
    IfPresent,
    Required,
}

const TITLE: Field = Field("title", Text, Optional);
const DESCRIPTION: Field = Field("description", Text, Optional);
const MIME_TYPE: Field = Field("mimeType", Text, Optional);
const META: Field = Field("_meta", Record(&[]), Optional);
const ICONS: Field = Field("icons", ListOf(&Record(ICON)), Optional);
const ICON: &[Field] = &[
    Field("src", Text, Required),
    MIME_TYPE,
    Field("sizes", ListOf(&Text), Optional),
    Field("theme", OneOf(&["light", "dark"]), Optional),
];
const HINTS: &[Field] = &[
    TITLE,
    Field("readOnlyHint", Flag, Optional),
    Field("destructiveHint", Flag, Optional),
    Field("idempotentHint", Flag, Optional),
    Field("openWorldHint", Flag, Optional),
];
const EXECUTION: &[Field] =
    &[Field("taskSupport", OneOf(&["required", "optional", "forbidden"]), Optional)];
const ARGUMENT: &[Field] =
    &[Field("name", Text, Required), TITLE, DESCRIPTION, Field("required", Flag, Optional)];
const ANNOTATIONS: &[Field] = &[
    Field("audience", ListOf(&OneOf(&["user", "assistant"])), Optional),
    Field("priority", Fraction, Optional),
    Field("lastModified", Date, Optional),
];

pub(super) const SCHEMA: Shape =
    Record(&[Field("properties", Properties, IfPresent), Field("required", Names, IfPresent)]);
pub(super) const TOOL: &[Field] = &[
    TITLE,
    DESCRIPTION,
    ICONS,
    META,
    Field("annotations", Record(HINTS), Optional),
    Field("execution", Record(EXECUTION), Optional),
    Field("outputSchema", Shape::NotNull, Optional),
];
pub(super) const PROMPT: &[Field] =
    &[TITLE, DESCRIPTION, ICONS, META, Field("arguments", ListOf(&Record(ARGUMENT)), Optional)];
/// Also a template.
pub(super) const RESOURCE: &[Field] = &[
    TITLE,
    DESCRIPTION,
    ICONS,
    META,
    MIME_TYPE,
    Field("size", Number, Optional),
    Field("annotations", Record(ANNOTATIONS), Optional),
];

impl Shape {
    /// `None` if it cannot be given this shape. `path` names it in `changes`.
    pub(super) fn mend(&self, json: &Json, path: &str, changes: &mut Vec<String>) -> Option<Json> {
        let before = changes.len();
        match self {
            Record(fields) if json.is_object() => {
                let mut members = json.members();
                if !mend_members(&mut members, fields, path, changes) {
                    changes.truncate(before);
                    return None;
                }
                Some(if changes.len() == before { json.clone() } else { members.to_json() })
            }
            ListOf(shape) => {
                let items = json.items().unwrap_or_else(|| vec![json.clone()]);
                let kept: Vec<_> =
                    items.iter().filter_map(|item| shape.mend(item, path, changes)).collect();
                if !is_list(json) && kept.is_empty() {
                    return None;
                } else if !is_list(json) || kept.len() < items.len() {
                    changes.push(format!("{path} is rewritten"));
                }
                Some(if changes.len() == before { json.clone() } else { Json::array(kept) })
            }
            _ if self.fits(json) => Some(json.clone()),
            _ => self.convert(json).inspect(|_| changes.push(format!("{path} is rewritten"))),
        }
    }

    fn fits(&self, json: &Json) -> bool {
        match self {
            Self::NotNull => *json != Json::NULL,
            Text => json.bytes().starts_with(b"\""),
            Flag => json.parse::<bool>().is_ok(),
            Number => json.parse::<f64>().is_ok(),
            Fraction => json.parse::<f64>().is_ok_and(|number| (0.0..=1.0).contains(&number)),
            Date => json.text().is_some_and(|text| is_date(&text)),
            OneOf(words) => json.text().is_some_and(|text| words.contains(&&*text)),
            Names => json.items().is_some_and(|names| names.iter().all(|name| Text.fits(name))),
            Properties => json.is_object() && json.members().iter().all(|(_, it)| it.is_object()),
            ListOf(_) | Record(_) => false,
        }
    }

    /// The same meaning in this shape, where that is clear.
    fn convert(&self, json: &Json) -> Option<Json> {
        match self {
            Flag | Number | Fraction => Json::read(json.text()?).filter(|it| self.fits(it)),
            Names if Text.fits(json) => Some(Json::array([json.clone()])),
            // An old draft's `required: true` says nothing of the properties.
            Names if Flag.fits(json) || is_empty(json) => Some(Json::array([])),
            Properties if json.is_object() || is_empty(json) => {
                let mut mended = Object::default();
                for (name, schema) in json.members().iter() {
                    mended.insert(name, as_schema_object(schema)?);
                }
                Some(mended.to_json())
            }
            _ => None,
        }
    }
}

/// Whether the object is whole afterwards.
pub(super) fn mend_members(
    members: &mut Object,
    fields: &[Field],
    path: &str,
    changes: &mut Vec<String>,
) -> bool {
    for Field(key, shape, need) in fields {
        let found = members.iter().find(|(name, _)| name == key).map(|(_, json)| json.clone());
        let Some(json) = found else {
            if *need == Required {
                return false;
            }
            continue;
        };
        let path = if path.is_empty() { (*key).to_owned() } else { format!("{path}.{key}") };
        match shape.mend(&json, &path, changes) {
            Some(mended) => members.insert(key, mended),
            None if *need == Optional || (*need == IfPresent && json == Json::NULL) => {
                members.remove(key);
                changes.push(format!("{path} is malformed and dropped"));
            }
            None => return false,
        }
    }
    true
}

fn as_schema_object(schema: &Json) -> Option<Json> {
    match schema.bytes().as_ref() {
        _ if schema.is_object() => Some(schema.clone()),
        b"false" => Some(Json::of(&json!({"not": {}}))),
        b"true" | b"null" => Some(Json::EMPTY),
        _ if is_empty(schema) => Some(Json::EMPTY),
        _ => OneOf(&TYPES).fits(schema).then(|| Json::object([("type", schema)])),
    }
}

fn is_list(json: &Json) -> bool {
    json.bytes().starts_with(b"[")
}

/// PHP and Lua write `[]` and `{}` alike.
fn is_empty(json: &Json) -> bool {
    let bare: Vec<u8> = json.bytes().iter().copied().filter(|it| *it > b' ').take(3).collect();
    bare == b"[]" || bare == b"{}"
}

/// RFC 3339, without the spaces, lower case and leap seconds that it also allows.
fn is_date(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b"-:.+TZ".contains(&byte))
        && text.get(17..19) != Some("60")
        && DateTime::parse_from_rfc3339(text).is_ok()
}
