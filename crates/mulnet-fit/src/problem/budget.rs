//! What a fit may spend.

use std::time::{Duration, Instant};

use mulnet_runtime::{
    base::error::{Error, Result},
    model::report::counted,
    network::MAX_PIECE_INPUTS,
};

use super::{
    course::Course,
    options::{Method, Options},
};

const DEFAULT_MAX_CALLS: usize = 1_000_000;
/// A formula gets as many calls as take about five seconds, within these bounds.
const FORMULA_WORK: usize = 5_000_000_000;
const FORMULA_CALLS: [usize; 2] = [20_000, 3_000_000];
/// Points are stored, so with many inputs the default budget holds this many coordinates: 160 MB.
const MAX_COORDINATES: usize = 20_000_000;
/// About twelve seconds for a default budget of calls.
const MANY_WORK: f64 = 12e9;
const DEFAULT_CHECKS: usize = 1000;
/// For a formula, by the number of inputs. With more, a search finds what random points cannot.
const FORMULA_CHECKS: [usize; 3] = [50_000, 100_000, 100_000];
const FORMULA_CHECKS_OF_MANY: usize = 20_000;
const MAX_CHECKS: usize = 10_000_000;
/// Every vertex is checked if there are at most this many for each random point: up to ten inputs with
/// 256 checks.
pub(crate) const VERTICES_PER_CHECK: usize = 4;
/// So many regions together get the random checks of a box, though none gets fewer than the second
/// number. The whole model then gets them all again.
const REGIONS_PER_CHECKS: usize = 4;
const LEAST_CHECKS: usize = 64;
/// The share of a time limit that learning may take. The rest is for the checks.
const LEARNING_TIME: f64 = 0.8;

/// What is known of the function before it is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FunctionKind {
    /// With the nanoseconds of a call, as counted.
    Formula {
        cost: usize,
        outputs: usize,
    },
    Batches,
    /// Each batch is a round trip to the user.
    Asking,
}

#[derive(Clone)]
pub(crate) struct Budget {
    pub calls: usize,
    pub has_default_calls: bool,
    pub checks: usize,
    pub has_default_checks: bool,
    /// The calls that learning must leave.
    pub kept_back: usize,
    /// What it must leave however many checks there have been.
    pub for_checks: usize,
    /// For a learner of many inputs, in nanoseconds as counted.
    pub work: f64,
    /// Whether the function may be sampled on full grids.
    pub has_grid: bool,
    /// Whether calls are cheap and plentiful enough for a dense search.
    pub is_cheap: bool,
    /// When learning ends, and when checking does.
    pub deadlines: [Option<Instant>; 2],
}

impl Budget {
    pub(super) fn new(options: &Options, function: FunctionKind, course: Course) -> Result<Self> {
        let inputs = options.domain.dimension();
        let wants_grid =
            options.method.map_or(inputs <= MAX_PIECE_INPUTS, |method| method == Method::Chebyshev);
        let stored = DEFAULT_MAX_CALLS.min(MAX_COORDINATES / inputs);
        let (default_calls, default_checks) = match function {
            FunctionKind::Formula { cost, outputs } => {
                // Every output is stored, so more of them leave room for fewer calls.
                let [least, most] = FORMULA_CALLS;
                let calls = (FORMULA_WORK / cost).min(3 * most / outputs).clamp(least, most);
                let of_many = FORMULA_CHECKS_OF_MANY.min(stored / 20);
                (calls, if wants_grid { FORMULA_CHECKS[inputs - 1] } else { of_many })
            }
            _ => (stored, DEFAULT_CHECKS),
        };
        let calls = options
            .max_calls
            .or(options.budget)
            .unwrap_or(default_calls + options.checks.unwrap_or(0).min(MAX_CHECKS));
        let checks = options.checks.unwrap_or(default_checks.min(calls / 5).max(1));
        if !(1..=MAX_CHECKS).contains(&checks) {
            let message = format!("checks must be from 1 to {MAX_CHECKS}, not {checks}");
            return Err(Error::argument(message));
        }
        let reserve = checks + calls / 8;
        let has_grid = wants_grid && calls >= reserve + 3usize.pow(inputs as u32);
        let needs_grid = wants_grid && (options.method.is_some() || options.prove);
        if course == Course::Tolerance && (calls < reserve + 2 || needs_grid && !has_grid) {
            let checks = counted(checks, "check");
            let message = format!("max-calls is {calls}, too few for a first grid and {checks}");
            return Err(Error::argument(message));
        }
        // A large budget leaves room for them anyway, and a small one has better uses.
        let vertices = 1usize.checked_shl(inputs as u32).filter(|&count| {
            !has_grid
                && count <= (VERTICES_PER_CHECK * checks).min(calls.saturating_sub(reserve + 1) / 4)
        });
        let for_checks = reserve.max(checks + 2 * vertices.unwrap_or(0));
        // The rest of a formula's budget is for searching, which stores nothing.
        let unstored = calls.saturating_sub(stored);
        let is_formula = matches!(function, FunctionKind::Formula { .. });
        Ok(Self {
            calls,
            checks,
            has_default_calls: options.max_calls.or(options.budget).is_none(),
            has_default_checks: options.checks.is_none(),
            kept_back: match has_grid || options.max_calls.is_some() {
                true => for_checks,
                false => for_checks.max(unstored),
            },
            for_checks,
            work: MANY_WORK * (calls as f64 / default_calls as f64).max(1.0),
            has_grid,
            is_cheap: is_formula && checks >= if has_grid { 10 } else { 3 } * DEFAULT_CHECKS,
            deadlines: options.max_seconds.map_or(Ok([None; 2]), deadlines)?,
        })
    }

    /// The same with fewer `calls`.
    pub fn with_calls(&self, calls: usize) -> Self {
        let checks = self.checks.min(calls / 5).max(1);
        let for_checks = (checks + calls / 8).min(calls);
        Self { calls, checks, kept_back: for_checks, for_checks, ..self.clone() }
    }

    /// That of one region, which may make so many `calls`.
    pub fn of_a_region(&self, calls: usize) -> Self {
        let checks = (self.checks / REGIONS_PER_CHECKS).max(self.checks.min(LEAST_CHECKS));
        Self { checks, ..self.clone() }.with_calls(calls)
    }
}

fn deadlines(seconds: f64) -> Result<[Option<Instant>; 2]> {
    if seconds.is_nan() || seconds <= 0.0 {
        return Err(Error::argument(format!("max-seconds must be positive, not {seconds}")));
    }
    let after =
        |share| Instant::now().checked_add(Duration::try_from_secs_f64(share * seconds).ok()?);
    Ok([LEARNING_TIME, 1.0].map(after))
}
