"""Random trials of the kernels against their NumPy twins, and of the stream loader against damage.

    python -m tests.fuzz TARGET [--minutes M] [--seed S]

A trial is a function of its seed alone, so `--seed S --minutes 0` repeats a failure.
"""

import argparse
import json
import struct
import time
import warnings
import zlib
from functools import cache

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import robuststat as rs
from robuststat.summary.stream_format import MAGIC
from tests import awkward, twins

EXTREMES = [0.0, -0.0, 5e-324, 1e-308, 1e-160, 1, 1e160, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]


def pick(rng, items):
    items = list(items)
    return items[rng.integers(len(items))]


def length(rng, most):
    """Mostly short, and often next to a size at which the kernels change path."""
    edges = [size for size in (4, 10, 16, 128, 1024, 4096, 8192, 65536, 262144) if size <= most]
    return int(
        pick(rng, edges) + rng.integers(-2, 3) if rng.random() < 0.2 else most ** (rng.random() ** 1.5)
    )


def any_rule(rng):
    side = pick(rng, ["both", "both", "lower", "upper"])
    return pick(
        rng,
        [
            rs.ImpactClipping(),
            rs.ImpactClipping(pick(rng, [0.5, 0.8, 0.98]), pick(rng, [0.05, 0.2, 1]), side),
            rs.MadRemoval(action=pick(rng, ["remove", "clip"])),
            rs.Winsorize(pick(rng, [0, 0.05, 0.3]), side),
            None,
        ],
    )


def hostile(rng, shape):
    """Any bit pattern, or the ends of the range: no twin survives these, but the kernels must."""
    if rng.random() < 0.5:
        return rng.integers(0, 2**64, shape, np.uint64).view(np.float64)
    return np.where(rng.random(shape) < rng.random(), rng.choice(EXTREMES, shape), rng.normal(size=shape))


