//! Deciding where to part a box, from the borders that a few lines along each axis cross.
//!
//! A border can be straightened if it is a graph along some axis all across the box. So where it leaves
//! through the top or the bottom, the box is first parted along that rim, which is the same task within a
//! face. Where no axis suits all of it, as on a closed curve, the box is cut straight.

use mulnet_runtime::{
    base::random::Random,
    geometry::region::{Span, grid_points},
};

use super::{
    bracket::{Break, Kind, NEGLIGIBLE},
    junction,
    line::{Line, search},
    probe::Probe,
    trace::{Mark, Trace},
};
use crate::problem::Budgeted;

/// The lines of a plane, along each axis, as places in [-1, 1]. The inner ones avoid round numbers, where
/// a symmetric function has its special lines.
const LINES: [f64; 5] = [-1.0, -0.53, 0.037, 0.49, 1.0];
/// The same for a switch, whose calls are free.
const FREE_LINES: usize = 17;
/// With more than three inputs: lines through so many random points, and as many along edges.
const RANDOM_LINES: usize = 3;
/// The windows of a line, for the function and for a switch.
const WINDOWS: [usize; 2] = [2, 24];
/// The lines that go through suspects too.
const SUSPECTS: usize = 2;
/// A normal comes from a second break, on a line that is this share of the range away. It is looked for
/// where it would be at any slope up to the second number.
const NEIGHBOUR: f64 = 1.0 / 1024.0;
const STEEPEST: f64 = 16.0;
/// A kink shows only in a window of so many times its precision.
const VISIBLE: f64 = 5000.0;
/// The least part of every normal along an axis, for borders to be graphs along that. If all lines cross
/// equally many, the second suffices.
const GOOD: [f64; 2] = [0.25, 0.08];
/// A break within this share of the range from an end is at the end.
const AT_AN_END: f64 = 1e-9;
/// Borders within this share of half the range are an island.
const SMALL: f64 = 0.1;
/// Marks with more than this share of the range between them have lines between them too.
const APART: f64 = 0.4;
/// A straight cut keeps this share of the range from the faces, so that both parts gain by it.
const MARGIN: f64 = 0.03;

pub(crate) enum Parting {
    /// At a break, or else where the function is smooth.
    Straight {
        axis: usize,
        at: f64,
        found: Option<Break>,
    },
    Curved(Trace),
    /// Through the place where a border leaves the box or meets others. The function is smooth across it.
    Rim(Box<Parting>),
}

pub(crate) struct Survey {
    /// An axis of no width is held at a face.
    spans: Vec<Span>,
    lines: Vec<Line>,
    /// The inner breaks of each line.
    marks: Vec<Vec<Mark>>,
}

impl Survey {
    /// The first break on the lines through `suspects`, within about so many `calls`.
    pub fn glance(
        suspects: &[Vec<f64>],
        mut calls: usize,
        probe: &mut Probe,
    ) -> Budgeted<Option<Break>> {
        let this = Self { spans: probe.region.spans.clone(), lines: Vec::new(), marks: Vec::new() };
        let starts = suspects
            .iter()
            .flat_map(|suspect| this.free().into_iter().map(move |axis| (suspect, axis)));
        for (suspect, axis) in starts {
            let mut lines = [this.line(suspect.clone(), axis, true, probe)];
            (lines[0].most_samples, lines[0].looks_on) = (calls, [false; 2]);
            search(&mut lines, probe)?;
            calls = calls.saturating_sub(lines[0].sample_count());
            if calls == 0 || !lines[0].breaks.is_empty() {
                return Ok(lines[0].nearest(suspect[axis]));
            }
        }
        Ok(None)
    }

    pub fn new(spans: Vec<Span>, suspects: &[Vec<f64>], probe: &mut Probe) -> Budgeted<Self> {
        let mut this = Self { spans, lines: Vec::new(), marks: Vec::new() };
        for axis in this.free() {
            let points = this.starts(axis, probe.switch.is_some());
            let regular = points.chunks(this.spans.len()).map(|point| (point.to_vec(), false));
            let clamped = |point: &Vec<f64>| {
                point.iter().zip(&this.spans).map(|(&x, span)| span.clamp(x)).collect()
            };
            let aimed = suspects.iter().take(SUSPECTS).map(|point| (clamped(point), true));
            let lines: Vec<Line> = regular
                .chain(aimed)
                .map(|(point, is_aimed)| this.line(point, axis, is_aimed, probe))
                .collect();
            this.lines.extend(lines);
        }
        search(&mut this.lines, probe)?;
        this.measure_normals(probe)?;
        Ok(this)
    }

