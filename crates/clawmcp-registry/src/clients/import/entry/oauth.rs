//! An entry's OAuth settings.

use clawmcp_config::redact::shell_word;
use serde_json::{Map, Value, json};

use super::Reader;
use crate::Level;
use crate::clients::Client;

impl Reader<'_> {
    pub(super) fn oauth(&mut self) {
        let block = self.take(&["oauth", "auth"]);
        if block.as_ref().is_some_and(|block| *block == false || block["enabled"] == false) {
            return;
        }
        let has_block =
            block.as_ref().is_some_and(|it| it.is_object() || *it == true || it == "oauth");
        // The block's keys join the entry's, so that those we have no place for are reported.
        for (key, value) in block.as_ref().and_then(Value::as_object).into_iter().flatten() {
            if key != "enabled" {
                self.theirs.insert(format!("oauth.{key}"), value.clone());
            }
        }
        let scope = self.take(&["oauth.scope", "oauth.scopes", "scopes", "oauthScope"]);
        let scope = scope.map(|scope| match scope.as_array() {
            Some(list) => {
                list.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ").into()
            }
            None => scope,
        });
        // Claude Code's redirect, which a pre-registered client is bound to.
        let port = (self.found.client != Some(Client::OpenCode))
            .then(|| self.take(&["oauth.callbackPort"]));
        let on_port = port.flatten().and_then(|port| port.as_u64());
        let on_port = on_port.map(|port| format!("http://localhost:{port}/callback").into());
        let has_client = self.client_id();
        let settings = [
            ("scope", scope.filter(|scope| scope != "")),
            (
                "redirectUrl",
                self.take(&["oauth.redirectUri", "oauth.redirectUrl", "oauthRedirectUrl"])
                    .or(on_port),
            ),
            (
                "clientMetadataUrl",
                self.take(&["oauth.clientMetadataUrl", "oauthClientMetadataUrl"]),
            ),
        ];
        let settings: Map<_, _> = settings
            .into_iter()
            .filter_map(|(key, value)| {
                let value = value?;
                self.fits(&format!("OAuth setting `{key}`"), &json!({"oauth": {key: value}}))
                    .then(|| (key.to_owned(), value))
            })
            .collect();
        if has_block
            || has_client
            || !settings.is_empty()
            || self.theirs.keys().any(|key| key.starts_with("oauth"))
        {
            self.ours["auth"] = "oauth".into();
            self.ours["oauth"] = Some(settings).filter(|settings| !settings.is_empty()).into();
            self.notes.add(Level::Info, "it uses OAuth; sign-ins are not imported");
        } else if self.ours["headers"].is_null() {
            // Other clients start OAuth when a server asks, so their entries show no sign of it.
            self.notes.add(Level::Info, "if it needs a sign-in, configure it with --auth oauth");
        }
    }

    /// OpenClaw refuses a client id under `oauth`, so it goes with our own settings.
    fn client_id(&mut self) -> bool {
        let id = self.take(&["oauth.clientId", "oauthClientId"]);
        let Some(id) = id.and_then(|id| self.text(&id, "oauth.clientId").ok()) else {
            return false;
        };
        let login = format!("clawmcp login {}", shell_word(&self.notes.server));
        self.notes.add(Level::Info, format!("it has a registered client; sign in with `{login}`"));
        self.ours["clawmcp"]["clientId"] = id.into();
        true
    }
}
