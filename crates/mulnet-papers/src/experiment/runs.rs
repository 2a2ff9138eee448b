//! What the two training experiments share: the architectures, and ten runs of one on a polynomial.

use mulnet_export::plot::figure::{Mark, Trace};
use mulnet_fit::{
    formula::Formula,
    numerics::{statistics::rms_error, threads::parallel_map},
};
use mulnet_runtime::{
    base::{error::Result, float::Exact, random::Random},
    eval::Evaluator,
    geometry::{
        domain::Domain,
        region::{Frame, Span},
    },
    network::{Builder, Layer, Network, Wiring},
};

use super::Lab;
use crate::train::{self, Init, LayerKind, Loss, Nonlinearity, Optimizer, Sampling, TrainOptions};

pub(super) const SEEDS: usize = 10;
/// The paper trains and tests here.
pub(super) const SPAN: Span = Span { low: 0.0, high: 1.0 };
/// An axis of errors that reaches this low has room for a legend under the exact construction.
pub(super) const LOWEST_SHOWN: f64 = 1e-40;
const TEST_POINTS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Architecture {
    Product,
    Mlp,
    SingleGate,
    SingleGateRelu,
    MlpIdentity,
    ProductLm,
    /// Clenshaw's recurrence as a network. It is built, not trained.
    Exact,
}

/// Those that follow the paper's protocol, which is the default of [`TrainOptions`].
pub(super) const BY_ADAM: [Architecture; 5] = [
    Architecture::Mlp,
    Architecture::MlpIdentity,
    Architecture::SingleGateRelu,
    Architecture::SingleGate,
    Architecture::Product,
];

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            Self::Product => "product",
            Self::Mlp => "mlp",
            Self::SingleGate => "single-gate",
            Self::SingleGateRelu => "single-gate relu",
            Self::MlpIdentity => "mlp identity",
            Self::ProductLm => "product lm",
            Self::Exact => "exact",
        }
    }

    fn configure(self, train: TrainOptions) -> TrainOptions {
        let (mlp, gate) = (LayerKind::Mlp, LayerKind::SingleGate);
        match self {
            Self::Product | Self::Exact => train,
            Self::Mlp => TrainOptions { kind: mlp, ..train },
            Self::SingleGate => TrainOptions { kind: gate, ..train },
            Self::SingleGateRelu => {
                TrainOptions { kind: gate, activation: Some(Nonlinearity::Relu), ..train }
            }
            Self::MlpIdentity => TrainOptions { kind: mlp, init: Some(Init::Identity), ..train },
            Self::ProductLm => TrainOptions {
                optimizer: Optimizer::Lm,
                points: 64,
                sampling: Sampling::Chebyshev,
                ..train
            },
        }
    }

    /// A curve in its own colour. Only a solid one enters the legend, and only if `is_labelled`.
    pub fn series(self, mark: Mark, is_labelled: bool, points: Vec<(f64, f64)>) -> Trace {
        let label = if is_labelled && mark == Mark::Line { self.name() } else { "" };
        Trace::new(label, mark, self as usize, points)
    }
}

pub(super) struct TrainingRun {
    pub seed: u64,
    pub test_mse: f64,
    pub has_diverged: bool,
    pub network: Network,
    pub losses: Vec<Loss>,
}

impl TrainingRun {
    /// The error after the last epoch, whether or not its weights were the ones kept.
    fn last_test_mse(&self) -> f64 {
        self.losses.last().map_or(self.test_mse, |loss| loss.test)
    }
}

/// The runs of one architecture on T_degree.
pub(super) struct RunSet {
    pub architecture: Architecture,
    pub degree: usize,
    pub blocks: usize,
    pub width: usize,
    /// From the lowest test error to the highest.
    pub runs: Vec<TrainingRun>,
}

fn formula(degree: usize) -> String {
    format!("chebyshev({degree}, x)")
}

/// T_degree at `points`.
pub(super) fn polynomial(degree: usize, points: &[f64]) -> Result<Vec<f64>> {
    Ok(Formula::parse(&formula(degree), &["x".into()])?.evaluate(points, 1))
}

