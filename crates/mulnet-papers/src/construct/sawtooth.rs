//! The ReLU counterpart of a polynomial's network of products, in any wiring.
//!
//! With g the tooth that rises from 0 to 1 and falls back, u − Σ_(j≤m) g∘…∘g(u)/4^j interpolates u²
//! on [0, 1], and is at most 4^−(m+1) above it. A product is a difference of two such squares. Each
//! tooth takes one layer, through which all values that are needed later are carried as ReLUs too.

use mulnet_fit::numerics::chebyshev;
use mulnet_runtime::{
    geometry::region::Span,
    network::{Activation, Builder, Layer, Network, Neuron, Row, Value},
};

/// With fewer teeth a product is too crude for the first-order estimate of its effect.
const MIN_TEETH: usize = 2;
/// 4^−27 is below the rounding of doubles.
const MAX_TEETH: usize = 26;
/// On this many Chebyshev points for each degree, a polynomial shows 98% of its peak.
const POINTS_PER_DEGREE: usize = 8;
/// For that 2%, and for the errors that values gather on their way.
const HEADROOM: f64 = 1.05;
/// A partial sum of teeth stays within [-1, 1], so this shift keeps it clear of the ReLU's corner.
const SHIFT: f64 = 1.25;

/// The plan for one polynomial. Products of the same depth form a stage, and have equally many teeth.
pub(super) struct Sawtooth {
    neurons: Vec<Neuron>,
    output: usize,
    /// The largest magnitude of each neuron.
    bounds: Vec<f64>,
    /// Stage 0 has no products.
    stages: Vec<ProductStage>,
    /// To first order, a bound on the error that the teeth leave.
    pub error: f64,
}

#[derive(Clone, Default)]
struct ProductStage {
    /// The neurons whose values it completes, in order.
    made: Vec<usize>,
    /// Those that it carries through.
    carried: Vec<usize>,
    teeth: usize,
}

/// A polynomial's value, as a sum of the ReLUs of layer `depth`.
pub(super) struct End {
    value: Row,
    depth: usize,
    bound: f64,
}

impl Sawtooth {
    /// `products` computes a polynomial of this `degree` from one input that stays within `range`.
    pub fn new(products: &Network, range: Span, degree: usize, budget: f64) -> Self {
        let (neurons, outputs) = products.neurons().expect("a polynomial has no pieces");
        let output = outputs[0] as usize;
        let mut plan = Self { neurons, output, bounds: Vec::new(), stages: Vec::new(), error: 0.0 };
        plan.schedule();
        let points = chebyshev::extrema(range, POINTS_PER_DEGREE * degree + 1);
        plan.bounds = vec![0.0; plan.neurons.len()];
        for tile in points.chunks(TILE) {
            let values = plan.values(tile);
            for (bound, values) in plan.bounds.iter_mut().zip(values) {
                *bound = values.iter().fold(*bound, |most, v| most.max(HEADROOM * v.abs()));
            }
        }
        let effects = plan.effects(&points);
        plan.choose_teeth(&effects, budget);
        plan
    }

    fn schedule(&mut self) {
        let mut stage_of = vec![0; self.neurons.len()];
        let mut last_stage = stage_of.clone();
        for (node, neuron) in self.neurons.iter().enumerate() {
            let summed = || neuron.affine.weights.iter().map(|term| term.0 as usize);
            let factors = || neuron.gate.iter().flat_map(|gate| gate.0).map(|read| read as usize);
            let earliest = summed().map(|read| stage_of[read]);
            let stage =
                earliest.chain(factors().map(|read| stage_of[read] + 1)).fold(0, usize::max);
            stage_of[node] = stage;
            summed().for_each(|read| last_stage[read] = last_stage[read].max(stage));
            if neuron.gate.is_some() {
                factors().for_each(|read| last_stage[read] = last_stage[read].max(stage - 1));
            }
        }
        self.stages = vec![ProductStage::default(); stage_of[self.output] + 1];
        for (node, (&first, &last)) in stage_of.iter().zip(&last_stage).enumerate() {
            self.stages[first].made.push(node);
            (first + 1..=last).for_each(|stage| self.stages[stage].carried.push(node));
        }
    }

    /// The exact value of each neuron at each of `points`, which are padded with the last.
    fn values(&self, points: &[f64]) -> Vec<[f64; TILE]> {
        let mut values = Vec::with_capacity(self.neurons.len());
        values.push(std::array::from_fn(|i| points[i.min(points.len() - 1)]));
        for Neuron { affine, gate, .. } in &self.neurons[1..] {
            let mut sum = [affine.bias; TILE];
            for &(read, weight) in &affine.weights {
                add_product(&mut sum, weight, &values[read as usize], &[1.0; TILE]);
            }
            if let Some(([p, q], weight)) = *gate {
                add_product(&mut sum, weight, &values[p as usize], &values[q as usize]);
            }
            values.push(sum);
        }
        values
    }

