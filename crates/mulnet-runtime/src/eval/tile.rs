//! The scratch memory in which a tile of points goes through the network.

use std::cell::Cell;

use super::lanes::Lanes;

/// The most points in a tile, on any instruction set.
pub(super) const MAX_TILE: usize = 64;

/// A row of the scratch memory: one value of the network at each point of the tile.
pub(super) type Slot = u32;

/// Doubles that start on a cache line, so that no vector straddles two.
#[derive(Clone, Debug, Default)]
pub(super) struct Aligned(Vec<CacheLine>);

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
struct CacheLine([f64; 8]);

impl Aligned {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Grows to at least `length` doubles.
    pub fn reserve(&mut self, length: usize) -> &mut [f64] {
        if self.0.len() * 8 < length {
            self.0.resize(length.div_ceil(8), CacheLine([0.0; 8]));
        }
        // SAFETY: a cache line is eight doubles without padding.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() * 8) }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *const f64 {
        self.0.as_ptr().cast()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

thread_local! {
    static SCRATCH: Cell<Aligned> = const { Cell::new(Aligned::new()) };
}

/// This thread's scratch memory, which it gets back when this is dropped.
pub(super) struct Scratch(Aligned);

impl Scratch {
    pub fn take() -> Self {
        Self(SCRATCH.try_with(Cell::take).unwrap_or_default())
    }

    pub fn reserve(&mut self, length: usize) -> &mut [f64] {
        &mut self.0.reserve(length)[..length]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that is ending has no more use for it.
        let _ = SCRATCH.try_with(|own| own.set(std::mem::take(&mut self.0)));
    }
}

/// A view of the scratch memory.
///
/// Its methods check no bounds. They are safe for the slots of the plan that the memory was sized
/// for, and for lanes that fit in the tile from `at` on.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    start: *mut f64,
    pub points: usize,
}

impl Tile {
    #[inline(always)]
    pub fn new(memory: &mut [f64], points: usize) -> Self {
        Self { start: memory.as_mut_ptr(), points }
    }

    /// The view in which point `at` comes first.
    #[inline(always)]
    pub unsafe fn from(self, at: usize) -> Self {
        Self { start: unsafe { self.start.add(at) }, ..self }
    }

    #[inline(always)]
    pub unsafe fn row(self, slot: Slot) -> *mut f64 {
        unsafe { self.start.add(slot as usize * self.points) }
    }

    #[inline(always)]
    pub unsafe fn load<L: Lanes>(self, slot: Slot, at: usize) -> L {
        unsafe { L::load(self.row(slot).add(at)) }
    }

    #[inline(always)]
    pub unsafe fn store<L: Lanes>(self, slot: Slot, at: usize, value: L) {
        unsafe { value.store(self.row(slot).add(at)) }
    }
}

/// Like [`prefetch`], but into the second cache only: a tile of many inputs would crowd the first.
#[inline(always)]
pub(super) fn prefetch_far(address: *const f64) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch(address: *const f64) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
