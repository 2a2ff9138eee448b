//! Picking the inputs and the targets among the columns of a table.

use std::{collections::BTreeMap, path::Path};

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        text::excerpt,
    },
    geometry::domain::{Domain, check_names},
    model::report::counted,
};

use crate::table::{MAX_CELLS, TableOptions, find_columns, totals};

/// The share of the rows' range that a table's default domain has more at each end.
pub const WIDENING: f64 = 0.02;
/// A column with a smaller share of numbers than this holds labels, some of which are digits.
const LABEL_SHARE: f64 = 0.2;

/// Each label is an input to the models.
const MAX_TABLE_LABELS: usize = 100;

/// Rows are not counted from this high, but dates a second apart are.
const MAX_FIRST_ROW: f64 = 1e8;

/// The names that the user gave.
pub struct Wanted {
    inputs: Option<Vec<String>>,
    targets: Vec<String>,
    /// Whether the last of the targets is the column of weights.
    has_weights: bool,
    has_domain: bool,
    /// The inputs that are known to be choices, with their labels.
    choices: Vec<(String, Vec<String>)>,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub cells: Vec<f64>,
    /// If it is a choice. Its cells are then indices of these.
    pub labels: Vec<String>,
}

#[derive(Clone)]
pub struct Columns {
    pub inputs: Vec<Column>,
    pub targets: Vec<Column>,
    pub weights: Option<Column>,
    /// Whether the user named the inputs, which then all stay.
    pub are_named: bool,
    /// The number by which the user knows each row.
    pub lines: Vec<usize>,
    pub warnings: Vec<String>,
}

impl Wanted {
    /// The inputs are those of the domain, if there is one.
    pub fn new(
        domain: Option<&Domain>,
        inputs: Option<&[String]>,
        targets: &[impl AsRef<str>],
    ) -> Result<Self> {
        let ranged = domain.map(Domain::names);
        if ranged.zip(inputs).is_some_and(|(ranged, named)| ranged != named) {
            return Err(Error::argument(
                "the inputs differ from those of the domain; give only one",
            ));
        }
        let inputs = ranged.or(inputs).map(Vec::from);
        let targets: Vec<String> = targets.iter().map(|name| name.as_ref().into()).collect();
        check_names("output", &targets)?;
        inputs.iter().try_for_each(|names| check_names("input", names))?;
        let kinds = domain.iter().flat_map(|domain| domain.names().iter().zip(domain.inputs()));
        let choices = kinds.map(|(name, input)| (name.clone(), input.labels().to_vec()));
        Ok(Self {
            inputs,
            targets,
            has_weights: false,
            has_domain: domain.is_some(),
            choices: choices.filter(|choice| !choice.1.is_empty()).collect(),
        })
    }

    pub fn with_choices(mut self, choices: &[(String, Vec<String>)]) -> Result<Self> {
        if let Some((name, _)) = choices.iter().find(|(name, _)| !self.is_free(name)) {
            return Err(Error::argument(format!(
                "the choice `{}` must be named among the inputs, and by no domain",
                excerpt(name)
            )));
        }
        self.choices.extend_from_slice(choices);
        Ok(self)
    }

    pub fn with_weights(mut self, name: Option<&String>) -> Result<Self> {
        if let Some(name) = name.filter(|name| self.names().contains(name)) {
            let name = excerpt(name);
            return Err(Error::argument(format!(
                "`{name}` cannot hold the weights, since it is an input or a target"
            )));
        }
        self.targets.extend(name.cloned());
        Ok(Self { has_weights: name.is_some(), ..self })
    }

    /// Whether the input was named, and its kind was left to the table.
    fn is_free(&self, name: &String) -> bool {
        !self.has_domain && self.inputs.iter().flatten().any(|input| input == name)
    }

    /// One without cells.
    fn column(&self, name: &str) -> Column {
        let labels =
            self.choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1.clone());
        Column { name: name.into(), cells: Vec::new(), labels: labels.unwrap_or_default() }
    }

    /// The targets, then any inputs.
    fn names(&self) -> Vec<String> {
        self.targets.iter().chain(self.inputs.iter().flatten()).cloned().collect()
    }

    /// The place and name of each target, and then of each column that may be an input.
    fn places(&self, header: &[String]) -> Result<Vec<(usize, String)>> {
        if let Some(both) = self.inputs.iter().flatten().find(|name| self.targets.contains(name)) {
            return Err(Error::argument(format!("`{both}` is both an input and a target")));
        }
        let named = find_columns(header, &self.names())?;
        // A column without a name is the index that pandas and R write, or padding.
        let is_other = |(place, name): &(usize, String)| {
            self.inputs.is_none() && !named.contains(place) && !name.is_empty()
        };
        let others = header.iter().cloned().enumerate().filter(is_other);
        Ok(named.iter().copied().zip(self.names()).chain(others).collect())
    }
}

