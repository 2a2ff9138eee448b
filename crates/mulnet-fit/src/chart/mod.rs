//! Maps of the inputs and outputs that make a function easier to learn. They may use `numerics`.
//!
//! A [`Chart`] stands between the function and every learner, which sees only a box and plain values.
//! Before it may come a [`region`], whose curved sides are straightened. Within the box, a series or a table's model may add a [`change`] of its own.

mod axis;
pub(crate) mod basis;
pub mod change;
mod region;
mod root;
mod warp;

use mulnet_runtime::{
    base::text::excerpt,
    geometry::{domain::Domain, region::Frame},
    network::{Builder, Network, Value},
};

use self::change::OutputChange;
pub(crate) use self::{
    axis::Axis,
    region::{Border, Place, Region, Scale},
    root::Root,
    warp::Warp,
};

/// A result that has underflowed to 0 gets a logarithm this far below that of the least one that
/// counts, and so below those of all subnormal numbers.
pub(crate) const BELOW_THE_LEAST: f64 = 40.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chart {
    /// As the user gave it.
    pub domain: Domain,
    pub axes: Vec<Axis>,
    /// Outputs beyond these are left as they are.
    pub outputs: Vec<Output>,
}

/// What is learned in place of one output: its quotient by the `roots`, or the logarithm or the
/// reciprocal of that.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Output {
    pub roots: Vec<Root>,
    pub log: Option<Logarithm>,
    /// Whether a 0 is known to be a result that is too small for a double, and no root.
    pub underflows: bool,
    /// It has the same relative error.
    pub is_reciprocal: bool,
}

impl Output {
    pub fn is_changed(&self) -> bool {
        self.log.is_some() || self.is_reciprocal || !self.roots.is_empty()
    }

