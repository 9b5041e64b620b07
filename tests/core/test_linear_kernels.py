"""The regression kernels against plain NumPy, on many segments at once.

Up to 64 parameters they work by columns, and beyond that by rows; beyond 128, threads share a Gram matrix.
"""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from robuststat._core import cholesky, concentration, reweighting, vector
from robuststat._core.crowds import find_crowds
from robuststat._core.design import Design
from robuststat._core.segments import Segments
from robuststat._core.survey import label_ties, survey
from tests.interpreter import run

SIZES = [0, 1, 7, 64, 257, 9000, *range(90, 130)]
SEGMENTS = Segments(SIZES, 3)
each_width = pytest.mark.parametrize("p", [1, 3, 8, 63, 64, 65, 70])
and_wider = pytest.mark.parametrize("p", [1, 3, 8, 63, 64, 65, 70, 127, 202])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def spans(segments=SEGMENTS):
    return enumerate(slice(*edges) for edges in pairwise(segments.offsets))


def raw_design(X, segments):
    zeros = np.zeros((segments.count, X.shape[1]))
    return Design(X, segments, None, zeros, zeros + 1, True)


@and_wider
@pytest.mark.parametrize(
    "layout", ["C", "F", "float32", "picked", "weighted", "strided", "indicator", "apart"]
)
def test_passes_over_a_design(rng, p, layout):
    n, count, intercept = SEGMENTS.total, SEGMENTS.count, layout != "F"
    X = np.asarray(rng.normal(size=(n, p)), "f4" if layout == "float32" else "f8", "C" if intercept else "F")
    X = np.repeat(X, 2, axis=1).astype("f4")[::-1, ::2] if layout == "strided" else X
    rows = rng.integers(n, size=n) if layout == "picked" else None
    root = rng.uniform(size=n) if layout in ("weighted", "F") else None
    centre, scale, q = rng.normal(size=(count, p)), rng.integers(4, size=(count, p)) / 2, p + intercept
    given = tuple(tuple(block.T.copy()) for block in np.split(X, [5, 5, 4000])) if layout == "apart" else X
    indicator = rng.random((count, p)) < 0.3 if layout == "indicator" else None
    design, active = (
        Design(given, SEGMENTS, rows, centre, scale, intercept, root, indicator),
        np.arange(count) != 8,
    )
    y, w = rng.normal(size=n), rng.normal(size=n).clip(0)
    coef, factor = rng.normal(size=(count, q)), np.tril(rng.normal(size=(count, q, q)))
    gram, moment, residuals, leverage = (np.zeros(shape) for shape in (factor.shape, coef.shape, n, n))
    design.gram(w, y, gram, moment, active)
    design.apply(coef, y, residuals, factor, leverage, active)
    norms, lone_moment, again = design.leverage(None, np.empty(n)), np.empty_like(coef), np.empty(n)
    design.gram(w, y, None, lone_moment)
    gradient = design.gradient(coef, y, w, again)
    for k, span in spans():
        A = (X[span if rows is None else rows[span]] - centre[k]) * scale[k]
        A = A if indicator is None else np.where(indicator[k], A != 0, A)
        A = (np.c_[np.ones(len(A)), A] if intercept else A) * (1 if root is None else root[span, None])
        found = gram[k], moment[k], residuals[span], leverage[span]
        weighted = A.T * w[span]
        twins = weighted @ A, weighted @ y[span], y[span] - A @ coef[k], np.square(A @ factor[k].T).sum(1)
        assert np.allclose(design.dense(k), A, rtol=1e-12)
        for ours, twin in zip(found, twins, strict=True):
            assert np.allclose(ours, twin * active[k], rtol=1e-9)
        assert np.allclose(norms[span], np.square(A).sum(1), rtol=1e-9)
        assert np.allclose(again[span], twins[2], rtol=1e-9)
        assert np.allclose([lone_moment[k], gradient[k]], [twins[1], weighted @ twins[2]], rtol=1e-9)


def test_sums_over_a_few_picked_and_weighted_rows(rng):
    X, rows, (y, root) = rng.normal(size=(500, 20)), rng.integers(500, size=9000), rng.random((2, 9000))
    design = Design(X, Segments([9000], 2), rows, np.zeros(20), np.ones(20), False, root)
    w, A = rng.random(9000) * (rng.random(9000) < 0.1), X[rows] * root[:, None]
    assert_allclose(np.c_[sums(design, w, y)], A.T * w @ np.c_[A, y], atol=1e-10)


def sums(design, weights, y):
    gram, moment = np.empty((design.width,) * 2), np.empty(design.width)
    design.gram(weights * 1.0, y, gram, moment)
    return gram, moment


