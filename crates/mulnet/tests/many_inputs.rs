//! Fits of four inputs and more, judged by searches that share no code with the library's.

#[allow(dead_code)]
mod common;

use common::Dice;
use mulnet::{Domain, ErrorKind, Fit, FitError, Goal, Measure, Method, Model};

fn cube(inputs: usize, low: f64, high: f64) -> Domain {
    Domain::new((1..=inputs).map(|input| (format!("x{input}"), low, high))).unwrap()
}

/// `term` for each input, with `#` standing for its name.
fn each(inputs: usize, term: &str, operator: &str) -> String {
    let terms = (1..=inputs).map(|input| term.replace('#', &format!("x{input}")));
    format!("({})", terms.collect::<Vec<_>>().join(operator))
}

/// The largest of `heights`, found by scanning one input at a time from the best of many points.
fn highest(bounds: &[(f64, f64)], heights: impl Fn(&[Vec<f64>]) -> Vec<f64>) -> f64 {
    let dice = &mut Dice::new(7);
    let mut start = |index: usize| -> Vec<f64> {
        let (at_end, is_high) =
            (dice.between(0.0, 1.0) * (index % 2) as f64, dice.between(0.0, 1.0));
        let coordinate = |&(low, high): &(f64, f64)| match dice.between(0.0, 1.0) < at_end {
            true => [low, high][usize::from(dice.between(0.0, 1.0) < is_high)],
            false => dice.between(low, high),
        };
        bounds.iter().map(coordinate).collect()
    };
    let ranked = |points: Vec<Vec<f64>>| {
        let mut ranked: Vec<_> = heights(&points).into_iter().zip(points).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    };
    let mut tops = ranked((0..20_000).map(&mut start).collect());
    tops.truncate(10);
    for top in &mut tops {
        for (axis, &(low, high)) in bounds.iter().enumerate().cycle().take(4 * bounds.len()) {
            let mut line = vec![top.1.clone(); 42];
            for (step, point) in line[..41].iter_mut().enumerate() {
                let share = (std::f64::consts::FRAC_PI_2 * step as f64 / 40.0).sin().powi(2);
                point[axis] = (low + (high - low) * share).clamp(low, high);
            }
            *top = ranked(line).swap_remove(0);
        }
    }
    tops.iter().map(|top| top.0).fold(0.0, f64::max)
}

/// The error of one output in the measure of the model's report.
fn true_error(model: &Model, output: usize, truth: impl Fn(&[f64]) -> f64) -> f64 {
    let (bounds, measure): (Vec<_>, _) =
        (model.domain().bounds().collect(), model.report().measure);
    let errors = |points: &[Vec<f64>]| -> Vec<f64> {
        let values = model.eval(&points.concat()).unwrap();
        let error = |(values, point): (&[f64], &Vec<f64>)| {
            assert!(values[output].is_finite());
            let unit = if measure == Measure::Relative { truth(point) } else { 1.0 };
            ((values[output] - truth(point)) / unit).abs()
        };
        values.chunks(model.outputs().len()).zip(points).map(error).collect()
    };
    let sizes = |points: &[Vec<f64>]| points.iter().map(|point| truth(point).abs()).collect();
    match measure {
        Measure::Rms => {
            let dice = &mut Dice::new(8);
            let point = |_| bounds.iter().map(|&(low, high)| dice.between(low, high)).collect();
            let points: Vec<Vec<f64>> = (0..60_000).map(point).collect();
            let norm = |values: Vec<f64>| values.into_iter().fold(0.0, f64::hypot);
            norm(errors(&points)) / norm(sizes(&points))
        }
        Measure::Scaled => highest(&bounds, errors) / highest(&bounds, sizes),
        _ => highest(&bounds, errors),
    }
}

fn assert_met(outcome: Result<Model, FitError>, truth: impl Fn(&[f64]) -> f64) -> Model {
    let model = outcome.unwrap_or_else(|error| panic!("{error}"));
    let error = true_error(&model, 0, truth);
    assert!(error <= model.report().tol.unwrap(), "it errs by {error:e}\n{model}");
    model
}

fn missed(outcome: Result<Model, FitError>) -> Model {
    match outcome {
        Err(FitError::Missed(model)) => *model,
        Err(error) => panic!("{error}"),
        Ok(model) => panic!("it claims to be met\n{model}"),
    }
}

type Truth = Box<dyn Fn(&[f64]) -> f64>;

