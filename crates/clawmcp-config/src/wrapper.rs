//! An entry that has OpenClaw start `clawmcp connect`, with the real server under `clawmcp.server`.
//!
//! Everything above this crate sees and edits the real server. What both programs read, such as
//! `enabled` and `toolFilter`, stays in its usual place, so either of them can change it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::server::is_blocked_variable;
use crate::variables_in;

/// How the real server is reached.
const MOVED: [&str; 12] = [
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "transport",
    "headers",
    "auth",
    "oauth",
    "sslVerify",
    "clientCert",
    "clientKey",
];
/// Flags of `connect` whose value may well be the same as the server's name.
const TAKE_A_VALUE: [&str; 3] = ["--client", "--agent", "--profile"];
const TIMEOUT: &str = "requestTimeoutMs";
/// Both programs' default. OpenClaw waits only 1.5 s for a list of tools unless it is stated.
const DEFAULT_TIMEOUT: u32 = 60_000;

/// How OpenClaw starts `clawmcp connect`.
#[derive(Debug, Clone)]
pub struct Wrapper {
    command: Value,
    env: Map<String, Value>,
    client_name: Option<String>,
    /// The words before and after the server's name, if it was read from an entry.
    around_name: Option<(Vec<Value>, Vec<Value>)>,
}

impl Wrapper {
    /// `env` is what `program` needs besides the variables that the server refers to.
    pub fn new(program: &str, env: impl IntoIterator<Item = (String, String)>) -> Self {
        let env = env.into_iter().map(|(name, value)| (name, value.into())).collect();
        Self { command: program.into(), env, client_name: None, around_name: None }
    }

    /// With this `--client`.
    #[must_use]
    pub fn calling_as(self, client_name: Option<String>) -> Self {
        Self { client_name, around_name: None, ..self }
    }

    /// Its `--client`.
    pub fn client_name(&self) -> Option<&str> {
        self.client_name.as_deref()
    }

    /// The wrapper of an entry as it is stored, if it has one.
    pub(crate) fn of(name: &str, stored: &Value) -> Option<Self> {
        let server = server_in(stored)?;
        let mut env = stored["env"].as_object().cloned().unwrap_or_default();
        for (name, reference) in references(server) {
            if env.get(&name) == Some(&reference) {
                env.shift_remove(&name);
            }
        }
        let args = stored["args"].as_array()?;
        let flag = args.windows(2).find(|pair| pair[0] == "--client");
        let client_name = flag.and_then(|pair| pair[1].as_str()).map(str::to_owned);
        let connect = args.iter().position(|word| word == "connect")?;
        let is_name = |at: &usize| {
            args[*at] == name && !TAKE_A_VALUE.iter().any(|flag| args[at - 1] == *flag)
        };
        let around_name = (connect + 1..args.len()).find(is_name);
        let around_name = around_name.map(|at| (args[..at].to_vec(), args[at + 1..].to_vec()));
        Some(Self { command: stored["command"].clone(), env, client_name, around_name })
    }

    /// What to store for `real`, which has the current spellings.
    pub fn wrap(&self, name: &str, real: &Value) -> Value {
        // Only OpenClaw knows who is asking, and an entry with nothing to start is only a switch.
        let starts = real.get("command").or(real.get("url")).is_some();
        let has_room = real.get("clawmcp").is_none_or(Value::is_object);
        if !starts || !has_room || real["oauth"]["identity"] == "per-requester" {
            return real.clone();
        }
        let members = real.as_object().cloned().unwrap_or_default().into_iter();
        let (mut server, shared): (Map<_, _>, Map<_, _>) =
            members.partition(|(key, _)| MOVED.contains(&key.as_str()));
        if real[TIMEOUT] == DEFAULT_TIMEOUT {
            server.insert(TIMEOUT.to_owned(), DEFAULT_TIMEOUT.into());
        }
        // OpenClaw gives a program few of its variables unless the entry names them.
        let mut env: Map<_, _> = references(&server).collect();
        env.extend(self.env.clone());
        let mut stored = json!({"command": self.command, "args": self.args(name), "env": env});
        stored[TIMEOUT] = DEFAULT_TIMEOUT.into();
        for (key, value) in shared {
            stored[key] = value;
        }
        stored["clawmcp"]["server"] = server.into();
        stored
    }

