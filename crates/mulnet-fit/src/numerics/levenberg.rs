//! The Levenberg-Marquardt method for nonlinear least squares, with geodesic acceleration.
//!
//! It minimises ‖r(θ)‖² + decay·‖θ‖². The caller drives it one [`Levenberg::step`] at a time, and so
//! decides when to stop, reports progress and may change the decay on the way.

use std::{cell::OnceCell, ops::Range};

use mulnet_linalg::{Cholesky, Mat, MatRef, Svd, product};

/// A sum of squares to minimise.
pub trait LeastSquares {
    /// The residuals r(θ), always equally many. A step to where they are not finite is rejected.
    fn residuals(&mut self, parameters: &[f64]) -> Vec<f64>;

    /// These rows of ∂r/∂θ. Only [`Algebra::Streamed`] asks for fewer than all.
    fn jacobian(&mut self, parameters: &[f64], rows: Range<usize>) -> Mat<f64>;

    /// Moves the end of a step into the feasible set, as by clipping it to a box.
    fn constrain(&self, _parameters: &mut [f64]) {}

    /// May veto a step that lowers the cost. A shorter one is then tried.
    fn permits(&mut self, _parameters: &[f64]) -> bool {
        true
    }
}

/// How the damped linear problem of each step is solved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algebra {
    /// Through the smaller of JᵀJ and JJᵀ. That squares the condition number, so directions weaker
    /// than about 1e-7 of the strongest make slow progress.
    Gram,
    /// As `Gram` while the damping hides that loss, then by SVD. It reaches rounding level.
    Precise,
    /// Through JᵀJ, summed from this many rows at a time, so that a tall Jacobian is never held whole.
    Streamed(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct SolverOptions {
    pub algebra: Algebra,
    /// Bends each step along the valley of the cost, for one more evaluation of the residuals.
    pub accelerate: bool,
    /// The weight of ‖θ‖² in the cost.
    pub decay: f64,
    /// The first damping, which is added to the squares of the Jacobian's singular values.
    pub damping: f64,
}

impl Default for SolverOptions {
    fn default() -> Self {
        Self { algebra: Algebra::Precise, accelerate: true, decay: 0.0, damping: 1.0 }
    }
}

/// Damping falls faster than it rises, since a failed trial costs far less than a new Jacobian.
const EASING: f64 = 5.0;
const STIFFENING: f64 = 3.0;
/// The share of a step at which the residuals are probed for their second derivative.
const PROBE: f64 = 0.1;
/// With an acceleration above this share of the step, the expansion behind it cannot be trusted.
const MAX_BEND: f64 = 0.75;
/// With a shift of this share of its trace, a Gram matrix still gives five digits of a step.
const GRAM_ACCURATE: f64 = 1e-11;
/// Below this share of its trace, the shift is lost in the rounding of a Gram matrix.
const GRAM_FLOOR: f64 = 4.0 * f64::EPSILON;
/// Enough to raise the damping from its floor until steps vanish in rounding: 3^110 is 3e52.
const MAX_TRIALS: usize = 110;

/// A minimisation in progress. It always holds the best parameters so far.
pub struct Levenberg {
    /// `damping` is the current one. Any of these may be changed between steps.
    pub options: SolverOptions,
    parameters: Vec<f64>,
    residuals: Vec<f64>,
}

impl Levenberg {
    pub fn new(problem: &mut impl LeastSquares, start: Vec<f64>, options: SolverOptions) -> Self {
        Self { options, residuals: problem.residuals(&start), parameters: start }
    }

    pub fn parameters(&self) -> &[f64] {
        &self.parameters
    }

    /// ‖r‖², without the decay.
    pub fn squared_error(&self) -> f64 {
        squared_norm(&self.residuals)
    }

    /// Takes one step that lowers the cost. If there is none, it changes nothing and returns false.
    pub fn step(&mut self, problem: &mut impl LeastSquares) -> bool {
        let SolverOptions { algebra, decay, .. } = self.options;
        let cost = self.squared_error() + decay * squared_norm(&self.parameters);
        if !cost.is_finite() || cost == 0.0 {
            return false;
        }
        let linear = Linearisation::new(problem, &self.parameters, &self.residuals, algebra);
        if !linear.trace.is_finite() {
            return false;
        }
        let floor = if algebra == Algebra::Precise { f64::EPSILON.powi(2) } else { GRAM_FLOOR };
        let mut damping = self.options.damping.max(floor * linear.trace).max(f64::MIN_POSITIVE);
        for _ in 0..MAX_TRIALS {
            if let Some(mut trial) = self.propose(problem, &linear, damping) {
                problem.constrain(&mut trial);
                if trial == self.parameters {
                    break;
                }
                let residuals = problem.residuals(&trial);
                if squared_norm(&residuals) + decay * squared_norm(&trial) < cost
                    && problem.permits(&trial)
                {
                    (self.parameters, self.residuals) = (trial, residuals);
                    self.options.damping = damping / EASING;
                    return true;
                }
            }
            damping *= STIFFENING;
        }
        false
    }

    /// The end of the step with this damping, unless it cannot be trusted.
    fn propose(
        &self,
        problem: &mut impl LeastSquares,
        linear: &Linearisation,
        damping: f64,
    ) -> Option<Vec<f64>> {
        let SolverOptions { accelerate, decay, .. } = self.options;
        let system = linear.shifted(damping + decay)?;
        // Writing the step as u − shrink·θ turns the problem with decay into one without, for u.
        let shrink = decay / (damping + decay);
        let pull = scaled(-shrink, &self.parameters);
        let velocity = added(&pull, -1.0, &system.solve(&linear.residuals, &pull));
        let end = added(&self.parameters, 1.0, &velocity);
        if !accelerate || end == self.parameters {
            return Some(end);
        }
        // The second derivative along v is (2/h)·((r(θ + h·v) − r(θ))/h − J·v).
        let probed = problem.residuals(&added(&self.parameters, PROBE, &velocity));
        let slope = scaled(-1.0 / PROBE, &added(&probed, -1.0, &self.residuals));
        let slope = linear.reduce(problem, &self.parameters, slope);
        let acceleration = scaled(2.0 / PROBE, &system.solve(&slope, &velocity));
        (squared_norm(&acceleration) <= MAX_BEND * MAX_BEND * squared_norm(&velocity))
            .then(|| added(&end, 0.5, &acceleration))
    }
}

/// The Jacobian J at one point, in the form that the solves need.
struct Linearisation {
    algebra: Algebra,
    /// Absent when it is streamed.
    jacobian: Option<Mat<f64>>,
    /// JJᵀ for a wide Jacobian that is held, otherwise JᵀJ.
    gram: OnceCell<Mat<f64>>,
    svd: OnceCell<Option<Svd>>,
    /// The sum of the squares of J's entries.
    trace: f64,
    /// The residuals, as [`Self::reduce`] leaves them.
    residuals: Vec<f64>,
}

impl Linearisation {
    fn new(
        problem: &mut impl LeastSquares,
        at: &[f64],
        residuals: &[f64],
        algebra: Algebra,
    ) -> Self {
        let (gram, svd) = (OnceCell::new(), OnceCell::new());
        let Algebra::Streamed(block) = algebra else {
            let jacobian = problem.jacobian(at, 0..residuals.len());
            let (trace, residuals) = (jacobian.squared_norm_l2(), residuals.to_vec());
            return Self { algebra, jacobian: Some(jacobian), gram, svd, trace, residuals };
        };
        let (mut sum, mut gradient) = (Mat::zeros(at.len(), at.len()), vec![0.0; at.len()]);
        for rows in blocks(residuals.len(), block) {
            let part = problem.jacobian(at, rows.clone());
            sum += product(part.transpose(), part.as_ref());
            gradient = added(&gradient, 1.0, &times(part.transpose(), &residuals[rows]));
        }
        let trace = (0..at.len()).map(|index| sum[(index, index)]).sum();
        Self { algebra, jacobian: None, gram: sum.into(), svd, trace, residuals: gradient }
    }

    /// A vector b of the residuals' length as the solves take it: Jᵀb if J is streamed, otherwise b.
    fn reduce(&self, problem: &mut impl LeastSquares, at: &[f64], vector: Vec<f64>) -> Vec<f64> {
        let Algebra::Streamed(block) = self.algebra else { return vector };
        blocks(vector.len(), block).fold(vec![0.0; at.len()], |sum, rows| {
            let part = problem.jacobian(at, rows.clone());
            added(&sum, 1.0, &times(part.transpose(), &vector[rows]))
        })
    }

    fn gram(&self) -> &Mat<f64> {
        self.gram.get_or_init(|| {
            let j = self.jacobian.as_ref().expect("a streamed Jacobian has its Gram matrix");
            let tall = if is_wide(j) { j.transpose() } else { j.as_ref() };
            product(tall.transpose(), tall)
        })
    }

    /// The factors of JᵀJ + shift·I, unless rounding has spoilt them.
    fn shifted(&self, shift: f64) -> Option<System<'_>> {
        let needs_svd = self.algebra == Algebra::Precise && shift < GRAM_ACCURATE * self.trace;
        // Once there is an SVD, it serves any shift for free.
        let factors = match &self.jacobian {
            Some(jacobian) if needs_svd || matches!(self.svd.get(), Some(Some(_))) => {
                Factors::Svd(self.svd.get_or_init(|| Svd::new(jacobian.as_ref())).as_ref()?)
            }
            _ => {
                let mut matrix = self.gram().clone();
                (0..matrix.nrows()).for_each(|index| matrix[(index, index)] += shift);
                Factors::Gram(Cholesky::new(matrix.as_ref())?)
            }
        };
        Some(System { linear: self, shift, factors })
    }
}

