//! Lists, names, filters and generated tools.

use clawmcp_pool::{ErrorKind, Toolbox};
use clawmcp_testkit::mcp::{self, Mock, Script, StdioMock, Step, tool};
use serde_json::{Value, json};

use crate::support::{assert_fails, call, every_transport, options, pool, pool_of, tools, until};

fn names(toolbox: &Toolbox) -> Vec<&str> {
    toolbox.tools().map(clawmcp_pool::OfferedTool::name).collect()
}

fn page(name: &str, next: Option<&str>) -> [Step; 1] {
    [Step::Result(json!({"tools": [tool(name)], "nextCursor": next}))]
}

#[tokio::test]
async fn a_slow_list_has_the_ordinary_timeout() {
    let mock = StdioMock::new(&Script::with_tools(["a"]).on("tools/list", [Step::Sleep(3000)]));
    assert_eq!(tools(&pool(&mock.entry())).await, ["a"]);
}

#[tokio::test]
async fn an_odd_tool_costs_only_itself() {
    let mut script = Script::with_tools(["plain", "twice", "twice"]);
    script.tools.extend([
        json!({"name": "any", "inputSchema": {"anyOf": []}, "outputSchema": {"pattern": "(?P<id>a)"}}),
        json!({"name": "bare", "description": 7}),
        json!({"name": "nullable", "inputSchema": {"type": ["object", "null"]}}),
        json!({"name": "text", "inputSchema": "{}"}),
        json!({"name": "task", "execution": {"taskSupport": "required"}}),
        json!({"name": "app", "_meta": {"ui": {"visibility": ["app"]}}}),
        json!(42),
    ]);
    let mock = StdioMock::new(&script);
    let pool = pool(&mock.entry());
    let toolbox = pool.toolbox().await;
    assert_eq!(names(&toolbox), ["s__any", "s__bare", "s__nullable", "s__plain"]);
    assert!(toolbox.tools().all(|tool| tool.definition()["inputSchema"]["type"] == "object"));
    let catalog = pool.catalog("s").await.unwrap();
    assert_eq!(
        catalog.warnings(),
        [
            "`text` is left out: its inputSchema does not describe an object",
            "a tool without a name is left out"
        ]
    );
    assert_eq!(
        catalog.left_out(),
        [
            "`twice` is left out: the server lists it twice",
            "`task` is left out: it runs only as a task"
        ]
    );
    let task = catalog.tool("task").unwrap();
    assert!(task.runs_only_as_task() && task.is_visible_to_model() && !task.is_for_model());
}

#[tokio::test]
async fn a_tool_is_mended_where_its_meaning_is_clear() {
    let object = json!({"type": "object"});
    let list = json!({"type": "array", "items": {"$ref": "#"}});
    let cases = [
        (json!({"inputSchema": {"type": "object", "required": null}}), json!({})),
        (json!({"title": null, "icons": 1, "_meta": [], "outputSchema": null}), json!({})),
        (json!({"outputSchema": {"type": "object", "$ref": "#/$defs/Page"}}), json!({})),
        (
            json!({"outputSchema": {"$id": "Page", "type": "object"}}),
            json!({"outputSchema": object}),
        ),
        (json!({"outputSchema": list}), json!({"outputSchema": list})),
        (
            json!({"annotations": {"destructiveHint": "true", "readOnlyHint": "maybe"}}),
            json!({"annotations": {"destructiveHint": true}}),
        ),
        (
            json!({"inputSchema": {"properties": {"a": true, "b": "string"}, "required": "a"}}),
            json!({"inputSchema": {"type": "object", "properties": {"a": {}, "b": {"type": "string"}}, "required": ["a"]}}),
        ),
    ];
    let whole = |number: usize, part: &Value| {
        let mut tool = json!({"name": number.to_string(), "inputSchema": object});
        tool.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
        tool
    };
    let tools = cases.iter().enumerate().map(|(number, (odd, _))| whole(number, odd)).collect();
    let mock = StdioMock::new(&Script { tools, ..Script::default() });
    let catalog = pool(&mock.entry()).catalog("s").await.unwrap();
    for (number, (_, expected)) in cases.iter().enumerate() {
        assert_eq!(
            *catalog.tool(&number.to_string()).unwrap().definition(),
            whole(number, expected)
        );
    }
    assert_eq!(catalog.mended().len(), cases.len() - 1);
}

