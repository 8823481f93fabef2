//! Asks a server for all pages of one list.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::Content;
use crate::catalog::declares;
use crate::connection::{Connection, Request};
use crate::rpc::{Json, code};
use crate::{Catalog, Error, ErrorKind, List};

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 20_000;
const MAX_LIST_BYTES: usize = 64 * 1024 * 1024;

#[derive(Default)]
pub(crate) struct Fetched {
    pub(crate) pages: Vec<Vec<Json>>,
    /// Why the list was cut short.
    pub(crate) warning: Option<String>,
    /// The shortest `ttlMs` of any page.
    ttl: Option<Duration>,
}

/// The list, and how long the server says that it holds.
pub(super) async fn fetch(
    connection: &Connection,
    list: List,
) -> Result<(Content, Option<Duration>), Error> {
    let has = |capability| declares(connection.greeting(), capability);
    let is_declared = has(list.capability());
    // Some servers declare nothing and have tools all the same.
    let is_worth_asking =
        is_declared || (list == List::Tools && !has("resources") && !has("prompts"));
    let listed = match if is_worth_asking {
        pages(connection, list).await
    } else {
        Ok(Fetched::default())
    } {
        // Many servers have resources and no templates, or the reverse.
        Err(error) if error.has_code(code::METHOD_NOT_FOUND) => Fetched::default(),
        Err(error) if !is_declared && error.rpc().is_some() => Fetched::default(),
        listed => listed.map_err(|error| {
            error.reworded(|cause| format!("could not list its {}: {cause}", list.capability()))
        })?,
    };
    let ttl = listed.ttl;
    Ok(match list {
        List::Tools => (Content::Tools(Arc::new(Catalog::new(connection, listed))), ttl),
        _ => (Content::items(list, listed.pages.into_iter().flatten()), ttl),
    })
}

async fn pages(connection: &Connection, list: List) -> Result<Fetched, Error> {
    let (method, key) = (list.method(), list.key());
    let (mut listed, mut cursors) = (Fetched::default(), HashSet::new());
    let (mut request, mut items, mut bytes) = (Request::new(method, []), 0, 0);
    loop {
        // Some servers end a list with an empty cursor, and then refuse it.
        let may_be_refused = request.params.text("cursor").is_some_and(|cursor| cursor.is_empty());
        let result = match connection.request(request).await {
            Err(error) if may_be_refused && error.kind() == ErrorKind::Rpc => return Ok(listed),
            result => result?,
        };
        let [page, cursor, ttl] = result.pick([key, "nextCursor", "ttlMs"]);
        let page = page.map_or_else(|| result.is_object().then(Vec::new), |page| page.items());
        let page = page.ok_or_else(|| {
            Error::new(ErrorKind::Protocol, format!("its answer to {method} holds no list"))
        })?;
        let ttl =
            ttl.and_then(|ttl| Duration::try_from_secs_f64(ttl.parse::<f64>().ok()? / 1e3).ok());
        listed.ttl = listed.ttl.into_iter().chain(ttl).min();
        (items, bytes) = (items + page.len(), bytes + result.bytes().len());
        listed.pages.push(page);
        if items > MAX_ITEMS || listed.pages.len() > MAX_PAGES || bytes > MAX_LIST_BYTES {
            let message = format!(
                "the list exceeds the limit of {MAX_ITEMS} {key}, {MAX_PAGES} pages or {} MiB",
                MAX_LIST_BYTES >> 20
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let Some(cursor) = cursor else { return Ok(listed) };
        if !cursors.insert(cursor.clone()) {
            listed.warning =
                Some(format!("{method} repeats a page cursor, so the list ends there"));
            return Ok(listed);
        }
        request = Request::new(method, [("cursor", cursor)]);
    }
}