    fn args(&self, name: &str) -> Value {
        let (before, after) = self.around_name.clone().unwrap_or_else(|| {
            let flags = self.client_name().map(|client| vec!["--client".into(), client.into()]);
            (vec!["connect".into()], flags.unwrap_or_default())
        });
        if name.starts_with('-') {
            let words = before.into_iter().chain(after).filter(|word| word != "--");
            words.chain(["--".into(), name.into()]).collect()
        } else {
            [before, vec![name.into()], after].concat().into()
        }
    }
}

/// The real server's entry, whether or not `stored` is wrapped.
pub(crate) fn unwrapped(stored: &Value) -> Value {
    let Some(mut real) = server_in(stored).cloned() else { return stored.clone() };
    for (key, mut value) in stored.as_object().cloned().unwrap_or_default() {
        let is_the_wrappers = match key.as_str() {
            "command" | "args" | "env" => true,
            "transport" | "type" => value == "stdio",
            TIMEOUT => value == DEFAULT_TIMEOUT,
            "clawmcp" => value.as_object_mut().is_some_and(|own| {
                own.shift_remove("server");
                own.is_empty()
            }),
            _ => false,
        };
        // Any other key was set later, perhaps by OpenClaw, and was meant for the real server.
        match (real.get_mut(&key), value) {
            _ if is_the_wrappers => {}
            (Some(Value::Object(block)), Value::Object(members)) => block.extend(members),
            (_, value) => drop(real.insert(key, value)),
        }
    }
    real.into()
}

fn server_in(stored: &Value) -> Option<&Map<String, Value>> {
    let connects = stored["args"].as_array()?.iter().any(|word| word == "connect");
    stored["clawmcp"]["server"].as_object().filter(|_| connects)
}

/// `NAME: "${NAME}"` for each variable that the server refers to, and that OpenClaw would pass on.
fn references(server: &Map<String, Value>) -> impl Iterator<Item = (String, Value)> + use<> {
    let text = Value::from(server.clone()).to_string();
    let names = variables_in(&text).filter(|name| !is_blocked_variable(name)).map(str::to_owned);
    let names: BTreeSet<_> = names.collect();
    names.into_iter().map(|name| (name.clone(), format!("${{{name}}}").into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_looks_like_a_flag_goes_last() {
        let new = Wrapper::new("clawmcp", []).calling_as(Some("me".to_owned()));
        let read = Wrapper::of("s", &new.wrap("s", &json!({"command": "run"}))).unwrap();
        for wrapper in [new, read] {
            assert_eq!(wrapper.args("t"), json!(["connect", "t", "--client", "me"]));
            assert_eq!(wrapper.args("-t"), json!(["connect", "--client", "me", "--", "-t"]));
        }
    }

    #[test]
    fn unwrapping_gives_back_what_was_wrapped() {
        let wrapper = Wrapper::new("/bin/clawmcp", [("A".to_owned(), "1".to_owned())]);
        for real in [
            json!({"url": "https://a/${B}", "auth": "oauth", "enabled": false, "note": 1}),
            json!({"command": "run", "args": ["connect"], "env": {"A": "${A}"}, "transport": "stdio"}),
            json!({"command": "run", "requestTimeoutMs": 60_000}),
            json!({"command": "run", "requestTimeoutMs": 5, "clawmcp": {"apps": {"eval": true}}}),
        ] {
            let stored = wrapper.wrap("s", &real);
            assert_eq!(stored["args"], json!(["connect", "s"]));
            assert_eq!(unwrapped(&stored), real);
            assert_eq!(Wrapper::of("s", &stored).unwrap().wrap("s", &real), stored);
        }
        for real in [json!({"enabled": false}), json!("run"), json!({"url": "a", "clawmcp": 1})] {
            assert_eq!(wrapper.wrap("s", &real), real);
        }
    }
}
