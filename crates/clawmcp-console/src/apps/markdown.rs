//! Markdown as a tree of harmless elements, from which the page builds its own.
//!
//! A node is a string, or `[tag, attributes, children]`. HTML stays text, and an image becomes a link,
//! so that nothing is fetched without a click.

use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TextMergeStream};
use serde_json::{Value, json};
use url::Url;

/// Deeper elements give their content to the deepest one.
const MAX_DEPTH: usize = 24;
const MAX_ADDRESS_CHARS: usize = 2048;

struct Open {
    /// `None` if its children stand in its place.
    element: Option<(&'static str, Value)>,
    /// Where its children start among the nodes.
    start: usize,
    /// It is a link or code, or within one, so an address in it stays text.
    is_literal: bool,
}

pub(super) fn tree(markdown: &str) -> Value {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut nodes, mut open) = (Vec::<Value>::new(), Vec::<Open>::new());
    let (mut alignments, mut column) = (Vec::new(), 0);
    for event in TextMergeStream::new(Parser::new_ext(markdown, options)) {
        match event {
            Event::Start(tag) => {
                let element = match &tag {
                    Tag::Table(columns) => {
                        alignments.clone_from(columns);
                        column = 0;
                        element(&tag)
                    }
                    Tag::TableCell => {
                        column += 1;
                        Some(cell(&alignments, column - 1))
                    }
                    _ => element(&tag),
                };
                let is_literal =
                    matches!(tag, Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_));
                open.push(Open {
                    is_literal: is_literal || open.last().is_some_and(|outer| outer.is_literal),
                    element: element.filter(|_| open.len() < MAX_DEPTH),
                    start: nodes.len(),
                });
            }
            Event::End(_) => {
                if let Some(Open { element: Some((tag, attributes)), start, .. }) = open.pop() {
                    let mut children = nodes.split_off(start);
                    if tag == "a" && children.is_empty() {
                        children.push(attributes["href"].clone());
                    }
                    nodes.push(Value::Array(vec![tag.into(), attributes, children.into()]));
                }
            }
            Event::Text(text) if open.last().is_none_or(|it| !it.is_literal) => {
                nodes.extend(with_links(&text))
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                nodes.push((*text).into())
            }
            Event::Code(text) => nodes.push(json!(["code", {}, [*text]])),
            // In a chat, a line break is meant.
            Event::SoftBreak | Event::HardBreak => nodes.push(json!(["br", {}, []])),
            Event::Rule => nodes.push(json!(["hr", {}, []])),
            Event::TaskListMarker(is_done) => nodes.push(if is_done { "☑ " } else { "☐ " }.into()),
            _ => {}
        }
    }
    nodes.into()
}

/// Plain text, in which each web address is a link.
pub(super) fn with_links(text: &str) -> Vec<Value> {
    let (mut nodes, mut taken) = (Vec::new(), 0);
    for (start, _) in text.match_indices("http") {
        let rest = &text[start..];
        let follows_a_word = text[..start].ends_with(char::is_alphanumeric);
        if start < taken
            || follows_a_word
            || !(rest.starts_with("http://") || rest.starts_with("https://"))
        {
            continue;
        }
        let address = address_at(rest);
        if let Ok(url) = Url::parse(address) {
            nodes.extend((taken < start).then(|| text[taken..start].into()));
            nodes.push(json!(["a", link(&url), [address]]));
            taken = start + address.len();
        }
    }
    nodes.extend((taken < text.len()).then(|| text[taken..].into()));
    nodes
}

/// Without the punctuation of the sentence around it.
fn address_at(text: &str) -> &str {
    let mut depth = 0_usize;
    let mut characters = text.char_indices().take(MAX_ADDRESS_CHARS + 1);
    let end = characters.find(|(_, character)| match character {
        '(' | '[' => {
            depth += 1;
            false
        }
        ')' | ']' => depth.checked_sub(1).map(|outer| depth = outer).is_none(),
        other => other.is_whitespace() || "<>\"".contains(*other),
    });
    let end = end.map(|(end, _)| end).or((text.len() <= MAX_ADDRESS_CHARS).then_some(text.len()));
    text[..end.unwrap_or(0)].trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*'])
}

fn link(url: &Url) -> Value {
    json!({"href": url.as_str(), "title": url.as_str(), "target": "_blank", "rel": "noopener noreferrer"})
}

fn element(tag: &Tag) -> Option<(&'static str, Value)> {
    let name = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            let url = Url::parse(dest_url).ok();
            let url = url.filter(|url| ["http", "https", "mailto"].contains(&url.scheme()))?;
            return Some(("a", link(&url)));
        }
        Tag::List(Some(start)) => return Some(("ol", json!({"start": start}))),
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph => "p",
        // They stand under the page's own headings.
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => return None,
    };
    Some((name, json!({})))
}

/// The table's cell at `index`, counted along its rows. The parser makes all rows equally long.
fn cell(alignments: &[Alignment], index: usize) -> (&'static str, Value) {
    let attributes = match alignments.get(index % alignments.len().max(1)) {
        Some(Alignment::Right) => json!({"class": "right"}),
        Some(Alignment::Center) => json!({"class": "center"}),
        _ => json!({}),
    };
    (if index < alignments.len() { "th" } else { "td" }, attributes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_runs_and_nothing_is_fetched() {
        let href = "https://example.com/a.png";
        let link =
            json!({"href": href, "title": href, "target": "_blank", "rel": "noopener noreferrer"});
        for (markdown, expected) in [
            ("*a* `<b>`", json!([["em", {}, ["a"]], " ", ["code", {}, ["<b>"]]])),
            ("a <img src=x>", json!(["a ", "<img src=x>"])),
            ("[a](javascript:alert(1))", json!(["a"])),
            ("[a](/api/session)", json!(["a"])),
            ("![](https://example.com/a.png)", json!([["a", link, [href]]])),
        ] {
            assert_eq!(tree(markdown), json!([["p", {}, expected]]), "{markdown}");
        }
        assert_eq!(tree("<script>a</script>"), json!([["pre", {}, ["<script>a</script>"]]]));
    }

    #[test]
    fn a_bare_address_is_a_link_but_not_in_code() {
        for (markdown, expected) in [
            ("See https://a.example/x_y_z?q=1&r=2.", Some("https://a.example/x_y_z?q=1&r=2")),
            ("(at http://a.example/A_(b))", Some("http://a.example/A_(b)")),
            ("[https://b.example](https://a.example/)", Some("https://a.example/")),
            ("`https://a.example`", None),
            ("    https://a.example", None),
            ("https:// and xhttp://a.example", None),
        ] {
            let json = tree(markdown).to_string();
            let links: Vec<_> =
                json.split("\"href\":\"").skip(1).filter_map(|it| it.split('"').next()).collect();
            assert_eq!(links, Vec::from_iter(expected), "{markdown}");
        }
    }

    #[test]
    fn a_table_has_a_head_and_aligned_columns() {
        let right = json!({"class": "right"});
        assert_eq!(
            tree("a|b\n-|-:\n1|2")[0][2],
            json!([
                ["tr", {}, [["th", {}, ["a"]], ["th", right, ["b"]]]],
                ["tr", {}, [["td", {}, ["1"]], ["td", right, ["2"]]]],
            ])
        );
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let json = tree(&format!("{} deep", ">".repeat(50_000))).to_string();
        assert_eq!(json.matches("blockquote").count(), MAX_DEPTH);
        assert!(json.contains("\"deep\""));
    }
}
