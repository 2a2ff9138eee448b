"""Every form of a model's call, against the others and against the function itself."""

import inspect
import itertools
import pickle
import pydoc
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mulnet

METHODS = ["__call__", "gradient", "hessian", "value_and_gradient"]
SIZES = [(1, 1), (1, 2), (2, 1), (2, 3), (9, 1)]


class Exponentials:
    """Output k is exp(a·x), with rates a of its own, so its derivatives are known."""

    def __init__(self, inputs, outputs):
        self.rates = np.random.default_rng(0).uniform(-1, 1, (outputs, inputs)) / inputs**2
        self.names = [f"x{axis}" for axis in range(inputs)]
        self.model = mulnet.fit(
            lambda *x: tuple(np.exp(self.rates @ x)), dict.fromkeys(self.names, (0, 2)), tol=1e-11
        )

    def points(self, *shape):
        return np.random.default_rng(1).uniform(0, 2, (*shape, len(self.names)))

    def truth(self, method, points):
        values = np.exp(points @ self.rates.T)
        gradient = values[..., None] * self.rates
        hessian = gradient[..., None] * self.rates[:, None]
        if len(self.rates) == 1:
            values, gradient, hessian = values[..., 0], gradient[..., 0, :], hessian[..., 0, :, :]
        results = [(values,), (gradient,), (hessian,), (values, gradient)]
        return results[METHODS.index(method)]


@pytest.fixture(scope="module", params=SIZES, ids=str)
def case(request):
    return Exponentials(*request.param)


@pytest.fixture(scope="module")
def product():
    return mulnet.fit("x*y", {"x": (0, 4), "y": (0, 4)}, tol=1e-12)


def parts(result):
    return result if isinstance(result, tuple) else (result,)


def columns(points):
    return [column.copy() for column in np.moveaxis(points, -1, 0)]


def assert_same(found, expected):
    for one, other in zip(parts(found), parts(expected), strict=True):
        assert type(one) is type(other)
        assert_array_equal(one, other, strict=True)


def unaligned(array):
    shifted = np.zeros(array.nbytes + 1, "u1")[1:].view(float).reshape(array.shape)
    shifted[...] = array
    return shifted


def with_gaps(array):
    return np.stack([array, -array], axis=-1)[..., 0]


class Subclass(np.ndarray):
    pass


LAYOUTS = [
    with_gaps,
    unaligned,
    lambda array: np.array(array, order="F"),
    lambda array: np.flip(np.flip(array).copy()),
    lambda array: np.array(array, ">f8"),
    lambda array: np.array(array).view(Subclass),
    np.ma.array,
    lambda array: pickle.loads(pickle.dumps(array)),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(), (0,), (1,), (2,), (101,), (3, 4), (2, 0, 3), (20_000,)])
def test_results_are_those_of_the_function(case, method, shape):
    points = case.points(*shape)
    found = parts(getattr(case.model, method)(*columns(points)))
    for one, exact in zip(found, case.truth(method, points), strict=True):
        assert np.shape(one) == exact.shape and type(one) is (np.ndarray if exact.ndim else float)
        assert np.all(np.abs(one - exact) < (1e-4 if method == "hessian" else 1e-7))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(), (1,), (37,), (3, 4)])
def test_all_forms_give_the_same_bits(case, method, shape):
    call, given = getattr(case.model, method), columns(case.points(*shape))
    expected, named = call(*given), dict(reversed(list(zip(case.names, given, strict=True))))
    assert_same(call(**named), expected)
    assert_same(call(named), expected)
    assert_same(call(given[0], **{name: named[name] for name in case.names[1:]}), expected)
    for options in [{"outside": "clamp"}, {"outside": "error", "threads": 2}, {"threads": 1.0}]:
        assert_same(call(*given, **options, out=None), expected)
    for layout in [*LAYOUTS, np.array, lambda array: array.tolist()]:
        assert_same(call(*map(layout, given)), expected)
        assert_same(call(*given[:-1], layout(given[-1])), expected)
    expected = call(*given[1:], np.ones(shape if given[1:] else ()))
    for number in [1, 1.0, True, np.float64(1), np.int8(1), np.array(1.0)]:
        assert_same(call(*given[1:], number), expected)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (37,), (3, 4)])
def test_eval_gives_the_bits_of_a_call(case, shape):
    points = case.points(*shape)
    expected = case.model(*columns(points))
    if points.shape == (1,):
        # A vector of a model of one input is a batch.
        expected = np.array([expected])
    for layout in [np.array, *LAYOUTS]:
        assert_same(case.model.eval(points=layout(points), outside="clamp", threads=1), expected)


