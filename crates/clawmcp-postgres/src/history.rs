//! The history is one row for each call, written a batch at a time.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Duration;

use clawmcp_oversight::Time;
use clawmcp_oversight::history::{Filter, Outcome, Record};
use clawmcp_oversight::store::{Entry, Follower, History};
use serde_json::{Value, json};

use crate::Error;
use crate::database::{Database, parameters};

const FIRST_PAGE: usize = 256;
const LARGEST_PAGE: usize = 8192;

/// Batches take turns, so that rows become visible in their order and a follower misses none. Each
/// removes more old rows than it adds. A key that comes again changes only an unfinished row.
const APPEND: &str = r#"
    with turn as materialized (select pg_advisory_xact_lock(1668047203, 0)),
    old as (delete from clawmcp.history where key in (
        select key from clawmcp.history where time < $2::timestamptz
        order by time limit $3::int for update skip locked))
    insert into clawmcp.history as known (key, time, client, server, tool, decision, rule, place,
        outcome, duration_ms, request_bytes, response_bytes, approval, arguments)
    select new.* from turn, json_to_recordset($1::json) as new (key text, time timestamptz,
        client text, server text, tool text, decision text, rule text, place text, outcome text,
        "durationMs" bigint, "requestBytes" bigint, "responseBytes" bigint, approval text,
        arguments text)
    on conflict (key) do update
    set (written, decision, rule, place, outcome, duration_ms, response_bytes) = (excluded.written,
        excluded.decision, excluded.rule, excluded.place, excluded.outcome, excluded.duration_ms,
        excluded.response_bytes)
    where known.outcome = 'unfinished'"#;

macro_rules! select {
    ($rest:literal) => {
        concat!(
            r#"select json_build_array(written, json_build_object(
                'time', to_char(time at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
                'client', client, 'server', server, 'tool', tool, 'decision', decision, 'rule', rule,
                'place', place, 'outcome', outcome, 'durationMs', duration_ms,
                'requestBytes', request_bytes, 'responseBytes', response_bytes,
                'approval', approval, 'arguments', arguments))::text
            from clawmcp.history where time >= $3::timestamptz and ($4 is null or client = $4)
                and ($5 is null or server = $5) and ($6 is null or tool = $6) and "#,
            $rest,
            " limit $2::int"
        )
    };
}
const BEFORE: &str = select!("written < $1::bigint order by written desc");
const AFTER: &str = select!("written > $1::bigint order by written");
const LAST: &str = "select coalesce(max(written), 0)::text from clawmcp.history";

type Stored<T> = Result<T, clawmcp_oversight::Error>;

struct RowFollower {
    database: Database,
    filter: Filter,
    last: i64,
}

impl History for Database {
    fn append(&self, batch: &[Entry], days: u32, _: bool) -> Stored<()> {
        // One statement may not change a row twice.
        let mut seen = HashSet::new();
        let latest = batch.iter().rev().filter(|entry| seen.insert(&entry.key));
        let rows: Value = latest.collect::<Vec<_>>().into_iter().rev().map(row).collect();
        let oldest = Time::now().minus(Duration::from_hours(24) * days);
        self.ask(APPEND, parameters![rows, oldest, batch.len() + 1000])?;
        Ok(())
    }

    fn scan(
        &self,
        filter: &Filter,
        visit: &mut dyn FnMut(Record) -> ControlFlow<()>,
    ) -> Stored<()> {
        let (mut before, mut size) = (i64::MAX, FIRST_PAGE);
        loop {
            let page = self.page(BEFORE, before, size, filter)?;
            let next = page.get(size - 1).map(|(written, _)| *written);
            match (page.into_iter().try_for_each(|(_, record)| visit(record)), next) {
                (ControlFlow::Continue(()), Some(next)) => before = next,
                _ => return Ok(()),
            }
            size = LARGEST_PAGE.min(size * 4);
        }
    }

    fn follow(&self, filter: Filter) -> Stored<Box<dyn Follower>> {
        let last = self.decode(&self.ask(LAST, Vec::new())?)?.pop().unwrap_or_default();
        Ok(Box::new(RowFollower { database: self.clone(), filter, last }))
    }
}

impl Follower for RowFollower {
    /// It waits out an outage, after which it goes on where it was.
    fn read(&mut self) -> Stored<Vec<Record>> {
        let page = match self.database.page(AFTER, self.last, LARGEST_PAGE, &self.filter) {
            Err(Error::Away(_)) => Vec::new(),
            page => page?,
        };
        self.last = page.last().map_or(self.last, |(written, _)| *written);
        let records = page.into_iter().map(|(_, record)| record);
        Ok(records.filter(|record| record.outcome != Outcome::Unfinished).collect())
    }
}

impl Database {
    fn page(
        &self,
        sql: &'static str,
        from: i64,
        size: usize,
        filter: &Filter,
    ) -> Result<Vec<(i64, Record)>, Error> {
        let Filter { since, client, server, tool } = filter.clone();
        let parameters = [parameters![from, size, since], vec![client, server, tool]].concat();
        self.decode(&self.ask(sql, parameters)?)
    }
}

/// A server chooses its tools' names, and no text in PostgreSQL may hold a zero byte.
fn row(Entry { key, record }: &Entry) -> Value {
    let mut row = json!(record);
    for value in row.as_object_mut().into_iter().flat_map(|members| members.values_mut()) {
        if let Some(text) = value.as_str().filter(|text| text.contains('\0')) {
            *value = text.replace('\0', "\\u0000").into();
        }
    }
    row["key"] = key.as_str().into();
    row
}