enum Factors<'a> {
    Gram(Cholesky),
    Svd(&'a Svd),
}

/// The linear problem for one damping.
struct System<'a> {
    linear: &'a Linearisation,
    shift: f64,
    factors: Factors<'a>,
}

impl System<'_> {
    /// (JᵀJ + shift·I)⁻¹·Jᵀ·(b + J·offset), given b in its reduced form.
    fn solve(&self, reduced: &[f64], offset: &[f64]) -> Vec<f64> {
        let jacobian = self.linear.jacobian.as_ref();
        let matrix = jacobian.unwrap_or_else(|| self.linear.gram());
        let right = added(reduced, 1.0, &times(matrix.as_ref(), offset));
        let inverse = |factor: &Cholesky, b: &[f64]| entries(&factor.solve(as_column(b)));
        match (&self.factors, jacobian) {
            (Factors::Svd(svd), _) => {
                let mut rotated = times(svd.u.transpose(), &right);
                for (entry, value) in rotated.iter_mut().zip(&svd.values) {
                    *entry *= value / (value * value + self.shift);
                }
                times(svd.v.as_ref(), &rotated)
            }
            (Factors::Gram(factor), None) => inverse(factor, &right),
            (Factors::Gram(factor), Some(j)) if is_wide(j) => {
                times(j.transpose(), &inverse(factor, &right))
            }
            (Factors::Gram(factor), Some(j)) => inverse(factor, &times(j.transpose(), &right)),
        }
    }
}

