//! The process that holds a call writes `ID.json`, and keeps `ID.lock` locked. To answer is to
//! rename that file, and to withdraw is to remove it. Only one of those can succeed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clawmcp_config::{StateFile, files};

use super::at;
use crate::Error;
use crate::approvals::{Answer, Approval, Place};
use crate::store::{Approvals, Pending};

const MAX_FILE_BYTES: u64 = 1024 * 1024;

pub(super) struct ApprovalFiles(pub(super) PathBuf);

struct PendingFile {
    id: String,
    directory: PathBuf,
    _alive: File,
}

impl Approvals for ApprovalFiles {
    fn raise(&self, approval: &Approval) -> Result<Box<dyn Pending>, Error> {
        let (id, directory) = (approval.id.clone(), self.0.clone());
        let (lock, file) = (directory.join(format!("{id}.lock")), question(&directory, &id));
        let pending = PendingFile { id, directory, _alive: files::lock(&lock).map_err(at(&lock))? };
        file.create(approval).map_err(at(file.path()))?;
        Ok(Box::new(pending))
    }

    /// What dead processes have left is removed.
    fn waiting(&self) -> Result<Vec<Approval>, Error> {
        let listing = files::if_present(fs::read_dir(&self.0)).map_err(at(&self.0))?;
        let names = listing.into_iter().flatten().flatten();
        let ids =
            names.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".lock")?.to_owned()));
        Ok(ids.filter_map(|id| open(&self.0, &id)).collect())
    }

    fn answer(&self, id: &str, answer: Answer) -> Result<bool, Error> {
        let (_turn, file) = (take_turn(&self.0)?, question(&self.0, id));
        let renamed = files::if_present(files::rename(file.path(), &answered(&self.0, id, answer)));
        Ok(renamed.map_err(at(file.path()))?.is_some())
    }
}

impl Pending for PendingFile {
    fn answer(&self) -> Option<Answer> {
        let Self { id, directory, .. } = self;
        if question(directory, id).path().exists() {
            return None;
        }
        answers().find(|answer| answered(directory, id, *answer).exists())
    }

    fn withdraw(&self) -> Result<Option<Answer>, Error> {
        let _turn = take_turn(&self.directory)?;
        let _ = fs::remove_file(question(&self.directory, &self.id).path());
        Ok(self.answer())
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        remove(&self.directory, &self.id);
    }
}

/// Windows renames a file through a handle, so two who have opened it would both succeed.
fn take_turn(directory: &Path) -> Result<File, Error> {
    let path = directory.with_extension("lock");
    files::lock(&path).map_err(at(&path))
}

/// The approval, if a living process still waits for it.
fn open(directory: &Path, id: &str) -> Option<Approval> {
    let lock = File::open(directory.join(format!("{id}.lock"))).ok()?;
    let approval = question(directory, id).current();
    if lock.try_lock_shared().is_ok() {
        // A new one is not locked yet, and then has no question either.
        let age = lock.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        if approval.is_some() || age > Duration::from_mins(1) {
            remove(directory, id);
        }
        return None;
    }
    approval
}

fn remove(directory: &Path, id: &str) {
    let first = question(directory, id).path().to_owned();
    let answers = answers().map(|answer| answered(directory, id, answer));
    for path in [first].into_iter().chain(answers).chain([directory.join(format!("{id}.lock"))]) {
        let _ = fs::remove_file(path);
    }
}

fn question(directory: &Path, id: &str) -> StateFile<Approval> {
    StateFile::new(directory.join(format!("{id}.json")), MAX_FILE_BYTES)
}

fn answered(directory: &Path, id: &str, Answer { allows, place }: Answer) -> PathBuf {
    directory.join(format!("{id}.{}.{}", place.as_str(), if allows { "allow" } else { "deny" }))
}

fn answers() -> impl Iterator<Item = Answer> {
    Place::ALL.into_iter().flat_map(|place| [false, true].map(|allows| Answer { allows, place }))
}
