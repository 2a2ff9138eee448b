//! Householder's QR factorisation, by Elmroth and Gustavson's recursion on halves of the columns.
//!
//! faer's own skips a column if less than 16·rows·ε of it is new. That is 1e-11 for a few thousand
//! rows, so it loses digits that fits need, and leaves zeros on the diagonal of R in spite of a ridge.

use faer::{
    Accum, Mat, MatMut, MatRef, Par,
    linalg::{householder::make_householder_in_place, matmul::matmul},
    reborrow::{Reborrow, ReborrowMut},
};

/// a = Q·`r`, where Q is I − V·T⁻¹·Vᵀ.
pub(crate) struct Qr {
    v: Mat<f64>,
    t: Mat<f64>,
    pub r: Mat<f64>,
}

impl Qr {
    pub fn new(mut a: Mat<f64>) -> Self {
        let size = a.nrows().min(a.ncols());
        let (mut t, mut r) = (Mat::zeros(size, size), Mat::zeros(size, a.ncols()));
        if size > 0 {
            factor_left(a.as_mut(), t.as_mut(), r.as_mut());
        }
        a.truncate(a.nrows(), size);
        Self { v: a, t, r }
    }

    /// The thin Q times `x`.
    pub fn q_times(&self, x: MatRef<f64>) -> Mat<f64> {
        let mut parts = self.v.subrows(0, x.nrows()).transpose() * x;
        self.t.solve_upper_triangular_in_place(parts.as_mut());
        let mut result = &self.v * -parts;
        let mut top = result.subrows_mut(0, x.nrows());
        top += x;
        result
    }

    /// The x that minimises ‖a·x − b‖, for an `a` of full column rank.
    pub fn solve(&self, mut b: Mat<f64>) -> Mat<f64> {
        reflect(self.v.as_ref(), self.t.as_ref(), b.as_mut());
        let mut x = b.subrows(0, self.r.nrows()).to_owned();
        self.r.solve_upper_triangular_in_place(x.as_mut());
        x
    }
}

/// Replaces `b` by Qᵀ·b.
fn reflect(v: MatRef<f64>, t: MatRef<f64>, b: MatMut<f64>) {
    let mut parts = v.transpose() * b.rb();
    t.transpose().solve_lower_triangular_in_place(parts.as_mut());
    matmul(b, Accum::Add, v, parts, -1.0, Par::Seq);
}

/// Turns as many columns of `a` as `t` has into V, and moves as many finished rows into `r`.
fn factor_left(a: MatMut<f64>, mut t: MatMut<f64>, r: MatMut<f64>) {
    let size = t.ncols();
    let ((mut v, mut rest), (own, mut beside)) =
        (a.split_at_col_mut(size), r.split_at_col_mut(size));
    factor(v.rb_mut(), t.rb_mut(), own);
    reflect(v.rb(), t.rb(), rest.rb_mut());
    beside.copy_from(rest.rb().subrows(0, size));
    rest.subrows_mut(0, size).fill(0.0);
}

/// Turns all of `a`, which must not be wide, into V.
fn factor(mut a: MatMut<f64>, mut t: MatMut<f64>, mut r: MatMut<f64>) {
    let half = a.ncols() / 2;
    if half == 0 {
        r[(0, 0)] = std::mem::replace(&mut a[(0, 0)], 1.0);
        t[(0, 0)] = make_householder_in_place(&mut r[(0, 0)], a.get_mut(1.., 0)).tau;
        return;
    }
    let ((first, mut coupling, _, second), (upper, lower)) =
        (t.split_at_mut(half, half), r.split_at_row_mut(half));
    factor_left(a.rb_mut(), first, upper);
    let (left, mut right) = a.get_mut(half.., ..).split_at_col_mut(half);
    factor(right.rb_mut(), second, lower.get_mut(.., half..));
    coupling.copy_from(left.rb().transpose() * right.rb());
}
