//! Proving a model's error.

use mulnet_fit::prove::{ProofOptions, run};

use crate::{FitError, Model};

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
        Proof(ProofOptions::default(), self)
    }
}

/// The options of a proof. End with [`Self::run`].
#[must_use]
pub struct Proof<'a>(ProofOptions<'a>, &'a Model);

impl<'a> Proof<'a> {
    setters! {
        /// The time after which to give up, in place of the default budget, which counts work.
        max_seconds: f64,
        /// The most threads to use. The default, 0, means one for each core. The bound is the same.
        threads: usize,
    }
    progress_setter!('a);

    /// See [`Model::prove`].
    pub fn run(self) -> Result<Model, FitError> {
        Model::finish(run(&self.1.0, self.0)?)
    }
}
