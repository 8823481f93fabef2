//! `.env` files, read as OpenClaw reads them.
//!
//! The Rust dotenv crates expand `$` and refuse unquoted spaces. OpenClaw does neither, and one
//! file must give both programs the same secrets.

use std::io;

/// A file's text. Windows PowerShell writes UTF-16, with a byte-order mark.
pub(crate) fn decode(bytes: Vec<u8>) -> io::Result<String> {
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return Ok(crate::files::utf8(bytes)?.trim_start_matches('\u{feff}').to_owned()),
    };
    let units: Vec<_> = bytes[2..].as_chunks().0.iter().copied().map(unit).collect();
    Ok(String::from_utf16_lossy(&units))
}

/// The `NAME=value` pairs of a file. Other lines are skipped.
pub(crate) fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut pairs = Vec::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let line = first_line(rest);
        if let Some((name, _)) = line.split_once('=') {
            let value_start = name.len() + 1;
            let name = name.trim();
            let name = name.strip_prefix("export ").unwrap_or(name).trim_start();
            if !name.is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
            {
                let written = rest[value_start..].trim_start_matches([' ', '\t']);
                let (value, after) = value(written);
                pairs.push((name.to_owned(), value));
                rest = after;
            }
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next);
    }
    pairs
}

/// The value at the start of `text`, and the text after it. A quoted value may span lines, up to its
/// first quote without a backslash.
fn value(text: &str) -> (String, &str) {
    let unquoted = without_comment(first_line(text));
    let Some(quote) = text.chars().next().filter(|first| ['"', '\'', '`'].contains(first)) else {
        return (unquoted.to_owned(), text);
    };
    let inner = &text[1..];
    let is_plain = |at: &usize| !inner[..*at].ends_with('\\');
    let last = inner.match_indices(quote).map(|(at, _)| at).find(is_plain);
    let closes_line = |end: &usize| {
        let mut after = inner[end + 1..].chars().filter(|c| *c == '\n' || !c.is_whitespace());
        matches!(after.next(), None | Some('\n' | '#'))
    };
    let reach = last.map_or(inner, |last| &inner[..=last]);
    let (value, after) = match reach.rmatch_indices(quote).map(|(at, _)| at).find(closes_line) {
        Some(end) => (&inner[..end], &inner[end..]),
        None => (unquoted[1..].strip_suffix(quote).unwrap_or(unquoted), text),
    };
    let unescaped = || value.replace("\\n", "\n").replace("\\r", "\r");
    (if quote == '"' { unescaped() } else { value.to_owned() }, after)
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

fn without_comment(line: &str) -> &str {
    line.split_once('#').map_or(line, |(value, _)| value).trim()
}

/// Whether a project's `.env` may set `name`. Any directory can hold such a file, so it cannot set
/// the well-known variables that steer where credentials go or which programs run.
pub(crate) fn project_may_set(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let steers = ["PATH", "HOME", "USERPROFILE", "SHELL", "COMSPEC", "APPDATA", "LOCALAPPDATA"]
        .contains(&name.as_str())
        || ["OPENCLAW_", "CLAWMCP_", "XDG_", "SSL_"].iter().any(|prefix| name.starts_with(prefix))
        || ["_PROXY", "_API_HOST", "_BASE_URL", "_ENDPOINT", "_HOMESERVER", "_HOME", "_CONFIG_DIR"]
            .iter()
            .any(|suffix| name.ends_with(suffix));
    !steers && !crate::server::is_blocked_variable(&name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_values_as_openclaw_does() {
        for (text, expected) in [
            ("A=b", "b"),
            ("# note\r\nexport A = two words  # why\r\n", "two words"),
            ("A=pa$$word", "pa$$word"),
            ("A=\"x#y\\nz\" # note", "x#y\nz"),
            ("A='one\nB=two'", "one\nB=two"),
            ("A=\"open", "\"open"),
            ("junk\nA=", ""),
            (r#"A="a"b""#, r#"a"b"#),
            (r##"A="a\"#b""##, r##"a\"#b"##),
        ] {
            assert_eq!(parse(text), [("A".to_owned(), expected.to_owned())], "{text:?}");
        }
    }

    #[test]
    fn a_stray_quote_takes_no_other_line() {
        for first in ["\"one\";", "\"one"] {
            let pairs = parse(&format!("A={first}\nB=\"two\""));
            assert_eq!(pairs, [("A".into(), first.into()), ("B".into(), "two".into())]);
        }
    }

    #[test]
    fn a_file_full_of_open_quotes_is_read_line_by_line() {
        let pairs = parse(&format!("{}B='b'", "A=\"a\n".repeat(200_000)));
        assert_eq!((pairs.len(), &*pairs[199_999].1, &*pairs[200_000].1), (200_001, "\"a", "b"));
    }

    proptest! {
        #![proptest_config(crate::document::tests::seeded())]
        #[test]
        fn a_single_quoted_value_is_literal(value in "[^'\r]{0,20}", junk in "[^'\"`]{0,20}") {
            let pairs = parse(&format!("{junk}\nKEY='{value}'\n"));
            prop_assert_eq!(pairs.last(), Some(&("KEY".to_owned(), value)));
        }
    }
}
