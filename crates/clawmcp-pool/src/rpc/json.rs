//! JSON that stays the bytes that its sender wrote. Parsing it into a `Value` would change its
//! numbers, and take twenty times its size for a table.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use clawmcp_config::mend_surrogates;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::MAX_MESSAGE_BYTES;
use super::scan::Parts;

const LARGE_BYTES: usize = 512 * 1024;

/// One valid JSON value on one line. Clones and parts share its memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(pub(super) Bytes);

/// The members of an object, each still as it was written. Of two with one key, the last counts.
#[derive(Clone, Default)]
pub struct Object(Vec<(String, Json)>);

impl Json {
    /// `null`.
    pub const NULL: Self = Self(Bytes::from_static(b"null"));
    /// `{}`.
    pub const EMPTY: Self = Self(Bytes::from_static(b"{}"));

    /// Serializes a value of our own.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        serde_json::to_vec(value).map_or(Self::NULL, |bytes| Self(bytes.into()))
    }

    /// `None` unless `text` is JSON.
    pub fn read(text: impl Into<Bytes>) -> Option<Self> {
        let text: Bytes = text.into();
        serde_json::from_str::<IgnoredAny>(str::from_utf8(&text).ok()?).ok()?;
        let trimmed = text.trim_ascii();
        // In valid JSON a line break is only ever spacing.
        if memchr::memchr2(b'\n', b'\r', trimmed).is_some() {
            let mut line = Vec::new();
            reserve(&mut line, trimmed.len());
            line.extend(
                trimmed.iter().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { *byte }),
            );
            return Some(Self(line.into_boxed_slice().into()));
        }
        Some(Self(if trimmed.len() == text.len() { text } else { text.slice_ref(trimmed) }))
    }

    /// An object of these members.
    pub fn object<'j>(members: impl IntoIterator<Item = (&'j str, &'j Self)> + Clone) -> Self {
        let size = members.clone().into_iter().map(|(key, value)| key.len() + value.0.len() + 4);
        let mut text = Vec::new();
        reserve(&mut text, size.sum::<usize>() + 1);
        text.push(b'{');
        for (key, value) in members {
            text.extend((text.len() > 1).then_some(b','));
            if key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
                text.push(b'"');
                text.extend_from_slice(key.as_bytes());
                text.push(b'"');
            } else {
                let _ = serde_json::to_writer(&mut text, key);
            }
            text.push(b':');
            text.extend_from_slice(&value.0);
        }
        text.push(b'}');
        Self(text.into_boxed_slice().into())
    }

    /// A list of these items.
    pub fn array(items: impl IntoIterator<Item = Self>) -> Self {
        let mut text = vec![b'['];
        for item in items {
            reserve(&mut text, item.0.len() + 2);
            text.extend((text.len() > 1).then_some(b','));
            text.extend_from_slice(&item.0);
        }
        text.push(b']');
        Self(text.into_boxed_slice().into())
    }

    /// Its text.
    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    /// Decodes it. Fails past 128 levels of nesting, and for a number that no double holds.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.0)
            .or_else(|_| serde_json::from_str(&mend_surrogates(&String::from_utf8_lossy(&self.0))))
    }

    /// As a `Value`, which is null if [`Self::parse`] fails.
    pub fn value(&self) -> Value {
        self.parse().unwrap_or_default()
    }

    /// Its content, if it is a string.
    pub fn text(&self) -> Option<String> {
        unquoted(&self.0).map(Cow::into_owned)
    }

    /// Whether it is `true`.
    pub fn is_true(&self) -> bool {
        self.0 == "true"
    }

    /// Whether it is an object.
    pub fn is_object(&self) -> bool {
        self.0.starts_with(b"{")
    }

    /// Its items, if it is a list.
    pub fn items(&self) -> Option<Vec<Self>> {
        let items = Parts::of(&self.0, b'[').map(|item| Self(self.0.slice(item)));
        self.0.starts_with(b"[").then(|| items.collect())
    }

    /// Its members. Anything but an object has none.
    pub fn members(&self) -> Object {
        let member = |(key, value): (Range<usize>, _)| {
            Some((unquoted(&self.0[key])?.into_owned(), Self(self.0.slice(value))))
        };
        Object(self.pairs().filter_map(member).collect())
    }

    /// The members of these keys that are not null, found in one pass.
    pub fn pick<const N: usize>(&self, keys: [&str; N]) -> [Option<Self>; N] {
        self.pick_with_nulls(keys).map(|member| member.filter(|member| *member != Self::NULL))
    }

    /// One member, unless it is null.
    pub fn get(&self, key: &str) -> Option<Self> {
        let [member] = self.pick([key]);
        member
    }

    /// This object with one member set.
    #[must_use]
    pub fn with(&self, key: &str, value: Self) -> Self {
        let mut members = self.members();
        members.insert(key, value);
        members.to_json()
    }

    pub(super) fn pick_with_nulls<const N: usize>(&self, keys: [&str; N]) -> [Option<Self>; N] {
        let mut found = [const { None }; N];
        for (key, value) in self.pairs() {
            let key = unquoted(&self.0[key]);
            if let Some(index) = keys.iter().position(|wanted| Some(*wanted) == key.as_deref()) {
                found[index] = Some(Self(self.0.slice(value)));
            }
        }
        found
    }

    fn pairs(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let mut parts = Parts::of(&self.0, b'{');
        std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }
}

