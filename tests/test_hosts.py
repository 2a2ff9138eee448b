"""What users do with a model inside their own tools. test_conformance.py compares the numbers."""

import gc
import json
import os
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import dask.array
import fmpy
import jax
import numba
import numpy as np
import pytest
import xarray
from exported import STRICT, STRICT_FORTRAN, needs, run
from fmpy.validation import validate_fmu
from hosted import ROOT, libmulnet, libmulnet_prefix, with_torch
from scipy import integrate, special

import mulnet

SQUARE = {"x": (0, 1), "y": (0, 2)}
X, Y = np.linspace(0, 1, 50), np.linspace(2, 0, 50)


def product():
    return mulnet.fit("exp(x) * sin(y)", SQUARE, tol=1e-12)


def assert_near(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_a_ufunc_is_a_real_one_and_outlives_its_model():
    f, truth = product().ufunc, np.exp(X) * np.sin(Y)
    gc.collect()
    assert isinstance(f, np.ufunc) and (f.nin, f.nout) == (2, 1)
    assert_near(f(X, Y, where=X > 0.5, out=np.full(50, 7.0)), np.where(X > 0.5, truth, 7))
    assert_near(f.outer(X[::-3], [0, 1]), np.outer(np.exp(X[::-3]), np.sin([0, 1])))
    assert_near(f(own := X.copy(), Y, out=own), truth)
    assert_near(f(dask.array.from_array(X, 7), Y).compute(), truth)
    labelled = f(xarray.DataArray(X, dims="a"), xarray.DataArray(Y, dims="b"))
    assert labelled.dims == ("a", "b")
    assert_near(np.diag(labelled), truth)
    assert_near(f(np.tile(X, 1000), np.tile(Y, 1000)), np.tile(truth, 1000))
    assert np.isnan(f([np.nan, 2, np.inf], 1)).all()


def test_a_ufunc_chains_its_results_in_reductions():
    f, steps = mulnet.fit("x/2 + y/4", SQUARE).ufunc, [0.0]
    for y in Y[1:]:
        steps.append(steps[-1] / 2 + y / 4)
    assert_near(f.accumulate([0, *Y[1:]]), steps)
    assert_near(f.reduce([0, *Y[1:]]), steps[-1])


def test_numba_calls_it_from_parallel_loops_and_checks_the_arguments():
    f = product().to_numba()
    gc.collect()

    @numba.njit(parallel=True)
    def total(x):
        result = 0.0
        for k in numba.prange(len(x)):
            result += f(x[k], 1)
        return result

    assert_near(total(X), np.exp(X).sum() * np.sin(1))
    assert_near(f(np.float32(0.5), 2), np.exp(0.5) * np.sin(2))
    with pytest.raises(numba.TypingError, match="one real number for each input, and has 2"):
        f(0.5)


def test_scipy_integrates_it():
    integrand = product().to_scipy()
    gc.collect()
    assert_near(integrate.quad(integrand, 0, 1, args=(1.0,))[0], (np.e - 1) * np.sin(1))
    assert_near(integrate.nquad(integrand, [(0, 1), (0, 2)])[0], (np.e - 1) * (1 - np.cos(2)))
    with pytest.warns(integrate.IntegrationWarning):
        assert np.isnan(integrate.quad(integrand, 0, 1)[0])


def test_jax_maps_and_differentiates_it_twice():
    f = product().to_jax()
    assert_near(jax.vmap(jax.grad(f, 1))(X, Y), np.exp(X) * np.cos(Y))
    assert jax.hessian(f, 1)(0.5, 1.0) == pytest.approx(-np.exp(0.5) * np.sin(1), rel=1e-7)
    assert jax.grad(lambda x: jax.numpy.nansum(f(x * np.array([1, 9]), 1)))(0.5) == pytest.approx(
        np.exp(0.5) * np.sin(1)
    )
    with pytest.raises(TypeError, match="has 2, not 1"):
        f(X)


def test_jax_in_single_precision_takes_only_models_that_hold_in_it():
    with jax.enable_x64(False):
        with pytest.raises(mulnet.Error, match="jax_enable_x64"):
            product().to_jax()
        f = mulnet.fit("j0(x)", {"x": (0, 9)}, tol=1e-5, precision="f32").to_jax()
        assert np.abs(f(9 * X) - special.j0(9 * X)).max() <= 1e-5


TRAINING = """
import copy
module = copy.deepcopy(model.to_torch()).to("cpu")
x = torch.zeros(3, requires_grad=True)
targets = torch.tensor([0.2, 0.5, 0.9], dtype=torch.float64).exp() * torch.tensor(1.0).sin()
optimiser = torch.optim.SGD([x], lr=0.1)
for _ in range(200):
    optimiser.zero_grad()
    ((module(x, 1) - targets) ** 2).sum().backward()
    optimiser.step()
elsewhere = [torch.zeros(shape, device="meta") for shape in [(4, 1), 5]]
shape = model.to_torch().to("meta")(*elsewhere).shape
try:
    module.float()(x, 1)
except mulnet.Error as error:
    result = x.tolist(), list(module.parameters()), tuple(shape), str(error)
"""


def test_pytorch_trains_through_it_and_moves_it_between_devices():
    x, parameters, shape, message = with_torch(TRAINING, model=product())
    assert x == pytest.approx([0.2, 0.5, 0.9], abs=1e-5)
    assert (parameters, shape) == ([], (4, 5)) and "was cast to torch.float32" in message


@pytest.mark.parametrize("package", ["numba", "scipy", "jax", "torch"])
def test_a_missing_package_is_named(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {package}"):
        getattr(product(), f"to_{package}")()


def test_what_a_host_cannot_do_is_refused():
    with pytest.raises(mulnet.Error, match=r"one real output; pick it as in model\['f1'\]"):
        mulnet.fit("x, y", SQUARE).to_scipy()
    with pytest.raises(mulnet.Error, match="at most 32 inputs and outputs in all, not 33"):
        assert mulnet.fit(",".join("x" * 31), SQUARE).ufunc
    with pytest.raises(mulnet.Error, match="cannot fail outside"):
        product().to_numba(outside="error")


FORTRAN_FORMS = """
program forms
    use pair_module
    use one_module
    implicit none
    double precision :: a(2), b(2), both(2), y(1), slopes(2, 1), curvatures(2, 2, 1)
    call pair([0.25d0, 0.5d0], 2d0, a, b)
    call pair(1d0, 0.5d0, both)
    call one_hessian([0.5d0, 3d0], y, slopes, curvatures)
    print *, a, b, both, one([0d0, 1d0], 1d0), y, slopes, curvatures
end program
"""


def test_fortran_has_elemental_forms_and_second_derivatives(tmp_path):
    mulnet.fit("x*y, x+y", SQUARE).export(tmp_path / "pair.f90", name="pair")
    mulnet.fit("x^2*y", SQUARE).export(
        tmp_path / "one.f90", name="one", hessian=True, outside="clamp"
    )
    (tmp_path / "main.f90").write_text(FORTRAN_FORMS)
    run(needs("gfortran"), *STRICT_FORTRAN, "pair.f90", "one.f90", "main.f90", folder=tmp_path)
    expected = [0.5, 1, 2.25, 2.5, 0.5, 1.5, 0, 1, 0.5, 2, 0, 4, 0, 0, 0]
    assert_near(np.array(run("./a.out", folder=tmp_path).split(), float), expected)


@pytest.mark.parametrize("name", ["Merge", "a" * 33])
def test_fortran_refuses_names_that_it_cannot_take(name, tmp_path):
    with pytest.raises(mulnet.Error, match="Fortran"):
        product().export(tmp_path / "f.f90", name=name)


def test_hostile_names_stay_text(tmp_path):
    names = ['"/><Evil a="&amp;', "]]> <!-- é \\ &" + "; stop 7 ! " * 30 + "&"]
    model = mulnet.fit(lambda a, b: a + b, dict.fromkeys(names, (0, 1)), outputs="'%s$NAME'")
    model.export(tmp_path / "f.fmu")
    assert validate_fmu(str(tmp_path / "f.fmu")) == []
    variables = fmpy.read_model_description(tmp_path / "f.fmu").modelVariables
    assert [variable.name for variable in variables] == [*names, "'%s$NAME'"]
    model.export(tmp_path / f"{'long name ' * 9}.f90")
    text = next(tmp_path.glob("*.f90")).read_text("utf-8")
    assert all(line.startswith("!") for line in text.splitlines() if "stop" in line)
    run(needs("gfortran"), *STRICT_FORTRAN, "-c", next(tmp_path.glob("*.f90")), folder=tmp_path)


def test_fmpy_simulates_a_unit_that_is_built_from_its_sources(command, monkeypatch):
    product().save("f.json")
    command("export f.json -o with.fmu")
    signals = np.array([(0, 0, 1), (1, 1, 1)], [(name, float) for name in ["time", "x", "y"]])
    result = fmpy.simulate_fmu("with.fmu", input=signals, output_interval=0.125)
    # An input is held through each step.
    assert_near(result["f"], np.exp(np.maximum(result["time"] - 0.125, 0)) * np.sin(1))

    monkeypatch.setenv("CC", "no-such-compiler")
    command("export f.json -o without.fmu --name unit")
    with zipfile.ZipFile("without.fmu") as archive:
        assert archive.namelist() == ["modelDescription.xml", "sources/unit.c"]
        archive.extractall()
    run("gcc", *STRICT, "-std=c99", "-DFMI2_FUNCTION_PREFIX=unit_", "-c", "sources/unit.c")
    assert "unit_fmi2DoStep" in run("nm", "unit.o")
    monkeypatch.setenv("CC", "false")
    assert "the compiler false failed" in command("export f.json -o f.fmu", status=2).stderr


@pytest.mark.parametrize("compiler, source", [("gcc", "load.c"), ("gfortran", "load.f90")])
def test_the_examples_of_libmulnet(compiler, source, command, monkeypatch):
    product().save("model.json")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(libmulnet_prefix() / "lib/pkgconfig"))
    assert run(needs("pkg-config"), "--modversion", "mulnet").strip() == mulnet.__version__
    flags = run("pkg-config", "--cflags", "--libs", "mulnet").split()
    strict = STRICT if compiler == "gcc" else STRICT_FORTRAN
    run(needs(compiler), *strict, ROOT / "examples" / source, *flags)
    numbers = [float(line.split()[-1]) for line in run("./a.out", "model.json").splitlines()]
    value = np.exp(0.5) * np.sin(1)
    assert_near(numbers, [value, value, np.exp(0.5) * np.cos(1)])


def test_libmulnet_serves_many_threads_and_names_its_errors(tmp_path):
    library = libmulnet()
    product().save(tmp_path / "f.json")
    model = library.mulnet_from_json((tmp_path / "f.json").read_bytes())
    assert json.loads(library.mulnet_report(model))["met"] is True
    assert library.mulnet_output_name(model, 0) == b"f"

    def curvatures(seed):
        points, results = np.random.default_rng(seed).random((5000, 2)), np.empty((5000, 4))
        assert (
            library.mulnet_hessian(model, points.ctypes.data, 5000, results.ctypes.data, 0, 2) == 0
        )
        assert library.mulnet_input_name(model, 2 + seed) is None
        assert f"no input {2 + seed}" in library.mulnet_error().decode()
        return np.abs(results[:, 0] - np.exp(points[:, 0]) * np.sin(points[:, 1])).max()

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(curvatures, range(32))) < 1e-6

    x, y = np.array([5.0, 1.0]), np.empty(1)
    arguments = [model, x.ctypes.data, 1, y.ctypes.data, 0, 1]
    assert library.mulnet_eval(*arguments) == 1 and np.isnan(
        library.mulnet_value(model, x.ctypes.data)
    )
    faults = [(0, None, "`model` is NULL"), (1, None, "`points` is NULL"), (2, 2**62, "no array")]
    faults += [(4, 3, "outside the domain"), (4, 9, "`outside`"), (5, -1, "`threads`")]
    for place, wrong, message in faults:
        assert library.mulnet_eval(*arguments[:place], wrong, *arguments[place + 1 :]) == -1
        assert message in library.mulnet_error().decode()
    assert library.mulnet_load(os.fsencode(tmp_path / "none.json")) is None
    assert "none.json" in library.mulnet_error().decode()
    assert library.mulnet_from_json(b"{") is None and library.mulnet_load(None) is None
    library.mulnet_free(model)
    library.mulnet_free(None)


def test_a_plot_can_be_a_png(command):
    product().save("f.json")
    command("plot f.json -o f.PNG")
    product().plot("again.png")
    with open("f.PNG", "rb") as first, open("again.png", "rb") as second:
        pixels = first.read()
        assert pixels.startswith(b"\x89PNG") and pixels == second.read()
    width = int(product().plot().svg.split('width="')[1].split('"')[0])
    assert int.from_bytes(pixels[16:20], "big") == 2 * width
