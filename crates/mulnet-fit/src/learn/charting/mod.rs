//! Choosing a chart from a few lines of samples.
//!
//! The lines are part of the first grid of the cells, so a function that needs no chart pays little or
//! nothing for the search. [`roots`] are looked for only once a sample has shown that there are some.

mod ends;
mod lines;
mod roots;

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::{error::Result, float::largest},
    geometry::input::Input,
};

use self::lines::{Lines, Section};
use crate::{
    chart::{Chart, Logarithm, Output, Warp},
    problem::{Budgeted, Halt, Problem},
    source::{Source, Stray},
};

/// With fewer calls left than this many first grids, a search would take too large a share.
const GRIDS_FOR_A_SEARCH: usize = 12;
/// From this ratio of its magnitudes on, an output is always learned by its logarithm.
const WIDE: f64 = 1e6;
/// From these on, with one input and with more, it is if that converges faster. Pieces of one input are
/// so cheap that an exponential must save many.
const NOTABLE: [f64; 2] = [1e4, 8.0];
/// The same for one that comes down to `atol`, where its logarithm may fall steeply.
const WIDE_BESIDE_ATOL: f64 = 1e12;
/// A logarithm of magnitude g costs a relative error of about this times g.
const ROUNDING_OF_A_LOG: f64 = 30.0 * f64::EPSILON;
/// A reciprocal is taken of values in this range, if it converges so many times faster.
const RECIPROCALS: std::ops::Range<f64> = 1e-100..1e100;
const CLEARLY: f64 = 3.0;
/// Below this share of `atol`, the model need only stay below twice as much.
const LEAST_OF_ATOL: f64 = 0.25;

/// How much a chart may change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extent {
    Full,
    /// Only the inputs that must be, for a function that jumps.
    Outputs,
    /// Only what must be, for a tolerance that leaves no room for the rounding of a logarithm.
    Least,
}

/// What the failures of earlier charts have shown.
pub(crate) struct Charting {
    /// With no logarithms yet.
    outputs: Vec<Output>,
    /// The outputs that change their sign, which `atol` allows.
    signed: Vec<usize>,
    pub extent: Extent,
    /// Whether cells have closed in on an end of a range.
    pub has_a_reason: bool,
}

impl Charting {
    pub fn new() -> Self {
        Self { outputs: Vec::new(), signed: Vec::new(), extent: Extent::Full, has_a_reason: false }
    }

    /// Whether ends are left unsearched until cells close in on one. With one input, those cells cost
    /// less than a logarithm would in every evaluation.
    pub fn awaits_a_reason(&self, problem: &Problem) -> bool {
        let is_worst_case =
            matches!(problem.tolerance.measure, Measure::Scaled | Measure::Absolute);
        is_worst_case && problem.has_charts && problem.domain.dimension() > 1 && !self.has_a_reason
    }

    /// Leaves `source` with the chart that it returns.
    pub fn choose(&mut self, problem: &Problem, source: &mut Source) -> Budgeted<Chart> {
        let domain = &problem.chart.domain;
        let mut chart = Chart { outputs: self.outputs.clone(), ..problem.chart.clone() };
        source.set_chart(chart.clone());
        if !problem.has_charts {
            return Ok(chart);
        }
        for axis in (0..domain.dimension()).filter(|&axis| domain.inputs()[axis].is_infinite()) {
            ends::refuse_without_limit(&Lines::new(&chart, axis, problem.has_cells()), source)?;
        }
        let is_affordable =
            source.calls_left() >= GRIDS_FOR_A_SEARCH * Lines::first_grid(domain.dimension());
        let may_search = is_affordable && !problem.tolerance.measure.is_mean();
        let has_logarithms = problem.tolerance.measure == Measure::Relative && may_search;
        if has_logarithms {
            chart.outputs = self.with_logarithms(problem, &chart, source)?;
        }
        chart = self.warped(problem, &chart.outputs, may_search, source)?;
        // Even nodes may have missed all the decades in which the function is large or small.
        if has_logarithms && chart.is_warped() {
            let outputs = self.with_logarithms(problem, &chart, source)?;
            if outputs != chart.outputs {
                chart = self.warped(problem, &outputs, may_search, source)?;
            }
        }
        Ok(chart)
    }

    /// The chart with these `outputs`, which `source` is left with.
    fn warped(
        &self,
        problem: &Problem,
        outputs: &[Output],
        may_search: bool,
        source: &mut Source,
    ) -> Budgeted<Chart> {
        let domain = &problem.chart.domain;
        let mut chart = Chart { outputs: outputs.to_vec(), ..problem.chart.clone() };
        source.set_chart(chart.clone());
        let mut warps = Vec::new();
        for axis in 0..domain.dimension() {
            let lines = Lines::new(&chart, axis, problem.has_cells());
            let is_hinted = matches!(lines.axis.input, Input::Log(..));
            let is_free = may_search && self.extent == Extent::Full;
            warps.push(match () {
                () if !problem.has_cells() && lines.axis.input.is_infinite() => {
                    ends::rational_warp(&lines, source)?
                }
                // A mean is taken evenly over the box, so there the hint decides alone.
                () if is_hinted && problem.tolerance.measure.is_mean() => ends::plain_log(&lines),
                () if is_free || lines.axis.input.is_infinite() => {
                    ends::logarithmic_warp(&lines, self.has_a_reason, source)?
                }
                () if is_hinted && self.extent == Extent::Full => ends::plain_log(&lines),
                () => Warp::None,
            });
        }
        chart = Chart::new(domain, &warps, chart.outputs);
        source.set_chart(chart.clone());
        Ok(chart)
    }

