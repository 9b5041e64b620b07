"""Seeded awkward inputs, shared by the tests of every kernel path."""

import numpy as np

import robuststat as rs


def _spoil(rng, x, share, values):
    """Overwrite a share of `x`, and at least one value, with draws from `values`."""
    where = rng.choice(len(x), max(int(share * len(x)), 1), replace=False)
    x[where] = rng.choice(values, len(where))
    return x


def _scattered(rng, m):
    return _spoil(rng, rng.normal(size=m), 0.02, 200 * rng.normal(size=m))


def _mostly(rng, m, share, rest):
    return np.where(rng.random(m) < share, 0.0, rest)


def _nearly_empty(rng, m):
    x = _spoil(rng, _scattered(rng, m), 0.97, [np.nan])
    x[rng.integers(m)] = 1.0
    return x


FINITE = {
    "normal": lambda rng, m: rng.normal(size=m),
    "sentinel": lambda rng, m: _spoil(rng, rng.normal(size=m), 0.01, [-9999.0]),
    "scattered": _scattered,
    "many_scales": lambda rng, m: _spoil(rng, rng.normal(size=m), 0.04, 10 ** rng.uniform(1, 12, m)),
    "huge": lambda rng, m: _spoil(rng, rng.normal(size=m), 0.01, [1e300, -1e300]),
    "cauchy": lambda rng, m: rng.standard_cauchy(m),
    "lognormal": lambda rng, m: rng.lognormal(sigma=2, size=m),
    "offset": lambda rng, m: 1e9 + np.round(1024 * _scattered(rng, m)) / 1024,
    "tiny": lambda rng, m: 1e-150 * _scattered(rng, m),
    "ascending": lambda rng, m: np.sort(_scattered(rng, m)),
    "descending": lambda rng, m: -np.sort(_scattered(rng, m)),
    "organ_pipe": lambda rng, m: np.minimum(np.arange(m), np.arange(m)[::-1]).astype(float),
    "periodic": lambda rng, m: rng.normal(size=m) + 1000 * (np.arange(m) % 32 == 0),
    "sawtooth": lambda rng, m: _spoil(rng, np.arange(m) % 64.0, 0.005, [1e6]),
    "burst": lambda rng, m: rng.normal(size=m) * np.where(np.arange(m) < m // 40, 300, 1),
    "constant": lambda rng, m: np.full(m, 0.1),
    "binary": lambda rng, m: 1.0 * (rng.random(m) < 0.03),
    "ratings": lambda rng, m: _spoil(rng, rng.integers(1, 6, m).astype(float), 0.01, [99.0]),
    "counts": lambda rng, m: _spoil(rng, rng.poisson(0.3, m).astype(float), 0.005, [9999.0]),
    "rounded": lambda rng, m: np.round(4 * _scattered(rng, m)),
    "mostly_zero": lambda rng, m: _mostly(rng, m, 0.8, _scattered(rng, m)),
    "almost_all_zero": lambda rng, m: _mostly(rng, m, 0.97, rng.lognormal(sigma=2, size=m)),
    "two_modes": lambda rng, m: rng.normal(size=m) + 500 * (rng.random(m) < 0.2),
}
KINDS = FINITE | {
    "some_nan": lambda rng, m: np.r_[_spoil(rng, _scattered(rng, m), 0.05, [np.nan])[1:], 0.5],
    "mostly_nan": _nearly_empty,
    "some_inf": lambda rng, m: np.r_[_spoil(rng, _scattered(rng, m), 0.01, [np.inf, -np.inf])[1:], 0.5],
    "many_inf": lambda rng, m: np.r_[
        _spoil(rng, _scattered(rng, m), 0.3, [np.inf, -np.inf, np.nan])[1:], 0.5
    ],
}

RULES = {
    "impact": rs.ImpactClipping(),
    "mad": rs.MadRemoval(),
    "winsorize": rs.Winsorize(),
    "none": None,
}


def batch(m, kinds=KINDS, seed=0):
    """Return one row of `m` values for each kind. Every row holds a finite value."""
    rng = np.random.default_rng([seed, m])
    return np.array([make(rng, m) for make in kinds.values()])


def _unaligned(x):
    copy = np.ndarray(x.shape, x.dtype, np.empty(x.nbytes + 1, np.uint8), offset=1)
    copy[...] = x
    return copy


def _read_only(x):
    copy = x.copy()
    copy.flags.writeable = False
    return copy


# Each returns an equal array that lies differently in memory.
LAYOUTS = {
    "fortran": np.asfortranarray,
    "stepped": lambda x: np.repeat(x, 3, axis=-1)[..., ::3],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "swapped_fortran": lambda x: x.astype(x.dtype.newbyteorder(), order="F"),
    "unaligned": _unaligned,
    "read_only": _read_only,
}
