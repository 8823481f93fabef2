//! A rule's `SERVER/TOOL`, in which a star is any text.

/// Split once, since each call is tried against every rule.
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
        let holds_in_order = |inner: &str| {
            middle.iter().try_fold(inner, |left, part| Some(left.split_once(part)?.1)).is_some()
        };
        // `contains` is quick to say no, where `split_once` first builds a searcher.
        inner.is_some_and(|it| middle.iter().all(|part| it.contains(part)) && holds_in_order(it))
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
