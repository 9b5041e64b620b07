"""Checks of a kernel fit's options, and the first guesses at gamma."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import additive_chi2_kernel, kernel_metrics

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.arrays import as_floats
from robuststat._core.segments import Segments
from robuststat._core.survey import survey
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_count, check_finite
from robuststat.regression.kernel.dual import MATRICES, check_room
from robuststat.regression.kernel.similarity import GAMMA_POWER, LOCAL, WITH_GAMMA, blocks

EXACT_ROWS = 5000  # by default, more rows are approximated
FEATURE_CELLS, LANDMARKS = 10**8, (200, 1000)  # by default the features take 0.8 GB, within these counts
UNEVEN = 1.5  # columns whose spreads differ by more are also tried with a gamma each
ASYMMETRY = 1e-5  # of the largest entry; allows for single precision


def kernel_parameters(kernel: Any, degree: Any, coef0: Any, extra: Any) -> dict[str, Any]:
    """Check the kernel, and return its parameters other than gamma."""
    if extra is not None and not (isinstance(extra, Mapping) and callable(kernel)):
        raise ValueError(f"kernel_params must be a dictionary, and is for a callable kernel; got {extra!r}.")
    if callable(kernel):
        return dict(extra or {})
    if isinstance(kernel, str) and kernel.startswith("<"):
        raise ValueError(
            f"kernel was the callable {kernel}, which a state omits; give it again with set_params."
        )
    check_choice("kernel", kernel, [*sorted(kernel_metrics()), "precomputed"])
    return {"degree": check_number("degree", degree, 1), "coef0": check_number("coef0", coef0)}


def fixed_gamma(gamma: Any, kernel: Any, columns: int) -> Any:
    """Return a user's gamma: a number or one for each column. None means "auto", or a kernel without one."""
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ["auto"])
        return None
    if kernel not in WITH_GAMMA:
        return None
    if gamma is None:
        return 1.0 if kernel == "chi2" else 1 / columns
    if np.ndim(gamma) == 0:
        return check_number("gamma", gamma, 0, ends="()")
    values = as_floats("gamma", gamma)
    if (
        kernel not in GAMMA_POWER
        or values.shape != (columns,)
        or not (np.isfinite(values) & (values >= 0)).all()
    ):
        raise ValueError(
            f"gamma must be a positive number or, except for 'chi2', one for each of {columns} columns of X."
        )
    return values.copy()


def pilot_gammas(kernel: str, sample: Floats) -> list[Any]:
    """Return gammas that make the kernel's argument about 1: one for all columns, and maybe one each."""

    def pilot(rows: Floats) -> float:
        if kernel == "chi2":
            sizes = -additive_chi2_kernel(rows)
        elif kernel in LOCAL:
            sizes = pdist(rows, "sqeuclidean" if kernel == "rbf" else "cityblock")
        else:
            sizes = np.einsum("ij,ij->i", rows, rows)
        sizes = sizes[(sizes > 1e-290) & (sizes < 1e290)]
        return 1 / float(np.median(sizes)) if sizes.size else 1.0

    spread = survey(sample, Segments([len(sample)], 1), None)[1][0]
    varying = spread[spread > 1e-140]
    if kernel == "chi2" or not varying.size or varying.max() <= UNEVEN * varying.min():
        return [pilot(sample)]
    unit = np.where(spread > 1e-140, spread, varying.max())
    return [pilot(sample), pilot(sample / unit) * unit ** (-1 / GAMMA_POWER[kernel])]


def count_landmarks(n_components: Any, rows: int, exact_only: bool) -> int | None:
    """Return the size of the approximation, or None for an exact fit. Refuse what would not fit in memory."""
    count = None
    if isinstance(n_components, str):
        check_choice("n_components", n_components, ["auto"])
        if rows > EXACT_ROWS and not exact_only:
            count = int(np.clip(FEATURE_CELLS // rows, *LANDMARKS))
    elif n_components is not None:
        count = min(check_count("n_components", n_components), rows)
        if exact_only:
            raise ValueError("point_penalty needs an exact fit; set n_components=None.")
    if count is None:
        check_room(rows, rows, MATRICES, "Set n_components to approximate it, or use fewer rows.")
    else:
        check_room(rows, count, 1 + 8 * count // rows, "Lower n_components.")
    return count


def point_matrix(penalty: Any, rows: int) -> Floats | None:
    """Return the point regularization matrix, or its diagonal."""
    if penalty is None:
        return None
    omega = as_floats("point_penalty", penalty)
    if omega.shape not in ((rows,), (rows, rows)):
        raise ValueError(f"point_penalty has shape {omega.shape}, but must be ({rows},) or ({rows}, {rows}).")
    check_finite("point_penalty", omega)
    if omega.ndim == 1 and (omega < 0).any():
        raise ValueError(f"A diagonal point_penalty must not be negative, but holds {omega.min():g}.")
    return omega


def check_symmetric(matrix: Floats) -> None:
    """Raise unless a kernel matrix is square and symmetric."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"With a precomputed kernel X must be a square matrix, but has shape {matrix.shape}."
        )
    tolerance = ASYMMETRY * max(matrix.max(), -matrix.min())
    if any(np.abs(matrix[part] - matrix[:, part].T).max() > tolerance for part in blocks(*matrix.shape)):
        raise ValueError("The kernel matrix of X must be symmetric.")
