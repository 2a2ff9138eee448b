//! Every factor by which an error that was seen is raised before it is held against a tolerance.

/// The largest error of a cell that is smooth, for cheap calls and for dear ones.
pub(super) const SMOOTH_CELLS: [f64; 2] = [1.3, 2.0];
/// The same where a kink may hide. The error of a polynomial there is a narrow spike. Probes between
/// the nodes see as little as a third of it, and a sixth at a cusp like √|x|.
pub(super) const WARY_CELLS: [f64; 2] = [3.0, 8.0];
/// The peaks that a search among many inputs fell short of. A cheap one has many thousand points.
pub(super) const SEARCH: [f64; 2] = [1.3, 3.0];
/// The peaks of a mean square that a free quadrature left uncovered.
pub(super) const QUADRATURE: f64 = 1.1;
/// The peaks of a network's distance that dense grids and their climbs fell just short of.
pub(super) const DENSE: f64 = 1.04;
/// The same for a fine grid, which misses a peak by 0.06% at most.
pub(super) const FINE: f64 = 1.002;
/// A probe near a border overstates the mean error of its leaf, so this one is less than 1.
pub(super) const LEAF_PROBES: f64 = 0.5;
/// The bounds on the rounding of floats: for terms of second order, and peaks that were missed.
pub(super) const FLOATS: f64 = 1.1;
/// The rounding of a chart's layers, which is erratic and differs between processors.
pub(super) const CHART_ROUNDING: f64 = 2.0;
/// The peaks of a derivative's error that a free search fell short of.
pub(crate) const DERIVATIVE_SEARCH: f64 = 1.5;
/// The waves of a reference's own error are shorter than those of what a coarser network drops of it.
pub(crate) const AMPLIFICATION: f64 = 3.0;
/// The few differences of a callable: beside an estimate from its reference, and without one.
pub(crate) const DIFFERENCES: [f64; 2] = [1.5, 5.0];
/// What a forward model's error does to a root, between the points where that was seen.
pub(crate) const INHERITED: f64 = 1.2;
/// What a basis leaves of the curves between those that were seen.
pub(crate) const TRUNCATION: f64 = 3.0;
/// The largest error of a construction, with one input, two or three, and more.
pub(super) const CONSTRUCTED: [f64; 3] = [1.05, 1.3, 2.0];
/// The standard errors that are added to the mean square of held-out rows. Those have also chosen the
/// model, so it takes more than fresh points do.
pub(super) const HELD_OUT_CONFIDENCE: f64 = 4.0;
/// A mean passes only if it would still pass this many standard errors higher.
pub(super) const CONFIDENCE: f64 = 3.0;
/// The share of the tolerance that a network is shaped to fill, with dense grids and with fine ones.
/// The rest is for rounding.
pub(super) const USABLE: [f64; 2] = [0.98, 0.999];

/// The one of a pair that suits the cost of the calls.
pub(super) fn by_cost([cheap, dear]: [f64; 2], is_cheap: bool) -> f64 {
    if is_cheap { cheap } else { dear }
}
