//! The vector operations that kernels are written in, and the instruction sets that provide them.
//!
//! Everything here is inlined into a function compiled for one instruction set. Closures would not
//! inherit that set, which is why kernels use plain loops.

/// The same operation on `WIDTH` doubles at once.
///
/// A type of one instruction set may be used only where `Isa::available` has found that set.
pub(super) trait Lanes: Copy {
    const WIDTH: usize;
    /// Whether a multiply-add rounds once.
    const IS_FUSED: bool = true;

    fn splat(value: f64) -> Self;
    /// # Safety
    /// `from` must point to `WIDTH` doubles.
    unsafe fn load(from: *const f64) -> Self;
    /// # Safety
    /// `to` must point to room for `WIDTH` doubles.
    unsafe fn store(self, to: *mut f64);
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    /// self·factor + term
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// Adding −0 changes nothing, not even the sign of a zero, so this compiles to a plain product.
    #[inline(always)]
    fn mul(self, factor: Self) -> Self {
        self.mul_add(factor, Self::splat(-0.0))
    }
}

/// One register, of `W` lanes.
pub(super) trait Register<const W: usize>: Lanes {
    fn transpose(rows: [Self; W]) -> [Self; W];
    /// The sum of the lanes.
    fn total(self) -> f64;

    /// The first four columns of `W` rows that lie `stride` apart.
    ///
    /// # Safety
    /// Each row must have four doubles.
    #[inline(always)]
    unsafe fn four_columns(first: *const f64, stride: usize) -> [Self; 4] {
        let mut columns = [Self::splat(0.0); 4];
        for start in (0..4).step_by(W) {
            let mut square = [Self::splat(0.0); W];
            for (index, row) in square.iter_mut().enumerate() {
                *row = unsafe { Self::load(first.add(index * stride + start)) };
            }
            columns[start..start + W].copy_from_slice(&Self::transpose(square));
        }
        columns
    }

    /// Whether all lanes of `count` vectors lie from `low` to `high`.
    ///
    /// # Safety
    /// `from` must point to that many.
    #[inline(always)]
    unsafe fn are_within(from: *const f64, count: usize, low: f64, high: f64) -> bool {
        let mut all = u8::MAX;
        for vector in 0..count {
            all &= unsafe { Self::load(from.add(vector * W)) }.within(low, high);
        }
        all == u8::MAX >> (8 - W)
    }

    /// A bit for each lane that lies from `low` to `high`, which a NaN does not.
    #[inline(always)]
    fn within(self, low: f64, high: f64) -> u8 {
        let (mut lanes, mut bits) = ([0.0; W], 0);
        unsafe { self.store(lanes.as_mut_ptr()) };
        for (lane, x) in lanes.into_iter().enumerate() {
            bits |= u8::from((low <= x) & (x <= high)) << lane;
        }
        bits
    }
}

/// Four doubles, in one register or two.
pub(super) trait Quad: Lanes {
    fn transpose(rows: [Self; 4]) -> [Self; 4];
    /// The numbers at `index` of four arrays, and those after them.
    ///
    /// # Safety
    /// Each array must have both.
    unsafe fn pairs(starts: [*const f64; 4], index: usize) -> [Self; 2];
}

impl<V: Register<2>> Quad for Group<V, 2> {
    #[inline(always)]
    fn transpose([Group(a), Group(b), Group(c), Group(d)]: [Self; 4]) -> [Self; 4] {
        let (upper_left, lower_left) = (V::transpose([a[0], b[0]]), V::transpose([c[0], d[0]]));
        let (upper_right, lower_right) = (V::transpose([a[1], b[1]]), V::transpose([c[1], d[1]]));
        [
            Group([upper_left[0], lower_left[0]]),
            Group([upper_left[1], lower_left[1]]),
            Group([upper_right[0], lower_right[0]]),
            Group([upper_right[1], lower_right[1]]),
        ]
    }

