//! The paper's Figure 2: T_9, T_11 and T_13, by networks of depth n and width 10.

use mulnet_export::plot::figure::{Axis, Figure, Mark, Panel};
use mulnet_runtime::base::error::Result;

use super::{
    Lab,
    contest::{
        self, BY_ADAM, Contender, Entry, LOWEST_SHOWN, SEEDS, SPAN, polynomial, quantile, values,
    },
    findings::Findings,
};

const DEGREES: [usize; 3] = [9, 11, 13];
const WIDTH: usize = 10;
const CURVE_POINTS: usize = 240;

pub(super) fn run(lab: &mut Lab) -> Result<Findings> {
    lab.watch.progress.stage = "training";
    let (mut entries, mut functions, mut seeds) = (Vec::new(), Vec::new(), Vec::new());
    for degree in DEGREES {
        let mut own = Vec::new();
        for contender in BY_ADAM {
            own.push(Entry::train(lab, contender, degree, [degree, WIDTH])?);
            lab.watch.progress.fraction += 1.0 / (DEGREES.len() * BY_ADAM.len()) as f64;
        }
        own.extend(Entry::yardsticks(lab, degree)?);
        functions.push(function_panels(&own, degree)?);
        seeds.push(seed_panels(&own, degree));
        entries.extend(own);
    }
    let [summary, runs] = contest::tables(&entries);
    Ok(Findings {
        tables: vec![("degrees", summary), ("degrees-runs", runs)],
        figures: vec![
            ("degrees", by_columns("The best of ten seeds, with n blocks of width 10", functions)),
            ("degrees-seeds", by_columns("All ten seeds, with n blocks of width 10", seeds)),
        ],
    })
}

fn by_columns<const ROWS: usize>(title: &str, columns: Vec<[Panel; ROWS]>) -> Figure {
    let mut columns: Vec<_> = columns.into_iter().map(IntoIterator::into_iter).collect();
    let count = columns.len();
    let panels = (0..ROWS * count).filter_map(|index| columns[index % count].next()).collect();
    Figure { title: title.into(), columns: count, panels }
}

/// The polynomial with the best networks, and their errors.
fn function_panels(entries: &[Entry], degree: usize) -> Result<[Panel; 2]> {
    let place = |index: usize| SPAN.point(2.0 * index as f64 / CURVE_POINTS as f64 - 1.0);
    let points: Vec<f64> = (0..=CURVE_POINTS).map(place).collect();
    let truths = polynomial(degree, &points)?;
    let [mut functions, mut errors] =
        [("", "value"), (": error", "network − polynomial")].map(|(title, y)| Panel {
            title: format!("T{degree}{title}"),
            x: Axis::linear("x"),
            y: Axis::linear(y),
            ..Panel::default()
        });
    let drawn = [Contender::Mlp, Contender::MlpIdentity, Contender::SingleGate, Contender::Product];
    for entry in entries.iter().filter(|entry| drawn.contains(&entry.contender)) {
        let found = values(&entry.runs[0].network, &points);
        let curve: Vec<_> = points.iter().copied().zip(found).collect();
        let misses = curve.iter().zip(&truths).map(|(&(x, y), truth)| (x, y - truth)).collect();
        functions.series.push(entry.contender.series(Mark::Line, false, curve));
        errors.series.push(entry.contender.series(Mark::Line, true, misses));
    }
    let truth = points.into_iter().zip(truths).collect();
    functions.series.push(Contender::Exact.series(Mark::Dashes, false, truth));
    functions.title += " (dashed) and the networks";
    Ok([functions, errors])
}

/// Adam's median loss by epoch, and every seed's test error without and with the yardsticks.
fn seed_panels(entries: &[Entry], degree: usize) -> [Panel; 3] {
    let is_adam = |entry: &&Entry| BY_ADAM.contains(&entry.contender);
    let learning = |entry: &Entry| {
        // A run that overflows ends early.
        let epochs = entry.runs.iter().map(|run| run.losses.len()).min().unwrap_or(0);
        let median = |epoch: usize| {
            let losses = entry.runs.iter().map(|run| run.losses[epoch].test).collect();
            (epoch as f64, quantile(losses, 0.5))
        };
        entry.contender.series(Mark::Line, true, (0..epochs).map(median).collect())
    };
    let ranked = |entry: &Entry| {
        let point =
            |rank: usize| ((rank + 1) as f64, entry.test_mse(rank as f64 / (SEEDS - 1) as f64));
        entry.contender.series(Mark::Line, !is_adam(&entry), (0..SEEDS).map(point).collect())
    };
    let panel = |title: &str, x: &str, lowest: f64, series| Panel {
        title: format!("T{degree}: {title}"),
        x: Axis::linear(x),
        y: Axis::log("test MSE").within(lowest, 1.0),
        series,
        ..Panel::default()
    };
    let (by_adam, rank) = (entries.iter().filter(is_adam), "seeds, from best to worst");
    [
        panel("median during training", "epoch", 1e-6, by_adam.clone().map(learning).collect()),
        panel("after Adam", rank, 1e-6, by_adam.map(ranked).collect()),
        panel(
            "beside Levenberg-Marquardt (4 blocks)",
            rank,
            LOWEST_SHOWN,
            entries.iter().map(ranked).collect(),
        ),
    ]
}
