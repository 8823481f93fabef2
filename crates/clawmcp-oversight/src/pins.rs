//! What a server offered when its user last looked, and how it differs now.

use std::collections::BTreeMap;

use clawmcp_config::Digest;
use clawmcp_config::redact::Redactor;
use clawmcp_pool::{Catalog, Tool};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::history::{Outcome, Record};
use crate::store::Document;
use crate::{Error, Oversight, Rulebook, Time, visible};

/// For one server.
const MAX_HELD: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Pins {
    pub(crate) servers: BTreeMap<String, Pin>,
}

/// One server's tools and instructions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pin {
    /// When it was taken.
    pub at: Time,
    instructions: Option<Pinned>,
    tools: IndexMap<String, Pinned>,
    /// Further definitions that a running server has listed, as after a call or to another client.
    #[serde(default)]
    variants: Vec<(String, Pinned)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Pinned {
    /// Of all of it, which is what is compared.
    sha256: String,
    /// For people. A server may repeat its credentials, so those are masked.
    text: String,
}

/// The last definition of each tool that has been held back, by its server and its name.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Held {
    servers: BTreeMap<String, IndexMap<String, Pinned>>,
}

/// One difference from a pin.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    /// `None` for the instructions.
    pub tool: Option<String>,
    /// How it differs.
    pub change: Change,
    /// The lines that have gone, each with `-` before it, and the new ones with `+`.
    pub lines: Vec<String>,
}

/// How something differs from what was known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Change {
    Added,
    Changed,
    Removed,
}

impl Pinned {
    /// A guess at a secret could hide an instruction from whoever reviews it.
    fn of(text: &str, redactor: &Redactor) -> Self {
        Self { sha256: digest(text), text: redactor.apply_known(text) }
    }
}

impl Pin {
    /// Of what a server lists now.
    pub fn of(catalog: &Catalog, redactor: &Redactor) -> Self {
        let tools = catalog
            .tools()
            .map(|tool| (tool.name().to_owned(), Pinned::of(&canonical(tool), redactor)));
        let instructions = catalog.instructions().map(|text| Pinned::of(text, redactor));
        Self { at: Time::now(), instructions, tools: tools.collect(), variants: Vec::new() }
    }

    fn has(&self, tool: &str, sha256: &str) -> bool {
        let variants = self.variants.iter().filter(|(name, _)| name == tool).map(|(_, it)| it);
        self.tools.get(tool).into_iter().chain(variants).any(|it| it.sha256 == sha256)
    }

    /// Takes over the variants of `earlier` for the tools that have not changed since.
    pub fn inherit(&mut self, earlier: &Self) {
        let digest = |pin: &Self, name: &str| pin.tools.get(name).map(|it| it.sha256.clone());
        for (name, variant) in &earlier.variants {
            if digest(self, name) == digest(earlier, name) && !self.has(name, &variant.sha256) {
                self.variants.push((name.clone(), variant.clone()));
            }
        }
    }

    /// How many tools it has.
    pub fn tool_count(&self) -> usize {
        self.tools.len()
    }

    /// Whether it lacks this tool as it is now.
    pub fn holds_back(&self, tool: &Tool) -> bool {
        !self.has(tool.name(), &digest(&canonical(tool)))
    }

    /// The server's instructions if they are as pinned, and else the pinned ones.
    pub fn instructions<'t>(&'t self, now: Option<&'t str>) -> Option<&'t str> {
        let pinned = self.instructions.as_ref()?;
        now.filter(|now| digest(now) == pinned.sha256).or(Some(&pinned.text))
    }

    /// How `now` differs from it, with invisible characters made visible.
    pub fn differences(&self, now: &Self) -> Vec<Difference> {
        let is_new = |(name, it): &(&String, &Pinned)| !self.has(name, &it.sha256);
        let present =
            now.tools.iter().chain(now.variants.iter().map(|(name, it)| (name, it))).filter(is_new);
        let present = present.map(|(name, it)| (Some(name), self.tools.get(name), Some(it)));
        let gone = self.tools.iter().filter(|(name, _)| !now.tools.contains_key(*name));
        let gone = gone.map(|(name, it)| (Some(name), Some(it), None));
        let instructions = (None, self.instructions.as_ref(), now.instructions.as_ref());
        let all = [instructions].into_iter().chain(present).chain(gone);
        all.filter_map(|(tool, before, after)| {
            let change = match (before, after) {
                (Some(before), Some(after)) if before.sha256 != after.sha256 => Change::Changed,
                (None, Some(_)) => Change::Added,
                (Some(_), None) => Change::Removed,
                _ => return None,
            };
            let [before, after] = [before, after].map(|it| it.map_or("", |it| &it.text));
            Some(Difference {
                tool: tool.map(|it| visible(it)),
                change,
                lines: changed_lines(before, after),
            })
        })
        .collect()
    }
}

