//! The judge of every fit to a function. How it probes depends on the form of the reference.
//!
//! The error of a network has two parts. Its distance from the reference is measured densely and for
//! free. The reference's distance from the function is seen only at the checks, so it is multiplied by
//! a margin. The two are added, although they seldom peak at the same point.

use mulnet_runtime::{
    accuracy::{
        precision::Precision,
        tolerance::{Size, Tolerance, in_units},
    },
    base::{
        error::Result,
        float::largest,
        random::Random,
        samples::{Sample, Samples},
    },
    eval::Evaluator,
    model::report::OutputReport,
    network::Network,
};

use super::{
    cells::CellChecks,
    errors::{Comparison, Parts},
    floats::InFloats,
    many::{BoxChecks, Distance, Validation},
    margins,
    points::{Effort, across_decades, latin_hypercube},
};
use crate::{
    problem::{Problem, Stop, stop_of},
    reference::{Cells, Reference, surrogate::Surrogate},
    source::Source,
};

/// With less of the tolerance left than this, a network of cells would be huge or could not pass.
const LEAST_ROOM: f64 = 0.03;
/// Cells are shaped by their largest error, and the mean of an error that waves is well below that.
const PEAK_OVER_MEAN: f64 = 1.4;
/// A network that cannot pass may add this share of the error that cells, or a series, have anyway.
const ROOM_OF_A_MISS: [f64; 2] = [0.25, 0.1];
/// A plane is fitted to the checks alone if there are this many for each of its coefficients.
const POINTS_PER_COEFFICIENT: usize = 10;
/// A few checks may flatter what was learned, so it must beat a plane by this over their number.
const LEAD_OVER_A_PLANE: f64 = 10.0;

pub(crate) struct Judge<'a> {
    problem: &'a Problem,
    probes: Probes,
    /// The stream of its random points, until they have been drawn.
    pending: Option<u64>,
}

enum Probes {
    Cells(Box<(Cells, CellChecks)>),
    /// With the noise of each output.
    Box(Box<(Surrogate, BoxChecks)>, Vec<Option<f64>>),
}

/// All that a shaper may sample. It costs no calls.
pub(crate) enum Free<'a> {
    Cells(&'a Cells),
    Series(&'a Surrogate, &'a mut Distance),
}

pub(crate) struct Judgement {
    pub per_output: Vec<OutputReport>,
    /// What to say of a miss, if single precision would be its cause.
    pub stop: Option<Stop>,
}

impl Judgement {
    pub fn error(&self) -> f64 {
        largest(self.per_output.iter().map(|output| output.error))
    }
}

impl<'a> Judge<'a> {
    /// Makes the checks that find most misses, and those at `suspects`. The random points of each
    /// `stream` are new.
    pub fn aim(
        problem: &'a Problem,
        source: &mut Source,
        reference: Reference,
        stream: u64,
        suspects: &[f64],
    ) -> Result<Self> {
        let (budget, seed) = (&problem.budget, problem.seed);
        let mut effort = Effort { checks: budget.checks, is_cheap: budget.is_cheap, seed };
        let probes = across_decades(problem, source.calls_left(), 0);
        let suspects = &[suspects, &problem.chart.apply(&probes)].concat();
        Ok(match reference {
            Reference::Cells(cells) => {
                if budget.is_cheap && budget.has_default_checks {
                    effort.checks = CellChecks::affordable(&cells, budget.checks);
                }
                let checks = CellChecks::aimed(source, &cells, effort, suspects)?;
                Self {
                    problem,
                    probes: Probes::Cells((cells, checks).into()),
                    pending: Some(stream),
                }
            }
            Reference::Series(series) => {
                let checks = BoxChecks::new(source, &series, effort, stream, suspects)?;
                let probes = Probes::Box((series.best, checks).into(), series.noise);
                Self { problem, probes, pending: None }
            }
        })
    }

    /// Makes the rest of the checks, and returns whether there were any.
    pub fn complete(&mut self, source: &mut Source) -> Result<bool> {
        let (Some(stream), Probes::Cells(both)) = (self.pending.take(), &mut self.probes) else {
            return Ok(false);
        };
        both.1.add_random(source, &both.0, stream).map(|()| true)
    }

