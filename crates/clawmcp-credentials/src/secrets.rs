//! The named secrets that `${NAME}` finds: values, and commands that print one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clawmcp_config::common::lock;
use clawmcp_config::{Environment, Paths, Server, is_variable_name};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::{Error, ErrorKind, KeyStore, Store, Stores};

/// Linux passes a program no variable or argument that is larger than 128 KiB.
pub const MAX_SECRET_BYTES: usize = 96 * 1024;
const MAX_NAME_LENGTH: usize = 128;
/// Long enough to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_mins(1);

/// One for each state directory, so that twenty servers ask the keychain once.
static OPENED: Mutex<BTreeMap<PathBuf, Secrets>> = Mutex::new(BTreeMap::new());

/// The secrets of one state directory. Cheap to clone. Every method blocks.
#[derive(Clone)]
pub struct Secrets(Arc<dyn Store>);

clawmcp_config::opaque_debug!(Secrets);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Record {
    Value(String),
    Command { program: PathBuf, args: Vec<String> },
}

impl Secrets {
    /// Touches nothing until it is used.
    pub fn new(paths: &Paths, environment: &Environment) -> Self {
        Self(Stores::of(paths, environment).secrets)
    }

    /// Fails unless `${name}` could refer to it. The message does not quote what may be a value.
    pub fn check_name(name: &str) -> Result<(), Error> {
        if is_variable_name(name) && name.len() <= MAX_NAME_LENGTH {
            return Ok(());
        }
        Err(settings(format!(
            "a secret's name is at most {MAX_NAME_LENGTH} upper-case letters, digits and `_`, as in GITHUB_TOKEN"
        )))
    }

    /// Stores a value, replacing any of that name. Servers that use it restart.
    pub fn set(&self, name: &str, value: &SecretString) -> Result<(), Error> {
        let value = value.expose_secret();
        check_value(value).map_err(|fault| settings(format!("the value for {name} {fault}")))?;
        self.write(name, &Record::Value(value.to_owned()), "value")
    }

    /// Stores a command whose output is the value.
    pub fn set_command(
        &self,
        name: &str,
        program: PathBuf,
        args: Vec<String>,
    ) -> Result<(), Error> {
        self.write(name, &Record::Command { program, args }, "command")
    }

    /// It is no error if there is none.
    pub fn remove(&self, name: &str) -> Result<(), Error> {
        Self::check_name(name)?;
        self.0.remove(name)
    }

    /// `value` or `command`, without opening the keychain.
    pub fn source(&self, name: &str) -> Result<Option<String>, Error> {
        Self::check_name(name)?;
        self.0.read_summary(name)
    }

    /// The value, unless a command gives it.
    pub fn value(&self, name: &str) -> Result<Option<SecretString>, Error> {
        Ok(match self.read(name)? {
            Record::Value(value) => Some(value.into()),
            Record::Command { .. } => None,
        })
    }

    /// Where the key is, once there is one.
    pub fn key_store(&self) -> Option<KeyStore> {
        self.0.key_store()
    }

    fn write(&self, name: &str, record: &Record, summary: &str) -> Result<(), Error> {
        Self::check_name(name)?;
        let text = serde_json::to_string(record).map_err(|error| settings(error.to_string()))?;
        self.0.write(name, &text.into(), summary)
    }

    fn read(&self, name: &str) -> Result<Record, Error> {
        Self::check_name(name)?;
        let lost = |cause: &str| {
            let message = format!("{cause}; run `clawmcp secrets set {name}`");
            Error::new(ErrorKind::Store, message)
        };
        let text = self.0.read(name).map_err(|error| match error.kind() {
            ErrorKind::Damaged => lost(&error.to_string()),
            kind => Error::new(kind, format!("could not read the secret {name}: {error}")),
        })?;
        let text = text.ok_or_else(|| lost(&format!("the secret {name} has been removed")))?;
        serde_json::from_str(text.expose_secret())
            .map_err(|_| lost(&format!("this release cannot read the secret {name}")))
    }
}

/// The server with the values of its stored secrets. This may open the keychain and run commands.
pub async fn reveal(server: &Arc<Server>) -> Result<Arc<Server>, Error> {
    let Some(store) = server.secret_store() else { return Ok(server.clone()) };
    let (paths, process) = (store.paths(), store.process());
    let open = || Secrets::new(paths, process);
    let secrets = lock(&OPENED).entry(paths.own_state_dir()).or_insert_with(open).clone();
    let mut values = Vec::new();
    for name in server.stored_secrets() {
        let (secrets, wanted) = (secrets.clone(), name.to_owned());
        let reading = tokio::task::spawn_blocking(move || secrets.read(&wanted));
        let value = match reading.await.map_err(|error| settings(error.to_string()))?? {
            Record::Value(value) => value,
            Record::Command { program, args } => {
                let mut command = tokio::process::Command::new(&program);
                // A project's `.env` and files must not steer a password manager.
                command.args(args).env_clear().envs(process.expose_vars());
                command.current_dir(paths.state_dir());
                printed_by(command).await.map_err(|fault| {
                    let program = program.display();
                    settings(format!("`{program}`, which gives the secret {name}, {fault}"))
                })?
            }
        };
        values.push((name.to_owned(), value));
    }
    server.with_secrets(values).map(Arc::new).map_err(|error| settings(error.to_string()))
}

/// What it prints may be a secret even if it fails, so no error quotes it.
async fn printed_by(mut command: tokio::process::Command) -> Result<String, String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let running = async {
        let mut child = command.spawn().map_err(|error| format!("could not start: {error}"))?;
        let (failed, mut printed) = (|error| format!("could not be read: {error}"), String::new());
        if let Some(stdout) = child.stdout.take() {
            let mut stdout = stdout.take(MAX_SECRET_BYTES as u64 + 3);
            stdout.read_to_string(&mut printed).await.map_err(failed)?;
        }
        let value = without_line_end(&printed);
        if value.len() <= MAX_SECRET_BYTES {
            let status = child.wait().await.map_err(failed)?;
            if !status.success() {
                return Err(format!("ended with {status}; run it yourself to see why"));
            }
        }
        check_value(value).map_err(|fault| format!("printed a value that {fault}"))?;
        Ok(value.to_owned())
    };
    tokio::time::timeout(COMMAND_TIMEOUT, running).await.unwrap_or_else(|_| {
        Err(format!("did not end within {COMMAND_TIMEOUT:?}; unlock it, and try again"))
    })
}

/// A value as a program prints it or an editor saves it, without what those add.
pub fn without_line_end(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])
}

fn check_value(value: &str) -> Result<(), String> {
    if value.is_empty() {
        Err("is empty".to_owned())
    } else if value.len() > MAX_SECRET_BYTES {
        Err(format!("is larger than the limit of {} KiB", MAX_SECRET_BYTES / 1024))
    } else if value.contains('\0') {
        Err("holds a zero byte, which no program can be given".to_owned())
    } else {
        Ok(())
    }
}

fn settings(message: String) -> Error {
    Error::new(ErrorKind::Settings, message)
}
