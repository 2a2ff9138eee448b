//! What the text of one cell means.

use super::date::{Date, Order};

/// The kinds of cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Datum {
    /// With its decimal mark, if it has one that cannot be a separator of thousands.
    Number(f64, Option<char>),
    /// Such as 1,234 or 1.234: its value if the mark is a decimal one, and the mark.
    Ambiguous(f64, char),
    Date(Date),
    Missing,
    Text,
}

/// How spreadsheets, R, databases and C libraries write a missing value, in lower case.
const MISSING: [&str; 27] = [
    "",
    "na",
    "n/a",
    "n.a.",
    "<na>",
    "null",
    "none",
    "missing",
    "nan(ind)",
    "-nan(ind)",
    "1.#ind",
    "-1.#ind",
    "1.#qnan",
    "1.#inf",
    "-1.#inf",
    "#n/a",
    "#div/0!",
    "#value!",
    "#num!",
    "#ref!",
    "#name?",
    "#null!",
    "#spill!",
    "#calc!",
    "#nv",
    "#wert!",
    "#zahl!",
];

/// A number as programs print it, Fortran's included. It has no comma, which may part two numbers.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| {
        let text = text.replace('−', "-").replace(['d', 'D'], "e");
        text.parse().ok().or_else(|| {
            // Fortran leaves the letter out to make room for a third digit: 0.1234-100.
            let (front, exponent) = text.split_at_checked(text.len().checked_sub(4)?)?;
            let is_bare = exponent.starts_with(['+', '-']) && front.contains('.');
            is_bare.then(|| format!("{front}e{exponent}").parse().ok())?
        })
    })
}

impl Datum {
    /// `text` has no spaces around it.
    pub fn new(text: &str) -> Self {
        if let Some(number) = parse_number(text) {
            return match text.split_once('.') {
                _ if number.is_nan() => Self::Missing,
                Some((whole, rest)) if is_grouped([whole, rest]) => Self::Ambiguous(number, '.'),
                point => Self::Number(number, point.map(|_| '.')),
            };
        }
        if MISSING.iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return Self::Missing;
        }
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return Self::Text;
        }
        let digits = text.trim_start_matches(['+', '-', '−', '.', ',']);
        (digits.starts_with(|c: char| c.is_ascii_digit()))
            .then(|| Self::spelled(&text.replace('−', "-").replace(['d', 'D'], "e")))
            .flatten()
            .or_else(|| Date::parse(text).map(Self::Date))
            .unwrap_or(Self::Text)
    }

    /// A number with a decimal comma or separators of thousands.
    fn spelled(text: &str) -> Option<Self> {
        for mark in [',', '.'] {
            let (whole, rest) = text.split_once(mark).unwrap_or((text, "0"));
            let is_separator = |c: char| c.is_whitespace() || ",.'’".contains(c);
            let groups: Vec<&str> = whole.split(is_separator).collect();
            let is_sound = groups.len() == 1 || is_grouped(groups.iter().copied());
            let number = format!("{}.{rest}", groups.concat()).parse().ok();
            if let Some(number) = number.filter(|_| is_sound && !rest.is_empty()) {
                let has_mark = text.contains(mark);
                return Some(if has_mark && is_grouped([whole, rest]) {
                    Self::Ambiguous(number, mark)
                } else {
                    Self::Number(number, has_mark.then_some(mark))
                });
            }
        }
        None
    }

    /// Dates count, as seconds.
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Missing | Self::Text)
    }

    pub fn is_date(self) -> bool {
        matches!(self, Self::Date(_))
    }
}

/// Reads back exactly, and cannot be taken for a number with thousands.
pub(super) fn spelled(number: f64) -> String {
    if number.fract() == 0.0 && number.abs() < 1e15 {
        format!("{number}")
    } else {
        format!("{number:e}")
    }
}

/// Whether these could be the groups of a whole number: up to three digits, then three at a time.
fn is_grouped<'a>(groups: impl IntoIterator<Item = &'a str>) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = groups.into_iter();
    let first = groups.next().unwrap_or_default().trim_start_matches(['+', '-']);
    groups.all(|group| group.len() == 3 && is_digits(group))
        && (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
}

/// What the first rows show of a column.
#[derive(Clone, Copy, Default)]
pub(super) struct ColumnSummary {
    pub numbers: usize,
    pub dates: usize,
    pub order: Order,
    /// A date that `order` does not settle yet.
    pub doubt: Option<Date>,
}

impl ColumnSummary {
    pub fn learn(&mut self, cell: Datum) {
        if let Datum::Date(date) = cell {
            self.dates += 1;
            self.order.learn(date);
            let is_open = |date: &Date| self.order.read(*date).is_err();
            self.doubt = self.doubt.filter(is_open).or(Some(date).filter(is_open));
        } else {
            self.numbers += usize::from(cell.is_number());
        }
    }
}
