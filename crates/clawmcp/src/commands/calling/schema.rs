//! As much of JSON Schema as it takes to turn typed text into a value. Servers check the rest.

use serde_json::Value;

use super::{items, text};

/// How many schemas are looked at for one value. References may form a cycle.
const MAX_BRANCHES: usize = 256;

/// A schema, with those that it refers to or offers as alternatives.
pub(super) struct Schema<'s> {
    root: &'s Value,
    branches: Vec<&'s Value>,
}

impl<'s> Schema<'s> {
    pub(super) fn new(root: &'s Value) -> Self {
        Self::within(root, vec![root])
    }

    fn within(root: &'s Value, mut branches: Vec<&'s Value>) -> Self {
        for index in 0..MAX_BRANCHES {
            let Some(branch) = branches.get(index).copied() else { break };
            let pointer = text(&branch["$ref"]).strip_prefix('#');
            branches.extend(pointer.and_then(|pointer| root.pointer(pointer)));
            branches.extend(["anyOf", "oneOf", "allOf"].iter().flat_map(|key| items(&branch[key])));
            branches.truncate(MAX_BRANCHES);
        }
        Self { root, branches }
    }

    /// Each branch's value for a keyword.
    fn all(&self, keyword: &str) -> impl Iterator<Item = &'s Value> {
        self.branches.iter().filter_map(move |branch| branch.get(keyword))
    }

    pub(super) fn get(&self, keyword: &str) -> Option<&'s Value> {
        self.all(keyword).next()
    }

    pub(super) fn property_names(&self) -> Vec<&'s str> {
        let mut seen = std::collections::HashSet::new();
        let names = self.all("properties").filter_map(Value::as_object).flat_map(|map| map.keys());
        names.map(String::as_str).filter(|name| seen.insert(*name)).collect()
    }

    /// `None` if the schema lists its properties and does not invite others.
    pub(super) fn property(&self, name: &str) -> Option<Self> {
        let mut found: Vec<_> = self.all("properties").filter_map(|map| map.get(name)).collect();
        if found.is_empty() {
            found.extend(self.all("additionalProperties").filter(|schema| **schema != false));
        }
        let is_open = self.get("properties").is_none() || self.get("patternProperties").is_some();
        (is_open || !found.is_empty()).then(|| Self::within(self.root, found))
    }

    /// Alternatives may each require something else, so only the schema's own list counts.
    pub(super) fn requires(&self, name: &str) -> bool {
        items(&self.root["required"]).iter().any(|required| required == name)
    }

    /// Whether each form of this object requires the property.
    pub(super) fn always_requires(&self, name: &str) -> bool {
        let mut forms = self.branches.iter().filter(|branch| branch.get("properties").is_some());
        forms.all(|form| items(&form["required"]).iter().any(|required| required == name))
    }

    /// The schema of its items, if it takes a list.
    pub(super) fn item(&self) -> Option<Self> {
        self.allows("array").then(|| Self::within(self.root, self.all("items").collect()))
    }

    fn types(&self) -> impl Iterator<Item = &'s str> {
        self.all("type").flat_map(|kind| items(kind).iter().chain([kind])).filter_map(Value::as_str)
    }

    pub(super) fn allows(&self, kind: &str) -> bool {
        self.types().any(|allowed| allowed == kind)
    }

    /// The only values that it takes, each with its title. Empty if it takes others too.
    pub(super) fn choices(&self) -> Vec<(&'s Value, &'s str)> {
        let mut choices = Vec::new();
        for branch in &self.branches {
            let before = choices.len();
            let listed = items(&branch["enum"]).iter().enumerate();
            choices.extend(listed.map(|(index, value)| (value, text(&branch["enumNames"][index]))));
            choices.extend(branch.get("const").map(|value| (value, text(&branch["title"]))));
            let only_leads_on =
                ["$ref", "anyOf", "oneOf", "allOf"].iter().any(|key| branch.get(key).is_some());
            if choices.len() == before && !only_leads_on && branch["type"] != "null" {
                return Vec::new();
            }
        }
        choices
    }

    /// What it takes, in a few words.
    pub(super) fn summary(&self) -> String {
        self.item().map_or_else(|| self.kinds(), |item| format!("list of {}", item.kinds()))
    }

    fn kinds(&self) -> String {
        let mut words: Vec<_> = self.choices().iter().map(|(value, _)| plain(value)).collect();
        if words.is_empty() {
            words.extend(self.types().filter(|kind| *kind != "null").map(str::to_owned));
            words.dedup();
        }
        if words.is_empty() { "anything".to_owned() } else { words.join("|") }
    }

    /// The value that `typed` stands for. Text that fits several types is a string last.
    pub(super) fn parse(&self, typed: &str) -> Option<Value> {
        let (word, choices) = (typed.trim(), self.choices());
        if !choices.is_empty() {
            let choices = || choices.iter().map(|(value, _)| *value);
            let exact = choices().find(|value| plain(value) == typed);
            let similar = || choices().find(|value| plain(value).eq_ignore_ascii_case(word));
            let null = || (word == "null" && self.allows("null")).then_some(&Value::Null);
            return exact.or_else(similar).or_else(null).cloned();
        }
        let is_untyped = self.types().next().is_none();
        let as_json = serde_json::from_str(word).ok().filter(|value| match value {
            Value::String(_) => false,
            _ if is_untyped => true,
            Value::Null => self.allows("null"),
            Value::Bool(_) => self.allows("boolean"),
            Value::Number(number) => {
                self.allows("number") || (self.allows("integer") && !number.is_f64())
            }
            Value::Array(_) => self.allows("array"),
            Value::Object(_) => self.allows("object"),
        });
        match as_json {
            Some(value) => Some(value),
            None if is_untyped || self.allows("string") => Some(typed.into()),
            None if self.allows("boolean") => yes_or_no(word).map(Value::from),
            None => None,
        }
    }
}

