//! What a fit is asked for, checked once and then immutable. It may use `chart`.

mod budget;
mod course;
mod options;
mod stop;
mod tolerances;
mod trends;

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Tolerance},
    base::error::{Error, Result},
    eval::{Isa, Target},
    geometry::{
        domain::{Domain, check_names},
        input::Input,
    },
    model::report::{complex_parts, counted, default_output_names},
    network::MAX_PIECE_INPUTS,
};

pub(crate) use self::{
    budget::{Budget, FunctionKind, VERTICES_PER_CHECK},
    course::{Course, MIN_RUNS, least_runs},
    options::BoundKind,
    stop::{Budgeted, MIN_VOUCHING_ROWS, Stop, stop_of},
    tolerances::Allowances,
    trends::{Signs, Trends},
};
pub use self::{
    options::{Bound, Failures, Goal, Method, Options, Start},
    stop::Halt,
    tolerances::Tolerances,
};
use crate::chart::Chart;

const MAX_INPUTS: usize = 256;
pub(crate) const DEFAULT_TOL: f64 = 1e-6;
/// The shares of a range within which a jump may be placed. Below the first, rounding decides. A looser
/// tolerance than the second gains nothing from a vaguer border.
const BORDERS: [f64; 2] = [1e-13, 0.01];
pub(crate) const ONE_TOLERANCE: &str = "a proof takes one tolerance for all outputs, and no atol";

#[derive(Clone)]
pub(crate) struct Problem {
    /// The box that learners see. The user's domain is the chart's.
    pub domain: Domain,
    pub chart: Chart,
    /// Whether a chart may have layers.
    pub has_charts: bool,
    /// Whether the ends of its ranges are still to be searched, if learning shows a reason to.
    pub awaits_a_chart: bool,
    /// Whether the model may have regions.
    pub has_regions: bool,
    pub course: Course,
    /// Whether the outputs are samples of one curve or field.
    pub is_field: bool,
    pub failures: Failures,
    /// Within this share of a range from a jump or an edge of failure, either side's answer is allowed.
    pub border: f64,
    pub function: FunctionKind,
    pub outputs: Option<Vec<String>>,
    pub tolerance: Tolerance,
    pub allowances: Allowances,
    /// Those of the first and of the second derivatives.
    pub derivative_tols: [Option<f64>; 2],
    pub trends: Trends,
    pub goal: Goal,
    /// Whether the network may have only sums and products.
    pub is_pure: bool,
    pub precision: Precision,
    pub max_levels: Option<usize>,
    pub max_bytes: Option<usize>,
    /// What the network is to be fast on.
    pub target: Target,
    pub method: Option<Method>,
    pub budget: Budget,
    pub seed: u64,
}

