//! Carries what a server says and asks during a request to the client that made it.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use clawmcp_config::redact::shell_word;
use clawmcp_registry::pool::{self, Answer, Caller, ErrorKind, RpcError};
use futures::FutureExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::dispatch::Request;
use crate::lock;
use crate::parking::{Conversation, Question};
use crate::rpc::{self, Outbox, Outcome, Params};
use crate::session::{Session, is_loud_enough};

const EXTENDED_FORM: &str = "openai/elicitation/create";

pub(crate) struct Relay {
    session: Arc<Session>,
    capabilities: Arc<Value>,
    /// A stateless client answers a question with a new request, and listens there from then on.
    listener: Mutex<Option<Listener>>,
    /// Where questions go if the client cannot be asked directly.
    questions: Option<mpsc::Sender<Question>>,
}

pub(crate) struct Listener {
    out: Outbox,
    progress_token: Option<Value>,
    log_level: Option<String>,
}

impl Request {
    /// Runs `work`, a request to a server, with this request's parameters and its client as caller.
    pub(crate) async fn forward<F>(
        mut self,
        work: impl FnOnce(Params, Arc<dyn Caller>) -> F,
    ) -> Outcome
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let (asking, questions) = self.is_stateless.then(|| mpsc::channel(1)).unzip();
        let listener = Mutex::new(Some(self.listener()));
        let relay = Arc::new(Relay {
            session: self.session.clone(),
            capabilities: self.capabilities.clone(),
            listener,
            questions: asking,
        });
        let working = work(std::mem::take(&mut self.params), relay.clone());
        match questions {
            None => working.await,
            Some(questions) => {
                self.hub()
                    .parking
                    .carry_on(Conversation { working: working.boxed(), relay, questions })
                    .await
            }
        }
    }

    /// Forwards this request, as `method`, to one server.
    pub(crate) async fn forward_to(self, server: String, method: &'static str) -> Outcome {
        let pool = self.hub().offering.pool();
        self.forward(|params, caller| async move {
            pool.request(&server, method, params.into(), Some(caller))
                .await
                .map_err(|error| failure(&server, &error))
        })
        .await
    }

    pub(crate) fn listener(&self) -> Listener {
        Listener {
            out: self.out.clone(),
            progress_token: self.progress_token.clone(),
            log_level: self.log_level.clone(),
        }
    }
}

impl Relay {
    pub(crate) fn listen_at(&self, listener: Option<Listener>) {
        *lock(&self.listener) = listener;
    }
}

impl Caller for Relay {
    fn notify(&self, method: &str, mut params: Value) {
        let Some(listener) = &*lock(&self.listener) else { return };
        let level = listener.log_level.as_deref();
        let is_wanted = match (method, &listener.progress_token) {
            ("notifications/progress", None) => false,
            ("notifications/progress", Some(token)) => {
                params["progressToken"] = token.clone();
                true
            }
            ("notifications/message", _) => {
                (level.is_some() || self.questions.is_none()) && is_loud_enough(&params, level)
            }
            _ => self.questions.is_none(),
        };
        if is_wanted {
            // A client that does not read loses notifications, never answers.
            let _ = listener.out.try_send(rpc::notification(method, params));
        }
    }

    fn answer<'a>(&'a self, method: &'a str, params: Value) -> Answer<'a> {
        Box::pin(async move {
            let method = as_understood(&self.capabilities, method);
            let out = lock(&self.listener).as_ref().map(|listener| listener.out.clone());
            match (&self.questions, out) {
                _ if !can_answer(&self.capabilities, method, &params) => RpcError::decline(method),
                (Some(questions), _) => {
                    let (reply, answer) = oneshot::channel();
                    let _ =
                        questions.send(Question { method: method.to_owned(), params, reply }).await;
                    answer.await.map_or_else(|_| RpcError::decline(method), Ok)
                }
                (None, Some(out)) => self.session.ask(&out, method, params).await,
                (None, None) => RpcError::decline(method),
            }
        })
    }

    fn client_id(&self) -> Option<u64> {
        Some(self.session.id)
    }

    fn capabilities(&self) -> Option<Value> {
        Some(Value::clone(&self.capabilities))
    }

    fn relays_input_required(&self) -> bool {
        self.questions.is_some()
    }
}

/// The client of a hub on stdio. Since there is no other, whatever servers ask is for it.
#[derive(Default)]
pub(crate) struct SoleClient(OnceLock<Weak<Session>>);

impl SoleClient {
    pub(crate) fn set(&self, session: &Arc<Session>) {
        let _ = self.0.set(Arc::downgrade(session));
    }

    pub(crate) fn is(&self, session: &Session) -> bool {
        self.session().is_some_and(|sole| sole.id == session.id)
    }

    fn session(&self) -> Option<Arc<Session>> {
        self.0.get()?.upgrade()
    }
}

impl Caller for SoleClient {
    fn answer<'a>(&'a self, method: &'a str, params: Value) -> Answer<'a> {
        Box::pin(async move {
            match self.session().filter(|session| {
                session
                    .capabilities()
                    .is_some_and(|capabilities| can_answer(&capabilities, method, &params))
            }) {
                Some(session) => session.ask(&session.standing, method, params).await,
                None => RpcError::decline(method),
            }
        })
    }

    fn client_id(&self) -> Option<u64> {
        self.session().map(|session| session.id)
    }
}

/// An extended form has the shape of a standard one, so any client that takes forms can show it.
fn as_understood<'m>(capabilities: &Value, method: &'m str) -> &'m str {
    let is_known = capabilities["extensions"]["openai/elicitation"].is_object();
    if method == EXTENDED_FORM && !is_known { "elicitation/create" } else { method }
}

fn can_answer(capabilities: &Value, method: &str, params: &Value) -> bool {
    let elicitation = &capabilities["elicitation"];
    match method {
        "elicitation/create" if params["mode"] == "url" => elicitation["url"].is_object(),
        // An empty object is the older way to say "forms".
        "elicitation/create" => {
            elicitation["form"].is_object()
                || (elicitation.is_object() && elicitation["url"].is_null())
        }
        EXTENDED_FORM => capabilities["extensions"]["openai/elicitation"].is_object(),
        "sampling/createMessage" => capabilities["sampling"].is_object(),
        "roots/list" => capabilities["roots"].is_object(),
        _ => false,
    }
}

/// A server's own error as it is, or else ours with what the user should run.
pub(crate) fn failure(server: &str, error: &pool::Error) -> RpcError {
    if let Some(own) = error.rpc() {
        return own.clone();
    }
    let advice = match error.kind() {
        // The cause names its own next step.
        ErrorKind::Unauthorized | ErrorKind::NotFound => String::new(),
        _ => format!(
            "\nIf this goes on, ask the user to run `clawmcp doctor {} --probe`.",
            shell_word(server)
        ),
    };
    RpcError::new(rpc::INTERNAL_ERROR, format!("The MCP server `{server}` failed: {error}{advice}"))
}