fn unquoted(string: &[u8]) -> Option<Cow<'_, str>> {
    let quoted = str::from_utf8(string).ok()?;
    let content = quoted.strip_prefix('"')?.strip_suffix('"')?;
    if content.as_bytes().contains(&b'\\') {
        return serde_json::from_str(&mend_surrogates(quoted)).ok().map(Cow::Owned);
    }
    Some(content.into())
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Object {
    /// One member, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Json> {
        let (_, member) = self.0.iter().rfind(|(other, _)| other == key)?;
        Some(member).filter(|member| **member != Json::NULL)
    }

    /// A member that is a string.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key)?.text()
    }

    /// Sets a member, which keeps its place if it had one, and has the key to itself.
    pub fn insert(&mut self, key: &str, value: Json) {
        let place = self.0.iter().position(|(other, _)| other == key).unwrap_or(self.0.len());
        self.remove(key);
        self.0.insert(place, (key.to_owned(), value));
    }

    /// Adds a member without looking for one of its key.
    pub fn push(&mut self, key: &str, value: Json) {
        self.0.push((key.to_owned(), value));
    }

    /// A member, which is set to `default` if there is none.
    pub fn get_or_insert(&mut self, key: &str, default: &(impl Serialize + ?Sized)) -> Json {
        self.get(key).cloned().unwrap_or_else(|| {
            let default = Json::of(default);
            self.insert(key, default.clone());
            default
        })
    }

    /// Takes a member out.
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.0.extract_if(.., |(other, _)| other == key).last().map(|(_, value)| value)
    }

    /// Its members, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> + Clone {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    /// Changes its `_meta`, which is left out if it ends up empty.
    pub fn edit_meta<T>(&mut self, edit: impl FnOnce(&mut Self) -> T) -> T {
        let mut meta = self.remove("_meta").map(|meta| meta.members()).unwrap_or_default();
        let outcome = edit(&mut meta);
        if !meta.0.is_empty() {
            self.insert("_meta", meta.to_json());
        }
        outcome
    }

    /// As one value.
    pub fn to_json(&self) -> Json {
        Json::object(self.iter())
    }
}

impl<const N: usize> From<[(&str, Json); N]> for Object {
    fn from(members: [(&str, Json); N]) -> Self {
        Self(members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }
}

/// Makes room for `more` bytes of a message. Shrink the buffer when it is complete.
///
/// A large one gets room for the largest. Only the pages that it fills take memory, it is never
/// copied to grow, and an allocator gives a block of that size back to the system when it is freed.
pub fn reserve(buffer: &mut Vec<u8>, more: usize) {
    let needed = buffer.len() + more;
    if needed > LARGE_BYTES && needed > buffer.capacity() {
        // Where address space is short, the exact size below has to do.
        let _ = buffer.try_reserve_exact(MAX_MESSAGE_BYTES.saturating_sub(buffer.len()));
    }
    buffer.reserve(more);
}
