//! Inverting a model.

use mulnet_fit::job::{InverseOptions, invert};

use crate::{FitError, Measure, Model};

impl Model {
    /// The model of `input` as a function of the output and the other inputs. The output takes that input's
    /// place, and values that it never reaches are outside the domain.
    ///
    /// No function is called. The error includes what this model's own does to the root. A model that is not
    /// monotone in that input is refused, with a point.
    ///
    /// ```
    /// use mulnet::{Domain, Fit};
    ///
    /// let domain = Domain::new([("E", 0.0, 3.0), ("e", 0.0, 0.5)])?;
    /// let kepler = Fit::new(domain).tol(1e-12).outputs(["M"]).run_formula("E - e*sin(E)")?;
    /// let anomaly = kepler.invert("E", 1e-9)?;
    /// assert!((anomaly.value(&[2.0 - 0.3 * 2f64.sin(), 0.3]) - 2.0).abs() < 3e-9);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn invert(&self, input: &str, tol: f64) -> Result<Self, FitError> {
        self.inverse().tol(tol).run(input)
    }

    /// Inverts with options.
    pub fn inverse(&self) -> Inverse<'_> {
        Inverse(InverseOptions::default(), self)
    }
}

/// The options of an inverse. End with [`Self::run`].
#[must_use]
pub struct Inverse<'a>(InverseOptions<'a>, &'a Model);

impl<'a> Inverse<'a> {
    setters! {
        /// The error allowed: by default 1e-6, or what the forward model allows.
        tol: f64,
        /// How it is measured: by default relative if the forward model's is, and otherwise scaled.
        measure: Measure,
        /// The most threads to use. The default, 0, means one for each core.
        threads: usize,
    }
    progress_setter!('a);

    /// See [`Model::invert`].
    pub fn run(self, input: &str) -> Result<Model, FitError> {
        Model::finish(invert(&self.1.0, input, self.0)?)
    }
}
