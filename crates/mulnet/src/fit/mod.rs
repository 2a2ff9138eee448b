//! The main job: from a function, a domain and a tolerance to a checked model.

mod budget;
mod few;
mod many;
mod plan;
mod proved;
mod three;

use std::{ops::ControlFlow, path::PathBuf};

use crate::{
    domain::Domain,
    error::{Cause, Error, named_choice},
    formula::Formula,
    model::{FitError, Model},
    precision::Precision,
    progress::{Callback, Progress},
    report::default_output_names,
    shape::Goal,
    source::{Batch, Function, Program},
    tolerance::Measure,
};

named_choice! {
    /// How the function is learned.
    pub enum Method("method") {
        /// Nested Chebyshev grids, for one to three inputs.
        Chebyshev = "chebyshev",
        /// A polynomial that lists its terms, for inputs that act in small groups.
        Sparse = "sparse",
        /// A product of matrices of polynomials, for inputs that all act together.
        TensorTrain = "tensor-train",
        /// A sum of cosines of weighted sums of the inputs.
        Ridge = "ridge",
        /// Gates that each multiply two weighted sums of the inputs and of earlier gates.
        Grown = "grown",
    }
}

/// What a closure may return for one point: `f64`, an array or `Vec` of them, or a `Result` of those.
pub trait Outputs {
    /// Appends the value of each output to `values`.
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause>;
}

impl Outputs for f64 {
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause> {
        [self].push_to(values)
    }
}

impl<const N: usize> Outputs for [f64; N] {
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause> {
        values.extend(self);
        Ok(())
    }
}

impl Outputs for Vec<f64> {
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause> {
        values.extend(self);
        Ok(())
    }
}

impl<T: Outputs, E: Into<Cause>> Outputs for Result<T, E> {
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause> {
        self.map_err(Into::into)?.push_to(values)
    }
}

/// A closure of one point as one of many.
pub(crate) fn pointwise<T: Outputs>(
    mut function: impl FnMut(&[f64]) -> T,
) -> impl FnMut(&mut Batch) -> Result<(), Error> {
    let mut values = Vec::new();
    move |batch| {
        for (index, point) in batch.rows().enumerate() {
            values.clear();
            function(point)
                .push_to(&mut values)
                .map_err(|cause| batch.failure(Some(index), cause))?;
            batch.set(index, &values)?;
        }
        Ok(())
    }
}

/// The options of a fit. End with one of the `run` methods.
///
/// ```
/// use mulnet::{Domain, Fit};
///
/// let domain = Domain::new([("x", 0.0, 3.0), ("y", 1.0, 2.0)])?;
/// let model = Fit::new(domain).tol(1e-10).run(|p| [p[0].sin() / p[1], p[0].hypot(p[1])])?;
/// let values = model.eval(&[1.5, 2.0])?;
/// assert!((values[1] - 2.5).abs() < 1e-9);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Fit<'a> {
    domain: Domain,
    tol: f64,
    measure: Measure,
    goal: Goal,
    smooth: bool,
    prove: bool,
    precision: Precision,
    max_levels: Option<usize>,
    method: Option<Method>,
    outputs: Option<Vec<String>>,
    checks: Option<usize>,
    max_calls: Option<usize>,
    max_seconds: Option<f64>,
    seed: u64,
    threads: usize,
    journal: Option<PathBuf>,
    trust_journal: bool,
    progress: Option<Callback<'a>>,
}

impl<'a> Fit<'a> {
    /// A fit on `domain` with the default options.
    pub fn new(domain: Domain) -> Self {
        Self {
            domain,
            tol: 1e-6,
            measure: Measure::Scaled,
            goal: Goal::Speed,
            smooth: false,
            prove: false,
            precision: Precision::F64,
            max_levels: None,
            method: None,
            outputs: None,
            checks: None,
            max_calls: None,
            max_seconds: None,
            seed: 0,
            threads: 0,
            journal: None,
            trust_journal: false,
            progress: None,
        }
    }

