//! Splitting a formula into tokens, and pointing at a place in it.

use std::ops::Range;

use mulnet_runtime::base::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    /// One of `+ - * / ^ ( ) , ; =`.
    Symbol(char),
    /// One of `< <= > >=`.
    Comparison(&'static str),
    End,
}

/// Each token with its place in `text`. The last is always [`Token::End`].
pub(super) fn split(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let fail = |length, message: &str| error_at(text, start..start + length, message);
        let (token, length) = match first {
            '*' if rest.starts_with("**") => (Token::Symbol('^'), 2),
            '<' if rest.starts_with("<=") => (Token::Comparison("<="), 2),
            '>' if rest.starts_with(">=") => (Token::Comparison(">="), 2),
            '<' => (Token::Comparison("<"), 1),
            '>' => (Token::Comparison(">"), 1),
            '≤' => (Token::Comparison("<="), first.len_utf8()),
            '≥' => (Token::Comparison(">="), first.len_utf8()),
            '=' if rest.starts_with("==") => {
                return Err(fail(2, "the comparisons are < <= > and >="));
            }
            '+' | '-' | '*' | '/' | '^' | '(' | ')' | ',' | ';' | '=' => (Token::Symbol(first), 1),
            // The signs that come with a formula pasted from a document.
            '−' | '–' => (Token::Symbol('-'), first.len_utf8()),
            '×' | '·' | '⋅' => (Token::Symbol('*'), first.len_utf8()),
            '0'..='9' | '.' => {
                let length = number_length(rest);
                match rest[..length].parse::<f64>() {
                    Ok(number) if number.is_finite() => (Token::Number(number), length),
                    Ok(_) => return Err(fail(length, "this number is too large for a double")),
                    Err(_) => return Err(fail(length, "this is not a number")),
                }
            }
            _ if first.is_alphabetic() || first == '_' => {
                let in_name = |c: char| c.is_alphabetic() || c.is_ascii_digit() || c == '_';
                let length = rest.find(|c| !in_name(c)).unwrap_or(rest.len());
                if matches!(&rest[..length], "np" | "numpy" | "math")
                    && rest[length..].starts_with('.')
                {
                    return Err(fail(length + 1, "functions and constants take no prefix"));
                }
                (Token::Name(&rest[..length]), length)
            }
            _ => {
                let hint = match first {
                    '[' | ']' | '{' | '}' => "; use round brackets",
                    '²' | '³' => "; write powers as x^2",
                    '|' if rest.starts_with("||") => "; write `or`",
                    '|' => "; write abs(x)",
                    '&' => "; write `and`",
                    '!' => "; write gamma(x+1) for a factorial",
                    _ => "",
                };
                let message = format!("unexpected character `{}`{hint}", first.escape_debug());
                return Err(fail(first.len_utf8(), &message));
            }
        };
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    let end = text.trim_end().len();
    tokens.push((Token::End, end..end));
    Ok(tokens)
}

fn number_length(text: &str) -> usize {
    let mantissa = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let Some(exponent) = text[mantissa..].strip_prefix(['e', 'E']) else { return mantissa };
    let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    if after.len() < digits.len() { text.len() - after.len() } else { mantissa }
}

/// An error that shows the text around `place`, with carets under it.
pub(super) fn error_at(text: &str, place: Range<usize>, message: &str) -> Error {
    /// Characters shown on either side, so that the excerpt fits a terminal.
    const CONTEXT: usize = 35;
    let excerpt = |part: &str, skip: usize| -> String {
        let visible = |c: char| if c.is_control() { ' ' } else { c };
        part.chars().skip(skip).take(CONTEXT).map(visible).collect()
    };
    let column = text[..place.start].chars().count();
    let before = excerpt(&text[..place.start], column.saturating_sub(CONTEXT));
    let (marked, after) = (excerpt(&text[place.clone()], 0), excerpt(&text[place.end..], 0));
    let (gap, carets) =
        (" ".repeat(column.min(CONTEXT)), "^".repeat(marked.chars().count().max(1)));
    let heading = format!("in the formula, at character {}: {message}", column + 1);
    Error::new(ErrorKind::Formula, format!("{heading}\n  {before}{marked}{after}\n  {gap}{carets}"))
}
