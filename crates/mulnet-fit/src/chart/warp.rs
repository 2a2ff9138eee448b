//! Increasing maps of one input, which spread its decades evenly or bring its infinite ends in.

use mulnet_runtime::{
    base::float::Exact,
    network::{Activation, Builder, Value},
};

/// Each `origin` lies beyond an end of the range, so that the map is finite all over it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Warp {
    None,
    /// The logarithm of the distance from `origin`. The range lies above it if `side` is 1, and below
    /// if it is -1.
    Log {
        origin: f64,
        side: f64,
    },
    /// The same from both ends at once.
    Logit {
        low: f64,
        high: f64,
    },
    /// log(1 + |x|/`scale`) with the sign of x. Its curvature jumps at 0, so it is only for pieces.
    Signed {
        scale: f64,
    },
    /// For one polynomial on a half line.
    Reciprocal {
        origin: f64,
    },
    /// For one polynomial on the whole line: x/(`scale` + √(x² + `scale`²)).
    Stereographic {
        scale: f64,
    },
}

impl Warp {
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::None => x,
            Self::Log { origin, side } => side * (side * (x - origin)).ln(),
            Self::Logit { low, high } => (x - low).ln() - (high - x).ln(),
            Self::Signed { scale } => ((scale + x.abs()).ln() - scale.ln()).copysign(x),
            Self::Reciprocal { origin } => (origin - x).recip(),
            Self::Stereographic { scale } => x / (scale + x.hypot(scale)),
        }
    }

    pub fn invert(self, u: f64) -> f64 {
        match self {
            Self::None => u,
            Self::Log { origin, side } => origin + side * (side * u).exp(),
            Self::Logit { low, high } => {
                let distance = ((high - low).ln() - u.abs()).exp() / (1.0 + (-u.abs()).exp());
                if u < 0.0 { low + distance } else { high - distance }
            }
            // Below 1, the other form would cancel. Above, this one may overflow on the way.
            Self::Signed { scale } if u.abs() < 1.0 => (scale * u.abs().exp_m1()).copysign(u),
            Self::Signed { scale } => ((u.abs() + scale.ln()).exp() - scale).copysign(u),
            Self::Reciprocal { origin } => origin - u.recip(),
            Self::Stereographic { scale } => 2.0 * scale * u / ((1.0 - u) * (1.0 + u)),
        }
    }

    /// About how far the layers may round its value at `x`.
    pub fn rounding(self, x: f64) -> f64 {
        let size = match self {
            Self::Log { .. } => self.apply(x).abs().max(1.0),
            Self::Logit { low, high } => (x - low).ln().abs() + (high - x).ln().abs() + 1.0,
            Self::Signed { scale } => (scale + x.abs()).ln().abs() + scale.ln().abs() + 1.0,
            _ => self.apply(x).abs(),
        };
        f64::EPSILON * size
    }

    /// The points from which it spreads the decades.
    pub fn origins(self) -> Vec<f64> {
        match self {
            Self::None => Vec::new(),
            Self::Log { origin, .. } | Self::Reciprocal { origin } => vec![origin],
            Self::Logit { low, high } => vec![low, high],
            Self::Signed { .. } | Self::Stereographic { .. } => vec![0.0],
        }
    }

    pub fn append(self, builder: &mut Builder, x: Value) -> Value {
        let log_of = |builder: &mut Builder, value: Value, factor: f64, bias: f64| {
            let argument = builder.affine(&[(value, factor)], bias);
            builder.activate(Activation::Log, argument)
        };
        match self {
            Self::None => x,
            Self::Log { origin, side } => {
                let log = log_of(builder, x, side, -side * origin + 0.0);
                builder.affine(&[(log, side)], 0.0)
            }
            Self::Logit { low, high } => {
                let logs = [log_of(builder, x, 1.0, -low + 0.0), log_of(builder, x, -1.0, high)];
                builder.affine(&[(logs[0], 1.0), (logs[1], -1.0)], 0.0)
            }
            Self::Signed { scale } => {
                // Either sign at 0 gives the right slope there.
                let step = builder.activate(Activation::Step, x);
                let sign = builder.affine(&[(step, 2.0)], -1.0);
                let magnitude = builder.product(sign, x);
                let log = log_of(builder, magnitude, 1.0, scale);
                let rise = builder.affine(&[(log, 1.0)], -scale.ln() + 0.0);
                builder.product(sign, rise)
            }
            Self::Reciprocal { origin } => {
                let distance = builder.affine(&[(x, -1.0)], origin);
                builder.activate(Activation::Reciprocal, distance)
            }
            Self::Stereographic { scale } => {
                let [leg, other, hypotenuse] = append_triangle(builder, x, scale);
                let sum = builder.affine(&[(other, 1.0), (hypotenuse, 1.0)], 0.0);
                let reciprocal = builder.activate(Activation::Reciprocal, sum);
                builder.product(leg, reciprocal)
            }
        }
    }

    /// Such as `log(x + 1)`, unless it leaves the input as it is.
    pub fn describe(self, name: &str) -> Option<String> {
        let distance = |origin: f64, side: f64| match side > 0.0 {
            true => shifted(name, origin),
            false if origin == 0.0 => format!("-{name}"),
            false => format!("{} - {name}", Exact(origin)),
        };
        Some(match self {
            Self::None => return None,
            Self::Log { origin, side } => format!("log({})", distance(origin, side)),
            Self::Logit { low, high } => {
                format!("log({}) - log({})", distance(low, 1.0), distance(high, -1.0))
            }
            Self::Signed { scale } => format!("±log({} + |{name}|)", Exact(scale)),
            Self::Reciprocal { origin } => format!("1/({})", shifted(name, origin)),
            Self::Stereographic { scale } => {
                format!("{name}/({0} + hypot({name}, {0}))", Exact(scale))
            }
        })
    }
}

/// The input less `origin`, in words.
pub(super) fn shifted(name: &str, origin: f64) -> String {
    match origin {
        0.0 => name.into(),
        ..0.0 => format!("{name} + {}", Exact(-origin)),
        _ => format!("{name} - {}", Exact(origin)),
    }
}

/// `x`, `scale` and √(x² + `scale`²), each over `scale` + |x| so that no square overflows.
pub(super) fn append_triangle(builder: &mut Builder, x: Value, scale: f64) -> [Value; 3] {
    let positive = builder.activate(Activation::Relu, x);
    let negative = builder.affine(&[(positive, 1.0), (x, -1.0)], 0.0);
    let sum = builder.affine(&[(positive, 1.0), (negative, 1.0)], scale);
    let reciprocal = builder.activate(Activation::Reciprocal, sum);
    let legs = [builder.product(x, reciprocal), builder.affine(&[(reciprocal, scale)], 0.0)];
    let squares = legs.map(|leg| (builder.product(leg, leg), 1.0));
    let square = builder.affine(&squares, 0.0);
    [legs[0], legs[1], builder.activate(Activation::Sqrt, square)]
}
