//! Networks of one layer, which is what most fits of one to three inputs give.
//!
//! They need no plan. Where it can, the layer's kernel reads the caller's points and writes the
//! caller's results, so that nothing is copied. The slopes of pieces come from the same table as their
//! values.

use std::sync::Arc;

use super::{
    batch::Batch,
    entry::{self, Points},
    exit::{self, Outside},
    horner::DROPPED,
    isa::{Isa, LongTiles, Machine, Task},
    kernels,
    lanes::{Lanes, Register},
    patches::Patches,
    sorted::Sorted,
    tile::{Scratch, Slot, Tile},
};
use crate::{
    geometry::region::{Frame, Span},
    network::{
        Layer, Valid,
        arithmetic::{BLOCK, Blocks, into_blocks},
    },
};

/// With fewer points, most of a tile would be wasted.
const MIN_TILED_POINTS: usize = 6;
/// Stands for the terms of any series of more than two blocks.
const LONG: usize = 2 * BLOCK + 1;

#[derive(Debug)]
pub(super) struct Direct {
    /// The kernels map the inputs themselves, so these frames do nothing.
    inputs: Vec<(Span, Frame)>,
    layer: OnlyLayer,
    /// For each thing that the kernel makes, its place among a point's results.
    targets: Vec<Slot>,
    /// 0, 1, … for all those places.
    places: Vec<Slot>,
    isa: Isa,
}

#[derive(Debug)]
enum OnlyLayer {
    Series(SeriesOfInput),
    Pieces(Arc<Patches>),
    /// With the slopes of each output after its value.
    Slopes(Arc<Patches>),
}

/// A layer that takes a tile of points to its targets, with the safety rules of [`Patches::on_tile`].
trait Kernel<const D: usize>: Copy {
    unsafe fn run<M: Machine>(self, x: [*const f64; D], count: usize, tile: Tile, to: &[Slot]);
    /// The same for a tile of one point.
    unsafe fn alone(self, x: &[f64; D], tile: Tile, to: &[Slot], isa: Isa);
}

#[derive(Debug)]
struct SeriesOfInput {
    frame: Frame,
    all: Vec<Blocks>,
    /// Of the longest.
    terms: usize,
}

impl SeriesOfInput {
    #[inline(always)]
    unsafe fn with_terms<L: Lanes, const TERMS: usize>(
        &self,
        x: *const f64,
        points: usize,
        tile: Tile,
        targets: &[Slot],
    ) {
        let (centre, scale) = (L::splat(self.frame.centre), L::splat(self.frame.scale));
        for (blocks, &target) in self.all.iter().zip(targets) {
            // A copy stays in registers, since no store can change it.
            let short = [blocks[0], blocks.get(1).copied().unwrap_or_default()];
            for at in (0..points / L::WIDTH).map(|step| step * L::WIDTH) {
                let t = unsafe { L::load(x.add(at)) }.sub(centre).mul(scale);
                let sum = match TERMS {
                    LONG => kernels::series(blocks, t),
                    _ => kernels::short_series::<L, TERMS>(&short, t),
                };
                unsafe { tile.store(target, at, sum) };
            }
        }
    }
}

impl Kernel<1> for &SeriesOfInput {
    #[inline(always)]
    unsafe fn run<M: Machine>(self, [x]: [*const f64; 1], _: usize, tile: Tile, to: &[Slot]) {
        unsafe {
            match self.terms {
                ..=2 => self.with_terms::<M::Narrow, 2>(x, M::TILE, tile, to),
                3..=5 => self.with_terms::<M::Narrow, 5>(x, M::TILE, tile, to),
                6..=8 => self.with_terms::<M::Narrow, 8>(x, M::TILE, tile, to),
                9..=12 => self.with_terms::<M::Narrow, 12>(x, M::TILE, tile, to),
                13..=16 => self.with_terms::<M::Narrow, 16>(x, M::TILE, tile, to),
                _ => self.with_terms::<M::Narrow, LONG>(x, M::TILE, tile, to),
            }
        }
    }

    #[inline(always)]
    unsafe fn alone(self, x: &[f64; 1], tile: Tile, to: &[Slot], isa: Isa) {
        isa.on_one_point(SeriesAlone(self, x, tile, to));
    }
}

/// The arguments of [`Kernel::alone`], whose caller vouches for them.
struct SeriesAlone<'a>(&'a SeriesOfInput, &'a [f64; 1], Tile, &'a [Slot]);

impl Task for SeriesAlone<'_> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) {
        unsafe { self.0.run::<M>([self.1.as_ptr()], 1, self.2, self.3) }
    }
}

#[derive(Clone, Copy)]
struct WithSlopes<'a, const G: usize>(&'a Patches);

