//! Rewrites another client's references as ours. No secret is looked up.

use std::path::{MAIN_SEPARATOR_STR, Path};

use clawmcp_config::{Environment, escape_references as escape};

use crate::clients::{Client, Notes, variable_name};

/// What references mean in one entry.
pub(super) struct References<'r> {
    pub(super) client: Option<Client>,
    pub(super) home: &'r Path,
    pub(super) project: &'r Path,
    pub(super) environment: &'r Environment,
    pub(super) keeps_fallbacks: bool,
}

impl References<'_> {
    /// `field` names the text in notes.
    pub(super) fn translate(&self, text: &str, field: &str, notes: &mut Notes) -> String {
        let mut translated = String::new();
        let (mut done, mut at) = (0, 0);
        while let Some(next) = text[at..].chars().next() {
            let found = self.reference_at(&text[at..], field);
            match found.and_then(|(body, size)| Some((self.meaning(body, field, notes)?, size))) {
                Some((meaning, size)) => {
                    translated.extend([escape(&text[done..at]), meaning]);
                    at += size;
                    done = at;
                }
                None => at += next.len_utf8(),
            }
        }
        translated + &escape(&text[done..])
    }

    /// The inside and the length of a reference at the start of `text`.
    fn reference_at<'t>(&self, text: &'t str, field: &str) -> Option<(&'t str, usize)> {
        let between = |open: &str, close: char| {
            let inside = text.strip_prefix(open)?;
            // Stopping at the next opening keeps a text of many openings linear.
            let end = inside.find([close, '{']).filter(|end| inside[*end..].starts_with(close))?;
            Some((&inside[..end], open.len() + end + 1))
        };
        let after = |open: &str| {
            let rest = text.strip_prefix(open)?;
            let end = rest.find(|c| !is_name_character(c)).unwrap_or(rest.len());
            Some((&rest[..end], open.len() + end))
        };
        match self.client {
            Some(Client::Codex | Client::Zed | Client::ClaudeDesktop) => None,
            Some(Client::OpenCode) => between("{", '}')
                .filter(|(body, _)| body.starts_with("env:") || body.starts_with("file:")),
            Some(Client::Gemini) => between("${", '}').or_else(|| after("$")).or_else(|| {
                between("%", '%')
                    .filter(|_| crate::platform::HAS_PERCENT_VARIABLES && field.starts_with("env."))
            }),
            Some(Client::Mcporter) => between("${", '}').or_else(|| after("$env:")),
            _ => between("${", '}'),
        }
    }

    fn meaning(&self, body: &str, field: &str, notes: &mut Notes) -> Option<String> {
        let path = |path: &Path| Some(escape(&path.to_string_lossy()));
        let mut stand_in = |wish: &str, what: &str| {
            let name = variable_name(wish);
            notes.warn(format!("`{field}` {what}; it now reads the variable {name}"));
            Some(reference(&name))
        };
        match body {
            "userHome" => return path(self.home),
            "workspaceFolder" | "workspaceRoot" => return path(self.project),
            "workspaceFolderBasename" => return path(Path::new(self.project.file_name()?)),
            "pathSeparator" | "/" => return Some(MAIN_SEPARATOR_STR.to_owned()),
            _ => {}
        }
        let body = body.strip_prefix("env:").unwrap_or(body);
        let (name, default) = body.split_once(":-").map_or((body, None), |(a, b)| (a, Some(b)));
        match name.split_once(':') {
            Some(("input", id)) => stand_in(id, "was typed in at a prompt"),
            Some(("file", file)) => {
                let stem = Path::new(file).file_stem()?.to_string_lossy();
                stand_in(stem.trim_start_matches('.'), &format!("was read from {file}"))
            }
            Some((kind, _)) if kind.chars().all(is_name_character) => {
                notes.warn(format!("`{field}` has a `{kind}:` reference, which is now plain text"));
                None
            }
            _ if !is_name(name) => None,
            _ => match default {
                Some(default)
                    if self.keeps_fallbacks
                        && variable_name(name) == name
                        && !default.contains('$') =>
                {
                    Some(reference(&format!("{name}:-{default}")))
                }
                Some(default) if self.environment.var(name).is_none_or(str::is_empty) => {
                    notes.warn(format!("`{field}` now holds its default, since {name} is not set"));
                    Some(escape(default))
                }
                _ if variable_name(name) != name => {
                    stand_in(name, &format!("read {name}, but only upper-case names work here"))
                }
                Some(_) => {
                    notes.warn(format!("`{field}` no longer has a default for {name}"));
                    Some(reference(name))
                }
                None => Some(reference(name)),
            },
        }
    }

    /// A reference to a variable that the client gives by its bare name.
    pub(super) fn named(
        &self,
        name: &str,
        field: &str,
        notes: &mut Notes,
    ) -> Result<String, String> {
        let meaning = is_name(name).then(|| self.meaning(name, field, notes));
        meaning.flatten().ok_or_else(|| format!("`{field}` must be the name of a variable"))
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn reference(name: &str) -> String {
    format!("${{{name}}}")
}

#[cfg(test)]
mod tests {
    use clawmcp_config::Server;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn translate(client: Client, text: &str) -> (String, usize) {
        let environment = &Environment::from_vars([("SET", "secret")]);
        let (home, project) = (Path::new("/home"), Path::new("/app"));
        let mut notes = Notes::about("a");
        let references =
            References { client: Some(client), home, project, environment, keeps_fallbacks: false };
        (references.translate(text, "args", &mut notes), notes.list.len())
    }

    #[test]
    fn reads_each_syntax() {
        for (client, text, expected, notes) in [
            (Client::Claude, "a${SET}b $SET", "a${SET}b $SET", 0),
            (Client::Claude, "${SET:-x} ${UNSET:-http://y}", "${SET} http://y", 2),
            (Client::Claude, "${token}", "${TOKEN}", 1),
            (Client::Cursor, "${env:A}:${userHome}:${workspaceFolder}", "${A}:/home:/app", 0),
            (Client::VsCode, "${input:api-key}", "${API_KEY}", 1),
            (Client::VsCode, "${config:a.b}", "${config:a.b}", 1),
            (Client::Gemini, "$A/${B} $5 $", "${A}/${B} $5 $", 0),
            (Client::OpenCode, "{env:A} {\"a\":1} ${B}", "${A} {\"a\":1} $${B}", 0),
            (Client::OpenCode, "{file:~/.secrets/api.txt}", "${API}", 1),
            (Client::Mcporter, "Bearer $env:T", "Bearer ${T}", 0),
            (Client::Codex, "${HOME} ${a} ${A:-x}", "$${HOME} ${a} $${A:-x}", 0),
        ] {
            assert_eq!(translate(client, text), (expected.to_owned(), notes), "{client}: {text}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn plain_text_stays_plain(text in "(\\$|\\$\\{|\\{|\\}|A|a|1|é|env:|:-){0,10}") {
            for client in Client::ALL {
                translate(*client, &text);
            }
            let (translated, _) = translate(Client::Zed, &text);
            let entry = serde_json::json!({"command": "run", "args": [translated]});
            let server = Server::new("a", &entry, &Environment::from_vars([("A", "set")])).unwrap();
            prop_assert_eq!(&server.expose_entry()["args"][0], &text);
        }
    }
}
