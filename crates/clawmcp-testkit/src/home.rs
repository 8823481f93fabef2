use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::postgres::{KEY, SERVER_VARIABLE, create_database};

/// A scratch home directory, and the binary run inside it with a clean environment.
pub struct TestHome {
    binary: PathBuf,
    path: PathBuf,
    /// The URL of its store, if that is not its files.
    pub store: Option<String>,
    /// Further variables for the binary.
    pub variables: Vec<(&'static str, &'static str)>,
    _directory: TempDir,
}

impl TestHome {
    /// `binary` is `env!("CARGO_BIN_EXE_clawmcp")`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self {
            binary: binary.into(),
            path: dunce::canonicalize(directory.path()).unwrap(),
            store: std::env::var(SERVER_VARIABLE).ok().map(|server| create_database(&server)),
            variables: Vec::new(),
            _directory: directory,
        }
    }

    /// The home directory, which is also the working directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the config is looked for.
    pub fn config_path(&self) -> PathBuf {
        self.path.join(".openclaw/openclaw.json")
    }

    /// Writes a file under the home directory and returns its path.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Reads a file under the home directory.
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path.join(relative)).unwrap()
    }

    /// Writes the config file.
    pub fn write_config(&self, text: impl AsRef<[u8]>) {
        self.write(self.config_path(), text);
    }

    /// Writes a config with these `mcp.servers`.
    pub fn write_servers(&self, servers: &Value) {
        self.write_config(format!("{:#}\n", serde_json::json!({"mcp": {"servers": servers}})));
    }

    /// Reads the config file.
    pub fn read_config(&self) -> String {
        self.read(self.config_path())
    }

    /// The binary, ready for arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        let needed = ["PATH", "SYSTEMROOT"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(needed).env("HOME", &self.path).current_dir(&self.path);
        // Other programs on Windows go by this, and not by `HOME`.
        command.envs(cfg!(windows).then_some(("USERPROFILE", &self.path)));
        // The keychain of macOS and Windows is the user's own, whatever `HOME` says.
        command.env("CLAWMCP_KEY_STORE", "file");
        // No test may reach the real catalog, even by mistake.
        command.env("CLAWMCP_CATALOG", "http://127.0.0.1:1");
        // On a busy machine a mock may take longer to start than a hub waits by default.
        command.env("CLAWMCP_LIST_WAIT_MS", "5000");
        command.envs(
            self.store
                .iter()
                .flat_map(|url| [("CLAWMCP_STORE", &**url), ("CLAWMCP_STORE_KEY", KEY)]),
        );
        command.envs(self.variables.iter().copied());
        command
    }

    /// Starts the binary as an MCP server, and completes the handshake.
    pub fn client(&self, args: &[&str]) -> crate::Client {
        let mut command = self.command();
        command.args(args);
        crate::Client::start(command)
    }

    /// Runs the binary to its end.
    pub fn run(&self, args: &[&str]) -> Outcome {
        self.finish(self.command().args(args))
    }

    /// Runs a prepared [`Self::command`] to its end. The home directory reads `[HOME]` in the output.
    pub fn finish(&self, command: &mut Command) -> Outcome {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes: Vec<u8>| self.shorten(&String::from_utf8(bytes).unwrap());
        Outcome { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    /// Writes each path under the home as `[HOME]/a/b`, in text or JSON and on every system.
    fn shorten(&self, text: &str) -> String {
        let home = self.path.to_str().unwrap();
        let text = text.replace(home, "[HOME]").replace(&home.replace('\\', r"\\"), "[HOME]");
        if cfg!(unix) {
            return text;
        }
        let with_slashes = |word: &str| match word.split_once("[HOME]") {
            Some((before, path)) => {
                format!("{before}[HOME]{}", path.replace(r"\\", "/").replace('\\', "/"))
            }
            None => word.to_owned(),
        };
        text.split_inclusive([' ', '\n', '"']).map(with_slashes).collect()
    }
}

/// A command that runs beside the test, and no longer than it.
pub struct Running(pub Child);

impl Running {
    /// Starts the binary, with its standard output piped.
    pub fn start(home: &TestHome, args: &[&str]) -> Self {
        let mut command = home.command();
        command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self(command.spawn().unwrap())
    }

    /// Waits for its end.
    pub fn succeeds(mut self) -> bool {
        eventually("the command to end", || self.0.try_wait().unwrap()).success()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    /// Asserts exit code 0.
    #[track_caller]
    #[expect(clippy::return_self_not_must_use, reason = "the assertion is the point")]
    pub fn success(self) -> Self {
        assert_eq!(self.code, Some(0), "{self}");
        self
    }

    /// Asserts exit code 1 and that the output mentions `cause`.
    #[track_caller]
    #[expect(clippy::return_self_not_must_use, reason = "the assertion is the point")]
    pub fn failure(self, cause: &str) -> Self {
        assert!(
            self.code == Some(1) && self.mentions(cause),
            "expected a failure with {cause:?}\n{self}"
        );
        self
    }

    /// Whether either stream holds `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Standard output as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "exit {}\n--- stdout\n{}--- stderr\n{}",
            self.code.unwrap_or(-1),
            self.stdout,
            self.stderr
        )
    }
}

/// Waits until `probe` gives something. Panics after half a minute.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
