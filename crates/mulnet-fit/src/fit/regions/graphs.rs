//! The networks of forks: the place of a border over other inputs, and what decides a formula's switch.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, Tolerance},
    base::{
        error::{Error, ErrorKind},
        progress::Watch,
    },
};

use crate::{
    chart::{Place, Region, Scale},
    fit::{driver::fit_box, report::Outcome},
    learn::borders::{Break, Interpolant, Probe, Survey, interpolate},
    problem::{Budgeted, Halt, Options, Problem},
    source::{Function, Source},
};

/// For the fit of a place over one, two and more inputs: the checks, and the most points.
const CHECKS: [usize; 3] = [200, 500, 1000];
const MAX_POINTS: [usize; 3] = [30_000, 100_000, 60_000];
/// Places that take a search get so many times fewer.
const IF_SEARCHED: usize = 8;
/// The search for a corner of a border takes up to so many points, to which this many times the error of
/// its place is negligible. One within this share of an end is none.
const CORNER_POINTS: usize = 80;
const OF_A_CORNER: f64 = 100.0;
const OFF_THE_ENDS: f64 = 1e-6;
/// A border that bends too much is cut at this share of the way from its middle to where it bends most.
const TOWARDS_THE_BEND: f64 = 0.7;

/// The problem of a `function` that serves the fit of the `whole`, and its source.
pub(super) fn aside<'a>(
    whole: &Problem,
    options: &Options,
    function: Function<'a>,
) -> Budgeted<(Problem, Source<'a>)> {
    let mut problem = Problem::new(options, function.kind())?;
    (problem.target, problem.budget.deadlines) = (whole.target, whole.budget.deadlines);
    let mut source = Source::of(&problem, function, Watch::new(None));
    source.threads = options.threads;
    Ok((problem, source))
}

/// What came of following a border.
pub(super) enum Followed {
    /// With its error where its scale is 1.
    Placed(Place, f64),
    /// It should be cut at this place of an axis, where it may meet another.
    Cut {
        axis: usize,
        at: f64,
        corner: Option<Break>,
    },
    Lost,
}

/// Where the places of a border come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Knowledge {
    /// A search of the function's values.
    Searched,
    /// A formula, so that they cost no calls and the border may be cut.
    Stated,
    /// A closure, which can only be followed whole.
    Given,
}

/// The place of a border, as a function of the inputs `base` of `region`.
pub(super) struct Graph<'a> {
    pub whole: &'a Problem,
    pub region: &'a Region,
    pub base: Vec<usize>,
    /// The other coordinates of its points.
    pub through: Vec<f64>,
    /// The error to aim at, and the largest that will do, where `scale` is 1.
    pub errors: [f64; 2],
    pub scale: Scale,
    pub knowledge: Knowledge,
}

