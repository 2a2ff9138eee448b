use mulnet_runtime::{
    base::{random::Random, samples::Samples},
    eval::{Evaluator, Isa, lines::Line},
    geometry::region::{Frame, Span},
};
use serde::Deserialize;

use super::{LayerKind, Nonlinearity, adam::Adam, passes::Passes, stack::Stack};

/// Every kind with every activation, at widths that end each of the kernels' block sizes.
fn cases() -> Vec<(Stack, Vec<f64>, Samples)> {
    use Nonlinearity::{None, Relu, Sigmoid, Tanh};
    let (mut random, mut cases) = (Random::new(5, 0), Vec::new());
    for kind in [LayerKind::Product, LayerKind::SingleGate, LayerKind::Mlp] {
        for activation in [None, Relu, Sigmoid, Tanh] {
            for [inputs, outputs, blocks, width, points] in
                [[1, 1, 3, 2, 5], [3, 2, 2, 8, 83], [2, 7, 1, 5, 64], [2, 1, 0, 3, 17]]
            {
                let stack = Stack { inputs, outputs, blocks, width, kind, activation };
                let mut draw = |count| (0..count).map(|_| random.between(-0.7, 0.7)).collect();
                let (points, values) = (draw(points * inputs), draw(points * outputs));
                let samples = Samples { inputs, outputs, points, values };
                cases.push((stack, draw(stack.parameter_count()), samples));
            }
        }
    }
    cases
}

/// The errors point by point, from the finished network and so not from the passes.
fn errors(stack: &Stack, parameters: &[f64], samples: &Samples) -> Vec<f64> {
    let network = stack.to_network(parameters, vec![Frame::IDENTITY; stack.inputs]);
    let spans = vec![Span { low: -1.0, high: 1.0 }; stack.inputs];
    let found = Evaluator::new(network, &spans).values(&samples.points, 1);
    found.iter().zip(&samples.values).map(|(found, truth)| found - truth).collect()
}

#[test]
fn gradients_and_jacobians_agree_with_finite_differences() {
    const STEP: f64 = 1e-6;
    for (stack, parameters, samples) in cases() {
        let (count, residuals) = (samples.len(), samples.values.len());
        let shifted = |index: usize| {
            [STEP, -STEP].map(|step| {
                let mut moved = parameters.clone();
                moved[index] += step;
                errors(&stack, &moved, &samples)
            })
        };
        let differences: Vec<_> = (0..parameters.len()).map(shifted).collect();
        let mse = |errors: &[f64]| errors.iter().map(|e| e * e).sum::<f64>() / residuals as f64;
        for isa in Isa::available() {
            let (mut passes, mut gradient) = (Passes::new(&stack, isa), parameters.clone());
            passes.gradient(&parameters, &samples, &Vec::from_iter(0..count), &mut gradient);
            // Leaving out a row checks blocks that start in the middle of a tile.
            let jacobian = passes.jacobian(&parameters, &samples, 1..residuals);
            for (index, [up, down]) in differences.iter().enumerate() {
                let slope = (mse(up) - mse(down)) / (2.0 * STEP);
                assert!((gradient[index] - slope).abs() < 1e-8, "{stack:?} {isa:?} {index}");
                for row in 1..residuals {
                    let at = row % count * stack.outputs + row / count;
                    let slope = (up[at] - down[at]) / (2.0 * STEP);
                    assert!((jacobian[(row - 1, index)] - slope).abs() < 1e-8, "{stack:?} {isa:?}");
                }
            }
        }
    }
}

#[test]
fn the_finished_network_is_the_one_that_was_trained() {
    for (stack, parameters, samples) in cases() {
        let (expected, mut seen) = (errors(&stack, &parameters, &samples), 0);
        Passes::new(&stack, Isa::chosen()).errors(&parameters, &samples, |output, first, found| {
            for (point, found) in (first..).zip(found) {
                assert!((found - expected[point * stack.outputs + output]).abs() < 1e-14);
                seen += 1;
            }
        });
        assert_eq!(seen, expected.len());
    }
}

#[test]
fn the_vectorised_sigmoid_is_accurate_everywhere() {
    let far = [f64::NEG_INFINITY, -1e300, 1e300, f64::INFINITY];
    for x in (-6000..=6000).map(|k| f64::from(k) / 97.0).chain(far) {
        let mut line = [Line([x; 64])];
        super::passes::activate(Nonlinearity::Sigmoid, &mut line);
        assert!((line[0].0[0] - 1.0 / (1.0 + (-x).exp())).abs() < 4e-16, "{x}");
    }
}

/// Written by benchmarks/adam_fixture.py.
#[derive(Deserialize)]
struct Fixture {
    shape: [usize; 4],
    rate: f64,
    points: Vec<f64>,
    values: Vec<f64>,
    batches: Vec<Vec<usize>>,
    runs: Vec<FixtureRun>,
}

#[derive(Deserialize)]
struct FixtureRun {
    kind: LayerKind,
    activation: Nonlinearity,
    start: Vec<f64>,
    end: Vec<f64>,
}

#[test]
fn ten_steps_of_adam_agree_with_pytorch() {
    let Fixture { shape: [inputs, outputs, blocks, width], rate, points, values, batches, runs } =
        serde_json::from_str(include_str!("adam.json")).unwrap();
    assert_eq!((batches.len(), runs.len()), (10, 6));
    let samples = Samples { inputs, outputs, points, values };
    for FixtureRun { kind, activation, start, end } in runs {
        let stack = Stack { inputs, outputs, blocks, width, kind, activation };
        assert_eq!(end.len(), stack.parameter_count());
        for isa in Isa::available() {
            let (mut passes, mut adam) = (Passes::new(&stack, isa), Adam::new(start.clone(), rate));
            batches.iter().for_each(|batch| adam.step(&mut passes, &samples, batch));
            for (found, expected) in adam.parameters.iter().zip(&end) {
                assert!((found - expected).abs() < 1e-13, "{stack:?} {isa:?}: {found} {expected}");
            }
        }
    }
}
