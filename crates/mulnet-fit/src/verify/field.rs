//! The errors of a field, from those of its coefficients.

use mulnet_runtime::{
    accuracy::tolerance::{Measure, Size, in_units},
    base::float::{largest, rms},
    model::report::OutputReport,
};

use super::{Comparison, margins::TRUNCATION};
use crate::chart::basis::Basis;

/// The report of each value. The three parts of its error are those of the coefficients, the most that the
/// basis was seen to leave of a curve, and the rounding of the sum. All values share one `size`.
pub(crate) fn field_errors(
    checks: &Comparison,
    basis: &Basis,
    (coefficients, left, rounding): (&[f64], f64, Vec<f64>),
    measure: Measure,
    size: Size,
) -> Vec<OutputReport> {
    let plain = Size { role: Size::default().role, ..size };
    let mut outputs: Vec<_> =
        (0..rounding.len()).map(|index| checks.report(index, measure, plain)).collect();
    // The components are orthogonal to each other, and to what they leave.
    let mean = coefficients.iter().fold(TRUNCATION * left, |sum, error| sum.hypot(*error));
    let mean =
        largest([mean + rms(rounding.iter().copied()), rms(outputs.iter().map(|own| own.rmse))]);
    for ((output, sum), rounding) in
        outputs.iter_mut().zip(basis.spread(coefficients)).zip(rounding)
    {
        let worst = largest([sum + TRUNCATION * left + rounding, output.max_abs_error]);
        output.error =
            in_units(if measure.is_mean() { mean } else { worst }, measure.unit(size, 0.0));
    }
    outputs
}
