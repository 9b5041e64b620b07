"""Pictures of samples and fits. Each function draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from robuststat import weights
from robuststat._core.arguments import check_number
from robuststat.inference.diagnostics import diagnostics
from robuststat.inference.report import LOST
from robuststat.inference.result import LinearFit
from robuststat.inference.rows import read_design
from robuststat.regression.batch import Floats, Mask
from robuststat.summary.frames import as_frame
from robuststat.summary.statistics import describe

__all__ = ["qq", "residual_leverage", "sample", "tuning_curve", "weight_functions"]

MAX_POINTS = 20_000  # beyond this, points that would hide each other are drawn once
GRID = 250  # cells along each axis, for that purpose
LINEAR_SD = 5  # an axis of residuals turns logarithmic here, if some lie far beyond
NAMED_ROWS = 5
KEPT, FLAGGED, GUIDE = "tab:blue", "tab:red", "0.45"


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("robuststat.plot needs Matplotlib: pip install 'robuststat[plot]'.") from error
    return plt.subplots(layout="constrained")[1]


def _legend(ax: Any, **options: Any) -> None:
    """Add a legend whose labels stay text, even with dollar signs or a leading underscore."""
    for text in ax.legend(**options).get_texts():
        text.set(parse_math=False, usetex=False)


def _visible(ax: Any, x: Floats, y: Floats, flagged: Mask) -> Any:
    """Choose the points to draw, the flagged ones last: of a large cloud, one in each cell of a grid."""
    chosen = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(chosen) > MAX_POINTS:
        cells = flagged[chosen].astype(np.intp)
        for values in (x[chosen], ax.yaxis.get_transform().transform(y[chosen])):
            cells = cells * (GRID + 1) + ((values - values.min()) / (np.ptp(values) or 1) * GRID).astype(
                np.intp
            )
        first = np.full(2 * (GRID + 1) ** 2, -1)
        first[cells] = chosen
        chosen = first[first >= 0]
    return chosen[np.argsort(flagged[chosen], kind="stable")]


def sample(x: Any, *, rule: Any = "impact", ax: Any = None) -> Any:
    """Draw a sample in its own order, with the rule's bounds and its safe mean.

    Values far beyond the bounds would flatten the rest, so they are drawn as triangles at the edge.
    """
    frame = as_frame(x)
    matrix = read_design(x, frame, "x")
    if matrix.shape[1] != 1:
        raise ValueError(f"x must be one sample, but has shape {matrix.shape}; pick a column.")
    values = matrix[:, 0].astype(np.float64)
    if not np.isfinite(values).any():
        raise ValueError("x has no finite value to draw.")
    found, ax = describe(values, rule=rule), _axes(ax)
    flagged = (values < found.lower) | (values > found.upper)
    core = values[~flagged & np.isfinite(values)]
    core = core if len(core) else values[np.isfinite(values)]
    margin = np.ptp(core) or abs(core[0]) or 1
    shown = values.clip(core.min() - margin, core.max() + margin)
    drawn = _visible(ax, np.arange(len(values), dtype=np.float64), shown, flagged)
    inside = shown == values
    for rows, marker, colour, label in [
        (inside & ~flagged, "o", KEPT, "within the bounds"),
        (inside & flagged, "o", FLAGGED, "beyond them"),
        (values > shown, "^", FLAGGED, f"off the scale, up to {np.nanmax(values):.4g}"),
        (values < shown, "v", FLAGGED, f"off the scale, down to {np.nanmin(values):.4g}"),
    ]:
        if len(at := drawn[rows[drawn]]):
            size = 4 if marker == "o" else 6
            ax.plot(
                at, shown[at], marker, color=colour, ms=size, label=f"{label} ({np.count_nonzero(rows):,})"
            )
    for k, bound in enumerate(filter(np.isfinite, (found.lower, found.upper))):
        ax.axhline(bound, color=GUIDE, ls="--", label=None if k else "bounds")
    ax.axhline(found.mean, color="black", label=f"mean {found.mean:.4g} (ordinary: {found.raw_mean:.4g})")
    ax.set_xlabel("position")
    ax.set_ylabel(str((frame and frame.names[0]) or "value"), parse_math=False, usetex=False)
    _legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small")
    return ax


def weight_functions(functions: Any = None, *, upto: float = 3.0, ax: Any = None) -> Any:
    """Draw weight against badness, from 0 to `upto` times the badness at which each function halves.

    `functions` is a name, a function or a list of them; by default all that are registered. A fit puts
    half weight at its cut, so on this axis the curves compare as they act.
    """
    if functions is None:
        functions = weights.available()
    elif isinstance(functions, str) or callable(functions):
        functions = [functions]
    z = np.linspace(0, check_number("upto", upto, 0, ends="()"), 601)
    resolved, ax = [weights.resolve(function) for function in functions], _axes(ax)
    lines = [
        ax.plot(z, function(z * function.half_point), ls=("-", "--", "-.")[k % 3])[0]
        for k, function in enumerate(resolved)
    ]
    ax.set(xlabel="badness, in multiples of the point of half weight", ylabel="weight", ylim=(-0.03, 1.03))
    _legend(ax, handles=lines, labels=[function.name for function in resolved], loc="upper right")
    return ax


def _scatter_by_weight(ax: Any, x: Floats, resid: Floats, robustness: Floats, rows: Any) -> None:
    from matplotlib.ticker import FixedLocator, FuncFormatter

    label = "residual, in standard deviations of the noise"
    if (top := np.abs(resid).max()) > 3 * LINEAR_SD:
        ax.set_yscale("symlog", linthresh=LINEAR_SD, linscale=max(np.log10(top) / 2, 1))
        decades = 10.0 ** np.arange(1, np.log10(top) + 1, np.ceil(np.log10(top) / 5))
        ticks = np.r_[2, 4, decades]
        ax.yaxis.set_major_locator(FixedLocator([*-ticks[::-1], 0, *ticks]))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        label += f"\n(logarithmic beyond {LINEAR_SD})"
    lost = robustness < LOST
    at = _visible(ax, x, resid, lost)
    dots = ax.scatter(
        x[at], resid[at], c=robustness[at], s=18, cmap="coolwarm_r", vmin=0, vmax=1, ec="0.3", lw=0.3
    )
    ax.figure.colorbar(dots, ax=ax, label="robustness weight")
    ax.set_ylabel(label)
    worst, height = np.flatnonzero(lost), ax.yaxis.get_transform().transform(resid)
    for _ in range(NAMED_ROWS):
        if not len(worst):
            break
        row = worst[np.abs(resid[worst]).argmax()]
        ax.annotate(
            str(rows[row]), (x[row], resid[row]), (4, 2), textcoords="offset points", fontsize="small"
        )
        beside = np.abs(x[worst] - x[row]) > 0.03 * len(str(rows.max())) * np.ptp(x)
        worst = worst[beside | (np.abs(height[worst] - height[row]) > 0.04 * np.ptp(height))]  # no overlaps


def residual_leverage(
    fit: Any, X: Any = None, y: Any = None, *, sample_weight: Any = None, ax: Any = None
) -> Any:
    """Draw each row's residual against its leverage, coloured by its robustness weight.

    `fit` comes from `lm` or `lm_fit`, or is a `StabilizedRidge` with the data that it was fitted to. The
    worst rows are marked with their positions in the data.
    """
    resid, leverage, robustness, rows = diagnostics(fit, X, y, sample_weight)
    ax = _axes(ax)
    _scatter_by_weight(ax, leverage, resid, robustness, rows)
    ax.axhline(0, color=GUIDE, lw=0.8, zorder=0)
    ax.set_xlabel("leverage")
    return ax


def qq(fit: Any, X: Any = None, y: Any = None, *, sample_weight: Any = None, ax: Any = None) -> Any:
    """Draw a fit's sorted residuals against normal quantiles. Arguments are as in `residual_leverage`."""
    resid, _, robustness, rows = diagnostics(fit, X, y, sample_weight)
    order, ax = np.argsort(resid), _axes(ax)
    quantiles = ndtri((np.arange(len(resid)) + 0.5) / len(resid))
    _scatter_by_weight(ax, quantiles, resid[order], robustness[order], rows[order])
    line = np.linspace(quantiles[0], quantiles[-1], 50)
    ax.plot(line, line, color=GUIDE, lw=0.8, zorder=0)
    ax.set_xlabel("normal quantile")
    return ax


