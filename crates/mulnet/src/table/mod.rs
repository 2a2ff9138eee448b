//! The one reader of tables of numbers. docs/tables.md lists the forms that it reads.

mod binary;
mod cell;
mod layout;
mod records;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) use self::cell::parse_number;
use self::{
    binary::Format,
    cell::Cell,
    layout::{Layout, SAMPLE, uncommented},
    records::{Record, Records},
};
use crate::{
    error::{Error, Result, did_you_mean},
    float::Exact,
    text::{column_heading, visible},
};

/// The most cells of a table that is held in memory.
pub(crate) const MAX_CELLS: usize = 50_000_000;
/// The encoding and the separator are told from this much of the start.
const HEAD_BYTES: u64 = 256 << 10;

/// Reads a table row by row: delimited or aligned text of any size, an .xlsx workbook or a .npy array.
///
/// It finds the separator and the header, and skips titles, comments, units and empty rows. A
/// missing value is NaN.
pub struct TableReader<'a> {
    origin: String,
    records: Records<'a>,
    layout: Layout,
    /// Which of the layout's headings is the header.
    heading: Option<usize>,
    selected: Vec<usize>,
    record: Record,
    /// Whether the sample has numbers with a decimal point, and with a decimal comma.
    has_point: bool,
    has_comma: bool,
    is_text: bool,
    choice: Option<String>,
    /// The lines that were skipped among the data, but may have been meant as rows.
    commented: Skipped,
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

/// The start of `bytes`, and a reader of all of them.
fn peek<'a>(mut bytes: impl Read + 'a) -> io::Result<(Vec<u8>, impl Read + 'a)> {
    let mut head = Vec::new();
    (&mut bytes).take(HEAD_BYTES).read_to_end(&mut head)?;
    // A terminal would wait for a second end of input.
    let rest = bytes.take(if (head.len() as u64) < HEAD_BYTES { 0 } else { u64::MAX });
    Ok((head.clone(), Cursor::new(head).chain(rest)))
}

/// The records of text whose first bytes are `head`, and their separator.
fn text_records<'a>(head: &[u8], bytes: impl Read + 'a) -> io::Result<(Records<'a>, u8)> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(head, (head.len() as u64) < HEAD_BYTES);
    let encoding = detector.guess(None, Utf8Detection::Allow);
    let mut decoder = DecodeReaderBytesBuilder::new();
    let (head, text) = peek(decoder.encoding(Some(encoding)).bom_override(true).build(bytes))?;
    if 4 * head.iter().filter(|&&byte| byte == 0).count() > head.len() {
        let fault = "it is binary, or UTF-16 without a byte-order mark; save it as UTF-8";
        return Err(io::Error::new(io::ErrorKind::InvalidData, fault));
    }
    let separator = layout::separator(&head);
    Ok((records::split(text, separator), separator))
}

fn read_error(origin: &str, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
            Error::format(cause.to_string()).within(origin)
        }
        _ => Error::io("read", Path::new(origin), cause),
    }
}

