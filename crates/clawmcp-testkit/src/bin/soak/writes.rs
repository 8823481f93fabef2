//! Kills commands while they write the config or a sign-in.
//!
//! A kill counts as inside a write only if it left the config's lock or a staged file behind.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{fs, thread};

use clawmcp_testkit::mcp::Mock;
use clawmcp_testkit::oauth::OAuthMock;
use clawmcp_testkit::{Outcome, TestHome};
use serde_json::{Value, json};

use crate::Soak;
use crate::random::Random;

const KILLS: usize = 500;
/// Far less than a command waits for a lock.
const AT_ONCE: Duration = Duration::from_secs(5);
const COMMENT: &str = "// This comment outlives every write.\n";
pub(crate) const LOGIN: [&str; 7] =
    ["login", "s", "--client-credentials", "--client-id", "c", "--client-secret-file", "secret"];

pub(crate) fn run(soak: &Soak) {
    let kinds = [("config", config as fn(&TestHome, &mut Killer)), ("sign-in", sign_in)];
    for (name, write_ten_times) in kinds {
        let wanted = soak.scaled(KILLS) / kinds.len();
        let mut killer = Killer::new(soak.seed);
        while killer.inside < wanted {
            assert!(
                killer.runs < wanted * 20,
                "only {} kills landed inside a write",
                killer.inside
            );
            write_ten_times(&TestHome::new(&soak.clawmcp), &mut killer);
        }
        let Killer { runs, inside, outside, slowest_recovery, .. } = killer;
        println!(
            "  {name}: {runs} writes, {inside} killed inside the write and {outside} before or after \
             it; none torn or lost; the next command took at most {slowest_recovery:.0?}"
        );
    }
}

fn config(home: &TestHome, killer: &mut Killer) {
    let entry = |mark: &str| json!({"command": "server", "args": [mark.repeat(200)]});
    let servers: Value = (0..20).map(|index| (format!("s{index}"), entry("old"))).collect();
    let mut expected = json!({"agents": {"list": []}, "mcp": {"servers": servers}});
    home.write_config(format!("{COMMENT}{expected:#}"));
    let directory = home.path().join(".openclaw");
    for round in 0..10 {
        let (name, new) = (format!("s{}", killer.random.below(20)), entry(&round.to_string()));
        let before = home.read_config();
        let is_acknowledged = killer.kill(home, &["set", &name, &new.to_string()], &directory);
        if is_acknowledged || home.read_config() != before {
            expected["mcp"]["servers"][&name] = new;
        }
        assert_eq!(parse(&home.read_config()), expected, "the killed write");
        // One may hold the killed edit, but none a part of a text.
        for backup in files(&directory, "openclaw.json.bak") {
            assert!(parse(&home.read(&backup))["mcp"].is_object(), "{}", backup.display());
        }

        let (name, new) = (format!("next{round}"), entry("new"));
        killer.recover(home, &["set", &name, &new.to_string()]).success();
        expected["mcp"]["servers"][&name] = new;
        assert_eq!(parse(&home.read_config()), expected, "the next write");
        assert_eq!(traces(&directory), [] as [PathBuf; 0], "left after the next write");
    }
}

fn parse(config: &str) -> Value {
    json5::from_str(config.strip_prefix(COMMENT).expect("the comment")).expect("a whole config")
}

/// The server `s`, which [`LOGIN`] signs in to.
pub(crate) fn oauth_server(home: &TestHome) -> OAuthMock {
    let mock = OAuthMock::start();
    mock.rules().auth_method = "client_secret_basic";
    mock.add_client("c", Some("sesame"));
    home.write("secret", "sesame");
    home.write_servers(&json!({"s": mock.entry()}));
    mock
}

