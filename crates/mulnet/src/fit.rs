//! Fitting a function.

use std::path::PathBuf;

use mulnet_fit::{
    formula::Formula,
    job::run,
    problem::{Options, Start},
    source::Function,
};

use crate::{
    Batch, Bound, Cause, Complex64, Domain, Error, Failures, FitError, Goal, Measure, Method,
    Model, Precision, Processor, Program, setters::strings,
};

/// What a closure may return for one point: `f64` or [`Complex64`], an array or `Vec` of them, or a
/// `Result` of those.
pub trait Outputs {
    /// Appends the value of each output to `values`.
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause>;

    /// Whether each of those is two numbers: a real part, and then an imaginary one.
    fn is_complex() -> bool
    where
        Self: Sized,
    {
        false
    }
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

    fn is_complex() -> bool {
        T::is_complex()
    }
}

impl Outputs for Complex64 {
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause> {
        [self].push_to(values)
    }

    fn is_complex() -> bool {
        true
    }
}

impl<const N: usize> Outputs for [Complex64; N] {
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause> {
        Vec::from(self).push_to(values)
    }

    fn is_complex() -> bool {
        true
    }
}

impl Outputs for Vec<Complex64> {
    fn push_to(self, values: &mut Vec<f64>) -> Result<(), Cause> {
        values.extend(self.into_iter().flat_map(|z| [z.re, z.im]));
        Ok(())
    }

    fn is_complex() -> bool {
        true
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
            if let Err(cause) = function(point).push_to(&mut values) {
                batch.fail(index, cause)?;
                continue;
            }
            match T::is_complex() {
                true => batch.set_complex(index..index + 1, &values)?,
                false => batch.set(index, &values)?,
            }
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
pub struct Fit<'a>(Options<'a>);

impl<'a> Fit<'a> {
    /// A fit on `domain` with the default options.
    pub fn new(domain: Domain) -> Self {
        Self(Options::new(domain))
    }

