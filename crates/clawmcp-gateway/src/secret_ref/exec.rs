//! A secret that a program prints, by version 1 of OpenClaw's protocol for exec providers.
//!
//! What the program prints may hold secrets, so no error quotes it.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use clawmcp_config::Config;
use secrecy::SecretString;
use serde_json::{Value, json};

use crate::credentials::{MAX_SECRET_FILE_BYTES, secret};
use crate::{frame, platform};

const DEFAULT_TIMEOUT_MS: u64 = 5000;
const LONGEST_TIMEOUT_MS: u64 = 120_000;
const LARGEST_OUTPUT_BYTES: u64 = 20 * 1024 * 1024;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// An error continues the sentence "the provider …".
pub(super) fn resolve(
    config: &Config,
    alias: &str,
    provider: &Value,
    id: &str,
) -> Result<SecretString, String> {
    if provider["source"] != "exec" {
        return Err("is not there with the source `exec`".to_owned());
    }
    let program = trusted_program(config, provider)?;
    let passed = strings(&provider["passEnv"])
        .filter_map(|name| Some((name, config.environment().var(name)?)));
    let own = provider["env"].as_object().into_iter().flatten();
    let own = own.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
    let mut command = Command::new(&program);
    command.args(strings(&provider["args"])).env_clear().envs(passed.chain(own));
    command.current_dir(program.parent().unwrap_or(&program));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    let mut child = command.spawn().map_err(|error| format!("could not be started: {error}"))?;
    let request = json!({"protocolVersion": 1, "provider": alias, "ids": [id]});
    let output = converse(&mut child, request.to_string(), provider);
    // Both fail only if it has ended.
    let _ = (child.kill(), child.wait());
    value_in(&output?, id, provider["jsonOnly"] != false)
}

/// The provider's `command`, if it passes the checks that OpenClaw makes.
fn trusted_program(config: &Config, provider: &Value) -> Result<PathBuf, String> {
    let command = frame::text(&provider["command"])
        .ok_or("has no `command` (only OpenClaw can run a plugin's provider)")?;
    let path = config.paths().expand_home(command);
    let untrusted = |problem: &str| format!("names {}, and that {problem}", path.display());
    if !Path::new(command).is_absolute() && !command.starts_with('~') {
        return Err(untrusted("is not an absolute path"));
    }
    let unreadable = |error| untrusted(&format!("cannot be read: {error}"));
    let metadata = path.symlink_metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(untrusted("is a link or a directory"));
    }
    platform::check_only_ours(&metadata).map_err(untrusted)?;
    let real = path.canonicalize().map_err(unreadable)?;
    let holds_it = |directory| {
        config.paths().expand_home(directory).canonicalize().is_ok_and(|it| real.starts_with(it))
    };
    let mut trusted = strings(&provider["trustedDirs"]).peekable();
    if trusted.peek().is_some() && !trusted.any(holds_it) {
        return Err(untrusted("is outside its `trustedDirs`"));
    }
    Ok(path)
}

/// What a program has done.
enum Activity {
    Printed(Vec<u8>),
    /// It wrote to standard error, which only shows that it is alive.
    Logged,
    ClosedOutput(io::Result<()>),
}

/// What the program prints for `request`, within the provider's limits.
fn converse(child: &mut Child, request: String, provider: &Value) -> Result<String, String> {
    let limit = |key: &str, default, most: u64| provider[key].as_u64().unwrap_or(default).min(most);
    let max_bytes = limit("maxOutputBytes", MAX_SECRET_FILE_BYTES, LARGEST_OUTPUT_BYTES);
    let timeout_ms = limit("timeoutMs", DEFAULT_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
    let [timeout, longest_silence] =
        [timeout_ms, limit("noOutputTimeoutMs", timeout_ms, timeout_ms)].map(Duration::from_millis);

    // This sender stays, so that the wait below goes on once both streams have ended.
    let (sender, activities) = mpsc::sync_channel(1);
    attend(child, request, &sender);
    let failed = |error| format!("could not be read from: {error}");
    let began = Instant::now();
    let (mut output, mut is_closed, mut last_active) = (Vec::new(), false, began);
    while began.elapsed() < timeout {
        if last_active.elapsed() >= longest_silence && longest_silence < timeout {
            return Err(format!("printed nothing for {longest_silence:?} (`noOutputTimeoutMs`)"));
        }
        if let Ok(activity) = activities.recv_timeout(POLL_INTERVAL) {
            last_active = Instant::now();
            match activity {
                Activity::Printed(bytes) => output.extend(bytes),
                Activity::Logged => {}
                Activity::ClosedOutput(outcome) => {
                    outcome.map_err(failed)?;
                    is_closed = true;
                }
            }
        }
        if output.len() as u64 > max_bytes {
            return Err(format!("printed more than {max_bytes} bytes (`maxOutputBytes`)"));
        }
        match child.try_wait().map_err(failed)?.filter(|_| is_closed) {
            Some(status) if status.success() => return Ok(String::from_utf8_lossy(&output).into()),
            Some(status) => return Err(format!("ended with {status}")),
            None => {}
        }
    }
    Err(format!("did not finish within {timeout:?} (`timeoutMs`)"))
}

/// Gives each of the program's streams a thread, since any of them may block.
fn attend(child: &mut Child, request: String, sender: &SyncSender<Activity>) {
    let (Some(mut stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three streams are piped");
    };
    // A program that prints one fixed secret need not read its input.
    thread::spawn(move || stdin.write_all(request.as_bytes()));
    let (of_output, of_log) = (sender.clone(), sender.clone());
    thread::spawn(move || {
        let outcome = relay(stdout, &of_output, Activity::Printed);
        of_output.send(Activity::ClosedOutput(outcome))
    });
    thread::spawn(move || relay(stderr, &of_log, |_| Activity::Logged));
}

/// Reports each piece of `stream`, until it ends or nobody listens.
fn relay(
    mut stream: impl Read,
    sender: &SyncSender<Activity>,
    activity: fn(Vec<u8>) -> Activity,
) -> io::Result<()> {
    let mut buffer = [0; 8192];
    loop {
        let length = match stream.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read?,
        };
        if length == 0 || sender.send(activity(buffer[..length].to_vec())).is_err() {
            return Ok(());
        }
    }
}

fn value_in(output: &str, id: &str, is_json_only: bool) -> Result<SecretString, String> {
    let answer: Value = serde_json::from_str(output).unwrap_or_default();
    let value = match &answer {
        Value::Object(_) if answer["protocolVersion"] != 1 => {
            return Err("did not answer with `protocolVersion` 1".to_owned());
        }
        Value::Object(_) if !answer["errors"][id].is_null() => None,
        Value::Object(_) => answer["values"][id].as_str(),
        _ if is_json_only => {
            return Err("printed no JSON object (for plain text, set `jsonOnly: false`)".to_owned());
        }
        Value::String(text) => Some(text.as_str()),
        _ => Some(output),
    };
    value.and_then(secret).ok_or_else(|| match answer["errors"][id]["code"].as_str() {
        Some(code @ ("NOT_FOUND" | "AMBIGUOUS_DUPLICATE_KEY")) => {
            format!("gave no value for {id} ({code})")
        }
        _ => format!("gave no value for {id}"),
    })
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
