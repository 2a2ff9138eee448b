//! The course of a training run: check the sizes, gather the points, optimise, and test.

use mulnet_fit::{
    formula::Formula,
    numerics::{sensitivity, statistics::rms_error},
    source::{Function, Source},
    table::columns::Columns,
    verify::Comparison,
};
use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, Tolerance},
    base::{
        error::{Error, Result},
        float::{largest, rms},
        progress::Watch,
        random::Random,
        samples::{Samples, column},
    },
    eval::{Evaluator, Isa},
    geometry::domain::check_names,
    model::{
        Model, Truth,
        report::{OutputReport, Report, counted, default_output_names, updated},
    },
};

use super::{
    Init, LayerKind, Loss, Nonlinearity, Optimizer, Sampling, TrainOptions,
    adam::Adam,
    data::{self, Dataset},
    init, lm,
    losses::{self, History},
    passes::Passes,
    split::Split,
    stack::Stack,
};

const TEST_POINTS: usize = 1000;
/// The test points that a model keeps for plotting, when it has no formula to compare with.
const KEPT_SAMPLES: usize = 256;
/// A fixed limit, so that a command that runs on one machine runs on the next.
const MAX_BYTES: f64 = 2e9;

/// Each use of the seed has a stream of its own, so that runs of one seed share their points and
/// batches whatever their networks.
enum RandomStream {
    TrainingPoints,
    TestPoints,
    Weights,
    Batches,
}

impl TrainOptions<'_> {
    fn random(&self, stream: RandomStream) -> Random {
        Random::new(self.seed, stream as u64)
    }

    fn stack(&self, inputs: usize, outputs: usize) -> Stack {
        let Self { blocks, width, kind, .. } = *self;
        let usual = if kind == LayerKind::Mlp { Nonlinearity::Relu } else { Nonlinearity::None };
        Stack { inputs, outputs, blocks, width, kind, activation: self.activation.unwrap_or(usual) }
    }

    pub fn check(&self) -> Result<()> {
        let fault = if self.width == 0 {
            "the width must be at least 1"
        } else if self.width == 1 && self.kind == LayerKind::SingleGate {
            "a single gate multiplies two neurons, so the width must be at least 2"
        } else if self.batch == 0 {
            "a batch must have at least 1 point"
        } else if self.points < 2 {
            "training needs at least 2 points"
        } else if !(self.rate > 0.0 && self.rate.is_finite()) {
            "the rate must be a positive number"
        } else {
            return self.losses.iter().try_for_each(|path| losses::check_destination(path));
        };
        Err(Error::argument(fault))
    }

    /// Refuses a run that would not fit. It counts in doubles, which cannot wrap around.
    fn check_memory(&self, inputs: usize, outputs: usize, points: usize) -> Result<()> {
        let [inputs, outputs, points, blocks, width, epochs] =
            [inputs, outputs, points, self.blocks, self.width, self.epochs].map(|n| n as f64);
        let parameters = width * (inputs + 1.0 + blocks * (width + 2.0) + outputs) + outputs;
        let neurons = (blocks + 1.0) * (width + 2.0) + inputs + outputs;
        let regression = 5.0 * points.min(init::MAX_POINTS as f64) * width;
        let solver = match self.optimizer {
            Optimizer::Adam => 0.0,
            Optimizer::Lm => lm::doubles_needed(points * outputs, parameters),
        };
        let needs = [
            // A weight is copied for the optimiser, the network, its counts, its evaluator and its
            // file. A neuron has a line of 64 points, and its rows in all of those.
            (20.0 * parameters + 200.0 * neurons + regression, "lower the width or the blocks"),
            ((points + TEST_POINTS as f64) * (4.0 * (inputs + outputs) + 6.0), "use fewer points"),
            (solver, "use a smaller network, fewer points or the optimizer adam"),
            (2.0 * epochs, "use fewer epochs"),
        ];
        let bytes = 8.0 * needs.iter().map(|need| need.0).sum::<f64>();
        let advice = needs.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or("", |need| need.1);
        let limit = if bytes > MAX_BYTES {
            format!("the limit is {} GB", MAX_BYTES / 1e9)
        } else if Vec::<u8>::new().try_reserve_exact(bytes as usize).is_err() {
            "the system will not give that much".into()
        } else {
            return Ok(());
        };
        let gigabytes = bytes / 1e9;
        let size =
            if gigabytes < 1e6 { format!("{gigabytes:.1}") } else { format!("{gigabytes:.0e}") };
        Err(Error::argument(format!(
            "this run would need about {size} GB of memory, and {limit}; {advice}"
        )))
    }
}

