//! The stored secrets that this process has read.
//!
//! A running server outlives the config that it was started from, and in the service each client
//! has a config of its own. The redactors of all of them must know its secrets.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use crate::common::lock;

/// A password manager may give each start another value.
const REMEMBERED_LINES: usize = 256;

static REVEALED: Mutex<BTreeMap<String, VecDeque<String>>> = Mutex::new(BTreeMap::new());

pub(super) fn remember<'v>(name: &str, parts: impl Iterator<Item = &'v str>) {
    let mut revealed = lock(&REVEALED);
    let known = revealed.entry(name.to_owned()).or_default();
    let mut fresh: VecDeque<_> = parts.map(str::to_owned).collect();
    known.retain(|part| !fresh.contains(part));
    known.truncate(REMEMBERED_LINES);
    fresh.append(known);
    *known = fresh;
}

/// Each known part of these secrets with its secret's name, the longest first.
pub(super) fn parts(names: &[String]) -> Vec<(&str, String)> {
    let mut parts = Vec::new();
    for name in names {
        let known = lock(&REVEALED).get(name).cloned().unwrap_or_default();
        parts.extend(known.into_iter().map(|part| (name.as_str(), part)));
    }
    parts.sort_by_key(|(_, part)| std::cmp::Reverse(part.len()));
    parts
}
