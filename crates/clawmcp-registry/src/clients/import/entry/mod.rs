//! Turns another client's entry into ours.
//!
//! Clients seldom give one key two meanings, so one reader knows all their keys. It removes each
//! key that it understands, and reports those that remain.

mod command_line;
mod oauth;

use std::path::Path;

use clawmcp_config::schema::{ApprovalMode, ToolFilter};
use clawmcp_config::{Environment, Server, narrowing};
use serde_json::{Map, Value, json};

use super::references::References;
use super::sources::Found;
use crate::Level;
use crate::clients::{Client, Locations, Notes, looks_like_sse, number};

/// Fails with the reason to skip the entry.
pub(super) fn convert(
    found: &Found,
    locations: &Locations,
    environment: &Environment,
    notes: &mut Notes,
) -> Result<Value, String> {
    let project = found.project.as_deref().unwrap_or(&locations.project);
    let mut reader = Reader {
        found,
        theirs: found.entry.as_object().cloned().ok_or("the entry is not an object")?,
        ours: json!({}),
        references: References {
            client: found.client,
            home: &locations.home,
            project,
            environment,
            keeps_fallbacks: found.keeps_fallbacks,
        },
        notes,
    };
    let kind = reader.take(&["type", "transport"]);
    match reader.take(&["command"]) {
        Some(command) => reader.program(command)?,
        None => reader.remote(kind.as_ref().and_then(Value::as_str))?,
    }
    reader.timeouts();
    reader.filter()?;
    reader.denials()?;
    reader.settings();
    Ok(reader.finish())
}

struct Reader<'r> {
    found: &'r Found,
    theirs: Map<String, Value>,
    /// A null stands for a key to leave out.
    ours: Value,
    references: References<'r>,
    notes: &'r mut Notes,
}