/// A sum of a few functions, each of a weighted sum or a product of some inputs.
fn random_function(dice: &mut Dice, ranges: &[(f64, f64)]) -> (String, Truth) {
    let (mut texts, mut parts) = (Vec::new(), Vec::<Truth>::new());
    let count = dice.between(1.0, 3.99) as usize;
    for _ in 0..count {
        let density = if count == 1 { dice.between(0.5, 1.0) } else { 2.5 / ranges.len() as f64 };
        let mut used: Vec<(usize, f64, f64)> = Vec::new();
        for (input, &(low, high)) in ranges.iter().enumerate() {
            if dice.between(0.0, 1.0) < density || (used.is_empty() && input + 1 == ranges.len()) {
                used.push((input, dice.between(low, high), dice.between(-1.0, 1.0) / (high - low)));
            }
        }
        let (is_product, gain) =
            (used.len() <= 4 && dice.between(0.0, 1.0) < 0.5, 2.0 / (used.len() as f64).sqrt());
        let factors =
            used.iter().map(|(input, at, slope)| format!("(x{input} - {at:e})*{slope:e}"));
        let inner = format!(
            "({gain}*({}))",
            factors.collect::<Vec<_>>().join(if is_product { "*" } else { "+" })
        );
        type Outer = fn(f64) -> f64;
        let outers: [(&str, Outer); 5] = [
            ("cos(1 + 3*#)", |t| (1.0 + 3.0 * t).cos()),
            ("exp(2*#)", |t| (2.0 * t).exp()),
            ("exp(-#^2)", |t| (-t * t).exp()),
            ("1/(4 + #^2)", |t| 1.0 / (4.0 + t * t)),
            ("sqrt(9 + #^2)", |t| (9.0 + t * t).sqrt()),
        ];
        let (text, outer) = outers[dice.between(0.0, 4.99) as usize];
        texts.push(text.replace('#', &inner));
        parts.push(Box::new(move |x| {
            let factors = used.iter().map(|&(input, at, slope)| (x[input] - at) * slope);
            outer(gain * if is_product { factors.product::<f64>() } else { factors.sum() })
        }));
    }
    (texts.join(" + "), Box::new(move |x| parts.iter().map(|part| part(x)).sum()))
}

/// `MULNET_SEEDS=1000:2000 cargo test --test many_inputs survives` tries other seeds.
#[test]
fn a_met_tolerance_survives_an_independent_search() {
    let seeds = std::env::var("MULNET_SEEDS").unwrap_or("0:32".into());
    let (first, last) = seeds.split_once(':').unwrap();
    for seed in first.parse().unwrap()..last.parse::<u64>().unwrap() {
        let dice = &mut Dice::new(seed);
        let inputs = [3, 4, 5, 7, 10, 20][dice.between(0.0, 5.99) as usize];
        let range = |_| {
            let width = 10f64.powf(dice.between(-4.0, 4.0));
            let low = width * [0.0, -0.5, 0.2, -1e3][dice.between(0.0, 3.99) as usize];
            (low, low + width)
        };
        let ranges: Vec<(f64, f64)> = (0..inputs).map(range).collect();
        let (text, inner) = random_function(dice, &ranges);
        let measure = [Measure::Scaled, Measure::Rms, Measure::Absolute, Measure::Relative]
            [seed as usize / 2 % 4];
        let scale = [1.0, -1e7, 1e-150][dice.between(0.0, 2.99) as usize];
        let shift = if measure == Measure::Relative { 4.0 } else { 0.0 };
        let truth = |x: &[f64]| scale * (shift + inner(x));
        let unit = if measure == Measure::Absolute { f64::abs(scale) } else { 1.0 };
        let domain =
            ranges.iter().enumerate().map(|(input, range)| (format!("x{input}"), range.0, range.1));
        let fit =
            Fit::new(Domain::new(domain).unwrap()).tol(unit * 0.1f64.powf(dice.between(2.0, 7.0)));
        let fit = fit.measure(measure).seed(seed).threads(1);
        println!("seed {seed}: {text}");
        let outcome = match seed % 2 {
            0 => fit.run_formula(&format!("{scale:e}*({shift} + {text})")),
            _ => fit.checks(256).run(truth),
        };
        assert_met(outcome, truth);
    }
}

#[test]
fn both_of_two_distant_peaks_are_found() {
    let peak = |x: &[f64], at: f64| (-20.0 * x.iter().map(|x| (x - at).powi(2)).sum::<f64>()).exp();
    let truth = |x: &[f64]| peak(x, -0.6) + 0.9 * peak(x, 0.6);
    let text = format!(
        "exp(-20*{}) + 0.9*exp(-20*{})",
        each(6, "(#+0.6)^2", "+"),
        each(6, "(#-0.6)^2", "+")
    );
    let fit = || Fit::new(cube(6, -1.0, 1.0)).tol(1e-4);
    for outcome in [fit().run_formula(&text), fit().run(truth)] {
        let model = assert_met(outcome, truth);
        assert!(
            (model.value(&[-0.6; 6]) - 1.0).abs() < 1e-4
                && (model.value(&[0.6; 6]) - 0.9).abs() < 1e-4
        );
    }
}

