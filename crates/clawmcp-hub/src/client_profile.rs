//! What a client can do and how long it waits, as far as its first request tells.

use std::time::Duration;

use clawmcp_pool::rpc::{Json, meta};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt};

/// Someone who types at the hub should see soon if it cannot start.
const PEEK_WAIT: Duration = Duration::from_secs(2);

/// What is known of the one client on stdio. The default suits any client.
#[derive(Clone)]
pub struct ClientProfile {
    pub(crate) name: String,
    pub(crate) capabilities: Option<Value>,
    /// How long a list waits for a server of which nothing is known, when others are.
    pub(crate) list_wait: Duration,
    /// And when none is.
    pub(crate) cold_list_wait: Duration,
    /// How much of the instructions it passes to its model.
    pub(crate) instructions_bytes: usize,
}

impl Default for ClientProfile {
    fn default() -> Self {
        let (list_wait, cold_list_wait) = (Duration::from_millis(750), Duration::from_secs(2));
        let (name, instructions_bytes) = (String::new(), 64 * 1024);
        Self { name, capabilities: None, list_wait, cold_list_wait, instructions_bytes }
    }
}

impl ClientProfile {
    /// The parameters of a client's first request, which is left unread.
    pub async fn peek(input: &mut (impl AsyncBufRead + Unpin)) -> Value {
        let text =
            tokio::time::timeout(PEEK_WAIT, input.fill_buf()).await.ok().and_then(Result::ok);
        let line =
            text.and_then(|text| Json::read(text.split(|byte| *byte == b'\n').next()?.to_vec()));
        line.and_then(|line| line.get("params")).map(|params| params.value()).unwrap_or_default()
    }

    /// What the client calls itself. It may be empty.
    pub fn client_name(&self) -> &str {
        &self.name
    }

    /// Whether it can tell a server its roots.
    pub fn has_roots(&self) -> bool {
        self.capabilities.as_ref().is_some_and(|it| it["roots"].is_object())
    }

    /// Those of a client whose first request has these parameters.
    pub fn of(params: &Value) -> Self {
        let stated =
            |key: &str, meta_key: &str| params.get(key).unwrap_or(&params["_meta"][meta_key]);
        let capabilities = Some(stated("capabilities", meta::CLIENT_CAPABILITIES).clone())
            .filter(Value::is_object);
        let name = stated("clientInfo", meta::CLIENT_INFO)["name"].as_str().unwrap_or_default();
        let any = Self { name: name.to_owned(), capabilities, ..Self::default() };
        match name {
            // Each takes its first turn without a server that has not listed within 2 s, or 1 s.
            "claude-code" => Self {
                instructions_bytes: 4096,
                cold_list_wait: Duration::from_millis(1500),
                ..any
            },
            name if name.starts_with("codex") => Self {
                list_wait: Duration::from_millis(250),
                ..any.waiting(Duration::from_millis(650))
            },
            _ => any,
        }
    }

    pub(crate) fn waiting(self, wait: Duration) -> Self {
        Self { list_wait: wait, cold_list_wait: wait, ..self }
    }
}
