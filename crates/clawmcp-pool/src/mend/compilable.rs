//! Whether a client can compile an output schema. The judge is Ajv, as the official TypeScript client
//! sets it up: it refuses some schemas that are valid, and ignores what it does not reach.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

pub(super) const TYPES: [&str; 7] =
    ["object", "array", "string", "number", "integer", "boolean", "null"];
/// The one other schema that Ajv has.
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema";
/// Ajv recurses for each level, and nests the code for each branch in that of the one before. Both
/// count toward this limit, which is well short of where its stack ends.
const MAX_DEPTH: usize = 1000;
const LEVEL: usize = 6;
const MAX_ALIASES: usize = 32;
const MAX_PATTERN_BYTES: usize = 16 * 1024;

type Checked = Result<(), String>;

struct Checker<'s> {
    root: &'s Value,
    anchors: HashMap<&'s str, &'s Value>,
    followed: HashSet<&'s str>,
}

/// Fails with the reason.
pub(super) fn check(root: &Value) -> Checked {
    let members = root.as_object().ok_or("it is not an object")?;
    let mut checker = Checker { root, anchors: HashMap::new(), followed: HashSet::new() };
    checker.find_anchors(members)?;
    checker.schema(root, 0)
}

impl<'s> Checker<'s> {
    /// Ajv looks for names in every member that is not known to be data, used or not.
    fn find_anchors(&mut self, parent: &'s Map<String, Value>) -> Checked {
        for (keyword, value) in parent {
            let children = match (keyword.as_str(), value) {
                ("default" | "const", _) => continue,
                ("items" | "allOf" | "anyOf" | "oneOf", Value::Array(all)) => all.iter().collect(),
                (
                    "$defs" | "definitions" | "properties" | "patternProperties" | "dependencies",
                    Value::Object(named),
                ) => named.values().collect(),
                _ => vec![value],
            };
            for child in children {
                let Value::Object(members) = child else { continue };
                // All tools of all servers share one register of them.
                if child["$id"].is_string() {
                    return Err("an `$id` inside it can clash with another tool's".to_owned());
                }
                for name in ["$anchor", "$dynamicAnchor"].iter().filter_map(|it| child[it].as_str())
                {
                    if !is_anchor(name) || self.anchors.insert(name, child).is_some() {
                        return Err(format!("the anchor `{name}` is malformed or repeated"));
                    }
                }
                self.find_anchors(members)?;
            }
        }
        Ok(())
    }

    fn schema(&mut self, schema: &'s Value, depth: usize) -> Checked {
        match schema {
            _ if depth > MAX_DEPTH => Err("it is too large to compile".to_owned()),
            Value::Bool(_) => Ok(()),
            Value::Object(members) => members
                .iter()
                .try_for_each(|(keyword, value)| self.keyword(schema, keyword, value, depth)),
            _ => Err("a part of it is not a schema".to_owned()),
        }
    }

    fn schemas(&mut self, all: impl IntoIterator<Item = &'s Value>, depth: usize) -> Checked {
        all.into_iter().zip(depth + LEVEL..).try_for_each(|(it, depth)| self.schema(it, depth))
    }

    fn keyword(
        &mut self,
        schema: &Value,
        keyword: &str,
        value: &'s Value,
        depth: usize,
    ) -> Checked {
        match (keyword, value) {
            ("$ref", Value::String(reference)) => self.reference(reference, depth),
            ("pattern", Value::String(pattern)) => check_pattern(pattern),
            ("allOf" | "anyOf" | "oneOf" | "items" | "prefixItems", Value::Array(all)) => {
                self.schemas(all, depth)
            }
            ("properties" | "dependentSchemas", Value::Object(named)) => {
                self.schemas(named.values(), depth)
            }
            ("patternProperties", Value::Object(named)) => {
                named.keys().try_for_each(|pattern| check_pattern(pattern))?;
                self.schemas(named.values(), depth)
            }
            ("dependencies", Value::Object(named)) => {
                self.schemas(named.values().filter(|it| !is_names(it)), depth)
            }
            (
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "propertyNames"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "not"
                | "if"
                | "then"
                | "else",
                _,
            ) => self.schemas([value], depth),
            ("$id", Value::String(_)) if std::ptr::eq(schema, self.root) => Ok(()),
            _ if is_sound(schema, keyword, value) => Ok(()),
            _ => Err(format!("clients refuse its `{keyword}`")),
        }
    }

