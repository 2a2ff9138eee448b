//! A grown network or a ridge sum in place of a reference, trained on free samples of it.

use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch, samples::column},
    eval::Evaluator,
    model::report::counted,
    network::Network,
};

use crate::{
    chart::change::Change,
    regress::{Family, Growth, Observations, by_columns},
    verify::Yardstick,
};

pub(crate) struct Regressed {
    pub network: Network,
    pub reason: String,
    pub fits: bool,
}

/// Enough for some hundred weights.
const ROWS: usize = 1500;
/// The multiply-adds for all outputs together: a few seconds.
const WORK: f64 = 3e10;

/// Adds units until the network is within `room` of the reference. `None` once it has `most`
/// parameters without being so.
pub(crate) fn regress(
    family: Family,
    change: &Change,
    (room, most): (f64, usize),
    yardstick: &mut Yardstick,
    watch: &mut Watch,
) -> Result<Option<Regressed>> {
    let (spans, outputs) = (change.spans(), change.outputs.len());
    let samples = yardstick.fresh_samples(ROWS);
    let points = by_columns(&change.apply_to_points(&samples.points), spans.len());
    let (mut growths, mut slacks) = (Vec::new(), Vec::new());
    for (output, (changed, &size)) in change.outputs.iter().zip(&yardstick.sizes).enumerate() {
        let truths = column(&samples.values, output, outputs);
        // The change of the changed output that makes an error of 1. Near a root of a square it has no floor.
        let unit = |truth: f64| {
            let unit = changed.slope(truth.abs().max(1e-3 * size.rms))
                * yardstick.measure.unit(size, truth);
            if unit.is_normal() { unit } else { 1.0 }
        };
        let values: Vec<f64> = truths.clone().map(|truth| changed.apply(truth)).collect();
        if !largest(values.iter().copied()).is_finite() {
            return Ok(None);
        }
        let least = truths.clone().map(unit).fold(f64::INFINITY, f64::min);
        let weights = truths.map(|truth| least / unit(truth)).collect();
        let data = Observations { points: points.clone(), values, weights };
        growths.push(Growth::new(family, data, WORK / outputs as f64, 0));
        slacks.push(0.2 * room * least);
    }
    loop {
        watch.tick()?;
        let network = change.network(|builder, inputs| {
            let nets = growths.iter().zip(&slacks);
            nets.map(|(growth, &slack)| growth.net().append(builder, inputs, slack)).collect()
        });
        if network.parameters() >= most || network.validate().is_err() {
            return Ok(None);
        }
        let evaluator = Evaluator::new(network.clone(), &spans);
        if largest(yardstick.distances(&evaluator)) <= room {
            yardstick.sharpen(&evaluator, watch)?;
        }
        let distances = yardstick.distances(&evaluator);
        let worst =
            (0..outputs).max_by(|&a, &b| distances[a].total_cmp(&distances[b])).unwrap_or(0);
        let fits = distances[worst] <= room;
        if fits || !growths[worst].grow() {
            let units = growths.iter().map(|growth| growth.net().units()).sum();
            let reason = match family {
                Family::Grown => format!("a grown network of {}", counted(units, "gate")),
                Family::Ridge => format!("a ridge sum of {}", counted(units, "cosine")),
            };
            return Ok(Some(Regressed { network, reason, fits }));
        }
    }
}
