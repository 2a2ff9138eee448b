//! From text to records of cells.

use std::{
    borrow::Cow,
    io::{self, Read},
};

use csv::{ByteRecord, ReaderBuilder};

use super::{cell::parse_number, date::Date};

/// The most cells of a table that is held in memory.
pub(crate) const MAX_CELLS: usize = 50_000_000;

/// A row longer than this is a quote that never closes, or no table at all.
const MAX_ROW_BYTES: u64 = 16 << 20;

/// One line of a table, or one row of a sheet.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    /// As an editor or a spreadsheet counts it.
    pub line: usize,
    /// Without the spaces and quotes around them.
    pub cells: Vec<String>,
    /// Between spaces, whether each cell is only one space from that before it.
    pub is_close: Vec<bool>,
    /// If the row had vectors in brackets, the cells of each vector and each lone value.
    pub groups: Vec<usize>,
}

/// The records of a table, in order.
pub(super) struct Records<'a>(Option<Overwrite<'a>>);

type Overwrite<'a> = Box<dyn FnMut(&mut Record) -> io::Result<bool> + 'a>;

impl<'a> Records<'a> {
    pub fn of(mut records: impl Iterator<Item = io::Result<Record>> + 'a) -> Self {
        Self(Some(Box::new(move |record| {
            Ok(records.next().transpose()?.map(|next| *record = next).is_some())
        })))
    }

    /// Overwrites `record` with the next one, if there is one. That spares text its allocations.
    pub fn next_into(&mut self, record: &mut Record) -> io::Result<bool> {
        let found = self.0.as_mut().map_or(Ok(false), |overwrite| overwrite(record))?;
        if !found {
            self.0 = None;
        }
        Ok(found)
    }
}

impl Iterator for Records<'_> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut record = Record::default();
        self.next_into(&mut record).map(|found| found.then_some(record)).transpose()
    }
}

impl Record {
    /// The number of cells up to the last that holds something. Spreadsheets pad their rows.
    pub fn filled_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Keeps the memory of the cells that it had.
    fn set_cells(&mut self, bytes: &ByteRecord, skips_empty: bool) {
        // Checking a whole row is quicker than checking each cell.
        let row = str::from_utf8(bytes.as_slice()).unwrap_or_default();
        let (mut count, mut end) = (0, 0);
        for cell in bytes.iter().filter(|cell| !(skips_empty && cell.is_empty())) {
            end += cell.len();
            let checked = row.get(end - cell.len()..end);
            let text = checked.map_or_else(|| String::from_utf8_lossy(cell), Cow::from);
            match self.cells.get_mut(count) {
                Some(old) => trimmed(&text).clone_into(old),
                None => self.cells.push(trimmed(&text).into()),
            }
            count += 1;
        }
        self.cells.truncate(count);
        self.groups.clear();
    }

    /// Takes away brackets that only group numbers. Around a single one they may mean a minus.
    fn ungroup(&mut self) {
        const BRACKETS: [char; 5] = ['(', ')', '[', ']', ' '];
        let rise = |cell: &String| {
            cell.matches(['(', '[']).count() as isize - cell.matches([')', ']']).count() as isize
        };
        if !self.cells.iter().any(|cell| cell.starts_with(['(', '[']) && rise(cell) > 0) {
            return;
        }
        let (mut cells, mut groups, mut depth) = (Vec::new(), vec![0], 0);
        for cell in &self.cells {
            let is_inside = depth > 0 || rise(cell) != 0;
            let bare = if is_inside { cell.trim_matches(BRACKETS) } else { cell };
            if is_inside && !bare.is_empty() && parse_number(bare).is_none() {
                return;
            }
            if cell.is_empty() || !bare.is_empty() {
                cells.push(bare.into());
                *groups.last_mut().expect("there is always one") += 1;
            }
            depth += rise(cell);
            groups.extend((depth == 0).then_some(0));
        }
        if groups.pop() == Some(0) && depth == 0 {
            (self.cells, self.groups) = (cells, groups);
        }
    }

    /// Joins a date, its time and any AM or PM, which spaces have cut apart.
    fn join_times(&mut self) {
        self.cells.dedup_by(|cell, before| {
            let is_time = cell.contains(':') || ["AM", "PM"].contains(&cell.as_str());
            let whole = is_time.then(|| format!("{before} {cell}"));
            let whole = whole.filter(|whole| Date::parse(whole).is_some());
            whole.map(|whole| *before = whole).is_some()
        });
    }
}

pub(super) fn invalid(fault: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, fault.to_string())
}

/// Splits UTF-8 `text` at `separator`. A space stands for any run of spaces and tabs.
pub(super) fn split<'a>(text: impl Read + 'a, separator: u8) -> Records<'a> {
    let text = Plain { text, was_return: false, spaces_only: separator == b' ' };
    let mut reader = (ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator))
        .from_reader(text.chain(&b"\n"[..]).take(MAX_ROW_BYTES));
    let mut bytes = ByteRecord::new();
    let next = move |record: &mut Record| loop {
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let first_line = reader.position().line();
        let found = reader.read_byte_record(&mut bytes)?;
        if reader.get_ref().limit() == 0 {
            let fault = format!("row {first_line} is longer than 16 MB; is a quote left open?");
            return Err(invalid(fault));
        }
        if !found {
            return Ok(false);
        }
        // In a table of one column, `""` is how a missing value is written.
        if bytes.len() == 1 && !bytes[0].is_empty() && bytes[0].trim_ascii().is_empty() {
            continue;
        }
        let end_line = reader.position().line();
        let breaks = match end_line - first_line {
            0 | 1 => 0,
            _ => bytes.as_slice().iter().filter(|&&byte| byte == b'\n').count(),
        };
        record.line = (end_line as usize).saturating_sub(1 + breaks);
        record.set_cells(&bytes, separator == b' ');
        if separator == b' ' {
            let pairs = bytes.iter().zip(std::iter::once(&[][..]).chain(&bytes));
            let pairs = pairs.filter(|(cell, _)| !cell.is_empty());
            record.is_close.clear();
            record.is_close.extend(pairs.map(|(_, before)| !before.is_empty()));
            record.join_times();
        }
        record.ungroup();
        return Ok(true);
    };
    Records(Some(Box::new(next)))
}

/// The CSV parser leaves the quotes on a cell that has a space before them.
fn trimmed(cell: &str) -> &str {
    let is_bare = |end: Option<u8>| end.is_some_and(|byte| byte.is_ascii_graphic() && byte != b'"');
    if is_bare(cell.bytes().next()) && is_bare(cell.bytes().next_back()) {
        return cell;
    }
    let text = cell.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\0\u{1a}".contains(c));
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).trim()
}

/// Ends every line with one line feed, which is all that the CSV parser counts.
struct Plain<R> {
    text: R,
    was_return: bool,
    /// Whether tabs become spaces.
    spaces_only: bool,
}

impl<R: Read> Read for Plain<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, mut kept) = (self.text.read(buffer)?, 0);
            let has = |byte| buffer[..count].contains(&byte);
            if !(self.was_return || has(b'\r') || self.spaces_only && has(b'\t')) {
                return Ok(count);
            }
            for index in 0..count {
                let byte = buffer[index];
                buffer[kept] = match byte {
                    b'\r' => b'\n',
                    b'\t' if self.spaces_only => b' ',
                    _ => byte,
                };
                kept += usize::from(!(self.was_return && byte == b'\n'));
                self.was_return = byte == b'\r';
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