    tolerance_setters! {
        /// The error allowed; 1e-6 by default, and none with a [`budget`](Self::budget).
    }
    setters! {
        /// With [`Measure::Relative`]: the error may be this plus the tolerance times |f|.
        atol: f64,
        /// How the error is measured: by default scaled, and as an RMS with a budget or noise.
        measure: Measure,
        /// The share of its own largest size by which each first derivative may err.
        gradient_tol: f64,
        /// The same for second derivatives.
        hessian_tol: f64,
        /// Inputs in which the model must never fall, by its construction. With several outputs, `rho:p`
        /// names one of them and an input.
        increasing: impl IntoIterator<Item = impl Into<String>> => strings(increasing),
        /// Inputs in which it must never rise.
        decreasing: impl IntoIterator<Item = impl Into<String>> => strings(decreasing),
        /// What a failed call means. By default it ends the fit.
        failures: Failures,
        /// Within this share of a range from a jump or an edge of failure, either side's answer is allowed.
        /// By default it is the tolerance.
        border: f64,
        /// What the network should be best at.
        goal: Goal,
        /// Allows only sums and products: no pieces, whose borders make derivatives jump.
        smooth: bool,
        /// Meets the tolerance by proof, as [`Model::prove`] does. It needs a formula of one to three
        /// inputs, and fits the features that sampling would miss.
        prove: bool,
        /// The arithmetic in which the tolerance must hold. Exports then use it.
        precision: Precision,
        /// The most levels that the network may take under encryption. It implies [`Goal::Depth`].
        max_levels: usize,
        /// The most that [`Model::nbytes`] may be. If the tolerance takes more, it is missed, and the
        /// report's `limit` says how much.
        max_bytes: usize,
        /// Shapes the network for this kind of processor, and not for the one that the fit runs on.
        processor: Processor,
        /// Overrides the automatic choice of method.
        method: Method,
        /// The number of fresh random points for the final check: by default 1,000, and far more for a
        /// formula. Aimed probes come on top.
        checks: usize,
        /// The most values of the function to use, checks included: by default a million, and up to
        /// three million for a formula.
        max_calls: usize,
        /// The time after which the function is called no more. There is no limit by default.
        max_seconds: f64,
        /// Asks for the best model that so many calls allow, failed ones included. Its error is
        /// cross-validated, and [`Model::interval`] gives its error bars.
        budget: usize,
        /// With a budget: the calls that can run at once. Each round has a multiple of that many. A
        /// [`Program`] has its own.
        jobs: usize,
        /// With a budget: a table of earlier runs, which are not charged to it. Its columns are the inputs
        /// and the outputs.
        start: impl Into<PathBuf> => Start::File(start.into()),
        /// The function is random, and the tolerance is on its mean.
        noisy: bool,
        /// The outputs are samples of one curve or field. They share one scale and a reduced basis.
        field: bool,
        /// The seed of the check points; 0 by default.
        seed: u64,
        /// The most threads to use. The default, 0, means one for each core. The model is the same.
        threads: usize,
        /// A CSV file that gets every call as it returns, and whose calls are reused.
        journal: impl Into<PathBuf> => journal.into(),
        /// Skips repeating one call of the journal to see that the function is still the same.
        trust_journal: bool,
    }
    progress_setter!('a);

    /// Names the outputs, which are otherwise `f`, or `f1`, `f2`, …
    pub fn outputs<N: Into<String>>(self, names: impl IntoIterator<Item = N>) -> Self {
        Self(Options { outputs: Some(strings(names)), ..self.0 })
    }

    /// Like [`Self::start`], for runs in memory: their points and their values, each run after the other.
    pub fn start_runs(mut self, points: impl Into<Vec<f64>>, values: impl Into<Vec<f64>>) -> Self {
        self.0.start = Some(Start::Runs { points: points.into(), values: values.into() });
        self
    }

    /// Replaces the range of the input `name` by bounds that may depend on earlier inputs. The function is
    /// never called beyond them, and the model gives NaN there.
    ///
    /// ```
    /// use mulnet::{Domain, Fit};
    ///
    /// let square = Domain::new([("a", 0.0, 1.0), ("b", 0.0, 1.0)])?;
    /// let model = Fit::new(square).between("b", 0.0, "a^2").run(|p| p[0].exp() * p[1])?;
    /// assert_eq!(model.contains(&[0.5, 0.25, 0.5, 0.3])?, [true, false]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn between(
        mut self,
        name: &str,
        low: impl Into<Bound<'a>>,
        high: impl Into<Bound<'a>>,
    ) -> Self {
        self.0.bounds.push((name.into(), [low.into(), high.into()]));
        self
    }

    /// Keeps only the part of the domain where `condition` holds, such as `x+y<=1`. The function is never
    /// called elsewhere, and the model gives NaN there.
    pub fn r#where(mut self, condition: &str) -> Self {
        self.0.condition = Some(condition.into());
        self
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
        Model::finish(run(self.0, Function::Batches(Box::new(function)), None)?)
    }

    /// Fits a formula in the names of the inputs.
    pub fn run_formula(self, formula: &str) -> Result<Model, FitError> {
        let parsed = Formula::parse(formula, self.0.domain.names())?;
        Model::finish(run(self.0, Function::Formula(parsed), Some(formula))?)
    }

    /// Fits a program.
    pub fn run_program(mut self, program: &Program) -> Result<Model, FitError> {
        self.0.jobs = self.0.jobs.or(self.0.budget.map(|_| program.job_count()));
        let runner = program.runner(&self.0.domain)?;
        self.run_batches(move |batch| runner.call(batch))
    }

    /// Fits the values in the journal. If it lacks some, rows for them are added to it, and the
    /// error is of the kind [`Waiting`](crate::ErrorKind::Waiting).
    pub fn ask(self) -> Result<Model, FitError> {
        if self.0.journal.is_none() {
            return Err(
                Error::argument("asking for values needs a journal to put the points in").into()
            );
        }
        Model::finish(run(self.0, Function::Ask, None)?)
    }
}
