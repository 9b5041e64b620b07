"""Redraw Figures 4.1 and 4.5 of Greenberg (2016), or 4.2 and 4.6: the share of values that a rule changes."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import robuststat as rs

SIZES = np.array([5, 7, 10, 15, 20, 30, 50, 70, 100, 200, 500, 1000])
Samplers = dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]]
LIGHT: Samplers = {
    "Normal": lambda rng, shape: rng.normal(size=shape),
    "Uniform": lambda rng, shape: rng.uniform(size=shape),
    "Bimodal": lambda rng, shape: rng.normal(6 * rng.integers(2, size=shape)),
}
HEAVY: Samplers = {
    "Lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "Exponential": lambda rng, shape: rng.exponential(size=shape),
}
# A column of panels for each heading, and a curve for each rule.
MAD = {"MAD Removal": {f"p = {p}": rs.MadRemoval(p=p) for p in (0.01, 0.001, 0.0001)}}
IMPACT = {
    heading: {
        f"max_impact = {impact}": rs.ImpactClipping(max_impact=impact, safeguards=safeguards)
        for impact in (0.1, 0.2, 0.4)
    }
    for heading, safeguards in (("Impact Clipping as printed", False), ("with safeguards", True))
}
FIGURES = {"4.1": (MAD, LIGHT), "4.2": (MAD, HEAVY), "4.5": (IMPACT, LIGHT), "4.6": (IMPACT, HEAVY)}


def draw(number: str, values: int) -> Figure:
    """Return a figure in which each point rests on about `values` values."""
    columns, samplers = FIGURES[number]
    rng = np.random.default_rng(0)
    figure = Figure(figsize=(2 + 4.5 * len(columns), 9), layout="constrained")
    grid = figure.subplots(len(samplers), len(columns), squeeze=False)
    for row, (name, sample) in zip(grid, samplers.items(), strict=True):
        samples = [sample(rng, (-(-values // size), size)) for size in SIZES]
        for axes, (heading, rules) in zip(row, columns.items(), strict=True):
            for label, rule in rules.items():
                shares = [100 * rs.outliers(x, axis=1, rule=rule).mean() for x in samples]
                axes.plot(SIZES, shares, ":o", markersize=4, label=label)
            axes.set(
                title=f"{name}: {heading}", xscale="log", xlabel="Sample size", ylabel="Values changed, %"
            )
            axes.set_ylim(bottom=0)
            axes.grid(alpha=0.3)
    grid[1, 0].legend()
    return figure


def main() -> None:
    """Save the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=["4.1", "4.5"])
    parser.add_argument("--directory", type=Path, default=".")
    parser.add_argument("--values", type=int, default=1_000_000, help="behind each point")
    options = parser.parse_args()
    if options.values < 1 or not options.directory.is_dir():
        parser.error("--values must be positive, and --directory must exist")
    for number in options.figures:
        path = options.directory / f"figure_{number.replace('.', '_')}.png"
        draw(number, options.values).savefig(path)
        print(path)


if __name__ == "__main__":
    main()
