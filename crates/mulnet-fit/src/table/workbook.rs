//! The sheets of Excel's and OpenDocument's workbooks, as records.

use std::io::{self, Cursor};

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};
use jiff::SignedDuration;

use super::{
    MAX_CELLS,
    cell::{Datum, spelled},
    records::{Record, Records, invalid},
};

const SECONDS_PER_DAY: f64 = 86_400.0;

pub(super) struct Sheet {
    pub name: String,
    rows: Vec<Record>,
    cells: usize,
    has_numbers: bool,
}

/// The sheet `wanted`, or else the visible ones with numbers in their order. There is at least one.
pub(super) fn sheets(bytes: &[u8], wanted: Option<&str>) -> io::Result<Vec<Sheet>> {
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| {
        invalid(
            "it is no readable .xlsx workbook, nor .xls, .xlsb or .ods; is it locked or damaged?",
        )
    })?;
    let mut all = book.sheets_metadata().to_vec();
    all.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let names = || all.iter().map(|sheet| sheet.name.as_str());
    let refusal = |fault: &str| {
        let names: Vec<String> = names().map(|name| format!("`{}`", name.escape_debug())).collect();
        invalid(format!("{fault}; its sheets are {}", names.join(", ")))
    };
    if let Some(wanted) = wanted {
        // Spreadsheets do not let two sheets differ only in case.
        let folded = |name: &str| name.trim().to_lowercase();
        let name = (names().find(|&name| name == wanted))
            .or_else(|| names().find(|name| folded(name) == folded(wanted)))
            .ok_or_else(|| refusal(&format!("it has no sheet `{}`", wanted.escape_debug())))?;
        return Ok(vec![Sheet::read(&mut book, name, MAX_CELLS)?]);
    }
    let (mut sheets, mut room) = (Vec::new(), MAX_CELLS);
    for sheet in all.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let sheet = Sheet::read(&mut book, &sheet.name, room)?;
        room -= sheet.cells;
        sheets.push(sheet);
    }
    if sheets.iter().any(|sheet| sheet.has_numbers) {
        sheets.retain(|sheet| sheet.has_numbers);
    } else if sheets.len() != 1 || all.len() > 1 {
        return Err(refusal("no visible sheet has numbers, so name one with the option `sheet`"));
    }
    Ok(sheets)
}

impl Sheet {
    /// It may have up to `room` cells.
    fn read(book: &mut Sheets<Cursor<&[u8]>>, name: &str, room: usize) -> io::Result<Self> {
        let mut sheet = Self { name: name.into(), rows: Vec::new(), cells: 0, has_numbers: false };
        // Where it can be, a sheet is streamed, since one stray cell in a far corner would make a
        // dense range of billions.
        macro_rules! stream {
            ($book:expr) => {{
                let mut cells = $book.worksheet_cells_reader(name).map_err(invalid)?;
                while let Some(cell) = cells.next_cell().map_err(invalid)? {
                    sheet.add(cell.get_position(), &cell.get_value().clone().into(), room)?;
                }
            }};
        }
        match book {
            Sheets::Xlsx(book) => stream!(book),
            Sheets::Xlsb(book) => stream!(book),
            _ => {
                let range = book.worksheet_range(name).map_err(invalid)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    sheet.add((top + row as u32, left + column as u32), value, room)?;
                }
            }
        }
        Ok(sheet)
    }

    fn add(&mut self, (row, column): (u32, u32), value: &Data, room: usize) -> io::Result<()> {
        let (line, column, text) = (row as usize + 1, column as usize, text(value));
        if text.is_empty() {
            return Ok(());
        }
        self.has_numbers = self.has_numbers || Datum::new(&text).is_number();
        if self.rows.last().is_none_or(|row| row.line != line) {
            self.rows.push(Record { line, ..Record::default() });
        }
        let row = &mut self.rows.last_mut().expect("a row was just added").cells;
        self.cells += (column + 1).saturating_sub(row.len());
        if self.cells > room {
            return Err(invalid("it has more than 50 million cells"));
        }
        row.resize(row.len().max(column + 1), String::new());
        row[column] = text;
        Ok(())
    }

    pub fn records(self) -> Records<'static> {
        // A sheet leaves out empty cells, and its table need not start in the first column.
        let width = self.rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let margin = |row: &Record| row.cells.iter().position(|cell| !cell.is_empty());
        let margin = self.rows.iter().filter_map(margin).min().unwrap_or(0);
        Records::of(self.rows.into_iter().map(move |mut row| {
            row.cells.resize(width, String::new());
            row.cells.drain(..margin);
            Ok(row)
        }))
    }
}

/// The cell as a text file would have it.
fn text(value: &Data) -> String {
    match value {
        Data::Float(number) => spelled(*number),
        // A time of day is a date on day 0.
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            clock(time.as_f64() * SECONDS_PER_DAY)
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
        Data::DurationIso(text) => {
            text.parse::<SignedDuration>().map_or(text.clone(), |span| clock(span.as_secs_f64()))
        }
        Data::Error(_) => "#N/A".into(),
        other => other.to_string().trim().into(),
    }
}

/// To the millisecond, which is all that spreadsheets keep.
fn clock(seconds: f64) -> String {
    let (sign, milli) =
        (if seconds < 0.0 { "-" } else { "" }, (1e3 * seconds.abs()).round() as u64);
    let (hours, minutes, seconds) = (milli / 3_600_000, milli / 60_000 % 60, milli / 1000 % 60);
    format!("{sign}{hours}:{minutes:02}:{seconds:02}.{:03}", milli % 1000)
}
