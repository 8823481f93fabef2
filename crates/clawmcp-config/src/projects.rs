//! Which directories a server is offered in.

use std::path::{Path, PathBuf};

use crate::{Environment, Server, files};

const MAX_LINK_BYTES: u64 = 16 * 1024;

impl Server {
    /// The `clawmcp.projects`, if the entry states them.
    #[doc(hidden)]
    pub fn projects(&self) -> Option<&[String]> {
        self.entry.clawmcp.as_ref()?.projects.as_deref()
    }

    /// Whether a client that works in the directory of `environment` gets this server. One that
    /// has no directory is in no project.
    #[doc(hidden)]
    pub fn is_offered_to(&self, environment: &Environment) -> bool {
        match &environment.project_dir {
            Some(directory) => self.is_offered_in(directory),
            None => self.projects().is_none(),
        }
    }

    /// Whether `directory` is in or under one of its projects, or it names none.
    #[doc(hidden)]
    pub fn is_offered_in(&self, directory: &Path) -> bool {
        let Some(projects) = self.projects() else { return true };
        let directory = real(directory);
        let in_main = in_main_worktree(&directory);
        // A relative path would mean another directory to each client.
        projects.iter().map(Path::new).filter(|it| it.is_absolute()).map(real).any(|project| {
            directory.starts_with(&project)
                || in_main.as_ref().is_some_and(|it| it.starts_with(&project))
        })
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// For a directory in a linked Git worktree, the same place in the repository's main one.
fn in_main_worktree(directory: &Path) -> Option<PathBuf> {
    let read =
        |file: &Path| file.is_file().then(|| files::read_text(file, MAX_LINK_BYTES).ok()).flatten();
    let root = directory.ancestors().find(|above| above.join(".git").exists())?;
    let link = root.join(".git");
    let records = real(&root.join(read(&link)?.strip_prefix("gitdir:")?.trim()));
    // Anyone can write such a link, so the repository must point back at it.
    let is_listed = real(&records.join(read(&records.join("gitdir"))?.trim())) == link;
    let git = records.parent()?.parent().filter(|it| is_listed && it.ends_with(".git"))?;
    Some(git.parent()?.join(directory.strip_prefix(root).ok()?))
}
