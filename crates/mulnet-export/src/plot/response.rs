//! The response of a model of runs to each input, with its error bars.

use mulnet_runtime::{
    base::{error::Result, samples::column},
    geometry::{input::Input, region::grid_points},
    model::Model,
};

use super::{
    figure::{Mark, Panel, Scale, Trace},
    view,
};

pub(super) const LEVEL: f64 = 0.95;
const POINTS: usize = 160;

/// The point that the inputs are varied from: the middle of the box, or else a run, which is in the domain.
pub(super) fn anchor(model: &Model, views: &[Input]) -> Result<(Vec<f64>, &'static str)> {
    let middle: Vec<f64> = views.iter().map(|view| view.point(0.0)).collect();
    if model.contains(&middle)?[0] {
        return Ok((middle, "at their middles"));
    }
    let runs = model.truth().band.iter().flat_map(|band| &band.points);
    let known = runs.chain(model.truth().samples.iter().map(|sample| &sample.point)).next();
    Ok((known.cloned().unwrap_or(middle), "as in one run"))
}

/// The area between two curves.
pub(super) fn band(
    x: &[f64],
    low: impl Iterator<Item = f64>,
    high: impl Iterator<Item = f64>,
) -> Trace {
    let upper: Vec<_> = x.iter().copied().zip(high).collect();
    let outline = x.iter().copied().zip(low).chain(upper.into_iter().rev());
    Trace::new("95% interval", Mark::Band, 0, outline.collect())
}

/// One panel for each input.
pub(super) fn panels(model: &Model, output: usize) -> Result<Vec<Panel>> {
    let (views, name, outputs) =
        (view::views(model), &model.outputs()[output], model.outputs().len());
    let (anchor, others) = anchor(model, &views)?;
    let panel = |(axis, view): (usize, &Input)| {
        let mut axes: Vec<Vec<f64>> = anchor.iter().map(|&x| vec![x]).collect();
        axes[axis] = view::even_points(view, POINTS);
        axes[axis].dedup();
        let (x, points) = (&axes[axis], grid_points(&axes));
        let (values, (low, high)) =
            (model.eval(&points)?, model.evaluation().interval(&points, LEVEL)?);
        let curve = x.iter().copied().zip(column(&values, output, outputs)).collect();
        let mut series = vec![
            band(x, column(&low, output, outputs), column(&high, output, outputs)),
            Trace::new("", if view.is_whole() { Mark::Dots } else { Mark::Line }, 0, curve),
        ];
        if axis > 0 {
            series[0].label.clear();
        }
        let title = if views.len() == 1 {
            name.clone()
        } else {
            format!("{name} with the other inputs {others}")
        };
        Ok(Panel::new(
            title,
            view::scale(&model.domain().names()[axis], view),
            Scale::linear(name),
            series,
        ))
    };
    let mut panels: Vec<Panel> = views.iter().enumerate().map(panel).collect::<Result<_>>()?;
    // On one scale, the panels show which inputs matter.
    let heights = || panels.iter().flat_map(|panel| &panel.series[0].points).map(|point| point.1);
    let (low, high) = (heights().fold(f64::NAN, f64::min), heights().fold(f64::NAN, f64::max));
    let room = 0.04 * (high - low);
    panels.iter_mut().for_each(|panel| panel.y = panel.y.clone().within(low - room, high + room));
    Ok(panels)
}
