//! The search of lines for breaks. All lines take each step together, so that the function gets batches.
//!
//! A window of nine even samples is smooth if its eighth difference is within the tolerance. Any other
//! is halved, which reuses its samples, until a bracket takes over or both halves are smooth.

use mulnet_runtime::{base::float::largest, geometry::region::Span};

use super::{
    bracket::{Bracket, Break, CONFIDENT, Kind, Progress, Samples, Terms},
    probe::{Probe, eighth_difference},
};
use crate::problem::Budgeted;

/// The eighth difference, in allowed errors. It amplifies noise a hundredfold, and a kink's error about tenfold.
const SMOOTH: f64 = 4.0;
/// A function that still bends within this share of the range has a cusp there, unless it is at an end,
/// which is for a chart to deal with.
const NARROW: f64 = 2e-5;
/// A line that takes more samples is noisy, or waves too fast for a search to pay.
const MAX_SAMPLES: usize = 700;
/// Two breaks that are too close to be told apart could be searched without end.
const MAX_STEPS: usize = 300;

/// The part of `base` that starts at the share `from` and takes the share `size`. Both are binary
/// fractions, so that halves meet their whole's samples exactly.
#[derive(Clone, Copy)]
struct Window {
    base: Span,
    from: f64,
    size: f64,
}

impl Window {
    fn over(base: Span) -> Self {
        Self { base, from: 0.0, size: 1.0 }
    }

    fn places(self) -> [f64; 9] {
        std::array::from_fn(|step| {
            self.base.point(2.0 * (self.from + self.size * step as f64 / 8.0) - 1.0)
        })
    }

    fn span(self) -> Span {
        Span { low: self.places()[0], high: self.places()[8] }
    }

    fn halves(self) -> [Self; 2] {
        let size = self.size / 2.0;
        [Self { size, ..self }, Self { from: self.from + size, size, ..self }]
    }
}

enum Task {
    Look(Window),
    /// Of a window that is not smooth.
    Halve(Window),
    /// With the window that it started in.
    Narrow(Box<Bracket>, Window),
    /// Around a bracket that was lost, with the window that it started in.
    Recheck(Window, Window),
    /// One end has values, and the other has none.
    Bisect(Span),
}

impl Task {
    fn wanted(&self) -> Vec<f64> {
        match self {
            Self::Look(window) | Self::Recheck(window, _) => window.places().into(),
            Self::Halve(window) => window.halves().map(Window::places).concat(),
            Self::Narrow(bracket, _) => bracket.wanted.clone(),
            Self::Bisect(span) => vec![span.point(0.0)],
        }
    }
}

pub(super) struct Line {
    pub through: Vec<f64>,
    pub axis: usize,
    /// They ascend once the search is over.
    pub breaks: Vec<Break>,
    /// A kink or a jump is placed within this at least.
    pub finest: f64,
    /// Whether to look on below and above each break, in case its window hid another.
    pub looks_on: [bool; 2],
    /// With more samples, it only follows up the breaks that it has bracketed.
    pub most_samples: usize,
    cusp: Option<Break>,
    samples: Samples,
    tasks: Vec<Task>,
}

impl Line {
    pub fn new(through: Vec<f64>, axis: usize) -> Self {
        let (breaks, cusp, samples, tasks) = Default::default();
        Self {
            through,
            axis,
            breaks,
            finest: f64::INFINITY,
            looks_on: [false; 2],
            most_samples: MAX_SAMPLES,
            cusp,
            samples,
            tasks,
        }
    }

    pub fn for_all(self) -> Self {
        Self { looks_on: [true; 2], ..self }
    }

    /// Adds `span` to what the next search covers.
    pub fn cover(mut self, span: Span) -> Self {
        self.tasks.extend((span.width() > 0.0).then_some(Task::Look(Window::over(span))));
        self
    }

    /// Whether there are values at any of its samples within `span`.
    pub fn has_values(&self, span: Span) -> bool {
        self.samples.0.iter().any(|sample| span.contains(sample.0) && !sample.1[0].is_nan())
    }

    pub fn sample_count(&self) -> usize {
        self.samples.0.len()
    }

    pub fn point(&self, place: f64) -> Vec<f64> {
        let mut point = self.through.clone();
        point[self.axis] = place;
        point
    }

    /// The break that is nearest to `place`.
    pub fn nearest(&self, place: f64) -> Option<Break> {
        self.breaks
            .iter()
            .copied()
            .min_by(|a, b| (a.at - place).abs().total_cmp(&(b.at - place).abs()))
    }

    fn values(&self, place: f64) -> &[f64] {
        self.samples.get(place).expect("a task's places are sampled before it runs")
    }

    /// Adds the tasks that follow from the samples of `window`, and returns whether there are any.
    fn look(&mut self, window: Window, probe: &Probe) -> bool {
        let places = window.places();
        let has_values = places.map(|place| !self.values(place)[0].is_nan());
        if has_values.contains(&false) {
            let edges = (0..8).filter(|&step| has_values[step] != has_values[step + 1]);
            self.tasks.extend(
                edges.map(|step| Task::Bisect(Span { low: places[step], high: places[step + 1] })),
            );
            return has_values.contains(&true);
        }
        let roughness = |output: usize| {
            let values = places.map(|place| self.values(place)[output]);
            eighth_difference(values) / probe.allowed(output, largest(values))
        };
        if probe.switch.is_some() || largest((0..probe.outputs()).map(roughness)) <= SMOOTH {
            return false;
        }
        if let Some(known) = self.breaks.iter().find(|known| window.span().contains(known.at)) {
            self.look_on(known.span(), window);
            return true;
        }
        let gaps = self.samples.0[self.samples.index(places[0])..=self.samples.index(places[8])]
            .windows(2);
        let brackets = gaps.filter_map(|ends| {
            Bracket::new(
                &self.samples,
                [ends[0].0, ends[1].0].into(),
                probe,
                Terms::new(self.finest),
            )
        });
        let is_new = |span: Span| {
            self.breaks
                .iter()
                .all(|known| (span.clamp(known.at) - known.at).abs() > 8.0 * known.precision)
        };
        let best = brackets
            .filter(|bracket| bracket.most >= SMOOTH / 16.0 && is_new(bracket.span))
            .max_by(|a, b| a.confidence.total_cmp(&b.confidence));
        self.tasks.push(match best.filter(|best| best.confidence >= CONFIDENT) {
            Some(bracket) => Task::Narrow(bracket.into(), window),
            None => Task::Halve(window),
        });
        true
    }