    /// The error allowed; 1e-6 by default.
    pub fn tol(self, tol: f64) -> Self {
        Self { tol, ..self }
    }

    /// How the error is measured.
    pub fn measure(self, measure: Measure) -> Self {
        Self { measure, ..self }
    }

    /// What the network should be best at.
    pub fn goal(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }

    /// Forbids pieces, whose borders make derivatives jump.
    pub fn smooth(self, smooth: bool) -> Self {
        Self { smooth, ..self }
    }

    /// Meets the tolerance by proof, as [`Model::prove`] does. It needs a formula of one to three
    /// inputs, and fits the features that sampling would miss.
    pub fn prove(self, prove: bool) -> Self {
        Self { prove, ..self }
    }

    /// The arithmetic in which the tolerance must hold. Exports then use it.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The most levels that the network may take under encryption. It implies [`Goal::Depth`].
    pub fn max_levels(self, max_levels: usize) -> Self {
        Self { max_levels: Some(max_levels), ..self }
    }

    /// Overrides the automatic choice of method.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Names the outputs, which are otherwise `f`, or `f1`, `f2`, …
    pub fn outputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self { outputs: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// The number of fresh random points for the final check: by default 1,000, and far more for a
    /// formula. Aimed probes come on top.
    pub fn checks(self, checks: usize) -> Self {
        Self { checks: Some(checks), ..self }
    }

    /// The most values of the function to use, checks included: by default a million, and up to
    /// three million for a formula.
    pub fn max_calls(self, max_calls: usize) -> Self {
        Self { max_calls: Some(max_calls), ..self }
    }

    /// The time after which the function is called no more. There is no limit by default.
    pub fn max_seconds(self, max_seconds: f64) -> Self {
        Self { max_seconds: Some(max_seconds), ..self }
    }

    /// The seed of the check points; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most threads to use. The default, 0, means one for each core. The model is the same.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// A CSV file that gets every call as it returns, and whose calls are reused.
    pub fn journal(self, path: impl Into<PathBuf>) -> Self {
        Self { journal: Some(path.into()), ..self }
    }

    /// Skips repeating one call of the journal to see that the function is still the same.
    pub fn trust_journal(self, trust_journal: bool) -> Self {
        Self { trust_journal, ..self }
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the fit ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Some(Box::new(callback)), ..self }
    }

    fn output_names(&self, count: usize) -> Vec<String> {
        self.outputs.clone().unwrap_or_else(|| default_output_names(count))
    }

    /// Fits a closure that takes one point.
    pub fn run<T: Outputs>(
        self,
        function: impl FnMut(&[f64]) -> T + 'a,
    ) -> Result<Model, FitError> {
        self.run_batches(pointwise(function))
    }

    /// Fits a closure that takes many points, which it may work on in parallel.
    pub fn run_batches(
        self,
        function: impl FnMut(&mut Batch) -> Result<(), Error> + 'a,
    ) -> Result<Model, FitError> {
        plan::run(self, Function::Batches(Box::new(function)), None)?.into_result()
    }

    /// Fits a formula in the names of the inputs.
    pub fn run_formula(self, formula: &str) -> Result<Model, FitError> {
        let parsed = Formula::parse(formula, self.domain.names())?;
        plan::run(self, Function::Formula(parsed), Some(formula))?.into_result()
    }

    /// Fits a program.
    pub fn run_program(self, program: &Program) -> Result<Model, FitError> {
        let runner = program.runner(self.domain.names())?;
        self.run_batches(move |batch| runner.call(batch))
    }

    /// Fits the values in the journal. If it lacks some, rows for them are added to it, and the
    /// error is of the kind [`Waiting`](crate::ErrorKind::Waiting).
    pub fn ask(self) -> Result<Model, FitError> {
        if self.journal.is_none() {
            return Err(
                Error::argument("asking for values needs a journal to put the points in").into()
            );
        }
        plan::run(self, Function::Ask, None)?.into_result()
    }
}
