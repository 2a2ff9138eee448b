//! The terms of a Taylor polynomial in one to three variables, and tables for working with them.

use std::{collections::HashMap, ops::Range, sync::OnceLock};

/// The total degree, by the number of variables. A higher one allows larger boxes at a higher price.
const ORDERS: [usize; 3] = [16, 14, 10];

/// Terms ascend by total degree, so a polynomial of a lower degree is a prefix. Term 1 + i is
/// variable i.
#[derive(Debug)]
pub(super) struct Monomials {
    pub order: usize,
    pub powers: Vec<[usize; 3]>,
    /// The number of terms of each degree or less.
    pub ends: Vec<usize>,
    /// For each term, its products with the first terms, as far as the order allows.
    pub products: Vec<Vec<u16>>,
    /// The most products that add up to one term of each degree.
    pub summands: Vec<usize>,
    /// Each term as a sum of products of Chebyshev polynomials. The weights are exact and positive,
    /// and add up to 1.
    pub in_chebyshev: Vec<Vec<(u16, f64)>>,
}

impl Monomials {
    pub fn of(variables: usize) -> &'static Self {
        static ALL: [OnceLock<Monomials>; 3] = [const { OnceLock::new() }; 3];
        ALL[variables - 1].get_or_init(|| Self::new(variables))
    }

    pub fn of_degree(&self, degree: usize) -> Range<usize> {
        degree.checked_sub(1).map_or(0, |lower| self.ends[lower])..self.ends[degree]
    }

    fn new(variables: usize) -> Self {
        let order = ORDERS[variables - 1];
        let (mut powers, mut ends, mut summands) = (Vec::new(), Vec::new(), Vec::new());
        for degree in 0..=order {
            for third in 0..=if variables > 2 { degree } else { 0 } {
                for second in 0..=if variables > 1 { degree - third } else { 0 } {
                    powers.push([degree - second - third, second, third]);
                }
            }
            ends.push(powers.len());
            let divisors = |term: &[usize; 3]| term.iter().map(|power| power + 1).product();
            summands.push(powers.iter().map(divisors).max().unwrap_or(1));
        }
        let places: HashMap<[usize; 3], u16> = powers.iter().copied().zip(0..).collect();
        let products_of = |a: &[usize; 3]| {
            let partners = &powers[..ends[order - a.iter().sum::<usize>()]];
            partners.iter().map(|b| places[&[a[0] + b[0], a[1] + b[1], a[2] + b[2]]]).collect()
        };
        let lines = powers_in_chebyshev(order);
        let expansion_of = |term: &[usize; 3]| {
            let weight =
                |other: &[usize; 3]| (0..3).map(|axis| lines[term[axis]][other[axis]]).product();
            (0..).zip(powers.iter().map(weight)).filter(|entry| entry.1 != 0.0).collect()
        };
        Self {
            products: powers.iter().map(products_of).collect(),
            in_chebyshev: powers.iter().map(expansion_of).collect(),
            order,
            powers,
            ends,
            summands,
        }
    }
}

/// Row k holds the Chebyshev coefficients of x^k, from 2x·T_j = T_(j+1) + T_|j−1|.
fn powers_in_chebyshev(order: usize) -> Vec<Vec<f64>> {
    let mut rows = vec![vec![0.0; order + 1]; order + 1];
    rows[0][0] = 1.0;
    for k in 0..order {
        for j in 0..=k {
            let half = rows[k][j] / 2.0;
            rows[k + 1][j + 1] += half;
            rows[k + 1][j.abs_diff(1)] += half;
        }
    }
    rows
}
