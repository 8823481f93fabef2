use proptest::prelude::*;
use serde_json::json;

use super::MirroredParameters;
use super::event_parser::Parser;
use crate::rpc::Json;
use crate::seeded;

#[test]
fn mirrors_annotated_arguments() {
    let marked = |kind: &str, header: &str| json!({"type": kind, "x-mcp-header": header});
    let schema = json!({"properties": {"a": marked("string", "A"), "b": {"properties": {"c": marked("integer", "C")}}, "d": marked("boolean", "D")}});
    let headers = MirroredParameters::of(&schema)
        .unwrap()
        .headers(&Json::of(&json!({"a": "é", "b": {"c": 4}})));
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
}
