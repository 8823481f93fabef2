use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::tokens::{Kind, tokens};
use super::{outline, parse, rewrite};
use crate::KeyPath;

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn an_edit_follows_the_style_around_it() {
    for (before, new, after) in [
        ("", json!({"a": 1}), "{\n  \"a\": 1\n}\n"),
        ("// mine", json!({"a": 1}), "// mine\n{\n  \"a\": 1\n}\n"),
        ("{a: 1}", json!({"a": 1, "b": [2]}), "{a: 1, \"b\": [2]}"),
        ("{a: 1, b: 2}", json!({"b": 2}), "{b: 2}"),
        ("{a: 1, b: 2}", json!({"a": 1}), "{a: 1}"),
        (
            "{\n\ta: 1 // one\n}",
            json!({"a": 1, "b": [2]}),
            "{\n\ta: 1, // one\n\t\"b\": [\n\t\t2\n\t]\n}",
        ),
        (
            "\u{feff}{\r\n  a: 1,\r\n}\r\n",
            json!({"a": 1, "b": 2}),
            "\u{feff}{\r\n  a: 1,\r\n  \"b\": 2,\r\n}\r\n",
        ),
        ("{\n  // one\n  a: 1,\n  b: 0x10\n}", json!({"b": 16}), "{\n  // one\n  b: 0x10\n}"),
        ("{a: ['x', /* why */ 'y']}", json!({"a": ["z", "y"]}), "{a: [\"z\", /* why */ 'y']}"),
        ("{a: 1, a: 2}", json!({"a": 3}), "{a: 1, a: 3}"),
        ("{a: 1, b: 0, a: 2}", json!({"b": 0}), "{b: 0}"),
    ] {
        assert_eq!(rewrite(before, &new).unwrap(), after);
    }
}

#[test]
fn a_list_of_another_length_keeps_its_comments_beside_their_items() {
    let list = "[\n  'a', // one\n  // two\n  'b'\n]";
    for (before, new, after) in [
        (list, json!(["a", "b", "c"]), "[\n  'a', // one\n  // two\n  'b',\n  \"c\"\n]"),
        (list, json!(["a", "c", "b"]), "[\n  'a', // one\n  \"c\",\n  // two\n  'b'\n]"),
        (list, json!(["c", "a", "b"]), "[\n  \"c\",\n  'a', // one\n  // two\n  'b'\n]"),
        (list, json!(["a"]), "[\n  'a' // one\n  // two\n]"),
        (list, json!(["b"]), "[\n  // one\n  // two\n  'b'\n]"),
        (list, json!([]), "[\n  // one\n  // two\n]"),
        ("[1, /* why */ 2]", json!([1, 3, 2, 4]), "[1, 3, /* why */ 2, 4]"),
        ("['a', 'b', 'c']", json!(["a", "c"]), "['a', 'c']"),
    ] {
        assert_eq!(rewrite(before, &new).unwrap(), after);
    }
}

#[test]
fn many_places_are_found_in_one_pass() {
    let members = |gap| (0..20_000).map(|n| format!("é{n:05}:1,")).collect::<Vec<_>>().join(gap);
    let paths: Vec<_> = (0..20_000).rev().map(|n| [format!("é{n:05}")]).collect();
    for (gap, last) in [("\r\n", (20_000, 1)), (" ", (1, 199_992))] {
        let text = format!("{{{}}}", members(gap));
        let places = super::Locator::new(&text).positions(paths.iter().map(|path| &path[..]));
        assert_eq!((places[0], places[19_999]), (last, (1, 2)));
    }
}

#[test]
fn an_error_has_a_place_and_quotes_nothing() {
    let error = parse("{\n  token: 'hunter2'\n  b: 1}").unwrap_err();
    assert_eq!((error.line, error.column), (3, 3));
    assert!(!error.to_string().contains("hunter2"));
    assert_eq!(
        parse(&"[".repeat(1_000_000)).unwrap_err().to_string(),
        "1:101: nested more than 100 levels deep"
    );
}

fn gap() -> impl Strategy<Value = String> {
    let pieces = [
        "",
        " ",
        "\t",
        "\n",
        "\r\n",
        "\n  ",
        "\u{a0}",
        "\u{2028}",
        "/* {,\" */",
        "/**/",
        "// } 'é \n",
        "//\r",
    ];
    prop::collection::vec(select(pieces.to_vec()), 0..3).prop_map(|pieces| pieces.concat())
}

fn listed(open: char, items: &[String], trailing_comma: bool, gap: &str, close: char) -> String {
    let comma = if trailing_comma && !items.is_empty() { "," } else { "" };
    format!("{open}{}{comma}{gap}{close}", items.join(","))
}

fn object_of(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let key =
        select(vec!["a", "'a'", "b", "\"c,\"", "$d", "true_x", "\\u0061", "ключ", "'//'", "\"\""]);
    let member = (gap(), key, gap(), gap(), value, gap())
        .prop_map(|(g1, key, g2, g3, value, g4)| format!("{g1}{key}{g2}:{g3}{value}{g4}"));
    (prop::collection::vec(member, 0..5), any::<bool>(), gap())
        .prop_map(|(members, comma, gap)| listed('{', &members, comma, &gap, '}'))
}

