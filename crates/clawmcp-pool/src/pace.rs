use std::time::Duration;

/// What may be handled between two pauses: about a tenth of a millisecond's work.
const SLICE: usize = 64 * 1024;

/// Keeps one server's flood from taking the thread that all servers share. Its pipe fills during
/// the pauses, which slows that server alone.
#[derive(Default)]
pub(crate) struct Pace(usize);

impl Pace {
    /// `cost` is in bytes, or in the bytes that could be copied in as much time.
    pub(crate) async fn spend(&mut self, cost: usize) {
        self.0 += cost;
        if self.0 >= SLICE {
            self.0 = 0;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
