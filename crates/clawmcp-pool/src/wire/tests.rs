use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::event_parser::Parser;
use super::{MirroredParameters, message};

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn finds_the_message_in_a_line() {
    for (line, result) in [
        (&b"\xef\xbb\xbf{\"id\":1,\"result\":\"a\"}\r\n"[..], "a"),
        (b"Ready> {\"id\":1,\"result\":\"a\"}", "a"),
        (b"[{\"id\":1,\"result\":\"a\"}]", "a"),
        (b"{\"id\":1,\"result\":\"caf\xe9\"}", "caf\u{fffd}"),
        (br#"{"id":1,"result":"\ud83e\udd9e \ud83e \\ud83e"}"#, "🦞 \u{fffd} \\ud83e"),
    ] {
        assert_eq!(message::read(line), [json!({"id": 1, "result": result})]);
    }
    for noise in ["", "Listening {", "42", r#"{"level":"info","method":"GET","error":null}"#] {
        assert_eq!(message::read(noise.as_bytes()), [] as [Value; 0], "{noise}");
    }
}

#[test]
fn an_answer_that_is_too_deep_fails_its_request() {
    let line = format!(r#"{{"id":7,"result":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let messages = message::read(line.as_bytes());
    assert_eq!((&messages[0]["id"], &messages[0]["error"]["code"]), (&json!(7), &json!(-32700)));
}

#[test]
fn mirrors_annotated_arguments() {
    let marked = |kind: &str, header: &str| json!({"type": kind, "x-mcp-header": header});
    let schema = json!({"properties": {"a": marked("string", "A"), "b": {"properties": {"c": marked("integer", "C")}}, "d": marked("boolean", "D")}});
    let headers =
        MirroredParameters::of(&schema).unwrap().headers(&json!({"a": "é", "b": {"c": 4}}));
    assert_eq!(json!(headers), json!([["Mcp-Param-A", "=?base64?w6k=?="], ["Mcp-Param-C", "4"]]));
    for properties in [
        json!({"a": marked("number", "A")}),
        json!({"a": marked("string", "two words")}),
        json!({"a": marked("string", "A"), "b": marked("string", "a")}),
        json!({"a": {"items": marked("string", "A")}}),
    ] {
        assert!(
            MirroredParameters::of(&json!({"properties": properties})).is_err(),
            "{properties}"
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn events_do_not_depend_on_line_ends_or_chunks(
        events in prop::collection::vec(prop::collection::vec("[a-z:é{][a-z: ]{0,6}", 1..3), 0..5),
        newline in prop::sample::select(vec!["\n", "\r", "\r\n"]),
        chunk_size in 1..12_usize,
    ) {
        let mut stream = "\u{feff}id: 0\ndata:\n\n".to_owned();
        for lines in &events {
            stream.push_str(": keep-alive\nid: 1\nid: 2\nretry: soon\nunknown\n");
            stream.extend(lines.iter().map(|line| format!("data: {line}\n")).chain(["\n".to_owned()]));
        }
        let mut parser = Parser::default();
        for chunk in stream.replace('\n', newline).as_bytes().chunks(chunk_size) {
            parser.feed(chunk).unwrap();
        }
        let read: Vec<_> = parser.ready.iter().map(|event| String::from_utf8_lossy(&event.data)).collect();
        prop_assert_eq!(read, events.iter().map(|lines| lines.join("\n")).collect::<Vec<_>>());
        prop_assert_eq!(parser.resumption.last_id.as_deref(), Some(if events.is_empty() { "0" } else { "2" }));
    }

    #[test]
    fn any_escapes_in_an_answer_still_reach_its_request(text in r"(\\u[dD0][8c0]3e|\\\\|\\n|é|u){0,8}") {
        let messages = message::read(format!(r#"{{"id":1,"result":"{text}"}}"#).as_bytes());
        prop_assert!(messages[0]["result"].is_string());
    }
}
