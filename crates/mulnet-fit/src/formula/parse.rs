//! The grammar of formulas.
//!
//! ```text
//! formula = { name "=" either ";" } either { "," either } [ ";" ]
//! either  = both { "or" both }
//! both    = test { "and" test }
//! test    = sum { ("<" | "<=" | ">" | ">=") sum }
//! sum     = product { ("+" | "-") product }
//! product = signed { ("*" | "/") signed }
//! signed  = ("+" | "-") signed | atom [ "^" signed ]
//! atom    = number | name | name "(" either { "," either } ")" | "(" either ")"
//! ```

use std::{cmp::Ordering, collections::HashMap, f64::consts, ops::Range};

use mulnet_runtime::base::error::{Error, ErrorKind, Result, did_you_mean};

use super::{
    Operator, Step,
    functions::{self, Arity, FUNCTIONS},
    steps::side,
    tokens::{self, Token},
};

const MAX_LENGTH: usize = 100_000;
/// Each level of nesting takes a few frames of the stack.
const MAX_NESTING: usize = 200;

/// Each of these doubles is a little below its constant.
const CONSTANTS: [(&str, f64); 3] = [("pi", consts::PI), ("π", consts::PI), ("e", consts::E)];

/// The functions that are not one call of a builtin.
const COMPOUNDS: [&str; 2] = ["where", "ncdf"];

/// The steps of `text`, and the step that gives each output.
pub(super) fn parse(text: &str, inputs: &[String]) -> Result<(Vec<Step>, Vec<usize>)> {
    if text.len() > MAX_LENGTH {
        let message = format!("the formula has {} bytes; the limit is {MAX_LENGTH}", text.len());
        return Err(Error::new(ErrorKind::Formula, message));
    }
    let mut parser = Parser {
        text,
        inputs,
        tokens: tokens::split(text)?,
        next: 0,
        nesting: 0,
        steps: (0..inputs.len()).map(Step::Input).collect(),
        names: inputs.iter().map(String::as_str).zip(0..).collect(),
    };
    let outputs = parser.formula()?;
    Ok((parser.steps, outputs))
}

