//! Arithmetic whose results are expressions of a language.

use std::fmt;

use mulnet_runtime::network::{Activation, Arithmetic};

/// A longer operand of a multiply-add gets a name, so that Horner's rule does not nest without end.
const MAX_OPERAND: usize = 60;

/// What languages write in different ways. All have the same `+`, `-`, `*` and `/`.
pub(super) enum Primary<'a> {
    Number(f64),
    /// A function by its name in C.
    Call(&'a str, &'a Expression),
    Relu(&'a Expression),
    Step(&'a Expression),
}

pub(super) trait Syntax {
    /// It must need no parentheses.
    fn primary(&self, primary: Primary) -> String;

    /// a·b + c, if the language has more to say of it than `*` and `+`.
    fn fused(&self, _operands: [&Expression; 3]) -> Option<String> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Atom,
}

#[derive(Clone)]
pub(super) struct Expression {
    pub text: String,
    binding: Binding,
}

pub(super) fn atom(text: impl Into<String>) -> Expression {
    Expression { text: text.into(), binding: Binding::Atom }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Parentheses keep the order of the operations exactly.
fn binary(left: &Expression, sign: char, right: &Expression) -> Expression {
    let binding = if matches!(sign, '+' | '-') { Binding::Sum } else { Binding::Product };
    if let Some(size) = right.text.strip_prefix('-')
        && (binding, right.binding) == (Binding::Sum, Binding::Atom)
    {
        return binary(left, if sign == '+' { '-' } else { '+' }, &atom(size));
    }
    let a = if left.binding < binding { format!("({left})") } else { left.to_string() };
    let b = if right.binding <= binding { format!("({right})") } else { right.to_string() };
    Expression { text: format!("{a} {sign} {b}"), binding }
}

pub(super) struct Symbolic<'a> {
    syntax: &'a dyn Syntax,
    /// The operands that got a name, which must be defined before the results that use them.
    pub definitions: Vec<(String, Expression)>,
    names: usize,
}

impl<'a> Symbolic<'a> {
    pub fn new(syntax: &'a dyn Syntax) -> Self {
        Self { syntax, definitions: Vec::new(), names: 0 }
    }

    fn primary(&self, primary: Primary) -> Expression {
        atom(self.syntax.primary(primary))
    }

    fn shortened(&mut self, operand: &Expression) -> Expression {
        if operand.text.len() <= MAX_OPERAND {
            return operand.clone();
        }
        self.names += 1;
        let name = format!("s{}", self.names);
        self.definitions.push((name.clone(), operand.clone()));
        atom(name)
    }
}

impl Arithmetic<Expression> for Symbolic<'_> {
    fn constant(&mut self, value: f64) -> Expression {
        self.primary(Primary::Number(value))
    }

    fn add(&mut self, a: &Expression, b: &Expression) -> Expression {
        binary(a, '+', b)
    }

    fn subtract(&mut self, a: &Expression, b: &Expression) -> Expression {
        binary(a, '-', b)
    }

    fn multiply(&mut self, a: &Expression, b: &Expression) -> Expression {
        binary(a, '*', b)
    }

    fn negate(&mut self, a: &Expression) -> Expression {
        let is_plain = a.binding == Binding::Atom && !a.text.starts_with('-');
        atom(if is_plain { format!("-{a}") } else { format!("-({a})") })
    }

    fn activate(&mut self, function: Activation, x: &Expression) -> Expression {
        let one = self.constant(1.0);
        self.primary(match function {
            Activation::Relu => Primary::Relu(x),
            Activation::Step => Primary::Step(x),
            Activation::Tanh => Primary::Call("tanh", x),
            Activation::Cos => Primary::Call("cos", x),
            Activation::Sin => Primary::Call("sin", x),
            Activation::Log => Primary::Call("log", x),
            Activation::Exp => Primary::Call("exp", x),
            Activation::Reciprocal => return binary(&one, '/', x),
            Activation::Sqrt => {
                return self.primary(Primary::Call("sqrt", &self.primary(Primary::Relu(x))));
            }
            Activation::Sigmoid => {
                let negated = self.negate(x);
                let power = self.primary(Primary::Call("exp", &negated));
                return binary(&one, '/', &binary(&one, '+', &power));
            }
        })
    }

    fn multiply_add(&mut self, a: &Expression, b: &Expression, c: &Expression) -> Expression {
        let (a, c) = (&self.shortened(a), &self.shortened(c));
        self.syntax.fused([a, b, c]).map_or_else(|| binary(&binary(a, '*', b), '+', c), atom)
    }

    fn multiply_subtract(&mut self, a: &Expression, b: &Expression, c: &Expression) -> Expression {
        let negated = self.negate(c);
        self.multiply_add(a, b, &negated)
    }
}
