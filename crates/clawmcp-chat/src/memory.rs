//! The little that a chat knows and the Gateway does not say, or says only slowly.

use std::sync::Mutex;

use indexmap::IndexMap;

use crate::entries::Entry;
use crate::lock;

#[derive(Default)]
pub(crate) struct Memory {
    /// Of the attachments of each turn that we have tried to send.
    pub(crate) titles: Latest<Vec<Option<String>>, 1000>,
    /// By the row's id and its conversation.
    pub(crate) large_rows: Latest<Vec<Entry>, 100>,
    /// The Gateway's views that a reply has been given a link to.
    pub(crate) linked_views: Latest<(), 1000>,
}

/// Forgets the oldest beyond `LIMIT`.
#[derive(Default)]
pub(crate) struct Latest<T, const LIMIT: usize>(Mutex<IndexMap<String, T>>);

impl<T: Clone, const LIMIT: usize> Latest<T, LIMIT> {
    pub(crate) fn get(&self, key: &str) -> Option<T> {
        lock(&self.0).get(key).cloned()
    }

    /// Whether the key is new.
    pub(crate) fn put(&self, key: String, value: T) -> bool {
        let mut all = lock(&self.0);
        let is_new = all.insert(key, value).is_none();
        if all.len() > LIMIT {
            all.shift_remove_index(0);
        }
        is_new
    }
}