fn is_wide(matrix: &Mat<f64>) -> bool {
    matrix.nrows() < matrix.ncols()
}

fn blocks(count: usize, block: usize) -> impl Iterator<Item = Range<usize>> {
    let block = block.max(1);
    (0..count).step_by(block).map(move |first| first..count.min(first.saturating_add(block)))
}

fn as_column(vector: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(vector, vector.len(), 1)
}

fn entries(column: &Mat<f64>) -> Vec<f64> {
    column.col_as_slice(0).to_vec()
}

fn times(matrix: MatRef<f64>, vector: &[f64]) -> Vec<f64> {
    entries(&product(matrix, as_column(vector)))
}

fn scaled(factor: f64, vector: &[f64]) -> Vec<f64> {
    vector.iter().map(|entry| factor * entry).collect()
}

/// base + factor·other
fn added(base: &[f64], factor: f64, other: &[f64]) -> Vec<f64> {
    base.iter().zip(other).map(|(base, other)| base + factor * other).collect()
}

fn squared_norm(vector: &[f64]) -> f64 {
    vector.iter().map(|entry| entry * entry).sum()
}

#[cfg(test)]
mod tests {
    use mulnet_linalg::least_squares;
    use mulnet_runtime::base::random::Random;

    use super::*;

    const ALGEBRAS: [Algebra; 3] = [Algebra::Gram, Algebra::Precise, Algebra::Streamed(3)];

    /// The parameters at the end, and the steps taken.
    fn minimise(
        problem: &mut impl LeastSquares,
        start: &[f64],
        options: SolverOptions,
    ) -> (Vec<f64>, usize) {
        let mut solver = Levenberg::new(problem, start.to_vec(), options);
        let steps = (0..2000).take_while(|_| solver.step(problem)).count();
        (solver.parameters, steps)
    }

