//! The picture of a model: each output beside its error.
//!
//! It uses no other folder of this crate.

mod field;
pub mod figure;
mod held_out;
mod png;
mod response;
mod view;

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Role, Size},
    base::{error::Result, float::worse, samples::column, text::excerpt},
    geometry::{input::Input, region::grid_points},
    model::{Model, borders::Borders, report::shown},
};

pub use self::png::to_png;
use self::{
    figure::{Figure, MAX_ROWS, Map, Mark, Panel, Scale, Trace},
    view::{WIDE_RATIO, even_points},
};

/// Points along a curve. Errors wave fast, so each drawn one is the largest of several.
const CURVE_POINTS: usize = 600;
const ERRORS_PER_POINT: usize = 8;
const MAP_SIDE: usize = 56;
const ERRORS_PER_SIDE: usize = 3;
/// Borders are drawn as dots, where they cross a grid of so many lines.
const BORDER_SIDE: usize = 120;
/// Regions also meet at plain cuts, where no value or slope steps by this share of its size.
const VISIBLE_STEP: f64 = 0.01;
/// Of the palette. It stands out from the colours of a map.
const BORDER_COLOUR: usize = 1;

/// Gives the true outputs at points, both row by row.
pub type TrueValues<'a> = &'a dyn Fn(&[f64]) -> Vec<f64>;

/// Errors are measured against `function`, or without one, at the checks that the model keeps.
pub fn to_svg(model: &Model, function: Option<TrueValues>) -> Result<String> {
    if model.report().field {
        return Ok(field::figure(model)?.to_svg());
    } else if !model.truth().held_out.is_empty() {
        return Ok(held_out::figure(model)?.to_svg());
    }
    let plotter = Plotter { model, function, views: view::views(model) };
    let (inputs, mut panels) = (model.domain().dimension(), Vec::new());
    let views = if inputs == 2 { 1 } else { inputs };
    let rows =
        (0..model.outputs().len()).flat_map(|output| (0..views).map(move |axis| (output, axis)));
    for (output, axis) in rows.take(MAX_ROWS) {
        panels.extend(if inputs == 2 {
            plotter.maps(output)?
        } else {
            plotter.curves(output, axis)?
        });
    }
    let report = model.report();
    let name: String =
        excerpt(model.formula().unwrap_or(&model.outputs().join(", "))).chars().take(45).collect();
    let verdict = view::verdict(report);
    let cut = if model.outputs().len() * views > MAX_ROWS { " (first rows only)" } else { "" };
    let title = format!("{name}: {} error {}{verdict}{cut}", report.measure, shown(report.error));
    Ok(Figure { title, columns: 2, panels }.to_svg())
}

struct Plotter<'a> {
    model: &'a Model,
    function: Option<TrueValues<'a>>,
    views: Vec<Input>,
}

