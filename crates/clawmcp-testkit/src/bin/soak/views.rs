//! Opens views of Apps, and abandons each at some point of its life.
//!
//! A view's lease runs for ten minutes, so the newest ones rightly stay in memory.

use clawmcp_testkit::apps::{self, Page};
use clawmcp_testkit::mcp::{Mock, StdioMock};
use clawmcp_testkit::{TestHome, eventually};
use serde_json::{Value, json};

use crate::Soak;
use crate::console::Console;
use crate::processes::Usage;
use crate::random::Random;

const VIEWS: usize = 1000;
/// Of a view's HTML, and of its arguments, which its result repeats twice.
const BYTES: usize = 128 * 1024;

/// Each gets a page of its own, which then hangs up.
const WAYS: [fn(&Console, &mut Page); 6] = [
    // Never shown.
    |_, page| drop(open(page, "s", "show")),
    // Shown, with its result.
    |_, page| {
        let app = show(page, "s", "show");
        let ready = json!({"method": "ui/notifications/initialized"});
        page.notify("relay", &json!({"mount": app["mount"], "message": ready}));
        while page.event("relay")["message"]["method"] != "ui/notifications/tool-result" {}
    },
    // While a call of its own is under way.
    |_, page| {
        let app = show(page, "s", "show");
        page.begin(&app, "tools/call", &json!({"name": "slow", "arguments": arguments()}));
        page.call(&app, "echo").unwrap();
    },
    // While the user is being asked.
    |_, page| {
        let app = show(page, "s", "show");
        page.begin(&app, "ui/open-link", &json!({"url": "https://example.org/"}));
        page.event("ask");
    },
    // While the call that opened it is under way, or waits for its turn.
    |_, page| drop(show(page, "stuck", "slow")),
    // Opened by a client of the hub.
    |console, _| {
        let result = console.hub().client().stateless(json!({})).try_call("s__show", arguments());
        assert!(result["content"][1]["text"].to_string().contains("Open app"));
    },
];

pub(crate) fn run(soak: &Soak) {
    let home = TestHome::new(&soak.clawmcp);
    let mock = StdioMock::new(&apps::script(&"x".repeat(BYTES), &Value::Null));
    let console = Console::start(&home, &json!({"s": mock.entry(), "stuck": mock.entry()}), &[]);
    let process = console.process();
    let mut watcher = console.page();
    watcher.apps();
    let idle = process.usage();
    drop(watcher);

    let (mut random, views) = (Random(soak.seed), soak.scaled(VIEWS));
    let abandon = |_| {
        WAYS[random.below(WAYS.len())](&console, &mut console.page());
        process.usage()
    };
    let samples: Vec<_> = (0..views).map(abandon).collect();
    println!("  {views} views of up to {} KiB, abandoned in {} ways", 4 * BYTES / 1024, WAYS.len());
    Usage::assert_level("the console", &samples);

    let after = eventually("the descriptors to return", || {
        Some(process.usage()).filter(|usage| usage.descriptors <= idle.descriptors)
    });
    println!("  before the first: {idle}; after the last: {after}");
    // Twice what the 32 views that are kept can hold.
    assert!(after.kibibytes < idle.kibibytes + 2 * 32 * 4 * BYTES / 1024, "memory did not return");
}

fn arguments() -> Value {
    json!({"text": "x".repeat(BYTES)})
}

fn open(page: &mut Page, server: &str, tool: &str) -> Value {
    let opening = json!({"server": server, "tool": tool, "arguments": arguments()});
    page.ask("open", &opening).unwrap()["id"].take()
}

fn show(page: &mut Page, server: &str, tool: &str) -> Value {
    let view = open(page, server, tool);
    page.ask("mount", &json!({"view": view})).unwrap()
}
