//! What has been seen of the function, as it is given and through a chart.

use mulnet_runtime::{accuracy::tolerance::Role, geometry::domain::Domain};

use crate::chart::Chart;

/// The largest magnitude of each output so far, and where it was found.
#[derive(Default)]
pub(super) struct Peaks {
    pub heights: Vec<f64>,
    pub points: Vec<Vec<f64>>,
}

impl Peaks {
    pub fn resize(&mut self, outputs: usize) {
        self.heights.resize(outputs, 0.0);
        self.points.resize(outputs, Vec::new());
    }

    pub fn add(&mut self, point: &[f64], values: &[f64], is_complex: bool) {
        for (output, (height, at)) in self.heights.iter_mut().zip(&mut self.points).enumerate() {
            let magnitude = Role::of(output, is_complex).magnitude(values, output);
            if magnitude >= *height {
                *height = magnitude;
                point.clone_into(at);
            }
        }
    }
}

pub(super) struct View {
    pub chart: Chart,
    pub domain: Domain,
    pub peaks: Peaks,
    /// By output: the first point at which its quotient was not 0, with the sign that all must share.
    pub signs: Vec<Option<(Vec<f64>, f64)>>,
    pub stray: Option<Stray>,
    /// By output: whether a result has been too small for a normal double.
    pub has_underflowed: Vec<bool>,
    /// By output: the least and the greatest value, or modulus.
    pub ranges: Vec<[f64; 2]>,
}

/// A value that a relative tolerance cannot be held at with the present chart: 0, or of the other sign.
pub(crate) struct Stray {
    pub output: usize,
    pub point: Vec<f64>,
    /// A point with an ordinary value, if there has been one.
    pub ordinary: Option<Vec<f64>>,
}

impl View {
    pub fn new(chart: Chart) -> Self {
        let (peaks, signs, stray, has_underflowed, ranges) = Default::default();
        Self { domain: chart.inner_domain(), chart, peaks, signs, stray, has_underflowed, ranges }
    }
}

/// When a learner should give way to a search for borders, and where it did.
#[derive(Default)]
pub(crate) struct Lookout {
    /// The times that it gave way in this region and no border was found, unless it must not.
    pub false_alarms: Option<u32>,
    /// The calls that it may expect to need without giving way.
    pub patience: usize,
    /// Points of the domain near which there may be a border.
    pub suspects: Vec<Vec<f64>>,
}

impl Lookout {
    /// A fit of regions takes about so many calls.
    const PATIENCE: usize = 20_000;

    /// A formula keeps to one network for as long as that serves, since only that can be proved.
    pub fn new(calls_left: usize, is_formula: bool) -> Self {
        let patience = if is_formula { calls_left } else { calls_left.min(Self::PATIENCE) };
        Self { false_alarms: Some(0), patience, suspects: Vec::new() }
    }
}
