//! `find_tools` among many tools.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::client::Client;
use crate::home::Home;
use crate::programs::Programs;
use crate::row::Target::Ahead;
use crate::row::{Ours, Row};
use crate::sample::Sample;

const TOOLS: usize = 10_000;

pub(super) fn measure(programs: &Programs) -> Result<Vec<Row>> {
    let home = Home::with_servers(&programs.echo_servers(20, TOOLS / 20, 0))?;
    let (mut plain, _) = Client::start(&mut home.command(&programs.clawmcp, "hub"), TOOLS)?;
    let (mut searching, _) =
        Client::start(&mut home.command(&programs.clawmcp, "hub --search"), 3)?;
    // The worst case: every tool matches. The round that warms up builds the index.
    let query = json!({"query": "return the given text many times with echo7"});
    let [found, listed] = Sample::in_turn(51, || {
        let (result, seconds) = searching.call("find_tools", &query)?;
        ensure!(result["structuredContent"]["total"] == TOOLS, "find_tools gave {result}");
        Ok([seconds, plain.request("tools/list", &json!({}))?.1])
    })?;
    let found = Ours::time("`find_tools` among 10,000 tools", found);
    Ok(vec![found.beside("Listing them", &listed, Ahead(5.0))])
}
