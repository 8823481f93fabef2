//! A logon task of the Windows Task Scheduler.

use std::path::Path;

use clawmcp_config::Environment;

use super::{Item, Job, Step, unfit, variable, xml};
use crate::Error;

pub(super) fn item(job: &Job, user: &Environment) -> Result<Item, Error> {
    let name = format!("clawmcp-{}", job.id);
    // The scheduler keeps a copy of its own. Ours tells that the task is installed.
    let file = format!(r"{}\clawmcp\{name}.xml", variable(user, "LOCALAPPDATA")?);
    let account = format!(r"{}\{}", variable(user, "USERDOMAIN")?, variable(user, "USERNAME")?);
    let schtasks = |words: &[&str]| Step::new("schtasks", &[words, &["/TN", &name]].concat());
    Ok(Item {
        file: Path::new(&file).to_owned(),
        contents: definition(job, &account).map(|text| utf16(&text)),
        probe: None,
        add: vec![schtasks(&["/Create", "/F", "/XML", &file]), schtasks(&["/Run"])],
        remove: vec![schtasks(&["/Delete", "/F"])],
    })
}

/// A trigger that names its user needs no administrator. By default a task would get a window and
/// a low priority, and be stopped on battery or after three days.
fn definition(job: &Job, account: &str) -> Result<String, Error> {
    let words: Vec<_> = std::iter::once(job.program).chain(job.arguments).map(quoted).collect();
    let (command, account) = (xml(&words.join(" ")), xml(account));
    // The scheduler replaces `%NAME%`, and has no escape for it.
    if command.matches('%').count() > 1 {
        return Err(unfit("two percent signs"));
    }
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>clawmcp: one copy of each MCP server for all agents</Description>
  </RegistrationInfo>
  <Triggers>
    <LogonTrigger>
      <UserId>{account}</UserId>
    </LogonTrigger>
  </Triggers>
  <Principals>
    <Principal id="User">
      <UserId>{account}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>%SystemRoot%\System32\conhost.exe</Command>
      <Arguments>--headless {command}</Arguments>
    </Exec>
  </Actions>
</Task>
"#
    ))
}

/// No path holds a quote, but backslashes at its end would escape the closing one.
fn quoted(word: &str) -> String {
    let last_backslashes = &word[word.trim_end_matches('\\').len()..];
    format!("\"{word}{last_backslashes}\"")
}

/// With a byte-order mark, as the scheduler writes its own files.
fn utf16(text: &str) -> Vec<u8> {
    std::iter::once(0xfeff).chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_quoted_and_escaped() {
        let text =
            definition(&Job::sample(r"C:\R&D 1%\clawmcp.exe", r"D:\$a\"), r"PC\A&B").unwrap();
        let expected =
            r#">--headless "C:\R&amp;D 1%\clawmcp.exe" "service" "run" "--at-login" "D:\$a\\"<"#;
        assert!(text.contains(expected), "{text}");
        assert_eq!(text.matches(r"<UserId>PC\A&amp;B</UserId>").count(), 2);
    }

    #[test]
    fn a_path_that_could_name_a_variable_is_refused() {
        assert!(definition(&Job::sample(r"C:\clawmcp.exe", r"C:\%OS%"), "a").is_err());
    }

    #[test]
    fn the_file_is_little_endian_with_a_mark() {
        assert_eq!(utf16("<é"), [0xff, 0xfe, b'<', 0, 0xe9, 0]);
    }
}
