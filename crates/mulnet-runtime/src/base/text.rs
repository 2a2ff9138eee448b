//! Users' text, such as a name, in places that would otherwise act on it.

/// `text` with its control characters spelled out, so that a terminal shows them and obeys none.
pub fn visible(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// `name` for the header of a CSV file. A spreadsheet would run one that starts like a formula.
pub fn column_heading(name: &str) -> String {
    let mark = if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{mark}{}", visible(name))
}

/// The start of `text`, safe to print on one line.
pub fn excerpt(text: &str) -> String {
    const LENGTH: usize = 80;
    let start = visible(&text.chars().take(LENGTH).collect::<String>());
    if text.chars().nth(LENGTH).is_some() { start + "…" } else { start }
}
