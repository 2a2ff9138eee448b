//! Finding the separator, the header and the first row of data, from the start of a table.

use std::collections::BTreeMap;

use mulnet_runtime::base::text::excerpt;

use super::{
    cell::Datum,
    names::{aligned, is_property},
    records::{Record, split},
};

/// The records that are looked at. Whatever stands above the data must be shorter.
pub(super) const SAMPLE: usize = 1000;
/// Earlier ones win ties.
const SEPARATORS: [u8; 5] = *b"\t;,| ";
const COMMENT_MARKS: [&str; 5] = ["#", "%", "//", "!", "```"];

#[derive(Default)]
pub(super) struct Layout {
    pub width: usize,
    /// The index of the record where the data start.
    pub start: usize,
    /// The rows of text right above the data, such as groups, names and units.
    pub headings: Vec<Record>,
    /// Whether those rows are comments.
    pub is_commented: bool,
    /// The columns that hold numbers, rather than labels.
    pub numeric: Vec<usize>,
    /// False if every row starts like a comment, as with the labels #1, #2, ….
    pub has_comments: bool,
    /// How much of the sample reads as numbers.
    merit: usize,
}

/// The separator of the table that starts with `text`.
pub(super) fn separator(text: &[u8]) -> u8 {
    if let Some(named) = named_separator(text) {
        return named;
    }
    // Spaces would cut a lone column of dates such as 1 Mar 2031 into three.
    let is_lone_date = |row: Record| matches!(&row.cells[..], [cell] if Datum::new(cell).is_date());
    let (rows, dates) = (split(text, b',').take(SAMPLE).flatten())
        .fold((0, 0), |(rows, dates), row| (rows + 1, dates + usize::from(is_lone_date(row))));
    if dates > 0 && 2 * dates >= rows {
        return b',';
    }
    let merit = |&separator: &u8| {
        let sample: Vec<Record> = split(text, separator).take(SAMPLE).flatten().collect();
        let layout = Layout::new(&sample, separator);
        // Any separator reads 1,5 as one number, so it has to split something to count.
        let splits = |record: &&Record| record.cells.iter().filter(|c| !c.is_empty()).count() > 1;
        let rows = sample[layout.start..].iter().chain(&layout.headings).filter(splits);
        let data = &sample[layout.start..];
        let is_vector = |cell: &String| {
            let mut words = cell.trim_matches(['(', ')']).split_whitespace();
            cell.starts_with('(') && cell.contains(' ') && words.all(|w| Datum::new(w).is_number())
        };
        let has_vectors = || data.iter().flat_map(|row| &row.cells).any(is_vector);
        if separator == b'\t' && (is_padded(data) || has_vectors()) {
            return None;
        }
        // Spaces also cut numbers out of labels and dates, so they must win clearly.
        let weight = if separator == b' ' { 3 } else { 5 };
        (layout.width > 1 && rows.count() > 0).then_some(weight * layout.merit)
    };
    let rated =
        SEPARATORS.iter().rev().filter_map(|separator| Some((merit(separator)?, separator)));
    rated.max_by_key(|pair| pair.0).map_or(b',', |pair| *pair.1)
}

/// Whether runs of separators only align the columns: the rows differ in nothing but empty cells
/// between the others. Missing values would leave each row with the same number of separators.
fn is_padded(rows: &[Record]) -> bool {
    let rows = || rows.iter().filter(|row| row.filled_width() > 0 && uncommented(row).is_none());
    let differ = |size: fn(&Record) -> usize| rows().map(size).min() != rows().map(size).max();
    differ(Record::filled_width)
        && differ(|row| row.cells.len())
        && !differ(|row| row.cells.iter().filter(|cell| !cell.is_empty()).count())
}

/// Excel's first line, as in `sep=;`.
fn named_separator(text: &[u8]) -> Option<u8> {
    let (word, rest) = text.strip_prefix(b"\"").unwrap_or(text).split_at_checked(4)?;
    rest.first().copied().filter(|byte| word.eq_ignore_ascii_case(b"sep=") && byte.is_ascii())
}

