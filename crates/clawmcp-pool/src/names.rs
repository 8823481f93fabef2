//! `server__tool` names, formed as OpenClaw forms them so that its tool policies keep matching.

use std::collections::{HashMap, HashSet};

const MAX_PREFIX: usize = 30;
const MAX_NAME: usize = 64;

/// Hands out names that differ even when case is ignored.
#[derive(Default)]
pub(crate) struct Names {
    /// In lower case.
    taken: HashSet<String>,
    /// The numbers that have not been tried after a stem, by that stem and their count of digits.
    untried: HashMap<(String, u32), std::ops::Range<u64>>,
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
        let (mut name, mut digits) = (base.clone(), 1);
        while !self.taken.insert(name.to_ascii_lowercase()) {
            // Long names share a stem once they are cut to make room for the number.
            let stem = &base[..base.len().min(max_length - 1 - digits as usize)];
            let all = 10_u64.pow(digits - 1).max(2)..10_u64.pow(digits);
            match self.untried.entry((stem.to_ascii_lowercase(), digits)).or_insert(all).next() {
                Some(number) => name = format!("{stem}-{number}"),
                None => digits += 1,
            }
        }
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
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn long_names_with_one_stem_are_numbered_in_turn() {
        let (mut names, stem) = (Names::default(), "x".repeat(56));
        let mut last = String::new();
        for number in 0..10_000 {
            names.tool("s", &format!("{stem}{number:04}a"));
            last = names.tool("s", &format!("{stem}{number:04}A"));
        }
        assert_eq!((last.len(), &last[..4]), (MAX_NAME, "s__x"));
        assert_eq!(names.taken.len(), 20_000);
    }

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
        #![proptest_config(crate::seeded())]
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
