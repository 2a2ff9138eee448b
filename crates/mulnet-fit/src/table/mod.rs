//! The one reader of tables of numbers. docs/tables.md lists the forms that it reads.
//!
//! It uses no other folder of this crate.

mod array;
mod cell;
pub mod columns;

mod date;
mod layout;
mod names;
mod open;
mod records;
mod stacked;
#[cfg(test)]
mod tests;
mod totals;
mod workbook;

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read},
    path::Path,
};

use mulnet_runtime::{
    base::{
        error::{Error, Result, did_you_mean},
        float::Exact,
        text::{column_heading, excerpt},
    },
    geometry::domain::Domain,
};

pub use self::open::TableOptions;
pub(crate) use self::{cell::parse_number, records::MAX_CELLS};
use self::{
    cell::{ColumnSummary, Datum},
    layout::{Layout, SAMPLE, count, is_text, uncommented},
    open::RecordSet,
    records::{Record, Records},
};

/// The cells that are read ahead for a date that shows whether the day or the month comes first.
const MAX_LOOKAHEAD: usize = 2_000_000;

/// Reads a table row by row: delimited or aligned text of any size, a workbook or a .npy array.
///
/// It finds the separator and the header, and skips titles, comments, units and empty rows. A
/// missing value is NaN, and a date is its seconds since 1970.
pub struct TableReader<'a> {
    origin: String,
    /// The records that were read early, and the rest.
    ahead: VecDeque<io::Result<Record>>,
    records: Records<'a>,
    layout: Layout,
    /// Which of the layout's headings is the header.
    heading: Option<usize>,
    selected: Vec<usize>,
    /// For each of those, its labels if it is a choice.
    labels: Vec<Vec<String>>,
    record: Record,
    /// Whether the sample has numbers with a decimal point, and with a decimal comma.
    has_point: bool,
    has_comma: bool,
    contents: Vec<ColumnSummary>,
    is_text: bool,
    /// The sheet in use, if the workbook has others with numbers, and those that come after it.
    sheet: Option<String>,
    later_sheets: Vec<TableReader<'a>>,
    /// The warning for a table above this one.
    earlier_table: Option<String>,
    /// The lines that were skipped among the data, but may have been meant as rows.
    commented: Skipped,
    summaries: Skipped,
    empty: Skipped,
}

#[derive(Clone, Copy, Default)]
struct Skipped {
    count: usize,
    first: usize,
}

impl Skipped {
    fn add(&mut self, line: usize) {
        *self =
            Self { count: self.count + 1, first: if self.count == 0 { line } else { self.first } };
    }

    fn warning(self, reason: &str) -> Option<String> {
        match self {
            Self { count: 0, .. } => None,
            Self { count: 1, first } => Some(format!("skipped row {first} as {reason}")),
            Self { count, first } => {
                Some(format!("skipped {count} rows as {reason}, from row {first}"))
            }
        }
    }
}

fn read_error(origin: &str, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
            Error::format(cause.to_string()).within(origin)
        }
        _ => Error::io("read", Path::new(origin), cause),
    }
}

impl TableOptions {
    /// Opens the file at `path`.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<TableReader<'static>> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        self.read(file, &path.display().to_string())
    }

    /// Reads from `bytes`, which messages call `origin`.
    pub fn read<'a>(&self, bytes: impl Read + 'a, origin: &str) -> Result<TableReader<'a>> {
        let mut parts = self.parts(bytes, |cause| read_error(origin, cause))?;
        if parts.len() == 1 {
            parts[0].sheet = None;
        }
        let mut tables = parts.into_iter().map(|part| TableReader::of(part, origin));
        let first = tables.next().expect("there is at least one part")?;
        Ok(TableReader { later_sheets: tables.flatten().collect(), ..first })
    }
}

