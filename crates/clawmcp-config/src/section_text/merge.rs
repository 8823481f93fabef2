//! Joins an edit of the section with what has been saved since the edit began.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{SectionText, parse};
use crate::document::{self, SyntaxError};
use crate::{KeyPath, redact};

/// What [`SectionText::merge`] gives.
#[derive(Debug)]
pub enum Merge {
    /// The text with both sides' changes.
    Clean(String),
    /// Both sides have changed the same thing.
    Conflict(Conflict),
}

/// The choice that a conflict leaves. Either text has all the changes that do not conflict.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Conflict {
    differences: Vec<Difference>,
    saved: String,
    with_mine: String,
    with_theirs: String,
}

/// One value in its three versions, without secrets. `None` where it is absent.
#[derive(Debug, Serialize)]
struct Difference {
    place: String,
    base: Option<String>,
    mine: Option<String>,
    theirs: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Mine,
    Theirs,
}

/// One place in each version of the section.
#[derive(Clone, Copy)]
struct Versions<'v> {
    base: Option<&'v Value>,
    /// A base that was typed rather than read still has its secrets, and theirs never has.
    masked_base: Option<&'v Value>,
    mine: Option<&'v Value>,
    theirs: Option<&'v Value>,
}

impl SectionText {
    /// Applies to this saved text the changes that led from `base` to `mine`.
    pub fn merge(&self, base: &str, mine: &str) -> Result<Merge, SyntaxError> {
        if base == self.text {
            return Ok(Merge::Clean(mine.to_owned()));
        }
        let my_value = parse(mine)?;
        let (base_value, their_value) = (document::parse(base)?, document::parse(&self.text)?);
        let (masked_base, masked_mine) =
            (redact::editable(&base_value), redact::editable(&my_value));
        let versions = Versions {
            base: Some(&base_value),
            masked_base: Some(&masked_base),
            mine: Some(&my_value),
            theirs: Some(&their_value),
        };
        let merged = |winner| {
            let mut places = Vec::new();
            let value = versions.merged(&KeyPath::default(), winner, &mut places);
            let (text, comments) =
                worded([base, mine, &self.text], &value.unwrap_or_default(), winner)?;
            let differences = places.into_iter().map(|place| {
                let [base, mine, theirs] = [&masked_base, &masked_mine, &their_value]
                    .map(|section| place.get(section).map(|value| format!("{value:#}")));
                Difference { place: place.to_string(), base, mine, theirs }
            });
            Ok((text, differences.chain(comments).collect::<Vec<_>>()))
        };
        let (with_mine, differences) = merged(Side::Mine)?;
        if differences.is_empty() {
            return Ok(Merge::Clean(with_mine));
        }
        let (with_theirs, _) = merged(Side::Theirs)?;
        Ok(Merge::Conflict(Conflict {
            differences,
            saved: self.text.clone(),
            with_mine,
            with_theirs,
        }))
    }
}

impl Versions<'_> {
    fn merged(self, at: &KeyPath, winner: Side, conflicts: &mut Vec<KeyPath>) -> Option<Value> {
        let Self { base, masked_base, mine, theirs } = self;
        if mine == base || mine == theirs {
            return theirs.cloned();
        }
        if theirs == base || theirs == masked_base {
            return mine.cloned();
        }
        // Two new servers of one name are not two halves of one.
        let is_new_server = base.is_none() && matches!(at.steps(), [key, _] if key == "servers");
        let (Some(Value::Object(my_members)), Some(Value::Object(their_members)), false) =
            (mine, theirs, is_new_server)
        else {
            conflicts.push(at.clone());
            return if winner == Side::Mine { mine } else { theirs }.cloned();
        };
        let only_theirs = their_members.keys().filter(|key| !my_members.contains_key(*key));
        let members = my_members.keys().chain(only_theirs).filter_map(|key| {
            let [base, masked_base, mine, theirs] =
                [base, masked_base, mine, theirs].map(|version| version?.get(key));
            let inner = Self { base, masked_base, mine, theirs };
            Some((key.clone(), inner.merged(&at.join(key), winner, conflicts)?))
        });
        Some(members.collect::<Map<_, _>>().into())
    }
}

/// `value` in the words of the side that has changed its comments, or of `winner` if both have.
fn worded(
    texts: [&str; 3],
    value: &Value,
    winner: Side,
) -> Result<(String, Option<Difference>), SyntaxError> {
    // Once all read alike, the comments that went with a removed value are no difference.
    let [base, mine, theirs] = texts.map(|text| document::rewrite(text, value));
    let (base, mine, theirs) = (base?, mine?, theirs?);
    let all = [&base, &mine, &theirs]
        .map(|text| document::comments(text).map(|span| &text[span]).collect::<Vec<_>>());
    let [in_base, in_mine, in_theirs] = &all;
    if in_theirs == in_base || in_theirs == in_mine {
        return Ok((mine, None));
    }
    if in_mine == in_base {
        return Ok((theirs, None));
    }
    let [in_base, in_mine, in_theirs] = all.each_ref().map(|comments| {
        let own = comments.iter().filter(|it| !all.iter().all(|others| others.contains(it)));
        Some(own.copied().collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
    });
    let difference = Difference {
        place: "comments".to_owned(),
        base: in_base,
        mine: in_mine,
        theirs: in_theirs,
    };
    Ok((if winner == Side::Mine { mine } else { theirs }, Some(difference)))
}
