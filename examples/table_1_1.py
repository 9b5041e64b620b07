"""Rebuild Table 1.1 of Greenberg (2016): test R² in percent, floored at 0 and averaged over seeds."""

import argparse
import sys
from collections.abc import Iterable

import numpy as np
from sklearn.linear_model import Ridge

import robuststat as rs
from robuststat.datasets import BASELINES, CASES, Problem, fit_baseline, make_case
from robuststat.datasets.baselines import ALPHAS

# The thesis's figures, each from one seed, in the order of BASELINES.
PRINTED = {
    "default": (91, 91, 91, 91, 90, 7, 91),
    "few_points": (19, 63, 66, 65, 52, 11, 65),
    "noisy_labels": (0, 5, 3, 0, 0, 0, 3),
    "uncorrelated": (26, 62, 60, 62, 34, 11, 64),
    "correlated": (0, 89, 88, 88, 79, 30, 88),
    "feature_outlier": (88, 2, 23, 21, 2, 2, 19),
    "irrelevant": (0, 64, 91, 58, 92, 92, 91),
    "decreasing": (0, 64, 80, 56, 72, 55, 75),
    "unnormalized": (0, 0, 0, 0, 55, 4, 46),
    "normalized": (0, 67, 66, 49, 55, 4, 63),
    "prior_solutions": (0, 72, 47, 64, 31, 0, 52),
    "singular": (0, 16, 4, 20, 0, 0, 15),
    "varying_noise": (21, 23, 22, 19, 20, 0, 21),
    "label_outlier": (0, 0, 0, 0, 0, 0, 0),
    "heavy_tailed": (0, 0, 0, 0, 0, 1, 0),
    "nonlinear": (0, 0, 0, 0, 0, 0, 0),
}
# The remedies that its text scores outside the table.
REMEDIES = {
    "feature_outlier": {"ridge, tuned by stabilized cross-validation": 88},
    "prior_solutions": {"ridge towards the earlier mean": 76, "and with their covariance": 82},
    "singular": {"pseudo-inverse": 21},
    "varying_noise": {"least squares, weighted by 1 / noise": 30},
}
OURS = ("StabilizedRidge", "StabilizedElasticNet", "ImpatientRegressor")  # each with its defaults
FAR = 10  # points between a rebuilt cell and the printed one


def remedies(problem: Problem) -> list[np.ndarray]:
    """Return the slopes of the case's remedies, in the order of REMEDIES."""
    X, y = problem.X, problem.y
    match problem.name:
        case "feature_outlier":
            search = rs.StabilizedSearchCV(Ridge(fit_intercept=False), {"alpha": ALPHAS}, cv=10)
            return [search.fit(X, y).best_estimator_.coef_]
        case "prior_solutions":
            earlier = rs.penalties.from_solutions(problem.solutions, shrinkage=0)
            choices = ({"prior": earlier.prior}, earlier.options)
            return [rs.GeneralizedRidge(fit_intercept=False, **choice).fit(X, y).coef_ for choice in choices]
        case "singular":
            return [fit_baseline("ols", X, y)]
        case "varying_noise":
            return [rs.GeneralizedRidge(0, fit_intercept=False).fit(X, y, 1 / problem.noise_std).coef_]
    return []


def score(case: str, seed: int, quick: bool) -> dict[str, float]:
    """Return each method's score on one draw of a case."""
    problem = make_case(case, n_test=2000 if quick else 40_000, random_state=seed)
    X, y = problem.X, problem.y
    slopes = {name: fit_baseline(name, X, y, cv=2 if quick else 10) for name in BASELINES}
    if X.shape[1] > len(X):
        slopes["ols"] = np.zeros(X.shape[1])  # the table records 0 where least squares is undefined
    slopes |= zip(REMEDIES.get(case, ()), remedies(problem), strict=True)
    predictions = {name: problem.X_test @ coef for name, coef in slopes.items()}
    for name in OURS[:1] if quick else OURS:
        predictions[name] = getattr(rs, name)().fit(X, y).predict(problem.X_test)
    return {name: 100 * max(problem.score(values), 0) for name, values in predictions.items()}


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """Print Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def report(scores: dict[str, dict[str, np.ndarray]]) -> None:
    """Print the table, the cells that are far from the printed ones, and the remedies."""
    table, far, others = [], [], []
    ours = [name for name in OURS if all(name in found for found in scores.values())]
    for case, found in scores.items():
        cells = []
        for name, printed in zip(BASELINES, PRINTED[case], strict=True):
            values = found[name]
            cells.append(f"{values.mean():.0f} ({printed})")
            if abs(values.mean() - printed) > FAR:
                cells[-1] = f"**{cells[-1]}**"
                numbers = (printed, values.mean(), values.std(), values.min(), values.max())
                far.append([case, name, *(f"{number:.0f}" for number in numbers)])
        table.append([case, *cells, *(f"{found[name].mean():.0f}" for name in ours)])
        for name, printed in REMEDIES.get(case, {}).items():
            others.append([case, name, f"{found[name].mean():.0f} ({printed})"])
    print(f"Printed figures are in brackets; bold cells are over {FAR} points from them.\n")
    print_table(["Case", *BASELINES, *ours], table)
    print_table(["Case", "Method", "Printed", "Mean", "SD", "Least", "Most"], far)
    print_table(["Case", "Remedy", "Score"], others)


def main() -> None:
    """Score every method on every case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, help="how many to average over (default 20)")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, metavar="CASE")
    parser.add_argument(
        "--quick", action="store_true", help="one seed, 2 folds, 2,000 test rows, one of ours"
    )
    options = parser.parse_args()
    seeds = (1 if options.quick else 20) if options.seeds is None else options.seeds
    if seeds < 1:
        parser.error("--seeds must be positive")
    scores = {}
    for case in options.cases:
        print(case, file=sys.stderr)
        draws = [score(case, seed, options.quick) for seed in range(seeds)]
        scores[case] = {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
    report(scores)


if __name__ == "__main__":
    main()
