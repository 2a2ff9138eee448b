//! The kernels of [`Sums`], which keep polynomials, entries and sums of products in registers.
//!
//! Loads of whole vectors run at half the rate of multiply-adds, and a processor that is shared with
//! another thread is short of instructions too. So each low degree of shared polynomials has a kernel
//! with neither loads nor tests among its terms.

use std::{
    mem::MaybeUninit,
    sync::atomic::{Ordering, compiler_fence},
};

use super::{
    isa::Machine,
    kernels::{Polynomials, has_many_registers},
    lanes::Lanes,
    tile::{Slot, Tile},
};
use crate::network::fused::{MAX_SHARED_DEGREE, MOST_HELD, Sums};

/// A weight, or a slot and a count.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
struct Word(u64);

/// [`Sums`] as one table that is read from end to end.
///
/// | Part | Its first word | Then |
/// | --- | --- | --- |
/// | a sum of products | its target, its number of words | its entries |
/// | an entry that shares | its factor or target, its degree | its bias, its weights |
/// | any other entry | its factor or target, its number of runs | its bias, its runs |
/// | a run | its input, its degree | its weights |
#[derive(Debug)]
pub(super) struct SumTable {
    shared: Option<Shared>,
    has_gate: bool,
    /// Whether any run has more than one term.
    has_polynomials: bool,
    words: Vec<Word>,
}

#[derive(Clone, Copy, Debug)]
struct Shared {
    input: Slot,
    degree: usize,
    /// Whether entries may be of a lower degree.
    is_ragged: bool,
}

impl Word {
    fn pair(slot: Slot, count: usize) -> Self {
        Self(u64::from(slot) | (count as u64) << 32)
    }

    fn weight(weight: f64) -> Self {
        Self(weight.to_bits())
    }
}

impl SumTable {
    pub fn new(mut sums: Sums, targets: &[Slot]) -> Self {
        sums.pad();
        let shared = sums.is_shared.then(|| Shared {
            input: sums.entries[0].runs[0].input,
            degree: sums.degree(),
            is_ragged: sums.is_ragged(),
        });
        let mut entries = sums.entries.iter();
        let mut words_of = |slots: &[Slot]| {
            let mut words = Vec::new();
            for (&slot, entry) in slots.iter().zip(&mut entries) {
                let count = if sums.is_shared { entry.terms() } else { entry.runs.len() };
                words.extend([Word::pair(slot, count), Word::weight(entry.bias)]);
                for run in &entry.runs {
                    let length = run.weights.len();
                    words.extend(shared.is_none().then_some(Word::pair(run.input, length)));
                    words.extend(run.weights.iter().copied().map(Word::weight));
                }
            }
            words
        };
        let words = match &sums.gate {
            None => words_of(targets),
            Some(gate) => (gate.iter().zip(targets))
                .flat_map(|(factors, &target)| {
                    let own = words_of(factors);
                    [Word::pair(target, own.len())].into_iter().chain(own)
                })
                .collect(),
        };
        Self { shared, has_gate: sums.gate.is_some(), has_polynomials: sums.degree() > 1, words }
    }

