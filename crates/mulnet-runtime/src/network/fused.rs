//! Regrouping the layers of a network into the steps that vector code runs fastest.
//!
//! Every value still gets the operations of its layer in their order, but that terms whose weight
//! is zero come and go. What changes is which values are ever stored. A core of a tensor train is a
//! basis, an affine layer and a gate, and as one [`Sums`] it stores nothing but its results.

use super::{Layer, Network, Row, Value, slots::Places};

/// Beyond this, few shared polynomials are in registers, and blocks are faster.
pub const MAX_SHARED_DEGREE: usize = 16;

/// The shared polynomials that 32 registers hold at four vectors each, beside an entry and a sum.
/// Kernels take a degree up to this for a constant.
pub const MOST_HELD: usize = 5;
/// A shared term takes five instructions, and the test before it a sixth. So entries are padded to one
/// length if that adds no more than this share.
const MAX_PADDING: f64 = 0.25;

// Times, in multiply-adds of registers.
/// A term that loads its operand.
const LOADED: f64 = 2.5;
/// A term of shared polynomials, with its weight and the test for the end of its entry.
const SHARED: f64 = 1.2;
/// A term with its own step of the recurrence.
const RECURRING: f64 = 2.0;
/// Fetching a column of a block, and the same again for a second factor.
const COLUMN: f64 = 1.0;
/// Storing a value.
const STORED: f64 = 2.0;
/// The same where a layer makes more than [`CACHED_VALUES`].
const STORED_FAR: f64 = 10.0;
/// About as many values of a tile stay in the first cache.
const CACHED_VALUES: usize = 64;
/// A logarithm or an exponential.
const ACTIVATION: usize = 25;

/// A network whose steps read and write slots, which are reused as in [`super::Placed`].
#[derive(Debug)]
pub struct Fused {
    /// Each step with the slots that it writes.
    pub steps: Vec<(Step, Vec<Value>)>,
    pub outputs: Vec<Value>,
    pub slots: usize,
}

#[derive(Debug)]
pub enum Step {
    /// Of T_2, T_3, … of a value, those that are marked. T_1 is the value itself.
    Basis(Value, Vec<bool>),
    Sums(Sums),
    Block(Block),
    /// A gate, a series, an activation or pieces.
    Layer(Layer),
}

/// Affine rows, which are either its results or the factors of a gate.
#[derive(Debug)]
pub struct Sums {
    /// Whether each entry is one run of the same input, whose polynomials are computed just once.
    pub is_shared: bool,
    pub entries: Vec<Entry>,
    /// If there is a gate, each result is a sum of products, of these values and the next entries.
    pub gate: Option<Vec<Vec<Value>>>,
}

/// An affine row. Its terms are added to the bias in order.
#[derive(Clone, Debug)]
pub struct Entry {
    pub bias: f64,
    pub runs: Vec<Run>,
}

/// Terms in T_1, T_2, … of one value. Most values are not polynomials, and have runs of one term.
#[derive(Clone, Debug)]
pub struct Run {
    pub input: Value,
    pub weights: Vec<f64>,
}

/// A few affine rows that share each operand once it is loaded.
#[derive(Debug)]
pub struct Block {
    /// Each is a value, or the product of two that a gate would have stored.
    pub inputs: Vec<(Value, Option<Value>)>,
    pub bias: Vec<f64>,
    /// By input, then by row.
    pub weights: Vec<f64>,
}

impl Network {
    /// Its blocks have up to `block_rows` rows.
    pub fn fused(&self, block_rows: usize) -> Fused {
        let mut fusing = Fusing::new(self, block_rows);
        for (index, (layer, values)) in self.numbered_layers().enumerate() {
            let is_gated = matches!(self.layers.get(index + 1), Some(Layer::Gate { .. }));
            fusing.add(layer, values.collect(), is_gated);
        }
        let (mut steps, outputs) = fusing.finish(&self.outputs);
        let mut places = Places::new(self, &outputs);
        for (index, (step, values)) in steps.iter_mut().enumerate() {
            places.note_uses(index, step.reads().into_iter().chain(values.iter().copied()));
        }
        for (index, (step, values)) in steps.iter_mut().enumerate() {
            *values = places.assign(index, step.reads(), values);
            step.for_each_read(|value| *value = places.slot(*value));
        }
        let outputs = outputs.iter().map(|&value| places.slot(value)).collect();
        Fused { steps, outputs, slots: places.count() }
    }
}

impl Step {
    /// About its work, in multiply-adds.
    pub fn terms(&self) -> usize {
        match self {
            Self::Basis(_, is_stored) => 2 * is_stored.len(),
            Self::Sums(sums) => {
                let terms = sums.entries.iter().map(|entry| 1 + entry.terms()).sum::<usize>();
                if sums.is_shared { sums.degree() + terms } else { 2 * terms }
            }
            Self::Block(block) => block.weights.len(),
            Self::Layer(layer @ Layer::Activation { .. }) => ACTIVATION * layer.width(),
            Self::Layer(layer) => layer.parameters() + layer.reads().len(),
        }
    }