    /// The factor of its sawtooth in a neuron that has a product.
    fn gain(&self, node: usize) -> Option<f64> {
        let ([p, q], weight) = self.neurons[node].gate?;
        Some(weight * self.bounds[p as usize] * self.bounds[q as usize])
    }

    fn is_square(&self, node: usize) -> bool {
        self.neurons[node].gate.is_some_and(|([p, q], _)| p == q)
    }

    /// For each stage, the most that the output moves if all its squares are up to 1 too high.
    fn effects(&self, points: &[f64]) -> Vec<f64> {
        let mut effects = vec![0.0; self.stages.len()];
        for tile in points.chunks(TILE) {
            // The derivatives of the output by each neuron, found backwards.
            let (values, mut slopes) = (self.values(tile), vec![[0.0; TILE]; self.neurons.len()]);
            slopes[self.output] = [1.0; TILE];
            for (node, Neuron { affine, gate, .. }) in self.neurons.iter().enumerate().rev() {
                let slope = slopes[node];
                for &(read, weight) in &affine.weights {
                    add_product(&mut slopes[read as usize], weight, &slope, &[1.0; TILE]);
                }
                if let Some(([p, q], weight)) = *gate {
                    add_product(&mut slopes[p as usize], weight, &slope, &values[q as usize]);
                    add_product(&mut slopes[q as usize], weight, &slope, &values[p as usize]);
                }
            }
            for (effect, stage) in effects.iter_mut().zip(&self.stages) {
                let mut sum = [0.0; TILE];
                for &node in &stage.made {
                    // A lone square is lowered by half its error.
                    let share = if self.is_square(node) { 0.5 } else { 1.0 };
                    let gain = HEADROOM * share * self.gain(node).unwrap_or(0.0).abs();
                    add_product(&mut sum, gain, &slopes[node].map(f64::abs), &[1.0; TILE]);
                }
                *effect = sum.into_iter().fold(*effect, f64::max);
            }
        }
        effects
    }

    /// The fewest teeth in all come from giving each stage about the same share of the error.
    fn choose_teeth(&mut self, effects: &[f64], budget: f64) {
        let teeth = |effect: f64, share: f64| {
            let passes = |&teeth: &usize| effect * excess(teeth) <= share;
            (MIN_TEETH..MAX_TEETH).find(passes).unwrap_or(MAX_TEETH)
        };
        let error = |share: f64| -> f64 {
            effects.iter().map(|&effect| effect * excess(teeth(effect, share))).sum()
        };
        let (mut safe, mut bold) = (budget / effects.len() as f64, budget);
        for _ in 0..16 {
            let share = safe.sqrt() * bold.sqrt();
            if error(share) <= budget { safe = share } else { bold = share }
        }
        for (stage, &effect) in self.stages.iter_mut().zip(effects).skip(1) {
            stage.teeth = teeth(effect, safe);
        }
        self.error = error(safe);
    }

    fn products<'a>(&'a self, stage: &'a ProductStage) -> impl Iterator<Item = usize> + 'a {
        stage.made.iter().copied().filter(|&node| self.neurons[node].gate.is_some())
    }

    /// The neurons of the layer that makes this tooth, counted from 1.
    fn width(&self, stage: &ProductStage, tooth: usize) -> usize {
        let of_product = |node| {
            let squares = if self.is_square(node) { 1 } else { 2 };
            if tooth == 1 { 4 * squares } else { 2 * squares + 1 }
        };
        stage.carried.len() + self.products(stage).map(of_product).sum::<usize>()
    }

    pub fn neurons(&self) -> usize {
        let of_stage = |stage: &ProductStage| {
            (1..=stage.teeth).map(|tooth| self.width(stage, tooth)).sum::<usize>()
        };
        self.stages.iter().map(of_stage).sum()
    }

    /// Adds the layers, given the polynomial's `argument`.
    pub fn push(&self, builder: &mut Builder, argument: Row) -> End {
        // Each value is a sum of the latest layer's ReLUs, which the next layer folds into its own.
        let mut values = vec![Row::default(); self.neurons.len()];
        values[0] = argument;
        for stage in &self.stages {
            let start = |&node: &usize| {
                let [p, q] = self.neurons[node].gate?.0.map(|read| read as usize);
                let half = |read: usize| 0.5 / self.bounds[read].max(f64::MIN_POSITIVE);
                let mix = |sign: f64| {
                    combined([(half(p), &values[p]), (sign * half(q), &values[q])], 0.0)
                };
                let waves = if p == q { vec![mix(1.0)] } else { vec![mix(1.0), mix(-1.0)] };
                Some((node, Product { waves, sum: Row::default() }))
            };
            let mut products: Vec<(usize, Product)> = stage.made.iter().filter_map(start).collect();
            for tooth in 1..=stage.teeth {
                let mut layer = Relus::after(builder, self.width(stage, tooth));
                products.iter_mut().for_each(|(_, product)| product.add_tooth(&mut layer, tooth));
                for &node in &stage.carried {
                    values[node] = layer.carry(&values[node], self.bounds[node]);
                }
                layer.push(builder);
            }
            for (node, mut product) in products {
                if self.is_square(node) {
                    product.sum.bias -= excess(stage.teeth) / 2.0;
                }
                values[node] = combined([(self.gain(node).unwrap_or(0.0), &product.sum)], 0.0);
            }
            for &node in stage.made.iter().filter(|&&node| node > 0) {
                let Row { weights, bias } = &self.neurons[node].affine;
                let summed = weights.iter().map(|&(read, weight)| (weight, &values[read as usize]));
                values[node] = combined(summed.chain([(1.0, &values[node])]), *bias);
            }
        }
        End {
            value: values.swap_remove(self.output),
            depth: self.stages.iter().map(|stage| stage.teeth).sum(),
            bound: self.bounds[self.output] + self.error,
        }
    }
}