    #[inline(always)]
    unsafe fn pairs([a, b, c, d]: [*const f64; 4], index: usize) -> [Self; 2] {
        let low = V::transpose(unsafe { [V::load(a.add(index)), V::load(b.add(index))] });
        let high = V::transpose(unsafe { [V::load(c.add(index)), V::load(d.add(index))] });
        [Group([low[0], high[0]]), Group([low[1], high[1]])]
    }
}

/// `N` vectors treated as one, to hide the latency of dependent operations.
#[derive(Clone, Copy)]
pub(super) struct Group<V, const N: usize>(pub [V; N]);

macro_rules! each_member {
    ($self:ident, $index:ident => $value:expr) => {{
        for $index in 0..N {
            $self.0[$index] = $value;
        }
        $self
    }};
}

impl<V: Lanes, const N: usize> Lanes for Group<V, N> {
    const WIDTH: usize = N * V::WIDTH;
    const IS_FUSED: bool = V::IS_FUSED;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([V::splat(value); N])
    }
    #[inline(always)]
    unsafe fn load(from: *const f64) -> Self {
        let mut group = Self::splat(0.0);
        each_member!(group, i => unsafe { V::load(from.add(i * V::WIDTH)) })
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f64) {
        for i in 0..N {
            unsafe { self.0[i].store(to.add(i * V::WIDTH)) }
        }
    }
    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        each_member!(self, i => self.0[i].add(other.0[i]))
    }
    #[inline(always)]
    fn sub(mut self, other: Self) -> Self {
        each_member!(self, i => self.0[i].sub(other.0[i]))
    }
    #[inline(always)]
    fn mul_add(mut self, factor: Self, term: Self) -> Self {
        each_member!(self, i => self.0[i].mul_add(factor.0[i], term.0[i]))
    }
}

/// One double. `FUSED` rounds a multiply-add once, as the vector instruction sets do.
#[derive(Clone, Copy)]
pub(super) struct Scalar<const FUSED: bool>(pub f64);

impl<const FUSED: bool> Lanes for Scalar<FUSED> {
    const WIDTH: usize = 1;
    const IS_FUSED: bool = FUSED;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(value)
    }
    #[inline(always)]
    unsafe fn load(from: *const f64) -> Self {
        Self(unsafe { *from })
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f64) {
        unsafe { *to = self.0 }
    }
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(if FUSED { self.0.mul_add(factor.0, term.0) } else { self.0 * factor.0 + term.0 })
    }
}

impl<const FUSED: bool> Register<1> for Scalar<FUSED> {
    #[inline(always)]
    fn total(self) -> f64 {
        self.0
    }

    #[inline(always)]
    fn transpose(rows: [Self; 1]) -> [Self; 1] {
        rows
    }
}

/// Two doubles in plain Rust, which compilers map to the vectors that every processor has.
pub(super) type Portable = Group<Scalar<false>, 2>;

impl Register<2> for Portable {
    #[inline(always)]
    fn total(self) -> f64 {
        self.0[0].0 + self.0[1].0
    }

    #[inline(always)]
    fn transpose([Group(a), Group(b)]: [Self; 2]) -> [Self; 2] {
        [Group([a[0], b[0]]), Group([a[1], b[1]])]
    }
}

