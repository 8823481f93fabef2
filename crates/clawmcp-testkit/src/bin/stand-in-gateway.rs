//! `stand-in-gateway CONVERSATIONS` prints its URL and token, and runs until its input ends.
//! Each line of that is a message of the owner in the first conversation.

use std::io::{self, Write};

use clawmcp_testkit::gateway::{Author, Gateway, TOKEN};
use serde_json::json;

fn main() -> io::Result<()> {
    let count = std::env::args().nth(1).and_then(|count| count.parse().ok());
    let gateway = Gateway::start();
    for chat in 0..count.unwrap_or(0_u32) {
        let route = json!({"channel": "telegram", "to": format!("telegram:{chat}")});
        gateway.add_session(&format!("agent:main:telegram:direct:{chat}"), route);
    }
    writeln!(io::stdout(), "{}", json!({"url": gateway.url(), "token": TOKEN}))?;
    for line in io::stdin().lines() {
        gateway.say("agent:main:telegram:direct:0", Author::Owner, &line?);
    }
    Ok(())
}
