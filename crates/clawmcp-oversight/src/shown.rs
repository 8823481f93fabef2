//! Text for someone who decides by it.

use std::fmt::Write as _;

use clawmcp_config::redact::Redactor;
use clawmcp_pool::rpc::Json;

/// Secrets are looked for in this much more than is shown, so that a cut leaves no half of one.
const MARGIN_BYTES: usize = 16 * 1024;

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

/// A call's arguments as they were written, with secrets masked, in at most about `max_bytes`.
pub(crate) fn arguments(arguments: Option<&Json>, redactor: &Redactor, max_bytes: usize) -> String {
    let bytes = arguments.map_or(&b"{}"[..], |arguments| arguments.bytes());
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(max_bytes + MARGIN_BYTES)]);
    let shown = visible(&redactor.apply(&head).replace(['\n', '\r', '\t'], " "));
    if bytes.len() <= max_bytes + MARGIN_BYTES && shown.len() <= max_bytes {
        return shown;
    }
    let kept = max_bytes.min(shown.len().saturating_sub(if head.len() < bytes.len() {
        MARGIN_BYTES
    } else {
        0
    }));
    format!("{}… [cut: {} bytes in all]", &shown[..shown.floor_char_boundary(kept)], bytes.len())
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
        assert_eq!(show(json!(["é".repeat(50)]), 7), r#"["éé… [cut: 104 bytes in all]"#);
        assert!(show(json!(["x".repeat(100_000)]), 10).ends_with("[cut: 100004 bytes in all]"));
    }
}
