//! Where each value of a valid JSON5 text lies.
//!
//! The comment-keeping parsers on crates.io refuse some valid JSON5, and a user's config must
//! stay editable whatever it holds.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::tokens::{Kind, Token, tokens};

#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) span: Range<usize>,
    /// An object's members, or a list's items with their indexes as keys.
    pub(super) members: Vec<Member>,
    /// The end of the last token, comments included, before the closing bracket.
    pub(super) content_end: usize,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) key: String,
    /// Where the key starts.
    pub(super) start: usize,
    pub(super) value: Node,
    pub(super) comma: Option<usize>,
}

impl Node {
    /// Where a key first stands that an object has twice, and where it stands again.
    pub(super) fn repeated_key(&self) -> Option<(usize, usize)> {
        let mut starts = HashMap::new();
        self.members.iter().find_map(|member| match starts.insert(&member.key, member.start) {
            Some(earlier) => Some((earlier, member.start)),
            None => member.value.repeated_key(),
        })
    }
}

pub(super) fn read(text: &str) -> Node {
    let mut tokens = tokens(text);
    next_atom_or_open(&mut tokens).map(|first| node(text, first, &mut tokens)).unwrap_or_default()
}

fn node(text: &str, first: Token, tokens: &mut impl Iterator<Item = Token>) -> Node {
    let mut current = Node { content_end: first.span.end, span: first.span, members: Vec::new() };
    if first.kind != Kind::Open {
        return current;
    }
    let is_object = &text[current.span.clone()] == "{";
    while let Some(token) = tokens.next() {
        let Range { start, mut end } = token.span;
        match token.kind {
            Kind::Close => {
                current.span.end = end;
                break;
            }
            Kind::Comment | Kind::Colon => {}
            Kind::Comma => {
                if let Some(member) = current.members.last_mut() {
                    member.comma = Some(start);
                }
            }
            Kind::Atom | Kind::Open => {
                let (key, first) = if is_object {
                    (decode_key(&text[start..end]), next_atom_or_open(tokens))
                } else {
                    (current.members.len().to_string(), Some(token))
                };
                let Some(first) = first else { break };
                let value = node(text, first, tokens);
                end = value.span.end;
                current.members.push(Member { key, start, value, comma: None });
            }
        }
        current.content_end = end;
    }
    current
}

fn next_atom_or_open(tokens: &mut impl Iterator<Item = Token>) -> Option<Token> {
    tokens.find(|token| matches!(token.kind, Kind::Atom | Kind::Open))
}

fn decode_key(token: &str) -> String {
    let object: Option<BTreeMap<String, u8>> = json5::from_str(&format!("{{{token}:0}}")).ok();
    object.and_then(|object| object.into_keys().next()).unwrap_or_default()
}
