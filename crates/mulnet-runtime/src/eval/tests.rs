//! One suite for every instruction set that the machine has.

use super::*;
use crate::{
    accuracy::precision::Precision,
    base::random::Random,
    geometry::{
        partition::{Cut, Partition},
        region::contains,
    },
    network::{Activation, Builder, Doubles, Layer, Pieces, Row, Tape, Value, Wiring},
};

const SPANS: [Span; 3] =
    [Span { low: -1.0, high: 1.0 }, Span { low: 0.1, high: 0.7 }, Span { low: 300.0, high: 450.0 }];

fn numbers(random: &mut Random, count: usize) -> Vec<f64> {
    (0..count).map(|_| random.between(-0.5, 0.5)).collect()
}

fn points(random: &mut Random, spans: &[Span], count: usize) -> Vec<f64> {
    let axes = spans.iter().cycle().take(count * spans.len());
    axes.map(|span| random.between(span.low, span.high)).collect()
}

/// Cuts a box into `cells` cells, by halving or anywhere.
fn random_cuts(random: &mut Random, region: &[Span], cells: usize, even: bool) -> Vec<Option<Cut>> {
    if cells == 1 {
        return vec![None];
    }
    let axis = random.below(region.len());
    let span = region[axis];
    let at = if even { span.middle(SPANS[axis]) } else { span.point(random.between(-0.9, 0.9)) };
    let (cut, below) = (Cut { axis, at }, 1 + random.below(cells - 1));
    let [low, high] = cut.sides(region);
    let low = random_cuts(random, &low, below, even);
    [vec![Some(cut)], low, random_cuts(random, &high, cells - below, even)].concat()
}

fn random_pieces(random: &mut Random, dimension: usize, cells: usize) -> Network {
    let (bounds, even) = (SPANS[..dimension].to_vec(), random.below(2) == 0);
    let partition = Partition { cuts: random_cuts(random, &bounds, cells, even), bounds };
    let (degree, outputs) = (random.below(19) as u8, 1 + random.below(2));
    let top = |axis| if axis < dimension { degree } else { 0 };
    let powers: Vec<[u8; 3]> = (0..=top(0))
        .flat_map(|i| (0..=top(1)).flat_map(move |j| (0..=top(2)).map(move |k| [i, j, k])))
        .filter(|&[i, j, k]| i + 2 * j + 3 * k <= degree)
        .collect();
    let coefficients = numbers(random, cells * outputs * powers.len());
    let inputs = (0..dimension as Value).collect();
    let mut builder = Builder::new(vec![Frame::IDENTITY; dimension]);
    let made =
        builder.push(Layer::Pieces(Pieces { inputs, outputs, partition, powers, coefficients }));
    builder.finish(made)
}

/// A network with every other kind of layer, whose values stay near [-1, 1].
fn random_layers(random: &mut Random, dimension: usize, has_exp_and_log: bool) -> Network {
    use Activation::*;
    let mut builder = Builder::new(SPANS[..dimension].iter().map(|span| span.frame()).collect());
    let wiring = Wiring::Tree;
    let basis = builder.push(Layer::Basis { input: 0, degree: 1 + random.below(12), wiring });
    let inputs: Vec<Value> = (0..dimension as Value).collect();
    let series = |_| {
        let count = 1 + random.below(40);
        numbers(random, count).iter().map(|c| c / count as f64).collect()
    };
    let coefficients = inputs.iter().map(series).collect();
    let known = builder.push(Layer::Series { inputs, coefficients, wiring }).end;
    let rows = 1 + random.below(8);
    let weights = numbers(random, rows * known as usize);
    let dense = Layer::Dense { inputs: (0..known).collect(), weights, bias: numbers(random, rows) };
    let mixed: Vec<Value> = builder.push(dense).collect();
    let mut outputs = vec![basis.end - 1];
    let is_wanted = |function: &Activation| has_exp_and_log || !matches!(function, Exp | Log);
    for function in [Relu, Sigmoid, Tanh, Step, Cos, Sin, Exp, Sqrt].into_iter().filter(is_wanted) {
        outputs.extend(builder.push(Layer::Activation { inputs: mixed.clone(), function }));
    }
    let positive =
        builder.push(Layer::Sparse { rows: vec![Row { weights: vec![(0, 1.0)], bias: 2.0 }] });
    for function in [Log, Reciprocal].into_iter().filter(is_wanted) {
        outputs.extend(builder.push(Layer::Activation { inputs: vec![positive.start], function }));
    }
    let mut pair = || [0; 2].map(|_| outputs[random.below(outputs.len())]);
    let gates = builder
        .push(Layer::Gate { rows: (0..4).map(|n| (0..n).map(|_| pair()).collect()).collect() });
    let all = outputs.iter().copied().chain(gates.clone());
    let rows =
        vec![Row { weights: all.map(|value| (value, random.uniform())).collect(), bias: 0.5 }];
    let sum = builder.push(Layer::Sparse { rows });
    builder.finish([sum.start, gates.end - 1, 0])
}

