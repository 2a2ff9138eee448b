//! The model, and the error that may carry one.

use std::{fmt, path::Path};

use mulnet_runtime::{
    base::{error::Result, text::visible},
    model::{self, report::shown},
};

use crate::{Complex64, Domain, Error, Evaluation, Report};

/// A network that stands in for a function on a domain. Clones share their memory.
///
/// Batches of points and of results are stored row by row, one point after another.
#[derive(Clone, Debug)]
pub struct Model(pub(crate) model::Model);

impl Model {
    /// The inputs and their ranges.
    pub fn domain(&self) -> &Domain {
        self.0.domain()
    }

    /// The names of the outputs.
    pub fn outputs(&self) -> &[String] {
        self.0.outputs()
    }

    /// A model of the output `name` alone.
    pub fn output(&self, name: &str) -> Result<Self> {
        self.0.output(name).map(Self)
    }

    /// The error, its evidence, and the size of the network.
    pub fn report(&self) -> &Report {
        self.0.report()
    }

    /// The formula that the model stands for, if it came from one.
    pub fn formula(&self) -> Option<&str> {
        self.0.formula()
    }

    /// The bytes of weights and tables that evaluating a batch reads.
    pub fn nbytes(&self) -> usize {
        self.0.nbytes()
    }

    /// The value of a model of one output at one point, or NaN outside the domain.
    ///
    /// After the first call on a thread it allocates nothing. For several outputs,
    /// [`Evaluation::rows_into`] does the same for one point.
    ///
    /// # Panics
    /// If the model has several outputs, or `point` does not have one number for each input.
    #[inline]
    pub fn value(&self, point: &[f64]) -> f64 {
        self.0.value(point)
    }

    /// The outputs at each of `points`, or NaN outside the domain.
    pub fn eval(&self, points: &[f64]) -> Result<Vec<f64>> {
        self.0.eval(points)
    }

    /// Whether each of `points` is in the domain, which may be only a part of its box.
    pub fn contains(&self, points: &[f64]) -> Result<Vec<bool>> {
        self.0.contains(points)
    }

    /// The outputs of a model of a complex function, with each two outputs as one number.
    pub fn eval_complex(&self, points: &[f64]) -> Result<Vec<Complex64>> {
        if !self.report().complex {
            return Err(Error::argument("the model's outputs are real; use `eval`"));
        }
        Ok(self.eval(points)?.chunks(2).map(|parts| Complex64::new(parts[0], parts[1])).collect())
    }

    /// The exact derivatives of the network, indexed by point, output and input.
    pub fn gradient(&self, points: &[f64]) -> Result<Vec<f64>> {
        self.evaluation().gradient().rows(points)
    }

    /// For each of `points`, its outputs and then its [`gradient`](Self::gradient). The values are
    /// those of [`eval`](Self::eval) bit for bit, and the two share their work.
    ///
    /// ```
    /// use mulnet::{Domain, Fit};
    ///
    /// let model = Fit::new(Domain::new([("x", 0.0, 4.0), ("y", 0.0, 4.0)])?).run_formula("x*y")?;
    /// let results = model.value_and_gradient(&[2.0, 3.0])?;
    /// assert!(results.iter().zip([6.0, 3.0, 2.0]).all(|(found, exact)| (found - exact).abs() < 1e-6));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn value_and_gradient(&self, points: &[f64]) -> Result<Vec<f64>> {
        self.evaluation().value_and_gradient().rows(points)
    }

    /// The exact second derivatives of the network, indexed by point, output, input and input.
    pub fn hessian(&self, points: &[f64]) -> Result<Vec<f64>> {
        self.evaluation().hessian().rows(points)
    }

    /// The lower and the upper ends of intervals that cover the true function, laid out as by
    /// [`eval`](Self::eval).
    ///
    /// For a budget or a table they are the posterior's, and hold it with the probability `level`. Otherwise
    /// they reach the checked error to either side.
    ///
    /// ```
    /// use mulnet::{Domain, Fit};
    ///
    /// let model = Fit::new(Domain::new([("x", 0.0, 3.0)])?).budget(12).run(|p| p[0].sin())?;
    /// let (low, high) = model.interval(&[1.0], 0.99)?;
    /// assert!(low[0] < 1f64.sin() && 1f64.sin() < high[0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn interval(&self, points: &[f64], level: f64) -> Result<(Vec<f64>, Vec<f64>)> {
        self.evaluation().interval(points, level)
    }

    /// Evaluates with options, or into memory that the caller owns.
    ///
    /// ```
    /// use mulnet::{Domain, Fit, Outside};
    ///
    /// let model = Fit::new(Domain::new([("x", 0.0, 1.0)])?).run_formula("x^2")?;
    /// let values = model.evaluation().outside(Outside::Clamp).threads(1).rows(&[0.5, 7.0])?;
    /// assert!((values[1] - 1.0).abs() < 1e-6);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn evaluation(&self) -> Evaluation<'_> {
        self.0.evaluation()
    }

    /// Writes the model file, replacing any old one atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.0.save(path)
    }

    /// The text of the model file.
    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// Reads a model file. Nothing in it is run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        model::Model::load(path).map(Self)
    }

    /// Reads the text of a model file.
    pub fn from_json(text: &str) -> Result<Self> {
        model::Model::from_json(text).map(Self)
    }

    /// For the command and Python: what to say if the model was just fitted for speed, and its
    /// function was clearly quicker. This times the model.
    #[cfg(feature = "fit")]
    #[doc(hidden)]
    pub fn speed_warning(&self) -> Option<String> {
        mulnet_fit::fit::speed_warning(&self.0)
    }

    /// The model with each input's share of the variance, or the error that carries it if it
    /// missed its tolerance.
    #[cfg(feature = "fit")]
    pub(crate) fn finish(model: model::Model) -> Result<Self, FitError> {
        let model = Self(mulnet_fit::numerics::sensitivity::added_to(model));
        if model.report().met == Some(false) {
            Err(FitError::Missed(Box::new(model)))
        } else {
            Ok(model)
        }
    }
}

/// What it stands for and how it was made, followed by the summary of its report.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why a method returned no model that meets its tolerance.
#[derive(Debug)]
#[non_exhaustive]
pub enum FitError {
    /// This is the best model found. Its report says what limited it.
    Missed(Box<Model>),
    /// There is no model.
    Failed(Error),
}

impl From<Error> for FitError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for FitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => error.fmt(f),
            Self::Missed(model) => {
                let (report, worst) = (model.report(), model.report().worst_output());
                let Report { limit, error, .. } = report;
                let tol = worst.and_then(|worst| report.tol_of(worst)).unwrap_or(0.0);
                let are_values_met =
                    report.per_output.iter().all(|own| Some(own.error) <= report.tol_of(own));
                let is_for_derivatives = report.gradient_error > report.gradient_tol
                    || report.hessian_error > report.hessian_tol;
                match worst.filter(|worst| worst.tol.is_some()) {
                    _ if are_values_met && is_for_derivatives => {
                        write!(f, "a tolerance on the derivatives was not met")?
                    }
                    Some(worst) => write!(
                        f,
                        "the tolerance {tol:e} of `{}` was not met: its error is {}",
                        visible(&worst.name),
                        shown(worst.error)
                    )?,
                    None => write!(
                        f,
                        "the tolerance {tol:e} was not met: the error is {}",
                        shown(*error)
                    )?,
                }
                limit.iter().try_for_each(|limit| write!(f, "; {}", visible(limit)))
            }
        }
    }
}

impl std::error::Error for FitError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Failed(error) => error.source(),
            Self::Missed(_) => None,
        }
    }
}
