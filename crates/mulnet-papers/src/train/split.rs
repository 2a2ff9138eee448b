//! From the columns of a table to a domain, training samples and test samples.

use mulnet_fit::{
    numerics::statistics::range,
    table::columns::{Column, Columns, WIDENING},
};
use mulnet_runtime::{
    base::{
        error::{Error, Result},
        random::Random,
        samples::Samples,
    },
    geometry::{domain::Domain, region::Span},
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
        let spans = domain.as_ref().map_or(&[][..], Domain::spans);
        keep("outside the domain", &|row| {
            spans.iter().zip(&inputs).all(|(span, column)| span.contains(column.cells[row]))
        });
        if rows.len() < TEST_SHARE {
            let found = counted(rows.len(), "usable row");
            let notes: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
            let message = format!("the table has {found}, but training needs {TEST_SHARE}{notes}");
            return Err(Error::format(message));
        }
        let widened = |column: &Column| {
            let Span { low, high } = range(rows.iter().map(|&row| column.cells[row]));
            let room = WIDENING * (high - low);
            (column.name.clone(), low - room, high + room)
        };
        let domain = domain.map_or_else(|| Domain::new(inputs.iter().map(widened)), Ok)?;
        random.shuffle(&mut rows);
        let (test, train) = rows.split_at(rows.len() / TEST_SHARE);
        let cells = |rows: &[usize], columns: &[Column]| {
            let of_row = |&row: &usize| columns.iter().map(move |column| column.cells[row]);
            rows.iter().flat_map(of_row).collect()
        };
        let [train, test] = [train, test].map(|rows| Samples {
            points: cells(rows, &inputs),
            values: cells(rows, &targets),
            ..Samples::empty(inputs.len(), targets.len())
        });
        Ok(Self { domain, train, test, warnings })
    }
}
