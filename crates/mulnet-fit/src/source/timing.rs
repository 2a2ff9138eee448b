//! How long the function takes, from the calls that a fit makes anyway.

use std::time::Duration;

/// The time of a smaller batch is mostly that of starting it.
const MIN_TIMED_POINTS: usize = 500;

/// The least time a point over the batches so far. Other work on the machine only adds to a time.
#[derive(Default)]
pub(super) struct Timing(Option<f64>);

impl Timing {
    pub fn add(&mut self, points: usize, time: Duration) {
        if points >= MIN_TIMED_POINTS {
            let seconds = time.as_secs_f64() / points as f64;
            self.0 = Some(self.0.map_or(seconds, |least| least.min(seconds)));
        }
    }

    /// `None` if no batch was large enough to tell.
    pub fn seconds_per_point(&self) -> Option<f64> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quickest_of_the_large_batches_counts() {
        let mut timing = Timing::default();
        timing.add(MIN_TIMED_POINTS - 1, Duration::ZERO);
        assert_eq!(timing.seconds_per_point(), None);
        for (points, seconds) in [(1000, 3), (4000, 4), (1000, 2)] {
            timing.add(points, Duration::from_secs(seconds));
        }
        assert_eq!(timing.seconds_per_point(), Some(1e-3));
    }
}
