//! A stand-in for the MCP Registry, with the read routes of its API, `/v0.1`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::mcp::{HttpMock, Mock, Reply, Script};

const META: &str = "io.modelcontextprotocol.registry/official";

type Fault = Box<dyn FnMut(&str) -> Option<Reply> + Send>;
type Query = BTreeMap<String, String>;

/// A catalog on loopback.
pub struct CatalogMock {
    http: HttpMock,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// In the order of their publication.
    items: Vec<Value>,
    fault: Option<Fault>,
}

impl CatalogMock {
    /// One that lists these `server.json` documents.
    pub fn start(servers: impl IntoIterator<Item = Value>) -> Self {
        let mock = Self { http: HttpMock::start(Script::default()), state: Arc::default() };
        let state = mock.state.clone();
        mock.http.intercept(move |request| Some(state.lock().unwrap().answer(&request.target)));
        for server in servers {
            mock.publish(server);
        }
        mock
    }

    /// The value for `--catalog`.
    pub fn url(&self) -> String {
        self.http.url("")
    }

    /// Adds a version, which becomes its server's latest.
    pub fn publish(&self, server: Value) {
        let mut item =
            json!({"_meta": {META: {"status": "active", "publishedAt": "2026-01-01T00:00:00Z"}}});
        item["server"] = server;
        self.state.lock().unwrap().items.push(item);
    }

    /// Marks a version as `deprecated` or `deleted`.
    pub fn set_status(&self, name: &str, version: &str, status: &str, message: &str) {
        let mut state = self.state.lock().unwrap();
        let is_meant =
            |it: &&mut Value| it["server"]["name"] == name && it["server"]["version"] == version;
        let meta = &mut state.items.iter_mut().find(is_meant).unwrap()["_meta"][META];
        (meta["status"], meta["statusMessage"]) = (status.into(), message.into());
    }

    /// Shows each request's path and query to `fault`, which may reply in the catalog's place.
    pub fn intercept(&self, fault: impl FnMut(&str) -> Option<Reply> + Send + 'static) {
        self.state.lock().unwrap().fault = Some(Box::new(fault));
    }

    /// The path and query of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.http.received().into_iter().map(|request| request.target).collect()
    }
}

impl State {
    fn answer(&mut self, target: &str) -> Reply {
        if let Some(reply) = self.fault.as_mut().and_then(|fault| fault(target)) {
            return reply;
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query: Query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let parts: Vec<_> =
            path.split('/').map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let mut items = self.visible(query.get("include_deleted").is_some_and(|it| it == "true"));
        let found = match parts[..] {
            ["", "v0.1", "servers"] => return list(items, &query),
            ["", "v0.1", "servers", name, "versions"] => {
                items.retain(|item| item["server"]["name"] == name);
                items.reverse();
                (!items.is_empty())
                    .then(|| json!({"servers": items, "metadata": {"count": items.len()}}))
            }
            ["", "v0.1", "servers", name, "versions", version] => items
                .into_iter()
                .find(|item| item["server"]["name"] == name && has_version(item, version)),
            _ => None,
        };
        found.map_or_else(|| problem(404, "Server not found"), |it| Reply::status(200).json(&it))
    }

    fn visible(&self, with_deleted: bool) -> Vec<Value> {
        let is_listed = |item: &Value| item["_meta"][META]["status"] != "deleted";
        let listed = self.items.iter().enumerate().filter(|(_, item)| is_listed(item));
        let latest: BTreeMap<_, _> = listed.map(|(at, item)| (field(item, "name"), at)).collect();
        let mut items = self.items.clone();
        for (at, item) in items.iter_mut().enumerate() {
            item["_meta"][META]["isLatest"] = (latest.get(field(item, "name")) == Some(&at)).into();
        }
        items.retain(|item| with_deleted || is_listed(item));
        items
    }
}

fn list(mut items: Vec<Value>, query: &Query) -> Reply {
    let limit = query.get("limit").map_or(Some(30), |it| it.parse().ok());
    let Some(limit) = limit.filter(|limit| (1..=100).contains(limit)) else {
        return problem(422, "limit must be from 1 to 100");
    };
    if let Some(search) = query.get("search") {
        if search.chars().count() < 3 {
            return problem(422, "search must have at least 3 characters");
        }
        items.retain(|item| field(item, "name").to_lowercase().contains(&search.to_lowercase()));
    }
    let place = |item: &Value| format!("{}:{}", field(item, "name"), field(item, "version"));
    items.retain(|item| query.get("version").is_none_or(|version| has_version(item, version)));
    items.retain(|item| query.get("cursor").is_none_or(|cursor| place(item) > *cursor));
    items.sort_by_cached_key(place);
    let next = (items.len() > limit).then(|| place(&items[limit - 1]));
    items.truncate(limit);
    Reply::status(200)
        .json(&json!({"servers": items, "metadata": {"count": items.len(), "nextCursor": next}}))
}

fn has_version(item: &Value, version: &str) -> bool {
    if version == "latest" {
        item["_meta"][META]["isLatest"] == true
    } else {
        field(item, "version") == version
    }
}

fn field<'i>(item: &'i Value, key: &str) -> &'i str {
    item["server"][key].as_str().unwrap_or_default()
}

fn problem(status: u16, detail: &str) -> Reply {
    let body = json!({"title": "Refused", "status": status, "detail": detail});
    Reply::status(status).body("application/problem+json", body.to_string())
}
