//! Argument types whose schema and validation come from one definition.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy)]
pub(super) struct Count<const MAX: usize, const DEFAULT: usize>(pub(super) usize);

impl<const MAX: usize, const DEFAULT: usize> Default for Count<MAX, DEFAULT> {
    fn default() -> Self {
        Self(DEFAULT)
    }
}

impl<'de, const MAX: usize, const DEFAULT: usize> Deserialize<'de> for Count<MAX, DEFAULT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let count = usize::deserialize(deserializer).ok().filter(|count| (1..=MAX).contains(count));
        count
            .map(Self)
            .ok_or_else(|| D::Error::custom(format!("must be a whole number from 1 to {MAX}")))
    }
}

impl<const MAX: usize, const DEFAULT: usize> JsonSchema for Count<MAX, DEFAULT> {
    fn schema_name() -> Cow<'static, str> {
        format!("Count{MAX}Default{DEFAULT}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": 1, "maximum": MAX, "default": DEFAULT})
    }
}

/// A string with something other than white space in it.
#[derive(JsonSchema)]
#[schemars(description = "", extend("minLength" = 1))]
pub(super) struct Text(pub(super) String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text.trim().is_empty() {
            Err(D::Error::custom("must not be empty"))
        } else {
            Ok(Self(text))
        }
    }
}

/// A string that narrows a result. Left out or blank, it does not.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub(super) struct Filter(String);

impl Filter {
    pub(super) fn get(&self) -> Option<&str> {
        Some(self.0.trim()).filter(|text| !text.is_empty())
    }
}

/// A position in a list, as an earlier result gave it.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[schemars(description = "", transform = without_format)]
pub(super) struct Cursor(pub(super) u64);

/// Clients' validators warn of `uint64`, which is no standard format.
fn without_format(schema: &mut Schema) {
    schema.remove("format");
}
