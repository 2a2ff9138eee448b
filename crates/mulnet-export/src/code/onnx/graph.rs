//! Assembling ONNX nodes and constants.

use mulnet_runtime::accuracy::precision::Precision;

use super::messages::{Attribute, DOUBLE, FLOAT, INT, INT64, NodeProto, TensorProto};

/// The result of a node, a constant, or the input.
#[derive(Clone, Copy)]
pub(super) struct Array(usize);

impl Array {
    pub const INPUT: Self = Self(0);

    pub fn name(self) -> String {
        if self.0 == 0 { "points".into() } else { format!("v{}", self.0) }
    }
}

pub(super) struct Nodes {
    pub precision: Precision,
    pub nodes: Vec<NodeProto>,
    pub constants: Vec<TensorProto>,
    /// The index 0, computed from the input so that no optimiser knows it.
    unknown_zero: Option<Array>,
}

impl Nodes {
    pub fn new(precision: Precision) -> Self {
        Self { precision, nodes: Vec::new(), constants: Vec::new(), unknown_zero: None }
    }

    pub fn real_type(&self) -> i32 {
        if self.precision == Precision::F32 { FLOAT } else { DOUBLE }
    }

    fn next(&self) -> Array {
        Array(1 + self.nodes.len() + self.constants.len())
    }

    pub fn node(&mut self, operator: &str, inputs: &[Array]) -> Array {
        self.node_with(operator, inputs, &[])
    }

    pub fn node_with(
        &mut self,
        operator: &str,
        inputs: &[Array],
        attributes: &[(&str, i64)],
    ) -> Array {
        let result = self.next();
        let attribute = |&(name, i): &(&str, i64)| Attribute { name: name.into(), i, kind: INT };
        self.nodes.push(NodeProto {
            input: inputs.iter().map(|input| input.name()).collect(),
            output: result.name(),
            op_type: operator.into(),
            attribute: attributes.iter().map(attribute).collect(),
        });
        result
    }

    fn constant(&mut self, shape: &[usize], data_type: i32, raw_data: Vec<u8>) -> Array {
        let (result, dims) = (self.next(), shape.iter().map(|&length| length as i64).collect());
        self.constants.push(TensorProto { dims, data_type, name: result.name(), raw_data });
        result
    }

    pub fn reals(&mut self, shape: &[usize], numbers: impl IntoIterator<Item = f64>) -> Array {
        let mut numbers = numbers.into_iter().peekable();
        let is_one_double = self.precision == Precision::F64 && shape.iter().all(|&n| n == 1);
        if let Some(x) = numbers.next_if(|&x| is_one_double && x != 0.0 && x != 1.0) {
            return self.hidden(shape, x);
        }
        let bytes = match self.precision {
            Precision::F32 => numbers.flat_map(|x| (x as f32).to_le_bytes()).collect(),
            _ => numbers.flat_map(f64::to_le_bytes).collect(),
        };
        self.constant(shape, self.real_type(), bytes)
    }

    /// One double that is not known until the graph runs. ONNX Runtime's optimiser rounds a constant
    /// of one element to a float. It then drops a sum with what has become 0 or a product with what
    /// has become 1, and may fuse any other factor into a product of matrices.
    fn hidden(&mut self, shape: &[usize], x: f64) -> Array {
        let index = self.unknown_zero.unwrap_or_else(|| {
            let (size, zero) = (self.node("Size", &[Array::INPUT]), self.indices(&[], [0]));
            let never = self.node("Less", &[size, zero]);
            self.cast(never, INT64)
        });
        self.unknown_zero = Some(index);
        let table = self.constant(&[&[1], shape].concat(), DOUBLE, x.to_le_bytes().into());
        self.node("Gather", &[table, index])
    }

    pub fn real(&mut self, x: f64) -> Array {
        self.reals(&[], [x])
    }

    pub fn indices(&mut self, shape: &[usize], indices: impl IntoIterator<Item = usize>) -> Array {
        let bytes = indices.into_iter().flat_map(|index| (index as i64).to_le_bytes());
        self.constant(shape, INT64, bytes.collect())
    }

    /// The entries of `array` at constant `indices` along `axis`, which `shape` replaces.
    pub fn pick(
        &mut self,
        array: Array,
        axis: i64,
        shape: &[usize],
        indices: impl IntoIterator<Item = usize>,
    ) -> Array {
        let indices = self.indices(shape, indices);
        self.node_with("Gather", &[array, indices], &[("axis", axis)])
    }

    /// The sum along the first axis.
    pub fn sum(&mut self, array: Array) -> Array {
        let axes = self.indices(&[1], [0]);
        self.node_with("ReduceSum", &[array, axes], &[("keepdims", 0)])
    }

    pub fn stack(&mut self, arrays: &[Array]) -> Array {
        match arrays {
            [only] => *only,
            _ => self.node_with("Concat", arrays, &[("axis", 0)]),
        }
    }

    pub fn cast(&mut self, array: Array, to: i32) -> Array {
        self.node_with("Cast", &[array], &[("to", to.into())])
    }
}
