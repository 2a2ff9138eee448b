//! Every public item of release 537a966, with its signature. If this file stops compiling, so does
//! some user's program: mend the library, not this file.
//!
//! An argument of `impl Trait` is given a type parameter with just that bound, so that a narrower
//! bound fails too.

#![allow(dead_code, clippy::type_complexity, clippy::extra_unused_type_parameters)]

use std::{
    fmt::{Debug, Display},
    io::Read,
    ops::{ControlFlow, Range},
    panic::{RefUnwindSafe, UnwindSafe},
    path::{Path, PathBuf},
    str::FromStr,
};

use mulnet::{
    Batch, Cause, Domain, Error, ErrorKind, Evaluation, Evidence, Experiment, Export, Fit,
    FitError, Goal, Init, LayerKind, Measure, Method, Model, Nonlinearity, Optimizer, OutputReport,
    Outputs, Outside, Precision, Program, Progress, Proof, Report, Sampling, Study, TableFit,
    TableReader, Target, Train,
    build::{self, Basis, Build, Refine, Units, Wiring},
};
use serde::{Serialize, de::DeserializeOwned};

type Result<T, E = Error> = std::result::Result<T, E>;
type Fitted = Result<Model, FitError>;

macro_rules! implements {
    ($($type:ty),+ : $($bounds:tt)+) => {{
        fn holds<T: $($bounds)+>() {}
        $(holds::<$type>();)+
    }};
}

/// Methods that take a builder and one value, and give the builder back.
macro_rules! setters {
    ($builder:ty { $($name:ident $(::<$generic:ty>)?: $value:ty),+ $(,)? }) => {
        $(let _: fn($builder, $value) -> $builder = <$builder>::$name $(::<$generic>)?;)+
    };
}

/// Fields, which a pattern may name and move, and which may be assigned.
macro_rules! fields {
    ($struct:ident { $($name:ident: $type:ty),+ $(,)? }) => {
        let _ = |mut value: $struct| {
            $(let _: &mut $type = &mut value.$name;)+
            let $struct { $($name,)+ .. } = value;
            $(let _: $type = $name;)+
        };
    };
}

/// Variants are patterns, and `as` numbers them from zero in this order.
macro_rules! variants {
    ($enum:ident: $($variant:ident),+) => {
        implements!($enum: Copy + Debug + Eq + Plain);
        let _ = |value: $enum| matches!(value, $($enum::$variant)|+);
        for (index, variant) in [$($enum::$variant),+].into_iter().enumerate() {
            assert_eq!(variant as usize, index, "{variant:?}");
        }
    };
}

/// An enum whose variants have names, for `parse`, `Display` and serde.
macro_rules! choice {
    ($enum:ident $(= $default:ident)?: $($variant:ident $name:literal),+) => {
        variants!($enum: $($variant),+);
        implements!($enum: FromStr<Err = Error> + Display + Serialize + DeserializeOwned);
        $(assert_eq!(<$enum as Default>::default(), $enum::$default);)?
        for (variant, name) in [$(($enum::$variant, $name)),+] {
            assert_eq!(name.parse::<$enum>().unwrap(), variant);
            assert_eq!(variant.to_string(), name);
            assert_eq!(serde_json::to_value(variant).unwrap(), name);
        }
    };
}

/// All the auto traits, which a new private field can take away unnoticed.
trait Plain: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Plain for T {}

#[test]
fn enums_keep_their_variants_names_and_defaults() {
    variants!(ErrorKind: Argument, Formula, Function, Singular, Outside, Io, Format, Journal,
        Waiting, Interrupted, Budget, Unproved);
    choice!(Basis = Power: Power "power", Chebyshev "chebyshev");
    choice!(Evidence = Sampled: Sampled "sampled", CrossValidated "cross-validated",
        Proved "proved");
    choice!(Goal = Speed: Speed "speed", Size "size", Depth "depth");
    choice!(Init: Paper "paper", Identity "identity", Normalised "normalised");
    choice!(LayerKind = Product: Product "product", SingleGate "single-gate", Mlp "mlp");
    choice!(Measure = Scaled: Scaled "scaled", Absolute "absolute", Relative "relative", Rms "rms",
        L2 "l2");
    choice!(Method: Chebyshev "chebyshev", Sparse "sparse", TensorTrain "tensor-train",
        Ridge "ridge", Grown "grown");
    choice!(Nonlinearity: None "none", Relu "relu", Sigmoid "sigmoid", Tanh "tanh");
    choice!(Optimizer = Adam: Adam "adam", Lm "lm");
    choice!(Outside = Nan: Nan "nan", Clamp "clamp", Error "error");
    choice!(Precision = F64: F64 "f64", F32 "f32");
    choice!(Refine = Frequencies: None "none", Weights "weights", Frequencies "frequencies");
    choice!(Sampling = Uniform: Uniform "uniform", Chebyshev "chebyshev");
    choice!(Study: Capacity "capacity", Degrees "degrees", Rates "rates", Barron "barron");
    choice!(Target: C "c", Rust "rust", Python "python", Onnx "onnx", Layers "layers");
    choice!(Units: Product "product", Relu "relu", Cosine "cosine", Step "step", Sigmoid "sigmoid");
    choice!(Wiring = Tree: Powers "powers", Chain "chain", Tree "tree",
        FewestProducts "fewest-products");
}