    fn reference(&mut self, reference: &'s str, depth: usize) -> Checked {
        if reference.trim_end_matches('#') == DRAFT_7 || !self.followed.insert(reference) {
            return Ok(());
        }
        let dangling = || format!("the `$ref` to `{reference}` leads nowhere");
        let target = self.resolve(reference).ok_or_else(dangling)?;
        let alias = |schema: &&'s Value| self.resolve(schema["$ref"].as_str()?);
        if std::iter::successors(Some(target), alias).nth(MAX_ALIASES).is_some() {
            return Err(dangling());
        }
        self.schemas([target], depth)
    }

    fn resolve(&self, reference: &str) -> Option<&'s Value> {
        let id = self.root["$id"].as_str().unwrap_or_default().trim_end_matches('#');
        let fragment = match reference.strip_prefix(id).unwrap_or(reference) {
            "#" | "#/" => return Some(self.root),
            "" if !id.is_empty() => return Some(self.root),
            local => local.strip_prefix('#')?,
        };
        let Some(pointer) = fragment.strip_prefix('/') else {
            return self.anchors.get(fragment).copied();
        };
        pointer.split('/').try_fold(self.root, |parent, step| {
            let is_escape =
                |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
            if step.contains('#') || !step.split('%').skip(1).all(is_escape) {
                return None;
            }
            let step = percent_decode_str(step).decode_utf8().ok()?;
            let child = parent.pointer(&format!("/{}", step.replace('/', "~1")))?;
            (step == "properties" || child["$id"].is_null()).then_some(child)
        })
    }
}

/// For a keyword that holds no schema, or should have held one and does not.
fn is_sound(schema: &Value, keyword: &str, value: &Value) -> bool {
    let types = || match &schema["type"] {
        Value::Null => &[],
        Value::Array(all) => all.as_slice(),
        one => std::slice::from_ref(one),
    };
    match keyword {
        "type" => !value.is_null() && types().iter().all(|it| TYPES.iter().any(|name| it == name)),
        "nullable" => value.as_bool().is_some_and(|is_nullable| {
            !types().is_empty() && (is_nullable || types().iter().all(|it| it != "null"))
        }),
        "enum" => value.as_array().is_some_and(|all| !all.is_empty()),
        "required" => is_names(value),
        "format" => value.is_string(),
        "uniqueItems" => value.is_boolean(),
        "maximum" | "minimum" | "exclusiveMaximum" | "exclusiveMinimum" | "multipleOf"
        | "maxLength" | "minLength" | "maxItems" | "minItems" | "maxProperties"
        | "minProperties" => value.is_number(),
        "formatMaximum" | "formatMinimum" | "formatExclusiveMaximum" | "formatExclusiveMinimum" => {
            value.is_string()
                && matches!(schema["format"].as_str(), Some("date" | "time" | "date-time"))
        }
        "id" | "$id" | "$async" | "$ref" | "pattern" | "allOf" | "anyOf" | "oneOf"
        | "properties" | "patternProperties" | "dependencies" => false,
        _ => true,
    }
}

fn is_names(value: &Value) -> bool {
    value.as_array().is_some_and(|all| all.iter().all(Value::is_string))
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

/// As `new RegExp(pattern, "u")` does.
fn check_pattern(pattern: &str) -> Checked {
    let flags = regress::Flags::from("u");
    let parse = || regress::backends::try_parse(pattern.chars().map(u32::from), flags);
    if pattern.len() <= MAX_PATTERN_BYTES && parse().is_ok() {
        Ok(())
    } else {
        Err(format!("JavaScript cannot read the pattern `{pattern}`"))
    }
}
