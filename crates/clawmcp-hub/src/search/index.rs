//! Ranks tools by BM25. Every weight is worked out beforehand, so a query only adds them up.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;

use serde_json::Value;

use super::terms::terms;

/// BM25's usual constants: how soon a repeated term stops counting, and how much length matters.
const K1: f32 = 1.2;
const B: f32 = 0.75;
const NAME_WEIGHT: f32 = 2.0;
const DESCRIPTION_WEIGHT: f32 = 1.0;
const PARAMETER_WEIGHT: f32 = 0.5;
/// For each of a tool's name, description and parameters, and for a query.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_QUERY_TERMS: usize = 128;
const MIN_PREFIX_BYTES: usize = 3;
const MAX_COMPLETIONS: usize = 8;
/// Rare in descriptions and common in questions, so BM25 alone would take them for telling.
const FILLER: &str = "a an and are as at be by can could do for from how i in is it me my of or \
    pleas that the this to want we what which will with would you your";

pub(super) struct Index {
    tools: usize,
    postings: BTreeMap<String, Vec<Posting>>,
}

/// What one term adds to one tool's score.
struct Posting {
    tool: usize,
    score: f32,
}

/// The answer to a query.
pub(super) struct Matches {
    /// Positions in the list that was indexed, best first.
    pub(super) best: Vec<usize>,
    pub(super) total: usize,
}

impl Index {
    #[expect(clippy::cast_precision_loss, reason = "a score need not be exact")]
    pub(super) fn new(definitions: impl Iterator<Item = Value>) -> Self {
        let mut postings = HashMap::<String, Vec<Posting>>::new();
        let mut lengths = Vec::new();
        for (tool, definition) in definitions.enumerate() {
            let mut length = 0.0;
            for (text, weight) in fields(&definition) {
                for term in terms(clipped(&text)) {
                    length += weight;
                    let list = postings.entry(term).or_default();
                    match list.last_mut() {
                        Some(last) if last.tool == tool => last.score += weight,
                        _ => list.push(Posting { tool, score: weight }),
                    }
                }
            }
            lengths.push(length);
        }

        // So far each score is a weighted count.
        let tools = lengths.len() as f32;
        let average = lengths.iter().sum::<f32>() / tools;
        for list in postings.values_mut() {
            let having = list.len() as f32;
            let rarity = ((tools - having + 0.5) / (having + 0.5)).ln_1p();
            for Posting { tool, score } in list {
                let damping = K1 * (1.0 - B + B * lengths[*tool] / average);
                *score = rarity * *score * (K1 + 1.0) / (*score + damping);
            }
        }
        Self { tools: lengths.len(), postings: postings.into_iter().collect() }
    }

    pub(super) fn search(&self, query: &str, limit: usize) -> Matches {
        let (filler, telling): (BTreeSet<_>, BTreeSet<_>) = terms(clipped(query))
            .into_iter()
            .take(MAX_QUERY_TERMS)
            .partition(|term| FILLER.split(' ').any(|word| word == term));
        let mut scores = vec![0.0_f32; self.tools];
        for term in if telling.is_empty() { filler } else { telling } {
            for list in self.lists_for(&term) {
                for posting in list {
                    scores[posting.tool] += posting.score;
                }
            }
        }
        let mut best: Vec<usize> = (0..self.tools).filter(|tool| scores[*tool] > 0.0).collect();
        let total = best.len();
        let order = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        if total > limit {
            best.select_nth_unstable_by(limit, order);
            best.truncate(limit);
        }
        best.sort_unstable_by(order);
        Matches { best, total }
    }

    /// A term that no tool has may be the start of one, as `repo` is.
    fn lists_for(&self, term: &str) -> impl Iterator<Item = &Vec<Posting>> {
        let most = match term.len() {
            _ if self.postings.contains_key(term) => 1,
            MIN_PREFIX_BYTES.. => MAX_COMPLETIONS,
            _ => 0,
        };
        let following = self.postings.range::<str, _>((Bound::Included(term), Bound::Unbounded));
        following.take_while(move |(it, _)| it.starts_with(term)).take(most).map(|(_, list)| list)
    }
}

fn fields(tool: &Value) -> [(String, f32); 3] {
    let joined =
        |texts: &[&Value]| texts.iter().filter_map(|it| it.as_str()).collect::<Vec<_>>().join(" ");
    let mut parameters = Vec::new();
    add_parameters(&tool["inputSchema"], &mut parameters);
    [
        (joined(&[&tool["name"]]), NAME_WEIGHT),
        (
            joined(&[&tool["title"], &tool["annotations"]["title"], &tool["description"]]),
            DESCRIPTION_WEIGHT,
        ),
        (parameters.join(" "), PARAMETER_WEIGHT),
    ]
}

/// Their names, descriptions and choices, at any depth.
fn add_parameters<'s>(schema: &'s Value, texts: &mut Vec<&'s str>) {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("description" | "const", Value::String(text)) => texts.push(text),
            ("enum", Value::Array(all)) => texts.extend(all.iter().filter_map(Value::as_str)),
            ("items", _) => add_parameters(value, texts),
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => {
                for branch in all {
                    add_parameters(branch, texts);
                }
            }
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                for (name, schema) in named {
                    texts.push(name);
                    add_parameters(schema, texts);
                }
            }
            _ => {}
        }
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