impl<const D: usize, const G: usize> Kernel<D> for WithSlopes<'_, G> {
    #[inline(always)]
    unsafe fn run<M: Machine>(self, x: [*const f64; D], count: usize, tile: Tile, to: &[Slot]) {
        unsafe { self.0.on_tile::<D, G>(self.0.in_order(x), count, tile, to) }
    }

    #[inline(always)]
    unsafe fn alone(self, x: &[f64; D], tile: Tile, to: &[Slot], _: Isa) {
        unsafe {
            self.0.on_tile::<D, G>(self.0.in_order(x.each_ref().map(|x| x as _)), 1, tile, to)
        }
    }
}

/// Calls `$method::<D, G>` for the layer of pieces, and `$series` for a series.
macro_rules! by_shape {
    ($self:ident.$method:ident($($argument:expr),*), $series:pat => $of_series:expr) => {
        match (&$self.layer, $self.inputs.len()) {
            (OnlyLayer::Series($series), _) => $of_series,
            (OnlyLayer::Pieces(own), 1) => $self.$method::<1, 0>(own, $($argument),*),
            (OnlyLayer::Pieces(own), 2) => $self.$method::<2, 0>(own, $($argument),*),
            (OnlyLayer::Pieces(own), _) => $self.$method::<3, 0>(own, $($argument),*),
            (OnlyLayer::Slopes(own), 1) => $self.$method::<1, 1>(own, $($argument),*),
            (OnlyLayer::Slopes(own), 2) => $self.$method::<2, 2>(own, $($argument),*),
            (OnlyLayer::Slopes(own), _) => $self.$method::<3, 3>(own, $($argument),*),
        }
    };
}

impl Direct {
    pub fn new(network: &Valid, spans: &[Span], isa: Isa) -> Option<Self> {
        let ([layer], dimension) = (&network.layers[..], spans.len()) else { return None };
        // Each of the layer's values must be exactly one output.
        let mut targets = vec![DROPPED; layer.width()];
        for (&output, place) in network.outputs.iter().zip(0..) {
            *targets.get_mut((output as usize).checked_sub(dimension)?)? = place;
        }
        if targets.contains(&DROPPED) || targets.len() != network.outputs.len() {
            return None;
        }
        let layer = match layer {
            Layer::Series { coefficients, .. } if dimension == 1 => {
                OnlyLayer::Series(SeriesOfInput {
                    frame: network.frames[0],
                    all: coefficients.iter().cloned().map(into_blocks).collect(),
                    terms: coefficients.iter().map(Vec::len).max()?,
                })
            }
            Layer::Pieces(pieces)
                if network.frames.iter().all(|&frame| frame == Frame::IDENTITY)
                    && pieces.inputs.len() == dimension
                    && (0..dimension as Slot).all(|input| pieces.inputs.contains(&input)) =>
            {
                OnlyLayer::Pieces(Arc::new(Patches::new(pieces, isa)))
            }
            _ => return None,
        };
        let inputs = spans.iter().map(|&span| (span, Frame::IDENTITY)).collect();
        Some(Self { inputs, layer, places: (0..targets.len() as Slot).collect(), targets, isa })
    }

    /// For pieces: all their values, if those are `kept`, and then the slopes by output and input.
    pub fn with_slopes(&self, are_values_kept: bool) -> Option<Self> {
        let OnlyLayer::Pieces(patches) = &self.layer else { return None };
        let (outputs, dimension) = (self.targets.len() as Slot, self.inputs.len() as Slot);
        let first = if are_values_kept { outputs } else { 0 };
        let of_output = |&output: &Slot| {
            let slopes = patches.inputs.iter().map(move |input| first + output * dimension + input);
            [if are_values_kept { output } else { DROPPED }].into_iter().chain(slopes)
        };
        Some(Self {
            inputs: self.inputs.clone(),
            layer: OnlyLayer::Slopes(patches.clone()),
            targets: self.targets.iter().flat_map(of_output).collect(),
            places: (0..first + outputs * dimension).collect(),
            isa: self.isa,
        })
    }

    /// The number of results for each point.
    #[inline]
    pub fn width(&self) -> usize {
        self.places.len()
    }

    pub fn bytes(&self) -> usize {
        match &self.layer {
            OnlyLayer::Series(series) => series.all.iter().map(|own| size_of_val(&own[..])).sum(),
            OnlyLayer::Pieces(patches) | OnlyLayer::Slopes(patches) => patches.bytes(),
        }
    }

    /// The least batch that is sorted by cell, if any is.
    pub fn sorted_from(&self) -> Option<usize> {
        match &self.layer {
            OnlyLayer::Series(_) => None,
            OnlyLayer::Pieces(own) | OnlyLayer::Slopes(own) => own.sorted_from,
        }
    }

