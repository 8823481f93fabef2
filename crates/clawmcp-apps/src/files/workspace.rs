//! A directory that no path can leave, by `..` or by a symlink.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};
use cap_std::time::SystemTime;
use clawmcp_config::files;

use crate::wire::{Folder, FolderEntry};

pub(crate) const MAX_FILE_BYTES: u64 = 8 * 1024 * 1024;
const MAX_ENTRIES: usize = 5000;

pub(crate) struct Workspace {
    root: PathBuf,
    dir: Dir,
}

/// What can be known about a file's content without reading it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    modified: SystemTime,
    bytes: u64,
    pub(crate) is_writable: bool,
}

impl Workspace {
    pub(crate) fn open(root: &Path) -> io::Result<Self> {
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        Ok(Self { root: std::path::absolute(root)?, dir })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Directories first. A link that leads outside is left out.
    pub(crate) fn list(&self, directory: &Path) -> io::Result<Folder> {
        let mut listed = self.dir.read_dir(directory)?;
        let mut entries: Vec<(bool, String, u64)> = (listed.by_ref().take(MAX_ENTRIES))
            .filter_map(|entry| {
                let name = entry.ok()?.file_name().into_string().ok()?;
                let metadata = self.dir.metadata(directory.join(&name)).ok()?;
                (metadata.is_file() || metadata.is_dir())
                    .then(|| (metadata.is_file(), name, metadata.len()))
            })
            .collect();
        entries.sort_by_cached_key(|(is_file, name, _)| (*is_file, name.to_lowercase()));
        let entries =
            entries.into_iter().map(|(is_file, name, size)| FolderEntry { name, is_file, size });
        Ok(Folder {
            entries: entries.collect(),
            is_cut: listed.next().is_some(),
            ..Folder::default()
        })
    }

    /// Fails for anything but a regular file that is small enough to open.
    pub(crate) fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        let metadata = self.dir.metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(too_large());
        }
        let is_writable = !metadata.permissions().readonly();
        Ok(Stamp { modified: metadata.modified()?, bytes: metadata.len(), is_writable })
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<(Vec<u8>, Stamp)> {
        let (stamp, mut bytes) = (self.stamp(path)?, Vec::new());
        self.dir.open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok((bytes, stamp)) }
    }

    /// Replaces a file, atomically unless it would lose its owner or a hard link that way. It keeps
    /// its mode, and a link to it stays one.
    pub(crate) fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let target = Path::new(".").join(self.dir.canonicalize(path)?);
        let (Some(parent), Some(name)) = (target.parent(), target.file_name()) else {
            return Err(io::Error::other("it is not a regular file"));
        };
        let parent = self.dir.open_dir(parent)?;
        if !parent.metadata(name)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let old = parent.open(name)?.into_std().metadata()?;
        let mut staged = cap_tempfile::TempFile::new(&parent)?;
        if !files::prepare_successor(&staged.as_file().try_clone()?.into_std(), &old)? {
            let file = parent.open_with(name, OpenOptions::new().write(true))?;
            return files::overwrite(file.into_std(), bytes);
        }
        staged.write_all(bytes)?;
        staged.as_file().sync_all()?;
        staged.replace(name)
    }
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than the limit of 8 MiB")
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn workspace() -> (tempfile::TempDir, Workspace) {
        let outside = tempfile::tempdir().unwrap();
        let root = outside.path().join("workspace");
        fs::create_dir_all(root.join("notes")).unwrap();
        fs::write(outside.path().join("secret.note"), "secret").unwrap();
        fs::write(root.join("notes/a.note"), "a").unwrap();
        symlink("notes/a.note", root.join("inside.note")).unwrap();
        symlink("../secret.note", root.join("outside.note")).unwrap();
        symlink(outside.path(), root.join("parent")).unwrap();
        let workspace = Workspace::open(&root).unwrap();
        (outside, workspace)
    }

    #[test]
    fn nothing_outside_is_read_written_or_listed() {
        let (outside, workspace) = workspace();
        let secret = outside.path().join("secret.note");
        for path in [
            "../secret.note",
            "notes/../../secret.note",
            "outside.note",
            "parent/secret.note",
            secret.to_str().unwrap(),
        ] {
            assert!(workspace.read(Path::new(path)).is_err(), "{path}");
            assert!(workspace.replace(Path::new(path), b"x").is_err(), "{path}");
        }
        assert_eq!(fs::read_to_string(secret).unwrap(), "secret");
        let listing = workspace.list(Path::new(".")).unwrap();
        let names: Vec<_> = listing.entries.iter().map(|entry| &entry.name).collect();
        assert_eq!(names, ["notes", "inside.note"]);
        assert!(workspace.list(Path::new("..")).is_err());
    }

    #[test]
    fn a_save_keeps_the_mode_and_the_link() {
        let (_outside, workspace) = workspace();
        let real = workspace.root().join("notes/a.note");
        fs::set_permissions(&real, fs::Permissions::from_mode(0o750)).unwrap();
        workspace.replace(Path::new("inside.note"), b"saved").unwrap();
        assert_eq!(fs::read_to_string(&real).unwrap(), "saved");
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o750);
        assert!(workspace.root().join("inside.note").is_symlink());
        assert_eq!(fs::read_dir(real.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn a_save_reaches_every_hard_link() {
        let (_outside, workspace) = workspace();
        let twin = workspace.root().join("twin.note");
        fs::hard_link(workspace.root().join("notes/a.note"), &twin).unwrap();
        for text in ["longer", "s"] {
            workspace.replace(Path::new("notes/a.note"), text.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&twin).unwrap(), text);
        }
    }

    #[test]
    fn eight_mebibytes_open_and_a_byte_more_does_not() {
        let (_outside, workspace) = workspace();
        let file = fs::File::create(workspace.root().join("big")).unwrap();
        file.set_len(MAX_FILE_BYTES).unwrap();
        assert!(workspace.read(Path::new("big")).is_ok());
        file.set_len(MAX_FILE_BYTES + 1).unwrap();
        assert_eq!(
            workspace.read(Path::new("big")).err().unwrap().kind(),
            io::ErrorKind::FileTooLarge
        );
    }
}
