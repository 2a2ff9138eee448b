//! Choosing the instruction set at run time, and entering code compiled for it.

use std::sync::OnceLock;

#[cfg(target_arch = "aarch64")]
use super::lanes::arm::Neon;
#[cfg(target_arch = "x86_64")]
use super::lanes::x86::{Avx2, Avx512};
use super::lanes::{Group, Lanes, Portable, Quad, Register, Scalar};
use super::tile::MAX_TILE;
use crate::base::error::named_choice;

named_choice! {
    /// A kind of processor that a network can be shaped for. Any network runs on any processor.
    pub enum Processor("processor") {
        /// x86-64 with vectors of eight doubles.
        Avx512 = "avx512",
        /// x86-64 with vectors of four doubles.
        Avx2 = "avx2",
        /// 64-bit Arm, or any other with vectors of two doubles.
        Neon = "neon",
        /// One point a call, on any processor.
        Scalar = "scalar",
    }
}

impl Processor {
    /// The number of points in a register.
    pub(super) fn lanes(self) -> usize {
        match self {
            Self::Avx512 => 8,
            Self::Avx2 => 4,
            Self::Neon => 2,
            Self::Scalar => 1,
        }
    }
}

/// An instruction set that this processor has. Only [`Isa::available`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Set);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

/// The vector types of one way of running, by how many registers a kernel can spare for a value.
pub(super) trait Machine {
    /// The number of points that go through the network together.
    const TILE: usize = Self::Wide::WIDTH;
    type Narrow: Lanes;
    type Medium: Lanes;
    type Wide: Lanes;
    /// For a row of the table of pieces.
    type Quad: Quad;
}

struct Tiles<V, Q, const NARROW: usize>(V, Q);

impl<V: Lanes, Q: Quad, const NARROW: usize> Machine for Tiles<V, Q, NARROW> {
    type Narrow = Group<V, NARROW>;
    type Medium = Group<V, 4>;
    type Wide = Group<V, 8>;
    type Quad = Q;
}

/// The same with tiles as long as can be, for kernels so quick that starting a tile counts.
pub(super) struct LongTiles<M>(M);

impl<M: Machine> Machine for LongTiles<M> {
    const TILE: usize = MAX_TILE;
    type Narrow = M::Narrow;
    type Medium = M::Medium;
    type Wide = M::Wide;
    type Quad = M::Quad;
}

struct OnePoint<V, Q>(V, Q);

impl<V: Lanes, Q: Quad> Machine for OnePoint<V, Q> {
    type Narrow = V;
    type Medium = V;
    type Wide = V;
    type Quad = Q;
}

/// Work that can be compiled for any instruction set. `run` must be `#[inline(always)]`.
pub(super) trait Task {
    type Output;
    fn run<M: Machine, V: Register<W>, const W: usize>(self) -> Self::Output;
}

struct Loops<F>(F);

impl<T, F: FnOnce() -> T> Task for Loops<F> {
    type Output = T;

    #[inline(always)]
    fn run<M: Machine, V: Register<W>, const W: usize>(self) -> T {
        self.0()
    }
}

impl Isa {
    /// The sets that this processor has, best first.
    pub fn available() -> Vec<Self> {
        let mut kinds = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            let wide = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq");
            kinds.extend(wide.then_some(Set::Avx512));
            kinds.push(Set::Avx2);
        }
        #[cfg(target_arch = "aarch64")]
        kinds.extend(std::arch::is_aarch64_feature_detected!("neon").then_some(Set::Neon));
        kinds.push(Set::Portable);
        kinds.into_iter().map(Self).collect()
    }

    /// The best set, unless `MULNET_ISA` names another that the processor has.
    pub fn chosen() -> Self {
        static CHOSEN: OnceLock<Isa> = OnceLock::new();
        *CHOSEN.get_or_init(|| {
            let (available, wanted) = (Self::available(), std::env::var("MULNET_ISA"));
            let named = available.iter().find(|isa| wanted.as_deref() == Ok(isa.name()));
            *named.unwrap_or(&available[0])
        })
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            Set::Neon => "neon",
            Set::Portable => "portable",
        }
    }

    pub(super) fn processor(self) -> Processor {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => Processor::Avx512,
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => Processor::Avx2,
            _ => Processor::Neon,
        }
    }

    /// The number of doubles in a register.
    pub fn lanes(self) -> usize {
        self.processor().lanes()
    }

    /// Runs `task` on tiles of points.
    #[inline(always)]
    pub(super) fn on_tiles<T: Task>(self, task: T) -> T::Output {
        // SAFETY: `available` has seen that the processor has this set.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => unsafe { with_avx512(task) },
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => unsafe { with_avx2::<T, Tiles<Avx2, Avx2, 1>, Avx2, 4>(task) },
            #[cfg(target_arch = "aarch64")]
            Set::Neon => plainly::<T, Tiles<Neon, Group<Neon, 2>, 2>, Neon, 2>(task),
            Set::Portable => {
                plainly::<T, Tiles<Portable, Group<Portable, 2>, 1>, Portable, 2>(task)
            }
        }
    }

    /// Like [`Self::on_tiles`], for a task that has no use for more than four lanes. AVX-512 would only
    /// close one of Intel's three vector ports to it.
    #[inline(always)]
    pub(super) fn on_quads<T: Task>(self, task: T) -> T::Output {
        // SAFETY: as in `on_tiles`; AVX-512 is chosen only together with AVX2.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 | Set::Avx2 => unsafe {
                with_avx2::<T, Tiles<Avx2, Avx2, 1>, Avx2, 4>(task)
            },
            #[cfg(target_arch = "aarch64")]
            Set::Neon => plainly::<T, Tiles<Neon, Group<Neon, 2>, 2>, Neon, 2>(task),
            Set::Portable => {
                plainly::<T, Tiles<Portable, Group<Portable, 2>, 1>, Portable, 2>(task)
            }
        }
    }

    /// Runs plain loops that the compiler vectorises for this set. The closure, and all that it
    /// calls, must be `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorised<T>(self, loops: impl FnOnce() -> T) -> T {
        self.on_tiles(Loops(loops))
    }

    /// Runs `task` on one point at a time, rounding just as [`Self::on_tiles`] does.
    #[inline(always)]
    pub(super) fn on_one_point<T: Task>(self, task: T) -> T::Output {
        // SAFETY: as in `on_tiles`; AVX-512 is chosen only together with AVX2.
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 | Set::Avx2 => unsafe {
                with_avx2::<T, OnePoint<Scalar<true>, Avx2>, Scalar<true>, 1>(task)
            },
            #[cfg(target_arch = "aarch64")]
            Set::Neon => {
                plainly::<T, OnePoint<Scalar<true>, Group<Neon, 2>>, Scalar<true>, 1>(task)
            }
            Set::Portable => {
                plainly::<T, OnePoint<Scalar<false>, Group<Portable, 2>>, Scalar<false>, 1>(task)
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
#[target_feature(enable = "avx512f,avx512dq")]
fn with_avx512<T: Task>(task: T) -> T::Output {
    task.run::<Tiles<Avx512, Avx2, 2>, Avx512, 8>()
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
#[target_feature(enable = "avx2,fma")]
fn with_avx2<T: Task, M: Machine, V: Register<W>, const W: usize>(task: T) -> T::Output {
    task.run::<M, V, W>()
}

#[inline(never)]
fn plainly<T: Task, M: Machine, V: Register<W>, const W: usize>(task: T) -> T::Output {
    task.run::<M, V, W>()
}