impl Columns {
    pub fn read(path: &Path, options: &TableOptions, wanted: &Wanted) -> Result<Self> {
        let mut table = options.open(path)?;
        table.prefer_heading_with(&wanted.names());
        let numbered = || (1..=table.width()).map(|place| format!("x{place}")).collect();
        let header: Vec<String> = table.header().map_or_else(numbered, Vec::from);
        let places = wanted.places(&header).map_err(|error| match table.header() {
            Some(_) => error.within(path.display()),
            None => {
                error.within(format!("{} has no header, so mulnet supplied one", path.display()))
            }
        })?;
        let (named, mut lines) = (wanted.targets.len(), Vec::new());
        let mut first_texts = vec![usize::MAX; places.len()];
        let mut columns: Vec<Column> = places.iter().map(|(_, name)| wanted.column(name)).collect();
        let mut spellings = vec![Spellings::default(); places.len()];
        // Each column's count of texts, and the error for the first of them.
        let mut texts: Vec<(usize, Option<Error>)> = places.iter().map(|_| (0, None)).collect();
        while table.next_row()? {
            lines.push(table.line());
            check_size(lines.len() * places.len())?;
            for (index, &(place, _)) in places.iter().enumerate() {
                let value = if index < named {
                    Some(table.number(place)?)
                } else if !columns[index].labels.is_empty() {
                    // Another label is outside the domain.
                    Some(table.index(place, &columns[index].labels).unwrap_or(-1.0))
                } else {
                    if wanted.inputs.is_some() {
                        spellings[index].add(table.label(place), lines.len() - 1);
                    }
                    table.value(place)?.ok()
                };
                if value.is_none() {
                    first_texts[index] = first_texts[index].min(lines.len() - 1);
                    texts[index].0 += 1;
                    texts[index].1 = texts[index].1.take().or_else(|| table.number(place).err());
                }
                columns[index].cells.push(value.unwrap_or(f64::NAN));
            }
        }
        // The label of a row of totals may stand in a column of numbers.
        let runs = runs_before_totals(&columns, named);
        for (index, ((count, fault), first)) in texts.iter_mut().zip(first_texts).enumerate() {
            fault.take_if(|_| first >= runs);
            let (column, has_dates) = (&mut columns[index], table.has_dates(places[index].0));
            let numbers = column.cells.iter().filter(|cell| !cell.is_nan()).count();
            let is_text = (numbers as f64) < LABEL_SHARE * (numbers + *count) as f64 && !has_dates;
            if fault.take_if(|_| is_text && wanted.is_free(&column.name)).is_some() {
                std::mem::take(&mut spellings[index]).make_choice(column, runs)?;
            }
            fault.take_if(|_| wanted.inputs.is_some()).map_or(Ok(()), Err)?;
        }
        let (mut kept, mut warnings) = (Vec::new(), table.losses());
        for ((column, (count, fault)), &(place, _)) in columns.into_iter().zip(texts).zip(&places) {
            let name = excerpt(&column.name);
            let numbers = column.cells.iter().filter(|cell| !cell.is_nan()).count();
            match fault {
                None => {
                    if table.has_dates(place) {
                        warnings.push(format!(
                            "read `{name}` in seconds, with dates counted from 1970"
                        ));
                    }
                    kept.push(column);
                }
                Some(fault) if numbers as f64 >= LABEL_SHARE * (numbers + count) as f64 => {
                    let advice = "correct it, or name the inputs to leave that column out";
                    return Err(Error::format(format!("{fault}; {advice}")));
                }
                Some(fault) if table.has_dates(place) => {
                    warnings.push(format!("left out `{name}`: {fault}"));
                }
                Some(_) => warnings.push(format!("left out `{name}`, which holds text; name it among the inputs to make it a choice")),
            }
        }
        Self::new(kept, wanted, lines, warnings).map_err(|error| error.within(path.display()))
    }

    pub fn pick(
        all: &[(impl AsRef<str>, impl AsRef<[f64]>)],
        options: &TableOptions,
        wanted: &Wanted,
    ) -> Result<Self> {
        options.refuse()?;
        let all = Vec::from_iter(all.iter().map(|(name, cells)| (name.as_ref(), cells.as_ref())));
        let header: Vec<String> = all.iter().map(|column| column.0.into()).collect();
        let places = wanted.places(&header).map_err(|error| Error::argument(error.to_string()))?;
        let rows = all[places[0].0].1.len();
        if let Some((place, name)) = places.iter().find(|(place, _)| all[*place].1.len() != rows) {
            let (found, first) = (counted(all[*place].1.len(), "row"), &places[0].1);
            return Err(Error::argument(format!("`{name}` has {found}, but `{first}` has {rows}")));
        }
        check_size(rows.saturating_mul(places.len()))?;
        let columns = places
            .into_iter()
            .map(|(place, name)| Column { cells: all[place].1.into(), ..wanted.column(&name) });
        Self::new(columns.collect(), wanted, (0..rows).collect(), Vec::new())
    }

