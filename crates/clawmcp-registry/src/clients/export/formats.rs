//! Each client's own keys for one server.

use serde_json::{Map, Value, json};

use super::filter;
use super::portable::{BEARER, Portable, Reach};
use super::text::Text;
use crate::Level;
use crate::clients::{Client, Notes, number};

/// Fails with the reason that a direct entry would be broken or less safe.
pub(super) fn entry(
    client: Client,
    portable: &Portable,
    notes: &mut Notes,
) -> Result<Value, String> {
    let mut entry = launch(client, &portable.reach)?;
    let filter = filter::exact(client, portable)?;
    let ours = portable.server.expose_entry();
    let has_tls_settings =
        ours["sslVerify"] == false || ours.get("clientCert").or(ours.get("clientKey")).is_some();
    if has_tls_settings && matches!(portable.reach, Reach::Remote { .. }) {
        return Err(format!("{client} cannot take its TLS settings"));
    }
    let scope = ours["oauth"]["scope"].as_str().filter(|_| signs_in(portable));
    let scopes = scope.map(|scope| scope.split_whitespace().collect::<Vec<_>>());
    match client {
        Client::Codex => {
            let seconds = |key: &str| ours[key].as_f64().map(|ms| number(ms / 1000.0));
            entry["startup_timeout_sec"] = seconds("connectionTimeoutMs").into();
            entry["tool_timeout_sec"] = seconds("requestTimeoutMs").into();
            entry["supports_parallel_tool_calls"] = ours["supportsParallelToolCalls"].clone();
            entry["enabled_tools"] = filter.include.into();
            entry["disabled_tools"] = filter.exclude.into();
            entry["default_tools_approval_mode"] =
                ours["codex"]["defaultToolsApprovalMode"].clone();
            entry["scopes"] = scopes.into();
        }
        Client::Gemini => {
            entry["timeout"] = ours["requestTimeoutMs"].clone();
            entry["includeTools"] = filter.include.into();
            entry["excludeTools"] = filter.exclude.into();
            entry["oauth"] = scopes.map(|scopes| json!({"enabled": true, "scopes": scopes})).into();
        }
        Client::Claude => {
            entry["timeout"] = ours["requestTimeoutMs"].clone();
            entry["oauth"] = scope.map(|scope| json!({"scopes": scope})).into();
        }
        Client::OpenCode => {
            // Its one timeout is for connecting and for requests.
            let stated = ["connectionTimeoutMs", "requestTimeoutMs"].map(|key| ours[key].as_f64());
            let longest = stated.into_iter().flatten().reduce(f64::max);
            entry["timeout"] = longest.map(|ms| number(ms.ceil())).into();
            entry["oauth"] = scope.map(|scope| json!({"scope": scope})).into();
        }
        Client::Zed => {
            let seconds = ours["requestTimeoutMs"].as_f64().map(|ms| (ms / 1000.0).ceil());
            entry["timeout"] = seconds.map(number).into();
        }
        _ => {}
    }
    report_the_rest(client, portable, notes);
    Ok(without_nulls(entry))
}

pub(super) fn without_nulls(mut entry: Value) -> Value {
    if let Value::Object(members) = &mut entry {
        members.retain(|_, value| !value.is_null());
    }
    entry
}

/// The keys that say how to reach a server.
pub(super) fn launch(client: Client, reach: &Reach) -> Result<Value, String> {
    match client {
        Client::Codex => codex_launch(reach),
        _ => json_launch(client, reach),
    }
}

