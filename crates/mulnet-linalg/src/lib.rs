//! Dense linear algebra for mulnet. It is internal, and its interface may change in any release.
//!
//! faer's decompositions are generic, so they are compiled wherever they are called. Calling them
//! from a crate of their own keeps that out of every rebuild of the library. faer is built without
//! threads, so results do not depend on their number.

pub use faer::{Mat, MatMut, MatRef};
use faer::{
    Side,
    linalg::solvers::{Solve, SolveLstsq},
};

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
    Mat::from_fn(rows + columns, columns, damped).qr().solve_lstsq(right)
}

/// The thin factors Q and R.
pub fn qr(a: MatRef<f64>) -> (Mat<f64>, Mat<f64>) {
    let factors = a.qr();
    (factors.compute_thin_Q(), factors.thin_R().to_owned())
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
        let svd = a.is_all_finite().then(|| a.thin_svd().ok())??;
        let values = svd.S().column_vector().iter().copied().collect();
        Some(Self { u: svd.U().to_owned(), values, v: svd.V().to_owned() })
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
}
