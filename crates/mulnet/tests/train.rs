//! Training, through the public interface.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    fs,
    ops::ControlFlow,
};

use mulnet::{
    Domain, ErrorKind, Experiment, Init, LayerKind, Model, Nonlinearity, Optimizer, Sampling,
    Study, Train,
};

const KINDS: [LayerKind; 3] = [LayerKind::Product, LayerKind::SingleGate, LayerKind::Mlp];
const T9: &str = "chebyshev(9, x)";

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// Counts the allocations of each thread.
struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn on_unit_interval<'a>() -> Train<'a> {
    Train::new(Domain::new([("x", 0.0, 1.0)]).unwrap())
}

fn by_lm(train: Train) -> Train {
    train.optimizer(Optimizer::Lm).points(64).sampling(Sampling::Chebyshev)
}

/// The mean squared distance from T_degree on a fine grid of [0, 1], by its closed form.
fn true_mse(model: &Model, degree: f64) -> f64 {
    let points: Vec<f64> = (0..4000).map(|k| (f64::from(k) + 0.5) / 4000.0).collect();
    let pairs = points.iter().zip(model.eval(&points).unwrap());
    pairs.map(|(x, y)| (y - (degree * x.acos()).cos()).powi(2) / 4000.0).sum()
}

#[test]
fn levenberg_marquardt_takes_t9_to_rounding_level() {
    let is_exact = |&seed: &u64| {
        let model = by_lm(on_unit_interval().blocks(4).seed(seed)).run_formula(T9).unwrap();
        model.report().test_mse.unwrap() < 1e-20 && true_mse(&model, 9.0) < 1e-20
    };
    assert!((0..10).filter(is_exact).count() >= 8);
}

#[test]
fn levenberg_marquardt_learns_several_outputs_in_awkward_units() {
    let domain = Domain::new([("a", 1e9, 1e9 + 1.0), ("b", -3e-4, 1e-4)]).unwrap();
    let truth = |x: &[f64]| [5e6 + 1e9 * (x[0] - 1e9) * x[1], 1e-3 * x[1] * x[1]];
    let train = Train::new(domain).optimizer(Optimizer::Lm).blocks(1).width(6).points(100);
    let model = train.run(truth).unwrap();
    let point = [1e9 + 0.375, -2e-4];
    for (found, truth) in model.eval(&point).unwrap().into_iter().zip(truth(&point)) {
        assert!((found / truth - 1.0).abs() < 1e-9, "{found} {truth}");
    }
}

#[test]
fn the_reported_loss_is_that_of_the_saved_model() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t9.json");
    for kind in KINDS {
        on_unit_interval().kind(kind).run_formula(T9).unwrap().save(&path).unwrap();
        let model = Model::load(&path).unwrap();
        let (report, truth) = (model.report(), true_mse(&model, 9.0));
        assert!((0.6..1.6).contains(&(report.test_mse.unwrap() / truth)), "{kind}: {truth}");
        assert_eq!((report.met, report.depth), (None, Some(6)), "{kind}");
        assert_eq!((report.pure, report.neurons), (kind != LayerKind::Mlp, Some(50)), "{kind}");
    }
}

#[test]
fn more_epochs_allocate_no_more() {
    for kind in KINDS {
        let [few, many] = [3, 30].map(|epochs| {
            let train = on_unit_interval().kind(kind).epochs(epochs).threads(1);
            let before = ALLOCATIONS.get();
            train.run_formula("x^2").unwrap();
            ALLOCATIONS.get() - before
        });
        // The reports may differ by a warning, but not by one allocation an epoch.
        assert!(many < few + 10, "{kind}: {few} {many}");
    }
}

#[test]
fn the_seed_decides_the_model_and_the_threads_do_not() {
    for optimizer in [Optimizer::Adam, Optimizer::Lm] {
        let [first, threaded, other] = [(1, 1), (1, 3), (2, 1)].map(|(seed, threads)| {
            let train = on_unit_interval().optimizer(optimizer).blocks(2).epochs(3);
            train.seed(seed).threads(threads).run_formula(T9).unwrap().value(&[0.3])
        });
        assert!(first == threaded && first != other, "{optimizer}");
    }
}

