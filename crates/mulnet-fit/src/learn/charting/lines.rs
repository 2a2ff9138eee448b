//! A few parallel lines through the domain, and what samples on a part of them show.

use mulnet_runtime::{
    base::{float::largest, samples::column},
    geometry::region::{Span, grid_points},
};

use crate::{
    chart::{Axis, Chart, Warp},
    learn::chebyshev::FIRST_NODES,
    numerics::chebyshev,
    problem::Budgeted,
    source::Source,
};

/// The fewest nodes that show how coefficients fall past the quadratic term, which may hide the rest.
const NODES: usize = 7;
/// On a simple stretch, the last two coefficients are below this share of the two before. The nearest
/// singularity is then about a fifth of its width away, and even x^1.5 at 0 fails.
const FAST_DECAY: f64 = 0.1;
/// A tail below this share of the allowed error is of no account.
const NEGLIGIBLE: f64 = 0.1;
/// Nor is one that may be the rounding of the values.
const ROUNDING: f64 = 64.0 * f64::EPSILON;
/// The powers of ten at which an infinite range is looked at, beside those from -12 to 12.
const FAR_DECADES: [i32; 6] = [-100, -30, 30, 100, 200, 300];
/// Off the middle, where symmetry might make the function vanish.
const OFF_CENTRE: f64 = 0.17;

pub(super) struct Lines {
    pub index: usize,
    pub axis: Axis,
    /// Whether the learner is one of cells.
    pub is_grid: bool,
    /// A point of each line.
    anchors: Vec<Vec<f64>>,
}

/// One output on a part of one line.
#[derive(Clone)]
pub(super) struct Section {
    pub output: usize,
    /// `None` if the places are not the nodes of a span.
    part: Option<Span>,
    pub places: Vec<f64>,
    pub values: Vec<f64>,
}

impl Lines {
    /// Along the input `index`: on the edges of the domain and through its middle if there `is_grid`,
    /// and otherwise just one.
    pub fn new(chart: &Chart, index: usize, is_grid: bool) -> Self {
        let at = |axis: &Axis, t: f64| {
            let end = if t < 0.0 { axis.input.bounds().0 } else { axis.input.bounds().1 };
            match t.abs() {
                1.0 if end.is_finite() => end,
                1.0 => axis.input.point(t / 2.0),
                _ if axis.input.is_infinite() || axis.input.is_whole() => axis.input.point(t),
                _ => axis.given.point(t),
            }
        };
        let ends = |(other, axis): (usize, &Axis)| {
            if other == index { vec![0.0] } else { vec![at(axis, -1.0), at(axis, 1.0)] }
        };
        let mut anchors = vec![
            chart
                .axes
                .iter()
                .map(|axis| at(axis, if is_grid { 0.0 } else { OFF_CENTRE }))
                .collect(),
        ];
        if is_grid && chart.axes.len() > 1 {
            let corners = grid_points(&chart.axes.iter().enumerate().map(ends).collect::<Vec<_>>());
            anchors.extend(corners.chunks(chart.axes.len()).map(<[f64]>::to_vec));
        }
        Self { index, axis: chart.axes[index].clone(), is_grid, anchors }
    }

    pub fn inputs(&self) -> usize {
        self.anchors[0].len()
    }

    fn first_nodes(&self) -> usize {
        FIRST_NODES.get(self.inputs() - 1).copied().unwrap_or(NODES)
    }

    /// The calls of the cells' first grid, or with more inputs of a line along each.
    pub fn first_grid(inputs: usize) -> usize {
        FIRST_NODES.get(inputs - 1).map_or(NODES * inputs, |nodes| nodes.pow(inputs as u32))
    }

    pub fn points(&self, places: &[f64]) -> Vec<f64> {
        let moved = |anchor: &Vec<f64>, &x: &f64| {
            [&anchor[..self.index], &[x], &anchor[self.index + 1..]].concat()
        };
        self.anchors
            .iter()
            .flat_map(|anchor| places.iter().flat_map(move |x| moved(anchor, x)))
            .collect()
    }

    /// The sections that the `values` at [`Self::points`] make.
    pub fn sections(&self, places: Vec<f64>, part: Option<Span>, values: &[f64]) -> Vec<Section> {
        let outputs = values.len() / (places.len() * self.anchors.len());
        let section = |line: &[f64], output: usize| Section {
            output,
            part,
            places: places.clone(),
            values: column(line, output, outputs).collect(),
        };
        let lines = values.chunks(places.len() * outputs);
        lines.flat_map(|line| (0..outputs).map(move |output| section(line, output))).collect()
    }

