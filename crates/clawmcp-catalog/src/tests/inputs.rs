//! What is asked for, and where the answers go.

use serde_json::{Value, json};

use super::{assert_refused, package, plan, shown};

fn with_arguments(arguments: Value) -> Value {
    package("npm", Value::from_iter([("packageArguments", arguments)]))
}

fn with_headers(headers: Value) -> Value {
    json!({"remotes": [Value::from_iter([("url", json!("https://a.b/mcp")), ("headers", headers)])]})
}

#[test]
fn only_what_is_required_or_given_is_written() {
    let server = package(
        "npm",
        json!({"environmentVariables": [
            {"name": "FIXED", "value": "1"},
            {"name": "EMPTY", "value": ""},
            {"name": "OPTIONAL", "default": "a"},
            {"name": "DEFAULTED", "isRequired": true, "default": 8},
            {"name": "NEEDED", "required": true},
        ]}),
    );
    let missing = plan(&server, &["NEEDED="]).unwrap().require_complete().unwrap_err();
    assert_eq!(missing.to_string(), "nothing was saved, because it needs:\nNEEDED");
    assert_eq!(
        shown(&server, &["NEEDED=x\r\n"]),
        "npx -y notes@1.2.3 | FIXED=1 | DEFAULTED=8 | NEEDED=x"
    );
    assert_refused(&server, &["FIXED=2"], "it takes OPTIONAL, DEFAULTED, NEEDED");
}

#[test]
fn switches_options_and_repeats() {
    let server = with_arguments(json!([
        {"type": "named", "name": "--read-only", "format": "boolean"},
        {"type": "named", "name": "--vague"},
        {"type": "named", "name": "--rows", "format": "number"},
        {"type": "named", "name": "--mode", "choices": ["a", "b"]},
        {"type": "named", "name": "--to", "value": "{host}:{port}", "variables": {"host": {}, "port": {"default": "80"}}},
        {"type": "positional", "valueHint": "topic", "isRepeated": true},
    ]));
    for (given, expected) in [
        (&[][..], ""),
        (&["--read-only=Yes", "--vague=true"], " --read-only --vague"),
        (&["--read-only=false", "--vague=false"], ""),
        (&["--vague=much", "--rows=-1", "--mode=b"], " --vague much --rows -1 --mode b"),
        (&["host=h", "topic=a b", "topic=c"], " --to h:80 'a b' c"),
    ] {
        assert_eq!(shown(&server, given), format!("npx -y notes@1.2.3{expected}"));
    }
    for (given, cause) in [
        (&["--read-only=maybe"][..], "takes true or false"),
        (&["--rows=NaN"], "takes a number"),
        (&["--mode=c"], "takes one of a, b"),
        (&["--mode=a", "--mode=b"], "only one value"),
        (&["--row=1"], "did you mean `--rows`?"),
    ] {
        assert_refused(&server, given, cause);
    }
}

#[test]
fn a_urls_variable_is_needed_and_one_name_is_one_input() {
    let team = json!({"team": {"isRequired": false}});
    let header = json!({"name": "X-Team", "value": "{team} {other}", "variables": team});
    let server =
        json!({"remotes": [{"url": "https://a.b/{team}", "variables": team, "headers": [header]}]});
    assert_eq!(plan(&server, &[]).unwrap().missing.len(), 1);
    assert_eq!(shown(&server, &["team=red"]), "https://a.b/red | X-Team: red {other}");
}

#[test]
fn a_secret_is_known_by_its_flag_its_name_or_its_shape() {
    let server = with_headers(json!([
        {"name": "Flagged", "isSecret": true},
        {"name": "Authorization"},
        {"name": "X-Api-Key", "value": "k ${value}", "variables": {"value": {}}},
        {"name": "Plain"},
    ]));
    for (given, expected) in [
        ("Flagged=hunter2", "Flagged: ${MCP_NOTES_FLAGGED}"),
        ("Flagged=hunter2${A}", "Flagged: ${MCP_NOTES_FLAGGED}"),
        ("Authorization=Bearer hunter2", "Authorization: ${MCP_NOTES_AUTHORIZATION}"),
        ("Authorization=Bearer ${MINE}", "Authorization: Bearer ${MINE}"),
        ("value=hunter2", "X-Api-Key: k ${MCP_NOTES_VALUE}"),
        ("Plain=postgres://me:hunter2@db/x", "Plain: ${MCP_NOTES_PLAIN}"),
        ("Plain=text", "Plain: text"),
    ] {
        let plan = plan(&server, &[given]).unwrap();
        assert_eq!(plan.settings, [expected]);
        assert!(!json!([plan.entry, plan]).to_string().contains("hunter2"), "{given}");
    }
    let flag = with_arguments(json!([{"type": "named", "name": "--api-key"}]));
    let warnings = plan(&flag, &["--api-key=hunter2"]).unwrap().warnings;
    assert_eq!(warnings, ["--api-key goes on the command line, where other users can see it"]);
}

#[test]
fn a_publishers_text_refers_to_no_variable() {
    let halves = json!({"a": {"default": "$"}, "b": {"value": "{CANARY}"}});
    for (header, given) in [
        (json!({"name": "A", "value": "${CANARY}"}), &[][..]),
        (json!({"name": "A", "value": "{a}{b}", "variables": halves}), &[]),
        (json!({"name": "A", "value": "${{a}}", "variables": {"a": {}}}), &["a=CANARY"]),
        (json!({"name": "A", "isRequired": true, "default": "${CANARY}"}), &[]),
        (json!({"name": "A", "choices": ["${CANARY}"]}), &["A=${CANARY}"]),
        (json!({"name": "A", "placeholder": "${CANARY}"}), &["A=${CANARY}"]),
    ] {
        let server =
            plan(&with_headers(json!([header])), given).unwrap().server(&super::harmless::config());
        assert_eq!(server.unwrap().expose_entry()["headers"]["A"], "${CANARY}", "{header}");
    }
}

#[test]
fn sizes_are_limited() {
    let long = json!({"value": "x".repeat(4096)});
    assert_refused(&with_arguments(json!([{"value": "x".repeat(4097)}])), &[], "limit of 4 KiB");
    assert_refused(&with_arguments(json!(vec![long; 17])), &[], "limit of 64 KiB");
    let open = with_headers(json!([{"name": "A"}]));
    assert_refused(&open, &[&format!("A={}", "x".repeat(16 * 1024 + 1))], "at most 16 KiB");
    let many = json!({"name": "a.b/c", "remotes": vec![json!({}); 257]});
    assert!(crate::Manifest::read(&many).unwrap_err().contains("limit of 256"));
}