struct Parser<'a> {
    text: &'a str,
    inputs: &'a [String],
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
    nesting: usize,
    steps: Vec<Step>,
    names: HashMap<&'a str, usize>,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(self.next + ahead).map_or(Token::End, |token| token.0)
    }

    fn take(&mut self, symbol: char) -> bool {
        let found = self.peek(0) == Token::Symbol(symbol);
        self.next += usize::from(found);
        found
    }

    fn error(&self, token: usize, message: &str) -> Error {
        tokens::error_at(self.text, self.tokens[token].1.clone(), message)
    }

    /// The error for a token that cannot follow a complete expression.
    fn unexpected(&self, wanted: &str) -> Error {
        let message = match self.peek(0) {
            Token::Number(_) | Token::Name(_) | Token::Symbol('(') => {
                "an operator is missing; write `*` for a product"
            }
            Token::Symbol(')') => "this bracket was never opened",
            Token::Symbol('=') => "only a name can stand before `=`; give just the right-hand side",
            _ => wanted,
        };
        self.error(self.next, message)
    }

    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn formula(&mut self) -> Result<Vec<usize>> {
        while let (Token::Name(name), Token::Symbol('=')) = (self.peek(0), self.peek(1)) {
            if self.inputs.iter().any(|input| input == name) {
                return Err(
                    self.error(self.next, &format!("`{name}` is an input; pick another name"))
                );
            }
            self.next += 2;
            let value = self.either()?;
            self.names.insert(name, value);
            if !self.take(';') || self.peek(0) == Token::End {
                return Err(
                    self.unexpected(&format!("the result is missing; end with `; {name}`, say"))
                );
            }
        }
        let outputs = self.list()?;
        let closed = self.take(';');
        match self.peek(0) {
            Token::End => Ok(outputs),
            _ if closed => Err(self.error(self.next - 1, "separate outputs with `,`, not `;`")),
            _ => Err(self.unexpected("the formula should end here")),
        }
    }

    fn list(&mut self) -> Result<Vec<usize>> {
        let mut items = vec![self.either()?];
        while self.take(',') {
            items.push(self.either()?);
        }
        Ok(items)
    }

    fn either(&mut self) -> Result<usize> {
        self.joined("or", |parser| parser.joined("and", Self::test))
    }

    fn joined(&mut self, word: &str, operand: fn(&mut Self) -> Result<usize>) -> Result<usize> {
        let mut left = operand(self)?;
        while self.peek(0) == Token::Name(word) {
            self.next += 1;
            let right = operand(self)?;
            left = self.apply(word, [left, right]);
        }
        Ok(left)
    }

    /// As in mathematics, `a < b < c` is both comparisons.
    fn test(&mut self) -> Result<usize> {
        let (mut left, mut all) = (self.sum()?, None);
        while let Token::Comparison(sign) = self.peek(0) {
            self.next += 1;
            let right = self.sum()?;
            let own = self.apply(sign, [left, right]);
            (left, all) =
                (right, Some(all.map_or(own, |earlier| self.apply("and", [earlier, own]))));
        }
        Ok(all.unwrap_or(left))
    }

    fn apply(&mut self, name: &str, operands: [usize; 2]) -> usize {
        self.push(Step::Call(functions::named(name), operands))
    }

    /// erfc(-x/√2)/2, so that proofs and constructions need no rule of their own for it.
    fn normal_cdf(&mut self, x: usize) -> usize {
        let two = self.push(Step::Constant(2.0, Ordering::Equal));
        let (root, negated) = (self.apply("sqrt", [two; 2]), self.push(Step::Negate(x)));
        let scaled = self.push(Step::Binary(Operator::Divide, [negated, root]));
        let tail = self.apply("erfc", [scaled; 2]);
        self.push(Step::Binary(Operator::Divide, [tail, two]))
    }

    fn sum(&mut self) -> Result<usize> {
        self.chain([('+', Operator::Add), ('-', Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<usize> {
        self.chain([('*', Operator::Multiply), ('/', Operator::Divide)], Self::signed)
    }

    /// Operands joined by operators that bind to the left.
    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        operand: fn(&mut Self) -> Result<usize>,
    ) -> Result<usize> {
        let mut left = operand(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(*symbol)) {
            let right = operand(self)?;
            left = self.push(Step::Binary(operator, [left, right]));
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<usize> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(
                self.error(self.next, &format!("more than {MAX_NESTING} levels of nesting"))
            );
        }
        let value = if self.take('-') {
            let operand = self.signed()?;
            self.push(Step::Negate(operand))
        } else if self.take('+') {
            self.signed()?
        } else {
            let mut value = self.atom()?;
            if self.take('^') {
                let exponent = self.signed()?;
                value = self.push(Step::Binary(Operator::Power, [value, exponent]));
            }
            value
        };
        self.nesting -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Result<usize> {
        let (token, place) = (self.peek(0), self.next);
        self.next += 1;
        match token {
            Token::Number(number) => {
                let side = side(&self.text[self.tokens[place].1.clone()], number);
                Ok(self.push(Step::Constant(number, side)))
            }
            Token::Name(name) if self.peek(0) == Token::Symbol('(') => self.call(name, place),
            Token::Name(name) => self.variable(name, place),
            Token::Symbol('(') => {
                let value = self.either()?;
                self.close(place).map(|()| value)
            }
            _ => Err(self.error(place, "a number, a name or `(` should come here")),
        }
    }

    fn close(&mut self, opening: usize) -> Result<()> {
        match self.peek(0) {
            _ if self.take(')') => Ok(()),
            Token::End => Err(self.error(opening, "this bracket is never closed")),
            _ => Err(self.unexpected("`)` should come here")),
        }
    }

    fn variable(&mut self, name: &str, place: usize) -> Result<usize> {
        if let Some(&step) = self.names.get(name) {
            return Ok(step);
        }
        if let Some(&(_, value)) = CONSTANTS.iter().find(|constant| constant.0 == name) {
            return Ok(self.push(Step::Constant(value, Ordering::Greater)));
        }
        if functions::find(name).is_some() || COMPOUNDS.contains(&name) {
            return Err(self.error(place, &format!("`{name}` is a function; write {name}(…)")));
        }
        let mut known: Vec<&str> = self.names.keys().copied().collect();
        known.sort_unstable();
        let mut hint = did_you_mean(name, known.into_iter().chain(["pi"]));
        if hint.is_empty() && !self.inputs.is_empty() {
            hint = format!("; the inputs are {}", self.inputs.join(", "));
        }
        Err(self.error(place, &format!("unknown name `{name}`{hint}")))
    }

    fn call(&mut self, name: &str, place: usize) -> Result<usize> {
        let function = functions::find(name);
        if function.is_none() && !COMPOUNDS.contains(&name) {
            if self.names.contains_key(name) || CONSTANTS.iter().any(|constant| constant.0 == name)
            {
                return Err(self.unexpected(""));
            }
            // NumPy spells the inverse functions `arcsin` and so on.
            let hint = did_you_mean(
                &name.replace("arc", "a"),
                FUNCTIONS.iter().map(|known| known.name).chain(COMPOUNDS),
            );
            let hint = if name == "pow" { "; write x^y".into() } else { hint };
            return Err(self.error(place, &format!("unknown function `{name}`{hint}")));
        }
        self.next += 1;
        let arguments = self.list()?;
        self.close(place + 1)?;
        let wanted = match (function.map(|function| function.body), &arguments[..]) {
            (None, &[test, yes, no]) if name == "where" => {
                return Ok(self.push(Step::Select([test, yes, no])));
            }
            (None, _) if name == "where" => "a test and two values",
            (None, &[x]) => return Ok(self.normal_cdf(x)),
            (Some(Arity::One(_)), &[x]) => return Ok(self.apply(name, [x, x])),
            (Some(Arity::Two(_)), &[x, y]) => return Ok(self.apply(name, [x, y])),
            (Some(Arity::Fold(_)), [first, rest @ ..]) if !rest.is_empty() => {
                return Ok(rest.iter().fold(*first, |x, &y| self.apply(name, [x, y])));
            }
            (None | Some(Arity::One(_)), _) => "one argument",
            (Some(Arity::Two(_)), _) => "two arguments",
            (Some(Arity::Fold(_)), _) => "two arguments or more",
        };
        Err(self.error(place, &format!("`{name}` takes {wanted}, not {}", arguments.len())))
    }
}
