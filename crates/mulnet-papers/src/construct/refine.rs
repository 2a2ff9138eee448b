//! Fitting a sum of ridges to a function: least-squares weights, greedy choice, and polishing.
//!
//! A ridge's slopes and shift are its form. The weights are linear, so they are solved for anew
//! whenever the forms change, and the polishing sees only the forms (variable projection).

use std::ops::Range;

use mulnet_fit::numerics::{
    levenberg::{Algebra, LeastSquares, Levenberg, SolverOptions},
    statistics::rms_error,
};
use mulnet_linalg::{Mat, MatRef, least_squares, product, qr};
use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch},
    network::Activation,
};

use super::ridge::{Profile, Ridge, RidgeSum, fill_columns};

/// The most numbers that one step of polishing moves. Its time grows as their square.
const BLOCK_PARAMETERS: usize = 1100;
/// Up to this many, a step may take an SVD, and so reach rounding level.
const PRECISE_PARAMETERS: usize = 200;
/// The operations that one polishing may take, which is several seconds.
const POLISH_WORK: f64 = 3e11;
const MAX_SWEEPS: usize = 60;
/// The penalty on weights is too small a share of the error to add to it, but not below rounding.
const PENALTY_SHARE: f64 = 1e-5;
const MIN_PENALTY: f64 = 1e-15;
/// What is left of a column below this share of its squared norm is the rounding of the factors.
const PIVOT_FLOOR: f64 = 1e-13;
/// The first few sweeps gain the most, so they may take this multiple of the work.
const FIRST_SWEEPS: f64 = 4.0;
const FIRST_SWEEPS_WORK: f64 = 5.0;
/// A sweep that leaves more than this share of the error is not worth its work.
const STALL: f64 = 0.99;

/// Points with the function's values there.
#[derive(Clone, Copy)]
pub(super) struct FitPoints<'a> {
    /// As [`mapped`](super::ridge::mapped) gives them.
    pub points: MatRef<'a, f64>,
    pub values: &'a [f64],
}

pub(super) struct Fitter<'a> {
    profile: &'a Profile,
    /// A ridge's argument is this times its form.
    features: Mat<f64>,
    /// The function's values over `scale`, so that their squares neither overflow nor vanish.
    targets: Vec<f64>,
    scale: f64,
    /// The cost of a weight of size 1, as an RMS error. It keeps weights from cancelling by so much
    /// that their rounding shows.
    penalty: f64,
    /// The size of the profile's values, which the constant column has too.
    height: f64,
    /// The largest magnitude of a number in a form.
    clip: f64,
    threads: usize,
}

/// The numbers in the form of one ridge. A cosine's shift follows from the weights of a cosine and
/// a sine, and a kernel has none of its own.
pub(super) fn form_length(profile: &Profile, inputs: usize) -> usize {
    inputs + usize::from(matches!(profile, Profile::Unit(unit) if *unit != Activation::Cos))
}

/// The weights of one ridge.
pub(super) fn weight_count(profile: &Profile) -> usize {
    1 + usize::from(profile.is_cosine())
}

impl<'a> Fitter<'a> {
    /// `error` is about what the fit will leave, and `height` the size of the profile's values.
    pub fn new(
        profile: &'a Profile,
        data: FitPoints,
        (error, height): (f64, f64),
        clip: f64,
        threads: usize,
    ) -> Self {
        // A kernel takes ω·x, where x = (t + 1)/2.
        let offset = f64::from(matches!(profile, Profile::Kernel(_)));
        let length = form_length(profile, data.points.ncols() - 1);
        let scale = largest(data.values.iter().copied()).max(f64::MIN_POSITIVE);
        Self {
            profile,
            features: Mat::from_fn(data.values.len(), length, |i, j| data.points[(i, j)] + offset),
            targets: data.values.iter().map(|value| value / scale).collect(),
            scale,
            penalty: height * (PENALTY_SHARE * error / scale).max(MIN_PENALTY),
            height,
            clip,
            threads,
        }
    }

    fn rows(&self) -> usize {
        self.targets.len()
    }

    fn length(&self) -> usize {
        self.features.ncols()
    }

