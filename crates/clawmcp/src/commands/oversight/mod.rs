//! The commands by which a person has a say over tool calls.

pub(crate) mod approvals;
pub(crate) mod clients;
pub(crate) mod history;
pub(crate) mod pins;
pub(crate) mod rules;

use std::time::Duration;

use clawmcp_oversight::Time;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = humantime::parse_duration(&text.to_lowercase()).ok().filter(|it| !it.is_zero());
    parsed.ok_or("expected a span of time, such as 30m, 8h or 2d")
}

/// Such as `4m 59s`.
fn time_until(end: Time) -> String {
    let seconds = end.0.saturating_sub(Time::now().0).div_ceil(1000);
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

/// As in the JSON.
pub(super) fn word(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