def test_a_point_gives_the_bits_of_its_batch_and_a_pair_those_of_its_parts(case):
    model, points = case.model, case.points(50)
    values, gradient = model.value_and_gradient(*points.T)
    assert_same((values, gradient), (model(*points.T), model.gradient(*points.T)))
    for index, point in enumerate(points.tolist()):
        assert_array_equal(model(*point), values[index])
        assert_array_equal(model.gradient(*point), gradient[index])
        assert_same(model.value_and_gradient(*point), (model(*point), model.gradient(*point)))


def test_the_usual_arguments_run_no_python(case):
    model, points, frames = case.model, case.points(100), []
    point, arrays, out = points[0], columns(points), np.array(model.eval(points))
    named, whole = dict(zip(case.names, point, strict=True)), [1] * len(point)
    usual = [point.tolist(), list(point), whole, arrays, list(points.T), [arrays[0], *whole[1:]]]
    methods, fortran = [getattr(model, name) for name in METHODS], np.asfortranarray(points)
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    try:
        for method, inputs in itertools.product(methods, usual):
            method(*inputs)
            method(*inputs, outside="clamp", threads=1)
            method(**named)
        for rows in (point, points, fortran):
            model.eval(rows, outside="error")
        model(*arrays, out=out)
        model.eval(points, out=out)
    finally:
        sys.setprofile(None)
    assert frames == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(), (0,), (37,), (3, 4)])
def test_out_takes_the_results_in_any_layout(case, method, shape):
    call, given = getattr(case.model, method), columns(case.points(*shape))
    expected = parts(call(*given))
    for layout in [np.array, *LAYOUTS]:
        out = tuple(np.asanyarray(layout(np.full(np.shape(one), -7.0))) for one in expected)
        for spelled in [out, out[0]] if len(out) == 1 else [out]:
            found = parts(call(*given, out=spelled))
            for one, target, exact in zip(found, out, expected, strict=True):
                assert one is target
                assert_array_equal(target, exact)


def test_out_may_overlap_the_points(product):
    for shift, count in itertools.product([-5, -1, 0, 1, 5], [3, 1000]):
        memory = np.linspace(0, 4, count + 10)
        x, out = memory[5:][:count], memory[5 + shift :][:count]
        expected = product(x, 3.0)
        assert_array_equal(product(x, 3.0, out=out), expected)
    points = np.random.default_rng(0).uniform(0, 2, (1000, 2))
    for out in (points[:, 1], points.ravel()[1000:]):
        expected = product.eval(points)
        assert_array_equal(product.eval(points, out=out), expected)
        points[:] = np.minimum(points, 2)
    expected = product.gradient(*points.T)
    assert_array_equal(product.gradient(*points.T, out=points), expected)


