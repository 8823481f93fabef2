//! A server as any client could take it: no hidden secret, no unstated transport.

use clawmcp_config::redact::{self, SENTINEL};
use clawmcp_config::schema::Transport;
use clawmcp_config::{Environment, Launch, Server};
use clawmcp_pool::Catalog;
use secrecy::ExposeSecret;
use serde_json::Value;

use super::Export;
use super::text::{Text, Variables};
use crate::clients::{Client, Notes, looks_like_sse};

pub(super) const BEARER: &str = "Bearer ";

pub(super) struct Portable<'e> {
    pub(super) server: &'e Server,
    pub(super) catalog: Option<&'e Catalog>,
    pub(super) reach: Reach,
}

pub(super) enum Reach {
    Program { command: Text, args: Vec<Text>, env: Vec<(String, Text)>, cwd: Option<Text> },
    Remote { url: Text, headers: Vec<(String, Text)>, is_sse: bool },
}

pub(super) fn lacks_transport(server: &Server) -> bool {
    matches!(server.launch(), Some(Launch::Http(http)) if http.transport.is_none())
}

pub(super) fn is_per_requester(server: &Server) -> bool {
    server.expose_entry()["oauth"]["identity"] == "per-requester"
}

impl<'e> Portable<'e> {
    /// Fails with the reason that a direct entry would be broken or less safe.
    pub(super) fn new(
        export: &'e Export,
        server: &'e Server,
        mut written: Value,
        environment: &Environment,
        variables: &mut Variables,
        notes: &mut Notes,
    ) -> Result<Self, String> {
        let catalog = export.catalogs.get(server.name()).map(AsRef::as_ref);
        if server.uses_oauth() && !export.with_secrets {
            return Err("it uses clawmcp's sign-in".to_owned());
        } else if server.uses_oauth() {
            authorize(export, server, &mut written, notes);
        }
        // Few clients can read one.
        if clawmcp_config::has_fallback(&written.to_string()) {
            return Err("it has a variable with a fallback".to_owned());
        }
        let mut fields = Fields {
            client: export.client,
            shown: if export.with_secrets { written.clone() } else { redact::entry(&written) },
            written,
            values: export.with_secrets.then_some(environment),
            variables,
            notes,
        };
        let reach = match server.launch().ok_or("it has neither a `command` nor a `url`")? {
            Launch::Stdio(stdio) => Reach::Program {
                command: fields.text("command", "/command"),
                args: (0..stdio.args.len())
                    .map(|index| fields.text("args", &format!("/args/{index}")))
                    .collect(),
                env: fields.env(&stdio.blocked_env)?,
                cwd: stdio.cwd.as_ref().map(|_| fields.text("cwd", "/cwd")),
            },
            Launch::Http(http) => Reach::Remote {
                url: fields.text("url", "/url"),
                headers: fields.headers()?,
                is_sse: match http.transport.or(catalog.map(Catalog::transport)) {
                    Some(transport) => transport == Transport::Sse,
                    None => guess_sse(export.client, server, fields.notes),
                },
            },
        };
        reach.check_dollars(export.client)?;
        Ok(Self { server, catalog, reach })
    }

    pub(super) fn variables(&self) -> Vec<String> {
        self.reach.texts().into_iter().flat_map(Text::variables).map(str::to_owned).collect()
    }
}

impl Reach {
    pub(super) fn check_dollars(&self, client: Client) -> Result<(), String> {
        if self.texts().iter().any(|text| text.may_be_misread_by(client)) {
            return Err(format!("{client} may read some text in this entry as a variable"));
        }
        Ok(())
    }

    fn texts(&self) -> Vec<&Text> {
        let (mut texts, named) = match self {
            Reach::Program { command, args, env, cwd } => {
                (args.iter().chain(cwd).chain([command]).collect(), env)
            }
            Reach::Remote { url, headers, .. } => (vec![url], headers),
        };
        texts.extend(named.iter().map(|(_, text)| text));
        texts
    }
}

/// OAuth overrides a static Authorization header. Of a sign-in, only the access token ever leaves.
fn authorize(export: &Export, server: &Server, written: &mut Value, notes: &mut Notes) {
    if let Some(Value::Object(headers)) = written.get_mut("headers") {
        headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
    }
    if let Some(token) = export.tokens.get(server.name()) {
        written["headers"]["Authorization"] =
            format!("{BEARER}{}", token.secret.expose_secret()).into();
        notes.warn("it carries the current access token, and stops working when that expires");
    }
}

