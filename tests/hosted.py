"""Running models inside their hosts.

Each of HOSTS takes a model, an (n, inputs) array and a folder. It returns the values as an
(n, outputs) array, and the gradients of the last output as an (n, inputs) array if it has any.
"""

import atexit
import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import fmpy
import jax
import numba
import numpy as np
from exported import run
from fmpy.validation import validate_fmu

import mulnet

ROOT = Path(__file__).parent.parent

jax.config.update("jax_enable_x64", True)


def as_rows(values, count):
    """With the parts of a complex number side by side."""
    values = np.ascontiguousarray(values).reshape(count, -1)
    return values.view(values.real.dtype)


def in_ufunc(model, points, folder):
    values = model.ufunc(*points.T)
    return as_rows(np.transpose(values) if model.ufunc.nout > 1 else values, len(points)), None


def in_numba(model, points, folder, **options):
    point = ", ".join(f"x[{axis}]" for axis in range(len(model.inputs)))
    scope = {"f": model.to_numba(**options)}
    exec(f"def each(points): return [f({point}) for x in points]", scope)
    return as_rows(numba.njit(scope["each"])(points), len(points)), None


def in_scipy(model, points, folder, **options):
    def values(name):
        integrand = model[name].to_scipy(**options)
        rows = (row.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for row in points)
        return [integrand.function(points.shape[1], row, integrand.user_data) for row in rows]

    points = np.ascontiguousarray(points)
    return np.transpose([values(name) for name in model.outputs]), None


def in_jax(model, points, folder, **options):
    function = model.to_jax(**options)

    def last(points):
        values = function(*points.T).reshape(len(points), -1)
        own = values[:, -1].imag if model.report.complex else values[:, -1]
        return own.sum(), values

    slopes, values = jax.jit(jax.grad(last, has_aux=True))(points)
    return as_rows(values, len(points)), np.asarray(slopes)


TORCH_SERVER = """
import pickle, sys, traceback, torch, mulnet
torch.set_num_threads(1)
while True:
    try:
        code, scope = pickle.load(sys.stdin.buffer)
    except EOFError:
        break
    try:
        exec(code, scope := {**scope, "torch": torch, "mulnet": mulnet})
        reply = None, scope.get("result")
    except Exception:
        reply = traceback.format_exc(), None
    pickle.dump(reply, sys.stdout.buffer)
    sys.stdout.flush()
"""


@cache
def torch_server():
    """scripts/test-tools may have given PyTorch an interpreter of its own."""
    python = next(filter(os.path.exists, [ROOT / ".venv/torch/bin/python", sys.executable]))
    environment = {**os.environ, "PYTHONPATH": str(Path(mulnet.__file__).parent.parent)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([python, "-c", TORCH_SERVER], env=environment, **pipes)
    atexit.register(server.communicate)
    return server


def with_torch(code, **scope):
    """Runs `code`, and returns what it calls `result`."""
    server = torch_server()
    pickle.dump((code, scope), server.stdin)
    server.stdin.flush()
    failure, result = pickle.load(server.stdout)
    assert failure is None, failure
    return result


IN_TORCH = """
points = torch.tensor(points, requires_grad=True)
values = model.to_torch(**options)(*points.T).reshape(len(points), -1)
(values[:, -1].imag if values.is_complex() else values[:, -1]).sum().backward()
result = values.tolist(), points.grad.tolist()
"""


def in_torch(model, points, folder, **options):
    lists = {"points": np.asarray(points, float), "options": options}
    values, slopes = with_torch(IN_TORCH, model=model, **lists)
    return as_rows(values, len(points)), np.array(slopes)


def in_fmu(model, points, folder, **options):
    model.export(folder / "f.fmu", **options)
    assert validate_fmu(str(folder / "f.fmu")) == []
    description = fmpy.read_model_description(folder / "f.fmu")
    unit = fmpy.instantiate_fmu(fmpy.extract(folder / "f.fmu", folder / "f"), description)
    references = {own.name: own.valueReference for own in description.modelVariables}
    unit.setupExperiment()
    unit.enterInitializationMode()
    unit.exitInitializationMode()
    values = []
    for time, point in enumerate(points):
        unit.setReal([references[name] for name in model.inputs], list(point))
        unit.doStep(time, 1)
        values.append(unit.getReal([references[name] for name in model.outputs]))
    unit.terminate()
    unit.freeInstance()
    return np.array(values), None


@cache
def libmulnet_prefix():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    run(ROOT / "scripts/install-libmulnet", folder.name, "dev")
    return Path(folder.name)


@cache
def libmulnet():
    library = ctypes.CDLL(str(next((libmulnet_prefix() / "lib").glob("libmulnet.*"))))
    pointer, size, integer = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    signatures = {
        "load from_json": (pointer, ctypes.c_char_p),
        "free": (None, pointer),
        "error version": (ctypes.c_char_p,),
        "report": (ctypes.c_char_p, pointer),
        "input_name output_name": (ctypes.c_char_p, pointer, size),
        "value": (ctypes.c_double, pointer, pointer),
        "eval gradient hessian": (ctypes.c_ssize_t, *[pointer] * 2, size, pointer, *[integer] * 2),
    }
    for names, (result, *arguments) in signatures.items():
        for name in names.split():
            function = getattr(library, f"mulnet_{name}")
            function.restype, function.argtypes = result, arguments
    return library


def in_libmulnet(model, points, folder, outside="nan"):
    model.save(folder / "f.json")
    library, points = libmulnet(), np.ascontiguousarray(points)
    handle, mode = library.mulnet_load(bytes(folder / "f.json")), OUTSIDE.index(outside)
    values = np.empty((len(points), len(model.outputs)))
    slopes = np.empty((*values.shape, len(model.inputs)))
    for function, results in [(library.mulnet_eval, values), (library.mulnet_gradient, slopes)]:
        assert function(handle, points.ctypes.data, len(points), results.ctypes.data, mode, 1) >= 0
    library.mulnet_free(handle)
    return values, np.nan_to_num(slopes[:, -1])


OUTSIDE = ["nan", "clamp", "extrapolate"]
HOSTS = [in_ufunc, in_numba, in_scipy, in_jax, in_torch, in_fmu, in_libmulnet]
