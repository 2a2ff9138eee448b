//! What a fit may spend, and which way it takes.

use std::time::{Duration, Instant};

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::error::{Error, Result},
    model::report::counted,
    network::MAX_PIECE_INPUTS,
};

use super::{Method, Options};
use crate::{source::Function, verify::VERTICES_PER_CHECK};

const DEFAULT_MAX_CALLS: usize = 1_000_000;
/// A formula gets this many calls, or as many as take about five seconds if that is fewer.
const FORMULA_MAX_CALLS: usize = 3_000_000;
const FORMULA_WORK: usize = 5_000_000_000;
/// Points are stored, so with many inputs the default budget holds this many coordinates: 160 MB.
const MAX_COORDINATES: usize = 20_000_000;
const MAX_INPUTS: usize = 256;
/// About twelve seconds for a default budget of calls.
const MANY_WORK: f64 = 12e9;
const DEFAULT_CHECKS: usize = 1000;
/// For a formula, by the number of inputs. With more, a search finds what random points cannot.
const FORMULA_CHECKS: [usize; 3] = [50_000, 100_000, 100_000];
const FORMULA_CHECKS_OF_MANY: usize = 20_000;
const MAX_CHECKS: usize = 10_000_000;

pub(super) struct Budget {
    pub calls: usize,
    pub checks: usize,
    /// The calls that learning must leave.
    pub kept_back: usize,
    /// What it must leave however many checks there have been.
    pub for_checks: usize,
    /// For a learner of many inputs, in nanoseconds as counted.
    pub work: f64,
    pub is_many: bool,
    /// Whether three inputs are first tried as a tensor train.
    pub tries_train: bool,
    /// Whether calls are cheap and plentiful enough for a dense search.
    pub is_lavish: bool,
    /// When learning ends, and when checking does.
    pub deadlines: [Option<Instant>; 2],
}

impl Budget {
    pub fn new(options: &Options, function: &Function) -> Result<Self> {
        let inputs = options.domain.dimension();
        if inputs > MAX_INPUTS {
            return Err(Error::argument(format!(
                "a fit takes up to {MAX_INPUTS} inputs, not {inputs}"
            )));
        }
        let is_many =
            options.method.map_or(inputs > MAX_PIECE_INPUTS, |method| method != Method::Chebyshev);
        if inputs > MAX_PIECE_INPUTS && !is_many {
            return Err(Error::argument(format!(
                "the method `chebyshev` takes one to three inputs, not {inputs}; leave the method to be chosen"
            )));
        }
        if options.max_levels.is_some()
            && matches!(options.method, Some(Method::Ridge | Method::Grown))
        {
            return Err(Error::argument(
                "max-levels cannot be kept to by the methods `ridge` and `grown`; leave the method to be chosen",
            ));
        }
        let stored = DEFAULT_MAX_CALLS.min(MAX_COORDINATES / inputs);
        let (default_calls, default_checks) = match function {
            // Every output is stored, so more of them leave room for fewer calls.
            Function::Formula(formula) => {
                let affordable =
                    (FORMULA_WORK / formula.cost()).min(3 * FORMULA_MAX_CALLS / formula.outputs());
                let checks = if is_many {
                    FORMULA_CHECKS_OF_MANY.min(stored / 20)
                } else {
                    FORMULA_CHECKS[inputs - 1]
                };
                (FORMULA_MAX_CALLS.min(affordable.max(20_000)), checks)
            }
            _ => (stored, DEFAULT_CHECKS),
        };
        let calls = options
            .max_calls
            .unwrap_or(default_calls + options.checks.unwrap_or(0).min(MAX_CHECKS));
        let checks = options.checks.unwrap_or(default_checks.min(calls / 5).max(1));
        if !(1..=MAX_CHECKS).contains(&checks) {
            return Err(Error::argument(format!(
                "checks must be from 1 to {MAX_CHECKS}, not {checks}"
            )));
        }
        let least = reserve(calls, checks) + if is_many { 4 } else { 3usize.pow(inputs as u32) };
        if calls < least {
            let checks = counted(checks, "check");
            return Err(Error::argument(format!(
                "max-calls is {calls}, too few for a first grid and {checks}"
            )));
        }
        let mut deadlines = [None; 2];
        if let Some(seconds) = options.max_seconds {
            if seconds.is_nan() || seconds <= 0.0 {
                return Err(Error::argument(format!(
                    "max-seconds must be positive, not {seconds}"
                )));
            }
            let after = |share: f64| {
                Instant::now().checked_add(Duration::try_from_secs_f64(share * seconds).ok()?)
            };
            deadlines = [after(0.8), after(1.0)];
        }
        let is_formula = matches!(function, Function::Formula(_));
        let is_lavish = is_formula && checks >= if is_many { 3 } else { 10 } * DEFAULT_CHECKS;
        // A large budget leaves room for them anyway, and a small one has better uses.
        let vertices = 1usize.checked_shl(inputs as u32).filter(|&count| {
            is_many && count <= (VERTICES_PER_CHECK * checks).min((calls - least) / 4)
        });
        let for_checks = reserve(calls, checks).max(checks + 2 * vertices.unwrap_or(0));
        let mut kept_back = for_checks;
        if is_many && options.max_calls.is_none() {
            // The rest of a formula's budget is for searching, which stores nothing.
            kept_back = kept_back.max(calls.saturating_sub(stored));
        }
        // A formula's calls are free, and each of a train's many small batches would be a round of asking.
        let tries_train = inputs == 3
            && options.method.is_none()
            && options.measure != Measure::Relative
            && matches!(function, Function::Batches(_));
        let work = MANY_WORK * (calls as f64 / default_calls as f64).max(1.0);
        Ok(Self {
            calls,
            checks,
            kept_back,
            for_checks,
            work,
            is_many,
            tries_train,
            is_lavish,
            deadlines,
        })
    }
}

/// The calls that learning must leave for the checks.
fn reserve(calls: usize, checks: usize) -> usize {
    checks + calls / 8
}
