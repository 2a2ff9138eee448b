//! Arguments that several commands share.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use mulnet::{Domain, FitError, Input, Model, TableReader};

use crate::failure::{Failure, Result};

/// Puts a space before each argument that starts with a minus but is no option, such as the formula
/// `-x^2`, so that the parser takes it for a value. The parser's own setting for this would take
/// every misspelt option for a formula too. It also repeats `--tol` before each of a list of them.
pub(crate) fn shield_negatives(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let is_option = |text: &str| {
        let is_attached_file = text.starts_with("-o")
            && !text.contains(['(', '*', '^', '+'])
            && text.contains(['.', '=']);
        text.starts_with("--") || ["-", "-o", "-h", "-V"].contains(&text) || is_attached_file
    };
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    let mut shielded: Vec<OsString> = Vec::new();
    for argument in arguments {
        let option = shielded
            .last()
            .and_then(|last| last.to_str())
            .filter(|last| last.len() > 2 && last.starts_with("--") && !last.contains('='))
            // It takes several values, which may be formulas. Joining one would end the list.
            .filter(|&last| last != "--missing");
        let is_tolerance = |text: &str| {
            text.rsplit_once('=').is_some_and(|(name, tol)| {
                is_number(tol.trim_end_matches([',', ';'])) && !name.starts_with('-')
            })
        };
        let follows_tolerance = match &shielded[..] {
            [.., before, last] if before == "--tol" => last.to_str().is_some_and(is_tolerance),
            _ => false,
        };
        match (argument.to_str(), option) {
            // The parser's own lists of values would take a formula that follows for one more.
            (Some(text), _) if follows_tolerance && is_tolerance(text) => {
                shielded.extend(["--tol".into(), argument])
            }
            // A number may not have a space before it, but may be joined to its option.
            (Some(text), Some(option)) if text.starts_with('-') && is_number(text) => {
                let joined = format!("{option}={text}");
                shielded.pop();
                shielded.push(joined.into());
            }
            (Some(text), _) if text.starts_with('-') && !is_option(text) => {
                shielded.push(format!(" {text}").into())
            }
            _ => shielded.push(argument),
        }
    }
    shielded
}

/// Splits `name=value` words, also when one word holds several, as in `x=0:1,y=0:2`.
pub(crate) fn assignments<'a>(
    words: &'a [String],
    option: &str,
    form: &str,
) -> Result<Vec<(&'a str, &'a str)>> {
    let mut pairs = Vec::new();
    for word in words {
        let malformed = || Failure::usage(format!("{option} takes {form}, not `{}`", word.trim()));
        let (mut name, mut rest) = word.split_once('=').ok_or_else(malformed)?;
        while let Some((before, after)) = rest.split_once('=') {
            let (value, next) =
                before.trim_end().rsplit_once([',', ' ', ';']).ok_or_else(malformed)?;
            pairs.push((name.trim(), value.trim_end_matches([',', ' ', ';'])));
            (name, rest) = (next, after);
        }
        pairs.push((name.trim(), rest.trim_end_matches([',', ' ', ';'])));
    }
    Ok(pairs)
}

const RANGES: &str = "NAME=LOW:HIGH, with any formula before it";

/// The domain of `--on`.
pub(crate) fn domain(words: &[String]) -> Result<Domain> {
    let (domain, dependent) = dependent_domain(words)?;
    match dependent.first() {
        None => Ok(domain),
        Some([name, ..]) => Err(Failure::usage(format!(
            "the range of `{name}` depends on other inputs, which only `mulnet fit` of a function takes"
        ))),
    }
}

/// The same with the name and the bounds of each input that depends on others. Its own range stands in for those.
pub(crate) fn dependent_domain(words: &[String]) -> Result<(Domain, Vec<[&str; 3]>)> {
    let ranges = assignments(words, "--on", RANGES)?;
    let names: Vec<&str> = ranges.iter().map(|range| range.0).collect();
    let (mut inputs, mut dependent) = (Vec::new(), Vec::new());
    for &(name, range) in &ranges {
        let parts: Vec<&str> = range.split(':').map(str::trim).collect();
        match parts[..] {
            [low, high, ref rest @ ..]
                if [low, high].iter().any(|end| mulnet::reads_inputs(end, &names)) =>
            {
                if !rest.is_empty() {
                    return Err(Failure::usage(format!(
                        "the range of `{name}` depends on other inputs, and so must be LOW:HIGH"
                    )));
                }
                dependent.push([name, low, high]);
                inputs.push((name, Input::Real(0.0, 1.0)));
            }
            _ => inputs.push((name, input(name, range)?)),
        }
    }
    Ok((Domain::with_inputs(inputs)?, dependent))
}