#[test]
fn unused_inputs_keep_their_places() {
    let domain = Domain::new((1..=12).map(|k| (format!("x{k}"), f64::from(k), f64::from(k + 1))));
    let outcome = Fit::new(domain.unwrap()).tol(1e-12).run_formula("x2+10*x10+x11*x12");
    let model = assert_met(outcome, |x| x[1] + 10.0 * x[9] + x[10] * x[11]);
    let middle: Vec<f64> = (1..=12).map(|k| f64::from(k) + 0.5).collect();
    assert!((model.value(&middle) - 251.25).abs() < 3e-10);
    assert_eq!(model.report().method, "sparse");
    let totals = model.report().per_output[0].sobol_total.as_ref().unwrap();
    assert_eq!(totals.iter().filter(|&&total| total > 0.0).count(), 4);
}

#[test]
fn calls_grow_about_linearly_with_the_inputs() {
    let wave = |x: &[f64]| (0.3 + 9.0 * x.iter().sum::<f64>() / x.len() as f64).cos();
    let calls = |inputs: usize| {
        let fit = Fit::new(cube(inputs, 0.0, 1.0)).measure(Measure::Rms).checks(256);
        assert_met(fit.run(wave), wave).report().calls.unwrap()
    };
    assert!(calls(100) < 10 * calls(10));
}

#[test]
fn changes_of_variable_are_found() {
    let cases: [(&str, Truth); 4] = [
        ("f^2", Box::new(|x| (x[0] - x[1]).hypot(x[2] - x[3]))),
        ("1/f", Box::new(|x| 1.0 / (0.1 + x[0] * x[1] + x[2] * x[3]))),
        ("log(f)", Box::new(|x| (-x[0] * x[1] * x[2] * x[3]).exp())),
        ("log(x1)", Box::new(|x| x[0].ln().sin() + x[1] * x[2] - x[3])),
    ];
    for (change, truth) in cases {
        let model = assert_met(Fit::new(cube(4, 0.01, 2.0)).tol(1e-5).run(&truth), &truth);
        assert!(model.report().reason.as_ref().unwrap().contains(change), "{model}");
    }
}

#[test]
fn each_output_meets_the_tolerance_at_its_own_scale() {
    let truth = |x: &[f64]| {
        [x[0] * x[1] / x[2], 1e6 * (x[0] + x[3] + x[4]).sin(), 1e-9 * (-x[4] * x[1]).exp()]
    };
    for method in [Method::Sparse, Method::TensorTrain] {
        let model = Fit::new(cube(5, 1.0, 2.0)).method(method).run(truth).unwrap();
        assert_eq!(model.report().method, method.to_string());
        assert!((0..3).all(|output| true_error(&model, output, |x| truth(x)[output]) <= 1e-6));
    }
}

#[test]
fn the_goal_size_finds_a_single_ridge() {
    let wave = |x: &[f64]| (0.3 + 0.9 * x.iter().sum::<f64>()).cos();
    let fit = |goal| Fit::new(cube(10, 0.0, 1.0)).tol(1e-3).measure(Measure::Rms).goal(goal);
    let [fast, small] = [Goal::Speed, Goal::Size].map(|goal| assert_met(fit(goal).run(wave), wave));
    assert!(3 * small.report().parameters < fast.report().parameters, "{small}");
}

#[test]
fn every_method_can_be_chosen() {
    let truth = |x: &[f64]| (x[0] + 0.5 * x[1]).sin() + x[2] * x[3];
    for method in [Method::Sparse, Method::TensorTrain, Method::Ridge, Method::Grown] {
        let model =
            assert_met(Fit::new(cube(4, 0.0, 1.0)).tol(1e-3).method(method).run(truth), truth);
        assert_eq!(model.report().method, method.to_string());
    }
    let refusal = Fit::new(cube(4, 0.0, 1.0)).method(Method::Chebyshev).run(truth).unwrap_err();
    assert!(refusal.to_string().contains("one to three inputs"));
}

#[test]
fn the_goal_depth_gives_a_pure_and_shallow_network() {
    let truth = |x: &[f64]| x.iter().map(|x| (0.2 * x).exp()).product();
    let fit = || Fit::new(cube(16, 1.0, 3.0)).tol(1e-4).goal(Goal::Depth);
    let model = assert_met(fit().run(truth), truth);
    // Two levels give degree 4 in each input, and four multiply sixteen factors.
    assert!(model.report().pure && model.report().product_depth.unwrap() <= 6, "{model}");
    let capped = missed(fit().max_levels(3).run(truth));
    assert!(capped.report().levels.unwrap() <= 3);
}

