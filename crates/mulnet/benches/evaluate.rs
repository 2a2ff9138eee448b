//! The speed of fitting and evaluating formulas, as ratios to baselines that are timed in the same run.
//!
//! Run it with `cargo bench`. Words after `--` pick the workloads whose names contain them.

use std::{f64::consts::PI, hint::black_box, time::Instant};

use mulnet::{Domain, Fit, Model};
use serde_json::{Value, json};

const POINTS: usize = 1_000_000;

type Ranges = &'static [(&'static str, f64, f64)];

const FRANKE: &str = "u = 9*x; v = 9*y; 0.75*exp(-((u-2)^2 + (v-2)^2)/4) + 0.75*exp(-(u+1)^2/49 - (v+1)/10) \
    + 0.5*exp(-((u-7)^2 + (v-3)^2)/4) - 0.2*exp(-(u-4)^2 - (v-7)^2)";
const BLACK_SCHOLES: &str = "w = v*sqrt(t); d = (log(s/100) + 0.03*t)/w + w/2; \
    (s*erfc(-d/sqrt(2)) - 100*exp(-0.03*t)*erfc((w-d)/sqrt(2)))/2";

fn workloads() -> Vec<(&'static str, String, Ranges)> {
    let newton_steps = "a = a - (a - k*sin(a) - m)/(1 - k*cos(a)); ".repeat(8);
    vec![
        ("exp", "exp(x)".into(), &[("x", -1.0, 1.0)]),
        ("runge", "1/(1+25*x^2)".into(), &[("x", -1.0, 1.0)]),
        ("j0", "j0(x)".into(), &[("x", 0.0, 100.0)]),
        ("erf", "erf(x)".into(), &[("x", -4.0, 4.0)]),
        ("lgamma", "lgamma(x)".into(), &[("x", 0.1, 10.0)]),
        ("sqrt", "sqrt(x)".into(), &[("x", 1e-6, 1.0)]),
        ("abs", "abs(x-0.3)".into(), &[("x", -1.0, 1.0)]),
        ("tanh50", "tanh(50*x)".into(), &[("x", -1.0, 1.0)]),
        ("franke", FRANKE.into(), &[("x", 0.0, 1.0), ("y", 0.0, 1.0)]),
        ("jv", "jv(v, x)".into(), &[("v", 0.0, 5.0), ("x", 1.0, 30.0)]),
        ("kepler", format!("a = m + 0.85*k; {newton_steps} a"), &[("m", 0.0, PI), ("k", 0.0, 0.9)]),
        (
            "gauss_cos",
            "exp(-(x^2+y^2+z^2))*cos(3*x*y+z)".into(),
            &[("x", -1.0, 1.0), ("y", -1.0, 1.0), ("z", -1.0, 1.0)],
        ),
        (
            "black_scholes",
            BLACK_SCHOLES.into(),
            &[("s", 80.0, 120.0), ("t", 0.25, 2.0), ("v", 0.1, 0.5)],
        ),
    ]
}

/// The least time of several runs, in nanoseconds for each of `count` items.
fn nanoseconds(count: usize, mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..9).map(time).fold(f64::INFINITY, f64::min) * 1e9 / count as f64
}

fn random_points(domain: &Domain, count: usize) -> Vec<f64> {
    let mut random = rand_pcg::Pcg64::new(1, 1);
    let mut uniform =
        || (rand_pcg::rand_core::Rng::next_u64(&mut random) >> 11) as f64 / (1u64 << 53) as f64;
    (0..count)
        .flat_map(|_| domain.bounds())
        .map(|(low, high)| low + (high - low) * uniform())
        .collect()
}

fn batch_time(model: &Model, count: usize, threads: usize) -> f64 {
    let (points, mut values) = (random_points(model.domain(), count), vec![0.0; count]);
    nanoseconds(count, || drop(model.evaluation().threads(threads).rows_into(&points, &mut values)))
}

/// A loop that reads, scales and writes a million doubles.
fn baseline() -> f64 {
    let (from, mut to) = (vec![1.5; POINTS], vec![0.0; POINTS]);
    nanoseconds(POINTS, || {
        black_box(&mut to).iter_mut().zip(black_box(&from)).for_each(|(to, from)| *to = from * 1.1)
    })
}