    fn free(&self) -> Vec<usize> {
        (0..self.spans.len()).filter(|&axis| self.spans[axis].width() > 0.0).collect()
    }

    /// The points that the lines along `axis` go through.
    fn starts(&self, axis: usize, is_free: bool) -> Vec<f64> {
        let others = self.free().len() - 1;
        let grid = |places: &[f64]| {
            let along = |(index, span): (usize, &Span)| match index == axis || span.width() == 0.0 {
                true => vec![span.low],
                false => places.iter().map(|&t| span.point(t)).collect(),
            };
            grid_points(&self.spans.iter().enumerate().map(along).collect::<Vec<_>>())
        };
        let random = &mut Random::new(0, axis as u64);
        let mut drawn = |count: usize, on_edges: bool| -> Vec<f64> {
            let spans = self.spans.iter().cycle().take(count * self.spans.len());
            spans
                .map(|span| {
                    span.point(if on_edges {
                        random.between(-1.0, 1.0).signum()
                    } else {
                        random.between(-0.8, 0.8)
                    })
                })
                .collect()
        };
        let fine: Vec<f64> = (0..FREE_LINES)
            .map(|line| 2.0 * (line as f64 / (FREE_LINES - 1) as f64).powf(1.03) - 1.0)
            .collect();
        let more = if is_free { 8 } else { 1 };
        match others {
            ..=2 if is_free => grid(&fine),
            ..=1 => grid(&LINES),
            2 => [grid(&[-1.0, LINES[2], 1.0]), grid(&[LINES[1], LINES[3]])].concat(),
            _ => [drawn(more * RANDOM_LINES, false), drawn(more * RANDOM_LINES, true)].concat(),
        }
    }

    /// One that `is_aimed` has a sample at `point` itself.
    fn line(&self, point: Vec<f64>, axis: usize, is_aimed: bool, probe: &Probe) -> Line {
        let (span, count) = (self.spans[axis], WINDOWS[usize::from(probe.switch.is_some())]);
        // A kink just where two windows meet would show in neither, so they avoid round numbers.
        let mut ends: Vec<f64> = (0..=count)
            .map(|end| span.point(2.0 * (end as f64 / count as f64).powf(1.09) - 1.0))
            .collect();
        ends.extend((is_aimed && probe.has_edges()).then_some(point[axis]));
        ends.sort_by(f64::total_cmp);
        ends.windows(2).fold(Line::new(point, axis).for_all(), |line, ends| {
            line.cover([ends[0], ends[1]].into())
        })
    }

    fn is_inner(&self, axis: usize, place: f64) -> bool {
        self.spans[axis].frame().apply(place).abs() < 1.0 - 2.0 * AT_AN_END
    }

    fn measure_normals(&mut self, probe: &mut Probe) -> Budgeted<()> {
        let (mut neighbours, mut owners) = (Vec::new(), Vec::new());
        for (index, line) in self.lines.iter().enumerate() {
            let inner = line.breaks.iter().filter(|found| self.is_inner(line.axis, found.at));
            let normal: Vec<f64> =
                (0..self.spans.len()).map(|axis| f64::from(axis == line.axis)).collect();
            let marks: Vec<Mark> = inner
                .map(|&found| Mark {
                    point: line.point(found.at),
                    found,
                    share: found.precision / self.spans[line.axis].width(),
                    normal: normal.clone(),
                })
                .collect();
            for (place, mark) in marks.iter().enumerate() {
                for other in self.free().into_iter().filter(|&other| other != line.axis) {
                    let (mut point, span) = (mark.point.clone(), self.spans[line.axis]);
                    let step = NEIGHBOUR.copysign(self.spans[other].point(0.0) - point[other]);
                    point[other] += step * self.spans[other].width();
                    let reach =
                        (STEEPEST * NEIGHBOUR * span.width()).max(VISIBLE * mark.found.precision);
                    let around =
                        [-1.125, 0.875].map(|side| span.clamp(mark.found.at + side * reach));
                    neighbours.push(Line::new(point, line.axis).cover(around.into()));
                    owners.push((index, place, other, step * span.width()));
                }
            }
            self.marks.push(marks);
        }
        search(&mut neighbours, probe)?;
        for (line, (index, place, other, step)) in neighbours.iter().zip(owners) {
            let mark = &mut self.marks[index][place];
            mark.normal[other] = line
                .nearest(mark.found.at)
                .map_or(2.0 * STEEPEST, |next| (mark.found.at - next.at) / step);
        }
        for normal in self.marks.iter_mut().flatten().map(|mark| &mut mark.normal) {
            let length = normal.iter().map(|part| part * part).sum::<f64>().sqrt();
            normal.iter_mut().for_each(|part| *part /= length);
        }
        Ok(())
    }

