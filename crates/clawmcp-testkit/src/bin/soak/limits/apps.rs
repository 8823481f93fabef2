//! What an App and its page may ask for.

use clawmcp_testkit::TestHome;
use clawmcp_testkit::apps::{self, Page};
use clawmcp_testkit::mcp::{Mock, Script, StdioMock};
use serde_json::{Value, json};

use super::{Case, MIB, assert_says, write_huge};
use crate::console::Console;

pub(super) const CASES: &[Case] = &[
    ("An App's HTML", |home| {
        Scene::with(home, &apps::script(&"x".repeat(60 * MIB), &Value::Null))
            .assert_not_shown("the limit is 2097152");
    }),
    ("An App's declared domains", |home| {
        let domains = json!({"connectDomains": vec!["https://example.org"; 100_000]});
        Scene::with(home, &apps::script("<p>", &domains)).assert_not_shown("list of domains");
    }),
    ("A view's arguments", |home| {
        let mut scene = Scene::new(home);
        let opening =
            json!({"server": "s", "tool": "show", "arguments": {"a": "x".repeat(7 * MIB)}});
        scene.page.ask("open", &opening).unwrap();
        while !scene.page.event("views").to_string().contains("larger than 6 MiB") {}
    }),
    ("Requests of a view", |home| {
        let mut scene = Scene::new(home);
        let page = &mut scene.page;
        let [calling, pinging, waiting] = [(); 3].map(|()| page.show("show"));
        (0..30).for_each(|_| _ = page.call(&calling, "echo").unwrap());
        assert_says(&page.call(&calling, "echo").unwrap_err(), "30 tool calls a minute");
        (0..120).for_each(|_| _ = ask(page, &pinging, "ping", &json!({})).unwrap());
        assert_says(&ask(page, &pinging, "ping", &json!({})).unwrap_err(), "120 requests a minute");
        (0..4).for_each(|_| _ = page.begin(&waiting, "tools/call", &json!({"name": "slow"})));
        assert_says(&page.call(&waiting, "echo").unwrap_err(), "4 requests at once");
    }),
    ("A message from an App", |home| {
        let mut scene = Scene::new(home);
        assert!(scene.page.is_hung_up_on(&"x".repeat(17 * MIB)));
        scene.console.page().show("show");
    }),
    ("An App's log", |home| {
        let mut scene = Scene::new(home);
        let app = scene.page.show("show");
        let log =
            json!({"method": "notifications/message", "params": {"data": "x".repeat(10_000)}});
        (0..5000).for_each(|_| {
            scene.page.notify("relay", &json!({"mount": app["mount"], "message": log}))
        });
        scene.page.call(&app, "echo").unwrap();
        let lines = scene.page.unclaimed.iter().filter(|sent| sent.to_string().contains("xxxx"));
        assert_eq!(lines.filter(|line| line.to_string().len() < 2200).count(), 120);
    }),
    ("A link that an App opens", |home| {
        let link = json!({"url": format!("https://example.org/{}", "x".repeat(MIB))});
        Scene::new(home).assert_refuses("ui/open-link", &link, "8 KiB");
    }),
    ("Views in memory that no page shows", |home| {
        let mut scene = Scene::new(home);
        let views = [(); 33].map(|()| scene.page.run("show"));
        let first = scene.page.ask("mount", &json!({"view": views[0]})).unwrap();
        assert_says(&scene.page.call(&first, "echo").unwrap_err(), "read-only");
    }),
    ("Remembered views", |home| {
        let mut scene = Scene::new(home);
        let views = [(); 65].map(|()| scene.page.run("show"));
        assert_says(&scene.page.ask("mount", &json!({"view": views[0]})).unwrap_err(), "is gone");
    }),
    ("On one Apps page", |home| {
        let mut scene = Scene::new(home);
        let view = json!({"view": scene.page.run("show")});
        (0..32).for_each(|_| _ = scene.page.ask("mount", &view).unwrap());
        assert_says(&scene.page.ask("mount", &view).unwrap_err(), "32 Apps at most");
    }),
    ("A workspace file", |home| {
        write_huge(home, "workspace/huge.txt");
        (0..6000).for_each(|number| _ = home.write(format!("workspace/{number}"), ""));
        let mut script = apps::script("<p>", &Value::Null);
        script.tools[0]["_meta"]["ui"]["entrypoints"] =
            json!([{"type": "file", "extensions": [".txt"]}]);
        let mut scene = Scene::with(home, &script);
        let opening = json!({"server": "s", "tool": "show", "file": "huge.txt"});
        assert_says(&scene.page.ask("open", &opening).unwrap_err(), "8 MiB");
        scene.page.notify("followFiles", &json!({"path": ""}));
        assert_eq!(scene.page.event("files")["isCut"], true);
    }),
    ("Files in one download", |home| {
        let file = json!({"type": "resource", "resource": {"uri": "a", "text": "a"}});
        let files = json!({"contents": vec![file; 17]});
        Scene::new(home).assert_refuses("ui/download-file", &files, "1 to 16 resources");
    }),
    ("Attachments", |home| {
        let mut scene = Scene::new(home);
        scene.assert_refuses("ui/update-model-context", &content(65, 1), "64 blocks");
        scene.assert_refuses("ui/update-model-context", &content(7, MIB), "6 MiB");
    }),
    ("An App's message", |home| {
        let mut scene = Scene::new(home);
        scene.assert_refuses("ui/message", &content(65, 1), "64 blocks");
        scene.assert_refuses("ui/message", &content(7, MIB), "6 MiB");
        let app = scene.page.show("show");
        let answers = [(); 11].map(|()| ask(&mut scene.page, &app, "ui/message", &content(0, 0)));
        assert_says(answers[10].as_ref().unwrap_err(), "10 messages a minute");
    }),
];

/// A page that shows a conversation, in a console with the one server `s`.
struct Scene {
    page: Page,
    console: Console,
    _server: StdioMock,
}

impl Scene {
    fn new(home: &TestHome) -> Self {
        Self::with(home, &apps::script("<p>", &Value::Null))
    }

    fn with(home: &TestHome, script: &Script) -> Self {
        let server = StdioMock::new(script);
        home.write("workspace/file", "");
        let console =
            Console::start(home, &json!({"s": server.entry()}), &["--workspace", "workspace"]);
        let mut page = console.page();
        page.notify("select", &json!({"conversation": "chat"}));
        Self { page, console, _server: server }
    }

    fn assert_not_shown(&mut self, cause: &str) {
        let view = self.page.run("show");
        assert_says(&self.page.ask("mount", &json!({"view": view})).unwrap_err(), cause);
    }

    fn assert_refuses(&mut self, method: &str, params: &Value, cause: &str) {
        let app = self.page.show("show");
        assert_says(&ask(&mut self.page, &app, method, params).unwrap_err(), cause);
    }
}

fn ask(page: &mut Page, app: &Value, method: &str, params: &Value) -> Result<Value, String> {
    let id = page.begin(app, method, params);
    page.answer(id)
}

fn content(blocks: usize, bytes: usize) -> Value {
    json!({"role": "user", "content": vec![json!({"type": "text", "text": "x".repeat(bytes)}); blocks]})
}