    fn for_each_read(&mut self, mut visit: impl FnMut(&mut Value)) {
        match self {
            Self::Basis(input, _) => visit(input),
            Self::Sums(Sums { entries, gate, .. }) => {
                let inputs = entries.iter_mut().flat_map(|e| &mut e.runs).map(|run| &mut run.input);
                inputs.chain(gate.iter_mut().flatten().flatten()).for_each(visit);
            }
            Self::Block(block) => {
                for (input, factor) in &mut block.inputs {
                    visit(input);
                    factor.iter_mut().for_each(&mut visit);
                }
            }
            Self::Layer(layer) => layer.for_each_read(visit),
        }
    }

    fn reads(&mut self) -> Vec<Value> {
        let mut reads = Vec::new();
        self.for_each_read(|value| reads.push(*value));
        reads
    }
}

impl Sums {
    /// Gives all entries that share one degree, if that is faster.
    pub fn pad(&mut self) {
        let (degree, terms) = (self.degree(), self.entries.iter().map(Entry::terms).sum::<usize>());
        let is_cheap = (degree * self.entries.len()) as f64 <= (1.0 + MAX_PADDING) * terms as f64;
        if self.is_shared && degree <= MOST_HELD && is_cheap {
            self.entries.iter_mut().for_each(|entry| entry.runs[0].weights.resize(degree, 0.0));
        }
    }

    /// Whether a kernel must look up the degree of each entry that shares.
    pub fn is_ragged(&self) -> bool {
        let degree = self.degree();
        degree > MOST_HELD || self.entries.iter().any(|entry| entry.terms() < degree)
    }

    /// Of its longest run.
    pub fn degree(&self) -> usize {
        let runs = self.entries.iter().flat_map(|entry| &entry.runs);
        runs.map(|run| run.weights.len()).max().unwrap_or(0)
    }
}

impl Entry {
    pub fn terms(&self) -> usize {
        self.runs.iter().map(|run| run.weights.len()).sum()
    }
}

struct Fusing {
    /// How often each value is read.
    reads: Vec<u32>,
    /// Each value as T_k of a value, which for most is T_1 of itself.
    polynomials: Vec<(Value, u32)>,
    block_rows: usize,
    /// Each with the values that it makes.
    steps: Vec<(Step, Vec<Value>)>,
}

impl Fusing {
    fn new(network: &Network, block_rows: usize) -> Self {
        let mut reads = vec![0u32; network.value_count()];
        for value in network.layers.iter().flat_map(Layer::reads).chain(network.outputs.clone()) {
            reads[value as usize] = reads[value as usize].saturating_add(1);
        }
        let polynomials = (0..reads.len() as Value).map(|value| (value, 1)).collect();
        Self { reads, polynomials, block_rows, steps: Vec::new() }
    }

    /// `is_gated` says that a gate comes next.
    fn add(&mut self, layer: &Layer, values: Vec<Value>, is_gated: bool) {
        match layer {
            Layer::Dense { .. } | Layer::Sparse { .. } => self.add_affine(layer, values, is_gated),
            &Layer::Basis { input, degree, .. } => {
                let input = self.original(input);
                for (&value, degree) in values.iter().zip(1..) {
                    self.polynomials[value as usize] = (input, degree);
                }
                self.steps.push((Step::Basis(input, vec![true; degree - 1]), values[1..].to_vec()));
            }
            Layer::Gate { rows } => match self.with_gates(rows) {
                Some(sums) => {
                    self.steps.pop();
                    self.steps.push((Step::Sums(sums), values));
                }
                None => self.steps.push((Step::Layer(layer.clone()), values)),
            },
            _ => self.steps.push((Step::Layer(layer.clone()), values)),
        }
    }

    /// `value`, unless it is the T_1 of a basis, which is never stored.
    fn original(&self, value: Value) -> Value {
        match self.polynomials[value as usize] {
            (input, 1) => input,
            _ => value,
        }
    }

