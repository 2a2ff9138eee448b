//! The function as a learner sees it: in changed variables, on the nodes of each input.

use super::leja::Leja;
use crate::{
    chart::change::{Change, OutputChange},
    problem::{Budgeted, Stop},
    reference::surrogate::{Body, Surrogate},
    source::Source,
};

/// What the function and its change of variable may round a value by.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// The number of a node along its input.
pub(super) type NodeNumber = u16;

/// NodeNumber 0 of every input belongs to one point, the anchor. All grids of a fit share it, and with it
/// the calls along the lines through it.
#[derive(Clone)]
pub(super) struct Grid {
    pub axes: Vec<Leja>,
    pub outputs: Vec<OutputChange>,
    /// Changed outputs are divided by these, so that equal errors matter alike.
    pub scales: Vec<f64>,
    /// The largest magnitude that it has returned.
    pub peak: f64,
}

impl Grid {
    pub fn inputs(&self) -> usize {
        self.axes.len()
    }

    pub fn change(&self) -> Change {
        let inputs = self.axes.iter().map(|leja| leja.input).collect();
        Change { inputs, outputs: self.outputs.clone() }
    }

    pub fn surrogate(&self, body: Body) -> Surrogate {
        Surrogate { change: self.change(), scales: self.scales.clone(), body }
    }

    pub fn anchor(&self) -> Vec<f64> {
        self.axes.iter().map(|leja| leja.points[0]).collect()
    }

    /// The anchor, with some inputs moved to other nodes.
    pub fn moved(&self, moves: impl IntoIterator<Item = (usize, usize)>) -> Vec<f64> {
        let mut point = self.anchor();
        moves.into_iter().for_each(|(input, node)| point[input] = self.axes[input].points[node]);
        point
    }

    /// The changed and scaled outputs at `points`, both row by row.
    ///
    /// It stops on a value that the change cannot take.
    pub fn sample(&mut self, source: &mut Source, points: &[f64]) -> Budgeted<Vec<f64>> {
        let mut values = source.sample(points)?;
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.changed(index % self.outputs.len(), *value);
            if !value.is_finite() {
                return Err(Stop::OutOfRange.into());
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
        ROUNDING * self.peak
    }
}
