//! The paper's Figure 1: T_12 and T_15 as depth and width grow together.

use mulnet_export::plot::figure::{Figure, Mark, Panel, Scale};
use mulnet_runtime::base::error::Result;

use super::{
    Lab,
    lab::Files,
    runs::{self, Architecture, BY_ADAM, LOWEST_SHOWN, RunSet},
};

const DEGREES: [usize; 2] = [12, 15];
/// The paper's text gives no sizes. These end at the depth of its exact construction.
const SIZES: [usize; 5] = [3, 6, 9, 12, 15];

pub(super) fn run(lab: &mut Lab) -> Result<Files> {
    lab.watch.progress.stage = "training";
    let mut entries = Vec::new();
    for degree in DEGREES {
        for architecture in BY_ADAM {
            for size in SIZES {
                entries.push(RunSet::train(lab, architecture, degree, [size; 2])?);
            }
            lab.watch.progress.fraction += 1.0 / (DEGREES.len() * BY_ADAM.len()) as f64;
        }
        entries.extend(RunSet::baselines(lab, degree)?);
    }
    let panels = DEGREES.iter().flat_map(|&degree| panels(&entries, degree)).collect();
    let title = "Test error as depth and width grow together, over ten seeds".into();
    let [summary, runs] = runs::tables(&entries);
    let figure = Figure { title, columns: 3, panels }.to_svg();
    Ok(vec![("capacity.csv", summary), ("capacity-runs.csv", runs), ("capacity.svg", figure)])
}

fn panels(entries: &[RunSet], degree: usize) -> [Panel; 3] {
    let of = |architecture: Architecture| {
        entries
            .iter()
            .filter(move |entry| entry.degree == degree && entry.architecture == architecture)
    };
    let curve = |architecture: Architecture, share: f64, is_labelled: bool| {
        let mut points: Vec<_> =
            of(architecture).map(|entry| (entry.blocks as f64, entry.test_mse(share))).collect();
        if let [(_, level)] = points[..] {
            points = SIZES.map(|size| (size as f64, level)).to_vec();
        }
        architecture.series(Mark::Line, is_labelled, points)
    };
    let dots = |(place, architecture): (usize, Architecture)| {
        // Side by side, so that the architectures do not hide each other.
        let shift = 0.18 * (place as f64 - 2.0);
        let points = of(architecture).flat_map(|entry| {
            entry.runs.iter().map(move |run| (entry.blocks as f64 + shift, run.test_mse))
        });
        architecture.series(Mark::Dots, false, points.collect())
    };
    let panel = |title: &str, y, series| {
        Panel::new(format!("T{degree}: {title}"), Scale::linear("blocks = width"), y, series)
    };
    let (axis, all) = (Scale::log("test MSE"), BY_ADAM.into_iter());
    let shared = axis.clone().within(1e-7, 1.0);
    let medians = all.clone().map(|architecture| curve(architecture, 0.5, false));
    let baselines = [Architecture::ProductLm, Architecture::Exact].map(|c| curve(c, 0.5, true));
    let minima = all.clone().map(|architecture| curve(architecture, 0.0, true)).collect();
    let every_seed = medians.clone().chain(all.enumerate().map(dots)).collect();
    let beside = medians.chain(baselines).collect();
    [
        panel("minimum, as in the paper", shared.clone(), minima),
        panel("median, and every seed", shared, every_seed),
        panel("medians beside two of fixed size", axis.within(LOWEST_SHOWN, 1.0), beside),
    ]
}
