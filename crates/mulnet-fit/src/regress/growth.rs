//! Adding units to a net and polishing its weights, within a budget of counted work.

use std::ops::Range;

use mulnet_linalg::{Cholesky, Mat, product};
use mulnet_runtime::base::{float::largest, random::Random};

use super::{Family, Net, Observations, Proposal, grown, ridge};
use crate::numerics::{
    levenberg::{Algebra, LeastSquares, Levenberg, SolverOptions},
    vectors::{dot, multiplied},
};

/// New units are chosen, and the decay is tuned, on this many rows at most.
const CHOICE_ROWS: usize = 2048;
/// A Jacobian with more entries than this, 64 MB, is never held whole.
const MAX_HELD: usize = 8 << 20;
/// The unlabelled corner and edge points at which a net must stay small.
const GUARDS: usize = 192;
/// There it may reach this many times the largest deviation of the values from their mean.
const GUARD_FACTOR: f64 = 4.0;
/// The best proposals get a few steps each, since a unit's first gain says little about its last.
const RIVALS: usize = 2;
const TRIAL_STEPS: usize = 4;
/// The decay is tuned again after this many steps.
const ROUND_STEPS: usize = 6;
const ROUNDS_PER_UNIT: usize = 5;
/// A round that lowers the squared error by less than this share ends the polishing.
const STALL: f64 = 0.04;
/// So do two steps in a row that each lower it by less than this share.
const CRAWL: f64 = 0.004;
/// Without some decay the scales of a gate's two factors are undetermined.
const MIN_DECAY: f64 = 1e-24;
/// An error below this share of the values is rounding.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// A new unit has far to go, so the damping starts again at the squared error over this.
const RESTART_DIVISOR: f64 = 100.0;
/// With less than this share of its trace added, rounding may leave a Gram matrix indefinite.
const MIN_SHIFT: f64 = 1e-14;
/// The decay of a unit that is tuned alone, on residuals of size 1.
const TUNING_DECAY: f64 = 0.1;

/// A net in the making. The rows should be in random order.
pub(crate) struct Growth {
    net: Net,
    /// Standardised.
    data: Observations,
    guards: Mat<f64>,
    options: SolverOptions,
    random: Random,
    squared_error: f64,
    work_left: f64,
}

impl Growth {
    /// Starts from the best affine function. `work` counts multiply-adds, of which a core does
    /// about 1e10 in a second.
    pub fn new(family: Family, data: Observations, work: f64, seed: u64) -> Self {
        let (offset, scale) = data.offset_and_scale();
        let net = Net { offset, scale, ..Net::empty(family, data.inputs()) };
        let mut growth = Self::resume(net, data, work, seed);
        growth.polish(2);
        growth
    }

    /// Goes on from `net`, with other rows.
    pub fn resume(net: Net, data: Observations, work: f64, seed: u64) -> Self {
        let data = data.standardised(net.offset, net.scale);
        let mut random = Random::new(seed, 0x6772_6f77);
        let guards = Mat::from_fn(GUARDS, net.inputs, |row, _| match random.between(-1.0, 1.0) {
            inside if row % 2 == 1 && random.below(3) == 0 => inside,
            side => side.signum(),
        });
        let residuals = data.residuals(&net.standardised(&net.weights, &data.points));
        let squared_error = dot(&residuals, &residuals);
        // The decay that suits weights of size 1.
        let decay = (squared_error / data.len() as f64).max(MIN_DECAY);
        let options = SolverOptions { decay, ..SolverOptions::default() };
        Self { net, data, guards, options, random, squared_error, work_left: work }
    }

    pub fn net(&self) -> &Net {
        &self.net
    }

    /// The weighted root mean square error at the rows, in the units of the values.
    pub fn error(&self) -> f64 {
        self.net.scale * (self.squared_error / self.data.len() as f64).sqrt()
    }

