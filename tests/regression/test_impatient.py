"""Impatient Learning: the algorithm, its accuracy, its options and its input."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit

import robuststat as rs
from robuststat.regression.impatient import losses
from tests.conformance import with_checks
from tests.regression.scenarios import SCENARIOS, Scenario, dirty, factor

Regressor, Classifier = rs.ImpatientRegressor, rs.ImpatientClassifier


def linear(rows=300, columns=6, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(rows, columns)), rng.normal(size=columns)
    return X, 2 + X @ coef + noise * rng.normal(size=rows), coef


@with_checks(
    [Regressor(), Classifier(cv=3), Regressor(kernel="rbf", gamma=0.1, cv=3, tol=0.01)],
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", [None, "linear"])
def test_steepest_descent_is_algorithm_6(kernel):
    X, y, _ = linear(60, 25, 2)
    folds = list(KFold(4).split(X))
    W, least = np.zeros((4, 25)), y @ y
    while True:
        steps = []
        for w, (train, _) in zip(W, folds, strict=True):
            g = X[train].T @ (y[train] - X[train] @ w)
            steps.append(g * (g @ g) / np.sum((X[train] @ g) ** 2))
        r, d = (np.concatenate([X[f[1]] @ w for w, f in zip(V, folds, strict=True)]) for V in (W, steps))
        r = y - r
        part = np.clip(r @ d / (d @ d), 0, 1)
        if (error := np.sum((r - part * d) ** 2)) < least:
            best = W + part * np.array(steps)
        if np.sum((r - d) ** 2) > least * (1 - 1e-4):
            break
        W, least = W + steps, error
    W = best
    r2 = [
        max(1 - np.mean((y[t] - X[t] @ w) ** 2) / y[t].var(), 0) for w, (_, t) in zip(W, folds, strict=True)
    ]
    model = Regressor(
        kernel=kernel,
        conjugate=False,
        patience=1,
        harshness=0,
        standardize=False,
        fit_intercept=False,
        cv=folds,
    ).fit(X, y)
    assert_allclose(model.predict(X), X @ np.average(W, axis=0, weights=r2), atol=1e-8)


@pytest.mark.parametrize("loss", [losses.Squared(), losses.Clipped(), losses.Logistic(), losses.Hinge()])
def test_the_line_search_finds_the_minimum(loss):
    rng = np.random.default_rng(1)
    y, scores, weights = rng.choice([-1.0, 1], 80), rng.normal(size=(3, 80)), rng.random((3, 80))
    change = (rng.normal(size=(3, 80)) - 0.5 * loss.slope(y, scores)) * [[1e-6], [1], [1e6]]
    for t, s, c, w in zip(loss.step(y, scores, change, weights), scores, change, weights, strict=True):
        size = np.abs(c).max()
        best = optimize.minimize_scalar(lambda u, s=s, c=c / size, w=w: w @ loss.value(y, s + u * c))
        assert t * size == pytest.approx(max(best.x, 0), rel=1e-3)


@pytest.mark.parametrize("kind", ["plain", "unscaled", "correlated", "near twins"])
def test_it_is_as_accurate_as_tuned_ridge(kind):
    gaps = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        rows, columns = rng.integers(50, 600), rng.integers(20, 100)
        X, coef = rng.normal(size=(rows + 1000, columns)), rng.normal(size=columns)
        if kind == "unscaled":
            X *= 10 ** rng.uniform(-3, 3, columns)
        elif kind == "correlated":
            X = X.cumsum(axis=1)
        elif kind == "near twins":
            X[:, 1], coef[:2] = X[:, 0] + 0.03 * X[:, 1], (200, -200)
        y = X @ coef
        y += rng.random() * y.std() * rng.normal(size=len(y))
        models = Regressor(), RidgeCV(np.logspace(-6, 6, 30))
        gaps.append(np.subtract(*(m.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for m in models)))
    assert np.mean(gaps) > (-0.005 if kind == "plain" else -0.02)


WIDER = {
    "wider, clean": Scenario(700, 80),
    "wider, skewed noise": Scenario(700, 80, noise="gamma"),
    "wider, huge labels": Scenario(700, 80, share=0.1, label=(1e100, 1e200)),
    "wider, sentinel cells": Scenario(700, 80, share=0.1, cell=-9999),
    "wider, huge cells": Scenario(700, 80, share=0.05, cell=1e300),
}
NAMES = [
    "clean, 15 rows",
    "skewed noise",
    "40% labels",
    "80 features",
    "wide",
    "near cluster of 20%",
    "mixed units",
]


@pytest.mark.parametrize("name", [*NAMES, *WIDER])
def test_bad_rows_cost_little(name):
    assert (SCENARIOS | WIDER)[name].ratio(Regressor().fit, range(3)) < 1.4


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rare_levels_and_rare_events_are_no_outliers(form):
    assert Scenario(3000, 20, factor).ratio(lambda X, y: Regressor().fit(form(X), y), range(2)) < 1.4
    X, y, _ = linear(1000)
    events = (y > np.quantile(y, 0.95)).astype(float)
    assert Regressor().fit(form(X), events).predict(X).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_units_do_not_matter(unit):
    X, y, _ = dirty()
    expected = Regressor().fit(X, y).predict(X)
    moved = (X + 1e6) * unit
    assert_allclose(Regressor().fit(moved, y * unit).predict(moved) / unit, expected, atol=1e-4)


@pytest.mark.parametrize(
    "form", [np.asfortranarray, np.float32, np.int16, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]
)
def test_every_form_of_x_gives_the_same_fit(form):
    X, y, _ = linear()
    X = np.c_[np.round(3 * X) * (np.abs(X) > 1), np.full(300, 7)]
    model = Regressor(harshness=0).fit(form(X), y)
    assert_allclose(model.predict(form(X)), Regressor(harshness=0).fit(X, y).predict(X), atol=1e-6)
    assert model.coef_[-1] == 0


@pytest.mark.parametrize(("dtype", "subsample"), [("f8", None), ("f4", None), ("i2", None), ("f4", 500)])
def test_a_mapped_file_is_never_copied(tmp_path, dtype, subsample):
    X, y, coef = linear(6000, 600, 5)
    np.save(tmp_path / "X.npy", (100 * X).astype(dtype))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    model = Regressor(subsample=subsample).fit(mapped, y)
    model.predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert np.sum((100 * model.coef_ - coef) ** 2) < 0.03 * coef @ coef


def test_subsampling_stops_early_and_beats_one_batch():
    X, y, coef = linear(100_000, 20, 2)
    y[::50] = 9999
    model = Regressor(subsample=500).fit(X, y)
    assert np.isnan(model.robustness_weights_).mean() > 0.5
    one = Ridge().fit(X[:500][y[:500] < 9999], y[:500][y[:500] < 9999])
    assert np.linalg.norm(model.coef_ - coef) < np.linalg.norm(one.coef_ - coef)


def test_a_good_guess_helps_and_a_bad_one_is_left():
    X, y, coef = linear(40, 80)
    assert_allclose(Regressor(prior=coef).fit(X, y).coef_, coef, atol=0.1)
    X, y, coef = linear()
    assert_allclose(Regressor(prior=-100 * coef).fit(X, y).coef_, coef, atol=0.1)


@pytest.mark.parametrize("summed", [False, True])
def test_constraints_hold_and_the_fit_is_near_the_constrained_optimum(summed):
    X, y, _ = linear(1500, 12)
    X = (X + X[:, :1]) * np.logspace(-1, 1, 12)
    total = optimize.LinearConstraint(np.ones(12), 1, 1) if summed else None
    model = Regressor(bounds=(0, 0.5), constraints=total, harshness=0).fit(X, y)
    assert ((model.coef_ >= 0) & (model.coef_ <= 0.5)).all()
    assert not summed or model.coef_.sum() == pytest.approx(1, abs=1e-8)
    best = optimize.minimize(
        lambda w: np.var(y - X @ w),
        np.zeros(12),
        bounds=[(0, 0.5)] * 12,
        constraints=total or (),
        method="SLSQP",
    )
    assert np.mean((y - model.predict(X)) ** 2) < 1.01 * best.fun


@pytest.mark.parametrize("options", [{"loss": "huber"}, {"error_rule": "mad"}])
def test_bounded_slopes_resist_outliers_by_themselves(options):
    X, y, coef = dirty(400, share=0.03)
    assert_allclose(Regressor(harshness=0, **options).fit(X, y).coef_, coef, atol=0.1)


def test_a_users_loss():
    X, _, coef = linear(2000, 3)
    counts = np.random.default_rng(1).poisson(np.exp(1 + X @ coef / 3)).astype(float)
    counts[:5] = 1e7
    model = Regressor(lambda y, s: (np.exp(s) - y * s, np.exp(s) - y)).fit(X, counts)
    assert_allclose([model.intercept_, *model.coef_], [1, *coef / 3], atol=0.05)


@pytest.mark.parametrize("options", [{}, {"harshness": 0, "error_rule": "mad"}])
def test_a_kernel_follows_a_curve_through_outliers(options):
    rng = np.random.default_rng(0)
    X, grid = rng.uniform(0, 600, (200, 1)), np.linspace(20, 580, 50)[:, None]
    y = 1000 + np.sin(X[:, 0] / 50) + 0.1 * rng.normal(size=200)
    y[:8] += 50
    model = Regressor(kernel="rbf", cv=5, **options).fit(X, y)
    assert np.std(model.predict(grid) - np.sin(grid[:, 0] / 50)) < 0.07
    assert model.predict(grid).mean() == pytest.approx(1000, abs=0.1)


def test_a_noiseless_curve_converges_and_keeps_its_rows():
    X = linear(200, 2)[0]
    model = Regressor(kernel="rbf", cv=5).fit(X, np.sin(X[:, 0]) * X[:, 1])
    assert model.converged_
    assert model.robustness_weights_.mean() > 0.95


def test_a_narrow_peak_is_no_outlier():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 1))
    y = 10 * np.exp(-((X[:, 0] / 0.1) ** 2)) + 0.1 * rng.normal(size=300)
    assert Regressor(kernel="rbf", cv=5).fit(X, y).predict([[0]]) == pytest.approx(10, abs=0.5)


def test_kernels_by_name_callable_and_matrix_agree():
    X, y, _ = linear(40, 2)
    options = {"harshness": 0, "standardize": False, "max_iter": 5, "tol": 0.3, "patience": 1}
    expected = Regressor(kernel="rbf", gamma=0.2, **options).fit(X, y).predict(X)
    K = rbf_kernel(X, gamma=0.2)
    assert_allclose(Regressor(kernel="precomputed", **options).fit(K, y).predict(K), expected)
    model = Regressor(kernel=lambda a, b: np.exp(-0.2 * (a - b) @ (a - b)), **options)
    assert_allclose(model.fit(X, y).predict(X), expected)


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared"])
@pytest.mark.parametrize("count", [2, 4])
def test_classes_are_told_apart_despite_bad_cells(loss, count):
    rng = np.random.default_rng(0)
    codes = rng.integers(count, size=2500)
    X, y = rng.normal(size=(2500, 10)) + 2 * np.eye(10)[codes], np.array(list("dbca"))[codes]
    peer = LogisticRegression().fit(X[:500], y[:500])
    X[:20, 0] = -9999
    model = Classifier(loss).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > peer.score(X[500:], y[500:]) - 0.02
    assert hasattr(model, "predict_proba") == (loss == "logistic")
    if loss == "logistic":
        ours, theirs = (log_loss(y[500:], m.predict_proba(X[500:])) for m in (model, peer))
        assert ours < 1.1 * theirs


def test_a_rare_class_may_lie_far_out():
    X = linear()[0]
    X[:15, 0] += 40
    assert Classifier().fit(X, np.arange(300) < 15).score(X, np.arange(300) < 15) == 1


def test_weights_are_precisions_and_zero_hides_a_row():
    X, y, coef = linear(400, noise=0.01)
    y[:300] += np.random.default_rng(1).normal(0, 3, 300)
    X[0], y[0] = 1e300, 1e300
    weights = np.r_[0, np.full(299, 1 / 9), np.full(100, 1e4)]
    assert_allclose(Regressor(harshness=0).fit(X, y, weights).coef_, coef, atol=0.01)
    assert_allclose(Regressor().fit(X, y, weights).coef_, coef, atol=0.01)


@pytest.mark.parametrize("cv", [2, TimeSeriesSplit(3), LeaveOneOut()])
def test_any_folds_serve(cv):
    X, y, coef = dirty()
    assert_allclose(Regressor(cv=cv).fit(X[::-1], y[::-1]).coef_, coef, atol=0.2)


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_constant_data(kernel):
    X, y, _ = linear(30)
    assert_allclose(Regressor(kernel=kernel).fit(X, np.full(30, 1000)).predict(X), 1000)
    assert_allclose(Regressor(kernel=kernel).fit(np.ones((30, 2)), y).predict([[1, 1]]), y.mean(), atol=0.2)


def test_it_says_when_it_was_cut_short():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not Regressor(max_iter=1).fit(*linear()[:2]).converged_


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("kind", [Regressor, Classifier])
@pytest.mark.parametrize("kernel", [None, "poly"])
def test_a_state_predicts_as_its_model_does(kind, kernel, form):
    X, y, _ = linear(40, 3)
    X, y = form(X), y if kind is Regressor else np.array(list("abc"))[np.digitize(y, [1.8, 2.2])]
    model = kind(kernel=kernel, cv=3).fit(X, y)
    copy = rs.from_state(json.loads(json.dumps(model.to_state(), default=np.ndarray.tolist)))
    assert_array_equal(copy.predict(X), model.predict(X))


def test_a_stored_classifier_opens():
    saved = json.loads(Path(__file__).with_name("impatient_classifier_v1.json").read_text())
    assert rs.from_state(saved["state"]).predict(saved["X"]).tolist() == saved["predictions"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hinge"}, "Unknown loss"),
        ({"loss": lambda y, s: s - y}, "loss must return two"),
        ({"loss": lambda y, s: (s * np.nan, s)}, "loss returned NaN"),
        ({"kernel": "gauss"}, "Unknown kernel"),
        ({"kernel": "precomputed"}, "must be square"),
        ({"kernel": "rbf", "bounds": (0, 1)}, "bounds needs a linear"),
        ({"bounds": (1, 0)}, "bounds must have lower"),
        ({"bounds": ([0, 0], None)}, "limit in bounds"),
        ({"bounds": (0, None), "constraints": (np.ones(6), None, -1)}, "No coefficients satisfy"),
        ({"constraints": (np.zeros(6), 1, 2)}, "No coefficients satisfy"),
        ({"constraints": (np.ones(5), 0, 1)}, "matrix in constraints"),
        ({"prior": [1, 2]}, "prior has shape"),
        ({"subsample": 0.5}, "subsample"),
        ({"subsample": 50, "cv": KFold()}, "cv must be a count"),
        ({"patience": 0}, "patience"),
        ({"error_rule": "none"}, "error_rule"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Regressor(**options).fit(*linear()[:2])


def test_oversized_fits_are_refused():
    X = np.zeros((30_000, 1))
    with pytest.raises(ValueError, match="20,000 rows"):
        Regressor(kernel="rbf").fit(X, X[:, 0])
    with pytest.raises(ValueError, match="too much memory"):
        Regressor(cv=LeaveOneOut()).fit(X, X[:, 0])


@pytest.mark.parametrize("fault", ["tight cluster", "loose cluster", "mild labels"])
@pytest.mark.parametrize("seed", range(2))
def test_many_columns_are_no_excuse_for_capture(fault, seed):
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(1500, 100)), rng.normal(size=100)
    y, bad = X @ coef + rng.normal(size=1500), 450 if fault == "mild labels" else 150
    if fault == "mild labels":
        y[:bad] += rng.uniform(15, 25, bad)
    else:
        X[:bad] = X[:bad] + 0.6 if fault == "loose cluster" else 0.1 * X[:bad] + 1
        y[:bad] = X[:bad] @ coef + 30
    ours, clean = (rs.ImpatientRegressor().fit(X[first:], y[first:]).coef_ for first in (0, bad))
    assert np.square(ours - coef).sum() < 1.5 * np.square(clean - coef).sum()
