//! One module for each command or family of commands.

pub(crate) mod add;
pub(crate) mod audit;
pub(crate) mod calling;
mod clients;
pub(crate) mod config;
pub(crate) mod configure;
pub(crate) mod connect;
pub(crate) mod console;
pub(crate) mod doctor;
mod entry_flags;
pub(crate) mod export;
pub(crate) mod hub;
mod ignored;
pub(crate) mod import;
pub(crate) mod inspect;
pub(crate) mod logs;
pub(crate) mod oversight;
mod pinning;
pub(crate) mod probe;
pub(crate) mod reload;
pub(crate) mod replace;
mod saving;
pub(crate) mod serve;
pub(crate) mod service;
pub(crate) mod setup;
pub(crate) mod sign_in;
pub(crate) mod tools;
