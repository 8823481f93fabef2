//! The work that is measured.

mod calls;
mod growth;
mod listing;
mod probing;
mod starting;

use anyhow::Result;

use crate::programs::Programs;
use crate::row::Row;

type Part = fn(&Programs) -> Result<Vec<Row>>;

pub(crate) const PARTS: [(&str, Part); 9] = [
    ("list", listing::measure),
    ("probe", probing::one_server),
    ("slow", probing::slow_servers),
    ("serve", starting::serve),
    ("hub", starting::hub),
    ("call", calls::round_trips),
    ("large", calls::large_result),
    ("servers", growth::servers),
    ("conversations", growth::conversations),
];