/// Calls `check` on seeded networks of every kind, on every instruction set.
fn for_every_case(check: impl Fn(&Evaluator, &[Span], &mut Random)) {
    for seed in 0..60 {
        let random = &mut Random::new(seed, 0);
        let dimension = 1 + seed as usize % 3;
        let network = match seed / 3 % 5 {
            kind @ (0 | 1) => random_layers(random, dimension, kind == 0),
            kind => {
                let cells = 1 + random.below([16, 16, 300][kind as usize - 2]);
                random_pieces(random, dimension, cells)
            }
        };
        network.validate().unwrap();
        for isa in Isa::available() {
            let spans = &SPANS[..dimension];
            check(
                &Evaluator::with_isa(Valid::new(network.clone()).unwrap(), spans, isa),
                spans,
                random,
            );
        }
    }
}

fn on_tape(tape: &Tape, point: &[f64], is_fused: bool) -> Vec<f64> {
    let values = tape.run(&mut Doubles { is_fused }, point.to_vec(), |_, tree, x| tree.cell_of(x));
    tape.outputs.iter().map(|&output| values[output]).collect()
}

/// The polynomials term by term, with neither the tree nor the table that all others share.
fn by_definition(pieces: &Pieces, point: &[f64]) -> Vec<f64> {
    let cells = pieces.partition.cells();
    let cell = cells.iter().position(|cell| contains(cell, point)).unwrap();
    let term = |powers: &[u8; 3]| -> f64 {
        let axes = cells[cell].iter().zip(point).zip(powers);
        axes.map(|((span, &x), &power)| span.frame().apply(x).powi(power.into())).product()
    };
    let polynomials = pieces.coefficients.chunks(pieces.powers.len());
    (polynomials.skip(cell * pieces.outputs).take(pieces.outputs))
        .map(|polynomial| polynomial.iter().zip(&pieces.powers).map(|(c, p)| c * term(p)).sum())
        .collect()
}

#[test]
fn the_kernels_follow_their_tape_bit_for_bit_and_the_other_forms_closely() {
    for_every_case(|evaluator, spans, random| {
        let (network, isa) = (evaluator.network(), evaluator.isa);
        let mut points = points(random, spans, 150);
        for cell in network.pieces().iter().flat_map(|pieces| pieces.partition.cells()) {
            points
                .extend(cell.iter().map(|span| span.low).chain(cell.iter().map(|span| span.high)));
        }
        let is_exp =
            |layer: &Layer| matches!(layer, Layer::Activation { function: Activation::Exp, .. });
        let (own, exported) = (Tape::of_kernels(network), Tape::of_export(network, Precision::F64));
        let values = evaluator.values(&points, 1);
        for (point, values) in points.chunks(spans.len()).zip(values.chunks(network.outputs.len()))
        {
            let followed = on_tape(&own, point, isa.name() != "portable");
            assert!(network.layers.iter().any(is_exp) || values == followed, "{isa:?}");
            let defined = network.pieces().map(|pieces| by_definition(pieces, point));
            for form in [followed, on_tape(&exported, point, false)].into_iter().chain(defined) {
                for (value, other) in values.iter().zip(form) {
                    assert!((value - other).abs() < 1e-12 * other.abs().max(1.0), "{isa:?}");
                }
            }
        }
    });
}

