//! Turns a server, or one of its tools, on or off.

use clawmcp_config::schema::ToolFilter;
use clawmcp_pool::ToolPatterns;

use crate::registry::find;
use crate::{Error, Registry};

impl Registry {
    /// Switches a server on or off.
    #[doc(hidden)]
    pub fn switch(&self, name: &str, on: bool) -> Result<(), Error> {
        self.update(name, |entry| {
            if on {
                entry.shift_remove("enabled");
            } else {
                entry.insert("enabled".to_owned(), false.into());
            }
        })
    }

    /// Changes a server's `toolFilter` so that it offers or hides this tool, and no other.
    #[doc(hidden)]
    pub fn switch_tool(&self, name: &str, tool: &str, on: bool) -> Result<(), Error> {
        self.switch_tools(name, &[(tool, on)])
    }

    /// [`Self::switch_tool`] for each tool in turn, in one write.
    #[doc(hidden)]
    pub fn switch_tools(&self, name: &str, switches: &[(&str, bool)]) -> Result<(), Error> {
        self.edit(|draft| {
            let saved = find(draft.before(), name)?;
            saved.require_valid()?;
            let (name, mut entry) = (saved.name().to_owned(), saved.modernized());
            // As written, so that references in it stay references.
            let mut filter: ToolFilter =
                serde_json::from_value(entry["toolFilter"].clone()).unwrap_or_default();
            for (tool, on) in switches {
                filter = switched(filter, tool, *on)?;
            }
            if filter != ToolFilter::default() {
                entry["toolFilter"] = serde_json::json!(filter);
            } else if let Some(members) = entry.as_object_mut() {
                members.shift_remove("toolFilter");
            }
            Ok(draft.set_server(&name, entry)?)
        })
    }
}

fn switched(mut filter: ToolFilter, tool: &str, on: bool) -> Result<ToolFilter, Error> {
    let covers = |pattern: &String| ToolPatterns::new([pattern]).matches(tool) == Some(true);
    let blocked =
        |pattern: &str| Error::ToolPattern { tool: tool.to_owned(), pattern: pattern.to_owned() };
    if tool.contains('*') {
        return Err(blocked(tool));
    }
    let mut exclude = filter.exclude.take().unwrap_or_default();
    if on {
        exclude.retain(|pattern| pattern.trim() != tool);
        // Spelling the pattern out would let in the tools that the server adds later.
        if let Some(pattern) = exclude.iter().find(|pattern| covers(pattern)) {
            return Err(blocked(pattern));
        }
        if let Some(include) = filter.include.as_mut().filter(|list| !list.iter().any(covers)) {
            include.push(tool.to_owned());
        }
    } else {
        // Without its last name, `include` would offer everything.
        if let Some(include) = &mut filter.include
            && include.iter().any(|pattern| pattern.trim() != tool)
        {
            include.retain(|pattern| pattern.trim() != tool);
        }
        let is_included = filter.include.as_ref().is_none_or(|list| list.iter().any(covers));
        if is_included && !exclude.iter().any(covers) {
            exclude.push(tool.to_owned());
        }
    }
    filter.exclude = Some(exclude).filter(|list| !list.is_empty());
    Ok(filter)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_switch_affects_no_other_tool() {
        for (before, on, after) in [
            (json!({}), false, Some(json!({"exclude": ["ab"]}))),
            (json!({"exclude": ["ab"]}), true, Some(json!({}))),
            (json!({"exclude": ["a*"]}), false, Some(json!({"exclude": ["a*"]}))),
            (json!({"exclude": ["a*"]}), true, None),
            (json!({"include": ["c"]}), true, Some(json!({"include": ["c", "ab"]}))),
            (json!({"include": ["c", "ab"]}), false, Some(json!({"include": ["c"]}))),
            (
                json!({"include": ["ab"]}),
                false,
                Some(json!({"include": ["ab"], "exclude": ["ab"]})),
            ),
            (
                json!({"include": ["a*"]}),
                false,
                Some(json!({"include": ["a*"], "exclude": ["ab"]})),
            ),
        ] {
            let filter = switched(serde_json::from_value(before.clone()).unwrap(), "ab", on);
            assert_eq!(filter.ok().map(|filter| json!(filter)), after, "{before} {on}");
        }
        assert!(switched(ToolFilter::default(), "a*", false).is_err());
    }
}
