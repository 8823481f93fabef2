//! The mock as a child process: the `mock-server` program, and a test's handle on it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::mpsc;

use super::engine::{Engine, Output};
use super::{Deed, Mock, Received, Script, Stream};

const SCRIPT: &str = "script.json";
const RECEIVED: &str = "received.jsonl";
const STARTS: &str = "starts.jsonl";
/// Stands for the database or the port that only one process can have.
const EXCLUSIVE: &str = "exclusive.lock";

/// The path of `mock-server`. Its arguments are the names of its tools.
pub fn program() -> String {
    let test = env::current_exe().unwrap();
    let name = format!("mock-server{}", env::consts::EXE_SUFFIX);
    let found =
        test.ancestors().skip(1).map(|directory| directory.join(&name)).find(|path| path.is_file());
    let path =
        found.expect("mock-server is not built; run the tests with `cargo test --workspace`");
    path.to_str().unwrap().to_owned()
}

/// A config entry for a stdio server with these tools, which echo.
pub fn entry(tools: &[&str]) -> Value {
    json!({"command": program(), "args": tools})
}

/// A script on disk, and the record of each process that has played it.
pub struct StdioMock(TempDir);

/// One start of a [`StdioMock`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    /// Its process id.
    pub pid: u32,
    /// Its working directory.
    pub cwd: PathBuf,
    /// Its environment.
    pub env: BTreeMap<String, String>,
    /// When it began.
    pub time: SystemTime,
    /// Whether it got the lock that one process of a mock holds until it ends.
    pub is_alone: bool,
}

impl StdioMock {
    /// Starts nothing: whoever is given its entry does that.
    pub fn new(script: &Script) -> Self {
        let mock = Self(tempfile::tempdir().unwrap());
        mock.rewrite(script);
        mock
    }

    /// Gives its next start another script, as an upgrade would.
    pub fn rewrite(&self, script: &Script) {
        fs::write(self.0.path().join(SCRIPT), serde_json::to_vec(script).unwrap()).unwrap();
    }

    /// The arguments for [`program`].
    pub fn args(&self) -> [&str; 2] {
        ["--script", self.0.path().to_str().unwrap()]
    }

    /// Each time that it was started.
    pub fn starts(&self) -> Vec<Start> {
        self.read(STARTS)
    }

    /// How many of its processes are running.
    pub fn running(&self) -> usize {
        let lock =
            |start: &Start| fs::File::open(self.0.path().join(start.pid.to_string())).unwrap();
        self.starts().iter().filter(|start| lock(start).try_lock_shared().is_err()).count()
    }

    /// Whether a process began while another was still running.
    pub fn has_overlapped(&self) -> bool {
        self.starts().iter().any(|start| !start.is_alone)
    }

    /// The time from each start to the next.
    pub fn gaps(&self) -> Vec<Duration> {
        let gap = |pair: &[Start]| pair[1].time.duration_since(pair[0].time).unwrap_or_default();
        self.starts().windows(2).map(gap).collect()
    }

    fn read<T: DeserializeOwned>(&self, file: &str) -> Vec<T> {
        let text = fs::read_to_string(self.0.path().join(file)).unwrap_or_default();
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Mock for StdioMock {
    fn entry(&self) -> Value {
        json!({"command": program(), "args": self.args()})
    }

    fn received(&self) -> Vec<Received> {
        self.read(RECEIVED)
    }
}

/// Runs `mock-server TOOL…`, or `mock-server` with `--script DIRECTORY`, `--modern` or `--mirror`.
#[tokio::main(flavor = "current_thread")]
pub async fn main() {
    let args: Vec<String> = env::args().skip(1).collect();
    if args == ["--modern"] {
        return super::modern::serve_stdio().await;
    }
    if let [flag, deed] = &args[..]
        && flag == Deed::FLAG
    {
        return Deed::run_as_child(deed);
    }
    if args == ["--mirror"] {
        return super::mirror::serve_stdio();
    }
    let directory =
        args.first().is_some_and(|flag| flag == "--script").then(|| Path::new(&args[1]));
    let script = directory.map_or_else(
        || Script::with_tools(&args),
        |directory| serde_json::from_slice(&fs::read(directory.join(SCRIPT)).unwrap()).unwrap(),
    );
    #[cfg(unix)]
    let _ignored = script
        .stubborn
        .then(|| tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()));
    let _sign_of_life = directory.map(announce);

    let engine = Engine::new(script);
    let (sink, mut outputs) = mpsc::unbounded_channel();
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        tokio::select! {
            Some(output) = outputs.recv() => write(output),
            line = lines.next_line() => {
                let Ok(Some(line)) = line else { break };
                let message: Value = serde_json::from_str(&line).unwrap();
                directory.inspect(|directory| append(&directory.join(RECEIVED), &Received { message: message.clone(), ..Received::default() }));
                engine.receive(message, sink.clone());
            }
        }
    }
    // Even a stubborn server goes when its test does.
    while engine.script.stubborn && directory.is_some_and(Path::exists) {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Records the start. The lock tells a live process from a zombie or a reused id, on any system.
fn announce(directory: &Path) -> [fs::File; 2] {
    let exclusive = fs::File::create(directory.join(EXCLUSIVE)).unwrap();
    let start = Start {
        pid: std::process::id(),
        cwd: env::current_dir().unwrap(),
        env: env::vars().collect(),
        time: SystemTime::now(),
        is_alone: exclusive.try_lock().is_ok(),
    };
    let file = fs::File::create(directory.join(start.pid.to_string())).unwrap();
    file.lock().unwrap();
    append(&directory.join(STARTS), &start);
    [file, exclusive]
}

fn append(path: &Path, record: &impl Serialize) {
    let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{}\n", json!(record)).as_bytes()).unwrap();
}

fn write(output: Output) {
    let mut stdout = std::io::stdout();
    // The client may have left.
    let _ = match output {
        Output::Message(message) => stdout.write_all(format!("{message}\n").as_bytes()),
        Output::Raw(text) => stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()),
        Output::Stderr(text) => std::io::stderr().write_all(text.as_bytes()),
        Output::Flood(stream, text) => {
            thread::Builder::new().spawn(move || flood(stream, &text)).map(drop)
        }
        Output::Freeze => loop {
            thread::park();
        },
        Output::Exit(status) => std::process::exit(status),
    };
}

fn flood(stream: Stream, text: &str) {
    let mut output: Box<dyn Write> = match stream {
        Stream::Stdout => Box::new(std::io::stdout()),
        Stream::Stderr => Box::new(std::io::stderr()),
    };
    let batch = text.repeat(100);
    while output.write_all(batch.as_bytes()).is_ok() {}
}
