//! What the JSON routes under `/api` have in common.

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) type Answer = Result<Json<Value>, ApiError>;

/// A refusal, sent as `{"error": {"code", "message", …}}`.
pub(crate) struct ApiError {
    status: StatusCode,
    error: Box<Value>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, error: Box::new(json!({"code": code, "message": message.into()})) }
    }

    #[must_use]
    pub(crate) fn with(mut self, key: &str, detail: Value) -> Self {
        self.error[key] = detail;
        self
    }

    /// An error with its causes.
    pub(crate) fn caused(status: StatusCode, code: &str, error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Self::new(status, code, causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl From<clawmcp_registry::Error> for ApiError {
    fn from(error: clawmcp_registry::Error) -> Self {
        use clawmcp_registry::Error;
        use clawmcp_registry::config::ConfigError;

        let (status, code) = match error {
            Error::UnknownServer { .. } => (StatusCode::NOT_FOUND, "unknown-server"),
            Error::Config(ConfigError::Stale) => (StatusCode::CONFLICT, "conflict"),
            _ => (StatusCode::UNPROCESSABLE_ENTITY, "config"),
        };
        Self::caused(status, code, &error)
    }
}

impl From<clawmcp_oversight::Error> for ApiError {
    fn from(error: clawmcp_oversight::Error) -> Self {
        let (status, code) = match error {
            clawmcp_oversight::Error::NotWaiting(_) => (StatusCode::CONFLICT, "not-waiting"),
            _ => (StatusCode::UNPROCESSABLE_ENTITY, "state"),
        };
        Self::caused(status, code, &error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.error}))).into_response()
    }
}

/// Runs `work` on another thread: it may wait for a disk or a lock, and the hub must not.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| ApiError::caused(StatusCode::INTERNAL_SERVER_ERROR, "internal", &error))?
}

/// A JSON request body, refused with an [`ApiError`].
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        match Json::from_request(request, state).await {
            Ok(Json(body)) => Ok(Self(body)),
            Err(refusal) => {
                Err(ApiError::new(refusal.status(), "bad-request", refusal.body_text()))
            }
        }
    }
}
