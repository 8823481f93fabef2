//! Finds where the members or items of a JSON text begin and end. It checks nothing, which makes it
//! several times faster than a parser on text that one has accepted. Other text gives wrong places,
//! but never one outside it.

use std::ops::Range;

/// The items of a list, or the keys and values of an object in turn.
pub(super) struct Parts<'t> {
    text: &'t [u8],
    at: usize,
}

impl<'t> Parts<'t> {
    /// Empty unless `text` starts with `opening`.
    pub(super) fn of(text: &'t [u8], opening: u8) -> Self {
        Self { text, at: if text.first() == Some(&opening) { 1 } else { text.len() } }
    }

    fn skip_string(&mut self) {
        self.at += 1;
        while let Some(found) =
            self.text.get(self.at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
        {
            self.at += found + 1;
            if self.text[self.at - 1] == b'"' {
                return;
            }
            self.at += 1;
        }
        self.at = self.text.len();
    }
}

impl Iterator for Parts<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let is_between = |byte: u8| byte <= b' ' || byte == b',' || byte == b':';
        while is_between(*self.text.get(self.at)?) {
            self.at += 1;
        }
        let (start, mut depth) = (self.at, 0_usize);
        while let Some(&byte) = self.text.get(self.at) {
            match byte {
                b'"' => {
                    self.skip_string();
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth > 0 => depth -= 1,
                b'}' | b']' => break,
                _ if depth == 0 && is_between(byte) => break,
                _ => {}
            }
            self.at += 1;
        }
        (self.at > start).then_some(start..self.at)
    }
}
