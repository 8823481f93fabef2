//! Counts calls over time.

use std::collections::BTreeMap;

use clawmcp_oversight::Time;
use clawmcp_oversight::history::{Outcome, Record};
use serde::Serialize;

const MINUTE_MS: u64 = 60_000;
const DAY: u64 = 24 * 60;
const MAX_BARS: u64 = 60;
/// The widths of a bar, in minutes.
const STEPS: [u64; 9] = [1, 2, 5, 15, 30, 60, 3 * 60, 6 * 60, 12 * 60];

/// The calls of each minute since 1970 that has any.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<u64, Counts>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
struct Counts {
    ok: u64,
    failed: u64,
    refused: u64,
    /// Cancelled or unfinished.
    other: u64,
}

/// Bars of equal width, the last of which holds the present.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Chart {
    start: Time,
    step_ms: u64,
    bars: Vec<Counts>,
}

impl Tally {
    pub(super) fn add(&mut self, record: &Record) {
        let none = Counts::default();
        let call = match record.outcome {
            Outcome::Ok => Counts { ok: 1, ..none },
            Outcome::ToolError | Outcome::Failed => Counts { failed: 1, ..none },
            Outcome::Refused => Counts { refused: 1, ..none },
            Outcome::Cancelled | Outcome::Unfinished => Counts { other: 1, ..none },
            Outcome::ToolAdded | Outcome::ToolChanged | Outcome::ToolRemoved => return,
        };
        self.0.entry(record.time.0 / MINUTE_MS).or_default().add(call);
    }

    /// From `start`, or else from the first call, and over half an hour at least.
    pub(super) fn chart(&self, start: Option<Time>, now: Time) -> Chart {
        let last = now.0 / MINUTE_MS;
        let first = start.map(|it| it.0 / MINUTE_MS).or_else(|| self.0.keys().next().copied());
        let first = first.unwrap_or(last).min(last.saturating_sub(MAX_BARS / 2));
        let narrowest = (last - first).div_ceil(MAX_BARS);
        let step = STEPS.into_iter().find(|step| *step >= narrowest);
        let step = step.unwrap_or(narrowest.next_multiple_of(DAY));
        let mut bars: Vec<_> = (first / step..=last / step).map(|_| Counts::default()).collect();
        for (minute, counts) in &self.0 {
            // The clock may have been set back since a call.
            let place = (*minute).clamp(first, last) / step - first / step;
            if let Some(bar) = usize::try_from(place).ok().and_then(|place| bars.get_mut(place)) {
                bar.add(*counts);
            }
        }
        Chart { start: Time(first / step * step * MINUTE_MS), step_ms: step * MINUTE_MS, bars }
    }
}

impl Counts {
    fn add(&mut self, more: Self) {
        self.ok += more.ok;
        self.failed += more.failed;
        self.refused += more.refused;
        self.other += more.other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_span_gives_few_bars_that_hold_every_call() {
        let now = 20_000 * DAY + 7;
        for (age, step) in [(0, 1), (60, 1), (DAY, 30), (7 * DAY, 180), (90 * DAY, 2 * DAY)] {
            let mut tally = Tally::default();
            for (minute, outcome) in
                [(now - age, Outcome::Ok), (now, Outcome::ToolAdded), (now + DAY, Outcome::Refused)]
            {
                let time = Time(minute * MINUTE_MS);
                tally.add(&Record { time, ..Record::new("c", "s", "t", outcome) });
            }
            let Chart { start, step_ms, bars } = tally.chart(None, Time(now * MINUTE_MS));
            assert_eq!(step_ms, step * MINUTE_MS, "{age}");
            assert!(bars.len() <= 61, "{age}");
            let place = usize::try_from(((now - age) * MINUTE_MS - start.0) / step_ms).unwrap();
            assert_eq!((bars[place].ok, bars.last().unwrap().refused), (1, 1), "{age}");
            let mut all = Counts::default();
            for bar in bars {
                all.add(bar);
            }
            assert_eq!(all, Counts { ok: 1, refused: 1, failed: 0, other: 0 }, "{age}");
        }
    }
}
