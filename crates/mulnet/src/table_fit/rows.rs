//! The rows that can serve, in an order that does not depend on the file's.

use crate::{
    columns::{Column, Columns, WIDENING, varies},
    domain::Domain,
    error::{Error, Result},
    float::{Exact, largest},
    random::Random,
    region::Span,
    report::counted,
    table::excerpt,
};

/// With fewer, the folds would have nothing to learn from.
const MIN_ROWS: usize = 5;
/// The search for terms looks at every pair of inputs.
const MAX_INPUTS: usize = 300;
/// In a given domain, the model follows an input for this share of the rows' range beyond each end.
const REACH: f64 = 0.25;

/// In random order, but with rows of equal inputs next to each other.
pub(super) struct Rows {
    pub domain: Domain,
    /// The cells of each input.
    pub inputs: Vec<Vec<f64>>,
    pub targets: Vec<Target>,
    pub lines: Vec<usize>,
    /// For each row, the number of its point among the distinct ones.
    pub sites: Vec<usize>,
    /// The range of each input's cells.
    pub ranges: Vec<Span>,
    /// The part of the domain that is near the rows.
    pub reaches: Vec<Span>,
}

pub(super) struct Target {
    pub name: String,
    /// In multiples of `unit`.
    pub values: Vec<f64>,
    /// A power of two near the largest value, so that squares neither overflow nor vanish.
    pub unit: f64,
}

pub(super) fn range(cells: impl Iterator<Item = f64> + Clone) -> Span {
    Span { low: cells.clone().fold(f64::MAX, f64::min), high: cells.fold(f64::MIN, f64::max) }
}

fn widened(span: Span, share: f64) -> Span {
    let width = [span.width(), span.low.abs(), 1.0].into_iter().find(|&width| width > 0.0);
    let room = share * width.unwrap_or(1.0);
    Span { low: span.low - room, high: span.high + room }
}

/// As in "rows 3, 7, 12 and 40 more".
pub(super) fn listed(lines: &[usize]) -> String {
    const SHOWN: usize = 8;
    let first: Vec<String> = lines.iter().take(SHOWN).map(usize::to_string).collect();
    match lines.len() {
        1 => format!("row {}", first[0]),
        ..=SHOWN => format!("rows {}", first.join(", ")),
        count => format!("rows {} and {} more", first.join(", "), count - SHOWN),
    }
}

