//! Targets that are samples of one curve or field. The models learn the coefficients of a reduced basis.

use mulnet_runtime::base::{
    error::{Error, Result},
    float::{largest, rms},
    samples::column,
};

use super::{
    rows::{Response, Rows},
    validation::Ensemble,
    verdict::{Context, Predictions},
};
use crate::chart::basis::Basis;

/// More rows do not change the leading components.
const BASIS_ROWS: usize = 2000;
/// Components end when all the others are this share of the error so far, which they would lower by 2%.
const NEGLIGIBLE: f64 = 0.2;
/// Or when they are this share of the field, which is its rounding.
const ROUNDING: f64 = 1e-14;
/// Or after so many in a row whose error is this share of their size.
const PATIENCE: usize = 2;
const UNPREDICTABLE: f64 = 0.95;
/// One component may err by this share of what all may.
const SHARE_OF_ONE: f64 = 0.25;

pub(super) struct Field {
    pub basis: Basis,
    /// That of all its values.
    pub rms: f64,
    /// The user's targets.
    targets: Vec<Response>,
    /// Row by row, in the user's units.
    curves: Vec<f64>,
    /// The RMS of what the first component leaves, of what two do, and so on.
    left: Vec<f64>,
}

impl Field {
    /// For the bar of progress.
    pub const USUAL_COMPONENTS: usize = 6;

    /// Gives `rows` the coefficients for their targets.
    pub fn new(rows: &mut Rows) -> Result<Self> {
        let targets = std::mem::take(&mut rows.targets);
        let curve = |row: usize| targets.iter().map(move |target| target.values[row] * target.unit);
        let curves: Vec<f64> = (0..rows.len()).flat_map(curve).collect();
        let basis =
            Basis::new(&curves[..rows.len().min(BASIS_ROWS) * targets.len()], targets.len())
                .ok_or_else(|| Error::argument("the values are too large; rescale them"))?;
        let (mut coefficients, mut left) = (Vec::new(), Vec::new());
        for curve in curves.chunks(targets.len()) {
            coefficients
                .extend(basis.project(curve, |_, rest| left.push(rms(rest.iter().copied()))));
        }
        let count = basis.len();
        let component = |index: usize| {
            let name =
                if index == 0 { "the field".into() } else { format!("component {}", index + 1) };
            Response::new(name, column(&coefficients, index, count).collect())
        };
        rows.targets = (0..count).map(component).collect();
        let left = (0..count).map(|index| rms(column(&left, index, count))).collect();
        let weighted = curves.chunks(targets.len()).zip(&rows.weights);
        let rms = rms(weighted.map(|(curve, weight)| weight * rms(curve.iter().copied())));
        Ok(Self { basis, rms, targets, curves, left })
    }

    fn is_useless(rows: &Rows, (ensemble, target): (&Ensemble, &Response)) -> bool {
        ensemble.error(rows, target) >= UNPREDICTABLE * rms(target.values.iter().copied())
    }

    /// The error that is as good as none in the next component, unless those that are `done` are enough.
    /// `aim` is the same for the whole field. Both are in that component's scaled units.
    pub fn aim_of_next(
        &self,
        rows: &Rows,
        done: &[Ensemble],
        aim: f64,
        realism: f64,
    ) -> Option<f64> {
        let (unit, fitted) =
            (rows.targets[done.len()].unit.abs(), || done.iter().zip(&rows.targets));
        let error = fitted()
            .fold(0.0, |sum: f64, (own, target)| sum.hypot(own.error(rows, target) * target.unit));
        let enough = largest([aim * unit, NEGLIGIBLE * realism * error, ROUNDING * self.rms]);
        let is_stuck =
            fitted().rev().take_while(|&pair| Self::is_useless(rows, pair)).count() >= PATIENCE;
        let is_done = done.len().checked_sub(1).is_some_and(|last| self.left[last] <= enough);
        (!is_stuck && !is_done).then_some(SHARE_OF_ONE * enough / unit)
    }

    /// Drops the components that were not fitted, and the last ones if their models explain nothing.
    pub fn keep_useful(&mut self, rows: &mut Rows, ensembles: &mut Vec<Ensemble>) {
        let last =
            ensembles.iter().zip(&rows.targets).rposition(|pair| !Self::is_useless(rows, pair));
        let count = last.map_or(1, |last| last + 1);
        ensembles.truncate(count);
        rows.targets.truncate(count);
        self.basis = self.basis.truncated(count);
    }

    /// Those of the user's targets, from those of the `components`.
    pub fn predictions<'a>(
        &'a self,
        context: &Context,
        components: &[Predictions],
    ) -> Vec<Predictions<'a>> {
        let (values, held) = (self.targets.len(), &components[0].held_out);
        let held_out: Vec<f64> = (0..held.len())
            .flat_map(|index| {
                components.iter().map(move |own| own.held_out[index].1 * own.target.unit)
            })
            .collect();
        let fitted = |row: usize| {
            components
                .iter()
                .map(move |own| (own.target.values[row] + own.residuals[row]) * own.target.unit)
        };
        let fitted = self.basis.expand(&Vec::from_iter((0..context.rows.len()).flat_map(fitted)));
        let held_out = self.basis.expand(&held_out);

        // The basis has seen the held-out rows, and leaves less of them than of fresh ones.
        let seen = rms(held.iter().zip(held_out.chunks(values)).flat_map(|(&(row, _), found)| {
            found.iter().zip(self.curve(row)).map(|(found, truth)| found - truth)
        }));
        let [own, fresh] = self.left_of_held_rows(context).map(|left| left / seen);
        let factor =
            if seen > 0.0 { (1.0 + (fresh * fresh - own * own).max(0.0)).sqrt() } else { 1.0 };
        let of_target = |(index, target): (usize, &'a Response)| {
            let error = |found: f64, row: usize| found / target.unit - target.values[row];
            let held_out = held.iter().zip(column(&held_out, index, values));
            let held_out = held_out
                .map(|(&(row, _), found)| (row, target.values[row] + factor * error(found, row)));
            let residuals =
                column(&fitted, index, values).zip(0..).map(|(found, row)| error(found, row));
            Predictions { target, held_out: held_out.collect(), residuals: residuals.collect() }
        };
        self.targets.iter().enumerate().map(of_target).collect()
    }

    fn curve(&self, row: usize) -> &[f64] {
        &self.curves[row * self.targets.len()..][..self.targets.len()]
    }

    /// The RMS of what the basis leaves of the held-out rows, and of what one does that has not seen them.
    fn left_of_held_rows(&self, context: &Context) -> [f64; 2] {
        let mut left = [Vec::new(), Vec::new()];
        for fold in &context.folds.all {
            let known: Vec<f64> = fold
                .train
                .iter()
                .take(BASIS_ROWS)
                .flat_map(|&row| self.curve(row))
                .copied()
                .collect();
            let blind = Basis::new(&known, self.targets.len())
                .map(|basis| basis.truncated(self.basis.len()));
            for (basis, left) in
                [&self.basis, blind.as_ref().unwrap_or(&self.basis)].into_iter().zip(&mut left)
            {
                left.extend(
                    fold.test.iter().map(|&row| rms(basis.rest(self.curve(row)).into_iter())),
                );
            }
        }
        left.map(|left| rms(left.into_iter()))
    }
}
