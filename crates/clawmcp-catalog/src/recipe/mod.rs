//! One way to run a server: a package's command or a remote's address, with gaps for its inputs.
//!
//! Each `Err(String)` here is the reason why a package or a remote is passed over.

mod inputs;
mod options;
mod package;
mod pinning;
mod remote;
mod render;
mod runner;

use clawmcp_config::schema::Transport;
pub use inputs::Input;
pub(crate) use inputs::{Template, looks_secret};
pub(crate) use render::{Rendered, Values};
pub(crate) use runner::Runner;

/// One way to run a server.
#[derive(Debug, Clone)]
pub struct Recipe {
    /// Tells it from the server's other ways, in any version: `npm:PACKAGE`, or a URL.
    pub label: String,
    /// What the user must or may give.
    pub inputs: Vec<Input>,
    pub(crate) method: Method,
    /// The environment's variables, or the headers.
    settings: Vec<Setting>,
}

#[derive(Debug, Clone)]
pub(crate) enum Method {
    Program(Program),
    Remote { url: Template, transport: Transport },
}

#[derive(Debug, Clone)]
pub(crate) struct Program {
    pub(crate) runner: Runner,
    /// For the runner, before the package.
    options: Vec<Argument>,
    /// The package at its version, such as `notes@1.2.0`.
    pinned: String,
    /// The package's executable, where it must be named.
    executable: Option<String>,
    /// For the server, after the package.
    arguments: Vec<Argument>,
}

#[derive(Debug, Clone)]
struct Argument {
    flag: Option<String>,
    value: Option<Template>,
    /// A value of `true` stands for the bare flag, and `false` for nothing.
    is_switch: bool,
}

#[derive(Debug, Clone)]
struct Setting {
    name: String,
    value: Template,
}

impl Recipe {
    /// Whether it is reached by a URL.
    pub fn is_remote(&self) -> bool {
        self.runner().is_none()
    }

    /// Whether it is an npm or Python package. A container has a fence of its own.
    pub fn can_be_confined(&self) -> bool {
        matches!(self.runner(), Some(Runner::Npx | Runner::Uvx))
    }

    pub(crate) fn runner(&self) -> Option<Runner> {
        match &self.method {
            Method::Program(program) => Some(program.runner),
            Method::Remote { .. } => None,
        }
    }

    /// The entry's key that holds its settings.
    pub(crate) fn settings_key(&self) -> &'static str {
        if self.is_remote() { "headers" } else { "env" }
    }

    /// Whether this input is the whole value of a variable or header of its own name.
    pub(crate) fn is_setting(&self, key: &str) -> bool {
        self.settings.iter().any(|it| it.name == key && it.value.only_input() == Some(key))
    }
}
