use mulnet_runtime::{
    base::{
        float::{largest, rms},
        random::Random,
    },
    eval::{Evaluator, Outside, Points},
    geometry::region::Span,
    network::Builder,
};

use super::*;

const FAMILIES: [Family; 2] = [Family::Grown, Family::Ridge];

fn scatter(count: usize, inputs: usize, seed: u64) -> Vec<f64> {
    let mut random = Random::new(seed, 0);
    (0..count * inputs).map(|_| random.between(-1.0, 1.0)).collect()
}

fn observe(points: &[f64], inputs: usize, f: impl FnMut(&[f64]) -> f64) -> Observations {
    Observations::new(by_columns(points, inputs), points.chunks(inputs).map(f).collect())
}

fn grown_to(family: Family, data: Observations, units: usize) -> Net {
    let mut growth = Growth::new(family, data, 1e10, 0);
    while growth.net().units() < units && growth.grow() {}
    growth.polish(20);
    growth.net().clone()
}

fn error_of(net: &Net, fresh: &Observations) -> f64 {
    rms(fresh.residuals(&net.predict(&fresh.points)).into_iter())
}

fn bumpy(x: &[f64]) -> f64 {
    (x[0] + 0.5 * x[1] * x[2]).exp() / (3.0 + x[1])
}

#[test]
fn each_family_recovers_a_function_of_its_own_kind() {
    let nested = |x: &[f64]| 7.0 + ((x[0] + x[1]) * (x[2] - 0.3) + x[3]) * (x[4] - x[0] + 0.5);
    let waves = |x: &[f64]| (3.0 * x[0] - 2.0 * x[3] + 1.0).cos() + 0.3 * (x[1] + 4.0 * x[4]).sin();
    type Target = fn(&[f64]) -> f64;
    let cases: [(Family, Target); 2] = [(Family::Grown, nested), (Family::Ridge, waves)];
    for (family, f) in cases {
        let net = grown_to(family, observe(&scatter(300, 5, 1), 5, f), 4);
        let error = error_of(&net, &observe(&scatter(1000, 5, 2), 5, f));
        assert!(error < 1e-8, "{family:?}: {error:e}");
    }
}

#[test]
fn jacobians_match_differences() {
    let data = observe(&scatter(60, 3, 1), 3, bumpy);
    let factors = scatter(60, 1, 2);
    for family in FAMILIES {
        let mut net = grown_to(family, data.clone(), 3);
        net.weights = scatter(net.parameters(), 1, 3);
        let jacobian = net.jacobian(&net.weights, &data.points, 10..60, &factors);
        for index in 0..net.parameters() {
            let [up, down] = [1e-6, -1e-6].map(|step| {
                let mut weights = net.weights.clone();
                weights[index] += step;
                net.standardised(&weights, &data.points)
            });
            for row in 10..60 {
                let slope = factors[row] * (up[row] - down[row]) / 2e-6;
                assert!((slope - jacobian[(row - 10, index)]).abs() < 1e-7, "{family:?} {index}");
            }
        }
    }
}

#[test]
fn the_layers_compute_what_was_fitted() {
    let (spans, points) = ([Span { low: -1.0, high: 1.0 }; 3], scatter(700, 3, 2));
    for (family, units) in [0, 4].into_iter().flat_map(|units| FAMILIES.map(|f| (f, units))) {
        let net = grown_to(family, observe(&scatter(200, 3, 1), 3, bumpy), units);
        let mut builder = Builder::on(&spans);
        let output = net.append(&mut builder, &[0, 1, 2], 1e-11);
        let network = builder.finish([output]);
        assert!(network.validate().is_ok() && network.is_pure());
        let mut values = vec![0.0; 700];
        Evaluator::new(network, &spans).run(Points::Rows(&points), &mut values, Outside::Nan, 1);
        let fitted = net.predict(&by_columns(&points, 3));
        assert!(largest(values.iter().zip(fitted).map(|(a, b)| (a - b).abs())) < 2e-11);
    }
}

#[test]
fn noise_is_averaged_out() {
    // With these units, either family fits the clean function to well below the noise.
    for (family, units) in [(Family::Grown, 6), (Family::Ridge, 10)] {
        let mut random = Random::new(3, 0);
        let noisy = observe(&scatter(600, 3, 1), 3, |x| bumpy(x) + random.between(-0.02, 0.02));
        let error =
            error_of(&grown_to(family, noisy, units), &observe(&scatter(2000, 3, 2), 3, bumpy));
        assert!(error < 0.5 * 0.02 / 3f64.sqrt(), "{family:?}: {error:e}");
    }
}

#[test]
fn growth_ends_with_its_work() {
    for family in FAMILIES {
        let mut growth = Growth::new(family, observe(&scatter(500, 3, 1), 3, bumpy), 2e8, 0);
        let units = (0..100).take_while(|_| growth.grow()).count();
        assert!((1..8).contains(&units), "{family:?}: {units}");
    }
}
