//! Rewriting a network so that each layer is a few operations on rectangular arrays.

use std::collections::BTreeMap;

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{Builder, Layer, Network, Row, Value},
};

/// A product of matrices takes far less time and memory for each weight than gathering does, so it
/// wins even if only one weight in this many is used.
const MAX_DILUTION: usize = 16;

/// The same function. All rows of a sparse, gate or series layer have one length, and the weights of a
/// sparse row are in the order of summing.
pub(super) fn uniform(network: &Network, precision: Precision) -> Network {
    let mut builder = Builder::new(network.frames.clone());
    let mut renamed: Vec<Value> = (0..network.value_count() as Value).collect();
    for (layer, values) in network.numbered_layers() {
        let mut layer = layer.clone();
        layer.for_each_read(|value| *value = renamed[*value as usize]);
        for (rows, part) in parts(layer, precision) {
            for (row, value) in rows.into_iter().zip(builder.push(part)) {
                renamed[values.start as usize + row] = value;
            }
        }
    }
    builder.finish(network.outputs.iter().map(|&value| renamed[value as usize]))
}

/// Layers that replace `layer`, each with the rows of it that it makes.
fn parts(layer: Layer, precision: Precision) -> Vec<(Vec<usize>, Layer)> {
    let all = (0..layer.width()).collect();
    match layer {
        // Floats must keep the order of their sums.
        Layer::Sparse { rows } => match densified(&rows).filter(|_| precision == Precision::F64) {
            Some(dense) => vec![(all, dense)],
            None => {
                let ordered = rows.iter().map(|row| Row { weights: row.smallest_first(), ..*row });
                by_length(ordered, |row| row.weights.len(), |rows| Layer::Sparse { rows })
            }
        },
        Layer::Gate { rows } => by_length(rows, Vec::len, |rows| Layer::Gate { rows }),
        Layer::Series { inputs, mut coefficients, wiring } => {
            let length = coefficients.iter().map(Vec::len).max().unwrap_or(1);
            coefficients.iter_mut().for_each(|series| series.resize(length, 0.0));
            vec![(all, Layer::Series { inputs, coefficients, wiring })]
        }
        other => vec![(all, other)],
    }
}

fn by_length<R>(
    rows: impl IntoIterator<Item = R>,
    length: impl Fn(&R) -> usize,
    layer: impl Fn(Vec<R>) -> Layer,
) -> Vec<(Vec<usize>, Layer)> {
    let mut groups: BTreeMap<usize, (Vec<usize>, Vec<R>)> = BTreeMap::new();
    for (index, row) in rows.into_iter().enumerate() {
        let group = groups.entry(length(&row)).or_default();
        group.0.push(index);
        group.1.push(row);
    }
    groups.into_values().map(|(indices, rows)| (indices, layer(rows))).collect()
}

fn densified(rows: &[Row]) -> Option<Layer> {
    let mut inputs: Vec<Value> = rows.iter().flat_map(|row| &row.weights).map(|t| t.0).collect();
    let used = inputs.len();
    inputs.sort_unstable();
    inputs.dedup();
    // Without values that are read again and again, gathering costs nothing extra.
    if used < 2 * inputs.len().max(1) || rows.len() * inputs.len() > MAX_DILUTION * used {
        return None;
    }
    let mut weights = vec![0.0; rows.len() * inputs.len()];
    for (row, dense) in rows.iter().zip(weights.chunks_mut(inputs.len())) {
        for &(input, weight) in &row.weights {
            dense[inputs.partition_point(|&other| other < input)] += weight;
        }
    }
    Some(Layer::Dense { inputs, weights, bias: rows.iter().map(|row| row.bias).collect() })
}

/// The entries of rows of one length, with the first of every row first.
pub(super) fn by_column<'a, R, T: 'a>(
    rows: &'a [R],
    entries: impl Fn(&'a R) -> &'a [T] + Copy + 'a,
) -> impl Iterator<Item = &'a T> + Clone + 'a {
    let length = rows.first().map_or(0, |row| entries(row).len());
    (0..length).flat_map(move |column| rows.iter().map(move |row| &entries(row)[column]))
}
