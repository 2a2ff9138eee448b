//! The rows that can serve, in an order that does not depend on the file's.

use mulnet_linalg::Mat;
use mulnet_runtime::{
    base::{
        error::{Error, Result},
        float::{Exact, largest, rms},
        random::Random,
        text::excerpt,
    },
    geometry::{domain::Domain, region::Span},
    model::report::counted,
};

use super::inputs::{Duplicate, Predictor, canonical, is_constant, skew_sign};
use crate::{
    numerics::statistics::range,
    problem::MIN_RUNS,
    regress::Observations,
    table::columns::{Column, Columns, WIDENING},
};

/// In a given domain, the model follows an input for this share of the rows' range beyond each end.
const REACH: f64 = 0.25;

/// In random order, but with rows of equal inputs next to each other.
pub(super) struct Rows {
    pub domain: Domain,
    /// The cells of each input of the domain.
    pub columns: Vec<Vec<f64>>,
    /// What the fit learns from.
    pub inputs: Vec<Predictor>,
    pub copies: Vec<Duplicate>,
    pub targets: Vec<Response>,
    /// What each row's error is multiplied by: the root of the user's weight. Their RMS is 1.
    pub weights: Vec<f64>,
    pub lines: Vec<usize>,
    /// For each row, the number of its point among the distinct ones.
    pub sites: Vec<usize>,
}

pub(super) struct Response {
    pub name: String,
    /// In multiples of `unit`.
    pub values: Vec<f64>,
    /// A power of two near the largest value, so that squares neither overflow nor vanish. Its sign
    /// makes a target and its negative the same problem.
    pub unit: f64,
}

fn widened(span: Span, share: f64) -> Span {
    let width = if is_constant(span) { span.low.abs() } else { span.width() };
    let room = share * if width > 0.0 { width } else { 1.0 };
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
        let mut kept = usable(&columns, domain.as_ref(), missing, warnings);
        let Columns { inputs, targets, weights, lines, .. } = columns;
        let weights = Vec::from_iter(weights);
        if let Some(&row) = kept.iter().find(|&&row| weights.iter().any(|own| own.cells[row] < 0.0))
        {
            return Err(Error::format(format!("{} has a negative weight", listed(&[lines[row]]))));
        }
        let order = |columns: &[Column], a: usize, b: usize| {
            let compare =
                |column: &Column| (column.cells[a] + 0.0).total_cmp(&(column.cells[b] + 0.0));
            columns.iter().map(compare).find(|order| order.is_ne()).unwrap_or(a.cmp(&a))
        };
        let in_all = |a, b| {
            order(&inputs, a, b)
                .then_with(|| order(&targets, a, b))
                .then_with(|| order(&weights, a, b))
        };
        kept.sort_by(|&a, &b| in_all(a, b));
        let before = kept.len();
        kept.dedup_by(|a, b| in_all(*a, *b).is_eq());
        if kept.len() < before {
            warnings.push(format!("left out {}", counted(before - kept.len(), "repeated row")));
        }
        let distinct = kept.chunk_by(|&a, &b| order(&inputs, a, b).is_eq()).count();
        // A weight stands for repeats, and scikit-learn's checks fit four such rows.
        let least = MIN_RUNS - weights.len();
        require_rows((distinct, kept.len()), least, warnings)?;
        let picked = |column: &Column| kept.iter().map(|&row| column.cells[row] + 0.0).collect();
        let columns: Vec<Vec<f64>> = inputs.iter().map(picked).collect();
        let ranges: Vec<Span> = columns.iter().map(|cells| range(cells.iter().copied())).collect();
        let bounds = inputs.into_iter().zip(&ranges).map(|(column, &range)| {
            let Span { low, high } = widened(range, WIDENING);
            (column.name, low, high)
        });
        let domain = domain.map_or_else(|| Domain::new(bounds), Ok)?;
        let varying = varying(&domain, &columns, &ranges, warnings);
        let target = |column: &Column| Response::new(column.name.clone(), picked(column));
        let targets: Vec<Response> = targets.iter().map(target).collect();
        let values: Vec<&[f64]> = targets.iter().map(|target| &target.values[..]).collect();
        let (inputs, copies) = canonical(varying, &columns, &values)?;
        let lines = kept.iter().map(|&row| lines[row]).collect();
        let roots =
            || kept.iter().map(|&row| weights.first().map_or(1.0, |own| own.cells[row].sqrt()));
        let (heaviest, typical) = (largest(roots()), rms(roots()));
        let is_even = roots().all(|root| root == heaviest);
        let weights = roots().map(|root| if is_even { 1.0 } else { root / typical }).collect();
        let mut rows =
            Self { domain, columns, inputs, copies, targets, weights, lines, sites: Vec::new() };
        rows.shuffle(seed, least, warnings)?;
        Ok(rows)
    }

    fn shuffle(&mut self, seed: u64, least: usize, warnings: &mut Vec<String>) -> Result<()> {
        let by_inputs = |&a: &usize, &b: &usize| {
            let point = |row| (0..self.inputs.len()).map(move |input| (input, row));
            let cell = |(input, row)| self.cell(input, row);
            point(a).map(cell).partial_cmp(point(b).map(cell)).expect("the cells are finite")
        };
        let results = |row: usize| self.targets.iter().map(move |target| target.values[row]);
        let by_results = |a, b| results(a).partial_cmp(results(b)).expect("the values are finite");
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by(|a, b| by_inputs(a, b).then_with(|| by_results(*a, *b)));
        let mut groups: Vec<&[usize]> = order.chunk_by(|a, b| by_inputs(a, b).is_eq()).collect();
        require_rows((groups.len(), order.len()), least, warnings)?;
        if groups.len() < order.len() {
            warnings.push(format!(
                "the inputs of {} repeat with other results: that is noise, or an input is missing",
                counted(order.len() - groups.len(), "row")
            ));
        }
        Random::new(seed, 0x726f_7773).shuffle(&mut groups);
        let sites =
            groups.iter().enumerate().flat_map(|(site, rows)| rows.iter().map(move |_| site));
        self.sites = sites.collect();
        let order = groups.concat();
        let values = self.targets.iter_mut().map(|target| &mut target.values);
        for cells in self.columns.iter_mut().chain(values).chain([&mut self.weights]) {
            *cells = order.iter().map(|&row| cells[row]).collect();
        }
        self.lines = order.iter().map(|&row| self.lines[row]).collect();
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_weighted(&self) -> bool {
        self.weights.iter().any(|&weight| weight != 1.0)
    }

    /// The rows `at`, with `values` for their target and no change of variable.
    pub fn observe(&self, values: &[f64], at: &[usize]) -> Observations {
        let picked = |all: &[f64]| at.iter().map(|&row| all[row]).collect();
        let points =
            Mat::from_fn(at.len(), self.inputs.len(), |row, input| self.cell(input, at[row]));
        Observations { points, values: picked(values), weights: picked(&self.weights) }
    }

    pub fn site_count(&self) -> usize {
        self.sites.last().map_or(0, |last| last + 1)
    }

    pub fn cell(&self, input: usize, row: usize) -> f64 {
        self.inputs[input].sign * self.columns[self.inputs[input].place][row]
    }

    pub fn cells(&self, input: usize) -> Vec<f64> {
        (0..self.len()).map(|row| self.cell(input, row)).collect()
    }

    /// The indices of the inputs, in the user's order.
    pub fn as_given(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.inputs.len()).collect();
        order.sort_by_key(|&input| self.inputs[input].place);
        order
    }

    /// For a message.
    pub fn name(&self, input: Predictor) -> String {
        excerpt(&self.domain.names()[input.place])
    }

    /// As a point of the domain.
    pub fn point(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|cells| cells[row]).collect()
    }
}

