//! mulnet turns a smooth function into a small network of additions and multiplications that stays
//! within a stated error and runs at vector speed.
//!
//! A [`Fit`] takes a [`Domain`], a tolerance and a closure or formula, and returns a [`Model`] only
//! if the tolerance was met. The model's [`Report`] says how large the error is and what that rests on.
//!
//! ```
//! use mulnet::{Domain, Fit};
//!
//! let domain = Domain::new([("x", 0.0, 10.0)])?;
//! let model = Fit::new(domain).tol(1e-10).run(|x| x[0].sin() * (-x[0]).exp())?;
//!
//! assert!((model.value(&[2.0]) - 2f64.sin() * (-2f64).exp()).abs() < 1e-10);
//! let slopes = model.gradient(&[0.5, 1.0, 1.5])?;
//! assert_eq!(slopes.len(), 3);
//! println!("{}", model.report());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! All are on by default. With none, the crate loads, evaluates, differentiates and saves models.
//!
//! - `fit`: fits, proofs, formulas and tables.
//! - `papers`: constructions, training and experiments. It turns on `fit`.
//! - `export`: code generators and plots.

#![forbid(unsafe_code)]

#[cfg(feature = "fit")]
#[macro_use]
mod setters;

#[cfg(feature = "papers")]
pub mod build;
#[cfg(feature = "export")]
mod export;
#[cfg(feature = "fit")]
mod fit;
#[cfg(feature = "fit")]
mod inverse;
mod model;
#[cfg(feature = "fit")]
mod prove;
#[cfg(feature = "fit")]
mod table_fit;
#[cfg(feature = "papers")]
mod train;

#[cfg(feature = "export")]
pub use mulnet_export::code::{Export, Target};
#[cfg(feature = "fit")]
pub use mulnet_fit::{
    formula::constant,
    problem::{Bound, Failures, Goal, Method},
    source::{Batch, Program},
    table::{TableOptions, TableReader},
};
// For the command and Python, which tell a dependent bound by its text.
#[cfg(feature = "fit")]
#[doc(hidden)]
pub use mulnet_fit::formula::reads_inputs;
#[cfg(feature = "papers")]
pub use mulnet_papers::{
    experiment::{Experiment, Study},
    train::{Init, LayerKind, Nonlinearity, Optimizer, Sampling},
};
// For the command, which prints names too.
#[doc(hidden)]
pub use mulnet_runtime::base::text::{column_heading, visible};
pub use mulnet_runtime::{
    accuracy::{precision::Precision, tolerance::Measure},
    base::{
        error::{Cause, Error, ErrorKind},
        progress::Progress,
    },
    eval::{Outside, Processor, instruction_set},
    geometry::{domain::Domain, input::Input},
    model::{
        Evaluation,
        report::{BorderKind, BorderReport, Evidence, OutputReport, Report},
    },
};

pub use num_complex::Complex64;

pub use crate::model::{FitError, Model};
#[cfg(feature = "papers")]
pub use crate::train::Train;
#[cfg(feature = "fit")]
pub use crate::{
    fit::{Fit, Outputs},
    inverse::Inverse,
    prove::Proof,
    table_fit::TableFit,
};