    /// Whether there are values off the faces, where a border that is known may have left a few.
    pub fn has_values(&self) -> bool {
        let is_inner = |line: &&Line| {
            self.free()
                .into_iter()
                .all(|axis| axis == line.axis || self.is_inner(axis, line.through[axis]))
        };
        let inner =
            |span: Span| [-1.0, 1.0].map(|end| span.point(end * (1.0 - 2.0 * AT_AN_END))).into();
        self.points().next().is_some()
            || self
                .lines
                .iter()
                .filter(is_inner)
                .any(|line| line.has_values(inner(self.spans[line.axis])))
    }

    /// The points of borders that it found.
    pub fn points(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.marks.iter().flatten().map(|mark| &mark.point)
    }

    /// What its kinks would cost if they were ignored, in allowed errors. It is infinite for other borders, and
    /// where the lines have seen too little of them.
    pub fn excess(&self) -> f64 {
        let of_mark = |axis: usize, mark: &Mark| match mark.found.kind {
            Kind::Kink => NEGLIGIBLE / mark.share * self.extent(axis).width() / 2.0,
            _ => f64::INFINITY,
        };
        let marks = self
            .lines
            .iter()
            .zip(&self.marks)
            .flat_map(|(line, marks)| marks.iter().map(|mark| of_mark(line.axis, mark)));
        let is_seen = self.free().into_iter().any(|axis| self.extent(axis).width() > APART);
        if is_seen { marks.fold(0.0, f64::max) } else { f64::INFINITY }
    }

    /// An edge that lies along a face, as that of log(x) at 0 does.
    pub fn along_a_face(&self) -> Option<Parting> {
        let edges =
            self.lines.iter().flat_map(|line| line.breaks.iter().map(|found| (line.axis, *found)));
        let edges: Vec<_> =
            edges.filter(|(_, found)| matches!(found.kind, Kind::Edge { .. })).collect();
        let alike = |own: &&(usize, Break)| {
            edges.iter().filter(|other| other.0 == own.0 && other.1.kind == own.1.kind).count()
        };
        let &(axis, found) = edges.iter().max_by_key(alike)?;
        Some(Parting::Straight { axis, at: found.at, found: Some(found) })
    }

    /// The lines along `axis`, each with its marks and whether it lies in a face.
    fn along(&self, axis: usize) -> impl Iterator<Item = (&[Mark], bool)> + Clone {
        let is_on_a_face = move |line: &Line| {
            self.free()
                .into_iter()
                .any(|other| other != axis && !self.is_inner(other, line.through[other]))
        };
        let lines = self.lines.iter().zip(&self.marks).filter(move |(line, _)| line.axis == axis);
        lines.map(move |(line, marks)| (&marks[..], is_on_a_face(line)))
    }

    /// The part of each axis that its marks lie in, within [-1, 1].
    fn extent(&self, axis: usize) -> Span {
        let places = self
            .marks
            .iter()
            .flatten()
            .map(|mark| self.spans[axis].frame().apply(mark.point[axis]));
        Span { low: places.clone().fold(1.0, f64::min), high: places.fold(-1.0, f64::max) }
    }

    /// How well all borders are graphs along `axis`. From 1 on, they are.
    fn merit(&self, axis: usize, probe: &Probe) -> f64 {
        // A slope depends on the units. Those of a thin box would make a flat border look steep.
        let least = |marks: &mut dyn Iterator<Item = &Mark>, unit: &dyn Fn(usize) -> f64| {
            let part = |mark: &Mark, other: usize| (mark.normal[other] * unit(other)).abs();
            let share = |mark: &Mark| {
                part(mark, axis)
                    / self
                        .free()
                        .into_iter()
                        .fold(0.0, |sum: f64, other| sum.hypot(part(mark, other)))
            };
            marks.map(share).fold(1.0, f64::min)
        };
        let counts: Vec<usize> = self.along(axis).map(|line| line.0.len()).collect();
        let own = least(&mut self.along(axis).flat_map(|line| line.0), &|_| 1.0);
        if counts[0] > 0 && counts.iter().all(|&count| count == counts[0]) && own >= GOOD[1] {
            // None leaves through the top or the bottom, which saves regions.
            return 1.0 / GOOD[0] + own;
        }
        let of_the_whole = |other: usize| probe.region.scales[other] / self.spans[other].width();
        let all = || self.marks.iter().flatten();
        least(&mut all(), &|_| 1.0).max(least(&mut all(), &of_the_whole)) / GOOD[0]
    }

