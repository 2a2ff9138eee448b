//! Judging a network that was constructed, against a function that is cheap to evaluate.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, Tolerance, in_units},
    base::{
        error::{Error, Result},
        float::{largest, rms},
        random::Random,
        samples::{Sample, Samples},
    },
    geometry::region::{Span, grid_points},
    model::report::OutputReport,
};

use super::{
    climb::{Climber, climb, highest_apart},
    errors::{Comparison, is_met, rms_upper_bound, weighed},
    importance::{Density, Mixture, PeakEffort},
    margins,
    points::latin_hypercube,
};
use crate::numerics::chebyshev;

type Values<'a> = dyn FnMut(&[f64]) -> Result<Vec<f64>> + 'a;

/// A function of one output, and its values at points that no construction is fitted to.
pub struct TestSet<'a> {
    function: Box<Values<'a>>,
    spans: Vec<Span>,
    measure: Measure,
    tolerance: Option<Tolerance>,
    /// The first `uniform` are spread evenly. The rest are aimed at where errors peak.
    samples: Samples,
    uniform: usize,
    /// For a mean: the densities that the samples were drawn from.
    mixture: Mixture,
    seed: u64,
    size: Size,
    /// How far the function's own values may be off, as when they come from a quadrature.
    doubt: f64,
}

pub struct Assessment {
    pub report: OutputReport,
    /// `None` if there is no tolerance.
    pub met: Option<bool>,
}

/// The stream of the seed that only checks draw from.
const STREAM: u64 = u64::MAX;
/// Probes for the largest error: a Chebyshev grid in few inputs, and corners in many.
const PROBES: usize = 20_000;
const CORNERS: usize = 2048;
const CLIMBERS: usize = 16;
/// For a mean, each density that crowds towards faces or corners gets a point for so many even ones.
const EVEN_PER_CROWDED: usize = 16;
const PEAK_EFFORT: PeakEffort = PeakEffort { least: 4, most: 16, draws: 1000 };
/// What any network of a few layers may round its result by.
const LEAST_ROUNDING: f64 = 64.0 * f64::EPSILON;

impl<'a> TestSet<'a> {
    pub fn new(
        function: impl FnMut(&[f64]) -> Result<Vec<f64>> + 'a,
        spans: &[Span],
        (measure, tolerance): (Measure, Option<Tolerance>),
        uniform: usize,
        seed: u64,
    ) -> Result<Self> {
        let mut set = Self {
            function: Box::new(function),
            spans: spans.to_vec(),
            measure,
            tolerance,
            samples: Samples::empty(spans.len(), 1),
            uniform,
            mixture: Mixture::new(spans, uniform),
            seed,
            size: Size::default(),
            doubt: 0.0,
        };
        let mut random = Random::new(seed, STREAM);
        set.add(&latin_hypercube(spans, uniform, &mut random))?;
        for density in Density::crowded(spans.len()).into_iter().filter(|_| measure.is_mean()) {
            let count = uniform / EVEN_PER_CROWDED;
            set.add(&density.draw(spans, count, &mut random))?;
            set.mixture.record(density, count, &set.samples.points);
        }
        let probes = if measure.is_mean() { CORNERS } else { PROBES };
        let side = (probes as f64).powf(1.0 / spans.len() as f64) as usize;
        if side >= 3 {
            let axes: Vec<_> = spans.iter().map(|&span| chebyshev::extrema(span, side)).collect();
            set.add(&grid_points(&axes))?;
        } else {
            let ends = spans.iter().cycle().map(|span| [span.low, span.high][random.below(2)]);
            set.add(&ends.take(CORNERS * spans.len()).collect::<Vec<_>>())?;
        }
        // A spectrum's function tends to peak at one of these, which chance would miss.
        for place in [-1.0, 0.0, 1.0] {
            set.add(&spans.iter().map(|span| span.point(place)).collect::<Vec<_>>())?;
        }
        if measure == Measure::Rms {
            let zeros = vec![0.0; set.samples.len()];
            let zero = &mut |points: &[f64]| Ok(vec![0.0; points.len() / spans.len()]);
            set.size.rms = rms(set.weighted_errors(&zeros, zero)?.into_iter());
        }
        Ok(set)
    }

    pub fn with_doubt(self, doubt: f64) -> Self {
        Self { doubt, ..self }
    }

    pub fn doubt(&self) -> f64 {
        self.doubt
    }

    /// Also looks for the largest error at `points`. A mean has no use for them.
    pub fn probe(&mut self, points: &[f64]) -> Result<()> {
        if self.measure.is_mean() { Ok(()) } else { self.add(points) }
    }

    fn add(&mut self, points: &[f64]) -> Result<()> {
        let values = (self.function)(points)?;
        self.size.peak = self.size.peak.max(largest(values.iter().copied()));
        self.samples.extend(points, &values);
        Ok(())
    }

    /// The function at other points, for building.
    pub fn values(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        (self.function)(points)
    }

    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    /// How many of the first samples are spread evenly.
    pub fn uniform(&self) -> usize {
        self.uniform
    }