/// Implements [`Lanes`] for a wrapper of a machine vector, given its intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! machine_lanes {
    (
        $name:ident, $width:literal, $splat:ident, $load:ident, $store:ident,
        $add:ident, $sub:ident, |$a:ident, $b:ident, $c:ident| $mul_add:expr
    ) => {
        impl Lanes for $name {
            const WIDTH: usize = $width;

            #[inline(always)]
            fn splat(value: f64) -> Self {
                Self(unsafe { $splat(value) })
            }
            #[inline(always)]
            unsafe fn load(from: *const f64) -> Self {
                Self(unsafe { $load(from) })
            }
            #[inline(always)]
            unsafe fn store(self, to: *mut f64) {
                unsafe { $store(to, self.0) }
            }
            #[inline(always)]
            fn add(self, other: Self) -> Self {
                Self(unsafe { $add(self.0, other.0) })
            }
            #[inline(always)]
            fn sub(self, other: Self) -> Self {
                Self(unsafe { $sub(self.0, other.0) })
            }
            #[inline(always)]
            fn mul_add(self, Self($b): Self, Self($c): Self) -> Self {
                let $a = self.0;
                Self(unsafe { $mul_add })
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;

    use super::{Lanes, Quad, Register};

    #[derive(Clone, Copy)]
    pub struct Avx2(__m256d);

    machine_lanes!(
        Avx2,
        4,
        _mm256_set1_pd,
        _mm256_loadu_pd,
        _mm256_storeu_pd,
        _mm256_add_pd,
        _mm256_sub_pd,
        |a, b, c| _mm256_fmadd_pd(a, b, c)
    );

    impl Quad for Avx2 {
        #[inline(always)]
        fn transpose(rows: [Self; 4]) -> [Self; 4] {
            Register::transpose(rows)
        }

        #[inline(always)]
        unsafe fn pairs([a, b, c, d]: [*const f64; 4], index: usize) -> [Self; 2] {
            unsafe {
                let even = _mm256_loadu2_m128d(c.add(index), a.add(index));
                let odd = _mm256_loadu2_m128d(d.add(index), b.add(index));
                [Self(_mm256_unpacklo_pd(even, odd)), Self(_mm256_unpackhi_pd(even, odd))]
            }
        }
    }

    impl Register<4> for Avx2 {
        #[inline(always)]
        unsafe fn four_columns(first: *const f64, stride: usize) -> [Self; 4] {
            let mut columns = [Self::splat(0.0); 4];
            for at in [0, 2] {
                unsafe {
                    let from = first.add(at);
                    let even = _mm256_loadu2_m128d(from.add(2 * stride), from);
                    let odd = _mm256_loadu2_m128d(from.add(3 * stride), from.add(stride));
                    columns[at] = Self(_mm256_unpacklo_pd(even, odd));
                    columns[at + 1] = Self(_mm256_unpackhi_pd(even, odd));
                }
            }
            columns
        }

        #[inline(always)]
        fn within(self, low: f64, high: f64) -> u8 {
            unsafe {
                let above = _mm256_cmp_pd::<_CMP_GE_OQ>(self.0, _mm256_set1_pd(low));
                let below = _mm256_cmp_pd::<_CMP_LE_OQ>(self.0, _mm256_set1_pd(high));
                _mm256_movemask_pd(_mm256_and_pd(above, below)) as u8
            }
        }

        #[inline(always)]
        fn total(self) -> f64 {
            unsafe {
                let pair =
                    _mm_add_pd(_mm256_castpd256_pd128(self.0), _mm256_extractf128_pd::<1>(self.0));
                _mm_cvtsd_f64(_mm_add_sd(pair, _mm_unpackhi_pd(pair, pair)))
            }
        }

        #[inline(always)]
        fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
            unsafe {
                let (ab_even, ab_odd) =
                    (_mm256_unpacklo_pd(a.0, b.0), _mm256_unpackhi_pd(a.0, b.0));
                let (cd_even, cd_odd) =
                    (_mm256_unpacklo_pd(c.0, d.0), _mm256_unpackhi_pd(c.0, d.0));
                [
                    Self(_mm256_permute2f128_pd::<0x20>(ab_even, cd_even)),
                    Self(_mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd)),
                    Self(_mm256_permute2f128_pd::<0x31>(ab_even, cd_even)),
                    Self(_mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd)),
                ]
            }
        }
    }

    #[derive(Clone, Copy)]
    pub struct Avx512(pub __m512d);

    machine_lanes!(
        Avx512,
        8,
        _mm512_set1_pd,
        _mm512_loadu_pd,
        _mm512_storeu_pd,
        _mm512_add_pd,
        _mm512_sub_pd,
        |a, b, c| _mm512_fmadd_pd(a, b, c)
    );

    impl Register<8> for Avx512 {
        /// Rows are joined in pairs as they are loaded, which leaves two rounds of exchanges.
        #[inline(always)]
        unsafe fn four_columns(first: *const f64, stride: usize) -> [Self; 4] {
            unsafe {
                let mut pairs = [_mm512_setzero_pd(); 4];
                for (pair, row) in pairs.iter_mut().zip([0, 1, 4, 5]) {
                    let low = _mm512_castpd256_pd512(_mm256_loadu_pd(first.add(row * stride)));
                    let high = _mm256_loadu_pd(first.add((row + 2) * stride));
                    *pair = _mm512_insertf64x4::<1>(low, high);
                }
                let [a, b, c, d] = pairs;
                let even = [_mm512_unpacklo_pd(a, b), _mm512_unpacklo_pd(c, d)];
                let odd = [_mm512_unpackhi_pd(a, b), _mm512_unpackhi_pd(c, d)];
                [
                    Self(_mm512_shuffle_f64x2::<0b10_00_10_00>(even[0], even[1])),
                    Self(_mm512_shuffle_f64x2::<0b10_00_10_00>(odd[0], odd[1])),
                    Self(_mm512_shuffle_f64x2::<0b11_01_11_01>(even[0], even[1])),
                    Self(_mm512_shuffle_f64x2::<0b11_01_11_01>(odd[0], odd[1])),
                ]
            }
        }

        #[inline(always)]
        fn within(self, low: f64, high: f64) -> u8 {
            unsafe {
                let above = _mm512_cmp_pd_mask::<_CMP_GE_OQ>(self.0, _mm512_set1_pd(low));
                _mm512_mask_cmp_pd_mask::<_CMP_LE_OQ>(above, self.0, _mm512_set1_pd(high))
            }
        }

        #[inline(always)]
        fn total(self) -> f64 {
            unsafe { _mm512_reduce_add_pd(self.0) }
        }

        /// Exchanges single lanes, then pairs of them twice.
        #[inline(always)]
        fn transpose(mut rows: [Self; 8]) -> [Self; 8] {
            unsafe {
                for i in [0, 2, 4, 6] {
                    let (a, b) = (rows[i].0, rows[i + 1].0);
                    rows[i] = Self(_mm512_unpacklo_pd(a, b));
                    rows[i + 1] = Self(_mm512_unpackhi_pd(a, b));
                }
                for (i, j) in [(0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7)] {
                    let (a, b) = (rows[i].0, rows[j].0);
                    rows[i] = Self(_mm512_shuffle_f64x2::<0b10_00_10_00>(a, b));
                    rows[j] = Self(_mm512_shuffle_f64x2::<0b11_01_11_01>(a, b));
                }
            }
            rows
        }
    }
}

#[cfg(target_arch = "aarch64")]
pub(super) mod arm {
    use std::arch::aarch64::*;

    use super::{Lanes, Register};

    #[derive(Clone, Copy)]
    pub struct Neon(float64x2_t);

    machine_lanes!(Neon, 2, vdupq_n_f64, vld1q_f64, vst1q_f64, vaddq_f64, vsubq_f64, |a, b, c| {
        vfmaq_f64(c, a, b)
    });

    impl Register<2> for Neon {
        #[inline(always)]
        fn total(self) -> f64 {
            unsafe { vaddvq_f64(self.0) }
        }

        #[inline(always)]
        fn transpose([a, b]: [Self; 2]) -> [Self; 2] {
            unsafe { [Self(vzip1q_f64(a.0, b.0)), Self(vzip2q_f64(a.0, b.0))] }
        }
    }
}
