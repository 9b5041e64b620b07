"""The Python side of the slice driver: missing-value policy, limits, and the call to the kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from robuststat._core import rules as kernel
from robuststat._core.arguments import check_choice
from robuststat._core.arrays import Array
from robuststat._core.caller import warn
from robuststat._core.progress import Progress
from robuststat._core.slices import summarize
from robuststat._core.workers import count_workers
from robuststat.summary.arrays import as_weights
from robuststat.summary.rules import Rule, compile_rule

NanPolicy: TypeAlias = Literal["omit", "propagate", "raise"]
Fields: TypeAlias = dict[str, Any]

NAN_POLICIES = ("omit", "propagate", "raise")
MAX_SLICES = 1 << 32  # 32 GB for each field of the result
COUNTS = ("count", "n_low", "n_high", "missing")


class Layout(Protocol):
    """An input divided into slices."""

    def summarize(self, request: "Request", weights: Any) -> Fields:
        """Return the requested fields, without labels."""


@dataclass(slots=True)
class Request:
    """What to compute for each slice, and a tally of the slices that had nothing in them."""

    rule: Rule | kernel.Rule | None
    fields: tuple[str, ...]
    nan_policy: NanPolicy = "omit"
    workers: int | None = None
    ddof: float = 1
    progress: Callable[[float], None] | None = None
    slices: int = 0
    empty: int = 0

    def over(self, layout: Layout, weights: Any, progress: bool) -> Fields:
        """Summarise a whole input, which may take one `run` or many."""
        if not progress:
            return layout.summarize(self, weights)
        with Progress("robuststat") as self.progress:
            return layout.summarize(self, weights)

    def run(
        self,
        values: Array,
        mask: Array | None,
        axes: tuple[int, ...],
        weights: Any = None,
        name: str = "x",
        offsets: Array | None = None,
        vectors: list[Array] | None = None,
    ) -> Fields:
        """Summarise one array; or, given offsets, those runs of a vector; or separate vectors like `values`.

        With "count", the result has "missing" too, or else "size" to derive it from.
        """
        if self.nan_policy != "omit":
            check_choice("nan_policy", self.nan_policy, NAN_POLICIES)
        shape = values.shape
        size, slices = values.size, len(vectors or [values]) if offsets is None else len(offsets) - 1
        if len(axes) < len(shape):
            size = math.prod([shape[axis] for axis in axes])
            slices = math.prod([length for axis, length in enumerate(shape) if axis not in axes])
            if slices > MAX_SLICES:
                raise ValueError(f"{name} has {slices:,} slices; the limit for one call is {MAX_SLICES:,}.")
        if weights is not None:
            weights = as_weights(weights, shape, axes)
        found, empty, partial = summarize(
            values,
            mask,
            None if weights is None else np.broadcast_to(weights, shape),
            axes,
            self.rule if isinstance(self.rule, kernel.Rule) else compile_rule(self.rule, size),
            self.fields,
            self.ddof,
            count_workers(self.workers, values.size * len(vectors or [values])),
            self.progress,
            offsets,
            vectors,
        )
        self.slices += slices
        self.empty += empty
        if "count" in found:
            if partial and weights is not None and not weights.all():
                absent = np.isnan(values) if mask is None else np.isnan(values) | mask
                found["missing"] = _count(absent, axes, offsets)
            else:
                found["size"] = size if offsets is None else np.diff(offsets)
        if partial and self.nan_policy != "omit" and values.dtype.kind == "f":
            nan = np.isnan(values) if mask is None else np.isnan(values) & ~mask
            self.apply_nan_policy(
                found, _count(nan if weights is None else nan & (weights > 0), axes, offsets), name
            )
        return found

    def apply_nan_policy(self, found: Fields, nans: Array, name: str) -> None:
        """Raise, or blank the fields of the slices that hold NaN."""
        if self.nan_policy == "raise" and nans.any():
            raise ValueError(f"{name} contains {nans.sum():,} NaN or null values, and nan_policy is 'raise'.")
        for field in self.fields:
            if field != "count":
                found[field] = np.where(nans > 0, 0 if field in COUNTS else np.nan, found[field])[()]

    def warn_of_empty(self) -> None:
        """Warn once for the whole call."""
        if self.empty:
            which = "x is" if self.slices == 1 else f"{self.empty:,} of {self.slices:,} slices are"
            warn(f"{which} empty or all missing; the result there is NaN.", RuntimeWarning)


def _count(marks: Array, axes: tuple[int, ...], offsets: Array | None) -> Any:
    return marks.sum(axes) if offsets is None else np.diff(np.searchsorted(np.flatnonzero(marks), offsets))
