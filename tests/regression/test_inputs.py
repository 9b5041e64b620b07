"""Forms of input, bad input, and fits that do not converge."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import robuststat as rs
from tests.regression.scenarios import dirty

pytestmark = pytest.mark.filterwarnings("error")

FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "Fortran": np.asfortranarray,
    "Fortran float32": lambda X: np.asfortranarray(X, np.float32),
    "strided": lambda X: X.repeat(2, 1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "integers": lambda X: X.astype(np.int16),
    "masked": np.ma.array,
}


@pytest.mark.parametrize("shape", [(100, 3), (200, 70), (20, 90)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_X_gives_the_same_fit_and_is_only_read(form, shape):
    X, y, _ = dirty(*shape)
    X = np.round(X * 1000)
    given, labels = FORMS[form](X), y.copy()
    assert_allclose(rs.StabilizedRidge().fit(given, labels).coef_, rs.StabilizedRidge().fit(X, y).coef_)
    assert_array_equal(given, X)
    assert_array_equal(labels, y)


def test_threads_do_not_change_the_fit():
    X, y, _ = dirty(60_000, 8)
    assert_array_equal(*(rs.StabilizedRidge(workers=workers).fit(X, y).coef_ for workers in (1, 3)))


def test_each_target_has_its_own_outliers():
    X, y, _ = dirty()
    Y = np.c_[y, X[:, 0] + np.sin(np.arange(120)) + 1000 * (np.arange(120) > 110)]
    both = rs.StabilizedRidge().fit(X, Y)
    for j in range(2):
        alone = rs.StabilizedRidge().fit(X, Y[:, j])
        assert_allclose(both.predict(X)[:, j], alone.predict(X))
        assert_allclose(both.robustness_weights_[:, j], alone.robustness_weights_)


@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 1},
        {"harshness": 1e6},
        {"harshness": 1e6, "weight_function": "cutoff", "safeguards": False},
    ],
    ids=str,
)
def test_a_fit_that_did_not_converge_says_so(options):
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        assert not rs.StabilizedRidge(1.0, **options).fit(*dirty()[:2]).converged_
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("alpha", -1), ("alpha", "best"), ("alpha", np.nan), ("alpha", None), ("harshness", np.inf),
        ("weight_function", "hubber"), ("penalty", "lasso"), ("penalty", [1, 2]), ("penalty", 3),
        ("prior", [1, 2]), ("prior", [1, 2, 3, np.nan]), ("prior", "mean"), ("fit_intercept", "no"),
        ("cv", 1), ("cv", 500), ("cv", []), ("cv", "five"), ("cv", [([0, 1], [500])]), ("cv", [([0, 1], [])]),
        ("max_iter", 0), ("tol", -1), ("workers", 0),
    ],
    ids=str,
)  # fmt: skip
def test_a_bad_option_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        rs.StabilizedRidge(**{name: value}).fit(*dirty()[:2])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", [[1, 2], [3, np.inf]], "X contains infinity in column 1"),
        ("X", np.ma.masked_equal([[1, 2], [3, 4]], 3), "X contains NaN in column 0"),
        ("y", [1, np.nan], "y contains NaN first at row 1"),
        ("y", [1, 2, 3], "y has shape"),
        ("sample_weight", [1, -1], "sample_weight must not be negative"),
        ("sample_weight", [1, np.nan], "sample_weight contains NaN"),
        ("sample_weight", np.ma.masked_equal([1, 2], 2), "sample_weight contains NaN"),
        ("sample_weight", [1], "sample_weight has shape"),
    ],
)
def test_bad_data_are_named(name, value, message):
    with pytest.raises(ValueError, match=message):
        rs.StabilizedRidge().fit(**{"X": [[1, 2], [3, 5]], "y": [1, 2], name: value})


@pytest.mark.parametrize(("shape", "penalty"), [((1 << 30, 1000), "ridge"), ((3, 300_000), "differences")])
def test_too_large_a_problem_is_refused(shape, penalty):
    X, y = np.broadcast_to(1.0, shape), np.broadcast_to(1.0, shape[0])
    with pytest.raises(ValueError, match="the limit is"):
        rs.StabilizedRidge(penalty=penalty).fit(X, y)


@pytest.fixture(scope="module")
def tall():
    X, y, _ = dirty(20_000, 3)
    columns = {"a": X[:, 0], "b": X[:, 1].astype("f4"), "c": X[:, 2], "count": np.arange(len(X)) % 3}
    frame = pl.DataFrame(columns)
    return pl.concat([frame[:7], frame[7:]], rechunk=False), y


@pytest.mark.parametrize(
    "options",
    [{}, {"cv": 3, "harshness": 0.25}, {"penalty": "relatedness"}, {"fit_intercept": False}],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_tall_polars_frame_is_read_by_columns_to_the_same_effect(tall, options, weighted):
    frame, y = tall
    weights = np.arange(len(y)) % 4 if weighted else None
    ours, twin = (rs.StabilizedRidge(**options).fit(X, y, weights) for X in (frame, frame.to_numpy()))
    assert ours.coef_ == pytest.approx(twin.coef_, rel=1e-9, abs=1e-12)
    assert list(ours.feature_names_in_) == frame.columns
    assert ours.predict(frame) == pytest.approx(twin.predict(frame.to_numpy()))


@pytest.mark.parametrize("column", ["c", "count"])
def test_a_null_in_a_tall_polars_frame_is_named(tall, column):
    frame = tall[0].with_columns(pl.when(pl.int_range(pl.len()) != 19).then(pl.col(column)).alias(column))
    with pytest.raises(ValueError, match=f"NaN in column '{column}', first at row 19"):
        rs.StabilizedRidge().fit(frame, tall[1])
