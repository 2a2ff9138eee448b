//! A sum of polynomials, each of one linear form of the inputs, as a network of products or ReLUs.

use mulnet_fit::numerics::chebyshev::UNIT;
use mulnet_runtime::{
    base::error::{Error, Result},
    geometry::region::{Frame, Span},
    network::{self, Builder, Layer, Network, Row, Value},
};

use super::{
    Units, Wiring, double_double,
    job::BuildJob,
    sawtooth::{self, Sawtooth},
    size::NetworkSize,
};

/// Rounding is harmless below the error allowed over the first, or else the second times the peak.
const HARMLESS_DIVISOR: f64 = 10.0;
const HARMLESS: f64 = 1e-10;
/// Up to this share of the peak, the other wirings would round just as much.
const STABLE_ROUNDING: f64 = 1e-14;

/// p(direction·t), where t is the mapped input.
pub(super) struct PolyRidge {
    pub direction: Vec<f64>,
    /// Of powers if that is the wiring, and otherwise of Chebyshev polynomials.
    pub coefficients: Vec<f64>,
    /// The range of direction·t.
    pub range: Span,
}

impl PolyRidge {
    /// The Chebyshev `series` of direction·t, which stays within [-1, 1].
    pub fn new(direction: Vec<f64>, series: Vec<f64>, wiring: Wiring) -> Result<Self> {
        let coefficients =
            if wiring == Wiring::Powers { double_double::to_powers(&series) } else { series };
        let term = Self { direction, coefficients, range: UNIT };
        if wiring == Wiring::Powers && !term.rounding(wiring).is_finite() {
            return Err(Error::argument(format!(
                "at degree {}, the chain of powers overflows doubles; use another wiring",
                term.degree()
            )));
        }
        Ok(term)
    }

    pub fn degree(&self) -> usize {
        self.coefficients.len() - 1
    }

    /// The rough size of the rounding errors of evaluating it.
    pub fn rounding(&self, wiring: Wiring) -> f64 {
        let sizes = self.coefficients.iter().map(|c| f64::EPSILON * c.abs());
        if wiring == Wiring::Powers {
            let reach = self.range.low.abs().max(self.range.high.abs());
            return sizes.rfold(0.0, |sum, size| sum * reach + size);
        }
        sizes.zip(1..).map(|(size, k)| 4.0 * f64::from(k) * size).sum()
    }

    /// The polynomial alone, as a network of products.
    fn alone(&self, wiring: Wiring) -> Network {
        let mut builder = Builder::new(vec![Frame::IDENTITY]);
        let outputs = push_polynomials(&mut builder, vec![0], &[&self.coefficients], wiring);
        builder.finish(outputs)
    }

    fn sawtooth(&self, wiring: Wiring, budget: f64) -> Sawtooth {
        Sawtooth::new(&self.alone(wiring), self.range, self.degree(), budget)
    }

    /// What it adds to a network in which ReLU products may add the error `budget` to it.
    pub fn size(&self, job: &BuildJob, budget: f64) -> NetworkSize {
        let inputs = self.direction.len() as f64;
        if job.units == Units::Relu {
            let neurons = self.sawtooth(job.wiring, budget).neurons() as f64;
            return NetworkSize { neurons, weights: 3.0 * neurons + 5.0 * inputs };
        }
        let hidden = self.alone(job.wiring).counts().map_or(0, |counts| counts.neurons);
        let weights = inputs + self.coefficients.len() as f64;
        NetworkSize { neurons: hidden as f64 + 2.0, weights }
    }
}

