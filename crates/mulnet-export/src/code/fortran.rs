//! A module of Fortran 2008, with pure procedures only.
//!
//! Fortran declares its variables first, and a pure procedure may not point into a table. So the phrases of
//! the [`loops`] are first spelled as drafts, one to a line, which [`Layout`] then turns into procedures.

use std::collections::BTreeMap;

use mulnet_runtime::{accuracy::precision::Precision, base::error::Result};

use super::{
    expression::{Primary, Syntax},
    job::Job,
    loops::{self, Forks, Language, Phrase, Routine, Type},
    text::{Template, comment, heading, joined, number},
};

/// A line may have 132 characters.
const WIDTH: usize = 120;
/// The lines of numbers in one statement, of which the standard allows 256.
const LINES_OF_DATA: usize = 200;
/// With more outputs than this, nobody would pass them one by one.
const MAX_SCALAR_OUTPUTS: usize = 32;

pub(super) fn module(job: &Job) -> Result<String> {
    let fortran = &Fortran(job.precision);
    let drafts = if job.regions.sides.is_some() {
        Forks::new(job, fortran)?.text
    } else {
        let (values, derivatives) = Routine::for_job(job)?;
        let routines = [(values, "point")].into_iter().chain(derivatives);
        let own = |(routine, role): (Routine, _)| {
            routine.tables(fortran) + &routine.functions(job, fortran, role, 1)
        };
        loops::domain(job, fortran) + &routines.map(own).collect::<String>()
    };
    let mut layout = Layout::default();
    drafts.lines().for_each(|line| layout.add(line.trim()));

    let real = if job.precision == Precision::F32 { "32" } else { "64" };
    let template = Template::new(include_str!("templates/fortran.txt"), job, real.into());
    let names = |letter: char, count: usize| joined((1..=count).map(|k| format!("{letter}{k}")));
    let (outputs, xs) = (job.model.outputs().len(), names('x', job.input_names().len()));
    let forms: &[&str] = match outputs {
        1 => &["value"],
        2..=MAX_SCALAR_OUTPUTS => &["each", "array"],
        _ => &["array"],
    };
    let spread: String = (1..=outputs).map(|k| format!("        y{k} = values({k})\n")).collect();
    let ys = names('y', outputs);
    let entry = |form: &&str| template.fill(form, &[("XS", &xs), ("YS", &ys), ("SPREAD", &spread)]);
    let entries: Vec<String> = forms.iter().map(entry).chain(template.derivatives(job)).collect();
    let own = |part: &&str| format!("{}_{part}", job.name);
    let public = ["eval", "batch", "gradient", "hessian"][..2 + job.order].iter().map(own);
    let nan = if job.precision == Precision::F32 { "2143289344" } else { "9221120237041090560" };
    let text = template.fill(
        "module",
        &[
            ("PUBLIC", &joined(public)),
            ("FORMS", &joined(forms.iter().map(own))),
            ("NAN", &nan),
            ("TABLES", &layout.tables),
            ("ENTRIES", &entries.join("\n")),
            ("PROCEDURES", &layout.procedures),
        ],
    );
    Ok((comment(&heading(job, true), "!") + "\n" + &text).lines().map(folded).collect())
}

/// The lines that `line` takes. Comments, which alone may hold a user's text, are cut anywhere.
fn folded(line: &str) -> String {
    let is_comment = line.trim_start().starts_with('!');
    let (mut text, mut rest) = (String::new(), line);
    while rest.len() > WIDTH {
        let is_break =
            |&at: &usize| rest.is_char_boundary(at) && (is_comment || rest[at..].starts_with(' '));
        let Some(at) = (1..WIDTH).rfind(is_break) else { break };
        text.extend([&rest[..at], if is_comment { "\n! " } else { " &\n       " }]);
        rest = &rest[at..];
    }
    text + rest + "\n"
}

struct Fortran(Precision);

fn type_name(kind: Type) -> &'static str {
    match kind {
        Type::Real | Type::Reals | Type::Results | Type::Slots(_) => "real(wp)",
        _ => "integer",
    }
}

fn is_rest(kind: Type) -> bool {
    matches!(kind, Type::Reals | Type::Entries(_))
}

impl Syntax for Fortran {
    fn primary(&self, primary: Primary) -> String {
        match primary {
            // Compilers warn of subnormal constants, and may flush them.
            Primary::Number(x) if x.abs() < self.0.least_normal() => "0.0_wp".into(),
            Primary::Number(x) if x < 0.0 => format!("({}_wp)", number(x, self.0)),
            Primary::Number(x) => number(x, self.0) + "_wp",
            Primary::Call(function, x) => format!("{function}({x})"),
            Primary::Relu(x) => format!("merge(0.0_wp, {x}, {x} < 0)"),
            Primary::Step(x) => format!("merge(1.0_wp, 0.0_wp, {x} > 0)"),
        }
    }
}