/// The tools in which two lists of one server differ.
fn changes<'c>(before: &'c Catalog, after: &'c Catalog) -> Vec<(&'c str, Change)> {
    let present = after.tools().filter_map(|tool| match before.tool(tool.name()) {
        None => Some((tool.name(), Change::Added)),
        Some(old) if old.json() == tool.json() || canonical(old) == canonical(tool) => None,
        Some(_) => Some((tool.name(), Change::Changed)),
    });
    let gone = before.tools().filter(|tool| after.tool(tool.name()).is_none());
    present.chain(gone.map(|tool| (tool.name(), Change::Removed))).collect()
}

impl Rulebook {
    /// The pin of this server.
    pub fn pin(&self, server: &str) -> Option<&Pin> {
        self.pins.servers.get(server)
    }

    /// Every pin, by its server's name.
    pub fn pins(&self) -> &BTreeMap<String, Pin> {
        &self.pins.servers
    }
}

impl Oversight {
    /// Keeps the definitions that a pin has held back, for its user to review. It blocks.
    pub fn note_held(
        &self,
        server: &str,
        tools: &[Tool],
        redactor: &Redactor,
    ) -> Result<(), Error> {
        let pinned = |tool: &Tool| (tool.name().to_owned(), Pinned::of(&canonical(tool), redactor));
        self.edit(|editor| {
            let pins: Pins = editor.load(Document::Pins)?;
            let is_held =
                |tool: &&Tool| pins.servers.get(server).is_some_and(|it| it.holds_back(tool));
            editor.state(Document::Held, |held: &mut Held| {
                let known = held.servers.entry(server.to_owned()).or_default();
                known.extend(tools.iter().filter(is_held).map(pinned));
                known.drain(..known.len().saturating_sub(MAX_HELD));
            })
        })
    }

    /// `pin` with the definitions that this server's pin has held back, as variants.
    pub fn with_held(&self, server: &str, mut pin: Pin) -> Pin {
        let held =
            self.load(Document::Held).ok().and_then(|mut held: Held| held.servers.remove(server));
        for (name, definition) in held.into_iter().flatten() {
            if !pin.has(&name, &definition.sha256) {
                pin.variants.push((name, definition));
            }
        }
        pin
    }

    /// Notes in the history how a server's tools differ from those that it listed before.
    pub fn note_changes(&self, server: &str, before: &Catalog, after: &Catalog) {
        for (tool, change) in changes(before, after) {
            let outcome = match change {
                Change::Added => Outcome::ToolAdded,
                Change::Changed => Outcome::ToolChanged,
                Change::Removed => Outcome::ToolRemoved,
            };
            self.record(&Record::new("", server, tool, outcome));
        }
    }

    /// Sets or removes a server's pin, and returns the one that it had.
    pub fn set_pin(&self, server: &str, pin: Option<Pin>) -> Result<Option<Pin>, Error> {
        self.edit(|editor| {
            // It is only a note of what was seen.
            let _ = editor.state(Document::Held, |held: &mut Held| held.servers.remove(server));
            editor.state(Document::Pins, |pins: &mut Pins| match pin {
                Some(pin) => pins.servers.insert(server.to_owned(), pin),
                None => pins.servers.remove(server),
            })
        })
    }
}

/// Indented JSON with its keys in order, since some servers order them anew at each start.
fn canonical(tool: &Tool) -> String {
    let Ok(mut value) = tool.json().parse::<Value>() else { return tool.json().to_string() };
    value.sort_all_objects();
    format!("{value:#}")
}

fn digest(text: &str) -> String {
    Digest::of(text).to_string()
}

/// All from the first line that differs to the last.
fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let [mut before, mut after] =
        [before, after].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    let same = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    while before.len().min(after.len()) > same && before.last() == after.last() {
        before.pop();
        after.pop();
    }
    let marked = |mark, lines: &[&str]| -> Vec<_> {
        lines[same..].iter().map(|line| format!("{mark} {}", visible(line))).collect()
    };
    [marked('-', &before), marked('+', &after)].concat()
}
