//! Bounded reads and atomic, owner-only writes.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::platform;

const STAGED_PREFIX: &str = ".clawmcp-";
/// No write takes this long.
const STAGED_LIFETIME: Duration = Duration::from_hours(1);
/// How long a named pipe may be without a writer.
const WRITER_TIMEOUT: Duration = Duration::from_secs(2);
const IN_USE_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than a token's renewal and a keychain call together.
const LOCK_TIMEOUT: Duration = Duration::from_mins(1);
const LOCK_INTERVAL: Duration = Duration::from_millis(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Reads a UTF-8 file of at most `max_bytes`, without its byte-order mark.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    let text = read_exact_text(path, max_bytes)?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Reads a UTF-8 file of at most `max_bytes` as it is, for writing it back.
pub fn read_exact_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    utf8(read_bytes(path, max_bytes)?)
}

pub(crate) fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = platform::open_at_once(path)?;
    let (is_pipe, began) = (platform::is_pipe(&file.metadata()?), Instant::now());
    let (mut file, mut bytes) = (file.take(max_bytes.saturating_add(1)), Vec::new());
    // Secret managers serve files as pipes. Until its writer comes, a pipe reads as empty.
    while file.read_to_end(&mut bytes)? == 0 && is_pipe {
        if began.elapsed() > WRITER_TIMEOUT {
            let message = format!(
                "it is a pipe, and nothing was written to it in {WRITER_TIMEOUT:?}; start the \
                 program that fills it, or use a regular file"
            );
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        std::thread::sleep(RETRY_INTERVAL);
    }
    if bytes.len() as u64 > max_bytes {
        let message = format!("it is larger than the limit of {} KiB", max_bytes / 1024);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

pub(crate) fn utf8(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes).map_err(|_| {
        io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8")
    })
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The `version` of a JSON object, whatever else it holds.
pub fn format_version(text: &str) -> Option<u64> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u64,
    }
    serde_json::from_str(text).ok().map(|Versioned { version }| version)
}

/// Atomically writes an owner-only file, creating its directory.
pub fn write_private(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    sweep_beside(path);
    commit(stage(path, bytes.as_ref())?, path)
}

/// Like [`write_private`], but fails with [`io::ErrorKind::AlreadyExists`] rather than replace.
pub fn create_private(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    sweep_beside(path);
    let staged = stage(path, bytes.as_ref())?;
    staged.as_file().sync_all()?;
    staged.persist_noclobber(path)?;
    Ok(())
}

/// Replaces a user's file, which keeps its links, mode, owner and group. That is atomic unless it is a
/// mount point, has hard links or is another user's.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    sweep_beside(path);
    replace_unswept(path, bytes.as_ref())
}

pub(crate) fn replace_unswept(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = link_target(path)?;
    let old = if_present(fs::metadata(&target))?;
    let staged = stage_like(&target, bytes, old.as_ref())?;
    let in_place = || overwrite(File::options().write(true).open(&target)?, bytes);
    if let Some(old) = old
        && !prepare_successor(staged.as_file(), &old)?
    {
        return in_place();
    }
    match commit(staged, &target) {
        // Nothing can be renamed over a file that is mounted by itself, as in a container.
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => in_place(),
        other => other,
    }
}

/// Gives `staged` the owner, group and mode of `old`. False if it still cannot take that file's
/// place without a loss: the owner may not be set, or `old` has hard links.
pub fn prepare_successor(staged: &File, old: &Metadata) -> io::Result<bool> {
    let has_owner = platform::set_owner(staged, old);
    staged.set_permissions(old.permissions())?;
    Ok(has_owner && !platform::has_hard_links(old))
}