    /// Why the checks could not be finished.
    pub fn stop(&self) -> Option<Stop> {
        let stop = match &self.probes {
            Probes::Cells(both) => &both.1.stop,
            Probes::Box(both, _) => &both.1.stop,
        };
        stop.clone().map(|stop| Stop::Unchecked(stop.into()))
    }

    /// The calls made for these checks alone.
    pub fn calls(&self) -> usize {
        match &self.probes {
            Probes::Cells(both) => both.1.calls,
            Probes::Box(both, _) => both.1.calls,
        }
    }

    pub fn sizes(&self) -> &[Size] {
        match &self.probes {
            Probes::Cells(both) => &both.0.sizes,
            Probes::Box(both, _) => &both.1.distance.sizes,
        }
    }

    /// All the checks, and which of them are spread evenly.
    pub(super) fn checks(&self) -> (&Samples, std::ops::Range<usize>) {
        match &self.probes {
            Probes::Cells(both) => (&both.1.samples, both.1.uniform.clone()),
            Probes::Box(both, _) => both.1.samples(),
        }
    }

    pub fn samples(&self) -> &Samples {
        self.checks().0
    }

    /// The worst few checks of each cell that err by more than `share` of what is allowed, and the
    /// multiply-adds spent on the checks since the last call.
    pub fn misses(&mut self, share: f64) -> (Vec<Sample>, f64) {
        match &mut self.probes {
            Probes::Cells(both) => (
                both.1.misses(&both.0, share, self.problem.tolerance.measure),
                std::mem::take(&mut both.1.work),
            ),
            Probes::Box(..) => (Vec::new(), 0.0),
        }
    }

    /// The checks, for a learner to steer by.
    pub fn validation(&mut self) -> Validation {
        match &mut self.probes {
            Probes::Cells(both) => both.1.validation(self.problem.tolerance.measure),
            Probes::Box(both, _) => both.1.validation(),
        }
    }

    /// The error of the worst output of the reference, with its margin. A mean is 0 until there are
    /// random points to estimate it from.
    pub fn reference_error(&self) -> f64 {
        let measure = self.problem.tolerance.measure;
        match &self.probes {
            Probes::Cells(both) if measure.is_mean() && both.1.uniform.is_empty() => 0.0,
            Probes::Cells(both) => both.1.error(&both.0, measure),
            Probes::Box(both, _) => both.1.error(),
        }
    }

    /// The margin on a network's distance from the reference.
    fn distance_margin(&self) -> f64 {
        match &self.probes {
            Probes::Cells(_) if self.problem.is_minimax() => margins::FINE,
            Probes::Cells(_) => margins::DENSE,
            Probes::Box(..) if self.problem.tolerance.measure.is_mean() => margins::QUADRATURE,
            Probes::Box(..) => margins::SEARCH[0],
        }
    }

    /// The share of `aim` by which a network may differ from the reference, and whether it could then
    /// pass. If not, the share is one that adds little to the error.
    pub fn room(&self, aim: Tolerance) -> (f64, bool) {
        let (error, margin) = (self.reference_error(), self.distance_margin());
        let usable = margins::USABLE[usize::from(margin == margins::FINE)];
        let room = (usable - error / aim.tol) / margin;
        match &self.probes {
            Probes::Cells(both) if room <= LEAST_ROOM || both.0.is_unresolved() => {
                (ROOM_OF_A_MISS[0], false)
            }
            Probes::Cells(_) if aim.measure.is_mean() => (PEAK_OVER_MEAN * room, true),
            Probes::Box(..) if room <= 0.0 => (ROOM_OF_A_MISS[1] * error.min(1.0) / aim.tol, false),
            _ => (room, true),
        }
    }