impl Language for Fortran {
    /// A draft that [`Layout`] must move or remember starts with a word and a colon.
    fn phrase(&self, phrase: Phrase) -> String {
        match phrase {
            Phrase::Comment(text) => format!("! {text}"),
            Phrase::Table(kind, name, length, items) => {
                let (mut start, last) = (0, length - 1);
                let mut text = format!("table:    {}, save :: {name}(0:{last})", type_name(kind));
                let lines: Vec<&str> =
                    items.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
                for lines in lines.chunks(LINES_OF_DATA) {
                    let items = lines.join(" &\ntable:        ").replace(['(', ')'], "");
                    let end = start + items.matches(',').count();
                    let items = items.trim_end_matches(',');
                    text += &format!(
                        "\ntable:    data {name}({start}:{}) / &\ntable:        {items} /",
                        end - 1
                    );
                    start = end;
                }
                text
            }
            Phrase::Declare(kind, name, _) if is_rest(kind) => format!("rest:{name}"),
            Phrase::Declare(kind, name, []) => format!("local:{} :: {name}", type_name(kind)),
            Phrase::Declare(kind, name, shape) => {
                format!("local:{} :: {name}(0:{})", type_name(kind), shape[0] - 1)
            }
            Phrase::Define(kind, name, value) => {
                format!("{}\n{name} = {value};", self.phrase(Phrase::Declare(kind, name, &[])))
            }
            Phrase::Function(name, parameters, _) => {
                let declaration = |&(kind, name): &(Type, &str)| match kind {
                    Type::Index => format!("local:integer, intent(in) :: {name}\n"),
                    _ if is_rest(kind) => format!(
                        "local:{}, intent(in) :: {name}(0:*)\nrest:{name}\n{name} = {name}[0];\n",
                        type_name(kind)
                    ),
                    _ => format!("local:real(wp), intent(inout) :: {name}(0:*)\n"),
                };
                let declarations: String = parameters.iter().map(declaration).collect();
                format!(
                    "{declarations}procedure:{name}({})",
                    joined(parameters.iter().map(|own| own.1))
                )
            }
            Phrase::For(name, end) | Phrase::ForVector(name, end) => {
                format!("local:integer :: {name}\ndo {name} = 0, {end} - 1")
            }
            Phrase::While(condition) => format!("do while ({condition})"),
            Phrase::If(condition) => format!("if ({condition}) then"),
            Phrase::Switch(subject) => format!("select case ({subject})"),
            Phrase::Case(number, call) => format!("case ({number})\n{call};"),
            Phrase::Otherwise => "case default".into(),
            Phrase::Nan => "nan".into(),
            Phrase::Convert(Type::Int, x) => format!("int({x})"),
            Phrase::Convert(_, x) => x.into(),
            Phrase::Count(condition) => format!("merge(1, 0, {condition})"),
            Phrase::Choose(condition, yes, no) => format!("merge({yes}, {no}, {condition})"),
            // As an argument, an element stands for the rest of its array.
            Phrase::Rest(table, start, _) => format!("{table}[{start}]"),
        }
    }
}

#[derive(Default)]
struct Layout {
    tables: String,
    procedures: String,
    /// Of the procedure that is being written.
    head: String,
    locals: Vec<String>,
    body: String,
    /// The array that each rest of a table lies in. Its start there is the variable `{name}_at`.
    rests: BTreeMap<String, String>,
    /// The kinds of the open constructs.
    open: Vec<String>,
}

impl Layout {
    fn add(&mut self, draft: &str) {
        let (word, rest) = draft.split_once(':').unwrap_or_default();
        match word {
            _ if draft.is_empty() => {}
            _ if draft.starts_with('!') && self.head.is_empty() => {}
            _ if draft.starts_with('!') => self.statement(draft),
            "table" => self.tables.extend([rest, "\n"]),
            "local" if self.locals.iter().any(|local| local == rest) => {}
            "local" => self.locals.push(rest.into()),
            "rest" => {
                self.rests.entry(rest.into()).or_default();
                self.add(&format!("local:integer :: {rest}_at"));
            }
            "procedure" => self.head = rest.trim_end_matches(" {").into(),
            _ if draft == "}" => self.close(),
            _ => self.add_statement(draft),
        }
    }

    fn add_statement(&mut self, draft: &str) {
        let statement = match (draft.strip_suffix(';'), draft.split_once(" = ")) {
            (Some(_), Some((target, value))) if self.rests.contains_key(target) => {
                let (table, start) =
                    value.trim_end_matches("];").split_once('[').unwrap_or_default();
                let (array, before) = self.element_of(table);
                let statement = format!("{target}_at = {before}{}", self.spelled(start));
                self.rests.insert(target.into(), array);
                statement
            }
            (Some(assignment), Some(_)) => self.spelled(assignment),
            (Some(call), None) => format!("call {}", self.spelled(call)),
            (None, _) => self.spelled(draft.trim_end_matches(" {")),
        };
        self.statement(&statement);
        if draft.ends_with('{') {
            self.open.extend(draft.split(' ').next().map(String::from));
        }
    }

    fn statement(&mut self, text: &str) {
        self.body.extend([&"    ".repeat(2 + self.open.len()), text, "\n"]);
    }

    fn close(&mut self) {
        if let Some(kind) = self.open.pop() {
            return self.statement(&format!("end {kind}"));
        }
        let Self { head, locals, body, .. } = self;
        let locals: String = locals.drain(..).map(|local| format!("        {local}\n")).collect();
        // Unless it is recursive, a large array may be static, which threads would share.
        self.procedures +=
            &format!("\n    pure recursive subroutine {head}\n{locals}{body}    end subroutine\n");
        self.head.clear();
        self.body.clear();
        self.rests.clear();
    }

    /// The array behind `name`, and what comes before a subscript of it.
    fn element_of(&self, name: &str) -> (String, String) {
        match self.rests.get(name).filter(|array| !array.is_empty()) {
            Some(array) => (array.clone(), format!("{name}_at + ")),
            None => (name.into(), String::new()),
        }
    }

    /// With Fortran's subscripts and comparisons.
    fn spelled(&self, draft: &str) -> String {
        let subscripted = |part: &str| {
            let Some(part) = part.strip_suffix('[') else { return part.into() };
            let before = part.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            let (array, start) = self.element_of(&part[before.len()..]);
            format!("{before}{array}({start}")
        };
        let text: String = draft.split_inclusive('[').map(subscripted).collect();
        text.replace(']', ")").replace("!=", "/=")
    }
}