    pub fn forms(&self, ridges: &[Ridge]) -> Vec<f64> {
        let form = |ridge: &'_ Ridge| {
            [&ridge.slopes[..], &[ridge.shift]].concat().into_iter().take(self.length())
        };
        ridges.iter().flat_map(form).collect()
    }

    fn arguments(&self, forms: &[f64], rows: usize) -> Mat<f64> {
        let forms =
            MatRef::from_column_major_slice(forms, self.length(), forms.len() / self.length());
        product(self.features.subrows(0, rows), forms)
    }

    /// What each weight multiplies at the first `rows` points, column by column.
    fn columns(&self, forms: &[f64], rows: usize) -> Vec<f64> {
        let fill = |_, arguments: &[f64], room: &mut [f64]| {
            if !self.profile.is_cosine() {
                return room.copy_from_slice(&self.profile.values(arguments));
            }
            let (cosines, sines) = room.split_at_mut(rows);
            for ((z, cosine), sine) in arguments.iter().zip(cosines).zip(sines) {
                (*sine, *cosine) = z.sin_cos();
            }
        };
        fill_columns(&self.arguments(forms, rows), weight_count(self.profile), self.threads, fill)
    }

    /// The columns and last a constant one.
    fn design(&self, forms: &[f64], rows: usize) -> Mat<f64> {
        let columns = self.columns(forms, rows);
        let count = columns.len() / rows;
        let entry = |i, j| if j < count { columns[j * rows + i] } else { self.height };
        Mat::from_fn(rows, count + 1, entry)
    }

    fn ridge_of(&self, rows: usize) -> f64 {
        self.penalty * (rows as f64).sqrt()
    }

    /// An orthonormal basis for the columns of `design` with the penalty's rows below them.
    fn basis(&self, design: &Mat<f64>) -> Mat<f64> {
        let ((rows, columns), ridge) = (design.shape(), self.ridge_of(design.nrows()));
        let entry = |i, j| if i < rows { design[(i, j)] } else { ridge * f64::from(i - rows == j) };
        qr(Mat::from_fn(rows + columns, columns, entry).as_ref()).0
    }

    fn solve(&self, forms: &[f64]) -> Solution {
        let design = self.design(forms, self.rows());
        let targets = MatRef::from_column_major_slice(&self.targets, self.rows(), 1);
        let weights = least_squares(design.as_ref(), targets, self.ridge_of(self.rows()));
        Solution { forms: forms.to_vec(), design, weights }
    }

    /// The best sum of ridges that have these forms.
    pub fn sum(&self, forms: &[f64]) -> RidgeSum {
        self.sum_of(&self.solve(forms))
    }

    fn sum_of(&self, Solution { forms, weights, .. }: &Solution) -> RidgeSum {
        let (constant, weights) =
            weights.col_as_slice(0).split_last().expect("there is a constant");
        let ridge = |(form, weights): (&[f64], &[f64])| {
            let (slopes, shift, weight) = match (self.profile, weights) {
                (_, &[cosine, sine]) => (form, (-sine).atan2(cosine), cosine.hypot(sine)),
                (Profile::Kernel(_), _) => (form, form.iter().sum(), weights[0]),
                _ => (&form[..form.len() - 1], form[form.len() - 1], weights[0]),
            };
            Ridge { slopes: slopes.to_vec(), shift, weight: weight * self.scale }
        };
        let pairs = forms.chunks(self.length()).zip(weights.chunks(weight_count(self.profile)));
        let constant = constant * self.height * self.scale;
        RidgeSum { ridges: pairs.map(ridge).collect(), constant }
    }

    /// Adds `count` of the forms in `pool`, each time the one that lowers the error most.
    pub fn choose(&self, forms: &mut Vec<f64>, pool: &[f64], count: usize) {
        let each = weight_count(self.profile);
        let rows = (4 * each * (forms.len() / self.length() + count)).max(4096).min(self.rows());
        let mut columns = self.columns(pool, rows);
        columns.extend(&self.targets[..rows]);
        // The pool and the targets, less what the forms so far explain of them.
        let basis = self.basis(&self.design(forms, rows));
        let rest =
            without(&basis, MatRef::from_column_major_slice(&columns, rows, columns.len() / rows));
        drop(columns);
        let gram = product(rest.transpose(), rest.as_ref());

        // Cholesky's factors of that Gram matrix, one chosen column at a time.
        let target = gram.ncols() - 1;
        let floors: Vec<f64> =
            (0..target).map(|j| PIVOT_FLOOR * gram[(j, j)] + self.ridge_of(rows).powi(2)).collect();
        let mut norms: Vec<f64> = (0..target).map(|j| gram[(j, j)]).collect();
        let mut overlaps = gram.col_as_slice(target).to_vec();
        let mut factors: Vec<Vec<f64>> = Vec::new();
        let mut unused: Vec<usize> = (0..target / each).collect();
        for _ in 0..count {
            let gain = |index: &usize| -> f64 {
                let columns = unused[*index] * each..(unused[*index] + 1) * each;
                columns.map(|j| overlaps[j].powi(2) / (norms[j].max(0.0) + floors[j])).sum()
            };
            let best = (0..unused.len()).max_by(|a, b| gain(a).total_cmp(&gain(b)));
            let chosen = unused.swap_remove(best.expect("the pool is larger than the count"));
            forms.extend(&pool[chosen * self.length()..][..self.length()]);
            for j in chosen * each..(chosen + 1) * each {
                let mut factor = gram.col_as_slice(j).to_vec();
                for earlier in &factors {
                    factor.iter_mut().zip(earlier).for_each(|(entry, e)| *entry -= earlier[j] * e);
                }
                let norm = (norms[j].max(0.0) + floors[j]).sqrt();
                factor.iter_mut().for_each(|entry| *entry /= norm);
                for (k, entry) in factor[..target].iter().enumerate() {
                    norms[k] -= entry * entry;
                    overlaps[k] -= entry * factor[target];
                }
                factors.push(factor);
            }
        }
    }

    /// Moves the forms downhill, a block at a time, and keeps those that do best on `held_out`.
    /// Returns the work done.
    pub fn polish(
        &self,
        forms: &mut Vec<f64>,
        held_out: FitPoints,
        watch: &mut Watch,
    ) -> Result<f64> {
        let count = forms.len() / self.length();
        let per_block = count.div_ceil(forms.len().div_ceil(BLOCK_PARAMETERS));
        let (moved, columns) =
            ((per_block * self.length()) as f64, (weight_count(self.profile) * count) as f64);
        // The Gram matrix, the projection, two factorings at half the speed, and the profile.
        let step_work = self.rows() as f64
            * (2.0 * moved * moved + (4.0 * moved + 12.0 * columns + 1000.0) * columns);
        let sweep_work = step_work * count.div_ceil(per_block) as f64;
        let affordable = POLISH_WORK / sweep_work;
        let sweeps = (affordable.max((FIRST_SWEEPS_WORK * affordable).min(FIRST_SWEEPS)) as usize)
            .min(MAX_SWEEPS);
        if sweeps == 0 || matches!(self.profile, Profile::Unit(Activation::Step)) {
            return Ok(step_work);
        }
        let error = |solution: &Solution| {
            let found = self.sum_of(solution).values(self.profile, held_out.points, self.threads);
            rms_error(&found, held_out.values)
        };
        let algebra =
            if forms.len() <= PRECISE_PARAMETERS { Algebra::Precise } else { Algebra::Gram };
        let mut block = BlockProblem { fitter: self, latest: self.solve(forms), ridges: 0..0 };
        let (mut least, mut damping, mut idle, mut work) = (error(&block.latest), None, 0, 0.0);
        for _ in 0..sweeps {
            for first in (0..count).step_by(per_block) {
                watch.tick()?;
                block.ridges = first..count.min(first + per_block);
                let options =
                    SolverOptions { algebra, accelerate: false, ..SolverOptions::default() };
                let start = block.latest.forms[block.numbers()].to_vec();
                let mut solver = Levenberg::new(&mut block, start, options);
                // At first, a step of length 1 must gain about the whole error.
                solver.options.damping = damping.unwrap_or(solver.squared_error());
                solver.step(&mut block);
                damping = Some(solver.options.damping);
                block.move_to(solver.parameters());
            }
            work += sweep_work;
            let reached = error(&block.latest);
            idle = if reached < STALL * least { 0 } else { idle + 1 };
            if reached < least {
                (least, *forms) = (reached, block.latest.forms.clone());
            }
            if idle == 5 {
                break;
            }
        }
        Ok(work)
    }
}