/// The first login also makes the store's key.
fn sign_in(home: &TestHome, killer: &mut Killer) {
    let mock = oauth_server(home);
    let directory = home.path().join(".openclaw/clawmcp/credentials");
    let last_token = || Some(mock.received().pop()?.header("authorization")?.to_owned());
    let stored_token = |killer: &mut Killer| {
        let probe = killer.recover(home, &["probe", "s"]);
        let is_signed_in = probe.code == Some(0);
        assert!(is_signed_in || probe.mentions("it is not signed in"), "{probe}");
        is_signed_in.then(|| last_token().expect("a token"))
    };

    let mut before = None;
    for _ in 0..10 {
        match before.as_ref().map_or(0, |_| killer.random.below(3)) {
            0 => {
                let is_acknowledged = killer.kill(home, &LOGIN, &directory);
                let now = stored_token(killer);
                assert!(now.is_some() || before.is_none(), "a login lost the sign-in before it");
                assert!(now != before || !is_acknowledged, "an acknowledged login is lost");
            }
            1 => {
                mock.expire_access_tokens();
                let renewed = killer.kill(home, &["probe", "s"], &directory).then(last_token);
                let now = stored_token(killer);
                assert!(now.is_some(), "a renewal lost the sign-in");
                assert!(renewed.is_none_or(|renewed| renewed == now), "a renewed token is lost");
            }
            _ => {
                let is_acknowledged = killer.kill(home, &["logout", "s"], &directory);
                let now = stored_token(killer);
                assert!(now.is_none() || (now == before && !is_acknowledged), "a logout is lost");
            }
        }
        killer.recover(home, &LOGIN).success();
        assert_eq!(traces(&directory), [] as [PathBuf; 0], "left after the next write");
        before = Some(stored_token(killer).expect("a sign-in"));
    }
}

struct Killer {
    random: Random,
    runs: usize,
    inside: usize,
    outside: usize,
    slowest_recovery: Duration,
}

impl Killer {
    fn new(seed: u64) -> Self {
        let slowest_recovery = Duration::ZERO;
        Self { random: Random(seed), runs: 0, inside: 0, outside: 0, slowest_recovery }
    }

    /// Kills a command that writes in `directory`, and says whether it had reported success by then.
    fn kill(&mut self, home: &TestHome, args: &[&str], directory: &Path) -> bool {
        let mut command = home.command();
        let mut child =
            command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // Most delays start with the write, which is a small part of the command's life.
        let is_aimed = self.random.below(5) > 0;
        while is_aimed && traces(directory).is_empty() && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_micros(20));
        }
        // Up to 16 ms, with each order of magnitude as likely, to suit a fast disk or a slow one.
        let longest = 16 << self.random.below(11);
        thread::sleep(Duration::from_micros(self.random.below(longest) as u64));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();

        let left = traces(directory);
        self.runs += 1;
        match output.status.code() {
            None if left.is_empty() => self.outside += 1,
            None => self.inside += 1,
            Some(code) => assert_eq!(code, 0, "{}", String::from_utf8_lossy(&output.stderr)),
        }
        // A staged file is removed only once it is too old to belong to a write under way.
        for file in left.iter().filter(|file| file.extension().is_none()) {
            fs::File::open(file).unwrap().set_modified(UNIX_EPOCH).unwrap();
        }
        output.status.success() || !output.stdout.is_empty()
    }

    /// Runs a command after a kill.
    fn recover(&mut self, home: &TestHome, args: &[&str]) -> Outcome {
        let started = Instant::now();
        let outcome = home.run(args);
        self.slowest_recovery = self.slowest_recovery.max(started.elapsed());
        assert!(self.slowest_recovery < AT_ONCE, "{args:?} took {:?}", self.slowest_recovery);
        outcome
    }
}

/// The files that exist only during a write.
fn traces(directory: &Path) -> Vec<PathBuf> {
    [files(directory, ".clawmcp-"), files(directory, "openclaw.json.lock")].concat()
}

fn files(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().map(Result::unwrap);
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    named.map(|entry| entry.path()).collect()
}