    /// Adds one unit and polishes. Returns false, with nothing changed, once the work is spent, the
    /// error is at rounding level, or there are as many weights as rows.
    pub fn grow(&mut self) -> bool {
        let is_exact = self.error() <= ROUNDING * (self.net.scale + self.net.offset.abs());
        if self.work_left <= 0.0 || is_exact || self.net.parameters() >= self.data.len() {
            return false;
        }
        let options =
            SolverOptions { damping: self.squared_error / RESTART_DIVISOR, ..self.options };
        let trials: Vec<_> = (self.best_proposals().into_iter())
            .map(|mut net| {
                let (squared_error, options) = self.descend(&mut net, options, TRIAL_STEPS);
                (squared_error, options, net)
            })
            .collect();
        let Some(best) = trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return false;
        };
        (self.squared_error, self.options, self.net) = best;
        self.polish(ROUNDS_PER_UNIT);
        true
    }

    /// Improves all weights for up to `rounds` rounds of a few steps, or until that stalls.
    pub fn polish(&mut self, rounds: usize) {
        for _ in 0..rounds {
            if self.work_left <= 0.0 {
                break;
            }
            self.tune_decay();
            let (before, mut net) = (self.squared_error, self.net.clone());
            (self.squared_error, self.options) = self.descend(&mut net, self.options, ROUND_STEPS);
            self.net = net;
            if self.squared_error > (1.0 - STALL) * before {
                break;
            }
        }
    }

    fn descend(
        &mut self,
        net: &mut Net,
        options: SolverOptions,
        steps: usize,
    ) -> (f64, SolverOptions) {
        let allowed = GUARD_FACTOR * largest(self.data.values.iter().map(|value| value.abs()));
        let guard = (&self.guards, allowed.max(peak(net, &net.weights, &self.guards)));
        let (squared_error, options, steps) = descend(net, &self.data, Some(guard), options, steps);
        self.work_left -= steps as f64 * step_work(self.data.len(), net.parameters());
        (squared_error, options)
    }

    /// The first rows, the Jacobian there, and the factors of JᵀJ + decay·I.
    fn linearise(&mut self) -> (Observations, Mat<f64>, Option<Cholesky>) {
        let head = self.data.head(CHOICE_ROWS.max(4 * self.net.parameters()));
        let jacobian =
            self.net.jacobian(&self.net.weights, &head.points, 0..head.len(), &head.weights);
        let mut gram = product(jacobian.transpose(), jacobian.as_ref());
        let shift = self.options.decay.max(MIN_SHIFT * jacobian.squared_norm_l2());
        (0..gram.nrows()).for_each(|index| gram[(index, index)] += shift);
        self.work_left -= step_work(head.len(), self.net.parameters());
        (head, jacobian, Cholesky::new(gram.as_ref()))
    }

    /// MacKay's rule: the decay that maximises the evidence is the variance of the noise over that
    /// of the weights, each counted over its own degrees of freedom.
    fn tune_decay(&mut self) {
        let count = self.net.parameters();
        let size = dot(&self.net.weights, &self.net.weights);
        let (_, _, Some(factors)) = self.linearise() else { return };
        let inverse = factors.solve(Mat::identity(count, count).as_ref());
        let trace: f64 = (0..count).map(|index| inverse[(index, index)]).sum();
        let determined = (count as f64 - self.options.decay * trace).max(1.0);
        let noise = self.squared_error / (self.data.len() as f64 - determined).max(1.0);
        // Standardised values need weights of about this size; less would feed on itself.
        self.options.decay = (noise * determined / size.max(1.0)).max(MIN_DECAY);
    }

    /// The proposals that gain most once the present weights have adjusted to them.
    fn best_proposals(&mut self) -> Vec<Net> {
        let (head, jacobian, Some(factors)) = self.linearise() else { return Vec::new() };
        let residuals = head.residuals(&self.net.standardised(&self.net.weights, &head.points));
        let proposals = match self.net.family {
            Family::Grown => grown::proposals(&self.net, &head, &residuals, &mut self.random),
            Family::Ridge => {
                self.work_left -= ridge::DRAWS as f64 * step_work(head.len(), 2);
                ridge::proposals(&self.net, &head, &residuals, &mut self.random, tune)
            }
        };
        let rate = |Proposal { net, column }| {
            let column = multiplied(&column, &head.weights);
            let column = Mat::from_fn(column.len(), 1, |row, _| column[row]);
            let absorbed = factors.solve(product(jacobian.transpose(), column.as_ref()).as_ref());
            let novel = &column - product(jacobian.as_ref(), absorbed.as_ref());
            let (novel, column) = (novel.col_as_slice(0), column.col_as_slice(0));
            let gain = dot(novel, &residuals).powi(2) / (dot(novel, column) + self.options.decay);
            gain.is_finite().then_some((gain, net))
        };
        let mut rated: Vec<_> = proposals.into_iter().filter_map(rate).collect();
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Among many units, one poor choice matters less than the work of a trial.
        let rivals = if self.net.parameters() < 100 { RIVALS } else { 1 };
        rated.into_iter().take(rivals).map(|(_, net)| net).collect()
    }
}