    /// At the parts of `window` beside `done`.
    fn look_on(&mut self, done: Span, window: Window) {
        let parts =
            [Span { high: done.low, ..window.span() }, Span { low: done.high, ..window.span() }];
        let wanted = parts
            .into_iter()
            .zip(self.looks_on)
            .filter(|(part, is_wanted)| *is_wanted && part.width() > 0.0);
        self.tasks.extend(wanted.map(|(part, _)| Task::Look(Window::over(part))));
    }

    fn advance(&mut self, task: Task, probe: &Probe) {
        let whole = probe.region.spans[self.axis];
        match task {
            Task::Look(window) => drop(self.look(window, probe)),
            Task::Recheck(around, window) => match self.look(around, probe) {
                true => self.look_on(around.span(), window),
                false => self.tasks.push(Task::Halve(window)),
            },
            Task::Halve(window) => {
                let span = window.span();
                let is_narrow = span.width() < NARROW * whole.width();
                if is_narrow
                    && (span.low == whole.low || span.high == whole.high)
                    && self.finest.is_infinite()
                {
                    return;
                }
                let is_last = span.width() <= 16.0 * probe.region.rounding(self.axis);
                let is_over =
                    is_last || window.halves().map(|half| self.look(half, probe)) == [false; 2];
                if is_over
                    && is_narrow
                    && self.cusp.is_none_or(|cusp| span.width() < cusp.precision)
                {
                    self.cusp = Some(Break {
                        at: span.point(0.0),
                        kind: Kind::Kink,
                        precision: span.width(),
                        slope: 0.0,
                    });
                }
            }
            Task::Narrow(bracket, window) => {
                match bracket.narrowed(&self.samples, probe, self.axis) {
                    Progress::Narrowed(next) => self.tasks.push(Task::Narrow(next, window)),
                    Progress::Found(found) => {
                        self.look_on(found.span(), window);
                        self.breaks.push(found);
                    }
                    // After several steps, the break is surely near.
                    Progress::Lost if 64.0 * bracket.span.width() < window.span().width() => {
                        let around = [-3.0, 3.0].map(|t| {
                            whole.clamp(bracket.span.point(0.0) + t * bracket.span.width() / 2.0)
                        });
                        self.tasks.push(Task::Recheck(Window::over(around.into()), window));
                    }
                    Progress::Lost => self.tasks.push(Task::Halve(window)),
                }
            }
            Task::Bisect(span) => {
                let (middle, precision) = (span.point(0.0), probe.edge_precision(self.axis));
                let has_values_above = self.values(span.low)[0].is_nan();
                let is_above = self.values(middle)[0].is_nan() == has_values_above;
                let half = if is_above {
                    Span { low: middle, ..span }
                } else {
                    Span { high: middle, ..span }
                };
                if half.width() > precision / 4.0 {
                    self.tasks.push(Task::Bisect(half));
                } else {
                    self.breaks.push(Break {
                        at: half.point(0.0),
                        kind: Kind::Edge { has_values_above },
                        precision,
                        slope: 0.0,
                    });
                }
            }
        }
    }

    fn finish(&mut self) {
        self.tasks.clear();
        self.breaks.extend(self.cusp.take().filter(|_| self.breaks.is_empty()));
        self.breaks.sort_by(|a, b| a.at.total_cmp(&b.at));
        self.breaks.dedup_by(|a, b| a.at - b.at <= 4.0 * a.precision.max(b.precision));
    }
}

/// Searches what each of `lines` has been told to cover.
pub(super) fn search(lines: &mut [Line], probe: &mut Probe) -> Budgeted<()> {
    for _ in 0..MAX_STEPS {
        if lines.iter().all(|line| line.tasks.is_empty()) {
            break;
        }
        let (mut wanted, mut points) = (Vec::new(), Vec::new());
        for (index, line) in lines.iter().enumerate() {
            let (whole, mut places) = (probe.region.spans[line.axis], Vec::new());
            places.extend(line.tasks.iter().flat_map(Task::wanted));
            places.retain(|&place| whole.contains(place) && line.samples.get(place).is_none());
            places.sort_by(f64::total_cmp);
            places.dedup();
            points.extend(places.iter().flat_map(|&place| line.point(place)));
            wanted.extend(places.into_iter().map(|place| (index, place)));
        }
        let values = probe.sample(&points)?;
        for ((index, place), values) in wanted.into_iter().zip(values.chunks(probe.outputs())) {
            let samples = &mut lines[index].samples;
            samples.0.insert(samples.index(place), (place, values.to_vec()));
        }
        for line in &mut *lines {
            std::mem::take(&mut line.tasks).into_iter().for_each(|task| line.advance(task, probe));
            if line.sample_count() > line.most_samples && probe.switch.is_none() {
                line.tasks.retain(|task| matches!(task, Task::Narrow(..) | Task::Bisect(_)));
            }
        }
    }
    lines.iter_mut().for_each(Line::finish);
    Ok(())
}
