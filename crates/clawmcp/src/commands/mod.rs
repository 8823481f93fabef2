//! One module for each command or family of commands.

pub(crate) mod serve;
