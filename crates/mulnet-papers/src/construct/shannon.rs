//! Example 1: Shannon's sinc series through samples on a grid, with each sinc a polynomial.

use std::{borrow::Cow, f64::consts::PI, path::PathBuf};

use mulnet_fit::{
    numerics::{
        chebyshev::{self, UNIT},
        tensor::Tensor,
        threads::parallel_map,
    },
    table::TableOptions,
};
use mulnet_runtime::{
    base::{
        error::{Error, Result, did_you_mean},
        float::{Exact, largest},
        samples,
    },
    geometry::{
        domain::{Domain, check_names},
        region::Span,
    },
    model::{Model, report::counted},
    network::{Builder, Layer, Network, Value, Wiring},
};

use super::{
    job::{BuildJob, DraftNet, Subject},
    layout::{PolyRidge, lay_out, warn_of_powers},
    polynomial::{CHECKS, probe_each_wave},
    size::{NetworkSize, check_degree},
};

pub enum SampleTable {
    File(PathBuf),
    Rows(Vec<String>, Vec<f64>),
}

/// Checking takes time as the number of samples.
const MAX_SAMPLES: usize = 300_000;
/// With several inputs, each sinc is a sum over one shared basis, whose degree has a limit.
const MAX_SIDE: usize = 2048;
/// How far from its place on the grid a sample may lie, in steps. Tables round their numbers.
const SLACK: f64 = 0.01;
/// Without a tolerance, the polynomials go on to rounding level: this share of the peak.
const ROUNDING: f64 = 1e-13;
/// With one, they aim this factor below it, which leaves room for the judge's margin.
const SAFETY: f64 = 3.0;

struct SampleGrid {
    domain: Domain,
    output: String,
    values: Tensor,
}

pub(super) fn build(
    job: &mut BuildJob,
    input: SampleTable,
    file: &TableOptions,
    target: Option<&str>,
) -> Result<Model> {
    let mut losses = Vec::new();
    let SampleGrid { domain, output, values } = match input {
        SampleTable::Rows(columns, rows) => {
            file.refuse().and_then(|()| SampleGrid::new(columns, &rows, target))?
        }
        SampleTable::File(path) => {
            let (mut table, mut rows) = (file.open(&path)?, Vec::new());
            table.prefer_heading_with(&Vec::from_iter(target.map(String::from)));
            let count = table.read(MAX_SAMPLES + 1, &mut rows)?;
            losses = table.losses();
            let width = rows.len() / count.max(1);
            let unnamed =
                || (1..width).map(|axis| format!("x{axis}")).chain(["f".into()]).collect();
            let columns = table.header().map_or_else(unnamed, <[String]>::to_vec);
            SampleGrid::new(columns, &rows, target).map_err(|error| error.within(path.display()))?
        }
    };
    let (spans, sides, threads) = (domain.spans().to_vec(), values.shape.clone(), job.threads);
    let longest = sides.iter().copied().max().unwrap_or(0);
    check_degree(node_count(longest) as f64, "use a part of the table")?;
    if spans.len() > 1 && (longest > MAX_SIDE || job.wiring.of_series().is_none()) {
        return Err(Error::argument(format!(
            "a grid of several inputs may have up to {MAX_SIDE} samples along each, and has no wiring `powers`"
        )));
    }
    let function = |points: &[f64]| Ok(sinc_series(&values, &spans, points, threads));
    let mut subject = Subject { output, ..job.subject(domain, function, CHECKS)? };
    if let [span] = spans[..] {
        probe_each_wave(&mut subject.test_set, span, node_count(longest))?;
    }
    let grid: Vec<String> = sides.iter().map(usize::to_string).collect();
    let peak = largest(values.data.iter().copied());
    job.finish(subject, |job, test_set, share| {
        let budget = share * test_set.allowed().map_or(ROUNDING * peak, |allowed| allowed / SAFETY);
        let rounding = 16.0 * f64::EPSILON * peak * (longest * longest) as f64;
        let mut warnings = Vec::new();
        let (network, degree) = match job.wiring.of_series().filter(|_| spans.len() > 1) {
            Some(wiring) => contraction(&values, &spans, wiring, budget / peak)?,
            None => {
                let nodes = chebyshev::nodes(UNIT, node_count(longest));
                let at_nodes = sinc_series(&values, &[UNIT], &nodes, threads);
                let mut series = chebyshev::coefficients(at_nodes, UNIT, &nodes);
                chebyshev::chop(&mut series, budget);
                let term = PolyRidge::new(vec![1.0], series, job.wiring)?;
                warnings = warn_of_powers(job, term.rounding(job.wiring), peak, test_set.allowed());
                let degree = term.degree();
                (lay_out(job, vec![spans[0].frame()], &[term], 0.0)?.0, degree)
            }
        };
        warnings.extend(losses.iter().cloned());
        warnings.push(
            "the error is against the sinc series of these samples, which is the sampled function \
             only if that is bandlimited and is 0 at all grid points beyond the table"
                .into(),
        );
        let reason = format!(
            "the sinc series of {} samples, degree {degree}, {} wiring",
            grid.join(" × "),
            job.wiring
        );
        Ok(DraftNet { warnings, ..DraftNet::new(network, reason, rounding) })
    })
}

