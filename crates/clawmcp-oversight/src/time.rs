use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The last one that RFC 3339 can write.
const LATEST: u64 = 253_402_300_799_999;

/// A moment, in milliseconds since 1970. It is written as in RFC 3339.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// By the system's clock.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// That much later.
    #[must_use]
    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(milliseconds(span)).min(LATEST))
    }

    /// That much earlier.
    #[must_use]
    pub fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(milliseconds(span)))
    }
}

pub(crate) fn milliseconds(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(milliseconds(time.duration_since(UNIX_EPOCH).unwrap_or_default()))
    }
}

/// As a person gives it: a span before now, a date, or a time as in RFC 3339.
impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let stated = [text, &format!("{text} 00:00:00")].map(humantime::parse_rfc3339_weak);
        let span = humantime::parse_duration(&text.to_lowercase()).ok().filter(|it| !it.is_zero());
        let moment = stated.into_iter().flatten().next().map(Self::from);
        (moment.or(span.map(|span| Self::now().minus(span))))
            .ok_or("expected a span such as 2d, or a date such as 2027-01-31")
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.0.min(LATEST)))
            .fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let time = humantime::parse_rfc3339(&String::deserialize(from)?);
        time.map(Self::from).map_err(serde::de::Error::custom)
    }
}