fn json_launch(client: Client, reach: &Reach) -> Result<Value, String> {
    let render = |text: &Text| {
        text.render(client).ok_or_else(|| {
            format!("it holds a secret or a variable, and {client} takes no reference")
        })
    };
    let named = |pairs: &[(String, Text)]| {
        let pairs = pairs.iter().map(|(key, text)| Ok((key, render(text)?)));
        pairs.collect::<Result<Value, String>>().map(unless_empty)
    };
    let is_typed = matches!(client, Client::Claude | Client::Gemini | Client::VsCode);
    match reach {
        Reach::Program { command, args, env, cwd } => {
            let takes_cwd = matches!(client, Client::Gemini | Client::VsCode | Client::OpenCode);
            if cwd.is_some() && !takes_cwd {
                return Err(format!("{client} cannot take `cwd`"));
            }
            let command = render(command)?;
            let args = args.iter().map(render).collect::<Result<Vec<_>, _>>()?;
            let mut entry = match client {
                Client::OpenCode => {
                    let words = [vec![command], args].concat();
                    json!({"type": "local", "command": words})
                }
                Client::Zed => json!({"command": command, "args": args}),
                _ => json!({
                    "type": (is_typed || client == Client::Cursor).then_some("stdio"),
                    "command": command,
                    "args": unless_empty(args.into()),
                }),
            };
            entry[client.env_key()] = named(env)?;
            entry["cwd"] = cwd.as_ref().map(render).transpose()?.into();
            Ok(entry)
        }
        Reach::Remote { .. } if client == Client::ClaudeDesktop => {
            Err(format!("the file of {client} takes only programs"))
        }
        Reach::Remote { is_sse: true, .. } if client == Client::Zed => {
            Err("Zed has no SSE".to_owned())
        }
        Reach::Remote { url, headers, is_sse } => {
            let kind = match client {
                Client::OpenCode => Some("remote"),
                _ => is_typed.then_some(if *is_sse { "sse" } else { "http" }),
            };
            let url_key = if client == Client::Windsurf { "serverUrl" } else { "url" };
            Ok(json!({"type": kind, url_key: render(url)?, "headers": named(headers)?}))
        }
    }
}

/// Codex expands nothing. It takes the names of variables, in keys of their own.
fn codex_launch(reach: &Reach) -> Result<Value, String> {
    let plain = |key: &str, text: &Text| {
        text.render(Client::Codex).ok_or_else(|| {
            format!("`{key}` holds a secret or a variable, and Codex takes no reference there")
        })
    };
    let literals = |pairs: &[(String, Text)]| {
        let pairs = pairs.iter().filter_map(|(key, text)| Some((key, text.render(Client::Codex)?)));
        unless_empty(pairs.collect())
    };
    match reach {
        Reach::Program { command, args, env, cwd } => Ok(json!({
            "command": plain("command", command)?,
            "args": unless_empty(args.iter().map(|arg| plain("args", arg)).collect::<Result<_, _>>()?),
            "env": literals(env),
            "env_vars": unless_empty(env.iter().flat_map(|(_, text)| text.variables()).collect()),
            "cwd": cwd.as_ref().map(|cwd| plain("cwd", cwd)).transpose()?,
        })),
        Reach::Remote { is_sse: true, .. } => Err("Codex has no SSE".to_owned()),
        Reach::Remote { url, headers, .. } => {
            let from_variables: Map<_, _> = headers
                .iter()
                .filter_map(|(key, text)| Some((key.clone(), text.variable_after("")?.into())))
                .collect();
            Ok(json!({
                "url": plain("url", url)?,
                "bearer_token_env_var": headers.iter().find_map(|(_, text)| text.variable_after(BEARER)),
                "http_headers": literals(headers),
                "env_http_headers": unless_empty(from_variables.into()),
            }))
        }
    }
}

fn signs_in(portable: &Portable) -> bool {
    let Reach::Remote { headers, .. } = &portable.reach else { return false };
    portable.server.uses_oauth() && !headers.iter().any(|(name, _)| name == "Authorization")
}

/// Settings that the client has no key for.
fn report_the_rest(client: Client, portable: &Portable, notes: &mut Notes) {
    let ours = portable.server.expose_entry();
    if signs_in(portable) {
        notes.add(Level::Info, format!("it uses OAuth, and {client} has to sign in by itself"));
    }
    let has_no_timeout = matches!(
        client,
        Client::Cursor | Client::VsCode | Client::Windsurf | Client::ClaudeDesktop
    );
    let dropped = [
        ("connectionTimeoutMs", !matches!(client, Client::Codex | Client::OpenCode)),
        ("requestTimeoutMs", has_no_timeout),
    ];
    let dropped: Vec<_> = dropped
        .iter()
        .filter(|(key, is_lost)| *is_lost && !ours[key].is_null())
        .map(|(key, _)| format!("`{key}`"))
        .collect();
    if !dropped.is_empty() {
        notes.warn(format!("{client} cannot take {}", dropped.join(", ")));
    }
}

pub(super) fn warn_of_name(client: Client, notes: &mut Notes) {
    let punctuation = match client {
        Client::Claude => "_-",
        Client::Codex => "_-:@/.",
        _ => return,
    };
    if !notes.server.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c)) {
        notes.warn(format!(
            "{client} may refuse this name; use letters, digits and `{punctuation}`"
        ));
    }
}

fn unless_empty(value: Value) -> Value {
    if value == json!([]) || value == json!({}) { Value::Null } else { value }
}