pub fn on_formula(options: TrainOptions, formula: &str) -> Result<(Model, Vec<Loss>)> {
    let parsed = Formula::parse(formula, options.function_domain()?.names())?;
    on_function(options, Function::Formula(parsed), Some(formula))
}

pub fn on_function<'a>(
    mut options: TrainOptions<'a>,
    function: Function<'a>,
    formula: Option<&str>,
) -> Result<(Model, Vec<Loss>)> {
    options.check()?;
    let domain = options.function_domain()?.clone();
    domain.require_box("training")?;
    let (inputs, mut outputs) = (domain.dimension(), options.outputs.as_ref().map(Vec::len));
    options.outputs.iter().try_for_each(|names| check_names("output", names))?;
    if let Function::Formula(formula) = &function {
        if let Some(named) = outputs.filter(|&named| named != formula.outputs()) {
            let (found, named) = (counted(formula.outputs(), "output"), counted(named, "name"));
            let message = format!("the formula has {found}, but got {named} for them");
            return Err(Error::argument(message));
        }
        outputs = Some(formula.outputs());
    }
    options.check_memory(inputs, outputs.unwrap_or(1), options.points)?;

    // The source uses a tolerance only to judge the limit of a 0/0.
    let tolerance = Tolerance::new(1e-9, Measure::Scaled)?;
    let watch = Watch::new(options.progress.take());
    let mut source = Source::new(function, domain.clone(), outputs, tolerance, usize::MAX, watch);
    source.threads = options.threads;
    source.progress().stage = "sampling";
    let mut sample = |count, sampling, stream| -> Result<Samples> {
        let points = data::points(domain.spans(), count, sampling, options.random(stream));
        let values = source.sample(&points)?;
        if source.is_complex() {
            return Err(Error::argument(
                "training takes real outputs; return the two parts of a complex one",
            ));
        }
        Ok(Samples { inputs, outputs: source.outputs(), points, values })
    };
    let test = sample(TEST_POINTS, Sampling::Uniform, RandomStream::TestPoints)?;
    // Only now is the number of a closure's outputs known.
    options.check_memory(inputs, test.outputs, options.points)?;
    let train = sample(options.points, options.sampling, RandomStream::TrainingPoints)?;

    let names = options.outputs.take().unwrap_or_else(|| default_output_names(test.outputs));
    let split = Split { domain, train, test, warnings: source.warning().into_iter().collect() };
    let calls = source.calls();
    run(&options, split, &names, formula, Some(calls), source.watch())
}

pub fn on_table(mut options: TrainOptions, columns: Columns) -> Result<Model> {
    options.domain.iter().try_for_each(|domain| domain.require_box("training"))?;
    if let Some(column) = columns.inputs.iter().find(|column| !column.labels.is_empty()) {
        let name = column.name.escape_debug();
        return Err(Error::format(format!(
            "`{name}` holds text, and training cannot take a choice of labels"
        )));
    }
    let random = options.random(RandomStream::TestPoints);
    let names: Vec<String> = columns.targets.iter().map(|column| column.name.clone()).collect();
    let split = Split::new(columns, options.domain.take(), &options.missing, random)?;
    options.check_memory(split.train.inputs, split.train.outputs, split.train.len())?;
    let mut watch = Watch::new(options.progress.take());
    Ok(run(&options, split, &names, None, None, &mut watch)?.0)
}

