//! Where borders of a plane meet or cross. None is smooth through that point, so the box is cut there.
//!
//! The rim of a box around a junction of three is crossed an odd number of times, which guides a bisection. Close to
//! the junction the borders cannot be told apart, so they are extrapolated from three rings around it.

use mulnet_runtime::geometry::region::Span;

use super::{
    bracket::{Break, Kind},
    line::{Line, search},
    probe::Probe,
    trace::Mark,
};
use crate::problem::Budgeted;

/// Bisection ends at so many times the precision of the borders, where a kink is still plain to see.
const VISIBLE: f64 = 2.5e4;
/// The half widths of the rings, in widths of the last box.
const RINGS: [f64; 3] = [2.0, 6.0, 18.0];
/// A box that still touches a face at this share of the range has only followed a border to a vertex.
const AT_A_FACE: f64 = 1.0 / 200.0;

/// A point of the plane, with both ranges scaled to [0, 1].
type Point = [f64; 2];

struct Plane<'a> {
    axes: [usize; 2],
    spans: &'a [Span],
    through: &'a [f64],
}

impl Plane<'_> {
    fn share(&self, axis: usize, place: f64) -> f64 {
        let span = self.spans[self.axes[axis]];
        (place - span.low) / span.width()
    }

    fn place(&self, axis: usize, share: f64) -> f64 {
        self.spans[self.axes[axis]].point(2.0 * share - 1.0)
    }

    /// The crossings of each segment, which lies along an axis at a share of the other.
    fn crossings(
        &self,
        segments: &[(usize, Span, f64)],
        probe: &mut Probe,
    ) -> Budgeted<Vec<Point>> {
        let line = |&(axis, span, at): &(usize, Span, f64)| {
            let mut through = self.through.to_vec();
            through[self.axes[1 - axis]] = self.place(1 - axis, at);
            // A kink next to an end would not show.
            let ends = [span.low - 0.21 * span.width(), span.high + 0.17 * span.width()];
            Line::new(through, self.axes[axis])
                .for_all()
                .cover(ends.map(|end| self.place(axis, end.clamp(0.0, 1.0))).into())
        };
        let mut lines: Vec<Line> = segments.iter().map(line).collect();
        search(&mut lines, probe)?;
        let found = segments.iter().zip(&lines).flat_map(|(&(axis, span, at), line)| {
            let shares = line.breaks.iter().map(move |found| self.share(axis, found.at));
            shares
                .filter(move |&share| span.contains(share))
                .map(move |share| if axis == 0 { [share, at] } else { [at, share] })
        });
        Ok(found.collect())
    }

    /// The crossings of the rim of a square, as far as that lies in the box.
    fn ring(&self, centre: Point, radius: f64, probe: &mut Probe) -> Budgeted<Vec<Point>> {
        let sides =
            centre.map(|x| Span { low: (x - radius).max(0.0), high: (x + radius).min(1.0) });
        let segments = [0, 1].map(|axis| {
            [sides[1 - axis].low, sides[1 - axis].high].map(|at| (axis, sides[axis], at))
        });
        self.crossings(segments.as_flattened(), probe)
    }

    /// A point within `size` of where an odd number of borders meet, from their `crossings` of the rim.
    fn by_parity(
        &self,
        mut crossings: Vec<Point>,
        size: f64,
        probe: &mut Probe,
    ) -> Budgeted<Option<Point>> {
        let mut around = [Span { low: 0.0, high: 1.0 }; 2];
        for axis in (0..2).cycle() {
            let touches_a_face = around.iter().any(|span| span.low == 0.0 || span.high == 1.0);
            match around[1 - axis].width().max(around[axis].width()) {
                width if touches_a_face && width < AT_A_FACE.max(size) => return Ok(None),
                width if width <= size => break,
                _ => {}
            }
            // Off the middle, where a symmetric function has its special lines.
            let at = around[axis].point(0.04);
            let is_above = crossings.iter().filter(|point| point[axis] > at).count();
            let new = self.crossings(&[(1 - axis, around[1 - axis], at)], probe)?;
            let is_above = (is_above + new.len()) % 2 == 1;
            around[axis] = around[axis].split(at)[usize::from(is_above)];
            crossings.retain(|point| (point[axis] > at) == is_above);
            crossings.extend(new);
        }

        Ok(Some(around.map(|span| span.point(0.0))))
    }

    /// The same for two borders that cross, near where the chords of their four `crossings` do.
    fn by_chords(
        &self,
        mut crossings: Vec<Point>,
        size: f64,
        probe: &mut Probe,
    ) -> Budgeted<Option<Point>> {
        let mut radius = 0.25;
        while crossings.len() == 4 {
            let middle =
                [0, 1].map(|axis| crossings.iter().map(|point| point[axis]).sum::<f64>() / 4.0);
            let angle = |point: &Point| (point[1] - middle[1]).atan2(point[0] - middle[0]);
            crossings.sort_by(|a, b| angle(a).total_cmp(&angle(b)));
            let [a, b, c, d] = [0, 1, 2, 3].map(|index| crossings[index]);
            let side = |point: Point| {
                (d[0] - b[0]) * (point[1] - b[1]) - (d[1] - b[1]) * (point[0] - b[0])
            };
            let centre =
                [0, 1].map(|axis| a[axis] + (c[axis] - a[axis]) * side(a) / (side(a) - side(c)));
            match centre.iter().all(|&x| 0.0 < x && x < 1.0) {
                true if radius > size => crossings = self.ring(centre, radius, probe)?,
                is_inside => return Ok(is_inside.then_some(centre)),
            }
            radius /= 6.0;
        }
        Ok(None)
    }
}