/// The record without its comment mark, if it has one.
pub(super) fn uncommented(record: &Record) -> Option<Record> {
    let first = record.cells.first()?;
    let mark = COMMENT_MARKS.iter().find(|mark| first.starts_with(**mark))?;
    let rest = first.trim_start_matches(mark).trim_start();
    let cells = (!rest.is_empty()).then(|| rest.into()).into_iter();
    let cells = cells.chain(record.cells[1..].iter().cloned()).collect();
    // Excel's errors, in whatever language, are cells.
    let is_cell =
        Datum::new(first) == Datum::Missing || first.ends_with(['!', '?']) && !first.contains(' ');
    let is_close = record.is_close.iter().skip(usize::from(rest.is_empty())).copied().collect();
    (!is_cell).then_some(Record { line: record.line, cells, is_close, groups: Vec::new() })
}

pub(super) fn count(record: &Record, is_wanted: impl Fn(Datum) -> bool) -> usize {
    record.cells.iter().filter(|cell| is_wanted(Datum::new(cell))).count()
}

pub(super) fn is_text(record: &Record) -> bool {
    count(record, Datum::is_number) == 0 && count(record, |cell| cell == Datum::Text) > 0
}

impl Layout {
    pub fn new(sample: &[Record], separator: u8) -> Self {
        let numeric = || sample.iter().filter(|record| count(record, Datum::is_number) > 0);
        let has_comments = numeric().any(|record| uncommented(record).is_none())
            || numeric().all(|record| record.cells[0].contains(' ') || record.cells[0].len() == 1);
        let is_content = |record: &Record| {
            record.filled_width() > 0
                && !(has_comments && uncommented(record).is_some())
                && !(record.line == 1 && record.cells[0].to_lowercase().starts_with("sep="))
        };
        let rows: Vec<&Record> = numeric().filter(|record| is_content(record)).collect();
        let mut widths = BTreeMap::new();
        for row in &rows {
            *widths.entry(row.cells.len()).or_insert(0) += count(row, Datum::is_number);
        }
        let Some((&cells, _)) = widths.iter().rev().max_by_key(|pair| pair.1) else {
            // With no number in sight, the first row is the header.
            let first = sample.iter().position(is_content);
            let width = first.map_or(0, |first| sample[first].filled_width());
            let headings: Vec<Record> =
                first.map(|first| sample[first].clone()).into_iter().filter(is_text).collect();
            let start = first.map_or(sample.len(), |first| first + headings.len());
            return Self { width, start, headings, has_comments, ..Self::default() };
        };
        let rows: Vec<&Record> = rows.into_iter().filter(|row| row.cells.len() == cells).collect();
        let filled = rows.iter().map(|row| row.filled_width()).max().unwrap_or(0);
        let is_numeric = |&column: &usize| {
            let kinds = || rows.iter().map(|row| Datum::new(&row.cells[column]));
            let texts = kinds().filter(|&cell| cell == Datum::Text).count();
            kinds().filter(|cell| cell.is_number()).count() >= texts.max(1)
        };
        let columns: Vec<usize> = (0..filled).filter(is_numeric).collect();
        let is_dated = |column: usize| {
            2 * rows.iter().filter(|row| Datum::new(&row.cells[column]).is_date()).count()
                > rows.len()
        };
        let dated: Vec<bool> = columns.iter().map(|&column| is_dated(column)).collect();
        let is_clean = |record: &Record| {
            let kinds = || columns.iter().map(|&column| Datum::new(&record.cells[column]));
            is_content(record)
                && record.cells.len() >= filled
                && kinds()
                    .zip(&dated)
                    .all(|(cell, &is)| cell != Datum::Text && (is || !cell.is_date()))
                && 2 * kinds().filter(|cell| cell.is_number()).count() > columns.len()
        };
        let first_row = sample.iter().position(|record| record.line == rows[0].line);
        let clean = sample.iter().position(is_clean).or(first_row).unwrap_or(0);

        // Upwards from there come flawed rows, then headings, then titles. A header may hold some
        // numbers, such as years or the angles of a sweep.
        let above = || sample[..clean].iter().enumerate().rev().filter(|(_, r)| is_content(r));
        let is_heading =
            |record: &Record| is_text(record) && record.filled_width() >= filled.min(2);
        let is_mixed = |record: &Record| record.cells.len() >= filled && !is_text(record);
        let lowest = above().find(|(_, record)| is_heading(record));
        let highest = above().take_while(|(_, record)| is_mixed(record)).last();
        let model = &sample[clean];
        let align = |heading: &Record| aligned(heading, model, filled, separator == b' ');
        let is_names = |row: &Record| is_text(row) && row.filled_width() == filled;
        let mut is_commented = false;
        let (start, mut headings): (usize, Vec<Record>) = match (lowest, highest) {
            (Some((lowest, _)), _) => {
                let block = above().skip_while(|pair| pair.0 > lowest).map(|pair| pair.1);
                let block = block.take_while(|record| is_heading(record)).map(align);
                // Between spaces any title looks like names, and the true ones may be a comment.
                let comments = sample[lowest..clean].iter().rev().filter_map(uncommented);
                let comments = comments.map(|record| align(&record)).filter(is_names);
                (lowest + 1, comments.take(usize::from(separator == b' ')).chain(block).collect())
            }
            (None, Some((index, record))) if count(record, |cell| cell == Datum::Text) > 0 => {
                (index + 1, vec![align(record)])
            }
            (None, highest) => {
                // NumPy and gnuplot write the header as a comment.
                let start = highest.map_or(clean, |pair| pair.0);
                let comments = || sample[..start].iter().rev().filter_map(uncommented);
                let last = comments().find(is_text);
                let is_last =
                    |record: &Record| last.as_ref().is_some_and(|l| l.line == record.line);
                let names = comments().filter(|r| is_last(r) || !is_property(r)).map(|r| align(&r));
                let mut names: Vec<Record> = names.filter(is_names).collect();
                // Above the vectors of OpenFOAM's probes, only the time has a name.
                if let Some(mut last) = last.filter(|_| names.is_empty())
                    && model.groups.first() == Some(&1)
                {
                    last.cells.truncate(1);
                    last.cells.extend((2..=filled).map(|place| format!("x{place}")));
                    names.push(last);
                }
                is_commented = true;
                (start, names)
            }
        };
        headings.reverse();
        // A line with more words than there are columns is a title, whose first words name nothing.
        if separator == b' ' && headings.iter().any(|row| row.filled_width() == filled) {
            headings.retain(|row| row.filled_width() <= filled);
        }
        // R leaves the column of its row names out of the header.
        let has_row_names = |row: &&Record| !row.cells[0].contains(['.', ',']);
        let is_short = |heading: &Record| heading.cells.len() + 1 == filled;
        if let [only] = &mut headings[..]
            && is_short(only)
            && rows
                .iter()
                .zip(1..)
                .all(|(row, n)| has_row_names(row) && row.cells[0] == n.to_string())
        {
            only.cells.insert(0, String::new());
        }
        let fits = |heading: &Record| (filled..=cells).contains(&heading.filled_width());
        let matching = headings.iter().filter(|row| fits(row)).map(Record::filled_width).max();
        let named = headings.last().map(|row| row.cells.len().min(cells).max(row.filled_width()));
        let numbers = rows.iter().flat_map(|row| &row.cells).filter(|c| Datum::new(c).is_number());
        let merit =
            numbers.map(String::len).sum::<usize>() * if matching.is_some() { 2 } else { 1 };
        let width = matching.or(named).unwrap_or(filled);
        Self { width, start, headings, is_commented, numeric: columns, has_comments, merit }
    }
}

/// A warning if the records above the data hold rows of bare numbers, as a narrower table does.
pub(super) fn earlier_table(above: &[Record], layout: &Layout) -> Option<String> {
    let header = layout.headings.first()?;
    let is_row = |row: &&Record| {
        row.line < header.line && count(row, Datum::is_number) == row.filled_width().max(2)
    };
    let rows = above.iter().filter(is_row).count();
    (rows > 1).then(|| {
        let names = excerpt(&header.cells.join(","));
        format!(
            "skipped {rows} rows of numbers above the second header `{names}` in row {}",
            header.line
        )
    })
}
