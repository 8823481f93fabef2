//! Names for an entry and for its secrets.

use clawmcp_registry::internal::SecretNames;

/// Nearly every server's name has them.
pub(crate) const GENERIC_WORDS: [&str; 2] = ["mcp", "server"];
const MAX_PART_CHARS: usize = 48;

/// A short name for an entry. Many servers are called just `mcp`, and get their owner's name.
pub(crate) fn default_name(server: &str) -> String {
    let telling = |text: &str| {
        let text = text.to_ascii_lowercase();
        let words: Vec<_> = words(&text).filter(|word| !GENERIC_WORDS.contains(word)).collect();
        Some(shortened(&words.join("-"))).filter(|name| !name.is_empty())
    };
    let own_part = server.rsplit('/').next().unwrap_or_default();
    telling(own_part).or_else(|| telling(owner(server))).unwrap_or_else(|| "server".to_owned())
}

/// The account in `io.github.ACCOUNT/…`, or the domain's own label in `com.DOMAIN/…`.
pub(crate) fn owner(server: &str) -> &str {
    let namespace = server.split('/').next().unwrap_or_default();
    let domain = || namespace.split('.').nth(1).unwrap_or(namespace);
    namespace.strip_prefix("io.github.").unwrap_or_else(domain)
}

/// A name for one input's secret that nothing else has.
///
/// The prefix matters: a server `openai` with an input `API_KEY` must not come to refer to the
/// `OPENAI_API_KEY` that the user's next shell has.
pub(crate) fn secret_name(names: &mut SecretNames, entry: &str, key: &str) -> String {
    let [entry, key] =
        [entry, key].map(|text| words(text).collect::<Vec<_>>().join("_").to_ascii_uppercase());
    let is_said = entry.is_empty() || key.starts_with(&format!("{entry}_"));
    names.next("MCP", &if is_said { key } else { format!("{}_{key}", shortened(&entry)) })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_PART_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_servers_own_or_else_its_owners() {
        for (server, expected) in [
            ("io.github.octocat/Notes_MCP-server", "notes"),
            ("io.github.Octo-Cat/mcp-server", "octo-cat"),
            ("com.example.eu/mcp", "example"),
            ("notes-mcp", "notes"),
            ("<<Name>>", "name"),
            ("é/mcp", "server"),
        ] {
            assert_eq!(default_name(server), expected);
        }
    }
}