#[test]
fn three_inputs_take_fewer_calls_as_a_train() {
    let ishigami = |x: &[f64]| x[0].sin() * (1.0 + 0.1 * x[2].powi(4)) + 7.0 * x[1].sin().powi(2);
    let fit = || Fit::new(cube(3, -std::f64::consts::PI, std::f64::consts::PI)).checks(256);
    let [chosen, grid] =
        [fit(), fit().method(Method::Chebyshev)].map(|fit| assert_met(fit.run(ishigami), ishigami));
    assert!(3 * chosen.report().calls.unwrap() < grid.report().calls.unwrap());

    // The closed forms of Ishigami and Homma.
    let output = &chosen.report().per_output[0];
    let found = output.sobol_first.iter().chain(&output.sobol_total).flatten();
    let exact = [0.3139, 0.4424, 0.0, 0.5576, 0.4424, 0.2437];
    assert_eq!(found.zip(exact).filter(|(found, exact)| (*found - exact).abs() < 0.005).count(), 6);
    assert!(chosen.to_string().contains("x2  44."), "{chosen}");
}

#[test]
fn hopeless_functions_end_within_the_budget() {
    let formula = format!("sin(1000*{})", each(8, "#", "*"));
    let model = missed(Fit::new(cube(8, 0.0, 1.0)).max_calls(60_000).run_formula(&formula));
    assert!(model.report().calls.unwrap() <= 60_000);
    assert!(model.report().limit.as_ref().unwrap().contains("max-calls"));

    let mut dice = Dice::new(1);
    let model = missed(Fit::new(cube(8, 0.0, 1.0)).run(|_| dice.between(0.0, 1.0)));
    assert!(model.report().limit.as_ref().unwrap().contains("noise"), "{model}");
}

#[test]
fn any_budget_gives_a_model_or_says_that_it_is_too_small() {
    let truth = |x: &[f64]| (x[0] * x[1] + x[2] * x[3] * x[4]).cos();
    for (calls, measure) in [30, 45, 70, 130, 300, 700]
        .into_iter()
        .zip([Measure::Scaled, Measure::Rms].into_iter().cycle())
    {
        let fit = Fit::new(cube(5, 0.0, 2.0)).tol(1e-9).measure(measure).checks(20);
        assert!(missed(fit.max_calls(calls).run(truth)).report().calls.unwrap() <= calls);
    }
    assert!(matches!(
        Fit::new(cube(5, 0.0, 2.0)).checks(20).max_calls(20).run(truth),
        Err(FitError::Failed(_))
    ));
}

#[test]
fn noise_is_reported_with_a_tolerance_that_is_reachable() {
    let smooth = |x: &[f64]| (x[0] + x[1] * x[2]).sin() + x[3] * x[4];
    let fit = |tol| {
        let mut dice = Dice::new(2);
        Fit::new(cube(5, 0.0, 1.0)).tol(tol).run(move |x| smooth(x) + dice.between(-1e-5, 1e-5))
    };
    let model = missed(fit(1e-8));
    assert!((2e-6..2e-5).contains(&model.report().per_output[0].noise.unwrap()), "{model}");
    let limit = model.report().limit.as_ref().unwrap();
    let reachable = limit.split(' ').nth_back(2).unwrap().parse().unwrap();
    assert!(reachable < 1e-2, "{limit}");
    assert_met(fit(reachable), smooth);
}

#[test]
fn poles_and_kinks_are_named() {
    let fit = || Fit::new(cube(4, -1.0, 1.0)).max_calls(100_000);
    match fit().run_formula("x3*x4 + 1/(x1 + x2 + 0.123)") {
        Err(FitError::Failed(error)) => assert_eq!(error.kind(), ErrorKind::Singular),
        other => panic!("{other:?}"),
    }
    let kinked = "abs(x1 - 0.3) + x2*x3*x4";
    assert_met(fit().run_formula(kinked), |x| (x[0] - 0.3).abs() + x[1] * x[2] * x[3]);
    let model = missed(fit().smooth(true).run_formula(kinked));
    assert!(model.report().limit.as_ref().unwrap().contains("kink"), "{model}");
}

#[test]
fn the_model_does_not_depend_on_the_threads() {
    let formula = format!("1/(2 + sin{})", each(6, "#/4", "+"));
    let [one, two] = [1, 2].map(|threads| {
        Fit::new(cube(6, 0.0, 1.0)).threads(threads).run_formula(&formula).unwrap().to_json()
    });
    assert_eq!(one, two);
}
