//! Programs that two agents cannot share.

/// Parts of the names of programs that hold one agent's state: a browser, a shell or a train of
/// thought.
const STATEFUL: [&str; 12] = [
    "playwright",
    "puppeteer",
    "chrome-devtools",
    "firefox-devtools",
    "browsermcp",
    "browser-use",
    "browserbase",
    "stagehand",
    "selenium",
    "sequential-thinking",
    "desktop-commander",
    "serena",
];

/// Whether a command line starts a program that is known to hold one agent's state.
pub fn is_stateful(line: &str) -> bool {
    let line = line.to_lowercase();
    STATEFUL.iter().any(|name| line.contains(name))
}
