//! Prints a result's content, and saves what is binary.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use clawmcp_config::redact::Redactor;
use clawmcp_pool::rpc::Json;
use indicatif::HumanBytes;
use serde_json::Value;

use super::{OutputFlags, indent, items, text};
use crate::output::{self, FAINT};

const MAX_FILES: usize = 1000;
/// No part of a file's name comes from the server, which only picks from this list.
const EXTENSIONS: [(&str, &str); 14] = [
    ("application/gzip", "gz"),
    ("application/json", "json"),
    ("application/pdf", "pdf"),
    ("application/zip", "zip"),
    ("audio/mpeg", "mp3"),
    ("audio/ogg", "ogg"),
    ("audio/wav", "wav"),
    ("image/gif", "gif"),
    ("image/jpeg", "jpg"),
    ("image/png", "png"),
    ("image/svg+xml", "svg"),
    ("image/webp", "webp"),
    ("text/plain", "txt"),
    ("video/mp4", "mp4"),
];
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Prints one result.
pub(super) struct Printer {
    as_json: bool,
    directory: Option<PathBuf>,
    saved: usize,
    /// The number in the name of the last file that was tried.
    number: u64,
    /// A part that cannot be saved fails the command, after the other parts are shown.
    failure: Option<anyhow::Error>,
}

impl Printer {
    /// Makes the directory now: after a call that had effects, it is too late to fail.
    pub(super) fn new(flags: &OutputFlags) -> anyhow::Result<Self> {
        if let Some(directory) = &flags.out {
            fs::create_dir_all(directory)
                .and_then(|()| tempfile::tempfile_in(directory))
                .with_context(|| format!("cannot save files in {}", directory.display()))?;
        }
        let directory = flags.out.clone();
        Ok(Self { as_json: flags.json, directory, saved: 0, number: 0, failure: None })
    }

    pub(super) fn tool_result(mut self, written: &Json) -> anyhow::Result<()> {
        let content = written.get("content").map(|content| content.value()).unwrap_or_default();
        let parts = parts(&content);
        let has_text = parts.iter().any(|part| !is_blank(part) && words(part).is_some());
        let is_empty = parts.iter().all(is_blank);
        let data = if has_text || self.as_json { None } else { data(written, is_empty) };
        for part in parts.iter().filter(|part| data.is_none() || !is_blank(part)) {
            self.part(part);
        }
        match data {
            Some(data) => indent::print(&data),
            None if is_empty && !self.as_json => {
                output::hint("the tool succeeded, with no content")
            }
            None => {}
        }
        self.finish(written)
    }

    /// Returns what it printed as the error, which under `--json` is nothing.
    pub(super) fn tool_error(
        mut self,
        written: &Json,
        redactor: &Redactor,
    ) -> anyhow::Result<String> {
        let result = written.value();
        let parts = parts(&result["content"]).iter().filter(|part| !is_blank(part));
        let texts: Vec<_> = parts.clone().filter_map(words).collect();
        for part in parts.filter(|part| words(part).is_none()) {
            self.part(part);
        }
        let mut said = String::new();
        if !self.as_json {
            said = redactor.apply(&if texts.is_empty() {
                let reason = data(written, true).map(|data| format!("{:#}", data.value()));
                reason.unwrap_or_else(|| "the tool failed and gave no reason".to_owned())
            } else {
                texts.join("\n")
            });
            output::error(said.trim_end());
        }
        self.finish(written).map(|()| said)
    }

    pub(super) fn resource(mut self, written: &Json) -> anyhow::Result<()> {
        let result = written.value();
        let is_piped = !self.as_json && self.directory.is_none() && !output::is_terminal();
        match parts(&result["contents"]) {
            [only] if is_piped => match (only["blob"].as_str(), words(only)) {
                (Some(encoded), _) => output::raw(&decode(encoded)?),
                (None, Some(text)) => output::raw(text.as_bytes()),
                (None, None) => output::json(only),
            },
            contents => contents.iter().for_each(|part| self.part(part)),
        }
        self.finish(written)
    }