/// The fastest wave on a side of this many samples turns by R radians from the middle to an end.
/// Its series has died out some R^(1/3) after degree R.
fn node_count(side: usize) -> usize {
    let radius = PI * (side - 1) as f64 / 2.0;
    (radius + 12.0 * radius.cbrt() + 8.0) as usize
}

/// The sinc of each of `side` samples that span [-1, 1], at `t`.
fn sincs(side: usize, t: f64) -> impl Iterator<Item = f64> {
    let position = (t + 1.0) / 2.0 * (side - 1) as f64;
    let nearest = position.round();
    // All of them share one sine, up to its sign.
    let sine =
        (PI * (position - nearest)).sin() / PI * if nearest % 2.0 == 0.0 { 1.0 } else { -1.0 };
    (0..side).map(move |k| match position - k as f64 {
        0.0 => 1.0,
        distance if k % 2 == 0 => sine / distance,
        distance => -sine / distance,
    })
}

fn sinc_series(samples: &Tensor, spans: &[Span], points: &[f64], threads: usize) -> Vec<f64> {
    const JOB: usize = 64;
    let value = |point: &[f64]| {
        let mut rest = Cow::from(&samples.data);
        for ((&side, span), &x) in samples.shape.iter().zip(spans).zip(point) {
            let mut sum = vec![0.0; rest.len() / side];
            for (slice, sinc) in rest.chunks(sum.len()).zip(sincs(side, span.frame().apply(x))) {
                sum.iter_mut().zip(slice).for_each(|(sum, sample)| *sum += sinc * sample);
            }
            rest = sum.into();
        }
        rest[0]
    };
    let of_job = |points: &[f64]| Vec::from_iter(points.chunks(spans.len()).map(value));
    parallel_map(threads, points.chunks(JOB * spans.len()), of_job).concat()
}

/// The series summed along one input after another, off by at most `budget` times the largest
/// sample. Also returns the highest degree.
fn contraction(
    samples: &Tensor,
    spans: &[Span],
    wiring: Wiring,
    budget: f64,
) -> Result<(Network, usize)> {
    let weights = samples.shape.iter().map(|&side| side * node_count(side)).sum::<usize>()
        + samples.data.len();
    NetworkSize { neurons: samples.data.len() as f64, weights: weights as f64 }
        .check("this table", "use a part of it")?;
    // The sincs of a side sum to at most about this in magnitude, and so magnify the others' errors.
    let gain: f64 = samples.shape.iter().map(|&side| 1.0 + (side as f64).ln() * 2.0 / PI).product();
    let (mut builder, mut highest) = (Builder::on(spans), 0);
    let mut sums: Vec<Value> = Vec::new();
    for (input, &side) in samples.shape.iter().enumerate().rev() {
        let nodes = chebyshev::nodes(UNIT, node_count(side));
        let at_nodes = Tensor::new(
            vec![nodes.len(), side],
            nodes.iter().flat_map(|&t| sincs(side, t)).collect(),
        );
        let series = chebyshev::interpolate(&at_nodes, 0, UNIT, &nodes).data;
        let mut sizes: Vec<f64> =
            series.chunks(side).map(|row| row.iter().map(|c| c.abs()).sum()).collect();
        chebyshev::chop(&mut sizes, budget / (gain * spans.len() as f64));
        let degree = sizes.len().max(2) - 1;
        highest = highest.max(degree);
        let inputs = builder.push(Layer::Basis { input: input as Value, degree, wiring }).collect();
        let weights =
            (0..side * degree).map(|at| series[(at % degree + 1) * side + at / degree]).collect();
        let sincs: Vec<Value> =
            builder.push(Layer::Dense { inputs, weights, bias: series[..side].to_vec() }).collect();
        let layer = if sums.is_empty() {
            Layer::Dense {
                inputs: sincs,
                weights: samples.data.clone(),
                bias: vec![0.0; samples.data.len() / side],
            }
        } else {
            let row =
                |line: &[Value]| line.iter().zip(&sincs).map(|(&sum, &sinc)| [sum, sinc]).collect();
            Layer::Gate { rows: sums.chunks(side).map(row).collect() }
        };
        sums = builder.push(layer).collect();
    }
    Ok((builder.finish(sums), highest))
}

