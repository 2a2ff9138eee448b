//! From the bytes of a file, in whatever format, to records.

use std::io::{self, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use mulnet_runtime::base::error::{Error, Result};

use super::{
    array, layout,
    records::{self, Records, invalid},
    workbook,
};

/// The encoding and the separator are told from this much of the start.
const HEAD_BYTES: u64 = 256 << 10;
/// Workbooks and arrays are held whole.
const MAX_BYTES: u64 = 1 << 30;
/// The detector's hint, as a top-level domain: Western Europe and the Americas. A header has too few
/// letters to outweigh it by chance, and without it `°C` is as likely to be one Chinese character.
const REGION: &[u8] = b"uk";

/// How to read a table's file, where the file does not say it all.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableOptions {
    #[doc(hidden)]
    pub sheet: Option<String>,
    #[doc(hidden)]
    pub encoding: Option<String>,
}

/// The records of a file, or of one of its sheets.
pub(super) struct RecordSet<'a> {
    pub records: Records<'a>,
    /// Only text has one.
    pub separator: Option<u8>,
    pub sheet: Option<String>,
}

impl TableOptions {
    /// The name of a workbook's sheet; by default the first visible one that has the columns.
    pub fn sheet(self, name: &str) -> Self {
        Self { sheet: Some(name.into()), ..self }
    }

    /// The encoding of text, such as `windows-1250` or `shift_jis`; by default it is detected.
    pub fn encoding(self, label: &str) -> Self {
        Self { encoding: Some(label.into()), ..self }
    }

    /// Fails if an option is set although there is no file to read.
    #[doc(hidden)]
    pub fn refuse(&self) -> Result<()> {
        self.check(false, false)
    }

    fn check(&self, is_workbook: bool, is_text: bool) -> Result<()> {
        Err(Error::argument(match self {
            Self { sheet: Some(_), .. } if !is_workbook => "`sheet` is only for a workbook's file",
            Self { encoding: Some(_), .. } if !is_text => "`encoding` is only for a text file",
            _ => return Ok(()),
        }))
    }

    /// At least one part. `fail` words the faults of the file.
    pub(super) fn parts<'a>(
        &self,
        bytes: impl Read + 'a,
        fail: impl Fn(io::Error) -> Error,
    ) -> Result<Vec<RecordSet<'a>>> {
        let (head, bytes) = peek(bytes).map_err(&fail)?;
        let unread: [(&[u8], &str); 3] = [
            (b"\x1f\x8b", "it is compressed; unpack it first"),
            (b"PAR1\x15", "it is a Parquet file; save it as CSV"),
            (b"\x89HDF", "it is an HDF5 file; save it as CSV"),
        ];
        if let Some((_, advice)) = unread.iter().find(|pair| head.starts_with(pair.0)) {
            return Err(fail(invalid(advice)));
        }
        let is_workbook = head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0");
        let is_text = !is_workbook && !head.starts_with(b"\x93NUMPY");
        self.check(is_workbook, is_text)?;
        if is_text {
            return Ok(vec![text(bytes, self.encoding_of(&head)?).map_err(fail)?]);
        }
        let mut whole = Vec::new();
        if bytes.take(MAX_BYTES).read_to_end(&mut whole).map_err(&fail)? as u64 == MAX_BYTES {
            return Err(fail(invalid("it is larger than 1 GB; save it as CSV")));
        }
        let part = |sheet, records| RecordSet { records, separator: None, sheet };
        if !is_workbook {
            return Ok(vec![part(None, array::records(&whole).map_err(fail)?)]);
        }
        // calamine indexes past the end of some damaged records.
        let sheets = std::panic::catch_unwind(|| workbook::sheets(&whole, self.sheet.as_deref()))
            .unwrap_or_else(|_| Err(invalid("it is a damaged workbook")))
            .map_err(fail)?;
        Ok(sheets
            .into_iter()
            .map(|sheet| part(Some(sheet.name.clone()), sheet.records()))
            .collect())
    }

    fn encoding_of(&self, head: &[u8]) -> Result<&'static Encoding> {
        let Some(label) = &self.encoding else {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(head, (head.len() as u64) < HEAD_BYTES);
            return Ok(detector.guess(Some(REGION), Utf8Detection::Allow));
        };
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::argument(format!(
                "there is no encoding `{}`; use a name as on the web, such as utf-8, utf-16le, \
                 latin1, windows-1250, macintosh, shift_jis or gbk",
                label.escape_debug()
            ))
        })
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

fn text<'a>(bytes: impl Read + 'a, encoding: &'static Encoding) -> io::Result<RecordSet<'a>> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let (head, text) = peek(decoder.encoding(Some(encoding)).bom_override(true).build(bytes))?;
    if 4 * head.iter().filter(|&&byte| byte == 0).count() > head.len() {
        return Err(invalid(
            "it is binary, or UTF-16 without a byte-order mark; save it as UTF-8, or name its \
             encoding",
        ));
    }
    let separator = layout::separator(&head);
    let records = records::split(text, separator);
    Ok(RecordSet { records, separator: Some(separator), sheet: None })
}