impl Plotter<'_> {
    fn values(&self, points: &[f64], output: usize) -> Result<Vec<f64>> {
        Ok(column(&self.model.eval(points)?, output, self.model.outputs().len()).collect())
    }

    /// Points of the borders that lie between each of `points` and the one that is `stride` further on,
    /// within runs of `run` points.
    fn borders(&self, points: &[f64], stride: usize, run: usize) -> Vec<f64> {
        let (regions, domain) = (self.model.regions(), self.model.domain());
        if regions.sides.is_none() {
            return Vec::new();
        }
        let (borders, step) = (Borders::new(regions, domain), stride * domain.dimension());
        let runs = points.chunks(run * domain.dimension());
        let crossings: Vec<_> =
            runs.map(|run| borders.crossings(&run[..run.len() - step], &run[step..])).collect();
        let ends = [0, 1]
            .map(|end| crossings.iter().flat_map(|own| &own[end]).copied().collect::<Vec<_>>());
        let [Ok(near), Ok(far)] =
            ends.each_ref().map(|own| self.model.evaluation().value_and_gradient().rows(own))
        else {
            return ends[0].clone();
        };
        let width = self.model.outputs().len() * (1 + domain.dimension());
        let largest = |index: usize| {
            near.iter().skip(index).step_by(width).fold(0.0, |most: f64, x| most.max(x.abs()))
        };
        let steps: Vec<f64> = (0..width).map(|index| VISIBLE_STEP * largest(index)).collect();
        let sides = near.chunks(width).zip(far.chunks(width));
        let is_a_border = |(near, far): (&[f64], &[f64])| {
            near[0].is_nan() != far[0].is_nan()
                || near.iter().zip(far).zip(&steps).any(|((a, b), &step)| (a - b).abs() > step)
        };
        let kept = ends[0].chunks(domain.dimension()).zip(sides).filter(|pair| is_a_border(pair.1));
        kept.flat_map(|pair| pair.0).copied().collect()
    }

    fn is_relative(&self) -> bool {
        self.model.report().measure == Measure::Relative
    }

    /// Of `output`, at a point where the function has `truths`. It is NaN outside the domain.
    fn error(&self, found: f64, truths: &[f64], output: usize) -> f64 {
        let (report, truth) = (self.model.report(), truths[output]);
        if found.is_nan() && self.model.regions().sides.is_some() {
            return f64::NAN;
        }
        if !truth.is_finite() || !self.is_relative() {
            return if truth.is_finite() { worse(0.0, (found - truth).abs()) } else { 0.0 };
        }
        let tol = report.tol_of(&report.per_output[output]);
        let offset = report.atol.zip(tol).map_or(0.0, |(atol, tol)| atol / tol);
        let role = match Role::of(output, report.complex) {
            Role::Real => Role::Underflowing(f64::MIN_POSITIVE),
            part => part,
        };
        Measure::Relative.error(Size { offset, role, ..Size::default() }, found, truths, output)
    }

    /// The errors at `points`, if there is a function to give them.
    fn errors(&self, points: &[f64], output: usize) -> Result<Option<Vec<f64>>> {
        let Some(function) = self.function else { return Ok(None) };
        let truths = function(points);
        let truths = truths.chunks(self.model.outputs().len());
        let pairs = self.values(points, output)?.into_iter().zip(truths);
        Ok(Some(pairs.map(|(found, truths)| self.error(found, truths, output)).collect()))
    }

    /// The errors at the model's stored checks, against one input.
    fn checked_errors(&self, output: usize, axis: usize) -> Result<Trace> {
        let mut points = Vec::new();
        for sample in &self.model.truth().samples {
            let found = self.values(&sample.point, output)?[0];
            points.push((sample.point[axis], self.error(found, &sample.values, output)));
        }
        Ok(Trace::new("at checked points", Mark::Dots, 0, points))
    }

    /// What the tolerance allows, in the units in which errors are drawn.
    fn allowed(&self, output: usize) -> Option<f64> {
        let (report, own) = (self.model.report(), &self.model.report().per_output[output]);
        own.allowed.or(report.tol_of(own)).filter(|&allowed| allowed > 0.0)
    }

    /// From well below the tolerance to just above it or the largest error.
    fn error_axis(&self, output: usize, errors: impl Iterator<Item = f64>) -> Scale {
        let axis = Scale::log(if self.is_relative() { "relative error" } else { "absolute error" });
        let most = errors.filter(|error| error.is_finite()).fold(0.0, f64::max);
        let allowed = self.allowed(output).unwrap_or(most);
        let (low, high) = (if most > 0.0 { most.min(allowed) } else { allowed }, most.max(allowed));
        if high > 0.0 { axis.within(low / 1e3, high * 3.0) } else { axis.within(1e-17, 1e-14) }
    }

    /// Logarithmic where a relative tolerance cares about values that a linear axis would flatten.
    fn value_axis(&self, label: &str, values: &[f64]) -> Scale {
        // Zeros are what is left of a tail that underflows, unless the values are large until then.
        let is_tail = values.iter().any(|&value| 0.0 < value && value < 1e-100);
        let shown = values.iter().copied().filter(|&value| value != 0.0 || !is_tail);
        let least = shown.fold(f64::INFINITY, f64::min);
        let is_wide = least > 0.0 && values.iter().any(|&value| value > WIDE_RATIO * least);
        if self.is_relative() && is_wide { Scale::log(label) } else { Scale::linear(label) }
    }

    fn input_axis(&self, axis: usize) -> Scale {
        view::scale(&self.model.domain().names()[axis], &self.views[axis])
    }

    fn error_panel(&self, output: usize, axis: usize, errors: Trace) -> Panel {
        let (low, high) = self.views[axis].bounds();
        let y = self.error_axis(output, errors.points.iter().map(|point| point.1));
        let label = if self.model.report().measure.is_mean() { "allowed RMS" } else { "allowed" };
        let level = |y| Trace::new(label, Mark::Dashes, 1, vec![(low, y), (high, y)]);
        let series = [errors].into_iter().chain(self.allowed(output).map(level)).collect();
        let title = format!("error of {}", self.model.outputs()[output]);
        Panel::new(title, self.input_axis(axis), y, series)
    }

    fn curves(&self, output: usize, axis: usize) -> Result<[Panel; 2]> {
        let (domain, name) = (self.model.domain(), &self.model.outputs()[output]);
        let x = even_points(&self.views[axis], CURVE_POINTS * ERRORS_PER_POINT);
        let mut axes: Vec<Vec<f64>> = self.views.iter().map(|view| vec![view.point(0.0)]).collect();
        axes[axis].clone_from(&x);
        let points = grid_points(&axes);
        let values = self.values(&points, output)?;
        let y = self.value_axis(name, &values);
        let mut curve: Vec<_> = x.iter().copied().zip(values).step_by(2).collect();
        curve.dedup();
        let mark = if self.views[axis].is_whole() { Mark::Dots } else { Mark::Line };
        let fixed = (0..axes.len()).filter(|&other| other != axis);
        let fixed: Vec<String> = fixed
            .map(|other| {
                format!("{}={}", domain.names()[other], self.views[other].spelled(axes[other][0]))
            })
            .collect();
        let title = match fixed.len() {
            0 => name.clone(),
            1 | 2 => format!("{name} at {}", fixed.join(", ")),
            _ => format!("{name} with the other inputs at their middles"),
        };
        let errors = match self.errors(&points, output)? {
            None => self.checked_errors(output, axis)?,
            Some(errors) => {
                let groups = x.chunks(ERRORS_PER_POINT).zip(errors.chunks(ERRORS_PER_POINT));
                let points = groups.map(|(x, errors)| {
                    (x[ERRORS_PER_POINT / 2], errors.iter().copied().fold(f64::NAN, f64::max))
                });
                Trace::new("error", mark, 0, points.collect())
            }
        };
        let heights = || curve.iter().map(|point| point.1);
        let ends = [heights().fold(f64::NAN, f64::min), heights().fold(f64::NAN, f64::max)];
        let crossings = self.borders(&points, 1, x.len());
        let line = |(index, x)| {
            let label = if index == 0 { "border" } else { "" };
            Trace::new(label, Mark::Dashes, BORDER_COLOUR, ends.map(|y| (x, y)).into())
        };
        let borders: Vec<Trace> =
            column(&crossings, axis, axes.len()).enumerate().map(line).collect();
        let series = [Trace::new("", mark, 0, curve)].into_iter().chain(borders).collect();
        let function = Panel::new(title, self.input_axis(axis), y, series);
        Ok([function, self.error_panel(output, axis, errors)])
    }

    fn maps(&self, output: usize) -> Result<[Panel; 2]> {
        let name = &self.model.outputs()[output];
        let grid = |side| grid_points(&[0, 1].map(|axis| even_points(&self.views[axis], side)));
        let panel = |title: String, values, scale| {
            let map = Some(Map { side: MAP_SIDE, values, scale });
            Panel { title, x: self.input_axis(0), y: self.input_axis(1), map, series: Vec::new() }
        };
        // The title names the colours, and a label would crowd the next panel's.
        let values = self.values(&grid(MAP_SIDE), output)?;
        let scale = self.value_axis("", &values);
        let mut function = panel(name.clone(), values, scale);
        let lines = grid(BORDER_SIDE);
        let crossings = [
            self.borders(&lines, 1, BORDER_SIDE),
            self.borders(&lines, BORDER_SIDE, BORDER_SIDE * BORDER_SIDE),
        ];
        let dots: Vec<_> = crossings.concat().chunks(2).map(|point| (point[0], point[1])).collect();
        function
            .series
            .extend((!dots.is_empty()).then(|| Trace::new("", Mark::Dots, BORDER_COLOUR, dots)));
        let fine_side = MAP_SIDE * ERRORS_PER_SIDE;
        let Some(fine) = self.errors(&grid(fine_side), output)? else {
            return Ok([function, self.error_panel(output, 0, self.checked_errors(output, 0)?)]);
        };
        let mut errors = vec![f64::NAN; MAP_SIDE * MAP_SIDE];
        for (index, error) in fine.into_iter().enumerate() {
            let cell = &mut errors[index / fine_side / ERRORS_PER_SIDE * MAP_SIDE
                + index % fine_side / ERRORS_PER_SIDE];
            *cell = cell.max(error);
        }
        let allowed = self
            .allowed(output)
            .map_or_else(String::new, |allowed| format!(" ({allowed:.1e} allowed)"));
        let scale = self.error_axis(output, errors.iter().copied());
        Ok([function, panel(format!("error of {name}{allowed}"), errors, scale)])
    }
}
