//! The function as learners see it: on the box of a chart, with its roots divided out.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size},
    base::{
        error::{Error, Result},
        samples::Samples,
    },
    geometry::domain::Domain,
};

use super::{
    Function, Source, timed,
    view::{Stray, View},
};
use crate::{
    chart::{Chart, Output},
    problem::Budgeted,
};

/// Sums of larger values than this overflow.
const MAX_MAGNITUDE: f64 = 1e305;
/// A function of many inputs that has been seen below this share of its peak may well touch 0.
const NEAR_A_ROOT: f64 = 1e-3;

impl Source<'_> {
    /// The box of the chart.
    pub fn domain(&self) -> &Domain {
        &self.view.domain
    }

    pub(crate) fn chart(&self) -> &Chart {
        &self.view.chart
    }

    pub(crate) fn set_chart(&mut self, chart: Chart) {
        let old = std::mem::replace(&mut self.view, View::new(chart));
        self.view.has_underflowed = old.has_underflowed;
        if old.chart.roots().eq(self.view.chart.roots()) {
            self.view.signs = old.signs;
        }
    }

    /// What the last sample failed for, if a better chart might have taken it.
    pub(crate) fn take_stray(&mut self) -> Option<Stray> {
        self.view.stray.take()
    }

    pub(crate) fn has_underflowed(&self, output: usize) -> bool {
        self.view.has_underflowed.get(output) == Some(&true)
    }

    /// The largest magnitude of each output so far.
    pub fn peaks(&self) -> &[f64] {
        &self.view.peaks.heights
    }

    /// A peak stretches a scaled tolerance, so a model must be checked there, whoever found it.
    pub fn peak_points(&self) -> Vec<f64> {
        self.view.peaks.points.concat()
    }

    /// That of each output, given its RMS.
    pub(crate) fn sizes(&self, rms: impl Fn(usize) -> f64) -> Vec<Size> {
        let rms: Vec<f64> = (0..self.peaks().len()).map(rms).collect();
        let size = |(output, &peak): (usize, &f64)| {
            let (given, role) = (self.given_size(output), self.role(output));
            Size {
                peak,
                rms: Role::of(output, self.is_complex()).magnitude(&rms, output),
                role,
                ..given
            }
        };
        self.peaks().iter().enumerate().map(size).collect()
    }

    /// The same for one polynomial over the whole box, which may have a root anywhere.
    pub(crate) fn sizes_of_a_series(&self, rms: impl Fn(usize) -> f64) -> Vec<Size> {
        let mut sizes = self.sizes(rms);
        for (size, &[low, high]) in sizes.iter_mut().zip(&self.view.ranges) {
            let least = low.max(-high).max(0.0);
            size.is_near_a_root = size.offset > 0.0 && least < NEAR_A_ROOT * size.peak;
        }
        sizes
    }

    pub(crate) fn role(&self, output: usize) -> Role {
        let log = self.chart().log(output);
        log.map_or(Role::of(output, self.is_complex()), |log| Role::Logarithm(log.least.ln()))
    }

    /// The error for a function that has some `fault` at `point`.
    pub fn singular(&self, fault: &str, point: &[f64], advice: &str) -> Error {
        self.singular_at(fault, &self.to_domain(point), advice)
    }

    /// Points of the box as those of the user's domain.
    pub(crate) fn to_domain(&self, points: &[f64]) -> Vec<f64> {
        self.region.to_domain(&self.chart().invert(points))
    }

    /// The error by which a learner gives way to a search for borders near `points`.
    pub(crate) fn suspect(&mut self, points: &[f64]) -> Error {
        let inputs = self.domain().dimension();
        self.lookout.suspects =
            self.to_domain(points).chunks(inputs).map(<[f64]>::to_vec).collect();
        self.singular("may have a border", &points[..inputs], "it was not followed")
    }

    /// The outputs at `points`, both row by row. Every one is finite.
    pub fn sample(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        let mut values = self.quotients(&self.chart().invert(points))?;
        let (inputs, outputs) = (self.domain().dimension(), self.outputs().max(1));
        self.change_quotients(&mut values);
        self.view.peaks.resize(self.outputs());
        self.view.ranges.resize(self.outputs(), [f64::INFINITY, f64::NEG_INFINITY]);
        for (point, values) in points.chunks(inputs).zip(values.chunks(outputs)) {
            self.view.peaks.add(point, values, self.cache.is_complex);
            for (output, [low, high]) in self.view.ranges.iter_mut().enumerate() {
                let value = if self.cache.is_complex {
                    Role::of(output, true).magnitude(values, output)
                } else {
                    values[output]
                };
                (*low, *high) = (low.min(value), high.max(value));
            }
            if values.iter().any(|value| value.abs() > MAX_MAGNITUDE) {
                let fault = "is above 1e305, too near to overflow,";
                return Err(self
                    .singular(fault, point, "scale it down or shrink the domain")
                    .into());
            }
        }
        Ok(values)
    }

    fn change_quotients(&self, values: &mut [f64]) {
        for (index, output) in self.chart().outputs.iter().enumerate() {
            let own = values.iter_mut().skip(index).step_by(self.outputs().max(1));
            own.for_each(|value| *value = output.apply(*value));
        }
    }

    /// The outputs over their roots, at `points` of the user's domain. Those of each share their sign,
    /// where the tolerance needs that.
    pub(crate) fn quotients(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        let values = self.unchecked_quotients(points)?;
        if self.tolerance.measure == Measure::Relative && !points.is_empty() {
            self.refuse_strays(points, &values)?;
        }
        Ok(values)
    }

    pub(crate) fn unchecked_quotients(&mut self, points: &[f64]) -> Budgeted<Vec<f64>> {
        let mut values = self.sample_given(points)?;
        let (inputs, outputs) = (self.domain().dimension(), self.outputs());
        for output in 0..self.chart().outputs.len() {
            let Chart { axes, outputs: changes, .. } = self.chart();
            let roots = changes[output].roots.clone();
            let mut moved = if roots.is_empty() { continue } else { points.to_vec() };
            for point in moved.chunks_mut(inputs) {
                for root in &roots {
                    let (x, axis) = (&mut point[root.axis], &axes[root.axis]);
                    if root.distance(*x).abs() < root.gap {
                        let side =
                            if root.side == 0.0 { root.distance(*x).signum() } else { root.side };
                        *x = axis.nearest(root.at + side * root.gap);
                    }
                }
            }
            let beside = if moved == points { values.clone() } else { self.sample_given(&moved)? };
            for (index, point) in moved.chunks(inputs).enumerate() {
                let place = index * outputs + output;
                values[place] = roots
                    .iter()
                    .fold(beside[place], |value, root| root.divide(value, point[root.axis]));
            }
        }
        Ok(values)
    }

    fn refuse_strays(&mut self, points: &[f64], values: &[f64]) -> Result<()> {
        let (inputs, outputs, plain) =
            (self.domain().dimension(), self.outputs(), Output::default());
        let (is_complex, has_atol) = (self.is_complex(), self.allowances.atol.is_some());
        let (region, domain) = (&self.region, &self.cache.domain);
        let View { chart, signs, stray, has_underflowed, .. } = &mut self.view;
        signs.resize(outputs, None);
        has_underflowed.resize(outputs, false);
        let rows = || points.chunks(inputs).zip(values.chunks(outputs));
        for (output, first) in signs.iter_mut().enumerate() {
            let change = chart.outputs.get(output).unwrap_or(&plain);
            if has_atol && change.log.is_none() {
                continue;
            }
            let role = Role::of(output, is_complex);
            let value_of =
                |row: &[f64]| if is_complex { role.magnitude(row, output) } else { row[output] };
            let least = change.log.map_or(f64::MIN_POSITIVE, |log| log.least);
            if first.is_none() {
                let ordinary = rows().find(|(_, row)| value_of(row).abs() >= least);
                *first = ordinary.map(|(point, row)| (point.to_vec(), value_of(row).signum()));
            }
            let sign = change.log.map(|log| log.sign).or(first.as_ref().map(|first| first.1));
            for (point, row) in rows() {
                let value = value_of(row);
                has_underflowed[output] |= value.abs() < least && !has_atol;
                let is_small = value.abs() < least && (change.underflows || has_atol);
                if is_small || value != 0.0 && sign.is_none_or(|sign| sign == value.signum()) {
                    continue;
                }
                let ordinary = first.as_ref().map(|first| first.0.clone());
                let [here, there] = [point, ordinary.as_deref().unwrap_or(point)]
                    .map(|point| domain.describe(&region.to_domain(point)));
                let place = if value == 0.0 {
                    format!("is 0 at {here}")
                } else {
                    format!("changes sign between {there} and {here}")
                };
                *stray = Some(Stray { output, point: point.to_vec(), ordinary });
                return Err(Error::argument(format!(
                    "the function {place}, and a relative error has no meaning at a root that cannot be \
                     divided out; use the measure `scaled` or `absolute`, or give a fit --atol"
                ))
                .at(&region.to_domain(point)));
            }
        }
        Ok(())
    }

    /// `values` at `points` of the user's domain as learners see them. They may not be finite.
    fn change(&self, points: &[f64], values: &mut [f64]) {
        let (inputs, outputs) = (self.domain().dimension(), self.outputs().max(1));
        for (point, values) in points.chunks(inputs).zip(values.chunks_mut(outputs)) {
            for (value, output) in values.iter_mut().zip(&self.chart().outputs) {
                *value = output
                    .roots
                    .iter()
                    .fold(*value, |value, root| root.divide(value, point[root.axis]));
            }
        }
        self.change_quotients(values);
    }

    /// Up to `most` of the values that it has, spread over the order in which they were asked for.
    pub fn known(&self, most: usize) -> Samples {
        let mut samples = Samples::empty(self.domain().dimension(), self.outputs());
        for entry in self.cache.known().step_by(self.calls().div_ceil(most).max(1)) {
            let Some(point) = &self.region.find(self.cache.point(entry)) else { continue };
            let mut values = self.cache.values(entry).to_vec();
            let is_finite = values.iter().all(|value| value.is_finite());
            self.change(point, &mut values);
            if is_finite && values.iter().all(|value| value.abs() <= MAX_MAGNITUDE) {
                samples.extend(&self.chart().apply(point), &values);
            }
        }
        samples
    }

    /// The outputs of a formula at `points`, counted but not kept. `None` for any other function.
    ///
    /// A search in many inputs takes more points than could be stored. These values only guide it:
    /// they may be NaN, and what it finds must still be sampled.
    pub fn sample_uncached(&mut self, points: &[f64]) -> Budgeted<Option<Vec<f64>>> {
        let count = points.len() / self.domain().dimension();
        let Function::Formula(formula) = &self.function else { return Ok(None) };
        if count > self.calls_left() {
            return Err(self.out_of_calls());
        }
        let points = self.view.chart.invert(points);
        let mut values =
            timed(formula, &self.region.to_domain(&points), self.threads, &mut self.cache.timing);
        self.change(&points, &mut values);
        self.progress().calls += count;
        self.tick()?;
        Ok(Some(values))
    }
}