/// `columns`, padded with zeros to the height of `basis`, less their part in its span.
fn without(basis: &Mat<f64>, columns: MatRef<f64>) -> Mat<f64> {
    let parts = product(basis.subrows(0, columns.nrows()).transpose(), columns);
    let mut rest = product(basis.as_ref(), (-parts).as_ref());
    let mut top = rest.subrows_mut(0, columns.nrows());
    top += columns;
    rest
}

/// Forms, what their weights multiply, and the best weights.
struct Solution {
    forms: Vec<f64>,
    design: Mat<f64>,
    weights: Mat<f64>,
}

/// The error as a function of the forms of some `ridges`.
struct BlockProblem<'a> {
    fitter: &'a Fitter<'a>,
    /// The solver mostly asks about the point that it tried last.
    latest: Solution,
    ridges: Range<usize>,
}

impl BlockProblem<'_> {
    fn numbers(&self) -> Range<usize> {
        self.ridges.start * self.fitter.length()..self.ridges.end * self.fitter.length()
    }

    fn move_to(&mut self, parameters: &[f64]) {
        let numbers = self.numbers();
        if self.latest.forms[numbers.clone()] != *parameters {
            self.latest.forms[numbers].copy_from_slice(parameters);
            self.latest = self.fitter.solve(&self.latest.forms);
        }
    }
}

