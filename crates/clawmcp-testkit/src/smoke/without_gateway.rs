//! The rest of the smoke test: what an installed program does with a server of its own.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;

use serde_json::json;
use url::Url;

use crate::http::{Endpoint, crawl, free_port};
use crate::{Running, TestHome, mcp, pluck};

const TOKEN: &str = "smoke-token-0123456789";

/// Probes a stdio server, calls it through the hub, and loads the console's pages. Panics at the
/// first thing that is wrong.
#[expect(clippy::print_stdout, reason = "this is the test's report")]
pub fn run_without_gateway(clawmcp: &Path) {
    let home = TestHome::new(clawmcp);
    // Nothing answers there, and the user's own Gateway is left alone.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = json!({
        "gateway": {"port": silent.local_addr().unwrap().port()},
        "mcp": {"apps": {"enabled": true, "sandboxPort": free_port()}, "servers": {"mock": mcp::entry(&["echo"])}},
    });
    home.write_config(config.to_string());
    home.write("token", TOKEN);
    for (name, check) in [("probe", probe as fn(&TestHome)), ("hub", hub), ("console", console)] {
        check(&home);
        println!("ok: {name}");
    }
}

fn probe(home: &TestHome) {
    assert_eq!(home.run(&["probe", "--json"]).success().json()["tools"], json!(["mock__echo"]));
}

fn hub(home: &TestHome) {
    let mut client = home.client(&["hub"]);
    let tools = client.request("tools/list", json!({}))["tools"].take();
    assert_eq!(pluck(&tools, "/name"), json!(["mock__echo"]));
    let result = client.try_call("mock__echo", json!({"word": "🦞"}));
    assert_eq!(result["structuredContent"]["arguments"], json!({"word": "🦞"}), "{result}");
    let (status, log) = client.finish();
    assert!(status.success(), "at the end of its input, the hub ended with {status}\n{log}");
}

/// Fetches each page, and all the scripts, styles and images that it leads to.
fn console(home: &TestHome) {
    let args = ["console", "--no-open", "--port", "0", "--token-file", "token"];
    let mut console = Running::start(home, &args);
    let mut output = BufReader::new(console.0.stdout.take().unwrap()).lines();
    let link = Url::parse(&output.next().expect("the console's link").unwrap()).unwrap();

    let fetched = crawl(&["/settings/mcp", "/apps"], |path| {
        let endpoint = Endpoint::new(link.join(path).unwrap().as_str());
        endpoint.with("authorization", &format!("Bearer {TOKEN}"))
    });
    for asset in ["/assets/console.css", "/assets/dom.js", "/assets/apps/frame.js"] {
        assert!(fetched.contains(asset), "no page leads to {asset}: {fetched:?}");
    }
}
