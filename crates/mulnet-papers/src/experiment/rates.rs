//! Depth and neurons against tolerance and dimension, beside the rates of the paper's Table 1.
//!
//! Every point is a network that was built and measured. Spectra are sampled as in the proofs, with
//! as many terms as Maurey's bound asks for.

use mulnet_export::plot::figure::{Figure, Mark, Panel, Scale, Trace};
use mulnet_runtime::{
    base::{error::Result, float::Exact},
    geometry::domain::Domain,
};

use super::{Lab, lab::Files};
use crate::construct::{BuildOptions, Construction, Refine, Units, Wiring};

/// The paper's networks are chains.
const NETWORKS: [(Units, Wiring); 4] = [
    (Units::Product, Wiring::Chain),
    (Units::Relu, Wiring::Chain),
    (Units::Product, Wiring::Tree),
    (Units::Relu, Wiring::Tree),
];

/// Both have C_F = 1. The second falls barely fast enough for the order 2, so its band matters.
const FLAT: &str = "1/6";
const HEAVY_TAILED: &str = "0.25/(1 + w^2/4)^1.5";
const TOLERANCES: &[f64] = &[0.3, 0.2, 0.12, 0.08, 0.05, 0.03];

#[derive(Clone, Copy)]
enum Variable {
    LogTolerance,
    Tolerance,
    Dimension,
}

impl Variable {
    fn name(self) -> &'static str {
        ["ln(1/tol)", "1/tol", "dimension"][self as usize]
    }

    fn of(self, tol: f64, dim: usize) -> f64 {
        [-tol.ln(), 1.0 / tol, dim as f64][self as usize]
    }
}

struct RateSweep {
    name: &'static str,
    title: &'static str,
    tolerances: &'static [f64],
    dimensions: &'static [usize],
    build: fn(usize) -> Result<Construction>,
    /// For depth and for neurons: what they grow with, and the paper's power of that for product
    /// and for ReLU networks.
    rates: [(Variable, [f64; 2]); 2],
}

const SWEEPS: [RateSweep; 4] = [
    RateSweep {
        name: "analytic",
        title: "1/(1 + 4x²)",
        tolerances: &[1e-2, 1e-3, 1e-4, 1e-6, 1e-8, 1e-10, 1e-12],
        dimensions: &[1],
        build: |_| {
            let domain = Domain::new([("x", -1.0, 1.0)])?;
            Ok(Construction::Analytic { formula: "1/(1 + 4*x^2)".into(), domain })
        },
        rates: [(Variable::LogTolerance, [1.0, 2.0]); 2],
    },
    RateSweep {
        name: "bandlimited",
        title: "band 3, 2 inputs",
        tolerances: TOLERANCES,
        dimensions: &[2],
        build: |dim| Ok(Construction::Bandlimited { spectrum: FLAT.into(), dim, band: 3.0 }),
        rates: [(Variable::LogTolerance, [1.0, 2.0]), (Variable::Tolerance, [2.0, 2.0])],
    },
    RateSweep {
        name: "sobolev",
        title: "order 2, 2 inputs",
        tolerances: TOLERANCES,
        dimensions: &[2],
        build: |dim| Ok(Construction::Sobolev { spectrum: HEAVY_TAILED.into(), dim, order: 2 }),
        rates: [(Variable::Tolerance, [0.5, 1.0]), (Variable::Tolerance, [2.5, 3.0])],
    },
    RateSweep {
        name: "sobolev",
        title: "order 2, tol 0.1",
        tolerances: &[0.1],
        dimensions: &[2, 4, 8, 16, 32, 64],
        build: |dim| Ok(Construction::Sobolev { spectrum: HEAVY_TAILED.into(), dim, order: 2 }),
        rates: [(Variable::Dimension, [1.0, 2.0]); 2],
    },
];

pub(super) fn run(lab: &mut Lab) -> Result<Files> {
    let mut sizes = "construction,units,wiring,dimension,tol,error,depth,neurons\n".to_string();
    let mut slopes = "construction,units,wiring,quantity,against,slope,paper_slope\n".to_string();
    let mut panels = Vec::new();
    for (index, sweep) in SWEEPS.iter().enumerate() {
        let RateSweep { name, title, tolerances, dimensions, build, rates } = *sweep;
        let mut pair = [0, 1].map(|side| {
            let [x, y] = [rates[side].0.name(), ["depth", "neurons"][side]].map(Scale::log);
            Panel::new(format!("{name}: {title}"), x, y, Vec::new())
        });
        let cases = tolerances.iter().flat_map(|tol| dimensions.iter().map(move |dim| (tol, dim)));
        for (colour, (units, wiring)) in NETWORKS.into_iter().enumerate() {
            let fraction =
                (index * NETWORKS.len() + colour) as f64 / (SWEEPS.len() * NETWORKS.len()) as f64;
            (lab.watch.progress.stage, lab.watch.progress.fraction) = (name, fraction);
            let (start, mut curves) = (format!("{name},{units},{wiring}"), [vec![], vec![]]);
            for (&tol, &dim) in cases.clone() {
                let mut options = BuildOptions { tol: Some(tol), ..BuildOptions::default() };
                (options.units, options.wiring) = (Some(units), Some(wiring));
                if name != "analytic" {
                    options.refine = Some(Refine::None);
                    options.terms = Some(tol.powi(-2).round() as usize);
                }
                let report = lab.build(build(dim)?, options, 0)?;
                let counts = [report.depth, report.neurons].map(Option::unwrap_or_default);
                let (error, [depth, neurons]) = (Exact(report.error), counts);
                sizes += &format!("{start},{dim},{},{error},{depth},{neurons}\n", Exact(tol));
                for ((curve, count), (variable, _)) in curves.iter_mut().zip(counts).zip(rates) {
                    curve.push((variable.of(tol, dim), count as f64));
                }
            }
            for ((panel, points), (_, powers)) in pair.iter_mut().zip(curves).zip(rates) {
                let slope = format!("{:.2}", log_slope(&points));
                let paper = powers[usize::from(units == Units::Relu)];
                slopes += &format!("{start},{},{},{slope},{paper}\n", panel.y.label, panel.x.label);
                let (mark, beside) = match wiring {
                    Wiring::Chain => (Mark::Line, format!(" (paper {paper})")),
                    _ => (Mark::Dashes, String::new()),
                };
                let label = format!("{units} {wiring}: {slope}{beside}");
                panel.series.push(Trace::new(label, mark, colour % 2, points));
            }
        }
        panels.extend(pair.map(Panel::with_room_for_legend));
    }
    let title = "Sizes of product and ReLU networks, with their log-log slopes".into();
    let figure = Figure { title, columns: 2, panels }.to_svg();
    Ok(vec![("rates.csv", sizes), ("rates-slopes.csv", slopes), ("rates.svg", figure)])
}

/// The slope of the least-squares line through the logarithms of `points`.
pub(super) fn log_slope(points: &[(f64, f64)]) -> f64 {
    let middle = points.iter().map(|point| point.0.ln()).sum::<f64>() / points.len() as f64;
    let moment = |of: fn(&(f64, f64)) -> f64| -> f64 {
        points.iter().map(|point| (point.0.ln() - middle) * of(point).ln()).sum()
    };
    moment(|point| point.1) / moment(|point| point.0)
}
