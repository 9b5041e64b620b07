import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control

import robuststat as rs
from robuststat.inference import many

FIELDS = ("params", "bse", "pvalues")


def dirty(rows=60, responses=12, seed=0, missing=0.05):
    """Responses of every kind that takes its own path: clean, gross, heavy-tailed, discrete."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(rows, 2)), np.arange(rows) % 20 == 0]
    Y = X @ rng.normal(size=(3, responses)) + rng.normal(size=(rows, responses))
    Y[:, 1::4] += 80 * (rng.random(Y[:, 1::4].shape) < 0.12)
    Y[:, 2::4] += 2 * rng.standard_t(2, Y[:, 2::4].shape)
    Y[:, 3::4] = rng.poisson(0.4, Y[:, 3::4].shape)
    Y[rng.random(Y.shape) < missing] = np.nan
    return X, Y


def quietly(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return rs.fit_many(*arguments, **options)


@pytest.mark.parametrize("rows", [9, 60, 1300])
@pytest.mark.parametrize(
    "options",
    [{}, {"cov_type": "HC3"}, {"harshness": 0}, {"harshness": 0.4}, {"alpha": 2.0}, {"alpha": "auto"}],
    ids=str,
)
def test_each_response_is_fitted_as_if_alone(rows, options):
    X, Y = dirty(rows)
    together = quietly(X, Y, **options)
    for j, y in enumerate(Y.T):
        present = ~np.isnan(y)
        alone = quietly(X[present], y[present], **options)
        for field in FIELDS:
            assert_allclose(getattr(together, field)[j], getattr(alone, field)[0], rtol=1e-7, atol=1e-10)
        assert_allclose(together.robustness_weights[present, j], alone.robustness_weights[:, 0], atol=1e-8)
        assert np.isnan(together.robustness_weights[~present, j]).all()
        assert together.status[j] == alone.status[0]


def test_neither_blocks_nor_threads_change_a_digit(monkeypatch):
    X, Y = dirty(responses=400)
    expected = quietly(X, Y, workers=1)
    monkeypatch.setattr(many, "BLOCK_ROWS", 7000)
    assert_array_equal(quietly(X, Y, workers=3).params, expected.params)


def test_bad_responses_spoil_no_other_and_warn_once():
    X, Y = dirty(missing=0)
    expected = quietly(X, Y)
    Y[:, 0], Y[:, 1], Y[2:, 2], Y[5, 3] = 0, np.nan, np.nan, -np.inf
    with pytest.warns(RuntimeWarning, match="4 of 12") as caught:
        fits = rs.fit_many(X, Y)
    assert len(caught) == 1
    assert list(fits.status[:4]) == ["exact fit", "no data", "too few rows", "infinite values"]
    assert_array_equal(fits.params[0], 0)
    assert np.isnan(fits.pvalues[:3]).all()
    assert np.isfinite(fits.pvalues[3]).all()
    assert fits.robustness_weights[5, 3] == 0
    assert_array_equal(fits.params[4:], expected.params[4:])


def test_a_level_that_one_response_lacks_is_aliased_there_alone():
    X, Y = dirty(missing=0)
    Y[X[:, 2] == 1, 0] = np.nan
    fits = quietly(X, Y)
    assert fits.status[0] == "aliased"
    assert np.argwhere(np.isnan(fits.params)).tolist() == [[0, 3]]


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("disagreement", [60, 1e5])
def test_two_rows_that_disagree_give_a_wide_interval_and_move_nothing_else(level, disagreement):
    rng = np.random.default_rng(1)
    x, pair = rng.normal(size=80), np.arange(80) < 2
    y = 2 * x + rng.normal(size=80)
    y[0] += disagreement
    fits = rs.fit_many(np.c_[x, pair == level], y)
    low, high = fits.conf_int()[0, 2]
    assert high - low > 2 * disagreement
    assert low < 0 < high
    assert abs(fits.params[0, 1] - 2) < 0.3
    assert fits.bse[0, 1] < 0.2


def test_the_majority_of_a_small_level_wins():
    rng = np.random.default_rng(2)
    X = np.c_[rng.normal(size=100), np.arange(100) < 5]
    Y = rng.normal(size=(100, 200)) + 30 * X[:, 1:]
    Y[:2] -= rng.uniform(25, 35, (2, 200))  # these two look like the other level
    assert np.abs(rs.fit_many(X, Y).params[:, 2] - 30).max() < 3


@pytest.mark.parametrize(("rows", "columns"), [(25, 20), (60, 50)])
def test_clean_rows_are_kept_when_parameters_are_nearly_as_many(rows, columns):
    rng = np.random.default_rng(3)
    fits = quietly(rng.normal(size=(rows, columns)), rng.normal(size=(rows, 200)))
    assert np.mean(fits.robustness_weights < 0.5) < 0.003
    assert 0.035 < np.mean(fits.pvalues < 0.05) < 0.07


@pytest.mark.parametrize("keys", [[3, 1, 2], ["c", "a", None], [0.5, np.nan, -1.0]])
def test_groups_are_fitted_as_if_alone_in_sorted_order(keys):
    X, Y = dirty(1500)
    which = np.random.default_rng(0).choice(3, 1500, p=[0.8, 0.15, 0.05])
    fits = rs.fit_many(X, Y[:, 1], by=np.array(keys)[which])
    for place, group in enumerate(pd.Series(keys).sort_values().index):
        alone = rs.fit_many(X[which == group], Y[which == group, 1])
        assert_allclose(fits.params[place], alone.params[0], rtol=1e-7)
        assert_allclose(fits.robustness_weights[which == group], alone.robustness_weights[:, 0], atol=1e-8)


@pytest.mark.parametrize("library", [pd, pl])
def test_the_tidy_frame_is_of_the_callers_kind(library):
    X, Y = dirty()
    features = library.DataFrame(dict(zip("abc", X.T, strict=True)))
    fits = quietly(features, library.DataFrame({f"gene{j}": y for j, y in enumerate(Y.T)}))
    frame = fits.to_frame()
    assert isinstance(frame, library.DataFrame)
    assert list(frame["response"])[3:5] == ["gene0", "gene1"]
    assert list(frame["term"])[:4] == ["Intercept", "a", "b", "c"]
    assert_allclose(np.array(frame["q_value"])[1::4], false_discovery_control(fits.pvalues[:, 1]))

    shops = library.DataFrame({"a": X[:, 0], "shop": ["n", "s", None] * 20})
    frame = rs.fit_many(shops, Y[:, 0], by="shop").to_frame()
    assert list(frame["shop"])[:4] == ["n", "n", "s", "s"]
    assert pd.isna(list(frame["shop"])[4])


def test_pandas_rows_are_matched_by_label():
    X, Y = dirty()
    assert_array_equal(quietly(pd.DataFrame(X), pd.DataFrame(Y)[::-1]).params, quietly(X, Y).params)


def test_masks_weights_and_missing_features_leave_rows_out():
    X, Y = dirty(missing=0)
    expected, hidden = quietly(X[3:], Y[3:]).params, np.arange(60)[:, None] < np.full(12, 3)
    assert_allclose(quietly(X, np.ma.array(Y, mask=hidden)).params, expected)
    assert_allclose(quietly(X, Y, weights=2.0 * ~hidden).params, expected, atol=1e-9)
    assert_allclose(quietly(np.where(hidden[:, :3], np.nan, X), Y).params, expected)


def test_a_python_weight_function_sees_many_responses_at_once():
    X, Y = dirty(responses=300)
    sizes = []

    def own(z):
        sizes.append(z.size)
        return 1 / (1 + z**6)

    assert_allclose(quietly(X, Y, weight_function=own).params, quietly(X, Y).params, atol=1e-6)
    assert len(sizes) < 300
    assert max(sizes) > 0.9 * Y.size


def test_working_memory_does_not_grow_with_the_responses(monkeypatch):
    monkeypatch.setattr(many, "BLOCK_ROWS", 6000)
    extra = []
    for responses in (300, 3000):
        X, Y = dirty(responses=responses)
        tracemalloc.start()
        fits = quietly(X, Y, workers=1)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(fits.params) == responses
        extra.append(peak - held)
    assert extra[1] < 1.3 * extra[0]


@pytest.mark.parametrize("shape", [(0, 3), (5, 0)])
def test_nothing_to_fit(shape):
    fits = quietly(np.ones((shape[0], 2)), np.ones(shape))
    assert list(fits.status) == ["no data"] * shape[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": np.ones((3, 60))}, "one column for each response"),
        ({"X": np.full((60, 2), np.inf)}, "X contains infinity in column 0"),
        ({"X": pd.DataFrame({"kind": ["a"] * 60})}, "'kind'"),
        ({"by": np.arange(60)}, "single response"),
        ({"Y": np.ones(60), "by": [1, 2]}, "by has shape"),
        ({"weights": -np.ones(60)}, "weights must not be negative"),
        ({"cov_type": "cluster"}, "needs groups"),
        ({"cov_type": "HC9"}, "Unknown cov_type"),
    ],
)
def test_bad_input_is_named(arguments, message):
    X, Y = dirty()
    with pytest.raises((TypeError, ValueError), match=message):
        rs.fit_many(**{"X": X, "Y": Y} | arguments)


def test_several_columns_of_x_as_keys():
    X, Y = dirty(missing=0)
    frame = pd.DataFrame({"a": X[:, 0], "shop": ["n", "s"] * 30, "year": np.arange(60) // 30})
    fits = rs.fit_many(frame, Y[:, 0], by=["shop", "year"])
    assert fits.terms == ["Intercept", "a"]
    assert_allclose(fits.params[1], rs.fit_many(X[30::2, 0], Y[30::2, 0]).params[0])


def test_blocks_fitted_side_by_side_equal_those_fitted_in_turn():
    rng = np.random.default_rng(8)
    X, Y = rng.normal(size=(50, 2)), rng.standard_t(3, (50, 9000))
    together, in_turn = (rs.fit_many(X, Y, workers=workers) for workers in (3, 1))
    for name in ("params", "pvalues", "robustness_weights", "status"):
        np.testing.assert_array_equal(getattr(together, name), getattr(in_turn, name))
