"""Redraw Figure 3.2 of Greenberg (2016): test R² as outliers grow in size or in number."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import robuststat as rs
from robuststat.datasets import fit_baseline, make_case

ROWS, FEATURES = 250, 50
MODERATE = 10  # many outliers are uniform within this many of the labels' standard deviations
METHODS = {
    "Least squares": lambda X, y: fit_baseline("ols", X, y),
    "Ridge, 10 folds": lambda X, y: fit_baseline("ridge", X, y),
    "StabilizedRidge": lambda X, y: rs.StabilizedRidge(fit_intercept=False).fit(X, y).coef_,
}
Corruption = Callable[[np.ndarray, np.ndarray, float, np.random.Generator], None]


def one_label(X: np.ndarray, y: np.ndarray, size: float, rng: np.random.Generator) -> None:
    """Replace one label."""
    y[0] = size


def one_row(X: np.ndarray, y: np.ndarray, size: float, rng: np.random.Generator) -> None:
    """Give every feature of one row the same value."""
    X[0] = size


def many_labels(X: np.ndarray, y: np.ndarray, count: float, rng: np.random.Generator) -> None:
    """Replace the first labels by noise."""
    y[: int(count)] = MODERATE * y.std() * rng.uniform(-1, 1, int(count))


def scores(corrupt: Corruption, amounts: np.ndarray, seeds: int) -> np.ndarray:
    """Return the median R² over seeds, for each amount of corruption and each method."""
    found = np.empty((seeds, len(amounts), len(METHODS)))
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        problem = make_case(n_samples=ROWS, n_features=FEATURES, n_test=10_000, random_state=rng)
        for index, amount in enumerate(amounts):
            X, y = problem.X.copy(), problem.y.copy()
            corrupt(X, y, amount, rng)
            found[seed, index] = [problem.score(problem.X_test @ fit(X, y)) for fit in METHODS.values()]
    return np.median(found, axis=0)


def draw(seeds: int, points: int) -> Figure:
    """Return the three panels."""
    panels = [
        (one_label, np.logspace(0, 5, points), "One label outlier", "Its label", "log"),
        (one_row, np.logspace(-1, 4, points), "One feature outlier", "Each of its features", "log"),
        (
            many_labels,
            np.linspace(0, 80, points),
            "Many moderate label outliers",
            f"Rows, of {ROWS}",
            "linear",
        ),
    ]
    figure = Figure(figsize=(7, 9), layout="constrained")
    for axes, (corrupt, amounts, title, label, scale) in zip(figure.subplots(3), panels, strict=True):
        axes.plot(amounts, scores(corrupt, amounts, seeds), marker=".", label=list(METHODS))
        axes.set(title=title, xlabel=label, xscale=scale, ylabel="Test R²", ylim=(-0.5, 1))
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="lower left")
    return figure


def main() -> None:
    """Save the figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default="figure_3_2.png")
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--points", type=int, default=17, help="on each curve")
    options = parser.parse_args()
    if options.seeds < 1 or options.points < 2:
        parser.error("--seeds must be at least 1, and --points at least 2")
    draw(options.seeds, options.points).savefig(options.output)
    print(options.output)


if __name__ == "__main__":
    main()
