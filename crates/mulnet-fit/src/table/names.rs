//! The names in a row of text, which spaces may have cut apart and a label may precede.

use std::collections::HashSet;

use super::{cell::Datum, records::Record};

/// Labels that are known to introduce the names, in lower case.
const LABELS: [&str; 4] = ["data", "columns", "fields", "variables"];
const AXES: [&str; 3] = ["x", "y", "z"];

/// `heading` with one cell for each of the `width` columns of `row`, if it can be read so.
pub(super) fn aligned(heading: &Record, row: &Record, width: usize, is_spaced: bool) -> Record {
    let mut heading = heading.clone();
    if let Some(rest) = heading.cells.first().and_then(|first| after_known_label(first)) {
        heading.cells[0] = rest.into();
    }
    let label = heading.cells.iter().position(|cell| cell.ends_with([':', '=']));
    // With one name for each column, `x:` is a name. A row may be indented below the label, though.
    let starts = [0].into_iter().chain(label.map(|label| label + 1));
    let starts: Vec<usize> = match heading.cells.first() {
        Some(first) if is_spaced && after_known_label(&format!("{first}x")).is_some() => vec![1],
        _ => starts.collect(),
    };
    let readings = starts.into_iter().flat_map(|start| {
        let words = &heading.cells[start..];
        let plain = if is_spaced { phrases(words) } else { words.to_vec() };
        let mut readings = vec![components(words, &plain, row), with_time(&plain, row), plain];
        if is_spaced {
            let is_close = |index: usize| heading.is_close.get(start + index) == Some(&true);
            readings.push(joined(words, |_, index| is_close(index)));
        }
        readings
    });
    let filled = |cells: &[String]| cells.iter().rposition(|cell| !cell.is_empty());
    let found = { readings }.find(|cells| filled(cells).is_some_and(|last| last + 1 == width));
    let cells = found.or_else(|| is_spaced.then(|| phrases(&heading.cells)));
    Record { cells: cells.unwrap_or(heading.cells), line: heading.line, ..Record::default() }
}

/// The `y` of `Data: y`.
fn after_known_label(cell: &str) -> Option<&str> {
    let (label, rest) = cell.split_once([':', '='])?;
    let is_known = LABELS.iter().any(|known| known.eq_ignore_ascii_case(label.trim()));
    Some(rest.trim().trim_matches('"')).filter(|rest| is_known && !rest.is_empty())
}

/// Whether this is a line such as `Model: plate.mph`.
pub(super) fn is_property(record: &Record) -> bool {
    record.cells.iter().any(|cell| cell.ends_with(':'))
}

/// Joins each word to the name before it if `belongs` says so of that name and the word's index.
fn joined(words: &[String], belongs: impl Fn(&str, usize) -> bool) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, word) in words.iter().enumerate() {
        match names.last_mut().filter(|name| belongs(name, index)) {
            Some(name) => *name = format!("{name} {word}"),
            None => names.push(word.clone()),
        }
    }
    names
}

/// Spaces also split `x [m]`, `T (deg C)` and COMSOL's `T @ t=0, p=1`, which are one name each.
fn phrases(words: &[String]) -> Vec<String> {
    joined(words, |name, index| {
        let is_open = name.matches(['(', '[']).count() > name.matches([')', ']']).count();
        let is_parameter = name.contains('@') && name.ends_with(['@', ',', ':']);
        let is_its_unit = words[index].starts_with(['(', '[']) && !is_unit(name);
        is_open || is_parameter || is_its_unit || words[index] == "@"
    })
}

/// A name for each number of a row of vectors: `U` over `(1 2 3)` gives `U_x`, `U_y` and `U_z`.
fn components(words: &[String], names: &[String], row: &Record) -> Vec<String> {
    let bare = |text: &str| -> Vec<String> {
        let parts = text.split(['(', ')', '[', ']', ',', ' ']);
        parts.filter(|part| !part.is_empty()).map(String::from).collect()
    };
    if row.groups.is_empty() {
        return Vec::new();
    } else if names.len() != row.groups.len() {
        // The header may list every component, in brackets of its own.
        return bare(&words.join(" "));
    }
    let expand = |(name, &size): (&String, &usize)| -> Vec<String> {
        let parts = bare(name);
        let Some((stem, parts)) = parts.split_first().filter(|_| size > 1) else {
            return vec![name.clone()];
        };
        let suffix = |index: usize| match size {
            _ if size == parts.len() => parts[index].clone(),
            3 => AXES[index].into(),
            _ if size == 3 * parts.len() => format!("{}_{}", parts[index / 3], AXES[index % 3]),
            _ => (index + 1).to_string(),
        };
        (0..size).map(|index| format!("{stem}_{}", suffix(index))).collect()
    };
    names.iter().zip(&row.groups).flat_map(expand).collect()
}

/// A date and the time after it are one cell even between spaces, so `Date Time` is one name.
fn with_time(names: &[String], row: &Record) -> Vec<String> {
    let is_stamp = |cell: &String| cell.contains(' ') && Datum::new(cell).is_date();
    match row.cells.iter().position(is_stamp).filter(|_| !row.is_close.is_empty()) {
        Some(stamp) if names.len() > row.cells.len() => {
            joined(names, |_, index| index == stamp + 1)
        }
        _ => Vec::new(),
    }
}

fn is_unit(cell: &str) -> bool {
    cell.starts_with(['[', '(']) && cell.ends_with([']', ')'])
}

/// The heading that most likely has the names: groups and units repeat, or are left blank. Of equals
/// it is the first, as units come below the names, but the last of comments, which follow a preamble.
pub(super) fn likeliest(headings: &[Record], are_comments: bool) -> Option<usize> {
    let names = |&index: &usize| {
        let cells = headings[index].cells.iter().filter(|cell| !cell.is_empty() && !is_unit(cell));
        (cells.collect::<HashSet<_>>().len(), if are_comments { index } else { usize::MAX - index })
    };
    (0..headings.len()).max_by_key(names)
}
