//! Starts a PostgreSQL server, prints its URL, and stops it when standard input ends.
//!
//! Its arguments are lines for the server's settings.
#![expect(clippy::print_stdout, reason = "the URL is its result")]

use std::io;

use clawmcp_testkit::postgres::Postgres;

fn main() -> io::Result<()> {
    let (postgres, settings) = (Postgres::start(), std::env::args().skip(1).collect::<Vec<_>>());
    if !settings.is_empty() {
        postgres.configure(&settings.join("\n"));
        postgres.crash();
        postgres.resume();
    }
    println!("{}", postgres.url());
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