@pytest.mark.parametrize("p", [5, 70, 150])
@pytest.mark.parametrize("leaving", ["ordinary", "a huge value", "a huge label", "a column's only entry"])
def test_sums_are_updated_unless_that_would_lose_digits(rng, p, leaving):
    X, y, before = rng.normal(size=(4000, p)), rng.normal(size=4000), rng.random(4000) < 0.8
    before[7] = True
    X[:, 2] *= leaving != "a column's only entry"
    X[7, 2], y[7] = 1e9 if leaving == "a huge value" else 0.3, 1e15 if leaving == "a huge label" else 1
    design, after = raw_design(X, Segments([4000], 2)), before ^ (np.arange(4000) % 250 == 7)
    gram, moment = sums(design, before, y)
    gram[0, 1] = gram[1, 0] = gram[0, 1] + 1  # a mark that only an update keeps
    design.gram(after * 1.0, y, gram, moment, None, before)
    twin, twin_moment = sums(design, after, y)
    twin[0, 1] = twin[1, 0] = twin[0, 1] + (leaving == "ordinary")
    assert_allclose(gram, twin, atol=1e-10)
    assert_array_equal(gram == 0, twin == 0)
    assert_allclose(moment, twin_moment, atol=1e-10)


@pytest.mark.parametrize("data", ["plain", "collinear", "far rows", "no rows to spare"])
@pytest.mark.parametrize("order", "CF")
def test_leverage_keeps_six_digits_where_single_precision_would_not(rng, data, order):
    X, weights = np.asarray(rng.normal(size=(1000, 150)), order=order), np.ones(1000)
    if data == "collinear":
        X[:, 9] = X[:, 8] + 1e-4 * X[:, 9]
    if data == "far rows":
        X[5, 5], X[500], weights[500] = 1e4, 1e60, 0
    weights[152:] *= data != "no rows to spare"
    design, factor = raw_design(X, Segments([1000], 2)), np.empty((1, 151, 151))
    cholesky.solve(design.segments, sums(design, weights, weights)[0], None, None, factor, None, None)
    exact, rough, residuals = design.leverage(factor, np.empty(1000)), np.empty(1000), np.empty(1000)
    design.apply(np.ones(151), None, residuals, factor, rough, None, weights)
    assert_allclose(rough / (1 - weights * rough), exact / (1 - weights * exact), rtol=3e-6)
    assert_allclose(residuals, 1 + X.sum(1), atol=1e-10)


@pytest.mark.parametrize("shape", [(30_000, 30), (8000, 100), (3000, 700)])
def test_threads_change_no_bit(rng, shape):
    X, (y, w), found = rng.normal(size=shape), rng.random((2, shape[0])), []
    for workers in (1, 2, 5):
        design, leverage = raw_design(X, Segments([len(X)], workers)), np.empty(len(X))
        gram, moment = sums(design, w, y)
        factor, coef = np.empty((1, *gram.shape)), np.empty_like(moment)
        cholesky.solve(design.segments, gram, None, moment, factor, coef, None)
        design.apply(None, None, None, factor, leverage, None, w)
        found.append(np.r_[factor.ravel(), leverage, design.gradient(coef, y, w, np.empty(len(X)))[0]])
    assert found[0].tobytes() == found[1].tobytes() == found[2].tobytes()


@and_wider
def test_cholesky(rng, p):
    A, moment = rng.normal(size=(9, 2 * p, p + 1)), rng.normal(size=(9, p + 1))
    gram, penalty = A.mT @ A, np.tile(np.diag([np.inf, *range(p)]), (9, 1, 1))
    factor, coef = np.empty_like(gram), np.empty_like(moment)
    cholesky.solve(Segments([5] * 9, 2), gram, penalty, moment, factor, coef, None)
    inverse = np.pad(np.linalg.inv((gram + penalty)[:, 1:, 1:]), [(0, 0), (1, 0), (1, 0)])
    assert_allclose(factor.mT @ factor, inverse, atol=1e-10)
    assert_allclose(coef, np.einsum("kij,kj->ki", inverse, moment), atol=1e-10)


