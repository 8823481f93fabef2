//! Codex's TOML, read as JSON values and changed so that its comments survive.

use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) fn parse(text: &str) -> Result<Value, String> {
    Ok(to_json(document(text)?.as_item()))
}

/// Makes each of `servers` under `key` read as given, touching only the values that differ. A
/// null removes one.
pub(super) fn rewrite(
    text: &str,
    key: &str,
    servers: &Map<String, Value>,
) -> Result<String, String> {
    let mut document = document(text)?;
    let mut without_header = Table::new();
    without_header.set_implicit(true);
    let all = table_at(document.as_table_mut(), key, without_header)?;
    for (name, entry) in servers {
        if entry.is_null() {
            all.remove(name);
            continue;
        }
        let table = table_at(all, name, Table::new())?;
        let stale = table.iter().map(|(key, _)| key).filter(|key| entry.get(key).is_none());
        for key in stale.map(str::to_owned).collect::<Vec<_>>() {
            table.remove(&key);
        }
        for (key, value) in entry.as_object().into_iter().flatten() {
            let mut new = from_json(value);
            match table.get_mut(key) {
                Some(old) if to_json(old) == *value => {}
                Some(Item::Value(old)) => {
                    *new.decor_mut() = old.decor().clone();
                    *old = new;
                }
                _ => drop(table.insert(key, new.into())),
            }
        }
    }
    // toml_edit writes neither a byte-order mark nor CRLF.
    let mut rewritten = document.to_string();
    let with_crlf = rewritten.replace("\r\n", "\n").replace('\n', "\r\n");
    // Inside a multi-line string, a line end is part of the value.
    if text.contains("\r\n") && parse(&with_crlf) == parse(&rewritten) {
        rewritten = with_crlf;
    }
    if text.starts_with(BYTE_ORDER_MARK) {
        rewritten.insert_str(0, BYTE_ORDER_MARK);
    }
    Ok(rewritten)
}

/// The parser's own message would quote the line, which may hold a secret.
fn document(text: &str) -> Result<DocumentMut, String> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {}: {}", before.split('\n').count(), error.message())
    })
}

fn table_at<'t>(
    parent: &'t mut dyn TableLike,
    key: &str,
    missing: Table,
) -> Result<&'t mut dyn TableLike, String> {
    if !parent.contains_key(key) {
        parent.insert(key, missing.into());
    }
    let table = parent.get_mut(key).and_then(Item::as_table_like_mut);
    table.ok_or_else(|| format!("`{key}` must be a table"))
}

fn to_json(item: &Item) -> Value {
    use toml_edit::Value as Toml;
    if let Some(table) = item.as_table_like() {
        return table.iter().map(|(key, member)| (key, to_json(member))).collect();
    }
    match item.clone().into_value() {
        Ok(Toml::String(text)) => text.into_value().into(),
        Ok(Toml::Integer(number)) => number.into_value().into(),
        Ok(Toml::Float(number)) => super::number(number.into_value()),
        Ok(Toml::Boolean(flag)) => flag.into_value().into(),
        Ok(Toml::Datetime(time)) => time.value().to_string().into(),
        Ok(Toml::Array(items)) => items.into_iter().map(|item| to_json(&item.into())).collect(),
        Ok(Toml::InlineTable(_)) | Err(_) => Value::Null,
    }
}

fn from_json(value: &Value) -> toml_edit::Value {
    match value {
        Value::Null => "".into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(from_json).collect(),
        Value::Object(members) => members.iter().map(|(key, at)| (key, from_json(at))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    const LAYOUTS: [&str; 6] = [
        "# note\n",
        "\u{feff}model = 'm' # note\r\n",
        "[mcp_servers.old] # note\ncommand = 'x'\n[mcp_servers.old.env]\nA = '1'\n[tui]\nb = 1\n",
        "mcp_servers = { old = { command = 'x' } } # note\n",
        "mcp_servers.old.command = 'x' # note\n",
        "[mcp_servers]\n# note\nold = { command = 'x', env = { A = '1' } }",
    ];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_edit_changes_only_its_entry(
            text in prop::sample::select(&LAYOUTS[..]),
            name in "old|\\PC{1,6}",
            word in "[a\"'\\\\\n\r\t#é]{0,6}",
        ) {
            let entry = json!({"command": word, "args": [word], "env": {&name: word}, "n": 1.5});
            let servers = Map::from_iter([(name.clone(), entry.clone())]);
            let rewritten = rewrite(text, "mcp_servers", &servers).unwrap();
            let mut expected = parse(text).unwrap();
            expected["mcp_servers"][&name] = entry;
            prop_assert_eq!(parse(&rewritten), Ok(expected));
            prop_assert!(rewritten.contains("# note"));
            prop_assert_eq!(rewrite(&rewritten, "mcp_servers", &servers).unwrap(), rewritten);
        }
    }
}
