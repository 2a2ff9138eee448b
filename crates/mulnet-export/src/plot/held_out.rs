//! The picture of a model that was fitted to runs.

use mulnet_runtime::{
    base::{error::Result, text::excerpt},
    model::{
        Model,
        report::{OutputReport, counted, shown, shown_r2},
    },
};

use super::{
    figure::{Figure, MAX_ROWS, Mark, Panel, Scale, Trace},
    response,
};

/// For each target, its held-out predictions against the truth and their residuals. Then come the responses.
pub(super) fn figure(model: &Model) -> Result<Figure> {
    let report = model.report();
    let mut all: Vec<Panel> =
        report.per_output.iter().zip(&model.truth().held_out).flat_map(panels).collect();
    for output in 0..report.outputs.len() {
        if all.len() <= 2 * MAX_ROWS {
            all.extend(response::panels(model, output)?);
        }
    }
    let rows =
        counted(report.calls.unwrap_or(0), if report.checks.is_some() { "call" } else { "row" });
    let cut = if all.len() > 2 * MAX_ROWS { " (first panels only)" } else { "" };
    all.truncate(2 * MAX_ROWS);
    let title =
        format!("{rows}: cross-validated {} error {}{cut}", report.measure, shown(report.error));
    Ok(Figure { title, columns: 2, panels: all })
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
