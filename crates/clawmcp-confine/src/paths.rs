//! Where a path really leads, and who could make it lead elsewhere.

use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// One name for a file, whichever link leads to it and whether it exists yet or not.
pub(crate) fn real(path: &Path) -> PathBuf {
    let resolved = |above: &Path| {
        let rest = path.strip_prefix(above).ok()?.components();
        Some(above.canonicalize().ok()?.components().chain(rest).collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}

/// Whether `path` is one of `roots` or lies beneath one.
pub(crate) fn is_within(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}

/// Whether a program that can write in `writable` decides where `path` leads. It could then put a
/// link there, and be granted the link's target at its next start.
pub(crate) fn passes_through(path: &Path, writable: &[PathBuf]) -> bool {
    let (mut pending, mut links) = (vec![path.to_owned()], 0);
    while let Some(path) = pending.pop().filter(|_| !writable.is_empty()) {
        for step in path.ancestors().filter(|step| step.file_name().is_some()) {
            let directory = real(step.parent().unwrap_or(step));
            if is_within(&directory, writable) || links > MAX_LINKS {
                return true;
            }
            if let Ok(target) = step.read_link() {
                links += 1;
                pending.push(directory.join(target));
            }
        }
    }
    false
}

/// Paths that cover all of `root` but `holes`, since Landlock has no exceptions to a rule.
pub(crate) fn around(root: PathBuf, holes: &[PathBuf]) -> Vec<PathBuf> {
    if holes.contains(&root) {
        return Vec::new();
    } else if !holes.iter().any(|hole| hole.starts_with(&root)) {
        return vec![root];
    }
    let entries = root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| !path.is_symlink()).flat_map(|path| around(path, holes)).collect()
}