    /// Returns the number of points outside the domain.
    pub fn run(&self, batch: Batch) -> usize {
        if batch.values.len() >= MIN_TILED_POINTS * self.width() {
            return by_shape!(
                self.run_pieces(batch),
                series => self.isa.on_tiles(Tiled(self, series, batch))
            );
        }
        let Batch { points, first, values, outside } = batch;
        let one = |(values, index)| usize::from(self.point(points, index, values, outside));
        values.chunks_mut(self.width()).zip(first..).map(one).sum()
    }

    fn run_pieces<const D: usize, const G: usize>(&self, patches: &Patches, batch: Batch) -> usize {
        let count = batch.values.len() / self.width();
        if D > 1 && patches.sorted_from.is_some_and(|least| count >= least) {
            let (points, outside) = (batch.points, batch.outside);
            let alone = &|index, values: &mut [f64]| self.point(points, index, values, outside);
            let (inputs, targets, width) = (&self.inputs[..], &self.targets[..], self.width());
            return self.isa.on_tiles(Sorted::<D, G> {
                patches,
                inputs,
                targets,
                width,
                batch,
                alone,
            });
        }
        let tiled = Tiled::<_, D>(self, WithSlopes::<G>(patches), batch);
        if patches.fills_wide_vectors() {
            self.isa.on_tiles(tiled)
        } else {
            self.isa.on_quads(tiled)
        }
    }

    /// Fills `values` for point number `index`, and says whether it is outside the domain.
    #[inline(always)]
    pub fn point(
        &self,
        points: Points,
        index: usize,
        values: &mut [f64],
        outside: Outside,
    ) -> bool {
        assert!(values.len() == self.width());
        by_shape!(
            self.point_of_pieces(points, index, values, outside),
            series => self.point_of(series, points, index, values, outside)
        )
    }

    #[inline(always)]
    fn point_of_pieces<const D: usize, const G: usize>(
        &self,
        patches: &Patches,
        points: Points,
        index: usize,
        values: &mut [f64],
        outside: Outside,
    ) -> bool {
        self.point_of::<_, D>(WithSlopes::<G>(patches), points, index, values, outside)
    }

    #[inline(always)]
    fn point_of<K: Kernel<D>, const D: usize>(
        &self,
        kernel: K,
        points: Points,
        index: usize,
        values: &mut [f64],
        outside: Outside,
    ) -> bool {
        let (mut x, mut is_outside) = ([0.0; D], false);
        for (axis, (x, (span, _))) in x.iter_mut().zip(&self.inputs[..D]).enumerate() {
            *x = points.coordinate(D, index, axis);
            if !span.contains(*x) {
                if outside != Outside::Clamp || x.is_nan() {
                    values.fill(f64::NAN);
                    return true;
                }
                (*x, is_outside) = (span.clamp(*x), true);
            }
        }
        // SAFETY: a tile is one point here, and `Self::point` has seen room for every target.
        unsafe { kernel.alone(&x, Tile::new(values, 1), &self.targets, self.isa) };
        is_outside
    }
}

struct Tiled<'a, K, const D: usize>(&'a Direct, K, Batch<'a>);

impl<K: Kernel<D>, const D: usize> Task for Tiled<'_, K, D> {
    /// The number of points outside the domain.
    type Output = usize;

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) -> usize {
        self.on_tiles::<LongTiles<M>, V, W>()
    }
}

impl<K: Kernel<D>, const D: usize> Tiled<'_, K, D> {
    #[inline(always)]
    fn on_tiles<M: Machine, V: Register<W>, const W: usize>(self) -> usize {
        let Self(direct, kernel, Batch { points, mut first, values, outside }) = self;
        let inputs: [_; D] = *direct.inputs.first_chunk().expect("there are as many");
        let (width, mut strays) = (direct.width(), 0);
        let mut scratch = Scratch::take();
        let memory = scratch.reserve((D + width) * M::TILE + entry::spare::<M>(D));
        let (rows, memory) = memory.split_at_mut(D * M::TILE);
        let (results, spare) = memory.split_at_mut(width * M::TILE);
        for values in values.chunks_mut(M::TILE * width) {
            let is_whole = values.len() == M::TILE * width;
            let count = if is_whole { M::TILE } else { values.len() / width };
            entry::fetch_tile::<M, D>(points, first);
            let (x, stray) =
                entry::in_place::<M, V, W, D>(points, &inputs, first..first + count, rows, spare);
            let is_direct = is_whole && width == 1;
            let tile = Tile::new(if is_direct { values } else { results }, M::TILE);
            // SAFETY: each of `x` is a whole row, and the tile has one for each place.
            unsafe { kernel.run::<M>(x, count, tile, &direct.targets) };
            entry::fetch_ahead::<M>(values.as_ptr(), width);
            if !is_direct {
                exit::leave::<M, V, W>(&direct.places, results, values);
            }
            if stray != 0 {
                strays += exit::void(stray, (points, D, first), values, width, outside);
            }
            first += count;
        }
        strays
    }
}