/// The axis to cut and the place, from the `marks` on the rim of the box, whose two `axes` have a width.
pub(super) fn find(
    marks: &[&Mark],
    axes: [usize; 2],
    spans: &[Span],
    probe: &mut Probe,
) -> Budgeted<Option<(usize, Break)>> {
    if ![3, 4, 5].contains(&marks.len()) {
        return Ok(None);
    }
    let plane = Plane { axes, spans, through: &marks[0].point };
    // A line that passes close by the junction has a false slope, and so a false precision.
    let middle = |value: &dyn Fn(&Mark) -> f64| {
        let mut values: Vec<f64> = marks.iter().map(|&mark| value(mark)).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let precision = middle(&|mark| mark.share).max(f64::EPSILON);
    let size = (VISIBLE * marks.iter().map(|mark| mark.share).fold(0.0, f64::max))
        .max((precision / RINGS.iter().product::<f64>()).cbrt());
    let crossings: Vec<Point> = marks
        .iter()
        .map(|mark| [0, 1].map(|axis| plane.share(axis, mark.point[axes[axis]])))
        .collect();
    let centre = match marks.len() {
        4 => plane.by_chords(crossings, size, probe)?,
        _ => plane.by_parity(crossings, size, probe)?,
    };
    let Some(centre) = centre else { return Ok(None) };

    let mut rings = Vec::new();
    let room = centre.iter().map(|&x| x.min(1.0 - x)).fold(1.0, f64::min);
    for radius in RINGS.map(|radius| (radius * size).min(room * (radius / RINGS[2]).sqrt())) {
        rings.push(plane.ring(centre, radius, probe)?);
    }
    let Some((point, directions)) =
        meeting(centre, &rings).filter(|found| distance(found.0, centre) < RINGS[0] * size)
    else {
        return Ok(None);
    };
    // No border should run along the cut.
    let least =
        |axis: usize| directions.iter().map(|direction| direction[axis].abs()).fold(1.0, f64::min);
    let axis = usize::from(least(1) > least(0));
    let kind = marks
        .iter()
        .map(|mark| mark.found.kind)
        .find(|&kind| kind != Kind::Kink)
        .unwrap_or(Kind::Kink);
    let width = spans[axes[axis]].width();
    let slope = middle(&|mark| mark.found.slope * mark.found.precision / mark.share);
    let found = Break {
        at: plane.place(axis, point[axis]),
        kind,
        precision: precision * width,
        slope: slope / width,
    };
    Ok(Some((axes[axis], found)))
}

fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// Where the borders that cross all `rings` meet, and the direction of each.
fn meeting(centre: Point, rings: &[Vec<Point>]) -> Option<(Point, Vec<Point>)> {
    if rings[0].len() < 3 || rings.iter().any(|ring| ring.len() != rings[0].len()) {
        return None;
    }
    let direction =
        |from: Point, to: Point| [0, 1].map(|axis| (to[axis] - from[axis]) / distance(from, to));
    let nearest = |ring: &[Point], outer: Point, towards: Point| {
        let miss = |point: Point| distance(direction(point, outer), direction(towards, outer));
        ring.iter().copied().min_by(|&a, &b| miss(a).total_cmp(&miss(b))).unwrap_or(outer)
    };
    let arm = |&outer: &Point| {
        let middle = nearest(&rings[1], outer, centre);
        [nearest(&rings[0], outer, middle), middle, outer]
    };
    let arms: Vec<[Point; 3]> = rings[2].iter().map(arm).collect();
    let directions: Vec<Point> = arms.iter().map(|arm| direction(arm[0], arm[2])).collect();
    // How far a point lies to the left of the parabola through an arm.
    let offset = |arm: &[Point; 3], [c, s]: Point, point: Point| {
        let turned = |[x, y]: Point| {
            [(x - arm[0][0]) * c + (y - arm[0][1]) * s, (y - arm[0][1]) * c - (x - arm[0][0]) * s]
        };
        let ([u, v], [middle, height], [end, _]) = (turned(point), turned(arm[1]), turned(arm[2]));
        v - height * u * (u - end) / (middle * (middle - end))
    };
    let mut point = centre;
    // Steps of Gauss and Newton.
    for _ in 0..6 {
        let (mut matrix, mut right) = ([0.0; 3], [0.0; 2]);
        for (arm, &[c, s]) in arms.iter().zip(&directions) {
            let miss = offset(arm, [c, s], point);
            matrix = [matrix[0] + s * s, matrix[1] - s * c, matrix[2] + c * c];
            right = [right[0] + s * miss, right[1] - c * miss];
        }
        let determinant = matrix[0] * matrix[2] - matrix[1] * matrix[1];
        point[0] += (matrix[2] * right[0] - matrix[1] * right[1]) / determinant;
        point[1] += (matrix[0] * right[1] - matrix[1] * right[0]) / determinant;
    }
    Some((point, directions))
}