def tuning_curve(fit: Any, *, ax: Any = None) -> Any:
    """Draw the validation error against the penalty's strength, for a fit with ``alpha="auto"``."""
    if isinstance(fit, LinearFit):
        curves = [(fit.record.alphas, fit.record.cv_errors, fit.alpha)]
    elif not hasattr(fit, "cv_errors_"):
        raise TypeError(f"fit must come from lm, or be a fitted StabilizedRidge; got {type(fit).__name__}.")
    elif np.ndim(fit.alpha_):
        curves = list(zip(fit.alphas_, fit.cv_errors_, fit.alpha_, strict=True))
    else:
        curves = [(fit.alphas_, fit.cv_errors_, fit.alpha_)]
    if not all(len(alphas) > 1 for alphas, _, _ in curves):
        raise ValueError("fit has no tuning curve: fit it with alpha='auto'.")
    ax = _axes(ax)
    for target, (alphas, errors, chosen) in enumerate(curves):
        (line,) = ax.plot(alphas, errors, ".-")
        name = f"target {target}: " if len(curves) > 1 else ""
        ax.axvline(chosen, color=line.get_color(), ls="--", label=f"{name}chosen alpha = {chosen:.3g}")
    ax.set(xscale="log", xlabel="alpha", ylabel="mean squared validation error")
    if all((errors > 0).all() and errors.max() > 10 * errors.min() for _, errors, _ in curves):
        ax.set_yscale("log")
    _legend(ax, loc="upper left")
    return ax