    /// `None` if there is no border.
    pub fn parting(&self, probe: &mut Probe) -> Budgeted<Option<Parting>> {
        let (mut axes, marks) = (self.free(), self.marks.iter().flatten().collect::<Vec<_>>());
        if marks.is_empty() {
            return Ok(None);
        }
        if let [axis] = axes[..] {
            let Mark { found, .. } = *marks[marks.len() / 2];
            return Ok(Some(Parting::Straight { axis, at: found.at, found: Some(found) }));
        }
        if let [first, second] = axes[..]
            && probe.switch.is_none()
        {
            let lines =
                [first, second].into_iter().flat_map(|axis| self.along(axis).take(LINES.len()));
            let on_the_rim: Vec<&Mark> =
                lines.filter(|line| line.1).flat_map(|line| line.0).collect();
            if let Some((axis, found)) =
                junction::find(&on_the_rim, [first, second], &self.spans, probe)?
            {
                return Ok(Some(Parting::Rim(
                    Parting::Straight { axis, at: found.at, found: Some(found) }.into(),
                )));
            }
        }
        axes.sort_by(|&a, &b| self.merit(b, probe).total_cmp(&self.merit(a, probe)));
        let axis = axes[0];
        if self.merit(axis, probe) < 1.0 {
            // Two borders may cross at such an angle that no axis suits both, however small the box.
            let through = axes.iter().find_map(|&axis| self.trace(axis, false));
            return Ok(Some(through.map_or_else(|| self.cut(), Parting::Curved)));
        }
        for face in [self.spans[axis].low, self.spans[axis].high] {
            let mut spans = self.spans.clone();
            spans[axis] = [face; 2].into();
            if let Some(rim) = Self::new(spans, &[], probe)?.parting(probe)? {
                return Ok(Some(Parting::Rim(rim.into())));
            }
        }
        Ok(Some(self.trace(axis, true).map_or_else(|| self.cut(), Parting::Curved)))
    }