fn guess_sse(client: Client, server: &Server, notes: &mut Notes) -> bool {
    let is_sse = looks_like_sse(server.expose_entry()["url"].as_str().unwrap_or_default());
    // These try both transports themselves.
    if !matches!(client, Client::Cursor | Client::VsCode | Client::OpenCode | Client::Windsurf) {
        let guess = if is_sse { "SSE" } else { "Streamable HTTP" };
        notes.warn(format!("it has no `transport`, so {guess} is assumed; --probe finds out"));
    }
    is_sse
}

/// Reads an entry's strings, putting a variable in the place of each secret that must not show.
struct Fields<'f> {
    client: Client,
    written: Value,
    /// `written`, with the sentinel for those secrets.
    shown: Value,
    values: Option<&'f Environment>,
    variables: &'f mut Variables,
    notes: &'f mut Notes,
}

impl Fields<'_> {
    fn text(&mut self, key: &str, pointer: &str) -> Text {
        let masked = self.shown.pointer(pointer).map(scalar).unwrap_or_default();
        let mut parts = masked.split(SENTINEL);
        let mut shown = parts.next().unwrap_or_default().to_owned();
        for (index, after) in parts.enumerate() {
            let server = &self.notes.server;
            let place = format!("{server}{pointer}/{index}");
            let name = self.variables.introduce(&format!("{server}_SECRET"), &place);
            self.ask_for(&name, &format!("the secret that it replaces in `{key}`"));
            shown.extend(["${", &name, "}", after]);
        }
        Text::new(if key == "args" { &shown } else { shown.trim() }, self.values)
    }

    fn env(&mut self, blocked: &[String]) -> Result<Vec<(String, Text)>, String> {
        let mut env = Vec::new();
        for (key, written, is_secret) in self.members("env") {
            if blocked.contains(&key) {
                self.notes.warn(format!("`env.{key}` is dropped: OpenClaw never passes it on"));
                continue;
            }
            let mut text = Text::new(&written, self.values);
            let is_own_variable = text.variable_after("") == Some(&key);
            if is_secret || text.render(self.client).is_none() {
                // Codex can only pass a variable on under its own name.
                let name = if self.client != Client::Codex {
                    self.variables.introduce(&format!("{}_{key}", self.notes.server), &written)
                } else if !is_secret && !is_own_variable {
                    return Err(format!("Codex takes no reference in `env.{key}`"));
                } else if self.variables.claim(&key, &written) {
                    key.clone()
                } else {
                    return Err(format!("Codex would give it another server's {key}"));
                };
                if !is_own_variable {
                    self.ask_for(&name, &format!("the value of `env.{key}`"));
                }
                text = Text::variable("", name);
            }
            env.push((key, text));
        }
        Ok(env)
    }

    fn headers(&mut self) -> Result<Vec<(String, Text)>, String> {
        let members = self.members("headers");
        let header = |(key, written, is_secret): (String, String, bool)| {
            let text = Text::new(&written, self.values);
            let is_bearer = key.eq_ignore_ascii_case("authorization")
                && written.get(..BEARER.len()).is_some_and(|at| at.eq_ignore_ascii_case(BEARER));
            let (prefix, wish, part) =
                if is_bearer { (BEARER, "TOKEN", "token in") } else { ("", &*key, "value of") };
            let fits = text.render(self.client).is_some() || text.variable_after(prefix).is_some();
            if fits && !is_secret {
                return Ok((key, text));
            } else if !is_secret {
                return Err(format!("{} takes no reference in `headers.{key}`", self.client));
            }
            let name = self.variables.introduce(&format!("{}_{wish}", self.notes.server), &written);
            self.ask_for(&name, &format!("the {part} `headers.{key}`"));
            Ok((key, Text::variable(prefix, name)))
        };
        members.into_iter().map(header).collect()
    }

    /// Each name in a block, its value as written, and whether that must not show.
    fn members(&self, block: &str) -> Vec<(String, String, bool)> {
        let members = self.written[block].as_object().into_iter().flatten();
        members
            .map(|(key, value)| {
                (key.clone(), scalar(value), scalar(&self.shown[block][key]).contains(SENTINEL))
            })
            .collect()
    }

    fn ask_for(&mut self, variable: &str, what: &str) {
        self.notes.warn(format!("set {variable} to {what}, or export --with-secrets"));
    }
}

fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