/// Affine rows of `inputs`, each of which stops early or has gaps if it `is_ragged`.
fn random_affine(random: &mut Random, inputs: &[Value], rows: usize, is_ragged: bool) -> Layer {
    let mut row = |_| {
        let length = if is_ragged { random.below(inputs.len() + 1) } else { inputs.len() };
        let mut weights = numbers(random, length);
        weights.iter_mut().filter(|_| is_ragged && random.below(5) == 0).for_each(|w| *w = 0.0);
        weights.resize(inputs.len(), 0.0);
        weights
    };
    let weights = (0..rows).flat_map(&mut row).collect();
    let dense = Layer::Dense { inputs: inputs.to_vec(), weights, bias: numbers(random, rows) };
    let mut rows: Vec<Row> = (0..rows).filter_map(|row| dense.affine_row(row)).collect();
    rows.iter_mut().for_each(|row| row.weights.retain(|term| term.1 != 0.0));
    match random.below(8) {
        0 => rows.iter_mut().for_each(|row| row.weights.reverse()),
        1..4 => {}
        _ => return dense,
    }
    Layer::Sparse { rows }
}

/// Cores in both layouts of a tensor train, and then a sum over all bases as in a sparse polynomial.
fn random_train(random: &mut Random, spans: &[Span]) -> Network {
    let (mut builder, mut state, mut bases) = (Builder::on(spans), vec![0], Vec::new());
    for input in 0..spans.len() as Value {
        let most = [5, 5, 20][random.below(3)];
        let (degree, columns) = (1 + random.below(most), 1 + random.below(most.min(13)));
        let basis: Vec<Value> =
            builder.push(Layer::Basis { input, degree, wiring: Wiring::Tree }).collect();
        let is_ragged = random.below(2) == 0;
        let last = match random.below(4) {
            0 => random_affine(random, &basis, columns, is_ragged),
            1 => {
                let pairs = state.iter().flat_map(|&s| basis.iter().map(move |&t| vec![[s, t]]));
                let products = builder.push(Layer::Gate { rows: pairs.collect() });
                state.extend(products);
                random_affine(random, &state, columns, is_ragged)
            }
            kind => {
                let inputs = if kind == 2 && input % 2 == 1 { &state } else { &basis };
                let mut entries =
                    builder.push(random_affine(random, inputs, state.len() * columns, is_ragged));
                let mut pair = |&s: &Value| {
                    let entry = entries.next().unwrap();
                    if entry % 3 == 0 { [entry, s] } else { [s, entry] }
                };
                let rows = (0..columns).map(|_| state.iter().map(&mut pair).collect()).collect();
                Layer::Gate { rows }
            }
        };
        state = builder.push(last).collect();
        bases.extend(basis);
    }
    let sum = builder.push(random_affine(random, &bases, 1, true)).start;
    let product = builder.push(Layer::Gate { rows: vec![vec![[sum, state[0]]]] }).start;
    let sum = builder.push(random_affine(random, &bases, 1, false)).start;
    builder.finish(state.into_iter().chain([product, sum, bases[0]]))
}