fn document() -> impl Strategy<Value = String> {
    let atom = select(vec![
        "1",
        "+.5",
        "0xFF",
        "5.",
        "NaN",
        "-Infinity",
        "null",
        "true",
        "'it\\'s'",
        "\"/* no */\"",
        "'a\\\nb'",
        "\"\\\\\"",
        "'日本'",
    ]);
    let value = atom.prop_map(str::to_owned).prop_recursive(3, 24, 4, |inner| {
        let item =
            (gap(), inner.clone(), gap()).prop_map(|(g1, value, g2)| format!("{g1}{value}{g2}"));
        let list = (prop::collection::vec(item, 0..3), any::<bool>(), gap())
            .prop_map(|(items, comma, gap)| listed('[', &items, comma, &gap, ']'));
        prop_oneof![1 => list, 3 => object_of(inner)]
    });
    (select(vec!["", "\u{feff}"]), gap(), object_of(value), gap())
        .prop_map(|(mark, g1, root, g2)| format!("{mark}{g1}{root}{g2}"))
}

/// The path of every member of every object, and of one new member in each.
fn places(value: &Value, at: &KeyPath, found: &mut Vec<KeyPath>) {
    let Some(members) = value.as_object() else { return };
    found.push(at.join("new"));
    for (key, member) in members {
        found.push(at.join(key));
        places(member, &at.join(key), found);
    }
}

fn edit(value: &mut Value, place: Index, new: Option<&Value>) -> KeyPath {
    let mut found = Vec::new();
    places(value, &KeyPath::default(), &mut found);
    let path = place.get(&found).clone();
    match new {
        Some(new) => path.set(value, new.clone()).unwrap(),
        None => drop(path.remove(value)),
    }
    path
}

fn new_value() -> impl Strategy<Value = Option<Value>> {
    prop::option::of(select(vec![
        json!(7),
        json!("a\"\n//"),
        json!({}),
        json!({"a": [1, {"b": null}]}),
    ]))
}

/// The tokens of `text`, comments included, apart from commas and the members at `path`. Then the
/// bytes before and after the object that holds those members.
fn outside(text: &str, path: &KeyPath) -> (Vec<String>, String, String) {
    let (key, parents) = path.steps().split_last().unwrap();
    let root = outline::read(text);
    let parent = parents.iter().fold(&root, |node, step| {
        &node.members.iter().rfind(|member| member.key == *step).unwrap().value
    });
    let edited: Vec<_> = parent
        .members
        .iter()
        .filter(|member| member.key == *key)
        .map(|member| member.start..member.value.span.end)
        .collect();
    let rest = tokens(text).filter(|token| {
        token.kind != Kind::Comma && !edited.iter().any(|span| span.contains(&token.span.start))
    });
    (
        rest.map(|token| text[token.span].to_owned()).collect(),
        text[..parent.span.start].to_owned(),
        text[parent.span.end..].to_owned(),
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_edit_leaves_the_rest_unchanged(text in document(), place: Index, new in new_value()) {
        let mut value = parse(&text).unwrap();
        let path = edit(&mut value, place, new.as_ref());
        let edited = rewrite(&text, &value).unwrap();
        prop_assert_eq!(json5::from_str::<Value>(&edited).unwrap(), value);
        prop_assert_eq!(outside(&edited, &path), outside(&text, &path));
    }

    #[test]
    fn a_list_keeps_every_comment(
        items in prop::collection::vec((gap(), 0..4, gap()), 0..6),
        comma: bool,
        end in gap(),
        new in prop::collection::vec(0..6, 0..8),
    ) {
        let items: Vec<_> = items.iter().map(|(g1, item, g2)| format!("{g1}{item}{g2}")).collect();
        let (text, new) = (listed('[', &items, comma, &end, ']'), json!(new));
        let comments = |text: &str| -> Vec<_> { super::comments(text).map(|span| text[span].to_owned()).collect() };
        let edited = rewrite(&text, &new).unwrap();
        prop_assert_eq!(&json5::from_str::<Value>(&edited).unwrap(), &new);
        prop_assert_eq!(comments(&edited), comments(&text));
        let strict = format!("{:#}", parse(&text).unwrap());
        prop_assert_eq!(rewrite(&strict, &new).unwrap(), format!("{new:#}"));
    }

    #[test]
    fn several_edits_at_once_read_back(text in document(), edits in prop::collection::vec((any::<Index>(), new_value()), 2..8)) {
        let mut value = parse(&text).unwrap();
        let strict = serde_json::to_string_pretty(&value).unwrap();
        for (place, new) in edits {
            edit(&mut value, place, new.as_ref());
        }
        prop_assert_eq!(&json5::from_str::<Value>(&rewrite(&text, &value).unwrap()).unwrap(), &value);
        prop_assert_eq!(serde_json::from_str::<Value>(&rewrite(&strict, &value).unwrap()).unwrap(), value);
    }

    #[test]
    fn a_cut_document_is_read_or_refused_with_a_place(text in document(), cut: Index) {
        let kept: String = text.chars().take(cut.index(text.chars().count())).collect();
        if let Err(error) = parse(&kept) {
            prop_assert!(error.line >= 1 && error.line <= kept.len() + 1);
        }
    }
}
