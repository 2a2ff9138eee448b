//! From a network and its formula to a proof, or to the reason why there is none.

use mulnet_runtime::{
    accuracy::{
        precision::Precision,
        tolerance::{Measure, Tolerance, in_units},
    },
    base::{
        error::{Error, ErrorKind, Result},
        float::largest,
        progress::Watch,
    },
    geometry::domain::Domain,
    model::report::{OutputReport, shown},
    network::{MAX_PIECE_INPUTS, Network},
};

use super::{
    claim::{Claim, only},
    computed::Computation,
    exact,
    interval::Interval,
    peaks,
    search::{Allowance, OutputBounds, Search},
};
use crate::formula::Formula;

/// What a network is to be proved against.
pub(crate) struct Promise<'a> {
    formula: Formula,
    domain: &'a Domain,
    tolerance: Tolerance,
    precision: Precision,
}

pub(crate) enum Verdict {
    Proved,
    /// The error is surely above the tolerance somewhere. The message says where.
    Wrong(String),
    /// Rounding, or the slack of the proof's own arithmetic, may take it there.
    TooClose(Error),
    /// The formula has no bound somewhere, or a budget ran out.
    Stuck(Error),
}

pub(crate) struct Ruling {
    pub verdict: Verdict,
    /// Points where the tolerance could not be shown, row by row.
    pub suspects: Vec<f64>,
    /// For each output, a value that |f| reaches.
    pub peaks: Vec<f64>,
}

impl<'a> Promise<'a> {
    /// Refuses what no proof covers.
    pub fn new(
        formula: Option<&str>,
        domain: &'a Domain,
        tolerance: Tolerance,
        precision: Precision,
    ) -> Result<Self> {
        let formula = formula.ok_or_else(|| {
            Error::argument("a proof needs a formula; any other function can only be sampled")
        })?;
        let (inputs, measure) = (domain.dimension(), tolerance.measure);
        if inputs > MAX_PIECE_INPUTS {
            return Err(Error::argument(format!(
                "a proof takes one to three inputs, not {inputs}"
            )));
        }
        if measure.is_mean() {
            return Err(Error::argument(format!(
                "a proof takes the measure `scaled`, `absolute` or `relative`, not `{measure}`"
            )));
        }
        domain.refuse_unless("a proof", |input| !input.is_whole() && !input.is_infinite())?;
        let formula = Formula::parse(formula, domain.names())?;
        exact::check(&formula)?;
        Ok(Self { formula, domain, tolerance, precision })
    }

    /// Tries for a proof. `outputs` get the bounds if there is one, and the errors found if the
    /// network is wrong.
    pub fn judge(
        &self,
        network: &Network,
        outputs: &mut [OutputReport],
        allowance: &mut Allowance,
        watch: &mut Watch,
    ) -> Result<Ruling> {
        if self.formula.outputs() != network.outputs.len() {
            return Err(Error::format("the formula and the network differ in their outputs"));
        }
        watch.progress.stage = "proving";
        let (bounds, tolerance) = (self.domain.spans(), self.tolerance);
        let forms = Computation::all(network, bounds, self.precision)?;
        let claim = Claim { formula: &self.formula, forms, bounds, tolerance };
        let search = Search::run(&claim, allowance, watch)?;
        let verdict = if search.tallies.iter().all(|tally| tally.bound <= search.allowed(tally)) {
            for (output, tally) in outputs.iter_mut().zip(&search.tallies) {
                let error = Interval::point(tally.bound) / search.unit(tally);
                output.error = if tally.bound == 0.0 { 0.0 } else { error.high };
                output.max_abs_error = tally.absolute_bound;
                output.worst_point.clone_from(&tally.floor.point);
            }
            Verdict::Proved
        } else if let Some(message) = self.refutation(&claim, &search, outputs, watch)? {
            for (output, tally) in outputs.iter_mut().zip(&search.tallies) {
                let error = in_units(tally.certain.error, search.unit(tally));
                if error > output.error || error > tolerance.tol {
                    output.error = output.error.max(error);
                    output.worst_point.clone_from(&tally.certain.point);
                }
                output.max_abs_error = output.max_abs_error.max(tally.absolute_certain);
            }
            Verdict::Wrong(message)
        } else {
            self.obstacle(&claim, &search)
        };
        Ok(Ruling {
            verdict,
            suspects: search.suspects.iter().flat_map(|suspect| suspect.1.clone()).collect(),
            peaks: search.tallies.iter().map(|tally| tally.peak).collect(),
        })
    }

    /// Where the network is surely beyond the tolerance, if that can be shown.
    fn refutation(
        &self,
        claim: &Claim,
        search: &Search,
        outputs: &[OutputReport],
        watch: &mut Watch,
    ) -> Result<Option<String>> {
        let Tolerance { tol, measure } = self.tolerance;
        for (index, tally) in search.tallies.iter().enumerate() {
            let (error, point) = (tally.certain.error, &tally.certain.point);
            let excusing_peak = (Interval::point(error) / tol).low;
            if error > search.allowed(tally)
                && (measure != Measure::Scaled
                    || peaks::stays_below(claim, index, excusing_peak, watch)?)
            {
                let (name, place) =
                    (outputs[index].name.escape_debug(), self.domain.describe(point));
                let share = if measure == Measure::Relative { " of its size" } else { "" };
                return Ok(Some(format!(
                    "the model is wrong at {place}: `{name}` is off by {error:.2e}{share}, with {:.2e} allowed",
                    search.allowed(tally)
                )));
            }
        }
        Ok(None)
    }

    fn obstacle(&self, claim: &Claim, search: &Search) -> Verdict {
        let unproved = |point: &[f64], reason: &str| {
            let message =
                format!("no proof was found: at {}, {reason}", self.domain.describe(point));
            Error::new(ErrorKind::Unproved, message).at(point)
        };
        let excess = |tally: &OutputBounds| in_units(tally.floor.error, search.allowed(tally));
        let worst = search.tallies.iter().max_by(|a, b| excess(a).total_cmp(&excess(b)));
        let worst = worst.expect("a formula has an output");
        let (error, point) = (worst.floor.error, &worst.floor.point);
        if error.is_infinite() {
            let reason = match claim.sizes(&only(point)) {
                None => {
                    "the formula may be undefined, as with 0/0, a pole or the root of a negative number"
                }
                Some(sizes) if largest(sizes.iter().map(|size| size.high)).is_infinite() => {
                    "a step of the formula is too large to be bounded"
                }
                Some(sizes)
                    if self.tolerance.measure == Measure::Relative
                        && sizes.iter().any(|size| size.low == 0.0) =>
                {
                    "the formula may be 0, where a relative error has no meaning"
                }
                Some(_) => "the rounding of the network cannot be bounded",
            };
            return Verdict::Stuck(unproved(point, reason));
        }
        match &search.shortfall {
            Some((budget, point)) if excess(worst) <= 1.0 => {
                let reason =
                    format!("the bound was still too large when the budget of {budget} ran out");
                Verdict::Stuck(unproved(point, &reason))
            }
            _ => {
                let (error, allowed) = (shown(error), search.allowed(worst));
                let reason =
                    format!("rounding may take the error to {error}, with {allowed:.1e} allowed");
                Verdict::TooClose(unproved(point, &reason))
            }
        }
    }
}
