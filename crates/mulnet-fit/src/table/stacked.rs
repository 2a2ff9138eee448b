//! Tables that stand one above another in a file.

use std::collections::HashSet;

use mulnet_runtime::base::{error::Error, text::excerpt};

use super::{TableReader, layout::is_text, records::Record};

/// The lines of titles that may stand between a table and the header of the next.
const MAX_TITLES: usize = 3;

impl TableReader<'_> {
    /// Whether `record` has the words of a heading, with any label, however spaces cut them.
    pub(super) fn repeats_heading(&self, record: &Record) -> bool {
        let letters = |row: &Record| row.cells.concat().replace(' ', "");
        let is_label = |start: &str| start.is_empty() || start.ends_with([':', '=']);
        let repeats =
            |heading| letters(record).strip_suffix(&letters(heading)).is_some_and(is_label);
        self.layout.headings.iter().any(repeats)
    }

    /// Whether a comment is a header with the columns in another order, or with some others.
    pub(super) fn renames(&self, comment: &Record) -> bool {
        let Some(header) = self.header() else { return false };
        let shared = comment.cells.iter().filter(|cell| header.contains(cell)).count();
        let least = if self.layout.is_commented { header.len().div_ceil(2) } else { header.len() };
        comment.cells.len() == header.len() && shared >= least && !self.repeats_heading(comment)
    }

    /// The header that the current row of text is, or is a title of.
    pub(super) fn header_ahead(&mut self) -> Option<Record> {
        let is_header = |row: &Record| {
            let names: HashSet<_> = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
            is_text(row) && names.len() > 1
        };
        let missing = (MAX_TITLES + 1).saturating_sub(self.ahead.len());
        self.ahead.extend(self.records.by_ref().take(missing));
        let ahead = self.ahead.iter().take(MAX_TITLES + 1).flatten();
        let rows = std::iter::once(&self.record).chain(ahead);
        let data = rows.clone().position(|row| !is_text(row) && row.filled_width() > 0)?;
        rows.take(data).filter(|row| is_header(row)).last().cloned()
    }

    pub(super) fn second_header(&self, header: &Record) -> Error {
        Error::format(format!(
            "{}, row {}: `{}` is a second header; give each table a file or a sheet of its own",
            self.origin,
            header.line,
            excerpt(&header.cells[..header.filled_width()].join(","))
        ))
    }
}
