//! Dense linear algebra for mulnet. It is internal, and its interface may change in any release.
//!
//! faer's decompositions are generic, so they are compiled wherever they are called. Calling them
//! from a crate of their own keeps that out of every rebuild of the library. faer is built without
//! threads, so results do not depend on their number.

mod householder;

pub use faer::{Mat, MatMut, MatRef};
use faer::{
    Side,
    linalg::solvers::{DenseSolveCore, Solve},
};

use self::householder::Qr;

/// a·b. Transposing a view is free.
pub fn product(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    a * b
}

/// The x that minimises ‖a·x − b‖² + `ridge`²·‖x‖², by QR. `ridge` must be positive unless `a` has
/// full column rank.
pub fn least_squares(a: MatRef<f64>, b: MatRef<f64>, ridge: f64) -> Mat<f64> {
    let (rows, columns) = a.shape();
    let damped =
        |i: usize, j: usize| if i < rows { a[(i, j)] } else { ridge * f64::from(i - rows == j) };
    let padded = |i: usize, j: usize| if i < rows { b[(i, j)] } else { 0.0 };
    let right = Mat::from_fn(rows + columns, b.ncols(), padded);
    Qr::new(Mat::from_fn(rows + columns, columns, damped)).solve(right)
}

/// The thin factors Q and R.
pub fn qr(a: MatRef<f64>) -> (Mat<f64>, Mat<f64>) {
    let factors = Qr::new(a.to_owned());
    let size = factors.r.nrows();
    (factors.q_times(Mat::identity(size, size).as_ref()), factors.r)
}

/// The x with a·x = b, for a square `a`.
pub fn solve(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    a.partial_piv_lu().solve(b)
}

/// The Cholesky factor of a symmetric matrix.
pub struct Cholesky(faer::linalg::solvers::Llt<f64>);

impl Cholesky {
    /// `None` unless `a` is positive definite.
    pub fn new(a: MatRef<f64>) -> Option<Self> {
        a.llt(Side::Lower).ok().map(Self)
    }

    /// The x with a·x = b.
    pub fn solve(&self, b: MatRef<f64>) -> Mat<f64> {
        self.0.solve(b)
    }

    /// The x with L·x = b, where a = L·Lᵀ.
    pub fn solve_lower(&self, mut b: Mat<f64>) -> Mat<f64> {
        self.0.L().solve_lower_triangular_in_place(b.as_mut());
        b
    }

    /// The inverse of a.
    pub fn inverse(&self) -> Mat<f64> {
        self.0.inverse()
    }

    /// The logarithm of the determinant of a.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.0.L().diagonal().column_vector().iter().map(|pivot| pivot.ln()).sum::<f64>()
    }
}

/// a = u·diag(values)·vᵀ, thin, with the values in descending order.
pub struct Svd {
    /// The left singular vectors.
    pub u: Mat<f64>,
    /// The singular values.
    pub values: Vec<f64>,
    /// The right singular vectors.
    pub v: Mat<f64>,
}

impl Svd {
    /// `None` if `a` is not finite or the iteration does not converge.
    pub fn new(a: MatRef<f64>) -> Option<Self> {
        if a.nrows() < a.ncols() {
            return Self::new(a.transpose()).map(|Self { u, values, v }| Self {
                u: v,
                values,
                v: u,
            });
        }
        // Given a tall matrix, faer would begin with its own QR.
        let factors = a.is_all_finite().then(|| Qr::new(a.to_owned()))?;
        let svd = factors.r.thin_svd().ok()?;
        let values = svd.S().column_vector().iter().copied().collect();
        Some(Self { u: factors.q_times(svd.U()), values, v: svd.V().to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_solver_finds_a_known_line() {
        let a = Mat::from_fn(5, 2, |i, j| (i as f64).powi(j as i32));
        let b = Mat::from_fn(5, 1, |i, _| 3.0 - 2.0 * i as f64);
        let (gram, moments) =
            (product(a.transpose(), a.as_ref()), product(a.transpose(), b.as_ref()));
        let (q, r) = qr(a.as_ref());
        let svd = Svd::new(a.as_ref()).unwrap();
        let rotated = product(svd.u.transpose(), b.as_ref());
        let solutions = [
            least_squares(a.as_ref(), b.as_ref(), 0.0),
            Cholesky::new(gram.as_ref()).unwrap().solve(moments.as_ref()),
            solve(r.as_ref(), product(q.transpose(), b.as_ref()).as_ref()),
            product(
                svd.v.as_ref(),
                Mat::from_fn(2, 1, |i, _| rotated[(i, 0)] / svd.values[i]).as_ref(),
            ),
        ];
        for x in solutions {
            assert!((x[(0, 0)] - 3.0).abs() < 1e-13 && (x[(1, 0)] + 2.0).abs() < 1e-13);
        }
    }

    /// Waves that are all but dependent, with one column repeated and one of zeros.
    fn waves(rows: usize, columns: usize) -> Mat<f64> {
        Mat::from_fn(rows, columns, |i, j| match j {
            3 => 0.0,
            _ => (0.1 * j.max(1) as f64 * i as f64 / rows as f64 + j.max(1) as f64).cos(),
        })
    }

    #[test]
    fn a_tiny_ridge_fits_dependent_columns_to_rounding() {
        for (rows, columns) in [(4096, 17), (3000, 70), (12, 40)] {
            let a = waves(rows, columns);
            let b = Mat::from_fn(rows, 1, |i, _| (-(i as f64 / rows as f64).powi(2) / 4.0).exp());
            let x = least_squares(a.as_ref(), b.as_ref(), 1e-15 * (rows as f64).sqrt());
            let error = (&a * &x - b).norm_max();
            assert!(error < 1e-14 * x.norm_l1().max(10.0), "{rows} by {columns}: {error}");
            assert!(error < 1e-8, "{rows} by {columns}: {error}");
        }
    }

    #[test]
    fn the_factors_of_dependent_columns_hold_to_rounding() {
        for (rows, columns) in [(4096, 17), (900, 70), (12, 40), (9, 9), (1, 5), (5, 1)] {
            let (a, size) = (waves(rows, columns), rows.min(columns));
            let ((q, r), svd) = (qr(a.as_ref()), Svd::new(a.as_ref()).unwrap());
            let scaled = Mat::from_fn(rows, size, |i, j| svd.u[(i, j)] * svd.values[j]);
            for whole in [&q * &r, scaled * svd.v.transpose()] {
                assert!((whole - &a).norm_l2() < 1e-14 * a.norm_l2(), "{rows} by {columns}");
            }
            for basis in [q, svd.u, svd.v] {
                let identity = Mat::<f64>::identity(size, size);
                assert!((basis.transpose() * &basis - identity).norm_max() < 1e-13);
            }
            assert!((0..size).all(|i| (0..i).all(|j| r[(i, j)] == 0.0)));
        }
    }
}