#[test]
fn every_fused_kernel_follows_the_tape_bit_for_bit() {
    use std::collections::BTreeSet;

    use super::plan::Compiled;
    for isa in Isa::available() {
        let (mut sums, mut blocks) = (BTreeSet::new(), BTreeSet::new());
        for seed in 0..150 {
            let random = &mut Random::new(seed, 0);
            let spans: Vec<Span> = SPANS.into_iter().cycle().take(1 + seed as usize % 11).collect();
            let network = random_train(random, &spans);
            let network = if seed % 7 == 0 { network.derivative(1).unwrap() } else { network };
            let (tape, width) = (Tape::of_kernels(&network), network.outputs.len());
            let evaluator = Evaluator::with_isa(Valid::new(network).unwrap(), &spans, isa);
            let count = 3 + random.below(140);
            let mut points = points(random, &spans, count);
            let (stray, axis) = (random.below(count), random.below(spans.len()));
            points[stray * spans.len() + axis] = spans[axis].high.next_up();
            let mut values = vec![0.0; count * width];
            assert_eq!(evaluator.run(Points::Rows(&points), &mut values, Outside::Clamp, 1), 1);
            points[stray * spans.len() + axis] = spans[axis].high;
            for (point, values) in points.chunks(spans.len()).zip(values.chunks(width)) {
                assert!(
                    values == on_tape(&tape, point, isa.name() != "portable"),
                    "{isa:?} {seed}"
                );
                assert!(values == evaluator.values(point, 1), "{isa:?} {seed}");
            }
            for stage in &evaluator.tile_plan().stages {
                match &stage.layer {
                    Compiled::Sums(table) => sums.insert(table.kind()),
                    Compiled::Block(block) => {
                        let has_products = block.inputs.iter().any(|input| input.1.is_some());
                        blocks.insert((block.bias.len(), has_products))
                    }
                    _ => false,
                };
            }
        }
        for has_gate in [false, true] {
            let shared = (2..=5).flat_map(|degree| [(degree, false), (degree, true)]);
            for shared in shared.chain([(6, true)]).map(Some).chain([None]) {
                assert!(sums.contains(&(has_gate, true, shared)), "{has_gate} {shared:?}");
            }
            assert!(sums.contains(&(has_gate, false, Some((1, false)))));
            assert!(sums.contains(&(has_gate, false, None)));
        }
        for rows in 2..=kernels::block_rows(isa.lanes()) {
            assert!(blocks.contains(&(rows, false)) && blocks.contains(&(rows, true)), "{rows}");
        }
    }
}

#[test]
fn a_network_that_would_lead_the_kernels_astray_is_not_valid() {
    let sound = random_layers(&mut Random::new(0, 0), 2, true);
    let damages: [fn(&mut Network); 3] = [
        |network| network.outputs[0] = network.value_count() as Value,
        |network| network.layers[0].for_each_read(|value| *value = 2),
        |network| {
            network.layers.push(Layer::Dense { inputs: vec![0], weights: vec![], bias: vec![1.0] })
        },
    ];
    for damage in damages {
        let mut network = sound.clone();
        damage(&mut network);
        assert!(Valid::new(network).is_err());
    }
}

#[test]
fn a_value_depends_on_neither_place_nor_layout_nor_threads() {
    for_every_case(|evaluator, spans, random| {
        let (dimension, outputs) = (spans.len(), evaluator.network.outputs.len());
        let points = points(random, spans, 2 * evaluator.points_per_job + 77);
        let values = evaluator.values(&points, 1);
        assert!(values == evaluator.values(&points, 3));
        assert!(values[5 * outputs..] == evaluator.values(&points[5 * dimension..], 1));

        let column = |axis| points.iter().copied().skip(axis).step_by(dimension).collect();
        let columns: Vec<Vec<f64>> = (0..dimension).map(column).collect();
        let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
        let mut by_column = vec![0.0; values.len()];
        evaluator.run(Points::Columns(&columns), &mut by_column, Outside::Nan, 2);
        assert!(values == by_column);

        for (point, values) in points.chunks(dimension).zip(values.chunks(outputs)).take(200) {
            assert_eq!(evaluator.values(point, 1), values);
            assert!(outputs > 1 || evaluator.value(point) == values[0]);
        }
    });
}

#[test]
fn points_outside_give_nan_or_the_nearest_value() {
    for_every_case(|evaluator, spans, random| {
        let (dimension, outputs) = (spans.len(), evaluator.network.outputs.len());
        let mut nearest = points(random, spans, 100);
        let mut strays = nearest.clone();
        (strays[0], nearest[0]) = (f64::INFINITY, 1.0);
        (strays[99 * dimension], nearest[99 * dimension]) = ((-1f64).next_down(), -1.0);
        strays[70 * dimension] = f64::NAN;
        let expected = evaluator.values(&nearest, 1);
        for (outside, undefined) in [(Outside::Nan, &[0, 70, 99][..]), (Outside::Clamp, &[70])] {
            let mut values = vec![0.0; expected.len()];
            assert_eq!(evaluator.run(Points::Rows(&strays), &mut values, outside, 1), 3);
            for (index, (value, expected)) in values.iter().zip(&expected).enumerate() {
                let is_undefined = undefined.contains(&(index / outputs));
                assert!(if is_undefined { value.is_nan() } else { value == expected });
            }
        }
    });
}

