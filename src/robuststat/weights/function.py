"""One face for built-in, Python and C weight functions."""

from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robuststat._core.arguments import check_number
from robuststat._core.arrays import as_floats
from robuststat._core.plugin import Plugin, read_only
from robuststat._core.weighting import MAX_BADNESS, Kernel, first_invalid
from robuststat._core.workers import count_workers
from robuststat.weights.foreign import foreign_kernel, is_low_level
from robuststat.weights.formulas import Formula

Floats = NDArray[np.float64]

# Where searches and checks look first: 0, and 32 points in each decade of badness.
GRID = read_only(np.concatenate([[0], np.geomspace(1 / MAX_BADNESS, MAX_BADNESS, 1921)]))
# Each zoom narrows a bracket at least 500 times, so five take a grid step down to rounding.
ZOOMS, ZOOM_POINTS = 5, 1025


class WeightFunction(Plugin):
    """A function v(z) from badness z >= 0 to a weight in [0, 1]. Immutable.

    Parameters
    ----------
    function : callable or scipy.LowLevelCallable
        A vectorised ``function(z, **params)``, or ``void (double *z, double *out, intptr_t n, void *data)``.
    name : str, optional
    params : dict, optional
        The function's options. Every weight function also takes ``harshness``, which makes it
        ``v(harshness * z)``.

    Examples
    --------
    >>> v = WeightFunction(lambda z: 1 / (1 + z**2), "cauchy").with_params(harshness=0.25)
    >>> v([0, 4, np.inf]), round(v.half_point, 9), round(v.bound, 9)
    (array([1. , 0.5, 0. ]), 4.0, 2.0)
    """

    kind = "weight function"
    _harshness: float
    _options: dict[str, Any]
    _kernel: Kernel | None
    _known_bound: float | None

    def __init__(self, function: Any, name: str | None = None, params: dict[str, Any] | None = None) -> None:
        super().__init__(function, name, params)
        options, kernel, bound = self.params, None, None
        harshness = check_number("harshness", options.pop("harshness", 1), 0)
        if isinstance(function, Formula):
            self._check_call(function.compile, (), options)
            compiled = function.compile(**options)
            kernel, bound = compiled.kernel, compiled.bound
        elif is_low_level(function):
            if options:
                raise TypeError(f"{self._title} is a C function, so its parameters belong in its user_data.")
            kernel = foreign_kernel(function, self._title)
        else:
            self._check_call(function, ("z",), options)
        vars(self).update(_harshness=harshness, _options=options, _kernel=kernel, _known_bound=bound)

    def __call__(self, z: ArrayLike, *, workers: int | None = None) -> Floats:
        """Return the weights, in the shape of `z`. Infinite badness has no weight, and NaN stays NaN."""
        badness = as_floats("z", z)
        flat = badness.ravel()
        ordinary = flat.min(initial=0) >= 0 and flat.max(initial=0) <= MAX_BADNESS
        if not ordinary and (flat < 0).any():
            raise ValueError(f"z must not be negative, but holds {np.nanmin(flat):g}; see to_badness.")
        out = self.weigh(
            flat.copy() if ordinary else np.fmin(flat, MAX_BADNESS), count_workers(workers, flat.size)
        )
        out = out if self.built_in else out.copy()
        if not ordinary:
            out[np.isnan(flat)] = np.nan
            out[(flat == np.inf) & bool(self._harshness)] = 0
        return out.reshape(badness.shape)

    @property
    def built_in(self) -> bool:
        """Whether it is one of our formulas, which need no checks and can run on several threads at once."""
        return isinstance(self.function, Formula)

    def weigh(self, z: Floats, workers: int = 1) -> Floats:
        """Return v(z), for a contiguous 1-D float64 array with 0 <= z <= 1e30. It may overwrite z.

        The result may be a plugin's own array, so it must not be changed.
        """
        if self.built_in:
            return self._evaluate(z, workers, z)
        out = self._evaluate(z, workers)
        if (i := first_invalid(out)) >= 0:
            raise ValueError(
                f"{self._title} must return weights in [0, 1], but gave {out[i]} at z = {z[i]:g}."
            )
        return out

    def unchecked(self, z: Floats) -> Floats:
        """Return what the function gives for a 1-D array, valid or not."""
        return np.array(self._evaluate(z, 1))

    def _evaluate(self, z: Floats, workers: int, spare: Floats | None = None) -> Floats:
        if self._kernel is not None:
            out = np.empty(len(z)) if spare is None else spare
            self._kernel.fill(z, out, self._harshness, workers)
            return out
        with np.errstate(all="ignore"):
            scaled = z if self._harshness == 1 else np.minimum(self._harshness * z, MAX_BADNESS)
            try:
                answer = np.asarray(self.function(read_only(scaled), **self._options))
            except Exception as error:
                error.add_note(f"{self._title} raised this. It is called with a read-only array of badness.")
                raise
        if answer.shape != z.shape or answer.dtype.kind not in "fiub":
            raise ValueError(
                f"{self._title} must return one real number for each badness, in shape {z.shape}, "
                f"but gave {answer.dtype} in shape {answer.shape}."
            )
        return np.require(answer, np.float64, ["C", "A"])

    @cached_property
    def half_point(self) -> float:
        """The badness at which the weight falls through one half."""
        z = GRID
        for zoom in range(ZOOMS + 1):
            weights = self.unchecked(z)
            first = int(np.argmax(weights <= 0.5))
            if zoom == 0 and (first < 2 or not weights[0] > 0.5):
                raise ValueError(
                    f"{self._title} must fall from 1 through 1/2, but gives {weights[0]:g} at z = 0, "
                    f"{weights[1]:g} at {z[1]:g} and {weights[-1]:g} at {z[-1]:g}; see weights.check."
                )
            if first == 0:  # the bracket is down to the function's own rounding
                break
            z = np.linspace(z[first - 1], z[first], ZOOM_POINTS)
        return float(z[-1])

    @cached_property
    def bound(self) -> float:
        """The bounding constant: the supremum of ``z * v(z)``, the most badness left after weighting."""
        if self._known_bound is not None and self._harshness:
            return self._known_bound / self._harshness
        z, left = GRID, GRID * self.unchecked(GRID)
        if keeps_growing(left):
            return np.inf
        for _ in range(ZOOMS):
            best = int(np.nanargmax(left))
            z = np.linspace(z[max(best - 1, 0)], z[min(best + 1, len(z) - 1)], ZOOM_POINTS)
            left = z * self.unchecked(z)
        return float(np.nanmax(left))

    def __reduce__(self) -> tuple[Any, ...]:
        if not is_low_level(self.function):
            return super().__reduce__()
        try:
            registered = _by_name(self.name, {}).function is self.function
        except ValueError:
            registered = False
        if not registered:
            raise TypeError("A LowLevelCallable cannot be pickled; register it, and pass its name.")
        return _by_name, (self.name, self.params)


def _by_name(name: str, params: dict[str, Any]) -> WeightFunction:
    return import_module("robuststat.weights").get(name, **params)


def keeps_growing(values: Floats) -> bool:
    """Tell whether values on the GRID still gain a percent over its last five decades."""
    return bool(values[-1] > 1.01 * np.fmax.reduce(values[GRID <= MAX_BADNESS / 1e5]))