    /// `columns` start with the targets.
    fn new(
        mut columns: Vec<Column>,
        wanted: &Wanted,
        mut lines: Vec<usize>,
        mut warnings: Vec<String>,
    ) -> Result<Self> {
        if lines.is_empty() {
            return Err(Error::format("the table has no rows"));
        }
        let runs = runs_before_totals(&columns, wanted.targets.len());
        for line in lines.drain(runs..) {
            warnings.push(format!("left out row {line}, which holds totals of the rows above it"));
        }
        columns.iter_mut().for_each(|column| column.cells.truncate(runs));
        let (mut inputs, are_named) =
            (columns.split_off(wanted.targets.len()), wanted.inputs.is_some());
        let mut leave_out =
            |inputs: &mut Vec<Column>, fault: &str, has_it: &dyn Fn(&[f64]) -> bool| {
                for column in inputs.extract_if(.., |column| !are_named && has_it(&column.cells)) {
                    warnings.push(format!("left out `{}`, which {fault}", excerpt(&column.name)));
                }
            };
        leave_out(&mut inputs, "is empty", &|cells| cells.iter().all(|cell| cell.is_nan()));
        leave_out(&mut inputs, "never varies", &|cells| cells.len() > 1 && !varies(cells));
        if !inputs.iter().all(|column| counts_rows(&column.cells)) {
            leave_out(&mut inputs, "only counts the rows", &counts_rows);
        }
        if inputs.is_empty() {
            let notes: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
            return Err(Error::format(format!("no column is left to serve as an input{notes}")));
        }

        let names: Vec<String> = inputs.iter().map(|column| column.name.clone()).collect();
        find_columns(&names, &names)?;
        let weights = columns.pop_if(|_| wanted.has_weights);
        Ok(Self { inputs, targets: columns, weights, are_named, lines, warnings })
    }
}

/// The rows that have each text of a column, for as long as it may be a choice.
#[derive(Clone, Default)]
struct Spellings(BTreeMap<String, Vec<usize>>);

impl Spellings {
    fn add(&mut self, label: Option<&str>, row: usize) {
        if let Some(label) = label.filter(|_| self.0.len() <= MAX_TABLE_LABELS) {
            self.0.entry(label.into()).or_default().push(row);
        }
    }

    /// The labels are in the order of their text, which does not depend on that of the rows.
    fn make_choice(mut self, column: &mut Column, runs: usize) -> Result<()> {
        check_labels(&column.name, self.0.len())?;
        self.0.retain(|_, rows| rows[0] < runs);
        column.cells.fill(f64::NAN);
        for (label, rows) in self.0 {
            rows.into_iter().for_each(|row| column.cells[row] = column.labels.len() as f64);
            column.labels.push(label);
        }
        Ok(())
    }
}

pub(crate) fn check_labels(name: &str, count: usize) -> Result<()> {
    let fault = || {
        format!(
            "`{}` has more than {MAX_TABLE_LABELS} labels, too many for a choice",
            excerpt(name)
        )
    };
    if count > MAX_TABLE_LABELS { Err(Error::format(fault())) } else { Ok(()) }
}

fn runs_before_totals(columns: &[Column], targets: usize) -> usize {
    totals::first_row(&columns.iter().map(|column| &column.cells[..]).collect::<Vec<_>>(), targets)
}

pub(crate) fn varies(cells: &[f64]) -> bool {
    let mut known = cells.iter().filter(|cell| cell.is_finite());
    known.next().is_some_and(|first| known.any(|cell| cell != first))
}

/// Whole numbers that rise by 1, but for gaps where runs were deleted.
fn counts_rows(cells: &[f64]) -> bool {
    let steps = || cells.windows(2).map(|pair| pair[1] - pair[0]);
    cells.iter().all(|cell| cell.fract() == 0.0)
        && cells[0] < MAX_FIRST_ROW
        && steps().all(|step| step >= 1.0)
        && 5 * steps().filter(|&step| step == 1.0).count() >= 4 * cells.len().max(5) - 4
}

fn check_size(cells: usize) -> Result<()> {
    if cells <= MAX_CELLS {
        return Ok(());
    }
    let most = counted(MAX_CELLS, "cell");
    Err(Error::argument(format!("the table has more than {most} in use; use a part of it")))
}