impl<'a> TableReader<'a> {
    /// Opens the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::new(file, &path.display().to_string())
    }

    /// Reads from `bytes`, which messages call `origin`.
    pub fn new(bytes: impl Read + 'a, origin: &str) -> Result<Self> {
        let fail = |cause| read_error(origin, cause);
        let (head, bytes) = peek(bytes).map_err(fail)?;
        let format = Format::of(&head);
        let ((mut records, separator), choice) = match format {
            Some(format) => format.read(bytes).map(|(records, choice)| ((records, b','), choice)),
            None => text_records(&head, bytes).map(|found| (found, None)),
        }
        .map_err(fail)?;
        let mut sample: Vec<Record> =
            records.by_ref().take(SAMPLE).collect::<io::Result<_>>().map_err(fail)?;
        let mut layout = Layout::new(&sample, separator);
        if layout.width == 0 {
            let fault = if sample.is_empty() { "is empty" } else { "has no table at its start" };
            return Err(Error::format(format!("{origin} {fault}")));
        }
        layout.headings.iter_mut().for_each(|row| row.cells.resize(layout.width, String::new()));
        let rows = sample.split_off(layout.start);
        let has_mark = |mark: char| {
            let data = rows.iter().filter(|row| uncommented(row).is_none());
            data.flat_map(|row| &row.cells).any(|cell| match Cell::new(cell) {
                Cell::Number(_, found) => found == Some(mark),
                // Semicolons are what spreadsheets use where the comma is taken.
                Cell::Ambiguous(_, found) => found == mark && mark == ',' && separator == b';',
                _ => false,
            })
        };
        Ok(Self {
            origin: origin.into(),
            has_point: has_mark('.'),
            has_comma: has_mark(','),
            records: Box::new(rows.into_iter().map(Ok).chain(records)),
            heading: layout::likeliest(&layout.headings),
            selected: (0..layout.width).collect(),
            layout,
            record: Record::default(),
            is_text: format.is_none(),
            choice,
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

    /// Appends the selected cells of up to `rows` more rows to `values`, and returns how many rows
    /// that was. It is 0 at the end.
    pub fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        for done in 0..rows {
            if !self.next_row()? {
                return Ok(done);
            }
            for &column in &self.selected {
                values.push(self.number(column)?);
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
    pub(crate) fn losses(&self) -> Vec<String> {
        self.choice.iter().cloned().chain(self.commented.warning("commented out")).collect()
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

    /// Among several rows of headings, makes one that has all these names the header.
    pub(crate) fn prefer_heading_with(&mut self, names: &[String]) {
        let has_all =
            |&index: &usize| find_columns(&self.layout.headings[index].cells, names).is_ok();
        let found = self.heading.into_iter().chain(0..self.layout.headings.len()).find(has_all);
        self.heading = found.or(self.heading);
    }

    /// Moves to the next row of data, if there is one.
    pub(crate) fn next_row(&mut self) -> Result<bool> {
        let (width, mut empty) = (self.layout.width, self.empty);
        while let Some(record) = self.records.next() {
            self.record = record.map_err(|cause| read_error(&self.origin, cause))?;
            let (cells, filled) = (&self.record.cells, self.record.filled_width());
            if filled == 0 && !(width == 1 && cells.len() == 1) {
                // Bare separators may be a row whose values are all missing.
                (cells.len() > 1).then(|| empty.add(self.record.line));
                continue;
            }
            if let Some(rest) = uncommented(&self.record).filter(|_| self.layout.has_comments) {
                if rest.cells.len() >= width && rest.cells.iter().any(|c| Cell::new(c).is_number())
                {
                    self.commented.add(rest.line);
                }
                continue;
            }
            // Files that were joined end to end repeat their headings.
            if self.layout.headings.iter().any(|heading| cells.starts_with(&heading.cells)) {
                continue;
            }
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
        match self.value(column)? {
            Some(number) => Ok(number),
            None => Err(self.cell_error(column, "is not a number")),
        }
    }

    /// A cell of the current row, or `None` if it is text.
    pub(crate) fn value(&self, column: usize) -> Result<Option<f64>> {
        Ok(Some(match Cell::new(&self.record.cells[column]) {
            Cell::Number(number, _) => number,
            Cell::Ambiguous(number, '.') if !self.has_comma => number,
            Cell::Ambiguous(number, ',') if self.has_comma && !self.has_point => number,
            Cell::Ambiguous(..) => {
                let fault = "may have a decimal mark or a separator of thousands; save the table \
                             with decimal points and without such separators";
                return Err(self.cell_error(column, fault));
            }
            Cell::Missing => f64::NAN,
            Cell::Text => return Ok(None),
        }))
    }

    /// A cell of the current row as it is written, but with a point for a decimal comma.
    pub(crate) fn text(&self, column: usize) -> String {
        let text = &self.record.cells[column];
        match self.value(column) {
            Ok(Some(number)) if text.contains(',') => Exact(number).to_string(),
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

/// The start of `text`, safe to print on one line.
pub(crate) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 80;
    let start = visible(&text.chars().take(LENGTH).collect::<String>());
    if text.chars().nth(LENGTH).is_some() { start + "…" } else { start }
}