impl Graph<'_> {
    /// `places` gets whole points of the box, and gives `None` if it has lost the border.
    pub fn fit(
        &self,
        mut places: impl FnMut(&[f64]) -> Budgeted<Option<Vec<f64>>>,
    ) -> Budgeted<Followed> {
        let (inputs, mut halt) = (self.through.len(), None);
        let followed = self.follow(Function::Batches(Box::new(|batch| {
            let mut points = self.through.repeat(batch.rows().count());
            for (point, own) in points.chunks_mut(inputs).zip(batch.rows()) {
                self.base.iter().zip(own).for_each(|(&axis, &x)| point[axis] = x);
            }
            match places(&points) {
                Ok(Some(places)) => {
                    let scaled = places
                        .iter()
                        .zip(points.chunks(inputs))
                        .map(|(place, point)| place / self.scale.at(point));
                    return batch.set_range(0..places.len(), &scaled.collect::<Vec<_>>());
                }
                Ok(None) => {}
                Err(cause) => halt = Some(cause),
            }
            Err(Error::new(ErrorKind::Function, "the border was lost"))
        })));
        halt.map_or(Ok(followed.unwrap_or(Followed::Lost)), Err)
    }

    fn aside<'a>(
        &self,
        function: Function<'a>,
        tol: f64,
        fewer: usize,
    ) -> Budgeted<(Problem, Source<'a>)> {
        let (mut options, size) = (
            Options::new(self.region.domain(self.base.iter().copied())),
            self.base.len().min(3) - 1,
        );
        (options.tol, options.measure, options.threads) = (Some(tol), Some(Measure::Absolute), 1);
        (options.checks, options.max_calls) =
            (Some(CHECKS[size] / fewer), Some(MAX_POINTS[size] / fewer));
        aside(self.whole, &options, function)
    }

    fn follow(&self, places: Function) -> Budgeted<Followed> {
        let is_searched = self.knowledge == Knowledge::Searched;
        let (problem, mut source) =
            self.aside(places, self.errors[0], if is_searched { IF_SEARCHED } else { 1 })?;
        if self.knowledge == Knowledge::Given || self.base.len() > 2 {
            return self.placed(&problem, &mut source, 0.0);
        }
        match interpolate(&mut source, self.errors)? {
            Interpolant::Found(polynomial, error) => {
                let function = Function::Batches(Box::new(|batch| {
                    let values = polynomial.evaluate(batch.points());
                    batch.set_range(0..values.len(), &values)
                }));
                let (problem, mut source) = self.aside(
                    function,
                    error.max(self.errors[0]) / if is_searched { 2.0 } else { 1.0 },
                    1,
                )?;
                self.placed(&problem, &mut source, error)
            }
            Interpolant::Slow { axis, at } => {
                let (corner, span) = (
                    if is_searched { self.corner(&problem, &mut source)? } else { None },
                    source.domain().spans()[axis],
                );
                let at = corner
                    .map_or(span.point(TOWARDS_THE_BEND * span.frame().apply(at)), |corner| {
                        corner.at
                    });
                Ok(Followed::Cut { axis: self.base[axis], at, corner })
            }
        }
    }

    /// By a fit of `source`, whose values are off by `error` already. One polynomial is best, since the
    /// steps between pieces would show in each region beside them.
    fn placed(&self, problem: &Problem, source: &mut Source, error: f64) -> Budgeted<Followed> {
        let is_good = |outcome: &Outcome| {
            outcome.unfinished().is_none() && error + outcome.error() <= 2.0 * self.errors[1]
        };
        // A function that needs a chart would spend all the calls without one.
        source.ceiling = problem.budget.calls / 2;
        let outcome = match fit_box(
            &Problem { is_pure: true, has_charts: false, ..problem.clone() },
            source,
            &[],
        ) {
            Ok(outcome) if outcome.meets(problem) => outcome,
            Err(Halt::Failed(error)) if error.kind() != ErrorKind::Singular => {
                return Err(error.into());
            }
            _ => {
                source.ceiling = problem.budget.calls;
                fit_box(problem, source, &[])?
            }
        };
        if !is_good(&outcome) {
            return Ok(Followed::Lost);
        }
        let network = self.scale.times(&outcome.regions.network, &self.base);
        Ok(Followed::Placed(
            Place::curved(self.base.clone(), network, &self.region.spans),
            error + outcome.error(),
        ))
    }

    /// A kink or a jump of the places of `source`, if it has one input.
    fn corner(&self, problem: &Problem, source: &mut Source) -> Budgeted<Option<Break>> {
        let region = &Region::plain(&problem.chart.domain);
        let [span] = region.spans[..] else { return Ok(None) };
        let sizes = [Size::default()];
        let tolerance = Tolerance { tol: OF_A_CORNER * self.errors[0], measure: Measure::Absolute };
        let probe =
            &mut Probe { tolerance, border: 1.0, ..Probe::new(source, region, problem, &sizes) };
        let found = match Survey::glance(&[vec![span.point(0.0)]], CORNER_POINTS, probe) {
            Err(Halt::Stopped(_)) => None,
            found => found?,
        };
        Ok(found.filter(|found| span.frame().apply(found.at).abs() < 1.0 - OFF_THE_ENDS))
    }
}
