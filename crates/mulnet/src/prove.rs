//! Proving a model's error.

use std::ops::ControlFlow;

use mulnet_fit::prove::{Options, run};

use crate::{FitError, Model, Progress};

impl Model {
    /// The same model with a bound that holds at every point of the domain, rounding included. Its
    /// evidence is [`Proved`](crate::Evidence::Proved), and its error is the bound.
    ///
    /// The model must come from a formula of one to three inputs, by the method `chebyshev`. If it
    /// is wrong, the error is [`FitError::Missed`], whose report says where. If it can be shown
    /// neither right nor wrong, the error is of the kind [`Unproved`](crate::ErrorKind::Unproved).
    ///
    /// ```
    /// use mulnet::{Domain, Evidence, Fit};
    ///
    /// let model = Fit::new(Domain::new([("x", -4.0, 4.0)])?).tol(1e-10).run_formula("erf(x)")?;
    /// let proved = model.prove()?;
    /// assert_eq!(proved.report().evidence, Evidence::Proved);
    /// assert!(proved.report().error <= 1e-10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn prove(&self) -> Result<Self, FitError> {
        self.proof().run()
    }

    /// Proves with options.
    pub fn proof(&self) -> Proof<'_> {
        Proof { model: self, options: Options::default() }
    }
}

/// The options of a proof. End with [`Self::run`].
#[must_use]
pub struct Proof<'a> {
    model: &'a Model,
    options: Options<'a>,
}

impl<'a> Proof<'a> {
    /// The time after which to give up, in place of the default budget, which counts work.
    pub fn max_seconds(self, max_seconds: f64) -> Self {
        Self { options: Options { max_seconds: Some(max_seconds), ..self.options }, ..self }
    }

    /// The most threads to use. The default, 0, means one for each core. The bound is the same.
    pub fn threads(self, threads: usize) -> Self {
        Self { options: Options { threads, ..self.options }, ..self }
    }

    /// Calls `callback` up to 20 times a second. If it breaks, the proof ends with an error.
    pub fn progress(self, callback: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { options: Options { progress: Some(Box::new(callback)), ..self.options }, ..self }
    }

    /// See [`Model::prove`].
    pub fn run(self) -> Result<Model, FitError> {
        Model::finish(run(&self.model.0, self.options)?)
    }
}
