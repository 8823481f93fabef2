//! `server__tool` names, formed as OpenClaw forms them so that its tool policies keep matching.

use std::collections::HashMap;

const MAX_PREFIX: usize = 30;
const MAX_NAME: usize = 64;

/// Hands out names that differ even when case is ignored.
#[derive(Default)]
pub(crate) struct Names {
    /// Each name in use, in lower case, with the last number that was tried after it.
    taken: HashMap<String, usize>,
}

impl Names {
    pub(crate) fn server(&mut self, name: &str) -> String {
        self.claim(sanitize(name, "mcp"), MAX_PREFIX)
    }

    pub(crate) fn tool(&mut self, prefix: &str, name: &str) -> String {
        self.claim(format!("{prefix}__{}", sanitize(name, "tool")), MAX_NAME)
    }

    /// `base` is ASCII.
    fn claim(&mut self, mut base: String, max_length: usize) -> String {
        base.truncate(max_length);
        let mut number = self.taken.get(&base.to_ascii_lowercase()).copied().unwrap_or(1);
        let mut name = base.clone();
        while self.taken.contains_key(&name.to_ascii_lowercase()) {
            number += 1;
            let suffix = format!("-{number}");
            name = format!("{}{suffix}", &base[..base.len().min(max_length - suffix.len())]);
        }
        self.taken.insert(name.to_ascii_lowercase(), 1);
        self.taken.insert(base.to_ascii_lowercase(), number);
        name
    }
}

fn sanitize(name: &str, fallback: &str) -> String {
    // By UTF-16 unit, as JavaScript counts.
    let safe = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
            .map_or('-', char::from)
    };
    let name: String = name.trim().encode_utf16().map(safe).collect();
    match name.chars().next() {
        None => fallback.to_owned(),
        Some(first) if first.is_ascii_alphabetic() => name,
        Some(_) => format!("{fallback}-{name}"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn follows_openclaw() {
        let mut names = Names::default();
        assert_eq!(
            ["my.docs", "My docs", "1st", ""].map(|name| names.server(name)),
            ["my-docs", "My-docs-2", "mcp-1st", "mcp"]
        );
        assert_eq!(
            ["a.b", "a-b", "9lives", "🦞"].map(|name| names.tool("s", name)),
            ["s__a-b", "s__a-b-2", "s__tool-9lives", "s__tool---"]
        );
    }

    proptest! {
        #![proptest_config(crate::wire::tests::seeded())]
        #[test]
        fn names_are_distinct_short_and_plain(tools in prop::collection::vec("(x{60})?[aA.é2-]{0,4}", 0..40)) {
            let mut names = Names::default();
            let mut seen = HashSet::new();
            for tool in tools {
                let name = names.tool("server", &tool);
                prop_assert!(name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
                prop_assert!(seen.insert(name.to_lowercase()));
            }
        }
    }
}