impl Rows {
    /// Adds a warning for whatever it leaves out.
    pub fn new(
        columns: Columns,
        domain: Option<Domain>,
        missing: &[f64],
        seed: u64,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let count = columns.inputs.len();
        if count > MAX_INPUTS {
            return Err(Error::argument(format!(
                "there are {count} inputs; the limit is {MAX_INPUTS}"
            )));
        }
        let mut kept = usable(&columns, domain.as_ref(), missing, warnings);
        let Columns { inputs, targets, lines, .. } = columns;
        let order = |columns: &[Column], a: usize, b: usize| {
            let compare =
                |column: &Column| (column.cells[a] + 0.0).total_cmp(&(column.cells[b] + 0.0));
            columns.iter().map(compare).find(|order| order.is_ne()).unwrap_or(a.cmp(&a))
        };
        kept.sort_by(|&a, &b| order(&inputs, a, b).then_with(|| order(&targets, a, b)));
        let before = kept.len();
        kept.dedup_by(|a, b| order(&inputs, *a, *b).is_eq() && order(&targets, *a, *b).is_eq());
        if kept.len() < before {
            warnings.push(format!("left out {}", counted(before - kept.len(), "repeated row")));
        }
        let mut groups: Vec<&[usize]> =
            kept.chunk_by(|&a, &b| order(&inputs, a, b).is_eq()).collect();
        if groups.len() < MIN_ROWS {
            let found = counted(groups.len(), "usable row");
            let distinct = if groups.len() < kept.len() { " with distinct inputs" } else { "" };
            let notes: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
            return Err(Error::format(format!(
                "the table has {found}{distinct}, but a fit needs at least {MIN_ROWS}{notes}"
            )));
        }
        if groups.len() < kept.len() {
            warnings.push(format!(
                "the inputs of {} repeat with other results: that is noise, or an input is missing",
                counted(kept.len() - groups.len(), "row")
            ));
        }
        Random::new(seed, 0x726f_7773).shuffle(&mut groups);
        let sites =
            groups.iter().enumerate().flat_map(|(site, rows)| rows.iter().map(move |_| site));
        let (sites, kept) = (sites.collect(), groups.concat());
        let picked = |cells: &[f64]| kept.iter().map(|&row| cells[row] + 0.0).collect::<Vec<_>>();

        let cells: Vec<Vec<f64>> = inputs.iter().map(|column| picked(&column.cells)).collect();
        let ranges: Vec<Span> = cells.iter().map(|cells| range(cells.iter().copied())).collect();
        let bounds = inputs.iter().zip(&ranges).map(|(column, &range)| {
            let Span { low, high } = widened(range, WIDENING);
            (column.name.clone(), low, high)
        });
        let domain = domain.map_or_else(|| Domain::new(bounds), Ok)?;
        let mut reaches = domain.spans().to_vec();
        for ((reach, &range), name) in reaches.iter_mut().zip(&ranges).zip(domain.names()) {
            let (near, name) =
                (widened(range, REACH).overlap(*reach).unwrap_or(*reach), excerpt(name));
            if range.width() == 0.0 {
                warnings.push(format!("`{name}` never varies, so the model ignores it"));
            } else if near != *reach {
                let [low, high] = [range.low, range.high].map(Exact);
                warnings.push(format!(
                    "the rows have `{name}` only in {low}:{high}; well beyond that, the model stays level"
                ));
                *reach = near;
            }
        }
        let target = |column: Column| {
            let values = picked(&column.cells);
            if !varies(&values) {
                warnings.push(format!("the target `{}` never varies", excerpt(&column.name)));
            }
            let peak = largest(values.iter().map(|value| value.abs()));
            let unit =
                if peak > 0.0 { peak.log2().floor().clamp(-1000.0, 1023.0).exp2() } else { 1.0 };
            Target { name: column.name, values: values.iter().map(|y| y / unit).collect(), unit }
        };
        let targets = targets.into_iter().map(target).collect();
        let lines = kept.iter().map(|&row| lines[row]).collect();
        Ok(Self { domain, inputs: cells, targets, lines, sites, ranges, reaches })
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn point(&self, row: usize) -> Vec<f64> {
        self.inputs.iter().map(|cells| cells[row]).collect()
    }
}

/// The rows that have all their values and lie in the domain.
fn usable(
    columns: &Columns,
    domain: Option<&Domain>,
    missing: &[f64],
    warnings: &mut Vec<String>,
) -> Vec<usize> {
    let mut kept: Vec<usize> = (0..columns.lines.len()).collect();
    let mut leave_out = |column: &Column, fault: &str, has_it: &dyn Fn(f64) -> bool| {
        let lost = kept.extract_if(.., |row| has_it(column.cells[*row]));
        let lost: Vec<usize> = lost.map(|row| columns.lines[row]).collect();
        if !lost.is_empty() {
            let (count, name) = (counted(lost.len(), "row"), excerpt(&column.name));
            warnings.push(format!("left out {count} where `{name}` is {fault}: {}", listed(&lost)));
        }
    };
    for column in columns.inputs.iter().chain(&columns.targets) {
        leave_out(column, "missing", &f64::is_nan);
        leave_out(column, "infinite", &f64::is_infinite);
    }
    for column in &columns.targets {
        leave_out(column, "marked as missing", &|cell| missing.contains(&cell));
    }
    for (column, span) in columns.inputs.iter().zip(domain.iter().flat_map(|domain| domain.spans()))
    {
        leave_out(column, "outside the domain", &|cell| !span.contains(cell));
    }
    kept
}
