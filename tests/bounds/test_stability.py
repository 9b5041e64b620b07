"""Chapter 9 and uniform stability, against refits, enumeration and simulation."""

import math
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from robuststat import bounds


def test_theorem_16_reduces_to_the_two_standard_bounds():
    root = math.sqrt(math.log(20) / 2000)
    fixed = bounds.hypothesis_set_bound(0.2, 1000, stability=0, complexity=0.03, max_loss=2)
    assert fixed.value == pytest.approx(0.2 + 0.06 + 2 * root)
    single = bounds.stability_bound(0.2, 1000, stability=1e-3, max_loss=2)
    assert single.value == pytest.approx(0.2 + 1e-3 + 4 * root)
    assert (
        bounds.hypothesis_set_bound(0.2, 1000, stability=1e-3, complexity=1, radius=0, max_loss=2) == single
    )
    assert bounds.hypothesis_set_bound(0.2, 1000, stability=0, complexity=0.03, radius=1, max_loss=2) == fixed
    margin = bounds.margin_bound(0.2, 1000, stability=1e-3, margin=0.5)
    assert margin.value == pytest.approx(0.2 + 2e-3 + 5 * root)
    assert bounds.stability_bound(0.2, 1000, stability=0.1).vacuous
    assert not single.vacuous


def test_a_set_around_the_sample_mean_is_covered():
    m, width = 500, 0.02
    x = np.random.default_rng(0).integers(2, size=(500, m))
    guesses = np.clip(x.mean(axis=1)[:, None] + [-width, 0, width], 0, 1)
    training = np.abs(x[:, :, None] - guesses[:, None]).mean(axis=1).min(axis=1)
    found = [bounds.hypothesis_set_bound(loss, m, stability=1 / m, radius=2 * width) for loss in training]
    assert np.mean(training < 0.5) > 0.9  # every guess has a true loss of 1/2
    assert all(0.5 < bound.value < 0.75 for bound in found)


def test_mcdiarmid_covers_a_binomial():
    exact = stats.binom.sf(119, 200, 0.5)
    assert exact < bounds.mcdiarmid(20, np.ones(200)).value == pytest.approx(math.exp(-4))
    assert bounds.mcdiarmid(1, [0, 0]).value == 0


def exact_rademacher(losses):
    return np.mean([np.max(np.array(s) @ losses) / len(losses) for s in product([-1, 1], repeat=len(losses))])


def test_rademacher_matches_enumeration():
    losses = np.random.default_rng(0).uniform(size=(9, 6))
    found = bounds.rademacher(losses, draws=200_000)
    assert abs(found.value - exact_rademacher(losses)) < 4 * found.standard_error < 0.001
    assert bounds.rademacher(losses[:, :1]).value == 0


def test_dependent_rademacher_matches_enumeration():
    def losses(train, rows):
        return np.abs(rows - train.mean())

    pools = [np.array(pool, float)[:, None] for pool in product([0, 1], repeat=4)]
    unions = [np.hstack([losses(z[list(s)], z[2:]) for s in combinations(range(4), 2)]) for z in pools]
    found = bounds.dependent_rademacher(losses, [[0], [1]], 2, draws=1000)
    assert found.exhaustive
    assert abs(found.value - np.mean(list(map(exact_rademacher, unions)))) < 4 * found.standard_error < 0.02


def test_a_partial_supremum_warns_and_gives_no_bound():
    with pytest.warns(UserWarning, match="estimate is low"):
        found = bounds.dependent_rademacher(lambda t, r: r[:, 0] * t.mean(), np.eye(30), 20, max_subsets=3)
    with pytest.raises(ValueError, match="low estimate"):
        bounds.hypothesis_set_bound(0, 20, stability=0, complexity=found)


def loss_change(alpha, first, second, x, label):
    losses = [
        (Ridge(alpha, fit_intercept=False).fit(*data).coef_ @ x - label) ** 2 for data in (first, second)
    ]
    return abs(losses[0] - losses[1])


@pytest.mark.parametrize("alpha", [0.1, 10, 1000])
def test_ridge_moves_less_than_its_stability(alpha):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(32, 3)), rng.choice([-2.0, 2.0], 32)
    X *= 3 / np.linalg.norm(X, axis=1, keepdims=True)
    options = {"max_norm": 3, "max_label": 2}
    flipped = np.r_[-y[0], y[1:]]
    replaced = loss_change(alpha, (X, y), (X, flipped), X[0], 2)
    removed = loss_change(alpha, (X, y), (X[1:], y[1:]), X[0], 2)
    assert replaced < bounds.ridge_stability(alpha, 32, **options).value
    assert removed < bounds.ridge_stability(alpha, 32, change="remove", **options).value
    assert alpha < 1000 or replaced > bounds.ridge_stability(alpha, 32, **options).value / 2


def test_theorem_3_needs_bounded_residuals_not_only_bounded_labels():
    m, options = 10_001, {"max_norm": 1, "max_label": 1, "change": "remove"}
    X, y = np.r_[np.full(m - 1, 0.01), 1][:, None], np.r_[np.ones(m - 1), 0]
    printed = bounds.ridge_stability(1, m, max_residual=1, **options).value
    assert printed == 2
    change = loss_change(1, (X, y), (X[:-1], y[:-1]), [1], 0)
    assert 500 * printed < change < bounds.ridge_stability(1, m, **options).value


def test_flipping_a_label_attains_the_svms_stability():
    alpha, X, y = 200, np.full((20, 1), 2.0), np.resize([1, -1], 20)
    model = LinearSVC(C=1 / (2 * alpha), loss="hinge", fit_intercept=False, tol=1e-10, random_state=0)
    scores = [model.fit(X, labels).decision_function(X[:1])[0] for labels in (y, np.r_[-1, y[1:]])]
    assert scores[0] - scores[1] == pytest.approx(bounds.svm_stability(alpha, max_norm=2).value)
    assert bounds.svm_stability(alpha, max_norm=2, change="remove").value == 4 / (2 * alpha)
    assert bounds.svm_stability(0.01, max_norm=2, m=20).vacuous


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.hypothesis_set_bound(0.1, 10, stability=0), "Give complexity"),
        (lambda: bounds.stability_bound(2, 10, stability=0), r"loss must lie in \[0, 1\]"),
        (lambda: bounds.stability_bound(0, 10, stability=-1), "stability must"),
        (lambda: bounds.svm_stability(0, max_norm=1), "alpha must"),
        (lambda: bounds.svm_stability(1, max_norm=1, change="add"), "Unknown change"),
        (lambda: bounds.mcdiarmid(1, [-1]), "differences must not"),
        (lambda: bounds.rademacher([1, 2]), r"losses must have shape \(m, hypotheses\)"),
        (lambda: bounds.rademacher([[np.nan]]), "losses contains NaN"),
        (lambda: bounds.rademacher([[1]], draws=10**12), "draws must"),
        (lambda: bounds.dependent_rademacher(lambda t, r: [1], np.eye(3), 2), r"losses\(train, rows\) must"),
    ],
)
def test_assumptions_are_checked(call, message):
    with pytest.raises(ValueError, match=message):
        call()
