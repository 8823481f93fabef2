//! Asks for a form's fields, one line each.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::schema::{Schema, plain, yes_or_no};
use super::text;

pub(super) trait Dialogue {
    /// The user's next line, or `None` at the end of their input.
    async fn ask(&mut self, question: &str) -> Option<String>;
}

/// The result for an `elicitation/create`.
pub(super) async fn fill(schema: &Value, user: &mut impl Dialogue) -> Value {
    converse(&Schema::new(schema), user).await.unwrap_or_else(|| json!({"action": "cancel"}))
}

async fn converse(form: &Schema<'_>, user: &mut impl Dialogue) -> Option<Value> {
    let mut content = Map::new();
    loop {
        for name in form.property_names() {
            let field = form.property(name)?;
            let default = content.get(name).or(field.get("default")).cloned();
            if let Some(value) = ask_for(name, &field, default, form.requires(name), user).await? {
                content.insert(name.to_owned(), value);
            }
        }
        // A form without fields asks for consent, which a stray Enter must not give.
        let (question, on_enter) = if form.property_names().is_empty() {
            ("\nAgree? [y/n] ", None)
        } else {
            ("\nSend? [Y/n/edit] ", Some(true))
        };
        loop {
            let line = user.ask(question).await?.trim().to_lowercase();
            match if line.is_empty() { on_enter } else { yes_or_no(&line) } {
                Some(true) => return Some(json!({"action": "accept", "content": content})),
                Some(false) => return Some(json!({"action": "decline"})),
                None if line == "e" || line == "edit" => break,
                None => {}
            }
        }
    }
}

async fn ask_for(
    name: &str,
    field: &Schema<'_>,
    default: Option<Value>,
    is_required: bool,
    user: &mut impl Dialogue,
) -> Option<Option<Value>> {
    let prompt = match &default {
        Some(default) => format!("{name} [{}]: ", plain(default)),
        None if is_required => format!("{name}: "),
        None => format!("{name} (optional): "),
    };
    let mut preface = introduction(name, field);
    loop {
        let line = user.ask(&format!("{preface}{prompt}")).await?;
        let problem = match line.trim() {
            "" if default.is_some() || !is_required => return Some(default),
            "" => "this is required".to_owned(),
            typed => match read(field, typed) {
                Ok(value) => return Some(Some(value)),
                Err(problem) => problem,
            },
        };
        preface = format!("  {problem}\n");
    }
}

fn introduction(name: &str, field: &Schema) -> String {
    let label = field.get("description").or(field.get("title")).map_or(name, text);
    let item = field.item();
    let choices = item.as_ref().unwrap_or(field).choices();
    let kind = match (&item, field.get("format")) {
        (Some(_), _) => "any number, with commas between".to_owned(),
        _ if !choices.is_empty() => "one".to_owned(),
        (_, Some(format)) => plain(format),
        _ => field.summary().replace("boolean", "y/n"),
    };
    let mut lines = format!("\n{label} ({kind})\n");
    for (index, (value, title)) in choices.into_iter().enumerate() {
        let shown = if title.is_empty() { plain(value) } else { title.to_owned() };
        let _ = writeln!(lines, "  {}. {shown}", index + 1);
    }
    lines
}

fn read(field: &Schema, typed: &str) -> Result<Value, String> {
    let value = match field.item() {
        Some(item) => typed.split(',').map(|word| pick(&item, word.trim())).collect(),
        None => pick(field, typed),
    };
    let value = value.ok_or_else(|| format!("expected {}", field.summary()))?;
    let count = |count: usize| Value::from(count).as_f64();
    let (size, least, most, unit) = match &value {
        Value::String(text) => {
            (count(text.chars().count()), "minLength", "maxLength", " characters")
        }
        Value::Array(items) => (count(items.len()), "minItems", "maxItems", " items"),
        other => (other.as_f64(), "minimum", "maximum", ""),
    };
    let bound = |keyword| size.zip(field.get(keyword).and_then(Value::as_f64));
    match (bound(least), bound(most)) {
        (Some((size, least)), _) if size < least => Err(format!("expected at least {least}{unit}")),
        (_, Some((size, most))) if size > most => Err(format!("expected at most {most}{unit}")),
        _ => Ok(value),
    }
}

/// A choice may be given as it is shown, by its number in the list, or by its value.
fn pick(schema: &Schema, typed: &str) -> Option<Value> {
    let choices = schema.choices();
    let shown = choices.iter().find(|(value, title)| match *title {
        "" => plain(value) == typed,
        title => title.eq_ignore_ascii_case(typed),
    });
    let numbered = || choices.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
    shown.or_else(numbered).map(|(value, _)| (*value).clone()).or_else(|| schema.parse(typed))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Typist<'t> {
        lines: std::str::Lines<'t>,
        screen: String,
    }

    impl Dialogue for Typist<'_> {
        async fn ask(&mut self, question: &str) -> Option<String> {
            self.screen.push_str(question);
            self.lines.next().map(str::to_owned)
        }
    }

    async fn filled(schema: &Value, typed: &str) -> (Value, String) {
        let mut typist = Typist { lines: typed.lines(), screen: String::new() };
        (fill(schema, &mut typist).await, typist.screen)
    }

    #[tokio::test]
    async fn asks_again_until_each_answer_fits() {
        let schema = json!({"required": ["name"], "properties": {
            "name": {"type": "string", "minLength": 2},
            "age": {"type": "integer", "maximum": 150},
            "news": {"type": "boolean", "default": false},
            "note": {"type": "string"},
            "hero": {"type": "string", "oneOf": [{"const": "h1", "title": "Thor"}]},
            "pets": {"type": "array", "items": {"enum": ["cat", "dog", "owl"]}},
        }});
        let (answer, screen) =
            filled(&schema, "\nA\nAda\nold\n200\n36\n\n\nthor\n3, Cat\n\n").await;
        let content =
            json!({"name": "Ada", "age": 36, "news": false, "hero": "h1", "pets": ["owl", "cat"]});
        assert_eq!(answer, json!({"action": "accept", "content": content}));
        for said in ["required", "at least 2 characters", "expected integer", "most 150", "1. Thor"]
        {
            assert!(screen.contains(said), "{screen}");
        }
    }

    #[tokio::test]
    async fn nothing_is_sent_without_consent() {
        let two = json!({"properties": {"a": {"type": "string"}, "b": {"type": "string"}}});
        for (schema, typed, expected) in [
            (&two, "x\ny\nno\n", json!({"action": "decline"})),
            (&two, "x\ny\n", json!({"action": "cancel"})),
            (
                &two,
                "x\ny\ne\n\nz\ny\n",
                json!({"action": "accept", "content": {"a": "x", "b": "z"}}),
            ),
            (&Value::Null, "\n\n", json!({"action": "cancel"})),
            (&Value::Null, "y\n", json!({"action": "accept", "content": {}})),
        ] {
            assert_eq!(filled(schema, typed).await.0, expected, "{typed:?}");
        }
    }
}
