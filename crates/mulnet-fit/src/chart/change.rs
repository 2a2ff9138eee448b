//! Changes of variable: a polynomial may follow log f as a function of log x far better than f of x.

use mulnet_runtime::{
    geometry::region::{Frame, Span},
    network::{Activation, Builder, Layer, Network, Row, Value},
};

/// The ratios of the ends that allow a logarithm: below, it is nearly a straight line, and above,
/// the ratio is near overflow.
const MIN_LOG_RATIO: f64 = 2.0;
const MAX_LOG_RATIO: f64 = 1e300;

/// The map of one input to [-1, 1], evenly in the input or in its logarithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct InputChange {
    pub span: Span,
    pub is_log: bool,
}

impl InputChange {
    pub fn plain(span: Span) -> Self {
        Self { span, is_log: false }
    }

    /// `None` if the span holds 0, or is so short that its logarithm is nearly a straight line.
    pub fn log(span: Span) -> Option<Self> {
        let ratio = f64::max(span.high / span.low, span.low / span.high);
        (MIN_LOG_RATIO..MAX_LOG_RATIO).contains(&ratio).then_some(Self { span, is_log: true })
    }

    pub fn frame(self) -> Frame {
        if !self.is_log {
            return self.span.frame();
        }
        let middle = self.span.low.abs().sqrt() * self.span.high.abs().sqrt();
        Frame { centre: 0.0, scale: middle.recip().copysign(self.span.low) }
    }

    /// Takes the logarithm of the framed input to [-1, 1].
    pub fn log_scale(self) -> f64 {
        2.0 / (self.span.high / self.span.low).ln()
    }

    pub fn apply(self, x: f64) -> f64 {
        let framed = self.frame().apply(x);
        if self.is_log { framed.ln() * self.log_scale() } else { framed }
    }

    /// The input that maps to `t`. It never leaves the span, and the ends are exact.
    pub fn invert(self, t: f64) -> f64 {
        if self.is_log && t.abs() < 1.0 {
            self.span.clamp((t / self.log_scale()).exp() / self.frame().scale)
        } else {
            self.span.point(t)
        }
    }
}

/// What is fitted in place of an output f. A `sign` of 1 or -1 is that of all its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OutputChange {
    Plain,
    Log { sign: f64 },
    Square { sign: f64 },
    Reciprocal { sign: f64 },
}

impl OutputChange {
    /// The changes that all of `values` allow, starting with none.
    pub fn possible(values: impl Iterator<Item = f64> + Clone) -> Vec<Self> {
        let sign = values.clone().find(|&value| value != 0.0).map_or(1.0, f64::signum);
        let mut all =
            vec![Self::Plain, Self::Log { sign }, Self::Square { sign }, Self::Reciprocal { sign }];
        all.retain(|change| values.clone().all(|value| change.apply(value).is_finite()));
        all
    }

    /// Not finite if the change could not be undone at `value`.
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Plain => value,
            Self::Log { sign } => (sign * value).ln(),
            Self::Square { sign } if sign * value >= 0.0 => value * value,
            Self::Reciprocal { sign } if sign * value > 0.0 => value.recip(),
            _ => f64::NAN,
        }
    }

    pub fn invert(self, changed: f64) -> f64 {
        match self {
            Self::Plain => changed,
            Self::Log { sign } => sign * changed.exp(),
            Self::Square { sign } => sign * Activation::Sqrt.apply(changed),
            Self::Reciprocal { .. } => changed.recip(),
        }
    }

    /// The size of the derivative of [`Self::apply`].
    pub fn slope(self, value: f64) -> f64 {
        match self {
            Self::Plain => 1.0,
            Self::Log { .. } => value.abs().recip(),
            Self::Square { .. } => 2.0 * value.abs(),
            Self::Reciprocal { .. } => value.powi(-2),
        }
    }

    pub fn append_inverse(self, builder: &mut Builder, changed: Value) -> Value {
        let (function, sign) = match self {
            Self::Plain => return changed,
            Self::Log { sign } => (Activation::Exp, sign),
            Self::Square { sign } => (Activation::Sqrt, sign),
            Self::Reciprocal { .. } => (Activation::Reciprocal, 1.0),
        };
        let value = builder.push(Layer::Activation { inputs: vec![changed], function }).start;
        if sign > 0.0 { value } else { append_multiple(builder, value, sign) }
    }
}

