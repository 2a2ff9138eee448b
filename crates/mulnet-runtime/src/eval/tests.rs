//! One suite for every instruction set that the machine has.

use super::*;
use crate::{
    base::random::Random,
    geometry::partition::{Cut, Partition},
    network::{Activation, Builder, Layer, Pieces, Row, Value, Wiring},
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
fn random_layers(random: &mut Random, dimension: usize) -> Network {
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
    for function in [Relu, Sigmoid, Tanh, Step, Cos, Sin, Exp, Sqrt] {
        outputs.extend(builder.push(Layer::Activation { inputs: mixed.clone(), function }));
    }
    let positive =
        builder.push(Layer::Sparse { rows: vec![Row { weights: vec![(0, 1.0)], bias: 2.0 }] });
    for function in [Log, Reciprocal] {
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
            0 | 1 => random_layers(random, dimension),
            kind => {
                let cells = 1 + random.below([16, 16, 300][kind as usize - 2]);
                random_pieces(random, dimension, cells)
            }
        };
        network.validate().unwrap();
        for isa in Isa::available() {
            let spans = &SPANS[..dimension];
            check(&Evaluator::with_isa(Arc::new(network.clone()), spans, isa), spans, random);
        }
    }
}

#[test]
fn values_match_the_plain_evaluator_also_at_borders() {
    for_every_case(|evaluator, spans, random| {
        let mut points = points(random, spans, 150);
        for cell in evaluator.network.pieces().iter().flat_map(|pieces| pieces.partition.cells()) {
            points
                .extend(cell.iter().map(|span| span.low).chain(cell.iter().map(|span| span.high)));
        }
        let values = evaluator.values(&points, 1);
        let plain =
            points.chunks(spans.len()).flat_map(|p| scalar::evaluate(&evaluator.network, p));
        for (value, plain) in values.iter().zip(plain) {
            assert!((value - plain).abs() < 1e-12 * plain.abs().max(1.0), "{:?}", evaluator.isa);
        }
    });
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
            let derivative = Arc::new(network.derivative());
            derivative.validate().unwrap();
            let point = points(random, spans, 1);
            let slopes =
                Evaluator::with_isa(derivative.clone(), spans, evaluator.isa).values(&point, 1);
            for (index, slope) in slopes.iter().enumerate() {
                let (output, axis) = (index / spans.len(), index % spans.len());
                let shifted = |sign: f64| {
                    let mut point = point.clone();
                    point[axis] += sign * 1e-8 * spans[axis].width();
                    (point[axis], scalar::evaluate(&network, &point)[output])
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
        let evaluator = Evaluator::with_isa(Arc::new(builder.finish(outputs)), &SPANS[..1], isa);
        let extremum = |k: f64| SPANS[0].point((std::f64::consts::PI * (k / 2e4 - 0.5)).sin());
        let x: Vec<f64> = (0..=20_000).map(f64::from).map(extremum).collect();
        for (x, value) in x.iter().zip(evaluator.values(&x, 1)) {
            assert!((value - (degree as f64 * x.acos()).cos()).abs() < 1e-10, "T_{degree}({x})");
        }
    }
}
