"""Building and running exports with the real compilers and runtimes.

Each runner takes a model and a folder, and returns a function from an (n, inputs) array to an
(n, outputs) array.
"""

import ctypes
import importlib.util
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

import mulnet

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]


def run(*command, folder=None):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout + result.stderr)[:3000]
    return result.stdout


def real_type(model):
    return np.float32 if model.report.precision == "f32" else np.float64


class Library:
    """The C interface of an export named `f`."""

    def __init__(self, model, path):
        self.library = ctypes.CDLL(str(path))
        self.real, self.outputs = real_type(model), len(model.outputs)

    def __call__(self, points):
        points = np.ascontiguousarray(points, self.real)
        values = np.full((len(points), self.outputs), 7.0, self.real)
        self.library.f_batch(points.ctypes, values.ctypes, ctypes.c_size_t(len(points)))
        return values

    def eval(self, point):
        values = np.empty(self.outputs, self.real)
        self.library.f_eval(np.array(point, self.real).ctypes, values.ctypes)
        return values

    def scalar(self, point):
        kind = self.library.f.restype = np.ctypeslib.as_ctypes_type(self.real)
        return self.library.f(*map(kind, point))

    def gradient(self, point):
        values = np.empty(self.outputs, self.real)
        jacobian = np.empty((self.outputs, len(point)), self.real)
        self.library.f_gradient(np.array(point, self.real).ctypes, values.ctypes, jacobian.ctypes)
        return values, jacobian


def compiled(model, folder, compiler, flags, options):
    model.export(folder / "f.c", name="f", **{"gradient": True, **options})
    # With the header read first, a declaration that differs from the source is an error.
    flags = [*STRICT, *flags, "-include", "f.h", "-shared", "-fPIC"]
    run(compiler, *flags, "f.c", "-o", "f.so", "-lm", folder=folder)
    return Library(model, folder / "f.so")


def gcc(model, folder, **options):
    """Vectorised, and with fused multiply-adds where the processor has them."""
    flags = ["-std=c99", "-O3", "-march=native", "-Wconversion", "-Wshadow", "-Wdouble-promotion"]
    return compiled(model, folder, "gcc", flags, options)


def gxx(model, folder, **options):
    return compiled(model, folder, "g++", ["-x", "c++", "-std=c++11", "-O0"], options)


RUST_WRAPPER = """
include!("f.rs");
#[export_name = "f_batch"]
unsafe extern "C" fn batch(x: *const {T}, y: *mut {T}, n: usize) {{
    use core::slice::{{from_raw_parts, from_raw_parts_mut}};
    f_batch(from_raw_parts(x, n * {I}), from_raw_parts_mut(y, n * {O}));
}}
#[export_name = "f_eval"]
extern "C" fn eval(x: &[{T}; {I}], y: &mut [{T}; {O}]) {{ *y = f_eval(x); }}
#[export_name = "f_gradient"]
extern "C" fn gradient(x: &[{T}; {I}], y: &mut [{T}; {O}], slopes: &mut [[{T}; {I}]; {O}]) {{
    (*y, *slopes) = f_gradient(x);
}}
"""
RUST_SCALAR = '#[export_name = "f"] extern "C" fn scalar({0}) -> {T} {{ f({1}) }}'


def rustc(model, folder, **options):
    model.export(folder / "f.rs", name="f", gradient=True, **options)
    real, names = model.report.precision, [f"a{index}" for index in range(len(model.inputs))]
    wrapper = RUST_WRAPPER.format(T=real, I=len(names), O=len(model.outputs))
    if len(model.outputs) == 1:
        typed = ", ".join(f"{name}: {real}" for name in names)
        wrapper += RUST_SCALAR.format(typed, ", ".join(names), T=real)
    (folder / "wrapper.rs").write_text(wrapper)
    flags = ["--edition=2021", "-Dwarnings", "--crate-type=cdylib"]
    run("rustc", *flags, "wrapper.rs", "-o", "f.so", folder=folder)
    return Library(model, folder / "f.so")


FORTRAN_WRAPPER = """
subroutine batch(x, y, n) bind(c, name="f_batch")
    use f_module
    use iso_c_binding
    integer(c_size_t), value :: n
    real({T}) :: x({I}, n), y({O}, n)
    call f_batch(x, y)
end subroutine
subroutine eval(x, y) bind(c, name="f_eval")
    use f_module
    use iso_c_binding
    real({T}) :: x({I}), y({O})
    call f_eval(x, y)
end subroutine
subroutine gradient(x, y, slopes) bind(c, name="f_gradient")
    use f_module
    use iso_c_binding
    real({T}) :: x({I}), y({O}), slopes({I}, {O})
    call f_gradient(x, y, slopes)
end subroutine
"""
FORTRAN_SCALAR = """
function scalar({0}) bind(c, name="f")
    use f_module
    use iso_c_binding
    real({T}), value :: {0}
    real({T}) :: scalar
    scalar = f({0})
end function
"""
STRICT_FORTRAN = ["-std=f2008", "-Wall", "-Werror", "-pedantic", "-fimplicit-none"]


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return program


