//! The paper's Figure 1: T_12 and T_15 as depth and width grow together.

use mulnet_export::plot::figure::{Axis, Figure, Mark, Panel};
use mulnet_runtime::base::error::Result;

use super::{
    Lab,
    contest::{self, BY_ADAM, Contender, Entry, LOWEST_SHOWN},
    findings::Findings,
};

const DEGREES: [usize; 2] = [12, 15];
/// The paper's text gives no sizes. These end at the depth of its exact construction.
const SIZES: [usize; 5] = [3, 6, 9, 12, 15];

pub(super) fn run(lab: &mut Lab) -> Result<Findings> {
    lab.watch.progress.stage = "training";
    let mut entries = Vec::new();
    for degree in DEGREES {
        for contender in BY_ADAM {
            for size in SIZES {
                entries.push(Entry::train(lab, contender, degree, [size; 2])?);
            }
            lab.watch.progress.fraction += 1.0 / (DEGREES.len() * BY_ADAM.len()) as f64;
        }
        entries.extend(Entry::yardsticks(lab, degree)?);
    }
    let panels = DEGREES.iter().flat_map(|&degree| panels(&entries, degree)).collect();
    let title = "Test error as depth and width grow together, over ten seeds".into();
    let [summary, runs] = contest::tables(&entries);
    Ok(Findings {
        tables: vec![("capacity", summary), ("capacity-runs", runs)],
        figures: vec![("capacity", Figure { title, columns: 3, panels })],
    })
}

fn panels(entries: &[Entry], degree: usize) -> [Panel; 3] {
    let of = |contender: Contender| {
        entries.iter().filter(move |entry| entry.degree == degree && entry.contender == contender)
    };
    let curve = |contender: Contender, share: f64, is_labelled: bool| {
        let mut points: Vec<_> =
            of(contender).map(|entry| (entry.blocks as f64, entry.test_mse(share))).collect();
        if let [(_, level)] = points[..] {
            points = SIZES.map(|size| (size as f64, level)).to_vec();
        }
        contender.series(Mark::Line, is_labelled, points)
    };
    let dots = |(place, contender): (usize, Contender)| {
        // Side by side, so that the contenders do not hide each other.
        let shift = 0.18 * (place as f64 - 2.0);
        let points = of(contender).flat_map(|entry| {
            entry.runs.iter().map(move |run| (entry.blocks as f64 + shift, run.test_mse))
        });
        contender.series(Mark::Dots, false, points.collect())
    };
    let panel = |title: &str, y: Axis, series| Panel {
        title: format!("T{degree}: {title}"),
        x: Axis::linear("blocks = width"),
        y,
        series,
        ..Panel::default()
    };
    let (axis, all) = (Axis::log("test MSE"), BY_ADAM.into_iter());
    let shared = axis.clone().within(1e-7, 1.0);
    let medians = all.clone().map(|contender| curve(contender, 0.5, false));
    let yardsticks = [Contender::ProductLm, Contender::Exact].map(|c| curve(c, 0.5, true));
    [
        panel(
            "minimum, as in the paper",
            shared.clone(),
            all.clone().map(|c| curve(c, 0.0, true)).collect(),
        ),
        panel(
            "median, and every seed",
            shared,
            medians.clone().chain(all.enumerate().map(dots)).collect(),
        ),
        panel(
            "medians beside two of fixed size",
            axis.within(LOWEST_SHOWN, 1.0),
            medians.chain(yardsticks).collect(),
        ),
    ]
}
