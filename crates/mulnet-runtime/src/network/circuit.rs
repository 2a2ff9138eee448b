//! A network without pieces, expanded into the single neurons of the paper's Definition 2.

use super::{Activation, Layer, Network, Row, Value};

/// The number of a neuron in its [`Circuit`].
pub(super) type Node = u32;

/// activation(Σ w·x + a·x_p·x_q + b)
#[derive(Clone, Debug, Default)]
pub struct Neuron {
    pub affine: Row,
    pub gate: Option<([Node; 2], f64)>,
    pub activation: Option<Activation>,
}

impl Row {
    /// Sorts the weights by what they read, and adds up those that read the same.
    pub fn merge_repeats(&mut self) {
        self.weights.sort_by_key(|term| term.0);
        self.weights.dedup_by(|next, kept| {
            let is_repeat = next.0 == kept.0;
            if is_repeat {
                kept.1 += next.1;
            }
            is_repeat
        });
    }
}

impl Neuron {
    fn copying(node: Node) -> Self {
        Self { affine: Row { weights: vec![(node, 1.0)], bias: 0.0 }, ..Self::default() }
    }

    pub(super) fn reads(&self) -> impl Iterator<Item = usize> + '_ {
        let factors = self.gate.into_iter().flat_map(|gate| gate.0);
        self.affine.weights.iter().map(|term| term.0).chain(factors).map(|node| node as usize)
    }
}

/// Each neuron reads only earlier ones. The first `inputs` of them stand for the mapped inputs.
pub(super) struct Circuit {
    inputs: usize,
    pub neurons: Vec<Neuron>,
    pub outputs: Vec<Node>,
}

/// The size of a network in the terms of the papers and of homomorphic encryption.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    /// Layers of the plain form, the output layer included.
    pub depth: usize,
    /// Hidden neurons of the plain form, where a value must be copied through each layer it skips.
    pub neurons: usize,
    pub products: usize,
    pub product_depth: usize,
    /// The longest chain of products when constant factors count too.
    pub levels: usize,
}

/// Where the neurons of a circuit sit in the plain form. The counts and the layers both come from it.
struct Schedule {
    /// The neurons that some output depends on, in order, without the inputs.
    needed: Vec<usize>,
    /// Each neuron sits in the first layer that it can, and is copied up to `last_layer`. The
    /// inputs are layer 0.
    layer: Vec<usize>,
    last_layer: Vec<usize>,
    depth: usize,
}

/// Up to here, doubling and adding take at most six additions.
const MAX_ADDED_FACTOR: f64 = 16.0;

/// A small integer factor is a few additions; any other costs a level.
pub fn factor_levels(factor: f64) -> usize {
    usize::from(factor.fract() != 0.0 || factor.abs() > MAX_ADDED_FACTOR)
}

impl Circuit {
    pub fn with_inputs(inputs: usize) -> Self {
        Self { inputs, neurons: vec![Neuron::default(); inputs], outputs: Vec::new() }
    }

    /// The gates of all neurons so far, needed or not.
    pub fn gates(&self) -> usize {
        self.neurons.iter().filter(|neuron| neuron.gate.is_some()).count()
    }

