//! Fits to tables: accuracy, the honesty of the report, and what it says about the rows.

use std::ops::ControlFlow;

use mulnet::{Domain, ErrorKind, FitError, Method, Model, TableFit};

/// Knuth's linear congruential generator.
struct Dice(u64);

impl Dice {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Nearly normal, with a variance of 1.
    fn noise(&mut self) -> f64 {
        (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0
    }

    fn points(&mut self, rows: usize, inputs: usize) -> Vec<Vec<f64>> {
        (0..rows).map(|_| (0..inputs).map(|_| self.uniform()).collect()).collect()
    }
}

/// The inputs `x1`, `x2`, … and the target `y`.
fn table(points: &[Vec<f64>], f: impl FnMut(&[f64]) -> f64) -> Vec<(String, Vec<f64>)> {
    let input =
        |index: usize| (format!("x{}", index + 1), points.iter().map(|p| p[index]).collect());
    let values = points.iter().map(Vec::as_slice).map(f).collect();
    (0..points[0].len()).map(input).chain([("y".into(), values)]).collect()
}

fn fit(points: &[Vec<f64>], f: impl FnMut(&[f64]) -> f64) -> Model {
    TableFit::new().run_columns(&table(points, f), &["y"]).unwrap()
}

/// The RMS error at those of `points` that lie in the domain.
fn error(model: &Model, points: &[Vec<f64>], mut f: impl FnMut(&[f64]) -> f64) -> f64 {
    let errors = points.iter().map(|point| model.value(point) - f(point));
    let squares: Vec<f64> = errors.filter(|error| !error.is_nan()).map(|e| e * e).collect();
    assert!(squares.len() > points.len() / 2);
    (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
}

fn warns(model: &Model, words: &str) -> bool {
    model.report().warnings.iter().any(|warning| warning.contains(words))
}

fn wavy(x: &[f64]) -> f64 {
    (3.0 * x[0]).sin() * x[1].exp()
}

#[test]
fn every_method_fits_and_reports_its_true_error_on_noise() {
    for method in [Method::Sparse, Method::Grown, Method::Ridge] {
        let mut dice = Dice(1);
        let columns = table(&dice.points(300, 3), |x| wavy(x) + 0.02 * dice.noise());
        let model = TableFit::new().method(method).run_columns(&columns, &["y"]).unwrap();
        let (report, exact) = (model.report(), error(&model, &dice.points(3000, 3), wavy));
        assert!(exact < 0.01, "{method}: {exact:e}");
        assert!((report.per_output[0].rmse / exact.hypot(0.02) - 1.0).abs() < 0.2, "{report}");
        assert_eq!((&report.method, &report.warnings), (&method.to_string(), &vec![]));
    }
}

#[test]
fn a_power_law_is_found_in_logarithms_even_where_the_domain_crosses_zero() {
    let mut dice = Dice(2);
    let mut points = dice.points(2100, 3);
    points.iter_mut().flatten().for_each(|x| *x = 10f64.powf(4.0 * *x - 2.0));
    let law = |x: &[f64]| -3.0 * x[0].powf(0.8) * x[1].powf(-0.3) * x[2].sqrt();
    let model = fit(&points[..100], law);
    assert!(error(&model, &points[100..], |x| law(x)) < 1e-9, "{model}");
    let corner: Vec<f64> = model.domain().bounds().map(|bounds| bounds.0).collect();
    assert!(corner[0] < 0.0 && model.value(&corner).is_finite());
}

#[test]
fn a_few_rows_give_an_exact_plane_at_any_scale() {
    for scale in [1.0, 1e-200, 1e200] {
        let points = Dice(3).points(9, 3);
        let model = fit(&points, |x| scale * (x[0] - x[1] + x[2]));
        assert!((model.value(&[0.5, 0.5, 0.5]) / scale - 0.5).abs() < 1e-12, "{model}");
        assert!(warns(&model, "too few"));
    }
}

#[test]
fn choosing_among_candidates_finds_nothing_in_noise() {
    let scores = (0..12).map(|seed| {
        let mut dice = Dice(seed);
        let model = fit(&dice.points(40, 6), |_| 10.0 + dice.noise());
        assert!(warns(&model, "does not look like a smooth function"));
        model.report().per_output[0].r2.unwrap()
    });
    assert!(scores.sum::<f64>() < 0.0);
}

#[test]
fn a_tolerance_is_claimed_only_when_it_holds() {
    let mut dice = Dice(4);
    let mut noisy = |x: &[f64]| wavy(x) + 0.01 * dice.noise();
    let (columns, fresh) = (table(&Dice(5).points(200, 2), &mut noisy), Dice(6).points(5000, 2));
    let mut verdicts = Vec::new();
    for tol in [1e-3, 7e-3, 8e-3, 9e-3, 3e-2] {
        let outcome = TableFit::new().tol(tol).run_columns(&columns, &["y"]);
        if let Ok(model) = &outcome {
            assert!(
                error(model, &fresh, &mut noisy) <= model.report().per_output[0].allowed.unwrap()
            );
        }
        verdicts.push(matches!(outcome, Err(FitError::Missed(_))));
    }
    assert!(verdicts[0] && !verdicts[4]);
}

#[test]
fn models_stay_tame_far_from_their_rows() {
    let mut dice = Dice(7);
    let centres = dice.points(4, 4);
    let jitter = dice.points(120, 4).into_iter().enumerate();
    let near =
        |centre: &[f64], by: &[f64]| centre.iter().zip(by).map(|(c, by)| c + 0.04 * by).collect();
    let clusters: Vec<Vec<f64>> =
        jitter.clone().map(|(row, by)| near(&centres[row % 4], &by)).collect();
    let diagonal: Vec<Vec<f64>> =
        jitter.map(|(row, by)| near(&[row as f64 / 120.0; 4], &by)).collect();
    for (points, method) in [
        (&clusters, Method::Sparse),
        (&diagonal, Method::Sparse),
        (&diagonal, Method::Grown),
        (&clusters, Method::Ridge),
    ] {
        let columns = table(points, |x| (9.0 * x[0] * x[1]).sin() + (x[2] - x[3]).abs());
        let model = TableFit::new().method(method).run_columns(&columns, &["y"]).unwrap();
        let values = &columns[4].1;
        let (low, high) =
            values.iter().fold((9.0, -9.0), |(low, high), y| (y.min(low), y.max(high)));
        let bounds: Vec<_> = model.domain().bounds().collect();
        // A third of the coordinates lie on a face, so there are edges and corners too.
        let probes = bounds.iter().cycle().take(400_000).map(|(low, high)| {
            (low + (high - low) * (1.5 * dice.uniform() - 0.25)).clamp(*low, *high)
        });
        let far = model.eval(&probes.collect::<Vec<_>>()).unwrap();
        assert!(
            far.iter().all(|y| (y - (low + high) / 2.0).abs() <= 2.001 * (high - low)),
            "{model}"
        );
        assert!(warns(&model, "fill only part of the domain"), "{model}");
    }
}

#[test]
fn a_grid_is_judged_between_its_lines() {
    let grid = |side: usize| -> Vec<Vec<f64>> {
        let level = |index: usize| index as f64 / (side - 1) as f64;
        (0..side * side).map(|cell| vec![level(cell / side), level(cell % side)]).collect()
    };
    let fresh = Dice(8).points(3000, 2);
    let model = fit(&grid(18), wavy);
    assert!(error(&model, &fresh, wavy) < 1e-11 && model.to_string().contains("grid of 18×18"));
    // Each line is flat in one direction, so any single row is easy to predict.
    let ridged = |x: &[f64]| (25.0 * x[0] * x[0]).sin() + x[1];
    let model = fit(&grid(9), ridged);
    assert!(model.report().per_output[0].rmse > 0.5 * error(&model, &fresh, ridged), "{model}");
}

#[test]
fn outliers_failed_runs_and_jumps_are_told_apart() {
    let mut dice = Dice(9);
    let points = dice.points(200, 2);
    let spoilt = |spoil: &dyn Fn(&mut [f64])| {
        let mut columns = table(&points, wavy);
        spoil(&mut columns[2].1);
        TableFit::new().run_columns(&columns, &["y"]).unwrap()
    };
    let model = spoilt(&|y| (y[17], y[60]) = (y[17] + 0.9, y[60] - 0.5));
    assert_eq!(model.report().per_output[0].outliers, Some(vec![17, 60]));
    assert!(!warns(&model, "smooth"), "{model}");
    assert!(warns(
        &spoilt(&|y| y.iter_mut().step_by(10).for_each(|y| *y = 0.0)),
        "exactly 0 in 20"
    ));
    assert!(warns(&fit(&points, |x| x[0] + f64::from(x[0] + x[1] > 1.0)), "does not look"));
    assert!(warns(&fit(&points, |x| (x[0] - 0.4).abs() + x[1]), "does not look smooth"));
}

#[test]
fn a_second_output_among_the_inputs_is_pointed_out() {
    let mut columns = table(&Dice(10).points(150, 2), wavy);
    columns
        .push(("z".into(), columns[0].1.iter().zip(&columns[1].1).map(|(a, b)| a * b).collect()));
    let model = TableFit::new().method(Method::Sparse).run_columns(&columns, &["z"]).unwrap();
    assert!(warns(&model, "`y` follows from the columns before it") && !warns(&model, "`x"));
}

#[test]
fn a_given_domain_drops_rows_and_levels_off() {
    let columns = table(&Dice(11).points(100, 2), |x| x[0] * x[1]);
    let domain = Domain::new([("x2", 0.0, 0.5), ("x1", 0.0, 100.0)]).unwrap();
    let model = TableFit::new().on(domain).run_columns(&columns, &["y"]).unwrap();
    assert!(warns(&model, "`x2` is outside the domain") && warns(&model, "`x1` only in"));
    assert!((model.value(&[0.3, 1.1]) - 0.33).abs() < 1e-12);
    assert_eq!(model.value(&[0.3, 50.0]), model.value(&[0.3, 100.0]));
}

#[test]
fn threads_change_nothing_and_the_fit_can_be_stopped() {
    let mut dice = Dice(12);
    let columns = table(&dice.points(150, 3), |x| wavy(x) + 0.01 * dice.noise());
    let [one, three] = [1, 3].map(|n| TableFit::new().threads(n).run_columns(&columns, &["y"]));
    assert_eq!(one.unwrap().to_json(), three.unwrap().to_json());
    let columns = table(&dice.points(2000, 8), |x| x.iter().product());
    let stopped =
        TableFit::new().progress(|_| ControlFlow::Break(())).run_columns(&columns, &["y"]);
    assert!(matches!(stopped, Err(FitError::Failed(e)) if e.kind() == ErrorKind::Interrupted));
}

#[test]
fn two_levels_are_joined_by_lines_whatever_pads_the_table() {
    let corner = |cell: usize| (0..5).map(|bit| (1 + (cell >> bit & 1)) as f64).collect();
    let mut columns = table(&(0..32).map(corner).collect::<Vec<_>>(), |x| x.iter().product());
    columns.push(("copy".into(), columns[0].1.iter().map(|x| 32.0 - 1.8 * x).collect()));
    columns.push(("constant".into(), vec![293.15; 32]));
    columns.iter_mut().for_each(|(_, cells)| cells.push(cells.iter().sum()));
    let fit = TableFit::new().inputs(["constant", "x1", "x2", "x3", "x4", "x5", "copy"]).tol(1e-6);
    let Err(FitError::Missed(model)) = fit.run_columns(&columns, &["y"]) else { panic!("met") };
    let centre = model.value(&[293.15, 1.5, 1.5, 1.5, 1.5, 1.5, 29.3]);
    assert!((centre - 1.5f64.powi(5)).abs() < 1e-12, "{model}");
    for words in ["only two values", "row 32, which holds totals", "repeats", "never varies"] {
        assert!(warns(&model, words), "{model}");
    }
}

#[test]
fn a_few_rows_over_many_decades_give_a_curve_and_failed_runs_a_warning() {
    let rate = |x: &[f64]| x[0].powf(-0.4) * (-15.0 / x[0]).exp();
    let decades = |count: i32| -> Vec<Vec<f64>> {
        (0..=count)
            .map(|step| vec![0.3 * 1e4f64.powf(f64::from(step) / f64::from(count))])
            .collect()
    };
    assert!(error(&fit(&decades(9), rate), &decades(200), rate) < 0.02 * rate(&[40.0]));
    let failing = |x: &[f64]| if x[0] + x[1] < 0.7 { -999.0 } else { wavy(x) };
    assert!(warns(&fit(&Dice(13).points(150, 2), failing), "--missing -999"));
}
