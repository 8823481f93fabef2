use clawmcp_config::Server;
use globset::{GlobBuilder, GlobSet};

/// Tool names in which `*` is the only wildcard. Case matters.
#[derive(Debug, Clone)]
pub struct ToolPatterns(Option<GlobSet>);

impl ToolPatterns {
    /// Compiles the patterns.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let compile = |pattern: &str| {
            let pieces: Vec<String> = pattern.trim().split('*').map(globset::escape).collect();
            let mut glob: Vec<char> = pieces.join("*").chars().collect();
            // globset gives `**` a meaning of its own.
            glob.dedup_by(|a, b| *a == '*' && *b == '*');
            GlobBuilder::new(&String::from_iter(glob)).backslash_escape(false).build()
        };
        let globs: Result<Vec<_>, _> =
            patterns.into_iter().map(|pattern| compile(pattern.as_ref())).collect();
        Self(globs.and_then(GlobSet::new).ok())
    }

    /// Whether any pattern matches. `None` if the patterns were too large to compile.
    pub fn matches(&self, name: &str) -> Option<bool> {
        Some(self.0.as_ref()?.is_match(name))
    }
}

/// A server's `toolFilter`: `include` first, then `exclude`.
#[derive(Debug, Clone)]
pub struct ToolSelector {
    include: Option<ToolPatterns>,
    exclude: ToolPatterns,
}

impl ToolSelector {
    /// The filter of this server's entry.
    pub fn of(server: &Server) -> Self {
        let filter = server.tool_filter().cloned().unwrap_or_default();
        Self {
            include: filter.include.map(ToolPatterns::new),
            exclude: ToolPatterns::new(filter.exclude.unwrap_or_default()),
        }
    }

    /// Whether the tool of this original name passes. A filter that cannot be compiled passes none.
    pub fn allows(&self, name: &str) -> bool {
        self.include.as_ref().is_none_or(|include| include.matches(name) == Some(true))
            && self.exclude.matches(name) == Some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_star_is_a_wildcard() {
        for (pattern, tool, expected) in [
            ("read_*", "read_file", true),
            ("read_*", "Read_file", false),
            ("read", "read_file", false),
            ("read_?", "read_x", false),
            ("a[1]", "a[1]", true),
            ("{a,b}", "a", false),
            ("a\\*", "a\\b", true),
            ("fs*read", "fs/x/read", true),
            ("**/x", "x", false),
            ("*.x", "a.b.x", true),
        ] {
            assert_eq!(
                ToolPatterns::new([pattern]).matches(tool),
                Some(expected),
                "{pattern} on {tool}"
            );
        }
    }
}
