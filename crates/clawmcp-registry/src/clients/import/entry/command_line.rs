//! mcporter's short form, which has the program and its arguments in one string.

use std::path::Path;

use serde_json::Value;

use super::Reader;
use crate::clients::Client;

impl Reader<'_> {
    /// The words of `command`, if its client would split it.
    pub(super) fn split_command_line(&self, command: &Value) -> Option<Vec<Value>> {
        let line = command.as_str().filter(|line| line.contains(char::is_whitespace))?;
        let has_args = self.theirs.get("args").is_some_and(|args| !args[0].is_null());
        // A program's path may have spaces too.
        let whole = match Path::new(line).strip_prefix("~") {
            Ok(rest) => self.references.home.join(rest),
            Err(_) => self.found.file.parent()?.join(line),
        };
        if self.found.client != Some(Client::Mcporter) || has_args || whole.is_file() {
            return None;
        }
        Some(shlex::split(line)?.into_iter().map(Value::from).collect())
    }
}
