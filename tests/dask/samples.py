"""Series on which a sketch alone would go wrong, and a comparison of summaries."""

import numpy as np

KINDS = (
    "normal", "gross", "sentinel", "scattered", "scattered and sentinel", "lognormal", "cauchy", "tied",
    "mostly zero", "sorted", "garbage first", "offset", "huge", "infinite", "float32",
)  # fmt: skip


def series(kind, size=60_000, seed=0):
    rng = np.random.default_rng(seed)
    x, bad = rng.normal(10, 1, size), rng.random(size) < 0.04
    scattered = np.where(bad, rng.uniform(-1000, 1000, size), x)
    return {
        "normal": lambda: x,
        "gross": lambda: np.where(bad, 1000 * x, x),
        "sentinel": lambda: np.where(bad, -9999, x),
        "scattered": lambda: scattered,
        "scattered and sentinel": lambda: np.where(rng.random(size) < 0.005, 1e9, scattered),
        "lognormal": lambda: rng.lognormal(0, 2, size),
        "cauchy": lambda: rng.standard_cauchy(size),
        "tied": lambda: scattered.round(2),
        "mostly zero": lambda: np.where(rng.random(size) < 0.9, 0, np.abs(scattered)),
        "sorted": lambda: np.sort(scattered),
        "garbage first": lambda: np.r_[scattered[bad], x[~bad]],
        "offset": lambda: scattered + 1e9,
        "huge": lambda: scattered * 1e300,
        "infinite": lambda: np.where(
            rng.random(size) < 0.003, rng.choice([np.inf, -np.inf, np.nan], size), scattered
        ),
        "float32": lambda: scattered.astype(np.float32),
    }[kind]()


def assert_same(found, expected):
    """Bounds and counts are equal; moments agree to rounding."""
    assert not np.any(found.approximate)
    for name in "lower", "upper", "count", "missing", "n_low", "n_high":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name, strict=True)
    for name in "mean", "raw_mean", "std", "sem":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 1e-9, err_msg=name)
