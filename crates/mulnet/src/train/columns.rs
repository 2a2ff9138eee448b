//! From the columns of a table to a domain, training samples and test samples.

use std::path::Path;

use crate::{
    domain::{Domain, check_names},
    error::{Error, Result, did_you_mean},
    random::Random,
    region::contains,
    report::counted,
    samples::{Samples, column},
    table::TableReader,
};

/// One row in this many is kept back for the test.
const TEST_SHARE: usize = 5;
/// The share of its rows' range that a domain is wider by.
const WIDENING: f64 = 0.02;
/// A run holds some four copies of the cells, so this is what fits in its memory.
const MAX_CELLS: usize = 50_000_000;

/// The columns in use.
pub(super) struct Columns {
    inputs: Vec<String>,
    pub target: Vec<String>,
    /// Whether the user named the inputs.
    is_named: bool,
    /// Row by row, the inputs before the targets.
    cells: Vec<f64>,
}

pub(super) struct Split {
    pub domain: Domain,
    pub train: Samples,
    pub test: Samples,
    pub warnings: Vec<String>,
}

impl Columns {
    /// Without any cells. Unless `inputs` are named, they are the `numeric` columns but the targets.
    fn new<'n>(
        numeric: impl Iterator<Item = &'n str>,
        inputs: Option<&[String]>,
        target: &[String],
    ) -> Result<Self> {
        check_names("output", target)?;
        // A column without a name is the index that pandas and R write.
        let others = numeric.filter(|name| !name.is_empty() && !target.iter().any(|t| t == name));
        let (is_named, inputs) =
            (inputs.is_some(), inputs.map_or_else(|| others.map(Into::into).collect(), Vec::from));
        check_names("input", &inputs)?;
        if let Some(both) = inputs.iter().find(|name| target.contains(name)) {
            return Err(Error::argument(format!("`{both}` is both an input and a target")));
        }
        Ok(Self { inputs, target: target.to_vec(), is_named, cells: Vec::new() })
    }

    fn names(&self) -> Vec<String> {
        [&self.inputs[..], &self.target].concat()
    }

    pub fn read(path: &Path, inputs: Option<&[String]>, target: &[String]) -> Result<Self> {
        let fail = |message: &str| Error::format(message).within(path.display());
        let mut table = TableReader::open(path)?;
        let header = table.header().ok_or_else(|| fail("it needs a header that names its columns"));
        let header = header?.to_vec();
        if !table.next_row()? {
            return Err(fail("it has no rows"));
        }
        let numeric = (0..header.len()).filter(|&index| table.number(index).is_ok());
        let mut columns = Self::new(numeric.map(|index| &header[index][..]), inputs, target)?;
        let names = columns.names();
        table.select(&names)?;
        for index in names.iter().filter_map(|name| header.iter().position(|head| head == name)) {
            columns.cells.push(table.number(index)?);
        }
        while table.read(1, &mut columns.cells)? > 0 {
            check_size(columns.cells.len())?;
        }
        Ok(columns)
    }

    pub fn pick(
        all: &[(&str, &[f64])],
        inputs: Option<&[String]>,
        target: &[String],
    ) -> Result<Self> {
        let known = || all.iter().map(|column| column.0);
        let mut columns = Self::new(known(), inputs, target)?;
        let find = |name: &String| {
            all.iter().find(|column| column.0 == name).map(|column| column.1).ok_or_else(|| {
                let hint = did_you_mean(name, known());
                Error::argument(format!("the table has no numeric column `{name}`{hint}"))
            })
        };
        let picked = columns.names().iter().map(find).collect::<Result<Vec<_>>>()?;
        let rows = picked[0].len();
        if picked.iter().any(|cells| cells.len() != rows) {
            return Err(Error::argument("the columns of the table differ in length"));
        }
        check_size(rows.saturating_mul(picked.len()))?;
        columns.cells = (0..rows).flat_map(|row| picked.iter().map(move |c| c[row])).collect();
        Ok(columns)
    }

    /// Leaves out the rows that cannot serve, and deals the others out at random.
    pub fn split(
        &self,
        domain: Option<Domain>,
        missing: &[f64],
        mut random: Random,
    ) -> Result<Split> {
        let (inputs, width) = (self.inputs.len(), self.inputs.len() + self.target.len());
        let mut warnings = Vec::new();
        let mut axes: Vec<usize> = (0..inputs).collect();
        if !self.is_named {
            axes.retain(|&axis| {
                let mut known = column(&self.cells, axis, width).filter(|x| x.is_finite());
                let varies = known.next().is_some_and(|first| known.any(|x| x != first));
                let name = &self.inputs[axis];
                warnings
                    .extend((!varies).then(|| format!("left out `{name}`, which never varies")));
                varies
            });
        }
        let mut rows: Vec<&[f64]> = self.cells.chunks(width).collect();
        let mut keep = |fault: &str, serves: &dyn Fn(&[f64]) -> bool| {
            let before = rows.len();
            rows.retain(|row| serves(row));
            if rows.len() < before {
                warnings.push(format!("left out {} {fault}", counted(before - rows.len(), "row")));
            }
        };
        keep("with a missing value", &|row| {
            axes.iter().all(|&axis| row[axis].is_finite())
                && row[inputs..].iter().all(|y| y.is_finite() && !missing.contains(y))
        });
        if let Some(domain) = &domain {
            keep("outside the domain", &|row| contains(domain.spans(), row));
        }
        if rows.len() < TEST_SHARE {
            let found = counted(rows.len(), "usable row");
            let notes: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
            let message = format!("the table has {found}, but training needs {TEST_SHARE}{notes}");
            return Err(Error::format(message));
        }
        let range = |&axis: &usize| {
            let cells = || rows.iter().map(|row| row[axis]);
            let (low, high) = (cells().fold(f64::MAX, f64::min), cells().fold(f64::MIN, f64::max));
            let room = WIDENING / 2.0 * (high - low);
            (self.inputs[axis].clone(), low - room, high + room)
        };
        let domain = domain.map_or_else(|| Domain::new(axes.iter().map(range)), Ok)?;
        random.shuffle(&mut rows);
        let (test, train) = rows.split_at(rows.len() / TEST_SHARE);
        let [train, test] = [train, test].map(|rows| Samples {
            points: rows.iter().flat_map(|row| axes.iter().map(|&axis| row[axis])).collect(),
            values: rows.iter().flat_map(|row| &row[inputs..]).copied().collect(),
            ..Samples::empty(axes.len(), self.target.len())
        });
        Ok(Split { domain, train, test, warnings })
    }
}

fn check_size(cells: usize) -> Result<()> {
    if cells <= MAX_CELLS {
        return Ok(());
    }
    let most = counted(MAX_CELLS, "cell");
    Err(Error::argument(format!("the table has more than {most} in use; train on a part of it")))
}
