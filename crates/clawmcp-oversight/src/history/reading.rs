use std::ops::ControlFlow;
use std::time::Duration;

use super::Record;
use crate::store::Follower;
use crate::{Error, Oversight, Time};

/// Which records are wanted. Names must be whole.
#[derive(Clone, Default)]
pub struct Filter {
    /// Those that began at this time or later.
    pub since: Time,
    /// Those of this client.
    pub client: Option<String>,
    /// Those of this server.
    pub server: Option<String>,
    /// Those of this tool.
    pub tool: Option<String>,
}

impl Oversight {
    /// Shows `visit` each record, the last written first, until it has had enough. It blocks.
    pub fn scan(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Record) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let days = Duration::from_hours(24) * self.current().settings().history_days;
        // Old records are removed only when new ones are written.
        let kept_since = if days.is_zero() { Time(0) } else { Time::now().minus(days) };
        let filter = Filter { since: filter.since.max(kept_since), ..filter.clone() };
        self.store.history.scan(&filter, &mut visit)
    }

    /// The last `limit` records, in the order in which they began.
    pub fn history(&self, filter: &Filter, limit: usize) -> Result<Vec<Record>, Error> {
        let mut records = Vec::new();
        self.scan(filter, |record| {
            if records.len() >= limit {
                return ControlFlow::Break(());
            }
            records.push(record);
            ControlFlow::Continue(())
        })?;
        records.reverse();
        records.sort_by_key(|record| record.time);
        Ok(records)
    }

    /// Starts at the end of what is written now.
    pub fn follow(&self, filter: Filter) -> Result<Box<dyn Follower>, Error> {
        self.store.history.follow(filter)
    }
}
