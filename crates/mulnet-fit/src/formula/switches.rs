//! The steps at which a formula changes its branch: `abs`, `sign`, `min`, `max` and comparisons.

use std::cmp::Ordering;

use super::{Formula, Operator, Step};

impl Formula {
    /// Those that the outputs depend on, from the innermost on.
    pub(crate) fn switches(&self) -> Vec<usize> {
        let is_switch = |step: &Step| {
            matches!(step, Step::Call(function, _)
            if ["abs", "sign", "min", "max", "<", "<=", ">", ">="].contains(&function.name))
        };
        let is_used = self.used();
        (0..self.steps.len())
            .filter(|&index| is_used[index] && is_switch(&self.steps[index]))
            .collect()
    }

    /// Whether it ends in a comparison, or in `and` or `or`.
    pub(crate) fn is_condition(&self) -> bool {
        matches!(self.outputs[..], [last] if matches!(self.steps[last], Step::Call(function, _)
            if super::functions::LOGIC.iter().any(|own| own.name == function.name)))
    }

    /// The formula whose sign decides `switch`.
    pub(crate) fn deciding(&self, switch: usize) -> Self {
        let Step::Call(function, [a, b]) = self.steps[switch] else {
            unreachable!("a switch is a call")
        };
        let mut steps = self.steps[..switch].to_vec();
        let is_difference = !["abs", "sign"].contains(&function.name);
        steps.extend(is_difference.then_some(Step::Binary(Operator::Subtract, [a, b])));
        Self { inputs: self.inputs, steps, outputs: vec![if is_difference { switch } else { a }] }
            .pruned()
    }

    /// If `switch` is a comparison: whether it holds where what decides it is positive.
    pub(crate) fn holds_where_positive(&self, switch: usize) -> Option<bool> {
        let Step::Call(function, _) = self.steps[switch] else { return None };
        function.name.starts_with(['<', '>']).then(|| function.name.starts_with('>'))
    }

    /// Whether the value of `switch` jumps where it changes its branch.
    pub(crate) fn jumps_at(&self, switch: usize) -> bool {
        !matches!(self.steps[switch], Step::Call(function, _) if ["abs", "min", "max"].contains(&function.name))
    }

    /// The same formula, as if what decides `switch` were positive everywhere, or else negative.
    pub(crate) fn held(&self, switch: usize, is_positive: bool) -> Self {
        let mut steps = self.steps.clone();
        // The step that now gives the value of each.
        let mut stand_ins: Vec<usize> = (0..steps.len()).collect();
        let constant = |value: f64| Step::Constant(value, Ordering::Equal);
        for index in 0..steps.len() {
            steps[index].operands().iter_mut().for_each(|x| *x = stand_ins[*x]);
            let truth = |x: usize| match steps[x] {
                Step::Constant(value, _) => Some(value != 0.0),
                _ => None,
            };
            match steps[index] {
                Step::Call(function, [a, b]) if index == switch => {
                    match (function.name, is_positive) {
                        ("abs" | "max", true) | ("min", false) => stand_ins[index] = a,
                        ("min" | "max", _) => stand_ins[index] = b,
                        ("abs", _) => steps[index] = Step::Negate(a),
                        ("sign", _) => {
                            steps[index] = constant(if is_positive { 1.0 } else { -1.0 })
                        }
                        (sign, _) => {
                            steps[index] = constant(f64::from(sign.starts_with('>') == is_positive))
                        }
                    }
                }
                Step::Call(function, both) if ["and", "or"].contains(&function.name) => {
                    let (decisive, known) = (function.name == "or", both.map(truth));
                    if known.contains(&Some(decisive)) {
                        steps[index] = constant(f64::from(decisive));
                    } else if known == [Some(!decisive); 2] {
                        steps[index] = constant(f64::from(!decisive));
                    }
                }
                Step::Select([test, yes, no]) => {
                    stand_ins[index] =
                        truth(test).map_or(index, |holds| if holds { yes } else { no });
                }
                _ => {}
            }
        }
        let outputs = self.outputs.iter().map(|&output| stand_ins[output]).collect();
        Self { inputs: self.inputs, steps, outputs }.pruned()
    }

    /// The condition that the input `axis` is at most this, or else at least this.
    pub(crate) fn as_a_bound_of(&self, axis: usize, is_upper: bool) -> Self {
        let comparison = super::functions::LOGIC
            .iter()
            .find(|own| own.name == if is_upper { "<=" } else { ">=" });
        let last = Step::Call(comparison.expect("both are comparisons"), [axis, self.outputs[0]]);
        Self {
            inputs: self.inputs,
            steps: [&self.steps[..], &[last]].concat(),
            outputs: vec![self.steps.len()],
        }
    }

    /// The last point at which it is positive, on the way from `inside` to `outside`.
    pub(crate) fn last_positive(&self, inside: &[f64], outside: &[f64]) -> Vec<f64> {
        let mut ends = [outside.to_vec(), inside.to_vec()];
        for _ in 0..f64::MANTISSA_DIGITS + 3 {
            let middle: Vec<f64> =
                ends[0].iter().zip(&ends[1]).map(|(&a, &b)| a.midpoint(b)).collect();
            let is_positive = self.evaluate(&middle, 1)[0] > 0.0;
            ends[usize::from(is_positive)] = middle;
        }
        std::mem::take(&mut ends[1])
    }

    /// The inputs that it reads.
    pub(crate) fn inputs_read(&self) -> Vec<usize> {
        let is_used = self.used();
        (0..self.inputs).filter(|&axis| is_used[axis]).collect()
    }

    fn used(&self) -> Vec<bool> {
        let mut is_used = vec![false; self.steps.len()];
        self.outputs.iter().for_each(|&output| is_used[output] = true);
        for (index, mut step) in self.steps.iter().copied().enumerate().rev() {
            if is_used[index] {
                step.operands().iter().for_each(|&x| is_used[x] = true);
            }
        }
        is_used
    }

    /// Steps that nothing reads become constants, so that the others keep their numbers.
    fn pruned(mut self) -> Self {
        let unused =
            self.used().into_iter().zip(&mut self.steps).skip(self.inputs).filter(|pair| !pair.0);
        unused.for_each(|(_, step)| *step = Step::Constant(0.0, Ordering::Equal));
        self
    }
}
