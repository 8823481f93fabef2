//! Takes the literal secrets out of an entry, and leaves references.

use secrecy::SecretString;
use serde_json::Value;

use super::entries::mask_entry;
use crate::variables_in;

/// An entry without its literal secrets.
#[derive(Debug)]
pub struct Lifted {
    /// With `${NAME}` in the place of each.
    pub entry: Value,
    /// What was taken out.
    pub secrets: Vec<LiftedSecret>,
    /// The places whose secret stays, because no reference would give the same text.
    pub kept: Vec<String>,
}

/// One secret that was taken out of an entry.
#[derive(Debug)]
pub struct LiftedSecret {
    /// Such as `env.API_TOKEN`, `url` or `args`.
    pub place: String,
    /// The name that now stands there.
    pub name: String,
    /// Its value.
    pub value: SecretString,
}

/// `name_for` gives an unused variable's name for a key, such as `API_TOKEN` or `url`.
///
/// `entry` has the current spellings. With the secrets put back, the result launches the same.
pub fn lift(entry: &Value, mut name_for: impl FnMut(&str) -> String) -> Lifted {
    let (mut marked, mut found) = (entry.clone(), Vec::new());
    mask_entry(&mut marked, &mut |secret| {
        let (scheme, secret) = split_scheme(secret);
        found.push(secret.to_owned());
        format!("{scheme}{}", marker(found.len() - 1))
    });
    let mut lifted = Lifted { entry: entry.clone(), secrets: Vec::new(), kept: Vec::new() };
    for (block, key, pointer) in places(entry) {
        let (Some(old), Some(marked)) = (entry.pointer(&pointer), marked.pointer(&pointer)) else {
            continue;
        };
        let Some(marked) = marked.as_str().filter(|marked| old != marked) else { continue };
        let place = key.map_or(block.to_owned(), |key| format!("{block}.{key}"));
        let old = old.as_str().map_or_else(|| old.to_string(), str::to_owned);
        // A sign-in belongs to its URL.
        let is_pinned = block == "url" && !entry["auth"].is_null();
        let cut = cut(&old, marked, &found, block != "url").filter(|_| !is_pinned);
        let (Some((mut text, parts)), Some(slot)) = (cut, lifted.entry.pointer_mut(&pointer))
        else {
            lifted.kept.push(place);
            continue;
        };
        for (marker, value) in parts {
            let name = name_for(key.unwrap_or(if block == "url" { "url_key" } else { "secret" }));
            text = text.replace(&marker, &format!("${{{name}}}"));
            lifted.secrets.push(LiftedSecret { place: place.clone(), name, value: value.into() });
        }
        *slot = text.into();
    }
    lifted
}

/// Each string that a server is handed: its block, its key there, and its JSON pointer.
fn places(entry: &Value) -> Vec<(&'static str, Option<&str>, String)> {
    let mut places = vec![("url", None, "/url".to_owned())];
    let count = entry["args"].as_array().map_or(0, Vec::len);
    places.extend((0..count).map(|index| ("args", None, format!("/args/{index}"))));
    for block in ["env", "headers"] {
        for key in entry[block].as_object().into_iter().flat_map(serde_json::Map::keys) {
            let step = key.replace('~', "~0").replace('/', "~1");
            places.push((block, Some(key.as_str()), format!("/{block}/{step}")));
        }
    }
    places
}

/// `old` with markers, and what each stands for.
fn cut(
    old: &str,
    marked: &str,
    found: &[String],
    may_go_whole: bool,
) -> Option<(String, Vec<(String, String)>)> {
    let parts = found.iter().enumerate().map(|(index, value)| (marker(index), value.clone()));
    let parts: Vec<_> = parts.filter(|(marker, _)| marked.contains(marker)).collect();
    let restored =
        parts.iter().fold(marked.to_owned(), |text, (it, value)| text.replace(it, value));
    let is_plain = !old.contains("${");
    // A secret that was cut out of a reference, or next to its `$`, would change what that means.
    let is_exact = restored == old
        && variables_in(marked).count() == variables_in(old).count() + parts.len()
        && (is_plain || parts.iter().all(|(_, value)| !value.contains('$')));
    if is_plain && (!is_exact || (may_go_whole && parts.len() > 1)) {
        return Some((marker(0), vec![(marker(0), old.to_owned())]));
    }
    is_exact.then(|| (marked.to_owned(), parts))
}

