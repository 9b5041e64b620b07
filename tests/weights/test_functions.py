import copy
import ctypes
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import LowLevelCallable

from robuststat import weights


def quintic(t):
    return 1 - t**3 * (10 - 15 * t + 6 * t**2)


TWINS = [
    ("rational", {}, lambda z: 1 / (1 + z**6)),
    ("rational", {"p": 0.5}, lambda z: 1 / (1 + z**1.5)),
    ("rational", {"p": 63, "harshness": 2}, lambda z: 1 / (1 + (2 * z) ** 64)),
    ("exp_linear", {}, lambda z: 1 / (np.exp(z) - z)),
    ("exponential", {"p": 2}, lambda z: np.exp(-(z**3))),
    ("smooth_cutoff", {"p": 1}, lambda z: np.where(z < 1, (1 - z) / (1 - z + z**2), 0)),
    ("cutoff", {}, lambda z: z < 1),
    ("polynomial", {"a": 1, "b": 4}, lambda z: quintic(np.clip((z - 1) / 3, 0, 1))),
    ("huber", {}, lambda z: np.minimum(1, 1.345 / z)),
    ("tukey", {}, lambda z: np.where(z < 4.685, (1 - (z / 4.685) ** 2) ** 2, 0)),
    ("hampel", {}, lambda z: np.select([z <= 2, z <= 4, z <= 8], [1, 2 / z, (8 - z) / (2 * z)], 0)),
]
Z = np.concatenate([np.linspace(0, 10, 200_001), [1e-300, 1e10, 1e30]])


@pytest.mark.parametrize(("name", "params", "twin"), TWINS)
def test_built_ins_match_their_formulas(name, params, twin):
    v = weights.get(name, **params)
    with np.errstate(all="ignore"):
        expected = twin(Z)
    assert_allclose(v(Z, workers=1), expected, atol=1e-14)
    assert_array_equal(v(Z, workers=3), v(Z, workers=1))
    assert_array_equal(pickle.loads(pickle.dumps(v))(Z), v(Z))
    assert v.bound == pytest.approx((Z * expected).max(), rel=1e-4)
    assert v(v.half_point) <= 0.5 < v(v.half_point * (1 - 1e-12))
    assert weights.check(v)


def test_calls_keep_shape_and_missing_values():
    v = weights.get("huber", k=1)
    assert_array_equal(v(np.array([[0, np.inf], [np.nan, 2]]).T), [[1, np.nan], [0, 0.5]])
    assert v([]).shape == (0,)
    assert v.with_params(harshness=0)(np.inf) == 1
    with pytest.raises(ValueError, match="z must not be negative"):
        v([-1])
    with pytest.raises(AttributeError, match="immutable"):
        v.name = "other"


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("rational", {"p": 0}, "p must lie"),
        ("polynomial", {"a": 3, "b": 3}, "b must lie"),
        ("tukey", {"k": 1}, r"'tukey' takes \(c\)"),
        ("hubber", {}, "Unknown weight_function 'hubber'.*'huber'"),
    ],
)
def test_bad_parameters_are_named(name, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        weights.get(name, **params)


def test_a_python_plugin_is_called_once_on_a_read_only_array():
    calls = []

    def spy(z):
        calls.append((len(z), z.flags.writeable, threading.get_ident()))
        return 1 / (1 + np.exp(z) - 1)

    weights.resolve(spy).weigh(Z.copy(), 4)
    assert calls == [(len(Z), False, threading.get_ident())]


@pytest.mark.parametrize("bad", [lambda z: 1.0, lambda z: z + 1, lambda z: z * np.nan, lambda z: None])
def test_bad_output_names_the_plugin(bad):
    with pytest.raises(ValueError, match="'mine' must return"):
        weights.WeightFunction(bad, "mine")([0.0, 1.0])


def test_a_function_that_never_falls_has_no_half_point():
    with pytest.raises(ValueError, match="must fall from 1 through 1/2"):
        _ = weights.resolve(np.ones_like).half_point


def test_a_low_level_callable_gets_its_data_and_pickles_by_name():
    double = ctypes.POINTER(ctypes.c_double)

    @ctypes.CFUNCTYPE(None, double, double, ctypes.c_ssize_t, ctypes.c_void_p)
    def step(z, out, n, data):
        for i in range(n):
            out[i] = z[i] < ctypes.cast(data, double)[0]

    edge = ctypes.c_double(3)
    function = LowLevelCallable(step, ctypes.cast(ctypes.pointer(edge), ctypes.c_void_p))
    with pytest.raises(TypeError, match="register it"):
        pickle.dumps(weights.resolve(function))
    registry = weights.register.__self__
    weights.register("c_step", function)
    try:
        v = pickle.loads(pickle.dumps(copy.deepcopy(weights.get("c_step"))))
        assert_array_equal(v(Z[::100]), Z[::100] < 3)
    finally:
        del registry._plugins["c_step"]
    with pytest.raises(TypeError, match="signature"):
        weights.resolve(LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)))


@pytest.mark.parametrize(
    ("v", "lacks"),
    [
        (lambda z: np.where(z < 5, 1 / (1 + z**2), np.nan), "domain"),
        (lambda z: 1 if z < 1 else 0, "domain"),
        (lambda z: np.maximum(1 - z**2, -1), "range"),
        (lambda z: np.cos(z) ** 2 / (1 + z**2), "monotonicity"),
        (lambda z: 0.9 / (1 + z**2), "maximum"),
        (lambda z: (1 + z**2) ** -0.4, "boundedness"),
        (lambda z: 1 / (1 + z), "uniformity"),
        (lambda z: 1 / (1 + 1e-6 * z), "uniformity"),
    ],
)
def test_check_names_the_one_failing_property(v, lacks):
    report = weights.check(v)
    assert not report
    assert [failure.property for failure in report.failures] == [lacks]


@pytest.mark.parametrize(
    ("f", "name"),
    [
        (lambda z: z**5 + 7, "rational"),
        (lambda z: np.expm1(z) / z, "exp_linear"),
        (lambda z: (np.exp(z) - 1) / z, "exp_linear"),
        (lambda z: (np.exp(z**2) - 1) / z, "exponential"),
        (lambda z: np.expm1(z**2) / z, "exponential"),
        (lambda z: np.where(z < 1, 1 / (1 - z**5), np.inf), "smooth_cutoff"),
        (lambda z: np.where(z < 1, 0, np.inf), "cutoff"),
    ],
)
def test_generators_give_the_five_families(f, name):
    assert_allclose(weights.from_generator(f, harshness=2)(Z), weights.get(name)(2 * Z), atol=1e-10)


@pytest.mark.parametrize("f", [np.negative, np.ones_like, np.sign])
def test_a_bad_generator_is_refused(f):
    with pytest.raises(ValueError, match="f must be"):
        weights.from_generator(f)


def test_through_points():
    assert_allclose(
        weights.through_points((60, 0.1), (20, 0.9))(10 * Z), 1 / (1 + (10 * Z) ** 4 / 1440000), atol=1e-14
    )
    with pytest.raises(ValueError, match="uniformity"):
        weights.through_points((1, 0.6), (100, 0.4))


def test_range_maps():
    assert_array_equal(weights.to_badness([3, 5], best=3), [0, 2])
    assert_array_equal(weights.to_badness([1, 2, 3], 1, 3), [0, 1, np.inf])
    with pytest.raises(ValueError, match="holds 4"):
        weights.to_badness([4], 1, 3)
