//! Carries what a server says and asks during a request to the client that made it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use clawmcp_broker::CallError;
use clawmcp_config::redact::shell_word;
use clawmcp_pool::rpc::{Json, Object, code, meta};
use clawmcp_pool::{Caller, Error, ErrorKind, RawAnswer, RpcError, Unattended};
use futures::FutureExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::outbox::Outbox;
use crate::parking::{Forwarded, Question};
use crate::request::Request;
use crate::session::{Session, is_loud_enough};
use crate::{Outcome, lock};

const EXTENDED_FORM: &str = "openai/elicitation/create";

pub(crate) struct Relay {
    session: Arc<Session>,
    capabilities: Json,
    /// A stateless client answers a question with a new request, and listens there from then on.
    listener: Mutex<Option<Listener>>,
    /// Where questions go if the client cannot be asked directly.
    questions: Option<mpsc::Sender<Question>>,
}

pub(crate) struct Listener {
    out: Outbox,
    progress_token: Option<Json>,
    log_level: Option<String>,
}

impl Request {
    /// Runs `work`, a request to a server, with this request's parameters and its client as caller.
    pub(crate) async fn forward<F>(
        mut self,
        work: impl FnOnce(Object, Arc<dyn Caller>) -> F,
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
                    .carry_on(Forwarded { working: working.boxed(), relay, questions })
                    .await
            }
        }
    }

    /// Forwards this request, as `method`, to one server.
    pub(crate) async fn forward_to(self, server: String, method: &str) -> Outcome {
        let (door, method) = (self.hub().door.clone(), method.to_owned());
        self.forward(|params, caller| async move {
            door.request(&server, &method, params, caller).await.map_err(|error| failure(&error))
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
    fn notify_raw(&self, method: &str, params: Json) {
        let Some(Listener { out, progress_token, log_level }) = &*lock(&self.listener) else {
            return;
        };
        let is_in_session = self.questions.is_none();
        match (method, progress_token) {
            ("notifications/progress", Some(token)) => {
                out.notify(method, &params.with(meta::PROGRESS_TOKEN, token.clone()))
            }
            ("notifications/progress", None) => {}
            ("notifications/message", _) if !is_loud_enough(&params, log_level.as_deref()) => {}
            ("notifications/message", _) if log_level.is_some() => out.notify(method, &params),
            _ if is_in_session => out.notify(method, &params),
            _ => {}
        }
    }

    fn answer_raw<'a>(&'a self, method: &'a str, params: Json) -> RawAnswer<'a> {
        Box::pin(async move {
            let capabilities = self.capabilities.value();
            let method = as_understood(&capabilities, method);
            let out = lock(&self.listener).as_ref().map(|listener| listener.out.clone());
            match (&self.questions, out) {
                _ if !self.session.can_answer(&capabilities, method, &params) => {}
                (Some(questions), _) => {
                    let (reply, answer) = oneshot::channel();
                    let _ =
                        questions.send(Question { method: method.to_owned(), params, reply }).await;
                    if let Ok(answer) = answer.await {
                        return Ok(answer);
                    }
                }
                (None, Some(out)) => return self.session.ask(&out, method, params).await,
                (None, None) => {}
            }
            Unattended.answer_raw(method, Json::EMPTY).await
        })
    }

    fn client_id(&self) -> Option<u64> {
        Some(self.session.id)
    }

    fn capabilities(&self) -> Option<Json> {
        Some(self.capabilities.clone())
    }

    fn is_stateless(&self) -> bool {
        self.questions.is_some()
    }

    fn has_left(&self) -> bool {
        self.session.requests.is_closed()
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
    fn answer_raw<'a>(&'a self, method: &'a str, params: Json) -> RawAnswer<'a> {
        Box::pin(async move {
            if let Some(session) = self.session()
                && let Some(capabilities) = session.capabilities()
                && session.can_answer(&capabilities.value(), method, &params)
            {
                session.greeted.cancelled().await;
                return session.ask(&session.standing, method, params).await;
            }
            Unattended.answer_raw(method, params).await
        })
    }

    fn is_stateless(&self) -> bool {
        self.session().is_some_and(|it| {
            it.capabilities().is_none() && it.was_stateless.load(Ordering::Relaxed)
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

impl Session {
    fn can_answer(&self, capabilities: &Value, method: &str, params: &Json) -> bool {
        let elicitation = &capabilities["elicitation"];
        match method {
            "elicitation/create" if params.get("mode") == Some(Json::of("url")) => {
                elicitation["url"].is_object()
            }
            "elicitation/create" => clawmcp_pool::rpc::takes_forms(capabilities),
            EXTENDED_FORM => capabilities["extensions"]["openai/elicitation"].is_object(),
            "sampling/createMessage" => capabilities["sampling"].is_object(),
            "roots/list" => capabilities["roots"].is_object(),
            _ => self.hub.single.is_some() && self.capabilities().is_some(),
        }
    }
}

/// A server's own error as it is, or else ours.
pub(crate) fn failure(error: &CallError) -> RpcError {
    error.rpc().cloned().unwrap_or_else(|| RpcError::new(code::INTERNAL_ERROR, explained(error)))
}

pub(crate) fn server_failure(server: &str) -> impl FnOnce(Error) -> RpcError {
    move |error| failure(&CallError::of(server)(error))
}

/// For a model, with what its user should run.
pub(crate) fn explained(error: &CallError) -> String {
    let CallError::Server { server, error } = error else { return error.to_string() };
    let advice = match error.kind() {
        // The cause names its own next step.
        ErrorKind::Unauthorized | ErrorKind::NotFound => String::new(),
        _ => format!(
            "\nIf this goes on, ask the user to run `clawmcp doctor {} --probe`.",
            shell_word(server)
        ),
    };
    format!("The MCP server `{server}` failed: {error}{advice}")
}
