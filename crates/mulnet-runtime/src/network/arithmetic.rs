//! The operations that layers are made of, and the one statement of their order.
//!
//! A kind of number supplies sums and products: doubles, traced floats, Taylor models, the nodes of a
//! graph, or expressions of a language. The recurrences are written here in terms of those.

use super::Activation;

/// The length of a block of a series: T_1 to T_8 of two vectors fit in the registers.
pub const BLOCK: usize = 8;

/// A series written as Σ_j q_j(x)·T_j(T_8(x)). Block j holds the Chebyshev coefficients of q_j.
///
/// Clenshaw's recurrence then runs once a block, so a coefficient costs 9/8 operations and not two.
pub type Blocks = Vec<[f64; BLOCK]>;

pub fn into_blocks(mut coefficients: Vec<f64>) -> Blocks {
    coefficients.resize(coefficients.len().next_multiple_of(BLOCK), 0.0);
    // T_(8j+i) = 2·T_i·T_8j − T_(8j−i)
    for index in (BLOCK..coefficients.len()).rev().filter(|index| index % BLOCK != 0) {
        coefficients[index - 2 * (index % BLOCK)] -= coefficients[index];
        coefficients[index] *= 2.0;
    }
    coefficients.as_chunks().0.to_vec()
}

/// Arithmetic on numbers of type `N`. A method with a body may be replaced only by one that fuses a
/// product with its sum, or that says more about the same operations.
pub trait Arithmetic<N: Clone>: Sized {
    fn constant(&mut self, value: f64) -> N;
    fn add(&mut self, a: &N, b: &N) -> N;
    fn subtract(&mut self, a: &N, b: &N) -> N;
    fn multiply(&mut self, a: &N, b: &N) -> N;
    fn negate(&mut self, a: &N) -> N;
    fn activate(&mut self, function: Activation, x: &N) -> N;

    fn twice(&mut self, a: &N) -> N {
        self.add(a, a)
    }

    fn multiply_add(&mut self, a: &N, b: &N, c: &N) -> N {
        let product = self.multiply(a, b);
        self.add(&product, c)
    }

    fn multiply_subtract(&mut self, a: &N, b: &N, c: &N) -> N {
        let product = self.multiply(a, b);
        self.subtract(&product, c)
    }

    /// The map of a span to [-1, 1].
    fn map(&mut self, x: &N, [centre, scale]: &[N; 2]) -> N {
        let centred = self.subtract(x, centre);
        self.multiply(&centred, scale)
    }

    /// The next term of Chebyshev's recurrence, or with a `coefficient` of Clenshaw's.
    fn recur(&mut self, factor: &N, [last, before]: [&N; 2], coefficient: Option<&N>) -> N {
        let Some(coefficient) = coefficient else {
            return self.multiply_subtract(factor, last, before);
        };
        let rest = self.subtract(coefficient, before);
        self.multiply_add(factor, last, &rest)
    }

    /// T_1 to T_degree.
    fn basis(&mut self, x: &N, degree: usize) -> Vec<N> {
        let twice = self.twice(x);
        chebyshev_recurrence(self, x.clone(), &twice, degree)
    }

    /// Σ c_k·T_k(x) for k < `count`.
    fn series(&mut self, x: &N, count: usize, c: impl FnMut(&mut Self, usize) -> N) -> N {
        clenshaw_recurrence(self, x, count, c)
    }

    /// T_1 to T_8, for a series in [`Blocks`].
    fn baby_steps(&mut self, x: &N) -> [N; BLOCK] {
        baby_steps_by_doubling(self, x)
    }

    /// Horner's rule, with a `coefficient` for each of `terms`, from the highest power down.
    fn horner<T>(
        &mut self,
        t: &N,
        terms: impl IntoIterator<Item = T>,
        mut coefficient: impl FnMut(&mut Self, T) -> N,
    ) -> N {
        let mut terms = terms.into_iter();
        let highest = coefficient(self, terms.next().expect("a polynomial has a term"));
        terms.fold(highest, |sum, term| {
            let own = coefficient(self, term);
            self.multiply_add(&sum, t, &own)
        })
    }

    /// Sums out the third input of a piece, and then the second. That leaves the coefficient of a
    /// power of the first. `next` reads on through the rows of a `CellTable` with these `runs`.
    fn sum_out(&mut self, t: &[N; 3], runs: &[usize], mut next: impl FnMut(&mut Self) -> N) -> N {
        self.horner(&t[1], runs, |this, &run| this.horner(&t[2], 0..run, |this, _| next(this)))
    }
}

/// T_(k+1) = 2x·T_k − T_(k−1)
pub fn chebyshev_recurrence<N: Clone>(
    on: &mut impl Arithmetic<N>,
    x: N,
    twice: &N,
    degree: usize,
) -> Vec<N> {
    let mut terms = vec![on.constant(1.0), x];
    for k in 1..degree {
        terms.push(on.recur(twice, [&terms[k], &terms[k - 1]], None));
    }
    terms.split_off(1)
}

/// b_k = 2x·b_(k+1) + (c_k − b_(k+2)), but with x for 2x in the last step.
pub fn clenshaw_recurrence<N: Clone, A: Arithmetic<N>>(
    on: &mut A,
    x: &N,
    count: usize,
    mut coefficient: impl FnMut(&mut A, usize) -> N,
) -> N {
    let (twice, zero) = (on.twice(x), on.constant(0.0));
    let (mut last, mut before) = (zero.clone(), zero);
    for k in (0..count).rev() {
        let own = coefficient(on, k);
        let next = on.recur(if k == 0 { x } else { &twice }, [&last, &before], Some(&own));
        (before, last) = (last, next);
    }
    last
}

/// T_k = 2·T_⌊k/2⌋·T_⌈k/2⌉ − T_(k mod 2)
pub fn baby_steps_by_doubling<N: Clone>(on: &mut impl Arithmetic<N>, x: &N) -> [N; BLOCK] {
    let mut terms = vec![on.constant(1.0), x.clone()];
    for k in 2..=BLOCK {
        let twice = on.twice(&terms[k / 2]);
        terms.push(on.multiply_subtract(&twice, &terms[k.div_ceil(2)], &terms[k % 2]));
    }
    let mut terms = terms.into_iter().skip(1);
    std::array::from_fn(|_| terms.next().expect("there is a term for each k"))
}

/// The scalar evaluator's arithmetic.
pub struct Doubles {
    pub is_fused: bool,
}

impl Arithmetic<f64> for Doubles {
    fn constant(&mut self, value: f64) -> f64 {
        value
    }

    fn add(&mut self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn subtract(&mut self, a: &f64, b: &f64) -> f64 {
        a - b
    }

    fn multiply(&mut self, a: &f64, b: &f64) -> f64 {
        a * b
    }

    fn negate(&mut self, a: &f64) -> f64 {
        -a
    }

    fn activate(&mut self, function: Activation, x: &f64) -> f64 {
        function.apply(*x)
    }

    fn multiply_add(&mut self, a: &f64, b: &f64, c: &f64) -> f64 {
        if self.is_fused { a.mul_add(*b, *c) } else { a * b + c }
    }

    fn multiply_subtract(&mut self, a: &f64, b: &f64, c: &f64) -> f64 {
        self.multiply_add(a, b, &-c)
    }
}
