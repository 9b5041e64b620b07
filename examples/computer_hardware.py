"""Predicts the performance of 209 computers from six features, over many random splits.

The data is the Computer Hardware set (Ein-Dor and Feldmesser, 1987), read from R's MASS package, so
Rscript must be on the PATH. Greenberg (2016, section 3.7.1) reports one such split.
"""

import argparse
import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import HuberRegressor, LinearRegression, RidgeCV
from sklearn.model_selection import ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robuststat as rs

FEATURES = ["syct", "mmin", "mmax", "cach", "chmin", "chmax"]
MODELS = {
    "least squares": LinearRegression(),
    "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 25))),
    "Huber": make_pipeline(StandardScaler(), HuberRegressor(max_iter=1000)),
    "StabilizedRidge": rs.StabilizedRidge(),
}


def read_cpus() -> pd.DataFrame:
    """Ask R for the data."""
    if shutil.which("Rscript") is None:
        sys.exit("This example reads its data from R: put Rscript, with the package MASS, on the PATH.")
    command = ["Rscript", "-e", "write.csv(MASS::cpus, row.names = FALSE)"]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return pd.read_csv(io.StringIO(text), index_col="name")


def compare(X: np.ndarray, y: np.ndarray, splits: int) -> pd.DataFrame:
    """Score each model on the same splits, training on 80% of the rows."""
    cv, rows = ShuffleSplit(splits, test_size=0.2, random_state=0), {}
    for name, model in MODELS.items():
        scores = cross_validate(model, X, y, cv=cv, scoring=["r2", "neg_mean_absolute_error"])
        r2, error = scores["test_r2"], -scores["test_neg_mean_absolute_error"]
        rows[name] = [r2.mean(), r2.std() / np.sqrt(splits), np.median(r2), error.mean()]
    return pd.DataFrame(rows, ["mean R2", "its se", "median R2", "mean abs error"]).T.round(3)


def main() -> None:
    """Print the comparison, and one fit to all the rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=200)
    splits, cpus = parser.parse_args().splits, read_cpus()
    X, y = cpus[FEATURES].to_numpy(float), cpus["perf"].to_numpy(float)
    print(f"As recorded\n{compare(X, y, splits)}\n")
    print(f"On logarithmic scales\n{compare(np.log1p(X), np.log(y), splits)}\n")
    fit = rs.lm(f"perf ~ {' + '.join(FEATURES)}", cpus, cov_type="HC3")
    print(fit, fit.downweighted().head().round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
