"""Subset selection, structural risk minimization, and the choice of harshness."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import robuststat as rs
from tests.conformance import with_checks
from tests.regression.test_sparse import error, sample

REPEATS = "weights are precisions, not counts of rows"


@with_checks(
    [
        rs.SubsetSelection(),
        rs.StructuralRiskMinimizer(alpha=0.001, max_subtrees=4),
        rs.StructuralRiskMinimizer(DecisionTreeClassifier(), max_subtrees=3, cv=2),
    ],
    expected_failed_checks=lambda model: (
        {"check_sample_weight_equivalence_on_dense_data": REPEATS} if hasattr(model, "harshness") else {}
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("criterion", "cost"), [("aic", 2), ("bic", np.log(40)), ("ric", 2 * np.log(7)), (9, 9)]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_exhaustive_search_matches_brute_force(criterion, cost, seed):
    X, y, _ = sample(40, 7, seed, noise=4)
    X, root = X + X[:, :1], np.sqrt(np.linspace(0.5, 1.5, 40))

    def squares(subset):
        return np.linalg.lstsq(np.c_[np.ones(40), X[:, subset]] * root[:, None], y * root)[1][0]

    subsets = [list(s) for size in range(8) for s in combinations(range(7), size)]
    variance = squares(subsets[-1]) / 32
    values = [squares(s) + cost * variance * len(s) for s in subsets]
    model = rs.SubsetSelection(criterion, harshness=0).fit(X, y, root**2)
    assert_array_equal(np.flatnonzero(model.support_), subsets[np.argmin(values)])
    assert_allclose([model.criterion_, model.noise_], [min(values), np.sqrt(variance)])
    peer = LinearRegression().fit(X[:, model.support_], y, root**2)
    assert_allclose(model.predict(X), peer.predict(X[:, model.support_]))


@pytest.mark.parametrize("most", [None, 0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_stepwise_finds_the_same_subset_on_easy_problems(most, seed):
    X, y, _ = sample(80, 12, seed, bad=5)
    X[:, -1] = 4
    both = [rs.SubsetSelection(search=s, max_features=most).fit(X, y) for s in ("exhaustive", "stepwise")]
    assert_allclose(both[0].coef_, both[1].coef_)
    assert both[0].support_.sum() <= (12 if most is None else most)


def test_stepwise_finds_a_pair_that_only_works_together():
    X, noise, _ = sample(200, 30, true=0)
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    model = rs.SubsetSelection(16).fit(X, 100 * (X[:, 1] - X[:, 0]) + noise)
    assert_array_equal(np.flatnonzero(model.support_), [0, 1])


@pytest.mark.parametrize("shape", [(150, 200), (200, 10)])
@pytest.mark.parametrize("noise", [0, 1e-6, 1])
def test_outliers_do_not_hide_the_true_features(shape, noise):
    X, y, _ = sample(*shape, bad=15, noise=noise)
    assert_array_equal(np.flatnonzero(rs.SubsetSelection(16).fit(X, y).support_), np.arange(5))


def test_one_of_two_equal_columns_is_chosen():
    X, y, _ = sample(60, 4, true=1)
    for search in ("exhaustive", "stepwise"):
        assert rs.SubsetSelection(0, search=search).fit(np.c_[X, X], y).support_.sum() == 4


@pytest.mark.parametrize(
    "options",
    [{"criterion": "cp"}, {"criterion": -1}, {"search": "exhaustive"}, {"max_features": -1}, {"noise": "x"}],
)
def test_bad_subset_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rs.SubsetSelection(**options).fit(*sample(30, 25)[:2])


@pytest.mark.parametrize("alpha", [0.003, 0.05, 1.0])
def test_pruning_matches_cost_complexity_pruning(alpha):
    X, y, _ = sample(40, 2, true=2)
    model = rs.StructuralRiskMinimizer(alpha=alpha).fit(X, y)
    assert_allclose(
        model.predict(X), DecisionTreeRegressor(ccp_alpha=alpha, random_state=0).fit(X, y).predict(X)
    )
    assert_allclose(model.criteria_, model.risks_ + alpha * model.complexities_)


@pytest.mark.parametrize("tree", [DecisionTreeRegressor(), DecisionTreeClassifier(class_weight="balanced")])
def test_subtrees_from_one_fit_match_a_refit_of_each(tree):
    rng = np.random.default_rng(3)
    X, weights = rng.normal(size=(300, 3)), rng.exponential(size=300)
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.5, 300)
    y = np.digitize(y, [-0.5, 0.5]) if is_classifier(tree) else y
    once = rs.StructuralRiskMinimizer(tree, max_subtrees=12).fit(X, y, weights)
    each = rs.StructuralRiskMinimizer(tree, max_subtrees=12, complexity=lambda fit: fit.get_n_leaves())
    each.fit(X, y, weights)
    for name in ("complexities_", "risks_", "cv_errors_"):
        assert_allclose(getattr(once, name), getattr(each, name), atol=1e-12)
    assert_array_equal(once.predict(X), each.predict(X))


def test_a_tuned_classifier_prunes_the_noise_away():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    y = np.where(((X.a > 0) & (X.b > 0)) ^ (rng.random(300) < 0.1), "yes", "no")
    model = rs.StructuralRiskMinimizer(DecisionTreeClassifier(), max_subtrees=10).fit(X, y)
    assert is_classifier(model)
    assert model.best_estimator_.get_n_leaves() == 3 < model.complexities_.max() / 5
    assert model.predict_proba(X).shape == (300, 2)


@pytest.mark.parametrize(
    "models",
    [None, DecisionTreeClassifier(), [Lasso(1), Lasso(0.01)], [rs.StabilizedElasticNet(0.1)]],
    ids=str,
)
def test_a_state_predicts_as_the_fit_did(models):
    (X, y, _), new = sample(200, 3, true=2), sample(500, 3, 1, true=2)[0]
    if not isinstance(models, list):
        X[::7, 0] = new[::5, 0] = new[::9, 1] = np.nan
    X, new = (pd.DataFrame(rows, columns=list("abc")) for rows in (X, new))
    labelled = isinstance(models, DecisionTreeClassifier)
    y = np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])] if labelled else y
    model = rs.StructuralRiskMinimizer(models, max_subtrees=8).fit(X, y)
    other = rs.from_state(json.loads(json.dumps(model.to_state(), default=np.ndarray.tolist)))
    for restored in (other, rs.from_state(other.to_state())):
        assert_array_equal(restored.predict(new), model.predict(new))
        assert restored.score(X, y) == model.score(X, y)
        assert is_classifier(restored) == hasattr(restored, "predict_proba") == labelled
    if labelled:
        assert_allclose(other.predict_proba(new), model.predict_proba(new))
    with pytest.raises(ValueError, match="feature names"):
        other.predict(new[list("cba")])


def test_a_stored_tree_opens_and_a_damaged_one_does_not():
    state = json.loads((Path(__file__).parent / "structural_v1.json").read_text())
    assert rs.from_state(state).predict([[3], [15]]).tolist() == ["low", "high"]
    state["fitted"]["best_estimator_"]["children_left"][0] = 0
    with pytest.raises(ValueError, match="damaged"):
        rs.from_state(state)


def test_a_state_refuses_a_model_that_it_cannot_hold():
    model = rs.StructuralRiskMinimizer([KNeighborsRegressor()], complexity=[1]).fit(
        *sample(10, 2, true=1)[:2]
    )
    with pytest.raises(TypeError, match="KNeighborsRegressor"):
        model.to_state()


def test_any_nested_models():
    X, noise, _ = sample(100, 1, true=0)
    y = X[:, 0] ** 3 + 0.1 * noise
    models = [
        make_pipeline(PolynomialFeatures(d, include_bias=False), LinearRegression()) for d in range(1, 9)
    ]
    model = rs.StructuralRiskMinimizer(models, penalty="sqrt", alpha=0.1).fit(X, y, np.linspace(1, 2, 100))
    assert model.best_index_ == 2
    assert_allclose(model.criteria_, model.risks_ + 0.1 * np.sqrt(np.arange(1, 9) / 100))
    assert not hasattr(models[2][-1], "coef_")


@pytest.mark.parametrize(
    "options",
    [
        {"models": []},
        {"models": LinearRegression()},
        {"complexity": "auto", "models": [KNeighborsRegressor()]},
        {"complexity": [1, 2]},
        {"penalty": "cubic"},
        {"loss": lambda y, predicted: 0.0},
        {"alpha": -1},
    ],
)
def test_bad_structural_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        rs.StructuralRiskMinimizer(**options).fit(*sample(10, 2, true=1)[:2])


def test_a_budget_of_features_gives_the_best_subset_of_that_size():
    X, y, _ = sample(40, 7, noise=4)
    best = max(combinations(range(7), 3), key=lambda s: LinearRegression().fit(X[:, s], y).score(X[:, s], y))
    model = rs.SubsetSelection(0, max_features=3, harshness=0).fit(X, y)
    assert_array_equal(np.flatnonzero(model.support_), best)


@pytest.mark.parametrize("bad", [0, 10, 40])
@pytest.mark.parametrize("score", ["graded", "flag", "infinite"])
def test_tuned_harshness_gives_the_fit_on_the_clean_rows(bad, score):
    X, y, coef = sample(200, 5, bad=bad)
    wrong, noise = np.arange(200) < bad, np.random.default_rng(1).exponential(size=200)
    badness = {
        "graded": 1e-9 * (noise + 30 * wrong),
        "flag": wrong,
        "infinite": np.where(wrong, np.inf, noise),
    }
    tuned = rs.tune_harshness(LinearRegression(), X, y, badness[score])
    assert error(tuned.estimator, coef) < 2 * error(LinearRegression().fit(X[bad:], y[bad:]), coef)
    assert_allclose(tuned.weights, tuned.function(badness[score]))


def test_tuned_harshness_reaches_a_pipeline_and_reports_the_plain_error():
    X, y, _ = sample(60, 5, bad=5)
    model, given = make_pipeline(PolynomialFeatures(1), LinearRegression()), np.linspace(1, 2, 60)
    tuned = rs.tune_harshness(model, pd.DataFrame(X), pd.Series(y), np.abs(y), sample_weight=given, cv=3)
    assert_allclose(
        tuned.estimator.predict(X), LinearRegression().fit(X, y, given * tuned.weights).predict(X)
    )
    options = {"cv": 3, "fraction": 0.25, "params": {"sample_weight": given}}
    assert tuned.unweighted_error == pytest.approx(
        rs.stabilized_cv_error(LinearRegression(), X, y, **options)
    )
    assert not hasattr(model[-1], "coef_")


@pytest.mark.parametrize("badness", [np.ones(9), -np.ones(10), np.full(10, np.nan), np.full(10, np.inf), "x"])
def test_bad_badness_is_named(badness):
    with pytest.raises((ValueError, TypeError), match="badness"):
        rs.tune_harshness(LinearRegression(), *sample(10, 2, true=1)[:2], badness)
