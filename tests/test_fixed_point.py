"""Models in q15 and q31, judged by what their compiled C gives."""

import ctypes
import re

import numpy as np
import pytest
from exported import STRICT, needs, run
from scipy import special

import mulnet

TYPES = {"q15": np.int16, "q31": np.int32}
CORTEX_M0 = ["-mcpu=cortex-m0", "-mthumb", "-Os", "-std=c99"]


class Integers:
    """A compiled export, with the scalings that its header states."""

    def __init__(self, model, folder):
        model.export(folder / "f.c", name="f")
        flags = [
            "-std=c99",
            "-O2",
            "-Wconversion",
            "-fsanitize=undefined",
            "-fsanitize-undefined-trap-on-error",
        ]
        run(
            "gcc",
            *STRICT,
            *flags,
            "-include",
            "f.h",
            "-shared",
            "-fPIC",
            "f.c",
            "-o",
            "f.so",
            folder=folder,
        )
        run("g++", *STRICT, "-x", "c++", "-fsyntax-only", "f.c", folder=folder)
        self.library, self.type = ctypes.CDLL(str(folder / "f.so")), TYPES[model.report.precision]
        header = (folder / "f.h").read_text()
        self.x, self.y = (
            np.array(re.findall(rf"f_{side}\d+_\w+ \((.*)\)", header), float).reshape(-1, 2).T
            for side in "XY"
        )

    def __call__(self, points):
        codes = np.ascontiguousarray(np.round((points - self.x[0]) / self.x[1]), self.type)
        results = np.empty((len(points), len(self.y[0])), self.type)
        self.library.f_batch(codes.ctypes, results.ctypes, ctypes.c_size_t(len(points)))
        return self.y[0] + self.y[1] * results


def dense(model):
    """With one input in q15 these reach every code, from both sides."""
    low, high = np.array([bounds[:2] for bounds in model.domain.values()], float).T
    shares = np.linspace(0, 1, 1 << 20)[:, None]
    if len(low) == 2:
        shares = np.vstack([np.random.default_rng(0).random((1 << 20, 2)), [0, 0], [1, 1], [0, 1]])
    return low + shares * (high - low)


def thermistor(counts):
    """Degrees Celsius from a converter of 12 bits, for B = 3950 K in an even divider."""
    return 1 / (1 / 298.15 + np.log(counts / (4096 - counts)) / 3950) - 273.15