def test_out_spares_the_memory_of_the_results(product):
    x, out = np.ones(100_000), np.empty(100_000)
    tracemalloc.start()
    product(x, x, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 10


@pytest.mark.parametrize(
    "out, error, message",
    [
        ([0.0] * 3, TypeError, "NumPy array, not list"),
        ((np.zeros(3), np.zeros(3)), TypeError, "not tuple"),
        (np.zeros(3, "f4"), TypeError, "float64, not float32"),
        (np.zeros(3, "i8"), TypeError, "float64, not int64"),
        (np.zeros(4), mulnet.ArgumentError, r"shape \(3,\), not \(4,\)"),
        (np.zeros((3, 1)), mulnet.ArgumentError, r"not \(3, 1\)"),
        (np.frombuffer(bytes(24)), mulnet.ArgumentError, "read-only"),
    ],
)
def test_a_wrong_out_is_refused_untouched(product, out, error, message):
    x, slopes = np.ones(3), np.zeros((3, 2))
    for call in [
        lambda: product(x, x, out=out),
        lambda: product.eval(np.ones((3, 2)), out=out),
        lambda: product.value_and_gradient(x, x, out=(out, slopes)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert not np.any(out) and not slopes.any()


def test_the_out_of_a_pair(product):
    slopes = np.empty(2)
    value, gradient = product.value_and_gradient(2, 3, out=(None, slopes))
    assert value == pytest.approx(6) and gradient is slopes and slopes == pytest.approx([3, 2])
    with pytest.raises(TypeError, match="pair"):
        product.value_and_gradient(2, 3, out=slopes)


def test_inputs_may_be_called_out_or_self():
    model = mulnet.fit(lambda a, b: a - 2 * b, {"self": (0, 4), "out": (0, 4)})
    assert model(1.0, out=2.0) == model(out=2, self=1) == model(1, 2) == pytest.approx(-3)
    given = np.array([2.0])
    assert model(1, out=given) == pytest.approx([-3]) and given == [2]
    assert model.gradient(self=1, out=2) == pytest.approx([1, -2])
    assert model(1, [1], out=given) is given and given == pytest.approx([-1])


@pytest.mark.parametrize("method", METHODS)
def test_mistakes_are_named(product, method):
    call = getattr(product, method)
    for inputs, named in [((1,), {}), ((1, 2, 3), {}), ((1,), {"x": 2}), ((1,), {"\ud800": 2})]:
        with pytest.raises(TypeError, match="takes the inputs x, y"):
            call(*inputs, **named)
    for options in [{"outside": "wrap"}, {"threads": -1}, {"threads": 0.5}, {"threads": "2"}]:
        with pytest.raises(mulnet.ArgumentError, match="wrap|threads"):
            call(1.0, 2.0, **options)
    with pytest.raises(ValueError, match="broadcast"):
        call(np.ones(2), np.ones(3))
    with pytest.raises(MemoryError):
        call(np.broadcast_to(1.0, 2**55), 1.0)
    for x in (5.0, np.array([1.0, 5.0])):
        with pytest.raises(mulnet.OutsideError) as caught:
            call(x, 2.0, outside="error")
        assert caught.value.point == (5, 2)


def test_points_outside_and_masked_ones(product):
    value, gradient = product.value_and_gradient(5.0, 3.0, outside="clamp")
    assert value == product(5.0, 3.0, outside="clamp") == product(4, 3)
    assert gradient == pytest.approx([0, 4])
    # Words that were put together as the program ran are not interned.
    assert product(5.0, 3.0, **{"OUTSIDE".lower(): "CLAMP".lower()}) == value
    assert np.isnan(product(np.nan, 3.0, outside="clamp")) and np.isnan(product(2**70, 3))
    values, gradient = product.value_and_gradient(np.ma.array([1.0, 2, 5], mask=[0, 1, 0]), 3.0)
    assert np.isnan(values).tolist() == np.isnan(gradient).all(1).tolist() == [False, True, True]
    rows = np.ma.array([[1.0, 2], [1, 2]], mask=[[0, 0], [0, 1]])
    assert np.isnan(product.eval(rows)).tolist() == [False, True]
    frame = pd.DataFrame({"y": [1.0, 2], "x": [3.0, 4]})
    assert product.value_and_gradient(frame)[1] == pytest.approx(np.array([[1, 3], [2, 4]]))


def test_a_view_keeps_its_buffer_and_no_argument_is_kept(product):
    x, out = np.full(1000, 2.0), np.empty(1000)
    counts = sys.getrefcount(x), sys.getrefcount(out)
    gradient = product.value_and_gradient(x, y=x)[1]
    product(x, x, out=out)
    product.value_and_gradient(x / 2, x / 2)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == counts
    assert gradient == pytest.approx(np.full((1000, 2), 2)) and gradient.flags.writeable


def test_other_threads_run_during_a_large_batch(product):
    x, has_run, may_run = np.ones(1_000_000), [], threading.Lock()
    may_run.acquire()
    other = threading.Thread(target=lambda: has_run.append(may_run.acquire()))
    interval = sys.getswitchinterval()
    # The interpreter itself then never takes the turn from this thread.
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.release()
        assert any(product(x, x) is not None and has_run for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_methods_have_signatures_and_help_and_can_be_pickled_and_overridden(product):
    assert list(inspect.signature(product.eval).parameters) == [
        "points",
        "outside",
        "threads",
        "out",
    ]
    expected = "(*inputs, outside='nan', threads=None, out=None, **named)"
    assert {str(inspect.signature(getattr(product, name))) for name in METHODS[1:]} == {expected}
    assert "exact derivatives" in pydoc.render_doc(mulnet.Model)
    assert_same(pickle.loads(pickle.dumps(product.gradient))(1, 2), product.gradient(1, 2))

    class Clamped(mulnet.Model):
        def __call__(self, *inputs):
            return super().__call__(*inputs, outside="clamp")

    assert_same(Clamped(product)([9], 2), product([4], 2))
