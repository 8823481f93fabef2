//! One line of the table: two samples, and the ratio that they should have.

use std::fmt;

use crate::sample::Sample;

pub(crate) const HEADING: &str =
    "| Work | clawmcp | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|";

pub(crate) const MIB: f64 = 1024.0 * 1024.0;

pub(crate) struct Row {
    ours: Ours,
    peer: &'static str,
    theirs: Sample,
    target: Target,
}

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    Bytes,
    Count,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The peer takes at least this many times as much.
    Ahead(f64),
    /// We take at most this many times as much.
    Within(f64),
    /// We take less than this many seconds or bytes, whatever the peer takes.
    Under(f64),
}

/// Our side of one or more rows.
#[derive(Clone)]
pub(crate) struct Ours {
    work: String,
    unit: Unit,
    sample: Sample,
}

impl Ours {
    pub(crate) fn time(work: impl Into<String>, sample: Sample) -> Self {
        Self { work: work.into(), unit: Unit::Seconds, sample }
    }

    pub(crate) fn memory(work: impl Into<String>, sample: Sample) -> Self {
        Self { work: work.into(), unit: Unit::Bytes, sample }
    }

    pub(crate) fn count(work: impl Into<String>, sample: Sample) -> Self {
        Self { work: work.into(), unit: Unit::Count, sample }
    }

    pub(crate) fn beside(&self, peer: &'static str, theirs: &Sample, target: Target) -> Row {
        Row { ours: self.clone(), peer, theirs: theirs.clone(), target }
    }
}

impl Row {
    pub(crate) fn is_met(&self) -> bool {
        match self.target {
            Target::Ahead(least) => self.ratio() >= least,
            Target::Within(most) => self.ratio() <= most,
            Target::Under(most) => self.ours.sample.median() < most,
        }
    }

    fn ratio(&self) -> f64 {
        match self.target {
            Target::Ahead(_) => self.theirs.median() / self.ours.sample.median(),
            Target::Within(_) | Target::Under(_) => {
                self.ours.sample.median() / self.theirs.median()
            }
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ours { work, unit, sample } = &self.ours;
        let (ours, theirs) = (unit.show(sample), unit.show(&self.theirs));
        let ratio = three_digits(self.ratio());
        let verdict = match (self.target, unit) {
            (Target::Ahead(least), Unit::Seconds) => format!("{ratio}× faster | {least}×"),
            (Target::Ahead(least), _) => format!("{ratio}× smaller | {least}×"),
            (Target::Within(most), _) => format!("{ratio}× | within {most}×"),
            (Target::Under(bytes), Unit::Bytes) => format!("{ratio}× | under {} MiB", bytes / MIB),
            (Target::Under(seconds), _) => format!("{ratio}× | under {} ms", seconds * 1e3),
        };
        let met = if self.is_met() { "yes" } else { "**no**" };
        write!(out, "| {work} | {ours} | {}: {theirs} | {verdict} | {met} |", self.peer)
    }
}

impl Unit {
    fn show(self, sample: &Sample) -> String {
        let (size, name) = match (self, sample.median()) {
            (Self::Count, count) => return format!("{count:.0}"),
            (Self::Bytes, _) => (MIB, "MiB"),
            (Self::Seconds, 1.0..) => (1.0, "s"),
            (Self::Seconds, 1e-3..) => (1e-3, "ms"),
            (Self::Seconds, _) => (1e-6, "µs"),
        };
        format!("{} {name} ±{:.0}%", three_digits(sample.median() / size), sample.spread() * 100.0)
    }
}

fn three_digits(value: f64) -> String {
    let decimals =
        usize::from(value < 100.0) + usize::from(value < 10.0) + 2 * usize::from(value < 0.1);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_shows_medians_spread_and_whether_its_target_is_met() {
        let ours = Ours::time("w", Sample::new([0.003, 0.001, 0.002]));
        for (target, expected) in [
            (Target::Ahead(4.0), "4.50× faster | 4× | yes"),
            (Target::Ahead(5.0), "4.50× faster | 5× | **no**"),
            (Target::Within(0.25), "0.22× | within 0.25× | yes"),
            (Target::Within(0.2), "0.22× | within 0.2× | **no**"),
            (Target::Under(0.003), "0.22× | under 3 ms | yes"),
            (Target::Under(0.002), "0.22× | under 2 ms | **no**"),
        ] {
            assert_eq!(
                ours.beside("p", &Sample::new([0.009]), target).to_string(),
                format!("| w | 2.00 ms ±50% | p: 9.00 ms ±0% | {expected} |")
            );
        }
    }
}
