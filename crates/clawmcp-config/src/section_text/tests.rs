use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::document::tests::seeded;
use crate::{Environment, Paths, files};

const FILE: &str = r#"// top
{
  gateway: { auth: { token: "hunter2-gateway" } },
  mcp: {
    servers: {
      // the wiki
      docs: { url: "https://docs.example/mcp?token=hunter2-url", headers: { "X-Team": "hunter2-header" } },
      files: { command: 'files', args: ["--api-key", "hunter2-arg"] }, // local

      // old: { env: { API_TOKEN: "hunter2-comment" } },
      // old: { env: { API_TOKEN: "hunter2-another" } },
      /* run it with --password hunter2-block
         or try hunter2-arg */
    },
  }, // after
}
"#;

struct Home(Paths, Environment, #[expect(dead_code, reason = "removed on drop")] TempDir);

impl Home {
    fn with(text: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let environment = Environment::from_vars([("HOME", directory.path().to_str().unwrap())]);
        let paths = Paths::resolve(&environment, None).unwrap();
        files::write_private(paths.config_file(), text).unwrap();
        Self(paths, environment, directory)
    }

    fn shown(&self) -> SectionText {
        Config::load(&self.0, &self.1).unwrap().section_text().unwrap()
    }

    fn save(&self, text: &str, revision: &str) -> Result<String, ConfigError> {
        Config::edit(&self.0, &self.1, |draft| draft.set_section_text(text, revision))?;
        Ok(std::fs::read_to_string(self.0.config_file()).unwrap())
    }

    fn replace(&self, old: &str, new: &str) -> Result<String, ConfigError> {
        let shown = self.shown();
        assert!(shown.text.contains(old), "{}", shown.text);
        self.save(&shown.text.replacen(old, new, 1), &shown.revision)
    }
}

#[test]
fn shows_comments_and_no_secret() {
    let shown = Home::with(FILE).shown().text;
    assert!(shown.starts_with("{\n  servers: {\n    // the wiki\n"), "{shown}");
    assert!(!shown.contains("hunter2") && !shown.contains("gateway"), "{shown}");
}

#[test]
fn hides_secrets_in_a_section_of_the_wrong_shape() {
    for section in [
        r#"{server: {a: {env: {API_KEY: "hunter2"}, args: ["--token", "hunter2"]}}}"#,
        r#"{servers: [{command: "a --token hunter2"}]}"#,
        r#"{servers: {a: {env: {KEY: "hunter2"}, env: {}}}}"#,
        r#"[{url: "https://a.example/?key=hunter2"}]"#,
    ] {
        let shown = Home::with(&format!("{{mcp: {section}}}")).shown().text;
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn an_edit_changes_only_what_was_typed() {
    for file in [FILE.to_owned(), format!("\u{feff}{}", FILE.replace('\n', "\r\n"))] {
        for (old, new) in [
            ("// local", "// local"),
            ("// the wiki", "// our wiki"),
            ("command: 'files'", "/* off */ enabled: false, command: 'files'"),
            ("headers: {", "headers: { Accept: 'text/plain',"),
        ] {
            assert_eq!(Home::with(&file).replace(old, new).unwrap(), file.replace(old, new));
        }
    }
}

#[test]
fn refuses_what_would_lose_something() {
    for (old, new, cause) in [
        ("docs:", "wiki:", "matches no stored value"),
        ("\"--api-key\"", "\"-v\", \"--api-key\"", "matches no stored value"),
        ("docs:", "// docs:", "4:5: this comment would lose the secret"),
        ("'files'", "'files' 1", "5:31"),
        ("'files'", "7", "mcp.servers.files.command"),
    ] {
        let error = Home::with(FILE).replace(old, new).unwrap_err().to_string();
        assert!(error.contains(cause), "{new}: {error}");
    }
    let home = Home::with(FILE);
    assert!(home.save(" // nothing", &home.shown().revision).is_err());
}

#[test]
fn only_a_change_to_the_section_is_a_conflict() {
    for (old, new, is_stale) in
        [("hunter2-header", "rotated", true), ("the wiki", "wiki", true), ("// top", "", false)]
    {
        let home = Home::with(FILE);
        let shown = home.shown();
        files::replace(home.0.config_file(), FILE.replace(old, new)).unwrap();
        let saved = home.save(&shown.text, &shown.revision);
        assert_eq!(matches!(saved, Err(ConfigError::Stale)), is_stale, "{old}");
    }
}

#[test]
fn a_config_without_the_section_gains_it() {
    let saved = Home::with("// mine\n").replace("{}", "{a: {command: 'a'}} // first").unwrap();
    assert_eq!(
        saved,
        "// mine\n{\n  \"mcp\": {\n    \"servers\": {a: {command: 'a'}} // first\n  }\n}\n"
    );
}

#[test]
fn an_included_section_is_edited_by_value() {
    let home = Home::with("{mcp: {$include: 'mcp.json5'}}");
    let included = home.0.state_dir().join("mcp.json5");
    files::replace(&included, "{servers: {a: {command: 'a'}}} // kept").unwrap();
    assert!(!home.shown().has_comments);
    assert!(home.replace("{", "{ // new").unwrap_err().to_string().contains("in the file itself"));
    assert_eq!(home.replace(": \"a\"", ": \"b\"").unwrap(), "{mcp: {$include: 'mcp.json5'}}");
    let text = std::fs::read_to_string(included).unwrap();
    assert_eq!(text, "{servers: {a: {command: \"b\"}}} // kept");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..seeded() })]

    #[test]
    fn typing_never_reaches_beyond_the_section(
        at in any::<prop::sample::Index>(),
        typed in r#"(//|/\*|\*/|[ \n{}\[\],:'"\\é]|a:1|\}, x: \{){0,3}"#,
    ) {
        let home = Home::with(FILE);
        let SectionText { mut text, revision, .. } = home.shown();
        text.insert_str(at.index(text.len() + 1), &typed);
        let file = home.save(&text, &revision).unwrap_or_else(|_| std::fs::read_to_string(home.0.config_file()).unwrap());
        prop_assert!(file.starts_with(&FILE[..FILE.find("mcp:").unwrap()]) && file.ends_with(", // after\n}\n"), "{file}");
        let root = document::parse(&file).unwrap();
        prop_assert_eq!(root.as_object().unwrap().len(), 2);
        prop_assert!(!root.to_string().contains(SENTINEL));
    }
}

#[test]
fn a_wrapped_entry_is_shown_and_edited_as_the_real_server() {
    let home = Home::with(FILE);
    let wrapper = crate::Wrapper::new("/bin/clawmcp", []);
    let wrap = |draft: &mut Draft| Ok::<_, ConfigError>(draft.set_wrapper("docs", Some(&wrapper)));
    assert!(Config::edit(&home.0, &home.1, wrap).unwrap());
    let shown = home.shown().text;
    assert!(!shown.contains("hunter2") && !shown.contains("connect"), "{shown}");

    let text = home.replace("X-Team", "X-Other\": \"b\", \"X-Team").unwrap();
    let entry = &document::parse(&text).unwrap()["mcp"]["servers"]["docs"];
    assert_eq!(entry["command"], "/bin/clawmcp");
    let real = json!({"url": "https://docs.example/mcp?token=hunter2-url",
        "headers": {"X-Other": "b", "X-Team": "hunter2-header"}});
    assert_eq!(entry["clawmcp"]["server"], real);
    assert!(text.contains("// the wiki"), "{text}");
}
