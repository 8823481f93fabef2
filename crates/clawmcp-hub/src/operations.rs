//! What an operator's tools ask of a hub: whether it lives, whether it is ready, and its metrics.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use clawmcp_pool::sharing::Phase;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Registry, Unit};
use serde_json::json;

use crate::Hub;

const SECONDS: [f64; 13] =
    [0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

/// Counts what one hub does.
#[derive(Clone)]
pub struct Metrics {
    hub: Hub,
    calls: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    responses: Family<Labels<1>, Counter>,
}

impl Hub {
    /// `/healthz` and `/readyz`. They need no token, and so name no server and no host.
    pub fn health_router(&self) -> Router {
        let alive = get(async || "ok\n");
        Router::new()
            .route("/healthz", alive)
            .route("/readyz", get(readiness))
            .with_state(self.clone())
    }

    /// Begins to count.
    pub fn metrics(&self) -> Metrics {
        let metrics = Metrics {
            hub: self.clone(),
            calls: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            responses: Family::default(),
        };
        let (calls, durations) = (metrics.calls.clone(), metrics.durations.clone());
        self.broker().observe_calls(move |record, duration| {
            let server = ("server", record.server.clone());
            calls.get_or_create(&[server.clone(), ("outcome", word(&record.outcome))]).inc();
            // The time that a person takes is not the server's.
            if record.approval.is_none()
                && record.outcome != clawmcp_oversight::history::Outcome::Refused
            {
                durations.get_or_create(&[server]).observe(duration.as_secs_f64());
            }
        });
        metrics
    }
}

/// It stays ready through the grace of an outage, or a load balancer would turn every client away.
async fn readiness(State(hub): State<Hub>) -> Response {
    let oversight = hub.broker().oversight();
    let grace_left = oversight.outage().map(|outage| outage.grace_left);
    let is_draining = hub.0.draining.is_cancelled();
    let is_ready = !is_draining && grace_left.is_none_or(|left| !left.is_zero());
    let body = json!({
        "ready": is_ready,
        "draining": is_draining,
        "store": if grace_left.is_some() { "away" } else { "ok" },
        "graceSecondsLeft": grace_left.map(|left| left.as_secs()),
        "unwrittenRecords": oversight.unwritten(),
    });
    (if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body))
        .into_response()
}

impl Metrics {
    /// `/metrics`.
    pub fn router(&self) -> Router {
        let page = async |State(this): State<Self>| ([(CONTENT_TYPE, OPEN_METRICS)], this.text());
        Router::new().route("/metrics", get(page)).with_state(self.clone())
    }

    /// Has the responses of these routes counted.
    pub fn counting(&self, router: Router) -> Router {
        let responses = self.responses.clone();
        router.layer(map_response(move |response: Response| {
            responses.get_or_create(&[("status", response.status().as_str().to_owned())]).inc();
            std::future::ready(response)
        }))
    }

    fn text(&self) -> String {
        let (mut all, oversight) =
            (Registry::with_prefix("clawmcp"), self.hub.broker().oversight());
        all.register("calls", "Calls that have ended", self.calls.clone());
        let help = "How long calls took that no person was asked about";
        all.register_with_unit("call_duration", help, Unit::Seconds, self.durations.clone());
        all.register("http_responses", "Responses at /hub", self.responses.clone());
        all.register("server_state", "1 for the state that a server is in", self.states());
        for (name, help, value) in [
            (
                "requests_under_way",
                "Requests that are being served",
                self.hub.0.requests_under_way(),
            ),
            ("store_up", "1 if the store can be used", usize::from(oversight.outage().is_none())),
            ("unwritten_records", "Records that wait for the store", oversight.unwritten()),
        ] {
            let gauge: Gauge = Gauge::default();
            gauge.set(value.try_into().unwrap_or(i64::MAX));
            all.register(name, help, gauge);
        }
        let mut text = String::new();
        encode(&mut text, &all).expect("a string takes any write");
        text
    }

    fn states(&self) -> Family<Labels<2>, Gauge> {
        let states = Family::<_, Gauge>::default();
        for member in self.hub.door().members() {
            let now = member.condition().phase;
            for phase in [Phase::Stopped, Phase::Starting, Phase::Ready, Phase::Failing] {
                let labels = [("server", member.name().to_owned()), ("state", word(&phase))];
                states.get_or_create(&labels).set((phase == now).into());
            }
        }
        states
    }
}

/// As in the JSON.
fn word(value: &impl serde::Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}