    /// The quotients of the outputs by their roots.
    pub fn at(
        &self,
        places: Vec<f64>,
        part: Option<Span>,
        source: &mut Source,
    ) -> Budgeted<Vec<Section>> {
        let values = source.quotients(&self.points(&places))?;
        Ok(self.sections(places, part, &values))
    }

    /// The lines from end to end.
    pub fn overview(&self, source: &mut Source) -> Budgeted<Vec<Section>> {
        let Axis { input, given, span, warp } = &self.axis;
        if *warp != Warp::None {
            let nodes = self.axis.nodes(*span, self.first_nodes());
            return self.at(nodes.into_iter().map(|u| self.axis.invert(u)).collect(), None, source);
        }
        if !input.is_infinite() {
            return self.at(self.axis.nodes(*span, self.first_nodes()), Some(*span), source);
        }
        let mut places = Vec::new();
        for from in
            [given.low, given.high, given.clamp(0.0)].into_iter().filter(|end| end.abs() < f64::MAX)
        {
            places.extend([-1.0, 1.0].into_iter().flat_map(|side| self.ladder(from, side)));
        }
        self.at(places, None, source)
    }

    /// `from`, and then points ever further to one `side` of it.
    pub fn ladder(&self, from: f64, side: f64) -> Vec<f64> {
        let mut decades: Vec<i32> = (-12..=12).chain(FAR_DECADES).collect();
        decades.sort_unstable();
        let places =
            decades.into_iter().map(|decade| self.axis.nearest(from + side * 10f64.powi(decade)));
        let mut places: Vec<f64> = std::iter::once(from).chain(places).collect();
        places.dedup();
        places
    }

    /// Whether a polynomial of a low degree follows every output on `part` of every line.
    pub fn is_simple(&self, part: Span, source: &mut Source) -> Budgeted<bool> {
        let nodes = self.axis.nodes(part, NODES);
        if nodes.len() < NODES {
            return Ok(true);
        }
        Ok(self.at(nodes, Some(part), source)?.iter().all(|section| section.is_simple(source)))
    }
}

impl Section {
    pub fn changed(&self, change: impl Fn(f64) -> f64) -> Self {
        Self { values: self.values.iter().copied().map(change).collect(), ..self.clone() }
    }

    /// As learners see it through `chart`.
    pub fn through(&self, chart: &Chart) -> Self {
        self.changed(|value| {
            chart.outputs.get(self.output).map_or(value, |output| output.apply(value))
        })
    }

    pub fn lowest(&self) -> f64 {
        self.values.iter().fold(f64::INFINITY, |lowest, value| lowest.min(value.abs()))
    }

    /// The sums of its last two Chebyshev coefficients, and of the two before.
    fn last_pairs(&self) -> [f64; 2] {
        let (Some(part), scale) =
            (self.part, largest(self.values.iter().copied()).max(f64::MIN_POSITIVE))
        else {
            return [f64::INFINITY; 2];
        };
        let scaled = self.values.iter().map(|value| value / scale).collect();
        let series = chebyshev::coefficients(scaled, part, &self.places);
        [0, 2].map(|skipped| {
            scale * series.iter().skip(1).rev().skip(skipped).take(2).map(|c| c.abs()).sum::<f64>()
        })
    }

    pub fn tail(&self) -> f64 {
        self.last_pairs()[0]
    }

    /// The error that is of no account in it, as learners see it.
    pub fn negligible(&self, source: &Source) -> f64 {
        let is_log = source.chart().log(self.output).is_some();
        let allowed = source.allowed(self.output, if is_log { 1.0 } else { self.lowest() });
        (NEGLIGIBLE * allowed.min(if is_log { source.tolerance.tol } else { f64::MAX }))
            .max(ROUNDING * largest(self.values.iter().copied()))
    }

    pub fn is_simple(&self, source: &Source) -> bool {
        let log = source.chart().log(self.output);
        if log.is_some_and(|log| self.values.iter().all(|value| value.abs() < log.least)) {
            return true;
        }
        let changed = self.through(source.chart());
        let [last, before] = changed.last_pairs();
        // A longer series has had more terms to fall in, and must be near its end.
        let share = if self.places.len() > NODES { 0.0 } else { FAST_DECAY };
        last <= changed.negligible(source).max(share * before)
    }
}
