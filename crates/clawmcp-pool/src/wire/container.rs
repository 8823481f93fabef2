//! A container belongs to its engine, so it outlives the `docker run` that is killed for it.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;

const ENGINES: [&str; 2] = ["docker", "podman"];
/// The engines' own options that take the next word. Those of `run` do not matter here.
const OPTIONS_WITH_VALUE: [&str; 18] = [
    "--cgroup-manager",
    "--config",
    "--connection",
    "--context",
    "--host",
    "--identity",
    "--log-level",
    "--root",
    "--runroot",
    "--runtime",
    "--storage-driver",
    "--tlscacert",
    "--tlscert",
    "--tlskey",
    "--url",
    "-H",
    "-c",
    "-l",
];
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(10);

/// The commands that find and remove the container of one start.
pub(super) struct Container {
    find: Command,
    remove: Command,
}

impl Container {
    /// If this is an engine's `run`, adds a label to `args` by which its container is found again.
    /// `engine` gives the program in the server's environment.
    pub(super) fn label(
        program: &str,
        args: &mut Vec<String>,
        engine: impl Fn() -> Command,
    ) -> Option<Self> {
        let name = Path::new(program).file_stem()?;
        ENGINES.iter().find(|known| name.eq_ignore_ascii_case(known))?;
        let mut options = 0;
        while args.get(options)?.starts_with('-') {
            options += if OPTIONS_WITH_VALUE.contains(&args[options].as_str()) { 2 } else { 1 };
        }
        let run = options + usize::from(args[options] == "container");
        args.get(run).filter(|word| *word == "run")?;

        let label = format!("clawmcp.start={}", uuid::Uuid::new_v4());
        let command = |words: &[&str]| {
            let mut command = engine();
            command.args(&args[..options]).args(words).stdin(Stdio::null()).kill_on_drop(true);
            command
        };
        let find = command(&["ps", "--all", "--quiet", "--filter", &format!("label={label}")]);
        let remove = command(&["rm", "--force"]);
        args.insert(run + 1, format!("--label={label}"));
        Some(Self { find, remove })
    }

    pub(super) async fn remove(mut self) {
        let removal = async {
            let found = self.find.output().await?.stdout;
            let found = String::from_utf8_lossy(&found);
            let is_id = |word: &&str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
            match found.lines().map(str::trim).rfind(|line| !line.is_empty()).filter(is_id) {
                // It fails if `--rm` is at work on the same container.
                Some(id) => self.remove.arg(id).output().await.map(drop),
                None => Ok(()),
            }
        };
        if !matches!(timeout(REMOVAL_TIMEOUT, removal).await, Ok(Ok(()))) {
            tracing::warn!("a server's container may be left; it has the label `clawmcp.start`");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_is_labelled_and_its_engine_is_the_one_asked_later() {
        for (program, line, expected) in [
            ("/bin/docker", "--context run run -i image", Some((3, "--context run rm --force"))),
            ("podman.exe", "--remote run image", Some((2, "--remote rm --force"))),
            ("docker", "exec -i box run", None),
            ("docker", "mcp gateway run", None),
            ("docker", "--context", None),
            ("npm", "run mcp", None),
        ] {
            let mut args = line.split(' ').map(str::to_owned).collect();
            let container = Container::label(program, &mut args, || Command::new(program));
            let removal = container.map(|it| {
                let words = it.remove.as_std().get_args().map(|word| word.to_str().unwrap());
                words.collect::<Vec<_>>().join(" ")
            });
            let label = args.iter().position(|word| word.starts_with("--label="));
            assert_eq!((label, removal.as_deref()), expected.unzip(), "{line}");
        }
    }
}
