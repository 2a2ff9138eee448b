//! The part of each input that a plot shows, and on which scale.

use mulnet_runtime::{
    accuracy::tolerance::Measure,
    base::float::largest,
    geometry::{input::Input, region::Span},
    model::{Model, report::Report},
};

use super::figure::Scale;

/// A linear axis flattens values that lie this factor below the largest.
pub(super) const WIDE_RATIO: f64 = 1e3;
/// An infinite range is shown until the model has come this near to its limit, as a share of its course.
const NEAR_THE_LIMIT: f64 = 0.01;
/// Or else for this many times the size of its finite end.
const FURTHEST: f64 = 1e6;

/// One for each input: a finite range.
pub(super) fn views(model: &Model) -> Vec<Input> {
    let inputs = model.domain().inputs();
    let view = |(axis, input): (usize, &Input)| {
        let (low, high) =
            if input.is_infinite() { shown_part(model, axis) } else { input.bounds() };
        let is_wide = low > 0.0 && high > WIDE_RATIO * low;
        match input {
            _ if input.is_whole() => input.clone(),
            Input::Log(..) if low > 0.0 => Input::Log(low, high),
            _ if is_wide
                && (input.is_infinite() || model.report().measure == Measure::Relative) =>
            {
                Input::Log(low, high)
            }
            _ => Input::Real(low, high),
        }
    };
    inputs.iter().enumerate().map(view).collect()
}

/// The middles of `count` equal parts, which miss the round numbers where a 0/0 would sit.
pub(super) fn even_points(view: &Input, count: usize) -> Vec<f64> {
    (0..count).map(|index| view.point((2 * index + 1) as f64 / count as f64 - 1.0)).collect()
}

/// To end a title with.
pub(super) fn verdict(report: &Report) -> String {
    let (Some(met), Some(tol)) = (report.met, report.tolerances()) else { return String::new() };
    let words = if tol.len() > 30 { "tolerances".into() } else { format!("tolerance {tol}") };
    format!(", {words} {}", if met { "met" } else { "NOT MET" })
}

pub(super) fn scale(name: &str, view: &Input) -> Scale {
    let (low, high) = view.bounds();
    match view {
        Input::Log(..) => Scale::log(name).within(low, high),
        Input::Real(..) => Scale::linear(name).within(low, high),
        _ => {
            let key = view
                .labels()
                .iter()
                .zip(0..)
                .take(6)
                .map(|(label, at): (_, u8)| format!("  {at}: {label}"));
            Scale::linear(format!("{name}{}", key.collect::<String>()))
                .within(low - 0.5, high + 0.5)
        }
    }
}

/// Of an input with an infinite end, on the line through the middle of the others.
fn shown_part(model: &Model, axis: usize) -> (f64, f64) {
    let (inputs, span) = (model.domain().inputs(), model.domain().spans()[axis]);
    let (low, high) = inputs[axis].bounds();
    let start = [low, high].into_iter().find(|end| end.is_finite()).unwrap_or(0.0);
    let mut point: Vec<f64> = inputs.iter().map(|input| input.point(0.0)).collect();
    let mut value = |x: f64| {
        point[axis] = span.clamp(x);
        model.evaluator().values(&point, 1)[0]
    };
    let mut end = |side: f64| {
        let size = start.abs().max(1.0);
        let doublings = std::iter::successors(Some(FURTHEST * size), |reach| Some(reach / 2.0));
        let places: Vec<f64> = doublings.take(60).map(|reach| start + side * reach).collect();
        let limit = value(side * f64::MAX);
        let gaps: Vec<f64> = places.iter().map(|&x| (value(x) - limit).abs()).collect();
        let near = NEAR_THE_LIMIT * largest(gaps.iter().copied());
        places[gaps.iter().position(|&gap| gap > near).unwrap_or(0).saturating_sub(2)]
    };
    let part = Span {
        low: if low.is_finite() { low } else { end(-1.0) },
        high: if high.is_finite() { high } else { end(1.0) },
    };
    (part.low, part.high)
}
