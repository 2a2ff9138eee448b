//! From the columns of a table to a domain, training samples and test samples.

use mulnet_fit::table::columns::{Column, Columns, WIDENING};
use mulnet_runtime::{
    base::{
        error::{Error, Result},
        random::Random,
        samples::Samples,
    },
    geometry::domain::Domain,
    model::report::counted,
};

/// One row in this many is kept back for the test.
const TEST_SHARE: usize = 5;

pub(super) struct Split {
    pub domain: Domain,

    pub train: Samples,
    pub test: Samples,
    pub warnings: Vec<String>,
}

impl Split {
    /// Leaves out the rows that cannot serve, and deals the others out at random.
    pub fn new(
        columns: Columns,
        domain: Option<Domain>,
        missing: &[f64],
        mut random: Random,
    ) -> Result<Self> {
        let Columns { inputs, targets, lines, mut warnings, .. } = columns;
        let mut rows: Vec<usize> = (0..lines.len()).collect();
        let mut keep = |fault: &str, serves: &dyn Fn(usize) -> bool| {
            let before = rows.len();
            rows.retain(|&row| serves(row));
            if rows.len() < before {
                warnings.push(format!("left out {} {fault}", counted(before - rows.len(), "row")));
            }
        };
        keep("with a missing value", &|row| {
            inputs.iter().chain(&targets).all(|column| column.cells[row].is_finite())
                && !targets.iter().any(|column| missing.contains(&column.cells[row]))
        });
        if let Some(domain) = &domain {
            keep("outside the domain", &|row| {
                domain
                    .spans()
                    .iter()
                    .zip(&inputs)
                    .all(|(span, column)| span.contains(column.cells[row]))
            });
        }
        if rows.len() < TEST_SHARE {
            let found = counted(rows.len(), "usable row");
            let notes: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
            let message = format!("the table has {found}, but training needs {TEST_SHARE}{notes}");
            return Err(Error::format(message));
        }
        let range = |column: &Column| {
            let cells = || rows.iter().map(|&row| column.cells[row]);
            let (low, high) = (cells().fold(f64::MAX, f64::min), cells().fold(f64::MIN, f64::max));
            let room = WIDENING * (high - low);
            (column.name.clone(), low - room, high + room)
        };
        let domain = domain.map_or_else(|| Domain::new(inputs.iter().map(range)), Ok)?;
        random.shuffle(&mut rows);
        let (test, train) = rows.split_at(rows.len() / TEST_SHARE);
        let cells = |rows: &[usize], columns: &[Column]| {
            rows.iter()
                .flat_map(|&row| columns.iter().map(move |column| column.cells[row]))
                .collect()
        };
        let [train, test] = [train, test].map(|rows| Samples {
            points: cells(rows, &inputs),
            values: cells(rows, &targets),
            ..Samples::empty(inputs.len(), targets.len())
        });
        Ok(Self { domain, train, test, warnings })
    }
}
