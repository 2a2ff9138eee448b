//! The block of a C export in the vector extensions of GCC and Clang.
//!
//! Compilers vectorise the plain loops, but keep their sums in memory. These kernels read the same
//! tables, and keep sums and polynomials in registers as the library's do.

mod blanks;
mod pieces;

use std::{
    f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E},
    fmt::Display,
};

use mulnet_runtime::{
    accuracy::precision::Precision,
    network::{
        Activation, Arithmetic,
        fused::{MAX_SHARED_DEGREE, MOST_HELD},
    },
};

pub(super) use self::blanks::Vectors;
use self::{blanks::Blanks, pieces::PieceKernels};
use super::{
    expression::{Symbolic, atom},
    kernel::Kernel,
    text::joined,
};

/// The widest vector has this many lanes, so a block of fewer points takes the plain loops.
pub(super) const MIN_LANES: usize = 8;
/// Points are fetched this far before they are read, or two blocks if that is more.
const BYTES_AHEAD: usize = 2048;
/// What ln 2 exceeds its double by.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

impl Vectors<'_> {
    /// All that leads up to the function `{name}_block_run`, and that function. If it also returns
    /// true, there is a function `{name}_sort` for large batches.
    pub fn block(&self) -> (String, bool) {
        let (job, routine) = (self.job, self.routine);
        let size =
            if job.precision == Precision::F32 { size_of::<f32>() } else { size_of::<f64>() };
        let ahead = BYTES_AHEAD.max(2 * routine.lanes() * job.input_names().len() * size);
        let pieces = (!routine.cells.is_empty()).then(|| PieceKernels::new(self, 0));
        let sorted = pieces.as_ref().and_then(PieceKernels::sorted);
        let whole = if job.shifters().is_empty() { String::new() } else { self.fill("whole", &[]) };
        let is_sorted = sorted.is_some();
        let parts = [
            Some(self.fill("macros", &[])),
            pieces.as_ref().map(|pieces| pieces.fill("macros", &[])),
            Some(routine.block_parts(job, self.c, |kernel, name| self.kernel(kernel, name))),
            Some(self.fill("enter", &[("AHEAD", &ahead), ("WHOLE", &whole)])),
            sorted,
            pieces.as_ref().map(|pieces| pieces.fill("end", &[])),
            Some(self.fill("end", &[])),
        ];
        (parts.into_iter().flatten().collect::<Vec<_>>().join("\n"), is_sorted)
    }

    /// The function of this `name`.
    fn kernel(&self, kernel: Kernel, name: &str) -> String {
        let entries = |group: &str, has_gate, start: String, terms: String| {
            let gate = u8::from(has_gate);
            let own: &Blanks =
                &[("GROUP", &group), ("GATE", &gate), ("START", &start), ("TERMS", &terms)];
            self.fill("entries", own)
        };
        let body = match kernel {
            Kernel::Block { rows, has_products } => {
                self.fill("block", &[("ROWS", &rows), ("PRODUCTS", &u8::from(has_products))])
            }
            Kernel::Shared { degree, is_ragged, has_gate } => {
                let (held, ragged) = (degree.min(MOST_HELD), u8::from(is_ragged));
                let degree = if degree > MOST_HELD { MAX_SHARED_DEGREE } else { degree };
                let own: &Blanks = &[("DEGREE", &degree), ("HELD", &held), ("RAGGED", &ragged)];
                let [start, terms] = ["shared start", "shared terms"].map(|at| self.fill(at, own));
                entries("MULNET_TIGHT", has_gate, start, terms)
            }
            Kernel::Sums { has_polynomials, has_gate } => {
                let terms = self.fill("sums terms", &[("POLYNOMIALS", &u8::from(has_polynomials))]);
                entries("MULNET_GROUP", has_gate, String::new(), terms)
            }
            Kernel::Gate | Kernel::Basis | Kernel::Series => self.fill(kernel.family(), &[]),
            Kernel::Activation(function @ (Activation::Log | Activation::Exp)) => {
                self.elementary(function)
            }
            Kernel::Pieces(index) => return PieceKernels::new(self, index).functions(),
            _ => return self.routine.block_kernel(self.c, kernel, name),
        };
        let weights = if kernel.has_weights() { self.fill("weights", &[]) } else { String::new() };
        let own: &Blanks = &[("KERNEL", &name), ("WEIGHTS", &weights.trim_end()), ("BODY", &body)];
        self.fill("kernel", own)
    }

    /// The logarithm or the exponential within about an ulp, by the method of the library's kernels.
    fn elementary(&self, function: Activation) -> String {
        let is_single = self.job.precision == Precision::F32;
        let (fraction, bias, reach) = if is_single { (23, 127, 87.0) } else { (52, 1023, 700.0) };
        let normal = match is_single {
            true => [f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            false => [f64::MIN_POSITIVE, f64::MAX],
        };
        // Of Taylor's series, as many as the precision needs.
        let (name, [low, high], terms): (_, _, Vec<f64>) = if function == Activation::Log {
            let count = if is_single { 4 } else { 10 };
            ("log", normal, (0..count).map(|n| 2.0 / f64::from(2 * n + 3)).collect())
        } else {
            let count = if is_single { 6 } else { 12 };
            let term = |n: u32| 1.0 / (1..=n + 2).map(f64::from).product::<f64>();
            ("exp", [-reach, reach], (0..count).map(term).collect())
        };
        // With half of the bits, its products with exponents are exact.
        let dropped = f64::MANTISSA_DIGITS - fraction / 2;
        let ln_high = f64::from_bits(LN_2.to_bits() >> dropped << dropped);
        let on = &mut Symbolic::new(self.c);
        let numbers = [
            ("SHIFTER", (3u64 << (fraction - 1)) as f64),
            ("ROOT", FRAC_1_SQRT_2),
            ("INVERSE", LOG2_E),
            ("LNHIGH", ln_high),
            ("LNLOW", (LN_2 - ln_high) + LN_2_REST),
            ("LOW", low),
            ("HIGH", high),
        ]
        .map(|(key, number)| (key, on.constant(number)));
        let (count, terms) = (terms.len(), joined(terms.into_iter().map(|x| on.constant(x))));
        let call = on.activate(function, &atom("x"));
        let mut own: Vec<(&str, &dyn Display)> = vec![("FRACTION", &fraction), ("BIAS", &bias)];
        own.extend(numbers.iter().map(|(key, number)| (*key, number as &dyn Display)));
        let [reduce, result] =
            ["reduce", "result"].map(|at| self.fill(&format!("{name} {at}"), &own));
        own.extend::<[(_, &dyn Display); 5]>([
            ("REDUCE", &reduce),
            ("RESULT", &result),
            ("COUNT", &count),
            ("TERMS", &terms),
            ("CALL", &call),
        ]);
        self.fill("elementary", &own)
    }
}
