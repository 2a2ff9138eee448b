//! Values of a formula that are counted but not kept.

use mulnet_runtime::base::error::Result;

use super::Source;

impl Source<'_> {
    /// The outputs of a formula at `points`, or `None` for any other function.
    ///
    /// A search in many inputs takes more points than could be stored. These values only guide it:
    /// they may be NaN, and what it finds must still be sampled.
    pub fn glance(&mut self, points: &[f64]) -> Result<Option<Vec<f64>>> {
        let count = points.len() / self.domain().dimension();
        let Some(formula) = self.formula() else { return Ok(None) };
        if count > self.calls_left() {
            return Err(self.out_of_calls());
        }
        let values = formula.evaluate(points, self.threads);
        self.progress().calls += count;
        self.ledger.tick().map(|()| Some(values))
    }
}
