//! The one reader of tables of numbers.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use csv::{ByteRecord, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result, did_you_mean};

/// A row longer than this is a quote that never closes, or no table at all.
const MAX_ROW_BYTES: u64 = 16 << 20;

/// Reads a CSV table row by row, so that its size does not matter.
///
/// The first row is a header unless it is all numbers. A blank cell is NaN.
pub struct TableReader<'a> {
    origin: String,
    records: csv::Reader<io::Take<Box<dyn Read + 'a>>>,
    header: Option<Vec<String>>,
    width: usize,
    selected: Vec<usize>,
    record: ByteRecord,
    /// Whether `record` holds a row that has not been handed out yet.
    is_ahead: bool,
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
        let text: Box<dyn Read> = Box::new(DecodeReaderBytesBuilder::new().build(bytes));
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true);
        let mut table = Self {
            origin: origin.into(),
            records: builder.from_reader(text.take(MAX_ROW_BYTES)),
            header: None,
            width: 0,
            selected: Vec::new(),
            record: ByteRecord::new(),
            is_ahead: false,
        };
        if !table.advance()? {
            return Err(Error::format(format!("{origin} is empty")));
        }
        table.width = table.record.len();
        table.is_ahead = table.record.iter().all(|cell| number(cell).is_some());
        if !table.is_ahead {
            table.header = Some((0..table.width).map(|column| table.text(column)).collect());
        }
        table.selected = (0..table.width).collect();
        Ok(table)
    }

    /// The names of the columns, if the table has a header.
    pub fn header(&self) -> Option<&[String]> {
        self.header.as_deref()
    }

    /// Picks the columns to read: by name, or all of them in order if there is no header.
    pub fn select(&mut self, names: &[String]) -> Result<()> {
        let fail = |message: String| Error::format(message).within(&self.origin);
        let Some(header) = &self.header else {
            if self.width == names.len() {
                return Ok(());
            }
            let (width, names) = (self.width, names.join(","));
            return Err(fail(format!(
                "it has {width} columns and no header; add one that names {names}"
            )));
        };
        let find = |name: &String| {
            let mut matches = (0..header.len()).filter(|&column| header[column] == *name);
            match (matches.next(), matches.next()) {
                (Some(column), None) => Ok(column),
                (Some(_), Some(_)) => Err(fail(format!("two columns are named `{name}`"))),
                (None, _) => {
                    let hint = did_you_mean(name, header.iter().map(String::as_str));
                    let found = excerpt(&header.join(","));
                    Err(fail(format!("the header `{found}` has no column `{name}`{hint}")))
                }
            }
        };
        self.selected = names.iter().map(find).collect::<Result<_>>()?;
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

    /// Moves to the next row of data, if there is one.
    pub(crate) fn next_row(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.is_ahead) && !self.advance()? {
            return Ok(false);
        }
        // Spreadsheets pad rows with empty cells.
        let is_padding = |cell: &[u8]| cell.trim_ascii().is_empty();
        if self.record.len() < self.width || !self.record.iter().skip(self.width).all(is_padding) {
            let (found, width) = (self.record.len(), self.width);
            return Err(self.error(&format!("it has {found} cells, but the first row has {width}")));
        }
        Ok(true)
    }

    /// A cell of the current row.
    pub(crate) fn number(&self, column: usize) -> Result<f64> {
        number(&self.record[column]).ok_or_else(|| self.not_a_number(column))
    }

    /// A cell of the current row, as it is written.
    pub(crate) fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(&self.record[column]).trim().to_owned()
    }

    /// Moves to the next row that is not a blank line.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.records.get_mut().set_limit(MAX_ROW_BYTES);
            let found = (self.records.read_byte_record(&mut self.record))
                .map_err(|cause| Error::io("read", Path::new(&self.origin), cause.into()))?;
            if self.records.get_ref().limit() == 0 {
                return Err(self.error("the row is longer than 16 MB; is a quote left open?"));
            }
            let is_blank = self.record.len() == 1 && self.record[0].trim_ascii().is_empty();
            // In a table of one column, `""` is how a missing value is written.
            if !found || !is_blank || (self.width == 1 && self.record[0].is_empty()) {
                return Ok(found);
            }
        }
    }

    fn not_a_number(&self, column: usize) -> Error {
        let cell = excerpt(&self.text(column));
        let name = match &self.header {
            Some(header) => format!("`{}`", header[column]),
            None => (column + 1).to_string(),
        };
        self.error(&format!("`{cell}` in column {name} is not a number"))
    }

    fn error(&self, message: &str) -> Error {
        let row = self.record.position().map_or(1, |position| position.record() + 1);
        Error::format(format!("{}, row {row}: {message}", self.origin))
    }
}

fn number(cell: &[u8]) -> Option<f64> {
    match str::from_utf8(cell).ok()?.trim() {
        "" => Some(f64::NAN),
        text => text.parse().ok(),
    }
}

/// The start of `text`, safe to print on one line.
pub(crate) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 80;
    let visible =
        |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    let start: String = text.chars().take(LENGTH).map(visible).collect();
    if text.chars().nth(LENGTH).is_some() { start + "…" } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<f64>> {
        let mut table = TableReader::new(bytes, "t.csv")?;
        table.select(&["x".into(), "y".into()])?;
        let mut values = Vec::new();
        while table.read(1, &mut values)? > 0 {}
        Ok(values)
    }

    #[test]
    fn usual_ways_of_saving_give_the_same_numbers() {
        let utf16: Vec<u8> =
            "\u{feff}x,y\r\n1,2\r\n3,4".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms: [&[u8]; 7] = [
            b"x,y\n1,2\n3,4\n",
            b"1,2\n3,4",
            b"\xef\xbb\xbfx,y\r\n1,2\r\n\r\n3,4\r\n  \r\n",
            b"y, label , x\r2,caf\xe9,1\r4,\"a,b\",3\r",
            b"\"x\",\"y\"\n\"1\", 2.0 \n+3e0,4,\n",
            b",x,y\n0,1,2\n1,3,4\n",
            &utf16,
        ];
        for form in forms {
            assert_eq!(read(form).unwrap(), [1.0, 2.0, 3.0, 4.0], "{}", form.escape_ascii());
        }
    }

    #[test]
    fn faults_are_named() {
        let cases: [(&[u8], &str); 6] = [
            (b"", "t.csv is empty"),
            (b"x,Y\n1,2", "no column `y`; did you mean `Y`?"),
            (b"x,y,y\n1,2,3", "two columns are named `y`"),
            (b"1,2,3", "3 columns and no header"),
            (b"x,y\n1,2\n3,four", "row 3: `four` in column `y` is not a number"),
            (b"x,y\n1,5,2,5", "row 2: it has 4 cells"),
        ];
        for (bytes, expected) in cases {
            let message = read(bytes).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn an_endless_row_is_refused() {
        let message = TableReader::new(io::repeat(b'7'), "-").err().unwrap().to_string();
        assert!(message.contains("longer than 16 MB"));
    }
}
