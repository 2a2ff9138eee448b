//! From text to records of cells.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

/// A row longer than this is a quote that never closes, or no table at all.
const MAX_ROW_BYTES: u64 = 16 << 20;

/// One line of a table, or one row of a sheet.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    /// As an editor or a spreadsheet counts it.
    pub line: usize,
    /// Without the spaces and quotes around them.
    pub cells: Vec<String>,
}

pub(super) type Records<'a> = Box<dyn Iterator<Item = io::Result<Record>> + 'a>;

impl Record {
    /// The number of cells up to the last that holds something. Spreadsheets pad their rows.
    pub fn filled_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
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
            return Err(io::Error::new(io::ErrorKind::InvalidData, fault));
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
        return Ok(Some(Record { line, cells: cells.map(trimmed).collect() }));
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