    /// Row by row, with shared polynomials or in blocks, whichever is fastest.
    fn add_affine(&mut self, layer: &Layer, values: Vec<Value>, is_gated: bool) {
        let mut rows: Vec<Row> = (0..layer.width()).filter_map(|at| layer.affine_row(at)).collect();
        rows.iter_mut().for_each(|row| row.weights.retain(|term| term.1 != 0.0));
        let (entries, costs): (_, Vec<f64>) = rows.iter().map(|row| self.entry(row)).unzip();
        let alone = (Sums { is_shared: false, entries, gate: None }, costs.iter().sum());
        let (sums, cost) = self.shared(&rows).filter(|shared| shared.1 < alone.1).unwrap_or(alone);

        // Blocks always store their rows, which a gate may spare the others.
        let stores = rows.iter().flat_map(|row| &row.weights).map(|term| self.storing(term.0));
        let spared = if is_gated { (STORED + LOADED) * rows.len() as f64 } else { 0.0 };
        let stores = stores.sum::<f64>() + spared;
        let is_faster = |all: &Vec<Block>| all.iter().map(Block::cost).sum::<f64>() + stores < cost;
        let Some(mut blocks) = blocks(layer, &rows, self.block_rows).filter(is_faster) else {
            return self.steps.push((Step::Sums(sums), values));
        };
        self.take_products(layer, &mut blocks);
        let mut values = values.into_iter();
        for block in blocks {
            let made = values.by_ref().take(block.bias.len()).collect();
            self.steps.push((Step::Block(block), made));
        }
    }

    /// One read's share of the time to compute and store `value`, if it is a polynomial of a basis.
    fn storing(&self, value: Value) -> f64 {
        match self.polynomials[value as usize] {
            (_, 1) => 0.0,
            _ => (1.0 + STORED) / f64::from(self.reads[value as usize]),
        }
    }

    /// `terms` in groups of rising polynomials of one value.
    fn rising<'a>(&self, terms: &'a [(Value, f64)]) -> impl Iterator<Item = &'a [(Value, f64)]> {
        terms.chunk_by(|a, b| {
            let [a, b] = [a, b].map(|term| self.polynomials[term.0 as usize]);
            a.0 == b.0 && a.1 < b.1
        })
    }

    /// One group of [`Self::rising`], with zeros in its gaps.
    fn run(&self, terms: &[(Value, f64)]) -> Run {
        let mut weights = Vec::new();
        for &(value, weight) in terms {
            weights.resize(self.polynomials[value as usize].1 as usize - 1, 0.0);
            weights.push(weight);
        }
        Run { input: self.polynomials[terms[0].0 as usize].0, weights }
    }

    fn degree_of_last(&self, terms: &[(Value, f64)]) -> usize {
        terms.last().map_or(0, |term| self.polynomials[term.0 as usize].1 as usize)
    }

    /// The row and its cost, with polynomials computed afresh where that is faster than storing them.
    fn entry(&self, row: &Row) -> (Entry, f64) {
        let (mut runs, mut cost) = (Vec::new(), 0.0);
        for terms in self.rising(&row.weights) {
            let afresh = RECURRING * self.degree_of_last(terms) as f64;
            // A gap in the degrees takes steps of the recurrence either way.
            let gaps = afresh / RECURRING - terms.len() as f64;
            let share = gaps / terms.len() as f64 / (1.0 + STORED) + 1.0;
            let loaded: f64 = terms.iter().map(|t| LOADED + share * self.storing(t.0)).sum();
            cost += afresh.min(loaded);
            if afresh <= loaded {
                runs.push(self.run(terms));
            } else {
                runs.extend(terms.iter().map(|&(input, w)| Run { input, weights: vec![w] }));
            }
        }
        (Entry { bias: row.bias, runs }, cost)
    }

    /// The rows and their cost, if each adds rising polynomials of the same value.
    fn shared(&self, rows: &[Row]) -> Option<(Sums, f64)> {
        let first = rows.iter().find_map(|row| row.weights.first())?.0;
        let input = self.polynomials[first as usize].0;
        let entry = |row: &Row| {
            let mut groups = self.rising(&row.weights);
            let run = match groups.next() {
                Some(terms) if self.degree_of_last(terms) > MAX_SHARED_DEGREE => return None,
                Some(terms) => self.run(terms),
                None => Run { input, weights: vec![0.0] },
            };
            let is_all = run.input == input && groups.next().is_none();
            is_all.then(|| Entry { bias: row.bias, runs: vec![run] })
        };
        let entries: Vec<Entry> = rows.iter().map(entry).collect::<Option<_>>()?;
        let terms: usize = entries.iter().map(Entry::terms).sum();
        let sums = Sums { is_shared: true, entries, gate: None };
        let cost = (sums.degree() - 1) as f64 + SHARED * terms as f64;
        Some((sums, cost))
    }

    /// Lets `blocks` multiply for themselves, if the last step is a gate of single products that only
    /// `layer` reads, and storing them takes longer.
    fn take_products(&mut self, layer: &Layer, blocks: &mut [Block]) {
        let Some((Step::Layer(Layer::Gate { rows }), values)) = self.steps.last() else { return };
        let place = |value: Value| {
            Some(value.checked_sub(values[0])? as usize).filter(|&place| place < rows.len())
        };
        let own = layer.reads().into_iter().filter_map(place).count();
        let all: usize = values.iter().map(|&value| self.reads[value as usize] as usize).sum();
        let uses = blocks.iter().flat_map(|block| &block.inputs).filter_map(|x| place(x.0)).count();
        let stored = if rows.len() > CACHED_VALUES { STORED_FAR } else { STORED };
        let is_faster =
            (1.0 + COLUMN) * (uses as f64) < (2.0 * LOADED + stored) * rows.len() as f64;
        if is_faster && own == all && rows.iter().all(|pairs| pairs.len() == 1) {
            for input in blocks.iter_mut().flat_map(|block| &mut block.inputs) {
                if let Some([left, right]) = place(input.0).map(|place| rows[place][0]) {
                    *input = (left, Some(right));
                }
            }
            self.steps.pop();
        }
    }

    /// The last step together with `gates`, if they alone read its entries, each once and in a product
    /// with some other value.
    fn with_gates(&self, gates: &[Vec<[Value; 2]>]) -> Option<Sums> {
        let (Step::Sums(last @ Sums { gate: None, .. }), values) = self.steps.last()? else {
            return None;
        };
        let pairs: usize = gates.iter().map(Vec::len).sum();
        if pairs != values.len() || values.iter().any(|&value| self.reads[value as usize] != 1) {
            return None;
        }
        let entry = |value: Value| last.entries.get(value.checked_sub(values[0])? as usize);
        let mut entries = Vec::new();
        let mut factor = |&[left, right]: &[Value; 2]| {
            let (factor, entry) = match (entry(left), entry(right)) {
                (None, Some(entry)) => (left, entry),
                (Some(entry), None) => (right, entry),
                _ => return None,
            };
            entries.push(entry.clone());
            Some(factor)
        };
        let gate = gates.iter().map(|pairs| pairs.iter().map(&mut factor).collect());
        let gate = Some(gate.collect::<Option<_>>()?);
        Some(Sums { is_shared: last.is_shared, entries, gate })
    }

    /// The steps without the polynomials that none of them loads, and the outputs.
    fn finish(mut self, outputs: &[Value]) -> (Vec<(Step, Vec<Value>)>, Vec<Value>) {
        let outputs: Vec<Value> = outputs.iter().map(|&value| self.original(value)).collect();
        let mut is_read = vec![false; self.reads.len()];
        outputs.iter().for_each(|&value| is_read[value as usize] = true);
        let mut steps = std::mem::take(&mut self.steps);
        for (step, values) in steps.iter_mut().rev() {
            if let Step::Basis(_, is_stored) = step {
                *is_stored = values.iter().map(|&value| is_read[value as usize]).collect();
                is_stored.truncate(is_stored.iter().rposition(|&is| is).map_or(0, |last| last + 1));
                values.retain(|&value| is_read[value as usize]);
            }
            step.for_each_read(|value| {
                *value = self.original(*value);
                is_read[*value as usize] = true;
            });
        }
        steps.retain(|(_, values)| !values.is_empty());
        (steps, outputs)
    }
}

