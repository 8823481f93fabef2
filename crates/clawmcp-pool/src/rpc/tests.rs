use bytes::Bytes;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Json, Line, Lines, Message, Unreadable, queue};

fn read(text: impl AsRef<[u8]>) -> Result<Vec<Message>, Unreadable> {
    Message::read(&Bytes::copy_from_slice(text.as_ref()))
}

fn result_in(text: impl AsRef<[u8]>) -> Json {
    match read(text).unwrap().remove(0) {
        Message::Response { id, outcome } if Message::number(&id) == Some(1) => outcome.unwrap(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn finds_the_message_in_a_line() {
    for (line, result) in [
        (&b"\xef\xbb\xbf{\"id\":1,\"result\":\"a\"}\r\n"[..], "a"),
        (b"Ready> {\"id\":1,\"result\":\"a\"}", "a"),
        (b"[{\"id\":\"1\",\"result\":\"a\"}]", "a"),
        (b"{\"id\":1.0,\"result\":\"caf\xe9\",\"error\":null}", "caf\u{fffd}"),
        (br#"{"id":1,"result":"\ud83e\udd9e \ud83e \\ud83e"}"#, "🦞 \u{fffd} \\ud83e"),
    ] {
        assert_eq!(result_in(line).value(), json!(result));
    }
    assert_eq!(result_in("{\"id\":1,\"result\":[1,\r\n2]}").to_string(), "[1,  2]");
}

#[test]
fn tells_a_broken_response_from_noise() {
    for (line, id) in [
        (r#"{"jsonrpc":"2.0","id":7,"result":{"mean":NaN}}"#, Some("7")),
        (r#"{"result":{"id":3,"mean":NaN},"jsonrpc":"2.0","id":7}"#, Some("7")),
        (r#"{"jsonrpc":"2.0","id":7,"result":{"text":"cut o"#, Some("7")),
        (r#"{"jsonrpc":"2.0","id":7}"#, Some("7")),
        (r#"{"result":{"text":"cut o"#, Some("null")),
        (r#"{"jsonrpc":"2.0","method":"notifications/message","params":NaN}"#, None),
        (r#"Sending: {"jsonrpc":"2.0","id":7,"result":…"#, None),
        (r#"{"level":"info","method":"GET","error":null}"#, None),
        (r#"{"id":"cache","result":"warm"}"#, None),
        ("Listening {", None),
        ("42", None),
        ("", None),
    ] {
        let unreadable = read(line).unwrap_err();
        let found = unreadable.is_response.then(|| unreadable.id.to_string());
        assert_eq!(found.as_deref(), id, "{line}");
    }
}

#[tokio::test]
async fn a_queue_counts_bytes_and_holds_one_of_a_kind() {
    let (sender, mut receiver) = queue::new();
    for _ in 0..2 {
        (0..1000).for_each(|_| sender.push_once(Json::EMPTY));
        assert!((2..100).contains(&sender.backlog()));
        let (taken, ()) = tokio::join!(receiver.next(), sender.drained_to(0));
        assert_eq!((taken, receiver.is_empty()), (Some(Json::EMPTY), true));
    }
}

fn nested_json() -> impl Strategy<Value = String> {
    const STRING: &str = r#""(a|é|\\"|\\\\|\\u0061|[{}\[\],: ]){0,3}""#;
    prop_oneof!["null|true|-?[1-9](\\.5e1)?", STRING].prop_recursive(3, 20, 4, |value| {
        let member = (STRING, "[ \t\n]?", value.clone())
            .prop_map(|(key, gap, it)| format!("{key}{gap}:{gap}{it}{gap}"));
        prop_oneof![
            prop::collection::vec(value, 0..4).prop_map(|items| format!("[{}]", items.join(", "))),
            prop::collection::vec(member, 0..4)
                .prop_map(|members| format!("{{{}}}", members.join(","))),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_result_keeps_its_escapes_and_can_be_read(text in r"(\\u[dD0][8c0]3e|\\\\|\\n|é|u){0,8}") {
        let written = format!(r#"{{"{text}": "{text}"}}"#);
        let result = result_in(format!(r#"{{"id":1,"result":{written}}}"#));
        prop_assert_eq!(result.to_string(), written);
        prop_assert!(result.value().is_object() && result.members().iter().count() == 1);
    }

    #[test]
    fn parts_are_found_where_a_parser_finds_them(text in nested_json(), cut in 0..200_usize) {
        let (json, value) = (Json::read(text.clone()).unwrap(), serde_json::from_str::<Value>(&text).unwrap());
        let items = json.items().map(|items| items.iter().map(Json::value).collect::<Vec<_>>());
        prop_assert_eq!(items.as_ref(), value.as_array());
        for (key, member) in value.as_object().into_iter().flatten() {
            prop_assert_eq!(&json.get(key).map(|it| it.value()).unwrap_or_default(), member);
        }
        if value.is_object() {
            prop_assert_eq!(json.members().to_json().value(), value);
        }
        // Broken text must not panic.
        let _ = read(&text.as_bytes()[..cut.min(text.len())]);
    }

    #[test]
    fn lines_are_whole_or_known_to_be_too_long(lines in prop::collection::vec("[a-z]{1,12}", 0..8)) {
        let input = lines.join("\n");
        let read = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let (mut reader, mut read) = (Lines::new(input.as_bytes(), 5), Vec::new());
            while let Some(line) = reader.next().await {
                read.push(match line {
                    Line::Whole(line) => (line.to_vec(), false),
                    Line::TooLong(head) => ([&head[..], &reader.skip_rest().await].concat(), true),
                });
            }
            read
        });
        let expected = lines.iter().map(|line| (line.clone().into_bytes(), line.len() > 5));
        prop_assert_eq!(read, expected.collect::<Vec<_>>());
    }
}
