//! The list of the constructions, and the options that each takes.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Tolerance},
    base::{
        error::{Error, Result},
        progress::Watch,
    },
    geometry::domain::Domain,
    model::Model,
};

use super::{
    BuildOptions, Units, analytic, barron, job::BuildJob, polynomial, shannon, spectral, universal,
};
use crate::spectrum::SpectrumFormula;

/// `mulnet::build` has a function that describes each of these.
pub enum Construction {
    Polynomial { coefficients: Vec<f64>, domain: Domain },
    Analytic { formula: String, domain: Domain },
    Bandlimited { spectrum: String, dim: usize, band: f64 },
    Sobolev { spectrum: String, dim: usize, order: usize },
    Barron { spectrum: String, dim: usize },
    Shannon(shannon::SampleTable),
    Universal { formula: String, domain: Domain },
}

/// The default of each list comes first.
const DEEP_UNITS: &[Units] = &[Units::Product, Units::Relu];
const BARRON_UNITS: &[Units] = &[Units::Cosine, Units::Step, Units::Sigmoid, Units::Relu];
const UNIVERSAL_UNITS: &[Units] = &[Units::Relu, Units::Cosine, Units::Step, Units::Sigmoid];
/// Default tolerances: polynomials gain digits cheaply, and one hidden layer does not.
const DEEP_TOL: f64 = 1e-6;
const SHALLOW_TOL: f64 = 1e-2;

impl Construction {
    /// Builds the network and measures its error.
    pub fn run(self, mut options: BuildOptions) -> Result<Model> {
        let watch = Watch::new(options.progress.take());
        let job = &mut self.job(&options, watch)?;
        let shape = |spectrum: &str, dim| {
            SpectrumFormula::parse(spectrum, options.phase.as_deref(), dim, options.threads)
        };
        match self {
            Self::Polynomial { coefficients, domain } => {
                polynomial::build(job, &coefficients, options.basis.unwrap_or_default(), domain)
            }
            Self::Analytic { formula, domain } => {
                analytic::build(job, &formula, domain, options.ellipse, options.bound)
            }
            Self::Bandlimited { spectrum, dim, band } => {
                spectral::bandlimited(job, &shape(&spectrum, dim)?, band, options.kernel.as_deref())
            }
            Self::Sobolev { spectrum, dim, order } => {
                spectral::sobolev(job, &shape(&spectrum, dim)?, order)
            }
            Self::Barron { spectrum, dim } => barron::build(job, &shape(&spectrum, dim)?),
            Self::Shannon(input) => {
                shannon::build(job, input, &options.file, options.target.as_deref())
            }
            Self::Universal { formula, domain } => universal::build(job, &formula, domain),
        }
    }

    /// Its name, its own options, and its units.
    fn outline(&self) -> (&'static str, &'static [&'static str], &'static [Units]) {
        match self {
            Self::Polynomial { .. } => ("polynomial", &["wiring", "basis"], DEEP_UNITS),
            Self::Analytic { .. } => ("analytic", &["wiring", "ellipse", "bound"], DEEP_UNITS),
            Self::Bandlimited { .. } => {
                ("bandlimited", &["wiring", "terms", "refine", "phase", "kernel"], DEEP_UNITS)
            }
            Self::Sobolev { .. } => {
                ("sobolev", &["wiring", "terms", "refine", "phase"], DEEP_UNITS)
            }
            Self::Barron { .. } => ("barron", &["terms", "refine", "phase"], BARRON_UNITS),
            Self::Shannon(_) => {
                ("shannon", &["wiring", "target", "sheet", "encoding"], &[Units::Product])
            }
            Self::Universal { .. } => ("universal", &["terms"], UNIVERSAL_UNITS),
        }
    }

    /// Checks the options, and fills in their defaults.
    fn job<'a>(&self, options: &BuildOptions, watch: Watch<'a>) -> Result<BuildJob<'a>> {
        let (method, own, choices) = self.outline();
        let given = [
            ("wiring", options.wiring.is_some()),
            ("terms", options.terms.is_some()),
            ("refine", options.refine.is_some()),
            ("basis", options.basis.is_some()),
            ("ellipse", options.ellipse.is_some()),
            ("bound", options.bound.is_some()),
            ("phase", options.phase.is_some()),
            ("kernel", options.kernel.is_some()),
            ("target", options.target.is_some()),
            ("sheet", options.file.sheet.is_some()),
            ("encoding", options.file.encoding.is_some()),
        ];
        if let Some((name, _)) = given.iter().find(|(name, given)| *given && !own.contains(name)) {
            return Err(Error::argument(format!("`{method}` has no option `{name}`")));
        }
        let units = options.units.unwrap_or(choices[0]);
        if !choices.contains(&units) {
            let choices: Vec<String> = choices.iter().map(Units::to_string).collect();
            return Err(Error::argument(format!(
                "`{method}` has no {units} units; choose from {}",
                choices.join(", ")
            )));
        }
        if options.terms == Some(0) {
            return Err(Error::argument("there must be at least one term"));
        }
        let has_terms = own.contains(&"terms");
        let tol = options.tol.or(match self {
            Self::Analytic { .. } => Some(DEEP_TOL),
            Self::Polynomial { .. } if units == Units::Relu => Some(DEEP_TOL),
            Self::Universal { .. } if options.terms.is_none() => Some(SHALLOW_TOL),
            _ => None,
        });
        if has_terms && tol.is_none() && options.terms.is_none() {
            return Err(Error::argument(format!("`{method}` needs `tol` or `terms`")));
        }
        let measure =
            options.measure.unwrap_or(if has_terms { Measure::L2 } else { Measure::Absolute });
        Ok(BuildJob {
            method,
            measure,
            tolerance: tol.map(|tol| Tolerance::new(tol, measure)).transpose()?,
            units,
            wiring: options.wiring.unwrap_or_default(),
            terms: options.terms,
            refine: options.refine.unwrap_or_default(),
            seed: options.seed,
            threads: options.threads,
            watch,
        })
    }
}
