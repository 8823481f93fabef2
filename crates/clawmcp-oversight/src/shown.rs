//! Text for someone who decides by it.

use std::fmt::Write as _;

use clawmcp_config::redact::{Redactor, is_secret_argument};
use clawmcp_pool::rpc::Json;

/// Secrets are looked for in this much more than is shown, so that a cut leaves no half of one.
const MARGIN_BYTES: usize = 16 * 1024;
const MAX_DEPTH: usize = 64;

/// [`visible`], with line ends escaped too.
pub fn visible_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// `text` with an escape, such as `\u200b`, for each character that is invisible or moves others.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // Debug formatting knows which characters print. These print as nothing.
        let is_blank = matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}');
        let prints = (' '..='~').contains(&c) || format!("a{c}").escape_debug().count() == 2;
        if c == '\n' || (prints && !is_blank) {
            shown.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        }
    }
    shown
}

/// A call's arguments in their own order and spelling of numbers, with secrets masked, in at most
/// about `max_bytes`.
pub(crate) fn arguments(arguments: Option<&Json>, redactor: &Redactor, max_bytes: usize) -> String {
    let arguments = &arguments.cloned().unwrap_or(Json::EMPTY);
    let mut page = Page { text: String::new(), redactor, max_bytes };
    let is_whole = page.write(arguments, false, 0).is_some();
    let shown = visible(&page.text);
    if is_whole && shown.len() <= max_bytes {
        return shown;
    }
    let (kept, all) = (&shown[..shown.floor_char_boundary(max_bytes)], arguments.bytes().len());
    format!("{kept}… [cut: {all} bytes in all]")
}

struct Page<'p> {
    text: String,
    redactor: &'p Redactor,
    max_bytes: usize,
}

impl Page<'_> {
    /// `None` if not all of it was written.
    fn write(&mut self, value: &Json, is_secret: bool, depth: usize) -> Option<()> {
        (self.text.len() <= self.max_bytes && depth <= MAX_DEPTH).then_some(())?;
        let comma = |place| if place == 0 { "" } else { "," };
        if value.is_object() {
            self.text.push('{');
            for (place, (key, member)) in value.members().iter().enumerate() {
                self.text.push_str(comma(place));
                self.write_text(key)?;
                self.text.push(':');
                self.write(member, is_secret || is_secret_argument(key), depth + 1)?;
            }
            self.text.push('}');
        } else if let Some(items) = value.items() {
            self.text.push('[');
            for (place, item) in items.iter().enumerate() {
                self.text.push_str(comma(place));
                self.write(item, is_secret, depth + 1)?;
            }
            self.text.push(']');
        } else if is_secret && !matches!(&value.bytes()[..], b"true" | b"false" | b"null") {
            self.text.push_str("\"***\"");
        } else if let Some(text) = value.text() {
            self.write_text(&text)?;
        } else {
            self.text.push_str(&value.to_string());
        }
        Some(())
    }

    fn write_text(&mut self, text: &str) -> Option<()> {
        let head = &text[..text.floor_char_boundary(self.max_bytes + MARGIN_BYTES)];
        let masked = Json::of(&self.redactor.apply_narrowly(head)).to_string();
        let is_whole = head.len() == text.len();
        let end = masked.len().saturating_sub(if is_whole { 0 } else { MARGIN_BYTES });
        self.text.push_str(&masked[..masked.floor_char_boundary(end)]);
        is_whole.then_some(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_cannot_be_seen_is_escaped() {
        let text = "é हिन्दी 漢 \"\\\n\u{200b}\u{202e}\u{1b}\u{e0041}\u{fe0f}\u{a0}";
        assert_eq!(
            visible(text),
            "é हिन्दी 漢 \"\\\n\\u200b\\u202e\\u001b\\udb40\\udc41\\ufe0f\\u00a0"
        );
    }

    #[test]
    fn secrets_are_masked_and_a_cut_is_marked() {
        let mut redactor = Redactor::default();
        redactor.add("the-servers-own-key");
        let show = |value, max| arguments(Some(&Json::of(&value)), &redactor, max);
        let secret = json!({"password": "hunter2hunter2", "note": "the-servers-own-key"});
        assert_eq!(show(secret, 100), r#"{"password":"***","note":"***"}"#);
        let nested =
            json!({"secret": {"pin": [1234], "on": true}, "cmd": "'Password: ' p; rm", "n": 1});
        assert_eq!(
            show(nested, 100),
            r#"{"secret":{"pin":["***"],"on":true},"cmd":"'Password: ' p; rm","n":1}"#
        );
        let twice = Json::read(r#"{"a": 1, "a": 12345678901234567890123.0}"#);
        assert_eq!(
            arguments(twice.as_ref(), &redactor, 100),
            r#"{"a":1,"a":12345678901234567890123.0}"#
        );
        assert_eq!(show(json!(["é".repeat(50)]), 7), r#"["éé… [cut: 104 bytes in all]"#);
        assert!(show(json!(["x".repeat(100_000)]), 10).ends_with("[cut: 100004 bytes in all]"));
    }
}
