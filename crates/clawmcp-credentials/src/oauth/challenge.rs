/// The parameters of a `WWW-Authenticate` header that matter to us.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Challenge {
    pub(crate) resource_metadata: Option<String>,
    pub(crate) scope: Option<String>,
    pub(crate) error: Option<String>,
}

impl Challenge {
    pub(crate) fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        let mut rest = header;
        while let Some((before, after)) = rest.split_once('=') {
            let name = before.trim_end().rsplit([' ', ',']).next().unwrap_or_default();
            let value;
            (value, rest) = split_value(after.trim_start());
            match name.to_ascii_lowercase().as_str() {
                "resource_metadata" => challenge.resource_metadata = Some(value),
                "scope" => challenge.scope = Some(value),
                "error" => challenge.error = Some(value),
                _ => {}
            }
        }
        challenge
    }
}

/// A token or a quoted string, and the text after it.
fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([',', ' ']).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let mut value = String::new();
    let mut characters = quoted.chars();
    while let Some(c) = characters.next().filter(|c| *c != '"') {
        value.extend(if c == '\\' { characters.next() } else { Some(c) });
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn quoted_text_is_never_taken_for_a_parameter(description in r#"(scope=x|[ ,="\\é]){0,8}"#) {
            let quoted = description.replace('\\', r"\\").replace('"', r#"\""#);
            let header = format!(r#"Basic realm=a, Bearer ERROR=insufficient_scope, scope = "a b",error_description="{quoted}", resource_metadata="https://h/?q=1""#);
            let expected = Challenge { resource_metadata: Some("https://h/?q=1".into()), scope: Some("a b".into()), error: Some("insufficient_scope".into()) };
            prop_assert_eq!(Challenge::parse(&header), expected);
        }
    }
}
