//! What servers, Apps and models write.

use clawmcp_config::mend_surrogates;
use clawmcp_config::schema::AppTrust;
use clawmcp_pool::rpc::{Json, Message};
use serde_json::{Value, json};

use crate::challenge::Challenge;
use crate::event_parser::{Event, Parser};
use crate::{csp, envelope, markdown, verbatim};

/// Events do not depend on how a stream is cut, and mending leaves valid JSON as it is.
pub fn wire(input: &[u8]) {
    for message in Message::read(&input.to_vec().into()).unwrap_or_default() {
        if let Message::Response { id, outcome } = message {
            let forwarded = Message::response(&id, outcome);
            assert_eq!(Json::read(forwarded.bytes().clone()), Some(forwarded));
        }
    }
    if let (Some(whole), Some(cut)) = (events(input, input.len().max(1)), events(input, 1)) {
        assert_eq!(whole, cut);
    }
    let text = String::from_utf8_lossy(input);
    Challenge::parse(&text);
    let mended = mend_surrogates(&text);
    assert!(mended == text || serde_json::from_str::<Value>(&text).is_err());
}

fn events(stream: &[u8], chunk_size: usize) -> Option<Vec<Event>> {
    let mut parser = Parser::default();
    stream.chunks(chunk_size).try_for_each(|chunk| parser.feed(chunk)).ok()?;
    let ready = std::mem::take(&mut parser.ready);
    Some(ready.into_iter().chain(parser.finish()).collect())
}

/// Text stays text: in a security policy, in the chat, and on its way through the Gateway.
pub fn apps(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();
    let header = |declared| {
        csp::Policy::new(&declared, &AppTrust::default(), &[]).map(|policy| policy.header)
    };
    if let Ok(granted) = header(json!({"resourceDomains": [text]})) {
        let closed = header(json!({})).unwrap();
        for mark in [';', '\'', ',', '\n'] {
            assert_eq!(granted.matches(mark).count(), closed.matches(mark).count(), "{granted}");
        }
    }

    assert_links_are_harmless(&markdown::tree(&text));

    let blocks = vec![json!({"type": "text", "text": text})];
    let (sealed, _) = envelope::seal(&text, true, blocks.clone());
    let opened = envelope::open(&sealed);
    assert_eq!((&opened.text, opened.blocks), (&text, blocks));

    let (protected, changes) = verbatim::protect(&text, "slack");
    assert_eq!(protected.replace('\u{2060}', ""), text.replace('\u{2060}', ""));
    assert_eq!(changes.is_empty(), protected == text);
    assert!(!protected.to_ascii_lowercase().contains("media:"));
}

fn assert_links_are_harmless(node: &Value) {
    if let Some(link) = node["href"].as_str() {
        assert!(["http:", "https:", "mailto:"].iter().any(|it| link.starts_with(it)), "{link}");
    }
    node.as_array().into_iter().flatten().for_each(assert_links_are_harmless);
}