    /// What is learned in place of a `quotient`.
    pub fn apply(&self, quotient: f64) -> f64 {
        match self.log {
            Some(log) => log.apply(quotient),
            None if self.is_reciprocal => quotient.recip(),
            None => quotient,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Logarithm {
    /// That of all the quotients.
    pub sign: f64,
    /// Smaller ones need only stay about as small in the model.
    pub least: f64,
}

impl Logarithm {
    pub fn apply(self, value: f64) -> f64 {
        (self.sign * value).max(0.0).ln().max(self.least.ln() - BELOW_THE_LEAST)
    }
}

impl Chart {
    /// It changes nothing.
    pub fn plain(domain: &Domain) -> Self {
        Self::new(domain, &vec![Warp::None; domain.dimension()], Vec::new())
    }

    pub fn new(domain: &Domain, warps: &[Warp], outputs: Vec<Output>) -> Self {
        let inputs = domain.inputs().iter().zip(domain.spans()).zip(warps);
        let axes = inputs.map(|((input, &span), &warp)| Axis::new(input.clone(), span, warp));
        Self { domain: domain.clone(), axes: axes.collect(), outputs }
    }

    /// The domain that learners see.
    pub fn inner_domain(&self) -> Domain {
        let spans = self.axes.iter().map(|axis| axis.span).collect();
        self.domain.on_spans(spans, |axis| {
            self.axes[axis].warp == Warp::None && self.axes[axis].input.is_whole()
        })
    }

    pub fn is_warped(&self) -> bool {
        self.axes.iter().any(|axis| axis.warp != Warp::None)
    }

    /// Whether a network needs layers for it.
    pub fn has_layers(&self) -> bool {
        self.is_warped() || self.outputs.iter().any(Output::is_changed)
    }

    pub fn log(&self, output: usize) -> Option<Logarithm> {
        self.outputs.get(output)?.log
    }

    pub fn roots(&self) -> impl Iterator<Item = &Root> {
        self.outputs.iter().flat_map(|output| &output.roots)
    }

    fn map(&self, points: &[f64], map: impl Fn(&Axis, f64) -> f64) -> Vec<f64> {
        let mapped = |(&x, axis): (&f64, &Axis)| if axis.is_plain() { x } else { map(axis, x) };
        points.iter().zip(self.axes.iter().cycle()).map(mapped).collect()
    }

    /// Points of the domain, row by row, as points of the box.
    pub fn apply(&self, points: &[f64]) -> Vec<f64> {
        self.map(points, |axis, x| axis.span.clamp(axis.warp.apply(x)))
    }

    pub fn invert(&self, points: &[f64]) -> Vec<f64> {
        self.map(points, Axis::invert)
    }

    /// Where the function is in fact called for these points of the box.
    pub fn snap(&self, points: &[f64]) -> Vec<f64> {
        self.map(points, Axis::snap)
    }

    /// The network of the function, from that of what was learned in its place.
    pub fn compose(&self, inner: &Network) -> Network {
        if !self.has_layers() {
            return inner.clone();
        }
        let is_read = |axis: usize| {
            self.axes[axis].warp != Warp::None || self.roots().any(|root| root.axis == axis)
        };
        let frames = inner.frames.iter().enumerate();
        let frames =
            frames.map(|(axis, &frame)| if is_read(axis) { Frame::IDENTITY } else { frame });
        let mut builder = Builder::new(frames.collect());
        let mapped = inner.frames.iter().enumerate().map(|(axis, frame)| {
            if !is_read(axis) {
                return axis as Value;
            }
            let warped = self.axes[axis].warp.append(&mut builder, axis as Value);
            builder.map(warped, *frame)
        });
        let mapped = mapped.collect();
        let mut values = builder.embed(inner, mapped);
        for (value, output) in values.iter_mut().zip(&self.outputs) {
            if let Some(Logarithm { sign, .. }) = output.log {
                *value = OutputChange::Log { sign }.append_inverse(&mut builder, *value);
            }
            if output.is_reciprocal {
                *value =
                    OutputChange::Reciprocal { sign: 1.0 }.append_inverse(&mut builder, *value);
            }
            for root in &output.roots {
                *value = root.append(&mut builder, *value, root.axis as Value);
            }
        }
        builder.finish(values)
    }

    /// Such as `log(x), log(f/x)`; empty if it has no layers.
    pub fn describe(&self, outputs: &[String]) -> String {
        /// More factors than this are only counted.
        const LISTED: usize = 3;
        let names: Vec<String> = self.domain.names().iter().map(|name| excerpt(name)).collect();
        let warps =
            self.axes.iter().zip(&names).filter_map(|(axis, name)| axis.warp.describe(name));
        let changes = self.outputs.iter().zip(outputs).filter_map(|(output, name)| {
            let factors =
                output.roots.iter().map(|root| format!("/{}", root.describe(&names[root.axis])));
            let quotient = match output.roots.len() {
                0 if !output.is_changed() => return None,
                0 if output.is_reciprocal => format!("1/{}", excerpt(name)),
                ..=LISTED => excerpt(name) + &factors.collect::<String>(),
                count => format!("{} over its {count} roots", excerpt(name)),
            };
            Some(if output.log.is_some() { format!("log({quotient})") } else { quotient })
        });
        warps.chain(changes).collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use mulnet_runtime::{
        base::random::Random,
        eval::Evaluator,
        geometry::{input::Input, region::Span},
    };

    use super::*;

    fn axis(input: Input, warp: Warp) -> Axis {
        let domain = Domain::with_inputs([("x", input)]).unwrap();
        Chart::new(&domain, &[warp], Vec::new()).axes.remove(0)
    }

    #[test]
    fn the_layers_of_each_warp_compute_it_and_its_inverse_undoes_it() {
        let (random, infinity) = (&mut Random::new(0, 0), f64::INFINITY);
        for axis in [
            axis(Input::Real(1e-300, infinity), Warp::Log { origin: 0.0, side: 1.0 }),
            axis(Input::Real(-infinity, 3.0), Warp::Log { origin: 4.0, side: -1.0 }),
            axis(Input::Real(1e-200, 1.0 - 1e-15), Warp::Logit { low: 0.0, high: 1.0 }),
            axis(Input::Real(-infinity, infinity), Warp::Signed { scale: 0.25 }),
            axis(Input::Real(0.0, infinity), Warp::Reciprocal { origin: -2.0 }),
            axis(Input::Real(-infinity, infinity), Warp::Stereographic { scale: 2.0 }),
        ] {
            let mut builder = Builder::new(vec![Frame::IDENTITY]);
            let warped = axis.warp.append(&mut builder, 0);
            let mut points: Vec<f64> = (0..500).map(|_| axis.draw(random)).collect();
            points.extend([axis.given.low, axis.given.high]);
            let found = Evaluator::new(builder.finish([warped]), &[axis.given]).values(&points, 1);
            for (&x, found) in points.iter().zip(found) {
                let (u, rounding) = (axis.warp.apply(x), 8.0 * axis.warp.rounding(x) + 1e-320);
                assert!((found - u).abs() <= rounding, "{:?} at {x:e}: {found} for {u}", axis.warp);
                assert!(
                    (axis.warp.apply(axis.invert(u)) - u).abs() <= rounding,
                    "{:?} at {x:e}",
                    axis.warp
                );
            }
        }
    }

    #[test]
    fn nodes_and_borders_keep_to_whole_numbers() {
        let axis = axis(Input::Integers(0, 20), Warp::None);
        assert!(axis.nodes(axis.span, 9).iter().all(|node| node.fract() == 0.0));
        assert_eq!(axis.nodes(axis.span, 33).len(), 21);
        assert!(axis.is_covered(axis.span, 21) && !axis.is_covered(axis.span, 20));
        let pair = Span { low: 2.5, high: 4.5f64.next_down() };
        assert_eq!(axis.border(4.4, pair), Some(3.5));
        assert_eq!(axis.border(4.0, Span { low: 3.5, ..pair }), None);
    }
}