/// Writes over a file in place. It grows first, so that a full disk leaves it as it was.
pub fn overwrite(mut file: File, bytes: &[u8]) -> io::Result<()> {
    let length = file.seek(io::SeekFrom::End(0))?;
    let (head, tail) = bytes.split_at(bytes.len().min(length.try_into().unwrap_or(usize::MAX)));
    file.write_all(tail).inspect_err(|_| drop(file.set_len(length)))?;
    file.rewind()?;
    file.write_all(head)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Opens an owner-only file for appending or for [`File::lock`], creating it and its directory.
pub fn open_private(path: &Path) -> io::Result<File> {
    platform::create_private_dir(directory_of(path))?;
    let mut options = platform::owner_only();
    options.create(true).append(true).read(true);
    // Only a file that we have made may be given away.
    match options.clone().create_new(true).open(path) {
        Ok(file) => {
            platform::adopt(&file, path);
            Ok(file)
        }
        Err(_) => options.open(path),
    }
}

/// Waits for the lock on `path`, which is held until the file is dropped.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = open_private(path)?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_TIMEOUT => {
                std::thread::sleep(LOCK_INTERVAL)
            }
            Err(TryLockError::WouldBlock) => {
                let message = "another process has held it for a minute";
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// The mode of a file or directory, if anyone but its owner has access.
pub fn loose_mode(path: &Path) -> Option<u32> {
    platform::loose_mode(&fs::metadata(path).ok()?)
}

/// Removes the temporary files that killed writers have left beside `path` and what it links to.
/// They may hold secrets.
pub fn sweep_beside(path: &Path) {
    let is_left_over = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(STAGED_PREFIX));
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        random.is_some_and(|it| it.len() == 6 && it.chars().all(|c| c.is_ascii_alphanumeric()))
            && age() > Some(STAGED_LIFETIME)
    };
    let target = fs::read_link(path).and_then(|_| link_target(path)).ok();
    let listings = target.as_deref().into_iter().chain([path]).map(directory_of).map(fs::read_dir);
    let entries = listings.flatten().flatten().flatten();
    // What cannot be removed now is tried again by the next writer.
    entries.filter(is_left_over).for_each(|entry| drop(fs::remove_file(entry.path())));
}

/// Replaces `to`, and waits a little if another program is in the way.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let began = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(error) if platform::is_in_use(&error) && began.elapsed() < IN_USE_TIMEOUT => {
                std::thread::sleep(RETRY_INTERVAL)
            }
            outcome => return outcome,
        }
    }
}

/// Where a write to `path` lands, even when it is a link to a file that does not exist yet.
fn link_target(path: &Path) -> io::Result<PathBuf> {
    match (if_present(fs::canonicalize(path))?, fs::read_link(path)) {
        (Some(real), _) => Ok(real),
        (None, Ok(target)) => link_target(&directory_of(path).join(target)),
        (None, Err(_)) => Ok(path.to_owned()),
    }
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes `bytes` to an owner-only temporary file beside `path`.
pub(crate) fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    stage_like(path, bytes, None)
}

/// [`stage`], for the owner and group of `like` if there is one.
pub(crate) fn stage_like(
    path: &Path,
    bytes: &[u8],
    like: Option<&Metadata>,
) -> io::Result<NamedTempFile> {
    let directory = directory_of(path);
    platform::create_private_dir(directory)?;
    let mut staged = NamedTempFile::with_prefix_in(STAGED_PREFIX, directory)?;
    match like {
        Some(like) => _ = platform::set_owner(staged.as_file(), like),
        None => platform::adopt(staged.as_file(), path),
    }
    staged.write_all(bytes)?;
    Ok(staged)
}

fn commit(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    staged.as_file().sync_all()?;
    // Unlike `persist`, the standard rename replaces a file that is open on Windows too.
    let staged = staged.into_temp_path().keep()?;
    rename(&staged, path).inspect_err(|_| drop(fs::remove_file(&staged)))?;
    // Makes the rename itself durable. Not every platform can open or sync a directory.
    let _ = File::open(directory_of(path)).and_then(|directory| directory.sync_all());
    Ok(())
}
