//! What a fit is asked for, checked once and then immutable. It uses no other folder.

mod budget;
mod options;
mod stop;

use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Tolerance},
    base::error::{Error, Result},
    eval::{Isa, Target},
    geometry::domain::{Domain, check_names},
    model::report::{counted, default_output_names},
    network::MAX_PIECE_INPUTS,
};

pub(crate) use self::{
    budget::{Budget, FunctionKind, VERTICES_PER_CHECK},
    stop::{Budgeted, MIN_VOUCHING_ROWS, Stop, stop_of},
};
pub use self::{
    options::{Goal, Method, Options},
    stop::Halt,
};

const MAX_INPUTS: usize = 256;

pub(crate) struct Problem {
    pub domain: Domain,
    pub function: FunctionKind,
    outputs: Option<Vec<String>>,
    pub tolerance: Tolerance,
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
        let tolerance = Tolerance::new(options.tol, options.measure)?;
        let Options { method, max_levels, smooth, precision, seed, .. } = *options;
        let goal = if max_levels.is_some() { Goal::Depth } else { options.goal };
        let (inputs, is_pure) = (options.domain.dimension(), smooth || goal == Goal::Depth);
        if inputs > MAX_INPUTS {
            let message = format!("a fit takes up to {MAX_INPUTS} inputs, not {inputs}");
            return Err(Error::argument(message));
        }
        let conflict = match method {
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
        let budget = Budget::new(options, function)?;
        if let Some(names) = &options.outputs {
            check_names("output", names)?;
            if let FunctionKind::Formula { outputs, .. } = function
                && outputs != names.len()
            {
                let (found, named) = (counted(outputs, "output"), counted(names.len(), "name"));
                let message = format!("the formula has {found}, but got {named} for them");
                return Err(Error::argument(message));
            }
        }
        Ok(Self {
            domain: options.domain.clone(),
            function,
            outputs: options.outputs.clone(),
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

    pub fn output_names(&self, count: usize) -> Vec<String> {
        self.outputs.clone().unwrap_or_else(|| default_output_names(count))
    }

    /// Whether the network will be the best polynomial of its degree. Any error that learning or a
    /// margin adds to that may cost a whole level.
    pub fn is_minimax(&self) -> bool {
        self.goal == Goal::Depth && self.domain.dimension() == 1
    }
}
