//! A map that keeps only its latest entries.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

const MAX_ENTRIES: usize = 10_000;

#[derive(Default)]
pub(crate) struct Recent<K, V> {
    pub(crate) entries: HashMap<K, V>,
    order: VecDeque<K>,
}

impl<K: Clone + Eq + Hash, V> Recent<K, V> {
    /// Sets the value, and says whether the key is new.
    pub(crate) fn insert(&mut self, key: K, value: V) -> bool {
        let is_new = self.entries.insert(key.clone(), value).is_none();
        if is_new {
            self.order.push_back(key);
            if self.order.len() > MAX_ENTRIES
                && let Some(oldest) = self.order.pop_front()
            {
                self.entries.remove(&oldest);
            }
        }
        is_new
    }
}