fn traits() {
    implements!(Domain, Report, OutputReport:
        Clone + Debug + PartialEq + Serialize + DeserializeOwned + Plain);
    implements!(Domain, Model, Report: Display);
    implements!(Report, OutputReport, Progress, TableFit, Train: Default);
    implements!(Model, Export, Program: Clone + Debug + Plain);
    implements!(Evaluation, Progress: Copy + Debug + Plain);
    implements!(Error, FitError: std::error::Error + Send + Sync + Unpin + 'static);
    implements!(FitError: From<Error>);
    implements!(Batch, Build, Experiment, Fit, Proof, TableFit, TableReader, Train: Unpin);
}

fn free_functions() {
    let _: fn(&str) -> Result<f64> = mulnet::constant;
    let _: fn() -> &'static str = mulnet::instruction_set;
}

fn errors() {
    let _: fn(Cause) -> Box<dyn std::error::Error + Send + Sync> = std::convert::identity;
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: fn(&Error) -> Option<&[f64]> = Error::point;
    let _: fn(Error) -> Option<Cause> = Error::into_cause;
    let _: fn(Box<Model>) -> FitError = FitError::Missed;
    let _: fn(Error) -> FitError = FitError::Failed;
    let _ = |error| matches!(error, FitError::Missed(_) | FitError::Failed(_));
}

fn domain<N: Into<String>, Inputs: IntoIterator<Item = (N, f64, f64)>>() {
    let _: fn(Inputs) -> Result<Domain> = Domain::new::<N>;
    let _: fn(&Domain) -> &[String] = Domain::names;
    fn bounds(domain: &Domain) -> impl ExactSizeIterator<Item = (f64, f64)> + Plain + '_ {
        Domain::bounds(domain)
    }
}

