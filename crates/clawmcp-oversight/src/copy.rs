//! Takes one store's documents and history to another.

use std::collections::HashMap;

use clawmcp_config::Digest;

use crate::history::Filter;
use crate::store::{Document, Entry};
use crate::{Error, Oversight};

const BATCH: usize = 4096;

impl Oversight {
    /// The names of its documents, each with whether `target` has another text for it.
    pub fn compare(&self, target: &Self) -> Result<Vec<(&'static str, bool)>, Error> {
        let mut all = Vec::new();
        for (document, text) in self.texts()? {
            let theirs = target.store.documents.read(document)?;
            all.push((document.name(), theirs.is_some_and(|theirs| theirs != text)));
        }
        Ok(all)
    }

    /// Replaces the documents of `target` with its own, and adds its history. A second run adds no
    /// record twice. Returns how many records there are.
    pub fn copy_to(&self, target: &Self) -> Result<usize, Error> {
        let texts = self.texts()?;
        target.edit(|editor| texts.iter().try_for_each(|(it, text)| editor.write(*it, text)))?;

        let (records, mut alike) = (self.history(&Filter::default(), usize::MAX)?, HashMap::new());
        let entry = |record: crate::history::Record| {
            let digest = Digest::of(serde_json::json!(record).to_string());
            let number: &mut u32 = alike.entry(digest).or_default();
            *number += 1;
            let own = || format!("{:.24}-{number}", digest.to_string());
            Entry { key: record.approval_key().unwrap_or_else(own), record }
        };
        let entries: Vec<_> = records.into_iter().map(entry).collect();
        for batch in entries.chunks(BATCH) {
            target.store.history.append(batch, u32::MAX, false)?;
        }
        Ok(entries.len())
    }

    /// Fails for what would deny every tool there.
    fn texts(&self) -> Result<Vec<(Document, String)>, Error> {
        self.read()?;
        let text = |it| Ok(self.store.documents.read(it)?.map(|text| (it, text)));
        Document::ALL.into_iter().map(text).filter_map(Result::transpose).collect()
    }
}
