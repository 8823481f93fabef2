//! `docker run`, against a script that stands in for the engine's program.

use std::fs;
use std::os::unix::fs::symlink;

use clawmcp_testkit::mcp::{self, Script, StdioMock};
use serde_json::json;

use crate::support::{pool, tools};

/// Notes its arguments, and lists one container.
const ENGINE: &str = r#"echo "$*" >> log
case " $* " in
  *" run "*) exec "$SERVER" "$FLAG" "$DIRECTORY" ;;
  *" ps "*) echo 4f9c2a7e ;;
esac
"#;

#[tokio::test]
async fn the_container_of_a_run_is_removed_when_its_server_stops() {
    for (program, run) in [("docker", "run"), ("podman", "container run")] {
        let (mock, home) =
            (StdioMock::new(&Script::with_tools(["a"])), tempfile::tempdir().unwrap());
        // To the shell, `-e` is an option, and the word after it names its script.
        symlink("/bin/sh", home.path().join(program)).unwrap();
        for verb in ["run", "container", "ps", "rm"] {
            let script = format!("set -- {verb} \"$@\"\n{ENGINE}");
            fs::write(home.path().join(verb), script).unwrap();
        }
        let [flag, directory] = mock.args();
        let env = json!({"SERVER": mcp::program(), "FLAG": flag, "DIRECTORY": directory});
        let args = format!("-e {run} -i image");
        let args: Vec<_> = args.split(' ').collect();
        let command = home.path().join(program);
        let pool = pool(&json!({"command": command, "args": args, "env": env, "cwd": home.path()}));
        assert_eq!(tools(&pool).await, ["a"]);
        pool.shutdown().await;

        let log = fs::read_to_string(home.path().join("log")).unwrap();
        let label = log.split(' ').find_map(|word| word.strip_prefix("--label=")).unwrap();
        assert_eq!(
            log.replace(label, "LABEL"),
            format!(
                "{run} --label=LABEL -i image\nps --all --quiet --filter label=LABEL\nrm --force 4f9c2a7e\n"
            )
        );
    }
}
