//! A part of the domain with curved sides, as a box.
//!
//! A region comes from the whole box by a chain of borders. Each is a graph along one axis, in the
//! coordinates that those before it have left, and that axis is then stretched to fill a box again.

use std::rc::Rc;

use mulnet_runtime::{
    eval::{Evaluator, Outside, Points},
    geometry::{
        domain::Domain,
        input::Input,
        region::{Frame, Span},
    },
    network::{Activation, Builder, Network, Value},
};

use super::{axis::Axis, warp::Warp};

/// An input that spans so many decades is searched and straightened in its logarithm.
const DECADES: f64 = 3.0;
/// A border's place rounds by up to this share of the axis's magnitude, differently on each processor.
const ROUNDING: f64 = 8.0 * f64::EPSILON;
const UNIT: Span = Span { low: 0.0, high: 1.0 };

pub(crate) enum Place {
    Straight(f64),
    /// A network of the inputs with these numbers.
    Curved(Vec<usize>, Box<Evaluator>),
}

/// A factor of at most 1 that is exponential in the inputs. By default it is 1.
#[derive(Clone, Default)]
pub(crate) struct Scale {
    /// By input.
    rates: Vec<(usize, f64)>,
    bias: f64,
}

impl Scale {
    pub fn new(rates: Vec<(usize, f64)>, spans: &[Span]) -> Self {
        let most =
            |&(axis, rate): &(usize, f64)| (rate * spans[axis].low).max(rate * spans[axis].high);
        Self { bias: -rates.iter().map(most).sum::<f64>(), rates }
    }

    pub fn at(&self, point: &[f64]) -> f64 {
        self.rates.iter().fold(self.bias, |sum, &(axis, rate)| sum + rate * point[axis]).exp()
    }

    /// Its product with `network`, whose inputs are those numbered `axes`.
    pub fn times(&self, network: &Network, axes: &[usize]) -> Network {
        if self.rates.is_empty() {
            return network.clone();
        }
        let mut builder = Builder::new(vec![Frame::IDENTITY; axes.len()]);
        let own = builder.append(network, &Vec::from_iter(0..axes.len() as Value))[0];
        let term = |&(axis, rate): &(usize, f64)| {
            (axes.partition_point(|&other| other < axis) as Value, rate)
        };
        let exponent = builder.affine(&self.rates.iter().map(term).collect::<Vec<_>>(), self.bias);
        let factor = builder.activate(Activation::Exp, exponent);
        let product = builder.product(own, factor);
        builder.finish([product])
    }
}

pub(crate) struct Border {
    pub axis: usize,
    pub place: Place,
    /// From `place` to where the model changes sides.
    pub shift: f64,
    /// From `place` to the nearest sample of the side below and of the side above. Beside a jump, they
    /// keep clear of the error of `place`.
    pub gaps: [f64; 2],
    /// That of the gaps.
    pub scale: Scale,
    /// Whether it is above, if one side has no values next to the border.
    pub empty_side: Option<bool>,
    /// Whether the gaps are too wide to be spread over their sides. Each then keeps the value at its end.
    pub has_wide_gaps: bool,
}

impl Border {
    pub fn new(axis: usize, place: Place) -> Self {
        Self {
            axis,
            place,
            shift: 0.0,
            gaps: [0.0; 2],
            scale: Scale::default(),
            empty_side: None,
            has_wide_gaps: false,
        }
    }
}

impl Place {
    pub fn curved(inputs: Vec<usize>, network: Network, spans: &[Span]) -> Self {
        let spans: Vec<Span> = inputs.iter().map(|&axis| spans[axis]).collect();
        Self::Curved(inputs, Evaluator::new(network, &spans).into())
    }

    /// At each of `points`, which have so many `inputs`.
    pub fn at(&self, points: &[f64], inputs: usize) -> Vec<f64> {
        let mut places = vec![0.0; points.len() / inputs];
        match self {
            Self::Straight(place) => places.fill(*place),
            Self::Curved(axes, graph) => {
                let base =
                    points.chunks(inputs).flat_map(|point| axes.iter().map(|&axis| point[axis]));
                graph.run(Points::Rows(&base.collect::<Vec<_>>()), &mut places, Outside::Clamp, 1);
            }
        }
        places
    }
}

/// One side of a border, within a box that had `span` along its axis.
#[derive(Clone)]
struct Side {
    border: Rc<Border>,
    is_above: bool,
    span: Span,
}

impl Side {
    /// The part of the axis that is sampled, where the border lies at `place` beside `point`. Where the side thins out
    /// to nothing, that is the face of the box, which is known to belong to it. It may reach beyond the
    /// other face, as it does in the network.
    fn sampled(&self, place: f64, point: &[f64]) -> Span {
        let (span, [below, above]) =
            (self.span, self.border.gaps.map(|gap| gap * self.border.scale.at(point)));
        match self.is_above {
            true => Span { low: span.high.min(place + above), ..span },
            false => Span { high: span.low.max(place - below), ..span },
        }
    }