impl Problem {
    /// Refuses any combination of options that would not be honoured.
    pub fn new(options: &Options, function: FunctionKind) -> Result<Self> {
        let (outputs, tols) = outputs(options, function)?;
        let course = Course::of(options)?;
        let is_partial = !options.bounds.is_empty() || options.condition.is_some();
        if is_partial
            && options.gradient_tol.or(options.hessian_tol).is_some()
            && !matches!(function, FunctionKind::Formula { .. })
        {
            return Err(Error::argument(
                "with `where` or dependent bounds, only a formula's derivatives can be checked",
            ));
        }
        let (tol, measure) = (options.tol.unwrap_or(DEFAULT_TOL), options.chosen_measure());
        let (tolerance, allowances) = Allowances::new(tol, tols, options.atol, measure)?;
        let Options { method, max_levels, smooth, precision, seed, .. } = *options;
        let goal = if max_levels.is_some() { Goal::Depth } else { options.goal };
        let (inputs, is_pure) = (options.domain.dimension(), smooth || goal == Goal::Depth);
        if inputs > MAX_INPUTS {
            let message = format!("a fit takes up to {MAX_INPUTS} inputs, not {inputs}");
            return Err(Error::argument(message));
        }
        let conflict = match method {
            _ if course != Course::Tolerance => None,
            Some(Method::Chebyshev) if inputs > MAX_PIECE_INPUTS => {
                Some(format!("the method `chebyshev` takes one to three inputs, not {inputs}"))
            }
            Some(Method::Ridge | Method::Grown) if max_levels.is_some() => {
                Some("max-levels cannot be kept to by the methods `ridge` and `grown`".into())
            }
            Some(Method::Ridge) if is_pure => Some(format!(
                "the method `ridge` has cosines, and {} allows only sums and products",
                if smooth { "`smooth`" } else { "the goal `depth`" }
            )),
            _ => None,
        };
        if let Some(conflict) = conflict {
            return Err(Error::argument(format!("{conflict}; leave the method to be chosen")));
        }
        if options.processor.is_some() && goal != Goal::Speed {
            return Err(Error::argument(format!(
                "a processor is only for the goal `speed`; the goal `{goal}` gives one network for all"
            )));
        }
        let trends = Trends::new(&options.domain, &options.increasing, &options.decreasing)?;
        outputs.iter().try_for_each(|names| trends.signs(inputs, names).map(drop))?;
        let has_charts = has_charts(options, function, goal)?;
        // The learners of a field see only its coefficients, which no formula gives.
        let function = match function {
            FunctionKind::Formula { .. } if options.field => FunctionKind::Batches,
            function => function,
        };
        let budget = Budget::new(options, function, course)?;
        let has_regions = has_regions(options, goal)?;
        let border = match options.border {
            Some(share) if !(BORDERS[0]..=0.5).contains(&share) => {
                return Err(Error::argument(format!(
                    "border is a share of the range, from 1e-13 to 0.5, not {share}"
                )));
            }
            Some(share) => share,
            None => allowances.tightest(tolerance.tol).clamp(BORDERS[0], BORDERS[1]),
        };
        let chart = Chart::plain(&options.domain);
        Ok(Self {
            domain: chart.inner_domain(),
            chart,
            has_charts,
            awaits_a_chart: false,
            has_regions,
            course,
            is_field: options.field,
            failures: options.failures,
            border,
            function,
            outputs,
            allowances,
            derivative_tols: [options.gradient_tol, options.hessian_tol],
            trends,
            tolerance,
            goal,
            is_pure,
            precision,
            max_levels,
            max_bytes: options.max_bytes,
            target: options.processor.map_or_else(|| Target::of(Isa::chosen()), Target::named),
            method,
            budget,
            seed,
        })
    }

    /// The same problem as learners see it through `chart`.
    pub fn through(&self, chart: Chart, awaits_a_chart: bool) -> Self {
        Self { domain: chart.inner_domain(), chart, awaits_a_chart, ..self.clone() }
    }

    /// The same problem on the box of one region.
    pub fn within(
        &self,
        domain: &Domain,
        budget: Budget,
        (tolerance, allowances): (Tolerance, Allowances),
    ) -> Self {
        let chart = Chart::plain(domain);
        Self { domain: chart.inner_domain(), chart, budget, tolerance, allowances, ..self.clone() }
    }

    /// The same problem with this `share` of the tolerance on its values.
    pub fn tightened(&self, share: f64) -> Self {
        let tolerance = Tolerance { tol: share * self.tolerance.tol, ..self.tolerance };
        Self { tolerance, allowances: self.allowances.scaled(share), ..self.clone() }
    }

    pub fn checks_derivatives(&self) -> bool {
        self.derivative_tols != [None; 2]
    }

    /// Of `count` real outputs.
    pub fn output_names(&self, count: usize, is_complex: bool) -> Vec<String> {
        let count = count >> usize::from(is_complex);
        let names = self.outputs.clone().unwrap_or_else(|| default_output_names(count));
        if is_complex { complex_parts(&names) } else { names }
    }

    pub fn has_whole_inputs(&self) -> bool {
        self.chart.domain.inputs().iter().any(Input::is_whole)
    }

