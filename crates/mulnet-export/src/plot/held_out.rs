//! The picture of a model that was fitted to a table.

use mulnet_runtime::{
    base::text::excerpt,
    model::{
        Model,
        report::{OutputReport, counted, shown},
    },
};

use super::figure::{Axis, Figure, MAX_ROWS, Mark, Panel, Series};

/// For each target, its held-out predictions against the truth, and their residuals.
pub(super) fn figure(model: &Model) -> Figure {
    let report = model.report();
    let targets = report.per_output.iter().zip(&model.truth().held_out).take(MAX_ROWS);
    let rows = counted(report.calls.unwrap_or(0), "row");
    let cut = if report.outputs.len() > MAX_ROWS { " (first targets only)" } else { "" };
    let title =
        format!("{rows}: cross-validated {} error {}{cut}", report.measure, shown(report.error));
    Figure { title, columns: 2, panels: targets.flat_map(panels).collect() }
}

fn panels((output, pairs): (&OutputReport, &Vec<[f64; 2]>)) -> [Panel; 2] {
    let name: String = excerpt(&output.name).chars().take(30).collect();
    let ends = |side: usize| {
        let values = || pairs.iter().map(|pair| pair[side]);
        [values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max)]
    };
    let dots = |points| Series { label: String::new(), mark: Mark::Dots, colour: 0, points };
    let line = |label: &str, points: [(f64, f64); 2]| Series {
        label: label.into(),
        mark: Mark::Dashes,
        colour: 1,
        points: points.into(),
    };
    let score = output.r2.map_or_else(String::new, |r2| {
        format!(", R² {}", mulnet_runtime::model::report::shown_r2(r2))
    });
    let against_truth = Panel {
        title: format!("{name} at held-out rows{score}"),
        x: Axis::linear(format!("true {name}")),
        y: Axis::linear(format!("predicted {name}")),
        map: None,
        series: vec![
            dots(pairs.iter().map(|&[truth, prediction]| (truth, prediction)).collect()),
            line("exact", ends(0).map(|end| (end, end))),
        ],
    };
    let residuals = Panel {
        title: format!("residuals, RMS {}", shown(output.rmse)),
        x: Axis::linear(format!("predicted {name}")),
        y: Axis::linear("true − predicted"),
        map: None,
        series: vec![
            dots(
                pairs.iter().map(|&[truth, prediction]| (prediction, truth - prediction)).collect(),
            ),
            line("± RMS", ends(1).map(|end| (end, output.rmse))),
            line("", ends(1).map(|end| (end, -output.rmse))),
        ],
    };
    [against_truth, residuals]
}