    fn with_logarithms(
        &self,
        problem: &Problem,
        chart: &Chart,
        source: &mut Source,
    ) -> Budgeted<Vec<Output>> {
        let mut sections = Vec::new();
        for axis in 0..chart.axes.len() {
            sections.extend(Lines::new(chart, axis, problem.has_cells()).overview(source)?);
        }
        let mut outputs = chart.outputs.clone();
        outputs.resize(source.outputs(), Output::default());
        for (index, output) in outputs.iter_mut().enumerate().filter(|_| !source.is_complex()) {
            if output.log.is_none() && !output.is_reciprocal && !self.signed.contains(&index) {
                let own: Vec<&Section> =
                    sections.iter().filter(|section| section.output == index).collect();
                output.log = self.logarithm(problem, output, &own, source);
                // A mixture of two regimes is often linear in a reciprocal, as a volume is.
                output.is_reciprocal =
                    !source.region.is_plain() && self.prefers_reciprocal(problem, output, &own);
                output.log.take_if(|_| output.is_reciprocal);
            }
        }
        Ok(outputs)
    }

    /// That of an output with these `sections`, if it is worth having.
    fn logarithm(
        &self,
        problem: &Problem,
        output: &Output,
        sections: &[&Section],
        source: &Source,
    ) -> Option<Logarithm> {
        let values = || sections.iter().flat_map(|section| &section.values).copied();
        let (most, size) = (largest(values()), source.given_size(sections.first()?.output));
        let least =
            problem.allowances.atol.map_or(0.0, |atol| LEAST_OF_ATOL * atol).max(f64::MIN_POSITIVE);
        let log = Logarithm {
            sign: values().find(|value| value.abs() == most).map_or(1.0, f64::signum),
            least,
        };
        let lowest = values().map(f64::abs).fold(f64::INFINITY, f64::min);
        if problem.allowances.atol.is_some() {
            let is_one_signed = values().all(|value| log.sign * value > -least);
            if !is_one_signed || lowest < size.offset {
                let is_wide = most > WIDE_BESIDE_ATOL * size.offset && problem.has_cells();
                return (is_one_signed && is_wide && self.extent != Extent::Least).then_some(log);
            }
        } else if output.underflows || lowest < least {
            return Some(log);
        }
        let rounding = ROUNDING_OF_A_LOG * largest([most.ln(), lowest.ln(), 1.0]);
        let roughness = |change: &dyn Fn(&Section) -> f64| {
            largest(sections.iter().map(|section| change(section)))
        };
        let converges_faster = || {
            roughness(&|section| section.changed(|value| log.apply(value)).tail())
                < roughness(&|section| section.tail() / section.lowest())
        };
        let is_worthwhile = most / lowest >= WIDE
            || most / lowest >= NOTABLE[usize::from(problem.domain.dimension() > 1)]
                && problem.has_cells()
                && converges_faster();
        (is_worthwhile
            && rounding <= source.tolerance.tol * size.weight
            && self.extent != Extent::Least)
            .then_some(log)
    }

    fn prefers_reciprocal(
        &self,
        problem: &Problem,
        output: &Output,
        sections: &[&Section],
    ) -> bool {
        let roughness = |change: &dyn Fn(f64) -> f64, is_relative: bool| {
            let changed = sections.iter().map(|section| section.changed(change));
            let tails =
                changed.map(|own| own.tail() / if is_relative { own.lowest() } else { 1.0 });
            (tails.map(|tail| tail.max(problem.tolerance.tol).ln()).sum::<f64>()
                / sections.len() as f64)
                .exp()
        };
        let values = || sections.iter().flat_map(|section| &section.values);
        problem.allowances.atol.is_none()
            && output.roots.is_empty()
            && !output.underflows
            && self.extent != Extent::Least
            && values().all(|value| RECIPROCALS.contains(&value.abs()))
            && CLEARLY * roughness(&f64::recip, true)
                < roughness(&|value| output.apply(value), output.log.is_none())
    }

    /// Takes in a value that the last chart could not take. Returns whether the next one may.
    pub fn learn_from(
        &mut self,
        stray: &Stray,
        problem: &Problem,
        source: &mut Source,
    ) -> Result<bool> {
        if problem.allowances.atol.is_some() {
            self.signed.push(stray.output);
            return Ok(true);
        }
        if !problem.has_charts || source.is_complex() {
            return Ok(false);
        }
        self.outputs.resize(source.outputs(), Output::default());
        // Only cells can follow a logarithm up to the border of an underflow.
        match roots::explain(stray, &mut self.outputs[stray.output], source) {
            Ok(is_explained) => {
                Ok(is_explained && (problem.has_cells() || !self.outputs[stray.output].underflows))
            }
            Err(Halt::Stopped(_)) => Ok(false),
            Err(Halt::Failed(error)) => Err(error),
        }
    }
}
