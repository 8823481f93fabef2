//! Prints a server's JSON with only its spacing changed.

use clawmcp_pool::rpc::Json;
use serde_json::value::RawValue;

use crate::output;

/// Deeper levels are not indented further, or the output would grow with the square of the depth.
const MAX_LEVELS: usize = 64;

pub(super) fn print(json: &Json) {
    RawValue::from_string(indented(&json.to_string())).iter().for_each(output::json);
}

fn indented(json: &str) -> String {
    let (mut text, mut depth) = (String::with_capacity(json.len()), 0_usize);
    let (mut is_in_string, mut is_escaped, mut previous) = (false, false, ' ');
    for c in json.chars() {
        if is_in_string {
            (is_in_string, is_escaped) = (is_escaped || c != '"', !is_escaped && c == '\\');
        } else if c.is_ascii_whitespace() {
            continue;
        } else {
            let (has_opened, closes) = (matches!(previous, '{' | '['), matches!(c, '}' | ']'));
            depth = (depth + usize::from(has_opened)).saturating_sub(usize::from(closes));
            if has_opened != closes || previous == ',' {
                text.push('\n');
                text.extend(std::iter::repeat_n("  ", depth.min(MAX_LEVELS)));
            } else if previous == ':' {
                text.push(' ');
            }
            (is_in_string, previous) = (c == '"', c);
        }
        text.push(c);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_laid_out_as_our_own_json_is() {
        let json = r#"{"a" : [1,{}, [ ],{"b":"\\\" ,:[ "}],"c":{"d":[[null]]}}"#;
        let value: serde_json::Value = serde_json::from_str(json).unwrap();
        assert_eq!(indented(json), format!("{value:#}"));
        assert_eq!(indented("[25000000000000000001]"), "[\n  25000000000000000001\n]");
    }
}
