//! From text to records of cells.

use std::io::{self, Read};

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

pub(super) type Records<'a> = Box<dyn Iterator<Item = io::Result<Record>> + 'a>;

impl Record {
    /// The number of cells up to the last that holds something. Spreadsheets pad their rows.
    pub fn filled_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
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
    let mut next = move || loop {
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let first_line = reader.position().line();
        let found = reader.read_byte_record(&mut bytes)?;
        if reader.get_ref().limit() == 0 {
            let fault = format!("row {first_line} is longer than 16 MB; is a quote left open?");
            return Err(invalid(fault));
        }
        if !found {
            return Ok(None);
        }
        // In a table of one column, `""` is how a missing value is written.
        if bytes.len() == 1 && !bytes[0].is_empty() && bytes[0].trim_ascii().is_empty() {
            continue;
        }
        let cells = bytes.iter().filter(|cell| separator != b' ' || !cell.is_empty());
        let breaks = bytes.as_slice().iter().filter(|&&byte| byte == b'\n').count();
        let line = (reader.position().line() as usize).saturating_sub(1 + breaks);
        let mut record = Record { line, cells: cells.map(trimmed).collect(), ..Record::default() };
        if separator == b' ' {
            let pairs = bytes.iter().zip(std::iter::once(&[][..]).chain(&bytes));
            let pairs = pairs.filter(|(cell, _)| !cell.is_empty());
            record.is_close = pairs.map(|(_, before)| !before.is_empty()).collect();
            record.join_times();
        }
        record.ungroup();
        return Ok(Some(record));
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

/// The CSV parser leaves the quotes on a cell that has a space before them.
fn trimmed(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(cell);
    let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\0\u{1a}".contains(c));
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).trim().into()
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
