//! The `clawmcp` command.

fn main() {}