/// The `rows` of `layer` in blocks of nearly equal height, if they add their terms in one order.
/// With `most_rows` of 3 or more, no block has a single row.
fn blocks(layer: &Layer, rows: &[Row], most_rows: usize) -> Option<Vec<Block>> {
    if rows.len() == 1 {
        return None;
    }
    let count = rows.len().div_ceil(most_rows);
    let block = |index: usize| {
        let [first, end] = [index, index + 1].map(|index| index * rows.len() / count);
        let rows = &rows[first..end];
        let bias = rows.iter().map(|row| row.bias).collect();
        let mut block = Block { inputs: Vec::new(), bias, weights: Vec::new() };
        if let Layer::Dense { inputs, weights, .. } = layer {
            for (column, &input) in inputs.iter().enumerate() {
                let own = (first..end).map(|row| row * inputs.len() + column);
                if own.clone().any(|at| weights[at] != 0.0) {
                    block.inputs.push((input, None));
                    block.weights.extend(own.map(|at| weights[at]));
                }
            }
            return Some(block);
        }
        if !rows.iter().all(|row| row.weights.is_sorted_by(|a, b| a.0 < b.0)) {
            return None;
        }
        block.inputs = rows.iter().flat_map(|row| &row.weights).map(|t| (t.0, None)).collect();
        block.inputs.sort_unstable();
        block.inputs.dedup();
        block.weights = vec![0.0; block.inputs.len() * rows.len()];
        for (at, row) in rows.iter().enumerate() {
            for &(value, weight) in &row.weights {
                let column = block.inputs.partition_point(|input| input.0 < value);
                block.weights[column * rows.len() + at] = weight;
            }
        }
        Some(block)
    };
    (0..count).map(block).collect()
}

impl Block {
    fn cost(&self) -> f64 {
        (self.bias.len() as f64 + COLUMN) * self.inputs.len() as f64
    }
}
