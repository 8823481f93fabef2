//! Strings that may refer to variables, in no client's syntax yet.

use std::collections::HashMap;

use clawmcp_config::{Environment, Piece, pieces};

use crate::clients::{Client, variable_name};

/// No literal is empty, and no two are neighbours.
#[derive(Clone, Default)]
pub(super) struct Text(Vec<Part>);

#[derive(Clone)]
enum Part {
    Literal(String),
    Variable(String),
}

impl Text {
    /// Reads a string of our config. References that `values` can fill in become literal.
    pub(super) fn new(written: &str, values: Option<&Environment>) -> Self {
        let mut text = Self::default();
        for piece in pieces(written) {
            match piece {
                Piece::Literal(literal) => text.push(literal),
                Piece::Reference(name) => match values.and_then(|values| values.var(name)) {
                    Some(value) if !value.is_empty() => text.push(value),
                    _ => text.0.push(Part::Variable(name.to_owned())),
                },
            }
        }
        text
    }

    pub(super) fn literal(literal: &str) -> Self {
        let mut text = Self::default();
        text.push(literal);
        text
    }

    /// `prefix`, then the variable.
    pub(super) fn variable(prefix: &str, name: String) -> Self {
        let mut text = Self::literal(prefix);
        text.0.push(Part::Variable(name));
        text
    }

    fn push(&mut self, literal: &str) {
        match self.0.last_mut() {
            Some(Part::Literal(last)) => last.push_str(literal),
            _ if literal.is_empty() => {}
            _ => self.0.push(Part::Literal(literal.to_owned())),
        }
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(name.as_str()),
            Part::Literal(_) => None,
        })
    }

    /// The variable, if the text is just `prefix` (in any letter case) and one variable.
    pub(super) fn variable_after(&self, prefix: &str) -> Option<&str> {
        match self.0.as_slice() {
            [Part::Variable(name)] if prefix.is_empty() => Some(name),
            [Part::Literal(start), Part::Variable(name)] if start.eq_ignore_ascii_case(prefix) => {
                Some(name)
            }
            _ => None,
        }
    }

    /// The text in the client's syntax. Some have none for a variable.
    pub(super) fn render(&self, client: Client) -> Option<String> {
        let render = |part: &Part| match (part, client) {
            (Part::Literal(literal), _) => Some(literal.clone()),
            (Part::Variable(_), Client::Codex | Client::ClaudeDesktop | Client::Zed) => None,
            (Part::Variable(name), Client::OpenCode) => Some(format!("{{env:{name}}}")),
            (Part::Variable(name), Client::Cursor | Client::VsCode | Client::Windsurf) => {
                Some(format!("${{env:{name}}}"))
            }
            (Part::Variable(name), _) => Some(format!("${{{name}}}")),
        };
        self.0.iter().map(render).collect()
    }

    /// Whether the client may take some literal text for a reference. None has a way to escape it.
    pub(super) fn may_be_misread_by(&self, client: Client) -> bool {
        let starts_name = |c: char| c == '{' || c == '_' || c.is_ascii_alphanumeric();
        let has_reference = |literal: &str| match client {
            Client::Codex | Client::ClaudeDesktop | Client::Zed => false,
            Client::OpenCode => literal.contains("{env:") || literal.contains("{file:"),
            Client::Gemini => {
                literal.split('$').skip(1).any(|after| after.starts_with(starts_name))
            }
            _ => literal.contains("${"),
        };
        self.0.iter().any(|part| matches!(part, Part::Literal(literal) if has_reference(literal)))
    }
}

/// The variables that an export introduces, so that no two secrets share one.
#[derive(Clone, Default)]
pub(super) struct Variables(HashMap<String, String>);

impl Variables {
    /// Takes exactly this name for `value`. False if it stands for something else.
    pub(super) fn claim(&mut self, name: &str, value: &str) -> bool {
        self.0.entry(name.to_owned()).or_insert_with(|| value.to_owned()) == value
    }

    /// Takes a name like `wish` for `value`.
    pub(super) fn introduce(&mut self, wish: &str, value: &str) -> String {
        let wish = variable_name(wish);
        let numbered = (2..=u32::MAX).map(|count| format!("{wish}_{count}"));
        let mut names = std::iter::once(wish.clone()).chain(numbered);
        names.find(|name| self.claim(name, value)).unwrap_or_default()
    }
}