    /// What the axis becomes.
    fn stretched(&self) -> Span {
        match self.border.place {
            Place::Straight(place) => self.sampled(place, &[]),
            Place::Curved(..) => UNIT,
        }
    }

    /// Adds the layers that stretch `x`, where the border's place is the value `place` if it is curved.
    fn append(&self, builder: &mut Builder, x: Value, place: Value) -> Value {
        let (Span { low, high }, [below, above]) = (self.span, self.border.gaps);
        let keeps_its_gap =
            self.border.has_wide_gaps || self.border.empty_side == Some(self.is_above);
        let shift = match (keeps_its_gap, self.is_above) {
            (true, true) => above,
            (true, false) => -below,
            (false, _) => self.border.shift,
        };
        if let Place::Straight(at) = self.border.place {
            let taken = if self.is_above {
                Span { low: at + shift, high }
            } else {
                Span { low, high: at + shift }
            };
            let sampled = self.stretched();
            if taken == sampled {
                return x;
            }
            let from_low =
                builder.map(x, Frame { centre: taken.low, scale: sampled.width() / taken.width() });
            return builder.affine(&[(from_low, 1.0)], sampled.low);
        }
        let rounding = ROUNDING * low.abs().max(high.abs());
        let (distance, width) = match self.is_above {
            true => (
                builder.affine(&[(x, 1.0), (place, -1.0)], 0.0),
                builder.affine(&[(place, -1.0)], high - shift),
            ),
            false => (
                builder.affine(&[(x, 1.0)], -low + 0.0),
                builder.affine(&[(place, 1.0)], shift - low),
            ),
        };
        let distance =
            builder.affine(&[(distance, 1.0)], if self.is_above { rounding - shift } else { 0.0 });
        let width = builder.activate(Activation::Relu, width);
        let width = builder.affine(&[(width, 1.0)], rounding);
        let reciprocal = builder.activate(Activation::Reciprocal, width);
        let share = builder.product(distance, reciprocal);
        match (keeps_its_gap, self.is_above) {
            (true, true) => builder.activate(Activation::Relu, share),
            (true, false) => {
                let rest = builder.affine(&[(share, -1.0)], 1.0);
                let rest = builder.activate(Activation::Relu, rest);
                builder.affine(&[(rest, -1.0)], 1.0)
            }
            (false, _) => share,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Region {
    names: Vec<String>,
    /// With the logarithms that come before all borders.
    start: Vec<Axis>,
    sides: Vec<Side>,
    pub spans: Vec<Span>,
    /// By axis: a step that moves a point by no more than the range of the user's input.
    pub units: Vec<f64>,
    /// By axis: its width before any straight cut.
    pub scales: Vec<f64>,
}

impl Region {
    /// The whole box as it is.
    pub fn plain(domain: &Domain) -> Self {
        Self::whole(domain, |_| false)
    }

    /// The whole box, with the logarithm of each input that has decades and `may_warp`.
    pub fn whole(domain: &Domain, may_warp: impl Fn(usize) -> bool) -> Self {
        let axis = |(index, (input, &span)): (usize, (&Input, &Span))| {
            let plain = Axis::new(input.clone(), span, Warp::None);
            let has_decades = matches!(input, Input::Log(..)) || plain.decades() >= DECADES;
            let log = Warp::Log { origin: 0.0, side: span.low.signum() };
            if has_decades && may_warp(index) { Axis::new(input.clone(), span, log) } else { plain }
        };
        let start: Vec<Axis> =
            domain.inputs().iter().zip(domain.spans()).enumerate().map(axis).collect();
        let unit = |axis: &Axis| match axis.warp {
            Warp::None => axis.given.width(),
            _ => axis.given.width() / axis.given.high.max(-axis.given.low),
        };
        let (spans, units) = start.iter().map(|axis| (axis.span, unit(axis))).unzip();
        let scales = start.iter().map(|axis| axis.span.width()).collect();
        Self { names: domain.names().to_vec(), start, sides: Vec::new(), spans, units, scales }
    }

    /// Moves one end of `axis` far out, so that a border which runs near it never meets it.
    pub fn widen(&mut self, axis: usize, is_upper: bool) {
        let (span, width) = (&mut self.spans[axis], self.start[axis].span.width());
        if is_upper { span.high += width } else { span.low -= width }
    }

    /// Whether its points are the user's own, and all of them.
    pub fn is_plain(&self) -> bool {
        self.sides.is_empty() && self.start.iter().all(|axis| axis.warp == Warp::None)
    }

    pub fn depth(&self) -> usize {
        self.sides.len()
    }

    /// Its box, or the part that the inputs in `axes` span.
    pub fn domain(&self, axes: impl Iterator<Item = usize>) -> Domain {
        let names = &self.names;
        let input =
            |axis: usize| (names[axis].clone(), self.spans[axis].low, self.spans[axis].high);
        Domain::new(axes.map(input)).expect("a side is fitted only if it has room")
    }

    /// The regions below and above `border`. One that has no room is `None`.
    pub fn sides(&self, border: &Rc<Border>) -> [Option<Self>; 2] {
        [false, true].map(|is_above| {
            let (axis, mut region) = (border.axis, self.clone());
            let side = Side { border: border.clone(), is_above, span: self.spans[axis] };
            region.spans[axis] = side.stretched();
            if let Place::Curved(..) = border.place {
                region.units[axis] /= side.span.width();
                region.scales[axis] /= side.span.width();
            }
            region.sides.push(side);
            (region.spans[axis].width() > self.rounding(axis).max(1e-300)).then_some(region)
        })
    }

    /// Whether each side of `border` that has values can be sampled.
    pub fn has_room_beside(&self, border: &Border) -> bool {
        let (Place::Straight(at), span) = (&border.place, self.spans[border.axis]) else {
            return true;
        };
        let rooms = [at - border.gaps[0] - span.low, span.high - at - border.gaps[1]];
        let is_enough = |(is_above, room)| {
            room > self.rounding(border.axis) || border.empty_side == Some(is_above)
        };
        [false, true].into_iter().zip(rooms).all(is_enough)
    }

    /// Places along `axis` that are closer than this cannot be told apart.
    pub fn rounding(&self, axis: usize) -> f64 {
        ROUNDING * self.spans[axis].low.abs().max(self.spans[axis].high.abs())
    }

    /// Points of its box, row by row, as those of the domain at which the function is called.
    pub fn to_domain(&self, points: &[f64]) -> Vec<f64> {
        let (mut points, inputs) = (points.to_vec(), self.spans.len());
        for side in
            self.sides.iter().rev().filter(|side| matches!(side.border.place, Place::Curved(..)))
        {
            let places = side.border.place.at(&points, inputs);
            for (point, place) in points.chunks_mut(inputs).zip(places) {
                let (span, x) = (side.sampled(place, point), &mut point[side.border.axis]);
                *x = if *x < 0.5 {
                    span.low + *x * span.width()
                } else {
                    span.high - (1.0 - *x) * span.width()
                };
                *x = side.span.clamp(*x);
            }
        }
        let warped = points
            .iter_mut()
            .zip(self.start.iter().cycle())
            .filter(|pair| pair.1.warp != Warp::None);
        warped.for_each(|(x, axis)| *x = axis.invert(*x));
        points
    }

    /// A point of the domain as one of its box, if it lies in the region.
    pub fn find(&self, point: &[f64]) -> Option<Vec<f64>> {
        let axes = point.iter().zip(&self.start);
        let mut point: Vec<f64> =
            axes.map(|(&x, axis)| axis.span.clamp(axis.warp.apply(x))).collect();
        for side in &self.sides {
            let span = side.sampled(side.border.place.at(&point, point.len())[0], &point);
            let x = &mut point[side.border.axis];
            if !span.contains(*x) {
                return None;
            }
            if let Place::Curved(..) = side.border.place {
                *x = if span.width() > 0.0 { (*x - span.low) / span.width() } else { 0.0 };
            }
        }
        Some(point)
    }

    /// A network that starts from what the fork before this region passes on, and the values that hold
    /// the coordinates of its box.
    fn entered(&self) -> (Builder, Vec<Value>) {
        let inputs = self.spans.len();
        let is_curved =
            self.sides.last().is_some_and(|side| matches!(side.border.place, Place::Curved(..)));
        let mut builder = Builder::new(vec![Frame::IDENTITY; inputs + usize::from(is_curved)]);
        let mut values: Vec<Value> = (0..inputs as Value).collect();
        match self.sides.last() {
            Some(side) => {
                let x = &mut values[side.border.axis];
                *x = side.append(&mut builder, *x, inputs as Value);
            }
            None => {
                let axes = values.iter_mut().zip(&self.start);
                axes.for_each(|(x, axis)| *x = axis.warp.append(&mut builder, *x));
            }
        }
        (builder, values)
    }

    /// The network of the region, from that of its box.
    pub fn leaf(&self, inner: &Network) -> Network {
        let (mut builder, values) = self.entered();
        if builder.next() as usize == values.len() {
            return inner.clone();
        }
        let outputs = builder.append(inner, &values);
        builder.finish(outputs)
    }

    /// The network of the fork at `border`.
    pub fn fork(&self, border: &Border) -> Network {
        let (mut builder, mut values) = self.entered();
        let x = values[border.axis];
        let switch = match &border.place {
            Place::Straight(at) => builder.affine(&[(x, 1.0)], -(at + border.shift) + 0.0),
            Place::Curved(axes, graph) => {
                let base: Vec<Value> = axes.iter().map(|&axis| values[axis]).collect();
                let place = builder.append(graph.network(), &base)[0];
                values.push(place);
                let distance = builder.affine(&[(x, 1.0), (place, -1.0)], 0.0);
                builder.affine(&[(distance, 1.0)], -border.shift + 0.0)
            }
        };
        builder.finish([switch].into_iter().chain(values))
    }
}
