//! Identifiers for exported code. Users' names become identifiers only here.

use std::{collections::HashSet, path::Path};

use mulnet_runtime::base::{
    error::{Error, Result},
    text::excerpt,
};

use super::Target;

/// Of C and C++, up to the 2023 standards, and the macros that compilers and their headers define.
const C_WORDS: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch \
    char char16_t char32_t char8_t class co_await co_return co_yield compl complex concept const \
    const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast \
    else enum errno explicit export extern false float for friend goto i386 if inline int linux long \
    main max_align_t mutable namespace new noexcept not not_eq nullptr nullptr_t offsetof operator or \
    or_eq private protected ptrdiff_t public register reinterpret_cast requires restrict return short \
    signed size_t sizeof static static_assert static_cast std stderr stdin stdout struct switch \
    template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix \
    unsigned using virtual void volatile wchar_t while xor xor_eq EOF HUGE_VAL I INFINITY NAN NULL";
/// Of <math.h> and <complex.h>. Each also comes with `f` or `l` at its end, and many with `c` before.
const C_MATHEMATICS: &str = "abs acos acosh acospi arg asin asinh asinpi atan atan2 atan2pi atanh \
    atanpi cbrt ceil conj copysign cos cosh cospi drem erf erfc exp exp10 exp10m1 exp2 exp2m1 expm1 \
    fabs fdim finite floor fma fmax fmin fmod fpclassify frexp gamma hypot ilogb imag isfinite isinf \
    isnan isnormal j0 j1 jn ldexp lgamma llrint llround log log10 log10p1 log1p log2 log2p1 logb logp1 \
    lrint lround modf nan nearbyint nextafter nextdown nexttoward nextup pow pow10 proj real remainder \
    remquo rint round roundeven rsqrt scalb scalbln scalbn signbit signgam significand sin sincos sinh \
    sinpi sqrt tan tanh tanpi tgamma trunc y0 y1 yn";
/// What the standard headers of C and C++ declare, and the functions that compilers know without them.
const C_LIBRARY: &str = include_str!("c_library.txt");
const RUST_WORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro main match mod move mut override priv \
    pub ref return self Self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";
/// Fortran reserves no word, but a procedure of one of these names would hide what the export uses.
const FORTRAN_WORDS: &str = "any bits cos exp int iso_fortran_env log merge nan shape sin size spread \
    sqrt tanh transfer transpose wp";
/// Fortran allows 63 characters, and the export's own names add to this one.
const MAX_FORTRAN_NAME: usize = 32;
const PYTHON_WORDS: &str = "and as assert async await break class continue def del elif else except \
    False finally for from global if import in is lambda None nonlocal not or pass raise return True \
    try while with yield";
/// The builtins that exported Python calls, which a function of the same name would hide.
const PYTHON_BUILTINS: &str = "enumerate float int len max range tuple ValueError zip";

fn is_among(name: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|word| word == name)
}

/// `text` with each run of other characters than ASCII letters and digits as one underscore.
fn cleaned(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// Names that start with an underscore belong to the compiler, or to the export's own parts.
fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_in_c_library(name: &str) -> bool {
    let untyped = [Some(name), name.strip_suffix(['f', 'l'])].into_iter().flatten();
    let mut stems = untyped.flat_map(|name| [Some(name), name.strip_prefix('c')]).flatten();
    is_among(name, C_LIBRARY) || stems.any(|stem| is_among(stem, C_MATHEMATICS))
}

/// The name that was asked for, if `target` allows it, or else one made from the file's.
pub(super) fn of_function(asked: Option<&str>, path: &Path, target: Target) -> Result<String> {
    let prefixed = |text: &str| match cleaned(text) {
        stem if stem.is_empty() => "mulnet_model".into(),
        stem if target == Target::Fortran => {
            format!("mulnet_{stem}").chars().take(MAX_FORTRAN_NAME).collect()
        }
        stem => format!("mulnet_{stem}"),
    };
    let Some(name) = asked else {
        return Ok(prefixed(&path.file_stem().unwrap_or_default().to_string_lossy()));
    };
    let fault = match target {
        _ if !is_identifier(name) => {
            "needs an ASCII letter, then only such letters, digits and `_`"
        }
        Target::C | Target::Fmu if is_among(name, C_WORDS) => "is reserved in C or C++",
        Target::C | Target::Fmu if is_in_c_library(name) => {
            "belongs to the C library, so it would clash or be silently replaced"
        }
        Target::C | Target::Fmu if name.starts_with("MULNET_") => {
            "is reserved for the export's own macros"
        }
        Target::Fmu if name.starts_with("fmi2") => "belongs to the standard of FMI",
        Target::Fortran if name.len() > MAX_FORTRAN_NAME => {
            "is too long for Fortran, where it may have 32 characters"
        }
        Target::Fortran if is_among(&name.to_lowercase(), FORTRAN_WORDS) => {
            "would hide a name that the Fortran uses"
        }
        Target::Rust if is_among(name, RUST_WORDS) => "is reserved in Rust",
        Target::Python if is_among(name, PYTHON_WORDS) || is_among(name, PYTHON_BUILTINS) => {
            "is reserved in Python"
        }
        _ => return Ok(name.into()),
    };
    Err(Error::argument(format!("the name `{}` {fault}; try `{}`", excerpt(name), prefixed(name))))
}

/// A Python parameter for each input: its own name where that is allowed, so that it can be passed by
/// keyword, and otherwise something like it.
pub(super) fn python_parameters(inputs: &[String]) -> Vec<String> {
    let is_allowed = |name: &str| is_identifier(name) && !is_among(name, PYTHON_WORDS);
    let mut taken: HashSet<String> =
        inputs.iter().filter(|name| is_allowed(name)).cloned().collect();
    let parameter = |(index, name): (usize, &String)| {
        if is_allowed(name) {
            return name.clone();
        }
        let similar = Some(cleaned(name)).filter(|similar| is_identifier(similar));
        let mut parameter = similar.unwrap_or_else(|| format!("x{}", index + 1));
        while !is_allowed(&parameter) || !taken.insert(parameter.clone()) {
            parameter.push('_');
        }
        parameter
    };
    inputs.iter().enumerate().map(parameter).collect()
}
