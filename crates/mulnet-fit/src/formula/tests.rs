use super::*;

fn at(text: &str, x: f64) -> Vec<f64> {
    Formula::parse(text, &["x".into()]).unwrap().evaluate(&[x], 1)
}

fn complaint(text: &str) -> String {
    Formula::parse(text, &["x".into(), "temp".into()]).unwrap_err().to_string()
}

#[test]
fn every_function_matches_mpmath() {
    // At the double nearest 0.7, computed with 40 digits.
    let truths: &[(&str, f64)] = &[
        ("exp(x)", 2.0137527074704766),
        ("expm1(x)", 1.0137527074704764),
        ("log(x)", -0.35667494393873245),
        ("ln(x)", -0.35667494393873245),
        ("log1p(x)", 0.5306282510621704),
        ("log2(x)", -0.5145731728297583),
        ("log10(x)", -0.1549019599857432),
        ("sqrt(x)", 0.8366600265340756),
        ("cbrt(-x)", -0.8879040017426006),
        ("abs(-x)", 0.7),
        ("sign(-x)", -1.0),
        ("sin(x)", 0.644217687237691),
        ("cos(x)", 0.7648421872844885),
        ("tan(x)", 0.8422883804630794),
        ("asin(x)", 0.775397496610753),
        ("acos(x)", 0.7953988301841436),
        ("atan(x)", 0.6107259643892086),
        ("atan2(x, -2)", 2.8049178342030663),
        ("sinh(x)", 0.7585837018395335),
        ("cosh(x)", 1.255169005630943),
        ("tanh(x)", 0.6043677771171635),
        ("asinh(x)", 0.6526665660823557),
        ("acosh(2*x)", 0.867014726490565),
        ("atanh(x)", 0.8673005276940531),
        ("hypot(x, 2, 3)", 3.6728735344413916),
        ("erf(x)", 0.6778011938374184),
        ("erfc(4*x)", 7.501319466545911e-05),
        ("gamma(-x)", -4.273669982410843),
        ("lgamma(x)", 0.26086724653166654),
        ("j0(16*x)", -0.13299193685957478),
        ("j1(x)", 0.32899574154005895),
        ("jv(2.5, 16*x)", 0.21490211923205454),
        ("sinc(x)", 0.36788301057177425),
        ("sigmoid(x)", 0.668187772168166),
        ("min(1, x, 2)", 0.7),
        ("max(x, 2)", 2.0),
        ("chebyshev(9, -x)", -0.6406865919999996),
        ("chebyshev(5, -2*x)", -38.17183999999998),
    ];
    for (text, truth) in truths {
        assert!((at(text, 0.7)[0] / truth - 1.0).abs() < 2e-14, "{text}");
    }
    for function in functions::FUNCTIONS {
        assert!(truths.iter().any(|case| case.0.starts_with(&format!("{}(", function.name))));
    }
}

#[test]
fn operators_bind_as_in_mathematics() {
    let cases = [
        ("-x^2", -9.0),
        ("2^x^2", 512.0),
        ("2**-x", 0.125),
        ("12/x/2", 2.0),
        ("1-x-1", -3.0),
        ("2*-x+1", -5.0),
        ("(1+x)*.5e1", 20.0),
        ("a = x*x; a = a+1;\n a + x;", 13.0),
        ("2 × x − 1", 5.0),
    ];
    for (text, truth) in cases {
        assert_eq!(at(text, 3.0), [truth], "{text}");
    }
    assert_eq!(at("x, 2*x, 7", 3.0), [3.0, 6.0, 7.0]);
}

#[test]
fn an_input_hides_a_constant() {
    assert_eq!(Formula::parse("2*e", &["e".into()]).unwrap().evaluate(&[3.0], 1), [6.0]);
}

#[test]
fn min_and_max_keep_nan() {
    assert!(
        at("max(sqrt(x), 0), max(0, sqrt(x)), min(sqrt(x), 0), min(0, sqrt(x))", -1.0)
            .iter()
            .all(|v| v.is_nan())
    );
}

#[test]
fn errors_point_at_the_place_and_suggest_a_name() {
    assert_eq!(
        complaint("1 + sinn(x)"),
        "in the formula, at character 5: unknown function `sinn`; did you mean `sin`?\n  1 + sinn(x)\n      ^^^^"
    );
    let cases = [
        ("tmep", "did you mean `temp`"),
        ("y", "the inputs are x, temp"),
        ("arctan(x)", "did you mean `atan`"),
        ("2x", "write `*`"),
        ("x(1+x)", "write `*`"),
        ("sin x", "is a function"),
        ("np.sin(x)", "no prefix"),
        ("sin(x", "never closed"),
        ("x)", "never opened"),
        ("x +", "should come here"),
        ("", "should come here"),
        ("atan2(x)", "two arguments"),
        ("1.2.3", "not a number"),
        ("1e999", "too large"),
        ("y = x", "result is missing"),
        ("x = 1; x", "is an input"),
        ("x; x", "separate outputs"),
        ("x²", "x^2"),
    ];
    for (text, expected) in cases {
        assert!(complaint(text).contains(expected), "{text}: {}", complaint(text));
    }
}

#[test]
fn size_and_nesting_have_limits_above_real_use() {
    assert!(complaint(&"(".repeat(50_000)).contains("nesting"));
    assert!(complaint(&"-".repeat(50_000)).contains("nesting"));
    assert!(complaint(&"x+".repeat(60_000)).contains("limit"));
    assert_eq!(at(&format!("{}x", "x+".repeat(40_000)), 1.0), [40_001.0]);
}

#[test]
fn random_text_never_panics() {
    let pieces =
        ["x", "1", ".", "e", "-", "^", "**", "(", ")", ",", ";", "=", "sin", "é", " ", "max(", "a"];
    let mut random = mulnet_runtime::base::random::Random::new(0, 0);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let text: String =
            (0..random.below(7)).map(|_| pieces[random.below(pieces.len())]).collect();
        if let Ok(formula) = Formula::parse(&text, &["x".into()]) {
            accepted += formula.evaluate(&[0.5], 1).len();
        }
    }
    assert!(accepted > 100);
}

#[test]
fn cancellation_shows_in_the_rounding_estimate() {
    let rounding = |text: &str, x: f64| {
        let formula = Formula::parse(text, &["x".into()]).unwrap();
        formula.rounding(&[x], &formula.evaluate(&[x], 1), 1)[0]
    };
    assert!((1e-7..1e-5).contains(&rounding("(exp(x)+1e10)-1e10", 0.3)));
    assert!((1e-5..1e-3).contains(&rounding("(1-cos(x))/x^2", 1e-6)));
    assert!(rounding("sin(x)/x", 1e-6) < 1e-15);
}