impl SampleGrid {
    /// The rows may come in any order.
    fn new(mut columns: Vec<String>, rows: &[f64], target: Option<&str>) -> Result<Self> {
        let width = columns.len();
        if width < 2 || rows.is_empty() || !rows.len().is_multiple_of(width) {
            return Err(Error::format(
                "the table needs whole rows, with a column for each input and one for the value",
            ));
        }
        check_names("input or output", &columns)?;
        let count = rows.len() / width;
        if count > MAX_SAMPLES {
            return Err(Error::argument(format!(
                "the table has more than {}",
                counted(MAX_SAMPLES, "row")
            )));
        }
        if let Some(at) = rows.iter().position(|cell| !cell.is_finite()) {
            let (row, name) = (at / width + 1, &columns[at % width]);
            return Err(Error::format(format!(
                "`{name}` is blank or not finite in row {row} of the data"
            )));
        }
        let output = target.map_or(Ok(width - 1), |name| {
            columns.iter().position(|column| column == name).ok_or_else(|| {
                let hint = did_you_mean(name, columns.iter().map(String::as_str));
                Error::format(format!("there is no column `{name}`{hint}"))
            })
        })?;
        let column = |index: usize| samples::column(rows, index, width);
        let (mut inputs, mut sides, mut places) = (Vec::new(), Vec::new(), vec![0usize; count]);
        for index in (0..width).filter(|&index| index != output) {
            let (span, side) = even_steps(column(index).collect()).map_err(|fault| {
                Error::format(format!(
                    "the samples are not on a regular grid: `{}` {fault}",
                    columns[index]
                ))
            })?;
            sides.push(side);
            for (place, x) in places.iter_mut().zip(column(index)) {
                let step = span.lattice_position(side - 1, x).round() as usize;
                *place = place.saturating_mul(side).saturating_add(step);
            }
            inputs.push((columns[index].clone(), span.low, span.high));
        }
        let mut order: Vec<(usize, f64)> = places.into_iter().zip(column(output)).collect();
        order.sort_by_key(|sample| sample.0);
        let cells: f64 = sides.iter().map(|&side| side as f64).product();
        if cells != count as f64 || order.iter().zip(0..).any(|(sample, place)| sample.0 != place) {
            let grid: Vec<String> = sides.iter().map(usize::to_string).collect();
            return Err(Error::format(format!(
                "the {} do not hold each point of the {} grid exactly once",
                counted(count, "row"),
                grid.join(" × ")
            )));
        }
        let values = Tensor::new(sides, order.into_iter().map(|sample| sample.1).collect());
        Ok(Self { domain: Domain::new(inputs)?, output: columns.swap_remove(output), values })
    }
}

/// The range of `coordinates` and the number of evenly spaced values that they take.
fn even_steps(mut coordinates: Vec<f64>) -> Result<(Span, usize), String> {
    coordinates.sort_by(f64::total_cmp);
    let span = Span { low: coordinates[0], high: coordinates[coordinates.len() - 1] };
    let widest = largest(coordinates.windows(2).map(|pair| pair[1] - pair[0]));
    if widest == 0.0 {
        return Err("has only one value".into());
    }
    coordinates.dedup_by(|next, kept| *next - *kept <= SLACK * widest);
    let steps = coordinates.len() - 1;
    let is_astray =
        |&(k, &x): &(usize, &f64)| (span.lattice_position(steps, x) - k as f64).abs() > SLACK;
    match coordinates.iter().enumerate().find(is_astray) {
        Some((_, &x)) => Err(format!(
            "takes {} values that are not evenly spaced, such as {}",
            steps + 1,
            Exact(x)
        )),
        None => Ok((span, steps + 1)),
    }
}