    pub fn new(network: &Network) -> Option<Self> {
        let inputs = network.frames.len();
        let mut uses = vec![0u32; network.value_count()];
        for value in network.layers.iter().flat_map(Layer::reads).chain(network.outputs.clone()) {
            uses[value as usize] += 1;
        }
        let mut circuit = Self::with_inputs(inputs);
        let mut nodes: Vec<Node> = (0..inputs as Node).collect();
        // Bare products with one reader, which takes them as its gate if it is affine.
        let mut fusible = vec![false; uses.len()];
        for (layer, values) in network.numbered_layers() {
            let node = |value: Value| nodes[value as usize];
            let made: Vec<Node> = match layer {
                Layer::Dense { .. } | Layer::Sparse { .. } => (0..layer.width())
                    .filter_map(|index| layer.affine_row(index))
                    .map(|mut affine| {
                        let fused = affine.weights.iter().position(|term| fusible[term.0 as usize]);
                        affine.weights.iter_mut().for_each(|term| term.0 = node(term.0));
                        let gate = fused.and_then(|position| {
                            let (product, weight) = affine.weights.remove(position);
                            Some((circuit.neurons[product as usize].gate?.0, weight))
                        });
                        circuit.push(Neuron { affine, gate, activation: None })
                    })
                    .collect(),
                Layer::Gate { rows } => (rows.iter().zip(values))
                    .map(|(pairs, value)| {
                        fusible[value as usize] = pairs.len() == 1 && uses[value as usize] == 1;
                        circuit.sum_of_products(pairs.iter().map(|pair| pair.map(node)).collect())
                    })
                    .collect(),
                Layer::Basis { input, degree, wiring } => {
                    wiring.basis(&mut circuit, node(*input), *degree)
                }
                Layer::Series { inputs, coefficients, wiring } => (inputs.iter().zip(coefficients))
                    .map(|(&input, series)| wiring.series(&mut circuit, node(input), series))
                    .collect(),
                Layer::Activation { inputs, function } => {
                    inputs.iter().map(|&input| circuit.activate(node(input), *function)).collect()
                }
                Layer::Pieces(_) => return None,
            };
            nodes.extend(made);
        }
        circuit.outputs = network.outputs.iter().map(|&value| nodes[value as usize]).collect();
        Some(circuit)
    }

    pub fn push(&mut self, neuron: Neuron) -> Node {
        self.neurons.push(neuron);
        self.neurons.len() as Node - 1
    }

    fn sum_of_products(&mut self, pairs: Vec<[Node; 2]>) -> Node {
        let mut product = |pair| self.push(Neuron { gate: Some((pair, 1.0)), ..Neuron::default() });
        if let [pair] = pairs[..] {
            return product(pair);
        }
        let weights = pairs.into_iter().map(|pair| (product(pair), 1.0)).collect();
        self.push(Neuron { affine: Row { weights, bias: 0.0 }, ..Neuron::default() })
    }

    /// The activation joins a copy of the neuron before it, unless that has one or is an input.
    fn activate(&mut self, node: Node, function: Activation) -> Node {
        let mut neuron = self.neurons[node as usize].clone();
        if (node as usize) < self.inputs || neuron.activation.is_some() {
            neuron = Neuron::copying(node);
        }
        self.push(Neuron { activation: Some(function), ..neuron })
    }

    /// The neurons that some output depends on, in order, without the inputs.
    pub fn needed(&self) -> Vec<usize> {
        let mut needed = vec![false; self.neurons.len()];
        self.outputs.iter().for_each(|&node| needed[node as usize] = true);
        for (node, neuron) in self.neurons.iter().enumerate().rev() {
            if needed[node] {
                neuron.reads().for_each(|read| needed[read] = true);
            }
        }
        (self.inputs..self.neurons.len()).filter(|&node| needed[node]).collect()
    }

    fn schedule(&self) -> Schedule {
        let needed = self.needed();
        let mut layer = vec![0; self.neurons.len()];
        let mut last_layer = layer.clone();
        for &node in &needed {
            let neuron = &self.neurons[node];
            layer[node] = 1 + neuron.reads().map(|read| layer[read]).max().unwrap_or(0);
            neuron
                .reads()
                .for_each(|read| last_layer[read] = last_layer[read].max(layer[node] - 1));
        }
        let depth = self.outputs.iter().map(|&node| layer[node as usize]).fold(1, usize::max);
        self.outputs.iter().for_each(|&node| last_layer[node as usize] = depth - 1);
        Schedule { needed, layer, last_layer, depth }
    }

