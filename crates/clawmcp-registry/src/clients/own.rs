//! Reads a client's entry that starts clawmcp.

use std::path::Path;

use serde_json::Value;

use super::rules::words;

/// The command line of an entry that starts clawmcp.
pub(super) struct OwnEntry<'e> {
    entry: &'e Value,
    pub(super) program: &'e str,
    args: Vec<&'e str>,
}

impl<'e> OwnEntry<'e> {
    pub(super) fn of(entry: &'e Value) -> Option<Self> {
        let mut words = words(&entry["command"]).chain(words(&entry["args"]));
        let program = words.next()?;
        let file = program.rsplit(['/', '\\']).next()?.to_lowercase();
        // A download may have its version or platform in its name.
        file.starts_with("clawmcp").then(|| Self { entry, program, args: words.collect() })
    }

    /// `hub` or `connect`.
    pub(super) fn subcommand(&self) -> Option<&'e str> {
        self.args.iter().copied().find(|word| matches!(*word, "hub" | "connect"))
    }

    /// The server that it connects to.
    pub(super) fn server(&self) -> Option<&'e str> {
        let start = self.args.iter().position(|word| *word == "connect");
        let mut rest = self.args[start.filter(|_| !is_hub(self.entry))? + 1..].iter().copied();
        loop {
            match rest.next()? {
                "--" => return rest.next(),
                "--agent" | "--client" | "--profile" => drop(rest.next()),
                flag if flag.starts_with('-') => {}
                name => return Some(name),
            }
        }
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|word| word.split('=').next() == Some(flag))
    }

    pub(super) fn profile(&self) -> Option<&'e str> {
        self.value_of("--profile").or(self.has("--dev").then_some("dev"))
    }

    /// The name that rules know its client by.
    pub(super) fn client_name(&self) -> Option<&'e str> {
        self.value_of("--client")
    }

    fn value_of(&self, flag: &str) -> Option<&'e str> {
        let flags = self.args.split(|word| *word == "--").next()?;
        let joined = flags.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
        joined.or(flags.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]))
    }

    /// Whether it names a path where there is no file. A client may have any `PATH`.
    pub(super) fn has_moved(&self) -> bool {
        let path = Path::new(self.program);
        path.is_absolute() && !path.is_file()
    }

    /// The entry with another program, and with more flags.
    pub(super) fn mended(&self, program: &str, flags: &[&str]) -> Value {
        // In the order of an export, which then finds nothing to change.
        let place = self.args.iter().position(|word| matches!(*word, "--client" | "--"));
        let (before, after) = self.args.split_at(place.unwrap_or(self.args.len()));
        self.starting(program, [before, flags, after].concat())
    }

    /// An entry that an export has made, with another name for its client or with none.
    pub(super) fn renamed(&self, name: Option<&str>) -> Value {
        let mut args = self.args.clone();
        if let Some(place) = args.windows(2).position(|pair| pair[0] == "--client") {
            args.splice(place..place + 2, name.into_iter().flat_map(|name| ["--client", name]));
        }
        self.starting(self.program, args)
    }

    fn starting(&self, program: &str, args: Vec<&str>) -> Value {
        let mut entry = self.entry.clone();
        if entry["command"].is_array() {
            entry["command"] = [vec![program], args].concat().into();
        } else {
            (entry["command"], entry["args"]) = (program.into(), args.into());
        }
        entry
    }
}

/// Whether an entry starts `clawmcp hub` or `clawmcp connect`.
pub(super) fn is_ours(entry: &Value) -> bool {
    OwnEntry::of(entry).is_some_and(|own| own.subcommand().is_some())
}

pub(super) fn is_hub(entry: &Value) -> bool {
    OwnEntry::of(entry).is_some_and(|own| own.subcommand() == Some("hub"))
}
