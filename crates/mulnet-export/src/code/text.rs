//! What the exporters of source code share: numbers, tables, templates and the opening comment.

use std::fmt::{Display, Write};

use mulnet_runtime::{
    accuracy::precision::Precision,
    base::{float::Exact, text::excerpt},
    eval::Outside,
    model::report::{counted, shown},
};

use super::job::Job;

const WIDTH: usize = 100;

/// The fewest digits that read back as the nearest number of `precision`, always with a point or an
/// exponent. Only derivatives on the narrowest pieces can be out of range.
pub(super) fn number(x: f64, precision: Precision) -> String {
    match precision {
        Precision::F32 => format!("{:?}", precision.saturate(x) as f32),
        _ => format!("{:?}", precision.saturate(x)),
    }
}

/// Indented lines of `items`, each followed by `separator`.
pub(super) fn wrapped(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let (mut text, mut word, mut column) = (String::new(), String::new(), WIDTH);
    for item in items {
        word.clear();
        let _ = write!(word, " {item}{separator}");
        if column + word.len() > WIDTH {
            text.push_str("\n   ");
            column = 3;
        }
        text.push_str(&word);
        column += word.len();
    }
    text + "\n"
}

pub(super) fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The fixed text of a target, such as its entry points. Each section follows a line `@ name`.
pub(super) struct Template {
    text: &'static str,
    /// What the blanks that any section may have are filled with.
    common: [(&'static str, String); 4],
}

impl Template {
    /// `real` is the target's name for the type of numbers.
    pub fn new(text: &'static str, job: &Job, real: String) -> Self {
        let [inputs, outputs] =
            [job.input_names(), job.model.outputs()].map(|all| all.len().to_string());
        let common =
            [("NAME", job.name.clone()), ("T", real), ("INPUTS", inputs), ("OUTPUTS", outputs)];
        Self { text, common }
    }

    /// Another text with the same blanks.
    pub fn with_text(&self, text: &'static str) -> Self {
        Self { text, common: self.common.clone() }
    }

    /// A section with each blank, which is `$` and a key of letters, filled. Values are never searched.
    pub fn fill(&self, name: &str, values: &[(&str, &dyn Display)]) -> String {
        let lines =
            self.text.lines().skip_while(|line| line.strip_prefix("@ ") != Some(name)).skip(1);
        let section: String = lines
            .take_while(|line| !line.starts_with("@ "))
            .flat_map(|line| [line, "\n"])
            .collect();
        let mut parts = section.split('$');
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |text, part| {
            let (key, rest) =
                part.split_at(part.bytes().take_while(u8::is_ascii_alphabetic).count());
            let common = self.common.iter().map(|(key, value)| (*key, value as &dyn Display));
            let found = values.iter().copied().chain(common).find(|entry| entry.0 == key);
            text + &found.expect("every blank has a value").1.to_string() + rest
        })
    }

    /// The functions for the derivatives that are wanted.
    pub fn derivatives(&self, job: &Job) -> Vec<String> {
        let function = |name: &str| {
            let clamped = if job.clamps() {
                self.fill(&format!("clamped {name}"), &[])
            } else {
                String::new()
            };
            self.fill(name, &[("CLAMPED", &clamped)])
        };
        ["gradient", "hessian"].into_iter().take(job.order).map(function).collect()
    }

    /// The function of plain numbers in C or Rust, if there is one output.
    pub fn scalar(&self, job: &Job, parameter: impl Fn(String) -> String) -> Option<String> {
        let names = || (1..=job.input_names().len()).map(|input| format!("x{input}"));
        let (parameters, arguments) = (joined(names().map(parameter)), joined(names()));
        (job.model.outputs().len() == 1)
            .then(|| self.fill("scalar", &[("PARAMETERS", &parameters), ("ARGUMENTS", &arguments)]))
    }
}

/// A user's text in quotes, such that it cannot end or disturb a comment in any of the languages.
pub(super) fn quoted(text: &str) -> String {
    let mut safe = String::new();
    // Besides the marks of C's comments, there are its trigraphs.
    for c in format!("{text:?}").chars() {
        if matches!(
            (safe.chars().next_back(), c),
            (Some('*'), '/') | (Some('/'), '*') | (Some('?'), '?')
        ) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}

/// The lines that say what the model is and how good. The first two have no text of a user's, since
/// Python would look for the name of an encoding there.
pub(super) fn heading(job: &Job, checks_domain: bool) -> Vec<String> {
    let report = job.model.report();
    let mut lines = vec![
        format!("{}: generated by mulnet {}.", job.name, env!("CARGO_PKG_VERSION")),
        String::new(),
    ];
    lines.extend(job.model.formula().map(|text| format!("formula    {}", quoted(&excerpt(text)))));
    let inputs = job.input_names().iter().zip(job.model.domain().inputs());
    for (index, (name, input)) in inputs.enumerate() {
        let label = if index == 0 { "domain" } else { "" };
        let [low, high] = <[f64; 2]>::from(input.bounds()).map(Exact);
        let kind = if input.is_whole() { ", whole numbers" } else { "" };
        lines.push(format!("{label:11}{} from {low} to {high}{kind}", quoted(name)));
        let choices = input.labels().iter().enumerate();
        lines.extend(
            choices.map(|(index, label)| format!("{:13}{index} for {}", "", quoted(label))),
        );
    }
    if job.regions.has_outside() {
        lines.push(format!("{:11}but only a part of that box", ""));
    }
    for (index, (name, output)) in report.outputs.iter().zip(&report.per_output).enumerate() {
        let label = if index == 0 { "outputs" } else { "" };
        let error = shown(output.max_abs_error);
        let own = output.tol.map(|tol| format!("; its tolerance is {tol:e}")).unwrap_or_default();
        lines.push(format!("{label:11}{}, seen to be off by up to {error}{own}", quoted(name)));
    }
    lines.push(format!(
        "error      {} ({}), in {}",
        shown(report.error),
        report.measure,
        job.precision
    ));
    if let (Some(met), Some(tol)) = (report.met, report.tol) {
        let atol = report.atol.map(|atol| format!(", with atol {atol:e},")).unwrap_or_default();
        lines.push(format!("tolerance  {tol:e}{atol} {}", if met { "met" } else { "NOT MET" }));
    }
    for (name, error) in [("gradient", report.gradient_error), ("hessian", report.hessian_error)] {
        lines.extend(
            error.map(|error| {
                format!("{name:11}{} of each derivative's largest size", shown(error))
            }),
        );
    }
    lines.push(format!("evidence   {}", report.evidence));
    lines.push(format!("size       {}", counted(report.parameters, "parameter")));
    lines.push(String::new());
    lines.push(String::from(match job.outside.unwrap_or_default() {
        _ if job.precision.bits().is_some() => "Every code lies in the domain.",
        _ if !checks_domain => "The domain is not checked. Outside it, the values soon explode.",
        Outside::Clamp => "A point outside the domain gives the value at the nearest point inside.",
        Outside::Extrapolate => {
            "Outside the domain, it goes on with the value and slope at the border."
        }
        Outside::Error => "A point outside the domain raises ValueError.",
        _ => "A point outside the domain gives NaN.",
    }));
    lines
}

/// Each of `lines` after `mark`.
pub(super) fn comment(lines: &[String], mark: &str) -> String {
    lines.iter().map(|line| format!("{mark} {line}").trim_end().to_owned() + "\n").collect()
}