impl RunSet {
    /// Trains from ten seeds in parallel.
    pub fn train(
        lab: &mut Lab,
        architecture: Architecture,
        degree: usize,
        [blocks, width]: [usize; 2],
    ) -> Result<Self> {
        let first = lab.seed.wrapping_mul(SEEDS as u64);
        let run = |seed: u64| {
            let domain = Some(Domain::new([("x", SPAN.low, SPAN.high)])?);
            let train =
                TrainOptions { domain, blocks, width, seed, threads: 1, ..TrainOptions::default() };
            let train = architecture.configure(train);
            let (model, losses) = train::on_formula(train, &formula(degree))?;
            let (report, network) = (model.report(), model.network().clone());
            let test_mse = report.test_mse.unwrap_or(f64::INFINITY);
            let has_diverged = report.limit.is_some();
            Ok(TrainingRun { seed, test_mse, has_diverged, network, losses })
        };
        let seeds = (0..SEEDS as u64).map(|index| first.wrapping_add(index));
        let runs = parallel_map(lab.threads, seeds, run);
        lab.watch.tick()?;
        let mut runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a.test_mse.total_cmp(&b.test_mse));
        Ok(Self { architecture, degree, blocks, width, runs })
    }

    /// Levenberg-Marquardt and the exact construction. Neither follows the size of the others.
    pub fn baselines(lab: &mut Lab, degree: usize) -> Result<[Self; 2]> {
        // Four blocks reach degree 16, which is enough for every polynomial here.
        Ok([
            Self::train(lab, Architecture::ProductLm, degree, [4, 10])?,
            Self::exact(lab.seed, degree)?,
        ])
    }

    fn exact(seed: u64, degree: usize) -> Result<Self> {
        let mut builder = Builder::new(vec![Frame::IDENTITY]);
        let coefficients = vec![(0..=degree).map(|k| f64::from(k == degree)).collect()];
        let outputs =
            builder.push(Layer::Series { inputs: vec![0], coefficients, wiring: Wiring::Chain });
        let (network, mut random) = (builder.finish(outputs), Random::new(seed, 0));
        let points: Vec<f64> =
            (0..TEST_POINTS).map(|_| random.between(SPAN.low, SPAN.high)).collect();
        let test_mse = rms_error(&values(&network, &points), &polynomial(degree, &points)?).powi(2);
        let runs =
            vec![TrainingRun { seed, test_mse, has_diverged: false, network, losses: Vec::new() }];
        // The chain has `degree` layers, its first and last included.
        Ok(Self { architecture: Architecture::Exact, degree, blocks: degree - 2, width: 3, runs })
    }

    /// The test error that this share of the runs stays below.
    pub fn test_mse(&self, share: f64) -> f64 {
        quantile(self.runs.iter().map(|run| run.test_mse).collect(), share)
    }
}

pub(super) fn values(network: &Network, points: &[f64]) -> Vec<f64> {
    Evaluator::new(network.clone(), &[SPAN]).values(points, 1)
}

/// It interpolates between neighbours, so that a share of ½ gives the usual median.
pub(super) fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let position = share * (values.len() - 1) as f64;
    let (below, above) = (values[position as usize], values[position.ceil() as usize]);
    if below == above { below } else { below + position.fract() * (above - below) }
}

/// A row for each entry, and a row for each run.
pub(super) fn tables(entries: &[RunSet]) -> [String; 2] {
    let mut summary =
        "degree,model,blocks,width,min,q1,median,q3,max,last_epoch_median,diverged\n".to_string();
    let mut all = "degree,model,blocks,width,seed,test_mse,last_epoch_test_mse\n".to_string();
    for entry @ RunSet { architecture, degree, blocks, width, runs } in entries {
        let start = format!("{degree},{},{blocks},{width}", architecture.name());
        let [min, q1, median, q3, max] =
            [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| Exact(entry.test_mse(share)));
        let diverged = runs.iter().filter(|run| run.has_diverged).count();
        let last = Exact(quantile(runs.iter().map(TrainingRun::last_test_mse).collect(), 0.5));
        summary += &format!("{start},{min},{q1},{median},{q3},{max},{last},{diverged}\n");
        for run in runs {
            let [kept, last] = [run.test_mse, run.last_test_mse()].map(Exact);
            all += &format!("{start},{},{kept},{last}\n", run.seed);
        }
    }
    [summary, all]
}
