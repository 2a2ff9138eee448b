//! The picture of a model that was fitted to a table.

use mulnet_runtime::{
    base::text::excerpt,
    model::{
        Model,
        report::{OutputReport, counted, shown, shown_r2},
    },
};

use super::figure::{Figure, MAX_ROWS, Mark, Panel, Scale, Trace};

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
    let dots = |place: fn(&[f64; 2]) -> (f64, f64)| {
        Trace::new("", Mark::Dots, 0, pairs.iter().map(place).collect())
    };
    let line = |label, points: [(f64, f64); 2]| Trace::new(label, Mark::Dashes, 1, points.into());
    let against_truth = vec![
        dots(|&[truth, prediction]| (truth, prediction)),
        line("exact", ends(0).map(|end| (end, end))),
    ];
    let residuals = vec![
        dots(|&[truth, prediction]| (prediction, truth - prediction)),
        line("± RMS", ends(1).map(|end| (end, output.rmse))),
        line("", ends(1).map(|end| (end, -output.rmse))),
    ];
    let score = output.r2.map_or_else(String::new, |r2| format!(", R² {}", shown_r2(r2)));
    let [truth, predicted] =
        ["true", "predicted"].map(|word| Scale::linear(format!("{word} {name}")));
    let (title, difference) =
        (format!("residuals, RMS {}", shown(output.rmse)), Scale::linear("true − predicted"));
    [
        Panel::new(
            format!("{name} at held-out rows{score}"),
            truth,
            predicted.clone(),
            against_truth,
        ),
        Panel::new(title, predicted, difference, residuals),
    ]
}
