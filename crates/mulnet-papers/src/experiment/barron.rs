//! The error of one hidden layer against its units, beside Barron's bound, and the many nearly
//! orthogonal directions that make a bound without the dimension surprising.

use mulnet_export::plot::figure::{Figure, Mark, Panel, Scale, Trace};
use mulnet_runtime::base::{
    error::Result,
    float::{Exact, rms},
    random::Random,
};

use super::{Lab, lab::Files, rates::log_slope};
use crate::construct::{BuildOptions, Construction, Refine, Units};

const DRAWN_UNITS: &[usize] = &[8, 32, 128, 512, 2048];
const FITTED_UNITS: &[usize] = &[2, 4, 8, 16, 32];
/// The bound is on the mean square over draws, so each point is the RMS of this many.
const DRAWS: u64 = 6;
const DIRECTION_TRIALS: usize = 15;

/// The errors of one kind of network, and the bound on them.
struct ErrorCurve {
    errors: Vec<(f64, f64)>,
    bounds: Vec<(f64, f64)>,
}

impl ErrorCurve {
    fn measure(
        lab: &mut Lab,
        table: &mut String,
        dim: usize,
        units: Units,
        refine: Refine,
    ) -> Result<Self> {
        // That of exp(−4.5·‖x − centre‖²/d), whose values are alike in all dimensions.
        let spectrum = format!("exp(-{dim}*w^2/18)*sqrt({dim}/(18*pi))");
        let (counts, draws) =
            if refine == Refine::None { (DRAWN_UNITS, DRAWS) } else { (FITTED_UNITS, 1) };
        let mut curve = Self { errors: Vec::new(), bounds: Vec::new() };
        for &count in counts {
            let build = || Construction::Barron { spectrum: spectrum.clone(), dim };
            let options = || BuildOptions {
                phase: Some("-w/2".into()),
                units: Some(units),
                refine: Some(refine),
                terms: Some(count),
                ..BuildOptions::default()
            };
            let reports: Vec<_> = (0..draws)
                .map(|draw| lab.build(build(), options(), draw))
                .collect::<Result<_>>()?;
            let error = rms(reports.iter().map(|report| report.per_output[0].rmse));
            let bound = reports[0].bound.unwrap_or(f64::NAN);
            let [rmse, most] = [error, bound].map(Exact);
            *table += &format!("{dim},{units},{refine},{count},{draws},{rmse},{most}\n");
            curve.errors.push((count as f64, error));
            curve.bounds.push((count as f64, bound));
            lab.watch.progress.fraction += 0.9 / 50.0;
        }
        Ok(curve)
    }

    fn line(&self, name: impl std::fmt::Display, colour: usize) -> Trace {
        let label = format!("{name}: slope {:.2}", log_slope(&self.errors));
        Trace { label, mark: Mark::Line, colour, points: self.errors.clone() }
    }

    fn bound(&self, label: &str, colour: usize) -> Trace {
        Trace::new(label, Mark::Dashes, colour, self.bounds.clone())
    }
}

pub(super) fn run(lab: &mut Lab) -> Result<Files> {
    lab.watch.progress.stage = "building";
    let mut errors = "dimension,units,refine,neurons,draws,rmse,bound\n".to_string();
    let titles =
        ["drawn units, 8 inputs", "drawn cosines, with their bounds", "fitted units, 8 inputs"];
    let [mut drawn, mut by_dimension, mut fitted] =
        titles.map(|title| Panel::new(title, Scale::log("units"), Scale::log("RMS error"), vec![]));
    for (colour, dim) in [2, 8, 64].into_iter().enumerate() {
        let curve = ErrorCurve::measure(lab, &mut errors, dim, Units::Cosine, Refine::None)?;
        by_dimension
            .series
            .extend([curve.line(format!("{dim} inputs"), colour), curve.bound("", colour)]);
        if dim == 8 {
            drawn.series.extend([curve.line(Units::Cosine, 0), curve.bound("rC/√N", 0)]);
        }
    }
    for (units, colour) in [Units::Step, Units::Sigmoid, Units::Relu].into_iter().zip(1..) {
        let curve = ErrorCurve::measure(lab, &mut errors, 8, units, Refine::None)?;
        drawn.series.push(curve.line(units, colour));
        drawn.series.extend((units == Units::Relu).then(|| curve.bound("2rC/√N", 6)));
    }
    for (colour, units) in
        [Units::Cosine, Units::Step, Units::Sigmoid, Units::Relu].into_iter().enumerate()
    {
        let curve = ErrorCurve::measure(lab, &mut errors, 8, units, Refine::Frequencies)?;
        fitted.series.push(curve.line(units, colour));
    }
    let (directions, panel) = directions(lab)?;
    let title = "Barron's theorem on a Gaussian bump".into();
    let panels =
        vec![drawn.with_room_for_legend(), by_dimension.with_room_for_legend(), fitted, panel];
    let figure = Figure { title, columns: 2, panels }.to_svg();
    Ok(vec![("barron.csv", errors), ("barron-directions.csv", directions), ("barron.svg", figure)])
}

fn directions(lab: &mut Lab) -> Result<(String, Panel)> {
    lab.watch.progress.stage = "drawing directions";
    let (mut table, mut points) = ("dimension,directions,bound\n".to_string(), Vec::new());
    let promised = |dim: f64| (dim / 12.0).exp2();
    for dim in (12..=84).step_by(12) {
        let mut random = Random::new(lab.seed, dim as u64);
        let mut counts = Vec::new();
        for _ in 0..DIRECTION_TRIALS {
            lab.watch.tick()?;
            counts.push(directions_apart(dim, &mut random));
        }
        counts.sort_unstable();
        let median = counts[DIRECTION_TRIALS / 2];
        table += &format!("{dim},{median},{}\n", promised(dim as f64));
        points.push((dim as f64, median as f64));
    }
    let bounds = points.iter().map(|&(dim, _)| (dim, promised(dim))).collect();
    let series = vec![
        Trace::new("median of 15 trials", Mark::Line, 0, points),
        Trace::new("2^(d/12), by the union bound", Mark::Dashes, 6, bounds),
    ];
    let title = "random directions, all over 60° apart";
    Ok((table, Panel::new(title, Scale::linear("dimension"), Scale::log("directions"), series)))
}

/// How many random directions come before the first that is within 60° of an earlier one.
fn directions_apart(dim: usize, random: &mut Random) -> usize {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut kept: Vec<f64> = Vec::new();
    loop {
        let next: Vec<f64> = (0..dim).map(|_| random.normal()).collect();
        let length = dot(&next, &next).sqrt();
        if kept.chunks(dim).any(|other| dot(other, &next) >= length / 2.0) {
            return kept.len() / dim;
        }
        kept.extend(next.iter().map(|x| x / length));
    }
}
