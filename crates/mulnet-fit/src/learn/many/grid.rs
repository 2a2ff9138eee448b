//! The function as a learner sees it: in changed variables, on the nodes of each input.

use mulnet_runtime::base::error::{Error, ErrorKind, Result};

use super::ladder::Ladder;
use crate::{
    chart::change::{Change, OutputChange},
    reference::surrogate::{Body, Surrogate},
    source::Source,
};

/// The number of a node on its ladder.
pub(super) type Node = u16;

/// Node 0 of every ladder belongs to one point, the anchor. All grids of a fit share it, and with it
/// the calls along the lines through it.
#[derive(Clone)]
pub(super) struct Grid {
    pub ladders: Vec<Ladder>,
    pub outputs: Vec<OutputChange>,
    /// Changed outputs are divided by these, so that equal errors matter alike.
    pub scales: Vec<f64>,
    /// The largest magnitude that it has returned.
    pub peak: f64,
    /// Whether the function has had a value that the change cannot take.
    pub is_unfit: bool,
}

impl Grid {
    pub fn inputs(&self) -> usize {
        self.ladders.len()
    }

    pub fn change(&self) -> Change {
        let inputs = self.ladders.iter().map(|ladder| ladder.input).collect();
        Change { inputs, outputs: self.outputs.clone() }
    }

    pub fn surrogate(&self, body: Body) -> Surrogate {
        Surrogate { change: self.change(), scales: self.scales.clone(), body }
    }

    pub fn anchor(&self) -> Vec<f64> {
        self.ladders.iter().map(|ladder| ladder.points[0]).collect()
    }

    /// The anchor, with some inputs moved to other nodes.
    pub fn moved(&self, moves: impl IntoIterator<Item = (usize, usize)>) -> Vec<f64> {
        let mut point = self.anchor();
        moves.into_iter().for_each(|(input, node)| point[input] = self.ladders[input].points[node]);
        point
    }

    /// The changed and scaled outputs at `points`, both row by row.
    ///
    /// It fails, and becomes unfit, on a value that the change cannot take.
    pub fn sample(&mut self, source: &mut Source, points: &[f64]) -> Result<Vec<f64>> {
        let mut values = source.sample(points)?;
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.changed(index % self.outputs.len(), *value);
            if !value.is_finite() {
                self.is_unfit = true;
                let message = "the function left the range of the change of variable";
                return Err(Error::new(ErrorKind::Budget, message));
            }
            self.peak = self.peak.max(value.abs());
        }
        Ok(values)
    }

    pub fn changed(&self, output: usize, value: f64) -> f64 {
        self.outputs[output].apply(value) / self.scales[output]
    }

    /// Differences below this are the rounding of the values.
    pub fn rounding(&self) -> f64 {
        8.0 * f64::EPSILON * self.peak
    }
}