#[test]
fn first_and_second_derivatives_match_finite_differences() {
    for_every_case(|evaluator, spans, random| {
        let mut network = evaluator.network.clone();
        for _order in 0..2 {
            let derivative = Valid::new(network.derivative(1).unwrap()).unwrap();
            derivative.validate().unwrap();
            let point = points(random, spans, 1);
            let slopes =
                Evaluator::with_isa(derivative.clone(), spans, evaluator.isa).values(&point, 1);
            for (index, slope) in slopes.iter().enumerate() {
                let (output, axis) = (index / spans.len(), index % spans.len());
                let shifted = |sign: f64| {
                    let mut point = point.clone();
                    point[axis] += sign * 1e-8 * spans[axis].width();
                    (
                        point[axis],
                        on_tape(&Tape::of_export(&network, Precision::F64), &point, false)[output],
                    )
                };
                let (above, below) = (shifted(1.0), shifted(-1.0));
                let estimate = (above.1 - below.1) / (above.0 - below.0);
                let size = slope.abs() + (1.0 + above.1.abs()) / spans[axis].width();
                assert!((slope - estimate).abs() < 1e-5 * size, "{slope} against {estimate}");
            }
            network = derivative;
        }
    });
}

#[test]
fn values_with_their_gradient_are_those_of_the_two_alone() {
    for_every_case(|evaluator, spans, random| {
        let (network, points) = (evaluator.network(), points(random, spans, 70));
        let results = |network: Network| {
            Evaluator::with_isa(Valid::new(network).unwrap(), spans, evaluator.isa)
                .values(&points, 1)
        };
        let (values, outputs) = (evaluator.values(&points, 1), network.outputs.len());
        let slopes = results(network.derivative(1).unwrap());
        let pairs = values.chunks(outputs).zip(slopes.chunks(outputs * spans.len()));
        let expected: Vec<f64> = pairs.flat_map(|pair| [pair.0, pair.1].concat()).collect();
        assert!(results(network.with_gradient().unwrap()) == expected);
        if network.pieces().is_some() {
            let is_pieces = |layer: &Layer| matches!(layer, Layer::Pieces(_));
            assert!(network.with_gradient().unwrap().layers.iter().all(is_pieces));
        }
    });
}

/// Pieces with all terms up to a high degree, whose inputs and outputs are in reverse order.
fn dense_pieces(random: &mut Random, dimension: usize) -> (Network, Vec<Span>) {
    let (cells, degree) = (1 + random.below(40), 7 + random.below(9) as u8);
    let mut network = random_pieces(random, dimension, cells);
    let [Layer::Pieces(pieces)] = &mut network.layers[..] else { unreachable!() };
    let top = |axis| if axis < dimension { degree } else { 0 };
    pieces.powers = (0..=top(0))
        .flat_map(|i| (0..=top(1)).flat_map(move |j| (0..=top(2)).map(move |k| [i, j, k])))
        .filter(|term| term.iter().sum::<u8>() <= degree)
        .collect();
    pieces.coefficients = numbers(random, cells * pieces.outputs * pieces.powers.len());
    pieces.inputs.reverse();
    network.outputs.reverse();
    (network, SPANS[..dimension].iter().rev().copied().collect())
}

