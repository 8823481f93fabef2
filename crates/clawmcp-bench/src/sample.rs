//! Repeated measurements of one thing.

use anyhow::Result;

/// Sorted, and not empty.
#[derive(Clone)]
pub(crate) struct Sample(Vec<f64>);

impl Sample {
    /// Runs `round` once to warm caches, then `rounds` times. A round measures each contestant, so
    /// that a change in the machine's speed reaches them alike.
    pub(crate) fn in_turn<const N: usize>(
        rounds: usize,
        mut round: impl FnMut() -> Result<[f64; N]>,
    ) -> Result<[Self; N]> {
        round()?;
        Self::without_warming(rounds, round)
    }

    /// For long rounds whose figures no cache affects.
    pub(crate) fn without_warming<const N: usize>(
        rounds: usize,
        mut round: impl FnMut() -> Result<[f64; N]>,
    ) -> Result<[Self; N]> {
        let rounds = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| Self::new(rounds.iter().map(|round| round[index]))))
    }

    pub(crate) fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    pub(crate) fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    /// Half the distance between the quartiles, as a share of the median.
    pub(crate) fn spread(&self) -> f64 {
        (self.0[self.0.len() * 3 / 4] - self.0[self.0.len() / 4]) / 2.0 / self.median()
    }
}