    /// What decides its kernel: a gate, polynomials, and the degree and raggedness of shared ones.
    #[cfg(test)]
    pub fn kind(&self) -> (bool, bool, Option<(usize, bool)>) {
        let shared = self.shared.map(|own| (own.degree.min(MOST_HELD + 1), own.is_ragged));
        (self.has_gate, self.has_polynomials, shared)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// Requires what [`Tile`] requires.
    #[inline(always)]
    pub unsafe fn run<M: Machine, const W: usize>(&self, tile: Tile) {
        match self.shared {
            Some(shared) => unsafe { self.run_shared::<M::Medium, W>(tile, shared) },
            None if !self.has_polynomials && (has_many_registers(W) || !self.has_gate) => unsafe {
                self.run_with::<M::Wide>(tile, &Afresh::<false>)
            },
            None => {
                for at in (0..tile.points).step_by(M::Medium::WIDTH) {
                    unsafe { self.run_with::<M::Medium>(tile.from(at), &Afresh::<true>) };
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn run_shared<L: Lanes, const W: usize>(&self, tile: Tile, shared: Shared) {
        unsafe {
            match (shared.degree, shared.is_ragged) {
                (1, _) => self.sharing::<L, W, 1, false>(tile, shared),
                (2, false) => self.sharing::<L, W, 2, false>(tile, shared),
                (3, false) => self.sharing::<L, W, 3, false>(tile, shared),
                (4, false) => self.sharing::<L, W, 4, false>(tile, shared),
                (5, false) => self.sharing::<L, W, 5, false>(tile, shared),
                (..=3, _) => self.sharing::<L, W, 3, true>(tile, shared),
                (..=MOST_HELD, _) => self.sharing::<L, W, MOST_HELD, true>(tile, shared),
                _ => self.sharing::<L, W, MAX_SHARED_DEGREE, true>(tile, shared),
            }
        }
    }

    /// No entry's degree is above `K`, and unless it `IS_RAGGED` none is below.
    #[inline(always)]
    unsafe fn sharing<L: Lanes, const W: usize, const K: usize, const IS_RAGGED: bool>(
        &self,
        tile: Tile,
        shared: Shared,
    ) {
        let mut memory = OnCacheLines([MaybeUninit::<L>::uninit(); K]);
        for at in (0..tile.points).step_by(L::WIDTH) {
            // SAFETY: there is room for `K` polynomials, and entries read only those up to the degree.
            unsafe {
                let x: L = tile.load(shared.input, at);
                let rest = memory.0.as_mut_ptr().cast();
                let mut basis = Computed::<L, W, K, IS_RAGGED> { held: [x; MOST_HELD], rest };
                let mut polynomials = Polynomials::new(x);
                for k in 1..K.min(held(W)) {
                    basis.held[k] = polynomials.next();
                }
                if K > held(W) {
                    // Otherwise the compiler would make variables of these too, and spill any.
                    basis.rest = std::hint::black_box(rest);
                    for k in held(W)..if K > MOST_HELD { shared.degree } else { K } {
                        basis.rest.add(k).write(polynomials.next());
                    }
                }
                self.run_with(tile.from(at), &basis);
            }
        }
    }

    #[inline(always)]
    unsafe fn run_with<L: Lanes>(&self, tile: Tile, entries: &impl Entries<L>) {
        let words = self.words.as_ptr_range();
        let mut reader = Reader(words.start);
        // SAFETY: the words are read as `new` wrote them.
        unsafe {
            if !self.has_gate {
                while reader.0 != words.end {
                    let (target, count) = reader.pair();
                    tile.store(target, 0, entries.next(&mut reader, count, tile));
                }
            }
            while reader.0 != words.end {
                let (target, length) = reader.pair();
                let (end, mut sum) = (reader.0.add(length), L::splat(0.0));
                while reader.0 != end {
                    let (factor, count) = reader.pair();
                    let entry = entries.next(&mut reader, count, tile);
                    sum = tile.load::<L>(factor, 0).mul_add(entry, sum);
                }
                tile.store(target, 0, sum);
            }
        }
    }
}

struct Reader(*const Word);

impl Reader {
    #[inline(always)]
    unsafe fn pair(&mut self) -> (Slot, usize) {
        // Two loads take fewer instructions than one and a shift.
        let halves = unsafe { self.skip(1).cast::<[u32; 2]>().read() };
        let [slot, count] = if cfg!(target_endian = "big") { [1, 0] } else { [0, 1] };
        (halves[slot], halves[count] as usize)
    }

    /// Returns the words that it skips, as weights.
    #[inline(always)]
    unsafe fn skip(&mut self, count: usize) -> *const f64 {
        let first = self.0;
        self.0 = unsafe { first.add(count) };
        first.cast()
    }
}

/// A way to compute entries.
trait Entries<L> {
    /// Reads the rest of an entry whose first word had this `count`.
    unsafe fn next(&self, reader: &mut Reader, count: usize, tile: Tile) -> L;
}

/// Each run has a recurrence of its own.
struct Afresh<const HAS_POLYNOMIALS: bool>;

impl<L: Lanes, const HAS_POLYNOMIALS: bool> Entries<L> for Afresh<HAS_POLYNOMIALS> {
    #[inline(always)]
    unsafe fn next(&self, reader: &mut Reader, runs: usize, tile: Tile) -> L {
        unsafe {
            let mut sum = L::splat(*reader.skip(1));
            for _ in 0..runs {
                let (input, degree) = reader.pair();
                let x: L = tile.load(input, 0);
                sum = x.mul_add(L::splat(*reader.skip(1)), sum);
                if !HAS_POLYNOMIALS || degree == 1 {
                    continue;
                }
                let mut polynomials = Polynomials::new(x);
                let weights = std::slice::from_raw_parts(reader.skip(degree - 1), degree - 1);
                let (pairs, last) = weights.as_chunks();
                for &[first, second] in pairs {
                    sum = polynomials.next().mul_add(L::splat(first), sum);
                    sum = polynomials.next().mul_add(L::splat(second), sum);
                }
                if let &[last] = last {
                    sum = polynomials.next().mul_add(L::splat(last), sum);
                }
            }
            sum
        }
    }
}

#[repr(align(64))]
struct OnCacheLines<T>(T);

/// How many shared polynomials stay in registers of this many `lanes`.
const fn held(lanes: usize) -> usize {
    if has_many_registers(lanes) { MOST_HELD } else { 1 }
}

/// T_1, T_2, … are there already: the first few as variables, and the rest at their places in memory.
struct Computed<L, const W: usize, const K: usize, const IS_RAGGED: bool> {
    held: [L; MOST_HELD],
    rest: *mut L,
}

impl<L: Lanes, const W: usize, const K: usize, const IS_RAGGED: bool> Entries<L>
    for Computed<L, W, K, IS_RAGGED>
{
    #[inline(always)]
    unsafe fn next(&self, reader: &mut Reader, count: usize, _: Tile) -> L {
        unsafe {
            // Otherwise the compiler would lift the loads out of the loop, only to spill them.
            compiler_fence(Ordering::SeqCst);
            let degree = if IS_RAGGED { count } else { K };
            let weights = reader.skip(1 + degree);
            let mut sum = L::splat(*weights);
            // Left as a loop, this could not index registers.
            macro_rules! terms {
                ($($k:literal)*) => {$(
                    let polynomial = match self.held[..held(W)].get($k - 1) {
                        Some(&held) => held,
                        None => self.rest.add($k - 1).read(),
                    };
                    sum = polynomial.mul_add(L::splat(*weights.add($k)), sum);
                    if $k == K || $k == degree {
                        return sum;
                    }
                )*};
            }
            const { assert!(K <= 16) };
            terms!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
            sum
        }
    }
}