fn append_multiple(builder: &mut Builder, value: Value, factor: f64) -> Value {
    let rows = vec![Row { weights: vec![(value, factor)], bias: 0.0 }];
    builder.push(Layer::Sparse { rows }).start
}

/// The changes of all inputs and outputs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub inputs: Vec<InputChange>,
    pub outputs: Vec<OutputChange>,
}

impl Change {
    pub fn none(spans: &[Span], outputs: usize) -> Self {
        Self {
            inputs: spans.iter().copied().map(InputChange::plain).collect(),
            outputs: vec![OutputChange::Plain; outputs],
        }
    }

    pub fn spans(&self) -> Vec<Span> {
        self.inputs.iter().map(|input| input.span).collect()
    }

    /// Points of the domain, row by row, as points of [-1, 1]^d.
    pub fn apply_to_points(&self, points: &[f64]) -> Vec<f64> {
        points.iter().zip(self.inputs.iter().cycle()).map(|(&x, input)| input.apply(x)).collect()
    }

    /// Points of [-1, 1]^d, row by row, as points of the domain.
    pub fn invert_points(&self, points: &[f64]) -> Vec<f64> {
        points.iter().zip(self.inputs.iter().cycle()).map(|(&t, input)| input.invert(t)).collect()
    }

    /// The network of the original function. `body` gets the changed inputs, appends its layers and
    /// returns the changed outputs.
    pub fn network(&self, body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) -> Network {
        let mut builder = Builder::new(self.inputs.iter().map(|input| input.frame()).collect());
        let mut inputs: Vec<Value> = (0..self.inputs.len() as Value).collect();
        for (value, input) in inputs.iter_mut().zip(&self.inputs).filter(|pair| pair.1.is_log) {
            let log = Layer::Activation { inputs: vec![*value], function: Activation::Log };
            let log = builder.push(log).start;
            *value = append_multiple(&mut builder, log, input.log_scale());
        }
        let changed = body(&mut builder, &inputs).into_iter().zip(&self.outputs);
        let outputs: Vec<Value> =
            changed.map(|(value, output)| output.append_inverse(&mut builder, value)).collect();
        builder.finish(outputs)
    }

    /// Such as `log(r), f^2`; empty if nothing is changed.
    pub fn describe(&self, inputs: &[String], outputs: &[String]) -> String {
        let logs = self.inputs.iter().zip(inputs).filter(|(input, _)| input.is_log);
        let of_outputs = self.outputs.iter().zip(outputs).filter_map(|(output, name)| {
            Some(match output {
                OutputChange::Plain => return None,
                OutputChange::Log { .. } => format!("log({name})"),
                OutputChange::Square { .. } => format!("{name}^2"),
                OutputChange::Reciprocal { .. } => format!("1/{name}"),
            })
        });
        let parts = logs.map(|(_, name)| format!("log({name})")).chain(of_outputs);
        parts.collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::eval::Evaluator;

    use super::*;

    #[test]
    fn the_layers_make_and_undo_each_change() {
        let spans = [Span { low: 1.0, high: 100.0 }, Span { low: -16.0, high: -1.0 }];
        let inputs: Vec<_> = spans.iter().map(|&span| InputChange::log(span).unwrap()).collect();
        let outputs = OutputChange::possible([-1.0, -2.0].into_iter());
        let change = Change { inputs, outputs };
        // Both inputs lie three quarters of the way along their logarithms.
        let point = [10f64.powf(1.5), -2.0];
        let network = change.network(|_, inputs| [inputs, inputs].concat());
        let values = Evaluator::new(network, &spans).values(&point, 1);
        let expected = [0.5, -(0.5f64.exp()), -(0.5f64.sqrt()), 2.0];
        for (value, expected) in values.iter().zip(expected) {
            assert!((value - expected).abs() < 1e-14, "{values:?}");
        }
        for (back, x) in change.invert_points(&change.apply_to_points(&point)).iter().zip(point) {
            assert!((back / x - 1.0).abs() < 1e-14);
        }
    }

    #[test]
    fn roots_and_changes_of_sign_rule_changes_out() {
        assert_eq!(OutputChange::possible([0.0, 2.0].into_iter()).len(), 2);
        assert_eq!(OutputChange::possible([-1.0, 2.0].into_iter()), [OutputChange::Plain]);
        assert_eq!(InputChange::log(Span { low: 0.0, high: 5.0 }), None);
        assert_eq!(InputChange::log(Span { low: -1.0, high: 5.0 }), None);
    }
}
