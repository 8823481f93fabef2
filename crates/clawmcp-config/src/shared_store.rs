//! A store that several machines share, in place of files under the state directory.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::{fmt, io};

/// What the config's readers need to know of a shared store.
pub trait Inventory: Send + Sync {
    /// For messages. It holds no secret, and is the same for all who use this store.
    fn name(&self) -> &str;

    /// Changes with any rule, secret or sign-in. It does not wait for the network.
    fn revision(&self) -> u64;

    /// A number for each secret's name, which changes with its value.
    fn secret_stamps(&self) -> io::Result<BTreeMap<String, u64>>;
}

/// Each crate that keeps state defines how, and finds its own [part](Self::part) here. So none of
/// them depends on a database, and neither does an embedder.
#[derive(Clone)]
pub struct SharedStore(Arc<AssertUnwindSafe<Parts>>);

struct Parts {
    inventory: Arc<dyn Inventory>,
    others: Vec<Box<dyn Any + Send + Sync>>,
}

impl SharedStore {
    /// No two of `parts` have one type.
    pub fn new(inventory: Arc<dyn Inventory>, parts: Vec<Box<dyn Any + Send + Sync>>) -> Self {
        Self(Arc::new(AssertUnwindSafe(Parts { inventory, others: parts })))
    }

    /// Its name, its revision and its secrets' names.
    pub fn inventory(&self) -> &dyn Inventory {
        &*self.0.inventory
    }

    /// The part of this type.
    ///
    /// # Panics
    ///
    /// If it was made without one. To use the files instead would split the state in two.
    pub fn part<T: Any>(&self) -> &T {
        let found = self.0.others.iter().find_map(|part| part.downcast_ref());
        found.expect("a shared store has every part")
    }
}

impl PartialEq for SharedStore {
    fn eq(&self, other: &Self) -> bool {
        self.inventory().name() == other.inventory().name()
    }
}

impl Eq for SharedStore {}

impl fmt::Debug for SharedStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.inventory().name())
    }
}