/// The sum of `terms`, and a bound on the error that ReLU products add, which is about `budget` at
/// most. With products there is none.
pub(super) fn lay_out(
    job: &mut BuildJob,
    frames: Vec<Frame>,
    terms: &[PolyRidge],
    budget: f64,
) -> Result<(Network, f64)> {
    let inputs: Vec<Value> = (0..frames.len() as Value).collect();
    let mut builder = Builder::new(frames);
    if job.units == Units::Relu {
        let (mut ends, mut error) = (Vec::new(), 0.0);
        for term in terms {
            job.watch.tick()?;
            let sawtooth = term.sawtooth(job.wiring, budget / terms.len() as f64);
            let weights = inputs.iter().copied().zip(term.direction.iter().copied()).collect();
            ends.push(sawtooth.push(&mut builder, Row { weights, bias: 0.0 }));
            error += sawtooth.error;
        }
        let output = sawtooth::push_sum(&mut builder, ends);
        return Ok((builder.finish([output]), error));
    }
    let arguments = match terms {
        [term] if term.direction == [1.0] => inputs,
        _ => {
            let weights = terms.iter().flat_map(|term| &term.direction).copied().collect();
            builder.push(Layer::Dense { inputs, weights, bias: vec![0.0; terms.len()] }).collect()
        }
    };
    let coefficients: Vec<&[f64]> = terms.iter().map(|term| &term.coefficients[..]).collect();
    let mut values = push_polynomials(&mut builder, arguments, &coefficients, job.wiring);
    if values.len() > 1 {
        let sum = Row { weights: values.iter().map(|&value| (value, 1.0)).collect(), bias: 0.0 };
        values = builder.push(Layer::Sparse { rows: vec![sum] }).collect();
    }
    Ok((builder.finish(values), 0.0))
}

impl Wiring {
    /// The network's own name for it, unless it is the chain of powers.
    pub(super) fn of_series(self) -> Option<network::Wiring> {
        match self {
            Self::Powers => None,
            Self::Chain => Some(network::Wiring::Chain),
            Self::Tree => Some(network::Wiring::Tree),
            Self::FewestProducts => Some(network::Wiring::FewestProducts),
        }
    }
}

/// One polynomial of each of `inputs`.
fn push_polynomials(
    builder: &mut Builder,
    inputs: Vec<Value>,
    coefficients: &[&[f64]],
    wiring: Wiring,
) -> Vec<Value> {
    let Some(wiring) = wiring.of_series() else {
        return push_chains_of_powers(builder, &inputs, coefficients);
    };
    let coefficients = coefficients.iter().map(|series| series.to_vec()).collect();
    builder.push(Layer::Series { inputs, coefficients, wiring }).collect()
}

/// Lemma 1: each layer takes (x, x^k, s) to (x, x^(k+1), s + c_k·x^k).
fn push_chains_of_powers(builder: &mut Builder, inputs: &[Value], all: &[&[f64]]) -> Vec<Value> {
    let start = |(&x, c): (&Value, &&[f64])| Row {
        weights: c.get(1).map(|&slope| (x, slope)).into_iter().collect(),
        bias: c[0],
    };
    let rows = inputs.iter().zip(all).map(start).collect();
    let mut sums: Vec<Value> = builder.push(Layer::Sparse { rows }).collect();
    let mut powers = inputs.to_vec();
    let mut unfinished: Vec<usize> = (0..inputs.len()).collect();
    for k in 2..all.iter().map(|c| c.len()).max().unwrap_or(0) {
        unfinished.retain(|&j| k < all[j].len());
        let rows = unfinished.iter().map(|&j| vec![[inputs[j], powers[j]]]).collect();
        let made = builder.push(Layer::Gate { rows });
        unfinished.iter().zip(made).for_each(|(&j, power)| powers[j] = power);
        let add =
            |&j: &usize| Row { weights: vec![(sums[j], 1.0), (powers[j], all[j][k])], bias: 0.0 };
        let made = builder.push(Layer::Sparse { rows: unfinished.iter().map(add).collect() });
        unfinished.iter().zip(made).for_each(|(&j, sum)| sums[j] = sum);
    }
    sums
}

/// A warning if the chain of powers, whose errors are of size `rounding`, spoils a function of
/// size `peak` or the error that is `allowed`.
pub(super) fn warn_of_powers(
    job: &BuildJob,
    rounding: f64,
    peak: f64,
    allowed: Option<f64>,
) -> Vec<String> {
    let harmless = allowed.map_or(HARMLESS * peak, |allowed| allowed / HARMLESS_DIVISOR);
    let is_ruined = job.wiring == Wiring::Powers && rounding > harmless.max(STABLE_ROUNDING * peak);
    let warning = || {
        format!(
            "the chain of powers cancels large numbers, so rounding costs about {rounding:.0e} \
             where the function is up to {peak:.0e}; the other wirings are stable"
        )
    };
    is_ruined.then(warning).into_iter().collect()
}
