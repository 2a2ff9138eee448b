//! A grown network or a ridge sum in place of a reference, trained on free samples of it.

use mulnet_runtime::{
    base::{error::Result, float::largest, progress::Watch, samples::column},
    eval::Evaluator,
    model::report::counted,
};

use super::request::Shaped;
use crate::{
    chart::change::Change,
    problem::{Method, Stop},
    regress::{Family, Growth, Observations, by_columns},
    verify::Distance,
};

/// Enough for some hundred weights.
const ROWS: usize = 1500;
/// The multiply-adds for all outputs together: a few seconds.
const WORK: f64 = 3e10;
/// Near a root of a square, a weight would have no bound, so values count as at least this share of
/// the RMS.
const NEAR_A_ROOT: f64 = 1e-3;
/// The share of the room that goes to dropping small weights.
const FOR_DROPPING: f64 = 0.2;

/// Adds units until the network is within `room` of the reference. `None` once it has `most`
/// parameters without being so.
pub(super) fn shape(
    family: Family,
    change: &Change,
    (room, most): (f64, usize),
    distance: &mut Distance,
    watch: &mut Watch,
) -> Result<Option<Shaped>> {
    let (spans, outputs) = (change.spans(), change.outputs.len());
    let samples = distance.fresh_samples(ROWS);
    let points = by_columns(&change.apply_to_points(&samples.points), spans.len());
    let (mut growths, mut slacks) = (Vec::new(), Vec::new());
    for (output, (changed, &size)) in change.outputs.iter().zip(&distance.sizes).enumerate() {
        let truths = column(&samples.values, output, outputs);
        // The change of the changed output that makes an error of 1.
        let unit = |truth: f64| {
            let unit = changed.slope(truth.abs().max(NEAR_A_ROOT * size.rms))
                * distance.measure.unit(size, truth);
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
        slacks.push(FOR_DROPPING * room * least);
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
        if largest(distance.distances(&evaluator)) <= room {
            distance.sharpen(&evaluator, watch)?;
        }
        let distances = distance.distances(&evaluator);
        let worst =
            (0..outputs).max_by(|&a, &b| distances[a].total_cmp(&distances[b])).unwrap_or(0);
        let fits = distances[worst] <= room;
        if fits || !growths[worst].grow() {
            let units = growths.iter().map(|growth| growth.net().units()).sum();
            let (method, reason) = match family {
                Family::Grown => {
                    (Method::Grown, format!("a grown network of {}", counted(units, "gate")))
                }
                Family::Ridge => {
                    (Method::Ridge, format!("a ridge sum of {}", counted(units, "cosine")))
                }
            };
            let stop = (!fits).then(|| Stop::Method(reason.clone()));
            return Ok(Some(Shaped { stop, method: Some(method), ..Shaped::new(network, reason) }));
        }
    }
}