def gfortran(model, folder, **options):
    model.export(folder / "f.f90", name="f", **{"gradient": True, **options})
    real = "c_float" if model.report.precision == "f32" else "c_double"
    wrapper = FORTRAN_WRAPPER.format(T=real, I=len(model.inputs), O=len(model.outputs))
    if len(model.outputs) == 1:
        names = ", &\n".join(f"a{index}" for index in range(len(model.inputs)))
        wrapper += FORTRAN_SCALAR.format(names, T=real)
    (folder / "wrapper.f90").write_text(wrapper)
    flags = [*STRICT_FORTRAN, "-O1", "-fcheck=bounds", "-shared", "-fPIC"]
    run(needs("gfortran"), *flags, "f.f90", "wrapper.f90", "-o", "f.so", folder=folder)
    return Library(model, folder / "f.so")


def imported(path, name="f"):
    specification = importlib.util.spec_from_file_location("exported_module", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return getattr(module, name)


def python(model, folder, **options):
    model.export(folder / "f.py", name="f", **options)
    function = imported(folder / "f.py")

    def evaluate(points):
        values = function(*points.astype(real_type(model)).T)
        return np.stack(values if len(model.outputs) > 1 else [values], axis=1)

    return evaluate


def onnx_runtime(model, folder, **options):
    model.export(folder / "f.onnx", **options)
    onnx.checker.check_model(folder / "f.onnx", full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "f.onnx", settings)
    return lambda points: session.run(["values"], {"points": points.astype(real_type(model))})[0]


RUNNERS = [gcc, gxx, rustc, python, onnx_runtime, gfortran]


def for_cortex_m4(model, folder):
    """The symbols that the C needs from elsewhere."""
    needs("arm-none-eabi-gcc")
    model.export(folder / "f.c", name="f", gradient=True)
    flags = [*STRICT, "-std=c99", "-Os", "-Wdouble-promotion", *CORTEX_M4]
    run("arm-none-eabi-gcc", *flags, "-c", "f.c", folder=folder)
    return set(run("arm-none-eabi-nm", "-u", "-j", "f.o", folder=folder).split())


def bounds_of(model):
    """The lowest and the highest number of each input, and whether it takes only whole ones."""

    def ends(bounds):
        if isinstance(bounds, mulnet.Choices):
            return 0, len(bounds.labels) - 1, True
        if isinstance(bounds, mulnet.Integers):
            return bounds.low, bounds.high, True
        return *bounds[:2], False

    low, high, is_whole = np.array([ends(bounds) for bounds in model.domain.values()], float).T
    return low, high, is_whole == 1


def points_in(model, count=4000, seed=0):
    """Random points, of which a third have coordinates on or very near the faces."""
    random = np.random.default_rng(seed)
    low, high, is_whole = bounds_of(model)
    is_infinite, low, high = np.isinf(high - low), np.nan_to_num(low), np.nan_to_num(high)
    near_low, near_high = np.where(low < -1e308, -40, low), np.where(high > 1e308, 40, high)
    shares = random.random((count, len(low)))
    near = 0.1 ** random.uniform(0, 18, shares.shape)
    shares[::3] = np.choose(random.integers(3, size=shares.shape), [shares, near, 1 - near])[::3]
    points = near_low + shares * (near_high - near_low)
    points[::7, is_infinite] *= 10 ** random.uniform(-300, 300, (len(points[::7]), 1))
    points = np.clip(np.vstack([low, high, points]), low, high)
    return np.where(is_whole, points.round(), points)


def error_of(model, values, truth):
    """The error of the worst output, in the measure of the model's report."""
    truth = np.reshape(truth, values.shape)
    errors, measure = np.abs(values - truth), model.report.measure
    if measure in ("rms", "l2"):
        # Only two points in three are spread evenly.
        errors, truth = (np.sqrt(np.mean(all[3::3] ** 2, 0)) for all in (errors, truth))
    peak = np.maximum(np.abs(truth).max(0), 1e-300)
    # What underflows is held to the least normal double.
    unit = np.maximum(np.abs(truth), 2.3e-308 / model.report.tol * (np.abs(truth) < 2.3e-308))
    return np.max(errors / {"scaled": peak, "relative": unit, "rms": truth}.get(measure, 1))
