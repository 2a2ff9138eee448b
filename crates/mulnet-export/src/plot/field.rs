//! The picture of a model of curves: some that it has not seen, and how each input moves them.

use mulnet_runtime::{
    base::error::Result,
    model::{
        Model,
        report::{counted, shown},
    },
};

use super::{
    figure::{Figure, MAX_ROWS, Mark, Panel, Scale, Trace},
    response, view,
};

/// Those that it was tested on, each with its prediction.
fn tested_curves(model: &Model) -> Result<Vec<[Vec<f64>; 2]>> {
    let truth = model.truth();
    let count = truth.held_out.iter().map(Vec::len).min().unwrap_or(0);
    let held_out = (0..count).map(|row| {
        Ok([0, 1].map(|side| truth.held_out.iter().map(|pairs| pairs[row][side]).collect()))
    });
    held_out
        .chain(
            truth
                .samples
                .iter()
                .map(|sample| Ok([sample.values.clone(), model.eval(&sample.point)?])),
        )
        .collect()
}

pub(super) fn figure(model: &Model) -> Result<Figure> {
    let (report, views) = (model.report(), view::views(model));
    let x: Vec<f64> = (1..=model.outputs().len()).map(|number| number as f64).collect();
    let trace = |label: &str, mark, colour, values: &[f64]| {
        Trace::new(label, mark, colour, x.iter().copied().zip(values.iter().copied()).collect())
    };
    let panel = |title: String, label, series| {
        Panel::new(title, Scale::linear("output"), Scale::linear(label), series)
    };
    let (mut curves, mut errors) = (Vec::new(), Vec::new());
    for (index, [truth, found]) in tested_curves(model)?.into_iter().enumerate() {
        let label = |text| if index == 0 { text } else { "" };
        let difference: Vec<f64> =
            truth.iter().zip(&found).map(|(truth, found)| truth - found).collect();
        curves.extend([
            trace(label("true"), Mark::Line, index, &truth),
            trace(label("predicted"), Mark::Dashes, 6, &found),
        ]);
        errors.push(trace("", Mark::Line, index, &difference));
    }
    let mut panels = vec![
        panel("curves that the model has not seen".into(), "value", curves),
        panel("their errors".into(), "true − predicted", errors),
    ];

    let (anchor, others) = response::anchor(model, &views)?;
    let (middle, (low, high)) =
        (model.eval(&anchor)?, model.evaluation().interval(&anchor, response::LEVEL)?);
    for (axis, (view, name)) in
        views.iter().zip(model.domain().names()).enumerate().take(2 * MAX_ROWS - 2)
    {
        let mut series = vec![
            response::band(&x, low.iter().copied(), high.iter().copied()),
            trace("", Mark::Line, 0, &middle),
        ];
        for (colour, end) in [(2, view.bounds().0), (1, view.bounds().1)] {
            let mut point = anchor.clone();
            point[axis] = end;
            series.push(trace(
                &format!("{name}={}", view.spelled(end)),
                Mark::Line,
                colour,
                &model.eval(&point)?,
            ));
        }
        panels.push(panel(format!("by {name}, with the other inputs {others}"), "value", series));
    }
    let (values, error) = (counted(x.len(), "value"), shown(report.error));
    let title = format!(
        "a field of {values}: {} error {error} ({}){}",
        report.measure,
        report.evidence,
        view::verdict(report)
    );
    Ok(Figure { title, columns: 2, panels })
}
