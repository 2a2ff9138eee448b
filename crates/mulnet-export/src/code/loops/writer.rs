//! Writing statements that take one point, or a block of points, in any [`Language`].

use std::fmt::Display;

use mulnet_runtime::network::Arithmetic;

use crate::code::{
    expression::{Expression, Symbolic, Syntax, atom},
    text::wrapped,
};

#[derive(Clone, Copy)]
pub(crate) enum Type {
    Real,
    Index,
    /// What a real converts to fastest.
    Int,
    /// An entry of a table of indices: the narrowest type with this many bits.
    Entry(u32),
    /// The rest of a table, from some place on.
    Reals,
    Entries(u32),
    /// Reals to be written.
    Results,
    /// The values of this many points, by slot and then by point.
    Slots(usize),
}

/// The bits of an entry that holds any of `indices`.
pub(crate) fn bits(indices: &[usize]) -> u32 {
    let largest = indices.iter().copied().fold(u8::MAX.into(), usize::max);
    (largest.ilog2() + 1).next_power_of_two()
}

/// All that the kernels say, apart from arithmetic, subscripts, assignments and calls.
pub(crate) enum Phrase<'a> {
    Comment(&'a str),
    /// The name, the length and the entries of a constant array.
    Table(Type, &'a str, usize, &'a str),
    /// An array of this shape, whose entries are all set before they are read.
    Declare(Type, &'a str, &'a [usize]),
    Define(Type, &'a str, &'a str),
    // These open a block.
    /// The name and the parameters of a function for this many points.
    Function(&'a str, &'a [(Type, &'a str)], usize),
    /// A variable, and the end before which it stops.
    For(&'a str, &'a str),
    /// The same for a short loop that should become one vector operation.
    ForVector(&'a str, &'a str),
    While(&'a str),
    If(&'a str),
    Switch(&'a str),
    // These are the lines of a switch.
    Case(usize, &'a str),
    Otherwise,
    // These are expressions.
    Nan,
    Convert(Type, &'a str),
    /// The index 1 if a condition holds, and otherwise 0.
    Count(&'a str),
    Choose(&'a str, &'a str, &'a str),
    /// A table from some place on. Where the length is known, a language may check bounds just once.
    Rest(&'a str, &'a str, Option<usize>),
}

pub(crate) trait Language: Syntax {
    fn phrase(&self, phrase: Phrase) -> String;
}

pub(super) struct Writer<'a> {
    language: &'a dyn Language,
    pub symbolic: Symbolic<'a>,
    /// The points that go through the code together. Each variable has a subscript `p` for them,
    /// unless there is only one.
    pub lanes: usize,
    pub text: String,
    depth: usize,
}

impl<'a> Writer<'a> {
    pub fn new(language: &'a dyn Language, lanes: usize) -> Self {
        Self { language, symbolic: Symbolic::new(language), lanes, text: String::new(), depth: 0 }
    }

    pub fn phrase(&self, phrase: Phrase) -> String {
        self.language.phrase(phrase)
    }

    pub fn line(&mut self, line: &str) {
        for (name, value) in std::mem::take(&mut self.symbolic.definitions) {
            self.define(Type::Real, &name, &value.text);
        }
        self.text.extend([&"    ".repeat(self.depth), line, "\n"]);
    }

    pub fn say(&mut self, phrase: Phrase) {
        self.line(&self.phrase(phrase));
    }

    pub fn block(&mut self, opening: Phrase, body: impl FnOnce(&mut Self)) {
        self.line(&(self.phrase(opening) + " {"));
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line(if self.depth == 0 { "}\n" } else { "}" });
    }

    pub fn comment(&mut self, text: &str) {
        self.say(Phrase::Comment(text));
    }

    pub fn choose(&self, condition: &str, yes: &str, no: &str) -> String {
        self.phrase(Phrase::Choose(condition, yes, no))
    }

    pub fn repeat(&mut self, variable: &str, end: impl Display, body: impl FnOnce(&mut Self)) {
        self.block(Phrase::For(variable, &end.to_string()), body);
    }

    pub fn for_each_point(&mut self, body: impl FnOnce(&mut Self)) {
        if self.lanes == 1 { body(self) } else { self.repeat("p", self.lanes, body) }
    }

    /// The current point's entry of `array`.
    pub fn own(&self, array: &str) -> Expression {
        atom(if self.lanes == 1 { array.into() } else { format!("{array}[p]") })
    }

    /// The current point's value in `slot`.
    pub fn slot(&self, slot: impl Display) -> Expression {
        self.own(&format!("v[{slot}]"))
    }

    /// An entry of a table, as an index.
    pub fn index(&self, entry: &str) -> String {
        self.phrase(Phrase::Convert(Type::Index, entry))
    }

    /// Declares an array of this `shape` for each point.
    pub fn variable(&mut self, kind: Type, name: &str, shape: &[usize]) -> Expression {
        let points = if self.lanes == 1 { &[][..] } else { &[self.lanes] };
        self.say(Phrase::Declare(kind, name, &[points, shape].concat()));
        self.own(name)
    }

    /// Declares reals for each point, by their names and first values.
    pub fn state<const N: usize>(&mut self, reals: [(&str, &Expression); N]) -> [Expression; N] {
        let variables = reals.map(|(name, _)| self.variable(Type::Real, name, &[]));
        self.for_each_point(|code| {
            variables.iter().zip(reals).for_each(|(variable, real)| code.set(variable, real.1));
        });
        variables
    }

    pub fn define(&mut self, kind: Type, name: &str, value: &str) -> Expression {
        self.say(Phrase::Define(kind, name, value));
        atom(name)
    }

    pub fn define_index(&mut self, name: &str, entry: &str) -> Expression {
        self.define(Type::Index, name, &self.index(entry))
    }

    pub fn define_rest(&mut self, kind: Type, name: &str, of: [&str; 2], length: Option<usize>) {
        let [table, start] = of;
        self.define(kind, name, &self.phrase(Phrase::Rest(table, start, length)));
    }

    pub fn set(&mut self, target: impl Display, value: impl Display) {
        self.line(&format!("{target} = {value};"));
    }

    /// Sets `target` for each point.
    pub fn update(&mut self, target: &Expression, value: impl FnOnce(&mut Symbolic) -> Expression) {
        self.for_each_point(|code| {
            let value = value(&mut code.symbolic);
            code.set(target, value);
        });
    }

    /// Drops the first `count` entries of the rest of a table.
    pub fn skip(&mut self, rest: &str, count: &str) {
        self.set(rest, self.phrase(Phrase::Rest(rest, count, None)));
    }

    /// C has no empty table, and warns of one that is not read.
    pub fn indices(&mut self, name: &str, indices: &[usize]) {
        if !indices.is_empty() {
            let kind = Type::Entry(bits(indices));
            self.say(Phrase::Table(kind, name, indices.len(), &wrapped(indices, ",")));
        }
    }

    pub fn reals(&mut self, name: &str, reals: &[f64]) {
        if !reals.is_empty() {
            let items = wrapped(reals.iter().map(|&x| self.symbolic.constant(x)), ",");
            self.say(Phrase::Table(Type::Real, name, reals.len(), &items));
        }
    }
}
