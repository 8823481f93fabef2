use std::pin::Pin;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::RpcError;
use crate::rpc::Json;

/// How the methods end that ask for a form, plain or extended.
pub(crate) const FORM: &str = "elicitation/create";
/// In a request's `_meta`, on the way to the service: [`Caller::is_operator`].
pub(crate) const OPERATOR_MARK: &str = "clawmcp/operator";

/// The eventual result of a server's request.
pub type Answer<'a> = Pin<Box<dyn Future<Output = Result<Value, RpcError>> + Send + 'a>>;

/// Whoever made a request, for what the server says and asks while it works on it.
pub trait Caller: Send + Sync {
    /// Hears `notifications/progress` and `notifications/message`, in order and before the result.
    /// The server's next message waits until this returns.
    fn notify(&self, _method: &str, _params: Value) {}

    /// Answers a request such as `elicitation/create`. The call's timeout waits meanwhile.
    fn answer<'a>(&'a self, method: &'a str, _params: Value) -> Answer<'a> {
        Box::pin(std::future::ready(RpcError::decline(method)))
    }

    /// Callers with one id act for one client. By default each caller is a client of its own.
    ///
    /// A server's request that does not say which call it belongs to is passed on only while a
    /// single client is waiting.
    fn client_id(&self) -> Option<u64> {
        None
    }

    /// [`Self::notify`], for a caller that passes the parameters on.
    #[doc(hidden)]
    fn notify_raw(&self, method: &str, params: Json) {
        self.notify(method, params.value());
    }

    /// [`Self::answer`], for a caller that passes the question on.
    #[doc(hidden)]
    fn answer_raw<'a>(&'a self, method: &'a str, params: Json) -> RawAnswer<'a> {
        Box::pin(async move {
            let answer = self.answer(method, params.value()).await?;
            let schema = params.get("requestedSchema").filter(|_| method == "elicitation/create");
            Ok(Json::of(&with_defaults(answer, &schema.unwrap_or(Json::NULL).value())))
        })
    }

    /// This client's own capabilities, for servers that take them with each request.
    #[doc(hidden)]
    fn capabilities(&self) -> Option<Json> {
        None
    }

    /// Whether its client speaks protocol 2026-07-28. It can then be asked only during a call, and
    /// gets an `input_required` result as it is.
    #[doc(hidden)]
    fn is_stateless(&self) -> bool {
        false
    }

    /// Whether it is the user themself, in the console. They get a form that fits several calls.
    #[doc(hidden)]
    fn is_operator(&self) -> bool {
        false
    }

    /// Whether its client has hung up, and at most reads the answers that are on their way.
    #[doc(hidden)]
    fn has_left(&self) -> bool {
        false
    }
}

/// An [`Answer`] as its client wrote it.
pub type RawAnswer<'a> = BoxFuture<'a, Result<Json, RpcError>>;

/// Declines whatever a server asks.
pub struct Unattended;

impl Caller for Unattended {}

/// The answer to a question that was taken away before anyone chose.
pub(crate) fn dismissed(method: &str) -> Result<Json, RpcError> {
    if method.ends_with(FORM) {
        return Ok(Json::object([("action", &Json::of("cancel"))]));
    }
    RpcError::decline(method).map(|answer| Json::of(&answer))
}

/// Fills the fields that an accepted form left empty with their defaults, as servers expect.
fn with_defaults(mut answer: Value, schema: &Value) -> Value {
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