/// Adds the output layer. Polynomials that end early are carried on as one sum.
pub(super) fn push_sum(builder: &mut Builder, mut ends: Vec<End>) -> Value {
    ends.sort_by_key(|end| end.depth);
    let (mut sum, mut depth, mut bound) = (Row::default(), ends[0].depth, 0.0);
    for end in ends {
        for _ in depth..end.depth {
            let mut layer = Relus::after(builder, 1);
            sum = layer.carry(&sum, bound);
            layer.push(builder);
        }
        sum.weights.extend(end.value.weights);
        (sum.bias, depth, bound) = (sum.bias + end.value.bias, end.depth, bound + end.bound);
    }
    sum.merge_repeats();
    builder.push(Layer::Sparse { rows: vec![sum] }).start
}

/// The points that go through the neurons together.
const TILE: usize = 16;

fn add_product(sum: &mut [f64; TILE], weight: f64, a: &[f64; TILE], b: &[f64; TILE]) {
    (0..TILE).for_each(|i| sum[i] += weight * a[i] * b[i]);
}

/// How far a square of this many teeth may lie above the true one.
fn excess(teeth: usize) -> f64 {
    0.25f64.powi(teeth as i32 + 1)
}

fn combined<'a>(parts: impl IntoIterator<Item = (f64, &'a Row)>, bias: f64) -> Row {
    let mut sum = Row { weights: Vec::new(), bias };
    for (factor, row) in parts {
        sum.weights.extend(row.weights.iter().map(|&(value, weight)| (value, factor * weight)));
        sum.bias += factor * row.bias;
    }
    sum.merge_repeats();
    sum.weights.shrink_to_fit();
    sum
}

/// The square of the first wave's start less that of the second's, on its way through the teeth.
struct Product {
    waves: Vec<Row>,
    sum: Row,
}

impl Product {
    fn add_tooth(&mut self, layer: &mut Relus, tooth: usize) {
        if tooth > 1 {
            self.sum = layer.carry(&self.sum, SHIFT);
        }
        // The first tooth is of the wave's magnitude, so it has a mirror image.
        let sides: &[f64] = if tooth == 1 { &[1.0, -1.0] } else { &[1.0] };
        let height = 0.25f64.powi(tooth as i32);
        for (wave, sign) in self.waves.iter_mut().zip([1.0, -1.0]) {
            let mut next = Row::default();
            for &side in sides {
                let [rise, fall] =
                    [0.0, -0.5].map(|bias| layer.add(combined([(side, &*wave)], bias)));
                next.weights.extend([(rise, 2.0), (fall, -4.0)]);
                let rising = f64::from(tooth == 1) - 2.0 * height;
                self.sum.weights.extend([(rise, sign * rising), (fall, sign * 4.0 * height)]);
            }
            *wave = next;
        }
    }
}

/// A layer of ReLUs in the making.
struct Relus {
    rows: Vec<Row>,
    /// The value that its first ReLU will be, after all the sums that they read.
    first: Value,
}

impl Relus {
    fn after(builder: &Builder, width: usize) -> Self {
        Self { rows: Vec::with_capacity(width), first: builder.next() + width as Value }
    }

    fn add(&mut self, sum: Row) -> Value {
        self.rows.push(sum);
        self.first + self.rows.len() as Value - 1
    }

    /// Passes on a value that is never below −`bound`.
    fn carry(&mut self, value: &Row, bound: f64) -> Row {
        Row { weights: vec![(self.add(combined([(1.0, value)], bound)), 1.0)], bias: -bound }
    }

    fn push(self, builder: &mut Builder) {
        let inputs = builder.push(Layer::Sparse { rows: self.rows }).collect();
        let made = builder.push(Layer::Activation { inputs, function: Activation::Relu });
        assert_eq!(made.start, self.first, "a layer must be as wide as was planned");
    }
}