#[test]
fn a_run_that_diverges_says_so_and_keeps_its_best_weights() {
    let folder = tempfile::tempdir().unwrap();
    let [path, losses] = ["model.json", "losses.csv"].map(|name| folder.path().join(name));
    let mut kept_a_later_epoch = false;
    for (rate, blocks) in [(0.05, 9), (0.1, 4), (0.1, 9), (0.3, 9), (1.0, 9), (1e3, 12), (1e300, 2)]
    {
        for seed in 0..4 {
            let train = on_unit_interval().rate(rate).blocks(blocks).seed(seed).epochs(30);
            train.losses(&losses).run_formula(T9).unwrap().save(&path).unwrap();
            let (model, table) =
                (Model::load(&path).unwrap(), fs::read_to_string(&losses).unwrap());
            let loss = |row: &str| row.split(',').nth(1).unwrap().parse().unwrap();
            let losses: Vec<f64> = table.lines().skip(1).map(loss).collect();
            assert!(true_mse(&model, 9.0).is_finite() && !losses.iter().any(|loss| loss.is_nan()));
            let (report, last) = (model.report(), losses[losses.len() - 1]);
            let kept = losses.iter().copied().fold(f64::INFINITY, f64::min);
            assert!(report.limit.iter().all(|message| message.contains("diverged")));
            assert!(report.limit.is_some() || (rate < 1.0 && last <= 2.0 * losses[0]));
            assert!((report.train_mse.unwrap() / kept - 1.0).abs() < 1e-9, "{rate} {seed}");
            kept_a_later_epoch |= report.limit.is_some() && kept < losses[0];
        }
    }
    assert!(kept_a_later_epoch);
}

#[test]
fn sizes_beyond_memory_are_refused_before_the_function_is_called() {
    let new = on_unit_interval;
    for train in [
        new().width(1_000_000),
        new().width(usize::MAX),
        new().blocks(usize::MAX),
        new().points(10_000_000_000),
        new().epochs(usize::MAX),
        new().optimizer(Optimizer::Lm).width(100).points(50_000),
    ] {
        let error = train.run(|_| -> f64 { panic!("work has started") }).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Argument);
        assert!(error.to_string().contains("GB of memory"), "{error}");
    }
}

#[test]
fn every_combination_of_options_gives_a_finite_model() {
    use Nonlinearity::{None, Relu, Sigmoid, Tanh};
    let domain = Domain::new([("x", -2.0, 1.0), ("y", 5.0, 6.0)]).unwrap();
    let inits = [Init::Paper, Init::Identity, Init::Normalised];
    for (kind, init) in KINDS.into_iter().flat_map(|kind| inits.map(|init| (kind, init))) {
        for activation in [None, Relu, Sigmoid, Tanh] {
            for (optimizer, blocks, points) in
                [(Optimizer::Adam, 0, 2), (Optimizer::Adam, 3, 70), (Optimizer::Lm, 2, 70)]
            {
                let train = Train::new(domain.clone()).kind(kind).init(init).activation(activation);
                let train = train.optimizer(optimizer).blocks(blocks).width(3).points(points);
                let model = train.epochs(3).run_formula("x*y, 7, 0").unwrap();
                let values = model.eval(&[0.0, 5.5]).unwrap();
                assert!(values[0].is_finite() && (values[1] - 7.0).abs() + values[2].abs() < 1e-6);
            }
        }
    }
}

#[test]
fn a_long_run_can_be_stopped() {
    let train = on_unit_interval().epochs(10_000_000).progress(|_| ControlFlow::Break(()));
    assert_eq!(train.run_formula(T9).unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn the_degrees_experiment_matches_pytorch_and_ranks_the_layers_as_the_paper_does() {
    // The medians of ten seeds of the same protocol in PyTorch 2.13, for T_9, T_11 and T_13.
    const MEDIANS: [(&str, [f64; 3]); 5] = [
        ("mlp", [1.4e-1, 1.5e-1, 2.8e-1]),
        ("single-gate relu", [2.3e-2, 9.5e-2, 1.8e-1]),
        ("single-gate", [2.4e-3, 1.0e-2, 2.0e-2]),
        ("product", [7.0e-4, 2.5e-3, 2.7e-3]),
        ("mlp identity", [1.3e-2, 2.1e-2, 1.6e-2]),
    ];
    let folder = tempfile::tempdir().unwrap();
    let files = Experiment::new(Study::Degrees).run(folder.path()).unwrap();
    assert_eq!(files.len(), 4);
    let table = fs::read_to_string(folder.path().join("degrees.csv")).unwrap();
    for (index, degree) in [9, 11, 13].into_iter().enumerate() {
        let median = |model: &str| -> f64 {
            let row = table.lines().find(|row| row.starts_with(&format!("{degree},{model},")));
            row.unwrap().split(',').nth(6).unwrap().parse().unwrap()
        };
        for (model, expected) in MEDIANS {
            assert!(median(model) <= 3.0 * expected[index], "{model} on T_{degree}");
        }
        assert!(10.0 * median("product") <= median("mlp"), "T_{degree}");
        assert!(median("product lm") < 1e-20 && median("exact") < 1e-28, "T_{degree}");
    }
}
