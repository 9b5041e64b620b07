"""One regression from a formula and a frame."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from robuststat.inference.encoding import Encoding
from robuststat.inference.factors import read_frame
from robuststat.inference.options import check_options
from robuststat.inference.result import LinearFit
from robuststat.inference.rows import complete_rows, read_groups, read_weights
from robuststat.inference.single import fit_design


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    alpha: Any = 0.0,
    harshness: Any = "auto",
    weight_function: Any = "rational",
    cov_type: str = "classical",
    groups: Any = None,
    max_iter: int = 100,
    workers: int | None = None,
    context: Mapping[str, Any] | None = None,
) -> LinearFit:
    """Fit a linear model that bad rows cannot ruin, with standard errors, p-values and intervals.

    Rows with a missing variable, weight or group are dropped, and so are levels that no row uses.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x + C(g)"``, in formulaic's language. It is code: never build one from untrusted text.
    data : pandas, Polars or Arrow frame, or dict of columns
    weights : column name, array or series, optional
        Relative precisions.
    alpha : float or "auto", default 0
        The strength of a ridge penalty. With one there are no standard errors, p-values or intervals.
    harshness : "auto" or float, default "auto"
        0 gives ordinary least squares.
    weight_function : str, WeightFunction or callable, default "rational"
        See `robuststat.weights`.
    cov_type : {"classical", "HC3", "cluster"}, default "classical"
        For noise of one variance, of unequal variances, or correlated within `groups`.
    groups : column name, array or series, optional
        Each row's cluster.
    max_iter : int, default 100
    workers : int, optional
        The most threads to use.
    context : mapping, optional
        Where to find the formula's names that are not columns; by default the caller's variables.

    Returns
    -------
    LinearFit

    Examples
    --------
    >>> data = {"x": range(10), "y": [1.1, 2.9, 5, 700, 9.1, 10.9, 13, 15.1, 16.9, 19]}
    >>> fit = lm("y ~ x", data)
    >>> fit.params.round(1).to_dict(), fit.downweighted()["row"].tolist()
    ({'Intercept': 1.0, 'x': 2.0}, [3])
    """
    options = check_options(alpha, harshness, weight_function, cov_type, groups is not None, max_iter)
    if context is None:
        caller = sys._getframe(1)
        context = ChainMap(dict(caller.f_locals), caller.f_globals)
    frame = read_frame(data, "data")
    precision, clusters = read_weights(weights, frame, frame.rows), read_groups(groups, frame, frame.rows)
    present = complete_rows(frame.rows, precision, clusters)
    encoding, X, names, y, response = Encoding.learn(formula, frame, context, present)
    record = fit_design(X, y, precision, clusters, present, names, response, options, workers)
    return LinearFit(record, frame.without_data(True), encoding)
