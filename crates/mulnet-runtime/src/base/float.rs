//! Small facts about doubles.

use std::fmt;

/// The position of `x` among all doubles in ascending order; both zeros have rank 0.
fn rank(x: f64) -> i64 {
    let magnitude = x.abs().to_bits() as i64;
    if x < 0.0 { -magnitude } else { magnitude }
}

/// The number of steps from `low` to `high` through neighbouring doubles.
pub fn steps_between(low: f64, high: f64) -> u64 {
    rank(high).abs_diff(rank(low))
}

/// The double in `(low, high]` that has as many doubles of `[low, high]` on either side.
pub fn middle_double(low: f64, high: f64) -> f64 {
    let middle = rank(low).saturating_add_unsigned(steps_between(low, high).div_ceil(2));
    f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
}

/// The least double of `(low, high]` that passes a monotone test, which `low` must fail.
pub fn first_passing(mut low: f64, mut high: f64, passes: impl Fn(f64) -> bool) -> f64 {
    while steps_between(low, high) > 1 {
        let middle = middle_double(low, high);
        if passes(middle) { high = middle } else { low = middle }
    }
    high
}

/// The gap between `x` and the next double away from zero.
#[inline]
pub fn ulp(x: f64) -> f64 {
    x.abs().next_up() - x.abs()
}

/// Adding this to a double below 2^51 and subtracting it again rounds that to a whole number.
pub const SHIFTER: f64 = (3u64 << 51) as f64;

/// The nearest whole number, as every export finds it.
#[inline]
pub fn nearest_whole(x: f64) -> f64 {
    (x + SHIFTER) - SHIFTER
}

/// The larger of two errors, where NaN counts as infinite. `f64::max` would hide it.
#[inline]
pub fn worse(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::INFINITY } else { a.max(b) }
}

/// The largest magnitude, or 0 for no values. NaN counts as infinite.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, |most, value| worse(most, value.abs()))
}

/// Eight running sums let the compiler use vectors, and fix the order of the additions.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The root mean square, free of overflow and underflow.
pub fn rms(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = largest(values.clone());
    if peak == 0.0 || peak.is_infinite() {
        return peak;
    }
    let (sum, count) =
        values.fold((0.0, 0.0), |(sum, count), v| (sum + (v / peak).powi(2), count + 1.0));
    peak * f64::sqrt(sum / count)
}

/// The most that writing `cells` with a fixed number of decimals or of digits, or as singles, can
/// have moved them.
pub fn rounding(cells: &[f64]) -> f64 {
    let (mut first, mut last, mut digits) = (i32::MIN / 2, i32::MAX, 0);
    for cell in cells.iter().filter(|cell| cell.is_normal()) {
        let text = format!("{:e}", cell.abs());
        let (mantissa, exponent) = text.split_once('e').expect("it is in scientific notation");
        let exponent: i32 = exponent.parse().expect("an exponent is whole");
        let decimals = mantissa.len().saturating_sub(2) as i32;
        (first, last) = (first.max(exponent), last.min(exponent - decimals));
        digits = digits.max(decimals);
    }
    // Round numbers such as 300 were not rounded to hundreds unless they are large.
    let decimal = 0.5 * 10f64.powi(last.max(first - digits).min((first - 2).max(0)));
    let are_singles = cells.iter().all(|&cell| f64::from(cell as f32) == cell);
    let single = f64::from(f32::EPSILON) * largest(cells.iter().copied());
    if are_singles { decimal.max(single) } else { decimal }
}

/// Shows a double in the fewest digits that read back exactly.
pub struct Exact(pub f64);

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Outside this range, plain notation pads the digits with many zeros.
        if self.0 == 0.0 || (1e-4..1e15).contains(&self.0.abs()) {
            write!(f, "{}", self.0)
        } else {
            write!(f, "{:e}", self.0)
        }
    }
}

/// The least number of two significant digits that is at least `value`, for promises to users.
pub fn rounded_up(value: f64) -> f64 {
    let round = |x: f64| format!("{x:.1e}").parse().unwrap_or(x);
    let mut padded = value;
    while round(padded) < value {
        padded = (padded + 0.005 * padded.abs()).next_up();
    }
    round(padded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bisection_lands_on_the_exact_double() {
        for edge in [-3.5, -1e-300, 0.0, 5e-324, 0.2, 7e200] {
            assert_eq!(first_passing(-1e300, 1e300, |x| x >= edge), edge);
        }
    }

    #[test]
    fn nan_is_never_hidden() {
        assert_eq!(largest([1.0, f64::NAN, 2.0]), f64::INFINITY);
    }

    #[test]
    fn rms_survives_extreme_scales() {
        assert_eq!(rms([3e300, -3e300].into_iter()), 3e300);
        assert_eq!(rms([3e-300, -3e-300].into_iter()), 3e-300);
    }

    #[test]
    fn rounding_up_never_rounds_down() {
        assert_eq!([1.21e-7, 1.2e-7, 9.91, 0.0].map(rounded_up), [1.3e-7, 1.2e-7, 10.0, 0.0]);
        assert_eq!(rounded_up(-1.26), -1.2);
    }
}
