//! The work that is measured.

mod calls;
mod growth;
mod large;
mod listing;
mod oversight;
mod probing;
mod searching;
mod sharing;
mod starting;
mod team;

use anyhow::Result;

use crate::programs::Programs;
use crate::row::Row;

type Part = fn(&Programs) -> Result<Vec<Row>>;

pub(crate) const PARTS: [(&str, Part); 18] = [
    ("list", listing::measure),
    ("probe", probing::one_server),
    ("confined", probing::confined),
    ("slow", probing::slow_servers),
    ("serve", starting::serve),
    ("hub", starting::hub),
    ("call", calls::round_trips),
    ("agents", sharing::agents),
    ("shell", sharing::shell_calls),
    ("flood", calls::beside_floods),
    ("large", large::measure),
    ("search", searching::measure),
    ("rules", oversight::calls),
    ("history", oversight::history),
    ("replica", team::throughput),
    ("idle", team::idle_clients),
    ("servers", growth::servers),
    ("conversations", growth::conversations),
];