    /// A lone message from the user has no label, so that it can be piped to a model.
    pub(super) fn prompt(mut self, written: &Json) -> anyhow::Result<()> {
        let result = written.value();
        let messages = items(&result["messages"]);
        for message in messages {
            if !self.as_json && (messages.len() > 1 || message["role"] != "user") {
                output::styled(&[(FAINT, &format!("[{}]", text(&message["role"])))]);
            }
            self.part(&message["content"]);
        }
        self.finish(written)
    }

    fn finish(self, result: &Json) -> anyhow::Result<()> {
        if self.as_json {
            indent::print(result);
        }
        // A second document on standard output would spoil the first.
        self.failure.map_or(Ok(()), |error| Err(crate::failure::AfterResult(error).into()))
    }

    fn part(&mut self, part: &Value) {
        let part = if part["type"] == "resource" { &part["resource"] } else { part };
        if let Some(encoded) = part["blob"].as_str().or(part["data"].as_str()) {
            if let Err(error) = self.binary(encoded, text(&part["mimeType"])) {
                self.failure.get_or_insert(error);
            }
        } else if !self.as_json {
            match words(part).or(part["uri"].as_str()) {
                Some(text) => print_text(text),
                None => output::json(part),
            }
        }
    }

    fn binary(&mut self, encoded: &str, media_type: &str) -> anyhow::Result<()> {
        let Some(directory) = &self.directory else {
            if !self.as_json {
                let size = HumanBytes(encoded.len() as u64 / 4 * 3);
                let kind = if media_type.is_empty() { "binary content" } else { media_type };
                output::warn(&format!("{size} of {kind} is not shown; --out DIR saves it"));
            }
            return Ok(());
        };
        ensure!(self.saved < MAX_FILES, "only {MAX_FILES} files were saved; --json has them all");
        let bytes = decode(encoded)?;
        let essence = media_type.split(';').next().unwrap_or_default().trim();
        let known = EXTENSIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(essence));
        let extension = known.map_or("bin", |(_, extension)| extension);
        let path = loop {
            self.number += 1;
            let path = directory.join(format!("result-{}.{extension}", self.number));
            match File::create_new(&path).and_then(|mut file| file.write_all(&bytes)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                written => {
                    written.with_context(|| format!("could not write {}", path.display()))?;
                    break path.display().to_string();
                }
            }
        };
        self.saved += 1;
        if self.as_json {
            output::aside(&format!("saved {path}\n"));
        } else {
            output::line(path);
        }
        Ok(())
    }
}

/// A list's items. Some servers send one part, or bare text, in the place of the list.
fn parts(content: &Value) -> &[Value] {
    match content {
        Value::Null | Value::Array(_) => items(content),
        part => std::slice::from_ref(part),
    }
}

fn words(part: &Value) -> Option<&str> {
    part["text"].as_str().or(part.as_str())
}

fn is_blank(part: &Value) -> bool {
    words(part).is_some_and(|text| text.trim().is_empty())
}

/// What a result has beside its `content`. Members that MCP does not name count only if `any`.
fn data(result: &Json, any: bool) -> Option<Json> {
    let usual = ["content", "structuredContent", "isError", "resultType", "_meta"];
    let has_others = || any && result.members().iter().any(|(key, _)| !usual.contains(&key));
    let structured = result.get("structuredContent").filter(|it| *it != Json::NULL);
    structured.or_else(|| has_others().then(|| result.clone()))
}

/// A terminal gets text that cannot control it, and a pipe gets the text as it is.
fn print_text(text: &str) {
    if output::is_terminal() {
        output::line(text.lines().collect::<Vec<_>>().join("\n"));
    } else {
        output::raw(text.as_bytes());
        if !text.ends_with('\n') {
            output::raw(b"\n");
        }
    }
}

fn decode(encoded: &str) -> anyhow::Result<Vec<u8>> {
    // Some encoders wrap their lines.
    let encoded: String = encoded.split_ascii_whitespace().collect();
    BASE64.decode(encoded).context("the server's binary content is not base64; --json shows it")
}