SINE = np.sin, {"x": (0, 2 * np.pi)}, 1e-4, "absolute"
THERMISTOR = thermistor, {"counts": (140, 4000)}, 0.05, "absolute"
CASES = {
    "sine": (*SINE, "q15"),
    "thermistor": (*THERMISTOR, "q15"),
    "bessel": (special.j0, {"x": (0, 60)}, 1e-7, "scaled", "q31"),
    "root": (np.sqrt, {"x": (0, 1)}, 1e-2, "scaled", "q15"),
    "kink": (lambda x: np.abs(x - 0.3), {"x": (-1, 1)}, 1e-7, "absolute", "q31"),
    "decades": (np.exp, {"x": (-3, 5)}, 1e-4, "relative", "q31"),
    "far": (lambda x: 1e6 + np.cos(x - 1e9), {"x": (1e9, 1e9 + 2)}, 1e-3, "absolute", "q15"),
    "constant": (lambda x: 0 * x + 3, {"x": (0, 1)}, 1e-9, "scaled", "q15"),
    "two outputs": (lambda x: (np.sin(x), 100 * x), {"x": (0, 3)}, 2e-4, "scaled", "q15"),
    "two inputs": (
        lambda x, y: np.sin(3 * x * y) / y,
        {"x": (-1, 1), "y": (0.5, 2)},
        5e-4,
        "scaled",
        "q15",
    ),
    "two fine inputs": (
        lambda x, y: (np.hypot(x, y), x),
        {"x": (0.1, 1), "y": (0, 2)},
        1e-6,
        "scaled",
        "q31",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_tolerance_holds_in_the_compiled_integers(name, tmp_path):
    function, domain, tol, measure, precision = CASES[name]
    mulnet.fit(function, domain, tol=tol, measure=measure, precision=precision).save(
        tmp_path / "m.json"
    )
    model = mulnet.load(tmp_path / "m.json")
    points = dense(model)
    truths = np.transpose(function(*points.T)).reshape(len(points), -1)
    unit = {"absolute": 1, "scaled": np.abs(truths).max(0), "relative": np.abs(truths)}[measure]
    for found in [Integers(model, tmp_path)(points), model.eval(points).reshape(truths.shape)]:
        assert (np.abs(found - truths) / unit).max() <= model.report.error <= tol
    assert (model.report.tol, model.report.precision) == (tol, precision)
    (tmp_path / "last").mkdir()
    last = Integers(model[model.outputs[-1]], tmp_path / "last")
    assert (np.abs(last(points) - truths) / unit)[:, -1].max() <= tol


@pytest.mark.parametrize("seed", range(12))
def test_no_tolerance_is_claimed_falsely(seed, tmp_path):
    random = np.random.default_rng(seed)
    a, b, c = random.uniform([1, -1, 0.003], [12, 1, 0.3])
    precision, inputs = ["q15", "q31"][seed % 2], 1 + seed // 2 % 2

    def function(x, y=0.0):
        return np.sin(a * x + y) + c / np.hypot(c, x - b * y - b / 2)

    tol = 10 ** random.uniform(*{"q15": (-3.5, -2), "q31": (-8 + 2 * inputs, -3)}[precision])
    domain = dict.fromkeys("xy"[:inputs], (-1, 1))
    try:
        model = mulnet.fit(function, domain, tol=tol, measure="absolute", precision=precision)
    except mulnet.ToleranceError as miss:
        model = miss.model
        assert model.report.error > tol and "alone errs" in model.report.limit
    points = dense(model)
    assert (
        np.abs(Integers(model, tmp_path)(points)[:, 0] - function(*points.T)).max()
        <= model.report.error
    )


LINEAR_TABLE = """
static const short table[] = {%s};
short f(short x)
{
    const unsigned place = (unsigned short)x ^ 0x8000u, at = place >> %d;
    return (short)(table[at] + (((table[at + 1] - table[at]) * (int)(place & %d)) >> %d));
}
"""


def flash(folder, source):
    """The bytes of a program that has only `f`, and the routines that it is linked with."""
    flags = ["-ffunction-sections", "-fdata-sections", "-nostdlib", "-Wl,--gc-sections,-e,f"]
    run(
        needs("arm-none-eabi-gcc"),
        *STRICT,
        *CORTEX_M0,
        *flags,
        source,
        "-lgcc",
        "-o",
        "f.elf",
        folder=folder,
    )
    text, data = run("arm-none-eabi-size", "f.elf", folder=folder).split()[6:8]
    symbols = run("arm-none-eabi-nm", "-j", "f.elf", folder=folder).split()
    return int(text) + int(data), {name for name in symbols if name.startswith("__aeabi")}


@pytest.mark.parametrize("precision", TYPES)
@pytest.mark.parametrize("function, domain, tol, measure", [SINE, THERMISTOR])
def test_it_takes_less_flash_than_a_table(function, domain, tol, measure, precision, tmp_path):
    model = mulnet.fit(function, domain, tol=tol, measure=measure, precision=precision)
    model.export(tmp_path / "f.c", name="f")
    size, routines = flash(tmp_path, "f.c")
    assert routines <= {"__aeabi_lmul"}

    # The table is spared all rounding, which favours it.
    x = dense(model)[:, 0]
    for bits in range(1, 16):
        knots = np.linspace(x[0], x[-1], 2**bits + 1)
        if np.abs(np.interp(x, knots, function(knots)) - function(x)).max() <= tol:
            break
    entries = ",".join(
        map(str, (function(knots) / np.abs(function(knots)).max() * 32767).astype(int))
    )
    (tmp_path / "table.c").write_text(
        LINEAR_TABLE % (entries, 16 - bits, (1 << 16 - bits) - 1, 16 - bits)
    )
    assert size < flash(tmp_path, "table.c")[0]


def test_max_bytes_buys_a_lower_degree_or_is_named(command):
    line = "fit 'sin(x)' --on x=0:6 --tol 1e-3 --precision q15 -o m.json --max-bytes"
    command(f"{line} 2000")
    roomy = mulnet.load("m.json")
    assert "max-bytes allows 12" in command(f"{line} 12", status=3).stdout
    least = mulnet.fit("sin(x)", {"x": (0, 6)}, tol=1e-3, precision="q15", goal="size")
    assert least.nbytes < roomy.nbytes <= 2000 and "degree 1 " in roomy.report.reason


def test_a_miss_names_a_tolerance_that_is_met():
    with pytest.raises(mulnet.ToleranceError, match="rounding to `q15` alone errs") as miss:
        mulnet.fit("sin(x)", {"x": (0, 6)}, precision="q15")
    reachable = float(re.search(r"tolerance of (\S+) is reachable", str(miss.value))[1])
    assert mulnet.fit("sin(x)", {"x": (0, 6)}, precision="q15", tol=reachable).report.met


@pytest.mark.filterwarnings("ignore::mulnet.TableWarning")
def test_tables_and_budgets_can_be_in_fixed_point(tmp_path):
    counts = np.linspace(140, 4000, 200)
    options = {"tol": 0.05, "measure": "l2", "precision": "q15"}
    learned = mulnet.fit_table(counts[:, None], thermistor(counts), on=THERMISTOR[1], **options)
    sampled = mulnet.fit(thermistor, THERMISTOR[1], budget=60, **options)
    for index, model in enumerate([learned, sampled]):
        (folder := tmp_path / str(index)).mkdir()
        errors = Integers(model, folder)(points := dense(model)) - thermistor(points)
        assert np.sqrt(np.mean(errors**2)) <= model.report.tol == 0.05


@pytest.mark.parametrize(
    "options, message",
    [
        ("--on x=0:1 y=0:1 z=0:1", "one or two inputs, not 3"),
        ("--on x=0:inf", "an infinite range"),
        ("--on x=0..9", "whole numbers"),
        ("--on x=0:1 --smooth", "`smooth`"),
        ("--on x=0:1 --prove", "a proof"),
        ("--on x=0:1 --increasing x", "`increasing`"),
        ("--on x=0:1 --gradient-tol 1e-3", "derivatives"),
        ("--on x=0:1 --where 'x<0.5'", "no NaN"),
    ],
)
def test_what_integers_cannot_do_is_refused(options, message, command):
    assert message in command(f"fit x {options} --precision q15", status=2).stderr


def test_other_exports_are_refused(command):
    command("fit x --on x=0:1 --tol 1e-3 --precision q15 -o m.json")
    for options, message in [
        ("f.rs", "C only"),
        ("f.c --gradient", "no gradient"),
        ("f.c --outside clamp", "no meaning"),
    ]:
        assert message in command(f"export m.json -o {options}", status=2).stderr