fn input(name: &str, range: &str) -> Result<Input> {
    let fail = |fault: String| Failure::usage(format!("the range of `{name}`{fault}"));
    let bound = |text: &str| match text.trim().parse::<f64>() {
        // A number that overflows, as 1e999 does, is a slip and not a wish for an infinite range.
        Ok(end) if end.is_infinite() && !text.contains(|c: char| c.is_ascii_digit()) => Ok(end),
        _ => mulnet::constant(text).map_err(|error| fail(format!(": {error}"))),
    };
    let whole = |text: &str| match bound(text)? {
        end if end.fract() == 0.0 => Ok(end as i64),
        _ => Err(fail(format!(
            " is of whole numbers, and `{}` is none; real ones are LOW:HIGH",
            text.trim()
        ))),
    };
    if let Some((low, high)) = period(range) {
        return Ok(Input::Real(low, high));
    }
    let labels = || range.split(',').map(|label| label.trim().to_owned());
    match (&range.split(':').map(str::trim).collect::<Vec<_>>()[..], range.split_once("..")) {
        ([low, high], _) => Ok(Input::Real(bound(low)?, bound(high)?)),
        ([low, high, "log"], _) => Ok(Input::Log(bound(low)?, bound(high)?)),
        ([_], Some((low, high))) if !range.contains(',') => {
            Ok(Input::Integers(whole(low)?, whole(high)?))
        }
        // Two numbers, bare or in brackets, are far more likely a range that is misspelt than two labels.
        ([_], _)
            if labels().count() > 2
                || labels().count() == 2
                    && labels().any(|label| {
                        mulnet::constant(label.trim_matches(['(', ')', '[', ']'])).is_err()
                    }) =>
        {
            Ok(Input::Choices(labels().collect()))
        }
        _ => Err(fail(format!(
            " must be LOW:HIGH, not `{range}`; the other kinds are LOW:HIGH:log, FIRST..LAST and LABEL,LABEL"
        ))),
    }
}

/// The tolerances of `--tol`, handed to a builder through its methods for one, and for named ones.
pub(crate) fn with_tolerances<T>(
    to: T,
    words: &[String],
    one: fn(T, f64) -> T,
    named: fn(T, Vec<(String, f64)>) -> T,
) -> Result<T> {
    const FORM: &str = "a number, or OUTPUT=NUMBER for each output";
    let number = |text: &str| {
        text.trim()
            .parse()
            .map_err(|_| Failure::usage(format!("--tol takes {FORM}, not `{}`", text.trim())))
    };
    match words {
        [] => Ok(to),
        [word] if !word.contains('=') => Ok(one(to, number(word)?)),
        _ => {
            let pairs = assignments(words, "--tol", FORM)?.into_iter();
            Ok(named(
                to,
                pairs
                    .map(|(name, tol)| Ok((name.to_owned(), number(tol)?)))
                    .collect::<Result<_>>()?,
            ))
        }
    }
}

/// A range of two dates such as 2031-03-01 06:00, whose times have colons too.
fn period(range: &str) -> Option<(f64, f64)> {
    // With slashes, a date could as well be a formula.
    let date = |text: &str| TableReader::dates(&[text]).ok()?.filter(|_| !text.contains('/'));
    let mut splits = range.match_indices(':').map(|(colon, _)| range.split_at(colon));
    splits.find_map(|(low, high)| Some((date(low)?[0], date(&high[1..])?[0])))
}

/// How to read a table's file. The command calls that argument `table`.
#[derive(Args)]
#[group(id = "reading")]
pub(crate) struct Reading {
    /// The sheet of a workbook [default: the first visible one that has the columns]
    #[arg(long, value_name = "NAME", requires = "table", help_heading = "Tables")]
    sheet: Option<String>,
    /// The encoding of a text file, such as windows-1250 or shift_jis [default: detected]
    #[arg(long, value_name = "NAME", requires = "table", help_heading = "Tables")]
    encoding: Option<String>,
}

impl Reading {
    /// Hands the options to a builder, through its two methods for them.
    pub fn apply<T>(&self, to: T, sheet: fn(T, &str) -> T, encoding: fn(T, &str) -> T) -> T {
        let to = self.sheet.as_deref().into_iter().fold(to, sheet);
        self.encoding.as_deref().into_iter().fold(to, encoding)
    }
}

/// A count, which may be written as `1e6`.
pub(crate) fn count(text: &str) -> std::result::Result<usize, String> {
    let whole = text.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    whole.map(|number| number as usize).ok_or_else(|| "expected a whole number".into())
}

/// Fails if `path` is sure not to be writable, so that this is known before the work is done.
pub(crate) fn check_destination(path: &Path) -> Result {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let fault =
        if path.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
            "it is a folder"
        } else if folder.is_some_and(|folder| !folder.is_dir()) {
            "its folder does not exist"
        } else {
            return Ok(());
        };
    Err(Failure::new(format!("cannot write {}: {fault}", path.display())))
}

/// Whether two paths lead to one file, which need not exist yet.
pub(crate) fn is_same_file(first: &Path, second: &Path) -> bool {
    let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    resolve(first) == resolve(second)
}

/// Where a new model and its report go.
#[derive(Args)]
pub(crate) struct Delivery {
    /// Save the model to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Delivery {
    pub fn check(&self) -> Result {
        self.output.as_deref().map_or(Ok(()), check_destination)
    }

    /// Saves the model and prints its report, also if it missed its tolerance.
    pub fn deliver(&self, outcome: std::result::Result<Model, FitError>) -> Result {
        let (model, miss) = match outcome {
            Ok(model) => (model, None),
            Err(FitError::Failed(error)) => return Err(error.into()),
            Err(ref error @ FitError::Missed(ref model)) => {
                (Model::clone(model), Some(error.to_string()))
            }
            Err(other) => return Err(Failure::new(other.to_string())),
        };
        self.output.iter().try_for_each(|path| model.save(path))?;
        let text = match (self.json, &self.output) {
            (true, _) => model.report().to_json(),
            (false, Some(path)) => format!("{}\nsaved      {}", model.report(), path.display()),
            (false, None) => {
                format!("{}\nsaved      nowhere; pass -o FILE to keep the model", model.report())
            }
        };
        let printed = writeln!(io::stdout(), "{text}");
        // A closed output must not hide a miss.
        miss.map_or_else(|| Ok(printed?), |message| Err(Failure::missed(message)))
    }
}