fn call_time(points: &[f64], call: impl Fn(f64) -> f64) -> f64 {
    nanoseconds(points.len(), || {
        for &x in points {
            black_box(call(black_box(x)));
        }
    })
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn formulas(is_wanted: impl Fn(&str) -> bool) {
    println!(
        "| workload | tol | fit, s | ns | × baseline | one call, × exp | network |\n|{}",
        " --- |".repeat(7)
    );
    let (mut ratios, mut calls) = ([const { Vec::new() }; 3], Vec::new());
    let exp_points = random_points(&Domain::new([("x", -1.0, 1.0)]).unwrap(), 100_000);
    for (name, formula, ranges) in workloads().into_iter().filter(|workload| is_wanted(workload.0))
    {
        for tol in [1e-6, 1e-10] {
            let start = Instant::now();
            let model = Fit::new(Domain::new(ranges.to_vec()).unwrap())
                .tol(tol)
                .run_formula(&formula)
                .unwrap();
            let (seconds, time) = (start.elapsed().as_secs_f64(), batch_time(&model, POINTS, 1));
            let (ratio, mut call) = (time / baseline(), String::new());
            ratios[ranges.len() - 1].push(ratio);
            if ranges.len() == 1 {
                let own = call_time(&random_points(model.domain(), 100_000), |x| model.value(&[x]));
                calls.push(own / call_time(&exp_points, f64::exp));
                call = format!("{:.1}", calls[calls.len() - 1]);
            }
            let network = model.report().reason.as_deref().unwrap_or_default();
            println!(
                "| {name} | {tol:e} | {seconds:.2} | {time:.2} | {ratio:.1} | {call} | {network} |"
            );
        }
    }
    println!(
        "\nbaseline: {:.2} ns; f64::exp: {:.1} ns",
        baseline(),
        call_time(&exp_points, f64::exp)
    );
    for (inputs, ratios) in (1..).zip(&ratios).filter(|(_, ratios)| !ratios.is_empty()) {
        println!("{inputs} inputs: {:.1} × baseline (geometric mean)", geometric_mean(ratios));
    }
    let worst = calls.iter().copied().fold(0.0, f64::max);
    println!(
        "one call: {:.1} × f64::exp (geometric mean), at worst {worst:.1}",
        geometric_mean(&calls)
    );
}

/// Twelve independent chains of multiply-adds, which keep every unit busy. Returns their number.
#[cfg(target_arch = "x86_64")]
macro_rules! chains {
    ($name:ident, $features:literal, $splat:ident, $mul_add:ident, $lanes:literal) => {
        #[target_feature(enable = $features)]
        fn $name(steps: usize) -> usize {
            use std::arch::x86_64::{$mul_add, $splat};
            let (factor, term) = ($splat(black_box(0.999)), $splat(black_box(0.001)));
            let mut sums = black_box([factor; 12]);
            for _ in 0..steps {
                for sum in &mut sums {
                    *sum = $mul_add(*sum, factor, term);
                }
            }
            black_box(sums).len() * $lanes * steps
        }
    };
}
#[cfg(target_arch = "x86_64")]
chains!(avx512_chains, "avx512f", _mm512_set1_pd, _mm512_fmadd_pd, 8);
#[cfg(target_arch = "x86_64")]
chains!(avx2_chains, "avx2,fma", _mm256_set1_pd, _mm256_fmadd_pd, 4);

fn plain_chains(steps: usize) -> usize {
    let (factor, term, mut sums) = (black_box(0.999f64), black_box(0.001), black_box([1.0f64; 24]));
    for _ in 0..steps {
        for sum in &mut sums {
            *sum = if cfg!(target_arch = "aarch64") {
                sum.mul_add(factor, term)
            } else {
                *sum * factor + term
            };
        }
    }
    black_box(sums).len() * steps
}

/// The nanoseconds of one multiply-add at the processor's peak.
fn peak() -> f64 {
    let run = |steps| match mulnet::instruction_set() {
        // SAFETY: the library has found these instruction sets.
        #[cfg(target_arch = "x86_64")]
        "avx512" => unsafe { avx512_chains(steps) },
        #[cfg(target_arch = "x86_64")]
        "avx2" => unsafe { avx2_chains(steps) },
        _ => plain_chains(steps),
    };
    nanoseconds(run(1) * 2_000_000, || _ = run(2_000_000))
}

/// A model of one input with these layers, by way of the model file.
fn model_with(layers: Value, output: usize) -> Model {
    let any =
        Fit::new(Domain::new([("x", -1.0, 1.0)]).unwrap()).smooth(true).run_formula("x").unwrap();
    let mut file: Value = serde_json::from_str(&any.to_json()).unwrap();
    (file["network"]["layers"], file["network"]["outputs"]) = (layers, json!([output]));
    Model::from_json(&file.to_string()).unwrap()
}

fn long_networks() {
    const WIDTH: usize = 64;
    let series = |degree: usize| {
        let layer = json!([{"series": {"inputs": [0], "coefficients": [vec![0.01; degree + 1]], "wiring": "tree"}}]);
        (format!("series of degree {degree}"), model_with(layer, 1), degree)
    };
    let dense = |inputs: std::ops::Range<usize>, rows: usize| {
        let weights = vec![0.01; inputs.len() * rows];
        json!({"dense": {"inputs": inputs.collect::<Vec<_>>(), "weights": weights, "bias": vec![0.1; rows]}})
    };
    let after = |layer: usize| 1 + layer * WIDTH..1 + (layer + 1) * WIDTH;
    let layers = json!([
        dense(0..1, WIDTH),
        dense(after(0), WIDTH),
        dense(after(1), WIDTH),
        dense(after(2), 1)
    ]);
    let network = (
        format!("dense layers of width {WIDTH}"),
        model_with(layers, after(3).start),
        2 * WIDTH * (WIDTH + 1),
    );
    println!(
        "\n| network | ns | share of the multiply-add peak | two threads over one |\n|{}",
        " --- |".repeat(4)
    );
    for (name, model, multiply_adds) in [series(200), series(1000), network] {
        let count = POINTS.min(2_000_000_000 / multiply_adds);
        // A shared machine changes its pace, so all three are timed in turns.
        let (mut one, mut two, mut least) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
        for _ in 0..5 {
            one = one.min(batch_time(&model, count, 1));
            two = two.min(batch_time(&model, count, 2));
            least = least.min(peak());
        }
        println!(
            "| {name} | {one:.1} | {:.0}% | {:.2} |",
            100.0 * least * multiply_adds as f64 / one,
            one / two
        );
    }
}

fn main() {
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    println!("instruction set: {}\n", mulnet::instruction_set());
    formulas(is_wanted);
    if is_wanted("long") {
        long_networks();
    }
}