/// It has the form of a reference, so that no rule masks it again.
fn marker(index: usize) -> String {
    format!("${{CLAWMCP_LIFTED_{index}}}")
}

fn split_scheme(secret: &str) -> (&str, &str) {
    match secret.split_once(' ') {
        Some((scheme, rest))
            if !rest.trim().is_empty()
                && ["bearer", "basic", "token"].contains(&&*scheme.to_ascii_lowercase()) =>
        {
            secret.split_at(scheme.len() + 1)
        }
        _ => ("", secret),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use secrecy::ExposeSecret;
    use serde_json::json;

    use super::*;
    use crate::{Environment, KeyPath};

    fn numbered(entry: &Value) -> Lifted {
        let mut count = 0;
        lift(entry, |_| {
            count += 1;
            format!("S{count}")
        })
    }

    #[test]
    fn only_the_secret_becomes_a_reference() {
        for (entry, expected) in [
            (
                json!({"env": {"A_TOKEN": "abc", "B": "c"}}),
                json!({"env": {"A_TOKEN": "${S1}", "B": "c"}}),
            ),
            (json!({"env": {"PIN": 1234}}), json!({"env": {"PIN": "${S1}"}})),
            (json!({"env": {"DB": "pg://me:pw@host/db"}}), json!({"env": {"DB": "${S1}"}})),
            (json!({"env": {"A": r#"{ "token": "a\"b" }"#}}), json!({"env": {"A": "${S1}"}})),
            (
                json!({"headers": {"Authorization": "Bearer abc"}}),
                json!({"headers": {"Authorization": "Bearer ${S1}"}}),
            ),
            (
                json!({"url": "https://${HOST}/mcp?key=abc&x=1"}),
                json!({"url": "https://${HOST}/mcp?key=${S1}&x=1"}),
            ),
            (
                json!({"args": ["--token", "abc", "--key=def"]}),
                json!({"args": ["--token", "${S1}", "--key=${S2}"]}),
            ),
        ] {
            let lifted = numbered(&entry);
            assert_eq!((lifted.entry, lifted.kept), (expected, Vec::new()));
        }
        for (entry, place) in [
            (json!({"url": "https://host/mcp?key=abc", "auth": "oauth"}), "url"),
            (json!({"env": {"A_TOKEN": "${USER}-abc"}}), "env.A_TOKEN"),
        ] {
            let lifted = numbered(&entry);
            assert_eq!((lifted.entry, lifted.kept), (entry, vec![place.to_owned()]));
        }
    }

    proptest! {
        #![proptest_config(crate::document::tests::seeded())]

        #[test]
        fn the_secrets_expand_to_what_was_there(
            words in prop::collection::vec(
                r#"(--token|key|Password|Bearer |pg://|\$\{A\}|\$\{B:-|[a-c=:;@/?& ${}"]|ghp_A123456789012345){0,8}"#,
                4,
            ),
        ) {
            let entry = json!({"url": words[0], "args": words, "env": {"A_KEY": words[1], "B": words[2]}});
            let lifted = numbered(&entry);
            let secrets = lifted.secrets.iter().map(|it| (&*it.name, it.value.expose_secret()));
            let environment = Environment::from_vars(secrets.chain([("A", "set")]));
            let expanded = |entry| environment.expand(KeyPath::default(), entry).unwrap();
            prop_assert_eq!(expanded(&lifted.entry), expanded(&entry));
        }
    }
}
