//! The steps of a formula, which keep the exact meaning of what was written.

use std::cmp::Ordering;

use super::functions::Builtin;

/// An operation on the results of earlier steps. Nothing is rearranged, so a formula rounds just as
/// it is written.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Input(usize),
    /// The nearest double, and how the number as written compares with it.
    Constant(f64, Ordering),
    Negate(usize),
    Binary(Operator, [usize; 2]),
    /// A function of one argument names it twice.
    Call(&'static Builtin, [usize; 2]),
    /// The second if the first is not zero, and otherwise the third.
    Select([usize; 3]),
}

impl Step {
    pub(super) fn operands(&mut self) -> &mut [usize] {
        match self {
            Self::Input(_) | Self::Constant(..) => &mut [],
            Self::Negate(x) => std::slice::from_mut(x),
            Self::Binary(_, both) | Self::Call(_, both) => both,
            Self::Select(all) => all,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

/// How the number `text`, which has no sign, compares with the double `nearest` to it.
pub(super) fn side(text: &str, nearest: f64) -> Ordering {
    // No double has more than 767 significant digits, so this one is printed exactly.
    magnitude(text).cmp(&magnitude(&format!("{nearest:.767e}")))
}

/// The place of the first significant digit and the digits from there on, or `None` for zero.
fn magnitude(text: &str) -> Option<(i64, String)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_start_matches('0');
    // An exponent too long to parse belongs to a number that was rounded to zero.
    let exponent = exponent.parse().unwrap_or(i64::MIN);
    let place = exponent.saturating_add(significant.len() as i64 - fraction.len() as i64);
    (!significant.is_empty()).then(|| (place, significant.trim_end_matches('0').into()))
}

#[cfg(test)]
mod tests {
    use super::{Ordering::*, side};

    #[test]
    fn decimals_are_compared_exactly() {
        let cases = [
            ("0.1", Less),
            ("0.3", Greater),
            ("00.500", Equal),
            (".25E+2", Equal),
            ("12.", Equal),
            ("0e5", Equal),
            ("1e22", Equal),
            ("1e23", Greater),
            ("9007199254740993", Greater),
            ("0.99999999999999999999", Less),
            ("1.00000000000000000001", Greater),
            ("0.1000000000000000055511151231257827021181583404541015625", Equal),
            ("1e-400", Greater),
            ("1e-99999999999999999999", Greater),
        ];
        for (text, expected) in cases {
            assert_eq!(side(text, text.parse().unwrap()), expected, "{text}");
        }
    }
}
