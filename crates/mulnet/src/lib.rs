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

#![deny(unsafe_code)]

#[path = "construct/mod.rs"]
pub mod build;
mod change;
mod chebyshev;
mod columns;
mod decay;
mod domain;
mod error;
#[allow(unsafe_code)]
mod eval;
mod experiment;
mod export;
mod files;
mod fit;
mod float;
mod formula;
mod learn;
mod levenberg;
mod model;
mod model_file;
mod network;
mod parallel;
mod partition;
mod plot;
mod polynomial;
mod precision;
mod progress;
mod prove;
mod random;
mod reference;
mod region;
mod regress;
mod report;
mod samples;
mod sensitivity;
mod shape;
mod source;
mod sparse;
mod spectrum;
mod surrogate;
mod table;
mod table_fit;
mod tensor;
mod tensor_train;
mod text;
mod tolerance;
mod totals;
mod train;
mod verify;

// For the command, which prints names too.
#[doc(hidden)]
pub use crate::text::{column_heading, visible};
pub use crate::{
    domain::Domain,
    error::{Cause, Error, ErrorKind},
    eval::{Outside, instruction_set},
    experiment::{Experiment, Study},
    export::{Export, Target},
    fit::{Fit, Method, Outputs},
    formula::constant,
    model::{Evaluation, FitError, Model},
    precision::Precision,
    progress::Progress,
    prove::Proof,
    report::{Evidence, OutputReport, Report},
    shape::Goal,
    source::{Batch, Program},
    table::{TableOptions, TableReader},
    table_fit::TableFit,
    tolerance::Measure,
    train::{Init, LayerKind, Nonlinearity, Optimizer, Sampling, Train},
};
