use std::borrow::Cow;

/// Replaces half of an emoji, which is what JavaScript leaves when it cuts a string, with U+FFFD.
/// `serde_json` refuses a whole text over one.
pub fn mend_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(json);
    let mut escape_end = 0;
    for (at, _) in json.match_indices('\\') {
        if at < escape_end {
            continue;
        }
        escape_end = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => escape_end = at + 12,
            (Some(0xD800..0xE000), _) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}
