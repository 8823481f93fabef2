//! Lets a test decide when a mock in another process goes on.

use std::path::PathBuf;

use tempfile::TempDir;

use super::Step;

/// Shut until it is opened.
pub struct Gate(TempDir);

impl Default for Gate {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Gate {
    /// A step that waits for it to open.
    pub fn wait(&self) -> Step {
        Step::AwaitFile(self.file())
    }

    /// A step that is left out once it is open.
    pub fn while_shut(&self, step: Step) -> Step {
        Step::UnlessFile(self.file(), Box::new(step))
    }

    /// Opens it for good.
    pub fn open(&self) {
        std::fs::write(self.file(), "").unwrap();
    }

    fn file(&self) -> PathBuf {
        self.0.path().join("open")
    }
}
