//! `call SERVER TOOL --help`: one tool, with its nested fields.

use clawmcp_config::redact::shell_word;
use clawmcp_pool::Tool;
use serde_json::Value;

use super::schema::Schema;
use super::{arguments, text};
use crate::output::{self, FAINT, PLAIN, STRONG};

/// References let a small schema stand for a huge tree.
const MAX_FIELDS: usize = 500;
const MAX_DEPTH: usize = 10;

pub(super) fn print(server: &str, tool: &Tool) {
    let definition = tool.definition();
    let schema = Schema::new(&definition["inputSchema"]);
    let (server, name) = (shell_word(server), shell_word(tool.name()));
    let usage = format!("clawmcp call {server} {name} {}", arguments::signature(&schema));
    output::styled(&[(STRONG, "Usage: "), (PLAIN, usage.trim_end())]);
    let description = text(&definition["description"]).trim();
    if !description.is_empty() {
        output::line(format!("\n{description}"));
    }
    if schema.property_names().is_empty() {
        return;
    }
    output::styled(&[(STRONG, "\nParameters, as KEY=VALUE with JSON for an object:")]);
    let mut fields = Fields::default();
    fields.print(&schema);
    if fields.is_cut {
        output::hint("it has more fields than are shown; --json prints its whole schema");
    }
}

#[derive(Default)]
struct Fields<'s> {
    /// The `properties` that enclose the next field. A schema may contain itself.
    above: Vec<&'s Value>,
    printed: usize,
    is_cut: bool,
}

impl<'s> Fields<'s> {
    fn print(&mut self, schema: &Schema<'s>) {
        let Some(properties) = schema.get("properties") else { return };
        if self.above.iter().any(|above| std::ptr::eq(*above, properties)) {
            return;
        }
        self.above.push(properties);
        let (depth, margin) = (self.above.len(), "  ".repeat(self.above.len()));
        for name in schema.property_names() {
            if self.printed == MAX_FIELDS || depth > MAX_DEPTH {
                self.is_cut = true;
                break;
            }
            let Some(field) = schema.property(name) else { continue };
            self.printed += 1;
            let is_required =
                if depth == 1 { schema.requires(name) } else { schema.always_requires(name) };
            let description = field.get("description").map(text).unwrap_or_default().trim();
            let description = format!("  {}", output::indented(description, margin.len() + 4));
            output::styled(&[
                (PLAIN, &margin),
                (PLAIN, &arguments::usage(name, &field, is_required)),
                (FAINT, description.trim_end()),
            ]);
            let item = field.item();
            self.print(item.as_ref().unwrap_or(&field));
        }
        self.above.pop();
    }
}
