//! Search. A catalog matches one piece of a name and ranks nothing, so the rest is done here.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::form_urlencoded::Serializer;

use crate::client::TIMEOUT;
use crate::listing::is_name;
use crate::naming::{self, GENERIC_WORDS};
use crate::{Catalog, Error, Listing, Place, Status};

const MAX_QUERY_CHARS: usize = 200;
/// The catalog refuses a shorter one.
const MIN_WORD_CHARS: usize = 3;
const PAGE_ROWS: usize = 100;
const MAX_PAGES: usize = 10;
const MAX_PAGE_BYTES: usize = 16 * 1024 * 1024;

/// The latest version of each server that matches, the best first.
#[derive(Debug)]
pub struct Found {
    /// None of them is withdrawn.
    pub servers: Vec<Listing>,
    /// Why there may be more.
    pub incomplete: Option<String>,
}

impl Catalog {
    /// The servers that have the query's longest word in their name, and the others in their name,
    /// title or description.
    pub async fn search(&self, query: &str) -> Result<Found, Error> {
        let query = query.to_lowercase();
        let words: Vec<_> = query.split_whitespace().collect();
        let sent = word_to_send(&query, &words)?;
        let (began, mut cursor) = (Instant::now(), String::new());
        let mut rows = IndexMap::new();
        let mut incomplete = Some("the catalog has more; try a rarer word".to_owned());
        for number in 0..MAX_PAGES {
            let page = match self.page(sent, &cursor).await {
                Ok(page) => page,
                Err(error) if number == 0 => return Err(error),
                Err(error) => {
                    incomplete = Some(error.to_string());
                    break;
                }
            };
            for item in page["servers"].as_array().into_iter().flatten().take(PAGE_ROWS) {
                // One odd row must not cost the others.
                let listing = Listing::read(item, Place::Catalog(self.url().clone())).ok();
                let listing = listing
                    .filter(|it| is_name(&it.manifest.name) && !Listing::is_superseded(item));
                rows.extend(listing.map(|listing| (listing.manifest.name.clone(), listing)));
            }
            let next = crate::manifest::text(&page["metadata"], &["nextCursor"]);
            if next.is_empty() {
                incomplete = None;
            }
            if next.is_empty() || next == cursor || began.elapsed() > TIMEOUT {
                break;
            }
            cursor = next;
        }
        let is_wanted = |it: &Listing| it.status != Status::Deleted && has_all(it, &words);
        let mut servers: Vec<_> = rows.into_values().filter(is_wanted).collect();
        servers.sort_by_cached_key(|listing| rank(listing, sent));
        Ok(Found { servers, incomplete })
    }

    async fn page(&self, word: &str, cursor: &str) -> Result<Value, Error> {
        let limit = PAGE_ROWS.to_string();
        let pairs =
            [("search", word), ("version", "latest"), ("limit", &limit), ("cursor", cursor)];
        let stated = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        let query = Serializer::new(String::new()).extend_pairs(stated).finish();
        let page = self.get(&format!("?{query}"), MAX_PAGE_BYTES).await?;
        // Go writes an empty list as null.
        page.filter(|page| page.get("servers").is_some_and(|it| it.is_array() || it.is_null()))
            .ok_or_else(|| self.url().failed("it has no list of servers at /v0.1/servers"))
    }
}

impl Serialize for Found {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let row = |listing: &Listing| {
            let mut row = json!(listing);
            row["kinds"] = listing.manifest.kinds().into();
            row
        };
        let servers: Vec<_> = self.servers.iter().map(row).collect();
        json!({"servers": servers, "incomplete": self.incomplete}).serialize(serializer)
    }
}

fn word_to_send<'q>(query: &str, words: &[&'q str]) -> Result<&'q str, Error> {
    if query.chars().count() > MAX_QUERY_CHARS {
        return Err(Error::Invalid(format!("a search takes at most {MAX_QUERY_CHARS} characters")));
    }
    let usable = words.iter().rev().copied().filter(|word| word.chars().count() >= MIN_WORD_CHARS);
    usable.max_by_key(|word| (!GENERIC_WORDS.contains(word), word.len())).ok_or_else(|| {
        Error::Invalid(format!("a search needs a word of at least {MIN_WORD_CHARS} characters"))
    })
}

fn has_all(listing: &Listing, words: &[&str]) -> bool {
    let about = &listing.manifest;
    let text = format!("{} {} {}", about.name, about.title, about.description).to_lowercase();
    // People add "mcp server" to a query, and every result is one.
    let is_filler = |word| GENERIC_WORDS.contains(word);
    words.iter().all(|word| text.contains(word) || is_filler(word))
}

/// Lower is better: the word's owner first, since anyone may use it in a name.
fn rank(listing: &Listing, word: &str) -> (bool, [bool; 3], String) {
    let name = listing.manifest.name.to_lowercase();
    let own_part = name.split_once('/').map_or("", |(_, own)| own);
    let misses = [
        name != word && naming::owner(&name) != word,
        naming::default_name(&name) != word,
        !own_part.contains(word),
    ];
    (listing.status != Status::Active, misses, name)
}