    fn distance(a: &[f64], b: &[f64]) -> f64 {
        squared_norm(&added(a, -1.0, b)).sqrt()
    }

    /// Rosenbrock's curved valley, made narrower, whose floor ends at (1, 1).
    struct Valley {
        clip_at: f64,
        veto_above: f64,
    }

    const OPEN: Valley = Valley { clip_at: f64::INFINITY, veto_above: f64::INFINITY };

    impl LeastSquares for Valley {
        fn residuals(&mut self, p: &[f64]) -> Vec<f64> {
            vec![100.0 * (p[1] - p[0] * p[0]), 1.0 - p[0]]
        }

        fn jacobian(&mut self, p: &[f64], rows: Range<usize>) -> Mat<f64> {
            let whole = [[-200.0 * p[0], 100.0], [-1.0, 0.0]];
            Mat::from_fn(rows.len(), 2, |i, j| whole[rows.start + i][j])
        }

        fn constrain(&self, p: &mut [f64]) {
            p[0] = p[0].min(self.clip_at);
        }

        fn permits(&mut self, p: &[f64]) -> bool {
            p[0] <= self.veto_above
        }
    }

    struct Linear(Mat<f64>, Vec<f64>);

    impl LeastSquares for Linear {
        fn residuals(&mut self, p: &[f64]) -> Vec<f64> {
            added(&times(self.0.as_ref(), p), -1.0, &self.1)
        }

        fn jacobian(&mut self, _: &[f64], rows: Range<usize>) -> Mat<f64> {
            self.0.subrows(rows.start, rows.len()).to_owned()
        }
    }

    #[test]
    fn acceleration_shortens_the_way_along_a_curved_valley() {
        for algebra in ALGEBRAS {
            let [plain, bent] = [false, true].map(|accelerate| {
                let options = SolverOptions { algebra, accelerate, ..SolverOptions::default() };
                let (end, steps) = minimise(&mut { OPEN }, &[-1.2, 1.0], options);
                assert!(distance(&end, &[1.0, 1.0]) < 1e-12, "{algebra:?}: {end:?}");
                steps
            });
            assert!(2 * bent < plain, "{algebra:?}: {bent} steps against {plain}");
        }
    }

    #[test]
    fn clipping_and_vetoes_hold_the_parameters_back() {
        for mut valley in [Valley { clip_at: 0.5, ..OPEN }, Valley { veto_above: 0.5, ..OPEN }] {
            let (end, _) = minimise(&mut valley, &[-1.2, 1.0], SolverOptions::default());
            assert!(end[0] <= 0.5 && distance(&end, &[0.5, 0.25]) < 1e-2, "{end:?}");
        }
    }

    #[test]
    fn decay_gives_the_ridge_solution_of_tall_and_wide_problems() {
        let mut random = Random::new(0, 0);
        for (rows, columns) in [(20, 6), (6, 20)] {
            let a = Mat::from_fn(rows, columns, |_, _| random.between(-1.0, 1.0));
            let b: Vec<f64> = (0..rows).map(|_| random.uniform()).collect();
            let ridge = entries(&least_squares(a.as_ref(), as_column(&b), 0.5));
            for algebra in ALGEBRAS {
                let options = SolverOptions { algebra, decay: 0.25, ..SolverOptions::default() };
                let mut problem = Linear(a.clone(), b.clone());
                let (end, _) = minimise(&mut problem, &vec![1.0; columns], options);
                assert!(distance(&end, &ridge) < 1e-7, "{algebra:?}, {rows} by {columns}");
            }
        }
    }

    #[test]
    fn the_precise_algebra_reaches_rounding_level_when_ill_conditioned() {
        let x = |i: usize| i as f64 / 39.0;
        let powers = Mat::from_fn(40, 16, |i, j| x(i).powi(j as i32));
        let mut problem = Linear(powers, (0..40).map(|i| (5.0 * x(i)).cos()).collect());
        let options = SolverOptions { accelerate: false, ..SolverOptions::default() };
        let (end, steps) = minimise(&mut problem, &[0.0; 16], options);
        assert!(squared_norm(&problem.residuals(&end)) < 1e-22 && steps < 100);
    }

    #[test]
    fn a_start_that_is_not_finite_takes_no_step() {
        assert_eq!(minimise(&mut { OPEN }, &[1e200, 0.0], SolverOptions::default()).1, 0);
    }
}
