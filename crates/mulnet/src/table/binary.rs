//! Excel workbooks and NumPy arrays, as records.

use std::io::{self, Cursor, Read};

use calamine::{DataRef, Reader, Xlsx};
use npyz::{DType, NpyFile, Order};

use super::{
    MAX_CELLS,
    records::{Record, Records},
};

/// These files are held whole.
const MAX_BYTES: u64 = 1 << 30;

/// The formats that are not text.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Workbook,
    Array,
    /// With the advice to give.
    Unread(&'static str),
}

fn invalid(fault: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, fault.to_string())
}

impl Format {
    /// The format whose signature `start` has.
    pub fn of(start: &[u8]) -> Option<Self> {
        let signatures: [(&[u8], Self); 6] = [
            (b"PK\x03\x04", Self::Workbook),
            (b"\x93NUMPY", Self::Array),
            (
                b"\xd0\xcf\x11\xe0",
                Self::Unread("it is an old or locked workbook; save it as .xlsx"),
            ),
            (b"\x1f\x8b", Self::Unread("it is compressed; unpack it first")),
            (b"PAR1\x15", Self::Unread("it is a Parquet file; save it as CSV")),
            (b"\x89HDF", Self::Unread("it is an HDF5 file; save it as CSV")),
        ];
        signatures.into_iter().find(|pair| start.starts_with(pair.0)).map(|pair| pair.1)
    }

    /// The records, and a warning if a choice was made.
    pub fn read(self, file: impl Read) -> io::Result<(Records<'static>, Option<String>)> {
        let mut bytes = Vec::new();
        if file.take(MAX_BYTES).read_to_end(&mut bytes)? as u64 == MAX_BYTES {
            return Err(invalid("it is larger than 1 GB; save it as CSV"));
        }
        match self {
            Self::Workbook => workbook(bytes).map_err(|fault| {
                invalid(format!("it is an archive, but no readable .xlsx workbook: {fault}"))
            }),
            Self::Array => Ok((array(&bytes)?, None)),
            Self::Unread(advice) => Err(invalid(advice)),
        }
    }
}

/// Reads back exactly, and cannot be taken for a number with thousands.
fn spelled(number: f64) -> String {
    if number.fract() == 0.0 && number.abs() < 1e15 {
        format!("{number}")
    } else {
        format!("{number:e}")
    }
}

/// The sheet with the most numbers. Cells are streamed, since one stray cell in a far corner would
/// make a dense range of billions.
fn workbook(bytes: Vec<u8>) -> Result<(Records<'static>, Option<String>), calamine::XlsxError> {
    let mut book = Xlsx::new(Cursor::new(bytes))?;
    let (mut best, mut tables) = ((0, String::new(), Vec::new()), 0);
    let sheets = book.sheets_metadata().to_vec();
    for sheet in sheets.into_iter().filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet) {
        let mut cells = book.worksheet_cells_reader(&sheet.name)?;
        let (mut rows, mut numbers, mut held) = (Vec::<Record>::new(), 0, 0);
        while let Some(cell) = cells.next_cell()? {
            let text = match cell.get_value() {
                DataRef::Empty => continue,
                DataRef::Int(number) => number.to_string(),
                DataRef::Float(number) => spelled(*number),
                DataRef::String(text) => text.trim().into(),
                DataRef::SharedString(text) => text.trim().into(),
                DataRef::Error(_) => "#N/A".into(),
                DataRef::Bool(truth) => truth.to_string(),
                _ => "a date".into(),
            };
            numbers += usize::from(super::Cell::new(&text).is_number());
            let (line, column) =
                (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
            if rows.last().is_none_or(|row| row.line != line) {
                rows.push(Record { line, cells: Vec::new() });
            }
            let row = &mut rows.last_mut().expect("a row was just added").cells;
            held += (column + 1).saturating_sub(row.len());
            if held > MAX_CELLS {
                return Err(invalid("a sheet has more than 50 million cells").into());
            }
            row.resize(row.len().max(column + 1), String::new());
            row[column] = text;
        }
        tables += usize::from(numbers > 0);
        if numbers > best.0 || best.2.is_empty() {
            best = (numbers, sheet.name, rows);
        }
    }
    let (_, name, rows) = best;
    let choice = (tables > 1)
        .then(|| format!("read the sheet `{}`, which has the most numbers", super::excerpt(&name)));
    // A sheet leaves out empty cells, and its table need not start in the first column.
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let margins = rows.iter().filter_map(|row| row.cells.iter().position(|cell| !cell.is_empty()));
    let margin = margins.min().unwrap_or(0);
    let records = rows.into_iter().map(move |mut row| {
        row.cells.resize(width, String::new());
        row.cells.drain(..margin);
        Ok(row)
    });
    Ok((Box::new(records), choice))
}

fn array(bytes: &[u8]) -> io::Result<Records<'static>> {
    let file = NpyFile::new(bytes)?;
    let (rows, width) = match *file.shape() {
        [rows] => (rows as usize, 1),
        [rows, width] => (rows as usize, width as usize),
        ref shape => return Err(invalid(format!("its array has {} axes, not two", shape.len()))),
    };
    if width == 0 || rows.saturating_mul(width) > bytes.len() {
        return Err(invalid("its array is empty or cut short"));
    }
    let steps = if file.order() == Order::Fortran { [1, rows] } else { [width, 1] };
    let kind = match file.dtype() {
        DType::Plain(kind) => kind.to_string(),
        _ => "records".into(),
    };
    macro_rules! widened {
        ($type:ty) => {
            file.into_vec::<$type>()?.into_iter().map(|number| number as f64).collect()
        };
    }
    let numbers: Vec<f64> = match &kind[1..] {
        "f8" => file.into_vec()?,
        "f4" => widened!(f32),
        "i8" => widened!(i64),
        "i4" => widened!(i32),
        _ => return Err(invalid(format!("its array holds {kind}; save it with astype(float)"))),
    };
    Ok(Box::new((0..rows).map(move |row| {
        let cell = |column: usize| spelled(numbers[row * steps[0] + column * steps[1]]);
        Ok(Record { line: row + 1, cells: (0..width).map(cell).collect() })
    })))
}