fn reports() {
    let _: fn(&Report) -> String = Report::to_json;
    fields!(Report {
        met: Option<bool>, tol: Option<f64>, measure: Measure, error: f64,
        per_output: Vec<OutputReport>, limit: Option<String>, evidence: Evidence,
        calls: Option<usize>, checks: Option<usize>, method: String, reason: Option<String>,
        precision: Precision, inputs: Vec<String>, outputs: Vec<String>, bound: Option<f64>,
        train_mse: Option<f64>, test_mse: Option<f64>, pure: bool, parameters: usize,
        pieces: Option<usize>, products: Option<usize>, depth: Option<usize>,
        neurons: Option<usize>, product_depth: Option<usize>, levels: Option<usize>,
        warnings: Vec<String>,
    });
    fields!(OutputReport {
        name: String, error: f64, allowed: Option<f64>, max_abs_error: f64, rmse: f64,
        r2: Option<f64>, worst_point: Vec<f64>, noise: Option<f64>, sobol_first: Option<Vec<f64>>,
        sobol_total: Option<Vec<f64>>, linear_rmse: Option<f64>, linear_r2: Option<f64>,
        outliers: Option<Vec<usize>>,
    });
    fields!(Progress { stage: &'static str, calls: usize, fraction: f64 });
}

fn model<P: AsRef<Path>>() {
    let _: fn(&Model) -> &Domain = Model::domain;
    let _: fn(&Model) -> &[String] = Model::outputs;
    let _: fn(&Model) -> &Report = Model::report;
    let _: fn(&Model) -> Option<&str> = Model::formula;
    let _: fn(&Model) -> usize = Model::nbytes;
    let _: fn(&Model, &[f64]) -> f64 = Model::value;
    let _: [fn(&Model, &[f64]) -> Result<Vec<f64>>; 3] =
        [Model::eval, Model::gradient, Model::hessian];
    let _: fn(&Model) -> Evaluation<'_> = Model::evaluation;
    let _: [fn(&Model, P) -> Result<()>; 3] = [Model::save, Model::plot, Model::export];
    let _: fn(P) -> Result<Model> = Model::load;
    let _: fn(&Model) -> String = Model::to_json;
    let _: fn(&str) -> Result<Model> = Model::from_json;
    let _: fn(&Model) -> Result<String> = Model::to_svg;
    let _: fn(&Model) -> Export<'_> = Model::exporter;
    let _: fn(&Model) -> Fitted = Model::prove;
    let _: fn(&Model) -> Proof<'_> = Model::proof;
}

fn evaluation<'a>(_: &'a ()) {
    setters!(Evaluation<'a> { threads: usize, outside: Outside });
    let _: [fn(Evaluation<'a>) -> Evaluation<'a>; 2] = [Evaluation::gradient, Evaluation::hessian];
    let _: fn(&Evaluation<'a>) -> usize = Evaluation::width;
    let _: fn(&Evaluation<'a>, &[f64]) -> Result<Vec<f64>> = Evaluation::rows;
    let _: fn(&Evaluation<'a>, &[f64], &mut [f64]) -> Result<usize> = Evaluation::rows_into;
    let _: fn(&Evaluation<'a>, &[&[f64]], &mut [f64]) -> Result<usize> = Evaluation::columns_into;
}

fn export<'a, N: Into<String>, P: AsRef<Path>>(_: &'a ()) {
    setters!(Export<'a> { to: Target, name: N, gradient: bool, outside: Outside });
    let _: fn(&Export<'a>, P) -> Result<Vec<PathBuf>> = Export::files;
    let _: fn(&Export<'a>, P) -> Result<()> = Export::write;
}

fn proof<'a, Callback: FnMut(&Progress) -> ControlFlow<()> + 'a>() {
    setters!(Proof<'a> { max_seconds: f64, threads: usize, progress: Callback });
    let _: fn(Proof<'a>) -> Fitted = Proof::run;
}

/// A user's own type of result, which has only the method that the release required.
struct Custom;

impl Outputs for Custom {
    fn push_to(self, _: &mut Vec<f64>) -> Result<(), Cause> {
        Ok(())
    }
}

fn outputs<const N: usize, T: Outputs, E: Into<Cause>>() {
    implements!(f64, [f64; N], Vec<f64>, Result<T, E>: Outputs);
}

fn batch<'a, 'b: 'a, C: Into<Cause>>() {
    let _: fn(&Batch<'a, 'b>) -> &'a [f64] = Batch::points;
    let _: fn(&mut Batch<'a, 'b>, usize, &[f64]) -> Result<()> = Batch::set;
    let _: fn(&mut Batch<'a, 'b>, Range<usize>, &[f64]) -> Result<()> = Batch::set_range;
    let _: fn(&mut Batch<'a, 'b>) -> Result<()> = Batch::tick;
    let _: fn(&Batch<'a, 'b>, Option<usize>, C) -> Error = Batch::failure;
    // The rows do not borrow the batch, so that values can be set while they are read.
    fn rows<'a>(
        batch: &Batch<'a, '_>,
    ) -> impl ExactSizeIterator<Item = &'a [f64]> + Plain + use<'a> {
        Batch::rows(batch)
    }
}

fn program<N: Into<String>>() {
    let _: fn(N) -> Program = Program::new;
    setters!(Program { jobs: usize, timeout: f64 });
}

fn fit<'a, N, Names, P, Callback, T, Function, Batches>()
where
    N: Into<String>,
    Names: IntoIterator<Item = N>,
    P: Into<PathBuf>,
    Callback: FnMut(&Progress) -> ControlFlow<()> + 'a,
    T: Outputs,
    Function: FnMut(&[f64]) -> T + 'a,
    Batches: FnMut(&mut Batch) -> Result<()> + 'a,
{
    let _: fn(Domain) -> Fit<'a> = Fit::new;
    setters!(Fit<'a> {
        tol: f64, measure: Measure, goal: Goal, smooth: bool, prove: bool, precision: Precision,
        max_levels: usize, method: Method, outputs::<N>: Names, checks: usize, max_calls: usize,
        max_seconds: f64, seed: u64, threads: usize, journal: P, trust_journal: bool,
        progress: Callback,
    });
    let _: fn(Fit<'a>, Function) -> Fitted = Fit::run::<T>;
    let _: fn(Fit<'a>, Batches) -> Fitted = Fit::run_batches;
    let _: fn(Fit<'a>, &str) -> Fitted = Fit::run_formula;
    let _: fn(Fit<'a>, &Program) -> Fitted = Fit::run_program;
    let _: fn(Fit<'a>) -> Fitted = Fit::ask;
}

fn table_reader<'a, P: AsRef<Path>, Bytes: Read + 'a>() {
    let _: fn(P) -> Result<TableReader<'a>> = TableReader::open;
    let _: fn(Bytes, &str) -> Result<TableReader<'a>> = TableReader::new;
    let _: for<'r> fn(&'r TableReader<'a>) -> Option<&'r [String]> = TableReader::header;
    let _: fn(&mut TableReader<'a>, &[String]) -> Result<()> = TableReader::select;
    let _: fn(&mut TableReader<'a>, usize, &mut Vec<f64>) -> Result<usize> = TableReader::read;
    let _: fn(&TableReader<'a>) -> Vec<String> = TableReader::warnings;
}

fn table_fit<'a, N, Names, Numbers, Callback, P, Name, Column, Wanted>()
where
    N: Into<String>,
    Names: IntoIterator<Item = N>,
    Numbers: IntoIterator<Item = f64>,
    Callback: FnMut(&Progress) -> ControlFlow<()> + 'a,
    P: AsRef<Path>,
    Name: AsRef<str>,
    Column: AsRef<[f64]>,
    Wanted: AsRef<str>,
{
    let _: fn() -> TableFit<'a> = TableFit::new;
    setters!(TableFit<'a> {
        on: Domain, inputs::<N>: Names, missing: Numbers, tol: f64, measure: Measure,
        method: Method, seed: u64, threads: usize, progress: Callback,
    });
    let _: fn(TableFit<'a>, P, &[Wanted]) -> Fitted = TableFit::run_table;
    let _: fn(TableFit<'a>, &[(Name, Column)], &[Wanted]) -> Fitted = TableFit::run_columns;
}

fn train<'a, N, Names, Numbers, Losses, Callback, T, Function, Batches, P, Name, Column, Wanted>()
where
    N: Into<String>,
    Names: IntoIterator<Item = N>,
    Numbers: IntoIterator<Item = f64>,
    Losses: Into<PathBuf>,
    Callback: FnMut(&Progress) -> ControlFlow<()> + 'a,
    T: Outputs,
    Function: FnMut(&[f64]) -> T + 'a,
    Batches: FnMut(&mut Batch) -> Result<()> + 'a,
    P: AsRef<Path>,
    Name: AsRef<str>,
    Column: AsRef<[f64]>,
    Wanted: AsRef<str>,
{
    let _: fn(Domain) -> Train<'a> = Train::new;
    setters!(Train<'a> {
        kind: LayerKind, activation: Nonlinearity, blocks: usize, width: usize,
        optimizer: Optimizer, init: Init, epochs: usize, batch: usize, rate: f64, points: usize,
        sampling: Sampling, inputs::<N>: Names, outputs::<N>: Names, missing: Numbers, seed: u64,
        threads: usize, losses: Losses, progress: Callback,
    });
    let _: fn(Train<'a>, Function) -> Result<Model> = Train::run::<T>;
    let _: fn(Train<'a>, Batches) -> Result<Model> = Train::run_batches;
    let _: fn(Train<'a>, &str) -> Result<Model> = Train::run_formula;
    let _: fn(Train<'a>, P, &[Wanted]) -> Result<Model> = Train::run_table;
    let _: fn(Train<'a>, &[(Name, Column)], &[Wanted]) -> Result<Model> = Train::run_columns;
}

fn constructions<'a, Numbers, P, N, Names, Callback>()
where
    Numbers: Into<Vec<f64>>,
    P: Into<PathBuf>,
    N: Into<String>,
    Names: IntoIterator<Item = N>,
    Callback: FnMut(&Progress) -> ControlFlow<()> + 'a,
{
    let _: fn(Numbers, Domain) -> Build<'a> = build::polynomial;
    let _: [fn(&str, Domain) -> Build<'a>; 2] = [build::analytic, build::universal];
    let _: fn(&str, usize, f64) -> Build<'a> = build::bandlimited;
    let _: fn(&str, usize, usize) -> Build<'a> = build::sobolev;
    let _: fn(&str, usize) -> Build<'a> = build::barron;
    let _: fn(P) -> Build<'a> = build::shannon;
    let _: fn(Names, Numbers) -> Build<'a> = build::shannon_rows::<N>;
    setters!(Build<'a> {
        tol: f64, measure: Measure, units: Units, wiring: Wiring, terms: usize, refine: Refine,
        basis: Basis, ellipse: f64, bound: f64, phase: &str, kernel: &str, target: &str, seed: u64,
        threads: usize, progress: Callback,
    });
    let _: fn(Build<'a>) -> Fitted = Build::run;
}

fn experiment<'a, P: AsRef<Path>, Callback: FnMut(&Progress) -> ControlFlow<()> + 'a>() {
    let _: fn(Study) -> Experiment<'a> = Experiment::new;
    setters!(Experiment<'a> { seed: u64, threads: usize, progress: Callback });
    let _: fn(Experiment<'a>, P) -> Result<Vec<PathBuf>> = Experiment::run;
}
