//! A systemd user unit, as systemd.service(5) describes it.

use std::path::{Path, PathBuf};

use clawmcp_config::Environment;

use super::{Item, Job, Step, unfit, variable};
use crate::Error;

pub(super) fn item(job: &Job, user: &Environment) -> Result<Item, Error> {
    let config = match user.var("XDG_CONFIG_HOME").filter(|path| path.starts_with('/')) {
        Some(directory) => PathBuf::from(directory),
        None => Path::new(variable(user, "HOME")?).join(".config"),
    };
    let name = format!("clawmcp-{}.service", job.id);
    let systemctl = |words: &[&str]| Step::new("systemctl", &[&["--user"], words].concat());
    Ok(Item {
        file: config.join("systemd/user").join(&name),
        contents: unit(job).map(String::into_bytes),
        probe: Some(systemctl(&["show", "--property=Version"])),
        add: vec![
            // It reloads the units too.
            systemctl(&["enable", &name]),
            // A unit that has reached its start limit is refused a start.
            systemctl(&["reset-failed", &name]).optional(),
            systemctl(&["start", &name]),
        ],
        remove: vec![systemctl(&["disable", "--now", &name])],
    })
}

/// With `KillMode=mixed`, SIGTERM reaches only the service, which stops its servers in order.
/// With `OOMPolicy=continue`, a server that runs out of memory does not take the others with it.
fn unit(job: &Job) -> Result<String, Error> {
    // systemd refuses these in a program's path, however they are escaped.
    if job.program.contains(['"', '\'', '\\']) {
        return Err(unfit("a quote or a backslash"));
    }
    // Variables are replaced in the arguments, and not in the program's path.
    let arguments = job.arguments.map(|word| quoted(word).replace('$', "$$")).join(" ");
    Ok(format!(
        "\
# Written by `clawmcp service install`, and removed by `clawmcp service uninstall`.
[Unit]
Description=clawmcp: one copy of each MCP server for all agents
StartLimitIntervalSec=120
StartLimitBurst=5

[Service]
ExecStart={} {arguments}
WorkingDirectory=/
Restart=on-failure
RestartSec=2
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=default.target
",
        quoted(job.program)
    ))
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_reach_the_program_as_they_are() {
        let unit = unit(&Job::sample("/a b/%h$X/clawmcp", r#"/c d/%h${X}"'\;"#)).unwrap();
        let expected =
            r#"ExecStart="/a b/%%h$X/clawmcp" "service" "run" "--at-login" "/c d/%%h$${X}\"'\\;""#;
        assert!(unit.lines().any(|line| line == expected), "{unit}");
    }

    #[test]
    fn a_program_that_systemd_would_refuse_is_refused() {
        for program in ["/o'brien/clawmcp", "/\"/clawmcp", r"/\/clawmcp"] {
            assert!(unit(&Job::sample(program, "/s")).is_err(), "{program}");
        }
    }

    #[test]
    fn only_an_absolute_config_home_counts() {
        for (stated, expected) in [("/x", "/x"), ("x", "/h/.config"), ("", "/h/.config")] {
            let user = Environment::from_vars([("HOME", "/h"), ("XDG_CONFIG_HOME", stated)]);
            let file = item(&Job::sample("/p", "/s"), &user).unwrap().file;
            assert_eq!(file, Path::new(expected).join("systemd/user/clawmcp-1f.service"));
        }
    }
}