impl<'a> TableReader<'a> {
    /// Opens the file at `path`, with the default [`TableOptions`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        TableOptions::default().open(path)
    }

    /// Reads from `bytes`, which messages call `origin`.
    pub fn new(bytes: impl Read + 'a, origin: &str) -> Result<Self> {
        TableOptions::default().read(bytes, origin)
    }

    /// The seconds since 1970 of a column of dates, spelled as a table may spell them. It is `None`
    /// unless the first cell that is not missing holds a date.
    ///
    /// ```
    /// # use mulnet_fit::table::TableReader;
    /// let seconds = TableReader::dates(&["1970-01-02", "2 Jan 1970 00:01"])?;
    /// assert_eq!(seconds, Some(vec![86400.0, 86460.0]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn dates(texts: &[impl AsRef<str>]) -> Result<Option<Vec<f64>>> {
        let cells = || texts.iter().map(|text| Datum::new(text.as_ref().trim()));
        if !cells().find(|&cell| cell != Datum::Missing).is_some_and(Datum::is_date) {
            return Ok(None);
        }
        let (cells, mut contents) = (cells().collect::<Vec<_>>(), ColumnSummary::default());
        cells.iter().for_each(|&cell| contents.learn(cell));
        let seconds = cells.into_iter().zip(texts).map(|(cell, text)| {
            match cell {
                Datum::Date(date) => contents.order.read(date),
                Datum::Missing => Ok(f64::NAN),
                _ => Err("is not a date"),
            }
            .map_err(|fault| Error::format(format!("`{}` {fault}", excerpt(text.as_ref()))))
        });
        seconds.collect::<Result<_>>().map(Some)
    }

    fn of(part: RecordSet<'a>, origin: &str) -> Result<Self> {
        let RecordSet { mut records, separator, sheet } = part;
        let fail = |cause| read_error(origin, cause);
        let (is_text, separator) = (separator.is_some(), separator.unwrap_or(b','));
        let mut sample: Vec<Record> =
            records.by_ref().take(SAMPLE).collect::<io::Result<_>>().map_err(fail)?;
        let mut layout = Layout::new(&sample, separator);
        if layout.width == 0 {
            let fault = if sample.is_empty() { "is empty" } else { "has no table at its start" };
            return Err(Error::format(format!("{origin} {fault}")));
        }
        layout.headings.iter_mut().for_each(|row| row.cells.resize(layout.width, String::new()));
        let mut rows = sample.split_off(layout.start);
        let mut contents = vec![ColumnSummary::default(); layout.width];
        for index in 0.. {
            let has_doubt = || contents.iter().any(|column| column.doubt.is_some());
            if index == rows.len() && index * layout.width < MAX_LOOKAHEAD && has_doubt() {
                rows.extend(records.next().transpose().map_err(fail)?);
            }
            let Some(row) = rows.get(index) else { break };
            if !layout.has_comments || uncommented(row).is_none() {
                contents.iter_mut().zip(&row.cells).for_each(|(c, text)| c.learn(Datum::new(text)));
            }
        }
        let has_mark = |mark: char| {
            let data = rows.iter().filter(|row| uncommented(row).is_none());
            data.flat_map(|row| &row.cells).any(|cell| match Datum::new(cell) {
                Datum::Number(_, found) => found == Some(mark),
                // Semicolons are what spreadsheets use where the comma is taken.
                Datum::Ambiguous(_, found) => found == mark && mark == ',' && separator == b';',
                _ => false,
            })
        };
        Ok(Self {
            origin: origin.into(),
            has_point: has_mark('.'),
            has_comma: has_mark(','),
            ahead: rows.into_iter().map(Ok).collect(),
            records,
            heading: names::likeliest(&layout.headings, layout.is_commented),
            earlier_table: layout::earlier_table(&sample, &layout),
            selected: (0..layout.width).collect(),
            labels: Vec::new(),
            layout,
            record: Record::default(),
            contents,
            is_text,
            sheet,
            later_sheets: Vec::new(),
            summaries: Skipped::default(),
            commented: Skipped::default(),
            empty: Skipped::default(),
        })
    }

    /// The names of the columns, if the table has a header.
    pub fn header(&self) -> Option<&[String]> {
        self.heading.map(|index| &self.layout.headings[index].cells[..])
    }

    /// Picks the columns to read: by name, or all of them in order if there is no header. Where no
    /// name matches exactly, letter case and spaces do not count.
    pub fn select(&mut self, names: &[String]) -> Result<()> {
        self.prefer_heading_with(names);
        self.labels.clear();
        let width = self.layout.width;
        self.selected = match self.header() {
            Some(header) => find_columns(header, names),
            None if width == names.len() => return Ok(()),
            None => Err(Error::format(format!(
                "it has {width} columns and no header; add one that names {}",
                names.join(",")
            ))),
        }
        .map_err(|error| error.within(&self.origin))?;
        Ok(())
    }

    /// Like [`Self::select`], for the inputs of `domain`. The label of a choice is read as its index.
    pub fn select_inputs(&mut self, domain: &Domain) -> Result<()> {
        self.select(domain.names())?;
        self.labels = domain.inputs().iter().map(|input| input.labels().to_vec()).collect();
        Ok(())
    }

    /// Appends the selected cells of up to `rows` more rows to `values`, and returns how many rows
    /// that was. It is 0 at the end.
    pub fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        self.read_with_cells(rows, values, None)
    }

    /// The same, and all the `cells` of each row as they are written.
    #[doc(hidden)]
    pub fn read_with_cells(
        &mut self,
        rows: usize,
        values: &mut Vec<f64>,
        mut cells: Option<&mut Vec<Vec<String>>>,
    ) -> Result<usize> {
        for done in 0..rows {
            if !self.next_row()? {
                return Ok(done);
            }
            if let Some(cells) = &mut cells {
                cells.push((0..self.width()).map(|column| self.text(column)).collect());
            }
            for (index, &column) in self.selected.iter().enumerate() {
                values.push(match self.labels.get(index).filter(|labels| !labels.is_empty()) {
                    None => self.number(column)?,
                    Some(labels) => self.index(column, labels).ok_or_else(|| {
                        self.cell_error(
                            column,
                            &format!("is not one of the labels {}", excerpt(&labels.join(", "))),
                        )
                    })?,
                });
            }
        }
        Ok(rows)
    }

    /// What was skipped so far but may have been meant as data, such as a row of units.
    pub fn warnings(&self) -> Vec<String> {
        let mut units = Skipped::default();
        let below = self.layout.headings.iter().skip(self.heading.map_or(0, |index| index + 1));
        below.for_each(|row| units.add(row.line));
        let blanks = [units.warning("units"), self.empty.warning("empty")];
        self.losses().into_iter().chain(blanks.into_iter().flatten()).collect()
    }

    /// Those of the warnings that are about numbers left unread.
    #[doc(hidden)]
    pub fn losses(&self) -> Vec<String> {
        let sheet = self.sheet.as_deref().map(|name| {
            format!("read the sheet `{}`; the option `sheet` picks another", excerpt(name))
        });
        let rows = [self.commented.warning("commented out"), self.summaries.warning("totals")];
        [sheet, self.earlier_table.clone()].into_iter().chain(rows).flatten().collect()
    }

    pub(crate) fn has_dates(&self, column: usize) -> bool {
        self.contents[column].dates > self.contents[column].numbers
    }

    pub(crate) fn width(&self) -> usize {
        self.layout.width
    }

    pub(crate) fn is_text(&self) -> bool {
        self.is_text
    }

    /// The line of the current row.
    pub(crate) fn line(&self) -> usize {
        self.record.line
    }

    /// Among several rows of headings, and then sheets, makes one with all these names the header.
    #[doc(hidden)]
    pub fn prefer_heading_with(&mut self, names: &[String]) {
        let find = |table: &Self| {
            let headings = &table.layout.headings;
            let has_all = |&index: &usize| find_columns(&headings[index].cells, names).is_ok();
            table.heading.into_iter().chain(0..headings.len()).find(has_all)
        };
        let sheets = std::mem::take(&mut self.later_sheets);
        if find(self).is_none()
            && let Some(sheet) = sheets.into_iter().find(|sheet| find(sheet).is_some())
        {
            *self = sheet;
        }
        self.heading = find(self).or(self.heading);
    }

    fn next_record(&mut self) -> Result<bool> {
        match self.ahead.pop_front() {
            Some(record) => record.map(|record| self.record = record).map(|()| true),
            None => self.records.next_into(&mut self.record),
        }
        .map_err(|cause| read_error(&self.origin, cause))
    }

    /// Moves to the next row of data, if there is one.
    pub(crate) fn next_row(&mut self) -> Result<bool> {
        let (width, mut empty) = (self.layout.width, self.empty);
        while self.next_record()? {
            let (cells, filled) = (&self.record.cells, self.record.filled_width());
            if filled == 0 && !(width == 1 && cells.len() == 1) {
                // Bare separators may be a row whose values are all missing.
                (cells.len() > 1).then(|| empty.add(self.record.line));
                continue;
            }
            if self.layout.has_comments
                && let Some(rest) = uncommented(&self.record)
            {
                if rest.cells.len() >= width && rest.cells.iter().any(|c| Datum::new(c).is_number())
                {
                    self.commented.add(rest.line);
                } else if self.renames(&rest) {
                    return Err(self.second_header(&rest));
                }
                continue;
            }
            // Files that were joined end to end repeat their headings.
            if self.layout.headings.iter().any(|heading| cells.starts_with(&heading.cells)) {
                continue;
            }
            let kinds = || self.layout.numeric.iter().filter_map(|&column| cells.get(column));
            if kinds().find(|cell| !cell.is_empty()).is_some_and(|first| totals::is_label(first))
                && count(&self.record, Datum::is_number) > 0
            {
                self.summaries.add(self.record.line);
                continue;
            }
            // The quick test spares a row of plain numbers a second reading.
            if !kinds().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
                && (kinds().any(|cell| Datum::new(cell) == Datum::Text) || cells.len() < width)
                && is_text(&self.record)
            {
                if self.repeats_heading(&self.record) {
                    continue;
                }
                if let Some(header) = self.header_ahead() {
                    return Err(self.second_header(&header));
                }
            }
            let cells = &self.record.cells;
            let has_note = cells.get(width).is_some_and(|cell| cell.starts_with('#'));
            if cells.len() < width || (filled > width && !has_note) {
                let found = if filled > width { filled } else { cells.len() };
                let fault = format!("it has {found} cells, but the table has {width} columns");
                return Err(self.error(&fault));
            }
            self.empty = empty;
            return Ok(true);
        }
        Ok(false)
    }

    /// A cell of the current row.
    pub(crate) fn number(&self, column: usize) -> Result<f64> {
        self.value(column)?.map_err(|fault| self.cell_error(column, fault))
    }

    /// A cell of the current row, or why it is only text.
    pub(crate) fn value(&self, column: usize) -> Result<Result<f64, &'static str>> {
        let ColumnSummary { numbers, dates, order, .. } = self.contents[column];
        let cell = &self.record.cells[column];
        // In a table without decimal commas, the marks of a plain number need no second look.
        if !self.has_comma
            && dates <= numbers
            && let Ok(number) = cell.parse::<f64>()
            && !number.is_nan()
        {
            return Ok(Ok(number));
        }
        Ok(Ok(match Datum::new(cell) {
            Datum::Missing => f64::NAN,
            // Spreadsheets turn 1.5 into the first of May.
            Datum::Date(_) if numbers > 0 && numbers >= dates => {
                return Ok(Err("is a date among numbers"));
            }
            Datum::Date(date) => return Ok(order.read(date)),
            _ if dates > numbers => return Ok(Err("is not a date")),
            Datum::Number(number, _) => number,
            Datum::Ambiguous(number, '.') if !self.has_comma => number,
            Datum::Ambiguous(number, ',') if self.has_comma && !self.has_point => number,
            Datum::Ambiguous(..) => {
                let fault = "may have a decimal mark or a separator of thousands; save the table \
                             with decimal points and without such separators";
                return Err(self.cell_error(column, fault));
            }
            Datum::Text => return Ok(Err("is not a number")),
        }))
    }

    /// A cell of the current row as a label, unless it is missing.
    pub(crate) fn label(&self, column: usize) -> Option<&str> {
        Some(&self.record.cells[column][..]).filter(|cell| Datum::new(cell) != Datum::Missing)
    }

    /// The index of a cell of the current row among `labels`, or NaN if it is missing.
    pub(crate) fn index(&self, column: usize, labels: &[String]) -> Option<f64> {
        let cell = &self.record.cells[column];
        let exact = labels.iter().position(|label| label.trim() == cell);
        // The second is how a journal writes a label.
        let index =
            exact.or_else(|| labels.iter().position(|label| column_heading(label) == *cell));
        index.map(|index| index as f64).or(self.label(column).is_none().then_some(f64::NAN))
    }

    /// A cell of the current row as it is written, but with a point for a decimal comma.
    pub(crate) fn text(&self, column: usize) -> String {
        let text = &self.record.cells[column];
        match self.value(column) {
            Ok(Ok(x)) if text.contains(',') && !Datum::new(text).is_date() => Exact(x).to_string(),
            _ => text.clone(),
        }
    }

    fn cell_error(&self, column: usize, fault: &str) -> Error {
        let name = match self.header().map(|header| &header[column]) {
            Some(name) if !name.is_empty() => format!("`{}`", excerpt(name)),
            _ => (column + 1).to_string(),
        };
        self.error(&format!("`{}` in column {name} {fault}", excerpt(&self.record.cells[column])))
    }

    fn error(&self, message: &str) -> Error {
        Error::format(format!("{}, row {}: {message}", self.origin, self.record.line))
    }
}

/// The column of each of `names`. An exact match wins; failing one, case and spaces do not count.
pub(crate) fn find_columns(header: &[String], names: &[String]) -> Result<Vec<usize>> {
    let folded = |name: &str| name.split_whitespace().collect::<String>().to_lowercase();
    let find = |name: &String| {
        let columns = || 0..header.len();
        // The second is how a journal and `eval` write a name.
        let exact = [name.clone(), column_heading(name)];
        let mut matches: Vec<usize> = columns().filter(|&c| exact.contains(&header[c])).collect();
        // With the inputs T and t, a column T is not to stand in for both.
        if matches.is_empty() && names.iter().filter(|n| folded(n) == folded(name)).count() == 1 {
            matches.extend(columns().filter(|&column| folded(&header[column]) == folded(name)));
        }
        match matches[..] {
            [column] => Ok(column),
            [] => {
                let hint = did_you_mean(name, header.iter().map(String::as_str));
                let found = excerpt(&header.join(","));
                Err(Error::format(format!("the header `{found}` has no column `{name}`{hint}")))
            }
            _ => Err(Error::format(format!("two columns are named `{name}`"))),
        }
    };
    names.iter().map(find).collect()
}