    pub fn reference(&mut self) -> Free<'_> {
        match &mut self.probes {
            Probes::Cells(both) => Free::Cells(&both.0),
            Probes::Box(both, _) => Free::Series(&both.0, &mut both.1.distance),
        }
    }

    /// The errors of a finished network, through the evaluator that users get. `degrees` are its
    /// highest along each input, if it was shaped from cells.
    pub fn judge(
        &mut self,
        network: &Network,
        degrees: &[usize],
        source: &mut Source,
    ) -> Result<Judgement> {
        let evaluator = Evaluator::new(network.clone(), self.problem.domain.spans());
        let (parts, noise) = match &mut self.probes {
            Probes::Cells(both) => {
                let (cells, checks) = &mut **both;
                let is_fine = self.problem.is_minimax();
                (
                    checks.measure((&evaluator, degrees), cells, is_fine, source)?,
                    cells.noise.clone(),
                )
            }
            Probes::Box(both, noise) => (both.1.measure(&evaluator, source)?, noise.clone()),
        };
        let (measure, margin) = (self.problem.tolerance.measure, self.distance_margin());
        let report = |((parts, &size), noise): ((Parts, &Size), Option<f64>)| {
            let mut report = parts.total(margin, measure, size);
            report.noise = noise;
            report
        };
        let per_output = parts.into_iter().zip(self.sizes()).zip(noise).map(report).collect();
        self.finish(network, per_output, source)
    }

    /// Names the outputs, and adds the rounding of the problem's precision.
    fn finish(
        &self,
        network: &Network,
        mut per_output: Vec<OutputReport>,
        source: &mut Source,
    ) -> Result<Judgement> {
        let Problem { domain, tolerance: Tolerance { measure, .. }, .. } = self.problem;
        let names = self.problem.output_names(per_output.len(), source.is_complex());
        per_output.iter_mut().zip(names).for_each(|(output, name)| output.name = name);
        let mut stop = None;
        if self.problem.precision == Precision::F32 {
            let (samples, sizes) = (self.samples(), self.sizes());
            let floats = InFloats { network, domain, samples, measure: *measure, sizes };
            stop = floats.judge(&mut per_output, source.watch())?.map(Stop::Floats);
        }
        Ok(Judgement { per_output, stop })
    }

    /// Values to fit a plane to. If there are few checks, they are all that the source has, with what
    /// is left of the budget spent on more.
    pub fn for_a_plane(&self, source: &mut Source) -> Result<Samples> {
        let spans = self.problem.domain.spans();
        let wanted = POINTS_PER_COEFFICIENT * (spans.len() + 1);
        if self.checks().1.len() >= wanted {
            return Ok(self.samples().clone());
        }
        let count = wanted.saturating_sub(source.calls()).min(source.calls_left());
        let points = latin_hypercube(spans, count, &mut Random::new(self.problem.seed, u64::MAX));
        stop_of(source.sample(&points).map(drop))?;
        Ok(source.known(POINTS_PER_COEFFICIENT * wanted))
    }

    /// For a fit that is unfinished: the errors of `plane`, unless the checks show `learned` to be closer.
    pub fn prefer(
        &self,
        plane: &Network,
        learned: &Network,
        source: &mut Source,
    ) -> Result<Option<Judgement>> {
        let (measure, (samples, uniform)) = (self.problem.tolerance.measure, self.checks());
        let uniform = if uniform.is_empty() { 0..samples.len() } else { uniform };
        let [mut of_plane, of_learned] = [plane, learned].map(|network| {
            let evaluator = Evaluator::new(network.clone(), self.problem.domain.spans());
            let found = evaluator.values(&samples.points, source.threads);
            let comparison = Comparison { samples, found: &found, uniform: uniform.clone() };
            let report = |(output, &size)| comparison.report(output, measure, size);
            self.sizes().iter().enumerate().map(report).collect::<Vec<_>>()
        });
        let worst = |outputs: &[OutputReport]| {
            let means =
                outputs.iter().zip(self.sizes()).map(|(of, size)| in_units(of.rmse, size.peak));
            [largest(outputs.iter().map(|output| output.error)), largest(means)]
        };
        let lead = 1.0 + LEAD_OVER_A_PLANE / uniform.len() as f64;
        if worst(&of_learned)
            .into_iter()
            .zip(worst(&of_plane))
            .all(|(own, other)| lead * own <= other)
        {
            return Ok(None);
        }
        // No search was aimed at its errors.
        of_plane.iter_mut().for_each(|output| output.error *= margins::SEARCH[1]);
        self.finish(plane, of_plane, source).map(Some)
    }
}
