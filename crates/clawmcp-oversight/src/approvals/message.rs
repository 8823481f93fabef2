//! The text of an approval in a chat.
//!
//! The Gateway reads it as Markdown, and drops some tags even from code. So whatever an agent or a
//! server has chosen goes into a block of code, where JSON's escapes stand for `` ` `` and `<`.

use super::Approval;

/// The Gateway's limits.
const MAX_TITLE_CHARACTERS: usize = 80;
pub(super) const MAX_DESCRIPTION_CHARACTERS: usize = 512;

#[derive(Debug, PartialEq)]
pub(super) struct Message {
    pub(super) title: String,
    pub(super) description: String,
}

impl Message {
    /// One whose description has at most `limit` characters.
    pub(super) fn new(approval: &Approval, limit: usize) -> Self {
        let Approval { id, client, server, tool, arguments, .. } = approval;
        let named = format!("{client} wants to call `{server}/{tool}`");
        let is_plain = |name: &&String| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@:()".contains(c))
        };
        let (title, code) =
            if [client, server, tool].iter().all(is_plain) && named.len() <= MAX_TITLE_CHARACTERS {
                (named, arguments.clone())
            } else {
                ("A tool call needs approval".into(), format!("{}\n{arguments}", approval.title()))
            };
        let code = code.replace('`', "\\u0060").replace('<', "\\u003c");
        let whole = format!("Arguments:\n```\n{code}\n```");
        if length(&whole) <= limit {
            return Self { title, description: whole };
        }
        // The mark comes first, since the Gateway masks what follows a word such as `password=`.
        let cut = |kept: &str| {
            format!(
                "Arguments, CUT SHORT; `clawmcp approvals` shows more of {id}:\n```\n{kept}…\n```"
            )
        };
        let mut room = limit.saturating_sub(length(&cut("")));
        let fits = |c: &char| room.checked_sub(c.len_utf16()).map(|left| room = left).is_some();
        Self { title, description: cut(&code.chars().take_while(fits).collect::<String>()) }
    }
}

/// As JavaScript counts.
fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Time;

    fn message(tool: &str, arguments: &str) -> Message {
        let approval = Approval {
            id: "00000000aa".into(),
            client: "ci".into(),
            server: "s".into(),
            tool: tool.into(),
            arguments: arguments.into(),
            rule: String::new(),
            created_at: Time(0),
            expires_at: Time(0),
        };
        Message::new(&approval, MAX_DESCRIPTION_CHARACTERS)
    }

    #[test]
    fn neither_arguments_nor_a_name_can_leave_the_block_of_code() {
        let Message { title, description } = message("__echo__", r#"["``` <b>*"]"#);
        assert_eq!(title, "ci wants to call `s/__echo__`");
        assert_eq!(description, "Arguments:\n```\n[\"\\u0060\\u0060\\u0060 \\u003cb>*\"]\n```");

        let Message { title, description } = message("`\n![](x)", "{}");
        assert_eq!(title, "A tool call needs approval");
        assert_eq!(description, "Arguments:\n```\nci wants to call s/\\u0060\\n![](x)\n{}\n```");
    }

    #[test]
    fn what_does_not_fit_is_cut_and_marked() {
        for (tool, arguments, is_cut) in [
            ("t".to_owned(), "x".repeat(493), false),
            ("t".to_owned(), "x".repeat(494), true),
            ("t".to_owned(), "🦞".repeat(247), true),
            ("t".to_owned(), "<".repeat(100), true),
            ("t".repeat(100), "{}".to_owned(), false),
            ("t".repeat(1000), "{}".to_owned(), true),
        ] {
            let Message { title, description } = message(&tool, &arguments);
            assert!(length(&title) <= 80 && length(&description) <= 512, "{description}");
            assert_eq!(description.contains("CUT SHORT"), is_cut, "{description}");
            assert!(description.ends_with("\n```"));
        }
    }
}
