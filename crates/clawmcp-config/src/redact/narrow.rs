//! Masking for text that someone decides by. Whoever wrote it must not be able to hide an
//! instruction or a command, so never more than one word goes.

use super::{MASK, Redactor, rules};

/// A shorter word after `password:` may as well be a command.
const SHORTEST_NAMED: usize = 6;
const SHORTEST_KEY_LINE: usize = 16;

/// Whether an argument of this name is a credential. A plain `key` is most often a map's.
pub fn is_secret_argument(name: &str) -> bool {
    name != "key" && rules::is_secret_name(name)
}

impl Redactor {
    /// `text` without the known secrets, and without the words that plainly are others.
    pub fn apply_narrowly(&self, text: &str) -> String {
        let text = self.apply_known(text);
        let is_in_word = |c: char| rules::is_token_character(c);
        let (mut masked, mut rest) = (String::new(), &*text);
        let (mut before, mut has_begun, mut is_in_key) = ("", false, false);
        while let Some(start) = rest.find(is_in_word) {
            let (gap, from) = rest.split_at(start);
            let is_key_line = is_in_key && !from.starts_with('-');
            let length = from.find(|c| !(is_in_word(c) || is_key_line && "+/=".contains(c)));
            let (word, after) = from.split_at(length.unwrap_or(from.len()));
            let joint = gap.trim_matches(['"', '\'', ' ']);
            let is_named = ([":", "="].contains(&joint) && is_secret_argument(before))
                || (gap == " " && ["Bearer", "Basic"].contains(&before));
            let is_in_url = gap == ":"
                && after.starts_with('@')
                && masked.strip_suffix(before).is_some_and(|it| it.ends_with("://"));
            let is_secret = rules::is_known_token(word)
                || (is_named
                    && word.len() >= SHORTEST_NAMED
                    && !["Bearer", "Basic"].contains(&word))
                || (is_key_line && word.len() >= SHORTEST_KEY_LINE)
                || is_in_url;
            masked.extend([gap, if is_secret { MASK } else { word }]);
            if word.starts_with("-----") {
                (has_begun, is_in_key) = (word.ends_with("BEGIN"), false);
            } else if word.ends_with("-----") {
                is_in_key = std::mem::take(&mut has_begun) && before == "PRIVATE";
            }
            (before, rest) = (word, after);
        }
        masked + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_all_around_them_stays() {
        let key =
            "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq/hkiG9w0+BAQ=\n-----END PRIVATE KEY-----";
        for (text, expected) in [
            ("read -p 'Password: ' p; rm -rf /data", "read -p 'Password: ' p; rm -rf /data"),
            ("export TOKEN=abcdef12\nrm -rf /data", "export TOKEN=***\nrm -rf /data"),
            ("echo token=x;rm${IFS}-rf${IFS}/data", "echo token=x;rm${IFS}-rf${IFS}/data"),
            ("a\nghp_0123456789abcdefABCDEF b", "a\n*** b"),
            ("\"password\": \"hunter2\", é", "\"password\": \"***\", é"),
            ("Authorization: Bearer abcdef123", "Authorization: Bearer ***"),
            ("psql postgres://me:pw@db/x", "psql postgres://me:***@db/x"),
            (key, "-----BEGIN PRIVATE KEY-----\n***\n-----END PRIVATE KEY-----"),
        ] {
            assert_eq!(Redactor::default().apply_narrowly(text), expected);
        }
        let after_others = format!("{}\n{key}\n{key}", key.replace("PRIVATE KEY", "CERTIFICATE"));
        assert_eq!(Redactor::default().apply_narrowly(&after_others).matches("***").count(), 2);
    }
}