pub(super) fn yes_or_no(word: &str) -> Option<bool> {
    match word.trim().to_lowercase().as_str() {
        "true" | "yes" | "y" => Some(true),
        "false" | "no" | "n" => Some(false),
        _ => None,
    }
}

/// A value as a user would type it.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_schema_decides_what_text_means() {
        let optional = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
        let referring = json!({"$ref": "#/$defs/n", "$defs": {"n": {"type": "number"}}});
        let open = json!({"anyOf": [{"const": "auto"}, {"type": "integer"}, {"type": "string"}]});
        for (schema, typed, expected) in [
            (json!({"type": "string"}), "007", Some(json!("007"))),
            (json!({"type": "string"}), " \"true\"", Some(json!(" \"true\""))),
            (json!({"type": "integer"}), "1.5", None),
            (json!({"type": "integer"}), "99999999999999999999", None),
            (json!({"type": "boolean"}), "False", Some(json!(false))),
            (json!({"type": "boolean"}), "", None),
            (json!({"type": "object"}), "[]", None),
            (json!({"type": ["string", "number"]}), "2", Some(json!(2))),
            (optional.clone(), "null", Some(Value::Null)),
            (optional, "two", None),
            (referring, "2.5", Some(json!(2.5))),
            (json!({"enum": ["Fast", "1", 2]}), "fast", Some(json!("Fast"))),
            (json!({"enum": ["Fast", "1", 2]}), "1", Some(json!("1"))),
            (json!({"enum": ["Fast", "1", 2]}), "3", None),
            (open, "3", Some(json!(3))),
            (json!({}), "[1]", Some(json!([1]))),
            (json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}), "a", Some(json!("a"))),
            (json!(true), "a", Some(json!("a"))),
        ] {
            assert_eq!(Schema::new(&schema).parse(typed), expected, "{typed} as {schema}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]
        #[test]
        fn a_value_survives_being_typed(text in ".*|[0-9e.]{1,5}|null", number: i64, flag: bool) {
            for (kind, value) in [
                ("string", json!(text)),
                ("integer", json!(number)),
                ("boolean", json!(flag)),
                ("array", json!([text, number])),
                ("object", json!({&text: flag})),
            ] {
                prop_assert_eq!(Schema::new(&json!({"type": kind})).parse(&plain(&value)), Some(value));
            }
        }
    }
}
