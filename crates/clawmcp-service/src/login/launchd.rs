//! A launchd agent, as launchd.plist(5) describes it.

use std::path::Path;

use clawmcp_config::Environment;

use super::{Item, Job, Step, variable, xml};
use crate::Error;

pub(super) fn item(job: &Job, user: &Environment, user_id: u32) -> Result<Item, Error> {
    let label = format!("clawmcp.service.{}", job.id);
    let file = format!("{}/Library/LaunchAgents/{label}.plist", variable(user, "HOME")?);
    let (domain, target) = (format!("gui/{user_id}"), format!("gui/{user_id}/{label}"));
    let launchctl = |words: &[&str]| Step::new("launchctl", words);
    Ok(Item {
        file: Path::new(&file).to_owned(),
        contents: Ok(property_list(job, &label).into_bytes()),
        probe: Some(launchctl(&["print", &domain])),
        add: vec![
            launchctl(&["enable", &target]),
            // It fails if the agent is loaded already. If it is not, the next step fails too.
            launchctl(&["bootstrap", &domain, &file]).optional(),
            launchctl(&["kickstart", &target]),
        ],
        // It fails if the agent is not loaded. Without its file, no login loads it.
        remove: vec![launchctl(&["bootout", &target]).optional()],
    })
}

/// An agent that is not `Interactive` is throttled, and its servers with it.
fn property_list(job: &Job, label: &str) -> String {
    let words = std::iter::once(job.program).chain(job.arguments);
    let words: Vec<_> = words.map(|word| format!("<string>{}</string>", xml(word))).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>
  <string>{label}</string>
  <key>ProgramArguments</key>
  <array>
    {}
  </array>
  <key>RunAtLoad</key>
  <true/>
  <key>KeepAlive</key>
  <dict>
    <key>SuccessfulExit</key>
    <false/>
  </dict>
  <key>ProcessType</key>
  <string>Interactive</string>
</dict>
</plist>
"#,
        words.join("\n    ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agent_is_named_for_its_label_and_its_paths_are_escaped() {
        let user = Environment::from_vars([("HOME", "/Users/a")]);
        let item = item(&Job::sample("/R&D/clawmcp", "/<a> %h$X"), &user, 501).unwrap();
        assert_eq!(item.file, Path::new("/Users/a/Library/LaunchAgents/clawmcp.service.1f.plist"));
        assert_eq!(item.remove[0].arguments, ["bootout", "gui/501/clawmcp.service.1f"]);
        let text = String::from_utf8(item.contents.unwrap()).unwrap();
        let strings: Vec<_> = (text.lines())
            .filter_map(|line| line.trim().strip_prefix("<string>")?.strip_suffix("</string>"))
            .collect();
        assert_eq!(
            strings.join("|"),
            "clawmcp.service.1f|/R&amp;D/clawmcp|service|run|--at-login|/&lt;a&gt; %h$X|Interactive"
        );
    }
}