    /// A few of the checks, for a model to be plotted against.
    pub fn plotted(&self) -> Vec<Sample> {
        let count = (2000 / self.spans.len()).clamp(50, 500).min(self.uniform);
        (0..count).map(|index| self.samples.get(index)).collect()
    }

    pub fn peak(&self) -> f64 {
        self.size.peak
    }

    /// The error in the function's own units that counts as 1, where that is least.
    pub fn unit(&self) -> f64 {
        let floor = self.samples.values.iter().fold(f64::INFINITY, |low, v| low.min(v.abs()));
        self.measure.unit(self.size, floor)
    }

    /// The error that the tolerance allows everywhere, in the function's own units.
    pub fn allowed(&self) -> Option<f64> {
        self.tolerance.map(|tolerance| tolerance.tol * self.unit())
    }

    /// The factor by which the largest error may exceed the largest that probes and climbs found.
    fn margin(&self) -> f64 {
        match self.spans.len() {
            _ if self.measure.is_mean() => 1.0,
            1 => margins::CONSTRUCTED[0],
            2 | 3 => margins::CONSTRUCTED[1],
            _ => margins::CONSTRUCTED[2],
        }
    }

    /// The errors of `model`. `rounding` is the rough size of those of its arithmetic, which are
    /// too erratic for a search to find their peak, and so count twice.
    pub fn judge(&mut self, model: &mut Values, rounding: f64) -> Result<Assessment> {
        let found = model(&self.samples.points)?;
        self.judge_given(&found, model, rounding)
    }

    /// [`Self::judge`], for a model whose values at [`Self::samples`] have been `found` already.
    pub fn judge_given(
        &mut self,
        found: &[f64],
        model: &mut Values,
        rounding: f64,
    ) -> Result<Assessment> {
        let comparison = Comparison { samples: &self.samples, found, uniform: 0..self.uniform };
        let mut report = comparison.report(0, self.measure, self.size);
        if self.measure.is_mean() {
            let errors = self.weighted_errors(found, model)?;
            report.rmse = rms(errors.iter().copied());
            report.error = in_units(rms_upper_bound(errors.iter().copied()), self.unit());
        } else {
            let errors = comparison.errors(0).collect();
            self.climb_to_peak(model, errors, &mut report)?;
            let rounding = rounding.max(LEAST_ROUNDING * self.size.peak);
            report.error =
                self.margin() * report.error + report.error.min(in_units(rounding, self.unit()));
        }
        report.error += in_units(self.doubt, self.unit());
        let met = (self.tolerance).map(|tolerance| {
            is_met(std::slice::from_mut(&mut report), tolerance, &[self.size], &[])
        });
        Ok(Assessment { report, met })
    }

    /// Numbers whose mean square is that of the error, also where most of it lies in a small corner.
    fn weighted_errors(&mut self, found: &[f64], model: &mut Values) -> Result<Vec<f64>> {
        let distances = |found: &[f64], truths: &[f64]| -> Vec<f64> {
            found.iter().zip(truths).map(|(found, truth)| (found - truth).abs()).collect()
        };
        let (mut mixture, mut errors) =
            (self.mixture.clone(), distances(found, &self.samples.values));
        let start = (self.samples.points.clone(), errors.clone());
        mixture.cover_peaks::<Error>(
            start,
            0.0,
            PEAK_EFFORT,
            &mut Random::new(self.seed, STREAM - 1),
            |points| {
                let more = distances(&model(points)?, &(self.function)(points)?);
                errors.extend(&more);
                Ok(more)
            },
        )?;
        Ok(weighed(errors.iter().copied(), &mixture.weights(errors.len())).collect())
    }

    fn climb_to_peak(
        &mut self,
        model: &mut Values,
        errors: Vec<f64>,
        report: &mut OutputReport,
    ) -> Result<()> {
        let Self { function, spans, measure, samples, size, .. } = self;
        let weigh = |error: f64, truth: f64| in_units(error, measure.unit(*size, truth));
        let side = (samples.len() as f64).powf(1.0 / spans.len() as f64);
        let steps: Vec<f64> = spans.iter().map(|span| span.width() / side).collect();
        let start = |(index, &error): (usize, &f64)| Climber {
            point: samples.point(index).to_vec(),
            height: weigh(error, samples.values[index]),
            steps: steps.clone(),
        };
        let starts = errors.iter().enumerate().map(start);
        let high = starts.filter(|climber| climber.height >= report.error / 2.0);
        let mut climbers = highest_apart(high, CLIMBERS);
        climb::<Error>(&mut climbers, spans, (12, 40), |points| {
            let pairs = model(points)?.into_iter().zip(function(points)?);
            let height = |(found, truth): (f64, f64)| {
                report.max_abs_error = largest([report.max_abs_error, found - truth]);
                weigh(found - truth, truth)
            };
            Ok(pairs.map(height).collect())
        })?;
        for climber in climbers {
            if climber.height > report.error {
                (report.error, report.worst_point) = (climber.height, climber.point);
            }
        }
        Ok(())
    }
}
