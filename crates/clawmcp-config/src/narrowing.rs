//! Tool filters that are laid over an entry's own, and can only hide more.

use std::collections::{BTreeMap, BTreeSet};

use crate::schema::ToolFilter;

/// The variable that holds a filter for each server by name, as JSON, for one process.
pub const VARIABLE: &str = "CLAWMCP_TOOL_FILTERS";

/// Reads a value of [`VARIABLE`]. Fails with what is wrong.
pub fn parse(text: &str) -> Result<BTreeMap<String, ToolFilter>, String> {
    serde_json::from_str(text).map_err(|_| {
        format!(
            r#"{VARIABLE} must be JSON like {{"NAME":{{"exclude":["TOOL"]}}}}; mend or unset it"#
        )
    })
}

/// A filter that passes no tool that either of these hides.
pub fn both(mut filter: ToolFilter, other: ToolFilter) -> ToolFilter {
    let mut exclude = filter.exclude.take().unwrap_or_default();
    exclude.extend(other.exclude.unwrap_or_default());
    filter.include = match (filter.include, other.include) {
        (Some(one), Some(two)) => {
            let within = |list: &[String], wider: &[String]| -> Vec<String> {
                let is_covered = |it: &&String| wider.iter().any(|pattern| covers(pattern, it));
                list.iter().filter(is_covered).cloned().collect()
            };
            Some(distinct([within(&one, &two), within(&two, &one)].concat()))
        }
        (one, two) => one.or(two),
    };
    // An empty list cannot be stored, and without one every tool would be offered.
    if filter.include.as_ref().is_some_and(Vec::is_empty) || exclude.iter().any(|it| it == "*") {
        (filter.include, exclude) = (None, vec!["*".to_owned()]);
    }
    filter.exclude = Some(distinct(exclude)).filter(|patterns| !patterns.is_empty());
    filter
}

/// Whether `pattern`, in which `*` is the only wildcard, matches all of `text`.
pub fn covers(pattern: &str, text: &str) -> bool {
    positions(pattern, text).contains(&pattern.len())
}

/// Patterns for what may follow `start` in a name that `pattern` matches.
pub fn after(pattern: &str, start: &str) -> Vec<String> {
    let rests = positions(pattern, start).into_iter().map(|at| &pattern[at..]);
    let rests: Vec<_> = rests.filter(|rest| !rest.trim().is_empty()).collect();
    if rests.iter().any(|rest| rest.trim_matches('*').is_empty()) {
        return vec!["*".to_owned()];
    }
    // `*a` says all that `a` does.
    let is_implied = |rest: &str| rests.iter().any(|other| other.strip_prefix('*') == Some(rest));
    rests.iter().filter(|rest| !is_implied(rest)).map(|rest| (*rest).to_owned()).collect()
}

/// Every offset in `pattern` at which a match can stand once it has taken `text`.
fn positions(pattern: &str, text: &str) -> BTreeSet<usize> {
    let past_stars = |at: usize| at..=pattern.len() - pattern[at..].trim_start_matches('*').len();
    text.chars().fold(past_stars(0).collect(), |reached, letter| {
        let step = |at: usize| match pattern[at..].chars().next()? {
            '*' => Some(at..=at + 1),
            next => (next == letter).then(|| past_stars(at + next.len_utf8())),
        };
        reached.into_iter().filter_map(step).flatten().collect()
    })
}

fn distinct(mut patterns: Vec<String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    patterns.retain(|pattern| seen.insert(pattern.clone()));
    patterns
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_is_cut_after_a_start() {
        for (pattern, expected) in [
            ("db_drop", &["drop"][..]),
            ("db_drop*", &["drop*"]),
            ("d**", &["*"]),
            ("*_drop", &["*_drop", "drop"]),
            ("*é", &["*é"]),
            ("db_", &[]),
            ("dbx_*", &[]),
        ] {
            assert_eq!(after(pattern, "db_"), expected, "{pattern}");
        }
    }

    #[test]
    fn two_filters_pass_only_what_each_does() {
        for (one, two, expected) in [
            (json!({}), json!({}), json!({})),
            (
                json!({"exclude": ["a"]}),
                json!({"exclude": ["b", "a"]}),
                json!({"exclude": ["a", "b"]}),
            ),
            (
                json!({"include": ["a*"]}),
                json!({"include": ["ab", "c"]}),
                json!({"include": ["ab"]}),
            ),
            (json!({"include": ["a"]}), json!({"include": ["b"]}), json!({"exclude": ["*"]})),
            (json!({}), json!({"include": []}), json!({"exclude": ["*"]})),
        ] {
            let [one, two] = [one, two].map(|filter| serde_json::from_value(filter).unwrap());
            assert_eq!(json!(both(one, two)), expected);
        }
    }
}