impl Reader<'_> {
    /// Removes the first of these keys that has a value, however it is cased or joined.
    fn take(&mut self, keys: &[&str]) -> Option<Value> {
        let key = keys.iter().find_map(|wanted| {
            let matches = |key: &str| key.replace('_', "").eq_ignore_ascii_case(wanted);
            self.theirs.iter().find(|(key, value)| matches(key) && !value.is_null())
        });
        let key = key?.0.clone();
        self.theirs.shift_remove(&key)
    }

    fn text(&mut self, value: &Value, field: &str) -> Result<String, String> {
        match value {
            Value::String(text) => Ok(self.references.translate(text, field, self.notes)),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(format!("`{field}` must be a string")),
        }
    }

    fn list(&mut self, keys: &[&str], field: &str) -> Result<Option<Vec<Value>>, String> {
        let list = self.take(keys).map(serde_json::from_value).transpose();
        list.map_err(|_| format!("`{field}` must be a list"))
    }

    fn block(&mut self, keys: &[&str], field: &str) -> Result<Map<String, Value>, String> {
        let block = self.take(keys).map(serde_json::from_value::<Map<_, _>>).transpose();
        let mut block =
            block.map_err(|_| format!("`{field}` must be an object"))?.unwrap_or_default();
        block.retain(|_, value| !value.is_null());
        Ok(block)
    }

    /// Copies `env` or `headers`.
    fn copy_block(&mut self, keys: &[&str], field: &str) -> Result<(), String> {
        for (key, value) in self.block(keys, field)? {
            self.ours[field][&key] = self.text(&value, &format!("{field}.{key}"))?.into();
        }
        Ok(())
    }

    fn variable(&mut self, name: &Value, field: &str) -> Result<String, String> {
        self.references.named(name.as_str().unwrap_or_default(), field, self.notes)
    }

    fn program(&mut self, command: Value) -> Result<(), String> {
        let mut words = match command {
            Value::Array(words) => words,
            // Zed's older form.
            Value::Object(mut launch) => {
                let path = launch.shift_remove("path");
                self.theirs.extend(launch);
                Vec::from_iter(path)
            }
            word => self.split_command_line(&word).unwrap_or_else(|| vec![word]),
        };
        words.extend(self.list(&["args"], "args")?.unwrap_or_default());
        let field = |index| if index == 0 { "command" } else { "args" };
        let words = words.iter().enumerate().map(|(index, word)| self.text(word, field(index)));
        let words = words.collect::<Result<Vec<_>, _>>()?;
        let (command, args) = words
            .split_first()
            .filter(|(command, _)| !command.trim().is_empty())
            .ok_or("`command` is empty")?;
        self.ours = json!({"command": command, "args": (!args.is_empty()).then_some(args)});
        self.copy_block(&["env", "environment"], "env")?;
        for variable in self.list(&["envVars"], "env_vars")?.unwrap_or_default() {
            let name = variable.get("name").unwrap_or(&variable);
            let reference = self.variable(name, "env_vars")?;
            self.ours["env"][name.as_str().unwrap_or_default()] = reference.into();
        }
        self.working_directory(&words)
    }

    /// We start servers from anywhere, so what was relative to the project must say so.
    fn working_directory(&mut self, words: &[String]) -> Result<(), String> {
        let found = self.found;
        let base = match found.client {
            Some(Client::Mcporter) => found.file.parent(),
            _ => found.project.as_deref(),
        };
        let cwd = match self.take(&["cwd"]) {
            Some(cwd) => {
                let cwd = self.text(&cwd, "cwd")?;
                Some(match (Path::new(&cwd).strip_prefix("~"), base) {
                    (Ok(rest), _) => self.references.home.join(rest),
                    (_, Some(base)) if !cwd.starts_with("${") => base.join(&cwd),
                    _ => cwd.into(),
                })
            }
            None => base.map(Path::to_owned).filter(|base| {
                let is_there = |word: &String| {
                    !word.is_empty() && Path::new(word).is_relative() && base.join(word).exists()
                };
                found.starts_in_project || words.iter().any(is_there)
            }),
        };
        self.ours["cwd"] = cwd.map(|cwd| cwd.to_string_lossy().into_owned()).into();
        Ok(())
    }

    fn remote(&mut self, kind: Option<&str>) -> Result<(), String> {
        let http_url = self.take(&["httpUrl"]);
        let is_http = http_url.is_some() || self.found.client == Some(Client::Codex);
        let url = http_url.or_else(|| self.take(&["url", "serverUrl", "baseUrl"]));
        let url = url.ok_or(if self.found.client == Some(Client::Zed) {
            "it belongs to a Zed extension"
        } else {
            "it has neither a `command` nor a `url`"
        })?;
        let url = self.text(&url, "url")?;
        let kind = kind.map(|kind| kind.trim().to_ascii_lowercase().replace(['-', '_'], ""));
        // OpenClaw reads a missing transport as SSE, so it is always stated.
        let is_sse = match kind.as_deref() {
            _ if is_http => false,
            Some("sse") => true,
            // VS Code falls back to SSE.
            Some("http") if self.found.client == Some(Client::VsCode) => looks_like_sse(&url),
            Some("http" | "streamablehttp") => false,
            None | Some("" | "remote") => looks_like_sse(&url),
            Some(_) => return Err("its `type` is none of stdio, http and sse".to_owned()),
        };
        self.ours =
            json!({"url": url, "transport": if is_sse { "sse" } else { "streamable-http" }});
        self.copy_block(&["headers", "httpHeaders"], "headers")?;
        for (header, name) in self.block(&["envHttpHeaders"], "env_http_headers")? {
            self.ours["headers"][&header] = self.variable(&name, "env_http_headers")?.into();
        }
        let token = match self.take(&["bearerTokenEnvVar", "bearerTokenEnv"]) {
            Some(name) => Some(self.variable(&name, "bearer_token_env_var")?),
            None => {
                self.take(&["bearerToken"]).map(|it| self.text(&it, "bearerToken")).transpose()?
            }
        };
        if let Some(token) = token {
            self.ours["headers"]["Authorization"] = format!("Bearer {token}").into();
        }
        self.oauth();
        Ok(())
    }

    /// Whether the config can hold an optional setting. If not, it costs only itself.
    fn fits(&mut self, what: &str, setting: &Value) -> bool {
        let fits = Server::new("optional", setting, self.references.environment).is_ok();
        if !fits {
            self.notes
                .warn(format!("its {what} has a value that OpenClaw refuses, and is dropped"));
        }
        fits
    }

    /// A switch, which people also write in quotes.
    fn switch(&mut self, key: &str) -> Option<Value> {
        let value = self.take(&[key])?;
        let quoted = value.as_str().and_then(|it| it.trim().to_lowercase().parse::<bool>().ok());
        Some(quoted.map_or(value, Value::from))
    }

    fn timeouts(&mut self) {
        // OpenCode 2 has one for each phase.
        if let Some(phases) = self.theirs.get("timeout").and_then(Value::as_object).cloned() {
            self.theirs.shift_remove("timeout");
            self.theirs.extend(phases.into_iter().map(|(key, it)| (format!("timeout.{key}"), it)));
        }
        let own = match self.found.client {
            Some(Client::Claude | Client::Gemini) => Some(("timeout", "requestTimeoutMs", 1.0)),
            Some(Client::Zed) => Some(("timeout", "requestTimeoutMs", 1000.0)),
            Some(Client::OpenCode) => Some(("timeout", "connectionTimeoutMs", 1.0)),
            // Its unit is unknown, so it is reported with the rest.
            _ => None,
        };
        let common = [
            ("startupTimeoutSec", "connectionTimeoutMs", 1000.0),
            ("startupTimeoutMs", "connectionTimeoutMs", 1.0),
            ("connectionTimeoutMs", "connectionTimeoutMs", 1.0),
            ("timeout.startup", "connectionTimeoutMs", 1.0),
            ("timeout.request", "requestTimeoutMs", 1.0),
            ("toolTimeoutSec", "requestTimeoutMs", 1000.0),
            ("requestTimeoutMs", "requestTimeoutMs", 1.0),
        ];
        for (theirs, ours, milliseconds) in common.into_iter().chain(own) {
            if let Some(timeout) = self.take(&[theirs]) {
                let timeout = timeout.as_f64().or_else(|| timeout.as_str()?.trim().parse().ok());
                match timeout.map(|it| (it * milliseconds).round()) {
                    Some(it) if it > 0.0 && it.is_finite() => self.ours[ours] = number(it),
                    _ => self.notes.warn("a timeout that is not a positive number is dropped"),
                }
            }
        }
    }

    fn filter(&mut self) -> Result<(), String> {
        if let Some(filter) = self.take(&["toolFilter"]) {
            self.ours["toolFilter"] = filter;
            return Ok(());
        }
        // In VS Code's portable form `tools` is a list, where `*` means all. In Codex it is a table.
        let is_list = self.theirs.get("tools").is_some_and(Value::is_array);
        let offered = if is_list { self.list(&["tools"], "tools")? } else { None };
        let offered = offered.filter(|tools| !tools.contains(&json!("*")));
        let mut include = self
            .list(&["enabledTools", "includeTools", "allowedTools"], "the tools to offer")?
            .or(offered);
        let mut exclude = self
            .list(&["disabledTools", "excludeTools", "blockedTools"], "the tools to hide")?
            .unwrap_or_default();
        let is_glob = |name: &Value| name.as_str().is_some_and(|name| name.contains('*'));
        if let Some(names) = include.as_mut().filter(|names| names.iter().any(is_glob)) {
            names.retain(|name| !is_glob(name));
            self.notes.warn("a tool name with `*` is dropped: here it would offer more tools");
        }
        match include {
            // We cannot store an empty list, and without one every tool would be offered.
            Some(names) if names.is_empty() => exclude = vec![json!("*")],
            Some(names) => self.ours["toolFilter"]["include"] = names.into(),
            None => {}
        }
        if !exclude.is_empty() {
            self.ours["toolFilter"]["exclude"] = exclude.into();
        }
        Ok(())
    }

    /// Also hides what the client denies outside the entry.
    fn denials(&mut self) -> Result<(), String> {
        let denied = self.found.rules.filter(&self.found.name);
        if denied != ToolFilter::default() {
            let own: Option<ToolFilter> = serde_json::from_value(self.ours["toolFilter"].take())
                .map_err(|_| "its tool filter must be lists of names")?;
            self.ours["toolFilter"] = json!(narrowing::both(own.unwrap_or_default(), denied));
        }
        Ok(())
    }

    fn settings(&mut self) {
        for key in ["supportsParallelToolCalls", "sslVerify"] {
            let value = self.switch(key);
            self.ours[key] =
                value.filter(|it| self.fits(&format!("`{key}`"), &json!({key: it}))).into();
        }
        for key in ["clientCert", "clientKey", "codex"] {
            self.ours[key] = self.take(&[key]).into();
        }
        if let Some(mut mode) = self.take(&["defaultToolsApprovalMode"]) {
            if serde_json::from_value::<ApprovalMode>(mode.clone()).is_err() {
                self.notes.warn("its `default_tools_approval_mode` is unknown to OpenClaw, and becomes `prompt`");
                mode = "prompt".into();
            }
            self.ours["codex"] = json!({"defaultToolsApprovalMode": mode});
        }
        let [enabled, disabled] = ["enabled", "disabled"].map(|key| self.switch(key));
        let is_off = enabled.is_some_and(|it| it != true) || disabled.is_some_and(|it| it != false);
        if let Some(reason) = self.found.switched_off {
            self.notes.add(Level::Info, format!("it is saved as disabled: {reason}"));
        }
        if is_off || self.found.switched_off.is_some() {
            self.ours["enabled"] = false.into();
        }
    }

    fn finish(mut self) -> Value {
        // Zed marks the entries that are not an extension's.
        self.take(&["source"]);
        let is_blank =
            |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
        let rest = self.theirs.iter().filter(|(_, value)| !is_blank(value));
        let rest: Vec<_> = rest.map(|(key, _)| format!("`{key}`")).collect();
        if !rest.is_empty() {
            self.notes.warn(format!("not carried over: {}", rest.join(", ")));
        }
        if let Value::Object(members) = &mut self.ours {
            members.retain(|_, value| !value.is_null());
        }
        self.ours
    }
}