def summaries(rng):
    m, rule = length(rng, 300_000), any_rule(rng)
    rows = int(rng.integers(1, 2 + min(20, 20_000 // m)))
    if rng.random() < 0.2:
        x = hostile(rng, (rows, m))
        batch = rs.describe(x, 1, rule=rule)
        assert_array_equal(batch.count, (~np.isnan(x)).sum(1))
        assert_array_equal(batch.n_high, (x > batch.upper[:, None]).sum(1))
        assert_array_equal(batch.upper, rs.describe(x.ravel(), by=np.arange(x.size) // m, rule=rule).upper)
        assert rs.StreamingSummary(rule).update(x.T).update(x.T).result().count.sum() == 2 * batch.count.sum()
        return
    kinds = awkward.KINDS if isinstance(rule, rs.ImpactClipping) else awkward.FINITE
    x = np.array([pick(rng, kinds.values())(rng, m) for _ in range(rows)])
    laid_out, workers = pick(rng, [np.array, *awkward.LAYOUTS.values()])(x), int(rng.integers(1, 4))
    if rng.random() < 0.3:
        order = rng.permutation(x.size)
        summary = rs.describe(x.ravel()[order], by=order // m, rule=rule, workers=workers)
    else:
        summary = rs.describe(laid_out, 1, rule=rule, workers=workers)
    twins.assert_matches(summary, x, rule)
    assert_allclose(rs.median(laid_out, 1), np.nanmedian(x, 1), rtol=1e-15)


def regressions(rng):
    m, p = length(rng, 3000) + 1, length(rng, 80)
    X, y = rng.normal(size=(m, p)) * 10.0 ** rng.integers(-3, 4, p), rng.normal(size=m)
    X[:, 0] = rng.random(m) < 0.15 if rng.random() < 0.3 else X[:, 0]
    X, weights = pick(rng, [np.array, np.asfortranarray, np.float32])(X), rng.uniform(0.1, 3, m)
    if rng.random() < 0.3:
        alpha = 10 ** rng.uniform(-1, 2)
        fit = rs.GeneralizedRidge(alpha, standardize=False).fit(X, y, weights)
        A = np.r_[np.c_[np.ones(m), X] * np.sqrt(weights)[:, None], np.sqrt(alpha) * np.eye(p + 1)[1:]]
        coef = np.linalg.lstsq(A, np.r_[y * np.sqrt(weights), np.zeros(p)])[0]
        assert_allclose(fit.predict(X), coef[0] + X @ coef[1:], atol=1e-6)
        return
    bad = rng.random(m) < 0.15 * rng.random()
    y[bad] = np.nan_to_num(hostile(rng, bad.sum()))
    # Garbage that outnumbers a dummy's ones cannot be told from the real values.
    if X.dtype == np.float64 and rng.random() < 0.5 and np.count_nonzero(X[~bad, 0]) > bad.sum():
        X[bad, rng.integers(p)] = np.nan_to_num(hostile(rng, bad.sum()))
    fit = rs.StabilizedRidge().fit(X, y, pick(rng, [None, weights]))
    assert ((fit.robustness_weights_ >= 0) & (fit.robustness_weights_ <= 1)).all()
    assert m < 10 * p + 20 or np.abs(fit.predict(X[~bad])).mean() < 2
    Y = np.where(rng.random((m, 3)) < 0.1, np.nan, y[:, None])
    assert_allclose(rs.fit_many(X, Y).params[1], rs.fit_many(X, Y[:, 1]).params[0], rtol=1e-6)


@cache
def saved_streams():
    rng = np.random.default_rng(0)
    keys = [np.arange(9000) // 6000, np.repeat(np.array(["2020", "NaT"], "M8[D]"), [8990, 10])]
    streams = [
        rs.StreamingSummary(),
        rs.StreamingSummary("mad").update([1, 2, np.inf]),
        rs.StreamingSummary().update(rng.standard_cauchy(20_000)),
        rs.StreamingSummary("winsorize").update(rng.poisson(3, (9000, 2)), by=keys),
    ]
    return [stream.to_bytes() for stream in streams]


def _mutated(rng, value):
    """Replace one part of a JSON value."""
    if isinstance(value, dict) and value and rng.random() < 0.85:
        key = pick(rng, value)
        return value | {key: _mutated(rng, value[key])}
    if isinstance(value, list) and value and rng.random() < 0.7:
        at = rng.integers(len(value))
        return [*value[:at], *[_mutated(rng, value[at])] * rng.integers(3), *value[at + 1 :]]
    return pick(rng, [None, -1, 0, 2, 10**30, 0.5, "x", "pandas", [], [[]], {}, {"date": 3}, True, value])


def loader(rng):
    """Damage a stream and mend its checksum. It must be refused, or else be usable."""
    body = bytearray(pick(rng, saved_streams())[:-4])
    start = len(MAGIC) + 12
    end = start + struct.unpack_from("<Q", body, start - 8)[0]
    how = rng.random()
    if how < 0.35:
        text = json.dumps(_mutated(rng, json.loads(body[start:end]))).encode()
        body[start - 8 : end] = struct.pack("<Q", len(text)) + text
    elif how < 0.8 and len(body) > end:
        for _ in range(rng.integers(1, 4)):
            at = end + 8 * (length(rng, max((len(body) - end) // 8, 4)) % ((len(body) - end) // 8))
            struct.pack_into("<d", body, at, pick(rng, [*EXTREMES, 2.0**52, 2.0**53, 3, -1, rng.normal()]))
    else:
        at = rng.integers(len(body))
        body[at : at + rng.integers(9)] = rng.bytes(rng.integers(9))
    data = bytes(body) + struct.pack("<I", zlib.crc32(body))
    try:
        stream = rs.StreamingSummary.from_bytes(data)
    except ValueError:
        return
    once = stream.result().count
    assert (np.asarray(once) >= 0).all()
    assert_allclose(np.asarray(stream.merge(stream).result().count), 2 * np.asarray(once), rtol=1e-9)


TARGETS = {target.__name__: target for target in (summaries, regressions, loader)}


def trial(target, seed):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        TARGETS[target](np.random.default_rng(seed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=int(time.time()) * 10**6)
    options = parser.parse_args()
    deadline, seed, failed = time.monotonic() + 60 * options.minutes, options.seed, 0
    while seed == options.seed or time.monotonic() < deadline:
        try:
            trial(options.target, seed)
        except Exception as error:
            failed += 1
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:300]}", flush=True)
        seed += 1
    print(f"{seed - options.seed - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
