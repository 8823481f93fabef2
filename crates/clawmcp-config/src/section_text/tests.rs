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
      //   "--secret",
      //   "hunter2-below",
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
            ("docs:", "wiki:"),
            ("docs.example/mcp?", "wiki.example/v2?page=1&"),
            ("\"--api-key\"", "\"-v\", \"--token\""),
        ] {
            assert_eq!(Home::with(&file).replace(old, new).unwrap(), file.replace(old, new));
        }
    }
}

#[test]
fn refuses_what_would_lose_something() {
    for (old, new, cause) in [
        ("docs: { url: \"https://docs", "wiki: { url: \"https://wiki", "matches no stored value"),
        ("\"--api-key\"", "\"--name\"", "would not stay hidden"),
        (
            "\"--api-key\"",
            "\"--api-key\", \"__OPENCLAW_REDACTED__\", \"--api-key\"",
            "matches no stored",
        ),
        ("files:", "docs:", "5:5: this key is on line 4 too"),
        ("command:", "args: [], command:", "this key is on line 5 too"),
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

/// The servers after `servers`, as shown, were replaced with `edited`, in which `#` is a marker.
fn edited(servers: &str, edited: &str) -> Result<Value, ConfigError> {
    let home = Home::with(&format!("{{mcp: {{servers: {{{servers}}}}}}}"));
    let text = format!("{{servers: {{{}}}}}", edited.replace('#', SENTINEL));
    let file = home.save(&text, &home.shown().revision)?;
    assert!(!file.contains(SENTINEL), "{file}");
    Ok(document::parse(&file).unwrap()["mcp"]["servers"].take())
}

#[test]
fn a_secret_stays_with_its_flag_and_its_server() {
    let flags = "a: {command: 'a', args: ['--token', 'T', '--password=P']}";
    let pair = "a: {command: 'a', env: {K: 'A'}}, b: {command: 'b', env: {K: 'B'}}";
    let twins =
        "a: {command: 'x', env: {K: 'A'}}, b: {command: 'x', env: {K: 'B'}, enabled: false}";
    for (before, typed, after) in [
        (
            flags,
            "a: {command: 'a', args: ['--password=#', '--token', '#']}",
            Some("a: {command: 'a', args: ['--password=P', '--token', 'T']}"),
        ),
        (
            flags,
            "a: {command: 'a', args: ['--password=#']}",
            Some("a: {command: 'a', args: ['--password=P']}"),
        ),
        (flags, "a: {command: 'a', args: ['--secret=#']}", None),
        (
            "a: {url: 'http://U:P@h/?key=K'}",
            "a: {url: 'https://#:#@host/?key=#'}",
            Some("a: {url: 'https://U:P@host/?key=K'}"),
        ),
        (pair, "b: {command: 'a', env: {K: '#'}}", Some("b: {command: 'a', env: {K: 'A'}}")),
        (
            pair,
            "b: {command: 'a', env: {K: '#'}}, a: {command: 'b', env: {K: '#'}}",
            Some("b: {command: 'a', env: {K: 'A'}}, a: {command: 'b', env: {K: 'B'}}"),
        ),
        (
            pair,
            "c: {command: 'a', env: {K: '#', N: 'n'}}",
            Some("c: {command: 'a', env: {K: 'A', N: 'n'}}"),
        ),
        (pair, "a: {command: 'a', env: {K: '#'}}, copy: {command: 'a', env: {K: '#'}}", None),
        (
            twins,
            "a: {command: 'x', env: {K: '#'}, enabled: false}, b: {command: 'x', env: {K: '#'}}",
            Some(
                "a: {command: 'x', env: {K: 'A'}, enabled: false}, b: {command: 'x', env: {K: 'B'}}",
            ),
        ),
        (twins, "c: {command: 'x', env: {K: '#'}, cwd: '/'}", None),
    ] {
        let after = after.map(|servers| document::parse(&format!("{{{servers}}}")).unwrap());
        assert_eq!(edited(before, typed).ok(), after, "{typed}");
    }
}

fn merged(base: &str, mine: &str, theirs: &str) -> Merge {
    let saved =
        SectionText { text: theirs.to_owned(), revision: String::new(), has_comments: true };
    saved.merge(base, mine).unwrap()
}

#[test]
fn changes_to_different_things_are_merged() {
    let base = "{servers: {a: {n: 1, /* one */ m: 1}, b: {/* two */ n: 1}}}";
    for (mine, theirs) in [
        (("n: 1,", "n: 2,"), ("m: 1", "m: 3")),
        (("n: 1,", "n: 2,"), ("one", "first")),
        (("one", "first"), (", b: {/* two */ n: 1}", "")),
        (("n: 1,", "n: 2,"), ("n: 1}}", "n: 1}, \"c\": {}}")),
    ] {
        let change = |text: &str, (old, new)| text.replace::<&str>(old, new);
        let Merge::Clean(text) = merged(base, &change(base, mine), &change(base, theirs)) else {
            panic!("{mine:?} conflicts with {theirs:?}")
        };
        let expected = change(&change(base, mine), theirs);
        assert_eq!(
            text.replace(" /* two */", "").replace("/* two */ ", ""),
            expected.replace("/* two */ ", "")
        );
    }
}

#[test]
fn a_conflict_names_its_place_and_keeps_all_other_changes() {
    let section = |servers: &str| format!("{{servers: {{{servers}}}}}");
    for (mine, theirs, place, with_mine, with_theirs) in [
        (
            "a: {n: 2}, m: 1",
            "a: {n: 3}, t: 1",
            "servers.a.n",
            "a: {n: 2}, m: 1, t: 1",
            "a: {n: 3}, m: 1, t: 1",
        ),
        ("a: {n: 2}", "", "servers.a", "a: {n: 2}", ""),
        ("b: {url: 'u'}", "b: {cwd: 'c'}", "servers.b", "b: {url: 'u'}", "b: {cwd: 'c'}"),
        ("/* m */ a: {n: 2}", "/* t */ a: {n: 1}", "comments", "a: {n: 2}", "a: {n: 2}"),
    ] {
        let Merge::Conflict(conflict) =
            merged(&section("a: {n: 1}"), &section(mine), &section(theirs))
        else {
            panic!("{mine} was merged with {theirs}")
        };
        let conflict = json!(conflict);
        assert_eq!(
            (&conflict["differences"][0]["place"], conflict["differences"].get(1)),
            (&json!(place), None)
        );
        for (key, expected) in [("withMine", with_mine), ("withTheirs", with_theirs)] {
            assert_eq!(
                document::parse(conflict[key].as_str().unwrap()),
                document::parse(&section(expected))
            );
        }
    }
}

#[test]
fn a_secret_that_was_just_saved_can_be_typed_on() {
    let section = |key: &str| format!("{{servers: {{a: {{env: {{K: '{key}'}}}}}}}}");
    let merge = merged(&section("hun"), &section("hunter2"), &section(SENTINEL));
    assert!(matches!(merge, Merge::Clean(text) if text == section("hunter2")));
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
    fn a_merge_keeps_each_change_or_reports_it(
        values in prop::array::uniform4(prop::array::uniform3(prop::option::of(0..3_u8))),
    ) {
        let text = |side: usize| {
            let members = values.iter().enumerate().filter_map(|(key, it)| Some(format!("k{key}: {}", it[side]?)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        };
        let clashes = values.iter().any(|[base, mine, theirs]| mine != base && theirs != base && mine != theirs);
        match merged(&text(0), &text(1), &text(2)) {
            Merge::Conflict(_) => prop_assert!(clashes),
            Merge::Clean(text) => {
                prop_assert!(!clashes);
                let section = document::parse(&text).unwrap();
                for (key, [base, mine, theirs]) in values.iter().enumerate() {
                    prop_assert_eq!(&section[format!("k{key}")], &json!(if mine == base { theirs } else { mine }));
                }
            }
        }
    }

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

    let renamed = document::parse(&home.replace("docs:", "wiki:").unwrap()).unwrap();
    let entry = &renamed["mcp"]["servers"]["wiki"];
    assert_eq!((&entry["command"], &entry["clawmcp"]["server"]), (&json!("/bin/clawmcp"), &real));
    assert!(entry["args"].as_array().unwrap().contains(&json!("wiki")), "{entry}");
}
