use std::pin::Pin;

use serde::Serialize;
use serde_json::Value;

/// The eventual result of a server's request.
pub type Answer<'a> = Pin<Box<dyn Future<Output = Result<Value, RpcError>> + Send + 'a>>;

/// Whoever made a request, for what the server says and asks while it works on it.
pub trait Caller: Send + Sync {
    /// Hears `notifications/progress` and `notifications/message`, in order and before the result.
    fn notify(&self, _method: &str, _params: Value) {}

    /// Answers a request such as `elicitation/create`. The call's timeout waits meanwhile.
    fn answer<'a>(&'a self, method: &'a str, _params: Value) -> Answer<'a> {
        Box::pin(std::future::ready(decline(method)))
    }

    /// Callers with one id act for one client. By default each caller is a client of its own.
    ///
    /// A server's request that does not say which call it belongs to is passed on only while a
    /// single client is waiting.
    fn client_id(&self) -> Option<u64> {
        None
    }

    /// This client's own capabilities, for servers that take them with each request.
    #[doc(hidden)]
    fn capabilities(&self) -> Option<Value> {
        None
    }

    /// Whether an `input_required` result is returned as it is, rather than put to [`Self::answer`].
    #[doc(hidden)]
    fn relays_input_required(&self) -> bool {
        false
    }
}

/// The answer to a server's request when there is nobody to ask.
pub(crate) fn decline(method: &str) -> Result<Value, RpcError> {
    match method {
        "ping" => Ok(serde_json::json!({})),
        "elicitation/create" | "openai/elicitation/create" => {
            Ok(serde_json::json!({"action": "decline"}))
        }
        _ => Err(RpcError::new(
            RpcError::METHOD_NOT_FOUND,
            format!("no client is here to answer {method}"),
        )),
    }
}

/// Fills the fields that an accepted form left empty with their defaults, as servers expect.
pub(crate) fn with_defaults(mut answer: Value, schema: &Value) -> Value {
    if answer["action"] == "accept"
        && let Some(Value::Object(content)) = answer.get_mut("content")
    {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            if let Some(default) = field.get("default") {
                content.entry(name).or_insert_with(|| default.clone());
            }
        }
    }
    answer
}

/// A JSON-RPC error object.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RpcError {
    /// Its number.
    pub code: i32,
    /// Its description.
    pub message: String,
    /// Anything else that the sender attached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl RpcError {
    pub(crate) const METHOD_NOT_FOUND: i32 = rmcp::model::ErrorCode::METHOD_NOT_FOUND.0;

    /// The answer to a server's request that its client cannot take: a form is declined.
    #[doc(hidden)]
    pub fn decline(method: &str) -> Result<Value, Self> {
        decline(method)
    }

    /// An error without data.
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// Reads an `error` member, even one that is only a string.
    #[doc(hidden)]
    pub fn read(error: &Value) -> Self {
        let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
        let message =
            error["message"].as_str().or(error.as_str()).unwrap_or("the server gave no reason");
        Self {
            data: error.get("data").cloned(),
            ..Self::new(code.unwrap_or(rmcp::model::ErrorCode::INTERNAL_ERROR.0), message)
        }
    }

    pub(crate) fn from_rmcp(error: rmcp::ErrorData) -> Self {
        Self { code: error.code.0, message: error.message.into_owned(), data: error.data }
    }

    pub(crate) fn into_rmcp(self) -> rmcp::ErrorData {
        rmcp::ErrorData::new(rmcp::model::ErrorCode(self.code), self.message, self.data)
    }
}