    /// Whether the learner is one of cells. One polynomial on whole numbers cannot come from those, since
    /// they are cut between the numbers.
    pub fn has_cells(&self) -> bool {
        self.budget.has_grid && !(self.is_pure && self.has_whole_inputs())
    }

    /// Whether the network will be the best polynomial of its degree. Any error that learning or a
    /// margin adds to that may cost a whole level.
    pub fn is_minimax(&self) -> bool {
        self.goal == Goal::Depth && self.domain.dimension() == 1
    }
}

/// The names of the outputs if their number is known, and their tolerances if each has its own.
fn outputs(options: &Options, function: FunctionKind) -> Result<(Option<Vec<String>>, Vec<f64>)> {
    let of_formula = match function {
        FunctionKind::Formula { outputs, .. } => Some(outputs),
        _ => None,
    };
    if let Some(names) = &options.outputs {
        check_names("output", names)?;
        if let Some(outputs) = of_formula.filter(|&outputs| outputs != names.len()) {
            let (found, named) = (counted(outputs, "output"), counted(names.len(), "name"));
            return Err(Error::argument(format!(
                "the formula has {found}, but got {named} for them"
            )));
        }
    }
    let Some(tols) = &options.tols else { return Ok((options.outputs.clone(), Vec::new())) };
    let count = of_formula.unwrap_or(tols.count().max(1));
    let names = options.outputs.clone().unwrap_or_else(|| default_output_names(count));
    let tols = tols.in_order(&names)?;
    Ok((Some(names), tols))
}

/// Whether the options allow logarithms and roots around the network. If not, inputs that need them
/// are refused.
fn has_charts(options: &Options, function: FunctionKind, goal: Goal) -> Result<bool> {
    let (domain, measure) = (&options.domain, options.chosen_measure());
    if let FunctionKind::Formula { .. } = function {
        domain.refuse_unless("a formula", |input| input.labels().is_empty())?;
    }
    if measure.is_mean() {
        domain.refuse_unless(&format!("the measure `{measure}`"), |input| !input.is_infinite())?;
    }
    if options.prove && (options.atol.is_some() || options.tols.is_some()) {
        return Err(Error::argument(ONE_TOLERANCE));
    }
    if options.method == Some(Method::Chebyshev) && (options.smooth || goal == Goal::Depth) {
        domain
            .refuse_unless("one polynomial by the method `chebyshev`", |input| !input.is_whole())?;
    }
    let Some(obstacle) = obstacle(options, goal) else { return Ok(true) };
    domain.refuse_unless(obstacle, |input| !input.is_infinite())?;
    if measure.is_mean() {
        let method = format!("the measure `{measure}` with {obstacle}");
        domain.refuse_unless(&method, |input| !matches!(input, Input::Log(..)))?;
    }
    Ok(false)
}

/// The option that allows only plain networks, if there is one.
fn obstacle(options: &Options, goal: Goal) -> Option<&'static str> {
    match () {
        () if options.smooth => Some("`smooth`"),
        () if goal == Goal::Depth => Some("the goal `depth`"),
        () if options.precision != Precision::F64 => Some("single precision"),
        () if options.prove => Some("a proof"),
        () if options.is_monotone() => Some("a monotone fit"),
        () => None,
    }
}

/// Whether the options allow regions. If not, those that need them are refused.
fn has_regions(options: &Options, goal: Goal) -> Result<bool> {
    let is_taken = |input: &Input| !input.is_whole() && !input.is_infinite();
    let need = match () {
        () if !options.bounds.is_empty() => "a bound that depends on other inputs",
        () if options.condition.is_some() => "`where`",
        () if options.failures == Failures::Outside => "failures `outside`",
        () if options.border.is_some() => "`border`",
        () => {
            return Ok(
                obstacle(options, goal).is_none() && options.domain.inputs().iter().all(is_taken)
            );
        }
    };
    if let Some(obstacle) = obstacle(options, goal) {
        return Err(Error::argument(format!(
            "{need} takes a model with regions, which {obstacle} does not allow"
        )));
    }
    options.domain.refuse_unless(need, is_taken).map(|()| true)
}