impl Response {
    pub fn new(name: String, values: Vec<f64>) -> Self {
        let peak = largest(values.iter().copied());
        let size = if peak > 0.0 { peak.log2().floor().clamp(-1000.0, 1023.0).exp2() } else { 1.0 };
        let unit = size * skew_sign(&values);
        Self { name, values: values.iter().map(|y| y / unit + 0.0).collect(), unit }
    }
}

fn require_rows((distinct, all): (usize, usize), least: usize, warnings: &[String]) -> Result<()> {
    if distinct >= least {
        return Ok(());
    }
    let found = counted(distinct, "usable row");
    let which = if distinct < all { " with distinct inputs" } else { "" };
    let notes: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
    Err(Error::format(format!(
        "the table has {found}{which}, but a fit needs at least {least}{notes}"
    )))
}

/// The inputs of the domain whose cells, which have these `ranges`, vary.
fn varying(
    domain: &Domain,
    columns: &[Vec<f64>],
    ranges: &[Span],
    warnings: &mut Vec<String>,
) -> Vec<Predictor> {
    let mut inputs = Vec::new();
    for (place, (&whole, &range)) in domain.spans().iter().zip(ranges).enumerate() {
        let name = excerpt(&domain.names()[place]);
        if is_constant(range) {
            warnings.push(format!("`{name}` never varies, so the model ignores it"));
            continue;
        }
        let reach = widened(range, REACH).overlap(whole).unwrap_or(whole);
        if reach != whole {
            let [low, high] = [range.low, range.high].map(Exact);
            warnings.push(format!(
                "the rows have `{name}` only in {low}:{high}; well beyond that, the model stays level"
            ));
        }
        inputs.push(Predictor::new(place, &columns[place], range, reach));
    }
    inputs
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
    for column in columns.inputs.iter().chain(&columns.targets).chain(&columns.weights) {
        leave_out(column, "missing", &f64::is_nan);
        leave_out(column, "infinite", &f64::is_infinite);
    }
    columns.weights.iter().for_each(|column| leave_out(column, "zero", &|cell| cell == 0.0));
    for column in &columns.targets {
        leave_out(column, "marked as missing", &|cell| missing.contains(&cell));
    }
    for (column, span) in columns.inputs.iter().zip(domain.iter().flat_map(|domain| domain.spans()))
    {
        leave_out(column, "outside the domain", &|cell| !span.contains(cell));
    }
    kept
}