fn run(
    options: &TrainOptions,
    Split { domain, train, test, mut warnings }: Split,
    names: &[String],
    formula: Option<&str>,
    calls: Option<usize>,
    watch: &mut Watch,
) -> Result<(Model, Vec<Loss>)> {
    let (stack, is_lm) =
        (options.stack(train.inputs, train.outputs), options.optimizer == Optimizer::Lm);
    let init = options.init.unwrap_or(if is_lm { Init::Normalised } else { Init::Paper });
    let data = Dataset::new(&train, &test, domain.spans(), is_lm || init == Init::Normalised);
    let start = init::parameters(&stack, init, &data.train, options.random(RandomStream::Weights));
    let (mut passes, mut history) =
        (Passes::new(&stack, Isa::chosen()), History::new(&data, options.epochs));
    watch.progress.stage = "training";
    match options.optimizer {
        Optimizer::Adam => {
            let (adam, random) =
                (Adam::new(start, options.rate), options.random(RandomStream::Batches));
            adam.run(&mut passes, &mut history, options.batch, random, watch)?
        }
        Optimizer::Lm => lm::run(start, &mut passes, &mut history, watch)?,
    }
    let (parameters, divergence) = history.conclude()?;
    let network = data.network(&stack, parameters);
    network.validate().map_err(|_| {
        Error::argument("the weights overflow in the units of the outputs; scale those down")
    })?;

    // The report is about the finished network, so it goes through the evaluator that users get.
    let evaluator = Evaluator::new(network, domain.spans());
    let [on_train, on_test] =
        [&train, &test].map(|at| evaluator.values(&at.points, options.threads));
    let comparison = Comparison { samples: &test, found: &on_test, uniform: 0..test.len() };
    let judge = |(output, name): (usize, &String)| {
        let truths = column(&test.values, output, test.outputs);
        let size = Size { peak: largest(truths.clone()), rms: rms(truths), ..Size::default() };
        updated!(OutputReport {
            name: name.clone(),
            ..comparison.report(output, Measure::Rms, size)
        })
    };
    let per_output: Vec<OutputReport> = names.iter().enumerate().map(judge).collect();
    if divergence.is_none() {
        let useless = per_output.iter().filter(|output| output.r2.is_some_and(|r2| r2 <= 0.0));
        warnings.extend(useless.map(|output| {
            format!("`{}` is no better than a constant at the test points", output.name)
        }));
    }
    let blocks = counted(stack.blocks, &format!("{} block", stack.kind));
    let shape = format!("{blocks} of width {}", stack.width);
    let epochs = counted(history.losses.len() - 1, if is_lm { "step" } else { "epoch" });
    let kept = match history.best_epoch {
        best if best + 1 == history.losses.len() => String::new(),
        best => format!(", keeping the weights of epoch {best}"),
    };
    let report = updated!(Report {
        measure: Measure::Rms,
        per_output,
        limit: divergence,
        calls,
        checks: calls.map(|_| test.len()),
        method: options.optimizer.to_string(),
        reason: Some(format!(
            "{shape}, activation {}, init {init}; {epochs} on {}{kept}",
            stack.activation,
            counted(train.len(), "point")
        )),
        train_mse: Some(rms_error(&on_train, &train.values).powi(2)),
        test_mse: Some(rms_error(&on_test, &test.values).powi(2)),
        warnings,
        ..Report::default()
    });
    let title = format!("{}, {shape}", options.optimizer);
    options.losses.iter().try_for_each(|path| losses::write(path, &history.losses, &title))?;
    let sample_count = if formula.is_some() { 0 } else { KEPT_SAMPLES.min(test.len()) };
    let samples = (0..sample_count).map(|index| test.get(index)).collect();
    let truth = Truth { formula: formula.map(Into::into), samples, ..Truth::default() };
    let model = Model::new(domain, evaluator.network().clone(), report, truth);
    Ok((sensitivity::added_to(model), history.losses))
}
