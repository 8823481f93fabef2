//! The default store: files under the state directory, which any number of processes share.

mod approvals;
mod documents;
mod history;

use std::path::Path;
use std::sync::Arc;

use crate::Error;
use crate::store::Store;

impl Store {
    /// Touches nothing.
    pub(crate) fn in_files(directory: &Path) -> Self {
        Self {
            documents: Arc::new(documents::DocumentFiles::new(directory)),
            approvals: Arc::new(approvals::ApprovalFiles(directory.join("approvals"))),
            history: Arc::new(history::HistoryFiles(directory.join("history"))),
        }
    }
}

/// For `map_err`.
fn at<P: ToString>(path: &Path) -> impl FnOnce(P) -> Error {
    move |problem| Error::at(path.display().to_string())(problem)
}
