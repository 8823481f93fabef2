//! `stand-in-catalog [SERVER.JSON...]` prints its URL, and runs until its input ends. Each line of
//! input is one more `server.json` to publish, and is answered with a line.

use std::io::{self, Write};
use std::{env, fs};

use clawmcp_testkit::catalog::CatalogMock;

fn main() -> io::Result<()> {
    let catalog = CatalogMock::start([]);
    for file in env::args_os().skip(1) {
        catalog.publish(serde_json::from_slice(&fs::read(file)?)?);
    }
    writeln!(io::stdout(), "{}", catalog.url())?;
    for line in io::stdin().lines() {
        catalog.publish(serde_json::from_str(&line?)?);
        writeln!(io::stdout(), "published")?;
    }
    Ok(())
}
