//! A rule's `SERVER/TOOL`, in which a star is any text.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::{Rule, lock};

/// A server may list new names for ever.
const MAX_REMEMBERED_NAMES: usize = 20_000;

/// The patterns of all rules. It remembers which fit a tool, since each call asks again.
#[derive(Default)]
pub(crate) struct Patterns {
    all: Vec<Pattern>,
    fitting: Mutex<HashMap<String, Arc<[usize]>>>,
}

impl Patterns {
    pub(crate) fn of(rules: &[Rule]) -> Self {
        Self { all: rules.iter().map(|rule| Pattern::new(&rule.tool)).collect(), ..Self::default() }
    }

    /// The indexes of the rules that name this tool.
    pub(crate) fn fitting(&self, server: &str, tool: &str) -> Arc<[usize]> {
        let mut known = lock(&self.fitting);
        if known.len() >= MAX_REMEMBERED_NAMES {
            known.clear();
        }
        let find =
            |name: &String| (0..self.all.len()).filter(|at| self.all[*at].fits(name)).collect();
        known.entry([server, "/", tool].concat().to_lowercase()).or_insert_with_key(find).clone()
    }
}

pub(crate) struct Pattern {
    /// What stands between the stars, in lower case.
    parts: Vec<String>,
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Self {
        Self { parts: text.to_lowercase().split('*').map(str::to_owned).collect() }
    }

    /// `name` is in lower case.
    pub(crate) fn fits(&self, name: &str) -> bool {
        let [first, middle @ .., last] = &self.parts[..] else { return self.parts == [name] };
        let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
        inner.is_some_and(|inner| {
            middle.iter().try_fold(inner, |left, part| Some(left.split_once(part)?.1)).is_some()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fits_slowly(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|skip| fits_slowly(rest, &name[skip..])),
            [first, rest @ ..] => name.first() == Some(first) && fits_slowly(rest, &name[1..]),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 4096,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_star_is_any_text(pattern in "[aé/*]{0,6}", name in "[aé/]{0,6}") {
            prop_assert_eq!(Pattern::new(&pattern).fits(&name), fits_slowly(pattern.as_bytes(), name.as_bytes()));
        }
    }
}
