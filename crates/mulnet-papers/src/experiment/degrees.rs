//! The paper's Figure 2: T_9, T_11 and T_13, by networks of depth n and width 10.

use mulnet_export::plot::figure::{Figure, Mark, Panel, Scale};
use mulnet_runtime::base::error::Result;

use super::{
    Lab,
    lab::Files,
    runs::{
        self, Architecture, BY_ADAM, LOWEST_SHOWN, RunSet, SEEDS, SPAN, polynomial, quantile,
        values,
    },
};

const DEGREES: [usize; 3] = [9, 11, 13];
const WIDTH: usize = 10;
const CURVE_POINTS: usize = 240;

pub(super) fn run(lab: &mut Lab) -> Result<Files> {
    lab.watch.progress.stage = "training";
    let (mut entries, mut functions, mut seeds) = (Vec::new(), Vec::new(), Vec::new());
    for degree in DEGREES {
        let mut own = Vec::new();
        for architecture in BY_ADAM {
            own.push(RunSet::train(lab, architecture, degree, [degree, WIDTH])?);
            lab.watch.progress.fraction += 1.0 / (DEGREES.len() * BY_ADAM.len()) as f64;
        }
        own.extend(RunSet::baselines(lab, degree)?);
        functions.push(function_panels(&own, degree)?);
        seeds.push(seed_panels(&own, degree));
        entries.extend(own);
    }
    let [summary, runs] = runs::tables(&entries);
    Ok(vec![
        ("degrees.csv", summary),
        ("degrees-runs.csv", runs),
        ("degrees.svg", by_columns("The best of ten seeds, with n blocks of width 10", functions)),
        ("degrees-seeds.svg", by_columns("All ten seeds, with n blocks of width 10", seeds)),
    ])
}

fn by_columns<const ROWS: usize>(title: &str, columns: Vec<[Panel; ROWS]>) -> String {
    let mut columns: Vec<_> = columns.into_iter().map(IntoIterator::into_iter).collect();
    let count = columns.len();
    let panels = (0..ROWS * count).filter_map(|index| columns[index % count].next()).collect();
    Figure { title: title.into(), columns: count, panels }.to_svg()
}

/// The polynomial with the best networks, and their errors.
fn function_panels(entries: &[RunSet], degree: usize) -> Result<[Panel; 2]> {
    let place = |index: usize| SPAN.point(2.0 * index as f64 / CURVE_POINTS as f64 - 1.0);
    let points: Vec<f64> = (0..=CURVE_POINTS).map(place).collect();
    let truths = polynomial(degree, &points)?;
    let panel = |title, y| Panel::new(title, Scale::linear("x"), Scale::linear(y), Vec::new());
    let mut functions = panel(format!("T{degree} (dashed) and the networks"), "value");
    let mut errors = panel(format!("T{degree}: error"), "network − polynomial");
    let drawn = [
        Architecture::Mlp,
        Architecture::MlpIdentity,
        Architecture::SingleGate,
        Architecture::Product,
    ];
    for entry in entries.iter().filter(|entry| drawn.contains(&entry.architecture)) {
        let found = values(&entry.runs[0].network, &points);
        let curve: Vec<_> = points.iter().copied().zip(found).collect();
        let misses = curve.iter().zip(&truths).map(|(&(x, y), truth)| (x, y - truth)).collect();
        functions.series.push(entry.architecture.series(Mark::Line, false, curve));
        errors.series.push(entry.architecture.series(Mark::Line, true, misses));
    }
    let truth = points.into_iter().zip(truths).collect();
    functions.series.push(Architecture::Exact.series(Mark::Dashes, false, truth));
    Ok([functions, errors])
}

/// Adam's median loss by epoch, and every seed's test error without and with the baselines.
fn seed_panels(entries: &[RunSet], degree: usize) -> [Panel; 3] {
    let is_adam = |entry: &&RunSet| BY_ADAM.contains(&entry.architecture);
    let learning = |entry: &RunSet| {
        // A run that overflows ends early.
        let epochs = entry.runs.iter().map(|run| run.losses.len()).min().unwrap_or(0);
        let median = |epoch: usize| {
            let losses = entry.runs.iter().map(|run| run.losses[epoch].test).collect();
            (epoch as f64, quantile(losses, 0.5))
        };
        entry.architecture.series(Mark::Line, true, (0..epochs).map(median).collect())
    };
    let ranked = |entry: &RunSet| {
        let point =
            |rank: usize| ((rank + 1) as f64, entry.test_mse(rank as f64 / (SEEDS - 1) as f64));
        entry.architecture.series(Mark::Line, !is_adam(&entry), (0..SEEDS).map(point).collect())
    };
    let panel = |title: &str, x: &str, lowest: f64, series| {
        let y = Scale::log("test MSE").within(lowest, 1.0);
        Panel::new(format!("T{degree}: {title}"), Scale::linear(x), y, series)
    };
    let all = entries.iter().map(ranked).collect();
    let (by_adam, rank) = (entries.iter().filter(is_adam), "seeds, from best to worst");
    [
        panel("median during training", "epoch", 1e-6, by_adam.clone().map(learning).collect()),
        panel("after Adam", rank, 1e-6, by_adam.map(ranked).collect()),
        panel("beside Levenberg-Marquardt (4 blocks)", rank, LOWEST_SHOWN, all),
    ]
}