    /// A border that crosses every line along `axis`. If all borders `are_graphs` along that, it is the
    /// lowest, and may end in a corner.
    fn trace(&self, axis: usize, are_graphs: bool) -> Option<Trace> {
        let least = if are_graphs { 0.0 } else { GOOD[0] };
        let good = |marks: &'_ [Mark]| {
            marks
                .iter()
                .filter(|mark| mark.normal[axis].abs() >= least)
                .cloned()
                .collect::<Vec<_>>()
        };
        let mut lines: Vec<(Vec<Mark>, bool)> =
            self.along(axis).map(|(marks, is_on_a_face)| (good(marks), is_on_a_face)).collect();
        if lines
            .iter()
            .any(|(marks, is_on_a_face)| marks.is_empty() && !(are_graphs && *is_on_a_face))
        {
            return None;
        }
        if are_graphs {
            let most = lines.iter().map(|line| line.0.len()).max()?;
            // On a face, the lowest may be in the corner, and unseen.
            lines.retain(|(marks, is_on_a_face)| !is_on_a_face || marks.len() == most);
            lines.sort_by_key(|line| line.1);
            let lowest = lines.into_iter().map(|line| line.0[0].clone()).collect();
            return Some(Trace::new(axis, self.spans.clone(), lowest, most > 1));
        }
        lines.sort_by_key(|line| (line.0.len(), line.1));
        let mut chain = vec![lines.remove(0).0.remove(0)];
        while !lines.is_empty() {
            let nearest = |marks: &[Mark]| {
                let distances = chain
                    .iter()
                    .map(|known| (known.distance(&marks[0].point, axis, &self.spans), known));
                distances.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the chain has a start")
            };
            let next = (0..lines.len())
                .min_by(|&a, &b| nearest(&lines[a].0).0.total_cmp(&nearest(&lines[b].0).0))?;
            let marks = lines.swap_remove(next).0;
            let (distance, known) = nearest(&marks);
            // By the trapezoid rule, the two tangents miss each other's point equally on one smooth border.
            let miss = |mark: &Mark| {
                let onwards = mark.point[axis] - known.predict(&mark.point, axis, &self.spans);
                let back = known.point[axis] - mark.predict(&known.point, axis, &self.spans);
                (onwards - back).abs() / self.spans[axis].width()
            };
            let best = marks
                .iter()
                .min_by(|a, b| miss(a).total_cmp(&miss(b)))
                .filter(|&best| miss(best) <= 0.3 * distance + AT_AN_END)?;
            chain.push(best.clone());
        }
        Some(Trace::new(axis, self.spans.clone(), chain, false))
    }

    /// A straight cut, where a border turns from being a graph along one axis to being one along another.
    pub fn cut(&self) -> Parting {
        let sorted = |mark: &Mark| {
            let mut axes = self.free();
            axes.sort_by(|&a, &b| mark.normal[b].abs().total_cmp(&mark.normal[a].abs()));
            (axes[0], axes.get(1).map_or(0.0, |&second| mark.normal[second].abs()))
        };
        let marks = self.marks.iter().flatten();
        // A border that is itself straight along the other axes.
        let lines = self.lines.iter().zip(&self.marks);
        let mut straight = lines.flat_map(|(line, marks)| {
            marks
                .iter()
                .filter(|mark| mark.normal[line.axis] > 1.0 - 1e-12)
                .map(|mark| (line.axis, mark.found))
        });
        if let Some((axis, found)) = straight.next() {
            return Parting::Straight { axis, at: found.at, found: Some(found) };
        }
        // A small island is first given a box of its own.
        let size =
            self.free().into_iter().map(|axis| self.extent(axis).width()).fold(0.0, f64::max);
        let beside = |axis: usize| {
            [self.extent(axis).low - 2.0 * size, self.extent(axis).high + 2.0 * size]
                .map(|t| (axis, t))
        };
        let nearest =
            self.free().into_iter().flat_map(beside).min_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        if let Some((axis, t)) =
            nearest.filter(|cut| size > 0.0 && size < SMALL && cut.1.abs() < 0.9)
        {
            return Parting::Straight { axis, at: self.spans[axis].point(t), found: None };
        }
        // Borders that lie far apart are best dealt with one by one.
        let widest_gap = |axis: usize| {
            let mut places: Vec<f64> = marks.clone().map(|mark| mark.point[axis]).collect();
            places.sort_by(f64::total_cmp);
            let gaps = places.windows(2).map(|ends| Span { low: ends[0], high: ends[1] });
            gaps.max_by(|a, b| a.width().total_cmp(&b.width()))
                .map(|gap| (gap.width() / self.spans[axis].width(), axis, gap.point(0.03)))
        };
        let widest =
            self.free().into_iter().filter_map(widest_gap).max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, axis, at)) = widest.filter(|gap| gap.0 > APART) {
            return Parting::Straight { axis, at, found: None };
        }
        let has_room =
            |axis: usize, at: f64| self.spans[axis].frame().apply(at).abs() < 1.0 - 2.0 * MARGIN;
        let turning = marks
            .clone()
            .map(|mark| (sorted(mark), mark))
            .filter(|((axis, _), mark)| has_room(*axis, mark.point[*axis]));
        if let Some(((axis, _), mark)) = turning
            .filter(|((_, second), _)| *second >= 1.5 * GOOD[0])
            .max_by(|a, b| a.0.1.total_cmp(&b.0.1))
        {
            // Two cuts through one mark would put the border on a vertex.
            let beside = self.spans[axis].frame().apply(mark.point[axis]) + MARGIN / 3.0;
            return Parting::Straight { axis, at: self.spans[axis].point(beside), found: None };
        }
        let extent = |axis: usize| self.extent(axis);
        let axis = self
            .free()
            .into_iter()
            .max_by(|&a, &b| extent(a).width().total_cmp(&extent(b).width()))
            .unwrap_or(0);
        let middle = extent(axis).point(0.07).clamp(8.0 * MARGIN - 1.0, 1.0 - 8.0 * MARGIN);
        Parting::Straight { axis, at: self.spans[axis].point(middle), found: None }
    }
}