@pytest.mark.parametrize("p", [10, 100])
def test_a_singular_system_gets_a_least_squares_solution(rng, p):
    A, y = rng.normal(size=(300, p // 2)) @ rng.normal(size=(p // 2, p)), rng.normal(size=300)
    coef = np.empty(p)
    cholesky.solve(Segments([300], 1), A.T @ A, None, A.T @ y, np.empty((1, p, p)), coef, None)
    assert_allclose(A @ coef, A @ np.linalg.lstsq(A, y)[0], atol=1e-6)


@pytest.mark.parametrize("q", [1, 2, 30])
def test_tridiagonal_systems(rng, q):
    diagonal, beside, pull = rng.uniform(0.3, 0.7, q), rng.uniform(-0.15, 0.15, q - 1), rng.normal(size=q)
    T, ratios = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1), np.array([1e-12, 0.3, 1, 1e6])
    for ratio, x, trace in zip(
        ratios, *cholesky.solve_tridiagonal(diagonal, beside, pull, ratios), strict=True
    ):
        inverse = np.linalg.inv(np.eye(q) - T + ratio * T)
        assert_allclose([*x, trace], [*inverse @ pull, np.trace(inverse @ (np.eye(q) - T))])


def test_aliased_columns(rng):
    A = rng.normal(size=(20, 2)) @ [[1, 2, 0, 0, 1], [0, 0, 0, 1, 1]]
    assert_array_equal(cholesky.find_aliased((A.T @ A)[None]), [[False, True, True, False, True]])


def test_reductions(rng):
    x, where = rng.integers(50, size=SEGMENTS.total) * 1.0, rng.random(SEGMENTS.total) < 0.7
    sums, medians = SEGMENTS.sums(x, where), SEGMENTS.medians(x, where)
    lowest = SEGMENTS.lowest(x, where, np.full(SEGMENTS.count, 10.0))
    for k, span in spans():
        values = np.sort(x[span][where[span]])
        assert_allclose([sums[k], medians[k]], [values.sum(), np.median(values) if values.size else np.nan])
        assert_array_equal(lowest[span], where[span] & (x[span] <= values[:10].max(initial=0)))


def test_z_scores(rng):
    segments = Segments(SIZES[3:], 2)
    x, where = rng.normal(size=segments.total), rng.random(segments.total) < 0.7
    z = segments.z_scores(x, where)
    for _, span in spans(segments):
        some = x[span][where[span]]
        assert_allclose(
            z[span], (x[span] - np.median(some)) / stats.median_abs_deviation(some, scale="normal")
        )


@pytest.mark.parametrize("p", [2, 9, 70])
def test_a_crowd_is_found_unless_every_row_is_in_one(rng, p):
    X, crowd = rng.normal(size=(3, 200, p)), np.arange(200) < 60
    X[1, crowd] = 0.05 * X[1, crowd] + 4
    X[2] = X[2, np.arange(200) % 4]
    design, core = raw_design(X.reshape(-1, p), Segments([200] * 3, 2)), np.tile(np.arange(200) < 101, 3)
    spots, radii = find_crowds(design, core, design.X[:, :2].T.copy(), None)
    assert radii[0] == radii[2] == 0
    assert_array_equal(np.square(X[1] - spots[1]).sum(1) < radii[1], crowd)


def test_survey(rng):
    segments = Segments(SIZES[3:], 2)
    X = np.c_[rng.normal(size=(segments.total, 9)), 7 * (np.arange(segments.total) % 5 == 0)]
    centre, spread, sparse, few = survey(X, segments, None)
    for k, span in spans(segments):
        assert_allclose(centre[k], np.median(X[span], axis=0))
        assert_allclose(spread[k], [*stats.median_abs_deviation(X[span, :9], scale="normal"), 7])
        assert list(sparse[k]) == list(few[k]) == [False] * 9 + [True]


def test_label_ties():
    y = np.r_[np.arange(12.0), [0, 2, 4] * 4, [5] * 10, 8, 8]
    assert_array_equal(label_ties(Segments([12] * 3, 1), y, y >= 0), [[np.nan, np.nan, 5], [0, 2, 3]])


def test_badness(rng):
    (v, h), r = rng.uniform(0, 0.95, (2, SEGMENTS.total)), rng.normal(size=SEGMENTS.total)
    (surprise, influence), exempt = rng.uniform(size=(2, SEGMENTS.count)), rng.random(len(r)) < 0.2
    d, dof = h.copy(), np.empty(SEGMENTS.count)
    reweighting.delete_leverage(SEGMENTS, d, v, dof, None)
    assert_allclose(dof, [v[span] @ h[span] for _, span in spans()])
    deleted = np.abs(r) / (1 - v * h)
    twin = np.maximum(
        surprise.repeat(SIZES) * deleted / np.sqrt(1 + h / (1 - v * h)),
        influence.repeat(SIZES) * deleted * np.sqrt(h) * ~exempt,
    )
    assert_allclose(reweighting.badness(SEGMENTS, r, v, d, surprise, influence, exempt, h, None), twin)


def test_deleted_squares(rng):
    y, (fitted, hat), far = rng.normal(size=50), rng.random((2, 4, 50)).mT, rng.random(50) < 0.2
    errors = (y[:, None] - fitted) / (1 - hat) * np.where(far, np.sqrt(1 - hat[:, 0]), 1)[:, None]
    twin = np.square(errors).sum(0), (1 - hat).sum(0)
    assert_allclose(reweighting.deleted_squares(y, fitted, hat, far), twin)


def test_pack_and_settle():
    segments, active, drift = Segments([2, 2, 3], 1), np.array([True, False, True]), np.zeros(3)
    badness = np.array([1, 2, 3, 4, 5, np.nan, 7]), np.array([1.0, 2, 3])
    z = reweighting.pack(segments, *badness, active)
    assert_array_equal(z, [1, 2, 15, 1e30, 21])
    weights, fixed = np.ones(7), np.r_[np.full(6, np.nan), 0.8]
    proposed = np.array([1, 1 - 1e-6, 0.5, 0.5, 0.5])
    reweighting.settle(
        segments, *badness, proposed, fixed, np.full(7, 3.0), weights, 0.5, 1e-4, drift, active
    )
    assert_allclose(weights, [1, 1, 1, 1, 0.75, 0.5, 0.9])
    assert_array_equal([active, drift], [[False, False, True], [0, 0, 1.5]])


def test_psi_sums(rng):
    r, table, factor = (
        rng.normal(size=SEGMENTS.total),
        rng.uniform(size=(33, 2)),
        rng.uniform(size=len(SIZES)),
    )
    z = np.abs(r) * factor.repeat(SIZES)
    v, slope = table[np.rint(32 * z / (1 + z)).astype(int)].T * (r < 1)
    twin = [(np.square(v * r)[span].sum(), slope[span].sum()) for _, span in spans()]
    assert_allclose(np.transpose(reweighting.psi_sums(SEGMENTS, r, r, r < 1, factor, table, None)), twin)


@each_width
def test_concentration_leaves_the_outliers_out_of_every_core(rng, p):
    segments = Segments([500, 640, 777], 2)
    X, bad = rng.normal(size=(segments.total, p)), rng.random(segments.total) < 0.15
    y, size = X.sum(1) + 0.1 * rng.normal(size=len(X)) + 100 * bad, segments.sizes // 2 + 30.0
    eligible, starts = np.arange(len(X)) % 50 > 0, np.array([np.abs(y - 100), np.abs(y)])
    core = concentration.concentrate(raw_design(X, segments), y, eligible, starts, size, np.zeros(3))
    assert not (core & (bad | ~eligible)).any()
    assert_array_equal(segments.sums(None, core), size)


@pytest.mark.parametrize("p", [3, 70])
def test_skew_is_a_power_iteration_on_the_third_moment(rng, p):
    segments = Segments([400, 555], 2)
    X, use = rng.gamma(2, size=(segments.total, p)), rng.random(segments.total) < 0.9
    direction, _ = concentration.skew(raw_design(X, segments), use, rng.normal(size=len(X)), None)
    for k, span in spans(segments):
        basis = np.linalg.qr(X[span][use[span]] - X[span][use[span]].mean(0))[0]
        squares = np.square(basis).sum(1)
        for _ in range(6):
            z = basis @ (basis.T @ squares)
            squares = z**2 / (z @ z)
        assert np.corrcoef(z, X[span][use[span]] @ direction[k, 1:])[0, 1] == pytest.approx(1)


def test_growth_stops_at_the_first_gap(rng):
    segments = Segments([30, 300, 100], 2)
    bad = rng.random(segments.total) < 0.2
    t, keep, scale = rng.uniform(size=len(bad)) + 20 * bad, np.zeros(len(bad), bool), np.empty(3)
    limits = np.c_[segments.sizes / 2, np.tile([2, 0, 0, 6], (3, 1))]
    changed = concentration.grow(segments, t, limits, 4, 0.5, keep, scale, None)
    assert_array_equal(keep, ~bad)
    assert_allclose(scale**2 * changed, [np.sum(t[span][~bad[span]] ** 2) for _, span in spans(segments)])


def test_core_sizes():
    rows, rank, shrink = np.array([100.0, 12, 8, 20]), np.array([5.0, 3, 3, 50]), np.arange(4) == 3
    assert_array_equal(concentration.core_sizes(rows, rank, shrink, 5), [53, 8, 6, 16])


def test_student_cut():
    df = np.array([5.0, 12, 40, 1000])
    assert_allclose(
        concentration.student_cut(3, df, df * np.inf), stats.t.isf(stats.norm.sf(3), df), rtol=0.03
    )


@pytest.mark.parametrize("loops", vector.available)
def test_every_instruction_set_matches(loops):
    script = """
        import numpy as np
        from tests.core import test_linear_kernels as tests
        rng = np.random.default_rng(0)
        for p, layout in [(1, "C"), (8, "weighted"), (63, "C"), (64, "F"), (70, "float32"), (133, "C")]:
            tests.test_passes_over_a_design(rng, p, layout)
            tests.test_cholesky(rng, p)
        tests.test_leverage_keeps_six_digits_where_single_precision_would_not(rng, "far rows", "C")
        tests.test_threads_change_no_bit(rng, (1000, 300))
        print("matched")
    """
    assert run(script, ROBUSTSTAT_LOOPS=loops) == "matched"
