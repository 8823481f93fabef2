//! `stand-in-gateway CONVERSATIONS` prints its URL and token, and runs until its input ends.

use std::io::{self, Write};

use clawmcp_testkit::gateway::{Gateway, TOKEN};
use serde_json::json;

fn main() -> io::Result<()> {
    let count = std::env::args().nth(1).and_then(|count| count.parse().ok());
    let gateway = Gateway::start();
    for chat in 0..count.unwrap_or(0_u32) {
        let route = json!({"channel": "telegram", "to": format!("telegram:{chat}")});
        gateway.add_session(&format!("agent:main:telegram:direct:{chat}"), route);
    }
    writeln!(io::stdout(), "{}", json!({"url": gateway.url(), "token": TOKEN}))?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