#[test]
fn sorted_batches_and_slopes_agree_with_single_points_and_the_tape() {
    let mut sorted = 0;
    for (seed, isa) in (0..18).flat_map(|n| Isa::available().into_iter().map(move |i| (n, i))) {
        let (random, dimension) = (&mut Random::new(seed, 0), 1 + seed as usize % 3);
        let (network, spans) = dense_pieces(random, dimension);
        let plain = Evaluator::with_isa(Valid::new(network.clone()).unwrap(), &spans, isa);
        assert_eq!(plain.bytes(), Layout::of(network.pieces().unwrap()).bytes());
        let least = plain.direct().unwrap().sorted_from().filter(|&least| least < 20_000);
        sorted += usize::from(least.is_some());
        let count = least.unwrap_or(0) + 333;
        let mut rows = points(random, &spans, count);
        (rows[7], rows[count / 2], rows[count * dimension - 1]) = (f64::NAN, 1e9, -1e9);
        let columns: Vec<Vec<f64>> = (0..dimension)
            .map(|axis| rows.iter().copied().skip(axis).step_by(dimension).collect())
            .collect();
        let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
        let forms = [
            (plain.with_slopes(false).unwrap(), network.derivative(1).unwrap()),
            (plain.with_slopes(true).unwrap(), network.with_gradient().unwrap()),
            (plain, network),
        ];
        for ((evaluator, network), outside) in
            forms.iter().zip([Outside::Clamp, Outside::Nan].into_iter().cycle())
        {
            let (tape, width) = (Tape::of_kernels(network), network.outputs.len());
            let bits = |points: Points, count: usize| {
                let mut values = vec![0.0; count * width];
                let strays = evaluator.run(points, &mut values, outside, 1);
                (values.into_iter().map(f64::to_bits).collect::<Vec<_>>(), strays)
            };
            let (all, strays) = bits(Points::Rows(&rows), count);
            assert!(strays == 3 && bits(Points::Columns(&columns), count).0 == all);
            for (index, (point, own)) in rows.chunks(dimension).zip(all.chunks(width)).enumerate() {
                assert_eq!(bits(Points::Rows(point), 1).0, own, "{isa:?} {seed}");
                if index < 60 && contains(&spans, point) {
                    for (&found, expected) in own.iter().zip(on_tape(&tape, point, true)) {
                        let error = (f64::from_bits(found) - expected).abs();
                        assert!(error < 1e-9 * expected.abs().max(1.0), "{isa:?} {seed}");
                    }
                }
            }
        }
    }
    assert!(sorted >= 6, "only {sorted} batches were sorted");
}

#[test]
fn a_hessian_of_a_billion_entries_is_refused() {
    let network = Builder::new(vec![Frame::IDENTITY; 32_000]).finish([0]);
    assert_eq!(network.derivative(1).unwrap().outputs.len(), 32_000);
    assert!(network.derivative(2).unwrap_err().to_string().contains("Hessian would take more"));
}

#[test]
fn a_lone_series_of_any_length_follows_the_tape() {
    for (terms, isa) in (1..=25).flat_map(|n| Isa::available().into_iter().map(move |i| (n, i))) {
        let (random, mut builder) = (&mut Random::new(terms as u64, 0), Builder::on(&SPANS[2..]));
        let coefficients = vec![numbers(random, terms), numbers(random, terms.div_ceil(3))];
        let made =
            builder.push(Layer::Series { inputs: vec![0; 2], coefficients, wiring: Wiring::Tree });
        let network = builder.finish(made);
        let (tape, x) = (Tape::of_kernels(&network), points(random, &SPANS[2..], 70));
        let values =
            Evaluator::with_isa(Valid::new(network).unwrap(), &SPANS[2..], isa).values(&x, 1);
        for (x, values) in x.chunks(1).zip(values.chunks(2)) {
            assert_eq!(values, on_tape(&tape, x, isa.name() != "portable"), "{isa:?} {terms}");
        }
    }
}

#[test]
fn long_series_stay_accurate() {
    for (degree, isa) in [999, 1000, 1004]
        .into_iter()
        .flat_map(|n| Isa::available().into_iter().map(move |i| (n, i)))
    {
        let mut coefficients = vec![0.0; degree + 1];
        coefficients[degree] = 1.0;
        let mut builder = Builder::new(vec![Frame::IDENTITY]);
        let series = Layer::Series {
            inputs: vec![0],
            coefficients: vec![coefficients],
            wiring: Wiring::Tree,
        };
        let outputs = builder.push(series);
        let evaluator =
            Evaluator::with_isa(Valid::new(builder.finish(outputs)).unwrap(), &SPANS[..1], isa);
        let extremum = |k: f64| SPANS[0].point((std::f64::consts::PI * (k / 2e4 - 0.5)).sin());
        let x: Vec<f64> = (0..=20_000).map(f64::from).map(extremum).collect();
        for (x, value) in x.iter().zip(evaluator.values(&x, 1)) {
            assert!((value - (degree as f64 * x.acos()).cos()).abs() < 1e-10, "T_{degree}({x})");
        }
    }
}