/// The Gram matrix and its factors, and the passes over the rows, which run further from the peak.
fn step_work(rows: usize, parameters: usize) -> f64 {
    let (rows, parameters) = (rows as f64, parameters as f64);
    parameters * ((rows + parameters) * parameters + 100.0 * (rows + GUARDS as f64))
}

fn peak(net: &Net, weights: &[f64], points: &Mat<f64>) -> f64 {
    largest(net.standardised(weights, points).into_iter().map(f64::abs))
}

/// A few unguarded steps on standardised rows.
fn tune(net: &mut Net, data: &Observations, steps: usize) {
    let options =
        SolverOptions { accelerate: false, decay: TUNING_DECAY, ..SolverOptions::default() };
    descend(net, data, None, options, steps);
}

/// Takes up to `steps` steps, and returns the squared error, the options to go on with and the steps.
fn descend(
    net: &mut Net,
    data: &Observations,
    guard: Option<(&Mat<f64>, f64)>,
    options: SolverOptions,
    steps: usize,
) -> (f64, SolverOptions, usize) {
    let is_huge = data.len() * net.parameters() > MAX_HELD;
    let algebra = if is_huge { Algebra::Streamed(4096) } else { Algebra::Gram };
    let mut problem = Misfit { net, data, guard };
    let mut solver =
        Levenberg::new(&mut problem, net.weights.clone(), SolverOptions { algebra, ..options });
    let (mut taken, mut crawls) = (0, 0);
    while taken < steps && crawls < 2 {
        let before = solver.squared_error();
        taken += 1;
        if !solver.step(&mut problem) {
            break;
        }
        crawls = if solver.squared_error() > (1.0 - CRAWL) * before { crawls + 1 } else { 0 };
    }
    net.weights = solver.parameters().to_vec();
    (solver.squared_error(), solver.options, taken)
}

struct Misfit<'a> {
    net: &'a Net,
    data: &'a Observations,
    /// Points without values, and the most that the net may reach there.
    guard: Option<(&'a Mat<f64>, f64)>,
}

impl LeastSquares for Misfit<'_> {
    fn residuals(&mut self, weights: &[f64]) -> Vec<f64> {
        let shortfall = self.data.residuals(&self.net.standardised(weights, &self.data.points));
        shortfall.into_iter().map(|residual| -residual).collect()
    }

    fn jacobian(&mut self, weights: &[f64], rows: Range<usize>) -> Mat<f64> {
        self.net.jacobian(weights, &self.data.points, rows, &self.data.weights)
    }

    fn constrain(&self, weights: &mut [f64]) {
        if self.net.family == Family::Ridge {
            ridge::constrain(weights, self.net.inputs);
        }
    }

    fn permits(&mut self, weights: &[f64]) -> bool {
        self.guard.is_none_or(|(points, limit)| peak(self.net, weights, points) <= limit)
    }
}
