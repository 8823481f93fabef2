//! A package's name and exact version, in a form that its runner cannot take for anything else.

use super::runner::{Runner, is_interpreter};
use crate::client::secure_url;
use crate::manifest::{Package, prose};

const MAX_BYTES: usize = 255;
/// npx and uvx take a word with such an ending for a local file.
const ARCHIVES: [&str; 6] = [".tgz", ".tar", ".gz", ".whl", ".zip", ".py"];

pub(super) struct Pin {
    /// Without a version.
    pub(super) name: String,
    pub(super) version: String,
    /// Both, as one word.
    pub(super) word: String,
    /// Where it comes from, unless that is the runner's usual index.
    pub(super) index: Option<String>,
}

impl Pin {
    pub(super) fn of(package: &Package, runner: Runner) -> Result<Self, String> {
        let index = other_index(&package.base_url, runner)?;
        if runner == Runner::Docker {
            return image(package, index.as_deref());
        }
        let (name, version) = (package.identifier.clone(), package.version.clone());
        let bare = match name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
            Some((scope, bare)) if runner == Runner::Npx && is_word(scope, "._-") => bare,
            _ if is_interpreter(&name) => return Err(not_a_name(&name)),
            _ => &name,
        };
        if !is_word(bare, "._-") || is_archive(bare) {
            return Err(not_a_name(&name));
        }
        let number = version.strip_prefix('v').unwrap_or(&version);
        let is_exact = match runner {
            // To npm, `1.2` is a range.
            Runner::Npx => semver::Version::parse(number).is_ok(),
            _ => {
                number.starts_with(|c: char| c.is_ascii_digit())
                    && !number.split('.').any(|part| part.eq_ignore_ascii_case("x"))
            }
        };
        if !is_exact || !is_word(&version, ".+!_-") || is_archive(&version) {
            return Err(not_exact(&version));
        }
        Ok(Self { word: format!("{name}@{version}"), name, version, index })
    }

    /// Whether `word` names this package, at any version.
    pub(super) fn is_named_by(&self, word: &str, runner: Runner) -> bool {
        if runner == Runner::Docker {
            let named = split_image(word).0.trim_start_matches("docker.io/");
            return self.name == named || self.name.ends_with(&format!("/{named}"));
        }
        let is_end = |(at, c): &(usize, char)| *at > 0 && "@=<>~![".contains(*c);
        let end = word.char_indices().find(is_end).map_or(word.len(), |(at, _)| at);
        let normal = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
        normal(word[..end].trim()) == normal(&self.name)
    }
}

/// `None` for the usual index. Many files state it, often by a page that is no index at all.
fn other_index(base_url: &str, runner: Runner) -> Result<Option<String>, String> {
    if base_url.is_empty() {
        return Ok(None);
    }
    let text =
        if base_url.contains("://") { base_url.to_owned() } else { format!("https://{base_url}") };
    let url = secure_url(&text)
        .map_err(|problem| format!("its `registryBaseUrl` is refused: {problem}"))?;
    let host = url.host_str().unwrap_or_default().trim_start_matches("www.");
    Ok((!runner.index().1.contains(&host)).then(|| match runner {
        Runner::Docker => url.authority().to_owned(),
        _ => url.to_string(),
    }))
}

fn image(package: &Package, host: Option<&str>) -> Result<Pin, String> {
    let (repository, stated) = split_image(&package.identifier);
    if !is_word(repository, "._-/:") || repository.contains("//") {
        return Err(not_a_name(&package.identifier));
    }
    let suffix = match (stated, package.version.as_str()) {
        ("", digest) if digest.starts_with("sha256:") => format!("@{digest}"),
        ("", tag) => format!(":{tag}"),
        _ => stated.to_owned(),
    };
    let (tag, digest) = suffix.split_once('@').map_or((&*suffix, None), |(a, b)| (a, Some(b)));
    let tag = tag.strip_prefix(':').unwrap_or(tag);
    let is_exact = match digest.map(|digest| digest.strip_prefix("sha256:")) {
        Some(hex) => {
            hex.is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
                && (tag.is_empty() || is_word(tag, "._-"))
        }
        // A tag with no number, such as `latest` or `main`, moves.
        None => is_word(tag, "._-") && tag.contains(|c: char| c.is_ascii_digit()),
    };
    if !is_exact {
        return Err(not_exact(&suffix[1..]));
    }
    let has_host = repository
        .split_once('/')
        .is_some_and(|(first, _)| first.contains(['.', ':']) || first == "localhost");
    let full = match host.filter(|_| !has_host) {
        Some(host) if is_word(host, ".-:") => format!("{host}/{repository}"),
        Some(host) => return Err(not_a_name(host)),
        None => repository.to_owned(),
    };
    Ok(Pin {
        name: full.trim_start_matches("docker.io/").to_owned(),
        version: suffix[1..].to_owned(),
        word: format!("{full}{suffix}"),
        index: None,
    })
}

/// The repository, and the `:tag` or `@digest` after it.
fn split_image(image: &str) -> (&str, &str) {
    let last_part = image.rfind('/').unwrap_or(0);
    image.split_at(image[last_part..].find([':', '@']).map_or(image.len(), |at| last_part + at))
}

/// Letters, digits and `others`, starting with a letter or a digit.
pub(super) fn is_word(text: &str, others: &str) -> bool {
    text.len() <= MAX_BYTES
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn is_archive(word: &str) -> bool {
    ARCHIVES.iter().any(|ending| word.to_ascii_lowercase().ends_with(ending))
}

fn not_a_name(name: &str) -> String {
    format!("`{}` is not the name of a server's package", prose(name))
}

fn not_exact(version: &str) -> String {
    match prose(version).as_str() {
        "" => "it states no version".to_owned(),
        version => format!("`{version}` is not an exact version"),
    }
}