#[tokio::test]
async fn what_is_sound_keeps_its_bytes() {
    let schema =
        r#"{"type": "object", "properties": {"n": {"maximum": 1.0E2, "title": "\u00e9"}}}"#;
    let sound = format!(r#"{{ "name": "a", "inputSchema": {schema}, "outputSchema": {schema} }}"#);
    let odd = format!(r#"{{"name": "b", "title": null, "inputSchema": {schema}}}"#);
    let line = format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{{"tools":[{sound},{odd}]}}}}"#);
    let mock = StdioMock::new(&Script::default().on("tools/list", [Step::Line(line)]));
    let catalog = pool(&mock.entry()).catalog("s").await.unwrap();
    let listed: Vec<_> = catalog.tools().map(|tool| tool.json().to_string()).collect();
    assert_eq!(listed, [sound, format!(r#"{{"name":"b","inputSchema":{schema}}}"#)]);
}

#[tokio::test]
async fn pages_are_followed_until_a_cursor_repeats() {
    for (first, second, warnings) in [("", None, 0), ("", Some(""), 1), ("8", Some("8"), 1)] {
        let script = Script::default()
            .on("tools/list", page("a", Some(first)))
            .on(&format!("tools/list {first}"), page("b", second));
        let mock = StdioMock::new(&script);
        let pool = pool(&mock.entry());
        assert_eq!(tools(&pool).await, ["a", "b"]);
        assert_eq!(pool.catalog("s").await.unwrap().warnings().len(), warnings);
    }
}

#[tokio::test]
async fn lists_have_limits() {
    for (count, page_size, fits) in
        [(1000, 1, true), (1001, 1, false), (20_000, 8000, true), (20_001, 8000, false)]
    {
        let tools = (0..count).map(|number| json!({"name": format!("t{number}")})).collect();
        let mock =
            StdioMock::new(&Script { tools, page_size: Some(page_size), ..Script::default() });
        let listed = pool(&mock.entry()).catalog("s").await.map(|catalog| catalog.tools().len());
        if fits {
            assert_eq!(listed.unwrap(), count);
        } else {
            assert_fails(listed, ErrorKind::TooLarge, &["20000 tools, 1000 pages"]);
        }
    }
}

#[tokio::test]
async fn clashing_names_stay_distinct_and_call_the_original() {
    let long = ["1", "2"].map(|end| "x".repeat(90) + end);
    let mut originals = ["a-b", "a.b", &long[0], &long[1]];
    let expected = originals;
    for _ in 0..2 {
        let pool = pool(&mcp::entry(&originals));
        let toolbox = pool.toolbox().await;
        let cut = [format!("s__{}", "x".repeat(61)), format!("s__{}-2", "x".repeat(59))];
        assert_eq!(names(&toolbox), ["s__a-b", "s__a-b-2", &cut[0], &cut[1]]);
        for (tool, original) in toolbox.tools().zip(expected) {
            assert_eq!(
                tool.call(json!({}), None).await.unwrap()["structuredContent"]["tool"],
                original
            );
        }
        originals.reverse();
    }
}

#[tokio::test]
async fn a_hanging_server_holds_up_no_other() {
    let hanging = StdioMock::new(&Script::default().on("initialize", [Step::Hang]));
    let mut servers = json!({"hangs": hanging.entry_with(json!({"connectionTimeoutMs": 600_000}))});
    for name in ["a", "b", "c", "d", "e"] {
        servers[name] = mcp::entry(&["t"]);
    }
    let pool = pool_of(&servers, options());
    let finished = std::cell::Cell::new(0);
    let (toolbox, ()) =
        tokio::join!(pool.toolbox_with_progress(|_| finished.set(finished.get() + 1)), async {
            until("the other five", async || finished.get() == 5).await;
            pool.shutdown().await;
        });
    assert_eq!(names(&toolbox), ["a__t", "b__t", "c__t", "d__t", "e__t"]);
    assert!(toolbox.servers().all(|(name, catalog)| catalog.is_err() == (name == "hangs")));
}

#[tokio::test]
async fn callers_that_wait_for_a_list_share_its_failure() {
    let mock =
        StdioMock::new(&Script::default().on("tools/list", [Step::Error(1, "broken".into())]));
    let pool = pool(&mock.entry());
    for outcome in futures::future::join_all([(); 3].map(|()| pool.catalog("s"))).await {
        assert_fails(outcome, ErrorKind::Rpc, &["could not list its tools: broken"]);
    }
    assert_eq!(mock.messages("tools/list").len(), 1);
}

#[tokio::test]
async fn the_catalog_is_kept_until_it_changes() {
    for mock in every_transport(&Script::default().tool("grow", [Step::AddTool("new".into())])) {
        let pool = pool(&mock.entry());
        assert_eq!([tools(&pool).await, tools(&pool).await], [["grow"], ["grow"]]);
        call(&pool, "grow").await.unwrap();
        assert_eq!(tools(&pool).await, ["grow", "new"]);
        assert_eq!(mock.messages("tools/list").len(), 2);
    }
}

#[tokio::test]
async fn filters_cover_generated_tools_and_calls() {
    let mock = StdioMock::new(&Script::with_tools(["read", "write"]).prompt("p", "text"));
    for (filter, expected) in [
        (json!({ "exclude": ["write"]}), &["s__read", "s__prompts_list", "s__prompts_get"][..]),
        (
            json!({"include": ["read", "prompts_*"], "exclude": ["*_get"]}),
            &["s__read", "s__prompts_list"],
        ),
    ] {
        let pool = pool(&mock.entry_with(json!({"toolFilter": filter})));
        assert_eq!(names(&pool.toolbox().await), expected);
        assert_fails(call(&pool, "write").await, ErrorKind::NotFound, &["toolFilter"]);
    }
    assert_eq!(mock.messages("tools/call"), [] as [Value; 0]);
}

#[tokio::test]
async fn generated_tools_reach_resources_and_prompts() {
    let script = Script::with_tools(["prompts_get"])
        .resource("a:1", "one")
        .resource("a:2", "two")
        .prompt("p", "hello");
    let mock = StdioMock::new(&Script { page_size: Some(1), ..script });
    let pool = pool(&mock.entry());
    let toolbox = pool.toolbox().await;
    for (name, arguments, pointer, expected) in [
        ("s__resources_list", json!({}), "/resources/1/uri", "a:2"),
        ("s__resources_read", json!({"uri": "a:1"}), "/contents/0/text", "one"),
        ("s__prompts_list", json!({}), "/prompts/0/name", "p"),
        ("s__prompts_get-2", json!({"name": "p"}), "/messages/0/content/text", "hello"),
        ("s__prompts_get", json!({}), "/tool", "prompts_get"),
    ] {
        let result = toolbox.tool(name).unwrap().call(arguments, None).await.unwrap();
        assert_eq!(result["structuredContent"].pointer(pointer).unwrap(), expected);
    }
}