impl LeastSquares for BlockProblem<'_> {
    fn residuals(&mut self, parameters: &[f64]) -> Vec<f64> {
        self.move_to(parameters);
        let (Solution { design, weights, .. }, fitter) = (&self.latest, self.fitter);
        let ridge = fitter.ridge_of(fitter.rows());
        let found = product(design.as_ref(), weights.as_ref());
        let errors =
            found.col_as_slice(0).iter().zip(&fitter.targets).map(|(found, target)| found - target);
        errors.chain(weights.col_as_slice(0).iter().map(|weight| ridge * weight)).collect()
    }

    /// Kaufman's approximation: the derivative at fixed weights, less what the weights can undo.
    fn jacobian(&mut self, parameters: &[f64], _: Range<usize>) -> Mat<f64> {
        self.move_to(parameters);
        let (Solution { design, weights, .. }, fitter) = (&self.latest, self.fitter);
        let (rows, length) = (fitter.rows(), fitter.length());
        let fill = |index: usize, arguments: &[f64], room: &mut [f64]| {
            let j = self.ridges.start + index;
            let slopes: Vec<f64> = if fitter.profile.is_cosine() {
                let waves = design.col_as_slice(2 * j).iter().zip(design.col_as_slice(2 * j + 1));
                let (a, b) = (weights[(2 * j, 0)], weights[(2 * j + 1, 0)]);
                waves.map(|(cos, sin)| b * cos - a * sin).collect()
            } else {
                let slopes = fitter.profile.slopes(arguments);
                slopes.iter().map(|slope| weights[(j, 0)] * slope).collect()
            };
            for (axis, column) in room.chunks_mut(rows).enumerate() {
                let products = fitter.features.col_as_slice(axis).iter().zip(&slopes);
                column.iter_mut().zip(products).for_each(|(entry, (x, slope))| *entry = x * slope);
            }
        };
        let moves = fill_columns(&fitter.arguments(parameters, rows), length, fitter.threads, fill);
        without(
            &fitter.basis(design),
            MatRef::from_column_major_slice(&moves, rows, parameters.len()),
        )
    }

    fn constrain(&self, parameters: &mut [f64]) {
        parameters.iter_mut().for_each(|p| *p = p.clamp(-self.fitter.clip, self.fitter.clip));
    }
}