    /// One layer at a time, since all the copies together may be far larger than the circuit.
    pub fn into_layers(self) -> impl Iterator<Item = Vec<Neuron>> {
        let Schedule { needed, layer, last_layer, depth } = self.schedule();
        let mut born = vec![Vec::new(); depth + 1];
        needed.into_iter().for_each(|node| born[layer[node]].push(node));
        let mut members: Vec<usize> = (0..self.inputs).collect();
        let mut position = vec![0; self.neurons.len()];
        (1..=depth).map(move |index| {
            members.iter().zip(0..).for_each(|(&node, place)| position[node] = place);
            if index == depth {
                members = self.outputs.iter().map(|&node| node as usize).collect();
            } else {
                members.retain(|&node| last_layer[node] >= index);
                members.append(&mut born[index]);
            }
            let place = |&node: &usize| {
                let mut neuron = match layer[node] == index {
                    true => self.neurons[node].clone(),
                    false => Neuron::copying(node as Node),
                };
                let factors = neuron.gate.iter_mut().flat_map(|gate| &mut gate.0);
                let reads = neuron.affine.weights.iter_mut().map(|term| &mut term.0);
                reads.chain(factors).for_each(|read| *read = position[*read as usize]);
                neuron.affine.merge_repeats();
                neuron
            };
            members.iter().map(place).collect()
        })
    }

    pub fn counts(&self, mut levels: Vec<usize>) -> Counts {
        let total = self.neurons.len();
        levels.resize(total, 0);
        let (mut product_depth, mut products) = (vec![0; total], 0);
        let Schedule { needed, layer, last_layer, depth } = self.schedule();
        for &node in &needed {
            let neuron = &self.neurons[node];
            for &(read, weight) in &neuron.affine.weights {
                product_depth[node] = product_depth[node].max(product_depth[read as usize]);
                levels[node] = levels[node].max(levels[read as usize] + factor_levels(weight));
            }
            if let Some((pair, weight)) = neuron.gate {
                let [p, q] = pair.map(|read| read as usize);
                products += 1;
                product_depth[node] =
                    product_depth[node].max(product_depth[p].max(product_depth[q]) + 1);
                // The constant goes on whichever factor has a level to spare.
                let scaled = levels[p].min(levels[q]) + factor_levels(weight);
                levels[node] = levels[node].max(scaled.max(levels[p]).max(levels[q]) + 1);
            }
        }
        let most =
            |of: &[usize]| self.outputs.iter().map(|&node| of[node as usize]).max().unwrap_or(0);
        let neurons = ((0..self.inputs).chain(needed))
            .map(|node| (last_layer[node] + 1).saturating_sub(layer[node].max(1)))
            .sum();
        Counts {
            depth,
            neurons,
            products,
            product_depth: most(&product_depth),
            levels: most(&levels),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        geometry::region::Frame,
        network::{Builder, Layer, Wiring},
    };

    #[test]
    fn fewest_products_match_the_baby_step_giant_step_count() {
        for (degree, products) in [(15, 7), (31, 11), (63, 16), (127, 24), (255, 33usize)] {
            let mut builder = Builder::new(vec![Frame::IDENTITY]);
            let coefficients = vec![(0..=degree).map(|k| f64::from(k * k + 1).sin()).collect()];
            let wiring = Wiring::FewestProducts;
            let outputs = builder.push(Layer::Series { inputs: vec![0], coefficients, wiring });
            let counts = builder.finish(outputs).counts().unwrap();
            assert_eq!(counts.products, products);
            assert_eq!(1 << counts.product_depth, degree + 1);
        }
    }

    #[test]
    fn series_have_the_depth_and_neurons_of_their_closed_forms() {
        let counts = |wiring, degree: usize| {
            let mut builder = Builder::new(vec![Frame::IDENTITY]);
            let coefficients = vec![vec![0.3; degree + 1]];
            let outputs = builder.push(Layer::Series { inputs: vec![0], coefficients, wiring });
            builder.finish(outputs).counts().unwrap()
        };
        for n in [2, 5, 16, 22, 100usize] {
            let doublings = n.next_power_of_two().ilog2() as usize;
            let tree = counts(Wiring::Tree, n);
            assert_eq!((tree.depth, tree.product_depth), (doublings + 1, doublings));
            assert_eq!(tree.neurons, (1..=doublings).map(|l| n.min(1 << l)).sum::<usize>());
            assert_eq!((tree.products, tree.levels), (n - 1, doublings + 1));
            let chain = counts(Wiring::Chain, n);
            // The first layer's third neuron is a constant, which a bias stands in for.
            assert_eq!((chain.depth, chain.neurons, chain.products), (n, 3 * (n - 1) - 1, n - 1));
        }
    }
}
